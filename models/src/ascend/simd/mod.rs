//! The pipeline that runs SIMD vector functions: its constants, and what each operation asks of it.

mod pipeline;
mod scheduler;
#[cfg(test)]
mod tests;

use std::num::NonZeroU8;

pub use pipeline::{Pipeline, Step};
pub use scheduler::{FunctionTime, Scheduler};
use serde::{Deserialize, Serialize};
use tiletime_isa::simd::{
    Arrange, Barrier, LaneBinary, LaneUnary, Load, MaskOp, Reduce, SimdOp, Store, Wide,
};
use tiletime_isa::{DType, named_enum};

/// A vector unit that runs register operations out of order. Times are whole cycles.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Simd {
    /// From a function's start to the dispatch of its first operation.
    pub start: u16,
    /// From the end of its last operation to its own.
    pub drain: u16,
    /// The least time that a function takes.
    pub minimum: u16,
    /// The operations dispatched in a cycle. A loop dispatches one turn a cycle at most.
    pub dispatch_width: NonZeroU8,
    /// The operations that can wait for their operands.
    pub window: NonZeroU8,
    /// The vector registers, those for renaming included.
    pub physical_registers: NonZeroU8,
    /// From the start of a register's last reader to its reuse.
    pub register_release: u8,
    /// The ports that start arithmetic. Each has a unit of every kind but [`Unit::CrossLane`].
    pub ports: NonZeroU8,
    /// The accesses to UB that can start in a cycle, of which one may be a store.
    pub memory_ports: NonZeroU8,
    /// How long before the end of an operation a store of its result can start.
    pub store_lead: u8,
    /// From the end of the accesses before a barrier to the start of those that it holds back.
    pub barrier: u8,
    /// The bank conflicts of a block-strided load.
    pub load_conflicts: Conflicts,
    /// The bank conflicts of a block-strided store.
    pub store_conflicts: Conflicts,
    /// The timing of each kind of operation.
    pub ops: Operations,
}

/// What a stride adds to an access, going by the largest power of two that divides it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Conflicts {
    /// What each unit of that power adds.
    pub cycles: u8,
    /// The power above which it gets no worse.
    pub limit: u8,
    /// Whether adjacent blocks are spared.
    pub spares_adjacent: bool,
}

named_enum! {
    /// What an operation holds while it is busy.
    pub enum Unit {
        Adder = "adder",
        Multiplier = "multiplier",
        Converter = "converter",
        /// Exponentials, logarithms, roots and quotients.
        Special = "special",
        /// Reductions and permutations. Only one port has it.
        CrossLane = "cross_lane",
        /// One of the memory ports.
        Load = "load",
        /// All of the memory ports.
        WideLoad = "wide_load",
        /// The memory port that writes.
        Store = "store",
    }
}

/// The timing of one kind of operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Timing {
    /// Where it runs.
    pub unit: Unit,
    /// How long it holds that unit.
    pub busy: NonZeroU8,
    /// From its start to that of an operation that uses its result.
    pub forward: u8,
    /// From its start to its end.
    pub latency: u8,
}

/// The kinds of operation. A name that ends in `_16` is for 16-bit lanes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[allow(missing_docs)]
pub struct Operations {
    pub load: Timing,
    /// A load of 512 bytes.
    pub double_load: Timing,
    /// Before its conflicts.
    pub strided_load: Timing,
    pub gather: Timing,
    pub store: Timing,
    /// A scatter, or a store of 512 bytes.
    pub double_store: Timing,
    /// Before its conflicts.
    pub strided_store: Timing,
    pub abs: Timing,
    /// Also maxima, minima, shifts, selections, broadcasts of scalars and all work on masks.
    pub logic: Timing,
    pub compare: Timing,
    pub add: Timing,
    pub integer_add: Timing,
    pub multiply: Timing,
    /// Between `f32` and the 16-bit floats.
    pub float_convert: Timing,
    /// Every other conversion, and rounding.
    pub convert: Timing,
    /// Also square roots.
    pub exp: Timing,
    pub exp_16: Timing,
    pub ln: Timing,
    pub ln_16: Timing,
    pub divide: Timing,
    pub divide_16: Timing,
    /// A reduction of each block or pair.
    pub block_reduce: Timing,
    /// The maximum or minimum of a register.
    pub extreme: Timing,
    pub sum: Timing,
    pub sum_16: Timing,
    /// A broadcast of a lane, an interleave, a pack or an unpack.
    pub shuffle: Timing,
    /// A permutation by index, a prefix count or a squeeze.
    pub permute: Timing,
    pub histogram: Timing,
}

