//! `race`: conflicting accesses with no happens-before edge between them.
//!
//! A set is a release and a wait is an acquire. The order in which the simulator happened to run
//! two accesses counts for nothing, so a lucky schedule cannot hide a race.

use smallvec::SmallVec;
use tiletime_isa::instr::{Access, AccessKind};
use tiletime_isa::{Code, CoreKind, Finding, SiteId};

use super::Cause;
use super::shadow::Record;
use crate::clock::{PipeClock, Stamp};
use crate::memory::Location;
use crate::plan::Plan;
use crate::port::Port;

/// The pipe that makes an access, and what it knows to be complete.
#[derive(Clone, Copy)]
pub(crate) struct Observer<'a> {
    pub block: u32,
    pub lane: usize,
    pub clock: &'a PipeClock,
}

impl Observer<'_> {
    pub(super) fn stamp(&self) -> Stamp {
        Stamp { block: self.block, lane: self.lane as u8, epoch: self.clock.epoch() }
    }
}

#[inline]
pub(super) fn check(port: &mut Port<'_, '_>, access: &Access, location: Location, site: SiteId) {
    let (observer, start) = (port.observer, location.offset);
    let ordered_with_itself = port.plan.lanes[observer.lane].rules.ordered;
    let mut races: SmallVec<[(Record, u64); 1]> = SmallVec::new();
    let shadow = port.memories.shadow(location);
    shadow.conflicts(access.kind, start..start + access.pattern.span(), |earlier| {
        let Stamp { block, lane, .. } = earlier.stamp;
        let own =
            ordered_with_itself && (block, usize::from(lane)) == (observer.block, observer.lane);
        if !own
            && !observer.clock.has_seen(observer.block, earlier.stamp)
            && races.iter().all(|(known, _)| known.site != earlier.site)
            && let Some(byte) = access.pattern.common_byte(start, &earlier.pattern, earlier.start)
        {
            races.push((earlier.clone(), byte - start));
        }
    });
    for (earlier, offset) in races {
        let cause = Cause::between(Code::Race, site, earlier.site);
        port.report(cause.in_region(earlier.region.min(access.address.region)), |plan| {
            describe(plan, observer.stamp(), access, site, &earlier, offset)
        });
    }
}

#[inline]
pub(super) fn record(port: &mut Port<'_, '_>, access: &Access, location: Location, site: SiteId) {
    let (stamp, start) = (port.observer.stamp(), location.offset);
    let shadow = port.memories.shadow(location);
    if shadow.tracked {
        let Access { kind, address, pattern } = access.clone();
        let end = start + pattern.span();
        shadow.record(Record { start, end, pattern, kind, stamp, site, region: address.region });
    }
}

fn describe(
    plan: &Plan,
    now: Stamp,
    access: &Access,
    site: SiteId,
    earlier: &Record,
    offset: u64,
) -> Finding {
    let then = earlier.stamp;
    let (ours, theirs) = (plan.lanes[usize::from(now.lane)], plan.lanes[usize::from(then.lane)]);
    let on_neuron = ours.kind == CoreKind::Neuron;
    let who = |stamp: Stamp| {
        let lane = plan.lanes[usize::from(stamp.lane)];
        if now.block != then.block {
            format!("block {}", stamp.block)
        } else if ours.core != theirs.core || on_neuron {
            lane.to_string()
        } else {
            format!("pipe {}", lane.pipe)
        }
    };
    let (name, their_name) =
        (plan.regions.name(access.address.region), plan.regions.name(earlier.region));
    let same_pipe = (now.block, now.lane) == (then.block, then.lane);
    let other = if same_pipe { "an earlier instruction there".to_owned() } else { who(then) };
    let object = if name == their_name {
        "it".to_owned()
    } else {
        format!("{their_name}, which shares its bytes")
    };
    let message = format!(
        "{} {} {name} while {other} may still be {} {object}",
        who(now),
        verbs(access.kind).0,
        verbs(earlier.kind).1,
    );
    let help = if on_neuron && now.block != then.block {
        "the cores run in no fixed order: give each its own part, or put a `core_barrier` between the two".to_owned()
    } else if on_neuron {
        format!(
            "have {theirs} raise a semaphore after its access, and wait for that before this one"
        )
    } else if now.block != then.block {
        "blocks run in no fixed order: give each its own part, or use atomics or a barrier across cores".to_owned()
    } else if ours.core != theirs.core {
        format!("set a cross-core flag on {theirs} after its access, and wait for it on {ours}")
    } else if same_pipe {
        format!(
            "pipe {0} overlaps its instructions: put a barrier on {0} between the two",
            ours.pipe
        )
    } else {
        format!(
            "set a {}-to-{} flag after the earlier access, and wait for it before this one",
            theirs.pipe, ours.pipe
        )
    };
    Finding::error(Code::Race, message)
        .at(plan.program.site(site), format!("{} by {}", access.kind, who(now)))
        .at(plan.program.site(earlier.site), format!("unordered {} by {}", earlier.kind, who(then)))
        .note(format!("both touch {}", plan.regions.describe(access.address.offset(offset as i64))))
        .help(help)
}

fn verbs(kind: AccessKind) -> (&'static str, &'static str) {
    match kind {
        AccessKind::Read => ("reads", "reading"),
        AccessKind::Write | AccessKind::Clear => ("writes", "writing"),
        AccessKind::Update | AccessKind::Atomic => ("updates", "updating"),
    }
}
