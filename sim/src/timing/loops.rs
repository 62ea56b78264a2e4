//! Folded loops: the steps of one period of a core's loop, which stand for many more.
//!
//! Each period has the steps of the one before it, with new signals, and with its transfers a fixed
//! distance further on. A pipe gets the steps of one period at a time, when it reaches them.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use tiletime_isa::event::Amounts;
use tiletime_models::Ticks;

use super::state::Walk;
use super::{Label, Note, Step, Stream, Timed, Transfer};
use crate::world::Signal;

/// Where the signal of a step comes from.
#[derive(Clone, Copy, Debug)]
enum Link {
    /// It has none, or the same in every period.
    Fixed,
    /// The release with this number, in the step's own period or in the one before.
    Own(usize),
    Previous(usize),
}

/// One pipe's part of a period.
#[derive(Debug)]
struct Body {
    pipe: usize,
    steps: Vec<(Step, Link)>,
    amounts: Vec<Amounts>,
    /// The last period whose steps the pipe has got. Period 0 is the one that was executed.
    period: u64,
}

#[derive(Debug)]
pub(crate) struct Loop {
    pub(super) id: u64,
    /// The scalar unit's comes first.
    bodies: Vec<Body>,
    /// For each storage that it reaches, how far its transfers move in a period.
    pub(super) slopes: BTreeMap<usize, i64>,
    last_period: u64,
    /// The signals that each period releases, from `oldest_period` to the scalar unit's.
    signals: VecDeque<Vec<Signal>>,
    oldest_period: u64,
    /// Those of the last period, which steps after the loop wait for.
    last_signals: Vec<Signal>,
}

impl Timed {
    fn released(&self) -> Option<&Signal> {
        if let Timed::Release { signal, .. } | Timed::Lead(signal) = self {
            Some(signal)
        } else {
            None
        }
    }

    fn awaited(&self) -> Option<(&Signal, Ticks)> {
        let (Timed::Acquire { signal, delay } | Timed::Trail { signal, delay }) = self else {
            return None;
        };
        Some((signal, *delay))
    }

    /// The same action, perhaps with another signal, or `None` if it cannot be part of a loop.
    #[inline]
    fn again(&self, other: Option<&Signal>) -> Option<Timed> {
        let link = |own| other.unwrap_or(own).clone();
        Some(match *self {
            Timed::Dispatch { pipe, after } => Timed::Dispatch { pipe, after },
            Timed::Work(cost) => Timed::Work(cost),
            Timed::Transfer(ref transfer) => Timed::Transfer(transfer.clone()),
            Timed::Prepare(time) => Timed::Prepare(time),
            Timed::Drain => Timed::Drain,
            Timed::Release { ref signal, launch_wide: false } => {
                Timed::Release { signal: link(signal), launch_wide: false }
            }
            Timed::Acquire { ref signal, delay } => Timed::Acquire { signal: link(signal), delay },
            Timed::Lead(ref signal) => Timed::Lead(link(signal)),
            Timed::Trail { ref signal, delay } => Timed::Trail { signal: link(signal), delay },
            Timed::End | Timed::Claim(_) | Timed::Loop(_) | Timed::Release { .. } => return None,
        })
    }
}

impl Loop {
    /// The loop whose period is all that `pipes` have added to `stream` since they had so many steps as
    /// `lengths` say. The sync objects held the signals `before` then, and hold those `after` in their
    /// places now. `None` if the next period would not be linked to this as this is to the last.
    pub fn of(
        stream: &Stream,
        (pipes, lengths): (Range<usize>, &[usize]),
        [before, after]: [&[Signal]; 2],
        slope: impl Fn(usize) -> i64,
    ) -> Option<Loop> {
        let steps = |pipe: usize| stream.steps[pipe].range(lengths[pipe]..);
        let released = pipes.clone().flat_map(steps).filter_map(|step| step.action.released());
        let signals: Vec<Signal> = released.cloned().collect();
        let mut links: BTreeMap<_, _> =
            signals.iter().enumerate().map(|(at, it)| (it.id(), Link::Own(at))).collect();
        for (old, new) in before.iter().zip(after) {
            let link = match links.get(&new.id()) {
                _ if old.is(new) => Link::Fixed,
                Some(&Link::Own(at)) => Link::Previous(at),
                _ => return None,
            };
            links.insert(old.id(), link);
        }
        let copy = |&Step { opens, noted, label, ref action }| {
            let signal = action.released().or(action.awaited().map(|(signal, _)| signal));
            let link = signal.map_or(Some(Link::Fixed), |it| links.get(&it.id()).copied())?;
            Some((Step { opens, noted, label, action: action.again(None)? }, link))
        };
        let body = |pipe: usize| {
            let (noted, notes) =
                (steps(pipe).filter(|step| step.noted).count(), &stream.notes[pipe]);
            let amounts = notes.range(notes.len() - noted..).map(|note| note.amounts).collect();
            Some(Body {
                pipe,
                steps: steps(pipe).map(copy).collect::<Option<_>>()?,
                amounts,
                period: 0,
            })
        };
        let mut new = Loop {
            id: 0,
            bodies: pipes.filter(|&pipe| steps(pipe).len() > 0).map(body).collect::<Option<_>>()?,
            slopes: BTreeMap::new(),
            last_period: 0,
            last_signals: signals.iter().map(Signal::successor).collect(),
            signals: [signals].into(),
            oldest_period: 0,
        };
        new.slopes = new.transfers().map(|it| (it.storage, slope(it.storage))).collect();
        Some(new)
    }

    fn steps(&self) -> impl Iterator<Item = &(Step, Link)> {
        self.bodies.iter().flat_map(|body| &body.steps)
    }

