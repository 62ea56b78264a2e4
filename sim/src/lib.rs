//! The simulated world: values, checks and time.
//!
//! Cores, pipes, memories and sync objects are entities. Two schedules of systems take turns on them:
//!
//! - *Execution* runs the blocks in a canonical order that ignores time, moving real bytes and
//!   holding each access to the checks. It leaves a stream of steps for each pipe.
//! - *Timing* consumes those streams.
//!
//! So values and findings never depend on a latency figure, and timing needs no data.

mod checks;
mod clock;
mod code;
mod dataflow;
mod execute;
mod launch;
mod memory;
mod plan;
mod port;
mod regions;
mod timing;
mod values;
mod vector;
mod world;

use bevy_ecs::prelude::World;
pub use launch::{Bytes, Inputs, LaunchError, Options, Storage, TensorView};
use tiletime_isa::{Code, Outcome, Program, Severity, Status};
use tiletime_models::{Chip, Ticks};

use crate::checks::Log;
use crate::execute::{Phase, Residents};
use crate::plan::Plan;
use crate::timing::Agenda;

/// Launches a verified program, and leaves its writes in the storages of `inputs`.
///
/// A fault of the kernel is no error here: it is in the outcome.
pub fn simulate(
    program: &Program,
    chip: &Chip,
    inputs: &mut Inputs,
    options: &Options,
) -> Result<Outcome, LaunchError> {
    let given = inputs.storages.len();
    let result = Plan::new(program, chip, inputs, options).and_then(|plan| {
        let mut world = world::spawn(plan, std::mem::take(&mut inputs.storages));
        let phase = run(&mut world);
        let plan = world.remove_resource::<Plan>().expect("the world keeps its plan");
        inputs.storages = world::take_storages(&mut world, &plan);
        if phase == Phase::Cancelled {
            Err(LaunchError::Cancelled)
        } else {
            Ok(outcome(&mut world, &plan, phase))
        }
    });
    inputs.storages.truncate(given);
    result
}

fn run(world: &mut World) -> Phase {
    let (mut execution, mut timing) = (execute::schedule(), timing::schedule());
    loop {
        execution.run(world);
        let phase = world.resource::<Residents>().phase;
        if matches!(phase, Phase::Running | Phase::Finished) {
            world.resource_mut::<Agenda>().resume();
            while world.resource::<Agenda>().can_advance() {
                timing.run(world);
            }
        }
        if phase != Phase::Running {
            return phase;
        }
    }
}

fn outcome(world: &mut World, plan: &Plan, phase: Phase) -> Outcome {
    let log = world.remove_resource::<Log>().unwrap_or_default();
    let mut findings = plan.program.findings.clone();
    findings.extend(checks::overflows(plan));
    findings.extend(log.findings);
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
    let end = world.resource::<Agenda>().end(plan.blocks).filter(|_| phase == Phase::Finished);
    Outcome {
        status,
        cycles: end.map(Ticks::whole_cycles),
        blocks: plan.blocks.into(),
        instructions: log.instructions,
        pipes: world::pipe_use(world, plan),
        memories: world::memory_use(world, plan),
        findings,
        printed: log.printed,
        unsupported: log.unsupported,
    }
}
