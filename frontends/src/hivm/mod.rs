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
mod grid;
mod kernel;
mod libdevice;
pub mod library;
mod locks;
mod lowerer;
mod memref;
mod mmad;
mod names;
mod ops;
mod polling;
mod pool;
mod simt;
mod sync;
mod unit_flags;
mod value;

use tiletime_isa::Program;
use tiletime_models::Chip;

pub(crate) use self::buffers::temp_buffer;
pub(crate) use self::value::{memory, number_type};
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

/// Whether `text` is an earlier stage or in the dialects' own syntax, and so not for [`lower`].
pub fn needs_compiler(text: &str) -> bool {
    let is_earlier = || text.contains("\"tt.func\"") || text.contains("global_kernel");
    match mlir::is_generic(text) {
        true => !text.contains("hivm.func_core_type") && is_earlier(),
        false => text.contains("func.func") || text.contains("tt.func"),
    }
}

/// The name of the chip that a module in any form says it was compiled for, or else the first of
/// its generation.
pub fn default_chip(text: &str) -> String {
    let named = text.split_once("#hacc.target<\"").and_then(|(_, rest)| rest.split_once('"'));
    let first = if text.contains("dav-c310") { "ascend950pr" } else { "ascend910b1" };
    let is_built_in = |name: &&str| Chip::names().any(|known| known.eq_ignore_ascii_case(name));
    named.map(|(name, _)| name).filter(is_built_in).unwrap_or(first).to_owned()
}
