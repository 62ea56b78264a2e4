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

mod flights;
mod follower;
mod global;
mod journal;
mod l2;
mod pipe;
mod step;
mod world;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use arrayvec::ArrayVec;
use bevy_ecs::prelude::*;
pub(crate) use follower::Follower;
pub(crate) use global::Bandwidth;
pub(crate) use journal::{Journal, Label};
pub(crate) use pipe::PipeTime;
use pipe::{Activity, Pause};
use step::Batch;
pub(crate) use step::{Note, Step, Stream, Streams, Timed, Transfer};
use tiletime_isa::Pipe;
use tiletime_isa::event::{EventId, Moment};
use tiletime_models::Ticks;
pub(crate) use world::{Busy, Slots, Timing};

use crate::plan::SharedPlan;
use crate::world::{MAX_PIPES, Plugin};

/// A family of chips, as far as time goes.
pub(crate) trait TimingPlugin: Plugin {
    /// Registers the state of the units that its pipes claim, and adds its system to [`ServeClaims`].
    fn build(_: &mut World, _: &mut Schedule) {}
}

/// The system that serves a family's [`Timed::Claim`]s.
#[derive(SystemSet, Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ServeClaims;

/// The systems that advance time by one entry of the agenda.
fn schedule() -> Schedule {
    let mut schedule = Schedule::default();
    schedule.add_systems((start_blocks, global::share_bandwidth).chain().before(ServeClaims));
    schedule.add_systems(advance_pipes.after(ServeClaims));
    schedule
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Due {
    /// A slot can take the next block.
    Vacancy { slot: u32 },
    /// A pipe's next burst reaches the memory system.
    Burst { slot: u32, index: u8 },
    /// A pipe claims a unit that the pipes of its core share.
    Claim { slot: u32, index: u8 },
}

/// What is due, and which slots can move.
#[derive(Resource)]
pub(crate) struct Agenda {
    due: BinaryHeap<Reverse<(Ticks, Due)>>,
    /// The block that each slot is timing.
    blocks: Vec<Option<u32>>,
    /// The end of the last block that each slot has timed.
    vacated: Vec<Option<Moment>>,
    pub awake: Vec<u32>,
    /// Slots that wait for values to produce more steps.
    starved: Vec<u32>,
    /// Whether each slot may be waiting for another's signal.
    listening: Vec<bool>,
    lacks_block: bool,
    next_block: u32,
    retired: u32,
    end: Ticks,
}

impl Agenda {
    pub fn new(slots: usize) -> Agenda {
        Agenda {
            due: (0..slots as u32)
                .map(|slot| Reverse((Ticks::ZERO, Due::Vacancy { slot })))
                .collect(),
            blocks: vec![None; slots],
            vacated: vec![None; slots],
            awake: Vec::new(),
            starved: Vec::new(),
            listening: vec![false; slots],
            lacks_block: false,
            next_block: 0,
            retired: 0,
            end: Ticks::ZERO,
        }
    }

    /// Wakes what was waiting for values, which have gone on.
    pub fn resume(&mut self) {
        self.awake.append(&mut self.starved);
        self.lacks_block = false;
    }

    pub fn can_advance(&self) -> bool {
        !self.awake.is_empty() || (self.is_settled() && !self.due.is_empty())
    }

    /// When the last block ended, if all `blocks` have.
    pub fn end(&self, blocks: u32) -> Option<Ticks> {
        (self.retired == blocks).then_some(self.end)
    }

    fn vacated_by(&self) -> impl Iterator<Item = EventId> {
        self.vacated.iter().flatten().map(|moment| moment.event)
    }

    fn is_settled(&self) -> bool {
        self.awake.is_empty() && self.starved.is_empty() && !self.lacks_block
    }

    pub fn schedule(&mut self, time: Ticks, due: Due) {
        self.due.push(Reverse((time, due)));
    }

    /// Takes the earliest entry, if nothing can still come before it and `accept` wants it.
    pub fn take_if<T>(&mut self, accept: impl FnOnce(Due) -> Option<T>) -> Option<(Ticks, T)> {
        let &Reverse((time, due)) = self.due.peek().filter(|_| self.is_settled())?;
        let accepted = accept(due)?;
        self.due.pop();
        Some((time, accepted))
    }
}

/// Gives the next block to the slot that fell vacant first.
fn start_blocks(
    plan: Res<SharedPlan>,
    slots: Res<Slots>,
    streams: Res<Streams>,
    mut agenda: ResMut<Agenda>,
    mut journal: ResMut<Journal>,
    mut pipes: Query<&mut PipeTime>,
) {
    let vacancy = |due| if let Due::Vacancy { slot } = due { Some(slot) } else { None };
    let Some((time, slot)) = agenda.take_if(vacancy) else { return };
    let block = agenda.next_block;
    if block == plan.blocks {
        return;
    }
    if !streams.blocks.contains_key(&block) {
        agenda.lacks_block = true;
        return agenda.schedule(time, Due::Vacancy { slot });
    }
    let delay = Ticks::from_cycles(plan.chip.scalar.block_start);
    let mut start = Moment::default();
    for (&entity, spec) in slots.0[slot as usize].iter().zip(&plan.pipes) {
        let Ok(mut pipe) = pipes.get_mut(entity) else { continue };
        if spec.id == Pipe::S {
            start = pipe.take_block(block, agenda.vacated[slot as usize], delay, &mut journal);
        }
        pipe.restart(block, start);
    }
    agenda.next_block += 1;
    agenda.blocks[slot as usize] = Some(block);
    agenda.awake.push(slot);
}

/// Dispatches, starts and retires the instructions of each awake slot, as far as their times are known.
fn advance_pipes(
    plan: Res<SharedPlan>,
    slots: Res<Slots>,
    mut streams: ResMut<Streams>,
    mut agenda: ResMut<Agenda>,
    mut journal: ResMut<Journal>,
    mut query: Query<&mut PipeTime>,
) {
    let agenda = &mut *agenda;
    while let Some(slot) = agenda.awake.pop() {
        let Some(block) = agenda.blocks[slot as usize] else { continue };
        let Some(stream) = streams.blocks.get_mut(&block) else { continue };
        let entities = &slots.0[slot as usize];
        let mut pipes: ArrayVec<&mut PipeTime, MAX_PIPES> =
            query.iter_many_unique_mut(entities).flatten().map(Mut::into_inner).collect();
        let mut activity = Activity {
            progressed: true,
            released_launch_wide: false,
            awaits_signal: false,
            journal: &mut journal,
        };
        let (mut starved, mut idle) = (false, false);
        while std::mem::take(&mut activity.progressed) {
            (starved, idle, activity.awaits_signal) = (false, true, false);
            for (index, steps) in stream.steps.iter_mut().zip(&mut stream.notes).enumerate() {
                let pause = pipe::advance(&plan.pipes, &mut pipes, index, steps, &mut activity);
                if pause == Pause::Requested {
                    agenda
                        .schedule(pipes[index].free.time, Due::Burst { slot, index: index as u8 });
                }
                if pause == Pause::Claimed {
                    agenda
                        .schedule(pipes[index].free.time, Due::Claim { slot, index: index as u8 });
                }
                starved |= pause == Pause::Starved;
                idle &= pause == Pause::Idle;
            }
        }
        agenda.listening[slot as usize] = activity.awaits_signal;
        if activity.released_launch_wide {
            let listeners =
                (0..).zip(&agenda.listening).filter(|&(other, &listens)| listens && other != slot);
            agenda.awake.extend(listeners.map(|(other, _)| other));
        }
        if idle && stream.complete {
            let last = pipes.iter().map(|pipe| pipe.finished()).max_by_key(|moment| moment.time);
            let end = last.map_or(agenda.end, |moment| moment.time);
            agenda.vacated[slot as usize] = last;
            streams.close(block);
            (agenda.blocks[slot as usize], agenda.end) = (None, agenda.end.max(end));
            agenda.retired += 1;
            agenda.schedule(end, Due::Vacancy { slot });
        } else if (starved || idle) && !agenda.starved.contains(&slot) {
            agenda.starved.push(slot);
        }
    }
}
