//! The rules that the parser and the printer must agree on.

use crate::instr::AccessKind;
use crate::num::{self, Overflow};
use crate::{BinaryOp, Builtin, CompareOp, DType, Expr, Named, Region, Rounding, Space};

/// What an infix symbol computes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Infix {
    Arithmetic(BinaryOp),
    /// On `bool` only.
    Logic(BinaryOp),
    Compare(CompareOp),
}

/// How tightly `? :` binds. Larger strengths bind tighter.
pub(super) const SELECT: u8 = 0;
pub(super) const COMPARISON: u8 = 3;
pub(super) const PREFIX: u8 = 10;

/// Every infix symbol, with its meaning and strength.
pub(super) const INFIXES: [(&str, Infix, u8); 18] = [
    ("+", Infix::Arithmetic(BinaryOp::Add), 8),
    ("-", Infix::Arithmetic(BinaryOp::Sub), 8),
    ("*", Infix::Arithmetic(BinaryOp::Mul), 9),
    ("/", Infix::Arithmetic(BinaryOp::Div), 9),
    ("%", Infix::Arithmetic(BinaryOp::Rem), 9),
    ("<<", Infix::Arithmetic(BinaryOp::Shl), 7),
    (">>", Infix::Arithmetic(BinaryOp::Shr), 7),
    ("&", Infix::Arithmetic(BinaryOp::And), 6),
    ("^", Infix::Arithmetic(BinaryOp::Xor), 5),
    ("|", Infix::Arithmetic(BinaryOp::Or), 4),
    ("==", Infix::Compare(CompareOp::Eq), COMPARISON),
    ("!=", Infix::Compare(CompareOp::Ne), COMPARISON),
    ("<", Infix::Compare(CompareOp::Lt), COMPARISON),
    ("<=", Infix::Compare(CompareOp::Le), COMPARISON),
    (">", Infix::Compare(CompareOp::Gt), COMPARISON),
    (">=", Infix::Compare(CompareOp::Ge), COMPARISON),
    ("&&", Infix::Logic(BinaryOp::And), 2),
    ("||", Infix::Logic(BinaryOp::Or), 1),
];

/// A value, or a literal that has no type until it is used.
#[derive(Clone)]
pub(super) enum Value {
    Integer(i128),
    Float(f64),
    Typed(Expr),
}

/// The types that literals take where nothing asks for another.
pub(super) const DEFAULT_INTEGER: DType = DType::I64;
pub(super) const DEFAULT_FLOAT: DType = DType::F32;

/// The lane type of a SIMD barrier whose name states none, as it has no lanes.
pub(super) const BARRIER_LANES: DType = DType::U8;

/// The meaning of a word that no declaration may take.
pub(super) fn reserved(word: &str) -> Option<Value> {
    Some(match word {
        "true" | "false" => Value::Typed((word == "true").into()),
        "inf" => Value::Float(f64::INFINITY),
        "nan" => Value::Float(f64::NAN),
        _ => Value::Typed(match Builtin::from_name(word) {
            Some(builtin) => builtin.into(),
            None => Region::Memory(Space::from_name(word)?).into(),
        }),
    })
}

/// The bits of a literal in a float format, unless it lies beyond the format's range.
pub(super) fn float_bits(dtype: DType, value: f64) -> Option<u64> {
    let bits = num::encode(dtype, value, Rounding::NearestEven, Overflow::Ieee);
    let held = num::decode(dtype, bits);
    (held.is_finite() == value.is_finite() && held.is_nan() == value.is_nan()).then_some(bits)
}

/// The word for an access in a recording.
pub(super) fn access_word(kind: AccessKind) -> &'static str {
    match kind {
        AccessKind::Clear => "clear",
        AccessKind::Atomic => "atomic",
        _ => kind.name(),
    }
}
