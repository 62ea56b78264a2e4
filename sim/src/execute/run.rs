//! One run from start to end: spawns its world, runs the rounds, and reads the results off the entities.

use std::sync::Arc;

use bevy_ecs::prelude::*;
use tiletime_isa::recording::Ending;
use tiletime_isa::{
    Assumption, Code, Finding, MemoryUse, Outcome, Program, Severity, Space, Status,
};
use tiletime_models::{Chip as Model, Ticks};

use super::block::Scratch;
use super::endless::Watch;
use super::parallel::Workers;
use super::{Family, Phase, Residents, build};
use crate::checks::uninit::report_outputs;
use crate::checks::{self, Log, Shadow};
use crate::launch::{Inputs, LaunchError, Options, Storage};
use crate::observe::lineage::Tracer;
use crate::observe::{Observers, Recorder};
use crate::plan::{Plan, PlanCache, SharedPlan};
use crate::timing::{Follower, Streams, Timing};
use crate::world::{Allocation, App, Chip, Contents, Memory};

/// Runs a program on a chip of the family `F`. Its findings end with `advice`, and it lends `tracer`
/// to its operations.
pub(crate) fn launch<F: Family>(
    program: (&Program, &PlanCache),
    model: &Model,
    inputs: &mut Inputs,
    options: &Options,
    advice: Vec<Finding>,
    tracer: &mut Option<Box<Tracer>>,
) -> Result<Outcome, LaunchError> {
    let mut app = App::new(build::<F>);
    let world = &mut app.world;
    let plan = SharedPlan(Arc::new(Plan::new::<F>(world, program, model, inputs, options)?));
    if options.what_if.is_some() && plan.rewrites_what_controls() {
        return Err(LaunchError::Invalid("the kernel writes a tensor that controls it".into()));
    }
    checks::reserve_shadows(&plan, &inputs.storages)?;
    // The lock keeps the launches of other threads out of the middle of this one's text.
    let mut writer = options.record.as_ref().and_then(|writer| writer.lock().ok());
    let recorder = writer.as_mut().and_then(|writer| Some(Recorder::new(writer.take()?, &plan)));
    let mut log = Log::default();
    if let Some(recording) = inputs.recording.as_ref().filter(|_| options.checks) {
        log.findings.inherit(&recording.ending.inside);
    }
    world.insert_resource(Follower::new(Timing::new::<F>(plan.clone(), inputs)));
    let allocations = spawn_shared::<F>(world, &plan, std::mem::take(&mut inputs.storages));
    world.insert_resource(Residents {
        vacant_slots: (0..plan.slots()).rev().collect(),
        ..Residents::default()
    });
    world.insert_resource(Observers { recorder, tracer: tracer.take(), ..Observers::default() });
    world.insert_resource(log);
    world.insert_resource(Streams::default());
    world.insert_resource(plan.clone());
    world.insert_resource(Scratch::<F::Scratch>::default());
    world.insert_resource(Workers::<F>(Vec::new()));
    world.insert_resource(Watch::default());

    while app.world.resource::<Residents>().phase == Phase::Running {
        app.update();
    }

    let world = &mut app.world;
    let (phase, mut log) = (world.resource::<Residents>().phase, take::<Log>(world));
    let mut timing = take::<Follower>(world).finish();
    let end = timing.finish(plan.blocks).filter(|_| phase == Phase::Finished);
    let recorder;
    Observers { recorder, tracer: *tracer, .. } = take(world);
    if let Some(writer) = &mut writer {
        let ending = Ending { warmth: inputs.warmth.clone(), ..ending(&plan, &log, phase, end) };
        **writer = recorder.map(|recorder| recorder.finish(&ending));
    }
    inputs.left_in_l2.iter_mut().for_each(|left| *left = timing.left_in_l2());
    inputs.storages = take_storages(world, &plan, &allocations, phase, &mut log);
    // A vector function that is cancelled halts, and timing stops short.
    if end.is_none() && options.is_cancelled() || phase == Phase::Cancelled {
        return Err(LaunchError::Cancelled);
    }
    debug_assert!(end.is_some() || phase != Phase::Finished, "timing is stuck");
    let (status, findings, finished) = verdict(&plan, &mut log, phase, advice);
    let mut assumptions = plan.program.assumptions.clone();
    for (message, site) in log.assumptions {
        Assumption::new(message, plan.program.site(site).cloned()).add_to(&mut assumptions);
    }
    let (pipes, memories) = (timing.pipe_use(&plan), memory_use(world, &plan));
    app.recycle();
    timing.app.recycle();
    Ok(Outcome {
        status,
        cycles: end.filter(|_| finished).map(Ticks::whole_cycles),
        blocks: plan.blocks.into(),
        warm: plan.options.warm,
        instructions: log.instructions,
        pipes,
        memories,
        findings,
        assumptions,
        numerics: tracer.as_mut().and_then(|tracer| tracer.finish(&plan)),
        printed: log.printed,
        unsupported: log.unsupported,
    })
}

