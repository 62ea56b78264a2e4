//! Access patterns: the operands through which Trainium's instructions reach memory.
//!
//! Only the pointer of one is computed at run time. Its element type and axes are fixed, as they are
//! in the hardware's encoding, and travel beside the operands as a [`Geometry`].

use super::{Argument, Operand, OperandKind, OperandValue};
use crate::{Address, DType, Expr, PARTITION_PITCH, Pattern, Resolver};

/// One axis of an access pattern.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Axis {
    /// The number of steps.
    pub count: u32,
    /// The elements from one step to the next. On chip, the first axis counts partitions instead.
    pub stride: i32,
}

/// The element type and axes of an access pattern, outermost axis first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Geometry {
    dtype: DType,
    rank: u8,
    axes: [Axis; Geometry::MAX_RANK],
}

/// Why axes do not make a [`Geometry`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadGeometry {
    /// Too few axes or too many.
    #[error("an access pattern has 1 to {most} axes, not {0}", most = Geometry::MAX_RANK)]
    Rank(usize),
    /// A type of less than a byte.
    #[error("an access pattern steps over whole bytes: give packed {0} as u16")]
    Narrow(DType),
    /// A count or stride beyond any memory.
    #[error("this access pattern is larger than any memory")]
    Huge,
}

impl Geometry {
    /// The partition axis and four free axes.
    pub const MAX_RANK: usize = 5;
    /// The most elements in all, and along one axis with its stride.
    const REACH: u64 = 1 << 36;

    /// A geometry from pairs of count and stride.
    pub fn new(dtype: DType, pairs: &[(u64, i64)]) -> Result<Geometry, BadGeometry> {
        if !(1..=Geometry::MAX_RANK).contains(&pairs.len()) {
            return Err(BadGeometry::Rank(pairs.len()));
        }
        if dtype.bits() < 8 {
            return Err(BadGeometry::Narrow(dtype));
        }
        let (mut axes, mut elements) = ([Axis::default(); Geometry::MAX_RANK], 1u64);
        for (axis, &(count, stride)) in axes.iter_mut().zip(pairs) {
            elements = elements.saturating_mul(count.max(1));
            let near = elements.max(count.saturating_mul(stride.unsigned_abs())) <= Geometry::REACH;
            let (Ok(count), Ok(stride), true) = (count.try_into(), stride.try_into(), near) else {
                return Err(BadGeometry::Huge);
            };
            *axis = Axis { count, stride };
        }
        Ok(Geometry { dtype, rank: pairs.len() as u8, axes })
    }

    /// A packed row-major array: on chip if `partitioned`, or else in global memory.
    pub fn dense(dtype: DType, shape: &[u64], partitioned: bool) -> Result<Geometry, BadGeometry> {
        let pair = |axis: usize| {
            let inner = shape[axis + 1..].iter().fold(1u64, |all, &dim| all.saturating_mul(dim));
            (shape[axis], if partitioned && axis == 0 { 1 } else { inner.min(1 << 62) as i64 })
        };
        Geometry::new(dtype, &(0..shape.len()).map(pair).collect::<Vec<_>>())
    }

    /// The element type.
    pub const fn dtype(&self) -> DType {
        self.dtype
    }

    /// The size of one element.
    pub const fn element_bytes(&self) -> usize {
        self.dtype.bits() as usize / 8
    }

    /// Every axis.
    #[inline]
    pub fn axes(&self) -> &[Axis] {
        &self.axes[..usize::from(self.rank)]
    }

    /// The axes after the first.
    #[inline]
    pub fn free(&self) -> &[Axis] {
        &self.axes()[1..]
    }

    /// The steps of the first axis: on chip, the partitions.
    pub const fn rows(&self) -> usize {
        self.axes[0].count as usize
    }

    /// The elements in each row.
    #[inline]
    pub fn row_len(&self) -> usize {
        self.free().iter().map(|axis| axis.count as usize).product()
    }

    /// The elements in all.
    pub fn elements(&self) -> usize {
        self.rows() * self.row_len()
    }

    /// How many elements at a time lie side by side within a row.
    pub fn run_len(&self) -> usize {
        let mut run = 1;
        for axis in self.free().iter().rev().filter(|axis| axis.count != 1) {
            if i64::from(axis.stride) != run as i64 {
                break;
            }
            run *= axis.count as usize;
        }
        run
    }

    /// This geometry with another first axis.
    #[must_use]
    pub const fn with_rows(mut self, count: u32, stride: i32) -> Geometry {
        self.axes[0] = Axis { count, stride };
        self
    }

