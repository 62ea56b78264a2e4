//! Gathers each statement's accesses, and hands them to the checks as a few strided patterns.

use arrayvec::ArrayVec;
use tiletime_isa::instr::{Access, AccessKind};
use tiletime_isa::{Dim, Pattern, SiteId};

use super::Origin;
use crate::checks::Port;
use crate::lanes::elements::MAX_STRIDE;
use crate::lanes::register::{BLOCK, Mask};

/// The most shapes that a statement gathers at once, and the most pointers for each.
const MAX_SHAPES: usize = 8;
const MAX_POINTERS: usize = 1 << 14;
/// The most loops that one pattern stands for.
const MAX_LEVELS: usize = Pattern::MAX_DIMS - 1;

/// The bytes of one access, from its pointer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    Run(usize),
    /// A run, at pointers that come in no order.
    Scattered(usize),
    /// Some bytes of a register, whose blocks lie `stride` blocks apart.
    Blocks {
        bytes: Mask,
        stride: u16,
    },
}

/// The accesses of one shape that a statement has made.
struct Series {
    kind: AccessKind,
    site: SiteId,
    shape: Shape,
    pointers: Vec<u64>,
}

/// The accesses that have not been checked yet.
#[derive(Default)]
pub struct Footprints {
    /// By effect.
    statements: Vec<Vec<Series>>,
    /// Emptied lists of pointers, kept for their allocations.
    spare: Vec<Vec<u64>>,
    effects: usize,
    /// The accesses that have been checked, if they are wanted.
    pub checked: Option<Vec<(Access, SiteId)>>,
}

impl Footprints {
    /// Gets ready for a function with this many effects.
    pub fn restart(&mut self, effects: usize) {
        self.statements.resize_with(self.statements.len().max(effects), Vec::new);
        self.effects = effects;
    }

    #[inline(always)]
    pub fn add(
        &mut self,
        port: &mut Port<'_, '_>,
        origin: Origin,
        kind: AccessKind,
        shape: Shape,
        pointer: u64,
    ) {
        let has_room =
            |series: &&mut Series| series.shape == shape && series.pointers.len() < MAX_POINTERS;
        match self.statements[origin.effect].iter_mut().find(has_room) {
            Some(series) => series.pointers.push(pointer),
            None => self.begin_series(port, origin, kind, shape, pointer),
        }
    }

    #[inline(never)]
    fn begin_series(
        &mut self,
        port: &mut Port<'_, '_>,
        origin: Origin,
        kind: AccessKind,
        shape: Shape,
        pointer: u64,
    ) {
        if self.statements[origin.effect].len() == MAX_SHAPES {
            self.check_statement(port, origin.effect);
        }
        let mut pointers = self.spare.pop().unwrap_or_default();
        pointers.push(pointer);
        self.statements[origin.effect].push(Series { kind, site: origin.site, shape, pointers });
    }

    /// Checks all that has been gathered.
    pub fn check_all(&mut self, port: &mut Port<'_, '_>) {
        (0..self.effects).for_each(|effect| self.check_statement(port, effect));
    }

    fn check_statement(&mut self, port: &mut Port<'_, '_>, effect: usize) {
        for Series { kind, site, shape, mut pointers } in self.statements[effect].drain(..) {
            if matches!(shape, Shape::Scattered(_)) {
                pointers.sort_unstable();
                pointers.dedup();
            }
            fold(&pointers, |lowest, levels| {
                let Ok(lowest) = port.resolve(lowest, site) else { return };
                shape.pieces(|offset, piece| {
                    let pattern =
                        levels.iter().fold(piece, |it, dim| it.repeat(dim.count, dim.stride));
                    let access = Access { kind, address: lowest.offset(offset as i64), pattern };
                    port.check(&access, 1, site);
                    if let Some(checked) = &mut self.checked {
                        checked.push((access, site));
                    }
                });
            });
            pointers.clear();
            self.spare.push(pointers);
        }
    }
}

