//! The path that a run of a function takes, and the time that follows from it.
//!
//! A path is a list of words: the number of each effect that ran, followed by the register that each
//! of its array operands chose, and by its stride if it has one. Nothing else bears on time, so a
//! path that has been scheduled once need not be again.

use arrayvec::ArrayVec;
use tiletime_isa::simd::{Load, SimdOp, Store};
use tiletime_models::Cost;
use tiletime_models::simd::{Circumstances, Pipeline, Simd, Step};

use super::is_strided;
use crate::code::{Code, Effect, SimdOperand, Slot};

/// A longer path is scheduled piece by piece as it grows, and is not remembered.
pub const MAX_WORDS: usize = 1 << 16;
/// The most paths that are remembered of one function.
const MAX_PATHS: usize = 32;

/// The costs of a function's latest paths, the most recently taken first.
#[derive(Default)]
pub struct KnownPaths(Vec<(Box<[u32]>, Cost)>);

/// The path of a function in progress.
pub struct Path<'a> {
    simd: &'a Simd,
    code: &'a Code,
    /// The part that has not been scheduled.
    words: &'a mut Vec<u32>,
    /// The part that has, and the last effect in it.
    scheduled: Option<(Pipeline<'a>, Option<u32>)>,
}

impl<'a> Path<'a> {
    pub fn new(simd: &'a Simd, code: &'a Code, words: &'a mut Vec<u32>) -> Self {
        words.clear();
        Path { simd, code, words, scheduled: None }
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

    /// The cost of the whole path.
    pub fn cost(mut self, KnownPaths(known): &mut KnownPaths) -> Cost {
        if self.scheduled.is_some() {
            return self.schedule().0.finish();
        }
        match known.iter().position(|(words, _)| **words == **self.words) {
            Some(at) => known[..=at].rotate_right(1),
            None => {
                known.truncate(MAX_PATHS - 1);
                known.insert(0, (self.words.as_slice().into(), self.schedule().0.finish()));
            }
        }
        known[0].1
    }

    #[cold]
    fn schedule_piece(&mut self) {
        self.scheduled = Some(self.schedule());
        self.words.clear();
    }

    fn schedule(&mut self) -> (Pipeline<'a>, Option<u32>) {
        let (vectors, masks) =
            (self.code.vector_registers as usize, self.code.mask_registers as usize);
        let (mut pipeline, mut previous) = self
            .scheduled
            .take()
            .unwrap_or_else(|| (Pipeline::new(self.simd, vectors, masks), None));
        let mut words = self.words.iter().copied();
        while let Some(effect) = words.next() {
            let (mut reads, mut writes) =
                (ArrayVec::<usize, 5>::new(), ArrayVec::<usize, 2>::new());
            let mut circumstances = Circumstances::default();
            let (op, dtype) = match &self.code.effects[effect as usize] {
                Effect::Simd(simd) => {
                    let mut number = |slot: Slot| {
                        slot.index.and_then(|_| words.next()).unwrap_or(slot.first) as usize
                    };
                    let mut register = |operand: SimdOperand| match operand {
                        SimdOperand::Vector(slot) => Some(number(slot)),
                        SimdOperand::Mask(slot) => Some(vectors + number(slot)),
                        SimdOperand::Scalar(..) => None,
                    };
                    writes.extend(simd.results.iter().copied().filter_map(&mut register));
                    let operands =
                        simd.args.iter().copied().chain(simd.mask.map(SimdOperand::Mask));
                    reads.extend(operands.filter_map(register));
                    reads.extend(writes.first().copied().filter(|_| simd.merge));
                    circumstances = Circumstances {
                        masked: simd.mask.is_some(),
                        from_scalar: matches!(simd.args.first(), Some(SimdOperand::Scalar(..))),
                        stride: is_strided(simd.op)
                            .then(|| words.next())
                            .flatten()
                            .map_or(0, i64::from),
                    };
                    (simd.op, simd.dtype)
                }
                // Scalars reach UB through the same ports.
                Effect::Load { dtype, .. } => (SimdOp::Load(Load::Broadcast), *dtype),
                Effect::Store { dtype, .. } => (SimdOp::Store(Store::First), *dtype),
                _ => continue,
            };
            // Effects are numbered in source order, so only a loop goes back.
            let new_turn = previous.replace(effect).is_some_and(|previous| effect <= previous);
            let task = self.simd.task(op, dtype, circumstances);
            pipeline.push(Step { task, reads: &reads, writes: &writes, new_turn });
        }
        (pipeline, previous)
    }
}
