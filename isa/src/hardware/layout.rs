//! Where each element of a matrix lies, in each of the chip's layouts.
//!
//! The formulas are those of the Ascend C API reference. C0 is the number of elements in a 32-byte block.

use crate::instr::{BLOCK_BYTES, FRACTAL_ROWS};
use crate::{DType, num};

const ROWS: usize = FRACTAL_ROWS as usize;

/// The columns in a strip of L0C, whatever the element type.
pub const L0C_STRIP_COLS: usize = 16;
/// The values along K that share one MX scale.
pub const MX_GROUP: usize = 32;

named_enum! {
    /// An arrangement of a matrix in memory.
    pub enum Layout {
        /// Row-major.
        Nd = "nd",
        /// Column-major.
        Dn = "dn",
        /// Panels of C0 columns, each row-major: L1, and L0A on the 950.
        Nz = "nz",
        /// Row-major fractals of 16 rows by C0, themselves in row-major order: L0A on the 910B.
        Zz = "zz",
        /// NZ of the transpose: L0B, for a matrix indexed (k, n).
        Zn = "zn",
        /// Strips of 16 columns, each row-major.
        L0c = "l0c",
        /// MX scales indexed (m or n, k / 32): units of 16 rows by 2 scales, in row-major order.
        MxScales = "mx_scales",
    }
}

/// The elements of `dtype` in a 32-byte block.
pub const fn c0(dtype: DType) -> usize {
    BLOCK_BYTES as usize * 8 / dtype.bits() as usize
}

/// A matrix in a layout, padded to whole fractals and with no gaps beyond that.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Matrix {
    /// The arrangement.
    pub layout: Layout,
    /// The element type.
    pub dtype: DType,
    /// The rows, without padding.
    pub rows: usize,
    /// The columns, without padding.
    pub cols: usize,
}

impl Matrix {
    /// The rows and columns with their padding.
    #[inline]
    pub fn padded(&self) -> (usize, usize) {
        let (high, wide) = self.fractal();
        (self.rows.next_multiple_of(high), self.cols.next_multiple_of(wide))
    }

    /// The bytes that it takes, padding included.
    pub fn bytes(&self) -> usize {
        let (rows, cols) = self.padded();
        self.dtype.bytes_for((rows * cols) as u64) as usize
    }

    /// The offset, in elements, of the element at `row` and `col`.
    #[inline]
    pub fn offset(&self, row: usize, col: usize) -> usize {
        let ((high, wide), (rows, cols)) = (self.fractal(), self.padded());
        match self.layout {
            Layout::Nd => row * cols + col,
            Layout::Dn => col * rows + row,
            Layout::Zn => (row / high * cols + col) * high + row % high,
            Layout::Nz | Layout::L0c => (col / wide * rows + row) * wide + col % wide,
            Layout::Zz | Layout::MxScales => {
                row / high * high * cols + (col / wide * high + row % high) * wide + col % wide
            }
        }
    }

    /// Lays out a packed row-major matrix, with zeros for padding.
    ///
    /// # Panics
    /// If `row_major` is too short.
    pub fn tile(&self, row_major: &[u8]) -> Vec<u8> {
        self.row_major().rearranged(row_major, self)
    }

    /// The packed row-major form of a matrix in this layout.
    ///
    /// # Panics
    /// If `tiled` is too short.
    pub fn untile(&self, tiled: &[u8]) -> Vec<u8> {
        self.rearranged(tiled, &self.row_major())
    }

    #[inline]
    fn fractal(&self) -> (usize, usize) {
        match self.layout {
            Layout::Nd | Layout::Dn => (1, 1),
            Layout::Nz | Layout::Zz => (ROWS, c0(self.dtype)),
            Layout::Zn => (c0(self.dtype), ROWS),
            Layout::L0c => (ROWS, L0C_STRIP_COLS),
            Layout::MxScales => (ROWS, 2),
        }
    }

    fn row_major(&self) -> Matrix {
        Matrix { layout: Layout::Nd, ..*self }
    }

    fn rearranged(&self, bytes: &[u8], to: &Matrix) -> Vec<u8> {
        let mut result = vec![0; to.bytes()];
        for row in 0..self.rows {
            for col in 0..self.cols {
                let bits = num::load(self.dtype, bytes, self.offset(row, col));
                num::store(self.dtype, &mut result, to.offset(row, col), bits);
            }
        }
        result
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use DType::*;
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::Named;

    #[test]
    fn offsets_match_the_vendors_formulas() {
        // Element (19, 70) of a matrix of 40 by 100. Rows pad to 48.
        for (layout, dtype, expected) in [
            (Layout::Nd, F16, 19 * 100 + 70),
            (Layout::Dn, F16, 70 * 40 + 19),
            (Layout::Nz, E2m1, 48 * 64 + 19 * 64 + 6),
            (Layout::Nz, I8, 2 * 48 * 32 + 19 * 32 + 6),
            (Layout::Nz, F16, 4 * 48 * 16 + 19 * 16 + 6),
            (Layout::Nz, F32, 8 * 48 * 8 + 19 * 8 + 6),
            (Layout::Zz, I8, 16 * 128 + 2 * 16 * 32 + 3 * 32 + 6),
            (Layout::Zz, F32, 16 * 104 + 8 * 16 * 8 + 3 * 8 + 6),
            (Layout::Zn, F16, 112 * 16 + 70 * 16 + 3),
            (Layout::Zn, F32, 2 * 112 * 8 + 70 * 8 + 3),
            (Layout::L0c, F32, 4 * 48 * 16 + 19 * 16 + 6),
            (Layout::MxScales, E8m0, (50 + 35) * 32 + 3 * 2),
        ] {
            let matrix = Matrix { layout, dtype, rows: 40, cols: 100 };
            assert_eq!(matrix.offset(19, 70), expected, "{layout} of {dtype}");
        }
    }

    #[test]
    fn the_even_element_is_the_low_nibble() {
        let tiled =
            Matrix { layout: Layout::Nz, dtype: I4, rows: 2, cols: 3 }.tile(&[0x21, 0x43, 0x65]);
        assert_eq!((&tiled[..2], &tiled[32..34]), (&[0x21, 0x03][..], &[0x54, 0x06][..]));
    }

    fn matrix() -> impl Strategy<Value = Matrix> {
        (select(Layout::ALL), select(&[I4, U8, F16, F32, I64][..]), 0..40_usize, 0..80_usize)
            .prop_map(|(layout, dtype, rows, cols)| Matrix { layout, dtype, rows, cols })
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn the_padded_matrix_fills_its_bytes_exactly(matrix in matrix()) {
            let (rows, cols) = matrix.padded();
            let offsets: BTreeSet<_> = (0..rows * cols).map(|i| matrix.offset(i / cols, i % cols)).collect();
            prop_assert!(offsets.into_iter().eq(0..rows * cols));
        }

        #[test]
        fn untile_undoes_tile(matrix in matrix(), seed: u64) {
            let mut original = vec![0; matrix.row_major().bytes()];
            for i in 0..matrix.rows * matrix.cols {
                num::store(matrix.dtype, &mut original, i, (seed | 1).wrapping_mul(i as u64).rotate_left(24));
            }
            prop_assert_eq!(matrix.untile(&matrix.tile(&original)), original);
        }
    }
}
