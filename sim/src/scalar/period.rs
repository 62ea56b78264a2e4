//! Finds the period of what a core is about to issue, by running its scalar code alone.
//!
//! A *period* is a run of instructions that is followed by the same again, after the same scalar work and with
//! the same operands, except that the pointers into each storage are a fixed distance further on.

use std::collections::BTreeMap;

use tiletime_isa::instr::{Opcode, OperandKind};
use tiletime_isa::{Region, TensorView, VectorKind};

use crate::code::{Code, Effect, Frame, Stop};
use crate::plan::Plan;

/// The most instructions in a period.
const LONGEST: usize = 512;
/// The most times that a period has its first statement.
const MOST_RETURNS: usize = 16;
/// A loop with fewer periods or instructions is executed sooner than it is folded.
const FEWEST_PERIODS: u64 = 4;
const FEWEST_INSTRUCTIONS: u64 = 128;
/// The most turns of loops between two effects.
const LONGEST_GAP: u64 = 64;

pub(crate) struct Period {
    pub instructions: usize,
    /// The numbers that say what it does, each with how much it changes from one period to the next.
    numbers: Vec<(i64, i64)>,
    /// The tensors that it points into, and for their storages how far its pointers move.
    pub tensors: Vec<TensorView>,
    pub slopes: BTreeMap<usize, i64>,
}

/// Runs up to the next instruction, and shows `see` all the numbers that decide what the core does until then,
/// ending with its operands. `None` if something comes first that needs more than the registers.
#[inline]
fn next<'a>(code: &'a Code, frame: &mut Frame, mut see: impl FnMut(i64)) -> Option<&'a Effect> {
    let mut fuel = LONGEST_GAP;
    loop {
        let Stop::Effect(index) = frame.run(code, &mut fuel) else { return None };
        let (effect, work) = (&code.effects[index], std::mem::take(&mut frame.work));
        for number in [index as u64, work.operations, work.turns, work.divisions] {
            see(number as i64);
        }
        let mut show = |register| see(frame.get(register) as i64);
        match effect {
            Effect::Issue { operands, .. } => operands.iter().for_each(|&it| show(it)),
            Effect::Vector(function) => function.captures.iter().for_each(|it| show(it.0)),
            Effect::Spend(_) => continue,
            Effect::Assert { condition, .. } if frame.get(*condition) != 0 => continue,
            _ => return None,
        }
        return Some(effect);
    }
}

/// What a core is about to do.
struct Preview<'a> {
    plan: &'a Plan,
    code: &'a Code,
    frame: Frame,
    /// Each with its tensor, if it is a pointer that an instruction follows into one.
    numbers: Vec<(i64, Option<u16>)>,
    /// Where those of each instruction end.
    ends: Vec<usize>,
}

impl Preview<'_> {
    /// Adds an instruction, if it does nothing but take time on its own core.
    fn extend(&mut self) -> Option<()> {
        let numbers = &mut self.numbers;
        match *next(self.code, &mut self.frame, |number| numbers.push((number, None)))? {
            Effect::Issue { opcode, ref operands, .. } => {
                use Opcode::{CleanCache, SetCross, WaitCross};
                (!matches!(opcode, SetCross | WaitCross | CleanCache)).then_some(())?;
                let first = numbers.len() - operands.len();
                let fields = opcode.schema().fields.iter().zip(&mut numbers[first..]);
                for (field, (number, tensor)) in
                    fields.filter(|it| it.0.kind == OperandKind::Pointer)
                {
                    match Region::split(*number) {
                        Some((to, _)) if field.is_written() && self.plan.needs_values(to) => {
                            return None;
                        }
                        Some((Region::Tensor(index), _)) => *tensor = Some(index),
                        _ => {}
                    }
                }
            }
            // The addresses that threads reach are not followed.
            Effect::Vector(ref it)
                if it.kind == VectorKind::Simd && !self.plan.flow.function_controls(it.index) => {}
            _ => return None,
        }
        self.ends.push(self.numbers.len());
        Some(())
    }

    /// Whether the instruction after so many comes from the statement of the first.
    fn returns_after(&self, instructions: usize) -> bool {
        self.numbers[self.ends[instructions - 1]].0 == self.numbers[0].0
    }

    /// The period of so many instructions, if the next as many are like them.
    fn period(&mut self, instructions: usize) -> Option<Period> {
        let (len, mut slopes) = (self.ends[instructions - 1], BTreeMap::new());
        for at in 0..len {
            while self.numbers.len() <= len + at {
                self.extend()?;
            }
            let [(number, tensor), (later, same)] = [self.numbers[at], self.numbers[len + at]];
            let slope = later.wrapping_sub(number);
            let known = tensor.map_or(0, |index| *slopes.entry(index).or_insert(slope));
            (same == tensor && slope == known).then_some(())?;
        }
        let grain = self.plan.chip.address_grain() as i64;
        let (mut tensors, mut by_storage) = (Vec::new(), BTreeMap::new());
        for (&index, &slope) in &slopes {
            let tensor = *self.plan.regions.views.get(usize::from(index))?;
            (slope % grain == 0 && *by_storage.entry(tensor.storage).or_insert(slope) == slope)
                .then_some(())?;
            tensors.push(tensor);
        }
        let sloped =
            |&(number, tensor): &(i64, Option<u16>)| (number, tensor.map_or(0, |it| slopes[&it]));
        Some(Period {
            instructions,
            numbers: self.numbers[..len].iter().map(sloped).collect(),
            tensors,
            slopes: by_storage,
        })
    }
}

impl Period {
    /// The shortest period above so many instructions that starts at `frame`, if enough of them follow.
    pub fn find(plan: &Plan, code: &Code, frame: &Frame, above: usize) -> Option<Period> {
        let mut preview =
            Preview { plan, code, frame: frame.clone(), numbers: Vec::new(), ends: Vec::new() };
        let mut returns = 0;
        for instructions in above + 1..=LONGEST {
            while preview.ends.len() <= instructions {
                preview.extend()?;
            }
            if !preview.returns_after(instructions) {
                continue;
            }
            returns += 1;
            (returns <= MOST_RETURNS).then_some(())?;
            let enough = FEWEST_PERIODS.max(FEWEST_INSTRUCTIONS / instructions as u64);
            if let Some(period) = preview.period(instructions)
                && period.skip(code, &mut frame.clone(), 0, enough) == enough
            {
                return Some(period);
            }
        }
        None
    }

    /// Takes `frame` from the start of the period with this `number` through at most so many, and returns how
    /// many. It stops before the last, which can then show a fault that the others have led up to.
    pub fn skip(&self, code: &Code, frame: &mut Frame, number: i64, most: u64) -> u64 {
        let at_start =
            |&(first, slope): &(i64, i64)| (first.wrapping_add(slope.wrapping_mul(number)), slope);
        let mut expected: Vec<_> = self.numbers.iter().map(at_start).collect();
        let (mut ahead, mut start) = (frame.clone(), frame.clone());
        for skipped in 0..=most {
            start.registers.clone_from(&ahead.registers);
            (start.pc, start.turned) = (ahead.pc, ahead.turned);
            let (mut numbers, mut differs) = (expected.iter_mut(), false);
            let mut see = |seen: i64| match numbers.next() {
                Some((number, slope)) => {
                    differs |= *number != seen;
                    *number = number.wrapping_add(*slope);
                }
                None => differs = true,
            };
            let ran = (0..self.instructions).all(|_| next(code, &mut ahead, &mut see).is_some());
            if !ran || differs {
                return skipped.saturating_sub(1);
            }
            std::mem::swap(frame, &mut start);
        }
        most
    }
}
