//! What happened when: the one stream behind the analysis, the timeline and the report.
//!
//! The engine's timing stage produces it, and so does a reader of recorded times. A producer tells a
//! [`Sink`] the [`Stage`], and then gives it [`Event`]s: those of one track in the order in which
//! they start, and each after the events that it names.

use std::sync::{Arc, Mutex};

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{CoreKind, Pipe, Site, SiteId, Space, Ticks};

/// What the events of one launch refer to.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Stage {
    /// Every pipe of every core in use, with those of a core together.
    pub tracks: Vec<Track>,
    /// The names of instructions.
    pub names: Vec<String>,
    /// The source lines.
    pub sites: Vec<Site>,
    /// The user's expression at some of them.
    pub expressions: BTreeMap<SiteId, String>,
    /// The named ranges of on-chip memory.
    pub buffers: Vec<Extent>,
    /// The name and the bytes of each tensor. One that the launch allocates has no name.
    pub tensors: Vec<(Option<String>, u64)>,
}

/// One pipe of one physical core.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Track {
    /// The core, such as `vector 3`.
    pub core: String,
    /// The pipe, such as `MTE2`.
    pub pipe: String,
    /// What results call such pipes, such as `vector.MTE2`.
    pub kind: String,
}

impl Track {
    /// A pipe of the chip's core number `index` of its kind.
    pub fn new(core: CoreKind, index: usize, pipe: Pipe) -> Track {
        let is_queue = core == CoreKind::Neuron && pipe.is_dma_queue();
        let kind = core.pipe_name(if is_queue { Pipe::Dma } else { pipe });
        Track { core: format!("{core} {index}"), pipe: pipe.to_string(), kind }
    }
}

/// Where a buffer lies.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Extent {
    /// Its name in the user's source.
    pub name: String,
    /// Its memory.
    pub space: Space,
    /// Its first byte; in a partitioned memory, within a partition.
    pub start: u64,
    /// Its size.
    pub bytes: u64,
    /// Where it was allocated.
    pub site: SiteId,
}

/// The position of an event in its stream, from 0.
pub type EventId = u64;

/// A point in the life of an event.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Moment {
    /// The event.
    pub event: EventId,
    /// The time, which is most often its `end` or its `done`.
    pub time: Ticks,
}

/// What a pipe does in an event.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    /// It works.
    #[default]
    Work,
    /// It signals that its earlier work is done. This takes no time, and need not hold the pipe:
    /// its times are all the moment at which the signal fires, and later events may start earlier.
    Set,
    /// It waits for a signal.
    Wait {
        /// The set that it waits for or the work that it trails, and that event's track, if known.
        set: Option<(EventId, u32)>,
    },
    /// It waits for its own earlier work.
    Barrier,
    /// It waits for room in the queue of another track, or for a port that it shares.
    Stall,
    /// A core readies itself for a block.
    Start,
}

named_enum! {
    /// Why an event starts no earlier than it does.
    #[derive(Default)]
    pub enum Cause {
        /// Its block had not begun.
        Block = "block",
        /// Its pipe was held by the event before it.
        #[default]
        Pipe = "pipe",
        /// The scalar unit had not dispatched it.
        Dispatch = "dispatch",
    }
}

/// How much an instruction does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Amounts {
    /// The bytes that it moves or writes.
    pub bytes: u32,
    /// The bytes that it requests of global memory, with each row rounded out to whole requests.
    pub global_bytes: u32,
    /// The length of its rows in global memory.
    pub row_bytes: u32,
    /// The bytes that HBM serves for it: its misses, and the writes that it evicts.
    pub hbm_bytes: u32,
    /// The tensor that it loads from, as an index into [`Stage::tensors`].
    pub source: Option<u16>,
    /// The tensor that it stores to, on Ascend.
    pub target: Option<u16>,
    /// The multiplications and additions of a matrix product.
    pub flops: u64,
    /// The time that those take at the unit's peak rate for their type.
    pub at_peak: Ticks,
    /// The time that it loses to bank conflicts.
    pub conflicts: Ticks,
}

/// An instruction, or one part of one, on its pipe.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Event {
    /// An index into [`Stage::tracks`].
    pub track: u32,
    /// The block that it belongs to.
    pub block: u32,
    /// An index into [`Stage::sites`].
    pub site: SiteId,
    /// An index into [`Stage::names`].
    pub name: u32,
    /// What the pipe does.
    pub role: Role,
    /// When it begins.
    pub start: Ticks,
    /// When the pipe can begin the next.
    pub end: Ticks,
    /// When it has taken effect.
    pub done: Ticks,
    /// Why it starts no earlier.
    pub cause: Cause,
    /// The last thing that it had to wait for: for work, before it could start, and for a wait,
    /// before it could end. A critical path that runs through this event enters it there. `None` is
    /// the start of the launch.
    pub after: Option<Moment>,
    /// How much it does.
    pub amounts: Amounts,
}

/// A range of an on-chip memory that an event reads or writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Touch {
    /// The event.
    pub event: EventId,
    /// The first track of the core whose memory it is.
    pub owner: u32,
    /// The memory.
    pub space: Space,
    /// The first byte; in a partitioned memory, within a partition.
    pub start: u32,
    /// The distance from there to one past the last byte.
    pub bytes: u32,
    /// Whether the bytes change.
    pub writes: bool,
}

/// A consumer of the events of one launch.
pub trait Sink: Send + std::fmt::Debug {
    /// Comes before any event. It may come again, with a stage that only adds to the last.
    fn stage(&mut self, stage: &Stage);

    /// Whether [`Touch`]es are worth their cost to it.
    fn wants_touches(&self) -> bool;

    /// The next events, and what they touch.
    fn events(&mut self, events: &[Event], touches: &[Touch]);

    /// Promises that of the events so far, only these can be the `after` of a later one. That lets a
    /// sink work in bounded memory; a producer need not call it.
    fn keep_only(&mut self, live: &[EventId]);

    /// Whether it can take a [`Repeat`] in place of the events that that stands for.
    fn takes_repeats(&self) -> bool {
        false
    }

    /// Says that the events from here on may be repeated.
    fn mark(&mut self) {}

    /// Repeats the events since the last mark. No call of [`Self::keep_only`] has come between.
    fn repeat(&mut self, _: &Repeat<'_>) {}
}

/// A stretch of events that happens again and again, each time later by its span and with the next ids.
#[derive(Clone, Copy, Debug)]
pub struct Repeat<'a> {
    /// How many more times it happens.
    pub times: u64,
    /// The time from its start to that of the next.
    pub span: Ticks,
    /// The events so far that later ones can name.
    pub live: &'a [EventId],
    /// Those of them whose places each further stretch gives to their counterparts, in order.
    pub renewed: &'a [EventId],
}

/// A sink that its owner reads once the launch has ended.
pub type SharedSink = Arc<Mutex<dyn Sink>>;
