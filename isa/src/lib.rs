//! Number formats, layouts, programs and instructions of tile NPUs.

#[macro_use]
mod named;

mod dtype;
pub mod num;

pub use dtype::{DType, Rounding};
pub use named::Named;
