//! What the checks remember of one memory.

use bevy_ecs::prelude::Component;
use tiletime_isa::instr::AccessKind;
use tiletime_isa::{AtomicOp, Pattern};

use super::cache::CachedLines;
use super::history::{History, Record};
use super::tiles::Tile;
use super::uninit::{Outputs, Validity};
use crate::plan::Plan;
use crate::world::Stamp;

/// The shadow state of one memory.
#[derive(Component)]
pub(crate) struct Shadow {
    /// Whether any access to it can conflict; not so for a tensor that is never written.
    pub tracked: bool,
    reads: History,
    atomics: History,
    /// A bit for each operator among `atomics`.
    operators: u8,
    clears: History,
    writes: History,
    /// In global memory, the lines that scalar caches hold.
    pub(super) cached: CachedLines,
    pub validity: Validity,
    pub(super) tiles: Vec<Tile>,
    pub outputs: Outputs,
}

impl Default for Shadow {
    /// The shadow of an on-chip memory.
    fn default() -> Shadow {
        Shadow::new(true, Validity::on_chip())
    }
}

impl Shadow {
    fn new(tracked: bool, validity: Validity) -> Shadow {
        let (reads, atomics, clears, writes, cached, tiles, outputs) = Default::default();
        Shadow {
            tracked,
            reads,
            atomics,
            operators: 0,
            clears,
            writes,
            cached,
            validity,
            tiles,
            outputs,
        }
    }

    fn histories(&mut self) -> [&mut History; 4] {
        [&mut self.reads, &mut self.atomics, &mut self.clears, &mut self.writes]
    }

    /// The shadow of one of a launch's global allocations.
    pub fn global(plan: &Plan, storage: usize) -> Shadow {
        let mut tensors = plan.program.tensors.iter().zip(&plan.regions.views);
        let starts_undefined =
            tensors.any(|(tensor, view)| view.storage == storage && tensor.role.starts_undefined());
        let validity = match &plan.undefined[storage] {
            Some(undefined) => Validity::of(undefined),
            None => Validity::new(starts_undefined),
        };
        Shadow::new(plan.is_written(storage), validity)
    }

    pub fn clear(&mut self) {
        self.histories().into_iter().for_each(History::clear);
        self.validity.clear();
        self.tiles.clear();
    }

    /// Calls `visit` on each record that would conflict with `kind`, may share a byte with a pattern, and
    /// [is open](History::near).
    #[inline]
    pub fn conflicts(
        &self,
        kind: AccessKind,
        (start, pattern): (u64, &Pattern),
        is_open: impl Fn(Stamp) -> bool + Copy,
        mut visit: impl FnMut(&Record),
    ) {
        let histories = [
            (AccessKind::Write, &self.writes),
            (AccessKind::Read, &self.reads),
            (AccessKind::Atomic, &self.atomics),
            (AccessKind::Clear, &self.clears),
        ];
        for (held, history) in histories {
            if kind.conflicts_with(held) {
                history.near(start, pattern, is_open, &mut visit);
            }
        }
    }

    /// Calls `visit` on each atomic update that may share a byte with a pattern, unless all have `operator`.
    #[inline]
    pub(super) fn mixed_atomics(
        &self,
        operator: Option<AtomicOp>,
        (start, pattern): (u64, &Pattern),
        mut visit: impl FnMut(&Record),
    ) {
        if operator.is_some_and(|operator| self.operators & !(1 << operator as u8) != 0) {
            self.atomics.near(start, pattern, |_| true, &mut visit);
        }
    }

    #[inline]
    pub(super) fn record(&mut self, record: Record, partitioned: bool) {
        match record.kind {
            AccessKind::Read => self.reads.add(record, partitioned),
            AccessKind::Atomic => {
                self.operators |= record.atomic.map_or(0, |operator| 1 << operator as u8);
                self.atomics.add(record, partitioned)
            }
            AccessKind::Clear => self.clears.add(record, partitioned),
            AccessKind::Write | AccessKind::Update => {
                // Whatever follows this write follows what it covers, or a race has been reported.
                for history in self.histories() {
                    history.forget_covered(&record);
                }
                self.writes.add(record, partitioned);
            }
        }
    }
}
