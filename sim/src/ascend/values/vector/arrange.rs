//! The instructions that move elements between lanes.

use tiletime_isa::instr::{Stream, VectorCompress, VectorGather, VectorSpread, VectorTranspose};
use tiletime_isa::{DType, num};

use super::{Ub, in_register, place};
use crate::lanes::register::{BLOCK, Vector};
use crate::lanes::width;

/// An offset that leaves the source gives zeros; the checks report it.
pub fn gather(op: &VectorGather, ub: &mut Ub<'_>, streams: &[Stream]) {
    let item = op.item_bytes();
    for repeat in ub.repeats() {
        let mut result = Vector::ZERO;
        in_register(&streams[0]).for_each_run(ub.walk.mask_of(repeat), |at, bytes| {
            for index in at / item..(at + bytes).div_ceil(item) {
                let offset =
                    num::load(DType::U32, &ub.bytes[place(&streams[1], repeat, 4 * index)..], 0);
                if offset + item <= op.bytes {
                    let found = &ub.bytes[place(&streams[2], 0, offset)..][..item as usize];
                    result.0[(index * item) as usize..][..found.len()].copy_from_slice(found);
                }
            }
        });
        ub.store(&streams[0], repeat, &result);
    }
}

pub fn spread(op: &VectorSpread, ub: &mut Ub<'_>, streams: &[Stream]) {
    for repeat in ub.repeats() {
        let values = ub.load(&streams[1], repeat);
        let words: [u64; 8] = std::array::from_fn(|block| {
            Vector::splat(num::load(op.dtype, &values.0, block), width(op.dtype)).lane(0)
        });
        ub.store(&streams[0], repeat, &Vector::from_fn(|word| words[8 * word / BLOCK]));
    }
}

/// The offset from `src` of each element that is kept. `bits` starts at the instruction's own.
pub fn kept_places(op: &VectorCompress, bits: &[u8]) -> impl Iterator<Item = usize> {
    let is_kept = |&lane: &usize| op.bits.is_none() || bits[lane / 8] >> (lane % 8) & 1 == 1;
    (0..op.rows as usize).flat_map(move |row| {
        let lanes = (op.phase.into()..op.count as usize).step_by(op.every.into()).filter(is_kept);
        lanes.map(move |lane| {
            let byte = lane * width(op.dtype);
            (row * op.src_repeat as usize + byte / BLOCK * op.src_block as usize) * BLOCK
                + byte % BLOCK
        })
    })
}

pub fn compress(op: &VectorCompress, ub: &mut Ub<'_>, kept: &mut Vec<u8>) {
    let (width, src) = (width(op.dtype), &ub.bytes[op.src.at as usize..]);
    kept.clear();
    let places = kept_places(op, &ub.bytes[op.bits.map_or(0, |bits| bits.at as usize)..]);
    crate::lanes::with_constant_length(
        width,
        #[inline(always)]
        |width| places.for_each(|at| kept.extend_from_slice(&src[at..][..width])),
    );
    if !kept.is_empty() {
        ub.bytes[op.dst.at as usize..][..kept.len()].copy_from_slice(kept);
    }
    if let Some(count) = op.dst_count {
        num::store(DType::I64, &mut ub.bytes[count.at as usize..], 0, (kept.len() / width) as u64);
    }
}

pub fn transpose(op: &VectorTranspose, ub: &mut Ub<'_>, streams: &[Stream]) {
    match width(op.dtype) {
        1 => transpose_tiles::<1>(op, ub, streams),
        2 => transpose_tiles::<2>(op, ub, streams),
        _ => transpose_tiles::<4>(op, ub, streams),
    }
}

fn transpose_tiles<const WIDTH: usize>(op: &VectorTranspose, ub: &mut Ub<'_>, streams: &[Stream]) {
    let (rows, cols) = (usize::from(op.rows), usize::from(op.cols));
    let row_at =
        |stream: &Stream, repeat, row: usize| place(stream, repeat, row as u64 * stream.step);
    let mut tile = [[[0; WIDTH]; BLOCK]; BLOCK];
    for repeat in ub.repeats() {
        for (row, held) in tile[..rows].iter_mut().enumerate() {
            let read = &ub.bytes[row_at(&streams[1], repeat, row)..][..cols * WIDTH];
            held[..cols].as_flattened_mut().copy_from_slice(read);
        }
        for col in 0..cols {
            let written = &mut ub.bytes[row_at(&streams[0], repeat, col)..][..rows * WIDTH];
            for (element, held) in written.as_chunks_mut().0.iter_mut().zip(&tile) {
                *element = held[col];
            }
        }
    }
}
