//! How the host holds a memory whose partitions have addresses far apart.
//!
//! A kernel uses the first bytes of each partition. So the host's arrays hold only the columns that
//! have been reached, and are laid out anew when an access reaches further.

use std::ops::Range;

use tiletime_isa::{PARTITION_PITCH, Pattern};

/// A line of the host's caches. Rows that are one more than a power of two apart share no set.
const LINE: u64 = 64;
const LEAST_WIDTH: u64 = 512;

/// The partitions that a pattern at `start` spans, and the bytes that it spans in each.
#[inline]
pub(crate) fn rectangle(start: u64, pattern: &Pattern) -> [Range<u64>; 2] {
    let across = pattern.dims().iter().filter(|dim| dim.stride.is_multiple_of(PARTITION_PITCH));
    let height: u64 = across.map(|dim| (dim.count - 1) * dim.stride).sum();
    let (first, column) = (start / PARTITION_PITCH, start % PARTITION_PITCH);
    [first..first + height / PARTITION_PITCH + 1, column..column + pattern.span() - height]
}

/// How many bytes of each partition are held.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Packing(u64);

impl Packing {
    /// Every byte lies at its own address.
    pub const FLAT: Packing = Packing(PARTITION_PITCH);
    pub const NARROWEST: Packing = Packing::holding(0);

    /// Where a byte lies whose column is held.
    #[inline(always)]
    pub fn place(self, offset: u64) -> u64 {
        offset / PARTITION_PITCH * self.0 + offset % PARTITION_PITCH
    }

    /// Whether the columns up to `end` are held. Only a flat layout lets a row run into the next.
    #[inline(always)]
    pub fn holds(self, end: u64) -> bool {
        end <= self.0 || self == Packing::FLAT
    }

    /// The narrowest that holds the columns up to `end`.
    pub const fn holding(end: u64) -> Packing {
        match end.next_power_of_two() {
            ..=LEAST_WIDTH => Packing(LEAST_WIDTH + LINE),
            PARTITION_PITCH.. => Packing::FLAT,
            width => Packing(width + LINE),
        }
    }

    /// The place under `wider` of an item that stands for `unit` bytes.
    pub fn moved(self, wider: Packing, unit: u64, item: usize) -> usize {
        let [old, new] = [self, wider].map(|packing| (packing.0 / unit) as usize);
        item / old * new + item % old
    }

    /// Lays such items out under `wider`, with `fill` in the new columns of all rows but the last.
    pub fn widen<T: Copy>(self, wider: Packing, unit: u64, items: &[T], fill: T) -> Vec<T> {
        let [old, new] = [self, wider].map(|packing| (packing.0 / unit) as usize);
        let mut widened = Vec::with_capacity(items.len().div_ceil(old) * new);
        for (row, items) in items.chunks(old).enumerate() {
            widened.resize(row * new, fill);
            widened.extend_from_slice(items);
        }
        widened
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn widening_keeps_each_byte_at_its_address() {
        let (narrow, wide) = (Packing::NARROWEST, Packing::holding(3000));
        let addresses = [0, 500, PARTITION_PITCH + 7, 5 * PARTITION_PITCH + 575];
        let mut items = vec![0; narrow.place(6 * PARTITION_PITCH) as usize];
        addresses.iter().for_each(|&at| items[narrow.place(at) as usize] = at + 1);
        let widened = narrow.widen(wide, 1, &items, 0);
        for at in addresses {
            assert_eq!(widened[wide.place(at) as usize], at + 1);
            assert_eq!(narrow.moved(wide, 1, narrow.place(at) as usize), wide.place(at) as usize);
        }
        assert_eq!(widened.iter().filter(|&&item| item != 0).count(), addresses.len());
        assert!(wide.holds(3000) && !narrow.holds(3000));
        assert_eq!(Packing::holding(PARTITION_PITCH + 1), Packing::FLAT);
    }
}
