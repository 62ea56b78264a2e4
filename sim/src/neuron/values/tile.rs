//! Reads and writes an access pattern by rows, as bytes, fp32 values or integers.

use std::ops::Range;

use arrayvec::ArrayVec;
use tiletime_isa::instr::{Geometry, Source, View};
use tiletime_isa::num::{self, Overflow};
use tiletime_isa::{Address, DType, Rounding};

use crate::world::Memories;

/// A count, and a stride in bytes.
type Step = (usize, isize);

/// An access pattern, with its axes merged where they can be.
pub(crate) struct Tile {
    pub view: View,
    outer: ArrayVec<Step, { Geometry::MAX_RANK }>,
    inner: Step,
    /// From the lowest byte of a row to its first element.
    lead: usize,
    row_len: usize,
    row_bytes: usize,
}

impl Tile {
    pub fn new(view: View) -> Tile {
        let size = view.element_bytes() as isize;
        let mut outer = ArrayVec::<Step, _>::new();
        for axis in view.free().iter().filter(|axis| axis.count > 1) {
            let (count, stride) = (axis.count as usize, axis.stride as isize * size);
            match outer.last_mut() {
                Some(last) if last.1 == stride * count as isize => *last = (last.0 * count, stride),
                _ => outer.push((count, stride)),
            }
        }
        let lead =
            outer.iter().map(|&(count, stride)| (count - 1) * stride.min(0).unsigned_abs()).sum();
        let inner = outer.pop().unwrap_or((1, size));
        let row_len = view.row_len();
        Tile { view, outer, inner, lead, row_len, row_bytes: row_len * size as usize }
    }

    fn is_dense(&self) -> bool {
        self.outer.is_empty() && self.inner.1 == self.view.element_bytes() as isize
    }

    fn lowest(&self, row: usize) -> Address {
        self.view.row(row).offset(-(self.lead as i64))
    }

    /// Calls `visit` with the start of each turn of the innermost axis, from a row's lowest byte.
    fn for_each_line(&self, mut visit: impl FnMut(isize)) {
        fn walk(steps: &[Step], at: isize, visit: &mut impl FnMut(isize)) {
            match steps.split_first() {
                None => visit(at),
                Some((&(count, stride), inner)) => {
                    (0..count as isize).for_each(|i| walk(inner, at + i * stride, visit));
                }
            }
        }
        walk(&self.outer, self.lead as isize, &mut visit);
    }

    /// Calls `visit` with the address of each element, in order.
    pub fn for_each_element(&self, mut visit: impl FnMut(i64)) {
        let (count, stride) = self.inner;
        for row in 0..self.view.rows() {
            let base = self.lowest(row).at;
            self.for_each_line(|at| {
                (0..count as isize).for_each(|i| visit(base + (at + i * stride) as i64));
            });
        }
    }

    /// Appends the bytes of a row to `out`.
    pub fn append_row(&self, memories: &impl Memories, row: usize, out: &mut Vec<u8>) {
        fn pick<const N: usize>(from: &[u8], at: isize, (count, stride): Step, out: &mut Vec<u8>) {
            let start = out.len();
            out.resize(start + count * N, 0);
            for (i, element) in out[start..].as_chunks_mut::<N>().0.iter_mut().enumerate() {
                element.copy_from_slice(&from[(at + i as isize * stride) as usize..][..N]);
            }
        }
        let (from, size) = (memories.read(self.lowest(row)), self.view.element_bytes());
        self.for_each_line(|at| match size {
            _ if self.inner.1 == size as isize => {
                out.extend_from_slice(&from[at as usize..][..self.inner.0 * size]);
            }
            1 => pick::<1>(from, at, self.inner, out),
            2 => pick::<2>(from, at, self.inner, out),
            4 => pick::<4>(from, at, self.inner, out),
            _ => pick::<8>(from, at, self.inner, out),
        });
    }

