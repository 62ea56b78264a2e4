//! Lowerings from compilers' output to programs.

pub mod ascendc;
mod auto_sync;
mod error;
pub mod hivm;
mod llvm;
mod math_steps;
mod mlir;
pub mod nki;
pub mod tir;
pub mod triton;

pub use error::LowerError;
