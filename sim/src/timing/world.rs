//! The world in which a launch is timed, and the state that time adds to the hardware.

use bevy_ecs::entity::UniqueEntityVec;
use bevy_ecs::prelude::*;
use tiletime_isa::PipeUse;
use tiletime_models::Ticks;

use super::global::{Bandwidth, Bus, HbmLoad};
use super::journal::Journal;
use super::l2::Tags;
use super::lookups::Lookups;
use super::pipe::PipeTime;
use super::steady::Watch;
use super::{Agenda, Batch, Streams, TimingPlugin, build};
use crate::launch::{Inputs, TensorView};
use crate::plan::{Plan, SharedPlan};
use crate::world::{App, Hbm, L2, Listed, Place};

/// The busy time of a listed unit that is no pipe.
#[derive(Component, Default)]
pub(crate) struct Busy(pub Ticks);

/// The pipes of each slot.
#[derive(Resource)]
pub(crate) struct Slots {
    pipes: UniqueEntityVec,
    per_slot: usize,
}

impl Slots {
    pub fn pipe(&self, slot: u32, index: u8) -> Entity {
        self.pipes[slot as usize * self.per_slot + usize::from(index)]
    }

    /// Those of one slot after another.
    pub(super) fn all(&self) -> &UniqueEntityVec {
        &self.pipes
    }
}

/// The time of one launch.
pub(crate) struct Timing {
    pub app: App,
}

impl Timing {
    pub fn new<P: TimingPlugin>(plan: SharedPlan, inputs: &Inputs) -> Timing {
        let (mut app, chip) = (App::new(build::<P>), &plan.chip);
        let world = &mut app.world;
        plan.blueprint.spawn::<P>(chip, world);

        let sizes = inputs.storages.iter().map(|storage| storage.bytes.size());
        let cached = if plan.options.warm { &[] } else { &inputs.warmth.cached[..] };
        let mut tags = Tags::new(&chip.global, sizes, cached);
        if plan.options.warm {
            let is_written = |tensor| plan.flow.is_written(tiletime_isa::Region::Tensor(tensor));
            let tensors = plan.regions.views.iter().copied().zip((0..).map(is_written));
            tags.stream(&tensors.collect::<Vec<_>>());
        }
        attach(world, |l2: &L2| {
            (tags, Lookups::default(), Bandwidth::new(chip, l2.gb_per_s), Bus::new(chip))
        });
        attach(world, |hbm: &Hbm| (HbmLoad::default(), Bandwidth::new(chip, hbm.gb_per_s)));

        let mut query = world.query::<(&Place, Entity, &mut PipeTime)>();
        let mut pipes: Vec<_> = query.iter_mut(world).collect();
        pipes.sort_by_key(|&(&place, ..)| place);
        let numbered = pipes.into_iter().zip(0..).map(|((_, entity, mut time), track)| {
            *time = PipeTime::new(track);
            entity
        });
        let slots = Slots { pipes: numbered.collect(), per_slot: plan.pipes.len() };
        world.insert_resource(slots);
        world.insert_resource(Agenda::new(plan.slots()));
        world.insert_resource(Streams::default());
        world.insert_resource(Journal::new(&plan));
        world.insert_resource(plan);
        world.insert_resource(Watch::default());
        Timing { app }
    }

    /// Takes in a round's steps, and goes as far as they allow.
    pub(super) fn follow(&mut self, batch: &mut Batch) {
        let app = &mut self.app;
        app.world.resource_mut::<Streams>().take_over(batch);
        app.world.resource_mut::<Agenda>().resume();
        while app.world.resource::<Agenda>().can_advance()
            && !app.world.resource::<SharedPlan>().options.is_cancelled()
        {
            app.update();
        }
    }

    /// Passes the last events on, and says when the last block ended, if all `blocks` have.
    pub fn finish(&mut self, blocks: u32) -> Option<Ticks> {
        self.app.world.resource_mut::<Journal>().flush();
        self.app.world.resource::<Agenda>().end(blocks)
    }

    /// What the launch has used and L2 still holds, the least recently used first.
    pub fn left_in_l2(&mut self) -> Vec<TensorView> {
        self.app.world.query::<&Tags>().iter(&self.app.world).flat_map(Tags::used).collect()
    }

    /// The busy time of each kind of listed unit, as a mean over those that got work.
    pub fn pipe_use(&mut self, plan: &Plan) -> Vec<PipeUse> {
        let mut query = self.app.world.query::<(&Listed, AnyOf<(&PipeTime, &Busy)>)>();
        let mut totals = vec![None; plan.pipes.len()];
        for (&Listed(pipe), (time, shared)) in query.iter(&self.app.world) {
            let busy = time.map(|it| it.busy).or(shared.map(|it| it.0)).unwrap_or_default();
            let kind = |pipe: usize| (plan.pipes[pipe].kind, plan.pipes[pipe].id);
            let first = (0..pipe).find(|&other| kind(other) == kind(pipe)).unwrap_or(pipe);
            let (total, units) = totals[first].get_or_insert((Ticks::ZERO, 0));
            (*total, *units) = (*total + busy, *units + u64::from(busy > Ticks::ZERO));
        }
        let used = totals.into_iter().zip(&plan.pipes).filter_map(|(sum, pipe)| {
            let busy_cycles =
                sum.map(|(total, units)| Ticks(total.0 / units.max(1)))?.whole_cycles();
            Some(PipeUse { core: pipe.kind, pipe: pipe.id, busy_cycles })
        });
        used.collect()
    }
}

/// Adds state to the one entity that has a component.
fn attach<Spec: Component, State: Bundle>(world: &mut World, state: impl FnOnce(&Spec) -> State) {
    let (entity, spec) = world.query::<(Entity, &Spec)>().single(world).expect("a chip has one");
    let state = state(spec);
    world.entity_mut(entity).insert(state);
}
