//! The moves that build fractals in L1 and carry them to L0A and L0B.

use tiletime_isa::instr::{Img2Col, LoadTile, Nd2Nz};

use super::transpose::{BLOCK, FRACTAL, ROWS, scatter_transposed};

pub(super) fn nd2nz(load: &Nd2Nz, src: &[u8], dst: &mut [u8]) {
    let convert = if load.transpose { columns_to_nz } else { rows_to_nz };
    for matrix in 0..u64::from(load.matrices) {
        let from = &src[(matrix * load.src_matrix_stride) as usize..];
        convert(load, from, &mut dst[(matrix * load.dst_matrix_stride) as usize..]);
    }
}

/// The offset of the block that holds a row's part of a panel.
#[inline]
fn block_at(load: &Nd2Nz, row: usize, panel: usize) -> usize {
    (row * load.row_step as usize + panel * load.pitch as usize) * BLOCK
}

/// Copies `bytes` into a block, and zeros after them.
#[inline]
fn fill_block(block: &mut [u8], bytes: &[u8]) {
    if let Some(whole) = bytes.first_chunk::<BLOCK>() {
        block[..BLOCK].copy_from_slice(whole);
    } else {
        block[..BLOCK].fill(0);
        block[..bytes.len()].copy_from_slice(bytes);
    }
}

fn rows_to_nz(load: &Nd2Nz, src: &[u8], dst: &mut [u8]) {
    let (rows, width) = (load.rows as usize, load.dtype.bytes_for(load.cols.into()) as usize);
    let (whole, step) = (width / BLOCK, load.pitch as usize * BLOCK);
    for row in 0..rows {
        let (blocks, rest) = src[row * load.src_stride as usize..][..width].as_chunks::<BLOCK>();
        let dst = &mut dst[block_at(load, row, 0)..];
        for (panel, block) in blocks.iter().enumerate() {
            dst[panel * step..][..BLOCK].as_chunks_mut().0[0] = *block;
        }
        if !rest.is_empty() {
            fill_block(&mut dst[whole * step..], rest);
        }
    }
}

fn columns_to_nz(load: &Nd2Nz, src: &[u8], dst: &mut [u8]) {
    let (rows, cols) = (load.rows as usize, load.cols as usize);
    let line_bytes = load.dtype.bytes_for(load.rows.into()) as usize;
    let width = (load.dtype.bytes_for(load.cols.into()) as usize).next_multiple_of(BLOCK);
    for down in 0..width.div_ceil(load.dtype.bytes_for(ROWS as u64) as usize) {
        for (across, start) in (0..line_bytes).step_by(BLOCK).enumerate() {
            let mut fractal = [0; FRACTAL];
            for (block, line) in fractal.chunks_exact_mut(BLOCK).zip(down * ROWS..cols) {
                fill_block(block, &src[line * load.src_stride as usize..][start..line_bytes]);
            }
            scatter_transposed(load.dtype, &fractal, (down, across), |row, byte, piece| {
                if row < rows && byte < width {
                    let at = block_at(load, row, byte / BLOCK) + byte % BLOCK;
                    dst[at..][..piece.len()].copy_from_slice(piece);
                }
            });
        }
    }
}

/// Lays out the window of an img2col as the source of [`Img2Col::as_load`].
pub(super) fn patches(op: &Img2Col, image: &[u8], window: &mut Vec<u8>) {
    let LoadTile { down, across, .. } = op.as_load();
    let (rows, size) = (down as usize * ROWS, op.dtype.bytes_for(1) as usize);
    let padding: [u8; BLOCK] = std::array::from_fn(|at| op.pad_value.0.to_le_bytes()[at % size]);
    window.clear();
    window.resize(rows * across as usize * BLOCK, 0);
    for (block, column) in (0..op.blocks.into()).zip(window.as_chunks_mut().0.chunks_mut(rows)) {
        for (row, to) in (0..op.rows.into()).zip(column) {
            let pixel =
                op.source(row, block).and_then(|at| image.get(at as usize..)?.first_chunk());
            *to = *pixel.unwrap_or(&padding);
        }
    }
}

pub(super) fn load_tile(load: &LoadTile, src: &[u8], dst: &mut [u8]) {
    let (down, across) = (load.down as usize, load.across as usize);
    let from = |i, j| i * load.src_row_step as usize + j * load.src_pitch as usize;
    let to = |i, j| i * load.dst_row_step as usize + j * load.dst_pitch as usize;
    let (src, dst) = (src.as_chunks::<FRACTAL>().0, dst.as_chunks_mut::<FRACTAL>().0);
    let grid = |down, across| (0..across).flat_map(move |j| (0..down).map(move |i| (i, j)));
    if !load.transpose {
        if (load.src_row_step, load.dst_row_step) == (1, 1) {
            (0..across)
                .for_each(|j| dst[to(0, j)..][..down].copy_from_slice(&src[from(0, j)..][..down]));
        } else {
            grid(down, across).for_each(|(i, j)| dst[to(i, j)] = src[from(i, j)]);
        }
        return;
    }
    let (high, wide) = load.result_fractals();
    if high * wide != (down * across) as u64 {
        // The window fills only part of the last fractals.
        grid(high as usize, wide as usize).for_each(|(i, j)| dst[to(i, j)] = [0; FRACTAL]);
    }
    for (i, j) in grid(down, across) {
        scatter_transposed(load.dtype, &src[from(i, j)], (i, j), |row, byte, piece| {
            let fractal = &mut dst[to(row / ROWS, byte / BLOCK)];
            fractal[row % ROWS * BLOCK + byte % BLOCK..][..piece.len()].copy_from_slice(piece);
        });
    }
}
