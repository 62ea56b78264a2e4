//! The instructions of a NeuronCore (AWS Trainium), after `nki.isa`. See `docs/reference/trainium.md`.
//!
//! Each names its engine. The engines are ordered by semaphores alone: [`SemInc`], the `semaphore`
//! of a transfer, and [`SemWait`]. Registers are the program's variables, and pipe `S` stands for
//! all the sequencers, so a wait on `S` orders a `load` or a branch after an engine's work.

/// Declares an instruction that can also fold each row of its result into its engine's accumulator.
macro_rules! reducing_instruction {
    ($(#[doc = $doc:literal])+ $name:ident / $builder:ident = $mnemonic:literal:
        $($head:ident)+ { $($fields:tt)* }) => {
        instruction! {
            $(#[doc = $doc])+
            $name / $builder = $mnemonic: $($head)+ {
                $($fields)*
                /// What happens to the engine's accumulator.
                reduce: ReduceCmd as State = ReduceCmd::Idle,
                /// How results are folded into it.
                reduce_op: Alu = Alu::Add,
                /// What `load_reduce` starts it from.
                reduce_init: Source as Read = 0,
                /// Receives it afterwards, one element a partition.
                dst_reduce: Option<View> as Write = 0,
                /// Whether that receives its negative.
                negate: bool = false,
            }
        }

        impl $name {
            /// How it uses its engine's accumulator.
            pub fn reduction(&self) -> Reduction {
                let &$name { reduce, reduce_op, reduce_init, dst_reduce, negate, .. } = self;
                Reduction { command: reduce, op: reduce_op, init: reduce_init, dst: dst_reduce, negate }
            }
        }
    };
}

mod dma;
mod elementwise;
mod footprint;
mod matmul;
mod modes;
mod search;
mod sync;

pub use dma::*;
pub use elementwise::*;
pub use matmul::*;
pub use modes::*;
pub use search::*;
pub use sync::*;

use super::{Group, Instr, OperandValue, View};
pub use crate::PARTITIONS;
use crate::Pipe;

/// The partitions that one bank of an engine's lanes serves.
pub const QUADRANT: usize = 32;
/// The partitions that one GpSimd core serves.
pub const GPSIMD_PARTITIONS: usize = 16;
/// The partitions that share one MX scale.
pub const MX_GROUP_PARTITIONS: usize = 8;
/// The values in one packed MX element.
pub const MX_LANES: usize = 4;
/// What a finished transfer adds to its semaphore: one for each DMA engine.
pub const TRANSFER_INCREMENT: u64 = 16;

/// An instruction of a NeuronCore.
pub trait OnEngine {
    /// The engine whose stream holds it.
    fn engine(&self) -> Pipe;
}

impl Instr {
    /// The engine whose stream holds a NeuronCore's instruction; `None` for any other.
    pub fn engine(&self) -> Option<Pipe> {
        match self.group() {
            Group::Semaphore(instr) => Some(instr.engine()),
            Group::Transfer(instr) => Some(instr.engine()),
            Group::Compute(instr) => Some(instr.engine()),
            Group::Scalar(_) | Group::Flag(_) | Group::Tile(_) | Group::Vector(_) => None,
        }
    }

    /// How it uses its engine's accumulator, if it can.
    pub fn reduction(&self) -> Option<Reduction> {
        match self {
            Instr::TensorScalar(op) => Some(op.reduction()),
            Instr::ScalarTensorTensor(op) => Some(op.reduction()),
            Instr::Activation(op) => Some(op.reduction()),
            Instr::Cumulative(op) => Some(op.reduction()),
            Instr::RangeSelect(op) => Some(op.reduction()),
            Instr::SelectReduce(op) => Some(op.reduction()),
            _ => None,
        }
    }

    /// Its access patterns, each with its position in the schema.
    pub fn views(&self) -> impl Iterator<Item = (usize, View)> + use<> {
        self.operands().into_iter().enumerate().filter_map(|(position, operand)| match operand {
            OperandValue::View(view) => Some((position, view)),
            _ => None,
        })
    }
}
