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

impl Warmth {
    /// Whether L2 holds more than half of a tensor's bytes.
    pub fn holds_most_of(&self, tensor: &TensorView) -> bool {
        let end = |view: &TensorView| view.offset.saturating_add(view.bytes);
        let parts = self.cached.iter().filter(|part| part.storage == tensor.storage);
        let shared = parts
            .map(|part| end(part).min(end(tensor)).saturating_sub(part.offset.max(tensor.offset)));
        shared.fold(0, u64::saturating_add) > tensor.bytes / 2
    }
}
