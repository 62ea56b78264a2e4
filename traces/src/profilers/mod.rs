//! Traces and profiles from Huawei's and AWS's tools. `docs/reference/replay.md` is the manual.
//!
//! [`find`] says what a path holds, and [`Source::read`] reads it. AWS's files give a
//! [`NeuronProfile`]; the other modules here are Ascend's. A [`Trace`] keeps each core's code
//! apart from its times: [`Trace::events`] tells the times, and [`Trace::recording`] is made from the
//! code alone.

mod code;
mod compare;
mod decode;
mod events;
mod find;
mod json;
mod log;
mod neuron;
mod operands;
mod order;
mod profile;
mod table;
mod tape;
#[cfg(test)]
mod tests;
mod trace;

use std::path::{Path, PathBuf};

pub use compare::{Comparison, Row, Tally};
pub use find::{Contents, Source, find};
pub use neuron::NeuronProfile;
pub use profile::Profile;
pub use trace::Trace;

/// Why a file gives no trace or profile.
#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", path.display())]
pub struct VendorError {
    /// The file or folder.
    pub path: PathBuf,
    /// What is wrong with it.
    pub cause: String,
}

impl VendorError {
    fn new(path: &Path, cause: impl ToString) -> VendorError {
        VendorError { path: path.to_owned(), cause: cause.to_string() }
    }
}

/// The chips that are assumed for the two dialects.
fn default_chip(is_950: bool) -> &'static str {
    if is_950 { "ascend950pr" } else { "ascend910b1" }
}
