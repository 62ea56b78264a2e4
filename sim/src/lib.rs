//! The simulated world: values, checks and time.
//!
//! A chip's cores, units, memories and sync objects are entities, in two worlds with a schedule each:
//!
//! - *Execution* runs the blocks in a canonical order that ignores time, moving real bytes and
//!   holding each access to the checks. It leaves a stream of steps for each pipe.
//! - *Timing* consumes those streams, on a thread of its own.
//!
//! So values and findings never depend on a latency figure, and timing needs no data.
//!
//! The modules are layers, and each imports only those before it: `launch`, `lanes`, `code`, `world`,
//! `plan`, `timing`, `observe`, `checks`, `scalar`, `execute`, and then the two families, `ascend` and
//! `neuron`. Only this file names a family.

mod ascend;
mod checks;
mod code;
mod execute;
mod lanes;
mod launch;
mod neuron;
mod observe;
mod plan;
mod scalar;
mod timing;
mod world;

pub use launch::{
    Bytes, Dump, Element, GlobalAccess, Inputs, Inspection, Interrupt, LaunchError, Lineage, Miss,
    Options, SharedWriter, Snapshot, Step, StepKind, Storage, TensorView, Undefined, Value,
    Watcher,
};
use observe::lineage::{self, Tracer};
pub use plan::PlanCache;
use tiletime_isa::{Code, Finding, Outcome, Program, WhatIf};
use tiletime_models::Chip;

/// Launches a verified program, and leaves its writes in the storages of `inputs`.
///
/// A fault of the kernel is no error here: it is in the outcome.
pub fn simulate(
    program: &Program,
    chip: &Chip,
    inputs: &mut Inputs,
    options: &Options,
) -> Result<Outcome, LaunchError> {
    simulate_again((program, &PlanCache::default()), chip, inputs, options)
}

/// The same for a program with what its earlier launches have worked out.
pub fn simulate_again(
    cached @ (program, _): (&Program, &PlanCache),
    chip: &Chip,
    inputs: &mut Inputs,
    options: &Options,
) -> Result<Outcome, LaunchError> {
    options.inspection.iter().for_each(|inspection| inspection.begin_launch(program));
    let wants_advice = options.needless_sync || options.deny.contains(&Code::NeedlessSync);
    let variant = |program: &Program| {
        trial((program, &PlanCache::default()), chip, inputs, &options.for_trial(), &mut None)
    };
    let advice = if wants_advice { observe::needless::search(program, variant)? } else { vec![] };
    let mut tracer = (options.numerics && options.values).then(|| Box::new(Tracer::numerics()));
    launch(cached, chip, inputs, options, advice, &mut tracer)
}

/// Where an element would get its value from in a launch, from runs that leave `inputs` as they are.
pub fn explain(
    program: &Program,
    chip: &Chip,
    inputs: &mut Inputs,
    options: &Options,
    element: Element,
) -> Result<Lineage, LaunchError> {
    let options = Options { values: true, explains: true, ..options.for_trial() };
    let cache = PlanCache::default();
    let run = |tracer: &mut _| trial((program, &cache), chip, inputs, &options, tracer).map(drop);
    lineage::explain(program, element, run)
}

/// The cycles that a launch would take with a change, from a run without values or checks that leaves
/// `inputs` as they are. `None` if it does not finish, or if the kernel writes a tensor that controls it,
/// since an earlier launch on these inputs would then have changed its course.
pub fn retime(
    program: (&Program, &PlanCache),
    chip: &Chip,
    inputs: &mut Inputs,
    options: &Options,
    what_if: WhatIf,
) -> Option<u64> {
    let edited = (what_if == WhatIf::NoBankConflicts).then(|| chip.without_bank_conflicts());
    let options = Options { checks: false, what_if: Some(what_if), ..options.for_trial() };
    trial(program, edited.as_ref().unwrap_or(chip), inputs, &options, &mut None).ok()?.cycles
}

/// A run whose only result is its outcome.
fn trial(
    program: (&Program, &PlanCache),
    chip: &Chip,
    inputs: &mut Inputs,
    options: &Options,
    tracer: &mut Option<Box<Tracer>>,
) -> Result<Outcome, LaunchError> {
    let states: Vec<_> =
        inputs.storages.iter().map(|it| (it.unknown, it.undefined.clone())).collect();
    let outcome = launch(program, chip, inputs, options, Vec::new(), tracer);
    inputs.storages.iter_mut().zip(states).for_each(|(it, was)| (it.unknown, it.undefined) = was);
    outcome
}

/// One run. Its findings end with `advice`.
fn launch(
    program: (&Program, &PlanCache),
    chip: &Chip,
    inputs: &mut Inputs,
    options: &Options,
    advice: Vec<Finding>,
    tracer: &mut Option<Box<Tracer>>,
) -> Result<Outcome, LaunchError> {
    let given = inputs.storages.len();
    let launch = match chip.neuron {
        Some(_) => execute::launch::<neuron::Neuron>,
        None => execute::launch::<ascend::Ascend>,
    };
    let result = launch(program, chip, inputs, options, advice, tracer);
    // The others were the launch's own workspaces.
    inputs.storages.truncate(given);
    result
}