/// What one operation asks of the pipeline.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Task {
    /// Work on a unit.
    Run(Timing),
    /// A copy of a whole register, which only gives it another name.
    Rename,
    /// An order among accesses.
    Barrier(Barrier),
}

/// What decides an operation's time, besides the operation and its lane type.
#[derive(Clone, Copy, Debug, Default)]
pub struct Circumstances {
    /// Whether it names a mask.
    pub masked: bool,
    /// Whether its first operand is a scalar.
    pub from_scalar: bool,
    /// The stride of a block-strided access.
    pub stride: i64,
}

impl Conflicts {
    fn slow(self, timing: Timing, stride: i64) -> Timing {
        let spared = self.spares_adjacent && stride == 1;
        let power = 1_u8.checked_shl(stride.trailing_zeros()).unwrap_or(u8::MAX).min(self.limit);
        let extra = if spared { 0 } else { power.saturating_mul(self.cycles) };
        let [forward, latency] =
            [timing.forward, timing.latency].map(|it| it.saturating_add(extra));
        Timing { unit: timing.unit, busy: timing.busy.saturating_add(extra), forward, latency }
    }
}

impl Simd {
    /// What an operation on lanes of `dtype` asks of the pipeline.
    pub fn task(&self, op: SimdOp, dtype: DType, circumstances: Circumstances) -> Task {
        use {Arrange as A, LaneBinary as B, LaneUnary as U};
        let Circumstances { masked, from_scalar, stride } = circumstances;
        let ops = &self.ops;
        let by_width = |wide, narrow| if dtype.bits() <= 16 { narrow } else { wide };
        let add = if dtype.is_float() { ops.add } else { ops.integer_add };
        let is_plain_float = |dtype: DType| dtype.is_float() && dtype.bits() >= 16;
        Task::Run(match op {
            SimdOp::Barrier(order) => return Task::Barrier(order),
            SimdOp::Arrange(A::Move) | SimdOp::Mask(MaskOp::Move) if !masked => {
                return Task::Rename;
            }
            SimdOp::Load(Load::Downsample | Load::Deinterleave) => ops.double_load,
            SimdOp::Load(Load::Strided) => self.load_conflicts.slow(ops.strided_load, stride),
            SimdOp::Load(Load::Gather | Load::GatherBlocks) => ops.gather,
            SimdOp::Load(_) => ops.load,
            SimdOp::Store(Store::Interleave | Store::Scatter) => ops.double_store,
            SimdOp::Store(Store::Strided) => self.store_conflicts.slow(ops.strided_store, stride),
            SimdOp::Store(_) => ops.store,
            SimdOp::Unary(U::Abs) if dtype.is_float() => ops.abs,
            SimdOp::Unary(U::Abs | U::Neg) | SimdOp::Binary(B::Add | B::Sub | B::AbsDiff) => add,
            SimdOp::Unary(U::Exp | U::Sqrt) | SimdOp::Binary(B::ExpDiff) => {
                by_width(ops.exp, ops.exp_16)
            }
            SimdOp::Unary(U::Ln) => by_width(ops.ln, ops.ln_16),
            SimdOp::Binary(B::Div) => by_width(ops.divide, ops.divide_16),
            SimdOp::Binary(B::Mul | B::Prelu) | SimdOp::Fma | SimdOp::Wide(Wide::Mul) => {
                ops.multiply
            }
            SimdOp::Unary(U::Relu | U::Not)
            | SimdOp::Binary(B::Max | B::Min | B::And | B::Or | B::Xor | B::Shl | B::Shr)
            | SimdOp::Arrange(A::Move | A::Select)
            | SimdOp::Pattern(_)
            | SimdOp::Mask(_) => ops.logic,
            SimdOp::Wide(_) | SimdOp::Arrange(A::Ramp | A::RampDown) => add,
            SimdOp::Compare(_) => ops.compare,
            SimdOp::Convert(it) if is_plain_float(dtype) && is_plain_float(it.to) => {
                ops.float_convert
            }
            SimdOp::Convert(_) | SimdOp::Round(_) => ops.convert,
            SimdOp::Reduce(Reduce::Sum) => by_width(ops.sum, ops.sum_16),
            SimdOp::Reduce(Reduce::Max | Reduce::Min) => ops.extreme,
            SimdOp::Reduce(_) => ops.block_reduce,
            SimdOp::Histogram(_) => ops.histogram,
            SimdOp::Arrange(A::Dup) if from_scalar => ops.logic,
            SimdOp::Arrange(A::Permute | A::Squeeze | A::PrefixCount) => ops.permute,
            SimdOp::Arrange(_) => ops.shuffle,
        })
    }
}
