//! The vector library: HIVM's whole-tile ops as the instructions that the vendor's library issues.
//!
//! [`expand`] takes an op as MLIR's generic form states it, so its caller need not know any of them.
//! `arithmetic` and `movement` turn its operands into views, and the other modules emit for those.
//! Each tries the vector unit, under a condition that folds where shapes are known, and otherwise
//! loops on the scalar unit, as the library does. On the 910B:
//!
//! - Elementwise: One instruction for a tile without gaps; else repeats down or along the rows. A
//!   column is first spread with `vbrcb`, and a scalar with `vector_dup` where there is no scalar form.
//!   `vxor` takes four instructions. On the scalar unit: 64-bit and 8-bit arithmetic, integer division,
//!   `vpow`, shifts by a tile, trigonometry.
//! - `vcmp`, `vsel`: One instruction a row. A select also passes its bits' address through the scalar
//!   unit. On the scalar unit: integer orderings, 64-bit types, conditions held in bytes.
//! - `vcast`: One conversion; from `i1` a select; between 8-bit and wider integers a few steps through
//!   fp16. On the scalar unit: other pairs.
//! - `vbrc`, `copy`, `vpad`, `vconcat`: `vector_dup`, burst copies, or `vbrcb` and `vcopy`. On the
//!   scalar unit: one read a row for 8-bit and 64-bit columns.
//! - `vreduce`: Halves the axis, with a barrier at each level, then `vcadd`, `vcmax` or `vcmin`. Integers,
//!   products and the extreme of a single row take a barrier for each repeat. On the scalar unit: the
//!   last block of each row for integers and products; several separate axes.
//! - `vreduce` with an index: Floats along the last axis, first of equals. On the scalar unit: the
//!   rest.
//! - `vcumsum`, `vcumprod`: One instruction and a barrier for each step. On the scalar unit: along the
//!   last axis.
//! - `varange`: Doubles a first block. On the scalar unit: that block; two dimensions or more.
//! - `vtranspose`: `vnchwconv` for each strip of 16 rows; burst copies if the last axis stays. On the
//!   scalar unit: 64-bit elements.
//! - `vflip`: Burst copies. On the scalar unit: along the last axis.
//! - `vgather`, `vgathermask`, `vinterleave`, `vdeinterleave`, `vmulextended`: `vgather` or
//!   `vreducev2`, for 16-bit and 32-bit types. On the scalar unit: other widths.
//! - `vsort`: `vbitsort`, then `vmrgsort4`. On the scalar unit: never; unaligned rows fail an
//!   assertion.
//!
//! The vendor's library has vector forms of a few of those scalar cases, which therefore take too long
//! here: `vpow`, 64-bit transposes and selects, and indexed extremes across rows.
//!
//! On the 950 the compiler makes its own vector functions of most ops. For those that remain,
//! elementwise work, copies of any stride, sums, extremes, running folds along a row and 32-bit gathers
//! become one SIMD function each, and the other ops are built from those. These functions are our own,
//! not modelled on the vendor's library for that chip. Casts, comparisons, selects and indexed extremes
//! use the scalar unit there.

mod arithmetic;
mod call;
mod copy;
mod elementwise;
mod emit;
mod extreme;
mod function;
mod int;
mod movement;
mod reduce;
mod registers;
mod scalar;
mod sequence;
mod shuffle;
mod sweep;
mod tile;
mod view;

use std::collections::BTreeMap;

pub use tile::Tile;
use tiletime_isa::{BinaryOp, Builder, Expr, Space};
use tiletime_models::Chip;

/// One `hivm.hir.v*` op, or a `hivm.hir.copy` from UB to UB.
#[derive(Clone, Debug, PartialEq)]
pub struct TileOp {
    /// Its name without `hivm.hir.`, such as `vadd`.
    pub name: String,
    /// All its operands in the generic form's order: inputs, outputs and the temp buffer.
    pub operands: Vec<Operand>,
    /// Its attributes, `operandSegmentSizes` among them. Those of any other kind can be left out.
    pub attributes: BTreeMap<String, Attribute>,
}

