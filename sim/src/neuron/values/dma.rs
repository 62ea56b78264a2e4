//! Transfers: the elements of one access pattern, in order, into another.

use std::collections::BTreeMap;

use tiletime_isa::instr::View;
use tiletime_isa::instr::neuron::{Alu, DmaCopy, SendRecv};
use tiletime_isa::{Region, num};

use super::alu::Operate;
use super::tile::{Tile, all, cast, decoded, encoded, swap_ends};
use crate::lanes::copy_bytes;
use crate::world::Memories;

/// An operand in equal parts, each where its index put it. A part that is skipped is `None`.
pub(crate) type Pieces = smallvec::SmallVec<[Option<View>; 1]>;

/// What the DMA engines hold of each sum that they have not written yet, by its destination.
#[derive(Default)]
pub(crate) struct Held<T>(BTreeMap<(Region, i64), Vec<T>>);

impl<T> Held<T> {
    pub fn take(&mut self, op: &DmaCopy) -> Option<Vec<T>> {
        let held = self.0.remove(&(op.dst.at.region, op.dst.at.at));
        held.filter(|sum| sum.len() == op.src.elements())
    }

    pub fn has(&self, op: &DmaCopy) -> bool {
        self.0.contains_key(&(op.dst.at.region, op.dst.at.at))
    }

    pub fn put(&mut self, op: &DmaCopy, sum: Vec<T>) {
        self.0.insert((op.dst.at.region, op.dst.at.at), sum);
    }
}

/// Of an item of `size` bytes for each element of `indices`, those that a transfer uses, in its order.
/// A transpose goes column by column, and stops once it has its rows.
pub(crate) fn used_indices(op: &DmaCopy, indices: View, all: Vec<u8>, size: usize) -> Vec<u8> {
    if !op.transpose {
        return all;
    }
    let mut used = swap_ends(&all, [indices.rows(), 1, indices.row_len()], size);
    used.truncate(op.src.rows() * size);
    used
}

/// The integers that a transfer takes from an index tile.
pub(crate) fn indices(op: &DmaCopy, view: View, memories: &impl Memories) -> Vec<i64> {
    let size = view.element_bytes();
    let bytes = used_indices(op, view, Tile::new(view).all_bytes(memories), size);
    (0..bytes.len() / size).map(|i| num::load(view.dtype(), &bytes, i) as i64).collect()
}

pub(crate) fn transfer(
    op: &DmaCopy,
    [to, from]: [&Pieces; 2],
    memories: &mut impl Memories,
    sums: &mut Held<f32>,
) {
    let (dst_type, src_type) = (op.dst.dtype(), op.src.dtype());
    let held = sums.take(op);
    let adds = op.hold || op.accumulate || held.is_some();
    if let ([Some(dst)], [Some(src)]) = (&to[..], &from[..])
        && !adds
        && !op.transpose
        && dst_type == src_type
        && copy_rows(*dst, *src, memories)
    {
        return;
    }
    let (mut bytes, mut sum) = (collect(op, from, memories), Vec::new());
    let present = present(op, from);
    if adds {
        sum = decoded(src_type, &bytes);
        held.into_iter().for_each(|earlier| f32::with_row(Alu::Add, true, &mut sum, &earlier));
    } else {
        bytes = cast(bytes, src_type, dst_type);
    }
    if op.hold {
        return sums.put(op, sum);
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
        pair.map(|(to, from)| copy_bytes(&mut to[..bytes], &from[..bytes])).is_some()
    })
}

/// The source's bytes in the order of the destination.
fn collect(op: &DmaCopy, from: &Pieces, memories: &impl Memories) -> Vec<u8> {
    let (len, size) = (op.src.elements() / from.len(), op.src.element_bytes());
    let mut bytes = Vec::with_capacity(op.src.elements() * size);
    for piece in from {
        match piece {
            Some(view) => Tile::new(*view).append_all(memories, &mut bytes),
            None => bytes.resize(bytes.len() + len * size, 0),
        }
    }
    in_order_of_dst(op, bytes, size)
}

/// If parts of the source are skipped, a byte for each element of the destination that is 1 where
/// it was read.
pub(crate) fn present(op: &DmaCopy, from: &Pieces) -> Option<Vec<u8>> {
    let len = op.src.elements() / from.len();
    let flags = |piece: &Option<View>| std::iter::repeat_n(u8::from(piece.is_some()), len);
    from.contains(&None).then(|| in_order_of_dst(op, from.iter().flat_map(flags).collect(), 1))
}

/// Reorders an item of `size` bytes for each element of the source. A transpose swaps its end axes.
pub(crate) fn in_order_of_dst(op: &DmaCopy, items: Vec<u8>, size: usize) -> Vec<u8> {
    if !op.transpose {
        return items;
    }
    let (first, last) = (op.src.rows(), op.src.free().last().map_or(1, |axis| axis.count as usize));
    swap_ends(&items, [first, op.src.elements() / first / last, last], size)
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
