//! The types, operators, engines and generations of each instruction, after the `nki.isa` reference
//! and the release notes of Neuron SDK 2.32. Shapes are in [`super::shapes`].
//!
//! A rule is a warning where kernels that break it are known to run, or where only one of AWS's
//! compilers refuses it.

use tiletime_isa::DType::{self, *};
use tiletime_isa::PARTITION_PITCH;
use tiletime_isa::Pipe::{GpSimd, Scalar, Vector};
use tiletime_isa::Space::{Gm, Sbuf};
use tiletime_isa::instr::neuron::Alu::*;
use tiletime_isa::instr::neuron::ReduceCmd::{Idle, LoadReduce, Reduce, Reset, ResetReduce};
use tiletime_isa::instr::neuron::{Alu, Dge, DmaCopy, Function, PARTITIONS};
use tiletime_isa::instr::{Instr, Opcode, Source, View};

use super::BN_STATS_LIMIT;
use super::condition::Condition::{self, *};

/// The rules of an instruction in one of its forms.
pub(super) struct Row {
    pub opcode: Opcode,
    /// The words for the form, such as "with a bitwise operator". None if it is the only one.
    pub form: &'static str,
    /// What makes it that form.
    pub when: Conditions,
    pub errors: Conditions,
    pub warnings: Conditions,
}

type Conditions = &'static [Condition];

const fn of(opcode: Opcode) -> Row {
    Row { opcode, form: "", when: &[], errors: &[], warnings: &[] }
}

impl Row {
    const fn when(self, form: &'static str, when: Conditions) -> Row {
        Row { form, when, ..self }
    }

    const fn must(self, errors: Conditions) -> Row {
        Row { errors, ..self }
    }

    const fn should(self, warnings: Conditions) -> Row {
        Row { warnings, ..self }
    }
}

const INTEGERS: &[DType] = &[I8, I16, I32, U8, U16, U32, Bool];
const WORDS: &[DType] = &[I32, U32];
const TWO_BYTES: &[DType] = &[F16, Bf16, I16, U16];
const ONE_BYTE: &[DType] = &[I8, U8, Bool, E4m3, E4m3Inf, E5m2, E8m0];
const I32_MIN: i64 = i32::MIN as i64;
const I32_MAX: i64 = i32::MAX as i64;

const BITWISE: &[Alu] =
    &[Invert, LogicalNot, BitwiseAnd, BitwiseOr, BitwiseXor, LeftShift, RightShift];
const UNARY: &[Alu] = &[Abs, Square, Relu, Rsqrt, Reciprocal, Invert, LogicalNot];
const MAGNITUDES: &[Alu] = &[AbsMax, AbsMin];
const NEW_IN_V4: &[Alu] = &[AbsMax, AbsMin, Square, Relu];
const BOUNDS: &[Alu] = &[Equal, Less, LessEqual, Greater, GreaterEqual];
const COMPARISONS: &[Alu] = &[Equal, NotEqual, Less, LessEqual, Greater, GreaterEqual];
const REDUCTIONS: &[Alu] = &[
    Add, Subtract, Multiply, Maximum, Minimum, AbsMax, AbsMin, LogicalAnd, LogicalOr, LogicalXor,
    BitwiseAnd, BitwiseOr, BitwiseXor,
];
const REDUCING: Condition = Command(&[Reset, Reduce, ResetReduce, LoadReduce]);

