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

mod cube;
mod footprint;
mod issue;
mod moves;
pub mod neuron;
mod scalar;
mod sync;
mod vector;
mod view;

pub use cube::*;
pub use footprint::{Access, AccessKind, Footprint};
pub use issue::Issue;
use issue::decode_operand;
pub use moves::*;
use neuron::*;
pub use operand::{Argument, BadOperand, Bits, Field, Operand, OperandKind, OperandValue};
pub use scalar::*;
pub use sync::*;
pub use vector::*;
pub use view::{Axis, BadGeometry, Geometry, Ramp, Real, Source, View};

/// The unit in which on-chip memories are addressed by most instructions.
pub const BLOCK_BYTES: u64 = 32;
/// The rows of a fractal, each of one block.
pub const FRACTAL_ROWS: u64 = 16;
/// The size of a fractal of cube operands.
pub const FRACTAL_BYTES: u64 = FRACTAL_ROWS * BLOCK_BYTES;

/// The description of an instruction.
#[derive(Debug, PartialEq, Eq)]
pub struct Schema {
    /// Its name in the text form.
    pub mnemonic: &'static str,
    /// What it does.
    pub doc: &'static str,
    /// Its operands.
    pub fields: &'static [Field],
}

impl Schema {
    /// Whether the pointer at `position` is written through: the first operand is, and so is any
    /// whose name starts with `dst`.
    pub fn is_destination(&self, position: usize) -> bool {
        position == 0 || self.fields[position].name.starts_with("dst")
    }

    /// Whether the data behind the operand at `position` decides which bytes are touched.
    pub fn is_address_data(&self, position: usize) -> bool {
        matches!(self.fields[position].name, "gather" | "scatter")
    }
}

instruction_set! {
    BurstCopy,
    Fill,
    Nd2Nz,
    LoadTile,
    LoadScales,
    Mmad,
    Fixpipe,
    SetFlag,
    WaitFlag,
    Barrier,
    BarrierAll,
    GetBuffer,
    ReleaseBuffer,
    SetCross,
    WaitCross,
    CleanCache,
    DataBarrier,
    WaitWord,
    SetWord,
    VectorUnary,
    VectorBinary,
    VectorScalar,
    VectorDup,
    VectorConvert,
    VectorCompare,
    VectorSelect,
    VectorReduce,
    VectorGather,
    VectorSpread,
    VectorCompress,
    VectorTranspose,
    VectorSort,
    VectorMerge,
    SemInc,
    SemWait,
    CoreBarrier,
    @boxed
    DmaCopy,
    SendRecv,
    NcMatmul,
    NcMatmulMx,
    QuantizeMx,
    NcTranspose,
    TensorCopy,
    Memset,
    TensorTensor,
    TensorScalar,
    ScalarTensorTensor,
    Activation,
    TensorScan,
    Cumulative,
    TensorReduce,
    PartitionReduce,
    Iota,
    AffineSelect,
    RangeSelect,
    SelectReduce,
    CopyPredicated,
    BnStats,
    BnAggr,
    Dropout,
    Random,
    SetRandomState,
    GetRandomState,
    Max8,
    FindIndex8,
    MatchReplace8,
    TopK,
    StreamShuffle,
    Gather,
    LocalGather,
    IndirectCopy,
    Nonzero,
    SequenceBounds,
}

impl Instr {
    /// Whether it reaches global memory without allocating in L2.
    pub fn bypasses_l2(&self) -> bool {
        matches!(
            self,
            Instr::BurstCopy(BurstCopy { bypass_l2: true, .. })
                | Instr::Nd2Nz(Nd2Nz { bypass_l2: true, .. })
                | Instr::Fixpipe(Fixpipe { bypass_l2: true, .. })
        )
    }

    /// How many rows or fractals it moves, which with strides of zero its footprint does not show.
    pub fn repetitions(&self) -> u64 {
        let (inner, outer) = match self {
            Instr::BurstCopy(op) => (op.rows, op.planes),
            Instr::Nd2Nz(op) => (op.rows.max(op.cols), op.matrices),
            Instr::LoadTile(op) => (op.down, op.across),
            Instr::VectorCompress(op) => (op.rows, op.count),
            _ => (1, 1),
        };
        u64::from(inner) * u64::from(outer)
    }

    /// Appends the bytes that this instruction reads and writes to `out`.
    pub fn footprint(&self, out: &mut Footprint) {
        match self {
            Instr::BurstCopy(instr) => instr.footprint(out),
            Instr::Fill(instr) => instr.footprint(out),
            Instr::Nd2Nz(instr) => instr.footprint(out),
            Instr::LoadTile(instr) => instr.footprint(out),
            Instr::LoadScales(instr) => instr.footprint(out),
            Instr::Mmad(instr) => instr.footprint(out),
            Instr::Fixpipe(instr) => instr.footprint(out),
            _ if self.engine().is_some() => self.neuron_footprint(out),
            _ => self.vector_work().into_iter().for_each(|work| work.footprint(out)),
        }
    }
}
