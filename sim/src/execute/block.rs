//! One block on its cores: the queues of its pipes, and the order in which they move.

use std::collections::VecDeque;

use arrayvec::ArrayVec;
use bevy_ecs::prelude::{Component, Resource};
use tiletime_isa::{Pipe, SiteId};
use tiletime_models::Cost;

use super::common::CommonWork;
use super::pacing::Pacer;
use super::words::LockWords;
use super::{BlockState, Family, Scope};
use crate::checks::{Halt, Shadow};
use crate::scalar::{Batches, Operands, ScalarState};
use crate::timing::{Label, Timed};
use crate::world::{Clock, MAX_PIPES};

/// How much each core runs in one turn. A turn of a loop costs one, and an instruction more.
const TURN_FUEL: u64 = 1 << 15;

/// The instructions that wait on one pipe.
#[derive(Component)]
pub(super) struct Queue<W: Send + Sync + 'static>(pub VecDeque<Queued<W>>);

impl<W: Send + Sync> Default for Queue<W> {
    fn default() -> Self {
        Queue(VecDeque::new())
    }
}

pub(super) struct Queued<W> {
    pub work: Work<W>,
    pub label: Label,
    /// The tracer's number for its issue.
    issue: u32,
    /// What the scalar unit had learned by the time that it dispatched this.
    inherits: Option<Box<Clock>>,
}

pub(super) enum Work<W> {
    Common(CommonWork),
    Family(W),
}

/// Buffers that each host thread reuses from one instruction to the next.
#[derive(Default, Resource)]
pub(crate) struct Scratch<S: Send + Sync + 'static> {
    pub(super) operands: Operands,
    pub(super) batches: Batches,
    pub family: S,
}

/// The components of one block's entities, borrowed for a turn.
pub(crate) struct Block<'w, F: Family> {
    pub state: BlockState<'w>,
    pub cores: ArrayVec<&'w mut ScalarState, MAX_PIPES>,
    pub(super) queues: ArrayVec<&'w mut Queue<F::Work>, MAX_PIPES>,
    /// How many instructions they hold together.
    pub(super) queued: usize,
    pub parts: F::Parts<'w>,
    pub shared: &'w mut F::Shared,
    pub(super) words: &'w mut LockWords,
    pub pacer: Pacer<'w>,
    pub scratch: &'w mut Scratch<F::Scratch>,
}

/// Why a turn is over.
pub(super) enum Ending {
    Paused,
    OutOfFuel,
    /// Every core has ended or is blocked.
    Stopped,
}

