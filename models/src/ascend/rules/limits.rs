//! The widths of instructions' fields, and the modes that only some chips have.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use tiletime_isa::DType;

/// What the cube and the moves can encode. A model that leaves a field out gets the 950's figure.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct OperandLimits {
    /// M, K and N of an mmad, N of a fixpipe, and the records of each list that is merged.
    pub extent: u32,
    /// The rows of a copy.
    pub bursts: u32,
    /// The bytes of padding on either side of a copied row.
    pub padding: u32,
    /// The bits of the step between rows of global memory, in a copy of rows of any length.
    pub gm_stride_bits: u32,
    /// Whether such a copy takes strides rather than gaps. Only then may it read a row twice, or pack
    /// rows on chip that are not whole blocks.
    pub takes_strides: bool,
    /// Whether L1 is among the memories that such a copy loads. If not, L1 takes whole blocks.
    pub pads_into_l1: bool,
    /// The blocks of a row, and of the gap after it, in a copy of whole blocks.
    pub blocks: u32,
    /// The rows of a fill.
    pub fill_rows: u32,
    /// The matrices of one ND-to-NZ load.
    pub matrices: u32,
    /// The rows of such a load, and the rows from one of its panels to the next.
    pub panel_rows: u32,
    /// The bits of its strides in global memory, which count elements.
    pub nd_stride_bits: u32,
    /// Whether it can transpose, and whether a fixpipe can write columns.
    pub column_major: bool,
    /// The fractals or scale units that a load into L0A or L0B has along each side.
    pub tile_steps: u32,
    /// Whether an mmad of one row can read its left tile as a matrix. If not, it reads a vector.
    pub optional_gemv: bool,
    /// The rows of a fixpipe to the ND layout.
    pub fixpipe_rows: u32,
    /// The types that a fixpipe makes of each type in L0C. A type that is not listed makes any.
    pub fixpipe_types: BTreeMap<DType, BTreeSet<DType>>,
    /// Whether a fixpipe into L1 can write rows, or leave its sums unconverted.
    pub any_fixpipe_into_l1: bool,
    /// Whether the scalar unit can update global memory atomically.
    pub scalar_atomics: bool,
}

impl Default for OperandLimits {
    fn default() -> OperandLimits {
        OperandLimits {
            extent: 4095,
            bursts: 4095,
            padding: 32,
            gm_stride_bits: 40,
            takes_strides: true,
            pads_into_l1: true,
            blocks: 65535,
            fill_rows: 32767,
            matrices: 4095,
            panel_rows: 16384,
            nd_stride_bits: 40,
            column_major: true,
            tile_steps: 255,
            optional_gemv: true,
            fixpipe_rows: 8192,
            fixpipe_types: BTreeMap::new(),
            any_fixpipe_into_l1: true,
            scalar_atomics: true,
        }
    }
}

/// The largest number that a field of `bits` holds.
pub(super) fn largest(bits: u32) -> u64 {
    !u64::MAX.unbounded_shl(bits)
}
