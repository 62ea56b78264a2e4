//! Every event of a launch, kept for a trace or a report.

mod lives;
mod perfetto;

pub use perfetto::{write_program_trace, write_trace};
use serde::{Deserialize, Serialize};
use tiletime_isa::Ticks;
use tiletime_isa::event::{Event, EventId, Role, Stage, Touch};

/// The events of one launch. [`Analyzer::with_timeline`](crate::Analyzer::with_timeline) keeps one.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Timeline {
    /// What the events refer to.
    pub stage: Stage,
    /// The events, each at its id.
    pub events: Vec<Event>,
    /// What they touched.
    pub touches: Vec<Touch>,
    /// The events that came after the limit, and are left out.
    pub left_out: u64,
    /// The clock whose cycles the times count.
    pub clock_mhz: f64,
    limit: usize,
}

/// The time that the critical path spends in one event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stretch {
    /// The event.
    pub event: EventId,
    /// When the path enters it.
    pub from: Ticks,
    /// When the path leaves it.
    pub to: Ticks,
}

impl Timeline {
    pub(crate) fn new(limit: usize) -> Timeline {
        Timeline { limit, ..Timeline::default() }
    }

    pub(crate) fn extend(&mut self, events: &[Event], touches: &[Touch]) {
        let fitting = events.len().min(self.limit - self.events.len());
        self.events.extend(&events[..fitting]);
        self.left_out += (events.len() - fitting) as u64;
        let known = self.events.len() as EventId;
        self.touches.extend(touches.iter().filter(|touch| touch.event < known));
    }

    pub(crate) fn finish(self, stage: Stage, clock_mhz: f64) -> Timeline {
        Timeline { stage, clock_mhz, ..self }
    }

    /// Leaves out the events after the first `limit`.
    pub fn truncate(&mut self, limit: usize) {
        self.left_out += self.events.len().saturating_sub(limit) as u64;
        self.events.truncate(limit);
        self.touches.retain(|touch| touch.event < limit as EventId);
    }

    /// When the last event is done.
    pub fn end(&self) -> Ticks {
        self.events.iter().map(|event| event.done).max().unwrap_or_default()
    }

    /// The critical path, in order of time. It is empty if events were left out.
    pub fn critical_path(&self) -> Vec<Stretch> {
        let end = self.end();
        let mut next = self.events.iter().position(|event| event.done == end);
        let mut path = Vec::new();
        while let Some(at) = next.filter(|_| self.left_out == 0) {
            let event = &self.events[at];
            let after = event.after.filter(|after| after.event < at as EventId);
            let from = after.map_or(Ticks::ZERO, |after| after.time.min(event.done));
            path.push(Stretch { event: at as EventId, from, to: end });
            next = after.map(|after| after.event as usize);
        }
        path.reverse();
        for at in 1..path.len() {
            path[at].from = path[at].from.max(path[at - 1].from);
            path[at - 1].to = path[at].from;
        }
        path.retain(|stretch| stretch.to > stretch.from);
        path
    }

    /// The time for which each event is drawn. Those of a track do not overlap: work lasts until the
    /// pipe has nothing unfinished or more work starts, and a wait shows only where nothing works.
    pub(crate) fn spans(&self) -> Vec<(Ticks, Ticks)> {
        let mut spans: Vec<(Ticks, Ticks)> = Vec::with_capacity(self.events.len());
        let mut tracks = vec![(Ticks::ZERO, Ticks::ZERO, None::<usize>); self.stage.tracks.len()];
        for (at, event) in self.events.iter().enumerate() {
            let (covered, waited, last_work) = &mut tracks[event.track as usize];
            let span = match event.role {
                Role::Set => (event.end, event.end),
                Role::Work if event.done == event.start => (event.start, event.start),
                Role::Work => {
                    if let Some(last) = last_work.replace(at) {
                        spans[last].1 = spans[last].1.min(event.start).max(spans[last].0);
                    }
                    (event.start.max(*waited), event.done.max(*covered))
                }
                _ if event.end <= *covered => (event.end, event.end),
                _ => {
                    *waited = event.end;
                    (event.start.max(*covered), event.end)
                }
            };
            spans.push(span);
            if event.role != Role::Set {
                *covered = event.done.max(*covered);
            }
        }
        spans
    }
}
