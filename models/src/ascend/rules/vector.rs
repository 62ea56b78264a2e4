//! Vector instructions that work from UB to UB. Their types, repeats and strides are in
//! [`VectorUnit`](crate::vector::VectorUnit).

use tiletime_isa::instr::{
    BLOCK_BYTES, RECORD_BYTES, VectorConvert, VectorMerge, VectorReduce, VectorScalar,
    VectorScalarOp, VectorSpread,
};
use tiletime_isa::{Address, DType, Rounding};

use super::{Checked, OperandLimits, advised, aligned, at_most, multiple, require};

/// `ShiftLeft`, `ShiftRight` and `Axpy`.
#[inline]
pub(super) fn with_scalar(op: &VectorScalar) -> Checked {
    match op.op {
        VectorScalarOp::Shl | VectorScalarOp::Shr => {
            let (bits, shift) = (op.dtype.bits(), op.value.0 as u32 as i32);
            let problem = format_args!("the shift is {shift}, and must be from 0 to {bits}");
            require(shift as u32 <= bits, problem, "clamp the shift")
        }
        VectorScalarOp::Axpy if op.widen => apart(op.dst, op.src, 1),
        _ => Ok(()),
    }
}

/// `Cast`: only one conversion rounds to odd, and both values of a byte take part, or neither.
#[inline]
pub(super) fn convert(op: &VectorConvert) -> Checked {
    const EVEN_LANES: u64 = 0x5555_5555_5555_5555;
    let has_odd = (op.src_type, op.dst_type) == (DType::F32, DType::F16);
    let problem = format_args!("only f32 to f16 rounds to odd");
    advised(require(op.rounding != Rounding::Odd || has_odd, problem, "choose another rounding"))?;
    if op.dst_type.bits().min(op.src_type.bits()) > 4 {
        return Ok(());
    }
    let in_pairs =
        [op.mask, op.mask_high].iter().all(|mask| (mask.0 ^ mask.0 >> 1) & EVEN_LANES == 0);
    let problem = format_args!("the mask enables one 4-bit value of a byte");
    advised(require(in_pairs || op.count > 0, problem, "enable lanes in pairs"))?;
    advised(multiple("count", op.count, 2, "for 4-bit values"))
}

/// `ReduceRepeat`, `ReduceDataBlock` and `ReducePairElem`: the results of a repeat lie on a multiple
/// of their size, up to a block.
#[inline]
pub(super) fn reduce(op: &VectorReduce) -> Checked {
    let bytes = match op.group() {
        Some(2) => BLOCK_BYTES,
        Some(_) => op.dtype.bytes_for(8),
        // A total is read from a register, and stored by the scalar unit.
        None if op.total => 1,
        None => op.slots().map(|slot| slot.len() as u64).iter().sum(),
    };
    aligned("dst", op.dst, bytes)
}

/// `Brcb`. One repeat has read its source before it writes, which PTO's `TCI` relies on.
#[inline]
pub(super) fn spread(op: &VectorSpread) -> Checked {
    let checked = apart(op.dst, op.src, op.repeats.min(1).into());
    if op.repeats == 1 { advised(checked) } else { checked }
}

/// `MrgSort`.
pub(super) fn merge(op: &VectorMerge, limits: &OperandLimits) -> Checked {
    at_most("run", op.run.min(op.count), limits.extent)?;
    apart(op.dst, op.src, u64::from(op.count) * RECORD_BYTES)
}

/// Operands that start at least `bytes` from one another.
fn apart(dst: Address, src: Address, bytes: u64) -> Checked {
    let problem = format_args!("the result overlaps its source");
    require(dst.at.abs_diff(src.at) >= bytes, problem, "give the result bytes of its own")
}
