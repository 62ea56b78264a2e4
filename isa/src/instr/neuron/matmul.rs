//! The Tensor engine, and the quantisation that feeds it.

use super::Accumulate;
use crate::instr::View;
use crate::{DType, Pipe};

instruction! {
    /// Multiplies the transpose of `stationary` by `moving`.
    NcMatmul / NcMatmulIssue = "nc_matmul": Product on Tensor {
        /// M partitions of N elements in PSUM.
        dst: View as Update,
        /// K partitions of M elements.
        stationary: View as Read,
        /// K partitions of N elements.
        moving: View as Read,
        /// How it treats what PSUM holds.
        accumulate: Accumulate = Accumulate::Auto,
        /// Whether `dst`'s buffer begins a new life here, so that no matmul has written any of it.
        fresh: bool = false,
        /// Whether each partition holds two rows of K, one after the other.
        double_row: bool = false,
        /// Whether `moving` only selects partitions, so that bits pass unchanged.
        transpose: bool = false,
        /// Whether one operand is promised to hold only ones and zeros.
        onezero: bool = false,
        /// The first row of the array that it uses.
        tile_row: u8 = 0,
        /// The rows of the array that it uses.
        tile_rows: u8 = 128,
        /// The first column of the array that it uses.
        tile_col: u8 = 0,
        /// The columns of the array that it uses.
        tile_cols: u8 = 128,
    }
}

instruction! {
    /// Multiplies operands of four packed values an element, with a scale for each 32 values.
    NcMatmulMx / NcMatmulMxIssue = "nc_matmul_mx": Product on Tensor {
        /// M partitions of N elements in PSUM.
        dst: View as Update,
        /// K / 4 partitions of M packed elements: `u32` for fp8, `u16` for fp4.
        stationary: View as Read,
        /// K / 4 partitions of N packed elements.
        moving: View as Read,
        /// M bytes in four partitions of each quadrant; it starts at the first of them.
        stationary_scale: View as Read,
        /// N bytes, likewise.
        moving_scale: View as Read,
        /// The format of the values in `stationary`.
        stationary_type: DType,
        /// The format of the values in `moving`.
        moving_type: DType,
        /// How it treats what PSUM holds.
        accumulate: Accumulate = Accumulate::Auto,
        /// Whether `dst`'s buffer begins a new life here, so that no matmul has written any of it.
        fresh: bool = false,
        /// The first row of the array that it uses.
        tile_row: u8 = 0,
        /// The rows of the array that it uses.
        tile_rows: u8 = 128,
    }
}

instruction! {
    /// Rounds 16-bit floats to packed fp8, with a scale for each 8 partitions by 4 elements.
    QuantizeMx / QuantizeMxIssue = "quantize_mx": Opaque on Vector {
        /// The packed elements, as `u32`.
        dst: View as Write,
        /// Four times as many values.
        src: View as Read,
        /// A byte for each packed element, in four partitions of each quadrant.
        dst_scale: View as Write,
        /// The format of the values in `dst`.
        dst_type: DType,
    }
}

instruction! {
    /// Swaps partitions with elements.
    NcTranspose / NcTransposeIssue = "nc_transpose": Move on engine {
        /// The result.
        dst: View as Write,
        /// The input.
        data: View as Read,
        /// The engine.
        engine: Pipe = Pipe::Tensor,
    }
}
