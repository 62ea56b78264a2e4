//! Which bytes of global memory L2 holds.
//!
//! Replacement is least-recently-used over all of it, to within one generation: the sectors touched
//! one after another until they make up a small share of the capacity are evicted together.

use std::collections::VecDeque;
use std::ops::Range;

use bevy_ecs::prelude::Component;
use tiletime_isa::TensorView;
use tiletime_models::chip::Global;

use super::step::Transfer;

const GENERATIONS: u64 = 64;

/// Where a sector's tag is. The gaps spread the rows of a tile, whose stride is often a power of two,
/// over the sets of the host's caches.
#[inline]
fn place(sector: u64) -> usize {
    (sector + sector / 1024 * 16) as usize
}

/// The state of L2.
#[derive(Component)]
pub(crate) struct Tags {
    sector_shift: u32,
    capacity: u64,
    /// For each sector of each storage: twice the generation that last touched it, plus one if dirty.
    tags: Vec<Vec<u32>>,
    /// The generations still held, oldest first.
    generations: VecDeque<Generation>,
    oldest: u32,
    /// The first generation of this launch's own accesses.
    first_own: u32,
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
    /// The share of its requests that wait for HBM.
    pub missed: f64,
}

impl Tags {
    /// The cache at the launch of a kernel, over storages of the given sizes. It holds the parts
    /// that are `cached`, as if they had just been read in order.
    pub fn new(
        global: &Global,
        storages: impl Iterator<Item = u64>,
        cached: &[TensorView],
    ) -> Tags {
        let sector_shift = global.l2_fill_bytes.unwrap_or(global.request_bytes).max(1).ilog2();
        let sectors: Vec<u64> = storages.map(|bytes| (bytes >> sector_shift) + 1).collect();
        let mut cache = Tags {
            sector_shift,
            capacity: global.l2_capacity >> sector_shift,
            tags: sectors.iter().map(|&count| vec![0; place(count)]).collect(),
            generations: [Generation::default()].into(),
            oldest: 1,
            first_own: 1,
            held: 0,
        };
        for part in cached.iter().filter(|part| part.storage < sectors.len()) {
            let end = part.offset.saturating_add(part.bytes).div_ceil(1 << sector_shift);
            cache.warm(
                part.storage,
                part.offset >> sector_shift..end.min(sectors[part.storage]),
                false,
            );
        }
        if !cached.is_empty() {
            cache.generations.push_back(Generation::default());
            cache.first_own = cache.newest();
        }
        cache
    }

    /// Streams through tensors side by side, each with whether it is written, as an earlier launch of this
    /// kernel would have. If they do not fit, their ends remain, and writes have yet to be written back.
    pub fn stream(&mut self, tensors: &[(TensorView, bool)]) {
        let shift = self.sector_shift;
        let total: u64 = tensors.iter().map(|(view, _)| (view.bytes >> shift) + 1).sum();
        let generation = (self.capacity / GENERATIONS).max(1);
        let steps = total.div_ceil(generation);
        for step in 0..steps {
            for &(TensorView { storage, offset, bytes }, writes) in tensors {
                let (first, end) = (offset >> shift, (offset + bytes).div_ceil(1 << shift));
                let share = (end - first).div_ceil(steps);
                // Small tensors, such as weights and indices, are in use until the end.
                let is_small = end - first <= generation;
                let (step, share) = match is_small {
                    true if step + 1 < steps => continue,
                    true => (0, end - first),
                    false => (step, share),
                };
                let [from, to] = [step, step + 1].map(|step| (first + step * share).min(end));
                self.warm(storage, from..to, writes);
            }
        }
    }

