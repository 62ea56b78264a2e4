//! Taints in a NeuronCore's instructions, as one for each element in the order of its access pattern.

mod results;
mod transfers;

use tiletime_isa::Address;
use tiletime_isa::instr::neuron::{PARTITIONS, ReduceCmd};
use tiletime_isa::instr::{Access, AccessKind, Instr, Source, View};
pub(super) use transfers::{Sent, check_indices, follow_transfer};

pub(super) use self::results::results;
use crate::checks::Port;
use crate::checks::uninit::{commit, define_results, follow_opaque, stage};
use crate::lanes::taint::{Taint, vector as lanes};
use crate::neuron::values::{Adds, Tile};
use crate::world::Memories;

/// The taints of one row of an access pattern, in the place of its bytes.
#[derive(Default)]
struct Row {
    base: i64,
    taints: Vec<Taint>,
}

impl Memories for Row {
    fn read(&self, at: Address) -> &[u8] {
        &self.taints[(at.at - self.base) as usize..]
    }

    fn write(&mut self, at: Address) -> &mut [u8] {
        &mut self.taints[(at.at - self.base) as usize..]
    }

    fn write_and_read(&mut self, _: Address, _: Address) -> Option<(&mut [u8], &[u8])> {
        None
    }
}

fn access(view: View, kind: AccessKind) -> Access {
    let (address, pattern) = view.bytes();
    Access { kind, address, pattern }
}

fn row_of(view: View, row: usize, kind: AccessKind) -> Access {
    access(View { at: view.row(row), geometry: view.with_rows(1, 1) }, kind)
}

pub(super) fn read(port: &mut Port<'_, '_>, view: View) -> Vec<Taint> {
    if port.is_all_defined(&access(view, AccessKind::Read)) {
        return vec![0; view.elements()];
    }
    let (tile, mut staged, mut bytes) = (Tile::new(view), Row::default(), Vec::new());
    for row in 0..view.rows() {
        let access = row_of(view, row, AccessKind::Read);
        staged.base = access.address.at;
        stage(port, &access, &mut staged.taints, staged.base);
        tile.append_row(&staged, row, &mut bytes);
    }
    bytes.chunks(view.element_bytes()).map(lanes::any).collect()
}

fn write(port: &mut Port<'_, '_>, view: View, taints: &[Taint]) {
    let (tile, mut staged, mut bytes) = (Tile::new(view), Row::default(), Vec::new());
    for (row, taints) in taints.chunks(view.row_len()).enumerate() {
        let access = row_of(view, row, AccessKind::Write);
        staged.base = access.address.at;
        staged.taints.resize(access.pattern.span() as usize, 0);
        bytes.clear();
        bytes.extend(
            taints.iter().flat_map(|&taint| std::iter::repeat_n(taint, view.element_bytes())),
        );
        tile.put_bytes(&mut staged, row, &bytes);
        commit(port, &access, &mut staged.taints, staged.base);
    }
}

fn merge(taints: &mut [Taint], others: &[Taint]) {
    taints.iter_mut().zip(others).for_each(|(taint, &other)| *taint = other.max(*taint));
}

fn reads_only_defined(port: &mut Port<'_, '_>, footprint: &[Access]) -> bool {
    footprint.iter().all(|access| !access.kind.reads() || port.is_all_defined(access))
}

/// The taints of an engine's accumulator, by partition.
pub(super) struct Accumulator([Taint; PARTITIONS]);

impl Default for Accumulator {
    fn default() -> Accumulator {
        Accumulator([0; PARTITIONS])
    }
}

/// Follows an instruction of an engine that is about to be carried out.
pub(super) fn follow(
    port: &mut Port<'_, '_>,
    instr: &Instr,
    footprint: &[Access],
    adds: &Adds,
    accumulator: Option<&mut Accumulator>,
) {
    if !port.tracks() {
        return;
    }
    let is_plain = reads_only_defined(port, footprint);
    let mut found = if is_plain { None } else { results(port, instr, adds) };
    let totals = accumulator.and_then(|held| held.fold(port, instr, &mut found));
    if is_plain || found.is_some() || !follow_opaque(port, footprint, &mut Vec::new()) {
        define_results(port, footprint);
    }
    for (view, taints) in found.into_iter().chain(totals) {
        write(port, view, &taints);
    }
}

impl Accumulator {
    /// Takes in an instruction's `results`. Returns the tile that receives it, if any of it is undefined.
    fn fold(
        &mut self,
        port: &mut Port<'_, '_>,
        instr: &Instr,
        results: &mut Option<(View, Vec<Taint>)>,
    ) -> Option<(View, Vec<Taint>)> {
        let (reduction, Accumulator(held)) = (instr.reduction()?, self);
        if !matches!(reduction.command, ReduceCmd::Idle | ReduceCmd::Reduce) {
            held.fill(0);
        }
        if let (ReduceCmd::LoadReduce, Source::View(start)) = (reduction.command, reduction.init) {
            merge(held, &read(port, start));
        }
        if let Instr::Cumulative(op) = instr
            && lanes::any(held) != 0
        {
            let (_, taints) = results.get_or_insert_with(|| (op.dst, vec![0; op.dst.elements()]));
            merge(taints, &results::stretch(held[..op.dst.rows()].to_vec(), op.dst.elements()));
        }
        if let Some((dst, taints)) = results
            && !matches!(reduction.command, ReduceCmd::Idle | ReduceCmd::Reset)
        {
            merge(held, &taints.chunks(dst.row_len()).map(lanes::any).collect::<Vec<_>>());
        }
        let totals = reduction.dst.filter(|_| lanes::any(held) != 0)?;
        Some((totals, held[..totals.rows()].to_vec()))
    }
}
