//! `nan`: the first operation whose defined results are further from finite than anything it read.

use tiletime_isa::instr::{Access, AccessKind, Instr};
use tiletime_isa::{Code, DType, Finding, SiteId, num};

use super::Cause;
use crate::checks::Port;
use crate::world::Memories;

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
type ElementType = fn(&Instr, &Access) -> Option<DType>;

impl Port<'_, '_> {
    /// Whether NaNs and infinities are looked for, and none has been found yet.
    #[inline(always)]
    pub fn traps_nan(&self) -> bool {
        self.plan.options.trap_nan
            && self.tracks()
            && !self.log.findings.knows(Cause::new(Code::Nan, SiteId::NONE))
    }

    /// The worst that an instruction is about to read, if NaNs are looked for.
    #[inline]
    pub fn worst_input(
        &mut self,
        instr: &Instr,
        footprint: &[Access],
        types: ElementType,
    ) -> Option<Worst> {
        self.traps_nan().then(|| self.worst(instr, footprint, types, AccessKind::reads))
    }

    /// Holds what an instruction has written against the worst that it read.
    #[inline]
    pub fn trap_results(
        &mut self,
        instr: &Instr,
        footprint: &[Access],
        types: ElementType,
        read: Option<Worst>,
    ) {
        if let Some(read) = read {
            let made = self.worst(instr, footprint, types, AccessKind::writes);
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
        element_type: ElementType,
        wanted: fn(AccessKind) -> bool,
    ) -> Worst {
        let (mut worst, mut taints) = (Worst::Finite, Vec::new());
        for access in footprint.iter().filter(|access| wanted(access.kind)) {
            let Some(dtype) = element_type(instr, access).filter(|dtype| dtype.is_float()) else {
                continue;
            };
            taints.resize(access.pattern.run_bytes() as usize, 0);
            access.pattern.for_each_run(|at| {
                let at = access.address.offset(at as i64);
                self.read_taints(at, &mut taints, self.site);
                let bytes = &self.memories.read(at)[..taints.len()];
                worst = worst.max(Worst::among(dtype, bytes, |byte| taints[byte] == 0));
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
        let (block, pipe) = (self.actor.block, self.actor.pipe);
        self.report(Cause::new(Code::Nan, SiteId::NONE), |plan| {
            let made = if made == Worst::Nan { "a NaN" } else { "an infinity" };
            let read = if read == Worst::Finite { "finite values" } else { "an infinity" };
            let expression = plan.program.expression(site);
            let what = expression.map_or_else(|| what.to_string(), |text| format!("`{text}`"));
            Finding::error(Code::Nan, format!("{what} makes {made} from {read}"))
                .at(plan.program.site(site), format!("in block {block}, on {}", plan.pipes[pipe]))
                .note("only the first in a launch is reported")
        });
    }
}
