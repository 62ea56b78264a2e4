//! Who last wrote each part of a two-dimensional memory, and who has read it since.

use std::collections::BTreeMap;

use smallvec::SmallVec;

/// The first and the end of a run.
pub(super) type Run = (i64, i64);

/// On chip, bytes `along` and partitions `across`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Rect {
    pub along: Run,
    pub across: Run,
}

pub(super) fn common(a: Run, b: Run) -> Option<Run> {
    Some((a.0.max(b.0), a.1.min(b.1))).filter(|(first, end)| first < end)
}

impl Rect {
    pub fn moved(self, (across, along): (i64, i64)) -> Rect {
        let shift = |(first, end): Run, by| (first + by, end + by);
        Rect { along: shift(self.along, along), across: shift(self.across, across) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Mark {
    who: u32,
    across: Run,
}

type Marks = SmallVec<[Mark; 1]>;

#[derive(Clone, Debug, Default)]
struct Strip {
    end: i64,
    writers: Marks,
    readers: Marks,
}

/// Looking up is logarithmic `along` and linear `across`.
#[derive(Debug, Default)]
pub(super) struct Tracker {
    /// By their first position. They do not overlap.
    strips: BTreeMap<i64, Strip>,
}

impl Tracker {
    /// Notes an access by `who`, and calls `follows` with each earlier one that it must follow.
    pub fn access(&mut self, rect: Rect, who: u32, writes: bool, mut follows: impl FnMut(u32)) {
        let mark = Mark { who, across: rect.across };
        let mut visit = |strip: &mut Strip| {
            if writes {
                cut(&mut strip.writers, mark.across, &mut follows);
                cut(&mut strip.readers, mark.across, &mut follows);
                strip.writers.push(mark);
            } else {
                let met =
                    strip.writers.iter().filter(|it| common(it.across, mark.across).is_some());
                met.for_each(|writer| follows(writer.who));
                strip.readers.push(mark);
            }
        };
        let (first, end) = rect.along;
        if let Some(strip) = self.strips.get_mut(&first).filter(|strip| strip.end == end) {
            return visit(strip);
        }
        self.tile(rect.along);
        self.strips.range_mut(first..end).for_each(|(_, strip)| visit(strip));
        if writes {
            self.join(rect.along);
        }
    }

    /// The last writers of `rect`, each with its part.
    pub fn writers(&self, rect: Rect) -> impl Iterator<Item = (u32, Rect)> {
        let before = self.strips.range(..rect.along.1).rev();
        before
            .map_while(move |(&first, strip)| {
                Some((common((first, strip.end), rect.along)?, strip))
            })
            .flat_map(move |(along, strip)| {
                let part = move |it: &Mark| {
                    Some((it.who, Rect { along, across: common(it.across, rect.across)? }))
                };
                strip.writers.iter().filter_map(part)
            })
    }

    /// Makes whole strips cover exactly this run.
    fn tile(&mut self, (first, end): Run) {
        for at in [first, end] {
            if let Some((_, strip)) =
                self.strips.range_mut(..at).next_back().filter(|(_, it)| it.end > at)
            {
                let rest = strip.clone();
                strip.end = at;
                self.strips.insert(at, rest);
            }
        }
        let mut at = first;
        while at < end {
            at = match self.strips.range(at..end).next() {
                Some((&next, strip)) if next == at => strip.end,
                next => {
                    let end = next.map_or(end, |(&next, _)| next);
                    self.strips.insert(at, Strip { end, ..Strip::default() });
                    end
                }
            };
        }
    }

    /// Merges the neighbours within this run that a write has made alike.
    fn join(&mut self, (mut at, end): Run) {
        while let Some(strip) = self.strips.get(&at).filter(|strip| strip.end < end) {
            let (next_at, next) = (strip.end, &self.strips[&strip.end]);
            if (&strip.writers, &strip.readers) == (&next.writers, &next.readers) {
                let next = self.strips.remove(&next_at).expect("it was just seen");
                self.strips.insert(at, next);
            } else {
                at = next_at;
            }
        }
    }
}

/// Takes `run` out of the marks, and calls `met` with each that it meets.
fn cut(marks: &mut Marks, run: Run, met: &mut impl FnMut(u32)) {
    for mark @ Mark { who, across } in std::mem::take(marks) {
        if common(across, run).is_none() {
            marks.push(mark);
            continue;
        }
        met(who);
        let rests = [(across.0, run.0), (run.1, across.1)];
        marks.extend(
            rests.into_iter().filter(|(first, end)| first < end).map(|across| Mark { who, across }),
        );
    }
}

#[cfg(test)]
mod tests {
    use std::collections::{BTreeSet, HashMap};

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn run() -> impl Strategy<Value = Run> {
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
