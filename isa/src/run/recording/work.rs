//! All that the time of a vector function depends on, whatever the chip's constants.

use std::collections::BTreeMap;

use arrayvec::ArrayVec;

use crate::DType;
use crate::simd::SimdOp;

/// What a vector function asked of its unit.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Work {
    /// That of a SIMD function.
    Simd(SimdPath),
    /// That of a SIMT function.
    Simt(SimtCounts),
}

/// The register operations of a SIMD function, in the order in which they ran.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct SimdPath {
    /// Each but the first begins where a loop went back.
    pub turns: Vec<Turn>,
}

/// A stretch of a [`SimdPath`] in which no loop goes back.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Turn {
    /// How many times in a row it ran.
    pub count: u64,
    /// Its operations.
    pub steps: Vec<SimdStep>,
}

/// One register operation.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SimdStep {
    /// The operation.
    pub op: SimdOp,
    /// The type of its source lanes.
    pub dtype: DType,
    /// The registers that it writes.
    pub writes: ArrayVec<Register, 2>,
    /// The registers that it reads: its operands, its mask, and a result that it merges into.
    pub reads: ArrayVec<Register, 5>,
    /// Whether it names a mask.
    pub masked: bool,
    /// Whether its first operand is a scalar.
    pub from_scalar: bool,
    /// The stride of a block-strided access.
    pub stride: u32,
}

/// A register of a SIMD function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Register {
    /// A vector register.
    Vector(u32),
    /// A mask register.
    Mask(u32),
}

impl SimdPath {
    /// Appends an operation, which starts a turn if a loop has just gone back.
    pub fn push(&mut self, step: SimdStep, new_turn: bool) {
        if new_turn || self.turns.is_empty() {
            self.close();
            self.turns.push(Turn { count: 1, steps: Vec::new() });
        }
        if let Some(turn) = self.turns.last_mut() {
            turn.steps.push(step);
        }
    }

    /// Ends the last turn, and counts it with the one before if they are alike.
    pub fn close(&mut self) {
        if let [.., before, last] = &mut self.turns[..]
            && before.steps == last.steps
        {
            before.count += last.count;
            self.turns.pop();
        }
    }
}

named_enum! {
    /// The kinds of operation of a thread that differ in their time.
    pub enum SimtOp {
        Arithmetic = "arithmetic",
        Convert = "convert",
        Compare = "compare",
        Extreme = "extreme",
        Divide = "divide",
        Exp = "exp",
        Transcendental = "transcendental",
        Shuffle = "shuffle",
        Barrier = "barrier",
        Atomic = "atomic",
        UbLoad = "ub_load",
        UbStore = "ub_store",
        GmLoad = "gm_load",
        GmStore = "gm_store",
        /// A load of one element by all threads.
        SharedUbLoad = "shared_ub_load",
        /// A load of one element by all threads.
        SharedGmLoad = "shared_gm_load",
        /// A quotient or a remainder, unless the divisor is a constant.
        IntegerDivide = "integer_divide",
        /// A barrier that accesses to global memory must reach first.
        GmBarrier = "gm_barrier",
        /// A wait for loads from global memory.
        RoundTrip = "round_trip",
        /// A further pass of a warp's access to UB.
        BankConflict = "bank_conflict",
        /// A line of global memory beyond those that a dense access would move.
        ExtraLine = "extra_line",
        /// An atomic's turn on the line of global memory that has most.
        AtomicTurn = "atomic_turn",
        /// The same for one whose result nothing reads.
        PostedTurn = "posted_turn",
    }
}

/// One operation that some warps take together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SimtStep {
    /// Its kind.
    pub op: SimtOp,
    /// The bytes that each thread moves, if it is an access.
    pub bytes: u8,
    /// The warps that have an active thread.
    pub warps: u16,
}

/// The operations of a SIMT function.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct SimtCounts {
    /// The number of threads.
    pub threads: u32,
    /// How often each step was taken.
    pub steps: BTreeMap<SimtStep, u64>,
}

/// What a scalar unit computes between two of its effects.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ScalarWork {
    /// Its arithmetic operations and branches.
    pub operations: u64,
    /// How many of those jump back to the start of a loop.
    pub turns: u64,
    /// How many divide by a number that is not a constant.
    pub divisions: u64,
}

impl std::ops::AddAssign for ScalarWork {
    #[inline]
    fn add_assign(&mut self, more: ScalarWork) {
        self.operations = self.operations.saturating_add(more.operations);
        self.turns = self.turns.saturating_add(more.turns);
        self.divisions = self.divisions.saturating_add(more.divisions);
    }
}
