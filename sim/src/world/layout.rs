//! What a slot holds, as tables. All slots are alike, so one query of the first serves the hot paths,
//! which name cores and pipes by their index here.

use std::fmt;
use std::ops::{Deref, Range};

use bevy_ecs::prelude::*;
use tiletime_isa::{self as isa, CoreKind, Named};

use super::{BySlot, Core, Memory, Pipe, Place, Semaphores};

/// The most pipes that the cores of one slot can have.
pub(crate) const MAX_PIPES: usize = 16;

/// A pipe, with what its core is.
pub(crate) struct PipeSpec {
    pub kind: CoreKind,
    pub sub: u8,
    pipe: Pipe,
}

impl Deref for PipeSpec {
    type Target = Pipe;

    #[inline]
    fn deref(&self) -> &Pipe {
        &self.pipe
    }
}

impl fmt::Display for PipeSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.name, self.kind) {
            (Some(name), _) => f.write_str(name),
            (None, CoreKind::Vector) => write!(f, "pipe {} of vector core {}", self.id, self.sub),
            (None, kind) => write!(f, "pipe {} of the {kind} core", self.id),
        }
    }
}

/// A core, with its pipes.
pub(crate) struct CoreSpec {
    pub kind: CoreKind,
    pub sub: u8,
    pub code: usize,
    /// Its pipes, the scalar unit first.
    pub pipes: Range<usize>,
    by_id: [Option<u8>; isa::Pipe::ALL.len()],
}

impl CoreSpec {
    #[inline]
    pub fn scalar_pipe(&self) -> usize {
        self.pipes.start
    }

    #[inline]
    pub fn pipe(&self, id: isa::Pipe) -> Option<usize> {
        self.by_id[id.index()].map(usize::from)
    }
}

/// The entities of one slot.
pub(crate) struct Layout {
    pub cores: Vec<CoreSpec>,
    pub pipes: Vec<PipeSpec>,
    pub memories: Vec<Memory>,
    /// Whether semaphores order its pipes, rather than flags.
    pub has_semaphores: bool,
}

fn in_first_slot<T: Component + Clone>(world: &mut World) -> Vec<T> {
    let mut query = world.query::<(&Place, &T)>();
    let first = query.iter(world).filter(|(place, _)| place.slot == 0);
    BySlot::new(first.map(|(place, it)| (place, it.clone()))).take()
}

impl Layout {
    pub fn of(world: &mut World) -> Layout {
        let cores = in_first_slot::<Core>(world);
        let spec =
            |pipe: Pipe| PipeSpec { kind: cores[pipe.core].kind, sub: cores[pipe.core].sub, pipe };
        let pipes: Vec<_> = in_first_slot(world).into_iter().map(spec).collect();
        let cores = cores.iter().enumerate().map(|(core, &Core { kind, sub, code })| {
            let [first, end] =
                [core, core + 1].map(|it| pipes.partition_point(|pipe| pipe.core < it));
            let mut by_id = [None; isa::Pipe::ALL.len()];
            (first..end).for_each(|pipe| by_id[pipes[pipe].id.index()] = Some(pipe as u8));
            CoreSpec { kind, sub, code, pipes: first..end, by_id }
        });
        Layout {
            cores: cores.collect(),
            pipes,
            memories: in_first_slot(world),
            has_semaphores: world.query::<&Semaphores>().iter(world).next().is_some(),
        }
    }
}
