//! Reductions and scans. Each takes its elements in order, in fp32.

use std::ops::Range;

use tiletime_isa::instr::View;
use tiletime_isa::instr::neuron::*;

use super::alu::{Operate, identity};
use super::elementwise::map_rows;
use super::tile::{Rows, Tile, all, column, encoded};
use crate::lanes::kernel::RUNS_AT_ONCE;
use crate::world::Memories;

/// One instruction's use of its engine's accumulator.
pub(super) struct Fold<'a> {
    reduction: Reduction,
    held: &'a mut [f32; PARTITIONS],
    /// The partitions whose `results` have yet to be folded.
    pending: Range<usize>,
    results: Vec<f32>,
}

impl<'a> Fold<'a> {
    pub fn begin(
        reduction: Reduction,
        held: &'a mut [f32; PARTITIONS],
        memories: &impl Memories,
    ) -> Self {
        match reduction.command {
            ReduceCmd::Idle | ReduceCmd::Reduce => {}
            ReduceCmd::Reset | ReduceCmd::ResetReduce => held.fill(identity(reduction.op)),
            ReduceCmd::LoadReduce => {
                let start = column(memories, reduction.init, PARTITIONS);
                held[..start.len()].copy_from_slice(&start);
            }
        }
        Fold { reduction, held, pending: 0..0, results: Vec::new() }
    }

    /// Takes the results of the next so many partitions.
    pub fn take(&mut self, rows: usize, results: &[f32]) {
        if !matches!(self.reduction.command, ReduceCmd::Idle | ReduceCmd::Reset) {
            self.results.extend_from_slice(results);
            self.pending.end += rows;
            if self.pending.len() >= RUNS_AT_ONCE {
                self.fold_pending();
            }
        }
    }

    fn fold_pending(&mut self) {
        let len = self.results.len().checked_div(self.pending.len()).unwrap_or(0);
        let totals = &mut self.held[self.pending.clone()];
        f32::fold(self.reduction.op, totals, |at| &self.results[at * len..][..len]);
        self.results.clear();
        self.pending.start = self.pending.end;
    }

    pub fn end(mut self, memories: &mut impl Memories) {
        self.fold_pending();
        let Some(dst) = self.reduction.dst else { return };
        let sign = if self.reduction.negate { -1.0 } else { 1.0 };
        let values: Vec<f32> = self.held[..dst.rows()].iter().map(|held| sign * held).collect();
        Tile::new(dst).put_all(memories, &encoded(dst.dtype(), &values));
    }
}

/// Writes the row of `dst` that `compute` makes of each row of `src`.
pub(super) fn condense<L: Operate, R: Operate, M: Memories>(
    memories: &mut M,
    dst: View,
    src: View,
    mut compute: impl FnMut(&M, usize, &mut [L], &mut Vec<R>),
) {
    let (mut to, mut from, mut results) = (Rows::new(dst), Rows::new(src), Vec::new());
    for row in 0..dst.rows() {
        results.clear();
        compute(memories, row, from.get(memories, row), &mut results);
        to.put(memories, row, &results);
    }
}

pub(super) fn cumulative(op: &Cumulative, memories: &mut impl Memories, fold: Fold) {
    let operand = column(memories, op.operand0, op.dst.rows());
    map_rows(memories, op.dst, op.src, |_, row, lanes| {
        f32::with_scalar(op.op0, op.reverse0, lanes, operand[row]);
        for lane in lanes {
            *lane = f32::apply(op.reduce_op, *lane, fold.held[row]);
            fold.held[row] = *lane;
        }
    });
    fold.end(memories);
}

pub(super) fn scan(op: &TensorScan, memories: &mut impl Memories) {
    let (initial, mut second) = (column(memories, op.initial, op.dst.rows()), Rows::new(op.data1));
    map_rows(memories, op.dst, op.data0, |memories, row, lanes| {
        let mut carried: f32 = initial[row];
        for (lane, &mut other) in lanes.iter_mut().zip(second.get(memories, row)) {
            let first = f32::ordered(op.op0, op.reverse0, *lane, carried);
            carried = f32::ordered(op.op1, op.reverse1, first, other);
            *lane = carried;
        }
    });
}

pub(super) fn tensor_reduce(op: &TensorReduce, memories: &mut impl Memories) {
    fn run<L: Operate>(op: &TensorReduce, memories: &mut impl Memories, finish: impl Fn(L) -> L) {
        let window = op.data.row_len() / op.dst.row_len();
        let (mut to, mut from) = (Rows::new(op.dst), Rows::new(op.data));
        let (mut totals, mut results) = (Vec::new(), Vec::new());
        for first in (0..op.dst.rows()).step_by(RUNS_AT_ONCE) {
            let rows = first..op.dst.rows().min(first + RUNS_AT_ONCE);
            let lanes = &*from.band(memories, rows);
            totals.splice(.., lanes.iter().copied().step_by(window));
            L::fold(op.op, &mut totals, |at| &lanes[at * window + 1..(at + 1) * window]);
            results.extend(totals.iter().copied().map(&finish));
        }
        to.put(memories, 0, &results);
    }
    match op.op.is_bitwise() {
        true => run(op, memories, |word: u32| if op.negate { word.wrapping_neg() } else { word }),
        false => run(op, memories, |value: f32| if op.negate { -value } else { value }),
    }
}

pub(super) fn partition_reduce(op: &PartitionReduce, memories: &mut impl Memories) {
    fn run<L: Operate>(
        op: &PartitionReduce,
        memories: &mut impl Memories,
        finish: impl Fn(L) -> L,
    ) {
        let mut lanes: Vec<L> = all(memories, op.data);
        let (total, rest) = lanes.split_at_mut(op.data.row_len());
        rest.chunks_exact(total.len()).for_each(|row| L::with_row(op.op, false, total, row));
        total.iter_mut().for_each(|lane| *lane = finish(*lane));
        Rows::new(op.dst).put(memories, 0, total);
    }
    match op.op {
        Alu::Average => run(op, memories, |sum: f32| sum / op.data.rows() as f32),
        _ if op.op.is_bitwise() => run(op, memories, |word: u32| word),
        _ => run(op, memories, |value: f32| value),
    }
}

/// The count, mean and summed squared deviation of some values.
#[derive(Clone, Copy, Default)]
struct Moments([f32; 3]);

impl Moments {
    fn merge(self, Moments([added, their_mean, their_squares]): Moments) -> Moments {
        let Moments([count, mean, squares]) = self;
        if added == 0.0 {
            return self;
        }
        let (gap, share) = (their_mean - mean, added / (count + added));
        Moments([
            count + added,
            mean + gap * share,
            squares + their_squares + gap * gap * count * share,
        ])
    }
}

pub(super) fn bn_stats(op: &BnStats, memories: &mut impl Memories) {
    condense(memories, op.dst, op.data, |_, _, lanes: &mut [f32], results| {
        for parity in 0..2 {
            let singles = lanes.iter().skip(parity).step_by(2).map(|&x| Moments([1.0, x, 0.0]));
            results.extend(singles.fold(Moments::default(), Moments::merge).0);
        }
    });
}

pub(super) fn bn_aggr(op: &BnAggr, memories: &mut impl Memories) {
    condense(memories, op.dst, op.data, |_, _, lanes: &mut [f32], results| {
        let triples = lanes.as_chunks().0.iter().copied().map(Moments);
        let Moments([count, mean, squares]) = triples.fold(Moments::default(), Moments::merge);
        results.extend([mean, squares / count]);
    });
}
