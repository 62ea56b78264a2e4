//! Chips as data, and the cost formulas over them.

mod amounts;
pub mod ascend;
pub mod chip;
mod cost;
mod digest;
mod load;
pub mod machine;
pub mod neuron;
mod operators;
mod spread;

pub use ascend::rules::{Breach, Update};
pub use ascend::{simd, simt, vector};
pub use chip::{Chip, Owner};
pub use cost::{Cost, NotOnChip, Placement, RequestTime};
pub use load::{Basis, Citation, Constant, Model, ModelError};
pub use operators::{OperatorClass, OperatorRates, OperatorWork};
pub use spread::{Mechanism, Spread};
pub use tiletime_isa::Ticks;
