//! A result of a matmul comes from a column of each operand, their scales, and what PSUM held.

use tiletime_isa::DType;
use tiletime_isa::instr::neuron::{MX_GROUP_PARTITIONS, MX_LANES};
use tiletime_isa::instr::{Instr, View};

use super::{cells, heeds};
use crate::neuron::values::{Adds, numbers, scale_row};
use crate::observe::lineage::Source::{Control, Value};
use crate::observe::lineage::{Cell, Links, Math, Operation, Rule};
use crate::world::Memories;

/// The rule of a matmul that is about to change `memories`.
pub(super) fn rule<M: Memories>(instr: Instr, adds: Adds, memories: &M) -> impl Rule + use<M> {
    // In transpose mode, each column of `moving` picks one partition.
    let picks: Option<Vec<usize>> = match &instr {
        Instr::NcMatmul(op) if op.transpose => {
            let moving = numbers(memories, op.moving).into_iter().enumerate();
            Some(moving.filter(|(_, pick)| *pick != 0.0).map(|(at, _)| at).collect())
        }
        _ => None,
    };
    move |links: &mut dyn Links| {
        let name = instr.opcode().schema().mnemonic;
        let (dst, operands) = match &instr {
            Instr::NcMatmul(op) => (op.dst, [(op.stationary, None), (op.moving, None)]),
            Instr::NcMatmulMx(op) => {
                let stationary = (op.stationary, Some((op.stationary_type, op.stationary_scale)));
                (op.dst, [stationary, (op.moving, Some((op.moving_type, op.moving_scale)))])
            }
            _ => return,
        };
        if !heeds(links, if picks.is_some() { Math::Copy } else { Math::Product }, dst) {
            return;
        }
        let (results, m, n) = (cells(dst), dst.rows(), dst.row_len());
        if let Some(picks) = &picks {
            let [stationary, moving] = operands.map(|(view, _)| cells(view));
            for (&at, row) in picks.iter().flat_map(|at| (0..m).map(move |row| (at, row))) {
                let sources = [Value(stationary[at / n * m + row]), Control(moving[at])];
                links.one(Operation::new(name, Math::Copy), results[row * n + at % n], sources);
            }
            // Any other element of a column could have picked too.
            for (col, row) in (0..n).flat_map(|col| (0..m).map(move |row| (col, row))) {
                let column = moving.iter().skip(col).step_by(n).copied().map(Control);
                links.one(Operation::new(name, Math::Copy), results[row * n + col], column);
            }
            return;
        }
        let [left, right] =
            [(operands[0], m), (operands[1], n)].map(|(it, count)| columns(it, count));
        let result = |row, col| results[row * n + col];
        links.product(name, [m, n], result, [&|row| left[row].clone(), &|col| right[col].clone()]);
        for (at, &sum) in results.iter().enumerate() {
            if matches!(&adds, Adds::All) || matches!(&adds, Adds::Some(flags) if flags[at]) {
                links.one(Operation::new(name, Math::ProductOperand), sum, [Value(sum)]);
            }
        }
    }
}

/// The `count` columns of an operand. A packed one comes with the type of its values, and its scales.
fn columns((view, packed): (View, Option<(DType, View)>), count: usize) -> Vec<Vec<Cell>> {
    let mut columns = vec![Vec::new(); count];
    for (at, cell) in cells(view).into_iter().enumerate() {
        match packed {
            Some((dtype, _)) => {
                columns[at % count].extend((0..MX_LANES).map(|lane| cell.typed(dtype).nth(lane)))
            }
            None => columns[at % count].push(cell),
        }
    }
    if let Some((_, scales)) = packed {
        for row in (0..view.rows()).step_by(MX_GROUP_PARTITIONS) {
            let scales = cells(scale_row(scales, row)).into_iter().map(|it| it.typed(DType::E8m0));
            columns.iter_mut().zip(scales).for_each(|(column, scale)| column.push(scale));
        }
    }
    columns
}
