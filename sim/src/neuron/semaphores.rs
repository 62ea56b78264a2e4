//! Counting semaphores, and the edges that a wait on one gives.
//!
//! A wait is ordered only after the increments that it could not have done without. Where two
//! engines raise one semaphore, a value that either could reach alone orders nothing.

use std::collections::VecDeque;

use bevy_ecs::prelude::Component;
use tiletime_models::{Chip, Ticks};

use crate::execute::Pipes;
use crate::world::Signal;

/// The increments of one pipe that are remembered. A wait for an older one gets the oldest of these.
const HISTORY: usize = 1 << 18;

#[derive(Component, Default)]
pub(crate) struct SemaphoreState(Vec<Vec<Raiser>>);

/// One pipe's increments of one semaphore.
struct Raiser {
    pipe: usize,
    total: u64,
    /// Its total after each, oldest first.
    history: VecDeque<(u64, Signal)>,
}

/// From an increment to the end of the wait for it.
pub(super) fn delay(chip: &Chip) -> Ticks {
    chip.nanoseconds(chip.neuron.as_ref().map_or(0.0, |neuron| neuron.semaphore_ns))
}

impl SemaphoreState {
    fn raisers(&self, id: u8) -> &[Raiser] {
        self.0.get(usize::from(id)).map_or(&[], Vec::as_slice)
    }

    pub fn value(&self, id: u8) -> u64 {
        self.raisers(id).iter().map(|raiser| raiser.total).sum()
    }

    pub fn raise(&mut self, pipes: &mut Pipes<'_>, pipe: usize, id: u8, by: u64) {
        self.0.resize_with(self.0.len().max(usize::from(id) + 1), Vec::new);
        let raisers = &mut self.0[usize::from(id)];
        let index = raisers.iter().position(|raiser| raiser.pipe == pipe).unwrap_or_else(|| {
            raisers.push(Raiser { pipe, total: 0, history: VecDeque::new() });
            raisers.len() - 1
        });
        let Raiser { total, history, .. } = &mut raisers[index];
        if history.len() == HISTORY {
            history.pop_front();
        }
        *total += by;
        history.push_back((*total, pipes.release(pipe, false)));
    }

    /// Acquires the last increment of each pipe without which the semaphore cannot have reached `value`.
    pub fn wait(&self, pipes: &mut Pipes<'_>, pipe: usize, id: u8, value: u64) {
        let spare = self.value(id).saturating_sub(value);
        for raiser in self.raisers(id).iter().filter(|raiser| raiser.total > spare) {
            let at = raiser.history.partition_point(|(total, _)| *total < raiser.total - spare);
            pipes.acquire(pipe, raiser.history[at].1.clone(), delay(&pipes.plan.chip));
        }
    }
}
