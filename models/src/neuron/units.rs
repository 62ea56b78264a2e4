//! The engines that have each instruction, after the `nki.isa` reference.
//!
//! An instruction that is missing here does not compile, and a model that lacks one of these rates does
//! not load.

use tiletime_isa::Pipe::{self, GpSimd, Scalar, Tensor, Vector};
use tiletime_isa::instr::ComputeInstr;
use tiletime_isa::instr::Opcode::{self, *};

use super::Neuron;

/// Each engine comes with the first generation in which it has the instruction.
const UNITS: &[(Opcode, &[(Pipe, u8)])] = &[
    (NcMatmul, &[(Tensor, 2)]),
    (NcMatmulMx, &[(Tensor, 4)]),
    (QuantizeMx, &[(Vector, 4)]),
    (NcTranspose, &[(Tensor, 2), (Vector, 2)]),
    (TensorCopy, &[(Vector, 2), (Scalar, 2), (GpSimd, 2)]),
    (Memset, &[(Vector, 2), (GpSimd, 2)]),
    (TensorTensor, &[(Vector, 2), (GpSimd, 2)]),
    (TensorScalar, &[(Vector, 2), (Scalar, 2), (GpSimd, 2)]),
    (ScalarTensorTensor, &[(Vector, 2)]),
    (Activation, &[(Scalar, 2)]),
    (TensorScan, &[(Vector, 2)]),
    (Cumulative, &[(Vector, 2)]),
    (TensorReduce, &[(Vector, 2)]),
    (PartitionReduce, &[(GpSimd, 2)]),
    (Iota, &[(GpSimd, 2)]),
    (AffineSelect, &[(GpSimd, 2)]),
    (RangeSelect, &[(Vector, 3)]),
    (SelectReduce, &[(Vector, 2)]),
    (CopyPredicated, &[(Vector, 2)]),
    (BnStats, &[(Vector, 2)]),
    (BnAggr, &[(Vector, 2)]),
    (Dropout, &[(Vector, 2)]),
    (Random, &[(Vector, 2), (GpSimd, 3)]),
    (SetRandomState, &[(Vector, 2), (GpSimd, 3)]),
    (GetRandomState, &[(GpSimd, 3), (Vector, 4)]),
    (Max8, &[(Vector, 2)]),
    (FindIndex8, &[(Vector, 2)]),
    (MatchReplace8, &[(Vector, 2)]),
    (TopK, &[(GpSimd, 2)]),
    (StreamShuffle, &[(Vector, 2)]),
    (Gather, &[(GpSimd, 2)]),
    (LocalGather, &[(GpSimd, 2)]),
    (IndirectCopy, &[(Vector, 4), (Scalar, 4), (GpSimd, 4)]),
    (Nonzero, &[(GpSimd, 3)]),
    (SequenceBounds, &[(GpSimd, 2)]),
];

const _: () = {
    let (opcodes, mut at) = (ComputeInstr::OPCODES, 0);
    while at < opcodes.len() {
        let has_row = at < UNITS.len() && UNITS[at].0 as usize == opcodes[at] as usize;
        assert!(has_row, "`UNITS` needs a row for each instruction, in the order of their group");
        at += 1;
    }
};

impl Neuron {
    /// An engine and an instruction of this generation that the model gives no rate. The Tensor engine's
    /// rates are fields of [`Array`](super::Array).
    pub(crate) fn missing_rate(&self) -> Option<(Pipe, &'static str)> {
        UNITS.iter().find_map(|&(opcode, engines)| {
            let mnemonic = opcode.schema().mnemonic;
            let is_rated =
                |pipe| self.engines.get(&pipe).is_some_and(|it| it.element.contains_key(mnemonic));
            let lacks = |&&(pipe, since): &&(Pipe, u8)| {
                pipe != Tensor && since <= self.generation && !is_rated(pipe)
            };
            engines.iter().find(lacks).map(|&(pipe, _)| (pipe, mnemonic))
        })
    }
}
