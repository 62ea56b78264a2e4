//! How undefined data passes through operators.
//!
//! Each byte carries a [`Taint`]. The taints of a scalar are a `u64` with one for each of its bytes,
//! and [`vector`] has the rules for whole registers.

pub mod vector;

use tiletime_isa::{BinaryOp, DType, eval, num};

/// What travels with each byte: 0 if it is defined, or else a number for where it came from.
pub(crate) type Taint = u8;

/// The bit of a taint that says that the value itself is undefined. Without it the taint is *faint*:
/// an undefined float has met a zero factor or an infinite term, which decides the result unless that
/// float is a NaN or an infinity. Of two taints the greater is kept, so a full one outweighs a faint one.
pub(crate) const FULL: Taint = 0x80;

/// The byte that memory and registers hold before they are written. As floats of any width such bytes
/// are neither zero nor extreme: a sum that nothing cleared is visibly wrong, and padding times zero is zero.
pub(crate) const GARBAGE: u8 = 0x42;

/// The taint of a product of undefined data of this type with a defined zero.
#[inline]
pub(crate) fn masked(dtype: DType, taint: Taint) -> Taint {
    // The 4-bit floats have neither NaNs nor infinities.
    if dtype.is_float() && dtype.bits() > 4 { taint & !FULL } else { 0 }
}

/// One taint that stands for those of a value.
#[inline]
pub(crate) fn taint_of(taints: u64) -> Taint {
    if taints == 0 { 0 } else { vector::any(&taints.to_le_bytes()) }
}

/// The bits of the taints that a value of this type has.
pub(crate) fn bytes_of(dtype: DType) -> u64 {
    u64::MAX >> (64 - 8 * dtype.bytes_for(1))
}

/// The taints of a value that is undefined if any part of `taints` is.
#[inline]
pub(crate) fn spread(dtype: DType, taints: u64) -> u64 {
    u64::from_le_bytes([taint_of(taints); 8]) & bytes_of(dtype)
}

/// Whether `bits` as one operand decides the result, whatever finite number the other is.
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

/// The taints of `op` of two values.
pub(crate) fn binary(op: BinaryOp, dtype: DType, [a, b]: [u64; 2], taints: [u64; 2]) -> u64 {
    use BinaryOp::*;
    let [of_a, of_b] = taints.map(u64::to_le_bytes);
    let faint = |taints| spread(dtype, masked(dtype, taint_of(taints)).into());
    match (op, taints) {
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
            let bits = u64::from_le_bytes(of_a.map(|taint| if taint == 0 { 0 } else { u8::MAX }));
            let moved = eval::binary(op, dtype, num::wrap(dtype, bits), b).unwrap_or(0);
            let tainted = moved.to_le_bytes().map(|byte| if byte == 0 { 0 } else { u8::MAX });
            u64::from_le_bytes(tainted) & spread(dtype, taints[0])
        }
        (_, [0, other]) if absorbs(op, dtype, a) => faint(other),
        (_, [other, 0]) if absorbs(op, dtype, b) => faint(other),
        _ => spread(dtype, taint_of(taints[0]).max(taint_of(taints[1])).into()),
    }
}
