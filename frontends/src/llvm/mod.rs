//! A reader of LLVM's textual IR, as clang prints it after optimising.
//!
//! It keeps what a lowering needs: the layout of types, the globals, each function's blocks, and the
//! source line of each instruction. Attributes, flags and other metadata are skipped. An instruction
//! that it does not know is kept by name, so that only a kernel which reaches it is refused.

mod cursor;
mod functions;
mod graph;
mod ir;
mod locations;
mod module;
mod operands;

pub use graph::Graph;
pub use ir::*;
pub use module::read;
