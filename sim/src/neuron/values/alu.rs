//! The operators and functions of the engines' lanes.

use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use tiletime_isa::instr::neuron::{Alu, Function};
use tiletime_isa::num::math::{self, libm};
use tiletime_isa::num::simd;

use super::tile::Lane;

/// Runs `$body` with `$apply` bound to the operator, so that each operator gets a loop of its own.
macro_rules! with_operator {
    ($op:expr, |$apply:ident| $body:expr) => {
        with_operator!(@ $op, $apply, $body, Add Subtract Multiply Maximum Minimum)
    };
    (@ $op:expr, $apply:ident, $body:expr, $($fast:ident)+) => {
        match $op {
            $(Alu::$fast => {
                let $apply = |a, b| Self::apply(Alu::$fast, a, b);
                $body
            })+
            op => {
                let $apply = |a, b| Self::apply(op, a, b);
                $body
            }
        }
    };
}

/// A lane that operators apply to.
pub(super) trait Operate: Lane {
    fn apply(op: Alu, a: Self, b: Self) -> Self;

    /// `a op b`, or `b op a` if `reverse`.
    #[inline(always)]
    fn ordered(op: Alu, reverse: bool, a: Self, b: Self) -> Self {
        if reverse && op != Alu::Bypass { Self::apply(op, b, a) } else { Self::apply(op, a, b) }
    }

    fn with_scalar(op: Alu, reverse: bool, lanes: &mut [Self], scalar: Self) {
        Self::combine(op, reverse, lanes, std::iter::repeat(scalar));
    }

    fn with_row(op: Alu, reverse: bool, lanes: &mut [Self], others: &[Self]) {
        Self::combine(op, reverse, lanes, others.iter().copied());
    }

    #[inline(always)]
    fn combine(op: Alu, reverse: bool, lanes: &mut [Self], others: impl Iterator<Item = Self>) {
        if op == Alu::Bypass {
            return;
        }
        simd::dispatch(
            #[inline(always)]
            || {
                let pairs = lanes.iter_mut().zip(others);
                with_operator!(op, |apply| match reverse {
                    false => pairs.for_each(|(a, b)| *a = apply(*a, b)),
                    true => pairs.for_each(|(a, b)| *a = apply(b, *a)),
                })
            },
        );
    }

    /// Folds from the left, one element at a time.
    fn fold(op: Alu, start: Self, lanes: &[Self]) -> Self {
        with_operator!(op, |apply| lanes.iter().copied().fold(start, apply))
    }
}

impl Operate for f32 {
    /// Of a NaN and a number, `maximum` and `minimum` give the NaN.
    #[inline(always)]
    fn apply(op: Alu, a: f32, b: f32) -> f32 {
        let first_if = |wins: bool| if wins || a.is_nan() { a } else { b };
        match op {
            Alu::Add | Alu::Average => a + b,
            Alu::Subtract => a - b,
            Alu::Multiply => a * b,
            Alu::Maximum => first_if(a > b),
            Alu::Minimum => first_if(a < b),
            Alu::AbsMax => first_if(a.abs() > b.abs()),
            Alu::AbsMin => first_if(a.abs() < b.abs()),
            Alu::Power => libm::powf(a, b),
            Alu::Equal => (a == b).into(),
            Alu::NotEqual => (a != b).into(),
            Alu::Less => (a < b).into(),
            Alu::LessEqual => (a <= b).into(),
            Alu::Greater => (a > b).into(),
            Alu::GreaterEqual => (a >= b).into(),
            Alu::LogicalAnd => (a != 0.0 && b != 0.0).into(),
            Alu::LogicalOr => (a != 0.0 || b != 0.0).into(),
            Alu::LogicalXor => ((a != 0.0) != (b != 0.0)).into(),
            Alu::Abs => a.abs(),
            Alu::Square => a * a,
            Alu::Relu => relu(a),
            Alu::Rsqrt => 1.0 / a.sqrt(),
            Alu::Reciprocal => 1.0 / a,
            // The chip's rules keep bitwise operators away from values.
            _ => a,
        }
    }
}

impl Operate for u32 {
    #[inline(always)]
    fn apply(op: Alu, a: u32, b: u32) -> u32 {
        match op {
            Alu::Invert => !a,
            Alu::BitwiseAnd => a & b,
            Alu::BitwiseOr => a | b,
            Alu::BitwiseXor => a ^ b,
            Alu::LeftShift => a.checked_shl(b).unwrap_or(0),
            Alu::RightShift => a.checked_shr(b).unwrap_or(0),
            _ => a,
        }
    }
}