#[rustfmt::skip]
pub(super) const ROWS: &[Row] = &[
    // dma_copy and dma_transpose
    of(Opcode::DmaCopy)
        .must(&[Type("gather", INTEGERS), Type("scatter", INTEGERS)]),
    of(Opcode::DmaCopy).when("with an index for each row", &[Holds(gathers_rows, "")])
        .should(&[In("src", Gm), Type("gather", WORDS)]),
    of(Opcode::DmaCopy).when("with an index for each row", &[Holds(scatters_rows, "")])
        .should(&[In("dst", Gm), Type("scatter", WORDS)]),
    of(Opcode::DmaCopy).when("as a transpose", &[IsSet("transpose")])
        .must(&[In("dst", Sbuf), SameType("dst", "src"), IsZero("scatter")])
        .should(&[NotType("src", ONE_BYTE)]),
    of(Opcode::DmaCopy).when("as a transpose by `hwdge`", &[IsSet("transpose"), Descriptors(&[Dge::Hwdge])])
        .must(&[
            Type("src", TWO_BYTES),
            Holds(has_rows_for_hwdge, "`src` must have 16 rows; with more axes 1, 2, 4, 8 or 16, which the last axis but one multiplies to a multiple of 16"),
            Holds(has_narrow_source, "the last axis of `src` holds 128 elements at most"),
        ]),
    of(Opcode::DmaCopy).when("as a gathering transpose", &[IsSet("transpose"), Holds(gathers_rows, "")])
        .must(&[
            Since(3), In("src", Gm), Type("src", TWO_BYTES), Type("gather", &[U32]),
            Holds(has_narrow_source, "the last axis of `src` holds 128 elements at most"),
            Holds(|it| transfer(it, |op| op.src.rows().is_multiple_of(16)), "it must take a multiple of 16 rows"),
            Holds(has_one_middle_axis, "of four axes, the second or third must have size 1"),
            Holds(has_columns_of_indices, "the indices must lie in one column of a multiple of 16 partitions, or in columns of 128"),
        ]),

    // tensor_copy
    of(Opcode::TensorCopy).when("on the first generation's Scalar, which copies through fp32", &[Before(3), On(&[Scalar])])
        .should(&[NotType("src", WORDS)]),
    of(Opcode::CopyPredicated)
        .must(&[Type("predicate", &[U8, U16, U32, Bool]), SameType("src", "dst")]),
    of(Opcode::IndirectCopy)
        .must(&[Type("indices", INTEGERS), In("indices", Sbuf)])
        .should(&[Holds(starts_with_its_indices, "`src` must start on the same partition as `indices`")]),
    of(Opcode::IndirectCopy).when("as a scatter on Scalar", &[IsSet("scatter"), On(&[Scalar])])
        .must(&[In("dst", Sbuf)]),
    of(Opcode::NcTranspose).when("on Vector", &[On(&[Vector])])
        .must(&[SameType("dst", "data")]),
    of(Opcode::StreamShuffle)
        .must(&[SameType("dst", "src")]),

    // tensor_tensor
    of(Opcode::TensorTensor)
        .must(&[NotOp("op", UNARY), NotOp("op", &[Average])]),
    of(Opcode::TensorTensor).when("with a bitwise operator", &[Op("op", BITWISE)])
        .must(&[On(&[Vector]), Type("data1", INTEGERS), Type("data2", INTEGERS), Type("dst", INTEGERS)]),
    of(Opcode::TensorTensor).when("with `power`", &[Op("op", &[Power])])
        .must(&[On(&[GpSimd])]),
    of(Opcode::TensorTensor).when("with `abs_max` or `abs_min`", &[Op("op", MAGNITUDES)])
        .must(&[Since(4), On(&[Vector])]),

    // tensor_scalar and tensor_scalar_reduce
    of(Opcode::TensorScalar)
        .must(&[NotOp("op0", &[Average]), NotOp("op1", &[Average]), Holds(has_one_class_of_operators, "its operators must be both bitwise or both arithmetic")])
        .should(&[NotOp("op1", NEW_IN_V4)]),
    of(Opcode::TensorScalar).when("with bitwise operators", &[Holds(is_bitwise, "")])
        .must(&[
            On(&[Vector]), Command(&[Idle]), Type("data", INTEGERS), Type("dst", INTEGERS),
            Type("operand0", INTEGERS), Type("operand1", INTEGERS),
        ]),
    of(Opcode::TensorScalar).when("with arithmetic operators", &[Holds(|it| !is_bitwise(it), "")])
        .must(&[Type("operand0", &[F32]), Type("operand1", &[F32])]),
    of(Opcode::TensorScalar).when("with a unary operator", &[Op("op0", UNARY), NotOp("op0", &[Invert])])
        .must(&[IsZero("operand0")]),
    of(Opcode::TensorScalar).when("with this `op0`", &[Op("op0", NEW_IN_V4)])
        .must(&[Since(4)]),
    of(Opcode::TensorScalar).when("with this `op1`", &[Op("op1", NEW_IN_V4)])
        .must(&[Since(4)]),
    of(Opcode::TensorScalar).when("with `rsqrt`", &[Op("op0", &[Rsqrt])])
        .must(&[On(&[GpSimd, Scalar])]),
    of(Opcode::TensorScalar).when("with `power`", &[Op("op0", &[Power])])
        .should(&[On(&[GpSimd])]),
    of(Opcode::TensorScalar).when("with a reduction", &[REDUCING])
        .must(&[
            On(&[Vector]), Op("op1", &[Bypass]), Command(&[ResetReduce, Reduce, LoadReduce]), Type("reduce_init", &[F32]),
            Op("reduce_op", &[Add, Multiply, Maximum, Minimum, AbsMax, AbsMin]),
        ])
        .should(&[IsZero("reverse0"), NotOp("reduce_op", MAGNITUDES)]),

    // scalar_tensor_tensor, tensor_tensor_scan and tensor_scalar_cumulative
    of(Opcode::ScalarTensorTensor)
        .must(&[NotOp("op0", BITWISE), NotOp("op1", BITWISE), NotOp("op0", &[Average]), NotOp("op1", &[Average]), NotOp("op1", UNARY)])
        .should(&[NotOp("op0", &[Power, Rsqrt]), NotOp("op1", &[Power])]),
    of(Opcode::ScalarTensorTensor).when("before Trn3", &[Before(4)])
        .must(&[NotOp("op0", NEW_IN_V4), NotOp("op1", NEW_IN_V4)]),
    of(Opcode::TensorScan)
        .must(&[
            NotOp("op0", BITWISE), NotOp("op0", UNARY), NotOp("op0", &[Average]),
            NotOp("op1", BITWISE), NotOp("op1", UNARY), NotOp("op1", &[Average]),
        ])
        .should(&[NotOp("op0", &[Power]), NotOp("op1", &[Power])]),
    of(Opcode::TensorScan).when("before Trn3", &[Before(4)])
        .must(&[NotOp("op0", NEW_IN_V4), NotOp("op1", NEW_IN_V4)]),
    of(Opcode::Cumulative)
        .must(&[
            NotOp("op0", BITWISE), NotOp("op0", &[Average]), Op("reduce_op", &[Add, Subtract, Multiply, Maximum, Minimum]),
            NotType("src", &[I32, U32, Hf32]), NotType("dst", &[I32, U32, Hf32]), Type("operand0", &[F32]), Type("reduce_init", &[F32]),
        ])
        .should(&[Command(&[ResetReduce, Reduce, LoadReduce])]),
    of(Opcode::Cumulative).when("before Trn3", &[Before(4)])
        .must(&[NotOp("op0", NEW_IN_V4)]),

    // tensor_reduce, tensor_partition_reduce and bn_stats
    of(Opcode::TensorReduce)
        .must(&[Op("op", REDUCTIONS)])
        .should(&[NotOp("op", MAGNITUDES)]),
    of(Opcode::TensorReduce).when("with `abs_max` or `abs_min`", &[Op("op", MAGNITUDES)])
        .must(&[Since(4)]),
    of(Opcode::TensorReduce).when("with a bitwise operator", &[Op("op", BITWISE)])
        .must(&[Type("data", INTEGERS), Type("dst", INTEGERS), IsZero("negate")]),
    of(Opcode::PartitionReduce)
        .must(&[Op("op", &[Add, Average, Maximum, BitwiseOr, BitwiseAnd])]),
    of(Opcode::PartitionReduce).when("with a bitwise operator", &[Op("op", BITWISE)])
        .must(&[Type("data", INTEGERS), Type("dst", INTEGERS)]),
    of(Opcode::BnStats)
        .must(&[Elements("data", 1, BN_STATS_LIMIT)]),

    // activation, activate2 and exponential
    of(Opcode::Activation)
        .must(&[NotOp("op0", BITWISE), NotOp("op1", BITWISE), NotOp("op0", &[Average]), NotOp("op1", &[Average])]),
    of(Opcode::Activation).when("on Scalar", &[On(&[Scalar])])
        .must(&[
            NotType("bias", &[Hf32]), Command(&[Idle, Reset, Reduce, ResetReduce]), Op("reduce_op", &[Add, Maximum, Minimum, AbsMax, AbsMin]),
            Holds(has_listed_pair, "it can multiply and then add or subtract, or do one of the three"),
        ]),
    of(Opcode::Activation).when("before Trn3", &[On(&[Scalar]), Before(4)])
        .must(&[Type("scale", &[F32])]),
    of(Opcode::Activation).when("with a reduction before Trn3", &[On(&[Scalar]), Before(4), REDUCING])
        .must(&[Op("reduce_op", &[Add])]),
    of(Opcode::Activation).when("on the first generation", &[On(&[Scalar]), Before(3), IsSet("bias")])
        .must(&[IsTile("bias")]),
    of(Opcode::Activation).when("with `reciprocal` on the first generation", &[On(&[Scalar]), Before(3), Computes(&[Function::Reciprocal])])
        .should(&[IsZero("bias")]),
    // The manual allows this. A public report, which is still open, shows the bias being lost.
    of(Opcode::Activation).when("with `copy`, where a Trn1 has been seen to drop the bias", &[On(&[Scalar]), Before(3), Computes(&[Function::Copy])])
        .should(&[IsZero("bias")]),
    of(Opcode::Activation).when("as `exponential`", &[On(&[Vector]), Computes(&[Function::Exp])])
        .must(&[
            NotType("dst", &[U32]), NotType("data", &[Hf32]), Type("bias", &[F32]), Type("reduce_init", &[F32]),
            NotType("dst_reduce", INTEGERS), Command(&[Idle, ResetReduce, Reduce, LoadReduce]), Op("reduce_op", &[Add]),
        ]),

    // iota and the selects
    of(Opcode::Iota)
        .must(&[Within("ramp", I32_MIN, I32_MAX)]),
    of(Opcode::AffineSelect)
        .must(&[Within("ramp", I32_MIN, I32_MAX), Op("compare", COMPARISONS)]),
    of(Opcode::RangeSelect)
        .must(&[Op("compare0", BOUNDS), Op("compare1", BOUNDS), NotType("on_true", INTEGERS), Type("bound0", &[F32]), Type("bound1", &[F32])])
        .should(&[Holds(has_exact_positions, "its positions are compared in fp32, and so must stay within 2^24")]),
    of(Opcode::RangeSelect).when("with a reduction", &[REDUCING])
        .must(&[Op("reduce_op", &[Maximum])]),
    of(Opcode::SelectReduce)
        .must(&[NotType("on_true", &[Hf32, I32, U32]), Type("predicate", &[I8, U8, I16, U16, Bool]), NotType("dst_reduce", INTEGERS)]),
    of(Opcode::SelectReduce).when("with a reduction", &[REDUCING])
        .must(&[Op("reduce_op", &[Maximum]), Command(&[Reset, Reduce, ResetReduce])]),

    // dropout, rng, rand2 and the generators' state
    of(Opcode::Dropout)
        .must(&[SameType("dst", "data"), NotType("probability", INTEGERS)])
        .should(&[Within("probability", 0, 1)]),
    of(Opcode::Dropout).when("on integers", &[Type("data", INTEGERS)])
        .must(&[Type("probability", &[F32])]),
    of(Opcode::Random).when("for random bits", &[IsZero("uniform")])
        .must(&[Type("dst", INTEGERS)]),
    of(Opcode::Random).when("as `rand2`", &[IsSet("uniform")])
        .must(&[Since(4), On(&[Vector]), Type("min", &[F32]), Type("max", &[F32]), Holds(has_ordered_bounds, "`min` must be below `max`")]),
    of(Opcode::SetRandomState).when("from one seed", &[Holds(has_one_seed, "")])
        .must(&[On(&[Vector]), Type("seeds", &[U32, I32, F32])]),
    of(Opcode::SetRandomState).when("on GpSimd", &[On(&[GpSimd])])
        .must(&[Type("seeds", &[U32]), Elements("seeds", 6, 6)]),
    of(Opcode::SetRandomState).when("from a whole state on Vector", &[On(&[Vector]), Holds(|it| !has_one_seed(it), "")])
        .must(&[Since(4), In("seeds", Sbuf), Type("seeds", &[U32]), Elements("seeds", 24, 24)]),
    of(Opcode::GetRandomState).when("on GpSimd", &[On(&[GpSimd])])
        .must(&[Type("dst", &[U32]), Elements("dst", 6, 6)]),
    of(Opcode::GetRandomState).when("on Vector", &[On(&[Vector])])
        .must(&[Type("dst", &[U32]), Elements("dst", 24, 24)]),

    // Searches and gathers
    of(Opcode::Max8)
        .must(&[Elements("src", 8, 16384)]),
    of(Opcode::FindIndex8)
        .must(&[Elements("data", 8, 16384), Type("dst", &[U16, U32])]),
    of(Opcode::MatchReplace8)
        .must(&[Elements("data", 8, 16384), Type("dst_index", INTEGERS)]),
    of(Opcode::TopK)
        .must(&[
            Type("src", &[Bf16]), Type("dst", &[Bf16]), Type("dst_index", &[U32]), Elements("dst", 1, 32767),
            Holds(|it| matches!(it, Instr::TopK(op) if op.n < 1 << 16), "`n` must be below 65536"),
        ]),
    of(Opcode::Gather)
        .must(&[Type("indices", &[U32]), SameType("dst", "data")]),
    of(Opcode::LocalGather)
        .must(&[Type("indices", &[U16]), SameType("dst", "data")])
        .should(&[Holds(|it| matches!(it, Instr::LocalGather(op) if op.indices.rows() == op.data.rows()), "`indices` must have the partitions of `data`")]),
    of(Opcode::Nonzero)
        .must(&[Type("src", &[F32, I32]), Type("dst", &[I32]), Within("offset", I32_MIN, I32_MAX), Within("padding", I32_MIN, I32_MAX)]),
    of(Opcode::SequenceBounds)
        .must(&[Type("ids", &[F32, I32]), Type("dst", &[F32, I32])]),
];

