//! Pointers that remember which tensor or buffer they came from.
//!
//! In a program a pointer is an ordinary `i64`: a region in the high bits plus a signed byte
//! offset. Adding, selecting and carrying pointers round loops therefore need no special
//! operations, yet every access can still be held to the extent of its own buffer.

use crate::{Named, Space};

/// Something that a pointer can point into.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Region {
    /// A whole on-chip memory, for bare addresses.
    Memory(Space),
    /// An entry of [`Program::tensors`](crate::Program::tensors).
    Tensor(u16),
    /// An entry of [`Program::buffers`](crate::Program::buffers).
    Buffer(u16),
}

const OFFSET_BITS: u32 = 44;
const INDEX_BITS: u32 = 16;

impl Region {
    /// The pointer to this region's first byte. No region's is zero.
    pub fn pointer(self) -> i64 {
        let (class, index) = match self {
            Region::Memory(space) => (1, space.index() as i64),
            Region::Tensor(index) => (2, i64::from(index)),
            Region::Buffer(index) => (3, i64::from(index)),
        };
        (class << INDEX_BITS | index) << OFFSET_BITS
    }

    /// The region and byte offset of a pointer, or `None` for a number that is no pointer.
    #[inline]
    pub fn split(pointer: i64) -> Option<(Region, i64)> {
        let tag = pointer.checked_add(1 << (OFFSET_BITS - 1))? >> OFFSET_BITS;
        let region = match tag >> INDEX_BITS {
            1 => Region::Memory(*Space::ALL.get(usize::from(tag as u16))?),
            2 => Region::Tensor(tag as u16),
            3 => Region::Buffer(tag as u16),
            _ => return None,
        };
        Some((region, pointer - (tag << OFFSET_BITS)))
    }
}

/// A resolved pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    /// The kind of memory.
    pub space: Space,
    /// Which of the block's vector cores owns the memory; 0 for memories that a block has once.
    pub sub: u8,
    /// What the pointer was derived from.
    pub region: Region,
    /// The byte address on chip, or the byte offset into the tensor.
    pub at: i64,
}

impl Address {
    /// The index of the tensor that it points into, if it does.
    pub const fn tensor(self) -> Option<u16> {
        if let Region::Tensor(index) = self.region { Some(index) } else { None }
    }

    /// A bare address in an on-chip memory.
    pub const fn in_memory(space: Space, at: i64) -> Address {
        Address { space, sub: 0, region: Region::Memory(space), at }
    }

    /// This address moved by `bytes`.
    #[must_use]
    pub const fn offset(self, bytes: i64) -> Address {
        Address { at: self.at.saturating_add(bytes), ..self }
    }

    /// Where the MX scales of a tile at this L0A or L0B address are kept.
    pub fn scale_slots(self) -> Option<Address> {
        Some(Address::in_memory(self.space.scale_store()?, self.at / TILE_BYTES_PER_SCALE_BYTE))
    }
}

/// Where a tensor argument lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TensorView {
    /// Which of the launch's allocations.
    pub storage: usize,
    /// The offset of its first byte there.
    pub offset: u64,
    /// The distance from its first byte to one past its last.
    pub bytes: u64,
}

/// The hardware keys a tile's scale slots to its address divided by this.
pub const TILE_BYTES_PER_SCALE_BYTE: i64 = 16;

/// Turns pointers into addresses for one core of one launch.
pub trait Resolver {
    /// The address that `pointer` means, or `None` if it points into no region.
    fn resolve(&self, pointer: i64) -> Option<Address>;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn offsets_of_either_sign_keep_their_region() {
        for region in [Region::Memory(Space::L1), Region::Tensor(0), Region::Buffer(u16::MAX)] {
            for offset in [0, 1, -1, 1 << 40, -(1 << 40)] {
                assert_eq!(Region::split(region.pointer() + offset), Some((region, offset)));
            }
        }
    }

    #[test]
    fn plain_numbers_are_no_pointers() {
        for number in [0, 4096, -1, i64::MAX, i64::MIN] {
            assert_eq!(Region::split(number), None);
        }
    }
}
