//! Chips as data, and the cost formulas over them.

pub mod chip;
mod cost;
mod time;

pub use chip::Chip;
pub use cost::{Cost, NotOnChip, Placement};
pub use time::Ticks;
