//! The latest records of a history, which are searched one by one.

use std::ops::Range;

use tiletime_isa::{PARTITION_PITCH, Pattern};

use super::Record;
use crate::world::Stamp;

/// What a search asks of a record first. These lie side by side, as records are large.
#[derive(Clone, Copy)]
struct Entry {
    start: u64,
    end: u64,
    stamp: Stamp,
    /// Where the record is.
    place: u32,
}

#[derive(Default)]
pub(super) struct Recent {
    /// The oldest first.
    entries: Vec<Entry>,
    records: Vec<Record>,
    /// A bit for each of those that has an entry.
    taken: u64,
}

impl Record {
    pub(super) fn repeats(&self, other: &Record) -> bool {
        let same_pipe =
            (self.stamp.block, self.stamp.pipe) == (other.stamp.block, other.stamp.pipe);
        (self.start, self.atomic) == (other.start, other.atomic)
            && same_pipe
            && self.pattern == other.pattern
    }

    fn covers(&self, other: &Record) -> bool {
        let bounds = self.start <= other.start && other.end <= self.end;
        bounds
            && (self.pattern.dims().is_empty()
                || (self.start == other.start && self.pattern == other.pattern))
    }

    /// Takes in `next` if it goes on where this one ends, as the accesses of a loop do.
    fn absorb(&mut self, next: &Record) -> bool {
        let contiguous = self.pattern.dims().is_empty() && next.pattern.dims().is_empty();
        let same = (self.stamp, self.site, self.region) == (next.stamp, next.site, next.region);
        let joins = contiguous && same && (self.end, self.atomic) == (next.start, next.atomic);
        if joins {
            self.end = next.end;
            self.pattern = Pattern::run(self.end - self.start);
        }
        joins
    }
}

/// The bytes that the range from `start` to `end` takes in each partition.
#[inline]
fn in_partition(start: u64, end: u64) -> Range<u64> {
    let (first, last) = (start % PARTITION_PITCH, end.saturating_sub(1) % PARTITION_PITCH);
    if first <= last { first..last + 1 } else { 0..PARTITION_PITCH }
}

impl Recent {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn clear(&mut self) {
        self.entries.clear();
        self.taken = 0;
    }

    /// Forgets the records all of whose bytes `write` has.
    #[inline]
    pub fn forget_covered(&mut self, write: &Record) {
        let Recent { entries, records, taken } = self;
        let is_covered = |it: &Entry| {
            (write.start <= it.start) & (it.end <= write.end)
                && write.covers(&records[it.place as usize])
        };
        if let Some(first) = entries.iter().position(is_covered) {
            entries
                .extract_if(first.., |it| is_covered(it))
                .for_each(|it| *taken &= !(1 << it.place));
        }
    }

    /// The records with an open stamp whose bounds meet `range`, the latest first.
    #[inline]
    pub fn near(
        &self,
        range: Range<u64>,
        partitioned: bool,
        is_open: impl Fn(Stamp) -> bool,
        visit: &mut impl FnMut(&Record),
    ) {
        let ours = in_partition(range.start, range.end);
        for it in
            self.entries.iter().rev().filter(|it| (it.start < range.end) & (range.start < it.end))
        {
            let theirs = in_partition(it.start, it.end);
            if (!partitioned || (ours.start < theirs.end && theirs.start < ours.end))
                && is_open(it.stamp)
            {
                visit(&self.records[it.place as usize]);
            }
        }
    }

    /// Lets an earlier record stand for `record` too, if one can.
    #[inline]
    pub fn merge(&mut self, record: &Record) -> bool {
        let Recent { entries, records, .. } = self;
        // A pipe's later epoch stands for its earlier ones, as it completes after them.
        let is_repeated = |it: &&mut Entry| {
            it.start == record.start && record.repeats(&records[it.place as usize])
        };
        if let Some(earlier) = entries.iter_mut().rev().find(is_repeated) {
            (earlier.stamp, records[earlier.place as usize]) = (record.stamp, record.clone());
            return true;
        }
        let absorbs =
            |it: &&mut Entry| it.end == record.start && records[it.place as usize].absorb(record);
        entries
            .iter_mut()
            .rev()
            .take(4)
            .find(absorbs)
            .map(|earlier| earlier.end = record.end)
            .is_some()
    }

    /// Adds a record to fewer than 64.
    #[inline]
    pub fn push(&mut self, record: Record) {
        let (Record { start, end, stamp, .. }, place) = (&record, self.taken.trailing_ones());
        self.entries.push(Entry { start: *start, end: *end, stamp: *stamp, place });
        self.taken |= 1 << place;
        match self.records.get_mut(place as usize) {
            Some(free) => *free = record,
            None => self.records.push(record),
        }
    }

    pub fn take_oldest(&mut self, count: usize) -> impl Iterator<Item = Record> {
        self.entries.drain(..count).map(|entry| {
            self.taken &= !(1 << entry.place);
            self.records[entry.place as usize].clone()
        })
    }
}
