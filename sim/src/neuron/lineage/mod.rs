//! The [rules](crate::observe::lineage) of a NeuronCore's instructions.

mod lanes;
mod tensor;
mod transfers;

use tiletime_isa::instr::neuron::{Alu, PARTITIONS, ReduceCmd, Reduction};
use tiletime_isa::instr::{Footprint, Instr, Source as Operand, View};
use tiletime_isa::{Address, DType};
pub(super) use transfers::{receive_rule, send_rule, transfer_rule};

use super::values::{Adds, Tile};
use crate::checks::{Port, no_registers};
use crate::observe::lineage::{Cell, File, Links, Math, Operation, Source};

/// Each element of an access pattern, in order.
fn cells(view: View) -> Vec<Cell> {
    let mut cells = Vec::with_capacity(view.elements());
    Tile::new(view)
        .for_each_element(|at| cells.push(Cell::at(Address { at, ..view.at }, view.dtype())));
    cells
}

fn heeds(links: &dyn Links, math: Math, view: View) -> bool {
    let (first, pattern) = view.bytes();
    links.heeds(math, Cell::at(first, DType::U8), pattern.span())
}

/// A copy, which passes through fp32 if the types differ.
fn copying(name: &'static str, from: DType, to: DType) -> Operation {
    Operation::new(name, if from == to { Math::Copy } else { Math::Convert })
}

fn fold_math(op: Alu) -> Math {
    if op == Alu::Add { Math::SerialSum } else { Math::Other }
}

/// Announces an instruction of an engine that is about to be carried out.
#[cold]
pub(super) fn begin(port: &mut Port<'_, '_>, instr: &Instr, footprint: &Footprint, adds: &Adds) {
    let (site, instr, footprint) = (port.site, instr.clone(), footprint.clone());
    if matches!(instr, Instr::NcMatmul(_) | Instr::NcMatmulMx(_)) {
        let rule = tensor::rule(instr, adds.clone(), port.memories);
        return port.begin_traced(site, &mut no_registers, rule);
    }
    let rule = lanes::rule(instr, footprint, port.memories);
    port.begin_traced(site, &mut no_registers, rule);
}

/// Says that it has been. Its use of the engine's accumulator is an operation of its own.
#[cold]
pub(super) fn end(port: &mut Port<'_, '_>, instr: &Instr) {
    port.end_traced(&mut no_registers);
    if let Some((reduction, (_, results))) = instr.reduction().zip(instr.views().next())
        && (reduction.command != ReduceCmd::Idle || reduction.dst.is_some())
        && !matches!(instr, Instr::Cumulative(_))
    {
        let rule = move |links: &mut dyn Links| accumulate(links, reduction, results);
        port.begin_traced(port.site, &mut no_registers, rule);
        port.end_traced(&mut no_registers);
    }
}

fn accumulator(row: usize) -> Cell {
    Cell::slot(File::State, row, DType::F32)
}

/// The state of the engine's random generators.
fn generators() -> Cell {
    accumulator(PARTITIONS)
}

/// For each partition, what its accumulator starts from.
fn starts(Reduction { command, init, .. }: Reduction) -> impl Fn(usize) -> Option<Source> {
    let loaded = if let Operand::View(view) = init { cells(view) } else { Vec::new() };
    move |row| match (command, init) {
        (ReduceCmd::Idle | ReduceCmd::Reduce, _) => Some(Source::Value(accumulator(row))),
        (ReduceCmd::LoadReduce, Operand::Real(number)) => Some(Source::Number(number)),
        (ReduceCmd::LoadReduce, _) => loaded.get(row).copied().map(Source::Value),
        (ReduceCmd::Reset | ReduceCmd::ResetReduce, _) => None,
    }
}

fn accumulate(links: &mut dyn Links, reduction: Reduction, results: View) {
    let operation = Operation::new("reduce", fold_math(reduction.op));
    if !links.heeds(operation.math, accumulator(0), PARTITIONS as u64)
        && !reduction.dst.is_some_and(|dst| heeds(links, operation.math, dst))
    {
        return;
    }
    let takes = !matches!(reduction.command, ReduceCmd::Idle | ReduceCmd::Reset);
    let (terms, totals, start) =
        (cells(results), reduction.dst.map_or(Vec::new(), cells), starts(reduction));
    for (row, terms) in terms.chunks(results.row_len()).enumerate() {
        let terms = terms.iter().filter(|_| takes).copied().map(Source::Value);
        let results = totals.get(row).copied().into_iter().chain([accumulator(row)]);
        links.all(operation, results, start(row).into_iter().chain(terms));
    }
}
