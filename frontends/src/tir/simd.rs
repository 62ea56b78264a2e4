//! The `tl.simd.*` operations and the registers that they work on.

use tiletime_isa::Expr;

use super::Result;
use super::handoff::{Call, ExprKind, StmtKind};
use super::kernel::Lowerer;

/// What is known of the registers of SIMD functions.
#[derive(Debug, Default)]
pub(super) struct State {}

impl<'k> Lowerer<'k> {
    /// Sees each statement of a SIMD function first. Lowers it if it allocates, binds, stores or
    /// evaluates registers; returns false to leave control flow and scalars to the common code.
    pub fn simd_statement(&mut self, stmt: &'k StmtKind) -> Result<bool> {
        match stmt {
            StmtKind::Eval(value) | StmtKind::Bind(_, value) | StmtKind::Store(_, value) => {
                match &value.kind {
                    ExprKind::Call(call) if call.op.starts_with("tl.simd.") => {
                        self.simd_scalar(call).map(|_| true)
                    }
                    _ => Ok(false),
                }
            }
            _ => Ok(false),
        }
    }

    /// A `tl.simd.*` call inside a scalar expression: one that yields an advanced pointer.
    pub fn simd_scalar(&mut self, call: &'k Call) -> Result<Expr> {
        Err(self.unsupported(format!("the operation `{}`", call.op)))
    }

    /// The template of TileLang's `nd2nz_copy.h`, inside a SIMD function or as one of its own.
    pub fn scatter_to_nz(&mut self, call: &'k Call) -> Result<()> {
        Err(self.unsupported(format!("the operation `{}`", call.op)))
    }
}
