//! What the checks remember of one memory.

use bevy_ecs::prelude::Component;
use tiletime_isa::instr::AccessKind;
use tiletime_isa::{AtomicOp, Pattern, Space};

use super::cache::CachedLines;
use super::history::{History, NewRecord, Record};
use super::tiles::Tile;
use super::uninit::{Outputs, Validity};
use crate::launch::{LaunchError, Storage};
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
    /// Whether it has ever had atomics or clears.
    has_others: bool,
    writes: History,
    /// In global memory, the lines that scalar caches hold.
    pub(super) cached: CachedLines,
    pub validity: Validity,
    pub(super) tiles: Vec<Tile>,
    pub outputs: Outputs,
}

/// Refuses a launch if the host has no room for what is kept beside its tensors. Running out later would
/// abort the process.
pub(crate) fn reserve_shadows(plan: &Plan, storages: &[Storage]) -> Result<(), LaunchError> {
    const WORTH_ASKING: u64 = 64 << 20;
    let needs = |(index, storage): (usize, &Storage)| {
        let (size, options) = (storage.bytes.size(), &plan.options);
        let is_followed = plan.is_written(index) || storage.undefined.is_some();
        // A validity takes 7 bytes for each 32, and its arrays grow by doubling.
        let validity = if is_followed && options.checks && options.values { size / 2 } else { 0 };
        let copy = if plan.is_written(index) && options.explains { size } else { 0 };
        validity + copy
    };
    let bytes: u64 = storages.iter().enumerate().map(needs).sum();
    if bytes < WORTH_ASKING || Vec::<u8>::new().try_reserve_exact(bytes as usize).is_ok() {
        return Ok(());
    }
    Err(LaunchError::Invalid(format!(
        "`{}` needs about {} MiB of the host's memory beside its tensors, and the host refuses that; \
         use smaller tensors, or turn the checks off",
        plan.program.name,
        bytes >> 20
    )))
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
            has_others: false,
            writes,
            cached,
            validity,
            tiles,
            outputs,
        }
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
        [&mut self.reads, &mut self.atomics, &mut self.clears, &mut self.writes]
            .into_iter()
            .for_each(History::clear);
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
        let bounds = start..start + pattern.span();
        self.writes.near(bounds.clone(), pattern, is_open, &mut visit);
        if kind.conflicts_with(AccessKind::Read) {
            self.reads.near(bounds.clone(), pattern, is_open, &mut visit);
        }
        if self.has_others {
            let others = [(AccessKind::Atomic, &self.atomics), (AccessKind::Clear, &self.clears)];
            for (_, history) in others.into_iter().filter(|&(held, _)| kind.conflicts_with(held)) {
                history.near(bounds.clone(), pattern, is_open, &mut visit);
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
            self.atomics.near(start..start + pattern.span(), pattern, |_| true, &mut visit);
        }
    }

    #[inline]
    pub(super) fn record(&mut self, record: &NewRecord<'_>, space: Space) {
        self.has_others |= matches!(record.kind, AccessKind::Atomic | AccessKind::Clear);
        match record.kind {
            AccessKind::Read => self.reads.add(record, space, false),
            AccessKind::Atomic => {
                self.operators |= record.atomic.map_or(0, |operator| 1 << operator as u8);
                self.atomics.add(record, space, false)
            }
            AccessKind::Clear => self.clears.add(record, space, false),
            AccessKind::Write | AccessKind::Update => {
                // Whatever follows this write follows what it covers, or a race has been reported.
                self.reads.forget_covered(record);
                if self.has_others {
                    self.atomics.forget_covered(record);
                    self.clears.forget_covered(record);
                }
                self.writes.add(record, space, true);
            }
        }
    }
}
