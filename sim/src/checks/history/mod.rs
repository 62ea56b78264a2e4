//! The earlier accesses of one kind to one memory, and a search for those near a new one.
//!
//! The latest are in a [list](recent). Older ones are in a grid: seen as rows of its stride, a strided access
//! is a rectangle, and tiles whose bytes interleave are rectangles that do not meet. Rectangles of one
//! stride and about one size form a class, which is sorted by row and column. A search visits only
//! the cells of each class that can reach the new access, so its cost does not grow with the history.

mod recent;

use std::collections::BTreeMap;
use std::ops::Range;

use arrayvec::ArrayVec;
use tiletime_isa::instr::AccessKind;
use tiletime_isa::{AtomicOp, PARTITION_PITCH, Pattern, Region, SiteId, Space};

use self::recent::Recent;
use crate::world::Stamp;

/// How many pipes' accesses from one start are kept. It is more than can meet in a barrier, so any
/// access that could be ordered after all of them is.
const SHARERS_LIMIT: usize = 256;
/// A pattern of at most so many runs counts as that many plain runs, since its stride may be chance.
const FEW_RUNS: u64 = 4;
/// The stride under which all of a memory is one row.
const ONE_ROW: u64 = 1 << 62;

/// An earlier access. Its strided footprint is kept whole.
#[derive(Clone, Debug)]
pub(crate) struct Record<P = Pattern> {
    pub start: u64,
    pub end: u64,
    pub pattern: P,
    pub kind: AccessKind,
    /// The operator, if it is an atomic update and that is known.
    pub atomic: Option<AtomicOp>,
    pub stamp: Stamp,
    pub site: SiteId,
    pub region: Region,
}

/// An access as it is made. Most repeat an earlier one, so its pattern is seldom copied.
pub(super) type NewRecord<'a> = Record<&'a Pattern>;

impl<P> Record<P> {
    #[inline(always)]
    fn with<Q>(&self, pattern: Q) -> Record<Q> {
        let Record { start, end, kind, atomic, stamp, site, region, .. } = *self;
        Record { start, end, pattern, kind, atomic, stamp, site, region }
    }
}

/// The rows and columns that hold a pattern.
struct Rectangle {
    rows: Range<u64>,
    columns: Range<u64>,
}

impl Rectangle {
    #[inline]
    fn new(stride: u64, start: u64, pattern: &Pattern) -> Rectangle {
        let span = pattern.span();
        if stride == ONE_ROW {
            return Rectangle { rows: 0..1, columns: start..start + span };
        }
        let down = pattern.dims().iter().filter(|dim| dim.stride.is_multiple_of(stride));
        let width = span - down.map(|dim| (dim.count - 1) * dim.stride).sum::<u64>();
        let first = start % stride;
        let columns = if first + width <= stride { first..first + width } else { 0..stride };
        Rectangle { rows: start / stride..(start + span).div_ceil(stride), columns }
    }

    #[inline]
    fn meets(&self, other: &Rectangle) -> bool {
        let meet = |a: &Range<u64>, b: &Range<u64>| a.start < b.end && b.start < a.end;
        meet(&self.rows, &other.rows) && meet(&self.columns, &other.columns)
    }
}

/// The records of one stride whose heights and widths are at most these powers of two.
struct Class {
    size: (u64, u32, u32),
    /// All their bytes lie in this range.
    bounds: Range<u64>,
    /// The latest stamp of each pipe among them, unless the pipes are many.
    latest: Option<ArrayVec<Stamp, 8>>,
    /// By their first row over the height, their first column, and their first byte.
    cells: BTreeMap<(u64, u64, u64), Vec<Record>>,
}

impl Class {
    fn note(&mut self, stamp: Stamp) {
        let Some(latest) = &mut self.latest else { return };
        match latest.iter_mut().find(|it| (it.block, it.pipe) == (stamp.block, stamp.pipe)) {
            Some(known) => known.epoch = known.epoch.max(stamp.epoch),
            None => {
                if latest.try_push(stamp).is_err() {
                    self.latest = None;
                }
            }
        }
    }