    /// Reads or writes some sectors of a storage once, in order, unless they have been touched.
    fn warm(&mut self, storage: usize, sectors: Range<u64>, writes: bool) {
        let generation = (self.capacity / GENERATIONS).max(1);
        for first in sectors.clone().step_by(generation as usize) {
            let (last, tag) =
                ((first + generation).min(sectors.end), self.newest() << 1 | u32::from(writes));
            let mut sectors = 0;
            for sector in first..last {
                let own = &mut self.tags[storage][place(sector)];
                if *own == 0 {
                    (*own, sectors) = (tag, sectors + 1);
                }
            }
            self.held += sectors;
            self.settle(Generation { sectors, dirty: sectors * u64::from(writes) });
        }
    }

    /// The runs of sectors that this launch has used and that are still held, the oldest first.
    pub fn used(&self) -> Vec<TensorView> {
        let (mut runs, shift) = (Vec::<(u32, TensorView)>::new(), self.sector_shift);
        for (storage, tags) in self.tags.iter().enumerate() {
            for sector in (0..).take_while(|&sector| place(sector) < tags.len()) {
                let (generation, offset) = (tags[place(sector)] >> 1, sector << shift);
                match runs.last_mut() {
                    _ if generation < self.oldest.max(self.first_own) => {}
                    Some((same, run))
                        if (*same, run.storage, run.offset + run.bytes)
                            == (generation, storage, offset) =>
                    {
                        run.bytes += 1 << shift;
                    }
                    _ => runs.push((generation, TensorView { storage, offset, bytes: 1 << shift })),
                }
            }
        }
        runs.sort_by_key(|&(generation, _)| generation);
        runs.into_iter().map(|(_, run)| run).collect()
    }

    fn newest(&self) -> u32 {
        self.oldest + self.generations.len() as u32 - 1
    }

    pub(super) fn access(&mut self, transfer: &Transfer) -> Traffic {
        if transfer.bypass_l2 {
            return Traffic { direct: transfer.bytes, written_back: 0, missed: 1.0 };
        }
        let (shift, oldest, run) = (self.sector_shift, self.oldest, transfer.pattern.run_bytes());
        let newest = self.newest();
        let (tags, generations) = (&mut self.tags[transfer.storage], &mut self.generations);
        let (mut misses, mut moved) = (0, Generation::default());
        let writes = u32::from(transfer.writes);
        let mut leave = |tag: u32, sectors: u64| {
            let mut dirty = u64::from(writes) * sectors;
            if let Some(age) = (tag >> 1).checked_sub(oldest) {
                let (from, was_dirty) =
                    (&mut generations[age as usize], u64::from(tag & 1) * sectors);
                from.sectors = from.sectors.wrapping_sub(sectors);
                from.dirty = from.dirty.wrapping_sub(was_dirty);
                dirty = dirty.max(was_dirty);
            } else {
                misses += sectors;
            }
            (moved.sectors, moved.dirty) = (moved.sectors + sectors, moved.dirty + dirty);
        };
        transfer.pattern.for_each_column(|at, rows| {
            // Copies, which stay in registers.
            let (tags, shift, run, oldest) = (&mut tags[..], shift, run, oldest);
            let (mut first, touched) = (transfer.offset + at, newest << 1 | writes);
            // The sectors of a tile mostly have one tag, so those in a row are counted together.
            let (mut last, mut next, mut alike) = (0, touched, 0);
            for _ in 0..rows.count {
                for sector in first >> shift..((first + run - 1) >> shift) + 1 {
                    let tag = &mut tags[place(sector)];
                    if *tag != last {
                        leave(last, std::mem::take(&mut alike));
                        (last, next) = (*tag, touched | (*tag & u32::from(*tag >> 1 >= oldest)));
                    }
                    (*tag, alike) = (next, alike + 1);
                }
                first = first.wrapping_add(rows.stride);
            }
            leave(last, alike);
        });
        self.held += misses;
        let written_back = self.settle(moved) << shift;
        let fetched = if transfer.writes { 0 } else { misses };
        let missed = fetched as f64 / moved.sectors.max(1) as f64;
        Traffic { direct: fetched << shift, written_back, missed }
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
