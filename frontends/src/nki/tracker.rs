//! Who last wrote each part of a two-dimensional memory, and who has read it since.

use std::collections::BTreeMap;

use smallvec::SmallVec;

/// The first position and the end.
pub(super) type Interval = (i64, i64);

/// On chip, bytes `along` and partitions `across`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Rect {
    pub along: Interval,
    pub across: Interval,
}

pub(super) fn common(a: Interval, b: Interval) -> Option<Interval> {
    Some((a.0.max(b.0), a.1.min(b.1))).filter(|(first, end)| first < end)
}

impl Rect {
    pub fn moved(self, (across, along): (i64, i64)) -> Rect {
        let shift = |(first, end): Interval, by| (first + by, end + by);
        Rect { along: shift(self.along, along), across: shift(self.across, across) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Access {
    who: u32,
    across: Interval,
}

type Accesses = SmallVec<[Access; 1]>;

#[derive(Clone, Debug, Default)]
struct Segment {
    end: i64,
    writers: Accesses,
    readers: Accesses,
}

/// Looking up is logarithmic `along` and linear `across`.
#[derive(Debug, Default)]
pub(super) struct Tracker {
    /// By their first position. They do not overlap.
    segments: BTreeMap<i64, Segment>,
}

impl Tracker {
    /// Notes an access by `who`, and calls `follows` with each earlier one that it must follow.
    pub fn access(&mut self, rect: Rect, who: u32, writes: bool, mut follows: impl FnMut(u32)) {
        let access = Access { who, across: rect.across };
        let mut visit = |segment: &mut Segment| {
            if writes {
                cut(&mut segment.writers, access.across, &mut follows);
                cut(&mut segment.readers, access.across, &mut follows);
                segment.writers.push(access);
            } else {
                let met =
                    segment.writers.iter().filter(|it| common(it.across, access.across).is_some());
                met.for_each(|writer| follows(writer.who));
                segment.readers.push(access);
            }
        };
        let (first, end) = rect.along;
        if let Some(segment) = self.segments.get_mut(&first).filter(|segment| segment.end == end) {
            return visit(segment);
        }
        self.tile(rect.along);
        self.segments.range_mut(first..end).for_each(|(_, segment)| visit(segment));
        if writes {
            self.join(rect.along);
        }
    }

    /// The last writers of `rect`, each with its part.
    pub fn writers(&self, rect: Rect) -> impl Iterator<Item = (u32, Rect)> {
        let before = self.segments.range(..rect.along.1).rev();
        before
            .map_while(move |(&first, segment)| {
                Some((common((first, segment.end), rect.along)?, segment))
            })
            .flat_map(move |(along, segment)| {
                let part = move |it: &Access| {
                    Some((it.who, Rect { along, across: common(it.across, rect.across)? }))
                };
                segment.writers.iter().filter_map(part)
            })
    }

    /// Makes whole segments cover exactly this interval.
    fn tile(&mut self, (first, end): Interval) {
        for at in [first, end] {
            if let Some((_, segment)) =
                self.segments.range_mut(..at).next_back().filter(|(_, it)| it.end > at)
            {
                let rest = segment.clone();
                segment.end = at;
                self.segments.insert(at, rest);
            }
        }
        let mut at = first;
        while at < end {
            at = match self.segments.range(at..end).next() {
                Some((&next, segment)) if next == at => segment.end,
                next => {
                    let end = next.map_or(end, |(&next, _)| next);
                    self.segments.insert(at, Segment { end, ..Segment::default() });
                    end
                }
            };
        }
    }

    /// Merges the neighbours within this interval that a write has made alike.
    fn join(&mut self, (mut at, end): Interval) {
        while let Some(segment) = self.segments.get(&at).filter(|segment| segment.end < end) {
            let (next_at, next) = (segment.end, &self.segments[&segment.end]);
            if (&segment.writers, &segment.readers) == (&next.writers, &next.readers) {
                let next = self.segments.remove(&next_at).expect("it was just seen");
                self.segments.insert(at, next);
            } else {
                at = next_at;
            }
        }
    }
}

/// Takes an interval out of the accesses, and calls `met` with each that it meets.
fn cut(accesses: &mut Accesses, run: Interval, met: &mut impl FnMut(u32)) {
    for access @ Access { who, across } in std::mem::take(accesses) {
        if common(across, run).is_none() {
            accesses.push(access);
            continue;
        }
        met(who);
        let rests = [(across.0, run.0), (run.1, across.1)];
        accesses.extend(
            rests
                .into_iter()
                .filter(|(first, end)| first < end)
                .map(|across| Access { who, across }),
        );
    }
}

#[cfg(test)]
mod tests {
    use std::collections::{BTreeSet, HashMap};

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn run() -> impl Strategy<Value = Interval> {
        (0..12i64, 1..8i64).prop_map(|(first, len)| (first, first + len))
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn it_agrees_with_a_record_for_each_cell(accesses in prop::collection::vec((run(), run(), any::<bool>()), 1..30)) {
            let mut tracker = Tracker::default();
            let mut cells: HashMap<(i64, i64), (Option<u32>, Vec<u32>)> = HashMap::new();
            for (who, (along, across, writes)) in (0..).zip(accesses) {
                let (mut expected, mut writers) = (BTreeSet::new(), BTreeSet::new());
                for cell in (along.0..along.1).flat_map(|x| (across.0..across.1).map(move |y| (x, y))) {
                    let (writer, readers) = cells.entry(cell).or_default();
                    writers.extend(*writer);
                    if writes {
                        expected.extend(readers.drain(..));
                        *writer = Some(who);
                    } else {
                        readers.push(who);
                    }
                }
                let (rect, mut found) = (Rect { along, across }, BTreeSet::new());
                prop_assert_eq!(&tracker.writers(rect).map(|(who, _)| who).collect::<BTreeSet<_>>(), &writers);
                tracker.access(rect, who, writes, |earlier| _ = found.insert(earlier));
                prop_assert_eq!(found, &expected | &writers);
            }
        }
    }
}
