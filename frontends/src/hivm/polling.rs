//! Loops in which the cores of a block poll each other's counters.
//!
//! On the 950 the compiler cuts a mixed kernel's loop into stages. Each core then spins, running
//! whichever of its stages the counters in SS allow, and raises its own counter after each. Flags
//! still order the data, so the counters are read without any. A turn that runs no stage would be
//! repeated until another core writes a counter, so here the core waits for that write.

use tiletime_isa::instr::{SetWord, WaitWord};
use tiletime_isa::{Builtin, Caching, Class, CompareOp, CoreKind, DType, Expr, Region, Space};

use super::Result;
use super::lowerer::Lowerer;
use crate::mlir::{Module, Op, Type};

const COUNTER: DType = DType::I32;
/// More than a block has cores, so that no two cores make the same stamp.
const STAMPS_PER_WRITE: i64 = 4;

/// Whether `op` is a loop that reads counters on each turn.
pub(super) fn is_polling(module: &Module, op: &Op) -> bool {
    let reads_ss = |inner: &Op| match inner.operands.first().map(|id| &module.types[id.0]) {
        Some(Type::MemRef(memref)) if inner.name == "memref.load" => {
            memref.space.as_ref().and_then(|space| space.case()) == Some("ssbuf")
        }
        _ => false,
    };
    op.name == "scf.while" && op.children().any(reads_ss)
}

/// The word that gets a new stamp with each write of a counter. The compiler fills the first KiB of
/// SS from its start, and the stamp lies at its end.
fn stamp_word() -> Expr {
    Region::Memory(Space::Ss).at(1024 - COUNTER.bytes_for(1))
}

impl Lowerer<'_> {
    pub fn is_counter(&self, space: Space, dtype: DType) -> bool {
        self.polls && space == Space::Ss && dtype == COUNTER
    }

    pub fn write_counter(&mut self, pointer: Expr, value: Expr) {
        let declare = || self.out.variable("counters_written", Class::Scalar(DType::I64), None);
        let writes = *self.core.counters_written.get_or_insert_with(declare);
        self.out.assign(writes, Expr::read(DType::I64, writes) + 1);
        let core = match self.core.kind {
            CoreKind::Cube => 0.into(),
            _ => Expr::from(Builtin::SubBlock).cast(DType::I64) + 1,
        };
        let stamp = Expr::read(DType::I64, writes) * STAMPS_PER_WRITE + core;
        for (word, value) in [(pointer, value.cast(DType::I64)), (stamp_word(), stamp)] {
            self.issue(SetWord::issue().word(word).value(value).dtype(COUNTER));
        }
    }

    /// The stamp at the start of a turn.
    pub fn read_stamp(&mut self) -> Expr {
        let stamp = Expr::load(COUNTER, stamp_word(), Caching::Cached);
        self.out.bind("stamp", stamp)
    }

    /// Ends a turn that began at `stamp`.
    pub fn wait_if_idle(&mut self, is_idle: Expr, stamp: Expr) -> Result<()> {
        let wait = WaitWord::issue().word(stamp_word()).value(stamp.cast(DType::I64));
        self.when(is_idle, |lowerer| {
            lowerer.issue(wait.clone().relation(CompareOp::Ne).dtype(COUNTER));
            Ok(())
        })
    }
}
