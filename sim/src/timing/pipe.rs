//! The time of one pipe.
//!
//! A pipe starts its instructions in order. Each holds it for an issue interval and takes effect a
//! latency later, so the next may start before the last has finished. Every time that it keeps is a
//! [`Moment`] of the event that decided it, which is all that the critical path needs.

use std::collections::VecDeque;

use bevy_ecs::prelude::Component;
use tiletime_isa::event::{Amounts, Cause, Event, EventId, Moment, Role};
use tiletime_models::Ticks;

use super::global::Progress;
use super::journal::{Journal, Label};
use super::state::Walk;
use super::step::{Claim, Note, Step, Timed};
use crate::world::{MAX_PIPES, PipeSpec};

/// A bit for each pipe of a slot.
pub(super) type PipeSet = u16;
const _: () = assert!(MAX_PIPES <= PipeSet::BITS as usize);

/// The changing state of one pipe's time.
#[derive(Component, Default)]
pub(crate) struct PipeTime {
    track: u32,
    block: u32,
    /// When it can start its next instruction, and why no earlier.
    pub free: Moment,
    cause: Cause,
    /// When all that it has started is done.
    done: Moment,
    /// When its last work started.
    started: Moment,
    /// The earliest end of its next work, and the moment of another's work that sets it.
    trails: Option<(Ticks, Moment)>,
    /// When each instruction that has not reached the head was dispatched.
    dispatched: VecDeque<Moment>,
    /// When each instruction reached the head, until the scalar unit needs its place in the queue.
    left_queue: VecDeque<Moment>,
    places_taken: u32,
    head_is_open: bool,
    ended: bool,
    /// What is known of the step at its head.
    label: Label,
    pub note: Option<Note>,
    /// The transfer at its head, which the shared memory system is serving.
    pub(super) transfer: Option<Progress>,
    /// The work at its head that waits for a shared unit.
    pub claim: Option<Claim>,
    /// The time in which it held unfinished work.
    pub busy: Ticks,
}

/// Why a pipe cannot go further for now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Pause {
    /// It waits for the scalar unit's dispatch, the memory system or a shared unit.
    Blocked,
    /// It waits for a signal.
    Listening,
    /// It waits for room in another pipe's queue.
    Stalled,
    /// Its next steps are those of a folded loop.
    AtLoop,
    /// It has just put a transfer to the memory system.
    Requested,
    /// It has just claimed a shared unit.
    Claimed,
    /// It has nothing more to do unless the scalar unit dispatches more.
    Idle,
    /// Values have not got this far yet.
    Starved,
}

/// The pipes of a slot, by why they last paused.
#[derive(Clone, Copy, Default)]
pub(super) struct Waits {
    pub for_signal: PipeSet,
    for_room: PipeSet,
    pub for_steps: PipeSet,
    pub at_loop: PipeSet,
    /// All that are not idle.
    pub unfinished: PipeSet,
}

impl Waits {
    #[inline]
    pub fn note(&mut self, index: usize, pause: Pause) {
        let put = |set: &mut PipeSet, is_in: bool| {
            *set = *set & !(1 << index) | PipeSet::from(is_in) << index;
        };
        put(&mut self.for_signal, pause == Pause::Listening);
        put(&mut self.for_room, pause == Pause::Stalled);
        put(&mut self.for_steps, pause == Pause::Starved);
        put(&mut self.at_loop, pause == Pause::AtLoop);
        put(&mut self.unfinished, pause != Pause::Idle);
    }
}

/// What happens while the pipes of a slot advance.
pub(super) struct Activity<'a> {
    /// The pipes that may be able to move.
    pub ready: PipeSet,
    pub waits: Waits,
    pub released_launch_wide: bool,
    pub journal: &'a mut Journal,
}

impl Activity<'_> {
    #[inline]
    pub fn take_ready(&mut self) -> Option<usize> {
        let first = (self.ready != 0).then(|| self.ready.trailing_zeros() as usize)?;
        self.ready &= self.ready - 1;
        Some(first)
    }
}

impl PipeTime {
    /// The pipe that is this track of the launch's stage.
    pub fn new(track: u32) -> PipeTime {
        PipeTime { track, ..PipeTime::default() }
    }

    /// Takes a block on a scalar unit that fell vacant at `vacated`, and returns when it can begin. Only a
    /// block that follows another waits for `delay`.
    pub(super) fn take_block(
        &mut self,
        block: u32,
        vacated: Option<Moment>,
        delay: Ticks,
        journal: &mut Journal,
    ) -> Moment {
        let start = vacated.map_or(Ticks::ZERO, |moment| moment.time);
        (self.block, self.label, self.cause) = (block, Label::BLOCK_START, Cause::Block);
        let time = vacated.map_or(start, |_| start + delay);
        let event = Event { start, after: vacated, ..self.event(Role::Start, time) };
        Moment { event: journal.add(event), time }
    }

