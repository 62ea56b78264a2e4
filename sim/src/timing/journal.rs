//! The events that leave the timing stage.

use bevy_ecs::prelude::*;
use tiletime_isa::event::{Event, EventId, Extent, Repeat, SharedSink, Sink, Stage, Touch, Track};
use tiletime_isa::instr::Opcode;
use tiletime_isa::{PARTITION_PITCH, SiteId};

use super::Note;
use crate::plan::Plan;
use crate::world::Signal;

/// So many events go to the sink together: few enough to stay in the nearest cache.
const BATCH: usize = 128;
/// The fewest events between two calls of [`Sink::keep_only`].
const EVENTS_PER_SWEEP: u64 = 1 << 15;
/// As many, while a mark waits for its lap to end. The call would undo the mark.
const EVENTS_PER_LAP: u64 = 1 << 18;
/// The names that follow those of the opcodes.
const OTHER_NAMES: [&str; 5] = ["simd", "simt", "scalar", "queue full", "block start"];

/// What a step belongs to.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Label {
    pub site: SiteId,
    pub name: u16,
}

impl Label {
    const OTHERS: u16 = Opcode::ALL.len() as u16;
    pub const SCALAR: u16 = Label::OTHERS + 2;
    pub const QUEUE_FULL: u16 = Label::OTHERS + 3;
    pub const BLOCK_START: Label = Label { site: SiteId::NONE, name: Label::OTHERS + 4 };

    pub fn instruction(opcode: Opcode, site: SiteId) -> Label {
        Label { site, name: opcode as u16 }
    }

    pub fn function(has_threads: bool, site: SiteId) -> Label {
        Label { site, name: Label::OTHERS + u16::from(has_threads) }
    }
}

impl Default for Label {
    fn default() -> Label {
        Label::BLOCK_START
    }
}

/// Numbers the events, and passes them on to the launch's sink.
#[derive(Resource)]
pub(crate) struct Journal {
    sink: Option<SharedSink>,
    events: Vec<Event>,
    touches: Vec<Touch>,
    next: EventId,
    pipes: u32,
    /// Stamped signals, whose events stay in reach for as long as anything else holds them.
    stamped: Vec<Signal>,
    /// The first event after the last sweep, and that at which the next is due.
    swept: EventId,
    next_sweep: EventId,
}

impl Journal {
    pub fn new(plan: &Plan) -> Journal {
        let journal = Journal {
            sink: plan.options.sink.clone(),
            events: Vec::with_capacity(BATCH),
            touches: Vec::new(),
            next: 0,
            pipes: plan.pipes.len() as u32,
            stamped: Vec::new(),
            swept: 0,
            next_sweep: EVENTS_PER_SWEEP,
        };
        journal.tell(|sink| sink.stage(&stage(plan)));
        journal
    }

    #[inline(always)]
    pub(super) fn add(&mut self, event: Event) -> EventId {
        if self.events.len() == BATCH {
            self.flush();
        }
        self.events.push(event);
        self.next += 1;
        self.next - 1
    }

    /// Says how much the last event does, and what it touches. The blocks are still pipes of its slot.
    #[inline]
    pub(super) fn annotate(&mut self, note: &mut Note) {
        let Some(last) = self.events.last_mut() else { return };
        last.amounts = note.amounts;
        if !note.touches.is_empty() {
            let (event, first_track) = (self.next - 1, last.track - last.track % self.pipes);
            let placed = |it: Touch| Touch { event, owner: first_track + it.owner, ..it };
            self.touches.extend(note.touches.drain(..).map(placed));
        }
    }

    #[inline]
    pub(super) fn keep(&mut self, stamped: Signal) {
        // Most are waited for at once, and are freed best while the host still has them in its cache.
        while self.stamped.pop_if(|last| !last.is_shared()).is_some() {}
        self.stamped.push(stamped);
    }

    /// The events that stamped signals which something still holds.
    pub(super) fn live_signals(&mut self) -> impl Iterator<Item = EventId> {
        self.stamped.retain(Signal::is_shared);
        self.stamped.iter().map(|signal| signal.source().0)
    }

    #[inline]
    pub(super) fn is_due_for_sweep(&self) -> bool {
        self.next >= self.next_sweep
    }

    pub(super) fn keep_only(&mut self, live: &[EventId]) {
        self.flush();
        self.tell(|sink| sink.keep_only(live));
        self.swept = self.next;
        self.next_sweep = self.next + EVENTS_PER_SWEEP.max(8 * live.len() as u64);
    }

    pub(super) fn next_event(&self) -> EventId {
        self.next
    }

    /// Begins a stretch of events that may repeat, and returns the first.
    pub(super) fn mark(&mut self) -> EventId {
        self.flush();
        self.tell(|sink| sink.mark());
        self.next_sweep = self.next_sweep.max(self.swept + EVENTS_PER_LAP);
        self.next
    }

    /// Repeats the stretch since the mark, which has so many `events`.
    pub(super) fn repeat(&mut self, repeat: &Repeat<'_>, events: u64) {
        self.flush();
        self.tell(|sink| sink.repeat(repeat));
        self.next += repeat.times * events;
    }

    pub fn flush(&mut self) {
        self.tell(|sink| sink.events(&self.events, &self.touches));
        self.events.clear();
        self.touches.clear();
    }

    fn tell(&self, news: impl FnOnce(&mut dyn Sink)) {
        if let Some(mut sink) = self.sink.as_ref().and_then(|sink| sink.lock().ok()) {
            news(&mut *sink);
        }
    }
}

fn stage(plan: &Plan) -> Stage {
    // A block with several kinds of core takes a whole group.
    let is_mixed = plan.cores.iter().any(|core| core.kind != plan.cores[0].kind);
    let mut tracks = Vec::with_capacity(plan.slots() * plan.pipes.len());
    for slot in 0..plan.slots() {
        tracks.extend(plan.pipes.iter().map(|pipe| {
            let per_group = plan.chip.cores[&pipe.kind].per_group.into();
            let per_slot = if is_mixed { per_group } else { plan.cores.len() };
            Track::new(pipe.kind, slot * per_slot + usize::from(pipe.sub), pipe.id)
        }));
    }
    let mnemonics = Opcode::ALL.iter().map(|opcode| opcode.schema().mnemonic);
    let buffers =
        plan.regions.buffers.iter().zip(&plan.program.buffers).map(|(at, buffer)| Extent {
            name: at.name.clone(),
            space: at.space,
            start: if at.space.is_partitioned() { at.start % PARTITION_PITCH } else { at.start },
            bytes: at.bytes,
            site: buffer.site,
        });
    let tensors = plan.regions.tensors.iter().zip(&plan.program.tensors);
    let tensors =
        tensors.map(|(at, tensor)| (tensor.role.is_callers().then(|| at.name.clone()), at.bytes));
    Stage {
        tracks,
        tensors: tensors.collect(),
        names: mnemonics.chain(OTHER_NAMES).map(str::to_owned).collect(),
        sites: plan.program.sites.clone(),
        expressions: plan.program.expressions.clone(),
        buffers: buffers.collect(),
    }
}
