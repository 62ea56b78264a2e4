//! The path that a run of a function takes, and the time that follows from it.
//!
//! A path is a list of words: the number of each effect that ran, followed by the register that each
//! of its array operands chose, and by its stride if it has one. Nothing else bears on time, so a
//! path that has been scheduled once need not be again.

use std::sync::Arc;

use arrayvec::ArrayVec;
use tiletime_isa::recording::{Register, SimdPath, SimdStep, Work};
use tiletime_isa::simd::{Load, SimdOp, Store};
use tiletime_models::simd::{FunctionTime, Scheduler, Simd};

use super::is_strided;
use crate::code::{Code, Effect, SimdOperand, Slot};

/// A longer path is scheduled piece by piece as it grows, and is not remembered.
pub const MAX_WORDS: usize = 1 << 16;
/// The most paths that are remembered of one function.
const MAX_PATHS: usize = 32;

/// The time of a path, and its operations if the launch is being recorded.
pub type Timed = (FunctionTime, Option<Arc<Work>>);

/// The times of a function's latest paths, the most recently taken first.
#[derive(Default)]
pub struct KnownPaths(Vec<(Box<[u32]>, Timed)>);

/// The path of a function in progress.
pub struct Path<'a> {
    simd: &'a Simd,
    code: &'a Code,
    /// The part that has not been scheduled.
    words: &'a mut Vec<u32>,
    /// The part that has, and the last effect in it.
    scheduled: Option<(Scheduler<'a>, Option<u32>)>,
    /// The operations of that part, if the launch is being recorded.
    recorded: Option<SimdPath>,
}

impl<'a> Path<'a> {
    pub fn new(simd: &'a Simd, code: &'a Code, words: &'a mut Vec<u32>, records: bool) -> Self {
        words.clear();
        Path { simd, code, words, scheduled: None, recorded: records.then(SimdPath::default) }
    }

    /// Notes that an effect runs.
    #[inline(always)]
    pub fn begin(&mut self, effect: usize) {
        if self.words.len() >= MAX_WORDS {
            self.schedule_piece();
        }
        self.note(effect as u32);
    }

    /// Notes a register or stride that the effect chose.
    #[inline(always)]
    pub fn note(&mut self, word: u32) {
        self.words.push(word);
    }

    /// The time of the whole path.
    pub fn time(&mut self, KnownPaths(known): &mut KnownPaths) -> Timed {
        if self.scheduled.is_some() {
            return self.finish();
        }
        match known.iter().position(|(words, _)| **words == **self.words) {
            Some(at) => known[..=at].rotate_right(1),
            None => {
                known.truncate(MAX_PATHS - 1);
                known.insert(0, (self.words.as_slice().into(), self.finish()));
            }
        }
        known[0].1.clone()
    }

    fn finish(&mut self) -> Timed {
        let time = self.schedule().0.finish();
        self.recorded.iter_mut().for_each(SimdPath::close);
        (time, self.recorded.take().map(|path| Arc::new(Work::Simd(path))))
    }

    #[cold]
    fn schedule_piece(&mut self) {
        self.scheduled = Some(self.schedule());
        self.words.clear();
    }

    fn schedule(&mut self) -> (Scheduler<'a>, Option<u32>) {
        let (vectors, masks) =
            (self.code.vector_registers as usize, self.code.mask_registers as usize);
        let (mut scheduler, mut previous) = self
            .scheduled
            .take()
            .unwrap_or_else(|| (Scheduler::new(self.simd, vectors, masks), None));
        let mut words = self.words.iter().copied();
        while let Some(effect) = words.next() {
            let Some(step) = step(&self.code.effects[effect as usize], &mut words) else {
                continue;
            };
            // Effects are numbered in source order, so only a loop goes back.
            let new_turn = previous.replace(effect).is_some_and(|previous| effect <= previous);
            scheduler.push(&step, new_turn);
            if let Some(path) = &mut self.recorded {
                path.push(step, new_turn);
            }
        }
        (scheduler, previous)
    }
}

/// What an effect asks of the pipeline, given the words that follow its number.
fn step(effect: &Effect, words: &mut impl Iterator<Item = u32>) -> Option<SimdStep> {
    let (op, dtype) = match effect {
        Effect::Simd(simd) => (simd.op, simd.dtype),
        // Scalars reach UB through the same ports.
        Effect::Load { dtype, .. } => (SimdOp::Load(Load::Broadcast), *dtype),
        Effect::Store { dtype, .. } => (SimdOp::Store(Store::First), *dtype),
        _ => return None,
    };
    let (writes, reads) = (ArrayVec::new(), ArrayVec::new());
    let mut step =
        SimdStep { op, dtype, writes, reads, masked: false, from_scalar: false, stride: 0 };
    if let Effect::Simd(simd) = effect {
        let mut number = |slot: Slot| slot.index.and_then(|_| words.next()).unwrap_or(slot.first);
        let mut register = |operand: SimdOperand| match operand {
            SimdOperand::Vector(slot) => Some(Register::Vector(number(slot))),
            SimdOperand::Mask(slot) => Some(Register::Mask(number(slot))),
            SimdOperand::Scalar(..) => None,
        };
        step.writes.extend(simd.results.iter().copied().filter_map(&mut register));
        let operands = simd.args.iter().copied().chain(simd.mask.map(SimdOperand::Mask));
        step.reads.extend(operands.filter_map(register));
        step.reads.extend(step.writes.first().copied().filter(|_| simd.merge));
        step.masked = simd.mask.is_some();
        step.from_scalar = matches!(simd.args.first(), Some(SimdOperand::Scalar(..)));
        step.stride = is_strided(op).then(|| words.next()).flatten().unwrap_or(0);
    }
    Some(step)
}
