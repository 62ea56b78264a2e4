//! Which bytes of global memory L2 holds.
//!
//! Replacement is least-recently-used over all of it, to within one generation: the sectors touched
//! one after another until they make up a small share of the capacity are evicted together.

use std::collections::VecDeque;

use bevy_ecs::prelude::Component;

use super::step::Transfer;

const GENERATIONS: u64 = 64;

/// The state of L2.
#[derive(Component)]
pub(crate) struct L2 {
    sector_shift: u32,
    capacity: u64,
    /// For each sector of each storage: twice the generation that last touched it, plus one if dirty.
    tags: Vec<Vec<u32>>,
    /// The generations still held, oldest first.
    generations: VecDeque<Generation>,
    oldest: u32,
    held: u64,
}

#[derive(Clone, Copy, Default)]
struct Generation {
    sectors: u64,
    dirty: u64,
}

/// What one transfer needed of HBM.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Traffic {
    /// Bytes that the transfer itself waits for.
    pub direct: u64,
    /// Bytes of earlier writes that it pushed out.
    pub written_back: u64,
}

impl L2 {
    /// An empty cache over storages of the given sizes.
    pub fn new(capacity: u64, sector: u64, storages: impl Iterator<Item = u64>) -> L2 {
        let sector_shift = sector.max(1).ilog2();
        L2 {
            sector_shift,
            capacity: capacity >> sector_shift,
            tags: storages.map(|bytes| vec![0; (bytes >> sector_shift) as usize + 1]).collect(),
            generations: [Generation::default()].into(),
            oldest: 1,
            held: 0,
        }
    }

    pub(super) fn access(&mut self, transfer: &Transfer) -> Traffic {
        if transfer.bypass_l2 {
            return Traffic { direct: transfer.bytes, written_back: 0 };
        }
        let (shift, oldest, run) = (self.sector_shift, self.oldest, transfer.pattern.run_bytes());
        let (tags, generations) = (&mut self.tags[transfer.storage], &mut self.generations);
        let newest = oldest + generations.len() as u32 - 1;
        let (mut misses, mut moved) = (0, Generation::default());
        transfer.pattern.for_each_run(|at| {
            let first = transfer.offset + at;
            for tag in &mut tags[(first >> shift) as usize..=((first + run - 1) >> shift) as usize]
            {
                let mut dirty = u32::from(transfer.writes);
                if let Some(age) = (*tag >> 1).checked_sub(oldest) {
                    let from = &mut generations[age as usize];
                    (from.sectors, from.dirty) =
                        (from.sectors.wrapping_sub(1), from.dirty.wrapping_sub((*tag & 1).into()));
                    dirty |= *tag & 1;
                } else {
                    misses += 1;
                }
                (moved.sectors, moved.dirty) = (moved.sectors + 1, moved.dirty + u64::from(dirty));
                *tag = newest << 1 | dirty;
            }
        });
        self.held += misses;
        let written_back = self.settle(moved) << shift;
        Traffic { direct: if transfer.writes { 0 } else { misses << shift }, written_back }
    }

    /// Adds `moved` to the newest generation, evicts what no longer fits, and returns its dirty sectors.
    fn settle(&mut self, moved: Generation) -> u64 {
        if let Some(newest) = self.generations.back_mut() {
            newest.sectors = newest.sectors.wrapping_add(moved.sectors);
            newest.dirty = newest.dirty.wrapping_add(moved.dirty);
            if newest.sectors * GENERATIONS >= self.capacity {
                self.generations.push_back(Generation::default());
            }
        }
        let mut dirty = 0;
        while self.generations.len() > 1
            && (self.held > self.capacity || self.generations[0].sectors == 0)
        {
            let evicted = self.generations.pop_front().unwrap_or_default();
            (self.held, self.oldest) = (self.held - evicted.sectors, self.oldest + 1);
            dirty += evicted.dirty;
        }
        dirty
    }
}
