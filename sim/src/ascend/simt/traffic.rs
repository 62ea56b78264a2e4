//! What the addresses of threads cost: conflicts in UB, lines of global memory, and queues of atomics.
//!
//! UB serves one word from each of its subbanks at a time. Global memory is moved in lines, and loads go
//! through a data cache, which starts empty in each function. L2 applies the atomics on one line in turn.
//! The rules are those of the SIMT examples in asc-devkit.

use std::collections::BTreeMap;

use tiletime_isa::instr::AccessKind;
use tiletime_isa::recording::{SimtOp, SimtStep};
use tiletime_models::simt::Simt;

use super::Run;
use super::uses::Use;
use crate::code::threads::Threads;
use crate::code::{AtomicCode, Reg};

const SUBBANKS: usize = 32;
const WORD_BYTES: u64 = 8;
/// Threads this close together take the parts of one wide access, such as of a `float4`.
const WIDEST_ACCESS: u64 = 16;

#[derive(Default)]
pub(super) struct Traffic {
    /// The line at each place of the direct-mapped data cache; empty until the first load.
    cache: Vec<u64>,
    /// The turns that atomics have taken on each line.
    queues: BTreeMap<(SimtOp, u64), u64>,
    /// The turns that they put on the average line of their tensor, with those of the other cores.
    crowding: BTreeMap<SimtOp, f64>,
}

impl Traffic {
    pub fn restart(&mut self) {
        self.cache.clear();
        self.queues.clear();
        self.crowding.clear();
    }

    /// Looks up each line, and returns how many were missing.
    fn misses(&mut self, simt: &Simt, lines: impl Iterator<Item = u64>) -> u64 {
        let places = (simt.largest_cache_bytes / Simt::LINE_BYTES).clamp(1, 1 << 16);
        self.cache.resize(places as usize, u64::MAX);
        let place = |line: u64| ((line.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) * places) >> 32;
        let is_new =
            |&line: &u64| std::mem::replace(&mut self.cache[place(line) as usize], line) != line;
        lines.filter(is_new).count() as u64
    }
}

/// The pointers of each warp's active threads.
fn by_warp<'a>(active: &Threads, mut pointers: &'a [u64]) -> impl Iterator<Item = &'a [u64]> {
    active.warp_sizes().filter_map(move |size| pointers.split_off(..size))
}

/// The lines that a warp asks for. Neighbours share a request.
fn lines(warp: &[u64]) -> impl Iterator<Item = u64> {
    let line = |pointer: &u64| pointer / Simt::LINE_BYTES;
    warp.chunk_by(move |a, b| line(a) == line(b)).map(move |run| line(&run[0]))
}

/// The most words that a warp asks of one subbank.
fn ways(warp: &[u64]) -> u64 {
    let mut subbanks = [(u64::MAX, 0); SUBBANKS];
    for word in warp.iter().map(|pointer| pointer / WORD_BYTES) {
        let (last, count) = &mut subbanks[word as usize % SUBBANKS];
        *count += u64::from(std::mem::replace(last, word) != word);
    }
    subbanks.iter().map(|&(_, count)| count).max().unwrap_or(0)
}

