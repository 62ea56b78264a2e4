//! The entities of an Ascend slot, and the state that execution keeps in them.

use bevy_ecs::prelude::*;
use bevy_ecs::system::{SystemParam, SystemParamItem};
use tiletime_isa::{Named, Pipe, Space};

use super::Ascend;
use super::checks::ScaleLoads;
use super::l1_banks::L1Loads;
use super::sync::{CounterState, FlagState, FullBits, LockState};
use crate::execute::{FamilyState, InSlots, LaunchCounters};
use crate::world::{
    BufferLocks, BySlot, Counters, CubeUnit, DmaEngine, Flags, Listed, Plugin, ScalarUnit,
    ScaleSlots, SlotBuilder, UnitFlags, VectorUnit,
};

impl Plugin for Ascend {
    fn spawn_slot(slot: &mut SlotBuilder<'_>) {
        let (model, sync) = (slot.model, slot.model.sync);
        for (index, pipe) in slot.pipes(|_| None).enumerate() {
            match pipe.id {
                Pipe::S => slot.spawn((pipe, Listed(index), ScalarUnit)),
                Pipe::M => slot.spawn((pipe, Listed(index), CubeUnit)),
                Pipe::V => slot.spawn((pipe, Listed(index), VectorUnit)),
                _ => slot.spawn((pipe, Listed(index), DmaEngine)),
            }
        }
        // A kernel with SIMT functions gives them a part of UB as their cache.
        let cache =
            model.simt.filter(|_| slot.blueprint.has_threads).map_or(0, |simt| simt.cache_bytes);
        for memory in slot.memories(move |space| if space == Space::Ub { cache } else { 0 }) {
            match Space::ALL.iter().find(|tiles| tiles.scale_store() == Some(memory.space)) {
                Some(&of) => slot.spawn((memory, ScaleSlots { of })),
                None if memory.space == Space::L0c => {
                    slot.spawn((memory, UnitFlags { unit_bytes: 512 }))
                }
                None => slot.spawn(memory),
            }
        }
        for _ in &slot.blueprint.cores {
            slot.spawn(Flags { count: sync.flags });
            slot.spawn(BufferLocks { count: sync.buffer_locks });
        }
        slot.spawn(Counters { count: sync.counters, limit: sync.counter_limit });
    }
}

type Find<'w, 's, Spec, State> = InSlots<'w, 's, (&'static Spec, &'static mut State)>;

#[derive(SystemParam)]
pub(crate) struct Queries<'w, 's> {
    flags: Find<'w, 's, Flags, FlagState>,
    locks: Find<'w, 's, BufferLocks, LockState>,
    counters: Find<'w, 's, Counters, CounterState>,
    unit_flags: Find<'w, 's, UnitFlags, FullBits>,
    scales: Find<'w, 's, ScaleSlots, ScaleLoads>,
    l1_loads: Find<'w, 's, CubeUnit, L1Loads>,
}

/// What an entity is, and its state.
pub(super) type Part<'w, Spec, State> = (&'w Spec, &'w mut State);

/// The sync objects of one slot, and what it has loaded into its scale slots and L1.
pub(crate) struct Parts<'w> {
    /// For each core.
    pub(super) flags: Vec<Part<'w, Flags, FlagState>>,
    pub(super) locks: Vec<Part<'w, BufferLocks, LockState>>,
    pub(super) counters: Part<'w, Counters, CounterState>,
    pub(super) unit_flags: Option<Part<'w, UnitFlags, FullBits>>,
    pub(super) scales: Vec<Part<'w, ScaleSlots, ScaleLoads>>,
    pub(super) l1_loads: Option<Part<'w, CubeUnit, L1Loads>>,
}

impl FamilyState for Ascend {
    type Queries = Queries<'static, 'static>;
    type Parts<'w> = Parts<'w>;
    type Shared = LaunchCounters;

    fn register(world: &mut World) {
        world.register_required_components::<Flags, FlagState>();
        world.register_required_components::<BufferLocks, LockState>();
        world.register_required_components::<Counters, CounterState>();
        world.register_required_components::<UnitFlags, FullBits>();
        world.register_required_components::<ScaleSlots, ScaleLoads>();
        world.register_required_components::<CubeUnit, L1Loads>();
    }

    fn parts<'w>(
        queries: &'w mut SystemParamItem<'_, '_, Self::Queries>,
    ) -> impl FnMut() -> Parts<'w> {
        let (mut flags, mut locks) =
            (BySlot::pairs(&mut queries.flags), BySlot::pairs(&mut queries.locks));
        let (mut counters, mut scales) =
            (BySlot::pairs(&mut queries.counters), BySlot::pairs(&mut queries.scales));
        let mut unit_flags = BySlot::pairs(&mut queries.unit_flags);
        let mut l1_loads = BySlot::pairs(&mut queries.l1_loads);
        move || Parts {
            flags: flags.take(),
            locks: locks.take(),
            counters: counters.take_one().expect("each slot has counters"),
            unit_flags: unit_flags.take_one(),
            scales: scales.take(),
            l1_loads: l1_loads.take_one(),
        }
    }

    fn shorten<'short, 'w: 'short>(parts: Parts<'w>) -> Parts<'short> {
        parts
    }

    fn start(parts: &mut Parts<'_>) {
        parts.flags.iter_mut().for_each(|(_, state)| state.clear());
        parts.locks.iter_mut().for_each(|(_, state)| **state = LockState::default());
        *parts.counters.1 = CounterState::default();
        parts.unit_flags.iter_mut().for_each(|(_, bits)| bits.0.clear());
        parts.scales.iter_mut().for_each(|(_, loads)| loads.0.clear());
        parts.l1_loads.iter_mut().for_each(|(_, loads)| loads.clear());
    }
}
