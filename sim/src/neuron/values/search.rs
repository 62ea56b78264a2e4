//! Searches, sorts and shuffles.

use std::cmp::Ordering;

use tiletime_isa::instr::View;
use tiletime_isa::instr::neuron::*;
use tiletime_isa::num::canonical;

use super::reduce::condense;
use super::tile::{Rows, Tile, all};
use crate::world::Memories;

const MISS: u32 = u32::MAX;

/// Largest first, with NaN above all.
fn descending(a: &f32, b: &f32) -> Ordering {
    canonical(*b).total_cmp(&canonical(*a))
}

pub(super) fn max8(op: &Max8, memories: &mut impl Memories) {
    condense(memories, op.dst, op.src, |_, _, lanes: &mut [f32], results| {
        lanes.select_nth_unstable_by(7, descending);
        results.extend_from_slice(&lanes[..8]);
        results.sort_by(descending);
    });
}

/// The first position of each value that no value before it in `order` has taken.
fn positions(data: &[f32], values: &[f32], order: impl Iterator<Item = usize>) -> [u32; 8] {
    let mut found = [MISS; 8];
    for slot in order {
        let mut matches = (0..).zip(data).filter(|(_, x)| **x == values[slot]).map(|(at, _)| at);
        found[slot] = matches.find(|at| !found.contains(at)).unwrap_or(MISS);
    }
    found
}

pub(super) fn find_index8(op: &FindIndex8, memories: &mut impl Memories) {
    let mut values = Rows::new(op.values);
    condense(memories, op.dst, op.data, |memories, row, lanes, results| {
        results.extend(positions(lanes, values.get(memories, row), 0..8));
    });
}

pub(super) fn match_replace8(op: &MatchReplace8, memories: &mut impl Memories) {
    let (mut to, mut from, mut values) =
        (Rows::new(op.dst), Rows::new(op.data), Rows::new(op.values));
    for row in 0..op.dst.rows() {
        let lanes = from.get(memories, row);
        let found = positions(lanes, values.get(memories, row), (0..8).rev());
        found
            .iter()
            .filter(|at| **at != MISS)
            .for_each(|&at| lanes[at as usize] = op.replacement.0 as f32);
        to.put(memories, row, lanes);
        op.dst_index.into_iter().for_each(|index| Rows::new(index).put(memories, row, &found));
    }
}

/// The first `count` elements that the `group` partitions around `row` hold, column by column.
pub(super) fn snake<L: Copy>(
    lanes: &[L],
    view: View,
    group: usize,
    row: usize,
    count: usize,
) -> Vec<L> {
    (0..count)
        .map(|i| lanes[(row / group * group + i % group) * view.row_len() + i / group])
        .collect()
}

pub(super) fn top_k(op: &TopK, memories: &mut impl Memories) {
    let lanes: Vec<f32> = all(memories, op.src);
    let (mut to, mut to_index) = (Rows::new(op.dst), Rows::new(op.dst_index));
    for first in (0..op.dst.rows()).step_by(GPSIMD_PARTITIONS) {
        let held = snake(&lanes, op.src, GPSIMD_PARTITIONS, first, op.n as usize);
        let mut ranked: Vec<(u32, f32)> = (0..).zip(held).collect();
        ranked.sort_by(|a, b| descending(&a.1, &b.1));
        let (indices, values): (Vec<_>, Vec<_>) =
            ranked.into_iter().take(op.dst.row_len()).rev().unzip();
        for row in first..first + GPSIMD_PARTITIONS {
            to.put(memories, row, &values);
            to_index.put(memories, row, &indices);
        }
    }
}

pub(super) fn shuffle(op: &StreamShuffle, memories: &mut impl Memories) {
    let (to, bytes) = (Tile::new(op.dst), Tile::new(op.src).all_bytes(memories));
    let len = bytes.len() / op.src.rows();
    for row in 0..op.dst.rows() {
        if let Some(from) = op.source_of(row) {
            to.put_bytes(memories, row, &bytes[from * len..][..len]);
        }
    }
}

pub(super) fn nonzero(op: &Nonzero, memories: &mut impl Memories) {
    let (mut to, mut from) = (Rows::new(op.dst), Rows::<f32>::new(op.src));
    for row in (0..op.dst.rows()).step_by(GPSIMD_PARTITIONS) {
        let found = (0u32..).zip(from.get(memories, row)).filter(|(_, x)| **x != 0.0);
        let mut words: Vec<u32> =
            found.map(|(at, _)| at.wrapping_add(op.offset.0 as i32 as u32)).collect();
        let count = words.len() as u32;
        words.resize(op.src.row_len(), op.padding.0 as i32 as u32);
        words.push(count);
        to.put(memories, row, &words);
    }
}

pub(super) fn sequence_bounds(op: &SequenceBounds, memories: &mut impl Memories) {
    condense(memories, op.dst, op.ids, |_, _, ids: &mut [f32], starts| {
        let mut ends = Vec::new();
        for run in ids.chunk_by(|a, b| a == b) {
            let (first, end) = (starts.len(), starts.len() + run.len());
            let (start, last) = if run[0] == 0.0 { (ids.len(), -1.0) } else { (first, end as f32) };
            starts.resize(end, start as f32);
            ends.resize(end, last);
        }
        starts.append(&mut ends);
    });
}
