//! The pipes of one block as they run: what each knows to be complete, and the steps that it leaves
//! for timing. Every sync object is built on [`Pipes::release`] and [`Pipes::acquire`].

use std::sync::Arc;

use arrayvec::ArrayVec;
use bevy_ecs::prelude::Component;
use tiletime_isa::event::Amounts;
use tiletime_isa::instr::Access;
use tiletime_models::{Cost, Ticks};

use crate::observe;
use crate::plan::Plan;
use crate::timing::{Label, Note, Stream, Timed};
use crate::world::{Clock, LaunchClock, MAX_PIPES, PipeClock, Signal};

/// One pipe's place in the happens-before order.
#[derive(Component, Default)]
pub(crate) struct PipeOrder {
    pub clock: PipeClock,
    /// How many acquires it has made; for the scalar unit, this tells when it has news to pass on.
    acquires: u32,
    /// The scalar unit's count of acquires when it last dispatched here.
    inherited: u32,
}

pub(crate) struct Pipes<'w> {
    pub plan: &'w Plan,
    pub block: u32,
    pub orders: ArrayVec<&'w mut PipeOrder, MAX_PIPES>,
    pub stream: &'w mut Stream,
    /// The instruction that the next steps belong to.
    pub label: Label,
    /// Whether the next step is the first of a dispatched instruction.
    pub(super) opens: bool,
}

impl Pipes<'_> {
    /// Has a scalar unit work for `after` and then hand an instruction to `pipe`. Returns what the
    /// scalar unit has learned since it last did, which the instruction inherits.
    #[inline(always)]
    pub(super) fn dispatch(
        &mut self,
        scalar: usize,
        pipe: usize,
        after: Ticks,
    ) -> Option<Box<Clock>> {
        if pipe == scalar {
            self.scalar_work(scalar, after);
            return None;
        }
        self.scalar_step(scalar, Timed::Dispatch { pipe: pipe as u8, after });
        let acquires = self.orders[scalar].acquires;
        let has_news = std::mem::replace(&mut self.orders[pipe].inherited, acquires) != acquires;
        has_news.then(|| Box::new(self.orders[scalar].clock.known.clone()))
    }

    /// Begins an instruction on its pipe.
    #[inline]
    pub(super) fn open(&mut self, pipe: usize, inherits: Option<&Clock>) {
        inherits.into_iter().for_each(|clock| self.orders[pipe].clock.known.join(clock));
        self.opens = pipe != self.plan.cores[self.plan.pipes[pipe].core].scalar_pipe();
    }

    /// Adds to the stream that timing follows.
    #[inline(always)]
    pub fn step(&mut self, pipe: usize, action: Timed) {
        let opens = std::mem::take(&mut self.opens);
        self.stream.push(pipe, [opens, false], self.label, action);
    }

    /// Adds a step of work, with how much it does and which bytes it touches.
    #[inline(always)]
    pub fn work(&mut self, pipe: usize, action: Timed, amounts: Amounts, footprint: &[Access]) {
        let opens = std::mem::take(&mut self.opens);
        self.stream.push(pipe, [opens, true], self.label, action);
        self.stream.notes[pipe].push_back(Note { amounts, touches: Vec::new() });
        self.touch(pipe, footprint);
    }

    /// Adds to the bytes that a pipe's last work touches, if anything wants to know them.
    #[inline]
    pub fn touch(&mut self, pipe: usize, footprint: &[Access]) {
        if self.plan.notes_touches
            && let Some(note) = self.stream.notes[pipe].back_mut()
        {
            footprint
                .iter()
                .for_each(|access| observe::touch(self.plan, &mut note.touches, access));
        }
    }

    /// Adds the scalar unit's own work on the way to the current instruction.
    #[inline(always)]
    fn scalar_step(&mut self, pipe: usize, action: Timed) {
        let label = Label { name: Label::SCALAR, ..self.label };
        self.stream.push(pipe, [false; 2], label, action);
    }

    pub(super) fn scalar_work(&mut self, pipe: usize, interval: Ticks) {
        self.scalar_step(pipe, Timed::Work(Cost { interval, latency: Ticks::ZERO }));
    }

    /// Holds a pipe until its earlier work is done.
    #[inline]
    pub(super) fn drain(&mut self, pipe: usize) {
        self.orders[pipe].clock.drain(pipe);
        self.step(pipe, Timed::Drain);
    }

    /// Fires a signal for all the work that a pipe has been handed so far.
    #[inline]
    pub fn release(&mut self, pipe: usize, launch_wide: bool) -> Signal {
        let signal = Signal::fired(self.orders[pipe].clock.release(pipe));
        self.step(pipe, Timed::Release { signal: signal.clone(), launch_wide });
        signal
    }

    /// The same for a signal that pipes of its block may already wait for.
    #[inline]
    pub fn release_awaited(&mut self, pipe: usize, signal: Signal) {
        signal.fire(self.orders[pipe].clock.release(pipe));
        self.step(pipe, Timed::Release { signal, launch_wide: false });
    }

    /// Orders a pipe's later work after a signal from its own block, which takes `delay` to arrive.
    #[inline]
    pub fn acquire(&mut self, pipe: usize, signal: Signal, delay: Ticks) {
        self.learn(pipe, &signal);
        self.step(pipe, Timed::Acquire { signal, delay });
    }

    /// The order of [`Self::acquire`], without its wait.
    #[inline]
    pub fn learn(&mut self, pipe: usize, signal: &Signal) {
        let order = &mut *self.orders[pipe];
        signal.clock().into_iter().for_each(|clock| order.clock.known.join(clock));
        order.acquires = order.acquires.wrapping_add(1);
    }

    /// Orders a pipe's later work after signals from any blocks.
    pub fn acquire_remote(&mut self, pipe: usize, remote: &RemoteSignals, delay: Ticks) {
        let order = &mut *self.orders[pipe];
        order.clock.known.join_launch(self.block, &remote.known);
        order.acquires = order.acquires.wrapping_add(1);
        for signal in remote.signals.iter().cloned() {
            self.step(pipe, Timed::Acquire { signal, delay });
        }
    }
}

/// Signals of any blocks, with what their senders knew together.
pub(crate) struct RemoteSignals {
    signals: Vec<Signal>,
    known: Arc<LaunchClock>,
}

impl FromIterator<(u32, Signal)> for RemoteSignals {
    /// From signals that have fired, each with its sender's block.
    fn from_iter<I: IntoIterator<Item = (u32, Signal)>>(sent: I) -> RemoteSignals {
        let (mut signals, mut known) = (Vec::new(), LaunchClock::default());
        for (block, signal) in sent {
            signal.clock().into_iter().for_each(|clock| known.join(block, clock));
            signals.push(signal);
        }
        RemoteSignals { signals, known: Arc::new(known) }
    }
}
