//! How marks pass through operators, for one scalar or lane. The marks of a value are a `u64` with a
//! [`Mark`] for each of its bytes.

use tiletime_isa::{BinaryOp, DType, eval, num};

use super::{Mark, Sink};
use crate::code::{Op, Reg, Trap};

/// One mark that stands for those of a value.
#[inline]
pub(crate) fn mark_of(marks: u64) -> Mark {
    marks.checked_ilog2().map_or(0, |bit| (marks >> (bit / 8 * 8)) as Mark)
}

fn bytes_of(dtype: DType) -> u64 {
    u64::MAX >> (64 - 8 * dtype.bytes_for(1))
}

/// The marks of a value that is undefined if any part of `marks` is.
#[inline]
pub(crate) fn spread(dtype: DType, marks: u64) -> u64 {
    u64::from_le_bytes([mark_of(marks); 8]) & bytes_of(dtype)
}

/// Whether `bits` as one operand decides the result, whatever number the other is.
fn absorbs(op: BinaryOp, dtype: DType, bits: u64) -> bool {
    let is = |value: f64| dtype.is_float() && num::decode(dtype, bits) == value;
    match op {
        BinaryOp::Mul | BinaryOp::MulHi => bits == 0 || is(0.0),
        BinaryOp::Add | BinaryOp::Sub => is(f64::INFINITY) || is(f64::NEG_INFINITY),
        BinaryOp::Max => is(f64::INFINITY),
        BinaryOp::Min => is(f64::NEG_INFINITY),
        _ => false,
    }
}

/// The marks of `op` of two values.
pub(crate) fn binary(op: BinaryOp, dtype: DType, [a, b]: [u64; 2], marks: [u64; 2]) -> u64 {
    use BinaryOp::*;
    let [of_a, of_b] = marks.map(u64::to_le_bytes);
    match (op, marks) {
        (_, [0, 0]) => 0,
        (And | Or | Xor, _) => {
            let ones = if dtype == DType::Bool { 1 } else { u8::MAX };
            let decides = |byte: u8| (op, byte) == (And, 0) || (op, byte) == (Or, ones);
            u64::from_le_bytes(std::array::from_fn(|at| match (of_a[at], of_b[at]) {
                (0, _) if decides(a.to_le_bytes()[at]) => 0,
                (_, 0) if decides(b.to_le_bytes()[at]) => 0,
                (of_a, of_b) => of_a.max(of_b),
            }))
        }
        (Shl | Shr, [_, 0]) => {
            let bits = u64::from_le_bytes(of_a.map(|mark| if mark == 0 { 0 } else { u8::MAX }));
            let moved = eval::binary(op, dtype, num::wrap(dtype, bits), b).unwrap_or(0);
            let marked = moved.to_le_bytes().map(|byte| if byte == 0 { 0 } else { u8::MAX });
            u64::from_le_bytes(marked) & spread(dtype, marks[0])
        }
        (_, [0, _]) if absorbs(op, dtype, a) => 0,
        (_, [_, 0]) if absorbs(op, dtype, b) => 0,
        _ => spread(dtype, marks[0].max(marks[1])),
    }
}

/// What an op does with marks.
pub(crate) enum Flow {
    Nothing,
    /// A register takes these marks.
    Into(Reg, u64),
    /// This marked register steers the op.
    Steers(Sink, Reg),
}

/// What the op at `pc` is about to do with marks, given each register's value and marks.
#[inline]
pub(crate) fn flow(
    ops: &[Op],
    pc: usize,
    value: impl Fn(Reg) -> u64,
    marks: impl Fn(Reg) -> u64,
) -> Flow {
    let both = |op, dtype, a, b| binary(op, dtype, [value(a), value(b)], [marks(a), marks(b)]);
    let chosen = |condition, side| match marks(condition) {
        0 => marks(side),
        undecided => spread(DType::U64, undecided),
    };
    let element = |first: Reg, index, len| Trap::element(value(index), len).map(|at| first + at);
    match ops[pc] {
        Op::Move { dst, a } => Flow::Into(dst, marks(a)),
        Op::Bitcast { to, dst, a } => Flow::Into(dst, marks(a) & bytes_of(to)),
        Op::Cast { from, to, dst, a } if from.is_integer() && to.is_integer() => {
            Flow::Into(dst, marks(a) & bytes_of(to))
        }
        Op::Cast { to: dtype, dst, a, .. } | Op::Unary { dtype, dst, a, .. } => {
            Flow::Into(dst, spread(dtype, marks(a)))
        }
        Op::Binary { op, dtype, dst, a, b } => Flow::Into(dst, both(op, dtype, a, b)),
        Op::Compare { dst, a, b, .. } => {
            Flow::Into(dst, spread(DType::Bool, marks(a).max(marks(b))))
        }
        Op::Fma { dtype, dst, a, b, c } => {
            Flow::Into(dst, spread(dtype, both(BinaryOp::Mul, dtype, a, b).max(marks(c))))
        }
        Op::Select { dst, condition, then, otherwise } => {
            Flow::Into(dst, chosen(condition, if value(condition) != 0 { then } else { otherwise }))
        }
        Op::Chosen { dst, condition, a } => Flow::Into(dst, chosen(condition, a)),
        Op::GetElement { index, .. } | Op::SetElement { index, .. } if marks(index) != 0 => {
            Flow::Steers(Sink::Address, index)
        }
        Op::GetElement { dst, first, len, index } => {
            element(first, index, len).map_or(Flow::Nothing, |from| Flow::Into(dst, marks(from)))
        }
        Op::SetElement { first, len, index, a } => {
            element(first, index, len).map_or(Flow::Nothing, |to| Flow::Into(to, marks(a)))
        }
        Op::JumpUnless { condition, by } if marks(condition) != 0 => {
            // The jump of a select lands behind its first side's result, and the jump after that.
            match ops[(pc + by as usize).saturating_sub(1)] {
                Op::Chosen { condition: own, .. } if own == condition => Flow::Nothing,
                _ => Flow::Steers(Sink::Branch, condition),
            }
        }
        Op::LoopNext { counter, step, end, .. } => [counter, step, end]
            .into_iter()
            .find(|&bound| marks(bound) != 0)
            .map_or(Flow::Nothing, |bound| Flow::Steers(Sink::Branch, bound)),
        Op::JumpUnless { .. } | Op::Jump { .. } | Op::Effect(_) => Flow::Nothing,
    }
}