    /// The bytes of some rows: in place if they lie side by side, or else gathered in `staged`.
    fn bytes<'a>(
        &self,
        memories: &'a impl Memories,
        rows: Range<usize>,
        staged: &'a mut Vec<u8>,
    ) -> &'a [u8] {
        if self.is_dense() && rows.len() == 1 {
            return &memories.read(self.view.row(rows.start))[..self.row_bytes];
        }
        staged.clear();
        self.append_rows(memories, rows, staged);
        staged
    }

    pub fn append_rows(&self, memories: &impl Memories, rows: Range<usize>, out: &mut Vec<u8>) {
        if !self.is_dense() || rows.len() == 1 || self.row_bytes == 0 {
            return rows.for_each(|row| self.append_row(memories, row, out));
        }
        let start = out.len();
        out.resize(start + rows.len() * self.row_bytes, 0);
        let (first, stride) = (self.view.row(rows.start), self.view.stride_bytes(0));
        memories.gather(first, stride, self.row_bytes, &mut out[start..]);
    }

    /// Appends the bytes of every row to `out`.
    pub fn append_all(&self, memories: &impl Memories, out: &mut Vec<u8>) {
        self.append_rows(memories, 0..self.view.rows(), out);
    }

    /// The bytes of every row.
    pub fn all_bytes(&self, memories: &impl Memories) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(self.view.rows() * self.row_bytes);
        self.append_all(memories, &mut bytes);
        bytes
    }

    pub fn put_bytes(&self, memories: &mut impl Memories, row: usize, bytes: &[u8]) {
        fn place<const N: usize>(to: &mut [u8], at: isize, stride: isize, line: &[u8]) {
            for (i, element) in line.as_chunks::<N>().0.iter().enumerate() {
                to[(at + i as isize * stride) as usize..][..N].copy_from_slice(element);
            }
        }
        let (to, size) = (memories.write(self.lowest(row)), self.view.element_bytes());
        let (mut lines, stride) = (bytes.chunks_exact(self.inner.0 * size), self.inner.1);
        self.for_each_line(|at| match (lines.next().unwrap_or_default(), size) {
            (line, _) if stride == size as isize => {
                to[at as usize..][..line.len()].copy_from_slice(line)
            }
            (line, 1) => place::<1>(to, at, stride, line),
            (line, 2) => place::<2>(to, at, stride, line),
            (line, 4) => place::<4>(to, at, stride, line),
            (line, _) => place::<8>(to, at, stride, line),
        });
    }

    /// Writes the rows from `first` on.
    pub fn put_rows(&self, memories: &mut impl Memories, first: usize, bytes: &[u8]) {
        if self.is_dense() {
            return memories.scatter(
                self.view.row(first),
                self.view.stride_bytes(0),
                self.row_bytes,
                bytes,
            );
        }
        let rows = (first..).zip(bytes.chunks_exact(self.row_bytes));
        rows.for_each(|(row, bytes)| self.put_bytes(memories, row, bytes));
    }

    pub fn put_all(&self, memories: &mut impl Memories, bytes: &[u8]) {
        self.put_rows(memories, 0, bytes);
    }
}

/// The rows of a view in *bands*, each worked on as one array. Short rows would cost more apart than together.
pub(super) fn bands(view: View) -> impl Iterator<Item = Range<usize>> {
    const SHORT_ROW: usize = 128;
    const BAND: usize = 2048;
    let (rows, len) = (view.rows(), view.row_len().max(1));
    let height = if len <= SHORT_ROW { BAND / len } else { 1 };
    (0..rows).step_by(height).map(move |first| first..rows.min(first + height))
}

/// Rounds as every engine does: to nearest even, and to the end of an integer's range.
pub(super) fn encode(dtype: DType, values: &[f32], bytes: &mut [u8]) {
    let overflow = if dtype.is_float() { Overflow::Ieee } else { Overflow::Saturate };
    num::encode_slice(dtype, values, bytes, Rounding::NearestEven, overflow);
}

pub(super) fn decoded(dtype: DType, bytes: &[u8]) -> Vec<f32> {
    let mut values = vec![0.0; bytes.len() * 8 / dtype.bits() as usize];
    num::decode_slice(dtype, bytes, &mut values);
    values
}

pub(super) fn encoded(dtype: DType, values: &[f32]) -> Vec<u8> {
    let mut bytes = vec![0; dtype.bytes_for(values.len() as u64) as usize];
    encode(dtype, values, &mut bytes);
    bytes
}

/// Elements in another type: unchanged if it is the same, or else through fp32.
pub(super) fn cast(bytes: Vec<u8>, from: DType, to: DType) -> Vec<u8> {
    if from == to { bytes } else { encoded(to, &decoded(from, &bytes)) }
}

/// The bits of a number in a type. Whole numbers wrap, as they do in an immediate.
pub(super) fn immediate(dtype: DType, value: f64) -> Vec<u8> {
    let bits = num::encode(dtype, value, Rounding::NearestEven, Overflow::Ieee);
    bits.to_le_bytes()[..dtype.bytes_for(1) as usize].to_vec()
}

/// What engines compute on: fp32 values, or the bits of integers.
pub(super) trait Lane: Copy + Default {
    fn decode(dtype: DType, bytes: &[u8], lanes: &mut [Self]);
    fn encode(dtype: DType, lanes: &[Self], bytes: &mut [u8]);
    fn of(number: f64) -> Self;
}