fn transfer(instr: &Instr, holds: impl Fn(&DmaCopy) -> bool) -> bool {
    matches!(instr, Instr::DmaCopy(op) if holds(op))
}

fn gathers_rows(instr: &Instr) -> bool {
    transfer(instr, |op| op.gather.is_some_and(|indices| indices.elements() > 1))
}

fn scatters_rows(instr: &Instr) -> bool {
    transfer(instr, |op| op.scatter.is_some_and(|indices| indices.elements() > 1))
}

fn has_narrow_source(instr: &Instr) -> bool {
    transfer(instr, |op| op.src.free().last().is_none_or(|it| it.count as usize <= PARTITIONS))
}

fn has_rows_for_hwdge(instr: &Instr) -> bool {
    transfer(instr, |op| match (op.src.rows(), op.src.free()) {
        (rows @ (1 | 2 | 4 | 8 | 16), [.., middle, _]) => {
            (rows * middle.count as usize).is_multiple_of(16)
        }
        (rows, _) => rows == 16,
    })
}

fn has_one_middle_axis(instr: &Instr) -> bool {
    transfer(instr, |op| !matches!(op.src.free(), [a, b, _] if a.count > 1 && b.count > 1))
}

fn has_columns_of_indices(instr: &Instr) -> bool {
    let fits =
        |it: View| it.rows() == PARTITIONS || (it.row_len() == 1 && it.rows().is_multiple_of(16));
    transfer(instr, |op| op.gather.is_none_or(fits))
}

