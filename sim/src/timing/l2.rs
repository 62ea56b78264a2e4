//! Which bytes of global memory L2 holds.
//!
//! Replacement is least-recently-used over all of it, to within one generation: the sectors touched
//! one after another until they make up a small share of the capacity are evicted together.
//!
//! A sector's tag names the *piece* that last touched it. A tile that is loaded again finds its piece
//! whole, and so costs the host one lookup however many rows it has.

use std::collections::VecDeque;
use std::ops::Range;

use bevy_ecs::prelude::Component;
use tiletime_isa::{Dim, TensorView};
use tiletime_models::chip::Global;

use super::step::Transfer;

const GENERATIONS: u64 = 64;
/// The bytes that share one age from a launch to the next.
const PAGE_BYTES: u64 = 64 << 10;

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
    /// For each sector of each storage: twice the number of its piece, plus one if dirty.
    tags: Vec<Vec<u32>>,
    /// The first is that of the sectors which nothing has touched.
    pieces: Vec<Piece>,
    spare_pieces: Vec<u32>,
    /// The generations still held, oldest first.
    generations: VecDeque<Sectors>,
    oldest: u32,
    /// The first generation of this launch's own accesses.
    first_own: u32,
    held: u64,
}

/// A number of sectors. Sums wrap, as an access counts its own sectors out before it counts them in.
#[derive(Clone, Copy, Default)]
struct Sectors {
    all: u64,
    dirty: u64,
}

impl Sectors {
    #[inline]
    fn add(&mut self, more: Sectors) {
        (self.all, self.dirty) =
            (self.all.wrapping_add(more.all), self.dirty.wrapping_add(more.dirty));
    }

    #[inline]
    fn remove(&mut self, less: Sectors) {
        (self.all, self.dirty) =
            (self.all.wrapping_sub(less.all), self.dirty.wrapping_sub(less.dirty));
    }
}

/// The sectors that one access touched, and no later one has.
#[derive(Clone, Copy, Default)]
struct Piece {
    generation: u32,
    size: Sectors,
    /// Its offset, the length of its rows and their repetition, while it has all its sectors.
    shape: Option<(u64, u64, Dim)>,
    /// Its sectors, counted once for each row that they have a part of.
    touches: u64,
}

