//! Arithmetic on float lanes. 16-bit lanes are computed in `f32` and rounded once.
//!
//! The functions on `f32` arrays are inlined into the executor's dispatch, where they vectorise.

use tiletime_isa::num::simd::dispatch;
use tiletime_isa::num::{self, Overflow, canonical, math};
use tiletime_isa::simd::{LaneBinary, LaneUnary};
use tiletime_isa::{CompareOp, DType, Rounding, eval};

use super::register::{BYTES, Mask, Vector};

/// The lanes of a register of `f32`.
pub type Singles = [f32; BYTES / 4];
/// The values of a register of 16-bit floats.
pub type Halves = [f32; BYTES / 2];

/// What division, `exp`, `ln` and `sqrt` do with subnormal values.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Subnormals {
    /// As the 910B's instructions do.
    Kept,
    /// To zero, as the 950's register operations do.
    Flushed,
}

impl Subnormals {
    /// The magnitude below which a value counts as zero.
    #[inline(always)]
    fn limit(self, min_normal: f32) -> f32 {
        if self == Subnormals::Flushed { min_normal } else { 0.0 }
    }
}

#[inline(always)]
pub fn singles(vector: &Vector) -> Singles {
    let mut values = [0.0; _];
    values.iter_mut().enumerate().for_each(|(at, value)| *value = vector.lane(at));
    values
}

#[inline(always)]
pub fn from_singles(values: &Singles) -> Vector {
    Vector::from_fn(
        #[inline(always)]
        |at| canonical(values[at]),
    )
}

pub fn halves(dtype: DType, vector: &Vector) -> Halves {
    let mut values = [0.0; _];
    num::decode_slice(dtype, &vector.0, &mut values);
    values
}

/// A register whose lowest lanes are `values`, rounded.
pub fn from_values(dtype: DType, values: &[f32]) -> Vector {
    let mut vector = Vector::ZERO;
    num::encode_slice(dtype, values, &mut vector.0, Rounding::NearestEven, Overflow::Ieee);
    vector
}

/// `op` of each lane.
#[inline(always)]
pub fn unary(op: LaneUnary, dtype: DType, a: &Vector, subnormals: Subnormals) -> Vector {
    if dtype != DType::F32 {
        return unary_halves(op, dtype, a, subnormals.limit(F16_MIN_NORMAL));
    }
    let mut values = singles(a);
    map(op, &mut values, subnormals.limit(f32::MIN_POSITIVE));
    from_singles(&values)
}

/// `op` of each pair of lanes.
#[inline(always)]
pub fn binary(
    op: LaneBinary,
    dtype: DType,
    a: &Vector,
    b: &Vector,
    subnormals: Subnormals,
) -> Vector {
    if dtype != DType::F32 {
        return binary_halves(op, dtype, a, b, subnormals.limit(F16_MIN_NORMAL));
    }
    let mut values = singles(a);
    combine(op, &mut values, &singles(b), subnormals.limit(f32::MIN_POSITIVE));
    from_singles(&values)
}

/// `a * b + c`, rounded once.
#[inline(always)]
pub fn fma(dtype: DType, [a, b, c]: [&Vector; 3]) -> Vector {
    if dtype != DType::F32 {
        return fma_halves(dtype, [a, b, c]);
    }
    Vector::from_fn(
        #[inline(always)]
        |at| canonical(a.lane::<f32>(at).mul_add(b.lane(at), c.lane(at))),
    )
}

/// The lanes that stand in the relation.
pub fn compare(relation: CompareOp, dtype: DType, a: &Vector, b: &Vector) -> Mask {
    Mask::from_vector(&if dtype == DType::F32 {
        super::integer::relate::<f32, u32>(relation, |at| (a.lane(at), b.lane(at)))
    } else {
        let (a, b) = (halves(dtype, a), halves(dtype, b));
        super::integer::relate::<f32, u16>(relation, |at| (a[at], b[at]))
    })
}

/// Each lane rounded to a whole number.
pub fn round(rounding: Rounding, dtype: DType, a: &Vector) -> Vector {
    // From here on every `f32` is whole.
    const WHOLE: f32 = (1 << 23) as f32;
    let mut values = [0.0; BYTES / 2];
    let values = &mut values[..BYTES * 8 / dtype.bits() as usize];
    num::decode_slice(dtype, &a.0, values);
    for value in values.iter_mut().filter(|value| value.abs() < WHOLE) {
        let whole = num::encode(DType::I32, f64::from(*value), rounding, Overflow::Saturate);
        *value = (whole as i32 as f32).copysign(*value);
    }
    from_values(dtype, values)
}

