//! The one implementation of the scalar operators, on the 64-bit form that [`num`] describes.
//!
//! Every operator is defined on every type: bit operators see a float's bits, and a float function of an integer
//! is computed in `f64` and cast back. Floats are computed in `f64`, which is wide enough that rounding the sum,
//! product, quotient or root again gives the correctly rounded result of every narrower format.

use std::cmp::Ordering;

use crate::num::{self, Overflow, math, simd, wrap};
use crate::{BinaryOp, CompareOp, DType, Rounding, UnaryOp};

/// `op` of `a`.
#[inline]
pub fn unary(op: UnaryOp, dtype: DType, a: u64) -> u64 {
    use UnaryOp::*;
    let unused = u64::BITS - dtype.bits();
    match op {
        Not if dtype == DType::Bool => u64::from(a == 0),
        Not => wrap(dtype, !a),
        Popcount => wrap(dtype, (a << unused).count_ones().into()),
        Clz => wrap(dtype, (a << unused).leading_zeros().min(dtype.bits()).into()),
        Ctz => wrap(dtype, a.trailing_zeros().min(dtype.bits()).into()),
        _ if dtype.is_float() => rounded(dtype, float_unary(op, dtype, num::decode(dtype, a))),
        Neg => wrap(dtype, a.wrapping_neg()),
        Abs if is_negative(dtype, a) => wrap(dtype, a.wrapping_neg()),
        Abs | Floor | Ceil | Trunc | Round | Rint => a,
        _ => from_f64(dtype, float_unary(op, DType::F64, num::decode(dtype, a))),
    }
}

/// `op` of `a` and `b`, or `None` for an integer division by zero.
#[inline(always)]
pub fn binary(op: BinaryOp, dtype: DType, a: u64, b: u64) -> Option<u64> {
    use BinaryOp::*;
    let signed = dtype.is_signed_integer();
    let in_width = b < dtype.bits().into();
    let bits = match op {
        And => a & b,
        Or => a | b,
        Xor => a ^ b,
        Shl if in_width => a << b,
        Shr if signed => (a as i64 >> b.min(63)) as u64,
        Shr if in_width => a >> b,
        Shl | Shr => 0,
        MulHi if signed => ((i128::from(a as i64) * i128::from(b as i64)) >> dtype.bits()) as u64,
        MulHi => ((u128::from(a) * u128::from(b)) >> dtype.bits()) as u64,
        _ if dtype.is_float() => {
            rounded(dtype, float_binary(op, num::decode(dtype, a), num::decode(dtype, b)))
        }
        Add => a.wrapping_add(b),
        Sub => a.wrapping_sub(b),
        Mul => a.wrapping_mul(b),
        Div | Rem | FloorDiv | FloorMod if b == 0 => return None,
        Div | FloorDiv if !signed => a / b,
        Rem | FloorMod if !signed => a % b,
        Div => (a as i64).wrapping_div(b as i64) as u64,
        Rem => (a as i64).wrapping_rem(b as i64) as u64,
        FloorDiv => floor_div_mod(a as i64, b as i64).0 as u64,
        FloorMod => floor_div_mod(a as i64, b as i64).1 as u64,
        Min | Max if integer_order(dtype, a, b).is_lt() == (op == Min) => a,
        Min | Max => b,
        Pow => integer_power(a, b, is_negative(dtype, b))?,
        CopySign if is_negative(dtype, a) == is_negative(dtype, b) => a,
        CopySign => a.wrapping_neg(),
        Atan2 => from_f64(dtype, float_binary(op, num::decode(dtype, a), num::decode(dtype, b))),
    };
    Some(wrap(dtype, bits))
}

/// Whether `a` and `b` stand in the relation `op`.
#[inline]
pub fn compare(op: CompareOp, dtype: DType, a: u64, b: u64) -> bool {
    let order = if dtype.is_float() {
        num::decode(dtype, a).partial_cmp(&num::decode(dtype, b))
    } else {
        Some(integer_order(dtype, a, b))
    };
    order.map_or(op == CompareOp::Ne, |order| match op {
        CompareOp::Eq => order.is_eq(),
        CompareOp::Ne => order.is_ne(),
        CompareOp::Lt => order.is_lt(),
        CompareOp::Le => order.is_le(),
        CompareOp::Gt => order.is_gt(),
        CompareOp::Ge => order.is_ge(),
    })
}

