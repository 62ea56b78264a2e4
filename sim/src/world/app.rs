//! A world with its schedule. Building the two takes longer than a small launch, so each thread keeps them.

use std::any::TypeId;
use std::cell::RefCell;

use bevy_ecs::prelude::*;
use bevy_ecs::resource::IsResource;

thread_local! {
    /// They have their types and systems, and no entities or resources. So no system may have a `Local`.
    static SPARE: RefCell<Vec<(TypeId, World, Schedule)>> = RefCell::default();
}

pub(crate) struct App {
    pub world: World,
    schedule: Schedule,
    kind: TypeId,
}

impl App {
    /// An empty world that `build` has set up, now or for an earlier launch.
    pub fn new<Build: FnOnce(&mut World) -> Schedule + 'static>(build: Build) -> App {
        let kind = TypeId::of::<Build>();
        let spare = SPARE.with_borrow_mut(|all| all.extract_if(.., |it| it.0 == kind).next());
        let (_, world, schedule) = spare.unwrap_or_else(|| {
            let mut world = World::new();
            let schedule = build(&mut world);
            (kind, world, schedule)
        });
        App { world, schedule, kind }
    }

    pub fn update(&mut self) {
        self.schedule.run(&mut self.world);
    }

    /// Empties it, and keeps it for the thread's next launch.
    pub fn recycle(self) {
        let App { mut world, schedule, kind } = self;
        let mut entities =
            world.query_filtered::<Entity, (Without<IsResource>, Without<ChildOf>)>();
        for entity in entities.iter(&world).collect::<Vec<_>>() {
            world.despawn(entity);
        }
        world.clear_resources();
        world.clear_trackers();
        SPARE.with_borrow_mut(|all| all.push((kind, world, schedule)));
    }
}
