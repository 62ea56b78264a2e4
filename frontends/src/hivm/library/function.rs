//! What an elementwise op computes for one element, as the scalar unit does it.

use tiletime_isa::num::{self, Overflow};
use tiletime_isa::{BinaryOp, CompareOp, DType, Expr, Rounding, UnaryOp};

/// A function of one element of each input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Function {
    Copy,
    Unary(UnaryOp),
    Relu,
    Reciprocal,
    IsNan,
    IsInfinite,
    /// The maximum and the minimum are NaN if either input is.
    Binary(BinaryOp),
    Compare(CompareOp),
    /// Condition, then, else.
    Select,
    /// To the result's type; to the same float type, rounds to a whole number.
    Cast {
        rounding: Rounding,
        /// Whether an integer that is out of range wraps, rather than saturating.
        wrap: bool,
    },
}

/// `value` in a type. An infinity becomes the end of an integer type's range.
pub(super) fn number(dtype: DType, value: f64) -> Expr {
    Expr::constant(dtype, num::encode(dtype, value, Rounding::NearestEven, Overflow::Ieee))
}

pub(super) fn is_nan(value: &Expr) -> Expr {
    value.clone().compare(CompareOp::Ne, value)
}

impl Function {
    /// How many inputs it takes.
    pub fn arity(self) -> usize {
        match self {
            Function::Binary(_) | Function::Compare(_) => 2,
            Function::Select => 3,
            _ => 1,
        }
    }

    /// Whether it works on bits, whatever they stand for.
    pub fn is_bitwise(self) -> bool {
        use BinaryOp::{And, Or, Xor};
        matches!(self, Function::Unary(UnaryOp::Not) | Function::Binary(And | Or | Xor))
    }

    /// Whether it has a meaning for inputs of a type.
    pub fn is_defined(self, dtype: DType) -> bool {
        match self {
            Function::Copy | Function::Select | Function::Compare(_) | Function::Cast { .. } => {
                true
            }
            Function::Binary(BinaryOp::Max | BinaryOp::Min) => true,
            _ if self.is_bitwise() => true,
            Function::Binary(BinaryOp::Shl | BinaryOp::Shr | BinaryOp::MulHi) => dtype.is_integer(),
            Function::Binary(_) | Function::Relu | Function::Unary(UnaryOp::Abs) => {
                dtype != DType::Bool
            }
            _ => dtype.is_float(),
        }
    }

    /// The result, of type `to`, for inputs that are cheap to repeat.
    pub fn apply(self, to: DType, inputs: &[Expr]) -> Expr {
        let a = inputs[0].clone();
        if self.is_bitwise() && to.is_float() {
            let bits: Vec<_> =
                inputs.iter().map(|input| input.clone().bitcast(to.unsigned())).collect();
            return self.apply(to.unsigned(), &bits).bitcast(to);
        }
        let result = match self {
            Function::Copy => a,
            Function::Unary(op) => a.unary(op),
            Function::Relu => combine(BinaryOp::Max, a, number(to, 0.0)),
            Function::Reciprocal => number(to, 1.0) / a,
            Function::IsNan => is_nan(&a),
            Function::IsInfinite => {
                let infinity = number(DType::F64, f64::INFINITY);
                a.cast(DType::F64).unary(UnaryOp::Abs).compare(CompareOp::Eq, infinity)
            }
            Function::Binary(op) => combine(op, a, inputs[1].clone()),
            Function::Compare(relation) => a.compare(relation, &inputs[1]),
            Function::Select => a.select(&inputs[1], &inputs[2]),
            Function::Cast { rounding, wrap } => convert(a, to, rounding, wrap),
        };
        result.cast(to)
    }
}

/// `op` of two values of one type. An integer divisor of 0 counts as 1, as the compiler has it.
pub(super) fn combine(op: BinaryOp, a: Expr, b: Expr) -> Expr {
    let dtype = a.dtype;
    let is_zero = |value: &Expr| value.clone().compare(CompareOp::Eq, number(dtype, 0.0));
    match op {
        BinaryOp::Max | BinaryOp::Min if dtype.is_float() => {
            is_nan(&a).select(&a, is_nan(&b).select(&b, a.clone().binary(op, &b)))
        }
        BinaryOp::Div | BinaryOp::Rem if dtype.is_integer() => {
            a.binary(op, is_zero(&b).cast(dtype) + &b)
        }
        BinaryOp::Pow if dtype.is_integer() => {
            let exponent = is_zero(&a).select(b.clone().binary(BinaryOp::Max, 0), b);
            a.binary(op, exponent)
        }
        _ => a.binary(op, b),
    }
}

fn convert(value: Expr, to: DType, rounding: Rounding, wrap: bool) -> Expr {
    let from = value.dtype;
    if to == DType::Bool || from == DType::Bool {
        return value;
    }
    if from.is_float() && (to == from || to.is_integer()) {
        let whole = value.unary(match rounding {
            Rounding::NearestEven => UnaryOp::Rint,
            Rounding::NearestAway => UnaryOp::Round,
            Rounding::Floor => UnaryOp::Floor,
            Rounding::Ceil => UnaryOp::Ceil,
            Rounding::TowardZero | Rounding::Odd => UnaryOp::Trunc,
        });
        return if wrap && to.is_integer() { whole.cast(DType::I64) } else { whole };
    }
    if to.is_float() {
        return if rounding == Rounding::NearestEven {
            value
        } else {
            directed(value, to, rounding)
        };
    }
    if wrap || to.bits() >= from.bits() {
        return value;
    }
    let limit = |end| {
        let bits = num::encode(to, end, Rounding::NearestEven, Overflow::Saturate);
        Expr::constant(
            from,
            num::convert(to, from, bits, Rounding::NearestEven, Overflow::Saturate),
        )
    };
    value
        .binary(BinaryOp::Max, limit(f64::NEG_INFINITY))
        .binary(BinaryOp::Min, limit(f64::INFINITY))
}

/// `value` as a narrower float. The scalar unit rounds to nearest even only, so this steps from there.
fn directed(value: Expr, to: DType, rounding: Rounding) -> Expr {
    let (code_type, exact) = (to.unsigned(), value.clone().cast(DType::F64));
    let magnitude = |code: &Expr| code.clone().bitcast(to).cast(DType::F64).unary(UnaryOp::Abs);
    let (nearest, size) = (value.cast(to).bitcast(code_type), exact.clone().unary(UnaryOp::Abs));
    let inner = &nearest - magnitude(&nearest).compare(CompareOp::Gt, &size).cast(code_type);
    let is_inexact = magnitude(&inner).compare(CompareOp::Lt, &size);
    let outer = &inner + is_inexact.clone().cast(code_type);
    let is_negative = exact.compare(CompareOp::Lt, number(DType::F64, 0.0));
    let code = match rounding {
        Rounding::Floor => is_negative.select(outer, inner),
        Rounding::Ceil => is_negative.select(inner, outer),
        Rounding::Odd => inner.binary(BinaryOp::Or, is_inexact.cast(code_type)),
        Rounding::TowardZero => inner,
        Rounding::NearestAway | Rounding::NearestEven => {
            let is_tie =
                (magnitude(&inner) + magnitude(&outer)).compare(CompareOp::Eq, &size + &size);
            is_tie.select(outer, nearest)
        }
    };
    code.bitcast(to)
}