/// Converts as C does: an integer wraps, a float truncates toward an integer and saturates (NaN
/// gives 0), anything rounds to the nearest even float, and everything but zero is true.
#[inline]
pub fn cast(from: DType, to: DType, a: u64) -> u64 {
    use DType::*;
    match (from, to) {
        (_, Bool) if !from.is_float() => u64::from(a != 0),
        _ if !from.is_float() && !to.is_float() => wrap(to, a),
        _ if from == to => a,
        (I32 | I64, F32) => (a as i64 as f32).to_bits().into(),
        (F32, I32) => f32::from_bits(a as u32) as i32 as u64,
        (F32, I64) => f32::from_bits(a as u32) as i64 as u64,
        _ if to.is_integer() => num::convert(from, to, a, Rounding::TowardZero, Overflow::Saturate),
        _ => num::convert(from, to, a, Rounding::NearestEven, Overflow::Ieee),
    }
}

/// `a * b + c`, rounded once.
#[inline]
pub fn fma(dtype: DType, a: u64, b: u64, c: u64) -> u64 {
    if !dtype.is_float() {
        return wrap(dtype, a.wrapping_mul(b).wrapping_add(c));
    }
    let (a, b, c) = (num::decode(dtype, a), num::decode(dtype, b), num::decode(dtype, c));
    let sum = match dtype {
        DType::F64 => simd::dispatch(
            #[inline(always)]
            || a.mul_add(b, c),
        ),
        // The product of two narrower floats is exact.
        _ => sum_rounded_to_odd(a * b, c),
    };
    rounded(dtype, sum)
}

/// A sum that a second rounding, to a narrower format, leaves correctly rounded.
#[inline]
fn sum_rounded_to_odd(a: f64, b: f64) -> f64 {
    let sum = a + b;
    let b_part = sum - a;
    let error = (a - (sum - b_part)) + (b - b_part);
    match error.partial_cmp(&0.0) {
        Some(Ordering::Greater) if sum.to_bits() & 1 == 0 => sum.next_up(),
        Some(Ordering::Less) if sum.to_bits() & 1 == 0 => sum.next_down(),
        _ => sum,
    }
}

#[inline(always)]
fn rounded(dtype: DType, value: f64) -> u64 {
    num::encode(dtype, value, Rounding::NearestEven, Overflow::Ieee)
}

fn from_f64(dtype: DType, value: f64) -> u64 {
    cast(DType::F64, dtype, value.to_bits())
}

#[inline(always)]
fn is_negative(dtype: DType, a: u64) -> bool {
    dtype.is_signed_integer() && (a as i64) < 0
}

#[inline(always)]
fn integer_order(dtype: DType, a: u64, b: u64) -> Ordering {
    if dtype == DType::U64 { a.cmp(&b) } else { (a as i64).cmp(&(b as i64)) }
}

#[inline(always)]
fn floor_div_mod(a: i64, b: i64) -> (i64, i64) {
    let (quotient, rest) = (a.wrapping_div(b), a.wrapping_rem(b));
    if rest != 0 && (rest < 0) != (b < 0) { (quotient - 1, rest + b) } else { (quotient, rest) }
}

/// A wrapping power. A negative exponent divides, and so truncates.
fn integer_power(base: u64, exponent: u64, reciprocal: bool) -> Option<u64> {
    if reciprocal && (base as i64).unsigned_abs() != 1 {
        return (base != 0).then_some(0);
    }
    Some((0..u64::BITS - exponent.leading_zeros()).rev().fold(1, |power: u64, bit| {
        power.wrapping_mul(power).wrapping_mul(if exponent >> bit & 1 == 1 { base } else { 1 })
    }))
}

