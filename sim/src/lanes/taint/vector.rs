//! How taints pass through operations on whole registers, which both kinds of vector unit share. The
//! taints of a register are a [`Vector`] with a [`Taint`] for each byte.

use tiletime_isa::num::Overflow;
use tiletime_isa::simd::{Conversion, LaneBinary};
use tiletime_isa::{BinaryOp, DType, Rounding, num};

use super::Taint;
use crate::lanes::register::{BYTES, Mask, Vector};
use crate::lanes::width;

/// One taint that stands for several.
#[inline]
pub(crate) fn any(taints: &[Taint]) -> Taint {
    taints.iter().fold(0, |any, &taint| any.max(taint))
}

/// Taints the whole of each element of `width` bytes of which a part is tainted.
pub(crate) fn spread_over(taints: &mut [Taint], width: usize) {
    fn of_width<const WIDTH: usize>(taints: &mut [Taint]) {
        taints.as_chunks_mut::<WIDTH>().0.iter_mut().for_each(|lane| *lane = [any(lane); WIDTH]);
    }
    match width {
        1 => {}
        2 => of_width::<2>(taints),
        4 => of_width::<4>(taints),
        _ => of_width::<8>(taints),
    }
}

/// The taints of a function of each lane.
pub(crate) fn unary(dtype: DType, mut taints: Vector) -> Vector {
    spread_over(&mut taints.0, width(dtype));
    taints
}

/// The taints of bytes that depend on the same bytes of both.
pub(crate) fn either(a: &Vector, b: &Vector) -> Vector {
    a.zip(b, Taint::max)
}

/// A bit for each tainted byte.
pub(crate) fn tainted(taints: &Vector) -> Mask {
    Mask::from_vector(&Vector(taints.0.map(|taint| taint.min(1))))
}

/// `taint` on the chosen bytes.
pub(crate) fn tainting(bytes: Mask, taint: Taint) -> Vector {
    Vector([taint; BYTES]).blend(&Vector::ZERO, bytes)
}

pub(crate) fn binary(
    op: LaneBinary,
    dtype: DType,
    values: [&Vector; 2],
    taints: [&Vector; 2],
) -> Vector {
    let mut result = unary(dtype, either(taints[0], taints[1]));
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
    // Where both operands are wholly tainted, so is the result.
    let doubtful = tainted(&result) & !(tainted(taints[0]) & tainted(taints[1]));
    for (start, len) in doubtful.runs() {
        for lane in start / width(dtype)..(start + len).div_ceil(width(dtype)) {
            let values = values.map(|values| num::load(dtype, &values.0, lane));
            let taints = taints.map(|taints| num::load(dtype.unsigned(), &taints.0, lane));
            num::store(dtype, &mut result.0, lane, super::binary(op, dtype, values, taints));
        }
    }
    result
}

/// The taints of `op` of a value and itself, where the two cancel. Kernels clear memory that way.
pub(crate) fn cancelled(op: LaneBinary, dtype: DType, taints: &Vector) -> Option<Vector> {
    match op {
        LaneBinary::Xor => Some(Vector::ZERO),
        LaneBinary::Sub => Some(Vector(unary(dtype, *taints).0.map(|it| super::masked(dtype, it)))),
        _ => None,
    }
}

/// The taints of `a * b + c`, given the values of the two factors.
pub(crate) fn fma(dtype: DType, factors: [&Vector; 2], [a, b, c]: [&Vector; 3]) -> Vector {
    unary(dtype, either(&binary(LaneBinary::Mul, dtype, factors, [a, b]), c))
}

/// The taints of a fold of each `group` bytes into `width`, packed into the low end.
pub(crate) fn fold(taints: &Vector, group: usize, width: usize) -> Vector {
    let mut folded = Vector::ZERO;
    for (result, group) in folded.0.chunks_mut(width).zip(taints.0.chunks(group)) {
        result.fill(any(group));
    }
    folded
}

/// The integer type of the same width, whose lanes can stand for taints.
pub(crate) fn carrier(dtype: DType) -> DType {
    if dtype.bits() == 4 { DType::I4 } else { dtype.unsigned() }
}

/// The taints of a conversion. `convert` moves the lanes, between the integer types that it is given.
pub(crate) fn convert(
    (from, to, part): (DType, DType, u8),
    taints: &Vector,
    convert: impl FnOnce(Conversion, DType, &Vector) -> Vector,
) -> Vector {
    let one = |dtype: DType| if dtype.bits() == 4 { 0x11 } else { 1 };
    let ones =
        Vector::splat(one(from), width(from)).blend(&Vector::ZERO, tainted(&unary(from, *taints)));
    let (rounding, overflow) = (Rounding::NearestEven, Overflow::Saturate);
    let moved =
        convert(Conversion { to: carrier(to), rounding, overflow, part }, carrier(from), &ones);
    // A byte of two 4-bit values counts as defined if either is.
    let taint = any(&taints.0);
    unary(to, Vector(moved.0.map(|byte| if u64::from(byte) == one(to) { taint } else { 0 })))
}
