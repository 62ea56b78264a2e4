//! The loops of flat code, and which registers decide when they end.

use std::ops::Range;

use super::{AtomicCode, Code, Effect, Frame, Op, Reg};

/// What the course of a stretch of code depends on.
pub(crate) struct ControlSlice {
    pub registers: Vec<Reg>,
    /// The positions of the jumps, and of the ops that write those registers, in order.
    pub ops: Vec<usize>,
    pub by_memory: bool,
}

impl Code {
    /// Where the op at `at` may jump to.
    pub(super) fn target(&self, at: usize) -> Option<usize> {
        let (Op::Jump { by } | Op::JumpUnless { by, .. } | Op::LoopNext { by, .. }) = self.ops[at]
        else {
            return None;
        };
        Some((at + 1).wrapping_add_signed(by as isize))
    }

    /// The ops of each loop around `pc`, the innermost first. The last op of each jumps back.
    pub fn loops_around(&self, pc: usize) -> impl Iterator<Item = Range<usize>> {
        let closed_at = move |at| Some(self.target(at).filter(|&head| head <= pc)?..at + 1);
        (pc..self.ops.len()).filter_map(closed_at)
    }

    /// Whether `body` is a counted loop that cannot end within `turns` more.
    pub fn outlasts(&self, body: Range<usize>, turns: u64, get: impl Fn(Reg) -> u64) -> bool {
        let Op::LoopNext { counter, step, end, .. } = self.ops[body.end - 1] else { return false };
        let [count, step, bound] = [counter, step, end].map(|at| i128::from(get(at) as i64));
        let may_cut_short = |at| {
            self.target(at).is_some_and(|target| target >= body.end)
                || self.written(self.ops[at]).contains(&counter)
        };
        count + step.max(0) * i128::from(turns) < bound
            && !(body.start..body.end - 1).any(may_cut_short)
    }

    /// Roughly how much of it a frame has run: of the turns of the outermost counted loop that it is in, or else of the ops.
    pub fn share_done(&self, frame: &Frame) -> f64 {
        let count = |body: Range<usize>| match self.ops[body.end - 1] {
            Op::LoopNext { counter, end, .. } => {
                Some([counter, end].map(|it| frame.get(it) as i64))
            }
            _ => None,
        };
        let outermost = self.loops_around(frame.pc).filter_map(count).last();
        let [done, all] =
            outermost.filter(|_| frame.pc > 0).unwrap_or([frame.pc as i64, self.ops.len() as i64]);
        if all > 0 { (done as f64 / all as f64).clamp(0.0, 1.0) } else { 1.0 }
    }

    /// The scalar registers that `op` may write.
    pub fn written(&self, op: Op) -> Range<Reg> {
        let (first, len) = match op {
            Op::Move { dst, .. }
            | Op::Chosen { dst, .. }
            | Op::Unary { dst, .. }
            | Op::Binary { dst, .. }
            | Op::Compare { dst, .. }
            | Op::Fma { dst, .. }
            | Op::Select { dst, .. }
            | Op::Cast { dst, .. }
            | Op::Bitcast { dst, .. }
            | Op::GetElement { dst, .. }
            | Op::LoopNext { counter: dst, .. } => (dst, 1),
            Op::SetElement { first, len, .. } => (first, len),
            Op::Effect(effect) => match self.effects[effect as usize] {
                Effect::Load { dst, .. }
                | Effect::Warp { dst, .. }
                | Effect::Atomic(AtomicCode { dst, .. }) => (dst, 1),
                _ => (0, 0),
            },
            Op::Jump { .. } | Op::JumpUnless { .. } => (0, 0),
        };
        first..first + len
    }

