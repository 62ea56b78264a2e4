//! Instructions: what a scalar unit queues on its pipes.
//!
//! Each is declared once, and from that follow its resolved struct, its builder, its text form and
//! its verification. In a program an instruction is an [`Issue`], whose operands are expressions;
//! running that statement yields an [`Instr`]. Mode registers (atomics, padding, HF32) are operands
//! here, since the hardware captures them when it queues the instruction. A count of zero makes
//! any instruction do nothing.

#[macro_use]
mod define;
#[macro_use]
mod operand;

mod ascend;
mod footprint;
mod issue;
pub mod neuron;
mod scalar;
mod schema;
mod view;

pub use ascend::*;
pub use footprint::{Access, AccessKind, Footprint};
pub use issue::Issue;
use issue::decode_operand;
use neuron::*;
pub use operand::{Argument, BadOperand, Bits, Operand, OperandKind, OperandValue};
pub use scalar::*;
pub use schema::{Class, Field, Role, Schema};
pub use view::{Axis, BadGeometry, Geometry, Ramp, Real, Source, View};

type Inline<T> = T;

instruction_set! {
    /// What the scalar unit of any core can do.
    Scalar(ScalarInstr) in Inline {
        Barrier, BarrierAll, CleanCache, DataBarrier, WaitWord, SetWord,
    }
    /// Ascend's flags and buffer locks.
    Flag(FlagInstr) in Inline {
        SetFlag, WaitFlag, GetBuffer, ReleaseBuffer, SetCross, WaitCross,
    }
    /// Ascend's moves between memories, and its matrix multiply.
    Tile(TileInstr: Tiled) in Inline {
        BurstCopy, Fill, Nd2Nz, LoadTile, Img2Col, LoadScales, Mmad, Fixpipe,
    }
    /// Ascend's vector instructions that work from UB to UB.
    Vector(VectorInstr: Streamed) in Inline {
        VectorUnary, VectorBinary, VectorScalar, VectorDup, VectorConvert, VectorCompare,
        VectorSelect, VectorReduce, VectorGather, VectorSpread, VectorCompress, VectorTranspose,
        VectorSort, VectorMerge, VectorMergeLists, VectorMath,
    }
    /// A NeuronCore's semaphores, and its barrier between cores.
    Semaphore(SemaphoreInstr: OnEngine) in Inline {
        SemInc, SemWait, CoreBarrier,
    }
    /// A NeuronCore's transfers.
    Transfer(TransferInstr: OnEngine) in Box {
        DmaCopy, SendRecv,
    }
    /// What a NeuronCore's Tensor, Vector, Scalar and GpSimd engines compute.
    Compute(ComputeInstr: OnEngine) in Box {
        NcMatmul, NcMatmulMx, QuantizeMx, NcTranspose, TensorCopy, Memset, TensorTensor,
        TensorScalar, ScalarTensorTensor, Activation, TensorScan, Cumulative, TensorReduce,
        PartitionReduce, Iota, AffineSelect, RangeSelect, SelectReduce, CopyPredicated, BnStats,
        BnAggr, Dropout, Random, SetRandomState, GetRandomState, Max8, FindIndex8, MatchReplace8,
        TopK, StreamShuffle, Gather, LocalGather, IndirectCopy, Nonzero, SequenceBounds,
    }
}

impl Instr {
    /// How its results depend on what it reads.
    pub const fn class(&self) -> Class {
        self.opcode().schema().class
    }

    /// How many rows or fractals it moves, which with strides of zero its footprint does not show.
    pub fn repetitions(&self) -> u64 {
        match self.group() {
            Group::Tile(instr) => instr.repetitions(),
            Group::Vector(VectorInstr::VectorCompress(op)) => {
                u64::from(op.rows) * u64::from(op.count)
            }
            _ => 1,
        }
    }

    /// Whether it uses what its engine keeps between instructions.
    pub fn uses_state(&self) -> bool {
        let (schema, operands) = (self.opcode().schema(), self.operands());
        schema
            .uses_state(|at| schema.fields[at].default.map(OperandValue::Raw) != Some(operands[at]))
    }

    /// Appends the bytes that this instruction reads and writes to `out`.
    pub fn footprint(&self, out: &mut Footprint) {
        match self.group() {
            // A lock word is a sync object: neither its wait nor its set races with anything.
            Group::Scalar(_) | Group::Flag(_) | Group::Semaphore(_) => {}
            Group::Tile(instr) => instr.footprint(out),
            Group::Vector(instr) => instr.work().footprint(out),
            Group::Transfer(_) | Group::Compute(_) => self.views_footprint(out),
        }
    }
}
