//! Counting semaphores, and the edges that a wait on one gives.
//!
//! A wait is ordered only after the increments that it could not have done without. Where two
//! engines raise one semaphore, a value that either could reach alone orders nothing.

use std::collections::VecDeque;

use smallvec::SmallVec;

use crate::clock::Signal;

/// The increments of one lane that are remembered. A wait for an older one gets the oldest of these.
const HISTORY: usize = 1 << 18;

#[derive(Default)]
pub(super) struct Semaphores(Vec<Vec<Raiser>>);

/// One lane's increments of one semaphore.
struct Raiser {
    lane: usize,
    total: u64,
    /// Its total after each, oldest first.
    history: VecDeque<(u64, Signal)>,
}

impl Semaphores {
    fn raisers(&self, id: u8) -> &[Raiser] {
        self.0.get(usize::from(id)).map_or(&[], Vec::as_slice)
    }

    pub fn value(&self, id: u8) -> u64 {
        self.raisers(id).iter().map(|raiser| raiser.total).sum()
    }

    pub fn raise(&mut self, id: u8, lane: usize, by: u64, signal: Signal) {
        self.0.resize_with(self.0.len().max(usize::from(id) + 1), Vec::new);
        let raisers = &mut self.0[usize::from(id)];
        let index = raisers.iter().position(|raiser| raiser.lane == lane).unwrap_or_else(|| {
            raisers.push(Raiser { lane, total: 0, history: VecDeque::new() });
            raisers.len() - 1
        });
        let Raiser { total, history, .. } = &mut raisers[index];
        if history.len() == HISTORY {
            history.pop_front();
        }
        *total += by;
        history.push_back((*total, signal));
    }

    /// The last increment of each lane without which the semaphore cannot have reached `value`.
    pub fn needed_for(&self, id: u8, value: u64) -> SmallVec<[Signal; 2]> {
        let spare = self.value(id).saturating_sub(value);
        let needed = self.raisers(id).iter().filter(|raiser| raiser.total > spare).map(|raiser| {
            let at = raiser.history.partition_point(|(total, _)| *total < raiser.total - spare);
            raiser.history[at].1.clone()
        });
        needed.collect()
    }
}
