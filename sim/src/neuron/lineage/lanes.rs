//! The instructions of Vector, Scalar and GpSimd.

use tiletime_isa::Named;
use tiletime_isa::instr::neuron::{
    Alu, Cumulative, Function, GPSIMD_PARTITIONS, MX_GROUP_PARTITIONS, MX_LANES, QuantizeMx,
};
use tiletime_isa::instr::{Footprint, Instr, Source as Operand, View};

use super::{accumulator, cells, copying, fold_math, generators, starts};
use crate::neuron::values::{Choice, Moves, scale_row};
use crate::observe::lineage::Source::{Control, Number, Value};
use crate::observe::lineage::{Cell, Links, Math, Operation, Rule, Source};
use crate::world::Memories;

/// The rule of an instruction that is about to change `memories`.
pub(super) fn rule<M: Memories>(
    instr: Instr,
    footprint: Footprint,
    memories: &M,
) -> impl Rule + use<M> {
    let choice = Choice::of(&instr, memories);
    let moves = Moves::of(&instr).map(|moves| (moves.read_indices(memories), moves));
    move |links: &mut dyn Links| {
        let name = instr.opcode().schema().mnemonic;
        let keeps_state = instr.uses_state() && links.heeds(Math::Other, accumulator(0), u64::MAX);
        if !keeps_state && !links.heeds_any(Math::Other, &footprint) {
            return;
        }
        if let Some(choice) = &choice {
            select(links, name, choice);
        } else if let Some((indices, moves)) = &moves {
            gather(links, name, moves, indices);
        } else if let Some((operation, dst, operands)) = map(&instr) {
            if links.heeds_any(operation.math, &footprint) {
                let operands: Vec<_> = operands.into_iter().map(|it| stretched(it, dst)).collect();
                for (at, result) in cells(dst).into_iter().enumerate() {
                    links.one(operation, result, operands.iter().map(|operand| operand(at)));
                }
            }
        } else {
            others(links, name, &instr);
        }
    }
}

/// For each element of `dst`, what it takes of an operand.
fn stretched(operand: Operand, dst: View) -> impl Fn(usize) -> Source {
    let cells = if let Operand::View(view) = operand { cells(view) } else { Vec::new() };
    let repeats = dst.elements() / cells.len().max(1);
    move |at| match operand {
        Operand::Real(number) => Number(number),
        Operand::View(_) => Value(cells[at / repeats]),
    }
}

/// An instruction that works on each element by itself: its result and its operands.
fn map(instr: &Instr) -> Option<(Operation, View, Vec<Operand>)> {
    let name = instr.opcode().schema().mnemonic;
    // A first operand, and the operators that follow, each with its operand and whether that comes first.
    let chain = |dst: View, data: View, steps: &[(Alu, Operand, bool)]| {
        let steps: Vec<_> = steps.iter().copied().filter(|step| step.0 != Alu::Bypass).collect();
        let mut operands: Vec<_> =
            [Operand::View(data)].into_iter().chain(steps.iter().map(|it| it.1)).collect();
        let math = match steps[..] {
            [] => copying(name, data.dtype(), dst.dtype()).math,
            [(Alu::Add, ..)] => Math::Add,
            [(Alu::Subtract, _, reversed)] => {
                operands.rotate_left(reversed.into());
                Math::Sub
            }
            [(Alu::Multiply, ..)] => Math::Mul,
            [(Alu::Multiply, ..), (Alu::Add, ..)] => Math::Fma,
            _ => Math::Other,
        };
        let name = if let [(only, ..)] = steps[..] { only.name() } else { name };
        (Operation::new(name, math), dst, operands)
    };
    Some(match instr {
        Instr::TensorCopy(op) => chain(op.dst, op.src, &[]),
        Instr::Memset(op) => (Operation::new(name, Math::Copy), op.dst, Vec::new()),
        Instr::Iota(op) => (Operation::new(name, Math::Other), op.dst, Vec::new()),
        Instr::TensorTensor(op) => {
            chain(op.dst, op.data1, &[(op.op, Operand::View(op.data2), false)])
        }
        Instr::TensorScalar(op) => chain(
            op.dst,
            op.data,
            &[(op.op0, op.operand0, op.reverse0), (op.op1, op.operand1, op.reverse1)],
        ),
        Instr::ScalarTensorTensor(op) => {
            let second = (op.op1, Operand::View(op.operand1), op.reverse1);
            chain(op.dst, op.data, &[(op.op0, op.operand0, op.reverse0), second])
        }
        Instr::Activation(op) => {
            let mut steps = vec![(op.op0, op.scale, op.reverse0), (op.op1, op.bias, op.reverse1)];
            let defaults = [(Alu::Multiply, Operand::Real(1.0)), (Alu::Add, Operand::Real(0.0))];
            steps.retain(|step| !defaults.contains(&(step.0, step.1)));
            let (inner, dst, mut operands) = chain(op.dst, op.data, &steps);
            operands.extend((op.function == Function::Prelu).then_some(op.slope));
            let math = match op.function {
                Function::Copy => return Some((inner, dst, operands)),
                Function::Exp | Function::Sigmoid | Function::Reciprocal | Function::Rsqrt => {
                    Math::NonZero
                }
                Function::Square if steps.is_empty() => Math::NonZero,
                _ => Math::Other,
            };
            (Operation::new(op.function.name(), math), dst, operands)
        }
        _ => return None,
    })
}

