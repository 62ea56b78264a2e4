//! Unit flags: the full bit of each 512 bytes of L0C, which can stand in for flags between the cube
//! and the fixpipe. They let a fixpipe trail the mmad whose result it carries away.

use std::ops::Range;

use bevy_ecs::prelude::Component;
use tiletime_isa::instr::{FRACTAL_ROWS, Fixpipe, Instr, Mmad, UnitFlag};
use tiletime_isa::{Pattern, Space};
use tiletime_models::Ticks;

use crate::ascend::Block;
use crate::execute::{Awaited, StatePart};
use crate::timing::Timed;
use crate::world::Signal;

/// The units of L0C, as far as they have been used.
#[derive(Component, Default)]
pub(crate) struct FullBits(pub(in crate::ascend) Vec<Unit>);

/// One unit's bit, and the release that last flipped it.
#[derive(Clone, Default)]
pub(in crate::ascend) struct Unit {
    full: bool,
    flipped_by: Option<Signal>,
}

impl FullBits {
    pub fn walk(&mut self, visit: &mut dyn FnMut(StatePart<'_>)) {
        for Unit { full, flipped_by } in &mut self.0 {
            visit(StatePart::Number(2 * u64::from(flipped_by.is_some()) + u64::from(*full)));
            flipped_by.iter_mut().for_each(|signal| visit(StatePart::Signal(signal)));
        }
    }
}

/// How an instruction uses the bits.
struct UnitUse {
    unit_bytes: u64,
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
                (first / self.unit_bytes) as usize
                    ..(first + self.pattern.run_bytes()).div_ceil(self.unit_bytes) as usize,
            );
        });
    }
}

#[inline]
fn unit_use(block: &Block<'_>, instr: &Instr) -> Option<UnitUse> {
    // Both work in whole fractals: CATLASS multiplies a tail of rows rounded up, and carries out only the tail.
    let whole = |rows: u32| rows.div_ceil(FRACTAL_ROWS as u32).saturating_mul(FRACTAL_ROWS as u32);
    let (flag, at, pattern, needs_full) = match instr {
        Instr::Mmad(op) if op.unit_flag != UnitFlag::Off && op.k > 0 => {
            (op.unit_flag, op.dst, Mmad { m: whole(op.m), ..*op }.result_rows(), false)
        }
        Instr::Fixpipe(op) if op.unit_flag != UnitFlag::Off => {
            (op.unit_flag, op.src, Fixpipe { m: whole(op.m), ..*op }.source(), true)
        }
        _ => return None,
    };
    // An access that leaves L0C is reported as such, and must not wait for bits that do not exist.
    let limit = block.state.memories.limit(at).filter(|_| at.space == Space::L0c)?;
    let start =
        u64::try_from(at.at).ok().filter(|start| start.saturating_add(pattern.span()) <= limit)?;
    let unit_bytes = block.parts.unit_flags.as_ref()?.0.unit_bytes;
    Some(UnitUse { unit_bytes, start, pattern, needs_full, flips: flag == UnitFlag::Flip })
}

fn unit<'a>(block: &'a Block<'_>, index: usize) -> Option<&'a Unit> {
    block.parts.unit_flags.as_ref()?.1.0.get(index)
}

#[inline]
pub(in crate::ascend) fn are_ready(block: &Block<'_>, instr: &Instr) -> bool {
    let Some(used) = unit_use(block, instr) else { return true };
    let (mut ready, is_full) = (true, |index| unit(block, index).is_some_and(|unit| unit.full));
    used.for_each_range(|mut range| {
        ready = ready && range.all(|index| is_full(index) == used.needs_full)
    });
    ready
}

#[inline]
pub(in crate::ascend) fn acquire(block: &mut Block<'_>, pipe: usize, instr: &Instr) {
    let Some(used) = unit_use(block, instr) else { return };
    let mut signals: Vec<Signal> = Vec::new();
    used.for_each_range(|range| {
        for signal in range.filter_map(|index| unit(block, index)?.flipped_by.as_ref()) {
            if !signals.iter().any(|known| known.is(signal)) {
                signals.push(signal.clone());
            }
        }
    });
    let delay =
        Ticks::from_cycles(block.state.plan.chip.cube.as_ref().map_or(0.0, |cube| cube.latency));
    for signal in signals {
        block.state.pipes.learn(pipe, &signal);
        block.state.pipes.step(pipe, Timed::Trail { signal, delay });
    }
}

#[inline]
pub(in crate::ascend) fn release(block: &mut Block<'_>, pipe: usize, instr: &Instr) {
    let Some(used) = unit_use(block, instr).filter(|used| used.flips) else { return };
    let Some((_, FullBits(units))) = &mut block.parts.unit_flags else { return };
    let pipes = &mut block.state.pipes;
    let signal = Signal::fired(pipes.orders[pipe].clock.release(pipe));
    let flipped = Unit { full: !used.needs_full, flipped_by: Some(signal.clone()) };
    used.for_each_range(|range| {
        units.resize(units.len().max(range.end), Unit::default());
        units[range].fill(flipped.clone());
    });
    pipes.step(pipe, Timed::Lead(signal));
}

pub(in crate::ascend) fn awaited(instr: &Instr) -> Awaited {
    let state =
        if matches!(instr, Instr::Mmad(_)) { "cleared by a fixpipe" } else { "set by an mmad" };
    let hint = "the mmad and the fixpipe must both use unit flags, over the same rows and columns";
    Awaited::own(format!("the unit flags of L0C to be {state}"), Some(hint.into()))
}
