//! Sizes, strides and pointers that fold as they are combined.
//!
//! The vendor's library is inlined into a kernel, so the choices that constants decide cost nothing
//! at run time. These types let one expansion serve both known and unknown shapes in the same way.

use tiletime_isa::{BinaryOp, CompareOp, DType, Expr, Node, UnaryOp};

use crate::hivm::fold::constant;

/// An `i64`, with what is known of its low bits.
#[derive(Clone, Debug)]
pub(super) struct Int {
    expr: Expr,
    /// So many of its lowest bits are zero.
    zeros: u32,
}

/// A `bool` that is a constant wherever constants decide it.
#[derive(Clone, Debug)]
pub(super) struct Cond(pub Expr);

impl Int {
    /// The value, if it is a constant.
    pub fn known(&self) -> Option<i64> {
        self.expr.as_int()
    }

    /// Whether it is known to be `value`.
    pub fn is(&self, value: i64) -> bool {
        self.known() == Some(value)
    }

    /// Whether it is known to equal `other`.
    pub fn is_same(&self, other: &Int) -> bool {
        self.expr == other.expr
    }

    /// The same value, which a test has shown to be a multiple of the power of two `unit`.
    pub fn assume_multiple(self, unit: i64) -> Int {
        Int { zeros: self.zeros.max(unit.trailing_zeros()), ..self }
    }

    /// Whether it is a multiple of the power of two `unit`.
    pub fn is_multiple(&self, unit: i64) -> Cond {
        (self % unit).equals(0)
    }

    pub fn min(&self, other: impl Into<Int>) -> Int {
        self.clone().apply(BinaryOp::Min, other.into())
    }

    pub fn max(&self, other: impl Into<Int>) -> Int {
        self.clone().apply(BinaryOp::Max, other.into())
    }

    pub fn div_ceil(&self, divisor: impl Into<Int>) -> Int {
        let divisor = divisor.into();
        (self + (&divisor - 1)) / divisor
    }

    pub fn round_up(&self, unit: i64) -> Int {
        self.div_ceil(unit) * unit
    }

    /// The logarithm to base 2, rounded down; 0 for anything below 1.
    pub fn log2(&self) -> Int {
        Int::from(63) - Int::from(self.max(1).expr.unary(UnaryOp::Clz))
    }

    /// The largest power of two that is not above it; 1 for anything below 1.
    pub fn floor_power_of_two(&self) -> Int {
        Int::from(1) << self.log2()
    }

    pub fn equals(&self, other: impl Into<Int>) -> Cond {
        self.compare(CompareOp::Eq, other.into())
    }

    pub fn at_most(&self, other: impl Into<Int>) -> Cond {
        self.compare(CompareOp::Le, other.into())
    }

    pub fn above(&self, other: impl Into<Int>) -> Cond {
        self.compare(CompareOp::Gt, other.into())
    }

    fn compare(&self, relation: CompareOp, other: Int) -> Cond {
        Cond(folded(self.expr.clone().compare(relation, other.expr)))
    }

    fn apply(self, op: BinaryOp, other: Int) -> Int {
        use BinaryOp::*;
        let divides =
            |divisor: i64| divisor.count_ones() == 1 && divisor.trailing_zeros() <= self.zeros;
        let zeros = match (op, self.known(), other.known()) {
            (Add | Sub | Shl | Shr, _, Some(0)) | (Mul | Div, _, Some(1)) | (Mul, Some(0), _) => {
                return self;
            }
            (Add, Some(0), _) | (Mul, Some(1), _) | (Mul, _, Some(0)) => return other,
            (Rem, _, Some(divisor)) if divides(divisor) => return 0.into(),
            (Div, _, Some(divisor)) if divides(divisor) => self.zeros - divisor.trailing_zeros(),
            (Add | Sub | Min | Max | Rem, ..) => self.zeros.min(other.zeros),
            (Mul, ..) => (self.zeros + other.zeros).min(i64::BITS),
            (Shl, ..) => self.zeros,
            _ => 0,
        };
        let expr = folded(self.expr.binary(op, other.expr));
        Int { zeros: expr.as_int().map_or(zeros, i64::trailing_zeros), expr }
    }
}

/// `expr` as a constant, if its operands are constants that decide it.
fn folded(expr: Expr) -> Expr {
    constant(&expr).unwrap_or(expr)
}

impl From<Expr> for Int {
    fn from(expr: Expr) -> Int {
        let expr = folded(expr.cast(DType::I64));
        let zeros = match &expr.node {
            Node::Const(bits) => bits.trailing_zeros(),
            Node::Base(region) => region.pointer().trailing_zeros(),
            Node::Binary(op, sides) => {
                let [a, b] = (**sides).clone().map(Int::from);
                return a.apply(*op, b);
            }
            Node::Select(parts) => {
                parts[1..].iter().map(|side| Int::from(side.clone()).zeros).min().unwrap_or(0)
            }
            _ => 0,
        };
        Int { expr, zeros }
    }
}

impl From<i64> for Int {
    fn from(value: i64) -> Int {
        Expr::from(value).into()
    }
}

impl From<&Int> for Int {
    fn from(value: &Int) -> Int {
        value.clone()
    }
}

impl From<Int> for Expr {
    fn from(value: Int) -> Expr {
        value.expr
    }
}

impl From<&Int> for Expr {
    fn from(value: &Int) -> Expr {
        value.expr.clone()
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident),+) => {$(
        impl<T: Into<Int>> std::ops::$trait<T> for Int {
            type Output = Int;

            fn $method(self, other: T) -> Int {
                self.apply(BinaryOp::$trait, other.into())
            }
        }

        impl<T: Into<Int>> std::ops::$trait<T> for &Int {
            type Output = Int;

            fn $method(self, other: T) -> Int {
                self.clone().apply(BinaryOp::$trait, other.into())
            }
        }
    )+};
}
operators!(Add add, Sub sub, Mul mul, Div div, Rem rem, Shl shl, Shr shr);

impl Cond {
    pub fn known(&self) -> Option<bool> {
        self.0.as_int().map(|value| value != 0)
    }

    /// Whether every one of `conditions` holds.
    pub fn all(conditions: impl IntoIterator<Item = Cond>) -> Cond {
        conditions.into_iter().fold(true.into(), |all, each| all & each)
    }

    /// `and` or `or`, of which `decisive` on one side decides the result.
    fn join(self, op: BinaryOp, decisive: bool, other: Cond) -> Cond {
        match (self.known(), other.known()) {
            (Some(known), _) if known == decisive => self,
            (_, Some(known)) if known != decisive => self,
            (None, None) => Cond(self.0.binary(op, other.0)),
            _ => other,
        }
    }
}

impl From<bool> for Cond {
    fn from(value: bool) -> Cond {
        Cond(value.into())
    }
}

impl<T: Into<Cond>> std::ops::BitAnd<T> for Cond {
    type Output = Cond;

    fn bitand(self, other: T) -> Cond {
        self.join(BinaryOp::And, false, other.into())
    }
}

impl<T: Into<Cond>> std::ops::BitOr<T> for Cond {
    type Output = Cond;

    fn bitor(self, other: T) -> Cond {
        self.join(BinaryOp::Or, true, other.into())
    }
}
