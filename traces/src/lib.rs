//! Results of runs, and the forms in which people read them.
//!
//! A [`Run`] is the result of one launch. [`to_json`] and [`from_json`] keep a list of them in a
//! versioned file, and a [`Printer`] writes one for a terminal.

mod diagnostic;
mod json;
mod run;
mod source;
mod summary;

pub use diagnostic::{Printer, printable};
pub use json::{ResultsError, from_json, to_json};
pub use run::{BufferStats, MemoryStats, PipeStats, Run};
pub use source::{Progress, open_text};
pub use summary::{format_bytes, format_count};

#[cfg(test)]
mod tests;
