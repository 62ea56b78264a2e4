//! Instructions that stream each partition through the lanes of Vector, Scalar or GpSimd.

use super::{Alu, Function, ReduceCmd, Reduction};
use crate::Pipe;
use crate::instr::{Ramp, Real, Source, View};

instruction! {
    /// Copies elements, casting them through fp32 if the types differ.
    TensorCopy / TensorCopyIssue = "tensor_copy": Map on engine {
        /// The result.
        dst: View as Write,
        /// The input.
        src: View as Read,
        /// The engine.
        engine: Pipe = Pipe::Vector,
        /// Whether an address comes from a register, which costs time.
        dynamic: bool = false,
    }
}

instruction! {
    /// Sets every element to one value.
    Memset / MemsetIssue = "memset": Map on engine {
        /// The result.
        dst: View as Write,
        /// The value.
        value: Real,
        /// The engine.
        engine: Pipe = Pipe::Vector,
    }
}

instruction! {
    /// Computes `data1 op data2`.
    TensorTensor / TensorTensorIssue = "tensor_tensor": Map on engine {
        /// The result.
        dst: View as Write,
        /// The left input.
        data1: View as Read,
        /// The right input.
        data2: View as Read,
        /// The operator.
        op: Alu,
        /// The engine.
        engine: Pipe = Pipe::Vector,
    }
}

reducing_instruction! {
    /// Computes `(data op0 operand0) op1 operand1`, with one of each operand for a partition.
    TensorScalar / TensorScalarIssue = "tensor_scalar": Map on engine {
        /// The result.
        dst: View as Write,
        /// The input.
        data: View as Read,
        /// The first operator.
        op0: Alu,
        /// Its operand.
        operand0: Source as Read = 0,
        /// The second operator.
        op1: Alu = Alu::Bypass,
        /// Its operand.
        operand1: Source as Read = 0,
        /// Whether `op0` takes its operands the other way round.
        reverse0: bool = false,
        /// The same for `op1`.
        reverse1: bool = false,
        /// The engine.
        engine: Pipe = Pipe::Vector,
    }
}

reducing_instruction! {
    /// Computes `(data op0 operand0) op1 operand1`, where `operand1` is a whole tile.
    ScalarTensorTensor / ScalarTensorTensorIssue = "scalar_tensor_tensor": Map on Vector {
        /// The result.
        dst: View as Write,
        /// The input.
        data: View as Read,
        /// The first operator.
        op0: Alu,
        /// Its operand, one for a partition.
        operand0: Source as Read,
        /// The second operator.
        op1: Alu,
        /// Its operand.
        operand1: View as Read,
        /// Whether `op0` takes its operands the other way round.
        reverse0: bool = false,
        /// The same for `op1`.
        reverse1: bool = false,
    }
}

reducing_instruction! {
    /// Computes `function((data op0 scale) op1 bias)`. On Vector it is `reciprocal` or `exponential`.
    Activation / ActivationIssue = "activation": Map on engine {
        /// The result.
        dst: View as Write,
        /// The input.
        data: View as Read,
        /// The function.
        function: Function,
        /// The operand of `op0`, one for a partition.
        scale: Source as Read = 1f64.to_bits(),
        /// The operand of `op1`, one for a partition.
        bias: Source as Read = 0,
        /// The first operator.
        op0: Alu = Alu::Multiply,
        /// The second operator.
        op1: Alu = Alu::Add,
        /// Whether `op0` takes its operands the other way round.
        reverse0: bool = false,
        /// The same for `op1`.
        reverse1: bool = false,
        /// The slope of `prelu` below zero.
        slope: Source as Read = 0,
        /// The engine.
        engine: Pipe = Pipe::Scalar,
    }
}

instruction! {
    /// Writes each `r = (data0 op0 r) op1 data1` along a partition.
    TensorScan / TensorScanIssue = "tensor_tensor_scan": Opaque on Vector {
        /// The result.
        dst: View as Write,
        /// The first input.
        data0: View as Read,
        /// The second input.
        data1: View as Read,
        /// The first operator.
        op0: Alu,
        /// The second operator.
        op1: Alu,
        /// The first `r`.
        initial: Source as Read = 0,
        /// Whether `op0` takes its operands the other way round.
        reverse0: bool = false,
        /// The same for `op1`.
        reverse1: bool = false,
    }
}

reducing_instruction! {
    /// Writes each `r = (src op0 operand0) reduce_op r`, where `r` is the accumulator.
    Cumulative / CumulativeIssue = "tensor_scalar_cumulative": Opaque on Vector {
        /// The result.
        dst: View as Write,
        /// The input.
        src: View as Read,
        /// The first operator.
        op0: Alu,
        /// Its operand, one for a partition.
        operand0: Source as Read = 0,
        /// Whether `op0` takes its operands the other way round.
        reverse0: bool = false,
    }
}

