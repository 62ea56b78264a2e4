//! How marks pass through operations on whole registers, which both kinds of vector unit share. The
//! marks of a register are a [`Vector`] with a [`Mark`] for each byte.

use tiletime_isa::num::Overflow;
use tiletime_isa::simd::{Conversion, LaneBinary};
use tiletime_isa::{BinaryOp, DType, Rounding, num};

use super::{Mark, rules};
use crate::vector::simd::lanes::width;
use crate::vector::simd::register::{BYTES, Mask, Vector};

/// One mark that stands for several.
#[inline]
pub(crate) fn any(marks: &[Mark]) -> Mark {
    marks.iter().fold(0, |any, &mark| any.max(mark))
}

/// Marks the whole of each element of `width` bytes of which a part is marked.
pub(crate) fn spread_over(marks: &mut [Mark], width: usize) {
    fn of_width<const WIDTH: usize>(marks: &mut [Mark]) {
        marks.as_chunks_mut::<WIDTH>().0.iter_mut().for_each(|lane| *lane = [any(lane); WIDTH]);
    }
    match width {
        1 => {}
        2 => of_width::<2>(marks),
        4 => of_width::<4>(marks),
        _ => of_width::<8>(marks),
    }
}

/// The marks of a function of each lane.
pub(crate) fn unary(dtype: DType, mut marks: Vector) -> Vector {
    spread_over(&mut marks.0, width(dtype));
    marks
}

/// The marks of bytes that depend on the same bytes of both.
pub(crate) fn either(a: &Vector, b: &Vector) -> Vector {
    a.zip(b, Mark::max)
}

/// A bit for each marked byte.
pub(crate) fn marked(marks: &Vector) -> Mask {
    Mask::from_vector(&Vector(marks.0.map(|mark| mark.min(1))))
}

/// `mark` on the chosen bytes.
pub(crate) fn marking(bytes: Mask, mark: Mark) -> Vector {
    Vector([mark; BYTES]).blend(&Vector::ZERO, bytes)
}

pub(crate) fn binary(
    op: LaneBinary,
    dtype: DType,
    values: [&Vector; 2],
    marks: [&Vector; 2],
) -> Vector {
    let mut result = unary(dtype, either(marks[0], marks[1]));
    let (op, dtype) = match op {
        LaneBinary::Add | LaneBinary::Sub | LaneBinary::ExpDiff => (BinaryOp::Add, dtype),
        LaneBinary::Mul => (BinaryOp::Mul, dtype),
        LaneBinary::Max => (BinaryOp::Max, dtype),
        LaneBinary::Min => (BinaryOp::Min, dtype),
        LaneBinary::And => (BinaryOp::And, dtype.unsigned()),
        LaneBinary::Or => (BinaryOp::Or, dtype.unsigned()),
        LaneBinary::Xor => (BinaryOp::Xor, dtype.unsigned()),
        LaneBinary::Shl => (BinaryOp::Shl, dtype),
        LaneBinary::Shr => (BinaryOp::Shr, dtype),
        LaneBinary::Div | LaneBinary::AbsDiff | LaneBinary::Prelu => return result,
    };
    // Where both operands are wholly marked, so is the result.
    let doubtful = marked(&result) & !(marked(marks[0]) & marked(marks[1]));
    for (start, len) in doubtful.runs() {
        for lane in start / width(dtype)..(start + len).div_ceil(width(dtype)) {
            let values = values.map(|values| num::load(dtype, &values.0, lane));
            let marks = marks.map(|marks| num::load(dtype.unsigned(), &marks.0, lane));
            num::store(dtype, &mut result.0, lane, rules::binary(op, dtype, values, marks));
        }
    }
    result
}

/// The marks of `a * b + c`, given the values of the two factors.
pub(crate) fn fma(dtype: DType, factors: [&Vector; 2], [a, b, c]: [&Vector; 3]) -> Vector {
    unary(dtype, either(&binary(LaneBinary::Mul, dtype, factors, [a, b]), c))
}

/// The marks of a fold of each `group` bytes into `width`, packed into the low end.
pub(crate) fn fold(marks: &Vector, group: usize, width: usize) -> Vector {
    let mut folded = Vector::ZERO;
    for (result, group) in folded.0.chunks_mut(width).zip(marks.0.chunks(group)) {
        result.fill(any(group));
    }
    folded
}

/// The integer type of the same width, whose lanes can stand for marks.
pub(crate) fn carrier(dtype: DType) -> DType {
    if dtype.bits() == 4 { DType::I4 } else { dtype.unsigned() }
}

/// The marks of a conversion. `convert` moves the lanes, between the integer types that it is given.
pub(crate) fn convert(
    (from, to, part): (DType, DType, u8),
    marks: &Vector,
    convert: impl FnOnce(Conversion, DType, &Vector) -> Vector,
) -> Vector {
    let one = |dtype: DType| if dtype.bits() == 4 { 0x11 } else { 1 };
    let ones =
        Vector::splat(one(from), width(from)).blend(&Vector::ZERO, marked(&unary(from, *marks)));
    let (rounding, overflow) = (Rounding::NearestEven, Overflow::Saturate);
    let moved =
        convert(Conversion { to: carrier(to), rounding, overflow, part }, carrier(from), &ones);
    // A byte of two 4-bit values counts as defined if either is.
    let mark = any(&marks.0);
    unary(to, Vector(moved.0.map(|byte| if u64::from(byte) == one(to) { mark } else { 0 })))
}