impl Run<'_, '_, '_> {
    fn count(&mut self, op: SimtOp, events: u64) {
        if events > 0 {
            *self.counts.steps.entry(SimtStep { op, bytes: 0, warps: 1 }).or_default() += events;
        }
    }

    /// Charges for the access whose spans have just been resolved. Returns whether it reaches L2.
    pub(super) fn charge_access(
        &mut self,
        active: &Threads,
        kind: AccessKind,
        pointer: Reg,
        (bytes, is_global): (u8, bool),
    ) -> bool {
        use SimtOp::*;
        let covered = self.spans.iter().map(|span| span.len(bytes.into())).sum::<u64>();
        let most_spans = (covered / Simt::LINE_BYTES).max(active.warp_count().into());
        let is_dense = self.spans.len() as u64 <= most_spans
            && self.spans.iter().all(|span| span.stride <= WIDEST_ACCESS);
        // Threads that read one element together cost what one of them does.
        let shares = self.lanes.uniform(pointer).is_some();
        if !is_global && (is_dense || kind == AccessKind::Atomic) {
            let load = if shares { SharedUbLoad } else { UbLoad };
            let store = if kind == AccessKind::Atomic { Atomic } else { UbStore };
            self.charge(active, if kind == AccessKind::Read { load } else { store }, bytes);
            return false;
        }
        let pointers = self.lanes.active(pointer, active, self.values);
        let warps = || by_warp(active, pointers);
        let conflicts = || warps().map(|warp| ways(warp) - 1).sum();
        let least_lines = (u64::from(active.warp_count()) * Simt::WARP as u64 * u64::from(bytes))
            .div_ceil(Simt::LINE_BYTES);
        let (op, extra, events) = match (kind, is_global) {
            (AccessKind::Read, false) => (UbLoad, BankConflict, conflicts()),
            (_, false) => (UbStore, BankConflict, conflicts()),
            (AccessKind::Read, true) => {
                let sampled = pointers.iter().step_by((Simt::LINE_BYTES / WIDEST_ACCESS) as usize);
                let misses = match is_dense {
                    true => self.traffic.misses(self.simt, sampled.map(|it| it / Simt::LINE_BYTES)),
                    false => self.traffic.misses(self.simt, warps().flat_map(lines)),
                };
                match misses {
                    0 if shares => (SharedUbLoad, BankConflict, 0),
                    0 => (UbLoad, BankConflict, if is_dense { 0 } else { conflicts() }),
                    _ if shares => (SharedGmLoad, ExtraLine, 0),
                    _ => (GmLoad, ExtraLine, misses.saturating_sub(least_lines)),
                }
            }
            _ if is_dense => (GmStore, ExtraLine, 0),
            _ => (
                GmStore,
                ExtraLine,
                (warps().flat_map(lines).count() as u64).saturating_sub(least_lines),
            ),
        };
        self.charge(active, op, bytes);
        self.count(extra, events);
        matches!(op, GmLoad | SharedGmLoad | GmStore)
    }

    /// Queues an atomic on a tensor of `tensor_bytes`. A warp's narrow updates of different elements
    /// share a turn if nothing reads their results.
    pub(super) fn queue_atomic(
        &mut self,
        active: &Threads,
        atomic: &AtomicCode,
        tensor_bytes: u64,
    ) {
        let is_posted = self.purpose == Use::Nothing && atomic.dtype.bytes_for(1) <= 4;
        let op = if is_posted { SimtOp::PostedTurn } else { SimtOp::AtomicTurn };
        let mut total = 0;
        for warp in by_warp(active, self.lanes.active(atomic.pointer, active, self.values)) {
            let mut sorted = warp.to_vec();
            sorted.sort_unstable();
            for line in sorted.chunk_by(|a, b| a / Simt::LINE_BYTES == b / Simt::LINE_BYTES) {
                let repeats = line.chunk_by(u64::eq).map(<[u64]>::len).max().filter(|_| is_posted);
                let turns = repeats.unwrap_or(line.len()) as u64;
                *self.traffic.queues.entry((op, line[0] / Simt::LINE_BYTES)).or_default() += turns;
                total += turns;
            }
        }
        // The other cores are taken to make as many updates of this tensor meanwhile.
        let chip = self.port.chip();
        let per_group = chip.cores.values().map(|core| core.per_group).max().unwrap_or(1);
        let cores = self.port.plan.blocks.min(chip.groups * u32::from(per_group));
        let lines = tensor_bytes.div_ceil(Simt::LINE_BYTES).max(1);
        *self.traffic.crowding.entry(op).or_default() +=
            total as f64 * f64::from(cores) / lines as f64;
    }

    /// Counts the longest queue of each kind, once the function has ended.
    pub(super) fn count_queues(&mut self) {
        for (op, crowding) in std::mem::take(&mut self.traffic.crowding) {
            let own = self.traffic.queues.range((op, 0)..=(op, u64::MAX)).map(|(_, &turns)| turns);
            self.count(op, own.fold(crowding as u64, u64::max));
        }
    }
}
