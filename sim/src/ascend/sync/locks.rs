//! The buffer locks of one core, and `flag`: their gets and releases must alternate, on one pipe and in
//! one mode.

use bevy_ecs::prelude::Component;
use smallvec::SmallVec;
use tiletime_isa::{Code, Finding, SiteId};

use crate::checks::Cause;
use crate::execute::{BlockState, StatePart};
use crate::observe::what_if::SpareBuffers;
use crate::world::Signal;

#[derive(Component, Default)]
pub(crate) struct LockState {
    /// By id.
    locks: Vec<Lock>,
    spares: SpareBuffers,
}

#[derive(Default)]
struct Lock {
    /// The get that holds it.
    holder: Option<LockUse>,
    /// The last release by each pipe, oldest first.
    releases: SmallVec<[(LockUse, Signal); 2]>,
}

/// One get or release.
#[derive(Clone, Copy)]
pub(super) struct LockUse {
    pub pipe: usize,
    pub id: u8,
    pub deferred: bool,
    pub site: SiteId,
}

fn lock(locks: &mut Vec<Lock>, id: u8) -> &mut Lock {
    locks.resize_with(locks.len().max(usize::from(id) + 1), Lock::default);
    &mut locks[usize::from(id)]
}

impl LockState {
    pub fn walk(&mut self, visit: &mut dyn FnMut(StatePart<'_>)) {
        for lock in &mut self.locks {
            visit(StatePart::Number(lock.releases.len() as u64));
            for (release, signal) in &mut lock.releases {
                visit(StatePart::Number(2 * release.pipe as u64 + u64::from(release.deferred)));
                visit(StatePart::Signal(signal));
            }
        }
        self.spares.signals().for_each(|spare| visit(StatePart::Signal(spare)));
    }

    /// Notes a get as the scalar unit dispatches it, and returns the releases that it waits for.
    #[inline]
    pub(super) fn issue_get(
        &mut self,
        state: &mut BlockState<'_>,
        get: LockUse,
    ) -> SmallVec<[Signal; 2]> {
        let lock = lock(&mut self.locks, get.id);
        if let Some(holder) = lock.holder.replace(get) {
            misused(state, get, "is taken again before its release", Some(holder));
        }
        // A deferred get waits for nothing: the next get waits for those releases too.
        let releases = if get.deferred { &[][..] } else { &lock.releases };
        // A get need not wait for its own pipe's release, unless another pipe has made a deferred
        // release since. That release is complete only once the earlier ones are.
        let mut later = releases.iter().rev().take_while(|(release, _)| release.pipe != get.pipe);
        let is_passed_on = later.any(|(release, _)| release.deferred);
        let awaited =
            releases.iter().filter(|(release, _)| is_passed_on || release.pipe != get.pipe);
        let supposed = |(release, signal): &(LockUse, Signal)| {
            self.spares.signal(state.plan, (release.pipe, get.pipe, get.id), signal.clone())
        };
        awaited.filter_map(supposed).collect()
    }

    /// Notes a release as the scalar unit dispatches it, and returns the signal that it is to fire.
    #[inline]
    pub(super) fn issue_release(&mut self, state: &mut BlockState<'_>, release: LockUse) -> Signal {
        let (lock, signal) = (lock(&mut self.locks, release.id), Signal::default());
        let holder = lock.holder.take();
        let fault = match holder {
            None => Some("is released while no pipe holds it"),
            Some(get) if get.pipe != release.pipe => {
                Some("is released by a pipe that does not hold it")
            }
            Some(get) if get.deferred != release.deferred => {
                Some("is released in another mode than it was taken in")
            }
            Some(_) => None,
        };
        fault.into_iter().for_each(|fault| misused(state, release, fault, holder));
        lock.releases.retain(|(earlier, _)| earlier.pipe != release.pipe);
        lock.releases.push((release, signal.clone()));
        signal
    }

    pub(super) fn report_held(&self, state: &mut BlockState<'_>) {
        for get in self.locks.iter().filter_map(|lock| lock.holder) {
            misused(state, get, "is never released", None);
        }
    }
}

#[cold]
fn misused(state: &mut BlockState<'_>, used: LockUse, fault: &str, holder: Option<LockUse>) {
    let (plan, earlier) = (state.plan, holder.map_or(SiteId::NONE, |get| get.site));
    if plan.options.checks {
        state.log.findings.report(Cause::between(Code::Flag, used.site, earlier), || {
            Finding::error(Code::Flag, format!("buffer lock {} {fault}", used.id))
                .at(plan.program.site(used.site), format!("on pipe {}", plan.pipes[used.pipe].id))
                .at(plan.program.site(earlier).filter(|_| earlier != used.site), "taken here")
                .help("follow each `get_buf` with one `rls_buf` of the same pipe, id and mode")
        });
    }
}
