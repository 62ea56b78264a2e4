//! What is due, and which pipes can move.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use bevy_ecs::prelude::Resource;
use tiletime_isa::event::Moment;
use tiletime_models::Ticks;

use super::pipe::{PipeSet, Waits};
use super::state::Walk;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Due {
    /// A slot can take the next block.
    Vacancy { slot: u32 },
    /// A pipe's next burst reaches the memory system.
    Burst { slot: u32, index: u8 },
    /// A pipe claims a unit that the pipes of its core share.
    Claim { slot: u32, index: u8 },
}

/// How far one slot has got.
#[derive(Clone, Default)]
pub(super) struct SlotTime {
    pub block: Option<u32>,
    /// The end of the last block that it has timed.
    pub vacated: Option<Moment>,
    pub waits: Waits,
}

#[derive(Resource, Default)]
pub(crate) struct Agenda {
    due: BinaryHeap<Reverse<(Ticks, Due)>>,
    pub(super) slots: Vec<SlotTime>,
    /// Slots, each with its pipes that may be able to move.
    pub(super) awake: Vec<(u32, PipeSet)>,
    /// Whether a slot waits for values to produce more steps, or to begin the next block.
    pub(super) lacks_steps: bool,
    pub(super) next_block: u32,
    retired: u32,
    end: Ticks,
}

impl Agenda {
    pub fn new(slots: usize) -> Agenda {
        let vacant = (0..slots as u32).map(|slot| Reverse((Ticks::ZERO, Due::Vacancy { slot })));
        let slots = vec![SlotTime::default(); slots];
        Agenda { due: vacant.collect(), slots, ..Agenda::default() }
    }

    /// Wakes every pipe, as values have gone on. Even one that is idle may have got a step.
    pub fn resume(&mut self) {
        self.awake.extend((0..self.slots.len() as u32).map(|slot| (slot, PipeSet::MAX)));
        self.lacks_steps = false;
    }

    /// Lets a pipe go on that has been served.
    pub fn wake(&mut self, slot: u32, index: u8) {
        self.awake.push((slot, 1 << index));
    }

    pub fn can_advance(&self) -> bool {
        !self.awake.is_empty() || (self.is_settled() && !self.due.is_empty())
    }

    /// When the last block ended, if all `blocks` have.
    pub fn end(&self, blocks: u32) -> Option<Ticks> {
        (self.retired == blocks).then_some(self.end)
    }

    /// Whether every slot has run as far as it can before the next entry.
    pub(super) fn is_settled(&self) -> bool {
        self.awake.is_empty() && !self.lacks_steps
    }

    pub fn schedule(&mut self, time: Ticks, due: Due) {
        self.due.push(Reverse((time, due)));
    }

    /// Ends the block of a slot.
    pub(super) fn retire(&mut self, slot: u32, end: Moment) {
        self.slots[slot as usize] = SlotTime { vacated: Some(end), ..SlotTime::default() };
        (self.retired, self.end) = (self.retired + 1, self.end.max(end.time));
        self.schedule(end.time, Due::Vacancy { slot });
    }

    /// Takes the earliest entry, if nothing can still come before it and `accept` wants it.
    #[inline]
    pub fn take_if<T>(&mut self, accept: impl FnOnce(Due) -> Option<T>) -> Option<(Ticks, T)> {
        let &Reverse((time, due)) = self.due.peek().filter(|_| self.is_settled())?;
        let accepted = accept(due)?;
        self.due.pop();
        Some((time, accepted))
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = Due> {
        self.due.iter().map(|entry| entry.0.1)
    }

    pub(super) fn walk(&mut self, walk: &mut Walk<'_>) {
        let mut entries = std::mem::take(&mut self.due).into_vec();
        entries.sort_unstable_by_key(|entry| entry.0.1);
        for Reverse((time, due)) in &mut entries {
            if let Due::Burst { slot, index } = *due {
                walk.fixed([slot.into(), index.into()]);
            }
            walk.time(time);
        }
        self.due = entries.into();
    }
}
