//! The stream from values to time: what each pipe of a block did, reduced to what time depends on.

use std::any::Any;
use std::collections::{BTreeMap, VecDeque};
use std::mem::ManuallyDrop;

use bevy_ecs::prelude::Resource;
use tiletime_isa::Pattern;
use tiletime_isa::event::{Amounts, Touch};
use tiletime_models::{Cost, RequestTime, Ticks};

use super::{Label, Loop};
use crate::world::Signal;

/// One entry of a pipe's stream. An instruction makes one or more.
#[derive(Debug)]
pub(crate) struct Step {
    /// Whether it opens an instruction, and so waits for the scalar unit to have dispatched that.
    pub opens: bool,
    /// Whether the next of its pipe's notes is about it.
    pub noted: bool,
    pub label: Label,
    pub action: Timed,
}

/// What a step of work does, beside taking time.
#[derive(Debug, Default)]
pub(crate) struct Note {
    pub amounts: Amounts,
    pub touches: Vec<Touch>,
}

/// What a [`Step`] does to time.
#[derive(Debug)]
pub(crate) enum Timed {
    /// The scalar unit works for a while, then queues an instruction on a pipe.
    Dispatch {
        pipe: u8,
        after: Ticks,
    },
    /// The scalar unit's program ends.
    End,
    Work(Cost),
    /// Work that shares L2 and HBM with other cores.
    Transfer(Box<Transfer>),
    /// Work that shares a unit with other pipes of its core.
    Claim(Claim),
    /// Work that needs none of the waits before it, and so follows the pipe's last work at once.
    Prepare(Ticks),
    /// Holds the pipe until its earlier work is done.
    Drain,
    /// Stamps the signal with the end of the pipe's earlier work. `launch_wide` if other blocks wait.
    Release {
        signal: Signal,
        launch_wide: bool,
    },
    /// Holds the pipe until some time after the signal.
    Acquire {
        signal: Signal,
        delay: Ticks,
    },
    /// Stamps the signal with the start and the end of the last work, which is handed over in pieces.
    Lead(Signal),
    /// The next work trails that of the signal: it starts after that starts, and ends after it ends.
    Trail {
        signal: Signal,
        delay: Ticks,
    },
    /// Stands for the pipe's steps in what is left of the stream's [`Loop`] with this id.
    Loop(u64),
}

/// A request for a unit that the family's own system serves, and alone knows the type of.
pub(crate) type Claim = Box<dyn Any + Send + Sync>;

/// A move to or from global memory.
#[derive(Clone, Debug)]
pub(crate) struct Transfer {
    /// Its cost with L2 to itself, and all hits.
    pub cost: Cost,
    pub requests: RequestTime,
    pub storage: usize,
    pub offset: u64,
    pub pattern: Pattern,
    /// The bytes that cross the bus.
    pub bytes: u64,
    pub writes: bool,
    pub is_atomic: bool,
    pub bypass_l2: bool,
}

impl Transfer {
    /// Whether it needs what global memory holds, as an atomic store does too.
    pub(super) fn reads(&self) -> bool {
        !self.writes || self.is_atomic
    }

    /// Reads of so many bytes from HBM, at addresses that are not known.
    pub fn past_l2(cost: Cost, bytes: u64) -> Transfer {
        let (requests, storage, offset, writes, is_atomic) = Default::default();
        let pattern = Pattern::run(bytes);
        Transfer {
            cost,
            requests,
            storage,
            offset,
            pattern,
            bytes,
            writes,
            is_atomic,
            bypass_l2: true,
        }
    }
}

/// The steps of one block that time has not yet consumed.
#[derive(Debug, Default)]
pub(crate) struct Stream {
    pub steps: Vec<VecDeque<Step>>,
    pub notes: Vec<VecDeque<Note>>,
    pub(super) loops: Vec<Loop>,
    /// Whether no more will come.
    pub complete: bool,
}

impl Stream {
    /// Adds a step to a pipe's. It is filled in place, as the host stalls on a copy of fresh fields.
    #[inline(always)]
    pub fn push(&mut self, pipe: usize, [opens, noted]: [bool; 2], label: Label, action: Timed) {
        const BLANK: Step =
            Step { opens: false, noted: false, label: Label::BLOCK_START, action: Timed::End };
        let (action, step) = (ManuallyDrop::new(action), self.steps[pipe].push_back_mut(BLANK));
        (step.opens, step.noted, step.label) = (opens, noted, label);
        std::mem::forget(std::mem::replace(&mut step.action, ManuallyDrop::into_inner(action)));
    }

    /// Moves all that `later` holds to the end of this stream.
    fn append(&mut self, later: &mut Stream) {
        fn append<T>(queue: &mut VecDeque<T>, later: &mut VecDeque<T>) {
            if queue.is_empty() { std::mem::swap(queue, later) } else { queue.append(later) }
        }
        self.steps.iter_mut().zip(&mut later.steps).for_each(|(to, from)| append(to, from));
        self.notes.iter_mut().zip(&mut later.notes).for_each(|(to, from)| append(to, from));
        self.loops.append(&mut later.loops);
        self.complete = later.complete;
    }
}

/// One round's steps, on their way from values to time.
#[derive(Default)]
pub(super) struct Batch {
    /// Each with its block. Once emptied, they are kept for their allocations.
    streams: Vec<(u32, Stream)>,
    filled: usize,
}

impl Batch {
    pub fn steps(&self) -> usize {
        let pipes = self.streams[..self.filled].iter().flat_map(|(_, stream)| &stream.steps);
        pipes.map(VecDeque::len).sum()
    }
}

/// The streams of the blocks that have begun and not finished. Values and time each have their own.
#[derive(Resource, Default)]
pub(crate) struct Streams {
    pub blocks: BTreeMap<u32, Stream>,
    /// Emptied streams, kept for their allocations.
    spare: Vec<Stream>,
}

impl Streams {
    pub fn open(&mut self, block: u32, pipes: usize) -> &mut Stream {
        self.blocks.entry(block).or_insert_with(|| {
            let mut stream = self.spare.pop().unwrap_or_default();
            stream.steps.resize_with(pipes, VecDeque::new);
            stream.notes.resize_with(pipes, VecDeque::new);
            Stream { complete: false, ..stream }
        })
    }

    pub fn close(&mut self, block: u32) {
        self.spare.extend(self.blocks.remove(&block));
    }

    /// Moves all steps to `batch`, which is empty, and closes the streams that are complete.
    pub(super) fn hand_over(&mut self, batch: &mut Batch) {
        batch.filled = self.blocks.len();
        batch.streams.resize_with(batch.streams.len().max(batch.filled), Default::default);
        for ((&block, from), to) in self.blocks.iter_mut().zip(&mut batch.streams) {
            to.0 = block;
            to.1.steps.resize_with(from.steps.len(), VecDeque::new);
            to.1.notes.resize_with(from.steps.len(), VecDeque::new);
            to.1.append(from);
        }
        let complete = self.blocks.extract_if(.., |_, stream| stream.complete);
        self.spare.extend(complete.map(|(_, stream)| stream));
    }

    /// Empties `batch` into these streams.
    pub(super) fn take_over(&mut self, batch: &mut Batch) {
        for (block, stream) in &mut batch.streams[..std::mem::take(&mut batch.filled)] {
            self.open(*block, stream.steps.len()).append(stream);
        }
    }
}