fn take<R: Resource>(world: &mut World) -> R {
    world.remove_resource().expect("a launch inserts its resources")
}

/// Gives the chip the sync objects that its cores share, and spawns an allocation for each storage.
fn spawn_shared<F: Family>(world: &mut World, plan: &Plan, storages: Vec<Storage>) -> Vec<Entity> {
    let chip =
        world.query_filtered::<Entity, With<Chip>>().single(world).expect("a launch has a chip");
    world.spawn((F::Shared::default(), ChildOf(chip)));
    let allocations = storages.into_iter().enumerate().map(|(index, storage)| {
        let size = storage.bytes.size();
        let memory = Memory { space: Space::Gm, sub: 0, capacity: size, limit: size, alignment: 1 };
        let contents = match plan.options.values && !plan.options.explains {
            true => Contents::Global(storage),
            false => Contents::Protected { storage, copy: None },
        };
        world.spawn((Allocation(index), memory, contents, Shadow::global(plan, index))).id()
    });
    allocations.collect()
}

/// Takes the storages back out, noting what is now unknown or undefined in them, and reports what the
/// launch has left undefined or unwritten in the caller's tensors.
fn take_storages(
    world: &mut World,
    plan: &Plan,
    allocations: &[Entity],
    phase: Phase,
    log: &mut Log,
) -> Vec<Storage> {
    let mut storages = Vec::new();
    for (index, &entity) in allocations.iter().enumerate() {
        let Some((
            Contents::Global(mut storage) | Contents::Protected { mut storage, .. },
            mut shadow,
        )) = world.entity_mut(entity).take::<(Contents, Shadow, Memory)>().map(|it| (it.0, it.1))
        else {
            unreachable!("an allocation holds its storage")
        };
        if plan.is_written(index) && storage.undefined.is_some() {
            // A launch that follows no data may have filled any of it.
            let is_followed = plan.options.checks && plan.options.values;
            let lasts = |taint| shadow.outputs.lasts(taint);
            storage.undefined = is_followed
                .then(|| shadow.validity.undefined(storage.bytes.size(), lasts))
                .flatten();
        }
        report_outputs(plan, index, &mut shadow, phase == Phase::Finished, log);
        storages.push(storage);
    }
    let is_read = |index| plan.tensors_in(index).any(|tensor| plan.flow.is_read(tensor));
    let read_unknown = storages.iter().enumerate().any(|(index, it)| it.unknown && is_read(index));
    for (_, storage) in storages.iter_mut().enumerate().filter(|&(index, _)| plan.is_written(index))
    {
        storage.unknown = read_unknown || !plan.options.values;
    }
    storages
}

/// How a recording says that its launch ended.
fn ending(plan: &Plan, log: &Log, phase: Phase, end: Option<Ticks>) -> Ending {
    let stopped_it = |found: &&Finding| phase == Phase::Halted && found.severity == Severity::Error;
    Ending {
        cycles: end.map(Ticks::whole_cycles),
        warm: plan.options.warm,
        faults: log.findings.list.iter().filter(stopped_it).cloned().collect(),
        inside: log.findings.inside_functions(),
        unsupported: log.unsupported.clone(),
        ..Ending::default()
    }
}

/// The status of a launch, its findings, and whether it ran to its end.
fn verdict(
    plan: &Plan,
    log: &mut Log,
    phase: Phase,
    advice: Vec<Finding>,
) -> (Status, Vec<Finding>, bool) {
    checks::unused_loads::judge(plan, log);
    let mut findings = plan.program.findings.clone();
    findings.extend(checks::overflows(plan));
    findings.extend(log.findings.take().into_iter().chain(advice));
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
    (status, findings, finished)
}

fn memory_use(world: &mut World, plan: &Plan) -> Vec<MemoryUse> {
    let mut query = world.query::<(&Memory, &Contents)>();
    let used = |&Memory { space, capacity, .. }| {
        let touched = query.iter(world).filter_map(|(memory, contents)| match contents {
            Contents::OnChip { peak, .. } if memory.space == space => Some(*peak),
            _ => None,
        });
        let peak_bytes = touched.fold(plan.planned_bytes(space), u64::max);
        MemoryUse { space, peak_bytes, capacity_bytes: capacity }
    };
    plan.memories.iter().filter(|memory| memory.sub == 0).map(used).collect()
}
