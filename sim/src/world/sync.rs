//! The sync objects, which order the work of pipes, cores and blocks.

use bevy_ecs::prelude::Component;

/// The one-bit flags between the pipes of one core.
#[derive(Component)]
pub(crate) struct Flags {
    /// How many each pair of pipes has.
    pub count: u8,
}

/// The locks that the pipes of one core take on its buffers.
#[derive(Component)]
pub(crate) struct BufferLocks {
    pub count: u8,
}

/// Counters that go up once every sending core has signalled, between the cores of one slot.
#[derive(Component)]
pub(crate) struct Counters {
    /// How many each core has.
    pub count: u8,
    /// The highest value of one.
    pub limit: u32,
}

/// The counting semaphores of one core.
#[derive(Component)]
pub(crate) struct Semaphores {
    pub count: u32,
}

/// A full bit for each unit of a memory, which lets a reader trail a writer.
#[derive(Component)]
pub(crate) struct UnitFlags {
    pub unit_bytes: u64,
}
