//! The operands that each instruction takes. What passes here can be computed without further checks.

use std::fmt::Display;

use tiletime_isa::instr::neuron::*;
use tiletime_isa::instr::{Group, Instr, TransferInstr, View};
use tiletime_isa::{DType, PARTITION_PITCH, Pipe, Space};

use self::condition::{Condition, Subject};
use self::table::{ROWS, Row};
use super::Neuron;
use crate::NotOnChip;

pub(super) const GPSIMD_CORES: f64 = (PARTITIONS / GPSIMD_PARTITIONS) as f64;
/// The most elements of one partition in an instruction.
const ROW_LIMIT: usize = 1 << 16;
/// The most elements of a transfer.
const TRANSFER_LIMIT: usize = 1 << 31;
/// The most elements of one partition in `bn_stats`.
pub(super) const BN_STATS_LIMIT: usize = 512;
const GPSIMD_DMA_LIMIT: usize = 256;

/// A rule that holds, or else the words that follow "cannot run this instruction:".
type Rule = Result<(), String>;

macro_rules! ensure {
    ($holds:expr, $($cause:tt)+) => {
        if !$holds {
            return Err(format!($($cause)+));
        }
    };
}

mod array;
mod condition;
mod dma;
pub(super) mod ranges;
mod shapes;
mod table;

pub(super) fn not_on(engine: Pipe, instr: &Instr) -> NotOnChip {
    NotOnChip(format!("has no `{}` on its {engine} engine", instr.opcode().schema().mnemonic))
}

/// Checks a data instruction, and returns its engine.
pub(super) fn check(neuron: &Neuron, instr: &Instr) -> Result<Pipe, NotOnChip> {
    let mnemonic = instr.opcode().schema().mnemonic;
    let engine =
        instr.engine().ok_or_else(|| NotOnChip(format!("has no unit for `{mnemonic}`")))?;
    let documented = || breaches(neuron, engine, instr, |row| row.errors).pop().map_or(Ok(()), Err);
    let checked = operands(neuron, engine, instr).and_then(|()| documented());
    let checked = checked.and_then(|()| match instr.group() {
        Group::Transfer(TransferInstr::DmaCopy(op)) => dma::copy(neuron, op),
        Group::Transfer(TransferInstr::SendRecv(op)) => dma::swap(neuron, op),
        Group::Compute(op) => shapes::reduction(instr).and_then(|()| shapes::check(neuron, op)),
        _ => Err("it moves no data".into()),
    });
    checked
        .map(|()| engine)
        .map_err(|cause| NotOnChip(format!("cannot run this `{mnemonic}`: {cause}")))
}

/// The rules that an instruction breaks and may still run with, once [`check`] has passed it.
pub(super) fn warnings(neuron: &Neuron, instr: &Instr) -> Vec<String> {
    let Some(engine) = instr.engine() else { return Vec::new() };
    let mut found = breaches(neuron, engine, instr, |row| row.warnings);
    if !matches!(instr, Instr::DmaCopy(_) | Instr::SendRecv(_)) {
        found.extend(field_widths(instr).err());
    }
    found
}

/// The first of the `conditions` that `instr` breaks in each row of the table that applies to it.
fn breaches(
    neuron: &Neuron,
    engine: Pipe,
    instr: &Instr,
    conditions: fn(&Row) -> &'static [Condition],
) -> Vec<String> {
    let opcode = instr.opcode();
    let mut rows =
        ROWS.iter().filter(|row| row.opcode == opcode && !conditions(row).is_empty()).peekable();
    if rows.peek().is_none() {
        return Vec::new();
    }
    let operands = instr.operands();
    let subject = Subject { instr, engine, generation: neuron.generation, operands: &operands };
    let breach = |row: &Row| {
        let cause = conditions(row).iter().try_for_each(|it| subject.check(it)).err()?;
        Some(if row.form.is_empty() { cause } else { format!("{}, {cause}", row.form) })
    };
    rows.filter(|row| row.when.iter().all(|it| subject.meets(it))).filter_map(breach).collect()
}

/// An engine's instruction holds each free stride in 16 bits. A compiler may split one that needs more.
fn field_widths(instr: &Instr) -> Rule {
    for (position, view) in instr.views() {
        let name = instr.opcode().schema().fields[position].name;
        for stride in view.free().iter().filter(|axis| axis.count > 1).map(|axis| axis.stride) {
            let fits = i16::try_from(stride).is_ok();
            ensure!(
                fits,
                "`{name}` has a stride of {stride} elements, and the field holds 16 bits"
            );
        }
    }
    Ok(())
}

/// What holds for every access pattern.
fn operands(neuron: &Neuron, engine: Pipe, instr: &Instr) -> Rule {
    let transfers = matches!(instr, Instr::DmaCopy(_) | Instr::SendRecv(_));
    for (position, view) in instr.views() {
        let name = instr.opcode().schema().fields[position].name;
        let (space, dtype, rows) = (view.at.space, view.dtype(), view.rows());
        let allowed: &[Space] = match (instr, engine) {
            (Instr::DmaCopy(_), _) if position < 2 => &[Space::Gm, Space::Sbuf],
            (Instr::DmaCopy(_) | Instr::SendRecv(_) | Instr::QuantizeMx(_), _) => &[Space::Sbuf],
            (_, Pipe::Tensor) if position == 0 => &[Space::Psum],
            (_, Pipe::Tensor | Pipe::GpSimd) => &[Space::Sbuf],
            _ => &[Space::Sbuf, Space::Psum],
        };
        let shown =
            |space: &Space| if *space == Space::Gm { "HBM".into() } else { space.to_string() };
        ensure!(
            allowed.contains(&space),
            "`{name}` must be in {}, not in {}",
            listed(&Vec::from_iter(allowed.iter().map(shown))),
            shown(&space)
        );
        ensure!(neuron.types.contains(&dtype), "`{name}` is {dtype}, which the chip lacks");
        ensure!(view.elements() > 0, "`{name}` has no elements");
        ensure!(
            view.elements() <= TRANSFER_LIMIT,
            "`{name}` has more than {TRANSFER_LIMIT} elements"
        );
        if space.is_partitioned() {
            ensure!(
                rows <= PARTITIONS,
                "`{name}` has {rows} partitions, and there are {PARTITIONS}"
            );
            let (step, len) = (view.axes()[0].stride, view.row_len());
            ensure!(
                rows == 1 || step == 1 || (transfers && step >= 0),
                "`{name}` skips partitions"
            );
            let stays = |axis| view.stride_bytes(axis).unsigned_abs() < PARTITION_PITCH;
            ensure!(
                (1..view.axes().len()).all(|axis| view.axes()[axis].count == 1 || stays(axis)),
                "`{name}` steps into another partition along a free axis"
            );
            let most = if transfers { PARTITION_PITCH as usize } else { ROW_LIMIT };
            ensure!(len <= most, "`{name}` has {len} elements in a partition; the most is {most}");
        }
    }
    Ok(())
}

fn typed(name: &str, view: &View, allowed: &[DType]) -> Rule {
    let dtype = view.dtype();
    ensure!(allowed.contains(&dtype), "`{name}` must be {}, not {dtype}", listed(allowed));
    Ok(())
}

fn listed<T: Display>(items: &[T]) -> String {
    items.iter().map(T::to_string).collect::<Vec<_>>().join(" or ")
}
