//! The Tensor engine, in the order of summation that was recorded on Trn3.
//!
//! Each run of partitions is summed in order, the runs are added as a balanced tree, and only then
//! is the result added to PSUM. Packed operands first round sums of pairs to 11 bits.

use tiletime_isa::instr::neuron::*;
use tiletime_isa::instr::{Instr, View};
use tiletime_isa::layout::L0C_STRIP_COLS as COLS;
use tiletime_isa::num::{self, simd};
use tiletime_isa::{DType, PARTITION_PITCH};

use super::tile::{Rows, Tile, all, cast, decoded, encoded, swap_ends};
use crate::lanes::product::{self as kernel, StripRow};
use crate::world::Memories;

/// The values of k that lie side by side in the left panel.
const C0: usize = 8;
/// The strips of results that are summed at a time, so that the partial sums stay in the cache.
const STRIPS: usize = 2;

/// Which results of a matmul are added to what PSUM holds.
#[derive(Clone)]
pub(crate) enum Adds {
    None,
    All,
    /// One entry for each element.
    Some(Vec<bool>),
}

/// Working memory, kept from one instruction to the next.
#[derive(Default)]
pub(crate) struct Panels {
    left: Vec<f32>,
    right: Vec<[f32; COLS]>,
    runs: Vec<StripRow>,
    /// The product, with rows padded to whole strips.
    product: Vec<f32>,
}

/// Runs an instruction of the Tensor engine.
pub(crate) fn multiply(
    instr: &Instr,
    adds: &Adds,
    exact_transpose: bool,
    memories: &mut impl Memories,
    panels: &mut Panels,
) {
    let dst = match instr {
        Instr::NcTranspose(op) => return transpose(op, exact_transpose, memories),
        Instr::NcMatmul(op) if op.transpose && exact_transpose => return permute(op, memories),
        Instr::NcMatmul(op) if op.double_row => {
            let [left, right] = [op.stationary, op.moving].map(|view| all(memories, view));
            let runs = runs_of((0..op.moving.rows()).collect(), QUADRANT);
            packed::<2>(&left, &right, &runs, op.dst, &mut panels.product);
            op.dst
        }
        Instr::NcMatmul(op) => {
            plain(op, memories, panels);
            op.dst
        }
        Instr::NcMatmulMx(op) => {
            let left = scaled(op.stationary, op.stationary_type, op.stationary_scale, memories);
            let right = scaled(op.moving, op.moving_type, op.moving_scale, memories);
            // Within a quadrant, the groups of eight partitions go in the order 0, 2, 1, 3.
            let order = (0..op.moving.rows()).map(|k| k & !24 | (k & 8) << 1 | (k & 16) >> 1);
            packed::<MX_LANES>(
                &left,
                &right,
                &runs_of(order.collect(), QUADRANT / 2),
                op.dst,
                &mut panels.product,
            );
            op.dst
        }
        _ => unreachable!("the chip places no other instruction on the Tensor engine"),
    };
    let (len, mut psum) = (dst.row_len(), Rows::<f32>::new(dst));
    let rows = panels.product.chunks_exact_mut(len.next_multiple_of(COLS)).take(dst.rows());
    for (row, sums) in rows.enumerate() {
        let sums = &mut sums[..len];
        match adds {
            Adds::None => {}
            Adds::All => {
                sums.iter_mut().zip(psum.get(memories, row)).for_each(|(sum, old)| *sum += *old)
            }
            Adds::Some(flags) => {
                let pairs = sums.iter_mut().zip(psum.get(memories, row)).zip(&flags[row * len..]);
                pairs.filter(|(_, adds)| **adds).for_each(|((sum, old), _)| *sum += *old);
            }
        }
        psum.put(memories, row, sums);
    }
}

fn runs_of(order: Vec<usize>, len: usize) -> Vec<Vec<usize>> {
    order.chunks(len).map(<[usize]>::to_vec).collect()
}

/// Adds `count` partial sums as a balanced tree into the first. `add` takes two of their positions.
#[inline(always)]
fn add_as_tree(count: usize, mut add: impl FnMut(usize, usize)) {
    let mut gap = 1;
    while gap < count {
        (0..count - gap).step_by(2 * gap).for_each(|first| add(first, first + gap));
        gap *= 2;
    }
}

