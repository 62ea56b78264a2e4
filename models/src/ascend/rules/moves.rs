//! Copies, fills and the loads that feed the cube.

use tiletime_isa::instr::{
    BLOCK_BYTES, BurstCopy, FRACTAL_BYTES, Fill, LoadScales, LoadTile, Nd2Nz, Pad, Reduce,
};
use tiletime_isa::{Code, Space};

use super::limits::largest;
use super::{
    Checked, OperandLimits, SPLIT, advised, at_most, atomic, breach, disjoint, multiple, require,
};

/// The unit of a copy into the bias table or the fixpipe's buffer.
const TABLE_BYTES: u64 = 64;

/// The planes of a copy are a loop around it, so each rule holds for one plane.
#[inline]
pub(super) fn copy(op: &BurstCopy, limits: &OperandLimits) -> Checked {
    let widest = op.pad_left.max(op.pad_right);
    require(
        widest <= limits.padding,
        format_args!(
            "a row has {widest} bytes of padding on one side, and may have {}",
            limits.padding
        ),
        "fill the tile first, and copy without padding",
    )?;
    let has_choice = (op.src.space, op.dst.space) == (Space::L1, Space::Ub);
    require(
        !op.second || has_choice,
        format_args!("only a copy from L1 to UB chooses its core"),
        "leave `second` out",
    )?;
    if op.unaligned {
        let is_possible =
            limits.takes_strides && (op.src.space, op.dst.space) == (Space::Gm, Space::Ub);
        return require(
            is_possible,
            format_args!("only a load into the 950's UB can be unaligned"),
            "start each row on a block",
        );
    }
    if op.merged || op.rows == 0 || op.bytes == 0 {
        return Ok(());
    }
    let rows = at_most("rows", op.rows, limits.bursts);
    // PTO's tests for the 950 store 7,200 rows at once, whatever the manual says.
    let is_tolerated =
        limits.takes_strides && (op.src.space, op.dst.space) == (Space::Ub, Space::Gm);
    let rows = if is_tolerated { advised(rows) } else { Ok(rows?) };
    if op.atomic != Reduce::None {
        atomic(op.dtype, op.dst)?;
    }
    match (op.src.space, op.dst.space) {
        (Space::Gm, Space::Ub) | (Space::Ub, Space::Gm) => copy_of_bytes(op, limits),
        (Space::Gm, Space::L1) if limits.pads_into_l1 => copy_of_bytes(op, limits),
        _ => copy_of_blocks(op, limits),
    }
    .and(rows)
}

/// `DataCopyPad`, `asc_copy_gm2ub_align` and `asc_copy_ub2gm_align`.
#[inline]
fn copy_of_bytes(op: &BurstCopy, limits: &OperandLimits) -> Checked {
    let is_load = op.src.space == Space::Gm;
    if op.pad != Pad::None || op.atomic != Reduce::None {
        multiple("bytes", op.bytes, op.dtype.bytes_for(1), "to hold whole elements")?;
    }
    let pads = is_load || op.pad == Pad::None;
    require(pads, format_args!("a store cannot pad its rows"), "fill the tile in UB instead")?;
    if op.rows == 1 {
        return Ok(());
    }
    let (global, local) =
        if is_load { (op.src_stride, op.dst_stride) } else { (op.dst_stride, op.src_stride) };
    let farthest = op.bytes.saturating_add(largest(limits.gm_stride_bits));
    at_most(if is_load { "src_stride" } else { "dst_stride" }, global, farthest)?;
    let written = disjoint("rows", op.rows.into(), op.padded_bytes(), op.dst_stride);
    if limits.takes_strides {
        // Atomic updates of one row give one result in any order.
        return if op.atomic == Reduce::None { advised(written) } else { Ok(()) };
    }
    // Other strides that are no whole blocks break the memory's own rule.
    if local == op.bytes && !local.is_multiple_of(BLOCK_BYTES) {
        let problem =
            format_args!("rows of {local} bytes are packed, but each must start a block of UB");
        return Err(breach(Code::Alignment, problem, "pad each row to a multiple of 32 bytes"));
    }
    written?;
    read_in_order(op)
}

