//! The simulated world: values, checks and time.
//!
//! Cores, pipes, memories and sync objects are entities, in two worlds with a schedule each:
//!
//! - *Execution* runs the blocks in a canonical order that ignores time, moving real bytes and
//!   holding each access to the checks. It leaves a stream of steps for each pipe.
//! - *Timing* consumes those streams, a round behind.
//!
//! So values and findings never depend on a latency figure, and timing needs no data.

mod checks;
mod clock;
mod code;
mod dataflow;
mod endless;
mod execute;
mod guesses;
mod inspection;
mod launch;
mod memory;
mod needless;
mod plan;
mod port;
mod recorder;
mod regions;
mod threads;
mod timing;
mod values;
mod vector;
mod world;

use std::sync::Arc;

use bevy_ecs::prelude::World;
pub use inspection::{Dump, Inspection, Snapshot};
pub use launch::{Bytes, Inputs, LaunchError, Options, SharedWriter, Storage, TensorView, Watcher};
use tiletime_isa::{Code, Finding, Outcome, Program, Severity, Status, WhatIf};
use tiletime_models::{Chip, Ticks};

use crate::checks::Log;
use crate::execute::{Phase, Residents};
use crate::plan::{Plan, SharedPlan};
use crate::recorder::Recorder;
use crate::timing::{Handover, Streams, Timing};

/// A round with fewer steps is timed sooner than another thread would wake.
const STEPS_WORTH_A_THREAD: usize = 512;

/// Launches a verified program, and leaves its writes in the storages of `inputs`.
///
/// A fault of the kernel is no error here: it is in the outcome.
pub fn simulate(
    program: &Program,
    chip: &Chip,
    inputs: &mut Inputs,
    options: &Options,
) -> Result<Outcome, LaunchError> {
    options.inspection.iter().for_each(|inspection| inspection.begin_launch(program));
    let wants_advice = options.needless_sync || options.deny.contains(&Code::NeedlessSync);
    let advice =
        if wants_advice { needless::search(program, chip, inputs, options)? } else { vec![] };
    launch(program, chip, inputs, options, advice)
}

/// The cycles that a launch would take with a change, from a run without values or checks that leaves
/// `inputs` as they are. `None` if it does not finish, or if the kernel writes a tensor that steers it,
/// since an earlier launch on these inputs would then have changed its course.
pub fn retime(
    program: &Program,
    chip: &Chip,
    inputs: &mut Inputs,
    options: &Options,
    what_if: WhatIf,
) -> Option<u64> {
    let edited = (what_if == WhatIf::NoBankConflicts).then(|| chip.without_bank_conflicts());
    let options = Options { checks: false, what_if: Some(what_if), ..options.for_trial() };
    trial(program, edited.as_ref().unwrap_or(chip), inputs, &options).ok()?.cycles
}

/// A run whose only result is its outcome.
fn trial(
    program: &Program,
    chip: &Chip,
    inputs: &mut Inputs,
    options: &Options,
) -> Result<Outcome, LaunchError> {
    let unknown: Vec<bool> = inputs.storages.iter().map(|storage| storage.unknown).collect();
    let outcome = launch(program, chip, inputs, options, Vec::new());
    inputs.storages.iter_mut().zip(unknown).for_each(|(storage, was)| storage.unknown = was);
    outcome
}

