//! Gathers and scatters within each partition.

use tiletime_isa::instr::neuron::GPSIMD_PARTITIONS;
use tiletime_isa::instr::{Instr, View};

use super::search::snake;
use super::tile::{Tile, all, cast};
use crate::world::Memories;

/// An instruction whose indices place the elements of `src`, or with `scatter` those of `dst`.
pub(crate) struct Moves {
    pub dst: View,
    pub src: View,
    pub indices: View,
    pub scatter: bool,
    /// The partitions that share their indices.
    pub group: usize,
    /// The elements that one index moves.
    run: usize,
}

impl Moves {
    pub fn of(instr: &Instr) -> Option<Moves> {
        let gather =
            |dst, src, indices| Moves { dst, src, indices, scatter: false, group: 1, run: 1 };
        Some(match instr {
            Instr::Gather(op) => gather(op.dst, op.data, op.indices),
            Instr::LocalGather(op) => Moves {
                group: GPSIMD_PARTITIONS,
                run: op.run.into(),
                ..gather(op.dst, op.data, op.indices)
            },
            Instr::IndirectCopy(op) => Moves {
                group: op.group.into(),
                scatter: op.scatter,
                ..gather(op.dst, op.src, op.indices)
            },
            _ => return None,
        })
    }

    /// The elements of a partition among which an index chooses.
    pub fn range(&self) -> usize {
        if self.scatter { self.dst } else { self.src }.row_len()
    }

    pub fn read_indices(&self, memories: &impl Memories) -> Vec<u32> {
        all(memories, self.indices)
    }

    /// For each element that a partition moves: the item of `all` that stands where its index does,
    /// and its place in that index's run.
    pub fn spread<T: Copy>(&self, all: &[T], row: usize) -> impl Iterator<Item = (T, usize)> {
        let moved = if self.scatter { self.src } else { self.dst }.row_len();
        let items = snake(all, self.indices, self.group, row, moved / self.run);
        items.into_iter().flat_map(|item| (0..self.run).map(move |step| (item, step)))
    }

    /// The index of each element that a partition moves.
    pub fn places(&self, indices: &[u32], row: usize) -> impl Iterator<Item = usize> {
        self.spread(indices, row).map(|(start, step)| start as usize + step)
    }

    /// Moves one partition's elements of `size` bytes. An index out of range moves nothing.
    pub fn apply(&self, indices: &[u32], row: usize, from: &[u8], to: &mut [u8], size: usize) {
        let (places, range) = (self.places(indices, row).enumerate(), self.range());
        for (position, index) in places.filter(|&(_, index)| index < range) {
            let (write, read) = if self.scatter { (index, position) } else { (position, index) };
            to[write * size..][..size].copy_from_slice(&from[read * size..][..size]);
        }
    }

    pub(super) fn run(&self, memories: &mut impl Memories) {
        let (Moves { dst, src, .. }, indices) = (self, self.read_indices(memories));
        let (to, size) = (Tile::new(*dst), dst.element_bytes());
        let from = cast(Tile::new(*src).all_bytes(memories), src.dtype(), dst.dtype());
        for (row, from) in from.chunks_exact(src.row_len() * size).enumerate() {
            let mut bytes = Vec::new();
            if self.scatter {
                to.append_row(memories, row, &mut bytes);
            }
            bytes.resize(dst.row_len() * size, 0);
            self.apply(&indices, row, from, &mut bytes, size);
            to.put_bytes(memories, row, &bytes);
        }
    }
}