/// `DataCopy` with `DataCopyParams`, on each of its paths.
fn copy_of_blocks(op: &BurstCopy, limits: &OperandLimits) -> Checked {
    let (from, to) = (op.src.space, op.dst.space);
    let unit = match to {
        Space::L0a | Space::L0b => FRACTAL_BYTES,
        Space::Bt | Space::Fb => TABLE_BYTES,
        _ => BLOCK_BYTES,
    };
    let problem = format_args!("a copy from {from} to {to} cannot pad its rows");
    require(op.pad == Pad::None, problem, "fill the tile first, and copy without padding")?;
    multiple("bytes", op.written_bytes(), unit, "on this path")?;
    if op.rows == 1 {
        return Ok(());
    }
    for (name, stride, space) in
        [("src_stride", op.src_stride, from), ("dst_stride", op.dst_stride, to)]
    {
        if space == Space::Gm {
            multiple(name, stride, unit, "on this path")?;
            at_most(name, stride, op.bytes + u64::from(limits.blocks) * unit)?;
        }
    }
    disjoint("rows", op.rows.into(), op.written_bytes(), op.dst_stride)?;
    // `LoadData` steps by a stride.
    if unit == FRACTAL_BYTES { Ok(()) } else { read_in_order(op) }
}

/// A gap cannot be negative.
fn read_in_order(op: &BurstCopy) -> Checked {
    let (bytes, stride) = (op.bytes, op.src_stride);
    let problem =
        format_args!("the rows read overlap: they have {bytes} bytes, and lie {stride} apart");
    require(stride >= bytes, problem, SPLIT)
}

/// `Fill`.
pub(super) fn fill(op: &Fill, limits: &OperandLimits) -> Checked {
    if op.merged {
        return Ok(());
    }
    let unit = if op.dst.space == Space::L1 { BLOCK_BYTES } else { FRACTAL_BYTES };
    at_most("rows", op.rows, limits.fill_rows)?;
    multiple("bytes", op.bytes, unit, "in this memory")?;
    disjoint("rows", op.rows.into(), op.bytes, op.stride)
}

/// `DataCopy` with `Nd2NzParams` or `Dn2NzParams`.
#[inline]
pub(super) fn nd2nz(op: &Nd2Nz, limits: &OperandLimits) -> Checked {
    let (width, far) = (op.dtype.bytes_for(1), largest(limits.nd_stride_bits));
    at_most("matrices", op.matrices, limits.matrices)?;
    at_most("rows", op.rows, limits.panel_rows)?;
    at_most("cols", op.cols, far)?;
    at_most("pitch", op.pitch, limits.panel_rows)?;
    at_most("row_step", op.row_step, limits.panel_rows)?;
    require(width <= 4, format_args!("{} is too wide", op.dtype), "move it as pairs of u32")?;
    require(
        limits.column_major || !op.transpose,
        format_args!("a matrix cannot be transposed on its way into L1"),
        "transpose it on its way into L0A or L0B",
    )?;
    if (if op.transpose { op.cols } else { op.rows }) > 1 {
        at_most("src_stride", op.src_stride, far.saturating_mul(width))?;
        multiple("src_stride", op.src_stride, width, "to count elements")?;
    }
    if op.matrices > 1 {
        at_most("src_matrix_stride", op.src_matrix_stride, far.saturating_mul(width))?;
        at_most("dst_matrix_stride", op.dst_matrix_stride, far.saturating_mul(width))?;
    }
    let [rows, row_step, pitch] = [op.rows, op.row_step, op.pitch].map(u64::from);
    disjoint("rows", rows, BLOCK_BYTES, row_step * BLOCK_BYTES)?;
    // With a step between its rows, a panel may lie among the rows of another.
    let panel = if row_step == 1 { rows } else { rows.min(1) };
    let panels = op.dtype.bytes_for(op.cols.into()).div_ceil(BLOCK_BYTES);
    disjoint("panels", panels, panel * BLOCK_BYTES, pitch * BLOCK_BYTES)
}

/// `LoadData` in two dimensions, and `LoadDataWithTranspose`.
#[inline]
pub(super) fn load_tile(op: &LoadTile, limits: &OperandLimits) -> Checked {
    if op.merged {
        return Ok(());
    }
    at_most("down", op.down, limits.tile_steps)?;
    at_most("across", op.across, limits.tile_steps)?;
    if !op.transpose {
        return Ok(());
    }
    let problem = format_args!("a tile cannot be transposed on its way from {}", op.src.space);
    require(op.src.space == Space::L1, problem, "load it into L1 first")?;
    let bits = u64::from(op.dtype.bits());
    multiple("down", op.down, 16_u64.div_ceil(bits), "to transpose this type")?;
    multiple("across", op.across, bits.div_ceil(16), "to transpose this type")
}

/// `LoadData` with `LoadData2DMxParams`.
pub(super) fn load_scales(op: &LoadScales, limits: &OperandLimits) -> Checked {
    at_most("down", op.down, limits.tile_steps)?;
    at_most("across", op.across, limits.tile_steps)
}
