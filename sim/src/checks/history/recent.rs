//! The latest records of a history. A search compares the bounds of sixteen at a time.

use std::ops::Range;

use tiletime_isa::instr::AccessKind;
use tiletime_isa::{PARTITION_PITCH, Pattern, Space};

use super::{NewRecord, Record};
use crate::world::Stamp;

/// How many records are kept of a memory on the chip: most loops reach fewer places than that.
const MOST_ON_CHIP: usize = 128;
/// The same for global memory, where the bounds of tiles overlap and so tell less.
pub(super) const MOST_GLOBAL: usize = 32;
const GROUP: usize = 16;

/// Bounds in numbers that every host compares side by side. They meet if those that they stand for do.
#[derive(Clone, Copy)]
struct Key {
    start: i32,
    end: i32,
}

/// The keys of some places. That of a vacant one is empty.
#[derive(Clone, Default)]
struct Group {
    starts: [i32; GROUP],
    ends: [i32; GROUP],
}

impl Group {
    /// The places whose keys meet `key`, the last first, if its own first place is `first`.
    #[inline(always)]
    fn meeting(&self, key: Key, first: usize) -> impl Iterator<Item = usize> + use<> {
        let mut bits = 0_u32;
        for at in 0..GROUP {
            let meets = (self.starts[at] < key.end) & (key.start < self.ends[at]);
            bits |= u32::from(meets).wrapping_neg() & 1 << (GROUP - 1 - at);
        }
        std::iter::from_fn(move || {
            let from_last = (bits != 0).then(|| bits.trailing_zeros() as usize)?;
            bits &= bits - 1;
            Some(first + GROUP - 1 - from_last)
        })
    }
}

#[derive(Default)]
pub(super) struct Recent {
    groups: Vec<Group>,
    records: Vec<Record>,
    vacant: Vec<usize>,
    /// Whether its memory has partitions. Keys then count within a partition.
    partitioned: bool,
}

impl NewRecord<'_> {
    #[inline(always)]
    pub(super) fn repeats(&self, other: &Record) -> bool {
        (self.start, self.end) == (other.start, other.end)
            && (self.stamp.block, self.stamp.pipe) == (other.stamp.block, other.stamp.pipe)
            && self.atomic == other.atomic
            && *self.pattern == other.pattern
    }

    #[inline(always)]
    fn covers(&self, other: &Record) -> bool {
        let bounds = self.start <= other.start && other.end <= self.end;
        bounds
            && (self.pattern.dims().is_empty()
                || (self.start == other.start && *self.pattern == other.pattern))
    }

    /// Whether it goes on where `earlier` ends, as the accesses of a loop do.
    #[inline(always)]
    fn continues(&self, earlier: &Record) -> bool {
        (self.start, self.stamp, self.site) == (earlier.end, earlier.stamp, earlier.site)
            && (self.region, self.atomic) == (earlier.region, earlier.atomic)
            && self.pattern.dims().is_empty()
            && earlier.pattern.dims().is_empty()
    }
}

impl Recent {
    pub fn clear(&mut self) {
        self.groups.clear();
        self.records.clear();
        self.vacant.clear();
    }

    #[inline(always)]
    fn key(&self, Range { mut start, mut end }: Range<u64>) -> Key {
        if self.partitioned {
            let (first, last) = (start % PARTITION_PITCH, end.saturating_sub(1) % PARTITION_PITCH);
            (start, end) = if first <= last { (first, last + 1) } else { (0, PARTITION_PITCH) };
        }
        Key { start: start.min(i32::MAX as u64 - 1) as i32, end: end.min(i32::MAX as u64) as i32 }
    }

    #[inline]
    fn set_key(&mut self, place: usize, Key { start, end }: Key) {
        let group = &mut self.groups[place / GROUP];
        (group.starts[place % GROUP], group.ends[place % GROUP]) = (start, end);
    }

    fn forget(&mut self, place: usize) {
        self.set_key(place, Key { start: 0, end: 0 });
        self.vacant.push(place);
    }

    /// Forgets the records all of whose bytes `write` has.
    #[inline(always)]
    pub fn forget_covered(&mut self, write: &NewRecord<'_>) {
        let key = self.key(write.start..write.end);
        for group in 0..self.groups.len() {
            for place in self.groups[group].meeting(key, group * GROUP) {
                if write.covers(&self.records[place]) {
                    self.forget(place);
                }
            }
        }
    }

    /// The records with an open stamp whose bounds may meet `range`.
    #[inline(always)]
    pub fn near(
        &self,
        range: Range<u64>,
        is_open: impl Fn(Stamp) -> bool,
        visit: &mut impl FnMut(&Record),
    ) {
        let key = self.key(range);
        for (at, group) in self.groups.iter().enumerate().rev() {
            for record in group.meeting(key, at * GROUP).map(|place| &self.records[place]) {
                if is_open(record.stamp) {
                    visit(record);
                }
            }
        }
    }

    /// Lets an earlier record stand for `new` too, if one can. If it `overwrites`, those that it covers are forgotten.
    #[inline(always)]
    pub fn merge(&mut self, new: &NewRecord<'_>, space: Space, overwrites: bool) -> bool {
        // Whatever races with a pipe's read also races with its later read of those bytes and more.
        let is_local_read = new.kind == AccessKind::Read && space != Space::Gm;
        let supersedes = |old: &Record| {
            is_local_read && old.stamp.pipe == new.stamp.pipe && old.stamp.epoch < new.stamp.epoch
        };
        let (mut key, mut merged) = (self.key(new.start..new.end), false);
        // A record that it continues ends just before it.
        key.start = (key.start - 1).max(0);
        for group in 0..self.groups.len() {
            for place in self.groups[group].meeting(key, group * GROUP) {
                let old = &mut self.records[place];
                if !merged && new.repeats(old) {
                    // A pipe's later epoch stands for its earlier ones, as it completes after them.
                    (old.kind, old.stamp, old.site, old.region) =
                        (new.kind, new.stamp, new.site, new.region);
                    merged = true;
                } else if (overwrites || supersedes(old)) && new.covers(old) {
                    self.forget(place);
                } else if !merged && new.continues(old) {
                    (old.end, old.pattern) = (new.end, Pattern::run(new.end - old.start));
                    let bounds = old.start..old.end;
                    self.set_key(place, self.key(bounds));
                    merged = true;
                }
            }
        }
        merged
    }

    /// All its records, if it has no room for another of `space`.
    #[inline]
    pub fn take_if_full(&mut self, space: Space) -> Option<Vec<Record>> {
        let most = if space == Space::Gm { MOST_GLOBAL } else { MOST_ON_CHIP };
        (self.records.len() == most && self.vacant.is_empty()).then(|| {
            self.groups.clear();
            std::mem::replace(&mut self.records, Vec::with_capacity(most))
        })
    }

    #[inline]
    pub fn push(&mut self, new: &NewRecord<'_>, space: Space) {
        self.partitioned = space.is_partitioned();
        let place = self.vacant.pop().unwrap_or(self.records.len());
        match self.records.get_mut(place) {
            Some(vacant) => *vacant = new.with(new.pattern.clone()),
            None => {
                self.records.push(new.with(new.pattern.clone()));
                self.groups.resize(place / GROUP + 1, Group::default());
            }
        }
        self.set_key(place, self.key(new.start..new.end));
    }
}
