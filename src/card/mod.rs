//! What a card keeps from one launch or operator to the next.

mod l2;

use std::collections::BTreeSet;

use tiletime_isa::{TensorView, Warmth};
use tiletime_models::OperatorWork;

use crate::{Chip, Options};

/// Bytes of one of the host's allocations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    /// A number that the host gives to no other allocation.
    pub allocation: u64,
    /// The offset of the first byte.
    pub start: u64,
    /// That of the byte after the last.
    pub end: u64,
}

impl Span {
    fn bytes(&self) -> u64 {
        self.end.saturating_sub(self.start)
    }
}

/// The state of a card between launches. It starts cold, and again whenever the chip changes.
#[derive(Debug, Default)]
pub struct Card {
    chip: String,
    l2: l2::Residency,
    /// The kernels that have run.
    code: BTreeSet<u64>,
}

impl Card {
    fn plug_in(&mut self, chip: &Chip) {
        if self.chip != chip.name {
            *self = Card { chip: chip.name.clone(), ..Card::default() };
        }
    }

    /// What a launch finds, whose storages lie at `origins`. The first launch is cold whatever made its
    /// inputs, so that a lone launch takes the same time in every script.
    pub(crate) fn begin_launch(&mut self, chip: &Chip, code: u64, origins: &[Span]) -> Warmth {
        self.plug_in(chip);
        if self.code.is_empty() {
            self.l2 = l2::Residency::default();
        }
        let mut parts = Vec::new();
        for (storage, &origin) in origins.iter().enumerate() {
            let view = |part: Span| TensorView {
                storage,
                offset: part.start - origin.start,
                bytes: part.bytes(),
            };
            parts.extend(self.l2.parts_of(origin).map(|(part, used)| (used, view(part))));
        }
        parts.sort_by_key(|&(used, _)| used);
        Warmth {
            code: !self.code.insert(code),
            cached: parts.into_iter().map(|(_, part)| part).collect(),
        }
    }

    /// Takes what that launch has `used` and left in L2, the oldest first.
    pub(crate) fn end_launch(&mut self, chip: &Chip, origins: &[Span], used: &[TensorView]) {
        // Its other storages were workspaces, which no later launch sees.
        for (part, &origin) in
            used.iter().filter_map(|part| Some((part, origins.get(part.storage)?)))
        {
            let start = origin.start + part.offset;
            let span = Span { start, end: (start + part.bytes).min(origin.end), ..origin };
            self.l2.touch(span, chip.global.l2_capacity);
        }
    }

    /// The estimated time of one of the vendor's operators, in µs, if `chip` has rates for it. `work`
    /// has the traffic that it makes beyond `reads` and `writes`, none of which L2 holds.
    pub fn operate(
        &mut self,
        chip: &Chip,
        options: &Options,
        mut work: OperatorWork,
        reads: &[Span],
        writes: &[Span],
    ) -> Option<f64> {
        self.plug_in(chip);
        let held = reads.iter().flat_map(|&span| self.l2.parts_of(span));
        let held = held.map(|(part, _)| part.bytes()).sum();
        work.read += reads.iter().map(Span::bytes).sum::<u64>();
        work.written += writes.iter().map(Span::bytes).sum::<u64>();
        work.cached = match () {
            () if options.warm => work.read,
            () if options.cold => 0,
            () => held,
        };
        reads.iter().chain(writes).for_each(|&span| self.l2.touch(span, chip.global.l2_capacity));
        chip.estimate_us(&work)
    }
}
