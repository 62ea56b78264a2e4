//! Arithmetic on float lanes. 16-bit lanes are computed in `f32` and rounded once.

use tiletime_isa::num::simd::dispatch;
use tiletime_isa::num::{self, Overflow, canonical};
use tiletime_isa::simd::{LaneBinary, LaneUnary};
use tiletime_isa::{CompareOp, DType, Rounding, eval};

use super::integer::relate;
use super::kernel::{combine, map};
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
    combine(op, &mut values, singles(b).iter().copied(), subnormals.limit(f32::MIN_POSITIVE));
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
    if dtype == DType::F32 {
        return relate::<f32, 4>(
            relation,
            #[inline(always)]
            |at| (a.lane(at), b.lane(at)),
        );
    }
    let (a, b) = (halves(dtype, a), halves(dtype, b));
    relate::<f32, 2>(
        relation,
        #[inline(always)]
        |at| (a[at], b[at]),
    )
}

/// Each lane rounded to a whole number.
pub fn round(rounding: Rounding, dtype: DType, a: &Vector) -> Vector {
    let mut values = [0.0; BYTES / 2];
    let values = &mut values[..BYTES * 8 / dtype.bits() as usize];
    num::decode_slice(dtype, &a.0, values);
    num::round_slice(values, rounding);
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
        || combine(op, &mut values, b.iter().copied(), min_normal),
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