/// What one transfer needed of HBM.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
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
            pieces: vec![Piece::default()],
            spare_pieces: Vec::new(),
            generations: [Sectors::default()].into(),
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
            cache.generations.push_back(Sectors::default());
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
            let (last, piece) = ((first + generation).min(sectors.end), self.new_piece());
            let mut all = 0;
            for sector in first..last {
                let own = &mut self.tags[storage][place(sector)];
                if *own == 0 {
                    (*own, all) = (piece << 1 | u32::from(writes), all + 1);
                }
            }
            let size = Sectors { all, dirty: all * u64::from(writes) };
            self.pieces[piece as usize].size = size;
            self.held += all;
            self.settle(size);
        }
    }

    /// The runs of sectors that this launch has used and that are still held, the oldest first.
    pub fn used(&self) -> Vec<TensorView> {
        let (mut runs, shift) = (Vec::<(u32, TensorView)>::new(), self.sector_shift);
        let follows = |run: &TensorView, next: &TensorView| {
            (run.storage, run.offset + run.bytes) == (next.storage, next.offset)
        };
        for (storage, tags) in self.tags.iter().enumerate() {
            for sector in (0..).take_while(|&sector| place(sector) < tags.len()) {
                let generation = self.pieces[tags[place(sector)] as usize >> 1].generation;
                let next = TensorView { storage, offset: sector << shift, bytes: 1 << shift };
                match runs.last_mut() {
                    _ if generation < self.oldest.max(self.first_own) => {}
                    Some((newest, run))
                        if follows(run, &next) && !next.offset.is_multiple_of(PAGE_BYTES) =>
                    {
                        (*newest, run.bytes) = (generation.max(*newest), run.bytes + next.bytes);
                    }
                    _ => runs.push((generation, next)),
                }
            }
        }
        runs.dedup_by(|(generation, next), (earlier, run)| {
            let joins = generation == earlier && follows(run, next);
            run.bytes += if joins { next.bytes } else { 0 };
            joins
        });
        runs.sort_by_key(|&(generation, _)| generation);
        runs.into_iter().map(|(_, run)| run).collect()
    }

    fn newest(&self) -> u32 {
        self.oldest + self.generations.len() as u32 - 1
    }

    fn new_piece(&mut self) -> u32 {
        let number = self.spare_pieces.pop().unwrap_or_else(|| {
            self.pieces.push(Piece::default());
            self.pieces.len() as u32 - 1
        });
        self.pieces[number as usize] = Piece { generation: self.newest(), ..Piece::default() };
        number
    }

    pub(super) fn access(&mut self, transfer: &Transfer) -> Traffic {
        if transfer.bypass_l2 {
            let written_back = if transfer.is_atomic { transfer.bytes } else { 0 };
            return Traffic { direct: transfer.bytes, written_back, missed: 1.0 };
        }
        let (offset, run) = (transfer.offset, transfer.pattern.run_bytes());
        let shape = match transfer.pattern.dims() {
            [] => Some((offset, run, Dim { count: 1, stride: 0 })),
            &[rows] => Some((offset, run, rows)),
            _ => None,
        };
        let number = self.tags[transfer.storage][place(offset >> self.sector_shift)] as usize >> 1;
        let Piece { generation, size, shape: known, touches } = self.pieces[number];
        // The tags must already say which sectors are dirty afterwards.
        let keeps_tags = match transfer.writes {
            true => size.dirty == size.all,
            false => size.dirty == 0 || generation >= self.oldest,
        };
        let (moved, touches, misses) = if shape.is_some() && known == shape && keeps_tags {
            self.pieces[number].generation = self.newest();
            (size, touches, if self.leave(generation, size) { 0 } else { size.all })
        } else {
            let (moved, misses) = self.retag(transfer, shape);
            (moved, moved.all, misses)
        };
        self.held += misses;
        let written_back = self.settle(moved) << self.sector_shift;
        let fetched = if transfer.reads() { misses } else { 0 };
        let missed = fetched as f64 / touches.max(1) as f64;
        Traffic { direct: fetched << self.sector_shift, written_back, missed }
    }

    /// Takes sectors out of their generation; false if that has been evicted.
    #[inline]
    fn leave(&mut self, generation: u32, sectors: Sectors) -> bool {
        let age = generation.checked_sub(self.oldest);
        age.map(|age| self.generations[age as usize].remove(sectors)).is_some()
    }

    /// Makes a piece of a transfer's sectors. Returns those that it has moved, and how many of them missed.
    fn retag(&mut self, transfer: &Transfer, shape: Option<(u64, u64, Dim)>) -> (Sectors, u64) {
        let (own, mut tags) = (self.new_piece(), std::mem::take(&mut self.tags[transfer.storage]));
        let (shift, run) = (self.sector_shift, transfer.pattern.run_bytes());
        let (mut moved, mut misses) = (Sectors::default(), 0);
        let touched = own << 1 | u32::from(transfer.writes);
        // Takes `all` sectors from the piece of their old tag, and gives the tag for those that have `next`.
        let mut take = |(old, new): (u32, u32), all: u64, next: u32| {
            if all > 0 {
                let sectors = Sectors { all, dirty: all * u64::from(old & 1) };
                let piece = &mut self.pieces[old as usize >> 1];
                piece.size.remove(sectors);
                piece.shape = None;
                if piece.size.all == 0 && ![0, own].contains(&(old >> 1)) {
                    self.spare_pieces.push(old >> 1);
                }
                let generation = piece.generation;
                misses += if self.leave(generation, sectors) { 0 } else { all };
                moved.add(Sectors { all, dirty: all * u64::from(new & 1) });
            }
            touched | (next & u32::from(self.pieces[next as usize >> 1].generation >= self.oldest))
        };
        transfer.pattern.for_each_column(|at, rows| {
            // Copies, which stay in registers.
            let (tags, shift, run, mut first) = (&mut tags[..], shift, run, transfer.offset + at);
            // The sectors of a tile mostly have one tag, so those in a row are counted together.
            let (mut old, mut new, mut alike) = (0, touched, 0);
            for _ in 0..rows.count {
                for sector in first >> shift..((first + run - 1) >> shift) + 1 {
                    let tag = &mut tags[place(sector)];
                    if *tag != old {
                        (old, new) = (*tag, take((old, new), std::mem::take(&mut alike), *tag));
                    }
                    (*tag, alike) = (new, alike + 1);
                }
                first = first.wrapping_add(rows.stride);
            }
            take((old, new), alike, 0);
        });
        self.tags[transfer.storage] = tags;
        let piece = &mut self.pieces[own as usize];
        piece.size.add(moved);
        (piece.shape, piece.touches) = (shape, moved.all);
        (moved, misses)
    }

    /// Adds `moved` to the newest generation, evicts what no longer fits, and returns its dirty sectors.
    fn settle(&mut self, moved: Sectors) -> u64 {
        if let Some(newest) = self.generations.back_mut() {
            newest.add(moved);
            if newest.all * GENERATIONS >= self.capacity {
                self.generations.push_back(Sectors::default());
            }
        }
        let mut dirty = 0;
        while self.generations.len() > 1
            && (self.held > self.capacity || self.generations[0].all == 0)
        {
            let evicted = self.generations.pop_front().unwrap_or_default();
            (self.held, self.oldest) = (self.held - evicted.all, self.oldest + 1);
            dirty += evicted.dirty;
        }
        dirty
    }
}
