//! What a launch computes, and what is made of it.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use crate::{Capture, Question, Run};

/// What a launch computes, and what is made of it. The engine's options, such as `values` and
/// `checks`, are reached as fields of this.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// When to time a launch again, to put a figure on advice.
    pub advice: Retiming,
    /// Whether the frameworks' hooks search over compile-time parameters: those named, or else all.
    #[doc(hidden)]
    pub tune: Option<Vec<String>>,
    /// What that search found for this launch.
    #[doc(hidden)]
    pub tuned: Option<tiletime_traces::Advice>,
    /// Whether each launch of a script starts on a cold chip, whatever came before it.
    #[doc(hidden)]
    pub cold: bool,
    /// Keeps the timelines of the launches that it selects.
    #[doc(hidden)]
    pub capture: Option<Arc<Capture>>,
    /// An element to trace in each launch that has it, for [`Run::why`](crate::Run::why).
    pub why: Option<Arc<Question>>,
    /// Whether a long launch shows how far it has got on standard error, if that is a terminal.
    pub shows_progress: bool,
    engine: tiletime_sim::Options,
}

/// When a launch is timed again with each change that its analysis suggests.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Retiming {
    /// Never: advice quotes no gain
    #[default]
    Never,
    /// After a launch with values of at most 20,000 instructions
    Auto,
    /// After every launch
    Always,
}

impl Options {
    /// Changes a finished run, also in the capture that has kept it.
    pub(crate) fn revise(&self, run: Run, change: impl FnOnce(&mut Run)) -> Run {
        let mut revised = run.clone();
        change(&mut revised);
        self.capture.iter().for_each(|capture| capture.revise(&run, &revised));
        revised
    }

    /// Whether a launch of so many instructions is timed again.
    pub(crate) fn retimes(&self, instructions: u64) -> bool {
        match self.advice {
            Retiming::Never => false,
            Retiming::Auto => self.values && instructions <= 20_000,
            Retiming::Always => true,
        }
    }
}

impl Deref for Options {
    type Target = tiletime_sim::Options;

    fn deref(&self) -> &tiletime_sim::Options {
        &self.engine
    }
}

impl DerefMut for Options {
    fn deref_mut(&mut self) -> &mut tiletime_sim::Options {
        &mut self.engine
    }
}
