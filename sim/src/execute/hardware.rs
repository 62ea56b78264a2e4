//! Finds the entities that blocks run on, and borrows their components for a round.

use arrayvec::ArrayVec;
use bevy_ecs::prelude::*;
use bevy_ecs::system::{StaticSystemParam, SystemParam};

use super::block::{Queue, Scratch};
use super::pacing::{LocalEffort, Mode, Pacer};
use super::pipes::PipeOrder;
use super::words::LockWords;
use super::{Block, BlockState, Family, FamilyState, Pipes, Resident};
use crate::checks::uninit::Origins;
use crate::checks::{BlockMemories, Log, Shadow};
use crate::observe::Observers;
use crate::plan::Plan;
use crate::scalar::ScalarState;
use crate::timing::{Label, Stream, Streams};
use crate::world::{
    Allocation, BySlot, Contents, Hbm, Held, MAX_PIPES, Memory, MemoryRef, Pipe, Place, ScalarUnit,
    Slot,
};

type MemoryData = (&'static Memory, &'static mut Contents, &'static mut Shadow);
/// A query for the entities of all slots.
pub(crate) type InSlots<'w, 's, Data> = Query<'w, 's, (&'static Place, Data)>;

/// Registers the state that execution keeps beside each kind of hardware.
pub(super) fn register<F: Family>(world: &mut World) {
    world.register_required_components::<ScalarUnit, ScalarState>();
    world.register_required_components::<Pipe, PipeOrder>();
    world.register_required_components::<Pipe, Queue<F::Work>>();
    world.register_required_components::<Memory, Contents>();
    world.register_required_components::<Memory, Shadow>();
    world.register_required_components::<Slot, Origins>();
    world.register_required_components::<Slot, LocalEffort>();
    world.register_required_components::<Hbm, LockWords>();
    F::register(world);
}

#[derive(SystemParam)]
pub(super) struct Hardware<'w, 's, F: Family> {
    pub cores: InSlots<'w, 's, &'static mut ScalarState>,
    pipes: InSlots<'w, 's, (&'static mut PipeOrder, &'static mut Queue<<F as Family>::Work>)>,
    on_chip: InSlots<'w, 's, MemoryData>,
    slots: InSlots<'w, 's, (&'static mut Origins, &'static mut LocalEffort)>,
    family: StaticSystemParam<'w, 's, <F as FamilyState>::Queries>,
    allocations: Query<'w, 's, (&'static Allocation, MemoryData), Without<Place>>,
    sync: Single<'w, 's, &'static mut <F as FamilyState>::Shared>,
    words: Single<'w, 's, &'static mut LockWords>,
    streams: ResMut<'w, Streams>,
    log: ResMut<'w, Log>,
    observers: ResMut<'w, Observers>,
    scratch: ResMut<'w, Scratch<<F as Family>::Scratch>>,
}

/// All that a resident block has to itself.
pub(super) struct SlotState<'w, F: Family> {
    pub block: u32,
    pub cores: ArrayVec<&'w mut ScalarState, MAX_PIPES>,
    pub queues: ArrayVec<&'w mut Queue<F::Work>, MAX_PIPES>,
    orders: ArrayVec<&'w mut PipeOrder, MAX_PIPES>,
    memories: Vec<MemoryRef<'w, Shadow>>,
    origins: &'w mut Origins,
    local_effort: &'w mut LocalEffort,
    parts: F::Parts<'w>,
    stream: &'w mut Stream,
}

/// What the blocks of a launch share.
pub(super) struct SharedState<'w, F: Family> {
    pub allocations: Vec<MemoryRef<'w, Shadow>>,
    pub sync: &'w mut F::Shared,
    pub words: &'w mut LockWords,
    pub log: &'w mut Log,
    pub observers: &'w mut Observers,
    pub scratch: &'w mut Scratch<F::Scratch>,
}

fn memory<'w>(
    (spec, contents, shadow): (&'w Memory, Mut<'w, Contents>, Mut<'w, Shadow>),
) -> MemoryRef<'w, Shadow> {
    MemoryRef {
        spec,
        contents: Held::Exclusive(contents.into_inner()),
        shadow: shadow.into_inner(),
    }
}

impl<F: Family> Hardware<'_, '_, F> {
    /// The state of each resident block, lowest first, and what they share.
    pub fn borrow(
        &mut self,
        plan: &Plan,
        residents: &[Resident],
    ) -> (Vec<SlotState<'_, F>>, SharedState<'_, F>) {
        let mut occupants: Vec<_> = (0..plan.slots()).map(|_| None).collect();
        let mut streams = self.streams.blocks.iter_mut();
        for resident in residents {
            occupants[resident.slot] = streams.find(|(block, _)| **block == resident.block);
        }
        let mut cores =
            BySlot::new(self.cores.iter_mut().map(|(place, it)| (place, it.into_inner())));
        let mut pipes = BySlot::new(
            self.pipes
                .iter_mut()
                .map(|(place, (order, queue))| (place, (order.into_inner(), queue.into_inner()))),
        );
        let mut memories =
            BySlot::new(self.on_chip.iter_mut().map(|(place, it)| (place, memory(it))));
        let (mut slots, mut parts) =
            (BySlot::new(self.slots.iter_mut()), F::parts(&mut self.family));
        let mut blocks = Vec::with_capacity(residents.len());
        for occupant in occupants {
            let (cores, (orders, queues), memories) = (cores.take(), pipes.take(), memories.take());
            if let (Some((&block, stream)), Some((origins, effort)), parts) =
                (occupant, slots.take_one(), parts())
            {
                let (origins, local_effort) = (origins.into_inner(), effort.into_inner());
                blocks.push(SlotState {
                    block,
                    cores,
                    queues,
                    orders,
                    memories,
                    origins,
                    local_effort,
                    parts,
                    stream,
                });
            }
        }
        blocks.sort_by_cached_key(|slot| slot.block);

        let mut allocations: Vec<_> = self.allocations.iter_mut().collect();
        allocations.sort_by_key(|(allocation, _)| allocation.0);
        let shared = SharedState {
            allocations: allocations.into_iter().map(|(_, it)| memory(it)).collect(),
            sync: &mut **self.sync,
            words: &mut self.words,
            log: &mut self.log,
            observers: &mut self.observers,
            scratch: &mut self.scratch,
        };
        (blocks, shared)
    }
}

impl<F: Family> SharedState<'_, F> {
    /// A block, ready for a turn.
    pub fn block<'a, 'w: 'a>(
        &'a mut self,
        plan: &'a Plan,
        slot: SlotState<'w, F>,
        mode: Mode,
    ) -> Block<'a, F> {
        let SlotState {
            block, cores, queues, orders, origins, local_effort, parts, stream, ..
        } = slot;
        let mut memories: Vec<MemoryRef<'a, Shadow>> = slot.memories;
        memories.extend(self.allocations.iter_mut().map(MemoryRef::reborrow));
        let state = BlockState {
            plan,
            pipes: Pipes { plan, block, orders, stream, label: Label::default(), opens: false },
            memories: BlockMemories::new(memories, &plan.regions.views),
            origins,
            log: self.log,
            observers: self.observers,
        };
        let (parts, pacer) = (F::shorten(parts), Pacer::new(mode, local_effort));
        Block {
            state,
            cores,
            queued: queues.iter().map(|queue| queue.0.len()).sum(),
            queues,
            parts,
            shared: self.sync,
            words: self.words,
            pacer,
            scratch: self.scratch,
        }
    }
}