#[inline]
fn float_unary(op: UnaryOp, dtype: DType, x: f64) -> f64 {
    use UnaryOp::*;
    match op {
        Neg => -x,
        Abs => x.abs(),
        Floor => libm::floor(x),
        Ceil => libm::ceil(x),
        Trunc => libm::trunc(x),
        Round => libm::round(x),
        Rint => libm::rint(x),
        Sqrt => x.sqrt(),
        Rsqrt => 1.0 / x.sqrt(),
        // The vector unit's routines, so that scalar and vector code agree.
        Exp if dtype != DType::F64 => math::exp(x as f32).into(),
        Ln if dtype != DType::F64 => math::ln(x as f32).into(),
        Exp => libm::exp(x),
        Ln => libm::log(x),
        Exp2 => libm::exp2(x),
        Exp10 => libm::exp10(x),
        Expm1 => libm::expm1(x),
        Log2 => libm::log2(x),
        Log10 => libm::log10(x),
        Log1p => libm::log1p(x),
        Sin => libm::sin(x),
        Cos => libm::cos(x),
        Tan => libm::tan(x),
        Asin => libm::asin(x),
        Acos => libm::acos(x),
        Atan => libm::atan(x),
        Sinh => libm::sinh(x),
        Cosh => libm::cosh(x),
        Tanh => libm::tanh(x),
        Asinh => libm::asinh(x),
        Acosh => libm::acosh(x),
        Atanh => libm::atanh(x),
        Erf => libm::erf(x),
        Not | Popcount | Clz | Ctz => unreachable!("`{op}` works on bits"),
    }
}

#[inline]
fn float_binary(op: BinaryOp, a: f64, b: f64) -> f64 {
    use BinaryOp::*;
    match op {
        Add => a + b,
        Sub => a - b,
        Mul => a * b,
        Div => a / b,
        Rem => libm::fmod(a, b),
        FloorDiv => libm::floor(a / b),
        FloorMod => match libm::fmod(a, b) {
            0.0 => 0.0_f64.copysign(b),
            rest if (rest < 0.0) != (b < 0.0) => rest + b,
            rest => rest,
        },
        // The total order puts -0 below +0, which `f64::min` leaves to the host.
        Min | Max if b.is_nan() || (!a.is_nan() && a.total_cmp(&b).is_lt() == (op == Min)) => a,
        Min | Max => b,
        Pow => libm::pow(a, b),
        Atan2 => libm::atan2(a, b),
        CopySign => a.copysign(b),
        And | Or | Xor | Shl | Shr | MulHi => unreachable!("`{op}` works on bits"),
    }
}

#[cfg(test)]
mod tests {
    use DType::*;

    use super::*;

    fn int(op: BinaryOp, dtype: DType, a: i64, b: i64) -> Option<i64> {
        binary(op, dtype, a as u64, b as u64).map(|bits| bits as i64)
    }

    fn bits(value: f32) -> u64 {
        value.to_bits().into()
    }

    #[test]
    fn byte_arithmetic_matches_rust_on_every_pair() {
        use BinaryOp::*;
        for (a, b) in (i8::MIN..=i8::MAX).flat_map(|a| (i8::MIN..=i8::MAX).map(move |b| (a, b))) {
            let floor = (b != 0).then(|| (f64::from(a) / f64::from(b)).floor() as i32 as i8);
            for (op, expected) in [
                (Add, Some(a.wrapping_add(b))),
                (Sub, Some(a.wrapping_sub(b))),
                (Mul, Some(a.wrapping_mul(b))),
                (Div, (b != 0).then(|| a.wrapping_div(b))),
                (Rem, (b != 0).then(|| a.wrapping_rem(b))),
                (FloorDiv, floor),
                (FloorMod, floor.map(|quotient| a.wrapping_sub(quotient.wrapping_mul(b)))),
                (Min, Some(a.min(b))),
                (Max, Some(a.max(b))),
                (Shl, Some(a.unbounded_shl(b as u32))),
                (Shr, Some(a.unbounded_shr(b as u32))),
                (MulHi, Some(((i16::from(a) * i16::from(b)) >> 8) as i8)),
            ] {
                assert_eq!(
                    int(op, I8, a.into(), b.into()),
                    expected.map(i64::from),
                    "{a} {op} {b}"
                );
            }
        }
    }

