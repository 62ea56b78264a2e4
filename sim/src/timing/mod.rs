//! Timing: when each instruction starts and ends.
//!
//! Execution has already decided what each pipe does, and which signal ends each wait. It leaves that
//! as a stream of [`Step`]s for each pipe, and this module gives the steps their times. It reads no
//! data and can change no step, so no value or finding depends on a latency.
//!
//! Pipes that wait only for one another need no events: each runs ahead as far as the times that it
//! depends on are known. Only what slots share goes through the [`Agenda`], in order of time: bursts
//! to global memory, and the taking of the next block. An entry is taken only when every slot has
//! run as far as it can, so none can still arise before it. At equal times a vacancy comes before a
//! burst, then the lower slot, then the lower pipe.

mod advance;
mod agenda;
mod flights;
mod follower;
mod global;
mod journal;
mod l2;
mod lookups;
mod loops;
mod pipe;
mod state;
mod steady;
mod step;
mod world;

pub(crate) use agenda::{Agenda, Due};
use bevy_ecs::prelude::*;
pub(crate) use follower::Follower;
pub(crate) use global::Bandwidth;
pub(crate) use journal::{Journal, Label};
pub(crate) use loops::Loop;
pub(crate) use pipe::PipeTime;
use step::{Batch, Step};
pub(crate) use step::{Note, Stream, Streams, Timed, Transfer};
pub(crate) use world::{Busy, Slots, Timing};

use crate::world::{Pipe, Plugin};

/// A family of chips, as far as time goes.
pub(crate) trait TimingPlugin: Plugin + 'static {
    /// Registers the state of the units that its pipes claim, and adds its system to [`ServeClaims`].
    fn build(_: &mut World, _: &mut Schedule) {}
}

/// The system that serves a family's [`Timed::Claim`]s.
#[derive(SystemSet, Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ServeClaims;

/// Registers the state of time, and returns the systems that advance it up to the next claim, and serve that.
fn build<P: TimingPlugin>(world: &mut World) -> Schedule {
    world.register_required_components::<Pipe, PipeTime>();
    let mut schedule = Schedule::default();
    schedule.add_systems(advance::advance.before(ServeClaims));
    P::build(world, &mut schedule);
    schedule
}
