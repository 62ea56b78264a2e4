//! The operators and functions of the engines' lanes.

use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use tiletime_isa::instr::neuron::{Alu, Function};
use tiletime_isa::num::math::{self, libm};
use tiletime_isa::num::simd;

use tiletime_isa::simd::{LaneBinary, LaneUnary};
use tiletime_isa::{BinaryOp, DType, eval};

use super::tile::Lane;
use crate::lanes::kernel::{self, RUNS_AT_ONCE};
use crate::lanes::specialised;

/// A lane that operators apply to.
pub(super) trait Operate: Lane + 'static {
    fn apply(op: Alu, a: Self, b: Self) -> Self;

    /// `a op b`, or `b op a` if `reverse`.
    #[inline(always)]
    fn ordered(op: Alu, reverse: bool, a: Self, b: Self) -> Self {
        if reverse && op != Alu::Bypass { Self::apply(op, b, a) } else { Self::apply(op, a, b) }
    }

    fn with_scalar(op: Alu, reverse: bool, lanes: &mut [Self], scalar: Self) {
        Self::combine(op, reverse, lanes, (0..lanes.len()).map(|_| scalar));
    }

    fn with_row(op: Alu, reverse: bool, lanes: &mut [Self], others: &[Self]) {
        Self::combine(op, reverse, lanes, others.iter().copied());
    }

    fn combine(op: Alu, reverse: bool, lanes: &mut [Self], others: impl Iterator<Item = Self>) {
        each(op, reverse, lanes, others);
    }

    /// Folds the `run` of each total onto it, from the left. The runs are equally long.
    fn fold<'a>(op: Alu, totals: &mut [Self], run: impl Fn(usize) -> &'a [Self]) {
        fold_each(op, totals, run);
    }
}

fn fold_each<'a, L: Operate>(op: Alu, totals: &mut [L], run: impl Fn(usize) -> &'a [L]) {
    for (at, total) in totals.iter_mut().enumerate() {
        *total = run(at).iter().fold(*total, |so_far, &lane| L::apply(op, so_far, lane));
    }
}

fn each<L: Operate>(op: Alu, reverse: bool, lanes: &mut [L], others: impl Iterator<Item = L>) {
    if op != Alu::Bypass {
        specialised!(op in Alu [Equal Less LessEqual Greater GreaterEqual Square Relu BitwiseAnd] => {
            for (a, b) in lanes.iter_mut().zip(others) {
                *a = L::ordered(op, reverse, *a, b);
            }
        });
    }
}

/// The kernel of an operator that every vector unit has.
#[inline(always)]
fn common(op: Alu) -> Option<LaneBinary> {
    match op {
        Alu::Add | Alu::Average => Some(LaneBinary::Add),
        Alu::Subtract => Some(LaneBinary::Sub),
        Alu::Multiply => Some(LaneBinary::Mul),
        Alu::Maximum => Some(LaneBinary::Max),
        Alu::Minimum => Some(LaneBinary::Min),
        _ => None,
    }
}

impl Operate for f32 {
    fn combine(op: Alu, reverse: bool, lanes: &mut [f32], others: impl Iterator<Item = f32>) {
        let Some(op) = common(op) else { return each(op, reverse, lanes, others) };
        simd::dispatch(
            #[inline(always)]
            || {
                // Only a difference depends on the order, and b - a is -a + b.
                let negates = reverse && op == LaneBinary::Sub;
                if negates {
                    kernel::map(LaneUnary::Neg, lanes, 0.0);
                }
                kernel::combine(if negates { LaneBinary::Add } else { op }, lanes, others, 0.0);
            },
        );
    }

    fn fold<'a>(op: Alu, totals: &mut [f32], run: impl Fn(usize) -> &'a [f32]) {
        let Some(function) = common(op) else { return fold_each(op, totals, run) };
        let (groups, rest) = totals.as_chunks_mut::<RUNS_AT_ONCE>();
        for (first, totals) in (0..).step_by(RUNS_AT_ONCE).zip(&mut *groups) {
            let runs = std::array::from_fn(|at| run(first + at));
            simd::dispatch(
                #[inline(always)]
                || kernel::fold_runs(function, totals, runs),
            );
        }
        for (at, total) in (groups.len() * RUNS_AT_ONCE..).zip(rest) {
            *total = kernel::fold(function, *total, run(at));
        }
    }

    #[inline(always)]
    fn apply(op: Alu, a: f32, b: f32) -> f32 {
        if let Some(op) = common(op) {
            return kernel::fold(op, a, &[b]);
        }
        let first_if = |wins: bool| if wins || a.is_nan() { a } else { b };
        match op {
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
        let op = match op {
            Alu::Invert => return !a,
            Alu::LogicalNot => return a ^ 1,
            Alu::BitwiseAnd => BinaryOp::And,
            Alu::BitwiseOr => BinaryOp::Or,
            Alu::BitwiseXor => BinaryOp::Xor,
            Alu::LeftShift => BinaryOp::Shl,
            Alu::RightShift => BinaryOp::Shr,
            _ => return a,
        };
        eval::binary(op, DType::U32, a.into(), b.into()).map_or(a, |bits| bits as u32)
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
    let common = |op, values: &mut [f32]| {
        simd::dispatch(
            #[inline(always)]
            || kernel::map(op, values, 0.0),
        )
    };
    let gated = |x: f32, sigmoid: f32| x * sigmoid;
    let gated_slope = |x: f32, sigmoid: f32| sigmoid + x * sigmoid * (1.0 - sigmoid);
    match function {
        Function::Copy => {}
        Function::Square => map(values, |x| x * x),
        Function::Relu => common(LaneUnary::Relu, values),
        Function::Prelu => {
            kernel::combine(LaneBinary::Prelu, values, std::iter::repeat(slope), 0.0)
        }
        Function::Abs => common(LaneUnary::Abs, values),
        Function::Sign => map(values, |x| if x == 0.0 { 0.0 } else { x.signum() }),
        Function::Sqrt => common(LaneUnary::Sqrt, values),
        Function::Rsqrt => map(values, |x| 1.0 / x.sqrt()),
        Function::Reciprocal => map(values, |x| 1.0 / x),
        Function::Exp => common(LaneUnary::Exp, values),
        Function::Log => common(LaneUnary::Ln, values),
        Function::Log1p => map(values, libm::log1pf),
        Function::Sin => map(values, libm::sinf),
        Function::Arctan => map(values, libm::atanf),
        Function::Tanh => math::tanh_slice(values),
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