    fn near(&self, start: u64, pattern: &Pattern, visit: &mut impl FnMut(&Record)) {
        let (stride, height, width) = self.size;
        let wanted = Rectangle::new(stride, start, pattern);
        let first = |range: &Range<u64>, size: u32| range.start.saturating_sub((1 << size) - 1);
        let (left, right) = (first(&wanted.columns, width), wanted.columns.end);
        let (mut band, last) =
            (first(&wanted.rows, height) >> height, (wanted.rows.end - 1) >> height);
        while band <= last {
            let mut next = u64::MAX;
            for (&(found, column, _), records) in self.cells.range((band, left, 0)..) {
                if found > band || column >= right {
                    next = found.max(band + 1);
                    break;
                }
                let meets =
                    |it: &&Record| Rectangle::new(stride, it.start, &it.pattern).meets(&wanted);
                records.iter().filter(meets).for_each(&mut *visit);
            }
            band = next;
        }
    }
}

#[derive(Default)]
pub(super) struct History {
    recent: Recent,
    classes: Vec<Class>,
}

impl History {
    pub fn clear(&mut self) {
        self.recent.clear();
        self.classes.clear();
    }

    /// Forgets the recent records all of whose bytes `write` has.
    #[inline(always)]
    pub fn forget_covered(&mut self, write: &NewRecord<'_>) {
        self.recent.forget_covered(write);
    }

    /// Calls `visit` on each record that shares a byte with a pattern in these bounds, and on some that lie close to it,
    /// if its stamp `is_open`. A pipe's stamp may be open only if all its later ones are.
    #[inline(always)]
    pub fn near(
        &self,
        Range { start, end }: Range<u64>,
        pattern: &Pattern,
        is_open: impl Fn(Stamp) -> bool + Copy,
        visit: &mut impl FnMut(&Record),
    ) {
        self.recent.near(start..end, is_open, visit);
        if !self.classes.is_empty() {
            self.near_in_grid(start..end, pattern, is_open, visit);
        }
    }

    fn near_in_grid(
        &self,
        Range { start, end }: Range<u64>,
        pattern: &Pattern,
        is_open: impl Fn(Stamp) -> bool + Copy,
        visit: &mut impl FnMut(&Record),
    ) {
        let visit = &mut |record: &Record| {
            if is_open(record.stamp) {
                visit(record);
            }
        };
        for class in self.classes.iter().filter(|it| it.bounds.start < end && start < it.bounds.end)
        {
            if class.latest.as_ref().is_some_and(|latest| !latest.iter().copied().any(is_open)) {
                continue;
            }
            // Among plain runs, the bounds of rows that lie far apart would take in all between them.
            if class.size.0 == ONE_ROW && pattern.runs() <= class.cells.len() as u64 / 4 {
                let run = Pattern::run(pattern.run_bytes());
                pattern.for_each_run(|at| class.near(start + at, &run, visit));
            } else {
                class.near(start, pattern, visit);
            }
        }
    }

    /// Adds an access to `space`. If it `overwrites`, the recent records that it covers are forgotten.
    #[inline]
    pub fn add(&mut self, record: &NewRecord<'_>, space: Space, overwrites: bool) {
        if !self.recent.merge(record, space, overwrites) {
            if let Some(records) = self.recent.take_if_full(space) {
                records.iter().for_each(|old| self.archive(old, space));
            }
            self.recent.push(record, space);
        }
    }

    #[inline(never)]
    fn archive(&mut self, record: &Record, space: Space) {
        let whole = record.with(&record.pattern);
        match record.pattern.dims().first() {
            // Partitions are the rows of every class.
            _ if space.is_partitioned() => self.add_to_class(whole, PARTITION_PITCH),
            Some(dim) if record.pattern.runs() > FEW_RUNS => self.add_to_class(whole, dim.stride),
            _ => {
                let run = Pattern::run(record.pattern.run_bytes());
                record.pattern.for_each_run(|at| {
                    let (start, end) = (record.start + at, record.start + at + run.span());
                    self.add_to_class(Record { start, end, ..record.with(&run) }, ONE_ROW);
                });
            }
        }
    }

