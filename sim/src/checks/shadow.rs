//! What the checks remember of one memory.

use std::collections::BTreeMap;

use bevy_ecs::prelude::Component;
use tiletime_isa::instr::AccessKind;
use tiletime_isa::{AtomicOp, PARTITION_PITCH, Pattern, Region, SiteId};

use super::cache::CachedLines;
use super::tiles::Tile;
use super::uninit::{Outputs, Validity};
use crate::plan::Plan;
use crate::world::Stamp;

/// How many records are searched one by one before they move to the index.
const RECENT_LIMIT: usize = 32;
/// How many pipes' accesses from one start are kept. It is more than can meet in a barrier, so any
/// access that could be ordered after all of them is.
const SHARERS_LIMIT: usize = 256;

/// The shadow state of one memory.
#[derive(Component)]
pub(crate) struct Shadow {
    /// Whether any access to it can conflict; not so for a tensor that is never written.
    pub tracked: bool,
    reads: History,
    atomics: History,
    /// A bit for each operator among `atomics`.
    operators: u8,
    clears: History,
    writes: History,
    /// In global memory, the lines that scalar caches hold.
    pub(super) cached: CachedLines,
    pub validity: Validity,
    pub(super) tiles: Vec<Tile>,
    pub(super) outputs: Outputs,
}

/// An earlier access. Its strided footprint is kept whole.
#[derive(Clone, Debug)]
pub(crate) struct Record {
    pub start: u64,
    pub end: u64,
    pub pattern: Pattern,
    pub kind: AccessKind,
    /// The operator, if it is an atomic update and that is known.
    pub atomic: Option<AtomicOp>,
    pub stamp: Stamp,
    pub site: SiteId,
    pub region: Region,
}