/// An operand of a [`TileOp`].
#[derive(Clone, Debug, PartialEq)]
pub enum Operand {
    /// A memref.
    Tile(Tile),
    /// A scalar, of its own type; an `index` is an `i64`.
    Scalar(Expr),
}

/// An attribute of a [`TileOp`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Attribute {
    /// An integer, or a truth value as 0 or 1.
    Int(i64),
    /// An `array<i64: ...>` or `array<i32: ...>`.
    Ints(Vec<i64>),
    /// The case of an enum, such as `rint` for `#hivm.round_mode<rint>`.
    Case(String),
}

/// Why a [`TileOp`] was not expanded. The caller adds the source line.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    /// The op breaks the dialect's own rules; this says how.
    #[error("{0}")]
    Malformed(String),
    /// The op is valid but not modelled; this names it, as a noun phrase.
    #[error("{0} is not modelled")]
    Unsupported(String),
}

/// What a launch lists where the expansion of `op` is not the library's.
fn assumption(op: &TileOp, chip: &Chip) -> Option<&'static str> {
    let tiles = || {
        op.operands.iter().filter_map(|operand| match operand {
            Operand::Tile(tile) => Some(tile),
            Operand::Scalar(_) => None,
        })
    };
    if chip.simd.is_some() {
        let assumed = "a whole-tile op that the compiler leaves to the 950's library costs as much \
            as a plain vector function, or a scalar loop where we have none";
        return tiles().all(|tile| tile.space == Space::Ub).then_some(assumed);
    }
    let last_axis = tiles().next()?.sizes.len() as i64 - 1;
    let has_vector_form = match &*op.name {
        "vpow" => true,
        "vtranspose" | "vsel" => tiles().any(|tile| tile.dtype.bits() == 64),
        "vreduce" => {
            op.case("arith").is_some_and(|kind| kind.contains("_with_index"))
                && op.attributes.get("reduce_dims") != Some(&Attribute::Ints(vec![last_axis]))
        }
        _ => false,
    };
    has_vector_form.then_some(
        "this op costs a scalar loop, although the 910B's library may use the vector unit for it",
    )
}

/// Appends the statements of `op` to the open body of `builder`.
///
/// Seen from outside, the op is work on pipe V, or on the filling pipe for a `vbrc` into L1: it
/// follows that pipe's earlier barriers and waits, and later barriers and sets there cover it.
pub fn expand(op: &TileOp, chip: &Chip, builder: &mut Builder) -> Result<(), Refusal> {
    if let Some(assumed) = assumption(op, chip) {
        builder.assume(assumed);
    }
    let e = &mut emit::Emitter { builder, chip };
    if let Some(function) = arithmetic::function_of(op)? {
        return arithmetic::elementwise(e, op, function);
    }
    match op.name.as_str() {
        "vmulextended" => arithmetic::multiply_extended(e, op),
        "vreduce" => arithmetic::reduce(e, op),
        "vcumsum" => arithmetic::scan(e, op, BinaryOp::Add),
        "vcumprod" => arithmetic::scan(e, op, BinaryOp::Mul),
        "vcummax" => arithmetic::scan(e, op, BinaryOp::Max),
        "vcummin" => arithmetic::scan(e, op, BinaryOp::Min),
        "varange" => arithmetic::arange(e, op),
        "vsort" => arithmetic::sort(e, op),
        "copy" | "vtranspose" => movement::copy(e, op),
        "vbrc" => movement::broadcast(e, op),
        "vflip" => movement::flip(e, op),
        "vpad" => movement::pad(e, op),
        "vconcat" => movement::concatenate(e, op),
        "vinterleave" => movement::interleave(e, op),
        "vdeinterleave" => movement::deinterleave(e, op),
        "vgather" => movement::gather(e, op),
        "vgathermask" => movement::gather_by_mask(e, op),
        name => Err(Refusal::Unsupported(format!("`hivm.hir.{name}`"))),
    }
}
