//! Recordings: what each core of a launch executed, with no control flow and no data.
//!
//! The engine runs a [`Recording`] as it runs a [`Program`], but each scalar unit follows its own
//! [`Tape`]. [`text`](crate::text) reads and writes them, and `docs/reference/replay.md` is the manual.
//!
//! A replay has no values and no sizes of allocations. So it checks no gather's offsets, and does not
//! warn of scalar atomics that mix operators. It takes two unordered writes of the same bytes for an
//! error, and likewise a read past the last view of an allocation. Races within a vector function are
//! repeated as they were found.

mod tape;
mod work;

use std::collections::BTreeMap;

use smallvec::SmallVec;
pub use tape::Tape;
pub use work::{
    Register, ScalarWork, SimdPath, SimdStep, SimtCounts, SimtOp, SimtStep, Turn, Work,
};

use crate::instr::{AccessKind, Geometry, Issue, Opcode};
use crate::{
    Caching, DType, Expr, Finding, Pattern, Program, Region, SiteId, TensorView, Unsupported,
};

/// One launch, as it was executed.
#[derive(Clone, Debug, PartialEq)]
pub struct Recording {
    /// What was known when it began.
    pub head: Head,
    /// What the times of its vector functions depend on.
    pub works: Vec<Work>,
    /// What each core did. A core that has no tape has an empty one.
    pub tapes: BTreeMap<CoreId, Tape>,
    /// How it ended.
    pub ending: Ending,
}

/// What is known of a launch when it begins.
#[derive(Clone, Debug, PartialEq)]
pub struct Head {
    /// The declarations, all constant, and the cores of a block, with no statements.
    pub program: Program,
    /// Where each of the program's tensors lies.
    pub views: Vec<TensorView>,
    /// Whether the kernel holds a SIMT function, which costs it a part of UB even if it never runs.
    pub has_threads: bool,
    /// The name of the chip.
    pub chip: String,
    /// The digest of that chip's constants.
    pub model: String,
    /// The version of tiletime.
    pub version: String,
}

/// How a recorded launch ended.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ending {
    /// Its cycles, if it finished.
    pub cycles: Option<u64>,
    /// Whether those are the cycles of a warm launch.
    pub warm: bool,
    /// What earlier launches had left for it.
    pub warmth: crate::Warmth,
    /// Its errors, if one of them stopped it. That one may have depended on values.
    pub faults: Vec<Finding>,
    /// What it found in the order of accesses within vector functions, which is not recorded.
    pub inside: Vec<Finding>,
    /// What stopped it, if that is not modelled.
    pub unsupported: Option<Unsupported>,
}

/// One core of one block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CoreId {
    /// The block.
    pub block: u32,
    /// The kind of core.
    pub kind: crate::CoreKind,
    /// Which of the block's cores of that kind.
    pub sub: u8,
}

/// One thing that a scalar unit did.
#[derive(Clone, Debug, PartialEq)]
pub enum Entry {
    /// It ran arithmetic operations and branches.
    Compute(ScalarWork),
    /// It queued an instruction.
    Issue(Issued),
    /// It read, wrote or atomically updated one element.
    Access(ScalarAccess),
    /// It queued a vector function.
    Function(Function),
    /// An indirect transfer on this queue read these indices. It may have been queued long before.
    Indices(crate::Pipe, Vec<i64>),
    /// It let the other blocks take their turns. This takes no time; it keeps the order of findings.
    Yield,
    /// Its program ended. A tape without this stops the launch where it runs out.
    End,
}

/// An instruction with the values of its operands. They need not be legal.
#[derive(Clone, Debug, PartialEq)]
pub struct Issued {
    /// The instruction.
    pub opcode: Opcode,
    /// One scalar for each field of the schema.
    pub operands: SmallVec<[i64; 16]>,
    /// As in an [`Issue`].
    pub geometries: Box<[(u8, Geometry)]>,
    /// The source line.
    pub site: SiteId,
}

/// A scalar unit's own access to memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ScalarAccess {
    /// What it does.
    pub kind: AccessKind,
    /// The element's type.
    pub dtype: DType,
    /// The element.
    pub pointer: i64,
    /// How it reaches global memory.
    pub caching: Caching,
    /// The source line.
    pub site: SiteId,
}

/// A vector function as it ran.
#[derive(Clone, Debug, PartialEq)]
pub struct Function {
    /// An index into [`Recording::works`], unless the launch stopped before the function ended.
    pub work: Option<u32>,
    /// The bytes that it touched.
    pub accesses: Vec<FunctionAccess>,
    /// The source line.
    pub site: SiteId,
}

/// Accesses that one statement of a vector function made.
#[derive(Clone, Debug, PartialEq)]
pub struct FunctionAccess {
    /// What they do.
    pub kind: AccessKind,
    /// The first byte.
    pub pointer: i64,
    /// The bytes, from there.
    pub pattern: Pattern,
    /// What the start of each run must be a multiple of.
    pub alignment: u64,
    /// The source line.
    pub site: SiteId,
}

impl Entry {
    /// Calls `visit` with every region that it may write.
    pub fn for_each_destination(&self, mut visit: impl FnMut(Region)) {
        let mut written =
            |pointer| Region::split(pointer).into_iter().for_each(|(to, _)| visit(to));
        match self {
            Entry::Issue(Issued { opcode, operands, .. }) => {
                let fields = opcode.schema().fields.iter().zip(operands);
                fields.filter(|(field, _)| field.is_written()).for_each(|(_, &at)| written(at));
            }
            Entry::Access(access) if access.kind.writes() => written(access.pointer),
            Entry::Function(function) => {
                let writes = function.accesses.iter().filter(|access| access.kind.writes());
                writes.for_each(|access| written(access.pointer));
            }
            _ => {}
        }
    }
}

impl Issued {
    /// The values of an instruction's operands, unless one of them is not a constant.
    pub fn new(issue: impl Into<Issue>, site: SiteId) -> Option<Issued> {
        let Issue { opcode, operands, geometries } = issue.into();
        let value = |(operand, field): (&Option<Expr>, &crate::instr::Field)| match operand {
            Some(operand) => operand.fold(),
            None => field.default,
        };
        let operands = operands.iter().zip(opcode.schema().fields).map(value);
        Some(Issued { opcode, operands: operands.collect::<Option<_>>()?, geometries, site })
    }
}
