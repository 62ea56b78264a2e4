//! Which bytes of one of the host's allocations are undefined, between launches.
//!
//! A new allocation is filled with a pattern. Nothing tells us when the host writes, so a byte counts
//! as written once it no longer holds what it did. The host may write a byte's old value by chance,
//! so bytes are judged in units: a change in one defines all of its unit.

use std::ops::Range;

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use tiletime::Bytes;

use crate::memory::Lent;

/// A NaN as f16, bf16, f32 and f64, and an integer that is far from any count or index.
const PATTERN: [u8; 2] = [0xFD, 0x7F];
/// The bytes that one word of a mask covers.
const CHUNK: usize = 64;

/// The undefined bytes of an allocation. Python keeps the allocation alive for as long as this.
#[pyclass(module = "tiletime._native")]
pub struct Garbage {
    memory: Lent,
    /// A bit for each byte that is defined.
    defined: Vec<u64>,
    /// What the undefined bytes hold, once a launch or an operator has left something other than the pattern there.
    held: Option<Vec<u8>>,
    unit: usize,
}

/// A bit for each byte that differs.
fn differences(now: &[u8], held: &[u8]) -> u64 {
    // Arrays are compared in place, and slices by a call.
    match now.as_array::<CHUNK>().is_some_and(|now| Some(now) == held.first_chunk()) {
        true => 0,
        false => now.iter().zip(held).rev().fold(0, |bits, (a, b)| bits << 1 | u64::from(a != b)),
    }
}

fn ones(bits: Range<usize>) -> u64 {
    let below = |end: usize| u64::MAX.checked_shr((64 - end) as u32).unwrap_or(0);
    below(bits.end) & !below(bits.start)
}

impl Garbage {
    /// For each chunk that `window` touches: its index, and the bits of it that lie inside.
    fn chunks(&self, window: Range<usize>) -> impl Iterator<Item = (usize, Range<usize>)> + use<> {
        let (start, end) = (window.start, window.end.min(self.memory.as_bytes().len()));
        let chunks = if start < end { start / CHUNK..end.div_ceil(CHUNK) } else { 0..0 };
        chunks.map(move |at| (at, start.saturating_sub(at * CHUNK)..(end - at * CHUNK).min(CHUNK)))
    }

    /// The undefined bytes of a chunk that hold something new.
    fn changed(&self, chunk: usize) -> u64 {
        const FRESH: [[u8; 2]; CHUNK / 2] = [PATTERN; CHUNK / 2];
        if self.defined[chunk] == u64::MAX {
            return 0;
        }
        let now = &self.memory.as_bytes()[chunk * CHUNK..];
        let held = self.held.as_ref().map_or(FRESH.as_flattened(), |held| &held[chunk * CHUNK..]);
        differences(&now[..now.len().min(CHUNK)], held) & !self.defined[chunk]
    }
}

#[pymethods]
impl Garbage {
    /// Fills an allocation with the pattern, but for its first `kept` bytes. `unit` is 2 or 4.
    #[new]
    fn new(address: usize, length: usize, unit: usize, kept: usize) -> Garbage {
        let (mut memory, _) = Lent::new(address, length, true);
        let bytes = &mut memory.as_bytes_mut()[kept.min(length)..];
        let page = [PATTERN[kept % 2], PATTERN[1 - kept % 2]].repeat(bytes.len().min(4096));
        bytes.chunks_mut(8192).for_each(|part| part.copy_from_slice(&page[..part.len()]));
        let mut garbage =
            Garbage { memory, defined: vec![0; length.div_ceil(CHUNK)], held: None, unit };
        garbage.chunks(0..kept).for_each(|(chunk, inside)| garbage.defined[chunk] = ones(inside));
        garbage
    }

    /// Whether the undefined bytes hold only the pattern, so that no write to them can go unnoticed.
    #[getter]
    fn is_fresh(&self) -> bool {
        self.held.is_none()
    }

    /// Notes what the host has written to `length` bytes from `start`. Returns a bit for each of them
    /// that is still undefined, lowest first, or `None` if there is none.
    fn read<'py>(
        &mut self,
        py: Python<'py>,
        start: usize,
        length: usize,
    ) -> Option<Bound<'py, PyBytes>> {
        let (mut words, firsts) = (Vec::new(), u64::MAX / ones(0..self.unit));
        for (chunk, inside) in self.chunks(start..start + length) {
            let changed = self.changed(chunk);
            if changed != 0 {
                let units = (0..self.unit).fold(0, |units, at| units | changed >> at) & firsts;
                self.defined[chunk] |= units * ones(0..self.unit);
            }
            words.push(!self.defined[chunk] & ones(inside));
        }
        let shifted = |at: usize| {
            let pair = u128::from(words[at]) | u128::from(*words.get(at + 1).unwrap_or(&0)) << 64;
            ((pair >> (start % CHUNK)) as u64).to_le_bytes()
        };
        words.iter().any(|&word| word != 0).then(|| {
            let bits: Vec<[u8; 8]> = (0..words.len()).map(shifted).collect();
            PyBytes::new(py, &bits.as_flattened()[..length.div_ceil(8).min(8 * bits.len())])
        })
    }

    /// Takes the bits, as `read` gives them, that a launch has left for the same bytes.
    fn write(&mut self, start: usize, length: usize, undefined: &[u8]) {
        let word = |at: usize| {
            let (mut bytes, given) = ([0; 8], undefined.get(8 * at..).unwrap_or_default());
            bytes[..given.len().min(8)].copy_from_slice(&given[..given.len().min(8)]);
            u128::from(u64::from_le_bytes(bytes))
        };
        for (at, (chunk, inside)) in self.chunks(start..start + length).enumerate() {
            let pair = if undefined.is_empty() {
                0
            } else {
                word(at) << 64 | at.checked_sub(1).map_or(0, word)
            };
            let (bits, mask) = ((pair << (start % CHUNK) >> 64) as u64, ones(inside.clone()));
            self.defined[chunk] = self.defined[chunk] & !mask | !bits & mask;
            if self.changed(chunk) & mask != 0 {
                let now = self.memory.as_bytes();
                let held = self.held.get_or_insert_with(|| PATTERN.repeat(now.len().div_ceil(2)));
                let bytes = chunk * CHUNK + inside.start..chunk * CHUNK + inside.end;
                held[bytes.clone()].copy_from_slice(&now[bytes]);
            }
        }
    }
}
