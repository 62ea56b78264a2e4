//! TileLang's final device TIR, as the JSON that the Python package exports, to a [`Program`].
//!
//! The meaning of each node is that of the C which TileLang's Ascend code generator prints for it,
//! including the C++ templates that it calls.

mod all_reduce;
mod args;
mod cube;
mod expr;
mod handoff;
mod intrinsics;
mod kernel;
mod memory;
mod moves;
mod philox;
mod simd;
mod simt;
mod stmt;
mod sync;

use tiletime_isa::Program;

use crate::LowerError;

type Result<T> = std::result::Result<T, LowerError>;

/// Lowers the hand-off of one kernel.
pub fn lower(json: &str) -> Result<Program> {
    kernel::lower(&handoff::Kernel::parse(json)?)
}
