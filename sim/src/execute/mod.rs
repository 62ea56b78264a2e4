//! Values and checks, in one canonical order that ignores time.
//!
//! As many blocks are resident as the chip holds. In each round they take turns, lowest block first,
//! and a turn lasts until the block ends, is blocked, or has run a fixed amount. The fixed amount
//! lets time follow close behind, so that memory use does not grow with the length of a run.

mod blockers;
mod cache;
mod cross;
mod data;
mod deadlock;
mod flag_rules;
mod lock_rules;
mod machine;
mod neuron;
mod notes;
mod replay;
mod scalar;
mod sync;
mod units;
mod words;

use bevy_ecs::prelude::*;
use bevy_ecs::system::SystemParam;
pub(crate) use cross::Exchange;
use machine::Machine;
pub(crate) use machine::PipeQueue;
pub(crate) use neuron::NeuronState;
pub(crate) use scalar::ScalarUnit;
pub(crate) use sync::BlockSync;

use crate::checks::{Log, Shadow};
use crate::memory::{BlockMemories, Contents, MemoryRef};
use crate::plan::{MemoryRules, Plan};
use crate::timing::{Label, Streams};
use crate::world::Slots;

/// The systems of one round.
pub(crate) fn schedule() -> Schedule {
    let mut schedule = Schedule::default();
    schedule.add_systems((admit_blocks, run_blocks).chain());
    schedule
}

/// How far values have got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    Running,
    Finished,
    Deadlocked,
    /// The log says why.
    Halted,
    Cancelled,
}

/// The blocks that are on the chip.
#[derive(Resource)]
pub(crate) struct Residents {
    pub phase: Phase,
    /// Lowest block first.
    blocks: Vec<Resident>,
    vacant_slots: Vec<usize>,
    next_block: u32,
}

#[derive(Clone, Copy)]
struct Resident {
    block: u32,
    slot: usize,
    started: bool,
}

impl Residents {
    pub fn new(slots: usize) -> Residents {
        let vacant_slots = (0..slots).rev().collect();
        Residents { phase: Phase::Running, blocks: Vec::new(), vacant_slots, next_block: 0 }
    }
}

/// Buffers that instructions reuse.
#[derive(Default)]
struct Scratch {
    values: crate::values::Scratch,
    marks: crate::checks::uninit::Scratch,
    vector: crate::vector::Scratch,
    frame: crate::code::Frame,
}

/// The entities that a block runs on.
#[derive(SystemParam)]
struct Hardware<'w, 's> {
    slots: Res<'w, Slots>,
    units: Query<'w, 's, &'static mut ScalarUnit>,
    pipes: Query<'w, 's, &'static mut PipeQueue>,
    memories: Query<'w, 's, (&'static MemoryRules, &'static mut Contents, &'static mut Shadow)>,
    sync: Query<'w, 's, &'static mut BlockSync>,
    neurons: Query<'w, 's, &'static mut NeuronState>,
    launch_flags: Single<'w, 's, &'static mut Exchange>,
    streams: ResMut<'w, Streams>,
    log: ResMut<'w, Log>,
    scratch: Local<'s, Scratch>,
}

impl Hardware<'_, '_> {
    fn machine<'a>(
        &'a mut self,
        plan: &'a Plan,
        Resident { block, slot, .. }: Resident,
    ) -> Machine<'a> {
        let slot = &self.slots[slot];
        let memories = self.memories.iter_many_unique_mut(&slot.memories).flatten();
        let memories = memories.map(|(rules, contents, shadow)| MemoryRef {
            rules,
            contents: contents.into_inner(),
            shadow: shadow.into_inner(),
        });
        Machine {
            plan,
            block,
            units: self
                .units
                .iter_many_unique_mut(&slot.cores)
                .flatten()
                .map(Mut::into_inner)
                .collect(),
            pipes: self
                .pipes
                .iter_many_unique_mut(&slot.pipes)
                .flatten()
                .map(Mut::into_inner)
                .collect(),
            memories: BlockMemories::new(memories.collect(), &plan.regions.views),
            sync: self.sync.get_mut(slot.sync).expect("every slot has sync state").into_inner(),
            neuron: self.neurons.get_mut(slot.shared).expect("every slot has one").into_inner(),
            launch_flags: &mut self.launch_flags,
            stream: self.streams.open(block, plan.lanes.len()),
            log: &mut self.log,
            scratch: &mut self.scratch,
            label: Label::default(),
            opens: false,
            progressed: false,
        }
    }
}

fn admit_blocks(plan: Res<Plan>, mut residents: ResMut<Residents>) {
    while residents.next_block < plan.blocks
        && let Some(slot) = residents.vacant_slots.pop()
    {
        let block = residents.next_block;
        residents.blocks.push(Resident { block, slot, started: false });
        residents.next_block += 1;
    }
}

fn run_blocks(plan: Res<Plan>, mut residents: ResMut<Residents>, mut hardware: Hardware<'_, '_>) {
    let Residents { phase, blocks, vacant_slots, next_block } = &mut *residents;
    let mut progressed = false;
    blocks.retain_mut(|resident| {
        if plan.options.is_cancelled() {
            *phase = Phase::Cancelled;
        }
        if *phase != Phase::Running {
            return true;
        }
        let mut machine = hardware.machine(&plan, *resident);
        if !std::mem::replace(&mut resident.started, true) {
            machine.start();
        }
        if machine.take_turn().is_err() {
            *phase = Phase::Halted;
        }
        progressed |= machine.progressed;
        machine.log.recorder.iter_mut().for_each(|recorder| recorder.flush(resident.block));
        machine.stream.complete = machine.is_finished();
        if machine.stream.complete {
            machine.audit_end();
            machine.audit_held_locks();
            vacant_slots.push(resident.slot);
        }
        !machine.stream.complete
    });
    if *phase != Phase::Running {
        return;
    }
    if blocks.is_empty() && *next_block == plan.blocks {
        *phase = Phase::Finished;
    } else if let Some(&first) = blocks.first().filter(|_| !progressed) {
        hardware.machine(&plan, first).report_deadlock(blocks.len());
        *phase = Phase::Deadlocked;
    }
}
