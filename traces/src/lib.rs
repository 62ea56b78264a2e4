//! Results of runs, and the forms in which people read them.
//!
//! A [`Run`] is the result of one launch. [`to_json`] and [`from_json`] keep a list of them in a
//! versioned file, and a [`Printer`] writes one for a terminal or as a page. An [`Analyzer`] turns a
//! launch's events into its [`Analysis`], and can keep them as a [`Timeline`].

mod analysis;
mod diagnostic;
mod diff;
mod json;
pub mod profilers;
mod report;
mod run;
mod source;
mod summary;
mod timeline;
mod totals;
mod transcript;
mod values;
mod verdict;

pub use analysis::{
    Advice, Analysis, Analyzer, CoreStats, Language, LineStats, PathPart, Rate, Uncertainty,
};
pub use diagnostic::{Printer, printable};
pub use diff::{Pair, pair_runs};
pub use json::{ResultsError, from_json, to_json, to_json_with_totals};
pub use run::{BufferStats, MemoryStats, PipeStats, Run};
pub use source::{Progress, open_text};
pub use summary::{format_bytes, format_count};
pub use timeline::{Stretch, Timeline, write_program_trace, write_trace};
pub use totals::{OperatorCall, Step, Timed, Total, steps, totals};
pub use transcript::Transcript;
pub use values::{LineLoss, Why, WhyStep, format_value, json_value};
pub use verdict::Verdict;

#[cfg(test)]
mod tests;
