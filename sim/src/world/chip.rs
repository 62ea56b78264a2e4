//! A chip, what its cores share, and where its other entities lie.

use bevy_ecs::component::Mutable;
use bevy_ecs::prelude::{Component, Query};
use tiletime_isa::CoreKind;

/// The parent of one chip's L2, HBM and slots.
#[derive(Component)]
pub(crate) struct Chip;

/// The cache between the cores and HBM.
#[derive(Component)]
pub(crate) struct L2 {
    pub gb_per_s: f64,
}

/// Global memory.
#[derive(Component)]
pub(crate) struct Hbm {
    pub gb_per_s: f64,
}

/// The cores that one block occupies, with their memories and sync objects.
#[derive(Component)]
pub(crate) struct Slot;

/// A core, which runs one instruction stream.
#[derive(Clone, Copy, Component)]
pub(crate) struct Core {
    pub kind: CoreKind,
    /// Which of the slot's cores of that kind.
    pub sub: u8,
    /// Which of the program's streams it runs.
    pub code: usize,
}

/// The slot of an entity, and its rank there among the entities of its kind.
#[derive(Clone, Copy, Component, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Place {
    pub slot: u32,
    pub index: u32,
}

/// The items of a query, to be taken one slot after another.
pub(crate) struct BySlot<T> {
    items: std::iter::Peekable<std::vec::IntoIter<(Place, T)>>,
    slot: u32,
}

impl<'w, Spec: Component, State: Component<Mutability = Mutable>>
    BySlot<(&'w Spec, &'w mut State)>
{
    /// The entities of one kind, each as what it is and its state.
    pub fn pairs(
        query: &'w mut Query<'_, '_, (&'static Place, (&'static Spec, &'static mut State))>,
    ) -> Self {
        BySlot::new(
            query.iter_mut().map(|(place, (spec, state))| (place, (spec, state.into_inner()))),
        )
    }
}

impl<T> BySlot<T> {
    pub fn new<'w>(items: impl Iterator<Item = (&'w Place, T)>) -> BySlot<T> {
        let mut items: Vec<_> = items.map(|(&place, item)| (place, item)).collect();
        items.sort_by_key(|&(place, _)| place);
        BySlot { items: items.into_iter().peekable(), slot: 0 }
    }

    /// The items of the next slot, in order.
    pub fn take<All: FromIterator<T>>(&mut self) -> All {
        let slot = self.slot;
        self.slot += 1;
        std::iter::from_fn(|| self.items.next_if(|(place, _)| place.slot == slot))
            .map(|(_, item)| item)
            .collect()
    }

    /// The first item of the next slot.
    pub fn take_one(&mut self) -> Option<T> {
        self.take::<smallvec::SmallVec<[T; 1]>>().into_iter().next()
    }
}
