//! Random numbers: one XORWOW generator for each partition. The chip's own streams are not
//! published, so only the distribution and the effect of seeding are the same.

use tiletime_isa::instr::View;
use tiletime_isa::instr::neuron::{Dropout, PARTITIONS, Random};

use super::elementwise::map_rows;
use super::tile::{Rows, all, column};
use crate::world::Memories;

/// Five words of xorshift, and a counter.
type State = [u32; 6];

pub(super) struct Generators(Vec<State>);

impl Default for Generators {
    fn default() -> Generators {
        Generators::spread_from(0)
    }
}

fn next(state: &mut State) -> u32 {
    let oldest = state[0] ^ (state[0] >> 2);
    state.copy_within(1..5, 0);
    state[4] ^= (state[4] << 4) ^ oldest ^ (oldest << 1);
    state[5] = state[5].wrapping_add(362_437);
    state[4].wrapping_add(state[5])
}

/// From 0 to below 1. The multiplication spreads the low bits, in which small seeds differ.
fn fraction(state: &mut State) -> f32 {
    (next(state).wrapping_mul(0x9E37_79B9) >> 8) as f32 / (1 << 24) as f32
}

impl Generators {
    /// Unrelated states for all partitions, from one word.
    fn spread_from(seed: u32) -> Generators {
        let word = |index: usize| {
            let mixed =
                (u64::from(seed) << 32 | (index as u64 + 1)).wrapping_mul(0x9E37_79B9_7F4A_7C15);
            ((mixed ^ mixed >> 31).wrapping_mul(0xBF58_476D_1CE4_E5B9) >> 32) as u32
        };
        Generators((0..PARTITIONS).map(|row| std::array::from_fn(|i| word(row * 6 + i))).collect())
    }

    pub fn seed(&mut self, seeds: View, memories: &impl Memories) {
        let words: Vec<u32> = all(memories, seeds);
        if let [seed] = words[..] {
            return *self = Generators::spread_from(seed);
        }
        for (state, row) in self.0.iter_mut().zip(words.chunks_exact(seeds.row_len())) {
            *state = std::array::from_fn(|i| row[i % row.len()]);
        }
    }

    pub fn save(&self, dst: View, memories: &mut impl Memories) {
        let mut to = Rows::new(dst);
        for (row, state) in self.0[..dst.rows()].iter().enumerate() {
            let words: Vec<u32> = state.iter().copied().cycle().take(dst.row_len()).collect();
            to.put(memories, row, &words);
        }
    }

    pub fn fill(&mut self, op: &Random, memories: &mut impl Memories) {
        let [least, most] = [op.min, op.max].map(|of| column::<f32>(memories, of, op.dst.rows()));
        for (row, state) in self.0[..op.dst.rows()].iter_mut().enumerate() {
            let draws = 0..op.dst.row_len();
            if op.uniform {
                let draws = draws.map(|_| least[row] + (most[row] - least[row]) * fraction(state));
                Rows::new(op.dst).put(memories, row, &draws.collect::<Vec<_>>());
            } else {
                Rows::new(op.dst).put(
                    memories,
                    row,
                    &draws.map(|_| next(state)).collect::<Vec<_>>(),
                );
            }
        }
    }

    pub fn dropout(&mut self, op: &Dropout, memories: &mut impl Memories) {
        let chance = column::<f32>(memories, op.probability, op.dst.rows());
        map_rows(memories, op.dst, op.data, |_, row, lanes: &mut [f32]| {
            lanes
                .iter_mut()
                .filter(|_| fraction(&mut self.0[row]) < chance[row])
                .for_each(|lane| *lane = 0.0);
        });
    }
}
