//! A compiler that does not split a mixed kernel between its vector cores keeps the stores to the
//! first, and lets the others repeat its loads. Those race with the stores, but nothing comes of what
//! they read. Only the end of a launch shows that, so the verdict waits until then.

use std::collections::BTreeSet;

use tiletime_isa::instr::{Access, AccessKind};
use tiletime_isa::{CoreKind, Region, Severity, SiteId, Space};

use super::{Cause, Log};
use crate::checks::Port;
use crate::plan::Plan;
use crate::world::Stamp;

/// What the vector cores of a launch's blocks have done.
#[derive(Default)]
pub(crate) struct UnusedLoads {
    /// Where first cores have read global memory.
    first_cores_loads: BTreeSet<SiteId>,
    /// Whether any other has written outside its own UB.
    pub(super) others_have_results: bool,
    /// Races with a load by one of the others, and the load's line.
    suspects: BTreeSet<(Cause, SiteId)>,
}

/// One side of a race.
pub(super) type Party = (Stamp, AccessKind, SiteId);

#[inline]
pub(super) fn note(port: &mut Port<'_, '_>, access: &Access, site: SiteId) {
    let (pipe, at) = (&port.plan.pipes[port.actor.pipe], access.address);
    if at.space == Space::Ub || pipe.kind != CoreKind::Vector {
        return;
    }
    if pipe.sub > 0 {
        port.log.unused_loads.others_have_results |= access.kind.writes();
    } else if access.kind == AccessKind::Read && at.space == Space::Gm {
        port.log.unused_loads.first_cores_loads.insert(site);
    }
}

/// The cause under which to report a race over `region`. One that may turn out harmless is kept apart.
pub(super) fn set_apart(
    port: &mut Port<'_, '_>,
    cause: Cause,
    region: Region,
    parties: [Party; 2],
) -> Cause {
    let plan = port.plan;
    let pipe = |party: &Party| &plan.pipes[usize::from(party.0.pipe)];
    let is_further_load = |party: &Party| pipe(party).sub > 0 && party.1 == AccessKind::Read;
    let can_be_unused = matches!(region, Region::Tensor(_))
        && parties[0].0.block == parties[1].0.block
        && parties.iter().all(|party| pipe(party).kind == CoreKind::Vector)
        && !plan.flow.controls(region);
    match parties.into_iter().find(is_further_load) {
        Some((_, _, site)) if can_be_unused && !port.log.unused_loads.others_have_results => {
            let cause = cause.in_doubt();
            port.log.unused_loads.suspects.insert((cause, site));
            cause
        }
        _ => cause,
    }
}

/// Makes warnings of the races whose loads were repeats that had no result.
pub(crate) fn judge(plan: &Plan, log: &mut Log) {
    let UnusedLoads { first_cores_loads, others_have_results, suspects } =
        std::mem::take(&mut log.unused_loads);
    // The stores of threads are not noted here.
    if others_have_results || plan.blueprint.has_threads {
        return;
    }
    for (cause, _) in suspects.into_iter().filter(|(_, site)| first_cores_loads.contains(site)) {
        if let Some(finding) = log.findings.get_mut(cause) {
            finding.severity = Severity::Warning;
            finding
                .notes
                .push("the core that reads stores nothing, so no result depends on this".into());
        }
    }
}
