//! A set of threads.

use std::ops::Range;

use arrayvec::ArrayVec;
use bitvec::vec::BitVec;
use tiletime_models::simt::Simt;

/// A bit for each thread, with what every step asks about them.
#[derive(Clone, Default, Hash)]
pub(crate) struct Threads {
    mask: BitVec<u64>,
    /// Each longest range of neighbours, rising. There is nearly always just one.
    runs: Vec<Range<usize>>,
    len: usize,
    warps: u16,
}

impl Threads {
    pub fn all(count: usize) -> Threads {
        let mut mask = BitVec::repeat(true, count);
        mask.set_uninitialized(false);
        Threads::new(mask)
    }

    fn new(mask: BitVec<u64>) -> Threads {
        let (mut runs, mut len, mut warps) = (Vec::<Range<usize>>::new(), 0, 0);
        for (base, &word) in (0..).step_by(64).zip(mask.as_raw_slice()) {
            len += word.count_ones() as usize;
            warps += u16::from(word as u32 != 0) + u16::from(word >> Simt::WARP != 0);
            let mut rest = word;
            while rest != 0 {
                let first = rest.trailing_zeros();
                let past = first + (rest >> first).trailing_ones();
                rest &= u64::MAX.unbounded_shl(past);
                let run = base + first as usize..base + past as usize;
                match runs.last_mut().filter(|last| last.end == run.start) {
                    Some(last) => last.end = run.end,
                    None => runs.push(run),
                }
            }
        }
        Threads { mask, runs, len, warps }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn runs(&self) -> &[Range<usize>] {
        &self.runs
    }

    pub fn iter(&self) -> impl Iterator<Item = u16> {
        self.runs.iter().flat_map(Range::clone).map(|thread| thread as u16)
    }

    /// The lowest thread of a set that has any.
    pub fn first(&self) -> u16 {
        self.runs[0].start as u16
    }

    /// The highest thread of a set that has any.
    pub fn last(&self) -> u16 {
        self.runs[self.runs.len() - 1].end as u16 - 1
    }

    /// How many warps have any.
    pub fn warp_count(&self) -> u16 {
        self.warps
    }

    /// How many threads it has in each warp that has any.
    pub fn warp_sizes(&self) -> impl Iterator<Item = usize> {
        let halves = self
            .mask
            .as_raw_slice()
            .iter()
            .flat_map(|&word| [word as u32, (word >> Simt::WARP) as u32]);
        halves.map(|half| half.count_ones() as usize).filter(|&size| size > 0)
    }

    /// The threads of each warp that has any.
    pub fn warps(&self) -> impl Iterator<Item = ArrayVec<u16, { Simt::WARP }>> {
        let mut threads = self.iter().peekable();
        std::iter::from_fn(move || {
            let warp = usize::from(*threads.peek()?) / Simt::WARP;
            let next = || threads.next_if(|&it| usize::from(it) / Simt::WARP == warp);
            Some(std::iter::from_fn(next).collect())
        })
    }

    /// Adds threads that it does not have.
    pub fn add(&mut self, other: Threads) {
        *self = if self.is_empty() { other } else { Threads::new(other.mask | &self.mask) };
    }

    /// Takes out the threads that `leave`, which is asked of the others too.
    #[inline]
    pub fn split_off(&mut self, leaves: impl Fn(usize) -> bool) -> Threads {
        let (mut leaving, count) = (self.mask.clone(), self.mask.len());
        for (base, word) in
            (0..).step_by(64).zip(leaving.as_raw_mut_slice()).filter(|(_, it)| **it != 0)
        {
            let threads = base..count.min(base + 64);
            *word &=
                threads.fold(0, |bits, thread| bits | u64::from(leaves(thread)) << (thread - base));
        }
        match Threads::new(leaving) {
            leaving if leaving.is_empty() => leaving,
            leaving if leaving.len == self.len => std::mem::take(self),
            leaving => {
                *self = Threads::new(std::mem::take(&mut self.mask) ^ &leaving.mask);
                leaving
            }
        }
    }
}