fn select(links: &mut dyn Links, name: &'static str, choice: &Choice) {
    let Choice { dst, keeps, sides, deciders } = choice;
    let [kept, replaced] = sides.map(|side| stretched(side, *dst));
    let deciders: Vec<_> = deciders.iter().map(|&it| stretched(it, *dst)).collect();
    let results = cells(*dst);
    for (row, results) in results.chunks(dst.row_len()).enumerate() {
        let first = row * dst.row_len();
        links.enable(&mut keeps[first..][..results.len()].iter().copied());
        for (at, &result) in (first..).zip(results) {
            let (math, source) =
                if keeps[at] { (Math::Select, kept(at)) } else { (Math::MaskedOff, replaced(at)) };
            let deciders = deciders
                .iter()
                .filter_map(|it| if let Value(cell) = it(at) { Some(Control(cell)) } else { None });
            let math = match source {
                Value(from) if from.dtype != result.dtype => Math::Convert,
                _ => math,
            };
            links.one(Operation::new(name, math), result, [source].into_iter().chain(deciders));
        }
    }
}

fn gather(links: &mut dyn Links, name: &'static str, moves: &Moves, indices: &[u32]) {
    let (operation, index_cells) =
        (copying(name, moves.src.dtype(), moves.dst.dtype()), cells(moves.indices));
    let (to, from) = (cells(moves.dst), cells(moves.src));
    for (row, (to, from)) in
        to.chunks(moves.dst.row_len()).zip(from.chunks(moves.src.row_len())).enumerate()
    {
        let places = moves.places(indices, row).zip(moves.spread(&index_cells, row));
        for (position, (place, (index, _))) in places.enumerate() {
            let (write, read) = if moves.scatter { (place, position) } else { (position, place) };
            if let Some(&result) = to.get(write) {
                links.one(
                    operation,
                    result,
                    from.get(read).copied().map(Value).into_iter().chain([Control(index)]),
                );
            }
        }
    }
}

