//! Transposition of one fractal, the step that all transposing moves and the cube's packing share.

use tiletime_isa::DType;
use tiletime_isa::instr::FRACTAL_BYTES;
use tiletime_isa::num::simd;

pub(super) const BLOCK: usize = tiletime_isa::instr::BLOCK_BYTES as usize;
pub(super) const ROWS: usize = tiletime_isa::instr::FRACTAL_ROWS as usize;
pub(super) const FRACTAL: usize = FRACTAL_BYTES as usize;

/// Sixteen rows of one block each.
pub(super) type Fractal = [u8; FRACTAL];

/// The columns of `fractal`, one after another, each of 16 elements.
///
/// Interleaving the two halves of an array rotates the bits of every index by one place. Four
/// rounds therefore move the row number to the bottom, and each round is a loop that vectorises.
pub(super) fn transposed(dtype: DType, fractal: &Fractal) -> Fractal {
    match dtype.bits() {
        4 => four_rounds::<1>(fractal, |[a], [b]| [[a & 0xF | b << 4], [a >> 4 | b & 0xF0]]),
        8 => four_rounds::<1>(fractal, |a, b| [a, b]),
        16 => four_rounds::<2>(fractal, |a, b| [a, b]),
        32 => four_rounds::<4>(fractal, |a, b| [a, b]),
        _ => four_rounds::<8>(fractal, |a, b| [a, b]),
    }
}

#[inline(always)]
fn four_rounds<const N: usize>(
    fractal: &Fractal,
    zip: impl Fn([u8; N], [u8; N]) -> [[u8; N]; 2] + Copy,
) -> Fractal {
    simd::dispatch(
        #[inline(always)]
        || {
            let (mut odd, mut even) = ([0; FRACTAL], [0; FRACTAL]);
            interleave(fractal, &mut odd, zip);
            interleave(&odd, &mut even, zip);
            interleave(&even, &mut odd, zip);
            interleave(&odd, &mut even, zip);
            even
        },
    )
}

#[inline(always)]
fn interleave<const N: usize>(
    from: &Fractal,
    to: &mut Fractal,
    zip: impl Fn([u8; N], [u8; N]) -> [[u8; N]; 2],
) {
    let (first, second) = from.as_chunks::<N>().0.split_at(FRACTAL / N / 2);
    let pairs = to.as_chunks_mut::<N>().0.as_chunks_mut::<2>().0;
    for ((pair, a), b) in pairs.iter_mut().zip(first).zip(second) {
        [pair[0], pair[1]] = zip(*a, *b);
    }
}

/// Transposes fractal (`down`, `across`) of a matrix, and hands it to `write` in pieces that each
/// lie within a block: the row of the transposed matrix, the byte within that row, and the bytes.
#[inline(always)]
pub(super) fn scatter_transposed(
    dtype: DType,
    fractal: &Fractal,
    (down, across): (usize, usize),
    mut write: impl FnMut(usize, usize, &[u8]),
) {
    let columns = transposed(dtype, fractal);
    // A constant length turns each piece's copy into one move.
    macro_rules! pieces_of {
        ($column:literal) => {
            for (i, column) in columns.as_chunks::<$column>().0.iter().enumerate() {
                for (j, piece) in column.chunks_exact(BLOCK.min($column)).enumerate() {
                    write(across * (FRACTAL / $column) + i, down * $column + j * BLOCK, piece);
                }
            }
        };
    }
    match dtype.bits() {
        4 => pieces_of!(8),
        8 => pieces_of!(16),
        16 => pieces_of!(32),
        32 => pieces_of!(64),
        _ => pieces_of!(128),
    }
}