/// The smallest normal `f16`. No operation that flushes takes `bf16`.
const F16_MIN_NORMAL: f32 = 1.0 / (1 << 14) as f32;

#[inline(never)]
fn unary_halves(op: LaneUnary, dtype: DType, a: &Vector, min_normal: f32) -> Vector {
    let mut values = halves(dtype, a);
    dispatch(
        #[inline(always)]
        || map(op, &mut values, min_normal),
    );
    from_values(dtype, &values)
}

#[inline(never)]
fn binary_halves(op: LaneBinary, dtype: DType, a: &Vector, b: &Vector, min_normal: f32) -> Vector {
    let (mut values, b) = (halves(dtype, a), halves(dtype, b));
    dispatch(
        #[inline(always)]
        || combine(op, &mut values, &b, min_normal),
    );
    from_values(dtype, &values)
}

#[inline(never)]
fn fma_halves(dtype: DType, operands: [&Vector; 3]) -> Vector {
    let [mut sums, b, c] = operands.map(|operand| halves(dtype, operand));
    dispatch(
        #[inline(always)]
        || (0..sums.len()).for_each(|at| sums[at] = sums[at].mul_add(b[at], c[at])),
    );
    let mut result = from_values(dtype, &sums);
    // Rounding twice errs only where the first rounding lands on a tie of the second.
    let may_be_tie = |sum: f32| sum.to_bits() & 0xFFF == 0 && sum != 0.0;
    for at in (0..sums.len()).filter(|&at| may_be_tie(sums[at])) {
        let [a, b, c] = operands.map(|operand| num::load(dtype, &operand.0, at));
        num::store(dtype, &mut result.0, at, eval::fma(dtype, a, b, c));
    }
    result
}

#[inline(always)]
fn flushed(value: f32, min_normal: f32) -> f32 {
    if value.abs() < min_normal { 0.0_f32.copysign(value) } else { value }
}

#[inline(always)]
fn maximum(a: f32, b: f32) -> f32 {
    let if_equal = f32::from_bits(a.to_bits() & b.to_bits());
    let larger = if a > b || a.is_nan() { a } else { b };
    if a == b { if_equal } else { larger }
}

#[inline(always)]
fn map<const N: usize>(op: LaneUnary, values: &mut [f32; N], min_normal: f32) {
    macro_rules! each {
        (|$a:ident| $result:expr) => {
            for value in values.iter_mut() {
                let $a = *value;
                *value = $result;
            }
        };
    }
    match op {
        LaneUnary::Abs => each!(|a| a.abs()),
        LaneUnary::Neg => each!(|a| -a),
        LaneUnary::Relu => each!(|a| maximum(a, 0.0)),
        LaneUnary::Sqrt => each!(|a| flushed(a, min_normal).sqrt()),
        LaneUnary::Exp => {
            math::exp_slice(values);
            each!(|a| flushed(a, min_normal));
        }
        LaneUnary::Ln => {
            each!(|a| flushed(a, min_normal));
            math::ln_slice(values);
        }
        LaneUnary::Not => unreachable!("logic does not see floats"),
    }
}

#[inline(always)]
fn combine<const N: usize>(op: LaneBinary, values: &mut [f32; N], b: &[f32; N], min_normal: f32) {
    use LaneBinary::*;
    macro_rules! each {
        (|$a:ident, $b:ident| $result:expr) => {
            for at in 0..N {
                let ($a, $b) = (values[at], b[at]);
                values[at] = $result;
            }
        };
    }
    match op {
        Add => each!(|a, b| a + b),
        Sub => each!(|a, b| a - b),
        Mul => each!(|a, b| a * b),
        Div => each!(|a, b| flushed(flushed(a, min_normal) / flushed(b, min_normal), min_normal)),
        Max => each!(|a, b| maximum(a, b)),
        Min => each!(|a, b| -maximum(-a, -b)),
        AbsDiff => each!(|a, b| (a - b).abs()),
        Prelu => each!(|a, b| if a > 0.0 { a } else { a * b }),
        ExpDiff => {
            each!(|a, b| a - b);
            map(LaneUnary::Exp, values, min_normal);
        }
        And | Or | Xor | Shl | Shr => unreachable!("logic does not see floats"),
    }
}
