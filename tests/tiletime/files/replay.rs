//! Every kernel of the file tests is also recorded, and its replay held to the run.

use std::path::Path;
use std::sync::Arc;

use tiletime::{Chip, Code, Launch, Options, Progress, Recorder, Recordings, Run};

use super::{Checked, same};

/// Runs a launch, and checks its recording.
pub fn run_and_replay(launch: &mut Launch, chip: &Chip) -> Checked<Run> {
    let folder = tempfile::tempdir()?;
    let paths = ["first.tile", "second.tile"].map(|name| folder.path().join(name));
    let run = recorded(&paths[0], |options| launch.run(chip, options))?;
    let read = |path| Recordings::open(path, &Progress::default())?.collect::<Result<Vec<_>, _>>();
    let recording = Arc::new(read(&paths[0])?.remove(0));
    let again = recorded(&paths[1], |options| tiletime::replay(recording.clone(), chip, options))?;

    same("the replay's cycles", &(again.cycles, again.recorded_cycles), &(run.cycles, run.cycles))?;
    same("the replay's pipes", &again.pipes, &run.pipes)?;
    same("the replay's instructions", &again.instructions, &run.instructions)?;
    same("what the replay does not model", &again.unsupported, &run.unsupported)?;
    // A replay has no values, so it relies on less.
    let stated = &recording.head.program.assumptions;
    same(
        "the replay's first assumptions",
        &again.assumptions.get(..stated.len()),
        &run.assumptions.get(..stated.len()),
    )?;
    same("the replay's findings", &by_address(&again), &by_address(&run))?;
    if run.cycles.is_some() {
        same("the replay's recording", &read(&paths[1])?[0], &*recording)?;
    }
    Ok(run)
}

fn recorded(
    path: &Path,
    run: impl FnOnce(&Options) -> Result<Run, tiletime::Error>,
) -> Checked<Run> {
    let (recorder, mut options) = (Recorder::create(path)?, Options::default());
    recorder.attach(&mut options);
    let run = run(&options)?;
    same("launches recorded", &recorder.finish()?, &1)?;
    Ok(run)
}

/// The findings that need no values.
fn by_address(run: &Run) -> Vec<tiletime::Finding> {
    let mut findings = run.findings.clone();
    findings.retain(|found| found.code != Code::Uninit && !found.message.contains("gather reads"));
    findings
}
