//! Arithmetic and logic on integer lanes. Results wrap.

use tiletime_isa::num::simd::dispatch;
use tiletime_isa::simd::{LaneBinary, LaneUnary, Wide};
use tiletime_isa::{CompareOp, DType};

use super::register::{Mask, Vector};

/// Evaluates `$body!(T, U)` with the Rust type of integer lanes and the unsigned one of its width.
macro_rules! with_type {
    ($dtype:expr, $body:ident) => {
        match $dtype {
            DType::I8 => $body!(i8, u8),
            DType::I16 => $body!(i16, u16),
            DType::I32 => $body!(i32, u32),
            DType::I64 => $body!(i64, u64),
            DType::U8 => $body!(u8, u8),
            DType::U16 => $body!(u16, u16),
            DType::U32 => $body!(u32, u32),
            DType::U64 => $body!(u64, u64),
            dtype => unreachable!("{dtype} lanes are not integers"),
        }
    };
}

/// `op` of each lane.
pub fn unary(op: LaneUnary, dtype: DType, a: &Vector) -> Vector {
    match op {
        LaneUnary::Abs => binary(LaneBinary::AbsDiff, dtype, a, &Vector::ZERO),
        LaneUnary::Neg => binary(LaneBinary::Sub, dtype, &Vector::ZERO, a),
        LaneUnary::Relu => binary(LaneBinary::Max, dtype, a, &Vector::ZERO),
        LaneUnary::Not => Vector::from_fn(|at| !a.lane::<u64>(at)),
        LaneUnary::Exp | LaneUnary::Ln | LaneUnary::Sqrt => unreachable!("{op} takes floats"),
    }
}

/// `op` of each pair of lanes. A division by zero gives all ones.
pub fn binary(op: LaneBinary, dtype: DType, a: &Vector, b: &Vector) -> Vector {
    dispatch(
        #[inline(always)]
        || binary_inlined(op, dtype, a, b),
    )
}

/// The same, within its caller's dispatch.
#[inline(always)]
pub fn binary_inlined(op: LaneBinary, dtype: DType, a: &Vector, b: &Vector) -> Vector {
    use LaneBinary::*;
    macro_rules! each {
        ($lane:ty, $unsigned:ty) => {{
            let count = |b: $lane| u64::from(b as $unsigned).min(<$lane>::BITS.into()) as u32;
            match op {
                Add => a.zip(b, <$unsigned>::wrapping_add),
                Sub => a.zip(b, <$unsigned>::wrapping_sub),
                Mul => a.zip(b, <$unsigned>::wrapping_mul),
                Div => a.zip(b, |a: $lane, b| if b == 0 { !0 } else { a.wrapping_div(b) }),
                Max => a.zip(b, <$lane>::max),
                Min => a.zip(b, <$lane>::min),
                AbsDiff => a.zip(b, <$lane>::abs_diff),
                Shl => a.zip(b, |a: $lane, b| a.unbounded_shl(count(b))),
                Shr => a.zip(b, |a: $lane, b| a.unbounded_shr(count(b))),
                _ => unreachable!("{op} takes floats"),
            }
        }};
    }
    match op {
        And => a.zip(b, |a: u64, b| a & b),
        Or => a.zip(b, |a: u64, b| a | b),
        Xor => a.zip(b, |a: u64, b| a ^ b),
        _ => with_type!(dtype, each),
    }
}

/// `a * b + c`.
pub fn fma(dtype: DType, [a, b, c]: [&Vector; 3]) -> Vector {
    binary(LaneBinary::Add, dtype, &binary(LaneBinary::Mul, dtype, a, b), c)
}

/// The lanes that stand in the relation.
pub fn compare(relation: CompareOp, dtype: DType, a: &Vector, b: &Vector) -> Mask {
    macro_rules! each {
        ($lane:ty, $unsigned:ty) => {
            relate::<$lane, { size_of::<$lane>() }>(
                relation,
                #[inline(always)]
                |at| (a.lane(at), b.lane(at)),
            )
        };
    }
    with_type!(dtype, each)
}

/// The lanes of `WIDTH` bytes whose pair of values stands in the relation.
#[inline(always)]
pub fn relate<T: PartialOrd, const WIDTH: usize>(
    relation: CompareOp,
    pair: impl Fn(usize) -> (T, T),
) -> Mask {
    macro_rules! each {
        ($operator:tt) => {
            Mask::from_fn::<WIDTH>(#[inline(always)] |at| pair(at).0 $operator pair(at).1)
        };
    }
    dispatch(
        #[inline(always)]
        || match relation {
            CompareOp::Eq => each!(==),
            CompareOp::Ne => each!(!=),
            CompareOp::Lt => each!(<),
            CompareOp::Le => each!(<=),
            CompareOp::Gt => each!(>),
            CompareOp::Ge => each!(>=),
        },
    )
}

/// The carries and the 32-bit sums or differences. `carries` count only where `op` takes them.
pub fn carrying(op: Wide, a: &Vector, b: &Vector, carries: Mask) -> (Mask, Vector) {
    let (invert, carries) = match op {
        Wide::Sub => (u32::MAX, Mask::ALL),
        Wide::SubCarrying => (u32::MAX, carries),
        Wide::AddCarrying => (0, carries),
        Wide::Add | Wide::Mul => (0, Mask::NONE),
    };
    let sum = |at| {
        let terms = [a.lane(at), b.lane::<u32>(at) ^ invert, carries.bit(4 * at).into()];
        terms.map(u64::from).iter().sum::<u64>()
    };
    let [low, high] = split(sum);
    (Mask::from_vector(&high), low)
}

/// The low and the high halves of the products of 32-bit lanes.
pub fn wide_product(dtype: DType, a: &Vector, b: &Vector) -> [Vector; 2] {
    match dtype.is_signed_integer() {
        true => split(|at| (i64::from(a.lane::<i32>(at)) * i64::from(b.lane::<i32>(at))) as u64),
        false => split(|at| u64::from(a.lane::<u32>(at)) * u64::from(b.lane::<u32>(at))),
    }
}

#[inline(always)]
fn split(wide: impl Fn(usize) -> u64) -> [Vector; 2] {
    dispatch(
        #[inline(always)]
        || [Vector::from_fn(|at| wide(at) as u32), Vector::from_fn(|at| (wide(at) >> 32) as u32)],
    )
}
