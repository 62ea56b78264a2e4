//! Spawns the hardware that a launch occupies, from a chip's model and its family's plugin.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use bevy_ecs::prelude::*;
use tiletime_isa::{self as isa, CoreKind, PARTITION_PITCH, PARTITIONS, Reserve, Space};
use tiletime_models::Chip as Model;
use tiletime_models::chip::Owner;

use super::{Chip, Core, Hbm, L2, Memory, Pipe, Place, Slot};

/// How far past a memory's capacity buffers may lie and still be simulated after the finding.
const OVERFLOW_ALLOWANCE: u64 = 64 << 20;

/// A family of chips, as far as its hardware goes.
pub(crate) trait Plugin {
    /// Spawns the pipes, memories and sync objects of one slot, whose cores exist.
    fn spawn_slot(slot: &mut SlotBuilder<'_>);
}

/// The part of a chip that one launch occupies.
pub(crate) struct Blueprint {
    /// How many blocks the chip holds at once.
    pub slots: usize,
    /// The cores of one slot.
    pub cores: Vec<Core>,
    /// One past the last byte that a buffer takes in each memory.
    pub planned_bytes: BTreeMap<Space, u64>,
    /// The reserved parts of memories that the kernel may use.
    pub unreserved: BTreeSet<Reserve>,
    /// Whether the kernel holds a SIMT function.
    pub has_threads: bool,
}

impl Blueprint {
    /// Spawns one chip. Even a launch of no blocks gets a slot, whose memories its results list.
    pub fn spawn<P: Plugin>(&self, model: &Model, world: &mut World) {
        let chip = ChildOf(world.spawn(Chip).id());
        world.spawn((L2 { gb_per_s: model.global.l2_gb_per_s }, chip.clone()));
        world.spawn((Hbm { gb_per_s: model.global.hbm_gb_per_s }, chip.clone()));
        for slot in 0..self.slots.max(1) as u32 {
            let mut builder = SlotBuilder { model, blueprint: self, world, slot, spawned: 0 };
            builder.spawn((Slot, chip.clone()));
            self.cores.iter().for_each(|&core| builder.spawn(core));
            P::spawn_slot(&mut builder);
        }
    }
}

/// One slot that is being spawned. Entities of one kind keep the order in which they are added.
pub(crate) struct SlotBuilder<'a> {
    pub model: &'a Model,
    pub blueprint: &'a Blueprint,
    world: &'a mut World,
    slot: u32,
    spawned: u32,
}

impl<'a> SlotBuilder<'a> {
    pub fn spawn(&mut self, components: impl Bundle) {
        self.world.spawn((Place { slot: self.slot, index: self.spawned }, components));
        self.spawned += 1;
    }

    /// The pipes that the model gives the cores, in order: each core's scalar unit comes first.
    pub fn pipes(
        &self,
        name: fn(isa::Pipe) -> Option<Cow<'static, str>>,
    ) -> impl Iterator<Item = Pipe> + use<'a> {
        let model = self.model;
        self.blueprint.cores.iter().enumerate().flat_map(move |(core, spec)| {
            model.cores[&spec.kind].pipes.iter().map(move |(&id, rules)| Pipe {
                core,
                id,
                queue_depth: rules.queue_depth,
                ordered: rules.ordered,
                name: name(id),
            })
        })
    }

    /// The on-chip memories that the model gives a slot, less the bytes that are `reserved` in each.
    pub fn memories<R: Fn(Space) -> u64>(
        &self,
        reserved: R,
    ) -> impl Iterator<Item = Memory> + use<'a, R> {
        let (model, blueprint) = (self.model, self.blueprint);
        model.memories.iter().flat_map(move |(&space, memory)| {
            let copies = match (memory.owner, model.cores.get(&CoreKind::Vector)) {
                (Owner::Vector, Some(vectors)) => vectors.per_group,
                _ => 1,
            };
            let capacity =
                memory.capacity_with(&blueprint.unreserved).saturating_sub(reserved(space));
            let planned = blueprint.planned_bytes.get(&space).copied().unwrap_or(0);
            let limit = match space.is_partitioned() {
                true => PARTITIONS as u64 * PARTITION_PITCH,
                false => planned.clamp(capacity, capacity + OVERFLOW_ALLOWANCE),
            };
            let alignment = memory.alignment;
            (0..copies).map(move |sub| Memory { space, sub, capacity, alignment, limit })
        })
    }
}
