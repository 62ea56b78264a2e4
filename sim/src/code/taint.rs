//! How undefined data passes through the ops of flat code, and where it controls one.

use tiletime_isa::{BinaryOp, DType};

use super::{Op, Reg, Trap};
use crate::lanes::taint::{binary, bytes_of, spread};

/// A use of data that makes it matter at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Sink {
    /// A pointer, index, length or mode.
    Address,
    Branch,
    /// A branch of some threads only, which may be those that work on padding.
    SomeThreads,
}

/// What an op does with taints.
pub(crate) enum Flow {
    Nothing,
    /// A register takes these taints.
    Into(Reg, u64),
    /// This tainted register controls the op.
    Controls(Sink, Reg),
}

/// What the op at `pc` is about to do with taints, given each register's value and taints.
#[inline]
pub(crate) fn flow(
    ops: &[Op],
    pc: usize,
    value: impl Fn(Reg) -> u64,
    taints: impl Fn(Reg) -> u64,
) -> Flow {
    let both = |op, dtype, a, b| binary(op, dtype, [value(a), value(b)], [taints(a), taints(b)]);
    let chosen = |condition, side| match taints(condition) {
        0 => taints(side),
        undecided => spread(DType::U64, undecided),
    };
    let element = |first: Reg, index, len| Trap::element(value(index), len).map(|at| first + at);
    match ops[pc] {
        Op::Move { dst, a } => Flow::Into(dst, taints(a)),
        Op::Bitcast { to, dst, a } => Flow::Into(dst, taints(a) & bytes_of(to)),
        Op::Cast { from, to, dst, a } if from.is_integer() && to.is_integer() => {
            Flow::Into(dst, taints(a) & bytes_of(to))
        }
        Op::Cast { to: dtype, dst, a, .. } | Op::Unary { dtype, dst, a, .. } => {
            Flow::Into(dst, spread(dtype, taints(a)))
        }
        Op::Binary { op, dtype, dst, a, b } => Flow::Into(dst, both(op, dtype, a, b)),
        Op::Compare { dst, a, b, .. } => {
            Flow::Into(dst, spread(DType::Bool, taints(a).max(taints(b))))
        }
        Op::Fma { dtype, dst, a, b, c } => {
            Flow::Into(dst, spread(dtype, both(BinaryOp::Mul, dtype, a, b).max(taints(c))))
        }
        Op::Select { dst, condition, then, otherwise } => {
            Flow::Into(dst, chosen(condition, if value(condition) != 0 { then } else { otherwise }))
        }
        Op::Chosen { dst, condition, a } => Flow::Into(dst, chosen(condition, a)),
        Op::GetElement { index, .. } | Op::SetElement { index, .. } if taints(index) != 0 => {
            Flow::Controls(Sink::Address, index)
        }
        Op::GetElement { dst, first, len, index } => {
            element(first, index, len).map_or(Flow::Nothing, |from| Flow::Into(dst, taints(from)))
        }
        Op::SetElement { first, len, index, a } => {
            element(first, index, len).map_or(Flow::Nothing, |to| Flow::Into(to, taints(a)))
        }
        Op::JumpUnless { condition, .. }
            if taints(condition) != 0 && !jumps_within_select(ops, pc) =>
        {
            Flow::Controls(Sink::Branch, condition)
        }
        Op::LoopNext { counter, step, end, .. } => [counter, step, end]
            .into_iter()
            .find(|&bound| taints(bound) != 0)
            .map_or(Flow::Nothing, |bound| Flow::Controls(Sink::Branch, bound)),
        Op::JumpUnless { .. } | Op::Jump { .. } | Op::Effect(_) => Flow::Nothing,
    }
}

/// Whether the op at `pc` is the jump of a select. That lands behind the result of the select's first
/// side, and the jump after that result.
pub(crate) fn jumps_within_select(ops: &[Op], pc: usize) -> bool {
    let Op::JumpUnless { condition, by } = ops[pc] else { return false };
    let landing = ops[(pc + by as usize).saturating_sub(1)];
    matches!(landing, Op::Chosen { condition: own, .. } if own == condition)
}
