//! `nan`: the first operation whose defined results are further from finite than anything it read.

use tiletime_isa::instr::{Access, AccessKind, Instr};
use tiletime_isa::{Code, DType, Finding, SiteId, Space, num};

use super::Cause;
use crate::port::Port;
use crate::values::Memories;

/// How far from finite some values are, at worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Worst {
    #[default]
    Finite,
    Infinite,
    Nan,
}

impl Worst {
    pub fn of(dtype: DType, bits: u64) -> Worst {
        match if dtype.is_float() { num::decode(dtype, bits) } else { 0.0 } {
            value if value.is_nan() => Worst::Nan,
            value if value.is_infinite() => Worst::Infinite,
            _ => Worst::Finite,
        }
    }

    /// Of the elements in `bytes` whose first byte `counts`.
    pub fn among(dtype: DType, bytes: &[u8], counts: impl Fn(usize) -> bool) -> Worst {
        let bits = dtype.bits() as usize;
        let elements = (0..bytes.len() * 8 / bits).filter(|at| counts(at * bits / 8));
        elements.map(|at| Worst::of(dtype, num::load(dtype, bytes, at))).max().unwrap_or_default()
    }
}

/// The type of one access of an instruction that computes; `None` for any other.
fn element_type(instr: &Instr, access: &Access) -> Option<DType> {
    let is_read = access.kind == AccessKind::Read;
    match (instr, access.address.space) {
        (Instr::Mmad(op), Space::L0a) => Some(op.a_type),
        (Instr::Mmad(op), Space::L0b) => Some(op.b_type),
        (Instr::Mmad(op), Space::L0c | Space::Bt) => op.a_type.is_float().then_some(DType::F32),
        (Instr::Fixpipe(op), Space::L0c) => Some(op.src_type),
        (Instr::Fixpipe(op), _) if !is_read => Some(op.dst_type),
        (Instr::VectorCompare(_) | Instr::VectorSort(_) | Instr::VectorMerge(_), _) => None,
        // What these bring in is a constant of the kernel's own.
        (Instr::Memset(_) | Instr::AffineSelect(_) | Instr::RangeSelect(_), _) => None,
        (Instr::SelectReduce(_) | Instr::CopyPredicated(_) | Instr::MatchReplace8(_), _) => None,
        _ => match instr.vector_work() {
            Some(work) => Some(work.converts_to.filter(|_| !is_read).unwrap_or(work.dtype)),
            None => instr
                .views()
                .find(|(_, view)| view.bytes().0 == access.address)
                .map(|(_, it)| it.dtype()),
        },
    }
}

impl Port<'_, '_> {
    /// Whether NaNs and infinities are looked for, and none has been found yet.
    #[inline(always)]
    pub fn traps_nan(&self) -> bool {
        self.plan.options.trap_nan
            && self.tracks()
            && !self.log.knows(Cause::new(Code::Nan, SiteId::NONE))
    }

    /// The worst that an instruction is about to read, if NaNs are looked for.
    #[inline]
    pub fn worst_input(&mut self, instr: &Instr, footprint: &[Access]) -> Option<Worst> {
        self.traps_nan().then(|| self.worst(instr, footprint, AccessKind::reads))
    }

    /// Holds what an instruction has written against the worst that it read.
    #[inline]
    pub fn trap_results(&mut self, instr: &Instr, footprint: &[Access], read: Option<Worst>) {
        if let Some(read) = read {
            let made = self.worst(instr, footprint, AccessKind::writes);
            self.trap_nan(
                &format_args!("`{}`", instr.opcode().schema().mnemonic),
                [read, made],
                self.site,
            );
        }
    }

    #[cold]
    fn worst(
        &mut self,
        instr: &Instr,
        footprint: &[Access],
        wanted: fn(AccessKind) -> bool,
    ) -> Worst {
        let (mut worst, mut marks) = (Worst::Finite, Vec::new());
        for access in footprint.iter().filter(|access| wanted(access.kind)) {
            let Some(dtype) = element_type(instr, access).filter(|dtype| dtype.is_float()) else {
                continue;
            };
            marks.resize(access.pattern.run_bytes() as usize, 0);
            access.pattern.for_each_run(|at| {
                let at = access.address.offset(at as i64);
                self.read_marks(at, &mut marks, self.site);
                let bytes = &self.memories.read(at)[..marks.len()];
                worst = worst.max(Worst::among(dtype, bytes, |byte| marks[byte] == 0));
            });
        }
        worst
    }

    /// Reports an operation if what it has made is worse than what it read.
    pub fn trap_nan(
        &mut self,
        what: &dyn std::fmt::Display,
        [read, made]: [Worst; 2],
        site: SiteId,
    ) {
        if made <= read {
            return;
        }
        let (block, lane) = (self.observer.block, self.observer.lane);
        self.report(Cause::new(Code::Nan, SiteId::NONE), |plan| {
            let made = if made == Worst::Nan { "a NaN" } else { "an infinity" };
            let read = if read == Worst::Finite { "finite values" } else { "an infinity" };
            Finding::error(Code::Nan, format!("{what} makes {made} from {read}"))
                .at(plan.program.site(site), format!("in block {block}, on {}", plan.lanes[lane]))
                .note("only the first in a launch is reported")
        });
    }
}
