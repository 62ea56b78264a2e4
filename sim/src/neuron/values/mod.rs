//! What a NeuronCore's instructions do to bytes.
//!
//! The chip's operand rules have passed and the footprint lies inside its memories, so shapes agree.

mod alu;
mod dma;
mod elementwise;
mod gather;
mod matmul;
mod random;
mod reduce;
mod search;
mod select;
mod tile;

pub(crate) use dma::{
    Held, Pieces, in_order_of_dst, indices, present, receive, transfer, used_indices,
};
pub(crate) use elementwise::arguments;
pub(crate) use gather::Moves;
pub(crate) use matmul::{Adds, Panels, multiply, scale_row};
pub(crate) use select::Choice;
pub(crate) use tile::{Tile, numbers, swap_ends};
use tiletime_isa::instr::neuron::PARTITIONS;
use tiletime_isa::instr::{ComputeInstr, Group, Instr};

use crate::world::Memories;

/// The registers of Vector, Scalar or GpSimd.
pub(crate) struct Registers {
    accumulator: [f32; PARTITIONS],
    generators: Option<random::Generators>,
}

impl Default for Registers {
    fn default() -> Registers {
        Registers { accumulator: [0.0; PARTITIONS], generators: None }
    }
}

/// Runs an instruction of Vector, Scalar or GpSimd.
pub(crate) fn execute(instr: &Instr, memories: &mut impl Memories, registers: &mut Registers) {
    let m = memories;
    let accumulator = &mut registers.accumulator;
    let fold = instr.reduction().map(|reduction| reduce::Fold::begin(reduction, accumulator, m));
    let generators = &mut registers.generators;
    let Group::Compute(op) = instr.group() else { unreachable!("an engine computes") };
    let fold = || fold.expect("the instruction is declared with a reduction");
    match op {
        ComputeInstr::TensorScalar(op) => elementwise::tensor_scalar(op, m, fold()),
        ComputeInstr::ScalarTensorTensor(op) => elementwise::scalar_tensor_tensor(op, m, fold()),
        ComputeInstr::Activation(op) => elementwise::activation(op, m, fold()),
        ComputeInstr::Cumulative(op) => reduce::cumulative(op, m, fold()),
        ComputeInstr::RangeSelect(op) => select::range_select(op, m, fold()),
        ComputeInstr::SelectReduce(op) => select::select_reduce(op, m, fold()),
        ComputeInstr::TensorCopy(op) => elementwise::copy(op, m),
        ComputeInstr::Memset(op) => elementwise::memset(op, m),
        ComputeInstr::TensorTensor(op) => elementwise::tensor_tensor(op, m),
        ComputeInstr::TensorScan(op) => reduce::scan(op, m),
        ComputeInstr::TensorReduce(op) => reduce::tensor_reduce(op, m),
        ComputeInstr::PartitionReduce(op) => reduce::partition_reduce(op, m),
        ComputeInstr::BnStats(op) => reduce::bn_stats(op, m),
        ComputeInstr::BnAggr(op) => reduce::bn_aggr(op, m),
        ComputeInstr::Iota(op) => select::iota(op, m),
        ComputeInstr::AffineSelect(op) => select::affine_select(op, m),
        ComputeInstr::CopyPredicated(op) => select::copy_predicated(op, m),
        ComputeInstr::Dropout(op) => generators.get_or_insert_default().dropout(op, m),
        ComputeInstr::Random(op) => generators.get_or_insert_default().fill(op, m),
        ComputeInstr::SetRandomState(op) => generators.get_or_insert_default().seed(op.seeds, m),
        ComputeInstr::GetRandomState(op) => generators.get_or_insert_default().save(op.dst, m),
        ComputeInstr::NcTranspose(op) => matmul::transpose(op, true, m),
        ComputeInstr::QuantizeMx(op) => matmul::quantize(op, m),
        ComputeInstr::Max8(op) => search::max8(op, m),
        ComputeInstr::FindIndex8(op) => search::find_index8(op, m),
        ComputeInstr::MatchReplace8(op) => search::match_replace8(op, m),
        ComputeInstr::TopK(op) => search::top_k(op, m),
        ComputeInstr::StreamShuffle(op) => search::shuffle(op, m),
        ComputeInstr::Nonzero(op) => search::nonzero(op, m),
        ComputeInstr::SequenceBounds(op) => search::sequence_bounds(op, m),
        ComputeInstr::Gather(_) | ComputeInstr::LocalGather(_) | ComputeInstr::IndirectCopy(_) => {
            Moves::of(instr).into_iter().for_each(|moves| moves.run(m))
        }
        ComputeInstr::NcMatmul(_) | ComputeInstr::NcMatmulMx(_) => {
            unreachable!("only the Tensor engine multiplies")
        }
    }
}