fn plain(op: &NcMatmul, memories: &impl Memories, panels: &mut Panels) {
    let Panels { left, right, runs, product } = panels;
    let (k, width) = (op.moving.rows(), op.dst.row_len().next_multiple_of(COLS));
    let (rows, depth) = (op.dst.rows().next_multiple_of(COLS), k.next_multiple_of(C0));
    // What the padding holds reaches only results that are dropped.
    left.resize(rows * depth, 0.0);
    right.resize(width / COLS * depth, [0.0; COLS]);
    product.resize(rows * width, 0.0);
    let (mut stationary, mut moving) =
        (Rows::<f32>::new(op.stationary), Rows::<f32>::new(op.moving));
    for k in 0..k {
        let column = left[k / C0 * rows * C0 + k % C0..].iter_mut().step_by(C0);
        column.zip(stationary.get(memories, k)).for_each(|(to, from)| *to = *from);
        let (whole, rest) = moving.get(memories, k).as_chunks::<COLS>();
        let mut strips = right[k..].iter_mut().step_by(depth);
        whole.iter().zip(&mut strips).for_each(|(from, to)| *to = *from);
        strips.for_each(|to| to[..rest.len()].copy_from_slice(rest));
    }
    let count = k.div_ceil(QUADRANT);
    for (block, b) in right.chunks(STRIPS * depth).enumerate() {
        let len = b.len() / depth * rows;
        runs.clear();
        runs.resize(count * len, [0; 4 * COLS]);
        for (run, sums) in runs.chunks_exact_mut(len).enumerate() {
            let operands = kernel::Panels { a: left, b, rows, depth, c0: C0 };
            kernel::accumulate(operands, run * QUADRANT..k.min((run + 1) * QUADRANT), sums);
        }
        simd::dispatch(
            #[inline(always)]
            || {
                for strip in 0..len / rows {
                    let first = (block * STRIPS + strip) * COLS;
                    for (row, out) in product.chunks_exact_mut(width).enumerate() {
                        let at = strip * rows + row;
                        let mut sums = [[0.0; COLS]; PARTITIONS / QUADRANT];
                        // Runs that are absent stay zero, which changes no sum.
                        for (run, sums) in sums.iter_mut().enumerate().take(count) {
                            let bytes = runs[run * len + at].as_chunks().0;
                            (0..COLS).for_each(|i| sums[i] = f32::from_le_bytes(bytes[i]));
                        }
                        let ([a, b, c, d], out) = (sums, &mut out[first..][..COLS]);
                        (0..COLS).for_each(|i| out[i] = (a[i] + b[i]) + (c[i] + d[i]));
                    }
                }
            },
        );
    }
}

/// Rounds to 11 significant bits, to nearest even.
#[inline(always)]
fn shorten(value: f32) -> f32 {
    let bits = value.to_bits();
    f32::from_bits(bits.wrapping_add(0xFFF + (bits >> 13 & 1)) & !0x1FFF)
}

/// Multiplies operands laid out as `[partition][lane][column]`.
fn packed<const LANES: usize>(
    left: &[f32],
    right: &[f32],
    runs: &[Vec<usize>],
    dst: View,
    product: &mut Vec<f32>,
) {
    let (m, n, width) = (dst.rows(), dst.row_len(), dst.row_len().next_multiple_of(COLS));
    product.resize(m * width, 0.0);
    let mut sums = vec![0.0; runs.len() * n];
    for (row, out) in product.chunks_exact_mut(width).enumerate() {
        sums.fill(0.0);
        simd::dispatch(
            #[inline(always)]
            || {
                for (run, sums) in runs.iter().zip(sums.chunks_exact_mut(n)) {
                    for &k in run {
                        let a: [f32; LANES] =
                            std::array::from_fn(|lane| left[(k * LANES + lane) * m + row]);
                        let b: [&[f32]; LANES] =
                            std::array::from_fn(|lane| &right[(k * LANES + lane) * n..][..n]);
                        for (i, sum) in sums.iter_mut().enumerate() {
                            let pair =
                                |at: usize| shorten(a[at] * b[at][i] + a[at + 1] * b[at + 1][i]);
                            *sum += if LANES == 2 { pair(0) } else { shorten(pair(0) + pair(2)) };
                        }
                    }
                }
            },
        );
        add_as_tree(runs.len(), |to, from| {
            (0..n).for_each(|i| sums[to * n + i] += sums[from * n + i])
        });
        out[..n].copy_from_slice(&sums[..n]);
    }
}