    /// Readies the pipe for a block that starts at `start`.
    pub(super) fn restart(&mut self, block: u32, start: Moment) {
        (self.free, self.done, self.started) = (start, start, start);
        (self.block, self.cause, self.places_taken, self.ended) = (block, Cause::Pipe, 0, false);
        self.left_queue.clear();
    }

    #[inline]
    pub(super) fn finished(&self) -> Moment {
        if self.done.time > self.free.time { self.done } else { self.free }
    }

    /// The events that its later ones can name as their cause.
    pub(super) fn live_events(&self) -> impl Iterator<Item = EventId> {
        let own = [self.free, self.done, self.started].into_iter();
        let queued = self.dispatched.iter().chain(&self.left_queue).copied();
        own.chain(self.trails.map(|(_, lead)| lead)).chain(queued).map(|moment| moment.event)
    }

    pub(super) fn walk(&mut self, walk: &mut Walk<'_>) {
        walk.fixed([self.dispatched.len() as u64, self.left_queue.len() as u64]);
        walk.fixed([self.places_taken.into(), self.head_is_open.into(), self.cause as u64]);
        let queued = self.dispatched.iter_mut().chain(&mut self.left_queue);
        let own = [&mut self.free, &mut self.done, &mut self.started];
        queued.chain(own).for_each(|moment| walk.moment(moment));
        if let Some((end, lead)) = &mut self.trails {
            walk.time(end);
            walk.moment(lead);
        }
        self.transfer.iter_mut().for_each(|progress| progress.walk(walk));
        walk.sum(&mut self.busy.0);
    }

    /// An event of the step at its head, from when the pipe is free until `end`.
    #[inline(always)]
    fn event(&mut self, role: Role, end: Ticks) -> Event {
        Event {
            track: self.track,
            block: self.block,
            site: self.label.site,
            name: self.label.name.into(),
            role,
            start: self.free.time,
            end,
            done: end,
            cause: std::mem::take(&mut self.cause),
            after: Some(self.free),
            amounts: Amounts::default(),
        }
    }

    /// Accounts for work that starts when the pipe is free, holds it until `issued`, and then needs
    /// `latency` to take effect.
    #[inline(always)]
    pub fn occupy(&mut self, issued: Ticks, latency: Ticks, journal: &mut Journal) {
        let (start, trails) = (self.free.time, self.trails.take());
        let (end, after) = trails.filter(|&(end, _)| end > issued).unwrap_or((issued, self.free));
        let done = end + latency;
        let event = journal.add(Event { done, after: Some(after), ..self.event(Role::Work, end) });
        if let Some(note) = &mut self.note {
            journal.annotate(note);
            self.note = None;
        }
        (self.started, self.free) = (Moment { event, time: start }, Moment { event, time: end });
        self.busy += done - start.max(self.done.time);
        if done > self.done.time {
            self.done = Moment { event, time: done };
        }
    }

    /// Holds the pipe until `delay` after `until`.
    #[inline(always)]
    pub fn hold(&mut self, role: Role, until: Moment, delay: Ticks, journal: &mut Journal) {
        let time = until.time + delay;
        if time > self.free.time {
            let event = journal.add(Event { after: Some(until), ..self.event(role, time) });
            self.free = Moment { event, time };
        } else {
            journal.add(self.event(role, self.free.time));
        }
    }

