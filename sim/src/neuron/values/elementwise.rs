//! Copies and arithmetic, a partition at a time.

use tiletime_isa::instr::neuron::*;
use tiletime_isa::instr::{Source, View};
use tiletime_isa::{DType, Pipe};

use super::alu::{self, Operate};
use super::reduce::Fold;
use super::tile::{Rows, Tile, all, column, immediate};
use crate::world::Memories;

/// Writes each row of `src` to `dst` once `change` has had it.
pub(super) fn map_rows<L: Operate, M: Memories>(
    memories: &mut M,
    dst: View,
    src: View,
    mut change: impl FnMut(&M, usize, &mut [L]),
) {
    let (mut to, mut from) = (Rows::new(dst), Rows::new(src));
    for row in 0..dst.rows() {
        let lanes = from.get(memories, row);
        change(memories, row, lanes);
        to.put(memories, row, lanes);
    }
}

pub(super) fn copy(op: &TensorCopy, memories: &mut impl Memories) {
    if op.dst.dtype() != op.src.dtype() {
        return map_rows::<f32, _>(memories, op.dst, op.src, |_, _, _| {});
    }
    let (to, from, mut bytes) = (Tile::new(op.dst), Tile::new(op.src), Vec::new());
    for row in 0..op.dst.rows() {
        bytes.clear();
        from.append_row(memories, row, &mut bytes);
        to.put_bytes(memories, row, &bytes);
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
        map_rows(memories, op.dst, op.data1, |memories, row, lanes| {
            apply(lanes, right.get(memories, row))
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
        mut then: impl FnMut(&[L]),
    ) {
        let [first, second] =
            [op.operand0, op.operand1].map(|of| column(memories, of, op.dst.rows()));
        map_rows(memories, op.dst, op.data, |_, row, lanes| {
            L::with_scalar(op.op0, op.reverse0, lanes, first[row]);
            L::with_scalar(op.op1, op.reverse1, lanes, second[row]);
            then(lanes);
        });
    }
    if op.op0.is_bitwise() || op.op1.is_bitwise() {
        run::<u32>(op, memories, |_| {});
    } else if let Some(steps) = exact_steps(op) {
        let step = |word, (alu, reverse, number)| match (integer(op.data.dtype(), word), reverse) {
            (value, false) => alu::exact(alu, value, number),
            (value, true) => alu::exact(alu, number, value),
        };
        map_rows(memories, op.dst, op.data, |_, _, words: &mut [u32]| {
            words.iter_mut().for_each(|word| *word = steps.into_iter().fold(*word, step));
        });
    } else {
        run(op, memories, |lanes| fold.take(lanes));
    }
    fold.end(memories);
}

pub(super) fn scalar_tensor_tensor(
    op: &ScalarTensorTensor,
    memories: &mut impl Memories,
    mut fold: Fold,
) {
    let (first, mut second) =
        (column(memories, op.operand0, op.dst.rows()), Rows::new(op.operand1));
    map_rows(memories, op.dst, op.data, |memories, row, lanes| {
        f32::with_scalar(op.op0, op.reverse0, lanes, first[row]);
        f32::with_row(op.op1, op.reverse1, lanes, second.get(memories, row));
        fold.take(lanes);
    });
    fold.end(memories);
}

/// Scales and shifts a partition of an activation's data.
fn prepare<M: Memories>(op: &Activation, memories: &M) -> impl Fn(usize, &mut [f32]) + use<M> {
    let [scale, bias] = [op.scale, op.bias].map(|of| column(memories, of, op.dst.rows()));
    let &Activation { op0, reverse0, op1, reverse1, .. } = op;
    move |row, lanes| {
        f32::with_scalar(op0, reverse0, lanes, scale[row]);
        // Adding the default bias of zero would lose the sign of a zero.
        if (op1, bias[row]) != (Alu::Add, 0.0) {
            f32::with_scalar(op1, reverse1, lanes, bias[row]);
        }
    }
}

/// What an activation applies its function to, row after row.
pub(crate) fn arguments(op: &Activation, memories: &impl Memories) -> Vec<f32> {
    let (prepare, mut lanes) = (prepare(op, memories), all(memories, op.data));
    lanes.chunks_mut(op.data.row_len()).enumerate().for_each(|(row, lanes)| prepare(row, lanes));
    lanes
}

pub(super) fn activation(op: &Activation, memories: &mut impl Memories, mut fold: Fold) {
    let (prepare, slope) = (prepare(op, memories), column(memories, op.slope, op.dst.rows()));
    map_rows(memories, op.dst, op.data, |_, row, lanes| {
        prepare(row, lanes);
        alu::activate(op.function, slope[row], lanes);
        fold.take(lanes);
    });
    fold.end(memories);
}
