//! What goes into a launch, and why one may not start.

mod inspection;
mod lineage;
mod storage;

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

pub(crate) use inspection::Use;
pub use inspection::{Dump, Inspection, Miss, Snapshot};
pub use lineage::{Element, GlobalAccess, Lineage, Step, StepKind, Value};
pub use storage::{Bytes, Storage, Undefined};
pub use tiletime_isa::TensorView;

use tiletime_isa::event::SharedSink;
use tiletime_isa::recording::Recording;
use tiletime_isa::text::RecordingWriter;
use tiletime_isa::{Code, Warmth, WhatIf};

/// The arguments of a launch. The storages come back with the kernel's writes in them.
#[derive(Default)]
pub struct Inputs {
    /// The allocations.
    pub storages: Vec<Storage>,
    /// One entry for each of the program's tensors; `None` for those that the launch provides.
    pub tensors: Vec<Option<TensorView>>,
    /// The 64 bits of each of the program's scalar parameters.
    pub scalars: Vec<u64>,
    /// The number of blocks, in place of the program's own.
    pub blocks: Option<u64>,
    /// What the cores do, in place of the program's statements. See [`Inputs::of_recording`].
    pub recording: Option<Arc<Recording>>,
    /// What earlier launches have left.
    pub warmth: Warmth,
    /// If this is `Some`, a launch leaves here what it has used and L2 still holds, the oldest first.
    pub left_in_l2: Option<Vec<TensorView>>,
}

impl Inputs {
    /// What replays a recording when its head's program is launched: storages of zeros, and its tapes.
    pub fn of_recording(recording: Arc<Recording>) -> Result<Inputs, LaunchError> {
        let mut sizes = BTreeMap::new();
        for view in &recording.head.views {
            let size: &mut u64 = sizes.entry(view.storage).or_default();
            *size = view.offset.saturating_add(view.bytes).max(*size);
        }
        let renumbered = |view: &TensorView| {
            Some(TensorView { storage: sizes.range(..view.storage).count(), ..*view })
        };
        let zeros = |&size: &u64| {
            let cause =
                format!("the recording has a tensor of {size} bytes, which the host refuses");
            Storage::zeros(size).ok_or(LaunchError::Invalid(cause))
        };
        let storages = sizes.values().map(zeros).collect::<Result<_, _>>()?;
        let tensors = recording.head.views.iter().map(renumbered).collect();
        let Warmth { code, cached } = &recording.ending.warmth;
        let known = cached.iter().filter(|part| sizes.contains_key(&part.storage));
        let warmth = Warmth { code: *code, cached: known.filter_map(renumbered).collect() };
        Ok(Inputs { storages, tensors, warmth, recording: Some(recording), ..Inputs::default() })
    }
}

/// A recording that launches add to, one at a time. It is `None` once it is closed.
pub type SharedWriter = Arc<Mutex<Option<RecordingWriter>>>;

/// Something that follows a launch's progress.
pub trait Watcher: std::fmt::Debug + Send + Sync {
    /// So many of all its `blocks` have `ended`, and so many `instructions` have been issued.
    fn progress(&self, ended: u64, blocks: u64, instructions: u64);

    /// Offers, after each [`Self::progress`], a guess at the share of the launch that is done. It may go back.
    fn estimate(&self, _share: &dyn Fn() -> f64) {}
}

/// Says when a launch is to stop. Each of its threads asks often.
pub trait Interrupt: std::fmt::Debug + Send + Sync {
    /// Whether it is to stop. Once that holds, it must stay so.
    fn is_raised(&self) -> bool;
}

/// What a launch computes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// Whether to compute all values, rather than only those that control addresses and branches.
    pub values: bool,
    /// Whether to run the sanitizer. Faults that leave nothing to simulate are reported regardless.
    pub checks: bool,
    /// Codes that are not reported, unless such a fault ends the launch.
    pub allow: Vec<Code>,
    /// Codes whose warnings and advice count as errors.
    pub deny: Vec<Code>,
    /// Whether to look for barriers and flags that order nothing. Each one costs a further run.
    pub needless_sync: bool,
    /// Whether to report the first operation that makes a NaN or an infinity in defined lanes.
    pub trap_nan: bool,
    /// Whether to count, for each line, the results that overflow, fall to zero or absorb a term.
    pub numerics: bool,
    /// Whether the launch repeats one just before it, and so finds its code and tensors in L2.
    pub warm: bool,
    /// Keeps programs and buffers to be looked at.
    pub inspection: Option<Arc<Inspection>>,
    /// The most host threads to use; by default, one for each core. No result depends on it.
    pub threads: Option<NonZeroUsize>,
    /// Hears now and then how far the launch has got.
    pub watcher: Option<Arc<dyn Watcher>>,
    /// Stops the launch soon after another thread sets it.
    pub cancel: Option<Arc<AtomicBool>>,
    /// Stops it too, for a caller that has no other thread to decide that on.
    #[doc(hidden)]
    pub interrupt: Option<Arc<dyn Interrupt>>,
    /// Gets what each core executes.
    pub record: Option<SharedWriter>,
    /// Gets the launch's events.
    pub sink: Option<SharedSink>,
    pub(crate) what_if: Option<WhatIf>,
    /// Whether a tracer follows the launch, which then works on copies of what it writes.
    pub(crate) explains: bool,
}

impl Options {
    /// The options of a further run that only serves advice on this one.
    pub(crate) fn for_trial(&self) -> Options {
        let (threads, watcher, cancel) = (self.threads, self.watcher.clone(), self.cancel.clone());
        let interrupt = self.interrupt.clone();
        Options {
            values: false,
            warm: self.warm,
            threads,
            watcher,
            cancel,
            interrupt,
            ..Options::default()
        }
    }

    /// Whether a recording, a dump or a trace is made as the blocks run.
    pub(crate) fn is_watched(&self) -> bool {
        self.record.is_some() || self.inspection.is_some() || self.numerics || self.explains
    }

    pub(crate) fn is_cancelled(&self) -> bool {
        self.cancel.as_ref().is_some_and(|cancel| cancel.load(Ordering::Relaxed))
            || self.interrupt.as_ref().is_some_and(|interrupt| interrupt.is_raised())
    }
}

impl Default for Options {
    fn default() -> Options {
        Options {
            values: true,
            checks: true,
            allow: vec![],
            deny: vec![],
            needless_sync: false,
            trap_nan: false,
            numerics: false,
            warm: false,
            inspection: None,
            threads: None,
            watcher: None,
            cancel: None,
            interrupt: None,
            record: None,
            sink: None,
            what_if: None,
            explains: false,
        }
    }
}

/// Why a launch has no outcome.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LaunchError {
    /// The inputs do not fit the program, or go past a limit of the simulator.
    #[error("{0}")]
    Invalid(String),
    /// [`Options::cancel`] was set.
    #[error("the launch was cancelled")]
    Cancelled,
}
