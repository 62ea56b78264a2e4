//! Copies and arithmetic, a band of partitions at a time.

use std::ops::Range;

use tiletime_isa::instr::neuron::*;
use tiletime_isa::instr::{Source, View};
use tiletime_isa::{DType, Pipe};

use super::alu::{self, Operate};
use super::reduce::Fold;
use super::tile::{Rows, Tile, all, bands, column, immediate};
use crate::world::Memories;

/// Writes each band of `src` to `dst` once `change` has had it.
fn map_bands<L: Operate, M: Memories>(
    memories: &mut M,
    dst: View,
    src: View,
    mut change: impl FnMut(&M, Range<usize>, &mut [L]),
) {
    let (mut to, mut from) = (Rows::new(dst), Rows::new(src));
    for rows in bands(dst) {
        let lanes = from.band(memories, rows.clone());
        change(memories, rows.clone(), lanes);
        to.put(memories, rows.start, lanes);
    }
}

/// The same for each row.
pub(super) fn map_rows<L: Operate, M: Memories>(
    memories: &mut M,
    dst: View,
    src: View,
    mut change: impl FnMut(&M, usize, &mut [L]),
) {
    let len = src.row_len().max(1);
    map_bands(memories, dst, src, |memories, rows, lanes| {
        rows.zip(lanes.chunks_mut(len)).for_each(|(row, lanes)| change(memories, row, lanes));
    });
}

/// A number for all partitions, or one for each.
struct Operand<L>(Vec<L>);

impl<L: Operate> Operand<L> {
    fn new(memories: &impl Memories, source: Source) -> Operand<L> {
        Operand(column(memories, source, 1))
    }

    /// Calls `apply` with the lanes of a band that share a number, and with that.
    fn each(&self, rows: Range<usize>, lanes: &mut [L], apply: impl Fn(&mut [L], L)) {
        let numbers = if self.0.len() == 1 { &self.0 } else { &self.0[rows] };
        let parts = lanes.chunks_mut((lanes.len() / numbers.len()).max(1));
        parts.zip(numbers).for_each(|(lanes, &number)| apply(lanes, number));
    }

    fn apply(&self, (op, reverse): (Alu, bool), rows: Range<usize>, lanes: &mut [L]) {
        self.each(rows, lanes, |lanes, number| L::with_scalar(op, reverse, lanes, number));
    }
}

pub(super) fn copy(op: &TensorCopy, memories: &mut impl Memories) {
    if op.dst.dtype() != op.src.dtype() {
        return map_bands::<f32, _>(memories, op.dst, op.src, |_, _, _| {});
    }
    let (to, from, mut bytes) = (Tile::new(op.dst), Tile::new(op.src), Vec::new());
    for rows in bands(op.dst) {
        bytes.clear();
        from.append_rows(memories, rows.clone(), &mut bytes);
        to.put_rows(memories, rows.start, &bytes);
    }
}

pub(super) fn memset(op: &Memset, memories: &mut impl Memories) {
    let (to, bytes) =
        (Tile::new(op.dst), immediate(op.dst.dtype(), op.value.0).repeat(op.dst.row_len()));
    (0..op.dst.rows()).for_each(|row| to.put_bytes(memories, row, &bytes));
}

fn is_word(dtype: DType) -> bool {
    matches!(dtype, DType::I32 | DType::U32)
}

fn integer(dtype: DType, word: u32) -> i64 {
    if dtype == DType::I32 { i64::from(word as i32) } else { word.into() }
}

pub(super) fn tensor_tensor(op: &TensorTensor, memories: &mut impl Memories) {
    fn run<L: Operate>(
        op: &TensorTensor,
        memories: &mut impl Memories,
        apply: impl Fn(&mut [L], &[L]),
    ) {
        let mut right = Rows::new(op.data2);
        map_bands(memories, op.dst, op.data1, |memories, rows, lanes| {
            apply(lanes, right.band(memories, rows))
        });
    }
    let [dst, left, right] = [op.dst, op.data1, op.data2].map(|view| view.dtype());
    if op.op.is_bitwise() {
        run(op, memories, |a, b| u32::with_row(op.op, false, a, b));
    } else if op.engine == Pipe::GpSimd && [dst, left, right].into_iter().all(is_word) {
        run(op, memories, |a, b| {
            for (a, &b) in a.iter_mut().zip(b) {
                *a = alu::exact(op.op, integer(left, *a), integer(right, b));
            }
        });
    } else {
        run(op, memories, |a, b| f32::with_row(op.op, false, a, b));
    }
}

