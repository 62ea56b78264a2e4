//! `--trap-nan` among the registers of threads.

use tiletime_isa::{DType, SiteId};

use super::Run;
use crate::checks::Worst;
use crate::code::threads::Threads;
use crate::code::{Op, Reg};

/// The register and type of a result, and the worst operand in each active thread.
pub(super) type Inputs = (Reg, DType, Vec<Worst>);

impl Run<'_, '_, '_> {
    /// What an op is about to read, if it is arithmetic.
    #[cold]
    pub(super) fn worst_inputs(&self, op: Op, active: &Threads) -> Option<Inputs> {
        let (dst, from, to, sources) = match op {
            Op::Unary { dtype, dst, a, .. } => (dst, dtype, dtype, [a; 3]),
            Op::Binary { dtype, dst, a, b, .. } => (dst, dtype, dtype, [a, b, b]),
            Op::Fma { dtype, dst, a, b, c } => (dst, dtype, dtype, [a, b, c]),
            Op::Cast { from, to, dst, a } => (dst, from, to, [a; 3]),
            _ => return None,
        };
        let worst = |thread: u16| {
            let each = sources.map(|source| Worst::of(from, self.lanes.get(source, thread)));
            each.into_iter().max().unwrap_or_default()
        };
        Some((dst, to, active.iter().map(worst).collect()))
    }

    /// Reports the op just carried out, if it has made a NaN or an infinity in some thread.
    #[cold]
    pub(super) fn trap_results(
        &mut self,
        (dst, dtype, read): Inputs,
        active: &Threads,
        site: SiteId,
    ) {
        let defined =
            active.iter().zip(read).filter(|&(thread, _)| self.taints.get(dst, thread) == 0);
        let mut outcomes = defined
            .map(|(thread, read)| (thread, [read, Worst::of(dtype, self.lanes.get(dst, thread))]));
        if let Some((thread, worst)) = outcomes.find(|(_, [read, made])| made > read) {
            self.port.trap_nan(&format_args!("thread {thread}"), worst, site);
        }
    }
}
