//! `flag`: the gets and releases of a buffer lock must alternate, on one pipe and in one mode.

use std::collections::BTreeMap;

use tiletime_isa::{Code, Finding, SiteId};

use super::machine::Machine;
use crate::checks::Cause;

/// The get that holds each lock, by core and id.
pub(super) type Holders = BTreeMap<(usize, u8), LockUse>;

/// One get or release.
#[derive(Clone, Copy)]
pub(super) struct LockUse {
    pub lane: usize,
    pub id: u8,
    pub deferred: bool,
    pub site: SiteId,
}

impl Machine<'_> {
    #[inline]
    pub(super) fn audit_get(&mut self, get: LockUse) {
        let core = self.plan.lanes[get.lane].core;
        if self.plan.options.checks
            && let Some(holder) = self.sync.holders.insert((core, get.id), get)
        {
            self.misused(get, "is taken again before its release", Some(holder));
        }
    }

    #[inline]
    pub(super) fn audit_release(&mut self, release: LockUse) {
        if !self.plan.options.checks {
            return;
        }
        let holder = self.sync.holders.remove(&(self.plan.lanes[release.lane].core, release.id));
        let fault = match holder {
            None => "is released while no pipe holds it",
            Some(get) if get.lane != release.lane => "is released by a pipe that does not hold it",
            Some(get) if get.deferred != release.deferred => {
                "is released in another mode than it was taken in"
            }
            Some(_) => return,
        };
        self.misused(release, fault, holder);
    }

    /// Reports the locks that a block that has ended still holds.
    pub(super) fn audit_held_locks(&mut self) {
        for get in std::mem::take(&mut self.sync.holders).into_values() {
            self.misused(get, "is never released", None);
        }
    }

    #[cold]
    fn misused(&mut self, used: LockUse, fault: &str, holder: Option<LockUse>) {
        let (plan, earlier) = (self.plan, holder.map_or(SiteId::NONE, |get| get.site));
        self.log.report(Cause::between(Code::Flag, used.site, earlier), || {
            let pipe = plan.lanes[used.lane].pipe;
            Finding::error(Code::Flag, format!("buffer lock {} {fault}", used.id))
                .at(plan.program.site(used.site), format!("on pipe {pipe}"))
                .at(plan.program.site(earlier).filter(|_| earlier != used.site), "taken here")
                .help("follow each `get_buf` with one `rls_buf` of the same pipe, id and mode")
        });
    }
}
