//! Strided sets of bytes: the one shape in which accesses are described and compared.

use arrayvec::ArrayVec;

/// One level of repetition in a [`Pattern`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Dim {
    /// How many times the inner levels repeat.
    pub count: u64,
    /// Bytes from the start of one repetition to the start of the next.
    pub stride: u64,
}

/// A set of byte offsets: a run of bytes, repeated along up to five strides.
///
/// Levels are kept sorted by stride and merged where they touch, so a pattern says which bytes
/// are meant and not in which order an instruction visits them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pattern {
    run: u64,
    dims: ArrayVec<Dim, { Pattern::MAX_DIMS }>,
}

impl Pattern {
    /// The most levels of repetition that a pattern holds.
    pub const MAX_DIMS: usize = 5;

    /// `bytes` contiguous bytes.
    pub const fn run(bytes: u64) -> Pattern {
        Pattern { run: bytes, dims: ArrayVec::new_const() }
    }

    /// This pattern `count` times, `stride` bytes apart.
    ///
    /// # Panics
    /// With more than [`Self::MAX_DIMS`] levels that do not merge.
    #[must_use]
    #[inline]
    pub fn repeat(mut self, count: u64, stride: u64) -> Pattern {
        if count == 0 || self.is_empty() {
            return Pattern::run(0);
        }
        if count > 1 && stride > 0 {
            let at = self.dims.partition_point(|dim| dim.stride <= stride);
            self.dims.insert(at, Dim { count, stride });
            self.merge_levels();
        }
        self
    }

    fn merge_levels(&mut self) {
        while let Some(&Dim { count, stride }) = self.dims.first().filter(|d| d.stride <= self.run)
        {
            self.run = self.run.saturating_add((count - 1).saturating_mul(stride));
            self.dims.remove(0);
        }
        for outer in (1..self.dims.len()).rev() {
            let inner = self.dims[outer - 1];
            if inner.count.checked_mul(inner.stride) == Some(self.dims[outer].stride) {
                self.dims[outer - 1].count = inner.count.saturating_mul(self.dims[outer].count);
                self.dims.remove(outer);
            }
        }
    }

    /// The length of each contiguous run.
    pub const fn run_bytes(&self) -> u64 {
        self.run
    }

    /// The levels of repetition, smallest stride first.
    #[inline]
    pub fn dims(&self) -> &[Dim] {
        &self.dims
    }

    /// Whether the pattern holds no byte.
    pub const fn is_empty(&self) -> bool {
        self.run == 0
    }

    /// The number of runs.
    #[inline]
    pub fn runs(&self) -> u64 {
        self.dims.iter().fold(1, |runs, dim| runs.saturating_mul(dim.count))
    }

    /// The bytes in all runs together.
    #[inline]
    pub fn bytes(&self) -> u64 {
        self.runs().saturating_mul(self.run)
    }

    /// The distance from the first byte to one past the last.
    #[inline]
    pub fn span(&self) -> u64 {
        span(self.run, &self.dims)
    }

    /// Calls `visit` with the offset of each run.
    #[inline]
    pub fn for_each_run(&self, mut visit: impl FnMut(u64)) {
        self.for_each_column(|at, rows| (0..rows.count).for_each(|i| visit(at + i * rows.stride)));
    }

    /// Calls `visit` with the offset of each repetition of the innermost dimension, and with that.
    #[inline]
    pub fn for_each_column(&self, mut visit: impl FnMut(u64, Dim)) {
        fn walk(outer: &[Dim], at: u64, visit: &mut impl FnMut(u64)) {
            match outer.split_last() {
                None => visit(at),
                Some((dim, inner)) => {
                    (0..dim.count).for_each(|i| walk(inner, at + i * dim.stride, visit));
                }
            }
        }
        match self.dims[..] {
            _ if self.is_empty() => {}
            [] => visit(0, Dim { count: 1, stride: 0 }),
            [rows, ref outer @ ..] => walk(outer, 0, &mut |at| visit(at, rows)),
        }
    }