    #[test]
    fn wide_integers_wrap_and_keep_their_signedness() {
        assert_eq!(int(BinaryOp::FloorDiv, I64, i64::MIN, -1), Some(i64::MIN));
        assert_eq!(int(BinaryOp::Div, U64, -2, 2), Some(i64::MAX));
        assert_eq!(int(BinaryOp::Max, U64, -1, 1), Some(-1));
        assert_eq!(int(BinaryOp::MulHi, U32, 0xFFFF_FFFF, 0xFFFF_FFFF), Some(0xFFFF_FFFE));
        assert_eq!(int(BinaryOp::Pow, I32, -3, 21), Some((-3_i32).wrapping_pow(21).into()));
        assert_eq!(
            [-1, 2, 0].map(|base| int(BinaryOp::Pow, I32, base, -3)),
            [Some(-1), Some(0), None]
        );
        assert_eq!(unary(UnaryOp::Popcount, I16, -1_i64 as u64), 16);
        assert_eq!([UnaryOp::Clz, UnaryOp::Ctz].map(|op| unary(op, U16, 0)), [16, 16]);
        assert_eq!([UnaryOp::Clz, UnaryOp::Ctz].map(|op| unary(op, I32, 8)), [28, 3]);
        assert_eq!([0, 1].map(|a| unary(UnaryOp::Not, Bool, a)), [1, 0]);
    }

    #[test]
    fn nans_and_zeros_have_one_answer() {
        let float = |op, a, b| binary(op, F32, bits(a), bits(b)).unwrap();
        assert_eq!(float(BinaryOp::Sub, f32::INFINITY, f32::INFINITY), 0x7FC0_0000);
        assert_eq!(float(BinaryOp::Min, f32::NAN, 2.0), bits(2.0));
        assert_eq!(float(BinaryOp::Max, 2.0, f32::NAN), bits(2.0));
        assert_eq!(float(BinaryOp::Min, 0.0, -0.0), bits(-0.0));
        assert_eq!(float(BinaryOp::Max, -0.0, 0.0), bits(0.0));
        assert_eq!(float(BinaryOp::FloorMod, -1.0, 4.0), bits(3.0));
        assert!(compare(CompareOp::Ne, F16, 0x7E00, 0x7E00));
        assert!(!compare(CompareOp::Ge, F16, 0x7E00, 0));
        assert!(compare(CompareOp::Eq, F16, 0x8000, 0));
    }

    #[test]
    fn casts_follow_c() {
        assert_eq!(cast(I32, U8, -1_i64 as u64), 255);
        assert_eq!(cast(I32, Bool, 256), 1);
        assert_eq!(cast(F32, Bool, bits(-0.0)), 0);
        assert_eq!(cast(F32, I8, bits(-1.9)) as i64, -1);
        assert_eq!(cast(F32, U16, bits(1e9)), 65535);
        assert_eq!(cast(F32, I32, bits(-1e20)) as i64, i32::MIN.into());
        assert_eq!(cast(F32, I16, bits(f32::NAN)), 0);
        // Through f64 the low bit would be lost, and the tie would go down.
        assert_eq!(cast(U64, F32, (1 << 63) + (1 << 39) + 1), 0x5F00_0001);
    }

    #[test]
    fn fma_rounds_once() {
        // 24929 * 673 = 2^24 + 1 is a tie in f32, which only the tiny addend breaks.
        for c in [1e-30, -1e-30, 0.0] {
            let expected = 24929.0_f32.mul_add(673.0, c);
            assert_eq!(fma(F32, bits(24929.0), bits(673.0), bits(c)), bits(expected));
        }
        // Likewise 7 * 37 = 259 in bf16: down to 258, though the even neighbour is 260.
        assert_eq!(fma(Bf16, 0x40E0, 0x4214, 0x8080), bits(258.0) >> 16);
    }
}
