//! Copies and arithmetic, a partition at a time.

use tiletime_isa::instr::View;
use tiletime_isa::instr::neuron::*;
use tiletime_isa::{DType, Pipe};

use super::alu::{self, Operate};
use super::reduce::Fold;
use super::tile::{Rows, Tile, column, immediate};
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
    let dtype = op.dst.dtype();
    let all_words = matches!(dtype, DType::I32 | DType::U32)
        && [op.data1.dtype(), op.data2.dtype()] == [dtype; 2];
    if op.op.is_bitwise() {
        run(op, memories, |a, b| u32::with_row(op.op, false, a, b));
    } else if all_words && op.engine == Pipe::GpSimd {
        let value =
            |word: u32| if dtype == DType::I32 { i64::from(word as i32) } else { word.into() };
        run(op, memories, |a, b| {
            a.iter_mut().zip(b).for_each(|(a, &b)| *a = alu::exact(op.op, value(*a), value(b)));
        });
    } else {
        run(op, memories, |a, b| f32::with_row(op.op, false, a, b));
    }
}

pub(super) fn tensor_scalar(op: &TensorScalar, memories: &mut impl Memories, mut fold: Fold) {
    fn run<L: Operate>(
        op: &TensorScalar,
        memories: &mut impl Memories,
        mut then: impl FnMut(usize, &[L]),
    ) {
        let [first, second] =
            [op.operand0, op.operand1].map(|of| column(memories, of, op.dst.rows()));
        map_rows(memories, op.dst, op.data, |_, row, lanes| {
            L::with_scalar(op.op0, op.reverse0, lanes, first[row]);
            L::with_scalar(op.op1, op.reverse1, lanes, second[row]);
            then(row, lanes);
        });
    }
    if op.op0.is_bitwise() || op.op1.is_bitwise() {
        run::<u32>(op, memories, |_, _| {});
    } else {
        run(op, memories, |row, lanes| fold.take(row, lanes));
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
        fold.take(row, lanes);
    });
    fold.end(memories);
}

pub(super) fn activation(op: &Activation, memories: &mut impl Memories, mut fold: Fold) {
    let [scale, bias, slope] =
        [op.scale, op.bias, op.slope].map(|of| column(memories, of, op.dst.rows()));
    map_rows(memories, op.dst, op.data, |_, row, lanes| {
        f32::with_scalar(op.op0, op.reverse0, lanes, scale[row]);
        // Adding the default bias of zero would lose the sign of a zero.
        if (op.op1, bias[row]) != (Alu::Add, 0.0) {
            f32::with_scalar(op.op1, op.reverse1, lanes, bias[row]);
        }
        alu::activate(op.function, slope[row], lanes);
        fold.take(row, lanes);
    });
    fold.end(memories);
}