fn starts_with_its_indices(instr: &Instr) -> bool {
    let partition = |view: &View| view.at.at as u64 / PARTITION_PITCH;
    matches!(instr, Instr::IndirectCopy(op)
        if partition(&op.src) == partition(&op.indices) || (op.scatter && op.src.at.space != Sbuf))
}

fn is_bitwise(instr: &Instr) -> bool {
    matches!(instr, Instr::TensorScalar(op) if op.op0.is_bitwise() || op.op1.is_bitwise())
}

fn has_one_class_of_operators(instr: &Instr) -> bool {
    matches!(instr, Instr::TensorScalar(op)
        if op.op0.is_bitwise() == op.op1.is_bitwise() || op.op0 == Bypass || op.op1 == Bypass)
}

fn has_listed_pair(instr: &Instr) -> bool {
    matches!(instr, Instr::Activation(op) if matches!(
        (op.op0, op.op1),
        (Multiply, Add | Subtract | Bypass) | (Add | Subtract, Bypass) | (Bypass, Add | Bypass)
    ))
}

fn has_exact_positions(instr: &Instr) -> bool {
    let is_exact = |position: f64| position.abs() <= f64::from(1 << f32::MANTISSA_DIGITS);
    matches!(instr, Instr::RangeSelect(op)
        if is_exact(op.start.0) && is_exact(op.start.0 + (op.dst.row_len() - 1) as f64))
}

fn has_ordered_bounds(instr: &Instr) -> bool {
    !matches!(instr, Instr::Random(op)
        if matches!((op.min, op.max), (Source::Real(min), Source::Real(max)) if min >= max))
}

fn has_one_seed(instr: &Instr) -> bool {
    matches!(instr, Instr::SetRandomState(op) if op.seeds.elements() == 1)
}
