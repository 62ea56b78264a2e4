//! The cube's matrix multiply: operands widen to `f32` panels, and sums grow in place in L0C.

use tiletime_isa::instr::{FractalOrder, Hf32Mode, Mmad};
use tiletime_isa::layout::{L0C_STRIP_COLS as COLS, Layout, MX_GROUP, Matrix, c0};
use tiletime_isa::num::{self, Overflow, simd};
use tiletime_isa::{Address, DType, Rounding};

use super::Memories;
use super::transpose::{FRACTAL, Fractal, ROWS, transposed};
use crate::lanes::product::{Panels, StripRow, accumulate};

/// The most products of two bytes whose sum `f32` is sure to hold exactly.
const EXACT_DEPTH: usize = 256;

/// Working memory, kept from one instruction to the next.
#[derive(Default)]
pub(super) struct Buffers {
    a: Vec<f32>,
    b: Vec<f32>,
    scales: Vec<f32>,
    partial: Vec<StripRow>,
    totals: Vec<i64>,
}

/// How the left tile and the right one lie in their memories, each with K along its rows.
pub(crate) fn operand_layouts(mmad: &Mmad) -> [Matrix; 2] {
    let (layout, cols) = match mmad.a_order {
        _ if mmad.gemv && mmad.m == 1 => (Layout::Nd, mmad.k.into()),
        FractalOrder::Nz => (Layout::Nz, mmad.k.into()),
        FractalOrder::Zz | FractalOrder::ZzPadded => (Layout::Zz, mmad.a_depth()),
    };
    [
        Matrix { layout, dtype: mmad.a_type, rows: mmad.m as usize, cols: cols as usize },
        Matrix {
            layout: Layout::Nz,
            dtype: mmad.b_type,
            rows: mmad.n as usize,
            cols: mmad.k as usize,
        },
    ]
}

pub(super) fn execute(mmad: &Mmad, memories: &mut impl Memories, buffers: &mut Buffers) {
    let (k, n) = (mmad.k as usize, mmad.n as usize);
    let left = Matrix { layout: Layout::Nz, dtype: mmad.a_type, rows: mmad.m as usize, cols: k };
    let [_, right] = operand_layouts(mmad);
    let ((rows, depth), (cols, _)) = (left.padded(), right.padded());
    let a = aligned(&mut buffers.a, rows * depth);
    let b = aligned(&mut buffers.b, cols * depth);
    unpack_left(mmad, &left, memories.read(mmad.a), a);
    unpack_right(mmad, memories.read(mmad.b), b);
    let b = b.as_chunks_mut::<COLS>().0;
    if mmad.scaled {
        if let Some(scales) = read_scales(mmad.a, &left, memories, &mut buffers.scales) {
            simd::dispatch(
                #[inline(always)]
                || scale_left(&left, &scales, &buffers.scales, a),
            );
        }
        if let Some(scales) = read_scales(mmad.b, &right, memories, &mut buffers.scales) {
            simd::dispatch(
                #[inline(always)]
                || scale_right(depth, &scales, &buffers.scales, b),
            );
        }
    }

    // Zeros, or the bias, for the first row of each strip.
    let bias = mmad.bias.filter(|_| !mmad.clear).map(|bias| &memories.read(bias)[..4 * n]);
    let start = &mut buffers.partial;
    start.clear();
    if mmad.clear || bias.is_some() {
        start.resize(cols / COLS, [0; 4 * COLS]);
        let bias = bias.unwrap_or_default();
        start.as_flattened_mut()[..bias.len()].copy_from_slice(bias);
    }
    let c = &mut memories.write(mmad.dst).as_chunks_mut().0[..cols / COLS * rows];
    c.chunks_exact_mut(rows).zip(&*start).for_each(|(strip, row)| strip.fill(*row));

    let panels = Panels { a, b, rows, depth, c0: c0(mmad.a_type) };
    if mmad.a_type.is_float() {
        accumulate(panels, 0..k, c);
    } else {
        accumulate_integers(panels, k, c, &mut buffers.partial, &mut buffers.totals);
    }
}

/// `len` values that start on a cache line, holding whatever they last held.
fn aligned(buffer: &mut Vec<f32>, len: usize) -> &mut [f32] {
    if buffer.len() < len + COLS {
        buffer.resize(len + COLS, 0.0);
    }
    let skip = buffer.as_ptr().align_offset(size_of::<StripRow>()).min(COLS);
    &mut buffer[skip..][..len]
}

