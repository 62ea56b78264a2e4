//! Ramps, and choices between two values.

use tiletime_isa::instr::neuron::*;
use tiletime_isa::instr::{Instr, Ramp, Source, View};

use super::alu::Operate;
use super::elementwise::map_rows;
use super::reduce::Fold;
use super::tile::{Rows, Tile, cast, column, encoded, immediate, numbers};
use crate::world::Memories;

/// The numbers of each partition of a ramp, in 32-bit arithmetic.
fn ramp_rows(ramp: &Ramp) -> impl Fn(usize) -> Vec<i32> {
    let first = ramp.geometry.free().iter().fold(vec![ramp.offset as i32], |outer, axis| {
        let steps = |start: i32| {
            (0..axis.count as i32).map(move |i| start.wrapping_add(i.wrapping_mul(axis.stride)))
        };
        outer.into_iter().flat_map(steps).collect()
    });
    let step = ramp.geometry.axes()[0].stride;
    move |row| {
        first.iter().map(|number| number.wrapping_add(step.wrapping_mul(row as i32))).collect()
    }
}

fn holds(comparison: Alu, a: f32, b: f32) -> bool {
    f32::apply(comparison, a, b) != 0.0
}

pub(super) fn iota(op: &Iota, memories: &mut impl Memories) {
    let (numbers, to, dtype) = (ramp_rows(&op.ramp), Tile::new(op.dst), op.dst.dtype());
    for row in 0..op.dst.rows() {
        let numbers = numbers(row).into_iter();
        let bytes: Vec<u8> = match dtype.is_integer() && dtype.bits() == 32 {
            true => numbers.flat_map(i32::to_le_bytes).collect(),
            false => encoded(dtype, &numbers.map(|number| number as f32).collect::<Vec<_>>()),
        };
        to.put_bytes(memories, row, &bytes);
    }
}

/// For a partition, which of its elements are kept.
fn affine_keeps(op: &AffineSelect) -> impl Fn(usize) -> Vec<bool> {
    let numbers = ramp_rows(&op.ramp);
    move |row| {
        numbers(row).into_iter().map(|number| holds(op.compare, number as f32, 0.0)).collect()
    }
}

pub(super) fn affine_select(op: &AffineSelect, memories: &mut impl Memories) {
    let keeps = affine_keeps(op);
    map_rows(memories, op.dst, op.on_true, |_, row, lanes: &mut [f32]| {
        for (lane, keeps) in lanes.iter_mut().zip(keeps(row)) {
            *lane = if keeps { *lane } else { op.on_false.0 as f32 };
        }
    });
}

/// For a partition and a position in it, whether that element is kept.
fn range_keeps<M: Memories>(
    op: &RangeSelect,
    memories: &M,
) -> impl Fn(usize, usize) -> bool + use<M> {
    let [first, second] = [op.bound0, op.bound1].map(|of| column(memories, of, op.dst.rows()));
    let &RangeSelect { start, compare0, compare1, .. } = op;
    move |row, position| {
        let position = start.0 as f32 + position as f32;
        holds(compare0, position, first[row]) && holds(compare1, position, second[row])
    }
}

pub(super) fn range_select(op: &RangeSelect, memories: &mut impl Memories, mut fold: Fold) {
    let keeps = range_keeps(op, memories);
    map_rows(memories, op.dst, op.on_true, |_, row, lanes| {
        for (position, lane) in lanes.iter_mut().enumerate() {
            *lane = if keeps(row, position) { *lane } else { f32::MIN };
        }
        fold.take(1, lanes);
    });
    fold.end(memories);
}

pub(super) fn select_reduce(op: &SelectReduce, memories: &mut impl Memories, mut fold: Fold) {
    let (others, mut predicate) =
        (column(memories, op.on_false, op.dst.rows()), Rows::<f32>::new(op.predicate));
    map_rows(memories, op.dst, op.on_true, |memories, row, lanes| {
        for (lane, flag) in lanes.iter_mut().zip(predicate.get(memories, row)) {
            *lane = if (*flag != 0.0) != op.reverse { *lane } else { others[row] };
        }
        fold.take(1, lanes);
    });
    fold.end(memories);
}

pub(super) fn copy_predicated(op: &CopyPredicated, memories: &mut impl Memories) {
    let (to, dtype, size) = (Tile::new(op.dst), op.dst.dtype(), op.dst.element_bytes());
    let new = match op.src {
        Source::View(src) => cast(Tile::new(src).all_bytes(memories), src.dtype(), dtype),
        Source::Real(number) => immediate(dtype, number).repeat(op.dst.elements()),
    };
    let (mut bytes, flags) =
        (to.all_bytes(memories), super::tile::all::<f32>(memories, op.predicate));
    for ((old, new), flag) in bytes.chunks_exact_mut(size).zip(new.chunks_exact(size)).zip(flags) {
        if (flag != 0.0) != op.reverse {
            old.copy_from_slice(new);
        }
    }
    to.put_all(memories, &bytes);
}

/// What an instruction that selects is about to do.
pub(crate) struct Choice {
    pub dst: View,
    /// For each element, whether it comes from the first side.
    pub keeps: Vec<bool>,
    pub sides: [Source; 2],
    /// The operands that decide.
    pub deciders: Vec<Source>,
}

impl Choice {
    pub fn of(instr: &Instr, memories: &impl Memories) -> Option<Choice> {
        let predicated = |dst, predicate, reverse: bool, sides| {
            let keeps = numbers(memories, predicate).into_iter().map(|it| (it != 0.0) != reverse);
            Choice { dst, keeps: keeps.collect(), sides, deciders: vec![Source::View(predicate)] }
        };
        Some(match instr {
            Instr::AffineSelect(op) => Choice {
                dst: op.dst,
                keeps: (0..op.dst.rows()).flat_map(affine_keeps(op)).collect(),
                sides: [Source::View(op.on_true), Source::Real(op.on_false.0)],
                deciders: Vec::new(),
            },
            Instr::RangeSelect(op) => {
                let (keeps, len) = (range_keeps(op, memories), op.dst.row_len());
                Choice {
                    dst: op.dst,
                    keeps: (0..op.dst.elements()).map(|at| keeps(at / len, at % len)).collect(),
                    sides: [Source::View(op.on_true), Source::Real(f32::MIN.into())],
                    deciders: vec![op.bound0, op.bound1],
                }
            }
            Instr::SelectReduce(op) => predicated(
                op.dst,
                op.predicate,
                op.reverse,
                [Source::View(op.on_true), op.on_false],
            ),
            Instr::CopyPredicated(op) => {
                predicated(op.dst, op.predicate, op.reverse, [op.src, Source::View(op.dst)])
            }
            _ => return None,
        })
    }
}
