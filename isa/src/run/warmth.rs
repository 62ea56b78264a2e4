//! What earlier launches have left for one.

use crate::TensorView;

/// What a launch finds on the chip. The default is a cold chip.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Warmth {
    /// Whether its code has run before.
    pub code: bool,
    /// The parts of its allocations that L2 holds, the least recently used first.
    pub cached: Vec<TensorView>,
}