/// GpSimd's exact arithmetic on 32-bit integers. The result wraps.
pub(super) fn exact(op: Alu, a: i64, b: i64) -> u32 {
    let result = match op {
        Alu::Bypass => a,
        Alu::Add => a + b,
        Alu::Subtract => a - b,
        Alu::Multiply => a.wrapping_mul(b),
        Alu::Maximum => a.max(b),
        Alu::Minimum => a.min(b),
        Alu::Power if b >= 0 => a.wrapping_pow(b as u32),
        _ if op.is_comparison() => f32::apply(op, (a - b).signum() as f32, 0.0) as i64,
        _ => f32::apply(op, a as f32, b as f32) as i64,
    };
    result as u32
}

/// What a reduction starts from.
pub(super) fn identity(op: Alu) -> f32 {
    match op {
        Alu::Multiply => 1.0,
        Alu::Maximum => f32::NEG_INFINITY,
        Alu::Minimum | Alu::AbsMin => f32::INFINITY,
        _ => 0.0,
    }
}

#[inline(always)]
fn relu(x: f32) -> f32 {
    if x < 0.0 { 0.0 } else { x }
}

/// The factor inside the sigmoid that approximates GELU.
const GELU_SIGMOID: f32 = 1.702;
/// The factor of x^3 in the tanh that approximates GELU.
const GELU_CUBIC: f32 = 0.044715;
const SQRT_2_OVER_PI: f32 = FRAC_2_SQRT_PI * FRAC_1_SQRT_2;

#[inline(always)]
fn map(values: &mut [f32], function: impl Fn(f32) -> f32) {
    simd::dispatch(
        #[inline(always)]
        || values.iter_mut().for_each(|x| *x = function(*x)),
    );
}

/// Replaces each x with `result(x, sigmoid(argument(x)))`.
fn with_sigmoid(
    values: &mut [f32],
    argument: impl Fn(f32) -> f32,
    result: impl Fn(f32, f32) -> f32,
) {
    let mut powers: Vec<f32> = values.iter().map(|&x| -argument(x)).collect();
    math::exp_slice(&mut powers);
    values.iter_mut().zip(powers).for_each(|(x, power)| *x = result(*x, 1.0 / (1.0 + power)));
}

fn softplus(x: f32) -> f32 {
    relu(x) + libm::log1pf(math::exp(-x.abs()))
}

fn normal_cdf(x: f32) -> f32 {
    0.5 * libm::erfcf(-x * FRAC_1_SQRT_2)
}

/// Applies the function itself. The chip's polynomials and their errors are not published.
pub(super) fn activate(function: Function, slope: f32, values: &mut [f32]) {
    let gated = |x: f32, sigmoid: f32| x * sigmoid;
    let gated_slope = |x: f32, sigmoid: f32| sigmoid + x * sigmoid * (1.0 - sigmoid);
    match function {
        Function::Copy => {}
        Function::Square => map(values, |x| x * x),
        Function::Relu => map(values, relu),
        Function::Prelu => map(values, |x| if x < 0.0 { slope * x } else { x }),
        Function::Abs => map(values, f32::abs),
        Function::Sign => map(values, |x| if x == 0.0 { 0.0 } else { x.signum() }),
        Function::Sqrt => map(values, f32::sqrt),
        Function::Rsqrt => map(values, |x| 1.0 / x.sqrt()),
        Function::Reciprocal => map(values, |x| 1.0 / x),
        Function::Exp => math::exp_slice(values),
        Function::Log => math::ln_slice(values),
        Function::Log1p => map(values, libm::log1pf),
        Function::Sin => map(values, libm::sinf),
        Function::Arctan => map(values, libm::atanf),
        Function::Tanh => map(values, libm::tanhf),
        Function::Erf => map(values, libm::erff),
        Function::ErfDx => map(values, |x| FRAC_2_SQRT_PI * math::exp(-x * x)),
        Function::Softplus => map(values, softplus),
        Function::Mish => map(values, |x| x * libm::tanhf(softplus(x))),
        Function::Gelu => map(values, |x| x * normal_cdf(x)),
        Function::GeluDx => {
            map(values, |x| normal_cdf(x) + 0.5 * SQRT_2_OVER_PI * x * math::exp(-0.5 * x * x));
        }
        Function::Sigmoid => with_sigmoid(values, |x| x, |_, sigmoid| sigmoid),
        Function::Silu => with_sigmoid(values, |x| x, gated),
        Function::SiluDx => with_sigmoid(values, |x| x, gated_slope),
        Function::GeluApprxTanh => {
            with_sigmoid(values, |x| 2.0 * SQRT_2_OVER_PI * (x + GELU_CUBIC * x * x * x), gated);
        }
        Function::GeluApprxSigmoid => with_sigmoid(values, |x| GELU_SIGMOID * x, gated),
        Function::GeluApprxSigmoidDx => {
            with_sigmoid(values, |x| GELU_SIGMOID * x, |x, s| gated_slope(GELU_SIGMOID * x, s));
        }
    }
}
