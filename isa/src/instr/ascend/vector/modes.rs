//! The members of each family of vector instructions, under the vendor's names.

use crate::Rounding;

named_enum! {
    /// A function of one element.
    pub enum VectorUnaryOp {
        Abs = "vabs",
        Relu = "vrelu",
        Not = "vnot",
        Exp = "vexp",
        Ln = "vln",
        Sqrt = "vsqrt",
        Rsqrt = "vrsqrt",
        /// The reciprocal.
        Rec = "vrec",
        Copy = "vcopy",
    }
}

named_enum! {
    /// A function of two elements. Integers wrap.
    pub enum VectorBinaryOp {
        Add = "vadd",
        Sub = "vsub",
        Mul = "vmul",
        Div = "vdiv",
        /// NaN if either is.
        Max = "vmax",
        /// NaN if either is.
        Min = "vmin",
        And = "vand",
        Or = "vor",
        AddRelu = "vaddrelu",
        SubRelu = "vsubrelu",
        /// `a * b + dst`.
        Mla = "vmla",
        /// `a * dst + b`.
        Madd = "vmadd",
        /// The same, then ReLU.
        MaddRelu = "vmaddrelu",
    }
}

named_enum! {
    /// A function of an element and a scalar. Integers wrap.
    pub enum VectorScalarOp {
        Add = "vadds",
        Mul = "vmuls",
        Max = "vmaxs",
        Min = "vmins",
        Shl = "vshl",
        /// Arithmetic on signed types.
        Shr = "vshr",
        /// The element if it is positive, else its product with the scalar.
        LeakyRelu = "vlrelu",
        /// `src * value + dst`.
        Axpy = "vaxpy",
    }
}

/// The folds of a repeat are those of a register.
pub use crate::simd::Reduce as VectorReduceOp;

named_enum! {
    /// What is written for the extreme of a repeat. In a pair, the index is as wide as the value.
    pub enum ReduceOrder {
        Value = "only_value",
        /// A `u32`.
        Index = "only_index",
        ValueIndex = "value_index",
        IndexValue = "index_value",
    }
}

choice_operands!(
    VectorUnaryOp,
    VectorBinaryOp,
    VectorScalarOp,
    VectorReduceOp,
    ReduceOrder,
    Rounding
);
