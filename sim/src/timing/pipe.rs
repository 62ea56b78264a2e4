//! The time of one pipe.
//!
//! A pipe starts its instructions in order. Each holds it for an issue interval and takes effect a
//! latency later, so the next may start before the last has finished.

use std::collections::VecDeque;

use bevy_ecs::prelude::Component;
use tiletime_models::{Cost, Ticks};

use super::global::Progress;
use super::neuron::Claim;
use super::step::{Step, Timed};
use crate::plan::Lane;

/// The changing state of one pipe's time.
#[derive(Component, Default)]
pub(crate) struct PipeTime {
    /// When it can start its next instruction.
    pub(super) free_at: Ticks,
    /// When all that it has started is done.
    done_at: Ticks,
    /// When its last work started.
    started_at: Ticks,
    /// The earliest end of its next work.
    trails_until: Ticks,
    /// When each instruction that has not reached the head was dispatched.
    dispatched: VecDeque<Ticks>,
    /// When each instruction reached the head, until the scalar unit needs its place in the queue.
    left_queue: VecDeque<Ticks>,
    places_taken: u32,
    head_is_open: bool,
    ended: bool,
    /// The transfer at its head, which the shared memory system is serving.
    pub(super) transfer: Option<Progress>,
    /// The work at its head that waits for a shared unit.
    pub(super) claim: Option<Box<Claim>>,
    /// The time in which it held unfinished work.
    pub busy: Ticks,
}

/// Why a pipe cannot go further for now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Pause {
    /// It waits for another pipe, or for the memory system.
    Blocked,
    /// It has just put a transfer to the memory system.
    Requested,
    /// It has just claimed a shared unit.
    Claimed,
    /// It has nothing more to do unless the scalar unit dispatches more.
    Idle,
    /// Values have not got this far yet.
    Starved,
}

/// What happened while the pipes of a slot advanced.
#[derive(Default)]
pub(super) struct Activity {
    pub progressed: bool,
    pub released_launch_wide: bool,
    pub awaits_signal: bool,
}

impl PipeTime {
    /// Readies the pipe for a block that starts at `time`.
    pub(super) fn restart(&mut self, time: Ticks) {
        (self.free_at, self.done_at, self.started_at) = (time, time, time);
        (self.places_taken, self.ended) = (0, false);
        self.left_queue.clear();
    }

    pub(super) fn finished_at(&self) -> Ticks {
        self.free_at.max(self.done_at)
    }

    /// Accounts for work that started at `start`, holds the pipe until `issued`, and then needs
    /// `latency` to take effect.
    #[inline]
    pub(super) fn occupy(&mut self, start: Ticks, issued: Ticks, latency: Ticks) {
        self.started_at = start;
        self.free_at = issued.max(std::mem::take(&mut self.trails_until));
        let done = self.free_at + latency;
        self.busy += done - start.max(self.done_at);
        self.done_at = self.done_at.max(done);
    }

    #[inline]
    fn work(&mut self, cost: Cost) {
        self.occupy(self.free_at, self.free_at + cost.interval, cost.latency);
    }

    /// Carries out a step that involves no other pipe's state; false if it has to wait for a signal.
    #[inline]
    fn take(&mut self, action: &Timed, activity: &mut Activity) -> bool {
        match action {
            Timed::Work(cost) => self.work(*cost),
            Timed::Prepare(time) => {
                let (start, waits_until) = (self.done_at, self.free_at);
                self.occupy(start, start + *time, Ticks::ZERO);
                self.free_at = self.free_at.max(waits_until);
            }
            Timed::End => self.ended = true,
            Timed::Drain => self.free_at = self.finished_at(),
            Timed::Release { signal, launch_wide } => {
                signal.stamp(self.finished_at(), self.finished_at());
                activity.released_launch_wide |= launch_wide;
            }
            Timed::Lead(signal) => signal.stamp(self.started_at, self.free_at),
            Timed::Acquire { signal, delay } | Timed::Trail { signal, delay } => {
                let Some((first, last)) = signal.times() else { return false };
                self.free_at = self.free_at.max(first + *delay);
                if matches!(action, Timed::Trail { .. }) {
                    self.trails_until = self.trails_until.max(last + *delay);
                }
            }
            Timed::Dispatch { .. } | Timed::Transfer(_) | Timed::Claim(_) => {}
        }
        true
    }
}

/// Takes as many of one lane's steps as can be timed now.
#[inline]
pub(super) fn advance(
    lanes: &[Lane],
    pipes: &mut [&mut PipeTime],
    lane: usize,
    steps: &mut VecDeque<Step>,
    activity: &mut Activity,
) -> Pause {
    if pipes[lane].transfer.is_some() || pipes[lane].claim.is_some() {
        return Pause::Blocked;
    }
    while let Some(step) = steps.front() {
        let pipe = &mut *pipes[lane];
        if step.opens && !pipe.head_is_open {
            let Some(dispatched) = pipe.dispatched.pop_front() else { return Pause::Blocked };
            pipe.free_at = pipe.free_at.max(dispatched);
            pipe.left_queue.push_back(pipe.free_at);
            (pipe.head_is_open, activity.progressed) = (true, true);
        }
        if !pipe.take(&step.action, activity) {
            activity.awaits_signal = true;
            return Pause::Blocked;
        }
        if let Timed::Dispatch { lane: target, after } = step.action
            && !dispatch(lanes, pipes, lane, target.into(), after)
        {
            return Pause::Blocked;
        }
        let pipe = &mut *pipes[lane];
        (pipe.head_is_open, activity.progressed) = (false, true);
        match steps.pop_front().map(|step| step.action) {
            Some(Timed::Transfer(transfer)) => {
                pipe.transfer = Some(Progress::new(transfer, pipe.free_at));
                return Pause::Requested;
            }
            Some(Timed::Claim(claim)) => {
                pipe.claim = Some(claim);
                return Pause::Claimed;
            }
            _ => {}
        }
    }
    let pipe = &pipes[lane];
    let is_scalar = lanes[lane].pipe == tiletime_isa::Pipe::S;
    let expects_more = if is_scalar { !pipe.ended } else { !pipe.dispatched.is_empty() };
    if expects_more { Pause::Starved } else { Pause::Idle }
}

/// Queues an instruction on `target`; false if it is not yet known when there is room.
#[inline]
fn dispatch(
    lanes: &[Lane],
    pipes: &mut [&mut PipeTime],
    scalar: usize,
    target: usize,
    after: Ticks,
) -> bool {
    let queue = &mut *pipes[target];
    let room_at = if queue.places_taken < lanes[target].rules.queue_depth {
        queue.places_taken += 1;
        Ticks::ZERO
    } else if let Some(time) = queue.left_queue.pop_front() {
        time
    } else {
        return false;
    };
    let unit = &mut *pipes[scalar];
    unit.work(Cost { interval: after, latency: Ticks::ZERO });
    unit.free_at = unit.free_at.max(room_at);
    let time = unit.free_at;
    pipes[target].dispatched.push_back(time);
    true
}