fn others(links: &mut dyn Links, name: &'static str, instr: &Instr) {
    match instr {
        Instr::TensorReduce(op) => {
            let (terms, operation) = (cells(op.data), Operation::new(name, fold_math(op.op)));
            for (result, terms) in
                cells(op.dst).into_iter().zip(terms.chunks(terms.len() / op.dst.elements()))
            {
                links.one(operation, result, terms.iter().copied().map(Value));
            }
        }
        Instr::PartitionReduce(op) => {
            let (terms, operation) = (cells(op.data), Operation::new(name, fold_math(op.op)));
            for (at, result) in cells(op.dst).into_iter().enumerate() {
                links.one(
                    operation,
                    result,
                    terms.iter().skip(at).step_by(op.data.row_len()).copied().map(Value),
                );
            }
        }
        Instr::NcTranspose(op) => {
            let (from, rows) = (cells(op.data), op.data.rows());
            let operation = copying(name, op.data.dtype(), op.dst.dtype());
            for (at, result) in cells(op.dst).into_iter().enumerate() {
                links.one(
                    operation,
                    result,
                    [Value(from[at % rows * op.data.row_len() + at / rows])],
                );
            }
        }
        Instr::StreamShuffle(op) => {
            let (from, len) = (cells(op.src), op.dst.row_len());
            for (at, result) in cells(op.dst).into_iter().enumerate() {
                if let Some(row) = op.source_of(at / len) {
                    links.one(
                        Operation::new(name, Math::Copy),
                        result,
                        [Value(from[row * len + at % len])],
                    );
                }
            }
        }
        Instr::TensorScan(op) => {
            let [first, second, initial] =
                [Operand::View(op.data0), Operand::View(op.data1), op.initial]
                    .map(|it| stretched(it, op.dst));
            for (row, results) in cells(op.dst).chunks(op.dst.row_len()).enumerate() {
                let start = row * results.len();
                scan(links, name, results, [initial(start)], |at| {
                    [first(start + at), second(start + at)]
                });
            }
        }
        Instr::Cumulative(op) => cumulative(links, name, op),
        Instr::QuantizeMx(op) => quantize(links, name, op),
        _ => {
            // Each group of partitions is looked at as a whole.
            let rows = if matches!(instr, Instr::TopK(_) | Instr::Nonzero(_)) {
                GPSIMD_PARTITIONS
            } else {
                1
            };
            let fields = instr.opcode().schema().fields;
            let views: Vec<_> = instr
                .views()
                .map(|(at, view)| (fields[at].is_written(), view, cells(view)))
                .collect();
            let state = instr.uses_state().then(generators);
            let most = views.iter().map(|(_, view, _)| view.rows()).max().unwrap_or(0);
            for first in (0..most).step_by(rows) {
                let part = |is_written| {
                    let views = views.iter().filter(|view| view.0 == is_written);
                    let rows =
                        if is_written && matches!(instr, Instr::Nonzero(_)) { 1 } else { rows };
                    let cells = views.flat_map(|(_, view, cells)| {
                        cells.chunks(view.row_len()).skip(first).take(rows)
                    });
                    cells.flatten().copied().chain(state).collect::<Vec<_>>()
                };
                links.all(
                    Operation::new(name, Math::Other),
                    part(true),
                    part(false).into_iter().map(Value),
                );
            }
        }
    }
}

/// Each result depends on a start, and on the sources up to its own position.
fn scan<const N: usize>(
    links: &mut dyn Links,
    name: &'static str,
    results: &[Cell],
    start: impl IntoIterator<Item = Source>,
    sources: impl Fn(usize) -> [Source; N],
) {
    let is_heeded = |cell: &Cell| links.heeds(Math::Other, *cell, cell.width.div_ceil(8).into());
    let count = results.iter().rposition(is_heeded).map_or(0, |last| last + 1);
    let sources = start.into_iter().chain((0..count).flat_map(sources));
    links.all(Operation::new(name, Math::Other), results[..count].iter().copied(), sources);
}

fn cumulative(links: &mut dyn Links, name: &'static str, op: &Cumulative) {
    let ([data, operand], len) =
        ([Operand::View(op.src), op.operand0].map(|it| stretched(it, op.dst)), op.dst.row_len());
    let (start, totals) = (starts(op.reduction()), op.dst_reduce.map_or(Vec::new(), cells));
    for (row, results) in cells(op.dst).chunks(len).enumerate() {
        let results =
            [results, &[accumulator(row)], totals.get(row..=row).unwrap_or_default()].concat();
        let at = |position: usize| row * len + position.min(len - 1);
        scan(links, name, &results, start(row), |position| {
            [data(at(position)), operand(at(position))]
        });
    }
}

/// A scale, and the values that share it, all depend on those values.
fn quantize(links: &mut dyn Links, name: &'static str, op: &QuantizeMx) {
    let (packed, values, len) = (cells(op.dst), cells(op.src), op.dst.row_len());
    for first in (0..op.dst.rows()).step_by(MX_GROUP_PARTITIONS) {
        for (col, scale) in cells(scale_row(op.dst_scale, first)).into_iter().enumerate() {
            let places = (first..first + MX_GROUP_PARTITIONS).map(|row| row * len + col);
            let lanes = |at: usize| (0..MX_LANES).map(move |lane| (at, lane));
            let results = places
                .clone()
                .flat_map(lanes)
                .map(|(at, lane)| packed[at].typed(op.dst_type).nth(lane));
            let sources =
                places.flat_map(lanes).map(|(at, lane)| Value(values[at * MX_LANES + lane]));
            links.all(Operation::new(name, Math::Other), results.chain([scale]), sources);
        }
    }
}
