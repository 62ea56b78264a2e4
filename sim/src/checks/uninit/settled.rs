//! The tiles of a partitioned memory that were last written whole, with defined data.
//!
//! Most reads are of such a tile, and so need no look at each of its 128 rows.

use std::ops::Range;

use tiletime_isa::instr::BLOCK_BYTES;
use tiletime_isa::{PARTITION_PITCH, Pattern};

use super::Owner;
use crate::world::rectangle;

/// How many tiles are remembered.
const MOST: usize = 16;

struct Tile {
    start: u64,
    writer: Owner,
    pattern: Pattern,
    /// The blocks of each partition in which it has bytes.
    blocks: Range<u64>,
}

/// Whatever else makes bytes undefined or gives them to another buffer must clear this.
#[derive(Default)]
pub(super) struct Settled(Vec<Tile>);

impl Settled {
    #[inline]
    pub fn is_tile(pattern: &Pattern) -> bool {
        pattern.dims().last().is_some_and(|rows| rows.stride == PARTITION_PITCH)
    }

    #[inline]
    pub fn clear(&mut self) {
        self.0.clear();
    }

    #[inline]
    pub fn has(&self, start: u64, pattern: &Pattern, owner: Owner) -> bool {
        self.0
            .iter()
            .rev()
            .any(|it| (it.start, it.writer) == (start, owner) && it.pattern == *pattern)
    }

    /// The tiles after a write of one.
    pub fn with(mut self, start: u64, pattern: &Pattern, writer: Owner) -> Settled {
        let [_, columns] = rectangle(start, pattern);
        let blocks = columns.start / BLOCK_BYTES..columns.end.div_ceil(BLOCK_BYTES);
        // A row that runs into the next partition may meet any other.
        let is_apart = |it: &Tile| it.blocks.end <= blocks.start || blocks.end <= it.blocks.start;
        self.0.retain(|it| columns.end <= PARTITION_PITCH && (it.writer == writer || is_apart(it)));
        self.0.drain(..(self.0.len() + 1).saturating_sub(MOST));
        if columns.end <= PARTITION_PITCH {
            self.0.push(Tile { start, writer, pattern: pattern.clone(), blocks });
        }
        self
    }
}
