//! Ascend C programs: from source files to kernels, and to a native `main()` that launches them.
//!
//! Each file is compiled by clang, against our own headers, once for the host and once for each kind
//! of core. A pass preprocesses the file, rewrites the few tokens that are not C++, and emits LLVM IR.
//! The front end lowers the cores' IR. The host's IR, with stubs for kernels, becomes a program that
//! asks this process for memory and launches.

mod architecture;
mod arguments;
mod assignments;
mod build;
mod cache;
mod clang;
mod diagnostics;
mod edit;
mod headers;
mod host;
mod memory;
mod preamble;
mod rewrite;
mod tiling;
mod tokens;

use std::path::{Path, PathBuf};

pub use arguments::{Argument, bind};
pub use build::Built;
pub use clang::Clang;
pub use host::{Ending, Host};
pub use tiletime_frontends::ascendc::{
    DeviceCode, Launch as Request, Parameter, ParameterKind, Signature,
};

/// The chip that a program runs on where none is chosen.
pub const DEFAULT_CHIP: &str = "ascend910b1";

/// What a compiler's command line would say of a program.
#[derive(Clone, Debug, Default, Hash)]
pub struct Sources {
    /// The source files. A header among them is included in each of the others.
    pub files: Vec<PathBuf>,
    /// The folders that `#include` searches.
    pub include: Vec<PathBuf>,
    /// Macros, each as `NAME` or `NAME=VALUE`.
    pub define: Vec<String>,
    /// The C++ standard, such as `c++20`, if it is not C++17.
    pub standard: Option<String>,
    /// A kernel template with its arguments, such as `scale<half, 2>`, that no source launches.
    pub instance: Option<String>,
}

/// Whether a file's name says that it is Ascend C.
pub fn is_source(path: &Path) -> bool {
    ["asc", "cpp", "cc", "cxx", "cce"].contains(&crate::files::extension(path).as_str())
}
