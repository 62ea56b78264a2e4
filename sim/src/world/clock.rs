//! Vector clocks, and the signals that carry them from one pipe to another.
//!
//! A pipe's work is counted in epochs. An epoch ends at each release or barrier, and a clock's entry
//! for a pipe is the last epoch of it whose work is known to be *complete*. Entries are dense within
//! a block and sparse across blocks, which seldom learn of one another.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use tiletime_isa::event::EventId;
use tiletime_models::Ticks;

use super::MAX_PIPES;

type Epochs = [u32; MAX_PIPES];

fn raise(epochs: &mut Epochs, other: &Epochs) {
    epochs.iter_mut().zip(other).for_each(|(own, other)| *own = (*own).max(*other));
}

/// What is known to be complete in any number of blocks.
#[derive(Clone, Debug, Default)]
pub(crate) struct LaunchClock(BTreeMap<u32, Epochs>);

impl LaunchClock {
    /// Adds what a pipe of `block` knows.
    pub fn join(&mut self, block: u32, clock: &Clock) {
        raise(self.0.entry(block).or_default(), &clock.own_block);
        if let Some(others) = &clock.other_blocks {
            self.join_all(others);
        }
    }

    fn join_all(&mut self, other: &LaunchClock) {
        other.0.iter().for_each(|(&block, epochs)| raise(self.0.entry(block).or_default(), epochs));
    }

    fn covers(&self, other: &LaunchClock) -> bool {
        other.0.iter().all(|(block, theirs)| {
            self.0.get(block).is_some_and(|ours| ours.iter().zip(theirs).all(|(a, b)| a >= b))
        })
    }
}

/// What one pipe knows to be complete.
#[derive(Clone, Debug, Default)]
pub(crate) struct Clock {
    own_block: Epochs,
    other_blocks: Option<Arc<LaunchClock>>,
}

impl Clock {
    /// Adds what another pipe of the same block knows.
    #[inline]
    pub fn join(&mut self, other: &Clock) {
        raise(&mut self.own_block, &other.own_block);
        if let Some(others) = &other.other_blocks {
            self.join_others(others);
        }
    }

    /// Adds what pipes of any block know, for a pipe of `block`.
    pub fn join_launch(&mut self, block: u32, launch: &Arc<LaunchClock>) {
        launch.0.get(&block).into_iter().for_each(|epochs| raise(&mut self.own_block, epochs));
        self.join_others(launch);
    }

    fn join_others(&mut self, theirs: &Arc<LaunchClock>) {
        match &mut self.other_blocks {
            Some(ours) if Arc::ptr_eq(ours, theirs) || ours.covers(theirs) => {}
            Some(ours) if !theirs.covers(ours) => Arc::make_mut(ours).join_all(theirs),
            ours => *ours = Some(theirs.clone()),
        }
    }
}

/// When and where an access happened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stamp {
    pub block: u32,
    pub pipe: u8,
    pub epoch: u32,
}

/// One pipe's clock and its own count of epochs.
#[derive(Clone, Debug, Default)]
pub(crate) struct PipeClock {
    pub known: Clock,
    ended_epochs: u32,
}

impl PipeClock {
    /// The epoch of the work that the pipe does now.
    pub fn epoch(&self) -> u32 {
        self.ended_epochs.saturating_add(1)
    }

    /// Ends the epoch, and returns what whoever waits for it will know.
    #[inline]
    pub fn release(&mut self, pipe: usize) -> Clock {
        self.ended_epochs = self.epoch();
        let Clock { own_block, other_blocks } = &self.known;
        let epoch =
            |at: usize| if at as u32 == pipe as u32 { self.ended_epochs } else { own_block[at] };
        Clock { own_block: std::array::from_fn(epoch), other_blocks: other_blocks.clone() }
    }

    /// Ends the epoch and waits for it.
    #[inline]
    pub fn drain(&mut self, pipe: usize) {
        self.ended_epochs = self.epoch();
        self.known.own_block[pipe] = self.ended_epochs;
    }

    /// Whether the work at `stamp` is known to be complete, for a pipe of `block`.
    #[inline]
    pub fn has_seen(&self, block: u32, stamp: Stamp) -> bool {
        let epochs = if stamp.block == block {
            Some(&self.known.own_block)
        } else {
            self.known.other_blocks.as_ref().and_then(|others| others.0.get(&stamp.block))
        };
        epochs.is_some_and(|epochs| epochs[usize::from(stamp.pipe)] >= stamp.epoch)
    }
}

/// One release: a set, an unlock or a unit flag. Values fire it first and time stamps it later, so
/// the rules of who waits for whom exist once, and timing only follows the edges that result.
#[derive(Clone, Debug, Default)]
pub(crate) struct Signal(Arc<SignalState>);

#[derive(Debug, Default)]
struct SignalState {
    clock: Sender,
    /// Both hold a time plus one, so that zero means not yet.
    first: AtomicU64,
    last: AtomicU64,
    event: AtomicU64,
    track: AtomicU32,
}

/// What the sender of a signal knew.
#[derive(Debug)]
enum Sender {
    /// Most signals fire as they are made, which needs no lock.
    Fired(Clock),
    Pending(OnceLock<Clock>),
}

impl Default for Sender {
    fn default() -> Sender {
        Sender::Pending(OnceLock::new())
    }
}

impl Signal {
    #[inline]
    pub fn fired(clock: Clock) -> Signal {
        Signal(Arc::new(SignalState { clock: Sender::Fired(clock), ..SignalState::default() }))
    }

    /// Fires a signal that was made before its time.
    pub fn fire(&self, clock: Clock) {
        if let Sender::Pending(pending) = &self.0.clock {
            pending.get_or_init(|| clock);
        }
    }

    /// Another signal, whose sender knew as much.
    pub fn successor(&self) -> Signal {
        self.clock().cloned().map(Signal::fired).unwrap_or_default()
    }

    /// A number that no other living signal has.
    pub fn id(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    /// What the sender knew, once it has fired.
    #[inline]
    pub fn clock(&self) -> Option<&Clock> {
        match &self.0.clock {
            Sender::Fired(clock) => Some(clock),
            Sender::Pending(pending) => pending.get(),
        }
    }

    pub fn is(&self, other: &Signal) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// Says when the first and the last of the data that it announces are ready, and which event
    /// on which track says so.
    #[inline]
    pub fn stamp(&self, first: Ticks, last: Ticks, (event, track): (EventId, u32)) {
        self.0.event.store(event, Ordering::Relaxed);
        self.0.track.store(track, Ordering::Relaxed);
        self.0.first.store(first.0.saturating_add(1), Ordering::Relaxed);
        self.0.last.store(last.0.saturating_add(1), Ordering::Relaxed);
    }

    /// The event and track given to [`Self::stamp`].
    #[inline]
    pub fn source(&self) -> (EventId, u32) {
        (self.0.event.load(Ordering::Relaxed), self.0.track.load(Ordering::Relaxed))
    }

    /// Whether anything else holds it.
    pub fn is_shared(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }

    /// The times given to [`Self::stamp`].
    #[inline]
    pub fn times(&self) -> Option<(Ticks, Ticks)> {
        let read = |time: &AtomicU64| time.load(Ordering::Relaxed).checked_sub(1).map(Ticks);
        read(&self.0.first).zip(read(&self.0.last))
    }
}
