//! The way out of L0C. Each line of the result is gathered, scaled, rectified, converted and stored.
//!
//! A scaled result of 8 bits or fewer is rounded, clamped from -256 to 255, offset, and clamped to its
//! type. The bits of the scale word are:
//!
//! - 31:13: The multiplier: an `f32` without its low 13 bits.
//! - 36, 35:32: If bit 36 is set, an `i32` is first shifted right by the field plus 1 and clamped to
//!   `i16`.
//! - 45:37: The signed offset.

use std::ops::Range;

use tiletime_isa::instr::{Fixpipe, FixpipeLayout, FixpipePart};
use tiletime_isa::layout::L0C_STRIP_COLS as COLS;
use tiletime_isa::num::{self, Overflow};
use tiletime_isa::{DType, Rounding};

use super::{Memories, copy};

/// One element of L0C.
type Word = [u8; 4];

/// Working memory, kept from one instruction to the next.
#[derive(Default)]
pub(super) struct Buffers {
    /// One for each column; empty if the instruction does not scale.
    scales: Vec<Scale>,
    words: Vec<Word>,
    values: Vec<f32>,
    bytes: Vec<u8>,
}

/// The fields of the hardware's scale word.
#[derive(Clone, Copy)]
struct Scale {
    multiplier: f32,
    /// If not 0, an integer is first shifted right by this and narrowed to 16 bits.
    shift: u32,
    /// Added to 8-bit integer results.
    offset: f32,
}

impl Scale {
    fn new(word: u64) -> Scale {
        Scale {
            multiplier: f32::from_bits(word as u32 >> 13 << 13),
            shift: if word >> 36 & 1 == 1 { (word >> 32 & 0xF) as u32 + 1 } else { 0 },
            offset: ((word << 18) as i64 >> 55) as f32,
        }
    }
}

pub(super) fn execute(
    fix: &Fixpipe,
    memories: &mut impl Memories,
    buffers: &mut Buffers,
    staged: &mut Vec<u8>,
) {
    let n = fix.n as usize;
    buffers.scales.clear();
    if let Some(table) = fix.scales {
        let words = memories.read(table)[..8 * n].as_chunks().0;
        buffers.scales.extend(words.iter().map(|word| Scale::new(u64::from_le_bytes(*word))));
    } else if fix.scale.0 != 0 {
        buffers.scales.resize(n, Scale::new(fix.scale.0));
    }
    for part in fix.parts().filter(|part| !part.rows.is_empty() && !part.cols.is_empty()) {
        let span = || fix.source().span();
        super::transfer(memories, part.dst, fix.src, span, staged, |src, dst| {
            write_part(fix, &part, src.as_chunks().0, dst, buffers);
        });
    }
}

fn write_part(
    fix: &Fixpipe,
    part: &FixpipePart,
    src: &[Word],
    dst: &mut [u8],
    buffers: &mut Buffers,
) {
    let rows = part.rows.start as usize..part.rows.end as usize;
    let cols = part.cols.start as usize..part.cols.end as usize;
    // A window of the source becomes `lines` equal lines of the result, from line `first` on.
    let mut write = |first: usize, lines: usize, rows: Range<usize>, cols: Range<usize>| {
        gather(fix, src, rows, cols.clone(), &mut buffers.words);
        let bytes = convert(fix, cols, buffers);
        for (line, bytes) in (first..).zip(bytes.chunks_exact(bytes.len() / lines)) {
            let at = line * fix.dst_stride as usize;
            copy::store(fix.atomic, fix.dst_type, bytes, &mut dst[at..][..bytes.len()]);
        }
    };
    match fix.layout {
        FixpipeLayout::Nd => {
            // Rows are converted several at a time, unless they end in the middle of a byte.
            let band = if fix.dst_type.bits() < 8 { 1 } else { 8 };
            for first in rows.clone().step_by(band) {
                let band = first..rows.end.min(first + band);
                write(first - rows.start, band.len(), band, cols.clone());
            }
        }
        FixpipeLayout::Dn => {
            cols.enumerate().for_each(|(i, col)| write(i, 1, rows.clone(), col..col + 1));
        }
        FixpipeLayout::Nz | FixpipeLayout::NzSplit => {
            let strip = fix.strip_cols() as usize;
            let end = cols.start + cols.len().next_multiple_of(strip.min(COLS));
            for (i, col) in (cols.start..end).step_by(strip).enumerate() {
                write(i, 1, rows.clone(), col..end.min(col + strip));
            }
        }
    }
}

