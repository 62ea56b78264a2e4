//! Scalar expressions.
//!
//! A scalar travels as 64 bits: a signed integer sign-extended, anything else (floats in their own
//! format) zero-extended. Every node carries its type, and both operands of a binary node have the
//! same one. The constructors here insert the casts that make it so.

use crate::{DType, Region};

named_enum! {
    /// An operator on one scalar. The result has the operand's type.
    pub enum UnaryOp {
        Neg = "neg",
        /// Logical on `bool`, bitwise on integers.
        Not = "not",
        Abs = "abs",
        Popcount = "popcount",
        /// Leading zeros at the operand's width.
        Clz = "clz",
        /// Trailing zeros at the operand's width.
        Ctz = "ctz",
        Floor = "floor",
        Ceil = "ceil",
        Trunc = "trunc",
        /// To the nearest integer, ties away from zero.
        Round = "round",
        /// To the nearest integer, ties to even.
        Rint = "rint",
        Sqrt = "sqrt",
        Rsqrt = "rsqrt",
        Exp = "exp",
        Exp2 = "exp2",
        Exp10 = "exp10",
        Expm1 = "expm1",
        Ln = "ln",
        Log2 = "log2",
        Log10 = "log10",
        Log1p = "log1p",
        Sin = "sin",
        Cos = "cos",
        Tan = "tan",
        Asin = "asin",
        Acos = "acos",
        Atan = "atan",
        Sinh = "sinh",
        Cosh = "cosh",
        Tanh = "tanh",
        Asinh = "asinh",
        Acosh = "acosh",
        Atanh = "atanh",
        Erf = "erf",
    }
}

named_enum! {
    /// An operator on two scalars of one type. Integers wrap; floats round once, to nearest even.
    pub enum BinaryOp {
        Add = "add",
        Sub = "sub",
        Mul = "mul",
        /// On integers, rounds toward zero.
        Div = "div",
        /// Has the sign of the dividend.
        Rem = "rem",
        FloorDiv = "floordiv",
        /// Has the sign of the divisor.
        FloorMod = "floormod",
        /// Of a NaN and a number, the number.
        Min = "min",
        /// Of a NaN and a number, the number.
        Max = "max",
        And = "and",
        Or = "or",
        Xor = "xor",
        /// A count outside the type's width shifts everything out.
        Shl = "shl",
        /// Arithmetic on signed types. A count outside the type's width shifts everything out.
        Shr = "shr",
        /// The high half of the double-width product.
        MulHi = "mulhi",
        Pow = "pow",
        Atan2 = "atan2",
        CopySign = "copysign",
    }
}

named_enum! {
    /// A comparison. With a NaN only `ne` holds.
    pub enum CompareOp {
        Eq = "eq",
        Ne = "ne",
        Lt = "lt",
        Le = "le",
        Gt = "gt",
        Ge = "ge",
    }
}

named_enum! {
    /// A value that the launch provides. All are `i64`.
    pub enum Builtin {
        /// The index of this block.
        Block = "block",
        /// The number of blocks.
        Blocks = "blocks",
        /// Which of the block's vector cores this is; 0 on a cube core.
        SubBlock = "sub_block",
        /// Inside a SIMT function only.
        ThreadX = "thread_x",
        /// Inside a SIMT function only.
        ThreadY = "thread_y",
        /// Inside a SIMT function only.
        ThreadZ = "thread_z",
    }
}

/// An index into [`Program::variables`](crate::Program::variables).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct VarId(pub u32);

/// A variable, or one element of an array variable.
#[derive(Clone, Debug, PartialEq)]
pub struct Place {
    /// The variable.
    pub var: VarId,
    /// The element, for arrays.
    pub index: Option<Box<Expr>>,
}

impl From<VarId> for Place {
    fn from(var: VarId) -> Place {
        Place { var, index: None }
    }
}

impl VarId {
    /// One element of this array variable.
    pub fn element(self, index: impl Into<Expr>) -> Place {
        Place { var: self, index: Some(Box::new(index.into())) }
    }
}

