//! Lowerings from compilers' output to programs.

mod auto_sync;
mod error;
pub mod hivm;
mod mlir;
pub mod nki;
pub mod tir;
pub mod triton;

pub use error::LowerError;
