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

use crate::{Action, Builder, Class, DType, Expr, Place};

/// The bytes of a vector register, and the bits of a mask register.
pub const REGISTER_BYTES: u64 = 256;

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

impl From<Place> for SimdArg {
    fn from(register: Place) -> SimdArg {
        SimdArg::Register(register)
    }
}

impl From<&Place> for SimdArg {
    fn from(register: &Place) -> SimdArg {
        SimdArg::Register(register.clone())
    }
}

impl From<Expr> for SimdArg {
    fn from(scalar: Expr) -> SimdArg {
        SimdArg::Scalar(scalar)
    }
}

impl Builder {
    /// Appends a register operation that zeroes its disabled lanes, and returns its results, each
    /// in a new register.
    pub fn simd(
        &mut self,
        op: SimdOp,
        dtype: DType,
        args: impl Into<Vec<SimdArg>>,
        mask: Option<&Place>,
    ) -> Vec<Place> {
        let fresh =
            |&class| self.variable(if class == Class::Mask { "p" } else { "v" }, class, None);
        let results: Vec<Place> =
            op.signature().results.iter().map(fresh).map(Place::from).collect();
        let (args, mask) = (args.into(), mask.cloned());
        self.push(Action::Simd(SimdStmt {
            op,
            dtype,
            results: results.clone(),
            args,
            mask,
            merge: false,
        }));
        results
    }
}
