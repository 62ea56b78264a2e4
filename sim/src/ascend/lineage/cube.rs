//! A result of an mmad comes from a row of each tile, their scales, and what the sum starts from.

use tiletime_isa::instr::Mmad;
use tiletime_isa::layout::{Layout, MX_GROUP, Matrix};
use tiletime_isa::{Address, DType};

use crate::ascend::values::operand_layouts;
use crate::observe::lineage::{Cell, Links, Math, Operation, Source};

pub(super) fn link(links: &mut dyn Links, op: &Mmad) {
    let (m, n, [left, right]) = (op.m as usize, op.n as usize, operand_layouts(op));
    let dtype = if op.a_type.is_float() { DType::F32 } else { DType::I32 };
    let sums = Matrix { layout: Layout::L0c, dtype, rows: m, cols: n };
    let result = |row, col| Cell::at(op.dst, dtype).nth(sums.offset(row, col));
    let factor = |tile: Address, matrix: Matrix, row: usize| {
        let cols = (op.k as usize).div_ceil(MX_GROUP);
        let scales = Matrix { layout: Layout::MxScales, dtype: DType::E8m0, cols, ..matrix };
        let slots = tile.scale_slots().filter(|_| op.scaled).into_iter();
        cells(tile, matrix, row, op.k as usize)
            .chain(slots.flat_map(move |at| cells(at, scales, row, cols)))
    };
    links.product(
        "mmad",
        [m, n],
        result,
        [&|row| factor(op.a, left, row), &|col| factor(op.b, right, col)],
    );

    let operation = Operation::new("mmad", Math::ProductOperand);
    for col in (0..n).filter(|_| !op.clear) {
        let column = (0..m).map(|row| result(row, col));
        match op.bias {
            Some(bias) => {
                links.all(operation, column, [Source::Value(Cell::at(bias, dtype).nth(col))])
            }
            None => column.for_each(|sum| links.one(operation, sum, [Source::Value(sum)])),
        }
    }
}

/// The first `count` elements of a row of the matrix at `at`.
fn cells(at: Address, matrix: Matrix, row: usize, count: usize) -> impl Iterator<Item = Cell> {
    (0..count).map(move |col| Cell::at(at, matrix.dtype).nth(matrix.offset(row, col)))
}
