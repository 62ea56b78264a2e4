//! The loop of timing: it moves the pipes that are awake, and then takes the agenda's next entry.

use bevy_ecs::prelude::*;
use tiletime_isa::Pipe;
use tiletime_isa::event::{EventId, Moment};
use tiletime_models::Ticks;

use super::global::{Shared, SharedParts};
use super::pipe::{self, Activity, Pause, PipeSet, PipeTime};
use super::steady::Watch;
use super::{Agenda, Due, Journal, Slots, Streams};
use crate::plan::{Plan, SharedPlan};

/// All the state of time, borrowed until more steps are needed or a family has a claim to serve.
pub(super) struct Timer<'w> {
    pub plan: &'w Plan,
    pub agenda: &'w mut Agenda,
    pub journal: &'w mut Journal,
    pub streams: &'w mut Streams,
    /// Those of one slot after another.
    pub pipes: Vec<&'w mut PipeTime>,
    pub shared: Shared<'w>,
    pub watch: &'w mut Watch,
}

pub(super) fn advance(
    (plan, slots): (Res<SharedPlan>, Res<Slots>),
    (mut agenda, mut journal, mut streams): (ResMut<Agenda>, ResMut<Journal>, ResMut<Streams>),
    mut pipes: Query<&mut PipeTime>,
    mut shared: SharedParts,
    mut watch: ResMut<Watch>,
) {
    let mut timer = Timer {
        plan: &plan,
        agenda: &mut agenda,
        journal: &mut journal,
        streams: &mut streams,
        pipes: pipes.iter_many_unique_mut(slots.all()).flatten().map(Mut::into_inner).collect(),
        shared: shared.borrow(&plan.chip.global),
        watch: &mut watch,
    };
    while timer.step() {
        if timer.journal.is_due_for_sweep() {
            timer.sweep();
            if plan.options.is_cancelled() {
                return;
            }
        }
    }
}

impl Timer<'_> {
    /// Does the next thing that can be done, if there is one.
    #[inline]
    fn step(&mut self) -> bool {
        if let Some((slot, woken)) = self.agenda.awake.pop() {
            self.advance_slot(slot, woken);
            return true;
        }
        if self.watch.is_due() && self.agenda.is_settled() {
            self.look_for_steady_state();
        }
        match self.agenda.take_if(|due| (!matches!(due, Due::Claim { .. })).then_some(due)) {
            Some((time, Due::Vacancy { slot })) => self.start_block(time, slot),
            Some((time, Due::Burst { slot, index })) => self.serve_burst(time, slot, index),
            _ => return false,
        }
        true
    }

    /// Gives the next block to a slot that has fallen vacant.
    fn start_block(&mut self, time: Ticks, slot: u32) {
        let (plan, agenda) = (self.plan, &mut *self.agenda);
        let block = agenda.next_block;
        if block == plan.blocks {
            return;
        }
        if !self.streams.blocks.contains_key(&block) {
            agenda.lacks_steps = true;
            return agenda.schedule(time, Due::Vacancy { slot });
        }
        let delay = Ticks::from_cycles(plan.chip.scalar.block_start);
        let (own, mut start) = (&mut agenda.slots[slot as usize], Moment::default());
        let pipes = &mut self.pipes[slot as usize * plan.pipes.len()..];
        for (pipe, spec) in pipes.iter_mut().zip(&plan.pipes) {
            if spec.id == Pipe::S {
                start = pipe.take_block(block, own.vacated, delay, self.journal);
            }
            pipe.restart(block, start);
        }
        own.block = Some(block);
        agenda.next_block += 1;
        agenda.awake.push((slot, PipeSet::MAX));
    }

    #[inline]
    fn serve_burst(&mut self, time: Ticks, slot: u32, index: u8) {
        let (plan, at) = (self.plan, usize::from(index));
        let pipe = &mut *self.pipes[slot as usize * plan.pipes.len() + at];
        let core = slot as usize * plan.cores.len() + plan.pipes[at].core;
        match self.shared.serve(time, core, pipe, self.journal) {
            Some(next) => self.agenda.schedule(next, Due::Burst { slot, index }),
            None => self.agenda.wake(slot, index),
        }
    }

    /// Dispatches, starts and retires the instructions of a slot, as far as their times are known.
    fn advance_slot(&mut self, slot: u32, woken: PipeSet) {
        let (specs, agenda) = (&self.plan.pipes[..], &mut *self.agenda);
        let own = &agenda.slots[slot as usize];
        let Some(block) = own.block else { return };
        let Some(stream) = self.streams.blocks.get_mut(&block) else { return };
        let pipes = &mut self.pipes[slot as usize * specs.len()..][..specs.len()];
        let mut activity = Activity {
            ready: woken & ((1_u32 << specs.len()) - 1) as PipeSet,
            waits: own.waits,
            released_launch_wide: false,
            journal: self.journal,
        };
        while let Some(index) = activity.take_ready() {
            let steps = (&mut stream.steps[index], &mut stream.notes[index]);
            let pause = pipe::advance(specs, pipes, index, steps, &mut activity);
            activity.waits.note(index, pause);
            match (pause, index as u8, pipes[index].free.time) {
                (Pause::Requested, index, at) => agenda.schedule(at, Due::Burst { slot, index }),
                (Pause::Claimed, index, at) => agenda.schedule(at, Due::Claim { slot, index }),
                (Pause::AtLoop, ..) if specs[index].id != Pipe::S && stream.unroll(index) => {
                    activity.ready |= 1 << index;
                }
                _ => {}
            }
        }
        let Activity { waits, released_launch_wide, .. } = activity;
        agenda.slots[slot as usize].waits = waits;
        if released_launch_wide {
            let listeners = (0..).zip(agenda.slots.iter().map(|other| other.waits.for_signal));
            agenda.awake.extend(listeners.filter(|&(other, pipes)| pipes != 0 && other != slot));
        }
        let is_at_loop = |&scalar: &usize| waits.at_loop >> scalar & 1 == 1;
        if waits.at_loop != 0
            && let Some(scalar) = self.plan.cores.iter().map(|it| it.scalar_pipe()).find(is_at_loop)
        {
            self.begin_period(slot, block, scalar);
            self.agenda.awake.push((slot, waits.at_loop));
        } else if waits.unfinished == 0 && stream.complete {
            let last = pipes.iter().map(|pipe| pipe.finished()).max_by_key(|moment| moment.time);
            self.streams.close(block);
            agenda.retire(slot, last.unwrap_or_default());
        } else {
            agenda.lacks_steps |= waits.for_steps != 0 || waits.unfinished == 0;
        }
    }

    /// The events that later ones can name as their cause.
    pub(super) fn live_events(&mut self) -> Vec<EventId> {
        let vacated = self.agenda.slots.iter().filter_map(|slot| slot.vacated);
        let mut live: Vec<_> = vacated.map(|moment| moment.event).collect();
        self.pipes.iter().for_each(|pipe| live.extend(pipe.live_events()));
        live.extend(self.journal.live_signals());
        live
    }

    /// Lets the sink forget all other events.
    fn sweep(&mut self) {
        self.forget_mark();
        let live = self.live_events();
        self.journal.keep_only(&live);
    }
}