impl Record {
    fn repeats(&self, other: &Record) -> bool {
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

impl Default for Shadow {
    /// The shadow of an on-chip memory.
    fn default() -> Shadow {
        Shadow::new(true, Validity::new(true))
    }
}

impl Shadow {
    fn new(tracked: bool, validity: Validity) -> Shadow {
        let (reads, atomics, clears, writes, cached, tiles, outputs) = Default::default();
        Shadow {
            tracked,
            reads,
            atomics,
            operators: 0,
            clears,
            writes,
            cached,
            validity,
            tiles,
            outputs,
        }
    }

    fn histories(&mut self) -> [&mut History; 4] {
        [&mut self.reads, &mut self.atomics, &mut self.clears, &mut self.writes]
    }

    /// The shadow of one of a launch's global allocations.
    pub fn global(plan: &Plan, storage: usize) -> Shadow {
        let mut tensors = plan.program.tensors.iter().zip(&plan.regions.views);
        let starts_undefined =
            tensors.any(|(tensor, view)| view.storage == storage && tensor.role.starts_undefined());
        let validity = match &plan.undefined[storage] {
            Some(undefined) => Validity::of(undefined),
            None => Validity::new(starts_undefined),
        };
        Shadow::new(plan.is_written(storage), validity)
    }

    pub fn clear(&mut self) {
        self.histories().into_iter().for_each(History::clear);
        self.validity.clear();
        self.tiles.clear();
    }

    /// Calls `visit` on each record that would conflict with `kind` and whose bounds meet `range`.
    #[inline]
    pub fn conflicts(
        &self,
        kind: AccessKind,
        range: std::ops::Range<u64>,
        mut visit: impl FnMut(&Record),
    ) {
        let histories = [
            (AccessKind::Write, &self.writes),
            (AccessKind::Read, &self.reads),
            (AccessKind::Atomic, &self.atomics),
            (AccessKind::Clear, &self.clears),
        ];
        for (held, history) in histories {
            if kind.conflicts_with(held) {
                history.meeting(&range, &mut visit);
            }
        }
    }

    /// Calls `visit` on each atomic update whose bounds meet `range`, unless all have `operator`.
    #[inline]
    pub(super) fn mixed_atomics(
        &self,
        operator: Option<AtomicOp>,
        range: std::ops::Range<u64>,
        mut visit: impl FnMut(&Record),
    ) {
        if operator.is_some_and(|operator| self.operators & !(1 << operator as u8) != 0) {
            self.atomics.meeting(&range, &mut visit);
        }
    }

    #[inline]
    pub(super) fn record(&mut self, record: Record, partitioned: bool) {
        match record.kind {
            AccessKind::Read => self.reads.add(record, partitioned),
            AccessKind::Atomic => {
                self.operators |= record.atomic.map_or(0, |operator| 1 << operator as u8);
                self.atomics.add(record, partitioned)
            }
            AccessKind::Clear => self.clears.add(record, partitioned),
            AccessKind::Write | AccessKind::Update => {
                // Whatever follows this write follows what it covers, or a race has been reported.
                for history in self.histories() {
                    history.recent.retain(|earlier| !record.covers(earlier));
                }
                self.writes.add(record, partitioned);
            }
        }
    }
}

/// The accesses of one kind.
#[derive(Default)]
struct History {
    recent: Vec<Record>,
    /// Older records, by the bit length of their span and then by start, so that a search need
    /// only look one span back in each class.
    index: BTreeMap<(u32, u64), Vec<Record>>,
    /// Each class in the index, lowest first, with the bounds of all its records.
    classes: Vec<(u32, std::ops::Range<u64>)>,
    /// Whether its records are in a memory with partitions.
    partitioned: bool,
}

/// The range by which records are found. Tiles of the same partitions interleave, so there it is
/// the bytes within a partition.
#[inline]
fn search_range(partitioned: bool, start: u64, end: u64) -> std::ops::Range<u64> {
    if !partitioned {
        return start..end;
    }
    let (first, last) = (start % PARTITION_PITCH, end.saturating_sub(1) % PARTITION_PITCH);
    if first <= last { first..last + 1 } else { 0..PARTITION_PITCH }
}

impl History {
    fn clear(&mut self) {
        self.recent.clear();
        self.index.clear();
        self.classes.clear();
    }

    #[inline]
    fn meeting(&self, range: &std::ops::Range<u64>, visit: &mut impl FnMut(&Record)) {
        let range = search_range(self.partitioned, range.start, range.end);
        let meets = |record: &&Record| {
            let held = search_range(self.partitioned, record.start, record.end);
            held.start < range.end && range.start < held.end
        };
        self.recent.iter().rev().filter(meets).for_each(&mut *visit);
        for &(class, ref bounds) in &self.classes {
            if bounds.end <= range.start || range.end <= bounds.start {
                continue;
            }
            let starts = (class, range.start.saturating_sub(1 << class))..(class, range.end);
            self.index
                .range(starts)
                .flat_map(|(_, records)| records)
                .filter(meets)
                .for_each(&mut *visit);
        }
    }

    #[inline]
    fn add(&mut self, record: Record, partitioned: bool) {
        self.partitioned = partitioned;
        // A pipe's later epoch stands for its earlier ones, as it completes after them.
        if let Some(earlier) = self.recent.iter_mut().rev().find(|earlier| record.repeats(earlier))
        {
            *earlier = record;
        } else if !self.recent.iter_mut().rev().take(4).any(|earlier| earlier.absorb(&record)) {
            if self.recent.len() == RECENT_LIMIT {
                self.archive();
            }
            self.recent.push(record);
        }
    }

    fn archive(&mut self) {
        for record in self.recent.drain(..RECENT_LIMIT / 2) {
            let held = search_range(self.partitioned, record.start, record.end);
            let class = u64::BITS - (held.end - held.start).leading_zeros();
            match self.classes.binary_search_by_key(&class, |&(class, _)| class) {
                Ok(at) => {
                    let bounds = &mut self.classes[at].1;
                    *bounds = bounds.start.min(held.start)..bounds.end.max(held.end);
                }
                Err(at) => self.classes.insert(at, (class, held.clone())),
            }
            let sharers = self.index.entry((class, held.start)).or_default();
            let stale = sharers.iter().rposition(|earlier| record.repeats(earlier));
            if let Some(stale) = stale.or((sharers.len() == SHARERS_LIMIT).then_some(0)) {
                sharers.remove(stale);
            }
            sharers.reserve_exact(1);
            sharers.push(record);
        }
    }
}