/// The partition that holds the scales of a data partition.
pub(crate) fn scale_row(scales: View, data_row: usize) -> View {
    let row = data_row / QUADRANT * QUADRANT + data_row % QUADRANT / MX_GROUP_PARTITIONS;
    let at = scales.at.offset(row as i64 * PARTITION_PITCH as i64);
    View { at, geometry: scales.with_rows(1, 1) }
}

/// The values of a packed operand times their scales, as `[partition][lane][column]`.
fn scaled(view: View, format: DType, scales: View, memories: &impl Memories) -> Vec<f32> {
    let (values, len) = (decoded(format, &Tile::new(view).all_bytes(memories)), view.row_len());
    let mut out = Vec::with_capacity(values.len());
    for (row, values) in values.chunks_exact(len * MX_LANES).enumerate() {
        let factors = decoded(DType::E8m0, &Tile::new(scale_row(scales, row)).all_bytes(memories));
        for lane in 0..MX_LANES {
            out.extend(
                factors.iter().enumerate().map(|(i, factor)| values[i * MX_LANES + lane] * factor),
            );
        }
    }
    out
}

pub(super) fn quantize(op: &QuantizeMx, memories: &mut impl Memories) {
    // One below the format's largest exponent, so that rounding cannot overflow.
    let headroom = if op.dst_type == DType::E4m3 { 7 } else { 14 };
    let (mut values, len) = (all::<f32>(memories, op.src), op.src.row_len());
    for (group, values) in values.chunks_exact_mut(MX_GROUP_PARTITIONS * len).enumerate() {
        let mut largest = vec![0u32; len / MX_LANES];
        for row in values.chunks_exact(len) {
            for (largest, lanes) in largest.iter_mut().zip(row.as_chunks::<MX_LANES>().0) {
                *largest = lanes.iter().fold(*largest, |most, lane| most.max(lane.abs().to_bits()));
            }
        }
        let codes: Vec<u8> =
            largest.iter().map(|bits| ((bits >> 23) as u8).saturating_sub(headroom)).collect();
        let factors = decoded(DType::E8m0, &codes);
        let packed = values.as_chunks_mut::<MX_LANES>().0.iter_mut().zip(factors.iter().cycle());
        packed.for_each(|(lanes, factor)| *lanes = lanes.map(|lane| lane / factor));
        Tile::new(scale_row(op.dst_scale, group * MX_GROUP_PARTITIONS)).put_all(memories, &codes);
    }
    Tile::new(op.dst).put_all(memories, &encoded(op.dst_type, &values));
}

/// Unless it is `exact`, it multiplies by the identity, and zero times infinity spoils a whole row.
pub(super) fn transpose(op: &NcTranspose, exact: bool, memories: &mut impl Memories) {
    let (data, dtype) = (op.data, op.dst.dtype());
    let bytes = Tile::new(data).all_bytes(memories);
    let bytes = swap_ends(&bytes, [data.rows(), 1, data.row_len()], data.element_bytes());
    if exact {
        return Tile::new(op.dst).put_all(memories, &cast(bytes, data.dtype(), dtype));
    }
    let mut values = decoded(data.dtype(), &bytes);
    for row in values.chunks_exact_mut(data.rows()) {
        let strays = row.iter().filter(|value| !value.is_finite()).count();
        let spoilt = row.iter_mut().filter(|value| strays > usize::from(!value.is_finite()));
        spoilt.for_each(|value| *value = num::canonical(f32::NAN));
    }
    Tile::new(op.dst).put_all(memories, &encoded(dtype, &values));
}

/// A matmul in transpose mode: each column of `moving` picks one partition of `stationary`.
fn permute(op: &NcMatmul, memories: &mut impl Memories) {
    let (m, n, size) = (op.dst.rows(), op.dst.row_len(), op.dst.element_bytes());
    let (from, picks) =
        (Tile::new(op.stationary).all_bytes(memories), all::<f32>(memories, op.moving));
    let mut bytes = vec![0; m * n * size];
    for (at, _) in picks.iter().enumerate().filter(|(_, pick)| **pick != 0.0) {
        for row in 0..m {
            bytes[(row * n + at % n) * size..][..size]
                .copy_from_slice(&from[(at / n * m + row) * size..][..size]);
        }
    }
    Tile::new(op.dst).put_all(memories, &bytes);
}
