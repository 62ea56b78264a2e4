//! The time of SIMT vector functions.

use serde::{Deserialize, Serialize};
use tiletime_isa::recording::{SimtCounts, SimtOp, SimtStep};
use tiletime_isa::{BinaryOp, DType, UnaryOp};

use crate::{Cost, Ticks};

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

impl Simt {
    /// The threads in a warp.
    pub const WARP: usize = 32;

    /// The kind of an operator on one value.
    pub fn unary(op: UnaryOp) -> SimtOp {
        use UnaryOp::*;
        match op {
            Neg | Not | Abs | Popcount | Clz | Ctz => SimtOp::Arithmetic,
            Floor | Ceil | Trunc | Round | Rint => SimtOp::Convert,
            Sqrt | Rsqrt => SimtOp::Divide,
            Exp | Exp2 | Exp10 => SimtOp::Exp,
            _ => SimtOp::Transcendental,
        }
    }

    /// The kind of an operator on two values.
    pub fn binary(op: BinaryOp, dtype: DType) -> SimtOp {
        use BinaryOp::*;
        match op {
            Min | Max if dtype.is_float() => SimtOp::Extreme,
            Div | Rem | FloorDiv | FloorMod => SimtOp::Divide,
            Pow | Atan2 => SimtOp::Transcendental,
            _ => SimtOp::Arithmetic,
        }
    }

    /// The time of a function. A warp costs the same however few of its threads are active.
    pub fn cost(&self, counts: &SimtCounts) -> Cost {
        let warps = counts.threads.div_ceil(Simt::WARP as u32);
        let launch = self.launch + self.launch_per_warp * f64::from(warps);
        let cycles = counts.steps.iter().fold(launch, |cycles, (&step, &count)| {
            let (lanes_per_cycle, issue) = self.rates(step);
            let lanes = (usize::from(step.warps) * Simt::WARP) as f64;
            cycles + count as f64 * Simt::cycles(lanes / lanes_per_cycle, issue)
        });
        Cost { interval: Ticks::from_cycles(cycles), latency: Ticks::ZERO }
    }

    /// The bytes that a function's warps move to and from global memory.
    pub fn global_bytes(counts: &SimtCounts) -> u64 {
        let steps = counts.steps.iter();
        let moves = steps.filter(|(step, _)| matches!(step.op, SimtOp::GmLoad | SimtOp::GmStore));
        let bytes = |(step, &count): (&SimtStep, &u64)| {
            count.saturating_mul(u64::from(step.warps) * u64::from(step.bytes) * Simt::WARP as u64)
        };
        moves.map(bytes).fold(0, u64::saturating_add)
    }

    /// The threads served in a cycle, and the time from the step to its warp's next.
    fn rates(&self, SimtStep { op, bytes, .. }: SimtStep) -> (f64, f64) {
        let (lanes, bytes) = (&self.lanes_per_cycle, f64::from(bytes));
        match op {
            SimtOp::Arithmetic | SimtOp::SharedUbLoad => (lanes.arithmetic, self.issue),
            SimtOp::Convert => (lanes.convert, self.issue),
            SimtOp::Compare => (lanes.compare, self.issue),
            SimtOp::Extreme => (lanes.extreme, self.issue),
            SimtOp::Divide => (lanes.divide, self.issue),
            SimtOp::Exp => (lanes.exp, self.issue),
            SimtOp::Transcendental => (lanes.transcendental, self.issue),
            SimtOp::Shuffle => (lanes.shuffle, self.long_issue),
            SimtOp::Barrier | SimtOp::SharedGmLoad => (lanes.arithmetic, self.long_issue),
            SimtOp::Atomic => (lanes.atomic, self.long_issue),
            SimtOp::UbLoad => (self.ub_load_bytes_per_cycle / bytes, self.issue),
            SimtOp::UbStore => (self.ub_store_bytes_per_cycle / bytes, self.issue),
            SimtOp::GmLoad => (self.gm_load_bytes_per_cycle / bytes, self.long_issue),
            SimtOp::GmStore => (self.gm_store_bytes_per_cycle / bytes, self.issue),
        }
    }

    /// The cycles of one operation that needs `busy` cycles of its unit and `issue` of each warp.
    ///
    /// With few warps the second decides and with many the first. Between them, the root of the
    /// squares follows the measured rates of 1 to 32 warps to within a tenth.
    pub fn cycles(busy: f64, issue: f64) -> f64 {
        (busy * busy + issue * issue).sqrt()
    }
}
