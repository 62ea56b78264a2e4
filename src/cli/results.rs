//! What becomes of runs: files, and the exit status.

use std::path::PathBuf;

use super::Exit;
use crate::files::Output;
use crate::{Error, Run, Status};

/// The options that ask for files of results.
#[derive(clap::Args)]
#[command(next_help_heading = "Results")]
#[group(id = "results")]
pub(super) struct Arguments {
    /// Write every launch's results as JSON
    #[arg(long, value_name = "OUT")]
    json: Option<PathBuf>,
}

/// The files that were asked for.
pub(super) struct Files {
    json: Option<Output>,
}

impl Arguments {
    /// Checks that each file can be written, before any work is done.
    pub fn open(&self) -> Result<Files, Error> {
        Ok(Files { json: self.json.as_deref().map(Output::new).transpose()? })
    }
}

impl Files {
    pub fn write(&self, runs: &[Run]) -> Result<(), Error> {
        let Some(json) = &self.json else { return Ok(()) };
        json.write(|to| to.write_all(crate::to_json(runs).as_bytes()))
    }
}

/// The exit status that runs call for. A fault outranks what is not modelled.
pub(super) fn exit_status(runs: &[Run]) -> Exit {
    if runs.iter().any(|run| run.errors().next().is_some()) {
        Exit::Fault
    } else if runs.iter().any(|run| run.status == Status::Unsupported) {
        Exit::Unsupported
    } else {
        Exit::Success
    }
}
