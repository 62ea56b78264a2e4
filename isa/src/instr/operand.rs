//! The kinds of operand that instructions take, and how each is held in a scalar.

use super::{Field, Geometry, Ramp, View};
use crate::{Address, DType, Expr, Pipe, Resolver};

/// What an operand may be. The text form and the verifier work from this.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OperandKind {
    /// A pointer. Where it is optional, 0 stands for none.
    Pointer,
    /// An integer from 0 to this limit.
    Number(u64),
    /// A truth value.
    Switch,
    /// The bits of a scalar of any type.
    Bits,
    /// One of these names, held as its position.
    Choice(&'static [&'static str]),
    /// An `f64`.
    Real,
    /// A pointer with a [`Geometry`].
    View,
    /// A [`Self::View`] if it has a geometry, or else a [`Self::Real`].
    Source,
    /// An integer with a [`Geometry`].
    Ramp,
}

impl OperandKind {
    /// Whether it can point at memory.
    pub const fn can_point(self) -> bool {
        matches!(self, OperandKind::Pointer | OperandKind::View | OperandKind::Source)
    }

    /// Whether it can have a [`Geometry`].
    #[inline]
    pub const fn is_shaped(self) -> bool {
        matches!(self, OperandKind::View | OperandKind::Source | OperandKind::Ramp)
    }
}

/// What a builder takes for one operand: any expression, or [`Geometry::at`].
#[derive(Clone, Debug, PartialEq)]
pub struct Argument {
    /// The part that is computed at run time.
    pub value: Expr,
    /// The axes of an access pattern or ramp.
    pub geometry: Option<Geometry>,
}

impl<T: Into<Expr>> From<T> for Argument {
    fn from(value: T) -> Argument {
        Argument { value: value.into(), geometry: None }
    }
}

/// A type that an instruction's operand can have.
pub trait Operand: Sized {
    /// What the operand may be.
    const KIND: OperandKind;

    /// The operand that `raw` stands for, if any.
    fn decode(raw: i64, resolver: &impl Resolver) -> Option<Self>;

    /// The same for an operand that is given with a geometry.
    fn decode_shaped(_raw: i64, _: Geometry, _: &impl Resolver) -> Option<Self> {
        None
    }

    /// The operand as it is shown and recorded.
    fn value(&self) -> OperandValue;
}

/// A resolved operand of any kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OperandValue {
    /// A pointer.
    Address(Address),
    /// An access pattern.
    View(View),
    /// A ramp.
    Ramp(Ramp),
    /// Anything else, as the scalar that holds it.
    Raw(i64),
}

/// The bits of a scalar whose type another operand gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bits(pub u64);

impl Operand for Bits {
    const KIND: OperandKind = OperandKind::Bits;

    fn decode(raw: i64, _: &impl Resolver) -> Option<Bits> {
        Some(Bits(raw as u64))
    }

    fn value(&self) -> OperandValue {
        OperandValue::Raw(self.0 as i64)
    }
}

impl Operand for Address {
    const KIND: OperandKind = OperandKind::Pointer;

    #[inline]
    fn decode(raw: i64, resolver: &impl Resolver) -> Option<Address> {
        resolver.resolve(raw)
    }

    fn value(&self) -> OperandValue {
        OperandValue::Address(*self)
    }
}

impl Operand for Option<Address> {
    const KIND: OperandKind = OperandKind::Pointer;

    #[inline]
    fn decode(raw: i64, resolver: &impl Resolver) -> Option<Option<Address>> {
        if raw == 0 { Some(None) } else { resolver.resolve(raw).map(Some) }
    }

    fn value(&self) -> OperandValue {
        self.map_or(OperandValue::Raw(0), OperandValue::Address)
    }
}

impl Operand for bool {
    const KIND: OperandKind = OperandKind::Switch;

    fn decode(raw: i64, _: &impl Resolver) -> Option<bool> {
        Some(raw != 0)
    }

    fn value(&self) -> OperandValue {
        OperandValue::Raw((*self).into())
    }
}

macro_rules! number_operands {
    ($($int:ty: $limit:expr),+) => {$(
        impl Operand for $int {
            const KIND: OperandKind = OperandKind::Number($limit);

            fn decode(raw: i64, _: &impl Resolver) -> Option<$int> {
                (raw as u64 <= $limit).then_some(raw as $int)
            }

            fn value(&self) -> OperandValue {
                OperandValue::Raw(*self as i64)
            }
        }
    )+};
}
// Ids, counts, and lengths or strides in bytes. The limits lie beyond any chip's, and keep the
// product of a count and a stride inside 63 bits.
number_operands!(u8: 255, u32: 1 << 22, u64: 1 << 40);

/// Lets named enums be operands.
macro_rules! choice_operands {
    ($($choice:ty),+) => {$(
        impl $crate::instr::Operand for $choice {
            const KIND: $crate::instr::OperandKind =
                $crate::instr::OperandKind::Choice(<$choice as $crate::Named>::NAMES);

            fn decode(raw: i64, _: &impl $crate::Resolver) -> Option<$choice> {
                <$choice as $crate::Named>::ALL.get(usize::try_from(raw).ok()?).copied()
            }

            fn value(&self) -> $crate::instr::OperandValue {
                $crate::instr::OperandValue::Raw(*self as i64)
            }
        }

        impl From<$choice> for $crate::Expr {
            fn from(choice: $choice) -> $crate::Expr {
                (choice as i64).into()
            }
        }
    )+};
}
choice_operands!(DType, Pipe, crate::num::MathFunction);

/// An operand whose computed value its instruction cannot take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BadOperand {
    /// The operand.
    pub field: &'static Field,
    /// Its value.
    pub raw: i64,
}

impl std::fmt::Display for BadOperand {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if matches!(self.field.kind, OperandKind::Pointer) && self.raw == 0 {
            let name = self.field.name;
            return write!(f, "`{name}` is null, as in a tensor that was never given memory");
        }
        write!(f, "`{}` is {}, but must be ", self.field.name, self.raw)?;
        match self.field.kind {
            OperandKind::Pointer | OperandKind::View | OperandKind::Source => {
                write!(f, "a pointer into a tensor, buffer or memory")
            }
            OperandKind::Ramp => write!(f, "a ramp"),
            OperandKind::Number(limit) => write!(f, "from 0 to {limit}"),
            OperandKind::Choice(names) => write!(f, "one of {}", names.join(", ")),
            OperandKind::Switch | OperandKind::Bits | OperandKind::Real => write!(f, "a scalar"),
        }
    }
}

impl std::error::Error for BadOperand {}
