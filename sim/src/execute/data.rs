//! Runs the instructions that touch memory.

use tiletime_isa::instr::{Access, Footprint, Instr};
use tiletime_isa::limits::REPETITIONS;
use tiletime_isa::{Region, SiteId, Space};
use tiletime_models::Cost;

use super::machine::{Machine, Work};
use super::pace::effort;
use crate::checks::uninit::{self, Mark};
use crate::port::Halt;
use crate::timing::{Timed, Transfer};
use crate::{checks, values};

/// A data instruction that has to wait.
pub(super) struct DataWork {
    pub instr: Instr,
    pub footprint: Footprint,
    pub cost: Cost,
    /// The mark of the number that it carries, if that is undefined.
    pub scalar: Mark,
}

impl Machine<'_> {
    #[inline]
    pub(super) fn issue_data(
        &mut self,
        core: usize,
        instr: Instr,
        scalar: Mark,
        site: SiteId,
    ) -> Result<(), Halt> {
        let (chip, kind) = (&self.plan.chip, self.plan.cores[core].kind);
        let mnemonic = instr.opcode().schema().mnemonic;
        if instr.repetitions() > REPETITIONS {
            return Err(self.illegal(
                core,
                format!("`{mnemonic}` repeats more than any chip allows"),
                site,
            ));
        }
        let mut footprint = Footprint::default();
        instr.footprint(&mut footprint);
        let supposed = self.supposed_footprint(&footprint, site);
        let placement = match chip.place(&instr, supposed.as_ref().unwrap_or(&footprint)) {
            Ok(placement) if placement.core == kind => placement,
            Ok(placement) => {
                let message = format!(
                    "this `{mnemonic}` needs a {} core, and runs on a {kind} core",
                    placement.core
                );
                return Err(self.illegal(core, message, site));
            }
            Err(reason) => return Err(self.illegal(core, format!("{} {reason}", chip.name), site)),
        };
        let lane = self.lane(core, placement.pipe, site)?;
        let cost = if footprint.is_empty() { Cost::default() } else { placement.cost };
        if !self.pipes[lane].waiting.is_empty()
            || !self.units_are_ready(&instr)
            || !self.goes_ahead(Some(self.reach_of(&footprint)))
        {
            return self.submit(
                lane,
                Work::Data(Box::new(DataWork { instr, footprint, cost, scalar })),
                site,
            );
        }
        let inherits = self.dispatch(lane);
        self.open(lane, inherits.as_deref());
        self.run_data(lane, &instr, &footprint, (cost, scalar), site)
    }

    pub(super) fn run_data(
        &mut self,
        lane: usize,
        instr: &Instr,
        footprint: &[Access],
        (cost, scalar): (Cost, Mark),
        site: SiteId,
    ) -> Result<(), Halt> {
        self.spend(effort(instr, footprint));
        self.acquire_units(lane, instr);
        let plan = self.plan;
        let mut written = footprint.iter().filter(|access| access.kind.writes());
        let values = written.any(|access| plan.needs_values(access.address.region));
        let supposed = self.supposed_footprint(footprint, site);
        let (mut port, scratch) = self.port(lane, site, values);
        let mut action = Timed::Work(cost);
        // An instruction that leaves its memory has been reported, and is left out.
        if let Some(locations) = checks::instruction(&mut port, instr, footprint) {
            if values {
                for (access, &location) in footprint.iter().zip(&locations) {
                    port.require_known(access.kind, access.address, site)?;
                    port.memories.commit(location, access.pattern.span());
                }
            }
            let read = port.worst_input(instr, footprint);
            if port.checks() {
                uninit::follow(&mut port, instr, footprint, scalar, &mut scratch.marks);
            }
            if values {
                values::execute(instr, port.memories, &mut scratch.values);
                port.trap_results(instr, footprint, read);
            }
            let global = footprint
                .iter()
                .zip(locations)
                .filter(|(access, _)| access.address.space == Space::Gm);
            let requested = supposed.as_deref().unwrap_or(footprint).iter();
            let requested = requested.filter(|access| access.address.space == Space::Gm);
            let bytes = requested.map(|access| plan.chip.requested_bytes(access)).sum();
            if let Some((access, location)) = global.into_iter().next()
                && let Region::Tensor(tensor) = access.address.region
            {
                action = Timed::Transfer(Box::new(Transfer {
                    cost,
                    requests: plan.chip.request_time(instr, access),
                    storage: plan.regions.views[usize::from(tensor)].storage,
                    offset: location.offset,
                    pattern: access.pattern.clone(),
                    bytes,
                    writes: access.kind.writes(),
                    bypass_l2: matches!(instr.group(), tiletime_isa::instr::Group::Tile(op) if op.bypasses_l2()),
                }));
            }
        }
        self.after_writes(lane);
        self.noted_step(lane, action, plan.chip.amounts(instr, footprint, cost), footprint);
        self.release_units(lane, instr);
        Ok(())
    }
}