named_enum! {
    /// How a scalar load or store reaches global memory.
    pub enum Caching {
        /// Through the core's private data cache.
        Cached = "cached",
        Bypass = "bypass",
        /// A load past the cache, in a loop that waits for another core. It races with nothing, and orders
        /// the core's later work after the scalar store that it sees. A store takes it as `bypass`.
        Poll = "poll",
    }
}

/// A typed scalar expression.
#[derive(Clone, Debug, PartialEq)]
pub struct Expr {
    /// The type of the result.
    pub dtype: DType,
    /// What is computed.
    pub node: Node,
}

/// The operation at the root of an [`Expr`].
#[derive(Clone, Debug, PartialEq)]
pub enum Node {
    /// A constant, as its 64 bits.
    Const(u64),
    /// The value of a scalar variable.
    Read(Place),
    /// The `i64` pointer to the first byte of a region.
    Base(Region),
    /// A value of the launch.
    Builtin(Builtin),
    /// An operator on one value.
    Unary(UnaryOp, Box<Expr>),
    /// An operator on two values.
    Binary(BinaryOp, Box<[Expr; 2]>),
    /// A comparison, of type `bool`.
    Compare(CompareOp, Box<[Expr; 2]>),
    /// `a * b + c`, rounded once.
    Fma(Box<[Expr; 3]>),
    /// Condition, then, else. Only the chosen side is evaluated, so it can guard a load.
    Select(Box<[Expr; 3]>),
    /// A conversion by C's rules.
    Cast(Box<Expr>),
    /// The same bits as another type of the same width.
    Bitcast(Box<Expr>),
    /// The element that a pointer points to.
    Load(Box<Expr>, Caching),
}

impl Expr {
    /// A constant of any type, from its 64 bits.
    pub const fn constant(dtype: DType, bits: u64) -> Expr {
        Expr { dtype, node: Node::Const(bits) }
    }

    /// The value of a scalar variable of type `dtype`.
    pub fn read(dtype: DType, place: impl Into<Place>) -> Expr {
        Expr { dtype, node: Node::Read(place.into()) }
    }

    /// The element of type `dtype` at `pointer`.
    pub fn load(dtype: DType, pointer: Expr, caching: Caching) -> Expr {
        Expr { dtype, node: Node::Load(Box::new(pointer), caching) }
    }

    /// `op` of this value.
    #[must_use]
    pub fn unary(self, op: UnaryOp) -> Expr {
        Expr { dtype: self.dtype, node: Node::Unary(op, Box::new(self)) }
    }

    /// `op` of this value and `other`, at their common type.
    #[must_use]
    pub fn binary(self, op: BinaryOp, other: impl Into<Expr>) -> Expr {
        let operands = unify(self, other.into());
        Expr { dtype: operands[0].dtype, node: Node::Binary(op, Box::new(operands)) }
    }

    /// Compares this value with `other`, at their common type.
    #[must_use]
    pub fn compare(self, op: CompareOp, other: impl Into<Expr>) -> Expr {
        Expr { dtype: DType::Bool, node: Node::Compare(op, Box::new(unify(self, other.into()))) }
    }

    /// `then` where this condition holds, else `otherwise`.
    #[must_use]
    pub fn select(self, then: impl Into<Expr>, otherwise: impl Into<Expr>) -> Expr {
        let [then, otherwise] = unify(then.into(), otherwise.into());
        let dtype = then.dtype;
        Expr { dtype, node: Node::Select(Box::new([self.cast(DType::Bool), then, otherwise])) }
    }

    /// `self * factor + addend`, rounded once to this value's type.
    #[must_use]
    pub fn fma(self, factor: Expr, addend: Expr) -> Expr {
        let dtype = self.dtype;
        Expr { dtype, node: Node::Fma(Box::new([self, factor.cast(dtype), addend.cast(dtype)])) }
    }

    /// This value converted to `dtype`.
    #[must_use]
    pub fn cast(self, dtype: DType) -> Expr {
        match self.node {
            _ if self.dtype == dtype => self,
            Node::Const(bits) => Expr::constant(dtype, crate::eval::cast(self.dtype, dtype, bits)),
            _ => Expr { dtype, node: Node::Cast(Box::new(self)) },
        }
    }

