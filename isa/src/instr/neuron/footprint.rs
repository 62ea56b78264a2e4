//! The bytes that a NeuronCore's instructions touch.

use super::*;
use crate::instr::{AccessKind, Footprint, Role};
use crate::{PARTITION_PITCH, Pattern};

const DMA_DST: usize = DmaCopy::SCHEMA.position_of("dst");
const DMA_SRC: usize = DmaCopy::SCHEMA.position_of("src");
const WRITTEN_SCALES: usize = QuantizeMx::SCHEMA.position_of("dst_scale");
const STATIONARY_SCALES: usize = NcMatmulMx::SCHEMA.position_of("stationary_scale");
const MOVING_SCALES: usize = NcMatmulMx::SCHEMA.position_of("moving_scale");
const SHUFFLED: usize = StreamShuffle::SCHEMA.position_of("dst");

impl Instr {
    /// Each access pattern is touched as its role says, reads first. The match has the few that
    /// stand for other bytes than their own.
    pub(in crate::instr) fn views_footprint(&self, out: &mut Footprint) {
        let fields = self.opcode().schema().fields;
        let (written, read): (Vec<_>, Vec<_>) =
            self.views().partition(|&(position, _)| fields[position].is_written());
        for (position, view) in read.into_iter().chain(written) {
            let role = fields[position].role.unwrap_or(Role::Read);
            let kind = role.overwriting(self.overwrites()).access();
            match (self, position) {
                (Instr::DmaCopy(op), DMA_SRC) if op.gather.is_some() => {
                    op.add_reach(out, kind, &view)
                }
                (Instr::DmaCopy(op), DMA_DST) if op.scatter.is_some() => {
                    op.add_reach(out, kind, &view);
                }
                (Instr::QuantizeMx(op), WRITTEN_SCALES) => {
                    add_scales(out, kind, &view, op.dst.rows())
                }
                (Instr::NcMatmulMx(op), STATIONARY_SCALES | MOVING_SCALES) => {
                    add_scales(out, kind, &view, op.moving.rows());
                }
                (Instr::Nonzero(_), _) => {
                    let cores = view.rows().div_ceil(GPSIMD_PARTITIONS) as u32;
                    add_rows(out, kind, &view, 0, cores, GPSIMD_PARTITIONS as i32);
                }
                (Instr::StreamShuffle(op), SHUFFLED) => {
                    add_some_rows(out, kind, &view, |row| op.source_of(row).is_some());
                }
                _ => {
                    let (at, pattern) = view.bytes();
                    out.add(kind, at, pattern);
                }
            }
        }
    }

    /// Whether its mode makes it overwrite a result that it could add to.
    fn overwrites(&self) -> bool {
        match self {
            Instr::NcMatmul(op) => !adds(op.accumulate, op.fresh),
            Instr::NcMatmulMx(op) => !adds(op.accumulate, op.fresh),
            Instr::DmaCopy(op) => !op.accumulate,
            Instr::SendRecv(op) => op.op == Alu::Bypass,
            Instr::IndirectCopy(op) => !op.scatter,
            _ => false,
        }
    }
}

fn adds(accumulate: Accumulate, fresh: bool) -> bool {
    accumulate == Accumulate::Add || (accumulate == Accumulate::Auto && !fresh)
}

impl DmaCopy {
    /// All that any index in range could reach. The engine narrows it once it knows the indices.
    fn add_reach(&self, out: &mut Footprint, kind: AccessKind, view: &View) {
        let (at, mut pattern) = view.bytes();
        if pattern.dims().len() == Pattern::MAX_DIMS {
            pattern = Pattern::run(pattern.span());
        }
        let stride = self.index_stride * view.element_bytes() as u64;
        out.add(kind, at, pattern.repeat(self.index_limit.max(1), stride));
    }
}

fn add_rows(
    out: &mut Footprint,
    kind: AccessKind,
    view: &View,
    first: usize,
    rows: u32,
    step: i32,
) {
    let (at, pattern) = View { at: view.row(first), geometry: view.with_rows(rows, step) }.bytes();
    out.add(kind, at, pattern);
}

/// Adds each run of the rows that are `wanted`.
fn add_some_rows(
    out: &mut Footprint,
    kind: AccessKind,
    view: &View,
    wanted: impl Fn(usize) -> bool,
) {
    let (rows, mut first) = (view.rows().min(super::PARTITIONS), 0);
    while first < rows {
        let count = (first..rows).take_while(|&row| wanted(row)).count();
        add_rows(out, kind, view, first, count as u32, 1);
        first += count + 1;
    }
}

/// The scales of `data_rows` partitions lie in the first four partitions of each quadrant.
fn add_scales(out: &mut Footprint, kind: AccessKind, view: &View, data_rows: usize) {
    let rows = (QUADRANT / MX_GROUP_PARTITIONS) as u32;
    let (at, mut pattern) = View { at: view.at, geometry: view.with_rows(rows, 1) }.bytes();
    if pattern.dims().len() == Pattern::MAX_DIMS {
        pattern = Pattern::run(pattern.span());
    }
    let quadrants = data_rows.div_ceil(QUADRANT) as u64;
    out.add(kind, at, pattern.repeat(quadrants, QUADRANT as u64 * PARTITION_PITCH));
}
