//! Programs: what the scalar units of a block run, how they are built, and how they are verified.

pub(crate) mod builder;
mod constant;
pub(crate) mod expr;
pub(crate) mod program;
pub mod simd;
pub(crate) mod stmt;
pub(crate) mod verify;