    /// Carries out a step that involves no other pipe's state; false if it has to wait for a signal.
    #[inline(always)]
    fn take(&mut self, action: &Timed, activity: &mut Activity<'_>) -> bool {
        let journal = &mut *activity.journal;
        match action {
            Timed::Work(cost) => self.occupy(self.free.time + cost.interval, cost.latency, journal),
            Timed::Prepare(time) => {
                let waits_until = std::mem::replace(&mut self.free, self.done);
                self.occupy(self.free.time + *time, Ticks::ZERO, journal);
                if waits_until.time > self.free.time {
                    self.free = waits_until;
                }
            }
            Timed::End => self.ended = true,
            Timed::Drain => self.hold(Role::Barrier, self.done, Ticks::ZERO, journal),
            Timed::Release { signal, launch_wide } => {
                let (finished, cause) = (self.finished(), self.cause);
                let set = self.event(Role::Set, finished.time);
                let event = journal.add(Event { start: set.end, after: Some(finished), ..set });
                signal.stamp(finished.time, finished.time, (event, self.track));
                self.cause = cause;
                activity.released_launch_wide |= launch_wide;
            }
            Timed::Lead(signal) => {
                signal.stamp(self.started.time, self.free.time, (self.started.event, self.track));
            }
            Timed::Acquire { signal, delay } | Timed::Trail { signal, delay } => {
                let Some((first, last)) = signal.times() else { return false };
                let set @ (event, _) = signal.source();
                let trails = matches!(action, Timed::Trail { .. });
                // Work that trails has begun, and stalls inside its unit: a profiler counts it as busy.
                let stall =
                    if trails { first + *delay - self.finished().time } else { Ticks::ZERO };
                let role =
                    if stall > Ticks::ZERO { Role::Work } else { Role::Wait { set: Some(set) } };
                self.hold(role, Moment { event, time: first }, *delay, journal);
                self.busy += stall;
                let until = last + *delay;
                if trails && self.trails.is_none_or(|(known, _)| until > known) {
                    self.trails = Some((until, Moment { event, time: last }));
                }
            }
            Timed::Dispatch { .. } | Timed::Transfer(_) | Timed::Claim(_) | Timed::Loop(_) => {}
        }
        true
    }
}

/// Takes as many of one pipe's steps as can be timed now.
#[inline]
pub(super) fn advance(
    specs: &[PipeSpec],
    pipes: &mut [&mut PipeTime],
    index: usize,
    (steps, notes): (&mut VecDeque<Step>, &mut VecDeque<Note>),
    activity: &mut Activity<'_>,
) -> Pause {
    if pipes[index].transfer.is_some() || pipes[index].claim.is_some() {
        return Pause::Blocked;
    }
    while let Some(step) = steps.front() {
        if let Timed::Dispatch { pipe: target, after } = step.action {
            pipes[index].label = step.label;
            if !dispatch(specs, pipes, index, target.into(), after, activity.journal) {
                return Pause::Stalled;
            }
            activity.ready |= 1 << target & !activity.waits.for_signal;
            steps.pop_front();
            continue;
        }
        if matches!(step.action, Timed::Loop(_)) {
            return Pause::AtLoop;
        }
        let pipe = &mut *pipes[index];
        if step.opens && !pipe.head_is_open {
            let Some(dispatched) = pipe.dispatched.pop_front() else { return Pause::Blocked };
            if dispatched.time > pipe.free.time {
                (pipe.free, pipe.cause) = (dispatched, Cause::Dispatch);
            }
            pipe.left_queue.push_back(pipe.free);
            pipe.head_is_open = true;
            activity.ready |= activity.waits.for_room;
        }
        pipe.label = step.label;
        if step.noted && pipe.note.is_none() {
            pipe.note = notes.pop_front();
        }
        if !pipe.take(&step.action, activity) {
            return Pause::Listening;
        }
        pipe.head_is_open = false;
        match steps.pop_front().map(|step| step.action) {
            Some(Timed::Transfer(transfer)) => {
                pipe.transfer = Some(Progress::new(transfer));
                return Pause::Requested;
            }
            Some(Timed::Claim(claim)) => {
                pipe.claim = Some(claim);
                return Pause::Claimed;
            }
            Some(Timed::Release { signal, .. } | Timed::Lead(signal)) => {
                activity.journal.keep(signal);
                activity.ready |= activity.waits.for_signal;
            }
            _ => {}
        }
    }
    let pipe = &pipes[index];
    let is_scalar = specs[index].id == tiletime_isa::Pipe::S;
    let expects_more = if is_scalar { !pipe.ended } else { !pipe.dispatched.is_empty() };
    if expects_more { Pause::Starved } else { Pause::Idle }
}

/// Queues an instruction on `target`; false if it is not yet known when there is room.
#[inline]
fn dispatch(
    specs: &[PipeSpec],
    pipes: &mut [&mut PipeTime],
    scalar: usize,
    target: usize,
    after: Ticks,
    journal: &mut Journal,
) -> bool {
    let queue = &mut *pipes[target];
    let room = if queue.places_taken < specs[target].queue_depth {
        queue.places_taken += 1;
        Moment::default()
    } else if let Some(moment) = queue.left_queue.pop_front() {
        moment
    } else {
        return false;
    };
    let unit = &mut *pipes[scalar];
    unit.occupy(unit.free.time + after, Ticks::ZERO, journal);
    if room.time > unit.free.time {
        unit.label.name = Label::QUEUE_FULL;
        unit.hold(Role::Stall, room, Ticks::ZERO, journal);
    }
    let moment = unit.free;
    pipes[target].dispatched.push_back(moment);
    true
}
