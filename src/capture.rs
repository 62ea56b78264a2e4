//! What is kept of launches beyond their results, and of which launches.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tiletime_isa::limits::TIMELINE_EVENTS;
use tiletime_traces::{Analyzer, Timeline};

use crate::Run;

/// Which launches a [`Capture`] takes. The default is all.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Selection {
    /// Only those of the kernel with this name.
    pub kernel: Option<String>,
    /// Only the one at this position among them, from 0.
    pub launch: Option<u64>,
}

/// Keeps the timelines of the launches whose [`Options`](crate::Options) share it.
#[derive(Debug, Default)]
pub struct Capture {
    selection: Selection,
    timelines: bool,
    /// The launches so far of the kernels that are selected.
    seen: AtomicU64,
    kept: Mutex<Vec<(Run, Arc<Timeline>)>>,
}

impl Capture {
    /// A capture that holds nothing yet. Without `timelines`, it only selects what is recorded.
    pub fn new(selection: Selection, timelines: bool) -> Capture {
        Capture { selection, timelines, ..Capture::default() }
    }

    /// Counts a launch that begins, and says whether it is selected.
    pub fn selects(&self, kernel: &str) -> bool {
        let Selection { kernel: name, launch } = &self.selection;
        name.as_ref().is_none_or(|name| name == kernel) && {
            let position = self.seen.fetch_add(1, Ordering::Relaxed);
            launch.is_none_or(|launch| launch == position)
        }
    }

    pub(crate) fn takes_all(&self) -> bool {
        self.selection == Selection::default()
    }

    /// The analyzer for a selected launch.
    pub fn analyzer(&self) -> Analyzer {
        if !self.timelines {
            return Analyzer::default();
        }
        Analyzer::with_timeline(self.room())
    }

    /// Whether it keeps timelines.
    pub fn keeps_timelines(&self) -> bool {
        self.timelines
    }

    /// How many more events it takes.
    fn room(&self) -> usize {
        let held: usize = self.kept().iter().map(|(_, timeline)| timeline.events.len()).sum();
        TIMELINE_EVENTS.saturating_sub(held)
    }

    /// Keeps a selected launch that has ended.
    pub fn keep(&self, run: &Run, mut timeline: Timeline) {
        timeline.truncate(self.room());
        self.kept().push((run.clone(), Arc::new(timeline)));
    }

    /// Replaces the results of a kept launch with `revised`, which has what only its caller knows.
    pub(crate) fn revise(&self, run: &Run, revised: &Run) {
        if let Some((known, _)) = self.kept().iter_mut().rev().find(|(known, _)| known == run) {
            known.clone_from(revised);
        }
    }

    /// The launches that it has kept, in order.
    pub fn launches(&self) -> Vec<(Run, Arc<Timeline>)> {
        self.kept().clone()
    }

    fn kept(&self) -> MutexGuard<'_, Vec<(Run, Arc<Timeline>)>> {
        self.kept.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
