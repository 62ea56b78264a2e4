//! The time of SIMT vector functions.

use serde::{Deserialize, Serialize};
use tiletime_isa::{BinaryOp, DType, UnaryOp};

/// A vector core running threads. Rates are those with enough warps to hide every latency.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Simt {
    /// The most threads in a function.
    pub max_threads: u32,
    /// What a kernel with a SIMT function loses of UB, which serves as the threads' cache.
    pub cache_bytes: u64,
    /// Starting and ending a function.
    pub launch: f64,
    /// What each warp adds to that.
    pub launch_per_warp: f64,
    /// From one operation of a warp to its next.
    pub issue: f64,
    /// The same after a shuffle, a barrier or a load from global memory.
    pub long_issue: f64,
    /// The threads served in a cycle, for each kind of operation.
    pub lanes_per_cycle: Lanes,
    /// The rate of loads from UB.
    pub ub_load_bytes_per_cycle: f64,
    /// The rate of stores to UB.
    pub ub_store_bytes_per_cycle: f64,
    /// The rate of loads from global memory.
    pub gm_load_bytes_per_cycle: f64,
    /// The rate of stores to global memory.
    pub gm_store_bytes_per_cycle: f64,
}

/// The threads served in a cycle.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Lanes {
    /// Sums, products, bit operations and branches.
    pub arithmetic: f64,
    /// Conversions and selects.
    pub convert: f64,
    /// Comparisons.
    pub compare: f64,
    /// Minima and maxima of floats.
    pub extreme: f64,
    /// Quotients, remainders and roots.
    pub divide: f64,
    /// Exponentials.
    pub exp: f64,
    /// Logarithms and the other transcendental functions.
    pub transcendental: f64,
    /// Exchanges within a warp.
    pub shuffle: f64,
    /// Atomic updates.
    pub atomic: f64,
}

impl Lanes {
    /// The rate of an operator on one value.
    pub fn unary(&self, op: UnaryOp) -> f64 {
        use UnaryOp::*;
        match op {
            Neg | Not | Abs | Popcount | Clz | Ctz => self.arithmetic,
            Floor | Ceil | Trunc | Round | Rint => self.convert,
            Sqrt | Rsqrt => self.divide,
            Exp | Exp2 | Exp10 => self.exp,
            _ => self.transcendental,
        }
    }

    /// The rate of an operator on two values.
    pub fn binary(&self, op: BinaryOp, dtype: DType) -> f64 {
        use BinaryOp::*;
        match op {
            Min | Max if dtype.is_float() => self.extreme,
            Div | Rem | FloorDiv | FloorMod => self.divide,
            Pow | Atan2 => self.transcendental,
            _ => self.arithmetic,
        }
    }
}

impl Simt {
    /// The threads in a warp.
    pub const WARP: usize = 32;

    /// The cycles of one operation that needs `busy` cycles of its unit and `issue` of each warp.
    ///
    /// With few warps the second decides and with many the first. Between them, the root of the
    /// squares follows the measured rates of 1 to 32 warps to within a tenth.
    pub fn cycles(busy: f64, issue: f64) -> f64 {
        (busy * busy + issue * issue).sqrt()
    }
}
