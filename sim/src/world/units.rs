//! The pipes of a core, and the units that serve them.

use std::borrow::Cow;

use bevy_ecs::prelude::Component;

/// An in-order queue of instructions. The same entity has the component of its unit.
#[derive(Clone, Component)]
pub(crate) struct Pipe {
    /// Which of the slot's cores has it.
    pub core: usize,
    pub id: tiletime_isa::Pipe,
    /// The instructions that can wait to start before the scalar unit stalls.
    pub queue_depth: u32,
    /// Whether an instruction sees the effects of earlier ones on this pipe without a barrier.
    pub ordered: bool,
    /// What messages call it, where its core and id do not say it in the vendor's words.
    pub name: Option<Cow<'static, str>>,
}

/// Runs the core's program, and feeds its other pipes.
#[derive(Component)]
pub(crate) struct ScalarUnit;

/// Multiplies matrices.
#[derive(Component)]
pub(crate) struct CubeUnit;

/// Computes on many lanes at once.
#[derive(Component)]
pub(crate) struct VectorUnit;

/// Moves bytes between memories.
#[derive(Component)]
pub(crate) struct DmaEngine;

/// Results list this unit's busy time, under the name of the slot's pipe with this index.
#[derive(Component)]
pub(crate) struct Listed(pub usize);
