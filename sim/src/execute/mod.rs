//! Execution: values and checks, in one canonical order that ignores time.
//!
//! As many blocks are resident as the chip holds. In each round they take turns, lowest block first,
//! and a turn lasts until the block ends, is blocked, or has run a fixed amount. The fixed amount
//! lets timing follow close behind, so that memory use does not grow with the length of a run. Before
//! the turns, blocks with much local work do it in the [`parallel`] phase.
//!
//! This module runs scalar units, queues and barriers. All other instructions are a [`Family`]'s.

mod block;
mod blockers;
mod common;
mod deadlock;
mod endless;
mod family;
mod folding;
mod hardware;
mod memo;
mod pacing;
mod parallel;
mod pipes;
mod rendezvous;
mod run;
mod scalar;
mod state;
mod words;

use bevy_ecs::prelude::*;
pub(crate) use block::Block;
use block::Ending;
pub(crate) use family::{Awaited, Family, FamilyState, Issuer, Senders};
pub(crate) use folding::StatePart;
use hardware::Hardware;
pub(crate) use hardware::InSlots;
pub(crate) use memo::Memo;
pub(crate) use pacing::Scope;
use pacing::{Mode, Workload};
pub(crate) use pipes::{Pipes, RemoteSignals};
pub(crate) use rendezvous::{Arrivals, LaunchCounters};
pub(crate) use run::launch;
pub(crate) use state::BlockState;

use crate::checks::Log;
use crate::plan::SharedPlan;
use crate::scalar::ScalarState;
use crate::timing::{Follower, Streams};
use crate::world::BySlot;

/// Registers execution's state, and returns the systems of one round.
fn build<F: Family>(world: &mut World) -> Schedule {
    hardware::register::<F>(world);
    let mut schedule = Schedule::default();
    let (stop, parallel) = (endless::stop_endless_loops::<F>, parallel::run_in_parallel::<F>);
    schedule.add_systems((stop, admit_blocks, parallel, take_turns::<F>, end_round).chain());
    schedule
}

/// How far execution has got.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Phase {
    #[default]
    Running,
    Finished,
    Deadlocked,
    /// The log says why.
    Halted,
    Cancelled,
}

/// The blocks that are on the chip.
#[derive(Resource, Default)]
struct Residents {
    phase: Phase,
    /// Lowest block first.
    blocks: Vec<Resident>,
    vacant_slots: Vec<usize>,
    next_block: u32,
    workload: Workload,
    /// Whether anything has moved in this round.
    progressed: bool,
}

#[derive(Clone, Copy)]
struct Resident {
    block: u32,
    slot: usize,
    next: NextTurn,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum NextTurn {
    First,
    Serial,
    Parallel,
}

fn admit_blocks(
    plan: Res<SharedPlan>,
    mut residents: ResMut<Residents>,
    mut streams: ResMut<Streams>,
) {
    while residents.next_block < plan.blocks
        && let Some(slot) = residents.vacant_slots.pop()
    {
        let block = residents.next_block;
        streams.open(block, plan.pipes.len());
        residents.blocks.push(Resident { block, slot, next: NextTurn::First });
        residents.next_block += 1;
    }
}

fn take_turns<F: Family>(
    plan: Res<SharedPlan>,
    mut residents: ResMut<Residents>,
    mut hardware: Hardware<'_, '_, F>,
) {
    let Residents { phase, blocks, vacant_slots, next_block, workload, progressed } =
        &mut *residents;
    // A replay has no values to compute, and a pause would cut a period in two.
    let has_work = plan.recording.is_none() && !plan.folds_loops;
    let can_pause = F::HAS_PARALLEL_PHASE && blocks.len() > 1 && has_work;
    let (slots, mut shared) = hardware.borrow(&plan, blocks);
    let mut slots = slots.into_iter();
    blocks.retain_mut(|resident| {
        if plan.options.is_cancelled() {
            *phase = Phase::Cancelled;
        }
        let runs = *phase == Phase::Running && resident.next != NextTurn::Parallel;
        let Some(slot) = slots.next().filter(|_| runs) else { return true };
        let serial = Mode::Serial { expects_local_work: workload.is_mostly_local() };
        let mut block =
            shared.block(&plan, slot, if can_pause { serial } else { Mode::SerialOnly });
        if std::mem::replace(&mut resident.next, NextTurn::Serial) == NextTurn::First {
            block.start();
        }
        match block.take_turn() {
            Ok(Ending::Paused) => resident.next = NextTurn::Parallel,
            Ok(Ending::OutOfFuel | Ending::Stopped) => {}
            Err(_) => *phase = Phase::Halted,
        }
        workload.add(block.pacer.workload);
        *progressed |= block.pacer.progressed;
        block
            .state
            .observers
            .recorder
            .iter_mut()
            .for_each(|recorder| recorder.flush(resident.block));
        let has_ended = block.is_finished();
        if has_ended {
            block.state.pipes.stream.complete = true;
            F::finish(&mut block);
            vacant_slots.push(resident.slot);
        }
        !has_ended
    });
    drop((slots, shared));
    if *phase != Phase::Running {
        return;
    }
    let is_stuck = !std::mem::take(progressed);
    if blocks.is_empty() && *next_block == plan.blocks {
        *phase = Phase::Finished;
    } else if is_stuck
        && let (slots, mut shared) = hardware.borrow(&plan, blocks)
        && let Some(first) = slots.into_iter().next()
    {
        shared.block(&plan, first, Mode::SerialOnly).report_deadlock(blocks.len());
        *phase = Phase::Deadlocked;
    }
}

/// Tells the watcher how far the launch has got, and hands the round's steps to timing.
fn end_round(
    plan: Res<SharedPlan>,
    residents: Res<Residents>,
    log: Res<Log>,
    cores: InSlots<'_, '_, &ScalarState>,
    mut streams: ResMut<Streams>,
    mut timing: ResMut<Follower>,
) {
    if let Some(watcher) = &plan.options.watcher {
        let ended = residents.next_block - residents.blocks.len() as u32;
        watcher.progress(ended.into(), plan.blocks.into(), log.instructions);
        watcher.estimate(&|| {
            // The resident blocks take turns, so the first stands for all. A replay runs no code.
            let first = residents.blocks.first().filter(|_| plan.recording.is_none());
            let mut slots = BySlot::new(cores.iter());
            let units: Option<Vec<_>> =
                first.and_then(|it| std::iter::repeat_with(|| slots.take()).nth(it.slot));
            let codes = plan.cores.iter().map(|core| &plan.codes[core.code]);
            let shares = codes
                .zip(units.into_iter().flatten())
                .map(|(code, unit)| code.share_done(&unit.frame));
            let share = shares.reduce(f64::min).unwrap_or(0.0);
            (f64::from(ended) + share * residents.blocks.len() as f64)
                / f64::from(plan.blocks.max(1))
        });
    }
    if matches!(residents.phase, Phase::Running | Phase::Finished) {
        timing.follow(&plan, &mut streams, residents.phase == Phase::Finished);
    }
}