impl<F: Family> Block<'_, F> {
    /// Readies the slot for a new block.
    pub(super) fn start(&mut self) {
        let BlockState { plan, pipes, memories, .. } = &mut self.state;
        memories.clear_on_chip(Shadow::clear);
        pipes.orders.iter_mut().for_each(|order| **order = Default::default());
        for (unit, core) in self.cores.iter_mut().zip(&plan.cores) {
            unit.start(plan, core, pipes.block);
            (unit.fuel, unit.awaits_turn) = (TURN_FUEL, false);
        }
        F::start(&mut self.parts);
        self.pacer.start();
    }

    pub(super) fn is_finished(&self) -> bool {
        self.cores.iter().all(|unit| unit.finished) && self.queued == 0
    }

    /// Whether nothing waits on a pipe.
    pub fn is_idle(&self, pipe: usize) -> bool {
        self.queues[pipe].0.is_empty()
    }

    /// Runs until every core has ended, is blocked, or has used up its fuel, or until the block pauses.
    pub(super) fn take_turn(&mut self) -> Result<Ending, Halt> {
        let mut progressed = self.pacer.progressed;
        loop {
            self.pacer.progressed = false;
            self.drain()?;
            (0..self.cores.len()).try_for_each(|core| self.run_scalar(core))?;
            if self.pacer.paused || !self.pacer.progressed {
                self.pacer.progressed |= progressed;
                return Ok(if self.pacer.paused { Ending::Paused } else { self.refuel() });
            }
            progressed = true;
        }
    }

    /// Ends a turn. A pause does not, or a core that keeps pausing would starve the block's others.
    fn refuel(&mut self) -> Ending {
        let ran_out = self.cores.iter().any(|unit| unit.fuel == 0);
        self.cores.iter_mut().for_each(|unit| (unit.fuel, unit.awaits_turn) = (TURN_FUEL, false));
        self.pacer.progressed |= ran_out;
        if ran_out { Ending::OutOfFuel } else { Ending::Stopped }
    }

    /// Runs whatever waits in the queues and no longer has to.
    #[inline]
    pub(super) fn drain(&mut self) -> Result<(), Halt> {
        if self.queued == 0 { Ok(()) } else { self.run_queued() }
    }

    fn run_queued(&mut self) -> Result<(), Halt> {
        let mut moved = true;
        while std::mem::take(&mut moved) {
            for pipe in 0..self.queues.len() {
                while let Some(head) = self.queues[pipe].0.front()
                    && self.is_ready(pipe, &head.work)
                {
                    if !self.pacer.admits(self.scope(&head.work)) {
                        return Ok(());
                    }
                    let Some(Queued { work, label, issue, inherits }) =
                        self.queues[pipe].0.pop_front()
                    else {
                        break;
                    };
                    self.queued -= 1;
                    (self.state.pipes.label, self.state.observers.issue) = (label, issue);
                    self.state.pipes.open(pipe, inherits.as_deref());
                    self.run(pipe, work)?;
                    (moved, self.pacer.progressed) = (true, true);
                }
            }
        }
        Ok(())
    }

    #[inline]
    fn is_ready(&self, pipe: usize, work: &Work<F::Work>) -> bool {
        match work {
            Work::Common(work) => self.common_is_ready(pipe, work),
            Work::Family(work) => F::is_ready(self, pipe, work),
        }
    }

    #[inline]
    fn scope(&self, work: &Work<F::Work>) -> Option<Scope> {
        match work {
            Work::Common(work) => work.scope(),
            Work::Family(work) => F::scope(self, work),
        }
    }

    /// Hands the current instruction's work to a pipe, which runs it at once if nothing holds it up.
    #[inline]
    pub fn submit(&mut self, pipe: usize, work: F::Work) -> Result<(), Halt> {
        self.submit_any(pipe, Work::Family(work))
    }

    #[inline]
    pub(super) fn submit_any(&mut self, pipe: usize, work: Work<F::Work>) -> Result<(), Halt> {
        if self.is_ready(pipe, &work) && self.begin_at_once(pipe, self.scope(&work)) {
            return self.run(pipe, work);
        }
        let inherits = self.dispatch(pipe);
        let (label, issue) = (self.state.pipes.label, self.state.observers.issue);
        self.queues[pipe].0.push_back(Queued { work, label, issue, inherits });
        self.queued += 1;
        self.cores[self.state.plan.pipes[pipe].core].last_queued = Some(pipe);
        Ok(())
    }

    /// Dispatches and begins work that is ready, unless it has to queue. The caller then carries it out.
    #[inline]
    pub fn begin_at_once(&mut self, pipe: usize, scope: Option<Scope>) -> bool {
        let begins = self.is_idle(pipe) && self.pacer.admits(scope);
        if begins {
            let inherits = self.dispatch(pipe);
            self.state.pipes.open(pipe, inherits.as_deref());
        }
        begins
    }

    #[inline]
    fn dispatch(&mut self, pipe: usize) -> Option<Box<Clock>> {
        let (plan, core) = (self.state.plan, self.state.plan.pipes[pipe].core);
        self.state.log.instructions += 1;
        let after = self.cores[core].settle(plan, 1);
        self.state.pipes.dispatch(plan.cores[core].scalar_pipe(), pipe, after)
    }

    #[inline]
    fn run(&mut self, pipe: usize, work: Work<F::Work>) -> Result<(), Halt> {
        match work {
            Work::Common(work) => self.run_common(pipe, work),
            Work::Family(work) => F::run(self, pipe, work, self.state.pipes.label.site)?,
        }
        self.state.port(pipe, SiteId::NONE, true).after_writes();
        // Timing frees an instruction's place in the queue at its first step.
        if self.state.pipes.opens {
            self.state.pipes.step(pipe, Timed::Work(Cost::default()));
        }
        Ok(())
    }

    /// The pipe whose queue holds up a core's scalar unit: its own, if it waits.
    #[inline]
    pub(super) fn full_queue(&self, core: usize) -> Option<usize> {
        self.cores[core].last_queued.filter(|&pipe| {
            let spec = &self.state.plan.pipes[pipe];
            let room = if spec.id == Pipe::S { 0 } else { spec.queue_depth };
            self.queues[pipe].0.len() > room as usize
        })
    }
}