    fn add_to_class(&mut self, record: NewRecord<'_>, stride: u64) {
        let Rectangle { rows, columns } = Rectangle::new(stride, record.start, record.pattern);
        let power = |range: &Range<u64>| (range.end - range.start).next_power_of_two().ilog2();
        let size = (stride, power(&rows), power(&columns));
        let at =
            self.classes.binary_search_by_key(&size, |class| class.size).unwrap_or_else(|at| {
                let (bounds, latest) = (record.start..record.end, Some(ArrayVec::new()));
                self.classes.insert(at, Class { size, bounds, latest, cells: BTreeMap::new() });
                at
            });
        self.classes[at].note(record.stamp);
        let Class { bounds, cells, .. } = &mut self.classes[at];
        *bounds = bounds.start.min(record.start)..bounds.end.max(record.end);
        let sharers = cells.entry((rows.start >> size.1, columns.start, record.start)).or_default();
        let stale = sharers.iter().rposition(|earlier| record.repeats(earlier));
        if stale.is_some_and(|at| sharers[at].stamp.epoch > record.stamp.epoch) {
            return;
        }
        if let Some(stale) = stale.or((sharers.len() == SHARERS_LIMIT).then_some(0)) {
            sharers.remove(stale);
        }
        sharers.reserve_exact(1);
        sharers.push(record.with(record.pattern.clone()));
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn write(site: u32, start: u64, pattern: &Pattern) -> NewRecord<'_> {
        let (stamp, region) = (Stamp { block: site, pipe: 0, epoch: 1 }, Region::Memory(Space::Ub));
        let (end, kind, site) = (start + pattern.span(), AccessKind::Write, SiteId(site));
        Record { start, end, pattern, kind, atomic: None, stamp, site, region }
    }

    fn access() -> impl Strategy<Value = (u64, Pattern)> {
        let stride = prop_oneof![Just(64), Just(256), 1..300_u64];
        (
            prop_oneof![0..3000_u64, (1_u64 << 31) - 1000..(1 << 31) + 1000],
            1..40_u64,
            prop::collection::vec((1..9_u64, stride), 0..3),
        )
            .prop_map(|(start, run, dims)| {
                (
                    start,
                    dims.into_iter()
                        .fold(Pattern::run(run), |it, (count, stride)| it.repeat(count, stride)),
                )
            })
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 40, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn a_search_finds_every_record_that_shares_a_byte(accesses in prop::collection::vec(access(), 150)) {
            let mut history = History::default();
            for (site, (start, pattern)) in (0..).zip(&accesses) {
                let mut found = Vec::new();
                history.near(*start..start + pattern.span(), pattern, |_| true, &mut |it| {
                    found.extend(pattern.common_byte(*start, &it.pattern, it.start).map(|_| it.site.0));
                });
                for (earlier, (at, other)) in (0..site).zip(&accesses) {
                    prop_assert_eq!(found.contains(&earlier), pattern.common_byte(*start, other, *at).is_some());
                }
                history.add(&write(site, *start, pattern), Space::Gm, false);
            }
        }
    }

    #[test]
    fn an_old_record_is_found_as_long_as_it_is_open() {
        let mut history = History::default();
        for epoch in 1..=200 {
            let stamp = Stamp { block: 0, pipe: epoch as u8 % 2, epoch };
            let pattern = Pattern::run(32);
            history.add(
                &Record { stamp, ..write(epoch, 64 * u64::from(epoch), &pattern) },
                Space::Gm,
                false,
            );
        }
        let found = |seen: u32| {
            let (mut sites, is_open) = (Vec::new(), |it: Stamp| it.pipe == 1 && it.epoch > seen);
            history
                .near(64 * 7..64 * 9, &Pattern::run(128), is_open, &mut |it| sites.push(it.site.0));
            sites
        };
        assert_eq!((found(6), found(7), found(200)), (vec![7], vec![], vec![]));
    }

    #[test]
    fn a_search_among_tiles_or_scattered_elements_visits_few() {
        let tiles = |wide: u64, high: u64| -> Vec<_> {
            let tile = Pattern::run(128).repeat(32, wide * 128);
            (0..wide * high)
                .map(|at| ((at % wide + at / wide * 32 * wide) * 128, tile.clone()))
                .collect()
        };
        let pairs = (0..2000).map(|at| (at * 4, Pattern::run(4).repeat(2, 15_996 - at * 8)));
        for accesses in [tiles(1000, 2), tiles(2, 1000), pairs.collect()] {
            let (mut history, mut visited) = (History::default(), 0);
            for (site, (start, pattern)) in (0..).zip(accesses) {
                history
                    .near(start..start + pattern.span(), &pattern, |_| true, &mut |_| visited += 1);
                history.add(&write(site, start, &pattern), Space::Gm, false);
            }
            assert!(visited <= 2000 * recent::MOST_GLOBAL, "{visited}");
        }
    }
}
