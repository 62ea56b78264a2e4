//! Arithmetic on many elements at once, which every family's vector and matrix units share, and the
//! rules by which undefined data passes through it. Nothing here knows of memories, time or findings.

pub mod convert;
pub mod elements;
pub mod float;
pub mod integer;
pub mod kernel;
pub mod product;
pub mod reduce;
pub mod register;
pub mod slots;
pub mod taint;

use tiletime_isa::num::{self, Overflow};
use tiletime_isa::simd::{LaneBinary, LaneUnary};
use tiletime_isa::{CompareOp, DType, Rounding};

use self::float::Subnormals;
use self::register::{Mask, Vector};

/// Runs `$body` with `$name` a constant for each of the usual cases, so that its loops are compiled for
/// that case alone.
macro_rules! specialised {
    ($name:ident in $kind:ident [$($usual:ident)*] => $body:expr) => {
        match $name {
            $($kind::$usual => { let $name = $kind::$usual; $body })*
            #[allow(unreachable_patterns, reason = "some lists are complete")]
            _ => $body,
        }
    };
}
pub(crate) use specialised;

/// The bytes of a lane.
#[inline(always)]
pub fn width(dtype: DType) -> usize {
    dtype.bits().div_ceil(8) as usize
}

/// Copies a row of a tensor. For more than 2 KiB, glibc uses a string instruction that AMD's cores run several times
/// slower when the two addresses are aligned differently, as an array's and a buffer's often are.
#[inline]
pub fn copy_bytes(to: &mut [u8], from: &[u8]) {
    to.chunks_mut(2048).zip(from.chunks(2048)).for_each(|(to, from)| to.copy_from_slice(from));
}

/// Calls `copy` with `len`, as a constant if it is that of an element or a short row: a call of `memcpy` would take longer.
#[inline(always)]
pub fn with_constant_length(len: usize, copy: impl FnOnce(usize)) {
    match len {
        2 => copy(2),
        4 => copy(4),
        8 => copy(8),
        16 => copy(16),
        32 => copy(32),
        64 => copy(64),
        _ => copy(len),
    }
}

/// What an atomic update makes of two elements. A NaN wins a maximum or minimum, and +0 is above -0.
pub fn combine(op: tiletime_isa::BinaryOp, dtype: DType, old: u64, new: u64) -> u64 {
    use tiletime_isa::BinaryOp::{Max, Min};
    if !dtype.is_float() || !matches!(op, Max | Min) {
        return tiletime_isa::eval::binary(op, dtype, old, new).unwrap_or(old);
    }
    let [a, b] = [old, new].map(|bits| num::decode(dtype, bits));
    if a.is_nan() || b.is_nan() {
        return constant(dtype, f64::NAN);
    }
    if a.total_cmp(&b).is_lt() == (op == Max) { new } else { old }
}

/// The bits of `value` as a lane. An infinity becomes the end of an integer type's range.
pub fn constant(dtype: DType, value: f64) -> u64 {
    num::encode(dtype, value, Rounding::NearestEven, Overflow::Ieee)
}

#[inline(always)]
pub fn unary(op: LaneUnary, dtype: DType, a: &Vector) -> Vector {
    unary_with(Subnormals::Flushed, op, dtype, a)
}

#[inline(always)]
pub fn unary_with(subnormals: Subnormals, op: LaneUnary, dtype: DType, a: &Vector) -> Vector {
    if dtype.is_float() && op != LaneUnary::Not {
        float::unary(op, dtype, a, subnormals)
    } else {
        integer::unary(op, dtype, a)
    }
}

/// Whether it works on bits, whatever the type of its lanes.
#[inline(always)]
pub fn is_logic(op: LaneBinary) -> bool {
    matches!(op, LaneBinary::And | LaneBinary::Or | LaneBinary::Xor)
}

#[inline(always)]
pub fn binary(op: LaneBinary, dtype: DType, a: &Vector, b: &Vector) -> Vector {
    binary_with(Subnormals::Flushed, op, dtype, a, b)
}

#[inline(always)]
pub fn binary_with(
    subnormals: Subnormals,
    op: LaneBinary,
    dtype: DType,
    a: &Vector,
    b: &Vector,
) -> Vector {
    if dtype.is_float() && !is_logic(op) {
        float::binary(op, dtype, a, b, subnormals)
    } else {
        integer::binary(op, dtype, a, b)
    }
}

#[inline(always)]
pub fn fma(dtype: DType, operands: [&Vector; 3]) -> Vector {
    if dtype.is_float() { float::fma(dtype, operands) } else { integer::fma(dtype, operands) }
}

#[inline(always)]
pub fn compare(relation: CompareOp, dtype: DType, a: &Vector, b: &Vector) -> Mask {
    if dtype.is_float() {
        float::compare(relation, dtype, a, b)
    } else {
        integer::compare(relation, dtype, a, b)
    }
}
