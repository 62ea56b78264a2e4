//! The element-wise functions of `f32` values, for any number of lanes. Every vector unit computes
//! with these. They are inlined into their caller's dispatch, where they vectorise.
//!
//! Division, `exp`, `ln` and `sqrt` count a magnitude below `min_normal` as zero.

use tiletime_isa::num::math;
use tiletime_isa::simd::{LaneBinary, LaneUnary};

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

/// Replaces each value with `op` of it.
#[inline(always)]
pub fn map(op: LaneUnary, values: &mut [f32], min_normal: f32) {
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

/// Evaluates `$body` with `$apply` bound to the function of `$op`, so that each gets a loop of its own.
macro_rules! with_function {
    ($op:expr, $min_normal:expr, |$apply:ident| $body:expr) => {
        with_function!(@ $op, $apply, $body,
            Add => |a, b| a + b,
            // `combine` takes the power afterwards.
            Sub | ExpDiff => |a, b| a - b,
            Mul => |a, b| a * b,
            Div => |a, b| flushed(flushed(a, $min_normal) / flushed(b, $min_normal), $min_normal),
            Max => |a, b| maximum(a, b),
            Min => |a, b| -maximum(-a, -b),
            AbsDiff => |a, b| (a - b).abs(),
            Prelu => |a, b| if a > 0.0 { a } else { a * b })
    };
    (@ $op:expr, $apply:ident, $body:expr, $($($name:ident)|+ => |$a:ident, $b:ident| $result:expr),+) => {
        match $op {
            $($(LaneBinary::$name)|+ => {
                let $apply = |$a: f32, $b: f32| $result;
                $body
            })+
            LaneBinary::And | LaneBinary::Or | LaneBinary::Xor | LaneBinary::Shl | LaneBinary::Shr => {
                unreachable!("logic does not see floats")
            }
        }
    };
}

/// Replaces each value with `op` of it and the next of `others`.
#[inline(always)]
pub fn combine(
    op: LaneBinary,
    values: &mut [f32],
    others: impl Iterator<Item = f32>,
    min_normal: f32,
) {
    with_function!(op, min_normal, |apply| {
        for (a, b) in values.iter_mut().zip(others) {
            *a = apply(*a, b);
        }
    });
    if op == LaneBinary::ExpDiff {
        map(LaneUnary::Exp, values, min_normal);
    }
}

/// Folds from the left, one value at a time.
#[inline(always)]
pub fn fold(op: LaneBinary, start: f32, values: &[f32]) -> f32 {
    with_function!(op, 0.0, |apply| values.iter().copied().fold(start, apply))
}

/// How many runs [`fold_runs`] takes at once.
pub const RUNS_AT_ONCE: usize = 8;

/// Folds each run onto its total. The runs are equally long, and are taken side by side, as each step of
/// one has to wait for the last.
#[inline(always)]
pub fn fold_runs(op: LaneBinary, totals: &mut [f32; RUNS_AT_ONCE], runs: [&[f32]; RUNS_AT_ONCE]) {
    // The order of the steps cannot change an extreme.
    if matches!(op, LaneBinary::Max | LaneBinary::Min) {
        for (total, run) in totals.iter_mut().zip(runs) {
            let (groups, rest) = run.as_chunks::<16>();
            let mut extremes = [*total; 16];
            for group in groups {
                combine(op, &mut extremes, group.iter().copied(), 0.0);
            }
            *total = fold(op, fold(op, *total, &extremes), rest);
        }
        return;
    }
    let (mut held, len) = (*totals, runs[0].len());
    let runs = runs.map(|run| &run[..len]);
    with_function!(op, 0.0, |apply| {
        for at in 0..len {
            held.iter_mut().zip(runs).for_each(|(total, run)| *total = apply(*total, run[at]));
        }
    });
    *totals = held;
}
