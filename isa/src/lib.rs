//! Number formats, layouts, programs and instructions of tile NPUs.
//!
//! There are two levels. A [`Program`] is what the scalar units of a block run: variables, loops,
//! branches, and statements that issue instructions with computed operands. An
//! [`Instr`](instr::Instr) is one of those instructions once it is resolved, and declares the bytes
//! that it touches. Front ends and Rust users make programs with a [`Builder`].

#[macro_use]
mod named;

mod assumption;
mod builder;
mod declared;
mod dtype;
pub mod eval;
pub mod event;
mod expr;
mod finding;
mod hardware;
pub mod instr;
pub mod layout;
pub mod limits;
pub mod num;
mod outcome;
mod pattern;
mod pointer;
mod program;
pub mod recording;
pub mod simd;
mod stmt;
mod suggest;
pub mod text;
mod time;
mod verify;
mod what_if;

pub use assumption::Assumption;
pub use builder::{Builder, OuterBody};
pub use dtype::{DType, Rounding};
pub use expr::{BinaryOp, Builtin, Caching, CompareOp, Expr, Node, Place, UnaryOp, VarId};
pub use finding::{Code, Finding, Label, Severity, Unsupported};
pub use hardware::{CoreKind, PARTITION_PITCH, Pipe, Space};
pub use named::Named;
pub use outcome::{MemoryUse, Outcome, PipeUse, Status};
pub use pattern::{Dim, Pattern};
pub use pointer::{Address, Region, Resolver, TILE_BYTES_PER_SCALE_BYTE, TensorView};
pub use program::{
    Buffer, Class, CoreProgram, Program, Scalar, Site, SiteId, Tensor, TensorRole, Variable,
};
pub use stmt::{
    Action, Atomic, AtomicOp, Fence, PrintPart, Stmt, VectorFunction, VectorKind, Warp, WarpOp,
};
pub use suggest::nearest_name;
pub use time::Ticks;
pub use verify::{VerifyError, verify};
pub use what_if::WhatIf;