    /// An operand with this geometry that starts at `pointer`.
    pub fn at(self, pointer: impl Into<Expr>) -> Argument {
        Argument { value: pointer.into(), geometry: Some(self) }
    }
}

/// An access pattern with its address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct View {
    /// The first element visited.
    pub at: Address,
    /// The element type and axes.
    pub geometry: Geometry,
}

impl std::ops::Deref for View {
    type Target = Geometry;

    fn deref(&self) -> &Geometry {
        &self.geometry
    }
}

impl View {
    /// The bytes from one step of an axis to the next.
    #[inline]
    pub fn stride_bytes(&self, axis: usize) -> i64 {
        let crosses_partitions = axis == 0 && self.at.space.is_partitioned();
        let unit = if crosses_partitions { PARTITION_PITCH } else { self.element_bytes() as u64 };
        i64::from(self.axes[axis].stride) * unit as i64
    }

    /// The first element of a row.
    #[inline]
    pub fn row(&self, row: usize) -> Address {
        self.at.offset(row as i64 * self.stride_bytes(0))
    }

    /// The lowest byte that it touches, and the bytes from there.
    pub fn bytes(&self) -> (Address, Pattern) {
        let (mut lowest, mut pattern) = (self.at, Pattern::run(self.element_bytes() as u64));
        for (index, axis) in self.axes().iter().enumerate().rev() {
            let (count, stride) = (u64::from(axis.count), self.stride_bytes(index));
            lowest = lowest.offset(stride.min(0) * count.saturating_sub(1) as i64);
            pattern = pattern.repeat(count, stride.unsigned_abs());
        }
        (lowest, pattern)
    }
}

/// Whole numbers laid out like an access pattern: `offset`, plus each index times its stride.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ramp {
    /// The first number.
    pub offset: i64,
    /// The axes; the first one's stride is the step from partition to partition.
    pub geometry: Geometry,
}

/// A number that an instruction carries. An `f64` holds every fp32 and every 32-bit integer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Real(pub f64);

/// An operand that is either an access pattern or one number for every element.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Source {
    /// An access pattern. With one element a row, that element stands for the whole row.
    View(View),
    /// A number.
    Real(f64),
}

impl From<Real> for Expr {
    fn from(Real(value): Real) -> Expr {
        Expr::constant(DType::F64, value.to_bits())
    }
}

impl Operand for Real {
    const KIND: OperandKind = OperandKind::Real;

    fn decode(raw: i64, _: &impl Resolver) -> Option<Real> {
        Some(Real(f64::from_bits(raw as u64)))
    }

    fn value(&self) -> OperandValue {
        OperandValue::Raw(self.0.to_bits() as i64)
    }
}

impl Operand for View {
    const KIND: OperandKind = OperandKind::View;

    fn decode(_: i64, _: &impl Resolver) -> Option<View> {
        None
    }

    fn decode_shaped(raw: i64, geometry: Geometry, resolver: &impl Resolver) -> Option<View> {
        resolver.resolve(raw).map(|at| View { at, geometry })
    }

    fn value(&self) -> OperandValue {
        OperandValue::View(*self)
    }
}

impl Operand for Option<View> {
    const KIND: OperandKind = OperandKind::View;

    fn decode(raw: i64, _: &impl Resolver) -> Option<Option<View>> {
        (raw == 0).then_some(None)
    }

    fn decode_shaped(raw: i64, geometry: Geometry, resolver: &impl Resolver) -> Option<Self> {
        View::decode_shaped(raw, geometry, resolver).map(Some)
    }

    fn value(&self) -> OperandValue {
        self.map_or(OperandValue::Raw(0), OperandValue::View)
    }
}

impl Operand for Source {
    const KIND: OperandKind = OperandKind::Source;

    fn decode(raw: i64, _: &impl Resolver) -> Option<Source> {
        Some(Source::Real(f64::from_bits(raw as u64)))
    }

    fn decode_shaped(raw: i64, geometry: Geometry, resolver: &impl Resolver) -> Option<Source> {
        View::decode_shaped(raw, geometry, resolver).map(Source::View)
    }

    fn value(&self) -> OperandValue {
        match *self {
            Source::View(view) => OperandValue::View(view),
            Source::Real(value) => Real(value).value(),
        }
    }
}

impl Operand for Ramp {
    const KIND: OperandKind = OperandKind::Ramp;

    fn decode(_: i64, _: &impl Resolver) -> Option<Ramp> {
        None
    }

    fn decode_shaped(offset: i64, geometry: Geometry, _: &impl Resolver) -> Option<Ramp> {
        Some(Ramp { offset, geometry })
    }

    fn value(&self) -> OperandValue {
        OperandValue::Ramp(*self)
    }
}
