//! What a family of chips adds to execution.

use bevy_ecs::component::Mutable;
use bevy_ecs::prelude::*;
use bevy_ecs::system::{SystemParam, SystemParamItem};
use tiletime_isa::SiteId;
use tiletime_isa::instr::{Geometry, Instr, Opcode};

use super::{Block, Scope, StatePart};
use crate::checks::Halt;
use crate::lanes::taint::Taint;
use crate::scalar::Call;
use crate::timing::TimingPlugin;

/// The state that a family keeps beside the entities that it spawns.
pub(crate) trait FamilyState {
    /// Finds the entities whose state only it knows.
    type Queries: SystemParam + 'static;
    /// Those of one slot.
    type Parts<'w>: Send;
    /// The sync objects that all the cores of a chip share.
    type Shared: Component<Mutability = Mutable> + Default;

    /// Registers the state that goes with its hardware.
    fn register(world: &mut World);

    /// A function that gives the parts of each slot in turn.
    fn parts<'w>(
        queries: &'w mut SystemParamItem<'_, '_, Self::Queries>,
    ) -> impl FnMut() -> Self::Parts<'w>;

    /// The same parts for a shorter time, which generic code cannot infer.
    fn shorten<'short, 'w: 'short>(parts: Self::Parts<'w>) -> Self::Parts<'short>;

    /// Readies a slot for a new block.
    fn start(parts: &mut Self::Parts<'_>);
}

/// A family of chips: its hardware, and what its instructions do there.
pub(crate) trait Family: FamilyState + TimingPlugin + Sized + Send + Sync + 'static {
    /// One of its instructions, as it waits in a pipe's queue.
    type Work: Send + Sync + 'static;
    /// Buffers that its instructions reuse. They never affect a result.
    type Scratch: Default + Send + Sync + 'static;

    /// Whether its launches have enough blocks for a parallel phase.
    const HAS_PARALLEL_PHASE: bool;

    /// Whether its loops can be [folded](super::folding), for which it needs [`Self::walk_state`].
    const FOLDS_LOOPS: bool = false;

    /// Visits all the state of a slot that the steps of a core's own instructions depend on.
    fn walk_state(_: &mut Self::Parts<'_>, _: &mut dyn FnMut(StatePart<'_>)) {}

    /// Reports what a block that has ended leaves behind.
    fn finish(_: &mut Block<'_, Self>) {}

    /// Hands an instruction that is not yet decoded to its pipe, if its [`Memo`](super::Memo) has it.
    fn reissue(block: &mut Block<'_, Self>, issuer: &Issuer<'_>) -> Option<Result<(), Halt>>;

    /// Hands any other instruction to its pipe.
    fn issue(block: &mut Block<'_, Self>, issuer: &Issuer<'_>, instr: Instr) -> Result<(), Halt>;

    /// Hands a vector function to its pipe.
    fn call(block: &mut Block<'_, Self>, core: usize, _: Call, site: SiteId) -> Result<(), Halt> {
        let message = format!("{} has no vector functions", block.state.plan.chip.name);
        Err(block.state.illegal(core, message, site))
    }

    /// Whether the work at the head of a pipe has all that it waits for.
    fn is_ready(block: &Block<'_, Self>, pipe: usize, work: &Self::Work) -> bool;

    /// What the work touches; `None` if it is too slight to matter.
    fn scope(_: &Block<'_, Self>, _: &Self::Work) -> Option<Scope> {
        None
    }

    /// Carries out work that is ready.
    fn run(
        block: &mut Block<'_, Self>,
        pipe: usize,
        work: Self::Work,
        site: SiteId,
    ) -> Result<(), Halt>;

    /// What work that is stuck waits for.
    fn awaited(block: &Block<'_, Self>, pipe: usize, work: &Self::Work) -> Awaited;

    /// Whether the `signal` that is queued on one pipe would end the `wait` of another.
    fn answers(
        block: &Block<'_, Self>,
        wait: (usize, &Self::Work),
        signal: (usize, &Self::Work),
    ) -> bool;
}

/// Where an instruction comes from.
pub(crate) struct Issuer<'a> {
    pub core: usize,
    pub site: SiteId,
    /// The taint of the number that the instruction carries.
    pub taint: Taint,
    pub(super) opcode: Opcode,
    pub(super) operands: &'a [i64],
    pub(super) geometries: &'a [(u8, Geometry)],
}

/// What a stuck pipe waits for.
pub(crate) struct Awaited {
    /// The signal, as a noun phrase.
    pub what: String,
    /// The likely mistake.
    pub hint: Option<String>,
    pub from: Senders,
}

/// The cores that a signal can come from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Senders {
    OwnCore,
    SameKind,
    OtherKind,
}

impl Awaited {
    /// A signal from the pipe's own core.
    pub fn own(what: impl Into<String>, hint: Option<String>) -> Awaited {
        Awaited { what: what.into(), hint, from: Senders::OwnCore }
    }
}