    /// A byte that this pattern placed at `at` shares with `other` placed at `other_at`.
    ///
    /// The answer is exact: interleaved rows share nothing. Both must end below 2^62.
    pub fn common_byte(&self, at: u64, other: &Pattern, other_at: u64) -> Option<u64> {
        if self.is_empty() || other.is_empty() {
            return None;
        }
        let this = Placed { at: at as i64, run: self.run, dims: &self.dims };
        let that = Placed { at: other_at as i64, run: other.run, dims: &other.dims };
        this.common_byte(that).map(|byte| byte as u64)
    }
}

#[inline]
fn span(run: u64, dims: &[Dim]) -> u64 {
    dims.iter().fold(run, |span, d| span.saturating_add((d.count - 1).saturating_mul(d.stride)))
}

#[derive(Clone, Copy)]
struct Placed<'a> {
    at: i64,
    run: u64,
    dims: &'a [Dim],
}

impl<'a> Placed<'a> {
    fn end(self) -> i64 {
        self.at + span(self.run, self.dims) as i64
    }

    fn outer_stride(self) -> u64 {
        self.dims.last().map_or(0, |dim| dim.stride)
    }

    /// The outermost level and its first repetition.
    fn peel(self) -> Option<(Dim, Placed<'a>)> {
        self.dims.split_last().map(|(outer, dims)| (*outer, Placed { dims, ..self }))
    }

    fn moved(self, bytes: i64) -> Placed<'a> {
        Placed { at: self.at + bytes, ..self }
    }

    /// The steps of `stride` after which this pattern's bounds meet those of `other`.
    fn steps_meeting(self, stride: i64, other: Placed<'_>) -> (i64, i64) {
        let first = (other.at - self.end()).div_euclid(stride) + 1;
        (first, (other.end() - 1 - self.at).div_euclid(stride))
    }

    fn common_byte(self, other: Placed<'a>) -> Option<i64> {
        if self.end() <= other.at || other.end() <= self.at {
            return None;
        }
        if self.outer_stride() < other.outer_stride() {
            return other.common_byte(self);
        }
        let Some((outer, row)) = self.peel() else { return Some(self.at.max(other.at)) };
        let (stride, last_row) = (outer.stride as i64, outer.count as i64 - 1);
        match other.peel() {
            // With equal strides only the distance between two rows matters, not which they are.
            Some((twin, other_row)) if twin.stride == outer.stride => {
                let (first, last) = row.steps_meeting(stride, other_row);
                (first.max(1 - twin.count as i64)..=last.min(last_row)).find_map(|lead| {
                    let back = (-lead).max(0) * stride;
                    row.moved(lead * stride + back).common_byte(other_row.moved(back))
                })
            }
            _ => {
                let (first, last) = row.steps_meeting(stride, other);
                (first.max(0)..=last.min(last_row))
                    .find_map(|step| row.moved(step * stride).common_byte(other))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    type Shape = (u64, u64, Vec<(u64, u64)>);

    fn shape() -> impl Strategy<Value = Shape> {
        let stride = prop_oneof![0..40u64, Just(16), Just(48)];
        (0..64u64, 0..9u64, prop::collection::vec((0..5u64, stride), 0..4))
    }

    fn pattern((_, run, dims): &Shape) -> Pattern {
        dims.iter().fold(Pattern::run(*run), |inner, &(count, stride)| inner.repeat(count, stride))
    }

    fn listed((at, run, dims): &Shape) -> BTreeSet<u64> {
        dims.iter().fold((*at..at + run).collect(), |bytes: BTreeSet<u64>, &(count, stride)| {
            (0..count).flat_map(|i| bytes.iter().map(move |byte| byte + i * stride)).collect()
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn merging_levels_keeps_the_bytes(shape in shape()) {
            let (pattern, mut walked) = (pattern(&shape), BTreeSet::new());
            pattern.for_each_run(|at| walked.extend((0..pattern.run).map(|i| shape.0 + at + i)));
            prop_assert_eq!(walked.last().map_or(0, |last| last + 1 - shape.0), pattern.span());
            prop_assert_eq!(walked, listed(&shape));
        }

        #[test]
        fn a_common_byte_is_found_exactly_when_there_is_one(a in shape(), b in shape()) {
            let common = &listed(&a) & &listed(&b);
            match pattern(&a).common_byte(a.0, &pattern(&b), b.0) {
                Some(byte) => prop_assert!(common.contains(&byte)),
                None => prop_assert!(common.is_empty()),
            }
        }
    }
}
