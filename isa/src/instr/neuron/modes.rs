//! The operators and modes of a NeuronCore's instructions, by their names in NKI.

use crate::instr::{Source, View};

named_enum! {
    /// An operator of two values. The unary ones ignore the second.
    pub enum Alu {
        /// The first value.
        Bypass = "bypass",
        Add = "add",
        Subtract = "subtract",
        Multiply = "multiply",
        Maximum = "maximum",
        Minimum = "minimum",
        Power = "power",
        Equal = "equal",
        NotEqual = "not_equal",
        Less = "less",
        LessEqual = "less_equal",
        Greater = "greater",
        GreaterEqual = "greater_equal",
        LogicalAnd = "logical_and",
        LogicalOr = "logical_or",
        LogicalXor = "logical_xor",
        /// The value of the larger magnitude.
        AbsMax = "abs_max",
        AbsMin = "abs_min",
        /// As a reduction only.
        Average = "average",
        Abs = "abs",
        Square = "square",
        Relu = "relu",
        Rsqrt = "rsqrt",
        Reciprocal = "reciprocal",
        Invert = "invert",
        BitwiseAnd = "bitwise_and",
        BitwiseOr = "bitwise_or",
        BitwiseXor = "bitwise_xor",
        LeftShift = "left_shift",
        /// Logical, also on signed types.
        RightShift = "right_shift",
        /// An exclusive or with 1, of values that must be 0 or 1.
        LogicalNot = "logical_not",
    }
}

impl Alu {
    /// Whether it works on bits rather than on fp32 values.
    pub const fn is_bitwise(self) -> bool {
        use Alu::*;
        matches!(
            self,
            Invert | LogicalNot | BitwiseAnd | BitwiseOr | BitwiseXor | LeftShift | RightShift
        )
    }

    /// Whether it is one of the six comparisons.
    pub const fn is_comparison(self) -> bool {
        use Alu::*;
        matches!(self, Equal | NotEqual | Less | LessEqual | Greater | GreaterEqual)
    }
}

named_enum! {
    /// A function that [`Activation`](super::Activation) applies.
    pub enum Function {
        Copy = "copy",
        Square = "square",
        Sigmoid = "sigmoid",
        Relu = "relu",
        Prelu = "prelu",
        Gelu = "gelu",
        GeluDx = "gelu_dx",
        GeluApprxTanh = "gelu_apprx_tanh",
        GeluApprxSigmoid = "gelu_apprx_sigmoid",
        GeluApprxSigmoidDx = "gelu_apprx_sigmoid_dx",
        Silu = "silu",
        SiluDx = "silu_dx",
        Tanh = "tanh",
        Softplus = "softplus",
        Mish = "mish",
        Erf = "erf",
        ErfDx = "erf_dx",
        Exp = "exp",
        Log = "log",
        Log1p = "log1p",
        Sin = "sin",
        Arctan = "arctan",
        Sqrt = "sqrt",
        Rsqrt = "rsqrt",
        Reciprocal = "reciprocal",
        Sign = "sign",
        Abs = "abs",
    }
}

named_enum! {
    /// What an instruction does to its engine's accumulator, which holds one fp32 a partition.
    pub enum ReduceCmd {
        /// Nothing.
        Idle = "idle",
        /// Sets it to the operator's identity.
        Reset = "reset",
        /// Folds the results in.
        Reduce = "reduce",
        ResetReduce = "reset_reduce",
        /// Starts from `reduce_init`, then folds the results in.
        LoadReduce = "load_reduce",
    }
}

named_enum! {
    /// How a matmul treats what PSUM holds.
    pub enum Accumulate {
        /// Adds where a matmul has written, and overwrites elsewhere.
        Auto = "auto",
        Overwrite = "overwrite",
        Add = "add",
    }
}

named_enum! {
    /// What builds the descriptors of a transfer.
    pub enum Dge {
        /// The host, before the launch.
        None = "none",
        /// GpSimd, at run time.
        Swdge = "swdge",
        /// A hardware generator, at run time.
        Hwdge = "hwdge",
    }
}

named_enum! {
    /// What becomes of a row whose run-time address is out of bounds.
    pub enum OobMode {
        Error = "error",
        Skip = "skip",
    }
}

choice_operands!(Alu, Function, ReduceCmd, Accumulate, Dge, OobMode);

/// How an instruction uses its engine's accumulator.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reduction {
    /// What happens to it.
    pub command: ReduceCmd,
    /// How results are folded into it.
    pub op: Alu,
    /// What [`ReduceCmd::LoadReduce`] starts it from.
    pub init: Source,
    /// Receives it afterwards.
    pub dst: Option<View>,
    /// Whether that receives its negative.
    pub negate: bool,
}