    /// The scalar registers that `op` may read, but for printing and register operations.
    pub fn read(&self, op: Op) -> Vec<Reg> {
        match op {
            Op::Move { a, .. }
            | Op::Chosen { a, .. }
            | Op::Unary { a, .. }
            | Op::Cast { a, .. }
            | Op::Bitcast { a, .. }
            | Op::JumpUnless { condition: a, .. } => vec![a],
            Op::Binary { a, b, .. }
            | Op::Compare { a, b, .. }
            | Op::SetElement { index: a, a: b, .. } => {
                vec![a, b]
            }
            Op::Fma { a, b, c, .. }
            | Op::Select { condition: a, then: b, otherwise: c, .. }
            | Op::LoopNext { counter: a, step: b, end: c, .. } => vec![a, b, c],
            Op::GetElement { first, len, index, .. } => {
                (first..first + len).chain([index]).collect()
            }
            Op::Jump { .. } => vec![],
            Op::Effect(effect) => match &self.effects[effect as usize] {
                &(Effect::Load { pointer: a, .. } | Effect::Assert { condition: a, .. }) => vec![a],
                &Effect::Store { pointer, value, .. } => vec![pointer, value],
                Effect::Issue { operands, .. } => operands.to_vec(),
                Effect::Vector(function) => function.captures.iter().map(|pair| pair.0).collect(),
                &Effect::Atomic(AtomicCode { pointer, value, expected, .. }) => {
                    [pointer, value].into_iter().chain(expected).collect()
                }
                &Effect::Warp { value, lane, .. } => [value].into_iter().chain(lane).collect(),
                &Effect::Report { pointer, .. } => vec![pointer],
                Effect::Simd(_)
                | Effect::Fence(_)
                | Effect::Print(_)
                | Effect::Refuse(_)
                | Effect::Spend(_) => vec![],
            },
        }
    }

    /// The effect of `op`, if it has one.
    pub(super) fn effect(&self, op: Op) -> Option<&Effect> {
        if let Op::Effect(effect) = op { Some(&self.effects[effect as usize]) } else { None }
    }

    /// Whether any of `ops` is an effect.
    pub fn has_effects(&self, ops: Range<usize>) -> bool {
        self.ops[ops].iter().any(|op| matches!(op, Op::Effect(_)))
    }

    /// What can reach a branch or an assertion among `ops`, and with `effects` any effect too.
    pub fn control_slice(&self, ops: Range<usize>, effects: bool) -> ControlSlice {
        let (mut controls, mut by_memory) = (vec![false; self.registers.len()], false);
        let (mut waiting, mut counted) = (Vec::from_iter(ops), Vec::new());
        loop {
            let before = waiting.len();
            waiting.reverse();
            waiting.retain(|&at| {
                let op = self.ops[at];
                let effect = self.effect(op);
                let counts = self.target(at).is_some()
                    || effect.is_some_and(|it| effects || matches!(it, Effect::Assert { .. }))
                    || self.written(op).any(|register| controls[register as usize]);
                if counts {
                    by_memory |= matches!(effect, Some(Effect::Load { .. } | Effect::Atomic(_)));
                    self.read(op)
                        .into_iter()
                        .for_each(|register| controls[register as usize] = true);
                    counted.push(at);
                }
                !counts
            });
            if waiting.len() == before {
                let registers =
                    (0..).zip(controls).filter_map(|(at, controls)| controls.then_some(at));
                counted.sort_unstable();
                return ControlSlice { registers: registers.collect(), ops: counted, by_memory };
            }
        }
    }

    /// The code of only these ops, which hold every jump of one loop. Leaving the loop ends it.
    pub fn skeleton(&self, kept: &[usize]) -> Code {
        let relink = |(new, &old): (usize, &usize)| {
            let mut op = self.ops[old];
            if let Op::Jump { by } | Op::JumpUnless { by, .. } | Op::LoopNext { by, .. } = &mut op {
                let target = (old + 1).wrapping_add_signed(*by as isize);
                *by = kept.partition_point(|&at| at < target) as i32 - new as i32 - 1;
            }
            op
        };
        Code { ops: kept.iter().enumerate().map(relink).collect(), ..Code::default() }
    }
}
