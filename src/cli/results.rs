//! What becomes of runs: files, and the exit status.

use std::path::PathBuf;

use super::Exit;
use crate::files::Output;
use crate::{Error, Options, Recorder, Run, Status};

/// The options that ask for files of results.
#[derive(clap::Args)]
#[command(next_help_heading = "Results")]
#[group(id = "results")]
pub(super) struct Arguments {
    /// Write every launch's results as JSON
    #[arg(long, value_name = "OUT")]
    json: Option<PathBuf>,
    /// Write what each core executes, for `replay`; compressed if OUT ends in .gz
    #[arg(long, value_name = "OUT.tile")]
    record: Option<PathBuf>,
}

/// The files that were asked for.
pub(super) struct Files {
    json: Option<Output>,
    recorder: Option<Recorder>,
}

impl Arguments {
    /// Checks that each file can be written, before any work is done.
    pub fn open(&self) -> Result<Files, Error> {
        Ok(Files {
            json: self.json.as_deref().map(Output::new).transpose()?,
            recorder: self.record.as_ref().map(Recorder::create).transpose()?,
        })
    }
}

impl Files {
    /// Has the launches that are run with `options` feed the files.
    pub fn attach(&self, options: &mut Options) {
        self.recorder.iter().for_each(|recorder| recorder.attach(options));
    }

    pub fn write(self, runs: &[Run]) -> Result<(), Error> {
        if let Some(json) = &self.json {
            json.write(|to| to.write_all(crate::to_json(runs).as_bytes()))?;
        }
        if self.recorder.map(Recorder::finish).transpose()? == Some(0) {
            super::print_error("note: no launch was recorded");
        }
        Ok(())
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
