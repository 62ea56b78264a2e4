//! HIVM's whole-tile ops against plain loops, run through the simulator with its checks on.

mod arithmetic;
mod bench;
mod cost;
mod movement;

/// Values whose sums and products are exact in every type.
const SMALL: &[f64] = &[-3.0, -2.0, -1.0, 0.0, 1.0, 2.0, 3.0];
/// Enough for the temp buffer of any case.
const AMPLE: usize = 40 << 10;
