//! What the arithmetic of a launch has lost.

use crate::{DType, Site};

named_enum! {
    /// How a result fell short of the exact one.
    pub enum LossKind {
        /// It was too large for its type, and became infinite, saturated or wrapped.
        Overflow = "overflow",
        /// It was too small for its type, and became zero.
        Underflow = "underflow",
        /// A term was too small to change its sum.
        Absorbed = "absorbed",
        /// It is infinite because an operand was zero.
        DivisionByZero = "division-by-zero",
        /// It is a NaN, and no operand was.
        Invalid = "invalid",
    }
}

/// All the losses of one kind in one operation of one source line.
#[derive(Clone, Debug, PartialEq)]
pub struct Loss {
    /// The line.
    pub site: Option<Site>,
    /// What happened.
    pub kind: LossKind,
    /// The instruction's name.
    pub operation: &'static str,
    /// The type of its results.
    pub dtype: DType,
    /// How often it happened.
    pub count: u64,
    /// How many results the operation had in all, or how many terms if it is a reduction.
    pub of: u64,
    /// The block of the example: the first case, or the one with the largest absorbed term.
    pub block: u32,
    /// The example's operands, if they are few. An absorbed term comes after its sum.
    pub operands: Vec<f64>,
    /// The example's result.
    pub result: f64,
}