/// Collects a window of the source in row-major order. Columns past its last strip are zero.
fn gather(
    fix: &Fixpipe,
    src: &[Word],
    rows: Range<usize>,
    cols: Range<usize>,
    words: &mut Vec<Word>,
) {
    words.resize(rows.len() * cols.len(), [0; 4]);
    let mut col = cols.start;
    while col < cols.end {
        let (strip, skip) = (col / COLS, col % COLS);
        let width = (COLS - skip).min(cols.end - col);
        let pieces =
            words[col - cols.start..].chunks_mut(cols.len()).map(|line| &mut line[..width]);
        if strip * COLS >= fix.n as usize {
            pieces.for_each(|piece| piece.fill([0; 4]));
        } else {
            let strip = &src.as_chunks::<COLS>().0[strip * fix.src_pitch as usize..][rows.clone()];
            for (piece, row) in pieces.zip(strip) {
                match piece.as_mut_array() {
                    Some(whole) => *whole = *row,
                    None => piece.copy_from_slice(&row[skip..][..width]),
                }
            }
        }
        col += width;
    }
}

/// Turns the gathered words, whose columns cycle through `cols`, into the bytes of the result.
fn convert<'a>(fix: &Fixpipe, cols: Range<usize>, buffers: &'a mut Buffers) -> &'a [u8] {
    let Buffers { scales, words, values, bytes } = buffers;
    let integers = fix.src_type.is_integer();
    if integers && fix.dst_type == fix.src_type && scales.is_empty() {
        if fix.relu {
            words
                .iter_mut()
                .for_each(|word| *word = i32::from_le_bytes(*word).max(0).to_le_bytes());
        }
        return words.as_flattened();
    }
    values.resize(words.len(), 0.0);
    num::decode_slice(fix.src_type, words.as_flattened(), values);
    if !scales.is_empty() {
        for ((value, word), col) in values.iter_mut().zip(&*words).zip(cols.cycle()) {
            // Padding columns take the last column's scale.
            *value = scaled(fix, scales[col.min(scales.len() - 1)], *value, *word);
        }
    } else if fix.relu {
        values.iter_mut().for_each(|value| *value = rectified(*value));
    }
    bytes.resize(fix.dst_type.bytes_for(values.len() as u64) as usize, 0);
    if let Some(last) = bytes.last_mut() {
        // An odd count of 4-bit results leaves half of it.
        *last = 0;
    }
    let overflow = if fix.dst_type.is_float() { Overflow::Ieee } else { Overflow::Saturate };
    num::encode_slice(fix.dst_type, values, bytes, Rounding::NearestEven, overflow);
    bytes
}

fn rectified(value: f32) -> f32 {
    if value <= 0.0 { 0.0 } else { value }
}

fn scaled(fix: &Fixpipe, scale: Scale, mut value: f32, word: Word) -> f32 {
    if scale.shift > 0 && fix.src_type.is_integer() {
        value = (i32::from_le_bytes(word) >> scale.shift).clamp(i16::MIN.into(), i16::MAX.into())
            as f32;
    }
    let product = if fix.relu { rectified(value) } else { value } * scale.multiplier;
    if matches!(fix.dst_type, DType::I8 | DType::U8 | DType::I4) {
        product.clamp(-256.0, 255.0).round_ties_even() + scale.offset
    } else {
        product
    }
}
