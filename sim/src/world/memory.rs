//! Memories: their capacity and alignment, and the bytes that they hold.

use bevy_ecs::prelude::Component;
use tiletime_isa::Space;

use super::Packing;
use crate::launch::Storage;

/// An on-chip memory, or an [`Allocation`].
#[derive(Clone, Copy, Debug, Component)]
pub(crate) struct Memory {
    pub space: Space,
    /// Which of the slot's copies it is, where each vector core has its own.
    pub sub: u8,
    /// The bytes that a kernel may use; in a partitioned memory, of each partition.
    pub capacity: u64,
    /// What the addresses of instructions' operands must be a multiple of.
    pub alignment: u64,
    /// One past the last byte that is simulated: the capacity, or the end of a buffer past it.
    pub limit: u64,
}

/// A memory that holds the MX scales of the tiles in another.
#[derive(Component)]
pub(crate) struct ScaleSlots {
    pub of: Space,
}

/// A memory that knows of each element whether a matmul has started its sum.
#[derive(Component)]
pub(crate) struct PartialSums;

/// A memory that is this storage of the launch, in HBM.
#[derive(Component)]
pub(crate) struct Allocation(pub usize);

/// What a memory holds.
#[derive(Component)]
pub(crate) enum Contents {
    /// It grows as it is touched, and holds garbage where a block has not written it. So what a
    /// block sees does not depend on which block had the core before.
    OnChip { bytes: Vec<u8>, peak: u64, packing: Packing },
    /// An allocation of the caller's.
    Global(Storage),
    /// The same in a launch that must leave it untouched: the first write makes a copy.
    Protected { storage: Storage, copy: Option<Vec<u8>> },
}

impl Default for Contents {
    fn default() -> Contents {
        Contents::OnChip { bytes: Vec::new(), peak: 0, packing: Packing::FLAT }
    }
}

impl Contents {
    /// Where the byte at `offset` lies among its [bytes](Self::bytes).
    #[inline]
    pub(super) fn place(&self, offset: usize) -> usize {
        self.packing().place(offset as u64) as usize
    }

    #[inline]
    pub(super) fn packing(&self) -> Packing {
        if let Contents::OnChip { packing, .. } = self { *packing } else { Packing::FLAT }
    }

    #[inline]
    pub(super) fn bytes(&self) -> &[u8] {
        match self {
            Contents::OnChip { bytes, .. } | Contents::Protected { copy: Some(bytes), .. } => bytes,
            Contents::Global(storage) | Contents::Protected { storage, .. } => {
                storage.bytes.as_bytes()
            }
        }
    }

    #[inline]
    pub(super) fn bytes_mut(&mut self) -> &mut [u8] {
        match self {
            Contents::OnChip { bytes, .. } => bytes,
            Contents::Global(storage) => storage.bytes.as_bytes_mut(),
            Contents::Protected { storage, copy } => {
                copy.get_or_insert_with(|| storage.bytes.as_bytes().to_vec())
            }
        }
    }
}
