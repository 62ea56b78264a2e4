//! The instructions of an Ascend core: moves between its memories, the cube, the 910B's vector unit,
//! and the flags and locks that order its pipes.

mod cube;
mod img2col;
mod moves;
mod sync;
mod vector;

pub use cube::*;
pub use img2col::*;
pub use moves::*;
pub use sync::*;
pub use vector::*;

use super::Footprint;

/// The unit in which on-chip memories are addressed by most instructions.
pub const BLOCK_BYTES: u64 = 32;
/// The rows of a fractal, each of one block.
pub const FRACTAL_ROWS: u64 = 16;
/// The size of a fractal of cube operands.
pub const FRACTAL_BYTES: u64 = FRACTAL_ROWS * BLOCK_BYTES;

/// An instruction of a DMA engine or of the cube, whose counts and strides lay out its operands.
pub trait Tiled {
    /// Appends the bytes of each operand, under the role that it is declared with.
    fn footprint(&self, out: &mut Footprint);

    /// How many rows or fractals it moves, which with strides of zero its footprint does not show.
    fn repetitions(&self) -> u64 {
        1
    }

    /// Whether it reaches global memory without allocating in L2.
    fn bypasses_l2(&self) -> bool {
        false
    }

    /// How its stores to global memory combine with what is there.
    fn atomic(&self) -> Reduce {
        Reduce::None
    }
}
