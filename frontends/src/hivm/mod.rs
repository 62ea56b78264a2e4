//! AscendNPU-IR's final HIVM, the stage before `convert-hivm-to-std`, to a [`Program`].
//!
//! An op that the compiler would turn into a call of its template library is expanded into the
//! instructions and flags that the library issues.

mod arith;
mod ave;
mod buffers;
mod control;
mod debug;
mod dma;
mod fixpipe;
mod fold;
mod kernel;
pub mod library;
mod lowerer;
mod memref;
mod mmad;
mod ops;
mod sync;
mod value;

use tiletime_isa::Program;
use tiletime_models::Chip;

use crate::{LowerError, mlir};

type Result<T> = std::result::Result<T, LowerError>;

/// The scalar parameters that hold the launch grid of a Triton kernel. Each defaults to 1.
pub const GRID: [&str; 3] = ["grid.x", "grid.y", "grid.z"];

/// What the text of a module does not say.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// The names of the kernel's run-time arguments, in order. Without them they are `arg0`, `arg1`
    /// and so on, not counting those that the launch provides.
    pub arguments: Option<Vec<String>>,
}

/// Lowers a module in MLIR's generic form. `file` names the text in errors, and in findings about
/// ops that carry no Python line.
pub fn lower(text: &str, file: &str, chip: &Chip, options: &Options) -> Result<Program> {
    kernel::lower(&mlir::parse(text, file)?, file, chip, options)
}

/// Whether `text` is for [`lower`], rather than an earlier stage or the dialects' own syntax.
pub fn is_generic(text: &str) -> bool {
    mlir::is_generic(text) && text.contains("hivm.func_core_type")
}

/// The name of the chip that a module says it was compiled for, or else the first of its generation.
pub fn default_chip(text: &str) -> String {
    let root = mlir::parse(text, "").ok().map(|module| module.root);
    let has_registers = root.as_ref().and_then(kernel::has_registers).unwrap_or(false);
    let first = if has_registers { "ascend950pr" } else { "ascend910b1" };
    root.as_ref().and_then(kernel::target).unwrap_or(first).to_owned()
}
