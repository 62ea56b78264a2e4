//! Lowerings from compilers' output to programs.

mod error;
pub mod tir;

pub use error::LowerError;
