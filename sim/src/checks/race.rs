//! `race`: conflicting accesses with no happens-before edge between them.
//!
//! This is race detection by vector clocks (Lamport 1978; Fidge and Mattern 1988), with a pipe in the
//! place of a thread. A set of a flag or semaphore is a release, and a wait is an acquire. Each access
//! is stamped with its pipe's epoch, and kept in its memory's [`Shadow`](super::Shadow). A new access
//! races with an earlier one if one of them writes, they share a byte, and the new one's pipe has not
//! learned that the earlier one's epoch is complete. Unlike a thread, a pipe overlaps its own
//! instructions, so program order counts only on the pipes that the chip's model calls `ordered`.
//!
//! The order in which the simulator happened to run two accesses counts for nothing, so a lucky
//! schedule cannot hide a race. A branch that this run does not take can.

use smallvec::SmallVec;
use tiletime_isa::instr::{Access, AccessKind};
use tiletime_isa::{Code, Finding, Pipe, Severity, SiteId, Space};

use super::history::Record;
use super::{Cause, atomics, rewrites, unused_loads};
use crate::checks::Port;
use crate::plan::Plan;
use crate::world::Location;
use crate::world::{PipeClock, Stamp};

/// The pipe that makes an access, and what it knows to be complete.
#[derive(Clone, Copy)]
pub(crate) struct Actor<'a> {
    pub block: u32,
    pub pipe: usize,
    pub clock: &'a PipeClock,
}

impl Actor<'_> {
    pub(super) fn stamp(&self) -> Stamp {
        Stamp { block: self.block, pipe: self.pipe as u8, epoch: self.clock.epoch() }
    }
}

/// Checks an access, which `is_ahead` if it has yet to change memory.
#[inline]
pub(super) fn check(
    port: &mut Port<'_, '_>,
    access: &Access,
    location: Location,
    site: SiteId,
    is_ahead: bool,
) {
    let (actor, start) = (port.actor, location.offset);
    let ordered_with_itself = port.plan.pipes[actor.pipe].ordered;
    let mut races: SmallVec<[(Record, u64); 1]> = SmallVec::new();
    let shadow = port.memories.shadow(location);
    if !shadow.tracked {
        return;
    }
    let is_open = |stamp @ Stamp { block, pipe, .. }| {
        let own = ordered_with_itself && (block, usize::from(pipe)) == (actor.block, actor.pipe);
        !own && !actor.clock.has_seen(actor.block, stamp)
    };
    shadow.conflicts(access.kind, (start, &access.pattern), is_open, |earlier| {
        if races.iter().all(|(known, _)| known.site != earlier.site)
            && let Some(byte) = access.pattern.common_byte(start, &earlier.pattern, earlier.start)
        {
            races.push((earlier.clone(), byte - start));
        }
    });
    if access.kind == AccessKind::Atomic {
        atomics::check(port, access, location, site);
    }
    // Blocks may each make the same write, and then read it while another is still repeating it.
    let repeats = |block| {
        races.iter().any(|(it, _)| !it.kind.reads() && (it.stamp.block, it.site) == (block, site))
    };
    for &(ref earlier, offset) in &races {
        let cause = Cause::between(Code::Race, site, earlier.site);
        let (cause, plan) = (cause.in_region(earlier.region.min(access.address.region)), port.plan);
        let finding = || describe(plan, actor.stamp(), access, site, earlier, offset);
        let are_stores = !access.kind.reads() && !earlier.kind.reads();
        let are_twins = (earlier.stamp.block, earlier.site) == (actor.block, site)
            && usize::from(earlier.stamp.pipe) != actor.pipe;
        let is_repeated = !access.kind.reads()
            && !earlier.kind.writes()
            && earlier.stamp.block != actor.block
            && repeats(earlier.stamp.block);
        // The vendor's loop for a transposed operand lets each load overwrite the last one's padding.
        let is_tiling = are_stores
            && (earlier.stamp.block, usize::from(earlier.stamp.pipe), earlier.site)
                == (actor.block, actor.pipe, site)
            && matches!(access.address.space, Space::L0a | Space::L0b)
            && earlier.start < start;
        if is_tiling {
            continue;
        } else if (are_stores || is_repeated) && is_ahead && plan.options.values {
            rewrites::defer(port, (access, location), earlier, cause, finding);
        } else if are_stores && are_twins && !plan.options.values {
            port.log.findings.report(cause.at_severity(Severity::Warning), || {
                let mut finding = finding()
                    .note("only a run with values shows whether both write the same bytes");
                finding.severity = Severity::Warning;
                finding
            });
        } else {
            let parties =
                [(actor.stamp(), access.kind, site), (earlier.stamp, earlier.kind, earlier.site)];
            let cause = unused_loads::set_apart(port, cause, access.address.region, parties);
            port.log.findings.report(cause, finding);
        }
    }
}

