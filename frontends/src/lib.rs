//! Lowerings from compilers' output to programs.

mod error;
pub mod hivm;
pub mod tir;

pub use error::LowerError;
