//! What a NeuronCore's instructions do to bytes.
//!
//! The chip's operand rules have passed and the footprint lies inside its memories, so shapes agree.

mod alu;
mod dma;
mod elementwise;
mod matmul;
mod random;
mod reduce;
mod search;
mod select;
mod tile;

use std::collections::BTreeMap;

pub(crate) use dma::{Pieces, indices, receive, transfer, transposed_shape};
pub(crate) use matmul::{Adds, multiply};
pub(crate) use select::{affine_keeps, range_keeps};
pub(crate) use tile::{Tile, numbers, swap_ends};
use tiletime_isa::instr::Instr;
use tiletime_isa::instr::neuron::PARTITIONS;
use tiletime_isa::{Pipe, Region};

use super::Memories;

/// What the engines of one core keep from one instruction to the next.
#[derive(Default)]
pub(crate) struct Registers {
    accumulators: BTreeMap<Pipe, [f32; PARTITIONS]>,
    generators: BTreeMap<Pipe, random::Generators>,
    /// The sums that the DMA engines hold, by destination.
    sums: BTreeMap<(Region, i64), Vec<f32>>,
    panels: matmul::Panels,
}

/// An index that a gather or scatter found outside its row. Its element is zero, or is dropped.
#[derive(Clone, Copy, Debug)]
pub(crate) struct StrayIndex {
    pub index: u32,
    pub len: usize,
}

/// Runs an instruction of Vector, Scalar or GpSimd.
pub(crate) fn execute(
    instr: &Instr,
    engine: Pipe,
    memories: &mut impl Memories,
    registers: &mut Registers,
) -> Option<StrayIndex> {
    let m = memories;
    let accumulator = registers.accumulators.entry(engine).or_insert([0.0; PARTITIONS]);
    let fold = instr.reduction().map(|reduction| reduce::Fold::begin(reduction, accumulator, m));
    let generators = registers.generators.entry(engine);
    match (instr, fold) {
        (Instr::TensorScalar(op), Some(fold)) => elementwise::tensor_scalar(op, m, fold),
        (Instr::ScalarTensorTensor(op), Some(fold)) => {
            elementwise::scalar_tensor_tensor(op, m, fold)
        }
        (Instr::Activation(op), Some(fold)) => elementwise::activation(op, m, fold),
        (Instr::Cumulative(op), Some(fold)) => reduce::cumulative(op, m, fold),
        (Instr::RangeSelect(op), Some(fold)) => select::range_select(op, m, fold),
        (Instr::SelectReduce(op), Some(fold)) => select::select_reduce(op, m, fold),
        (Instr::TensorCopy(op), _) => elementwise::copy(op, m),
        (Instr::Memset(op), _) => elementwise::memset(op, m),
        (Instr::TensorTensor(op), _) => elementwise::tensor_tensor(op, m),
        (Instr::TensorScan(op), _) => reduce::scan(op, m),
        (Instr::TensorReduce(op), _) => reduce::tensor_reduce(op, m),
        (Instr::PartitionReduce(op), _) => reduce::partition_reduce(op, m),
        (Instr::BnStats(op), _) => reduce::bn_stats(op, m),
        (Instr::BnAggr(op), _) => reduce::bn_aggr(op, m),
        (Instr::Iota(op), _) => select::iota(op, m),
        (Instr::AffineSelect(op), _) => select::affine_select(op, m),
        (Instr::CopyPredicated(op), _) => select::copy_predicated(op, m),
        (Instr::Dropout(op), _) => generators.or_default().dropout(op, m),
        (Instr::Random(op), _) => generators.or_default().fill(op, m),
        (Instr::SetRandomState(op), _) => generators.or_default().seed(op.seeds, m),
        (Instr::GetRandomState(op), _) => generators.or_default().save(op.dst, m),
        (Instr::NcTranspose(op), _) => matmul::transpose(op, true, m),
        (Instr::QuantizeMx(op), _) => matmul::quantize(op, m),
        (Instr::Max8(op), _) => search::max8(op, m),
        (Instr::FindIndex8(op), _) => search::find_index8(op, m),
        (Instr::MatchReplace8(op), _) => search::match_replace8(op, m),
        (Instr::TopK(op), _) => search::top_k(op, m),
        (Instr::StreamShuffle(op), _) => search::shuffle(op, m),
        (Instr::Nonzero(op), _) => search::nonzero(op, m),
        (Instr::SequenceBounds(op), _) => search::sequence_bounds(op, m),
        (Instr::Gather(op), _) => return search::gather(op, m),
        (Instr::LocalGather(op), _) => return search::local_gather(op, m),
        (Instr::IndirectCopy(op), _) => return search::indirect_copy(op, m),
        _ => unreachable!("the chip places no other instruction on these engines"),
    }
    None
}
