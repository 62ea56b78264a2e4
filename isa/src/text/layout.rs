//! The sizes, addresses and element offsets that the text leaves unsaid.
//!
//! All are `i64` expressions, folded where they are constant; `None` means that one overflows.

use crate::{BinaryOp, Buffer, DType, Expr, Space};

/// Buffers without an address, and each of their copies, start at a multiple of this.
fn alignment(space: Space) -> i64 {
    match space {
        Space::L0a | Space::L0b | Space::L0c => 1024,
        Space::Psum => 2048,
        Space::L1 => 512,
        Space::Fb => 128,
        Space::Bt => 64,
        _ => 32,
    }
}

/// `op` of two values that are not negative, if `op` divides.
pub(super) fn fold(op: BinaryOp, a: Expr, b: Expr) -> Option<Expr> {
    use BinaryOp::*;
    let (a, b) = (a.cast(DType::I64), b.cast(DType::I64));
    Some(match (op, a.as_int(), b.as_int()) {
        (Add, Some(a), Some(b)) => a.checked_add(b)?.into(),
        (Mul, Some(a), Some(b)) => a.checked_mul(b)?.into(),
        (Div, Some(a), Some(b)) => a.checked_div(b)?.into(),
        (Max, Some(a), Some(b)) => a.max(b).into(),
        (Add | Max, _, Some(0)) | (Mul | Div, _, Some(1)) | (Mul, Some(0), _) => a,
        (Add | Max, Some(0), _) | (Mul, Some(1), _) => b,
        _ => a.binary(op, b),
    })
}

fn divide_up(value: Expr, unit: i64) -> Option<Expr> {
    fold(BinaryOp::Div, fold(BinaryOp::Add, value, (unit - 1).into())?, unit.into())
}

/// The first address at or after `address` where a buffer may be placed.
pub(super) fn aligned(space: Space, address: Expr) -> Option<Expr> {
    let unit = alignment(space);
    fold(BinaryOp::Mul, divide_up(address, unit)?, unit.into())
}

fn bytes_of(dtype: DType, elements: Expr) -> Option<Expr> {
    match dtype.bits() {
        4 => divide_up(elements, 2),
        bits => fold(BinaryOp::Mul, elements, (bits / 8).into()),
    }
}

/// The bytes of a packed array.
pub(super) fn packed_bytes(dtype: DType, shape: &[Expr]) -> Option<Expr> {
    let product = |count, dim: &Expr| fold(BinaryOp::Mul, count, dim.clone());
    bytes_of(dtype, shape.iter().try_fold(Expr::from(1), product)?)
}

/// The dimensions that lie within a partition: all of them, in a memory that has none.
pub(super) fn free_shape(space: Space, shape: &[Expr]) -> &[Expr] {
    shape.get(space.is_partitioned().into()..).unwrap_or_default()
}

/// The size of a buffer that does not state one.
pub(super) fn default_bytes(buffer: &Buffer) -> Option<Expr> {
    let bytes = packed_bytes(buffer.dtype, free_shape(buffer.space, &buffer.shape))?;
    if buffer.copies == 1 {
        return Some(bytes);
    }
    fold(BinaryOp::Mul, aligned(buffer.space, bytes)?, buffer.copies.into())
}

/// The row-major position of an element. Indices that are left out at the end are zero.
pub(super) fn flat_index(shape: &[Expr], indices: impl Iterator<Item = Expr>) -> Option<Expr> {
    let mut indices = indices.chain(std::iter::repeat(0.into()));
    let first = indices.next()?.cast(DType::I64);
    shape.iter().skip(1).zip(indices).try_fold(first, |flat, (dim, index)| {
        fold(BinaryOp::Add, fold(BinaryOp::Mul, flat, dim.clone())?, index)
    })
}

/// The offset of the byte that holds an element.
pub(super) fn element_offset(dtype: DType, flat: Expr) -> Option<Expr> {
    match dtype.bits() {
        4 => fold(BinaryOp::Div, flat, 2.into()),
        _ => bytes_of(dtype, flat),
    }
}
