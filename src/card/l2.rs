//! Which parts of the host's allocations L2 holds between launches. The least recently used go first.

use std::collections::{BTreeMap, BTreeSet};

use super::Span;

#[derive(Debug, Default)]
pub(super) struct Residency {
    /// By allocation and start: the end of each span that is held, and when it was last used.
    spans: BTreeMap<(u64, u64), (u64, u64)>,
    /// The same spans, as their time of use, allocation and start.
    by_age: BTreeSet<(u64, u64, u64)>,
    held: u64,
    now: u64,
}

impl Residency {
    /// The held spans that overlap `span`, whole, with their times of use.
    fn overlapping(&self, span: Span) -> Vec<(Span, u64)> {
        if span.bytes() == 0 {
            return Vec::new();
        }
        let before_its_end = self.spans.range((span.allocation, 0)..(span.allocation, span.end));
        let held = before_its_end.rev().take_while(|(_, (end, _))| *end > span.start);
        held.map(|(&(allocation, start), &(end, used))| (Span { allocation, start, end }, used))
            .collect()
    }

    /// The parts of `span` that are held, with their times of use.
    pub fn parts_of(&self, span: Span) -> impl Iterator<Item = (Span, u64)> {
        self.overlapping(span).into_iter().map(move |(held, used)| {
            (Span { start: held.start.max(span.start), end: held.end.min(span.end), ..held }, used)
        })
    }

    /// Makes `span` the most recently used, and evicts what no longer fits `capacity`.
    pub fn touch(&mut self, span: Span, capacity: u64) {
        for (old, used) in self.overlapping(span) {
            self.remove(old, used);
            self.insert(Span { end: span.start, ..old }, used);
            self.insert(Span { start: span.end, ..old }, used);
        }
        self.now += 1;
        self.insert(span, self.now);
        while let Some(&(used, allocation, start)) = self.by_age.first()
            && let Some(excess @ 1..) = self.held.checked_sub(capacity)
        {
            let oldest = Span { allocation, start, end: self.spans[&(allocation, start)].0 };
            self.remove(oldest, used);
            self.insert(Span { start: start + excess, ..oldest }, used);
        }
    }

    fn insert(&mut self, span: Span, used: u64) {
        if span.bytes() > 0 {
            self.spans.insert((span.allocation, span.start), (span.end, used));
            self.by_age.insert((used, span.allocation, span.start));
            self.held += span.bytes();
        }
    }

    fn remove(&mut self, span: Span, used: u64) {
        self.spans.remove(&(span.allocation, span.start));
        self.by_age.remove(&(used, span.allocation, span.start));
        self.held -= span.bytes();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_holds_what_a_list_of_the_latest_bytes_does() {
        let (mut residency, mut latest, mut seed) = (Residency::default(), Vec::new(), 1_u64);
        let mut below = |limit: u64| {
            seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1);
            (seed >> 33) % limit
        };
        for _ in 0..500 {
            let (allocation, start) = (below(3), below(60));
            let span = Span { allocation, start, end: start + below(40) };
            let is_inside =
                |&(of, at): &(u64, u64)| of == allocation && (start..span.end).contains(&at);
            let held: u64 = residency.parts_of(span).map(|(part, _)| part.bytes()).sum();
            assert_eq!(held, latest.iter().filter(|byte| is_inside(byte)).count() as u64);
            residency.touch(span, 70);
            latest.retain(|byte| !is_inside(byte));
            latest.extend((start..span.end).map(|at| (allocation, at)));
            latest.drain(..latest.len().saturating_sub(70));
        }
    }
}
