//! Reductions and histograms.

use tiletime_isa::simd::{Histogram, LaneBinary, Reduce};
use tiletime_isa::{CompareOp, DType, num};

use super::register::{BLOCK, BYTES, Mask, Vector};
use crate::lanes::{self, float, integer, slots};

/// The results in the lowest lanes with zeros above, and the number of bytes that they take.
#[inline(always)]
pub fn reduce(op: Reduce, dtype: DType, source: &Vector, mask: Mask) -> (Vector, usize) {
    if dtype == DType::F32 && mask.is_full(4) {
        match op {
            Reduce::Sum => return (lowest([sum_singles(source), 0]), 4),
            Reduce::Max => return (lowest(extreme_single(source, 0)), 8),
            Reduce::Min => return (lowest(extreme_single(source, -1)), 8),
            _ => {}
        }
    }
    by_tree(op, dtype, source, mask)
}

#[inline(always)]
fn lowest([first, second]: [u32; 2]) -> Vector {
    Vector::from_fn(
        #[inline(always)]
        |at| if at == 0 { u64::from(second) << 32 | u64::from(first) } else { 0 },
    )
}

#[inline(always)]
fn sum_singles(source: &Vector) -> u32 {
    #[inline(always)]
    fn level<const N: usize>(values: &[f32]) -> [f32; N] {
        let mut sums = [0.0; N];
        (0..N).for_each(|at| sums[at] = values[2 * at] + values[2 * at + 1]);
        sums
    }
    let eighths = level::<8>(&level::<16>(&level::<32>(&float::singles(source))));
    let [low, high] = level::<2>(&level::<4>(&eighths));
    num::canonical(low + high).to_bits()
}

/// The largest lane (with `flip` 0) or the smallest (with -1), and the index of its first copy.
#[inline(always)]
fn extreme_single(source: &Vector, flip: i32) -> [u32; 2] {
    // Integers in the order of the floats, with NaN above all.
    let mut keys = [0; BYTES / 4];
    for (at, key) in keys.iter_mut().enumerate() {
        let bits: i32 = source.lane(at);
        let ordered = bits ^ (bits >> 31 & i32::MAX) ^ flip;
        *key = if source.lane::<f32>(at).is_nan() { i32::MAX } else { ordered };
    }
    let best = keys.iter().fold(i32::MIN, |best, &key| best.max(key));
    let mut first = keys.len() as u32 - 1;
    for (at, &key) in (0..).zip(&keys) {
        first = first.min(if key == best { at } else { u32::MAX });
    }
    [num::canonical(source.lane(first as usize)).to_bits(), first]
}

#[inline(never)]
fn by_tree(op: Reduce, dtype: DType, source: &Vector, mask: Mask) -> (Vector, usize) {
    let width = lanes::width(dtype);
    let (combine, neutral, group) = match op {
        Reduce::Sum => (LaneBinary::Add, 0.0, BYTES),
        Reduce::Max => (LaneBinary::Max, f64::NEG_INFINITY, BYTES),
        Reduce::Min => (LaneBinary::Min, f64::INFINITY, BYTES),
        Reduce::BlockSum => (LaneBinary::Add, 0.0, BLOCK),
        Reduce::BlockMax => (LaneBinary::Max, f64::NEG_INFINITY, BLOCK),
        Reduce::BlockMin => (LaneBinary::Min, f64::INFINITY, BLOCK),
        Reduce::PairSum => (LaneBinary::Add, 0.0, 2 * width),
    };
    let neutral = Vector::splat(lanes::constant(dtype, neutral), width);
    let enabled = source.blend(&neutral, mask.bytes(width));
    if op == Reduce::Sum && dtype.is_integer() && width == 2 {
        let values = (0..BYTES / width).map(|at| num::load(dtype, &enabled.0, at));
        return (lowest([values.fold(0, u64::wrapping_add) as u32, 0]), 4);
    }
    let mut folded = enabled;
    for _ in 0..(group / width).ilog2() {
        let [even, odd] = slots::deinterleave(&folded, &Vector::ZERO, width);
        folded = lanes::binary(combine, dtype, &even, &odd);
    }
    let bytes = BYTES / group * width;
    folded.0[bytes..].fill(0);
    if !matches!(op, Reduce::Max | Reduce::Min) {
        return (folded, bytes);
    }
    let same_bits = match width {
        2 => DType::U16,
        4 => DType::U32,
        _ => DType::U64,
    };
    let extreme = Vector::splat(num::load(dtype, &folded.0, 0), width);
    let found = integer::compare(CompareOp::Eq, same_bits, source, &extreme)
        | lanes::compare(CompareOp::Ne, dtype, source, source);
    let first = (found & mask).enabled(width).next().unwrap_or(0);
    num::store(same_bits, &mut folded.0, 1, first as u64);
    (folded, 2 * width)
}

/// `counts` plus the histogram of the enabled bytes of `source`.
pub fn histogram(op: Histogram, counts: &Vector, source: &Vector, mask: Mask) -> Vector {
    let mut bins = [0_u16; 256];
    mask.enabled(1).for_each(|at| bins[usize::from(source.0[at])] += 1);
    if matches!(op, Histogram::CumulativeLow | Histogram::CumulativeHigh) {
        (1..bins.len()).for_each(|value| bins[value] += bins[value - 1]);
    }
    let first = if matches!(op, Histogram::High | Histogram::CumulativeHigh) { 128 } else { 0 };
    Vector::from_fn(|at| counts.lane::<u16>(at).wrapping_add(bins[first + at]))
}
