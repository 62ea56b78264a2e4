//! `race` between atomic updates. Those of one operator give one result in any order, but an add and
//! a maximum do not. It is a warning, since compilers build some atomics from two operators.

use tiletime_isa::instr::Access;
use tiletime_isa::{AtomicOp, Code, Finding, Severity, SiteId};

use super::Cause;
use crate::checks::Port;
use crate::world::Location;

/// Both operators, if their order matters. An exchange is part of a protocol that expects any order.
#[inline]
pub(crate) fn clash(ours: Option<AtomicOp>, theirs: Option<AtomicOp>) -> Option<[AtomicOp; 2]> {
    let both = [ours?, theirs?];
    (both[0] != both[1] && !both.contains(&AtomicOp::Exchange)).then_some(both)
}

/// Checks an atomic update against the earlier ones.
pub(super) fn check(port: &mut Port<'_, '_>, access: &Access, location: Location, site: SiteId) {
    let (actor, start, ours) = (port.actor, location.offset, port.atomic);
    let is_ordered = port.plan.pipes[actor.pipe].ordered;
    let (bounds, mut found) = ((start, &access.pattern), None);
    port.memories.shadow(location).mixed_atomics(ours, bounds, |earlier| {
        let (stamp, now) = (earlier.stamp, actor.stamp());
        if let Some(operators) = clash(ours, earlier.atomic)
            && !(is_ordered && (stamp.block, stamp.pipe) == (now.block, now.pipe))
            && !actor.clock.has_seen(actor.block, stamp)
            && let Some(byte) = access.pattern.common_byte(start, &earlier.pattern, earlier.start)
        {
            found = Some((byte - start, [site, earlier.site], operators));
        }
    });
    if let Some((offset, sites, operators)) = found {
        report(port, access.address.offset(offset as i64), sites, operators);
    }
}

/// Reports two updates of the element at `at`, and returns their cause.
#[cold]
pub(crate) fn report(
    port: &mut Port<'_, '_>,
    at: tiletime_isa::Address,
    sites: [SiteId; 2],
    [ours, theirs]: [AtomicOp; 2],
) -> Cause {
    let cause = Cause::between(Code::Race, sites[0], sites[1]).in_region(at.region);
    let cause = cause.at_severity(Severity::Warning);
    port.report(cause, |plan| {
        let name = plan.regions.name(at.region);
        let message =
            format!("an atomic {ours} and an atomic {theirs} update {name} in no fixed order");
        Finding::warning(Code::Race, message)
            .at(plan.program.site(sites[0]), format!("atomic {ours}"))
            .at(plan.program.site(sites[1]), format!("unordered atomic {theirs}"))
            .note(format!("both touch {}", plan.regions.describe(at)))
            .help("the result can depend on which comes first: put a barrier between the two")
    });
    cause
}