/// The line of a write that may share bytes with `access`, and that the pipe does not know to be done.
pub(crate) fn unordered_write(
    port: &mut Port<'_, '_>,
    access: &Access,
    location: Location,
) -> Option<SiteId> {
    let (actor, start, mut found) = (port.actor, location.offset, None);
    port.memories.shadow(location).conflicts(
        AccessKind::Read,
        (start, &access.pattern),
        |stamp| !actor.clock.has_seen(actor.block, stamp),
        |earlier| found = found.or(Some(earlier.site)),
    );
    found
}

#[inline]
pub(super) fn record(port: &mut Port<'_, '_>, access: &Access, location: Location, site: SiteId) {
    let (stamp, start) = (port.actor.stamp(), location.offset);
    let shadow = port.memories.shadow(location);
    if shadow.tracked {
        let &Access { kind, address, ref pattern } = access;
        let end = start + pattern.span();
        let (region, atomic) = (address.region, port.atomic);
        shadow.record(
            &Record { start, end, pattern, kind, atomic, stamp, site, region },
            address.space,
        );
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
    let (ours, theirs) = (&plan.pipes[usize::from(now.pipe)], &plan.pipes[usize::from(then.pipe)]);
    let by_semaphores = plan.has_semaphores;
    let who = |stamp: Stamp| {
        let pipe = &plan.pipes[usize::from(stamp.pipe)];
        if now.block != then.block {
            format!("block {}", stamp.block)
        } else if ours.core != theirs.core || by_semaphores {
            pipe.to_string()
        } else {
            format!("pipe {}", pipe.id)
        }
    };
    let (name, their_name) =
        (plan.regions.name(access.address.region), plan.regions.name(earlier.region));
    let same_pipe = (now.block, now.pipe) == (then.block, then.pipe);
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
    let help = if by_semaphores && now.block != then.block {
        "the cores run in no fixed order: give each its own part, or put a `core_barrier` between the two".to_owned()
    } else if by_semaphores {
        format!(
            "have {theirs} raise a semaphore after its access, and wait for that before this one"
        )
    } else if now.block != then.block {
        "blocks run in no fixed order: give each its own part, or use atomics or a barrier across cores".to_owned()
    } else if ours.core != theirs.core {
        format!("set a cross-core flag on {theirs} after its access, and wait for it on {ours}")
    } else if same_pipe {
        format!("pipe {0} overlaps its instructions: put a barrier on {0} between the two", ours.id)
    } else {
        let (from, to) = (theirs.id, ours.id);
        let article = if from == Pipe::V || from == Pipe::Fix { "a" } else { "an" };
        format!(
            "set {article} {from}-to-{to} flag after the earlier access, and wait for it before this one"
        )
    };
    let extent = plan.regions.describe_range(access.address, access.pattern.span());
    let mut finding = Finding::error(Code::Race, message)
        .at(plan.program.site(site), format!("{} of {extent} by {}", access.kind, who(now)))
        .at(plan.program.site(earlier.site), format!("unordered {} by {}", earlier.kind, who(then)))
        .note(format!(
            "both touch {}",
            plan.regions.describe(access.address.offset(offset as i64))
        ));
    if !same_pipe && now.block == then.block && ours.core == theirs.core && !by_semaphores {
        finding = finding.note(format!(
            "pipes run side by side, and a barrier on {} holds back no other",
            theirs.id
        ));
    }
    finding.help(help)
}

fn verbs(kind: AccessKind) -> (&'static str, &'static str) {
    match kind {
        AccessKind::Read => ("reads", "reading"),
        AccessKind::Write | AccessKind::Clear => ("writes", "writing"),
        AccessKind::Update | AccessKind::Atomic => ("updates", "updating"),
    }
}
