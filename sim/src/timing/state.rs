//! The state of time as a list of numbers, so that two states can be compared and one moved on.

use std::collections::BTreeMap;

use tiletime_isa::event::{EventId, Moment};
use tiletime_models::Ticks;

use crate::world::Signal;

/// How a number changes from one lap of a steady state to the next.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// It does not.
    Fixed,
    /// By the time of a lap, unless it lies in the past and has no effect any more.
    Time,
    /// By the events of a lap, unless it names one from long ago.
    Event,
    /// By the distance that the transfers on this storage move, unless it is from long ago.
    Offset(usize),
    /// By any amount, as nothing depends on it.
    Sum,
}

/// Visits the numbers of a state. Whatever can affect a later time must be shown to it.
pub(super) struct Walk<'a>(pub &'a mut dyn FnMut(Kind, &mut u64));

impl Walk<'_> {
    pub fn fixed<const N: usize>(&mut self, numbers: [u64; N]) {
        numbers.into_iter().for_each(|mut number| self.0(Kind::Fixed, &mut number));
    }

    pub fn time(&mut self, time: &mut Ticks) {
        self.0(Kind::Time, &mut time.0);
    }

    pub fn moment(&mut self, moment: &mut Moment) {
        self.time(&mut moment.time);
        self.0(Kind::Event, &mut moment.event);
    }

    pub fn offset(&mut self, storage: usize, offset: &mut u64) {
        self.0(Kind::Offset(storage), offset);
    }

    pub fn sum(&mut self, sum: &mut u64) {
        self.0(Kind::Sum, sum);
    }

    pub fn signal(&mut self, signal: &Signal) {
        self.fixed([signal.times().is_some().into()]);
        if let (Some((mut first, time)), (event, track)) = (signal.times(), signal.source()) {
            let mut last = Moment { event, time };
            self.time(&mut first);
            self.moment(&mut last);
            signal.stamp(first, last.time, (last.event, track));
        }
    }
}

/// What a [`Walk`] has seen.
pub(super) type State = Vec<(Kind, u64)>;

/// How far a steady state moves in one lap.
pub(super) struct Lap {
    pub time: Ticks,
    pub events: u64,
    /// By storage.
    pub distances: BTreeMap<usize, i64>,
}

impl Lap {
    /// Whether `later` is `earlier` one lap on, so that every further lap will do what that one did. A time
    /// that stands still must be so old that it decides nothing, even after the longest `delay`.
    pub fn leads(&self, earlier: &State, later: &State, delay: Ticks) -> bool {
        let (mut latest_still, mut earliest_moving) = (Ticks::ZERO, Ticks(u64::MAX));
        let mut fits = |(&(kind, old), &(later_kind, new)): (&(Kind, u64), &(Kind, u64))| {
            let step = match kind {
                Kind::Fixed => 0,
                Kind::Time if old == new => {
                    latest_still = latest_still.max(Ticks(old));
                    0
                }
                Kind::Time => {
                    earliest_moving = earliest_moving.min(Ticks(old));
                    self.time.0
                }
                Kind::Event => self.events,
                Kind::Offset(storage) => self.distances.get(&storage).map_or(0, |&it| it as u64),
                Kind::Sum => new.wrapping_sub(old),
            };
            kind == later_kind && (new == old || new == old.wrapping_add(step))
        };
        earlier.len() == later.len()
            && earlier.iter().zip(later).all(&mut fits)
            && latest_still + delay <= earliest_moving
    }
}

/// The events of `later` that have taken the places of others since `earlier`.
pub(super) fn renewed_events(earlier: &State, later: &State) -> Vec<EventId> {
    let renewed = earlier.iter().zip(later).filter(|(old, new)| new.0 == Kind::Event && old != new);
    let mut events: Vec<_> = renewed.map(|(_, new)| new.1).collect();
    events.sort_unstable();
    events.dedup();
    events
}
