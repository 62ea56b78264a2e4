//! A strided view of memory: the value of a memref.

use tiletime_isa::{DType, Expr, Space};

/// A strided view of memory. Sizes and strides are `i64` expressions, constant where known.
///
/// The expressions are evaluated many times, so each should be cheap and must not load memory.
#[derive(Clone, Debug, PartialEq)]
pub struct Tile {
    /// The pointer to the first element, with the memref's offset already added.
    pub pointer: Expr,
    /// The memory that it points into.
    pub space: Space,
    /// The element type. A signless `iN` is the signed type. In UB, `i1` ([`DType::Bool`]) is
    /// packed eight to a byte, lowest bit first.
    pub dtype: DType,
    /// The extent of each dimension, outermost first.
    pub sizes: Vec<Expr>,
    /// The distance between neighbours along each dimension, in elements.
    pub strides: Vec<Expr>,
}