instruction! {
    /// Folds each partition in equal runs, one for each element of `dst`.
    TensorReduce / TensorReduceIssue = "tensor_reduce": Reduce on Vector {
        /// The result.
        dst: View as Write,
        /// The input.
        data: View as Read,
        /// The operator.
        op: Alu,
        /// Whether the results are negated.
        negate: bool = false,
    }
}

instruction! {
    /// Folds all partitions into one.
    PartitionReduce / PartitionReduceIssue = "tensor_partition_reduce": Reduce on GpSimd {
        /// The result.
        dst: View as Write,
        /// The input.
        data: View as Read,
        /// The operator.
        op: Alu,
    }
}

instruction! {
    /// Writes the numbers of a ramp.
    Iota / IotaIssue = "iota": Map on GpSimd {
        /// The result.
        dst: View as Write,
        /// The numbers.
        ramp: Ramp,
    }
}

instruction! {
    /// Keeps the elements where a ramp compares true with zero.
    AffineSelect / AffineSelectIssue = "affine_select": Map on GpSimd {
        /// The result.
        dst: View as Write,
        /// The input.
        on_true: View as Read,
        /// The numbers compared.
        ramp: Ramp,
        /// What replaces the others.
        on_false: Real,
        /// The comparison.
        compare: Alu = Alu::Equal,
    }
}

reducing_instruction! {
    /// Keeps the elements whose position passes two bounds. The others become the fp32 minimum.
    RangeSelect / RangeSelectIssue = "range_select": Map on Vector {
        /// The result.
        dst: View as Write,
        /// The input.
        on_true: View as Read,
        /// How a position compares with `bound0`.
        compare0: Alu,
        /// One for a partition.
        bound0: Source as Read,
        /// How a position compares with `bound1`.
        compare1: Alu,
        /// One for a partition.
        bound1: Source as Read,
        /// The position of the first element.
        start: Real = 0,
    }
}

reducing_instruction! {
    /// Takes `on_true` where a predicate is not zero, and `on_false` elsewhere.
    SelectReduce / SelectReduceIssue = "select_reduce": Map on Vector {
        /// The result.
        dst: View as Write,
        /// Integers of 8 or 16 bits.
        predicate: View as Read,
        /// The input.
        on_true: View as Read,
        /// One for a partition.
        on_false: Source as Read,
        /// Whether the predicate is inverted.
        reverse: bool = false,
    }
}

instruction! {
    /// Copies the elements whose predicate is not zero, and leaves the others.
    CopyPredicated / CopyPredicatedIssue = "tensor_copy_predicated": Map on Vector {
        /// The result.
        dst: View as Update,
        /// The input.
        src: Source as Read,
        /// Unsigned integers.
        predicate: View as Read,
        /// Whether the predicate is inverted.
        reverse: bool = false,
    }
}

instruction! {
    /// Gives the count, mean and count times variance of the even elements, then of the odd.
    BnStats / BnStatsIssue = "bn_stats": Opaque on Vector {
        /// Six elements a partition.
        dst: View as Write,
        /// The input.
        data: View as Read,
    }
}

instruction! {
    /// Merges the triples of `bn_stats` into a mean and a variance.
    BnAggr / BnAggrIssue = "bn_aggr": Opaque on Vector {
        /// Two elements a partition.
        dst: View as Write,
        /// The input.
        data: View as Read,
    }
}

instruction! {
    /// Sets elements to zero at random.
    Dropout / DropoutIssue = "dropout": Opaque on Vector with State {
        /// The result.
        dst: View as Write,
        /// The input.
        data: View as Read,
        /// The chance of a zero, one for a partition.
        probability: Source as Read,
    }
}

instruction! {
    /// Writes random bits, or uniform values.
    Random / RandomIssue = "rng": Opaque on engine with State {
        /// The result.
        dst: View as Write,
        /// Whether it writes values from `min` to `max`.
        uniform: bool = false,
        /// The least value.
        min: Source as Read = 0,
        /// The greatest value.
        max: Source as Read = 1f64.to_bits(),
        /// The engine.
        engine: Pipe = Pipe::Vector,
    }
}

instruction! {
    /// Seeds an engine's generators: from one element for all, or from a row for each partition.
    SetRandomState / SetRandomStateIssue = "rand_set_state": Opaque on engine with State {
        /// The engine.
        engine: Pipe,
        /// 32-bit words.
        seeds: View as Read,
    }
}

instruction! {
    /// Writes the state of an engine's generators.
    GetRandomState / GetRandomStateIssue = "rand_get_state": Opaque on engine with State {
        /// The result.
        dst: View as Write,
        /// The engine.
        engine: Pipe = Pipe::GpSimd,
    }
}
