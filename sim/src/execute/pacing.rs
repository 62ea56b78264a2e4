//! When a block runs in the parallel phase, and when it must wait for its turn.
//!
//! Work is *local* if it touches only its block's own cores, and tensors that nothing writes. It gives
//! the same result whenever it is done. A block that expects much local work pauses, and does that
//! work in the next round's parallel phase, up to its next *shared* access. The rule looks only at
//! the instructions, so the order is the same on any number of threads, and with or without values.

use bevy_ecs::prelude::Component;
use tiletime_isa::instr::{Access, AccessKind};
use tiletime_isa::{Address, Space};

use crate::plan::Plan;

/// The effort that is worth a change of thread. Effort is roughly nanoseconds of a host's time.
const WORTH_A_THREAD: u64 = 16_000;

/// What some work touches.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Scope {
    /// Only what is its block's own, or never changes.
    Local,
    /// Something that another block can change or see changed.
    Shared,
}

impl Scope {
    #[inline]
    pub(super) fn of_access(plan: &Plan, kind: AccessKind, at: Address) -> Scope {
        let is_shared = at.space == Space::Gm && (kind.writes() || plan.flow.is_shared(at.region));
        if is_shared { Scope::Shared } else { Scope::Local }
    }

    #[inline]
    pub fn of(plan: &Plan, footprint: &[Access]) -> Scope {
        footprint
            .iter()
            .map(|it| Scope::of_access(plan, it.kind, it.address))
            .fold(Scope::Local, Scope::max)
    }
}

/// The effort that a block has spent since its last shared access.
#[derive(Component, Default)]
pub(super) struct LocalEffort(u64);

/// How much effort there has been, and how many shared accesses have cut it up.
#[derive(Clone, Copy, Default)]
pub(super) struct Workload {
    effort: u64,
    shared_accesses: u64,
}

impl Workload {
    pub fn add(&mut self, other: Workload) {
        self.effort = self.effort.saturating_add(other.effort);
        self.shared_accesses += other.shared_accesses;
    }

    /// Whether much local work has come between shared accesses, so that it is likely to again.
    pub fn is_mostly_local(self) -> bool {
        self.effort > WORTH_A_THREAD.saturating_mul(self.shared_accesses + 1)
    }
}

/// How a block takes one turn.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    /// Beside other blocks, until its next shared access.
    Parallel,
    /// Alone, until it has done enough local work to expect more.
    Serial { expects_local_work: bool },
    /// Alone, for the whole turn.
    SerialOnly,
}

/// Decides during one turn when a block pauses.
pub(crate) struct Pacer<'w> {
    mode: Mode,
    local_effort: &'w mut LocalEffort,
    /// Whether the turn is over, as the next work belongs in the other phase.
    pub(super) paused: bool,
    /// Whether anything has moved in this turn.
    pub(super) progressed: bool,
    /// What this turn has done.
    pub(super) workload: Workload,
}

impl<'w> Pacer<'w> {
    pub(super) fn new(mode: Mode, local_effort: &'w mut LocalEffort) -> Pacer<'w> {
        Pacer {
            mode,
            local_effort,
            paused: false,
            progressed: false,
            workload: Workload::default(),
        }
    }

    pub(super) fn start(&mut self) {
        (self.local_effort.0, self.progressed) = (0, true);
    }

    /// Whether work that is ready may run now. If not, the whole block pauses, so that none of its
    /// later instructions overtakes it.
    #[inline]
    pub(super) fn admits(&mut self, scope: Option<Scope>) -> bool {
        match (scope, self.mode) {
            (Some(Scope::Shared), Mode::Parallel) => self.paused = true,
            (Some(Scope::Shared), _) => {
                self.local_effort.0 = 0;
                self.workload.shared_accesses += 1;
            }
            // A turn must get something done, or two pauses could follow each other for ever.
            (Some(Scope::Local), Mode::Serial { expects_local_work })
                if self.workload.effort > 0 =>
            {
                self.paused |= expects_local_work || self.local_effort.0 > WORTH_A_THREAD;
            }
            _ => {}
        }
        !self.paused
    }

    /// Counts work that has been done.
    #[inline]
    pub fn spend(&mut self, effort: u64) {
        self.local_effort.0 = self.local_effort.0.saturating_add(effort);
        self.workload.effort = self.workload.effort.saturating_add(effort);
    }
}
