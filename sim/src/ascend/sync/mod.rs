//! The instructions that order an Ascend block's pipes and cores. Each kind of sync object has a file.

mod cross;
mod flags;
mod locks;
mod overflow;
pub(super) mod unit_flags;

pub(crate) use cross::CounterState;
pub(crate) use flags::FlagState;
pub(crate) use locks::LockState;
use locks::LockUse;
use smallvec::SmallVec;
use tiletime_isa::instr::{CrossMode, FlagInstr};
use tiletime_isa::{Pipe, SiteId};
use tiletime_models::Ticks;
pub(crate) use unit_flags::FullBits;

use super::{Block, Work};
use crate::checks::{Halt, operands};
use crate::execute::{Awaited, BlockState, Scope};
use crate::world::Signal;

/// A sync instruction, with its object looked up.
pub(crate) enum SyncWork {
    /// Each with an index into its core's [`FlagState`].
    SetFlag(usize),
    WaitFlag(usize),
    /// Ownership follows program order, so the releases to wait for are fixed at dispatch.
    GetBuffer {
        id: u8,
        earlier: SmallVec<[Signal; 2]>,
    },
    ReleaseBuffer(Signal),
    SetCross {
        mode: CrossMode,
        id: u8,
    },
    WaitCross {
        mode: CrossMode,
        id: u8,
    },
}

impl SyncWork {
    #[inline]
    pub(super) fn scope(&self) -> Option<Scope> {
        matches!(self, SyncWork::SetCross { mode: CrossMode::Launch, .. }).then_some(Scope::Shared)
    }
}

/// Ends the launch unless `id` is one of `count` sync objects.
#[inline]
fn check_id(
    state: &mut BlockState<'_>,
    core: usize,
    id: u8,
    (count, what): (u8, &str),
    site: SiteId,
) -> Result<u8, Halt> {
    if id < count {
        return Ok(id);
    }
    let message = format!("id {id} is out of range: {} has {count} {what}", state.plan.chip.name);
    Err(state.illegal(core, message, site))
}

#[inline]
pub(super) fn issue(
    block: &mut Block<'_>,
    core: usize,
    instr: FlagInstr<'_>,
    site: SiteId,
) -> Result<(), Halt> {
    let (state, parts) = (&mut block.state, &mut block.parts);
    let ((flags, flag_state), (locks, lock_state)) =
        (&mut parts.flags[core], &mut parts.locks[core]);
    let (flags, locks) =
        ((flags.count, "flags for a pair of pipes"), (locks.count, "buffer locks"));
    let (pipe, work) = match instr {
        FlagInstr::SetFlag(op) => {
            let id = check_id(state, core, op.id, flags, site)?;
            let (to, from) = (state.pipe(core, op.to, site)?, state.pipe(core, op.from, site)?);
            (from, SyncWork::SetFlag(flag_state.issue_set(state, (from, to, id), site)))
        }
        FlagInstr::WaitFlag(op) => {
            let id = check_id(state, core, op.id, flags, site)?;
            let (from, to) = (state.pipe(core, op.from, site)?, state.pipe(core, op.to, site)?);
            (to, SyncWork::WaitFlag(flag_state.issue_wait((from, to, id))))
        }
        FlagInstr::GetBuffer(op) => {
            let (id, pipe) =
                (check_id(state, core, op.id, locks, site)?, state.pipe(core, op.pipe, site)?);
            let earlier =
                lock_state.issue_get(state, LockUse { pipe, id, deferred: op.deferred, site });
            (pipe, SyncWork::GetBuffer { id, earlier })
        }
        FlagInstr::ReleaseBuffer(op) => {
            let (id, pipe) =
                (check_id(state, core, op.id, locks, site)?, state.pipe(core, op.pipe, site)?);
            let signal =
                lock_state.issue_release(state, LockUse { pipe, id, deferred: op.deferred, site });
            (pipe, SyncWork::ReleaseBuffer(signal))
        }
        FlagInstr::SetCross(op) => {
            let id = cross::counter_id(state, parts.counters.0, core, (op.mode, op.id), site)?;
            if op.pipe == Pipe::S {
                operands::check_sync(&mut state.scalar_port(core, site), op.clone());
            }
            (state.pipe(core, op.pipe, site)?, SyncWork::SetCross { mode: op.mode, id })
        }
        FlagInstr::WaitCross(op) => {
            let id = cross::counter_id(state, parts.counters.0, core, (op.mode, op.id), site)?;
            let pipe =
                if state.plan.chip.sync.cross_wait_stops_dispatch { Pipe::S } else { op.pipe };
            (state.pipe(core, pipe, site)?, SyncWork::WaitCross { mode: op.mode, id })
        }
    };
    block.submit(pipe, Work::Sync(work))
}

