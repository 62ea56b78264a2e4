//! The time of SIMT vector functions.
//!
//! Arithmetic, accesses and waits for global memory overlap in part, as warps take turns at each. So a
//! function takes the root of the squares of those three sums, unless a queue of atomics takes longer.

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
    /// The size of that cache where the kernel leaves it room, which loads are taken to have.
    #[serde(default)]
    pub largest_cache_bytes: u64,
    /// Starting and ending a function.
    pub launch: f64,
    /// What each warp adds to that.
    pub launch_per_warp: f64,
    /// From a function's end to that of a wait for it. The next function need not wait so long.
    #[serde(default)]
    pub latency: f64,
    /// From one operation of a warp to its next.
    pub issue: f64,
    /// The same after a shuffle, a barrier or an atomic.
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
    /// The wait for loads that miss the data cache and hit L2.
    #[serde(default)]
    pub round_trip: f64,
    /// What HBM adds to that in a cold launch.
    #[serde(default)]
    pub cold_trip: f64,
    /// What a barrier adds when it follows accesses to global memory.
    #[serde(default)]
    pub gm_barrier: f64,
    /// What each further pass adds to a warp's access to UB.
    #[serde(default)]
    pub bank_conflict: f64,
    /// What each further line adds to an access to global memory.
    #[serde(default)]
    pub extra_line: f64,
    /// How long an atomic holds its line of global memory.
    #[serde(default)]
    pub atomic_turn: f64,
    /// The same for one whose result nothing reads.
    #[serde(default)]
    pub posted_turn: f64,
    /// What a warp's division of integers adds to the time of one of floats.
    #[serde(default)]
    pub integer_divide: f64,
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
    /// Atomic updates of UB.
    pub atomic: f64,
}

impl Simt {
    /// The threads in a warp.
    pub const WARP: usize = 32;
    /// The unit in which threads move global memory.
    pub const LINE_BYTES: u64 = 128;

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
            Div | Rem | FloorDiv | FloorMod if dtype.is_float() => SimtOp::Divide,
            Div | Rem | FloorDiv | FloorMod => SimtOp::IntegerDivide,
            Pow | Atan2 => SimtOp::Transcendental,
            _ => SimtOp::Arithmetic,
        }
    }

    /// The time of a function. A warp costs the same however few of its threads are active.
    pub fn cost(&self, counts: &SimtCounts, warm: bool) -> Cost {
        let [mut arithmetic, mut accesses, mut waits, mut queue] = [0.0; 4];
        for (&step, &count) in &counts.steps {
            let (sum, each) = match step.op {
                SimtOp::RoundTrip => {
                    (&mut waits, self.round_trip + if warm { 0.0 } else { self.cold_trip })
                }
                SimtOp::AtomicTurn => (&mut queue, self.atomic_turn),
                SimtOp::PostedTurn => (&mut queue, self.posted_turn),
                SimtOp::UbLoad
                | SimtOp::UbStore
                | SimtOp::GmLoad
                | SimtOp::GmStore
                | SimtOp::BankConflict
                | SimtOp::ExtraLine
                | SimtOp::GmBarrier => (&mut accesses, self.step_cycles(step)),
                _ => (&mut arithmetic, self.step_cycles(step)),
            };
            *sum += count as f64 * each;
        }
        let warps = counts.threads.div_ceil(Simt::WARP as u32);
        let launch = self.launch + self.launch_per_warp * f64::from(warps);
        let cycles = launch + Simt::cycles(Simt::cycles(arithmetic, accesses), waits).max(queue);
        Cost { interval: Ticks::from_cycles(cycles), latency: Ticks::from_cycles(self.latency) }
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

    /// The cycles for which a step keeps the core at work.
    fn step_cycles(&self, SimtStep { op, bytes, warps }: SimtStep) -> f64 {
        let (lanes, bytes, warps) = (&self.lanes_per_cycle, f64::from(bytes), f64::from(warps));
        let at = |lanes_per_cycle: f64, issue| {
            Simt::cycles(warps * Simt::WARP as f64 / lanes_per_cycle, issue)
        };
        match op {
            SimtOp::Arithmetic | SimtOp::SharedUbLoad => at(lanes.arithmetic, self.issue),
            SimtOp::Convert => at(lanes.convert, self.issue),
            SimtOp::Compare => at(lanes.compare, self.issue),
            SimtOp::Extreme => at(lanes.extreme, self.issue),
            SimtOp::Divide => at(lanes.divide, self.issue),
            SimtOp::IntegerDivide => at(lanes.divide, self.issue) + warps * self.integer_divide,
            SimtOp::Exp => at(lanes.exp, self.issue),
            SimtOp::Transcendental => at(lanes.transcendental, self.issue),
            SimtOp::Shuffle => at(lanes.shuffle, self.long_issue),
            SimtOp::Barrier | SimtOp::SharedGmLoad => at(lanes.arithmetic, self.long_issue),
            SimtOp::GmBarrier => at(lanes.arithmetic, self.long_issue) + self.gm_barrier,
            SimtOp::Atomic => at(lanes.atomic, self.long_issue),
            SimtOp::UbLoad => at(self.ub_load_bytes_per_cycle / bytes, self.issue),
            SimtOp::UbStore => at(self.ub_store_bytes_per_cycle / bytes, self.issue),
            SimtOp::GmLoad => at(self.gm_load_bytes_per_cycle / bytes, self.issue),
            SimtOp::GmStore => at(self.gm_store_bytes_per_cycle / bytes, self.issue),
            SimtOp::BankConflict => self.bank_conflict,
            SimtOp::ExtraLine => self.extra_line,
            SimtOp::RoundTrip | SimtOp::AtomicTurn | SimtOp::PostedTurn => 0.0,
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
