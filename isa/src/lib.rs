//! Number formats, layouts, programs and instructions of tile NPUs.
//!
//! There are two levels. A [`Program`] is what the scalar units of a block run: variables, loops,
//! branches, and statements that issue instructions with computed operands. An
//! [`Instr`](instr::Instr) is one of those instructions once it is resolved, and declares the bytes
//! that it touches. Front ends and Rust users make programs with a [`Builder`].

#[macro_use]
mod named;

mod hardware;
pub mod instr;
mod ir;
pub mod limits;
pub mod num;
mod run;
mod suggest;
pub mod text;

pub use hardware::layout;
pub use hardware::names::{CoreKind, PARTITION_PITCH, PARTITIONS, Pipe, Space};
pub use hardware::pattern::{Dim, Pattern};
pub use hardware::pointer::{Address, Region, Resolver, TILE_BYTES_PER_SCALE_BYTE, TensorView};
pub use ir::builder::{Builder, OuterBody};
pub use ir::expr::{BinaryOp, Builtin, Caching, CompareOp, Expr, Node, Place, UnaryOp, VarId};
pub use ir::program::{
    Buffer, Class, CoreProgram, Program, Reserve, Scalar, Site, SiteId, Tensor, TensorRole,
    Variable,
};
pub use ir::simd;
pub use ir::stmt::{
    Action, Atomic, AtomicOp, Fence, PrintPart, Report, Stmt, VectorFunction, VectorKind, Warp,
    WarpOp,
};
pub use ir::verify::{VerifyError, verify};
pub use named::Named;
pub use num::dtype::{DType, Rounding};
pub use num::eval;
pub use run::assumption::Assumption;
pub use run::finding::{Code, Finding, Label, Severity, Unsupported};
pub use run::loss::{Loss, LossKind};
pub use run::outcome::{MemoryUse, Outcome, PipeUse, Status};
pub use run::time::Ticks;
pub use run::warmth::Warmth;
pub use run::what_if::WhatIf;
pub use run::{capacity, event, recording};
pub use suggest::nearest_name;