/// The two steps of a `tensor_scalar` that GpSimd computes in integers: one with whole immediates
/// on 32-bit integers, which gives such integers or a comparison.
fn exact_steps(op: &TensorScalar) -> Option<[(Alu, bool, i64); 2]> {
    let step = |alu: Alu, reverse: bool, operand| {
        let is_exact = matches!(alu, Alu::Bypass | Alu::Add | Alu::Subtract | Alu::Multiply);
        let Source::Real(number) = operand else { return None };
        ((is_exact || alu.is_comparison())
            && number.fract() == 0.0
            && number.abs() <= u32::MAX.into())
        .then_some((alu, reverse && alu != Alu::Bypass, number as i64))
    };
    let dst = op.dst.dtype();
    let fits = is_word(dst) || (dst.is_integer() && op.op1.is_comparison());
    let steps = [step(op.op0, op.reverse0, op.operand0)?, step(op.op1, op.reverse1, op.operand1)?];
    (op.engine == Pipe::GpSimd && is_word(op.data.dtype()) && fits).then_some(steps)
}

pub(super) fn tensor_scalar(op: &TensorScalar, memories: &mut impl Memories, mut fold: Fold) {
    fn run<L: Operate>(
        op: &TensorScalar,
        memories: &mut impl Memories,
        mut then: impl FnMut(usize, &[L]),
    ) {
        let [first, second] = [op.operand0, op.operand1].map(|of| Operand::new(memories, of));
        map_bands(memories, op.dst, op.data, |_, rows, lanes| {
            first.apply((op.op0, op.reverse0), rows.clone(), lanes);
            second.apply((op.op1, op.reverse1), rows.clone(), lanes);
            then(rows.len(), lanes);
        });
    }
    if op.op0.is_bitwise() || op.op1.is_bitwise() {
        run::<u32>(op, memories, |_, _| {});
    } else if let Some(steps) = exact_steps(op) {
        let step = |word, (alu, reverse, number)| match (integer(op.data.dtype(), word), reverse) {
            (value, false) => alu::exact(alu, value, number),
            (value, true) => alu::exact(alu, number, value),
        };
        map_bands(memories, op.dst, op.data, |_, _, words: &mut [u32]| {
            words.iter_mut().for_each(|word| *word = steps.into_iter().fold(*word, step));
        });
    } else {
        run(op, memories, |rows, lanes| fold.take(rows, lanes));
    }
    fold.end(memories);
}

pub(super) fn scalar_tensor_tensor(
    op: &ScalarTensorTensor,
    memories: &mut impl Memories,
    mut fold: Fold,
) {
    let (first, mut second) = (Operand::new(memories, op.operand0), Rows::new(op.operand1));
    map_bands(memories, op.dst, op.data, |memories, rows, lanes| {
        first.apply((op.op0, op.reverse0), rows.clone(), lanes);
        f32::with_row(op.op1, op.reverse1, lanes, second.band(memories, rows.clone()));
        fold.take(rows.len(), lanes);
    });
    fold.end(memories);
}

/// Scales and shifts a band of an activation's data.
fn prepare<M: Memories>(
    op: &Activation,
    memories: &M,
) -> impl Fn(Range<usize>, &mut [f32]) + use<M> {
    let [scale, bias] = [op.scale, op.bias].map(|of| Operand::new(memories, of));
    let &Activation { op0, reverse0, op1, reverse1, .. } = op;
    move |rows, lanes| {
        scale.apply((op0, reverse0), rows.clone(), lanes);
        bias.each(rows, lanes, |lanes, bias| {
            // Adding the default bias of zero would lose the sign of a zero.
            if (op1, bias) != (Alu::Add, 0.0) {
                f32::with_scalar(op1, reverse1, lanes, bias);
            }
        });
    }
}

/// What an activation applies its function to, row after row.
pub(crate) fn arguments(op: &Activation, memories: &impl Memories) -> Vec<f32> {
    let mut lanes = all(memories, op.data);
    prepare(op, memories)(0..op.data.rows(), &mut lanes);
    lanes
}

pub(super) fn activation(op: &Activation, memories: &mut impl Memories, mut fold: Fold) {
    let (prepare, slope) = (prepare(op, memories), Operand::new(memories, op.slope));
    map_bands(memories, op.dst, op.data, |_, rows, lanes| {
        prepare(rows.clone(), lanes);
        slope.each(rows.clone(), lanes, |lanes, slope| alu::activate(op.function, slope, lanes));
        fold.take(rows.len(), lanes);
    });
    fold.end(memories);
}
