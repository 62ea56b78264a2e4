//! What becomes of runs: files, and the exit status.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;

use tiletime_traces::{
    OperatorCall, Step, steps, to_json_with_totals, totals, write_program_trace,
};

use super::Exit;
use crate::files::Output;
use crate::{
    Capture, Error, Options, Printer, Recorder, Retiming, Run, Selection, Timeline, Verdict,
};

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
    /// Write a timeline that Perfetto opens
    #[arg(long, value_name = "OUT")]
    trace: Option<PathBuf>,
    /// Write one self-contained page
    #[arg(long, value_name = "OUT.html")]
    report: Option<PathBuf>,
    /// Keep only this kernel's launches in --trace, --record, --report, --why, --dump and --emit
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    /// Keep only launch N of those, counted from 0
    #[arg(long, value_name = "N")]
    launch: Option<u64>,
    /// When to time a launch again, to put a figure on advice
    #[arg(long, value_name = "WHEN", value_enum, default_value = "auto")]
    advice: Retiming,
}

/// The files that were asked for.
pub(super) struct Files {
    json: Option<Output>,
    recorder: Option<Recorder>,
    trace: Option<Output>,
    report: Option<Output>,
    capture: Arc<Capture>,
    advice: Retiming,
}

impl Arguments {
    /// The files that these options write.
    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.json, &self.record, &self.trace, &self.report].into_iter().flatten()
    }

    /// Checks that each file can be written, before any work is done.
    pub fn open(&self) -> Result<Files, Error> {
        let selection = Selection { kernel: self.kernel.clone(), launch: self.launch };
        let timelines = self.trace.is_some() || self.report.is_some();
        Ok(Files {
            trace: self.trace.as_deref().map(Output::new).transpose()?,
            report: self.report.as_deref().map(Output::new).transpose()?,
            capture: Arc::new(Capture::new(selection, timelines)),
            advice: self.advice,
            json: self.json.as_deref().map(Output::new).transpose()?,
            recorder: self.record.as_ref().map(Recorder::create).transpose()?,
        })
    }
}

impl Files {
    /// Has the launches that are run with `options` feed the files.
    pub fn attach(&self, options: &mut Options) {
        self.recorder.iter().for_each(|recorder| recorder.attach(options));
        (options.capture, options.advice) = (Some(self.capture.clone()), self.advice);
    }

    pub fn write(self, runs: &[Run]) -> Result<(), Error> {
        self.write_program(runs, &[])
    }

    /// Writes the files of a program that made `runs`, and between them `calls` of operators.
    pub fn write_program(self, runs: &[Run], calls: &[OperatorCall]) -> Result<(), Error> {
        let steps = steps(runs, calls);
        if let Some(json) = &self.json {
            json.write(|to| to.write_all(to_json_with_totals(runs, &totals(&steps)).as_bytes()))?;
        }
        if self.recorder.map(Recorder::finish).transpose()? == Some(0) {
            super::print_error("note: no launch was recorded");
        }
        let kept = self.capture.launches();
        let kept: Vec<(&Run, &Timeline)> =
            kept.iter().map(|(run, timeline)| (run, &**timeline)).collect();
        // A selection leaves the rest of the program out.
        let steps = if self.capture.takes_all() { &steps[..] } else { &[] };
        let is_empty = kept.is_empty() && steps.iter().all(|step| step.launch.is_some());
        if is_empty && (self.trace.is_some() || self.report.is_some()) {
            let which =
                if self.capture.takes_all() { "" } else { " that --kernel and --launch select" };
            super::print_error(&format!("note: no launch{which} reached the simulator"));
        }
        if kept.iter().any(|(_, timeline)| timeline.left_out > 0) {
            super::print_error("warning: the timeline is too long, and its end is left out");
        }
        if let Some(trace) = self.trace.as_ref().filter(|_| !is_empty) {
            let steps = pointing_into(kept.iter().map(|(run, _)| *run), steps, runs);
            trace.write(|to| write_program_trace(to, &kept, &steps))?;
        }
        let Some(report) = &self.report else { return Ok(()) };
        let mut pages: Vec<_> = kept.iter().map(|&(run, timeline)| (run, Some(timeline))).collect();
        // What has no events, such as a kernel that did not compile, still has something to show.
        let eventless = runs.iter().filter(|run| run.blocks == 0 && run.analysis.is_none());
        let eventless = eventless.filter(|&run| kept.iter().all(|(known, _)| *known != run));
        pages.extend(eventless.filter(|_| self.capture.takes_all()).map(|run| (run, None)));
        if pages.is_empty() && is_empty {
            return Ok(());
        }
        let steps = pointing_into(pages.iter().map(|(run, _)| *run), steps, runs);
        report.write(|to| Printer::new(false).program_report(to, &pages, &steps))
    }
}

/// `steps`, which name their launches by position in `runs`, naming them by position in `shown`
/// instead. A launch in `shown` that no step is gets a step at the end.
fn pointing_into<'a>(
    shown: impl Iterator<Item = &'a Run> + Clone,
    steps: &[Step<'a>],
    runs: &[Run],
) -> Vec<Step<'a>> {
    let mut left: VecDeque<_> = shown.clone().zip(Step::of_launches(shown)).collect();
    let mut pointing = Vec::new();
    for &step in steps {
        let is_it = |run: &Run| {
            let same = |it: &Run| {
                (&it.kernel, it.status, it.cycles) == (&run.kernel, run.status, run.cycles)
            };
            left.iter().position(|(it, _)| same(it))
        };
        let found = step.launch.and_then(|at| is_it(&runs[at])).and_then(|at| left.remove(at));
        pointing.push(found.map_or(Step { launch: None, ..step }, |(_, step)| step));
    }
    pointing.extend(left.into_iter().map(|(_, step)| step));
    pointing
}

/// The exit status that runs call for.
pub(super) fn exit_status(runs: &[Run]) -> Exit {
    Exit::of(runs, Verdict::Passed)
}