    /// This value's bits as `dtype`, which has the same width.
    #[must_use]
    pub fn bitcast(self, dtype: DType) -> Expr {
        if self.dtype == dtype { self } else { Expr { dtype, node: Node::Bitcast(Box::new(self)) } }
    }

    /// The value, if this is an integer or `bool` constant.
    pub fn as_int(&self) -> Option<i64> {
        match self.node {
            Node::Const(bits) if !self.dtype.is_float() => Some(bits as i64),
            _ => None,
        }
    }

    /// The direct operands.
    pub fn operands(&self) -> &[Expr] {
        match &self.node {
            Node::Const(_) | Node::Base(_) | Node::Builtin(_) => &[],
            Node::Read(place) => place.index.as_deref().map_or(&[], std::slice::from_ref),
            Node::Unary(_, a) | Node::Cast(a) | Node::Bitcast(a) | Node::Load(a, _) => {
                std::slice::from_ref(a)
            }
            Node::Binary(_, operands) | Node::Compare(_, operands) => &operands[..],
            Node::Fma(operands) | Node::Select(operands) => &operands[..],
        }
    }

    /// Calls `visit` on this expression and on every one inside it.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        visit(self);
        self.operands().iter().for_each(|operand| operand.walk(visit));
    }

    /// Whether this is a constant that can take `other`'s type without changing its meaning.
    fn adapts_to(&self, other: &Expr) -> bool {
        let Node::Const(bits) = self.node else { return false };
        if matches!(other.node, Node::Const(_)) {
            return false;
        }
        let converted = crate::eval::cast(self.dtype, other.dtype, bits);
        other.dtype.is_float() || (!self.dtype.is_float() && converted == bits)
    }
}

/// Brings two operands to one type: a constant takes the other's if it fits, else the wider wins.
fn unify(a: Expr, b: Expr) -> [Expr; 2] {
    let rank = |dtype: DType| (dtype.is_float(), dtype != DType::Bool, dtype.bits());
    let keeps_first = b.adapts_to(&a) || (!a.adapts_to(&b) && rank(a.dtype) >= rank(b.dtype));
    let dtype = if keeps_first { a.dtype } else { b.dtype };
    [a.cast(dtype), b.cast(dtype)]
}

macro_rules! integer_constants {
    ($($int:ty),+) => {$(
        impl From<$int> for Expr {
            fn from(value: $int) -> Expr {
                Expr::constant(DType::I64, value as i64 as u64)
            }
        }
    )+};
}
integer_constants!(i32, i64, u8, u32, u64, usize);

impl From<bool> for Expr {
    fn from(value: bool) -> Expr {
        Expr::constant(DType::Bool, value.into())
    }
}

impl From<f32> for Expr {
    fn from(value: f32) -> Expr {
        Expr::constant(DType::F32, value.to_bits().into())
    }
}

impl From<Region> for Expr {
    fn from(region: Region) -> Expr {
        Expr { dtype: DType::I64, node: Node::Base(region) }
    }
}

impl From<Builtin> for Expr {
    fn from(builtin: Builtin) -> Expr {
        Expr { dtype: DType::I64, node: Node::Builtin(builtin) }
    }
}

impl From<&Expr> for Expr {
    fn from(expr: &Expr) -> Expr {
        expr.clone()
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident),+) => {$(
        impl<T: Into<Expr>> std::ops::$trait<T> for Expr {
            type Output = Expr;

            fn $method(self, other: T) -> Expr {
                self.binary(BinaryOp::$trait, other)
            }
        }

        impl<T: Into<Expr>> std::ops::$trait<T> for &Expr {
            type Output = Expr;

            fn $method(self, other: T) -> Expr {
                self.clone().binary(BinaryOp::$trait, other)
            }
        }
    )+};
}
operators!(Add add, Sub sub, Mul mul, Div div, Rem rem);

impl Region {
    /// The pointer `bytes` into this region.
    pub fn at(self, bytes: impl Into<Expr>) -> Expr {
        let bytes = bytes.into().cast(DType::I64);
        if bytes.as_int() == Some(0) { self.into() } else { Expr::from(self) + bytes }
    }
}
