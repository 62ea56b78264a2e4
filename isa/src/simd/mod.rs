//! Register operations of SIMD vector functions.

mod modes;
mod op;
mod signature;

pub use modes::{
    Arrange, Barrier, Histogram, LaneBinary, LanePattern, LaneUnary, Load, MaskOp, Reduce, Store,
    Wide,
};
pub use op::{Conversion, SimdOp, UnknownSimdOp};
pub use signature::{ArgClass, Signature};

use crate::{DType, Expr, Place};

/// One register operation.
#[derive(Clone, Debug, PartialEq)]
pub struct SimdStmt {
    /// The operation.
    pub op: SimdOp,
    /// The type of the source lanes. Registers themselves hold untyped bytes.
    pub dtype: DType,
    /// The registers written.
    pub results: Vec<Place>,
    /// The operands, in the operation's order.
    pub args: Vec<SimdArg>,
    /// The mask register that enables lanes; all are enabled without one.
    pub mask: Option<Place>,
    /// Whether disabled lanes keep the result register's old value rather than becoming zero.
    pub merge: bool,
}

/// An operand of a [`SimdStmt`].
#[derive(Clone, Debug, PartialEq)]
pub enum SimdArg {
    /// A vector or mask register.
    Register(Place),
    /// A scalar or a pointer.
    Scalar(Expr),
}

impl SimdStmt {
    /// The scalar operands, and the indices of the registers read.
    pub fn expressions(&self) -> impl Iterator<Item = &Expr> {
        let args = self.args.iter().filter_map(|arg| match arg {
            SimdArg::Register(place) => place.index.as_deref(),
            SimdArg::Scalar(value) => Some(value),
        });
        args.chain(self.mask.as_ref().and_then(|mask| mask.index.as_deref()))
    }
}
