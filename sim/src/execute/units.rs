//! Unit flags: the full bit of each 512 bytes of L0C, which can stand in for flags between the cube
//! and the fixpipe. They let a fixpipe trail the mmad whose result it carries away.

use std::ops::Range;

use tiletime_isa::instr::{Instr, UnitFlag};
use tiletime_isa::{Pattern, Space};
use tiletime_models::Ticks;

use super::machine::Machine;
use crate::clock::Signal;
use crate::timing::Timed;

const UNIT_BYTES: u64 = 512;

/// One unit's bit, and the release that last flipped it.
#[derive(Clone, Default)]
pub(super) struct Unit {
    full: bool,
    flipped_by: Option<Signal>,
}

/// How an instruction uses the bits.
struct UnitUse {
    start: u64,
    pattern: Pattern,
    needs_full: bool,
    flips: bool,
}

impl UnitUse {
    fn for_each_range(&self, mut visit: impl FnMut(Range<usize>)) {
        self.pattern.for_each_run(|at| {
            let first = self.start + at;
            visit(
                (first / UNIT_BYTES) as usize
                    ..(first + self.pattern.run_bytes()).div_ceil(UNIT_BYTES) as usize,
            );
        });
    }
}

impl Machine<'_> {
    #[inline]
    fn unit_use(&self, instr: &Instr) -> Option<UnitUse> {
        let (flag, at, pattern, needs_full) = match instr {
            Instr::Mmad(op) if op.unit_flag != UnitFlag::Off && op.k > 0 => {
                (op.unit_flag, op.dst, op.result_rows(), false)
            }
            Instr::Fixpipe(op) if op.unit_flag != UnitFlag::Off => {
                (op.unit_flag, op.src, op.source(), true)
            }
            _ => return None,
        };
        // One that leaves L0C is reported as such, and must not wait for bits that do not exist.
        let limit = self.memories.limit(at).filter(|_| at.space == Space::L0c)?;
        let start = u64::try_from(at.at)
            .ok()
            .filter(|start| start.saturating_add(pattern.span()) <= limit)?;
        Some(UnitUse { start, pattern, needs_full, flips: flag == UnitFlag::Flip })
    }

    #[inline]
    pub(super) fn units_are_ready(&self, instr: &Instr) -> bool {
        let Some(used) = self.unit_use(instr) else { return true };
        let is_full = |index: usize| self.sync.units.get(index).is_some_and(|unit| unit.full);
        let mut ready = true;
        used.for_each_range(|mut range| {
            ready = ready && range.all(|index| is_full(index) == used.needs_full)
        });
        ready
    }

    #[inline]
    pub(super) fn acquire_units(&mut self, lane: usize, instr: &Instr) {
        let Some(used) = self.unit_use(instr) else { return };
        let mut signals: Vec<Signal> = Vec::new();
        used.for_each_range(|range| {
            for signal in range.filter_map(|index| self.sync.units.get(index)?.flipped_by.as_ref())
            {
                if !signals.iter().any(|known| known.is(signal)) {
                    signals.push(signal.clone());
                }
            }
        });
        let delay =
            Ticks::from_cycles(self.plan.chip.cube.as_ref().map_or(0.0, |cube| cube.latency));
        for signal in signals {
            self.learn(lane, &signal);
            self.step(lane, Timed::Trail { signal, delay });
        }
    }

    #[inline]
    pub(super) fn release_units(&mut self, lane: usize, instr: &Instr) {
        let Some(used) = self.unit_use(instr).filter(|used| used.flips) else { return };
        let signal = Signal::default();
        signal.fire(self.pipes[lane].clock.release(lane));
        let (units, flipped) = (
            &mut self.sync.units,
            Unit { full: !used.needs_full, flipped_by: Some(signal.clone()) },
        );
        used.for_each_range(|range| {
            units.resize(units.len().max(range.end), Unit::default());
            units[range].fill(flipped.clone());
        });
        self.step(lane, Timed::Lead(signal));
    }
}