impl Shape {
    /// Calls `visit` with patterns that together are exactly this shape, and their offsets.
    fn pieces(self, mut visit: impl FnMut(usize, Pattern)) {
        let (bytes, pitch) = match self {
            Shape::Run(len) | Shape::Scattered(len) => return visit(0, Pattern::run(len as u64)),
            Shape::Blocks { bytes, stride } => (bytes, usize::from(stride) * BLOCK),
        };
        for (mut start, len) in bytes.runs() {
            let end = start + len;
            while start < end {
                let (run, blocks) = match start % BLOCK {
                    _ if pitch == BLOCK => (len, 1),
                    0 if end - start >= BLOCK => (BLOCK, (end - start) / BLOCK),
                    into => ((end - start).min(BLOCK - into), 1),
                };
                let piece = Pattern::run(run as u64).repeat(blocks as u64, pitch as u64);
                visit(start / BLOCK * pitch + start % BLOCK, piece);
                start += run * blocks;
            }
        }
    }
}

/// Cuts a sequence of pointers into those that nests of loops would make, and calls `visit` with the
/// lowest pointer and the levels of each.
fn fold(mut pointers: &[u64], mut visit: impl FnMut(u64, &[Dim])) {
    while let Some(&first) = pointers.first() {
        let (mut lowest, mut taken) = (first, 1);
        let mut levels = ArrayVec::<Dim, MAX_LEVELS>::new();
        while !levels.is_full()
            && let Some(next) = pointers.get(taken)
        {
            let step = next.wrapping_sub(first);
            let follows = |(earlier, later): &(&u64, &u64)| later.wrapping_sub(**earlier) == step;
            let count =
                1 + pointers.iter().zip(&pointers[taken..]).take_while(follows).count() / taken;
            let stride = (step as i64).unsigned_abs();
            if count == 1 || stride > MAX_STRIDE {
                break;
            }
            if (step as i64) < 0 {
                lowest -= (count as u64 - 1) * stride;
            }
            levels.push(Dim { count: count as u64, stride });
            taken *= count;
        }
        visit(lowest, &levels);
        pointers = &pointers[taken..];
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;

    fn bytes_of(at: u64, pattern: &Pattern, bytes: &mut BTreeSet<u64>) {
        pattern.for_each_run(|run| bytes.extend(at + run..at + run + pattern.run_bytes()));
    }

    #[test]
    fn a_nest_of_loops_becomes_one_pattern() {
        let row = |row: u64| (0..3).map(move |column| 9000 - 1000 * row + 256 * column);
        let mut found = Vec::new();
        fold(&(0..5).flat_map(row).collect::<Vec<_>>(), |at, levels| {
            found.push((at, levels.to_vec()))
        });
        assert_eq!(
            found,
            [(5000, vec![Dim { count: 3, stride: 256 }, Dim { count: 5, stride: 1000 }])]
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), cases: 64, ..Default::default() })]

        #[test]
        fn folding_keeps_exactly_the_pointers(pointers in prop::collection::vec(0_u64..6, 0..40)) {
            let mut covered = BTreeSet::new();
            fold(&pointers, |at, levels| {
                let pattern = levels.iter().fold(Pattern::run(1), |it, dim| it.repeat(dim.count, dim.stride));
                bytes_of(at, &pattern, &mut covered);
            });
            prop_assert_eq!(covered, pointers.into_iter().collect());
        }

        #[test]
        fn pieces_are_exactly_the_chosen_bytes(ranges: [(u8, u8); 3], stride in 0_u16..4) {
            let chosen = ranges.map(|(start, len)| Mask::ALL.within(start.into(), len.into()));
            let bytes = chosen[0] ^ chosen[1] ^ chosen[2];
            let mut covered = BTreeSet::new();
            Shape::Blocks { bytes, stride }.pieces(|at, piece| bytes_of(at as u64, &piece, &mut covered));
            let place = |byte: usize| (byte / 32 * 32 * usize::from(stride) + byte % 32) as u64;
            prop_assert_eq!(covered, (0..256).filter(|&byte| bytes.bit(byte)).map(place).collect());
        }
    }
}