/// One run. Its findings end with `advice`.
fn launch(
    program: &Program,
    chip: &Chip,
    inputs: &mut Inputs,
    options: &Options,
    advice: Vec<Finding>,
) -> Result<Outcome, LaunchError> {
    let given = inputs.storages.len();
    let result = Plan::new(program, chip, inputs, options).and_then(|plan| {
        if options.what_if.is_some() && plan.rewrites_what_steers() {
            return Err(LaunchError::Invalid("the kernel writes a tensor that steers it".into()));
        }
        // The lock keeps the launches of other threads out of the middle of this one's text.
        let mut writer = options.record.as_ref().and_then(|writer| writer.lock().ok());
        let recorder =
            writer.as_mut().and_then(|writer| Some(Recorder::new(writer.take()?, &plan)));
        let plan = SharedPlan(Arc::new(plan));
        let mut timing = Timing::new(plan.clone(), &inputs.storages);
        let mut world = world::spawn(plan.clone(), std::mem::take(&mut inputs.storages));
        world.resource_mut::<Log>().recorder = recorder;
        if let Some(recording) = inputs.recording.as_ref().filter(|_| options.checks) {
            world.resource_mut::<Log>().inherit(&recording.ending.inside);
        }
        let phase = run(&plan, &mut world, &mut timing);
        inputs.storages = world::take_storages(&mut world, &plan);
        let end = timing.finish(plan.blocks).filter(|_| phase == Phase::Finished);
        if let Some(writer) = &mut writer {
            **writer = world.resource_mut::<Log>().finish_recording(
                end,
                phase == Phase::Halted,
                options.warm,
            );
        }
        // A vector function that is cancelled halts.
        if phase == Phase::Cancelled || (phase == Phase::Halted && options.is_cancelled()) {
            Err(LaunchError::Cancelled)
        } else {
            Ok(outcome(&plan, (&mut world, &mut timing), (phase, end), advice))
        }
    });
    inputs.storages.truncate(given);
    result
}

fn run(plan: &Plan, world: &mut World, timing: &mut Timing) -> Phase {
    let (mut execution, mut handover) = (execute::schedule(), Handover::default());
    execution.run(world);
    loop {
        let (residents, log) = (world.resource::<Residents>(), world.resource::<Log>());
        if let Some(watcher) = &plan.options.watcher {
            watcher.progress(residents.ended().into(), plan.blocks.into(), log.instructions);
        }
        let phase = residents.phase;
        if !matches!(phase, Phase::Running | Phase::Finished) {
            return phase;
        }
        world.resource_mut::<Streams>().hand_over(&mut handover);
        if phase == Phase::Finished {
            timing.follow(&mut handover);
            return phase;
        }
        if handover.steps() >= STEPS_WORTH_A_THREAD
            && let Some(helpers) = plan.helpers()
        {
            helpers.in_place_scope(|scope| {
                scope.spawn(|_| timing.follow(&mut handover));
                execution.run(world);
            });
        } else {
            timing.follow(&mut handover);
            execution.run(world);
        }
    }
}

fn outcome(
    plan: &Plan,
    (world, timing): (&mut World, &mut Timing),
    (phase, end): (Phase, Option<Ticks>),
    advice: Vec<Finding>,
) -> Outcome {
    let mut log = world.remove_resource::<Log>().unwrap_or_default();
    world::check_outputs(world, plan, phase == Phase::Finished, &mut log);
    checks::unused_loads::judge(plan, &mut log);
    let mut findings = plan.program.findings.clone();
    findings.extend(checks::overflows(plan));
    findings.extend(log.take_findings().into_iter().chain(advice));
    // A kernel that its front end could not compile has no code, only the reason.
    let refused = log.instructions == 0
        && plan.program.findings.iter().any(|finding| finding.severity == Severity::Error);
    let finished = phase == Phase::Finished && !refused;
    // A launch that did not finish must still say why.
    let ends_launch = |finding: &Finding| !finished && finding.severity == Severity::Error;
    findings.retain(|finding| ends_launch(finding) || !plan.options.allow.contains(&finding.code));
    for finding in findings.iter_mut().filter(|finding| plan.options.deny.contains(&finding.code)) {
        finding.severity = Severity::Error;
    }
    let status = if log.unsupported.is_some() {
        Status::Unsupported
    } else if phase != Phase::Finished
        && findings.iter().any(|finding| finding.code == Code::Deadlock)
    {
        Status::Deadlock
    } else if findings.iter().any(|finding| finding.severity == Severity::Error) {
        Status::Fault
    } else {
        Status::Ok
    };
    Outcome {
        status,
        cycles: end.filter(|_| finished).map(Ticks::whole_cycles),
        blocks: plan.blocks.into(),
        warm: plan.options.warm,
        instructions: log.instructions,
        pipes: timing.pipe_use(plan),
        memories: world::memory_use(world, plan),
        findings,
        assumptions: plan.program.assumptions.clone(),
        printed: log.printed,
        unsupported: log.unsupported,
    }
}
