//! The policies of AWS's NKI compiler, none of which is documented. The NKI front end applies them.

use serde::{Deserialize, Serialize};

use crate::Chip;

/// How the compiler places and orders a kernel's work. No policy changes a value.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Compiler {
    /// A loaded tile serves later loads of the same bytes until tiles of this share of SBUF have
    /// been allocated after it.
    pub reuse_distance: f64,
    /// The share of the free SBUF that tiles may take which are only kept for such loads.
    pub reuse_room: f64,
    /// The most instructions by which a transfer falls behind its position in the source.
    pub transfer_slack: u32,
    /// The older API's compiler merges turns of a loop until a tile has this many elements in a partition.
    pub vector_width: u32,
    /// The slower of two engines shares the work unless it takes more than this many times as long.
    pub second_engine_ratio: f64,
    /// The bytes of each partition that one allocation site gets for rotation.
    pub rotation_bytes: u64,
    /// The fewest further buffers that this gives a site.
    pub least_rotation: u32,
    /// The most further buffers that this gives a site.
    pub most_rotation: u32,
    /// Bytes count as in use for this many instructions after their last access.
    pub busy_for: u32,
    /// After this many instructions, reusing them is not expected to wait.
    pub idle_after: u32,
}

impl Compiler {
    /// The policies for a model file that states none.
    pub(super) fn built_in() -> Compiler {
        let chip = Chip::load("trn2").expect("the built-in chips load");
        chip.neuron.expect("Trn2 has a NeuronCore").compiler
    }
}
