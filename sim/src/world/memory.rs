//! Memories: their capacity and alignment, and the bytes that they hold.

use bevy_ecs::prelude::Component;
use tiletime_isa::{PARTITION_PITCH, Space};

use crate::lanes::taint::GARBAGE;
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

/// The same bytes of every partition. Most of a partition's addresses are never touched, and the host maps
/// only the pages that are, so garbage is written a stripe at a time.
const STRIPE: u64 = PARTITION_PITCH / u64::BITS as u64;

/// Fills the stripes that the bytes `range` of a partitioned memory cross, unless they are `filled`.
#[inline]
pub(super) fn fill_stripes(bytes: &mut [u8], filled: &mut u64, range: std::ops::Range<u64>) {
    let stripe = |offset: u64| offset % PARTITION_PITCH / STRIPE;
    let (first, last) = (stripe(range.start), stripe(range.end.max(range.start + 1) - 1));
    let crossed = if first <= last { u64::MAX >> (63 - last + first) << first } else { u64::MAX };
    let mut fresh = crossed & !*filled;
    *filled |= crossed;
    while fresh != 0 {
        let index = fresh.trailing_zeros() as usize;
        let stripes = bytes.chunks_mut(STRIPE as usize).skip(index).step_by(u64::BITS as usize);
        stripes.for_each(|stripe| stripe.fill(GARBAGE));
        fresh &= fresh - 1;
    }
}

/// What a memory holds.
#[derive(Component)]
pub(crate) enum Contents {
    /// It grows as it is touched, and holds garbage where a block has not written it. So what a
    /// block sees does not depend on which block had the core before.
    OnChip {
        bytes: Vec<u8>,
        peak: u64,
        /// In a partitioned memory, a bit for each [`STRIPE`] that has been given its garbage.
        stripes: u64,
    },
    /// An allocation of the caller's.
    Global(Storage),
    /// The same in a launch that must leave it untouched: the first write makes a copy.
    Protected { storage: Storage, copy: Option<Vec<u8>> },
}

impl Default for Contents {
    fn default() -> Contents {
        Contents::OnChip { bytes: Vec::new(), peak: 0, stripes: 0 }
    }
}

impl Contents {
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
