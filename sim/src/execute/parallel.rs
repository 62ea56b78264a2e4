//! The parallel phase, with which each round begins.
//!
//! Blocks must take turns wherever one could see what another does, or results would depend on the
//! host's threads. Most of their work is local, however (see [`pacing`](super::pacing)). The blocks
//! that have paused before such work do it here, side by side, each up to its next shared access.
//! Each can only read global memory, sees no signal from another block, and writes to a log of its
//! own. The logs are joined lowest block first, so any number of threads gives the same result.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use bevy_ecs::prelude::*;
use crossbeam_channel::bounded;
use tiletime_isa::num::simd::{self, Level};

use super::block::{Ending, Scratch};
use super::hardware::{Hardware, SharedState, SlotState};
use super::pacing::{Mode, Workload};
use super::words::LockWords;
use super::{Family, FamilyState, NextTurn, Phase, Residents};
use crate::checks::{Halt, Log, Shadow};
use crate::observe::Observers;
use crate::plan::{Plan, SharedPlan};
use crate::timing::Follower;
use crate::world::{Held, MemoryRef};

const POLL: Duration = Duration::from_millis(50);

/// What each thread has in the place of what the blocks share.
#[derive(Default)]
pub(super) struct Worker<Shared, FamilyScratch: Send + Sync + 'static> {
    scratch: Scratch<FamilyScratch>,
    no_signals: (Shared, LockWords),
    /// For each global allocation. Those that local work can reach have no history to share.
    shadows: Vec<Shadow>,
}

type WorkerOf<F> = Worker<<F as FamilyState>::Shared, <F as Family>::Scratch>;

/// The first is the launch's own thread.
#[derive(Resource)]
pub(super) struct Workers<F: Family>(pub Vec<WorkerOf<F>>);

/// One block's turn.
struct Task<'w, F: Family> {
    slot: Option<SlotState<'w, F>>,
    log: Log,
    observers: Observers,
    outcome: Option<(Result<Ending, Halt>, Workload, bool)>,
}

impl<F: Family> Task<'_, F> {
    fn run(&mut self, plan: &Plan, global: &[MemoryRef<'_, Shadow>], worker: &mut WorkerOf<F>) {
        let Some(slot) = self.slot.take().filter(|_| !plan.options.is_cancelled()) else { return };
        let Worker { scratch, no_signals: (sync, words), shadows } = worker;
        shadows.extend((shadows.len()..global.len()).map(|index| Shadow::global(plan, index)));
        let allocations = global.iter().zip(shadows).map(|(memory, shadow)| MemoryRef {
            spec: memory.spec,
            contents: Held::Reading(memory.contents.get()),
            shadow,
        });
        let (allocations, log, observers) =
            (allocations.collect(), &mut self.log, &mut self.observers);
        let mut shared = SharedState { allocations, sync, words, log, observers, scratch };
        let mut block = shared.block(plan, slot, Mode::Parallel);
        self.outcome = Some((block.take_turn(), block.pacer.workload, block.pacer.progressed));
    }
}

pub(super) fn run_in_parallel<F: Family>(
    plan: Res<SharedPlan>,
    timing: Res<Follower>,
    mut residents: ResMut<Residents>,
    mut hardware: Hardware<'_, '_, F>,
    mut workers: ResMut<Workers<F>>,
) {
    let Residents { phase, blocks, workload, progressed, .. } = &mut *residents;
    let paused: Vec<_> =
        blocks.iter().copied().filter(|it| it.next == NextTurn::Parallel).collect();
    if paused.is_empty() || *phase != Phase::Running {
        return;
    }
    let (pool, workers) = (plan.helpers(), &mut workers.0);
    workers.resize_with(1 + pool.map_or(0, |pool| pool.current_num_threads()), Worker::default);
    let (slots, SharedState { allocations, log, observers, .. }) = hardware.borrow(&plan, &paused);
    let task = |slot| Task {
        slot: Some(slot),
        log: log.fork(),
        observers: Observers::default(),
        outcome: None,
    };
    let mut tasks: Vec<Task<'_, F>> = slots.into_iter().map(task).collect();

    let Some((own, others)) = workers.split_first_mut() else { return };
    if let Some(pool) = pool {
        let queue = Mutex::new(tasks.iter_mut());
        let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
        let level = Level::current();
        let work = |worker: &mut WorkerOf<F>| {
            let tasks = std::iter::from_fn(next);
            simd::with_level(level, || {
                tasks.for_each(|task| task.run(&plan, &allocations, worker))
            });
        };
        pool.in_place_scope(|scope| {
            let (at_work, all_done) = bounded::<()>(0);
            for other in others.iter_mut().take(paused.len() - 1) {
                let at_work = at_work.clone();
                scope.spawn(|_| {
                    work(other);
                    drop(at_work);
                });
            }
            drop(at_work);
            timing.lend_thread();
            work(own);
            // Only the launch's own thread may learn of an interrupt.
            while all_done.recv_timeout(POLL).is_err_and(|why| why.is_timeout())
                && !plan.options.is_cancelled()
            {}
        });
    } else {
        for task in &mut tasks {
            std::mem::swap(observers, &mut task.observers);
            task.run(&plan, &allocations, own);
            std::mem::swap(observers, &mut task.observers);
        }
    }

    for (resident, task) in blocks.iter_mut().filter(|it| it.next == NextTurn::Parallel).zip(tasks)
    {
        log.join(task.log);
        observers.recorder.iter_mut().for_each(|recorder| recorder.flush(resident.block));
        let Some((ending, spent, moved)) = task.outcome else {
            *phase = Phase::Cancelled;
            return;
        };
        workload.add(spent);
        *progressed |= moved;
        match ending {
            Ok(Ending::OutOfFuel) => {}
            Ok(Ending::Paused | Ending::Stopped) => resident.next = NextTurn::Serial,
            Err(Halt) => *phase = Phase::Halted,
        }
    }
}
