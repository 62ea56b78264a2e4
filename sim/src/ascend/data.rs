//! Runs the instructions that touch memory.

use std::borrow::Borrow;
use std::sync::Arc;

use tiletime_isa::instr::{Access, AccessKind, Group, Instr};
use tiletime_isa::{Region, SiteId, Space};

use super::prepared::Prepared;
use super::sync::unit_flags;
use super::{Block, Work, checks, lineage, taint, values};
use crate::checks::{Halt, commit, locate};
use crate::execute::Issuer;
use crate::lanes::taint::Taint;
use crate::observe::what_if;
use crate::plan::Plan;
use crate::timing::{Timed, Transfer};
use crate::world::Location;

pub(super) fn issue(block: &mut Block<'_>, issuer: &Issuer<'_>, instr: Instr) -> Result<(), Halt> {
    let work = Prepared::new(&mut block.state, issuer.core, instr, issuer.site)?;
    if !work.is_worth_keeping() {
        return hand_over(block, issuer, work, Arc::new);
    }
    let work = block.scratch.family.prepared.keep(issuer, work);
    hand_over(block, issuer, work, |shared| shared)
}

/// Runs an instruction at once if it can begin, and else queues what `share` makes of it.
#[inline(always)]
pub(super) fn hand_over<Held: Borrow<Prepared>>(
    block: &mut Block<'_>,
    &Issuer { core, site, taint, .. }: &Issuer<'_>,
    held: Held,
    share: impl FnOnce(Held) -> Arc<Prepared>,
) -> Result<(), Halt> {
    let (work, plan) = (held.borrow(), block.state.plan);
    if plan.program.vetted {
        block.cores[core].charge(plan.chip.library_cycles(&work.instr));
    }
    if unit_flags::are_ready(block, &work.instr) && block.begin_at_once(work.pipe, Some(work.scope))
    {
        return run(block, work, taint, site);
    }
    block.submit(work.pipe, Work::Data(share(held), taint))
}

/// Carries out an instruction. `taint` is that of the number that it carries.
pub(super) fn run(
    block: &mut Block<'_>,
    work: &Prepared,
    taint: Taint,
    site: SiteId,
) -> Result<(), Halt> {
    let (Prepared { instr, footprint, cost, .. }, pipe, plan) = (work, work.pipe, block.state.plan);
    block.pacer.spend(work.effort);
    unit_flags::acquire(block, pipe, instr);
    let values =
        footprint.iter().any(|it| it.kind.writes() && plan.needs_values(it.address.region));
    let banks = plan.chip.cube.as_ref().and_then(|cube| cube.l1_banks.as_ref());
    let mut action = Timed::Work(match (banks, &mut block.parts.l1_loads) {
        (Some(banks), Some((_, loads))) => loads.pass(banks, footprint, *cost),
        _ => *cost,
    });
    let (port, scratch) = (&mut block.state.port(pipe, site, values), &mut block.scratch.family);
    if let Some(locations) = locate(port, footprint) {
        let doubts = port
            .checks()
            .then(|| checks::instruction(port, &mut block.parts.scales, work, &locations));
        if values {
            commit(port, footprint, &locations)?;
        }
        let read = port.worst_input(instr, footprint, checks::element_type);
        if let Some(doubts) = doubts {
            taint::follow(port, instr, footprint, (taint, doubts), &mut scratch.taints);
        }
        if values {
            match (instr.group(), &work.vector) {
                _ if port.is_traced() => lineage::execute(port, work, &mut scratch.values),
                (Group::Vector(op), Some(work)) => {
                    values::vector::execute(op, work, port.memories, &mut scratch.values.staged)
                }
                _ => values::execute(instr, port.memories, &mut scratch.values),
            }
            port.trap_results(instr, footprint, checks::element_type, read);
        }
        action = transfer(plan, work, &locations, site).map_or(action, Timed::Transfer);
    }
    port.after_writes();
    block.state.pipes.work(pipe, action, work.amounts, footprint);
    unit_flags::release(block, pipe, instr);
    Ok(())
}

/// What timing needs of an instruction that reaches global memory.
#[inline]
fn transfer(
    plan: &Plan,
    work: &Prepared,
    locations: &[Location],
    site: SiteId,
) -> Option<Box<Transfer>> {
    let is_global = |access: &&Access| access.address.space == Space::Gm;
    let (access, location) =
        work.footprint.iter().zip(locations).find(|(access, _)| is_global(access))?;
    let Region::Tensor(tensor) = access.address.region else { return None };
    let supposed = what_if::footprint(plan, &work.footprint, site);
    let requested = supposed.as_ref().unwrap_or(&work.footprint).iter().filter(is_global);
    Some(Box::new(Transfer {
        cost: work.cost,
        requests: plan.chip.request_time(&work.instr, requested.clone().next()?),
        storage: plan.regions.views[usize::from(tensor)].storage,
        offset: location.offset,
        pattern: access.pattern.clone(),
        bytes: requested.map(|access| plan.chip.requested_bytes(access)).sum(),
        writes: access.kind.writes(),
        is_atomic: access.kind == AccessKind::Atomic,
        bypass_l2: matches!(work.instr.group(), Group::Tile(op) if op.bypasses_l2()),
    }))
}