impl Lane for f32 {
    fn decode(dtype: DType, bytes: &[u8], lanes: &mut [f32]) {
        num::decode_slice(dtype, bytes, lanes);
    }

    fn encode(dtype: DType, lanes: &[f32], bytes: &mut [u8]) {
        encode(dtype, lanes, bytes);
    }

    fn of(number: f64) -> f32 {
        number as f32
    }
}

/// Narrow elements are zero-extended, and truncated on the way back.
impl Lane for u32 {
    fn decode(dtype: DType, bytes: &[u8], lanes: &mut [u32]) {
        let mask = u32::MAX >> 32u32.saturating_sub(dtype.bits());
        lanes
            .iter_mut()
            .enumerate()
            .for_each(|(i, lane)| *lane = num::load(dtype, bytes, i) as u32 & mask);
    }

    fn encode(dtype: DType, lanes: &[u32], bytes: &mut [u8]) {
        lanes.iter().enumerate().for_each(|(i, &lane)| num::store(dtype, bytes, i, lane.into()));
    }

    fn of(number: f64) -> u32 {
        number as i64 as u32
    }
}

/// A tile with room for some of its rows.
pub(super) struct Rows<L> {
    tile: Tile,
    staged: Vec<u8>,
    lanes: Vec<L>,
}

impl<L: Lane> Rows<L> {
    pub fn new(view: View) -> Rows<L> {
        Rows { tile: Tile::new(view), staged: Vec::new(), lanes: Vec::new() }
    }

    pub fn get(&mut self, memories: &impl Memories, row: usize) -> &mut [L] {
        self.band(memories, row..row + 1)
    }

    pub fn band(&mut self, memories: &impl Memories, rows: Range<usize>) -> &mut [L] {
        self.lanes.resize(rows.len() * self.tile.row_len, L::default());
        let bytes = self.tile.bytes(memories, rows, &mut self.staged);
        L::decode(self.tile.view.dtype(), bytes, &mut self.lanes);
        &mut self.lanes
    }

    /// Writes as many rows from `first` on as there are lanes for.
    pub fn put(&mut self, memories: &mut impl Memories, first: usize, lanes: &[L]) {
        let Tile { view, row_len, row_bytes, .. } = &self.tile;
        if self.tile.is_dense() && lanes.len() <= *row_len {
            return L::encode(
                view.dtype(),
                lanes,
                &mut memories.write(view.row(first))[..*row_bytes],
            );
        }
        self.staged.resize(lanes.len().div_ceil(*row_len) * row_bytes, 0);
        L::encode(view.dtype(), lanes, &mut self.staged);
        self.tile.put_rows(memories, first, &self.staged);
    }
}

/// Every element of a view, row after row.
pub(super) fn all<L: Lane>(memories: &impl Memories, view: View) -> Vec<L> {
    let mut lanes = vec![L::default(); view.elements()];
    L::decode(view.dtype(), &Tile::new(view).all_bytes(memories), &mut lanes);
    lanes
}

/// Every element of a view as a number, row after row.
pub(crate) fn numbers(memories: &impl Memories, view: View) -> Vec<f32> {
    all(memories, view)
}

/// The operand of each of `rows` partitions.
pub(super) fn column<L: Lane>(memories: &impl Memories, source: Source, rows: usize) -> Vec<L> {
    match source {
        Source::View(view) => all(memories, view),
        Source::Real(number) => vec![L::of(number); rows],
    }
}

/// A matrix of elements of `size` bytes, with its first and last axes swapped.
pub(crate) fn swap_ends(bytes: &[u8], [first, middle, last]: [usize; 3], size: usize) -> Vec<u8> {
    fn swap<const N: usize>(bytes: &[u8], [first, middle, last]: [usize; 3]) -> Vec<u8> {
        let (from, mut to) = (bytes.as_chunks::<N>().0, vec![[0; N]; bytes.len() / N]);
        for (line, elements) in from.chunks_exact(last).enumerate() {
            let start = line % middle * first + line / middle;
            to[start..]
                .iter_mut()
                .step_by(middle * first)
                .zip(elements)
                .for_each(|(to, from)| *to = *from);
        }
        to.into_flattened()
    }
    let shape = [first, middle, last];
    match size {
        1 => swap::<1>(bytes, shape),
        2 => swap::<2>(bytes, shape),
        4 => swap::<4>(bytes, shape),
        _ => swap::<8>(bytes, shape),
    }
}
