//! Plain copies, with their padding and atomics, and fills.

use tiletime_isa::instr::{BurstCopy, Fill, LoadScales, Pad, Reduce};
use tiletime_isa::num::{self, Overflow};
use tiletime_isa::{BinaryOp, DType, Rounding, eval};

use super::transpose::BLOCK;
use crate::lanes::copy_bytes;

pub(super) fn burst(copy: &BurstCopy, src: &[u8], dst: &mut [u8]) {
    let (bytes, padded) = (copy.bytes as usize, copy.padded_bytes() as usize);
    let (dtype, mut staged, mut widened) = (copy.written_type(), Vec::new(), Vec::new());
    for plane in 0..u64::from(copy.planes) {
        for row in 0..u64::from(copy.rows) {
            let from = (plane * copy.src_plane_stride + row * copy.src_stride) as usize;
            let to = (plane * copy.dst_plane_stride + row * copy.dst_stride) as usize;
            let (mut from, to) = (&src[from..][..bytes], &mut dst[to..][..padded]);
            if copy.widen {
                widen(copy, from, &mut widened);
                from = widened.as_flattened();
            }
            if padded == from.len() {
                store(copy.atomic, dtype, from, to);
            } else if copy.atomic == Reduce::None {
                pad_row(copy, from, to);
            } else {
                staged.resize(padded, 0);
                pad_row(copy, from, &mut staged);
                store(copy.atomic, dtype, &staged, to);
            }
        }
    }
}

fn widen(copy: &BurstCopy, row: &[u8], widened: &mut Vec<[u8; 4]>) {
    let wide = |i| eval::cast(copy.dtype, DType::F32, num::load(copy.dtype, row, i)) as u32;
    widened.clear();
    widened.extend((0..copy.written_bytes() as usize / 4).map(|i| wide(i).to_le_bytes()));
}

fn pad_row(copy: &BurstCopy, row: &[u8], padded: &mut [u8]) {
    let element = if copy.pad == Pad::First {
        let mut first = [0; 8];
        first.iter_mut().zip(row).for_each(|(to, from)| *to = *from);
        u64::from_le_bytes(first)
    } else {
        copy.pad_value.0
    };
    let word = repeated(copy.written_type(), element);
    let (left, rest) = padded.split_at_mut(copy.pad_left as usize);
    let (middle, right) = rest.split_at_mut(row.len());
    fill_with(left, word);
    copy_bytes(middle, row);
    fill_with(right, word);
}

pub(super) fn fill(fill: &Fill, dst: &mut [u8]) {
    let word = repeated(fill.dtype, fill.value.0);
    for row in 0..u64::from(fill.rows) {
        fill_with(&mut dst[(row * fill.stride) as usize..][..fill.bytes as usize], word);
    }
}

pub(super) fn load_scales(load: &LoadScales, src: &[u8], dst: &mut [u8]) {
    let bytes = load.across as usize * BLOCK;
    for group in 0..load.down as usize {
        let from = &src[group * load.src_stride as usize * BLOCK..][..bytes];
        dst[group * load.dst_stride as usize * BLOCK..][..bytes].copy_from_slice(from);
    }
}

/// Eight bytes' worth of the element in the low bits of `bits`.
fn repeated(dtype: DType, bits: u64) -> [u8; 8] {
    let mask = u64::MAX >> (u64::BITS - dtype.bits());
    ((bits & mask) * (u64::MAX / mask)).to_le_bytes()
}

fn fill_with(bytes: &mut [u8], word: [u8; 8]) {
    let (words, tail) = bytes.as_chunks_mut();
    words.fill(word);
    tail.copy_from_slice(&word[..tail.len()]);
}

/// Writes `new` over `old`, which is as long, or combines the two element by element.
#[inline]
pub(super) fn store(reduce: Reduce, dtype: DType, new: &[u8], old: &mut [u8]) {
    match (reduce, dtype) {
        (Reduce::None, _) => copy_bytes(old, new),
        (Reduce::Add, DType::F32 | DType::F16 | DType::Bf16) => add_floats(dtype, new, old),
        (Reduce::Add, _) => combine(BinaryOp::Add, dtype, new, old),
        (Reduce::Max, _) => combine(BinaryOp::Max, dtype, new, old),
        (Reduce::Min, _) => combine(BinaryOp::Min, dtype, new, old),
    }
}

fn combine(op: BinaryOp, dtype: DType, new: &[u8], old: &mut [u8]) {
    for i in 0..new.len() * 8 / dtype.bits() as usize {
        let bits =
            crate::lanes::combine(op, dtype, num::load(dtype, old, i), num::load(dtype, new, i));
        num::store(dtype, old, i, bits);
    }
}

/// A sum of 16-bit floats is still correctly rounded when it passes through `f32`.
fn add_floats(dtype: DType, new: &[u8], old: &mut [u8]) {
    const CHUNK: usize = 128;
    let size = dtype.bytes_for(1) as usize;
    let (mut sums, mut terms) = ([0.0; CHUNK], [0.0; CHUNK]);
    for (old, new) in old.chunks_mut(CHUNK * size).zip(new.chunks(CHUNK * size)) {
        let (sums, terms) = (&mut sums[..new.len() / size], &mut terms[..new.len() / size]);
        num::decode_slice(dtype, old, sums);
        num::decode_slice(dtype, new, terms);
        sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += *term);
        num::encode_slice(dtype, sums, old, Rounding::NearestEven, Overflow::Ieee);
    }
}
