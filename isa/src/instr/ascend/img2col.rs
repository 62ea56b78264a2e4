//! The load that turns a convolution into a matrix product.

use std::ops::Range;

use super::{LoadTile, Tiled};
use crate::instr::{BLOCK_BYTES, Bits, FRACTAL_ROWS, Footprint};
use crate::{Address, DType, Pattern};

instruction! {
    /// Loads a window of an image's patches from L1 into L0A or L0B. The image lies in planes of 32 bytes
    /// of channels. Each row is one position of the filter, and its blocks run over the planes, then the
    /// filter's rows, then its columns.
    Img2Col / Img2ColIssue = "img2col": Move {
        /// The first fractal written.
        dst: Address as Write,
        /// The image's first pixel.
        src: Address as Read,
        /// The element type.
        dtype: DType,
        /// The rows of the image.
        height: u32,
        /// The columns of the image.
        width: u32,
        /// The rows of the window. The rest of its last fractals is zero.
        rows: u32,
        /// The blocks in each row of the window.
        blocks: u32,
        /// Fractals between the result's columns of fractals.
        dst_pitch: u32,
        /// Fractals between the result's rows of fractals.
        dst_row_step: u32 = 1,
        /// The window's first row.
        first_row: u32 = 0,
        /// The window's first block.
        first_block: u32 = 0,
        /// Whether the result is the transposed window.
        transpose: bool = false,
        /// The rows of the filter.
        filter_height: u8 = 1,
        /// The columns of the filter.
        filter_width: u8 = 1,
        /// The pixels that the filter moves down by.
        stride_y: u8 = 1,
        /// The pixels that the filter moves across by.
        stride_x: u8 = 1,
        /// The pixels between the filter's rows.
        dilation_y: u8 = 1,
        /// The pixels between the filter's columns.
        dilation_x: u8 = 1,
        /// The rows of padding above the image.
        pad_top: u8 = 0,
        /// The columns of padding on its left.
        pad_left: u8 = 0,
        /// The columns of padding on its right.
        pad_right: u8 = 0,
        /// The element that stands for all that lies outside the image.
        pad_value: Bits = 0,
    }
}

impl Img2Col {
    /// The load that takes the window to its place, from fractals that lie column by column at `src`.
    pub fn as_load(&self) -> LoadTile {
        // A transposed window is made of whole squares.
        let bits = if self.transpose { self.dtype.bits() } else { 16 };
        let down = self.rows.div_ceil(FRACTAL_ROWS as u32).next_multiple_of((16 / bits).max(1));
        let across = self.blocks.next_multiple_of((bits / 16).max(1));
        let Img2Col { dst, src, dtype, dst_pitch, dst_row_step, transpose, .. } = *self;
        LoadTile {
            dst,
            src,
            dtype,
            down,
            across,
            src_pitch: down,
            dst_pitch,
            transpose,
            src_row_step: 1,
            dst_row_step,
            merged: false,
        }
    }

    fn taps(&self) -> u64 {
        u64::from(self.filter_height.max(1)) * u64::from(self.filter_width.max(1))
    }

    /// The row and column, perhaps outside the image, that a tap of the filter sees in a row of the window.
    fn pixel(&self, row: u64, tap: u64) -> (i64, i64) {
        let [filter_width, stride_x] =
            [self.filter_width, self.stride_x].map(|it| i64::from(it.max(1)));
        let padded = i64::from(self.width) + i64::from(self.pad_left) + i64::from(self.pad_right);
        let positions =
            ((padded - i64::from(self.dilation_x) * (filter_width - 1) - 1) / stride_x + 1).max(1);
        let (row, tap) = (row as i64 + i64::from(self.first_row), tap as i64);
        let y = row / positions * i64::from(self.stride_y)
            + tap / filter_width * i64::from(self.dilation_y);
        let x = row % positions * stride_x + tap % filter_width * i64::from(self.dilation_x);
        (y - i64::from(self.pad_top), x - i64::from(self.pad_left))
    }

    /// The offset from `src` of one block of the window, unless that is padding.
    pub fn source(&self, row: u64, block: u64) -> Option<u64> {
        let (block, (height, width)) = (block + u64::from(self.first_block), self.extents());
        let (y, x) = self.pixel(row, block % self.taps());
        let is_inside = (0..height).contains(&y) && (0..width).contains(&x);
        is_inside.then(|| {
            (block / self.taps())
                .saturating_mul(self.plane_bytes())
                .saturating_add((y * width + x) as u64 * BLOCK_BYTES)
        })
    }

    fn extents(&self) -> (i64, i64) {
        (self.height.into(), self.width.into())
    }

    fn plane_bytes(&self) -> u64 {
        u64::from(self.height) * u64::from(self.width) * BLOCK_BYTES
    }

    /// The pixels of each plane from the first that the window may see to the last. Padding at a side
    /// makes that whole rows.
    fn pixels(&self) -> Range<i64> {
        let (height, width) = self.extents();
        let (first, last) =
            (self.pixel(0, 0), self.pixel(u64::from(self.rows) - 1, self.taps() - 1));
        let is_exact =
            self.pad_left == 0 && self.pad_right == 0 && self.stride_y > 0 && last.1 < width;
        let [start, end] = if is_exact { [first.1, last.1 + 1] } else { [0, width] };
        let bounded = |y: i64, x: i64| (y * width + x).clamp(0, height * width);
        bounded(first.0, start)..bounded(last.0, end)
    }
}

impl Tiled for Img2Col {
    fn footprint(&self, out: &mut Footprint) {
        if self.repetitions() == 0 {
            return;
        }
        let (pixels, first) = (self.pixels(), u64::from(self.first_block));
        let planes = first / self.taps()..(first + u64::from(self.blocks)).div_ceil(self.taps());
        let start = u64::saturating_mul(planes.start, self.plane_bytes()).min(1 << 62) as i64
            + pixels.start * BLOCK_BYTES as i64;
        let read = Pattern::run((pixels.end - pixels.start).max(0) as u64 * BLOCK_BYTES)
            .repeat(planes.end - planes.start, self.plane_bytes());
        out.add(role!(src).access(), self.src.offset(start), read);
        out.add(role!(dst).access(), self.dst, self.as_load().written());
    }

    fn repetitions(&self) -> u64 {
        u64::from(self.rows) * u64::from(self.blocks)
    }
}
