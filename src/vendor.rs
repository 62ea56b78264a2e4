//! Results from the vendor's traces and profiles.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use tiletime_isa::Outcome;
use tiletime_isa::recording::Recording;
use tiletime_sim::Inputs;
use tiletime_traces::Analyzer;
use tiletime_traces::profilers::Tally;
pub use tiletime_traces::profilers::{
    Comparison, Contents, NeuronProfile, Profile, Row, Source, Trace, VendorError, find,
};

use crate::{Capture, Chip, Error, Options, Run};

/// The times in any of the vendors' files, as the result of a launch. `chip` gives the clock.
pub fn measured(contents: &Contents, chip: &Chip, options: &Options) -> Run {
    match contents {
        Contents::Trace(trace) => recorded(trace, chip, options),
        Contents::Profile(profile) => summarised(profile, chip, options),
        Contents::Neuron(profile) => {
            let outcome = |analyzer: &mut Analyzer| profile.outcome(chip, analyzer);
            analysed(&profile.name, chip, options, outcome, |run| {
                let own_us = run.cycles.unwrap_or_default() as f64 / chip.clock_mhz;
                run.launch_us = (profile.time_us - own_us).max(0.0);
                (run.time_us, run.notes) = (Some(profile.time_us), profile.warnings.clone());
            })
        }
    }
}

/// A trace's recorded times as the result of a launch. `chip` gives the clock.
pub fn recorded(trace: &Trace, chip: &Chip, options: &Options) -> Run {
    let outcome = |analyzer: &mut Analyzer| {
        let mut tally = Tally::default();
        trace.events(&mut [&mut tally, analyzer]);
        trace.outcome(&tally)
    };
    analysed(&trace.name, chip, options, outcome, |run| run.notes.clone_from(&trace.warnings))
}

/// The run of recorded events, which `tell` gives to an analyzer. `complete` adds what only the file knows.
fn analysed(
    name: &str,
    chip: &Chip,
    options: &Options,
    tell: impl FnOnce(&mut Analyzer) -> Outcome,
    complete: impl FnOnce(&mut Run),
) -> Run {
    let started = Instant::now();
    let selected = options.capture.as_deref().filter(|capture| capture.selects(name));
    let mut analyzer = selected.map(Capture::analyzer).unwrap_or_default();
    let mut run = Run::new(name, chip, tell(&mut analyzer), started.elapsed());
    run.recorded_cycles = run.cycles;
    complete(&mut run);
    let timeline = analyzer.finish(&mut run, chip, None, &mut |_| None);
    selected.zip(timeline).into_iter().for_each(|(capture, timeline)| capture.keep(&run, timeline));
    run
}

/// What the model predicts for a trace's instructions, beside the recorded times, which it never sees.
///
/// The sanitizer is off, as a trace does not hold all that orders its accesses.
pub fn retimed(trace: &Trace, chip: &Chip, options: &Options) -> Result<Run, Error> {
    let mut options = options.clone();
    options.checks = false;
    let (run, comparison, assumptions) = match trace.recording(chip) {
        Ok((recording, assumptions)) => {
            let recording = Arc::new(recording);
            let run = crate::replay(recording.clone(), chip, &options)?;
            let comparison = run.cycles.map(|_| compare(trace, &recording, chip, &options));
            (run, comparison.transpose()?, assumptions)
        }
        Err(unsupported) => (Run::unsupported(&trace.name, chip, unsupported), None, Vec::new()),
    };
    Ok(options.revise(run, |run| {
        (run.recorded_cycles, run.instructions) = (Some(trace.cycles()), trace.instructions());
        (run.comparison, run.notes) = (comparison, [trace.warnings.clone(), assumptions].concat());
        // A trace may hold only some of a launch's cores, and has no source to change.
        run.analysis.iter_mut().for_each(|analysis| analysis.advice.clear());
    }))
}

fn compare(
    trace: &Trace,
    recording: &Arc<Recording>,
    chip: &Chip,
    options: &Options,
) -> Result<Comparison, Error> {
    let (mut recorded, predicted) = (Tally::default(), Arc::new(Mutex::new(Tally::default())));
    let mut summing = tiletime_sim::Options::default();
    (summing.checks, summing.cancel) = (false, options.cancel.clone());
    summing.sink = Some(predicted.clone());
    let mut inputs = Inputs::of_recording(recording.clone())?;
    tiletime_sim::simulate(&recording.head.program, chip, &mut inputs, &summing)?;
    trace.events(&mut [&mut recorded]);
    Ok(trace.compare(&recorded, &predicted.lock().unwrap_or_else(PoisonError::into_inner)))
}

/// A profile's sums as the result of a launch, so that they can be compared with one.
pub fn summarised(profile: &Profile, chip: &Chip, options: &Options) -> Run {
    let complete = |run: &mut Run| {
        (run.notes, run.opcodes) = (profile.warnings.clone(), profile.opcodes.clone());
        run.time_us = profile.time_us.or(run.time_us);
    };
    analysed(&profile.name, chip, options, |_| profile.outcome.clone(), complete)
}
