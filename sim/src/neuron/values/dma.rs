//! Transfers: the elements of one access pattern, in order, into another.

use tiletime_isa::instr::View;
use tiletime_isa::instr::neuron::{Alu, DmaCopy, SendRecv};
use tiletime_isa::num;

use super::HeldSums;
use super::alu::Operate;
use super::tile::{Tile, all, cast, decoded, encoded, swap_ends};
use crate::world::Memories;

/// An operand in equal parts, each where its index put it. A part that is skipped is `None`.
pub(crate) type Pieces = smallvec::SmallVec<[Option<View>; 1]>;

/// The integers of an index tile, row by row or column by column.
pub(crate) fn indices(view: View, by_column: bool, memories: &impl Memories) -> Vec<i64> {
    let mut bytes = Tile::new(view).all_bytes(memories);
    if by_column {
        bytes = swap_ends(&bytes, [view.rows(), 1, view.row_len()], view.element_bytes());
    }
    (0..view.elements()).map(|i| num::load(view.dtype(), &bytes, i) as i64).collect()
}

pub(crate) fn transfer(
    op: &DmaCopy,
    [to, from]: [&Pieces; 2],
    memories: &mut impl Memories,
    HeldSums(sums): &mut HeldSums,
) {
    let (dst_type, src_type) = (op.dst.dtype(), op.src.dtype());
    let held = sums.remove(&(op.dst.at.region, op.dst.at.at));
    let held = held.filter(|sum| sum.len() == op.src.elements());
    let adds = op.hold || op.accumulate || held.is_some();
    if let ([Some(dst)], [Some(src)]) = (&to[..], &from[..])
        && !adds
        && !op.transpose
        && dst_type == src_type
        && copy_rows(*dst, *src, memories)
    {
        return;
    }
    let (bytes, present) = collect(op, from, memories);
    let (mut bytes, mut sum) = (bytes, Vec::new());
    if adds {
        sum = decoded(src_type, &bytes);
        held.into_iter().for_each(|earlier| f32::with_row(Alu::Add, true, &mut sum, &earlier));
    } else {
        bytes = cast(bytes, src_type, dst_type);
    }
    if op.hold {
        sums.insert((op.dst.at.region, op.dst.at.at), sum);
        return;
    }
    let (len, size) = (op.dst.elements() / to.len(), op.dst.element_bytes());
    for (part, view) in to.iter().enumerate().filter_map(|(part, view)| Some((part, (*view)?))) {
        let (tile, range) = (Tile::new(view), part * len..(part + 1) * len);
        let mut added;
        let new = if adds {
            if op.accumulate {
                f32::with_row(Alu::Add, true, &mut sum[range.clone()], &all(memories, view));
            }
            added = encoded(dst_type, &sum[range.clone()]);
            &mut added[..]
        } else {
            &mut bytes[range.start * size..range.end * size]
        };
        if let Some(present) = &present {
            let old = tile.all_bytes(memories);
            let elements =
                new.chunks_exact_mut(size).zip(old.chunks_exact(size)).zip(&present[range]);
            elements
                .filter(|(_, present)| **present == 0)
                .for_each(|((new, old), _)| new.copy_from_slice(old));
        }
        tile.put_all(memories, new);
    }
}

/// Copies straight from one memory to another, if the rows of both are alike and contiguous.
fn copy_rows(dst: View, src: View, memories: &mut impl Memories) -> bool {
    let len = dst.row_len();
    if [dst.run_len(), src.run_len(), src.row_len()] != [len; 3] {
        return false;
    }
    let bytes = len * dst.element_bytes();
    (0..dst.rows()).all(|row| {
        let pair = memories.write_and_read(dst.row(row), src.row(row));
        pair.map(|(to, from)| to[..bytes].copy_from_slice(&from[..bytes])).is_some()
    })
}

/// The source's bytes in the order of the destination. If parts are skipped, also a byte for each
/// element that is 1 where it was read.
fn collect(op: &DmaCopy, from: &Pieces, memories: &impl Memories) -> (Vec<u8>, Option<Vec<u8>>) {
    let (len, size) = (op.src.elements() / from.len(), op.src.element_bytes());
    let mut bytes = Vec::with_capacity(op.src.elements() * size);
    for piece in from {
        match piece {
            Some(view) => Tile::new(*view).append_all(memories, &mut bytes),
            None => bytes.resize(bytes.len() + len * size, 0),
        }
    }
    let flags = |piece: &Option<View>| std::iter::repeat_n(u8::from(piece.is_some()), len);
    let present = from.contains(&None).then(|| from.iter().flat_map(flags).collect::<Vec<u8>>());
    if !op.transpose {
        return (bytes, present);
    }
    let shape = transposed_shape(op);
    (swap_ends(&bytes, shape, size), present.map(|present| swap_ends(&present, shape, 1)))
}

/// The first axis of a transposing transfer's source, all those between, and its last.
pub(crate) fn transposed_shape(op: &DmaCopy) -> [usize; 3] {
    let (first, last) = (op.src.rows(), op.src.free().last().map_or(1, |axis| axis.count as usize));
    [first, op.src.elements() / first / last, last]
}

/// Writes a tile that another core sent, which has the shape and type of `dst`.
pub(crate) fn receive(op: &SendRecv, mut bytes: Vec<u8>, memories: &mut impl Memories) {
    if op.op != Alu::Bypass {
        let mut held: Vec<f32> = all(memories, op.dst);
        f32::with_row(op.op, false, &mut held, &decoded(op.dst.dtype(), &bytes));
        bytes = encoded(op.dst.dtype(), &held);
    }
    Tile::new(op.dst).put_all(memories, &bytes);
}
