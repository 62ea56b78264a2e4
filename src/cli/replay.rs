//! `tiletime replay`.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tiletime_isa::recording::Head;

use super::progress::Bar;
use super::{Exit, checks, colour, print, print_error, results};
use crate::{Chip, Error, Options, Printer, Recordings, Run};

#[derive(clap::Args)]
#[group(id = "replay")]
pub(super) struct Arguments {
    /// A recording (.tile), or a file or folder from the vendor's simulator or profiler
    path: PathBuf,
    /// A built-in chip or a model file [default: the one that was recorded]
    #[arg(long)]
    chip: Option<String>,
    /// Predict a vendor trace's times without looking at them, and show both
    #[arg(long)]
    retime: bool,
    /// Use at most N worker threads; results never depend on it
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    #[command(flatten)]
    checks: checks::Arguments,
    #[command(flatten)]
    results: results::Arguments,
}

impl Arguments {
    pub fn execute(&self) -> Result<Exit, Error> {
        let chip = self.chip.as_deref().map(Chip::load).transpose()?;
        recording(&self.path, chip.as_ref(), self.checks.options(), &self.results)
    }
}

/// Replays every launch of a recording.
pub(super) fn recording(
    path: &Path,
    chip: Option<&Chip>,
    mut options: Options,
    results: &results::Arguments,
) -> Result<Exit, Error> {
    if options.needless_sync {
        return Err(Error::Argument("--needless-sync needs a program, not a recording".into()));
    }
    let files = results.open()?;
    files.attach(&mut options);
    let bar = Bar::new(path.metadata().map_or(0, |file| file.len()));
    let (mut recordings, mut runs) = (Recordings::open(path, &bar.progress())?, Vec::new());
    let replayed = recordings.by_ref().try_for_each(|recording| {
        let recording = Arc::new(recording?);
        let chip = chip.cloned().map_or_else(|| recorded_chip(&recording.head), Ok)?;
        let run = crate::replay(recording.clone(), &chip, &options)?;
        bar.aside(|| show(&run, &recording.head));
        runs.push(run);
        Ok::<(), Error>(())
    });
    drop(bar);
    if recordings.is_cut() {
        print_error(&format!("warning: {} breaks off; what it holds was replayed", path.display()));
    }
    if runs.is_empty() {
        return replayed.and(Err(Error::Malformed(format!("{} is empty", path.display()))));
    }
    files.write(&runs)?;
    replayed.map(|()| results::exit_status(&runs))
}

fn recorded_chip(head: &Head) -> Result<Chip, Error> {
    let name = Chip::names().find(|name| *name == head.chip).ok_or_else(|| {
        let cause = format!("this was recorded on `{}`, which is not built in", head.chip);
        Error::Argument(format!("{cause}; give its model file with --chip"))
    })?;
    Ok(Chip::load(name)?)
}

fn show(run: &Run, head: &Head) {
    print(&Printer::new(colour()).summary(run));
    if run.model != head.model || run.version != head.version {
        let Head { chip, model, version, .. } = head;
        let (recorded, used) = (format!("{chip} (model {model}, tiletime {version})"), &run.model);
        print_error(&format!("note: recorded on {recorded}; replayed with model {used}"));
    }
}
