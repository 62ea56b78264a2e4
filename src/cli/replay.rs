//! `tiletime replay`.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tiletime_isa::recording::{Head, Recording};

use super::progress::Bar;
use super::{Exit, checks, colour, print, print_error, results};
use crate::recording::is_recording;
use crate::vendor::{self, Contents, Source};
use crate::{Chip, Error, Options, Printer, Recordings, Run, Status};

#[derive(clap::Args)]
#[group(id = "replay")]
pub(super) struct Arguments {
    /// A recording (.tile), a Trainium trace (.ntff), or another file or folder from a vendor's simulator or profiler
    path: PathBuf,
    /// A built-in chip or a model file [default: the one that was recorded]
    #[arg(long)]
    chip: Option<String>,
    /// Predict a vendor trace's times without looking at them, and show both
    #[arg(long)]
    retime: bool,
    /// Use at most N threads. A replay computes no values, and needs only one
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    #[command(flatten)]
    checks: checks::Arguments,
    #[command(flatten)]
    results: results::Arguments,
}

impl Arguments {
    pub fn execute(&self) -> Result<Exit, Error> {
        crate::files::keep_apart(&self.path, self.results.paths())?;
        let chip = self.chip.as_deref().map(Chip::load).transpose()?;
        let name = self.path.to_string_lossy();
        if name.ends_with(".tile") || name.ends_with(".tile.gz") || is_recording(&self.path) {
            return recording(&self.path, chip.as_ref(), self.checks.options(), &self.results);
        }
        let sources = vendor::find(&self.path)?;
        let (files, mut options) = (self.results.open()?, self.checks.options());
        files.attach(&mut options);
        let runs = sources.iter().map(|source| self.vendor(source, chip.as_ref(), &options));
        let runs = runs.collect::<Result<Vec<Run>, Error>>()?;
        files.write(&runs).map(|()| results::exit_status(&runs))
    }

    fn vendor(
        &self,
        source: &Source,
        chip: Option<&Chip>,
        options: &Options,
    ) -> Result<Run, Error> {
        let contents =
            source.read(chip.map(|chip| chip.clock_mhz), &Bar::new(source.bytes()).progress())?;
        let chip = &chip.cloned().map_or_else(|| Chip::load(contents.default_chip()), Ok)?;
        if chip.neuron.is_some() != matches!(contents, Contents::Neuron(_)) {
            let (file, own) = (self.path.display(), contents.default_chip());
            return Err(Error::Argument(format!(
                "{file} is from a chip like {own}, not {}",
                chip.name
            )));
        }
        let refusal = |lack: &str| {
            Error::Argument(format!("{} {lack}, so it cannot be timed again", self.path.display()))
        };
        let (run, tables) = match &contents {
            Contents::Trace(trace) if self.retime => {
                let run = vendor::retimed(trace, chip, options)?;
                let tables = run.comparison.as_ref().map(ToString::to_string);
                (run, tables.unwrap_or_default())
            }
            Contents::Profile(_) if self.retime => {
                return Err(refusal("holds sums rather than a stream of instructions"));
            }
            Contents::Neuron(_) if self.retime => {
                return Err(refusal("does not describe its transfers"));
            }
            Contents::Profile(profile) => {
                (vendor::summarised(profile, chip, options), profile.to_string())
            }
            _ => (vendor::measured(&contents, chip, options), String::new()),
        };
        print(&(Printer::new(colour()).summary(&run) + &tables));
        run.notes.iter().for_each(|note| print_error(&format!("warning: {note}")));
        Ok(run)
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
    let mut replay = |recording, is_cut: bool| {
        let recording: Arc<Recording> = Arc::new(recording);
        let chip = chip.cloned().map_or_else(|| recorded_chip(&recording.head), Ok)?;
        let mut run = crate::replay(recording.clone(), &chip, &options)?;
        if is_cut && run.cycles.is_none() {
            // The faults before the cut are real. That the launch cannot go on is the file's fault.
            if run.errors().next().is_some() {
                (run.status, run.unsupported) = (Status::Fault, None);
                bar.aside(|| show(&run, &recording.head));
                runs.push(run);
            }
            let (file, kernel) = (path.display(), &recording.head.program.name);
            return Err(Error::Malformed(format!("{file} breaks off in a launch of `{kernel}`")));
        }
        bar.aside(|| show(&run, &recording.head));
        runs.push(run);
        Ok(())
    };
    let replayed = std::iter::from_fn(|| Some((recordings.next()?, recordings.is_cut())))
        .try_for_each(|(recording, is_cut)| replay(recording?, is_cut));
    drop(bar);
    if recordings.is_cut() && replayed.is_ok() {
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
