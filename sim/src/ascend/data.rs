//! Runs the instructions that touch memory.

use tiletime_isa::instr::{Access, Footprint, Group, Instr};
use tiletime_isa::limits::REPETITIONS;
use tiletime_isa::{Region, SiteId, Space};
use tiletime_models::Cost;

use super::sync::unit_flags;
use super::{Block, Work, checks, taint, values};
use crate::checks::{Halt, commit, locate};
use crate::execute::Scope;
use crate::lanes::taint::Taint;
use crate::observe::what_if;
use crate::plan::Plan;
use crate::timing::{Timed, Transfer};
use crate::world::Location;

/// A data instruction that the chip can run.
pub(crate) struct DataWork {
    pub instr: Instr,
    pub footprint: Footprint,
    cost: Cost,
    /// The taint of the number that it carries.
    taint: Taint,
}

#[inline]
pub(super) fn issue(
    block: &mut Block<'_>,
    core: usize,
    instr: Instr,
    taint: Taint,
    site: SiteId,
) -> Result<(), Halt> {
    let (plan, state) = (block.state.plan, &mut block.state);
    let (kind, mnemonic) = (plan.cores[core].kind, instr.opcode().schema().mnemonic);
    if instr.repetitions() > REPETITIONS {
        return Err(state.illegal(
            core,
            format!("`{mnemonic}` repeats more than any chip allows"),
            site,
        ));
    }
    let mut work =
        DataWork { instr, footprint: Footprint::default(), cost: Cost::default(), taint };
    work.instr.footprint(&mut work.footprint);
    let supposed = what_if::footprint(plan, &work.footprint, site);
    let placement = plan.chip.place(&work.instr, supposed.as_ref().unwrap_or(&work.footprint));
    let placement = placement.map_err(|reason| state.refuse(core, reason, site))?;
    if placement.core != kind {
        let message =
            format!("this `{mnemonic}` needs a {} core, and runs on a {kind} core", placement.core);
        return Err(state.illegal(core, message, site));
    }
    let pipe = state.pipe(core, placement.pipe, site)?;
    if !work.footprint.is_empty() {
        work.cost = placement.cost;
    }
    let scope = Some(Scope::of(plan, &work.footprint));
    if unit_flags::are_ready(block, &work.instr) && block.begin_at_once(pipe, scope) {
        return run(block, pipe, &work, site);
    }
    block.submit(pipe, Work::Data(Box::new(work)))
}

pub(super) fn run(
    block: &mut Block<'_>,
    pipe: usize,
    work: &DataWork,
    site: SiteId,
) -> Result<(), Halt> {
    let (DataWork { instr, footprint, cost, .. }, plan) = (work, block.state.plan);
    block.pacer.spend(effort(instr, footprint));
    unit_flags::acquire(block, pipe, instr);
    let values =
        footprint.iter().any(|it| it.kind.writes() && plan.needs_values(it.address.region));
    let (port, scratch) = (&mut block.state.port(pipe, site, values), &mut block.scratch.family);
    let mut action = Timed::Work(*cost);
    if let Some(locations) = locate(port, footprint) {
        let is_excused = port.checks()
            && checks::instruction(port, &mut block.parts.scales, instr, footprint, &locations);
        if values {
            commit(port, footprint, &locations)?;
        }
        let read = port.worst_input(instr, footprint, checks::element_type);
        if port.checks() {
            taint::follow(port, instr, footprint, (work.taint, is_excused), &mut scratch.taints);
        }
        if values {
            values::execute(instr, port.memories, &mut scratch.values);
            port.trap_results(instr, footprint, checks::element_type, read);
        }
        action = transfer(plan, work, &locations, site).map_or(action, Timed::Transfer);
    }
    port.after_writes();
    block.state.pipes.work(pipe, action, plan.chip.amounts(instr, footprint, *cost), footprint);
    unit_flags::release(block, pipe, instr);
    Ok(())
}

/// What timing needs of an instruction that reaches global memory.
#[inline]
fn transfer(
    plan: &Plan,
    work: &DataWork,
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
        requests: plan.chip.request_time(&work.instr, access),
        storage: plan.regions.views[usize::from(tensor)].storage,
        offset: location.offset,
        pattern: access.pattern.clone(),
        bytes: requested.map(|access| plan.chip.requested_bytes(access)).sum(),
        writes: access.kind.writes(),
        bypass_l2: matches!(work.instr.group(), Group::Tile(op) if op.bypasses_l2()),
    }))
}

/// Roughly the nanoseconds that a host takes for an instruction.
fn effort(instr: &Instr, footprint: &[Access]) -> u64 {
    let bytes = footprint.last().map_or(0, |access| access.pattern.bytes());
    let products = match instr {
        Instr::Mmad(op) => u64::from(op.m).saturating_mul(u64::from(op.n) * u64::from(op.k)),
        _ => 0,
    };
    800 + bytes / 16 + products / 64
}