    /// The transfers of the period that was executed.
    pub fn transfers(&self) -> impl Iterator<Item = &Transfer> {
        self.steps().filter_map(|(step, _)| match &step.action {
            Timed::Transfer(transfer) => Some(&**transfer),
            _ => None,
        })
    }

    /// Replaces a signal of the period that was executed with its like in the last period.
    pub fn carry_over(&self, signal: &mut Signal) {
        if let Some(at) = self.signals[0].iter().position(|own| own.is(signal)) {
            *signal = self.last_signals[at].clone();
        }
    }

    /// The longest that one of its signals takes to arrive.
    pub(super) fn longest_delay(&self) -> Ticks {
        let delays = self.steps().filter_map(|(step, _)| Some(step.action.awaited()?.1));
        delays.max().unwrap_or_default()
    }

    pub(super) fn pipes(&self) -> impl Iterator<Item = usize> {
        self.bodies.iter().map(|body| body.pipe)
    }

    /// The scalar unit's period.
    pub(super) fn period(&self) -> u64 {
        self.bodies[0].period
    }

    /// How many periods the scalar unit has yet to begin.
    pub(super) fn periods_left(&self) -> u64 {
        self.last_period - self.period()
    }

    /// Whether no pipe still has to do with what came before the loop, and none with what comes after.
    pub(super) fn is_under_way(&self) -> bool {
        self.periods_left() > 0 && self.bodies.iter().all(|body| body.period > 2)
    }

    /// Makes the signals of the scalar unit's next period, and drops those that no pipe needs.
    fn renew_signals(&mut self) {
        let needed = self.bodies.iter().map(|body| body.period).min().unwrap_or(0);
        let mut signals = Vec::new();
        while self.oldest_period + 1 < needed {
            (signals, self.oldest_period) =
                (self.signals.pop_front().unwrap_or_default(), self.oldest_period + 1);
        }
        if self.periods_left() == 1 {
            signals.clone_from(&self.last_signals);
        } else {
            signals.clear();
            signals.resize_with(self.last_signals.len(), Signal::default);
        }
        self.signals.push_back(signals);
    }

    /// Walks its own state, and the steps that it has given the pipes in `queues`.
    pub(super) fn walk(&mut self, queues: &mut [VecDeque<Step>], walk: &mut Walk<'_>) {
        let period = self.period();
        walk.fixed([self.id, period - self.oldest_period]);
        walk.sum(&mut self.oldest_period);
        let fixed = self.steps().filter(|(_, link)| matches!(link, Link::Fixed));
        let fixed = fixed.filter_map(|(step, _)| Some(step.action.awaited()?.0));
        self.signals.iter().flatten().chain(fixed).for_each(|signal| walk.signal(signal));
        for body in &mut self.bodies {
            let queue = &mut queues[body.pipe];
            let left =
                queue.iter().take_while(|step| !matches!(step.action, Timed::Loop(_))).count();
            walk.fixed([period - body.period, left as u64]);
            walk.sum(&mut body.period);
            for step in queue.range_mut(..left) {
                if let Timed::Transfer(transfer) = &mut step.action {
                    walk.offset(transfer.storage, &mut transfer.offset);
                }
            }
        }
    }
}

impl Stream {
    /// Adds so many more `periods` of a loop. No other loop of the launch has this `id`.
    pub fn repeat(&mut self, folded: Loop, id: u64, periods: u64) {
        for pipe in folded.pipes() {
            let (label, action) = (Label::default(), Timed::Loop(id));
            self.steps[pipe].push_back(Step { opens: false, noted: false, label, action });
        }
        self.loops.push(Loop { id, last_period: periods, ..folded });
    }

    /// The position among its loops of the one that a pipe has reached.
    pub(super) fn loop_at(&self, pipe: usize) -> Option<usize> {
        let Timed::Loop(id) = self.steps[pipe].front()?.action else { return None };
        self.loops.iter().position(|it| it.id == id)
    }

    /// Gives a pipe that has reached a loop the steps of its next period. False if the scalar unit has
    /// yet to begin that.
    pub(super) fn unroll(&mut self, pipe: usize) -> bool {
        let Some(at) = self.loop_at(pipe) else { return false };
        let (steps, folded) = (&mut self.steps[pipe], &mut self.loops[at]);
        let Some(own) = folded.pipes().position(|it| it == pipe) else { return false };
        if own == 0 {
            folded.renew_signals();
        } else if folded.bodies[own].period == folded.period() {
            return false;
        }
        let body = &mut folded.bodies[own];
        body.period += 1;
        if body.period == folded.last_period {
            steps.pop_front();
        }
        let row = (body.period - folded.oldest_period) as usize;
        let (previous, signals) = (&folded.signals[row - 1], &folded.signals[row]);
        for &(Step { opens, noted, label, ref action }, link) in body.steps.iter().rev() {
            let signal = match link {
                Link::Fixed => None,
                Link::Own(at) => Some(&signals[at]),
                Link::Previous(at) => Some(&previous[at]),
            };
            let mut action = action.again(signal).expect("it has been copied before");
            if let Timed::Transfer(transfer) = &mut action {
                let distance = folded.slopes[&transfer.storage] * body.period as i64;
                transfer.offset = transfer.offset.wrapping_add_signed(distance);
            }
            steps.push_front(Step { opens, noted, label, action });
        }
        for &amounts in body.amounts.iter().rev() {
            self.notes[pipe].push_front(Note { amounts, touches: Vec::new() });
        }
        if folded.bodies.iter().all(|body| body.period == folded.last_period) {
            self.loops.remove(at);
        }
        true
    }
}
