//! The `f32` routines of TileLang's `simd_inst.h` that make up for the special function unit's
//! rounding or its flushing of subnormals. They are expanded so that they cost what they run.

use tiletime_isa::simd::{Arrange, LaneBinary, LaneUnary, MaskOp, SimdArg, SimdOp};
use tiletime_isa::{Builder, CompareOp, DType, Expr, Place};

use CompareOp::{Eq, Ge, Gt, Lt};
use LaneBinary::{Add, Div, Mul, Or};
use LaneUnary::{Abs, Exp, Ln, Sqrt};

/// Appends operations under one mask.
pub(super) struct Routine<'a> {
    pub out: &'a mut Builder,
    pub mask: Option<&'a Place>,
}

fn float(value: f32) -> SimdArg {
    Expr::from(value).into()
}

fn word(bits: u32) -> SimdArg {
    Expr::constant(DType::U32, bits.into()).into()
}

fn power_of_two(exponent: i32) -> SimdArg {
    float(f32::from_bits(((127 + exponent) as u32) << 23))
}

impl Routine<'_> {
    fn op(&mut self, op: SimdOp, dtype: DType, args: &[&SimdArg]) -> SimdArg {
        let args: Vec<SimdArg> = args.iter().copied().cloned().collect();
        let mask = self.mask.filter(|_| op.signature().masked);
        self.out.simd(op, dtype, args, mask).swap_remove(0).into()
    }

    fn unary(&mut self, op: LaneUnary, a: &SimdArg) -> SimdArg {
        self.op(SimdOp::Unary(op), DType::F32, &[a])
    }

    fn binary(&mut self, op: LaneBinary, a: &SimdArg, b: &SimdArg) -> SimdArg {
        self.op(SimdOp::Binary(op), DType::F32, &[a, b])
    }

    fn fma(&mut self, a: &SimdArg, b: &SimdArg, c: &SimdArg) -> SimdArg {
        self.op(SimdOp::Fma, DType::F32, &[a, b, c])
    }

    fn compare(&mut self, relation: CompareOp, a: &SimdArg, b: &SimdArg) -> SimdArg {
        self.op(SimdOp::Compare(relation), DType::F32, &[a, b])
    }

    fn logic(&mut self, op: MaskOp, a: &SimdArg, b: &SimdArg) -> SimdArg {
        self.op(SimdOp::Mask(op), DType::U8, &[a, b])
    }

    fn select(&mut self, condition: &SimdArg, then: &SimdArg, otherwise: &SimdArg) -> SimdArg {
        self.op(SimdOp::Arrange(Arrange::Select), DType::F32, &[then, otherwise, condition])
    }

    /// Of the hardware's quotient and its two neighbours, the one with the smallest residual.
    pub fn divide(&mut self, a: &SimdArg, b: &SimdArg) -> SimdArg {
        let sign = self.op(SimdOp::Arrange(Arrange::Dup), DType::U32, &[&word(1 << 31)]);
        let quotient = self.binary(Div, a, b);
        let negative = self.binary(Or, &quotient, &sign);
        let is_zero = self.compare(Eq, &quotient, &float(0.0));
        let infinity = word(f32::NEG_INFINITY.to_bits());
        let not_finite = self.op(SimdOp::Compare(Ge), DType::U32, &[&negative, &infinity]);
        let is_final = self.logic(MaskOp::Or, &not_finite, &is_zero);

        let minus_b = self.binary(Mul, b, &float(-1.0));
        let [below, above] = [u32::MAX, 1]
            .map(|step| self.op(SimdOp::Binary(Add), DType::U32, &[&quotient, &word(step)]));
        let residuals = [&quotient, &below, &above].map(|guess| self.fma(guess, &minus_b, a));
        let [error, error_below, error_above] =
            residuals.map(|residual| self.unary(Abs, &residual));
        let beats_below = self.compare(Lt, &error, &error_below);
        let error = self.select(&beats_below, &error, &error_below);
        let best = self.select(&beats_below, &quotient, &below);
        let above_is_better = self.compare(Lt, &error_above, &error);
        let best = self.select(&above_is_better, &above, &best);
        self.select(&is_final, &quotient, &best)
    }

    /// A result that would be flushed is the square of the exponential of half the argument.
    pub fn exp(&mut self, x: &SimdArg) -> SimdArg {
        let direct = self.unary(Exp, x);
        let flushed = self.compare(Lt, &direct, &float(f32::MIN_POSITIVE));
        let half = self.binary(Mul, x, &float(0.5));
        let root = self.unary(Exp, &half);
        let square = self.binary(Mul, &root, &root);
        self.select(&flushed, &square, &direct)
    }

    /// A subnormal argument is scaled into the normal range first.
    pub fn ln(&mut self, x: &SimdArg) -> SimdArg {
        const SCALE: i32 = 23;
        let direct = self.unary(Ln, x);
        let small = self.compare(Lt, x, &float(f32::MIN_POSITIVE));
        let positive = self.compare(Gt, x, &float(0.0));
        let subnormal = self.logic(MaskOp::And, &small, &positive);
        let scaled = self.binary(Mul, x, &power_of_two(SCALE));
        let shifted = self.unary(Ln, &scaled);
        let shift = (f64::from(-SCALE) * std::f64::consts::LN_2) as f32;
        let corrected = self.binary(Add, &shifted, &float(shift));
        self.select(&subnormal, &corrected, &direct)
    }

    /// A Newton step on the inverse root and one on the root, with arguments below 1 scaled up.
    pub fn sqrt(&mut self, argument: &SimdArg) -> SimdArg {
        let small = self.compare(Lt, argument, &float(1.0));
        let scaled = self.binary(Mul, argument, &power_of_two(24));
        let x = self.select(&small, &scaled, argument);
        let one = self.op(SimdOp::Arrange(Arrange::Dup), DType::F32, &[&float(1.0)]);
        let estimate = self.unary(Sqrt, &x);
        let inverse = self.binary(Div, &one, &estimate);

        let minus_inverse = self.binary(Mul, &inverse, &float(-1.0));
        let root = self.binary(Mul, &inverse, &x);
        let error = self.fma(&root, &minus_inverse, &one);
        let half_inverse = self.binary(Mul, &inverse, &float(0.5));
        let inverse = self.fma(&error, &half_inverse, &inverse);

        let root = self.binary(Mul, &inverse, &x);
        let minus_root = self.binary(Mul, &root, &float(-1.0));
        let error = self.fma(&root, &minus_root, &x);
        let half_inverse = self.binary(Mul, &inverse, &float(0.5));
        let root = self.fma(&half_inverse, &error, &root);

        let unscaled = self.binary(Mul, &root, &power_of_two(-12));
        let root = self.select(&small, &unscaled, &root);
        let is_zero = self.compare(Eq, argument, &float(0.0));
        let is_infinite = self.compare(Eq, argument, &float(f32::INFINITY));
        let is_own_root = self.logic(MaskOp::Or, &is_zero, &is_infinite);
        self.select(&is_own_root, argument, &root)
    }
}
