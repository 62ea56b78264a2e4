//! The matrix multiply and the fixpipe.

use tiletime_isa::instr::{BLOCK_BYTES, Fixpipe, FixpipeLayout, FixpipeTarget, Mmad, Reduce};
use tiletime_isa::{DType, Space};

use super::{
    Checked, OperandLimits, advised, aligned, at_most, atomic, disjoint, multiple, require,
};

/// The columns of a strip of L0C.
const STRIP_COLS: u64 = 16;
/// The bits of a scale word that hold its multiplier.
const MULTIPLIER_BITS: u32 = 0xFFFF_E000;

/// `Mmad` and "GEMV". The rules of `MmadMx` are checked with its scales.
#[inline]
pub(super) fn mmad(op: &Mmad, limits: &OperandLimits) -> Checked {
    at_most("m", op.m, limits.extent)?;
    at_most("k", op.k, limits.extent)?;
    at_most("n", op.n, limits.extent)?;
    // Within one block along K, a vector and a matrix lie alike.
    let is_matrix = op.m == 1 && !op.gemv && op.fractals()[1] > 1;
    require(
        limits.optional_gemv || !is_matrix,
        format_args!("`m` is 1, so the chip reads the left tile as a vector, not as fractals"),
        "multiply two rows, or load the row as a vector and set `gemv`",
    )
}

/// `Fixpipe`, to global memory, L1 and UB.
#[inline]
pub(super) fn fixpipe(op: &Fixpipe, limits: &OperandLimits) -> Checked {
    use FixpipeLayout::*;
    let Fixpipe { src_type, dst_type, layout, .. } = *op;
    at_most("n", op.n, limits.extent)?;
    at_most("m", op.m, if layout == Nd { limits.fixpipe_rows } else { u16::MAX.into() })?;
    at_most("src_pitch", op.src_pitch, u16::MAX)?;
    at_most("dst_stride", op.dst_stride, dst_type.bytes_for(u32::MAX.into()))?;
    require(
        limits.fixpipe_types.get(&src_type).is_none_or(|types| types.contains(&dst_type)),
        format_args!("{src_type} cannot be converted to {dst_type}"),
        "convert it on a vector core",
    )?;
    let problem = format_args!("the result cannot be written by columns");
    require(limits.column_major || layout != Dn, problem, "swap the operands of the multiply")?;
    if op.dst.space == Space::L1 && !limits.any_fixpipe_into_l1 {
        let problem = format_args!("L1 takes only converted results, in the NZ layout");
        require(layout == Nz && dst_type != src_type, problem, "go through global memory")?;
    }
    if op.atomic != Reduce::None {
        atomic(dst_type, op.dst)?;
    }
    match op.target {
        FixpipeTarget::SplitRows => multiple("m", op.m, 2, "to be split between two cores")?,
        FixpipeTarget::SplitCols => {
            multiple("n", op.n, 2 * STRIP_COLS, "to be split between two cores")?
        }
        FixpipeTarget::First | FixpipeTarget::Second => {}
    }
    if layout == NzSplit {
        let problem = format_args!("only f32 results can be split into strips of 8");
        require((src_type, dst_type) == (DType::F32, DType::F32), problem, "write whole strips")?;
        multiple("n", op.n, op.strip_cols(), "for split strips")?;
    }
    advised(fixpipe_conventions(op))
}

/// The rules for operands that fit their fields.
#[inline]
fn fixpipe_conventions(op: &Fixpipe) -> Checked {
    let Some(part) = op.parts().next() else { return Ok(()) };
    let (rows, cols) = (part.rows.end, part.cols.end);
    let (lines, count, elements) = match op.layout {
        FixpipeLayout::Nd => ("rows", rows, cols),
        FixpipeLayout::Dn => ("columns", cols, rows),
        _ => ("strips", cols / op.strip_cols(), rows * op.strip_cols()),
    };
    if op.atomic == Reduce::None {
        disjoint(lines, count, op.dst_type.bytes_for(elements), op.dst_stride)?;
    }
    if op.layout == FixpipeLayout::Nz {
        multiple("n", op.n, STRIP_COLS, "for the NZ layout")?;
    }
    if op.dst.space == Space::Gm && lines == "strips" {
        aligned("dst", op.dst, BLOCK_BYTES)?;
    }
    let is_plain = !op.relu
        && op.layout != FixpipeLayout::Dn
        && (op.dst_type, op.scale.0, op.scales) == (op.src_type, 0, None);
    require(
        is_plain || op.parts().count() == 1,
        format_args!("a result that is split between two cores cannot be converted on the way"),
        "send each half with an instruction of its own",
    )?;
    let multiplier = f32::from_bits(op.scale.0 as u32 & MULTIPLIER_BITS);
    require(
        multiplier.is_normal() || multiplier == 0.0,
        format_args!("the scale is {multiplier:e}, and must be a normal number"),
        "scale the result on a vector core",
    )
}
