//! The entities of a NeuronCore, and the state that execution keeps in them.

use std::borrow::Cow;

use bevy_ecs::prelude::*;
use bevy_ecs::system::{SystemParam, SystemParamItem};
use tiletime_isa::{self as isa, Space};

use super::checks::Accumulations;
use super::compute::EngineState;
use super::semaphores::SemaphoreState;
use super::transfer::DmaState;
use super::{Link, Neuron};
use crate::execute::{FamilyState, InSlots};
use crate::world::{
    BySlot, CubeUnit, DmaEngine, Listed, PartialSums, Pipe, Plugin, ScalarUnit, Semaphores,
    SlotBuilder, VectorUnit,
};

fn pipe_name(id: isa::Pipe) -> Option<Cow<'static, str>> {
    Some(match id {
        isa::Pipe::S => "the program".into(),
        isa::Pipe::Dma => "the DMA queue of sync".into(),
        isa::Pipe::DmaScalar => "the DMA queue of scalar".into(),
        isa::Pipe::DmaGpSimd => "the DMA queue of gpsimd".into(),
        engine => format!("the {engine} engine").into(),
    })
}

impl Plugin for Neuron {
    fn spawn_slot(slot: &mut SlotBuilder<'_>) {
        for (index, pipe) in slot.pipes(pipe_name).enumerate() {
            match pipe.id {
                // It stands for the sequencers of all the engines.
                isa::Pipe::S => slot.spawn((pipe, ScalarUnit)),
                isa::Pipe::Tensor => slot.spawn((pipe, Listed(index), CubeUnit)),
                isa::Pipe::Sync => slot.spawn((pipe, Listed(index))),
                // The queues share the DMA engines, whose time is listed under the name of the first.
                isa::Pipe::Dma => {
                    slot.spawn(pipe);
                    slot.spawn((DmaEngine, Listed(index)));
                }
                isa::Pipe::DmaScalar | isa::Pipe::DmaGpSimd => slot.spawn(pipe),
                _ => slot.spawn((pipe, Listed(index), VectorUnit)),
            }
        }
        for memory in slot.memories(|_| 0) {
            match memory.space {
                Space::Psum => slot.spawn((memory, PartialSums)),
                _ => slot.spawn(memory),
            }
        }
        slot.spawn(Semaphores { count: slot.model.neuron.as_ref().map_or(0, |it| it.semaphores) });
    }
}

#[derive(SystemParam)]
pub(crate) struct Queries<'w, 's> {
    semaphores: InSlots<'w, 's, (&'static Semaphores, &'static mut SemaphoreState)>,
    engines: InSlots<'w, 's, (&'static Pipe, &'static mut EngineState)>,
    dma: InSlots<'w, 's, &'static mut DmaState>,
    psum: InSlots<'w, 's, &'static mut Accumulations>,
}

/// What one core keeps from one instruction to the next, apart from the bytes of its memories.
pub(crate) struct Parts<'w> {
    pub(super) semaphores: (&'w Semaphores, &'w mut SemaphoreState),
    /// Vector, Scalar and GpSimd.
    pub(super) engines: Vec<(&'w Pipe, &'w mut EngineState)>,
    pub(super) dma: Option<&'w mut DmaState>,
    pub(super) psum: Option<&'w mut Accumulations>,
}

impl FamilyState for Neuron {
    type Queries = Queries<'static, 'static>;
    type Parts<'w> = Parts<'w>;
    type Shared = Link;

    fn register(world: &mut World) {
        world.register_required_components::<Semaphores, SemaphoreState>();
        world.register_required_components::<VectorUnit, EngineState>();
        world.register_required_components::<DmaEngine, DmaState>();
        world.register_required_components::<PartialSums, Accumulations>();
    }

    fn parts<'w>(
        queries: &'w mut SystemParamItem<'_, '_, Self::Queries>,
    ) -> impl FnMut() -> Parts<'w> {
        let (mut semaphores, mut engines) =
            (BySlot::pairs(&mut queries.semaphores), BySlot::pairs(&mut queries.engines));
        let (mut dma, mut psum) =
            (BySlot::new(queries.dma.iter_mut()), BySlot::new(queries.psum.iter_mut()));
        move || Parts {
            semaphores: semaphores.take_one().expect("each core has semaphores"),
            engines: engines.take(),
            dma: dma.take_one().map(Mut::into_inner),
            psum: psum.take_one().map(Mut::into_inner),
        }
    }

    fn shorten<'short, 'w: 'short>(parts: Parts<'w>) -> Parts<'short> {
        parts
    }

    fn start(parts: &mut Parts<'_>) {
        *parts.semaphores.1 = SemaphoreState::default();
        parts.engines.iter_mut().for_each(|(_, engine)| **engine = EngineState::default());
        parts.dma.iter_mut().for_each(|dma| **dma = DmaState::default());
        parts.psum.iter_mut().for_each(|psum| **psum = Accumulations::default());
    }
}