#[inline]
pub(super) fn is_ready(block: &Block<'_>, pipe: usize, work: &SyncWork) -> bool {
    match *work {
        SyncWork::WaitFlag(flag) => {
            block.parts.flags[block.state.plan.pipes[pipe].core].1.is_set(flag)
        }
        SyncWork::GetBuffer { ref earlier, .. } => {
            earlier.iter().all(|signal| signal.clock().is_some())
        }
        SyncWork::WaitCross { mode, id } => cross::is_raised(block, pipe, mode, id),
        SyncWork::SetFlag(_) | SyncWork::ReleaseBuffer(_) | SyncWork::SetCross { .. } => true,
    }
}

#[inline]
pub(super) fn run(block: &mut Block<'_>, pipe: usize, work: SyncWork, site: SiteId) {
    let (plan, pipes) = (block.state.plan, &mut block.state.pipes);
    let flags = &mut *block.parts.flags[plan.pipes[pipe].core].1;
    let delay = Ticks::from_cycles(plan.chip.sync.flag_latency);
    match work {
        SyncWork::SetFlag(flag) => flags.set(pipes, flag),
        SyncWork::WaitFlag(flag) => flags.wait(pipes, flag, delay),
        SyncWork::GetBuffer { earlier, .. } => {
            earlier.into_iter().for_each(|signal| pipes.acquire(pipe, signal, delay));
        }
        SyncWork::ReleaseBuffer(signal) => pipes.release_awaited(pipe, signal),
        SyncWork::SetCross { mode, id } => cross::set(block, pipe, mode, id, site),
        SyncWork::WaitCross { mode, id } => cross::wait(block, pipe, mode, id),
    }
}

pub(super) fn awaited(block: &Block<'_>, pipe: usize, work: &SyncWork) -> Awaited {
    let plan = block.state.plan;
    match *work {
        SyncWork::WaitFlag(flag) => {
            block.parts.flags[plan.pipes[pipe].core]
                .1
                .awaited(plan, flag, |from| block.is_idle(from))
        }
        SyncWork::GetBuffer { id, .. } => {
            Awaited::own(format!("the release of buffer lock {id}"), None)
        }
        SyncWork::WaitCross { mode, id } => cross::awaited(block, pipe, mode, id),
        _ => Awaited::own("its turn", None),
    }
}

/// Whether `signal`, of a core that the `wait` listens to, would end it.
pub(super) fn answers(block: &Block<'_>, wait: &SyncWork, signal: &SyncWork) -> bool {
    match (wait, signal) {
        (SyncWork::WaitFlag(flag), SyncWork::SetFlag(set)) => flag == set,
        (SyncWork::GetBuffer { earlier, .. }, SyncWork::ReleaseBuffer(release)) => {
            earlier.iter().any(|signal| signal.is(release))
        }
        (SyncWork::WaitCross { mode, id }, SyncWork::SetCross { mode: sent, id: set }) => {
            let bank = block.parts.counters.0.count.max(1);
            (mode, id % bank) == (sent, set % bank)
        }
        _ => false,
    }
}

/// Reports the flags and counters that a block that has ended leaves set, and the locks that it holds.
pub(super) fn report_leftovers(block: &mut Block<'_>) {
    let (state, parts) = (&mut block.state, &mut block.parts);
    if state.plan.options.checks {
        parts.flags.iter().for_each(|(_, flags)| flags.report_left_set(state));
        parts.counters.1.audit.report_left_raised(state);
        parts.locks.iter().for_each(|(_, locks)| locks.report_held(state));
    }
}