/// Widens the first elements of `bytes`, at most a fractal's worth.
fn widen(dtype: DType, mode: Hf32Mode, bytes: &[u8], values: &mut [f32]) {
    num::decode_slice(dtype, bytes, values);
    let rounding = match (dtype, mode) {
        (DType::F32 | DType::Hf32, Hf32Mode::TiesAway) => Rounding::NearestAway,
        (DType::F32, Hf32Mode::TiesToEven) | (DType::Hf32, _) => Rounding::NearestEven,
        _ => return,
    };
    let mut rounded = [0; FRACTAL];
    num::encode_slice(DType::Hf32, values, &mut rounded, rounding, Overflow::Ieee);
    num::decode_slice(DType::Hf32, &rounded, values);
}

fn unpack_left(mmad: &Mmad, left: &Matrix, bytes: &[u8], a: &mut [f32]) {
    let (dtype, c0) = (left.dtype, c0(left.dtype));
    let [source, _] = operand_layouts(mmad);
    let from = |element: usize| &bytes[dtype.bytes_for(element as u64) as usize..];
    for (panel, values) in a.chunks_exact_mut(left.padded().0 * c0).enumerate() {
        let col = panel * c0;
        if mmad.gemv && mmad.m == 1 {
            values.fill(0.0);
            widen(dtype, mmad.hf32, from(col), &mut values[..c0.min(left.cols - col)]);
            continue;
        }
        for (group, values) in values.chunks_exact_mut(ROWS * c0).enumerate() {
            widen(dtype, mmad.hf32, from(source.offset(group * ROWS, col)), values);
        }
    }
}

fn unpack_right(mmad: &Mmad, bytes: &[u8], b: &mut [f32]) {
    let [_, deep, wide] = mmad.fractals().map(|count| count as usize);
    let fractals: &[Fractal] = bytes.as_chunks().0;
    for (i, values) in b.chunks_exact_mut(ROWS * c0(mmad.b_type)).enumerate() {
        let columns = transposed(mmad.b_type, &fractals[i % deep * wide + i / deep]);
        widen(mmad.b_type, mmad.hf32, &columns, values);
    }
}

/// Decodes the scale slots of the operand at `tile` into `values`, and returns their layout.
fn read_scales(
    tile: Address,
    operand: &Matrix,
    memories: &impl Memories,
    values: &mut Vec<f32>,
) -> Option<Matrix> {
    let cols = operand.cols.div_ceil(MX_GROUP);
    let scales = Matrix { layout: Layout::MxScales, dtype: DType::E8m0, rows: operand.rows, cols };
    values.resize(scales.bytes(), 0.0);
    num::decode_slice(DType::E8m0, memories.read(tile.scale_slots()?), values);
    Some(scales)
}

#[inline(always)]
fn scale_left(left: &Matrix, layout: &Matrix, scales: &[f32], a: &mut [f32]) {
    let (rows, c0) = (left.padded().0, c0(left.dtype));
    for col in (0..left.cols).step_by(c0.min(MX_GROUP)) {
        for first in (0..rows).step_by(ROWS) {
            let values = a[left.offset(first, col)..].chunks_mut(c0);
            let scales = scales[layout.offset(first, col / MX_GROUP)..].iter().step_by(2);
            for (row, scale) in values.zip(scales).take(ROWS) {
                row[..c0.min(MX_GROUP)].iter_mut().for_each(|value| *value *= scale);
            }
        }
    }
}

#[inline(always)]
fn scale_right(depth: usize, layout: &Matrix, scales: &[f32], b: &mut [[f32; COLS]]) {
    for (strip, lines) in b.chunks_exact_mut(depth).enumerate() {
        for (group, lines) in lines.chunks_mut(MX_GROUP).enumerate() {
            let scales = &scales[layout.offset(strip * COLS, group)..];
            let scales: [f32; COLS] = std::array::from_fn(|col| scales[2 * col]);
            for line in lines {
                for col in 0..COLS {
                    line[col] *= scales[col];
                }
            }
        }
    }
}

/// Integers take the float kernel in steps short enough to be exact. The total saturates once.
fn accumulate_integers(
    panels: Panels,
    k: usize,
    c: &mut [StripRow],
    partial: &mut Vec<StripRow>,
    totals: &mut Vec<i64>,
) {
    totals.clear();
    totals.extend(
        c.as_flattened().as_chunks().0.iter().map(|old| i64::from(i32::from_le_bytes(*old))),
    );
    for start in (0..k).step_by(EXACT_DEPTH) {
        partial.clear();
        partial.resize(c.len(), [0; 4 * COLS]);
        accumulate(panels, start..k.min(start + EXACT_DEPTH), partial);
        for (total, sum) in totals.iter_mut().zip(partial.as_flattened().as_chunks().0) {
            *total += i64::from(f32::from_le_bytes(*sum) as i32);
        }
    }
    for (new, total) in c.as_flattened_mut().as_chunks_mut().0.iter_mut().zip(totals) {
        *new = ((*total).clamp(i32::MIN.into(), i32::MAX.into()) as i32).to_le_bytes();
    }
}
