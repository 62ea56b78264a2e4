//! The operands of the Tensor engine.

use tiletime_isa::instr::View;
use tiletime_isa::instr::neuron::*;
use tiletime_isa::{DType, PARTITION_PITCH, Pipe};

use super::shapes::shaped;
use super::{Neuron, Rule, typed};

const FP8: [DType; 3] = [DType::E4m3Inf, DType::E4m3, DType::E5m2];

pub(super) fn matmul(neuron: &Neuron, op: &NcMatmul) -> Rule {
    use DType::{Bf16, E4m3, E4m3Inf, F16, F32, Hf32};
    let (a, b) = (op.stationary.dtype(), op.moving.dtype());
    let depth = if op.double_row { 2 } else { 1 };
    if op.double_row {
        ensure!(neuron.array.double_row, "the chip has no double-row mode");
        ensure!(
            !op.transpose && op.tile_cols == 128,
            "double row excludes transposes and column tiles"
        );
        typed("stationary", &op.stationary, &FP8).and(typed("moving", &op.moving, &FP8))?;
        ensure!(
            op.moving.row_len().is_multiple_of(2),
            "`moving` must hold two rows in a partition"
        );
    }
    if op.transpose && neuron.array.exact_transpose {
        typed("dst", &op.dst, &[a])?;
    } else {
        let inputs = [&FP8[..], &[Bf16, F16, Hf32, F32]].concat();
        typed("stationary", &op.stationary, &inputs).and(typed("moving", &op.moving, &inputs))?;
        typed("dst", &op.dst, &neuron.array.result_types)?;
        ensure!((a.bits() == 32) == (b.bits() == 32), "if one input has 32 bits, both must");
        ensure!(!matches!((a, b), (E4m3, E4m3Inf) | (E4m3Inf, E4m3)), "{a} does not mix with {b}");
    }
    let (k, m) = (op.moving.rows(), op.stationary.row_len() / depth);
    ensure!(m <= PARTITIONS, "`stationary` has {m} columns, and the array {PARTITIONS}");
    shaped("stationary", &op.stationary, k, m * depth)?;
    result(neuron, &op.dst, m, op.moving.row_len() / depth)?;
    tile(neuron, "row", op.tile_row, op.tile_rows, k)?;
    tile(neuron, "column", op.tile_col, op.tile_cols, m)
}

pub(super) fn matmul_mx(neuron: &Neuron, op: &NcMatmulMx) -> Rule {
    let (k, m, n) = (op.moving.rows(), op.stationary.row_len(), op.moving.row_len());
    for (name, view, format, scale_name, scale) in [
        (
            "stationary",
            &op.stationary,
            op.stationary_type,
            "stationary_scale",
            &op.stationary_scale,
        ),
        ("moving", &op.moving, op.moving_type, "moving_scale", &op.moving_scale),
    ] {
        ensure!(neuron.array.mx_types.contains(&format), "the chip multiplies no MX {format}");
        packed(name, view, format).and(scales(scale_name, scale, view))?;
    }
    ensure!(
        m <= PARTITIONS && m.is_multiple_of(2),
        "`stationary` has {m} columns: not even, or over 128"
    );
    shaped("stationary", &op.stationary, k, m)?;
    typed("dst", &op.dst, &neuron.array.result_types).and(result(neuron, &op.dst, m, n))?;
    tile(neuron, "row", op.tile_row, op.tile_rows, k)
}

pub(super) fn quantize(op: &QuantizeMx) -> Rule {
    let format = op.dst_type;
    ensure!(matches!(format, DType::E4m3 | DType::E5m2), "it writes e4m3 or e5m2, not {format}");
    typed("src", &op.src, &[DType::F16, DType::Bf16])?;
    shaped("src", &op.src, op.dst.rows(), op.dst.row_len() * MX_LANES)?;
    packed("dst", &op.dst, format).and(scales("dst_scale", &op.dst_scale, &op.dst))
}

pub(super) fn transpose(neuron: &Neuron, op: &NcTranspose) -> Rule {
    let (rows, cols) = (op.data.rows(), op.data.row_len());
    let side = if op.engine == Pipe::Tensor { PARTITIONS } else { QUADRANT };
    let engine = op.engine;
    ensure!(
        rows.max(cols) <= side,
        "{engine} transposes {side} x {side} at most, not {rows} x {cols}"
    );
    if engine != Pipe::Tensor {
        return shaped("dst", &op.dst, cols, rows);
    }
    match neuron.array.exact_transpose {
        true => typed("dst", &op.dst, &[op.data.dtype()])?,
        false => typed("dst", &op.dst, &neuron.array.result_types)?,
    }
    result(neuron, &op.dst, cols, rows)
}

fn packed(name: &str, view: &View, format: DType) -> Rule {
    let rows = view.rows();
    ensure!(rows.is_multiple_of(QUADRANT), "`{name}` has {rows} partitions, no multiple of 32");
    typed(name, view, &[if format.bits() == 4 { DType::U16 } else { DType::U32 }])
}

fn scales(name: &str, scale: &View, data: &View) -> Rule {
    typed(name, scale, &[DType::U8, DType::E8m0]).and(shaped(
        name,
        scale,
        scale.rows(),
        data.row_len(),
    ))
}

fn result(neuron: &Neuron, dst: &View, m: usize, n: usize) -> Rule {
    let (at, row) = View { geometry: dst.with_rows(1, 1), ..*dst }.bytes();
    let (bank, banks) = (neuron.psum_bank_bytes, neuron.array.result_banks);
    let most = (banks * bank) as usize / dst.element_bytes();
    ensure!(n <= most, "it has {n} columns of results, and the most is {most}");
    let end = at.at as u64 % PARTITION_PITCH % bank + row.span();
    ensure!(end <= banks * bank, "`dst` must lie within {banks} PSUM bank(s) of {bank} bytes");
    shaped("dst", dst, m, n)
}

fn tile(neuron: &Neuron, side: &str, first: u8, size: u8, used: usize) -> Rule {
    let least = neuron.array.smallest_tile.max(QUADRANT as u8);
    ensure!(size.is_power_of_two() && size >= least, "the array has no tiles of {size} {side}s");
    let placed = first.is_multiple_of(size) && usize::from(first) < PARTITIONS;
    ensure!(placed, "a tile of {size} {side}s cannot start at {side} {first}");
    ensure!(used <= size.into(), "`stationary` needs {used} {side}s, and its tile has {size}");
    Ok(())
}
