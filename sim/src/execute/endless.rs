//! Looks between rounds for cores that only go round in circles. See [`crate::scalar::endless`].

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

use bevy_ecs::prelude::*;
use tiletime_isa::{SiteId, limits};

use super::hardware::SlotState;
use super::{Family, Hardware, Mode, Phase, Resident, Residents};
use crate::code::ControlSlice;
use crate::plan::{Plan, SharedPlan};
use crate::scalar::ScalarState;
use crate::scalar::endless::{Endless, Sample, Search, overlong, run_ahead};

/// The fewest loop turns from one sample to the next, as a mean over the resident blocks.
const SAMPLE_TURNS: u64 = 1 << 10;
/// The turns that a core takes before its loop is run ahead.
const RUN_AHEAD_TURNS: u64 = 1 << 12;
/// The samples that are taken before that.
const RUN_AHEAD_SAMPLES: u64 = 4;

#[derive(Default, Resource)]
pub(super) struct Watch {
    search: Search,
    turns: u64,
    /// By code and the end of an outermost loop: what controls it, without effects and with them.
    slices: BTreeMap<(usize, usize), [ControlSlice; 2]>,
    /// The block, the core and the end of the loop that was last run ahead.
    ran_ahead: Option<(u32, usize, usize)>,
}

/// One core of a resident block.
#[derive(Clone, Copy)]
struct Core {
    block: u32,
    index: usize,
}

/// A core that is inside a loop.
struct Looping<'a> {
    core: Core,
    unit: &'a ScalarState,
    code: usize,
    /// The ops of the outermost loop.
    body: Range<usize>,
    by_memory: bool,
}

pub(super) fn stop_endless_loops<F: Family>(
    plan: Res<SharedPlan>,
    mut residents: ResMut<Residents>,
    mut hardware: Hardware<'_, '_, F>,
    mut watch: ResMut<Watch>,
) {
    if residents.phase == Phase::Running
        && let Some((core, why, last_op)) = watch.look(&plan, &residents.blocks, &mut hardware)
        && let (slots, mut shared) = hardware.borrow(&plan, &residents.blocks)
        && let Some(slot) = slots.into_iter().find(|slot| slot.block == core.block)
    {
        let site = plan.codes[plan.cores[core.index].code].sites[last_op];
        let mut block = shared.block(&plan, slot, Mode::SerialOnly);
        block.state.scalar_port(core.index, SiteId::NONE).endless_loop(why, site);
        residents.phase = Phase::Halted;
    }
}

impl Watch {
    /// A core that cannot end, with the last op of the loop that holds it.
    fn look<F: Family>(
        &mut self,
        plan: &Plan,
        blocks: &[Resident],
        hardware: &mut Hardware<'_, '_, F>,
    ) -> Option<(Core, Endless, usize)> {
        let turns = hardware.cores.iter().map(|(_, unit)| unit.loop_turns).sum::<u64>();
        if turns.abs_diff(self.turns) < SAMPLE_TURNS * blocks.len() as u64 {
            return None;
        }
        // A core that stands still only because its turn has not come must not look stuck.
        let (mut slots, mut shared) = hardware.borrow(plan, blocks);
        if slots.iter().flat_map(|slot| &slot.cores).any(|unit| unit.awaits_turn) {
            return None;
        }
        slots.iter_mut().flat_map(|slot| &mut slot.cores).for_each(|unit| unit.awaits_turn = true);
        self.turns = turns;

        let units = slots.iter().flat_map(|SlotState { block, cores, .. }| {
            cores.iter().enumerate().map(|(index, unit)| (Core { block: *block, index }, &**unit))
        });
        let (mut control, mut looping) = (DefaultHasher::new(), Vec::new());
        for (core, unit) in units {
            let (at, frame) = (plan.cores[core.index].code, &unit.frame);
            let code = &plan.codes[at];
            (core.block, frame.pc, unit.finished).hash(&mut control);
            let Some(body) = code.loops_around(frame.pc).last() else { continue };
            let last = overlong(code, frame.pc, |register| frame.get(register));
            if let Some(last) =
                last.or(frame.turned.filter(|_| unit.loop_turns > limits::LOOP_TURNS))
            {
                return Some((core, Endless::TooLong, last));
            }
            let study = || [false, true].map(|effects| code.control_slice(body.clone(), effects));
            let [own, _] = self.slices.entry((at, body.end)).or_insert_with(study);
            looping.push(Looping { core, unit, code: at, body, by_memory: own.by_memory });
        }
        if let Some((core, (why, last))) = self.run_first_ahead(plan, &looping) {
            return Some((core, why, last));
        }
        let by_memory = looping.iter().any(|it| it.by_memory);
        for Looping { unit, code, body, .. } in &looping {
            let registers = &self.slices[&(*code, body.end)][usize::from(by_memory)].registers;
            registers.iter().for_each(|&register| control.write_u64(unit.frame.get(register)));
        }
        let queues = slots.iter().flat_map(|slot| &slot.queues);
        queues.for_each(|queue| control.write_usize(queue.0.len()));

        // A core that is endless by itself is what the others wait for.
        let turning = looping.iter().filter_map(|it| {
            let why = if it.by_memory { Endless::Spins } else { Endless::Repeats };
            Some((it.core, why, it.unit.frame.turned?))
        });
        let culprit = turning.min_by_key(|&(_, why, _)| matches!(why, Endless::Spins));
        let memory = by_memory.then_some(|| {
            let mut all = DefaultHasher::new();
            for (at, slot) in slots.into_iter().enumerate() {
                let memories = shared.block(plan, slot, Mode::SerialOnly).state.memories;
                all.write_u64(memories.digest(|tensor| at == 0 && plan.flow.is_written(tensor)));
            }
            all.finish()
        });
        let sample = self.search.sample(control.finish(), memory);
        drop(shared);
        match sample {
            Sample::Repeated => return culprit,
            Sample::Kept => {
                hardware.cores.iter_mut().for_each(|(_, mut unit)| unit.frame.turned = None)
            }
            Sample::New => {}
        }
        None
    }

    /// Runs one core ahead, as the others mostly do the same. It waits for some samples, since a
    /// repeat is found sooner and says more.
    fn run_first_ahead(
        &mut self,
        plan: &Plan,
        looping: &[Looping<'_>],
    ) -> Option<(Core, (Endless, usize))> {
        let first = looping.iter().find(|it| !it.by_memory)?;
        let (code, this) = (&plan.codes[first.code], first.core);
        // One core that only computes is as fast as running it ahead.
        let gains = looping.len() > 1 || code.has_effects(first.body.clone());
        let key = Some((this.block, this.index, first.body.end));
        if !gains
            || self.search.samples < RUN_AHEAD_SAMPLES
            || first.unit.loop_turns < RUN_AHEAD_TURNS
            || std::mem::replace(&mut self.ran_ahead, key) == key
        {
            return None;
        }
        let [slice, _] = &self.slices[&(first.code, first.body.end)];
        let is_cancelled = || plan.options.is_cancelled();
        Some((this, run_ahead(code, slice, &first.unit.frame, limits::LOOP_TURNS, is_cancelled)?))
    }
}
