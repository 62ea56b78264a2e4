//! `deadlock` at a barrier that not all of a function's threads reach. The manual says that the
//! core hangs; here the run goes on.

use tiletime_isa::{Code, Finding, Severity};

use super::Run;
use crate::checks::Cause;
use crate::code::threads::Threads;

impl Run<'_, '_, '_> {
    /// Checks the threads that wait, once all the others have ended. True if it reports them.
    pub(super) fn check_barrier(&mut self) -> bool {
        let waiting = self.at_barrier.0.iter();
        let mut groups = waiting.map(|(&pc, group)| (self.code.sites[pc - 1], group));
        let Some((site, arrived)) = groups.next() else { return false };
        let (other, threads) = (groups.next(), self.counts.threads);
        if arrived.len() == threads as usize || !self.port.checks() {
            return false;
        }
        // TileLang's compiler counts on a barrier not waiting for threads that have ended.
        let severity = if other.is_some() { Severity::Error } else { Severity::Warning };
        let cause = Cause::between(Code::Deadlock, site, other.map_or(site, |(site, _)| site));
        self.port.report_inside(cause.at_severity(severity), |plan| {
            let message = format!("{} of {threads} threads reach this barrier", arrived.len());
            let waits = |group: &Threads| format!("thread {} waits here", group.first());
            let finding = Finding::new(Code::Deadlock, severity, message)
                .at(plan.program.site(site), waits(arrived))
                .help("move the barrier out of the branch or loop in which the threads part");
            match other {
                Some((site, group)) => finding.at(plan.program.site(site), waits(group)),
                None => finding
                    .note("the others have ended, and the manual says that it waits for them too"),
            }
        });
        true
    }
}
