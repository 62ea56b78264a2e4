//! The matrix multiply, and the fixpipe that carries its result away.

use super::{BLOCK_BYTES, FRACTAL_BYTES, FRACTAL_ROWS, Reduce, Tiled};
use crate::instr::{Bits, Footprint};
use crate::{Address, DType, Pattern};

/// The bytes in one row of an L0C strip: 16 columns of 4 bytes.
const STRIP_ROW_BYTES: u64 = 64;

named_enum! {
    /// How an instruction uses the full bit that each 512 bytes of L0C have.
    pub enum UnitFlag {
        /// It ignores the bits.
        Off = "off",
        /// It waits for them (an mmad for clear, a fixpipe for set) and leaves them.
        Keep = "keep",
        /// It waits for them, then flips them.
        Flip = "flip",
    }
}

named_enum! {
    /// Whether fp32 operands of an [`Mmad`] are first rounded to HF32, and how ties go.
    pub enum Hf32Mode {
        Off = "off",
        TiesAway = "ties_away",
        TiesToEven = "ties_to_even",
    }
}

named_enum! {
    /// The order of the fractals of an [`Mmad`]'s left operand.
    pub enum FractalOrder {
        /// Down first.
        Nz = "nz",
        /// Across first.
        Zz = "zz",
        /// Across first, with K padded to 16 elements even in fp32: the 910B's `kDirectionAlign`.
        ZzPadded = "zz_padded",
    }
}

named_enum! {
    /// The layout that a [`Fixpipe`] writes.
    pub enum FixpipeLayout {
        /// Row-major; `dst_stride` separates rows.
        Nd = "nd",
        /// Column-major; `dst_stride` separates columns.
        Dn = "dn",
        /// Strips of 16 columns, or of 32 bytes if that is more; `dst_stride` separates strips.
        Nz = "nz",
        /// Strips of 8 fp32 columns; `dst_stride` separates strips.
        NzSplit = "nz_split",
    }
}

named_enum! {
    /// Which vector cores receive a [`Fixpipe`] into UB. Halves go to the same address in each.
    pub enum FixpipeTarget {
        First = "first",
        Second = "second",
        SplitRows = "split_rows",
        SplitCols = "split_cols",
    }
}

choice_operands!(UnitFlag, Hf32Mode, FractalOrder, FixpipeLayout, FixpipeTarget);

instruction! {
    /// Multiplies an m x k tile in L0A by the transpose of an n x k tile in L0B, into L0C. Each
    /// tile's pitch is its row count rounded up to 16.
    Mmad / MmadIssue = "mmad": Product {
        /// The result: fp32, or i32 for integer operands.
        dst: Address as Update,
        /// The left tile.
        a: Address as Read,
        /// The right tile.
        b: Address as Read,
        /// The rows of the result.
        m: u32,
        /// The depth.
        k: u32,
        /// The columns of the result.
        n: u32,
        /// The left tile's element type.
        a_type: DType,
        /// The right tile's element type.
        b_type: DType,
        /// Whether the sum starts from zero rather than from `bias` or the old result.
        clear: bool = false,
        /// A row in the bias table to start from.
        bias: Option<Address> as Read = 0,
        /// Whether each 32 values along K are multiplied by the scale in their tile's MX slots.
        scaled: bool = false,
        /// Whether, with m = 1, the left tile is k contiguous elements.
        gemv: bool = false,
        /// Whether fp32 operands are rounded to HF32.
        hf32: Hf32Mode = Hf32Mode::Off,
        /// The order of the left tile's fractals.
        a_order: FractalOrder = FractalOrder::Nz,
        /// How it uses the full bits of L0C.
        unit_flag: UnitFlag = UnitFlag::Off,
    }
}

impl Mmad {
    /// The extents along M, K and N, in fractals.
    pub fn fractals(&self) -> [u64; 3] {
        let deep = self.a_type.bytes_for(self.k.into()).div_ceil(BLOCK_BYTES);
        [u64::from(self.m).div_ceil(FRACTAL_ROWS), deep, u64::from(self.n).div_ceil(FRACTAL_ROWS)]
    }

    /// The depth that the left tile's layout has room for, before rounding up to whole fractals.
    pub fn a_depth(&self) -> u64 {
        let step = if self.a_order == FractalOrder::ZzPadded { 16 } else { 1 };
        u64::from(self.k).next_multiple_of(step)
    }

    /// The bytes of L0C that hold its m rows, without those that pad them to 16.
    pub fn result_rows(&self) -> Pattern {
        let [high, _, wide] = self.fractals();
        Pattern::run(u64::from(self.m) * STRIP_ROW_BYTES)
            .repeat(wide, high * FRACTAL_ROWS * STRIP_ROW_BYTES)
    }

    /// The scale units along K that each 16 rows of a scaled operand have.
    pub fn scale_units(&self) -> u64 {
        u64::from(self.k).div_ceil(64)
    }
}

impl Tiled for Mmad {
    fn footprint(&self, out: &mut Footprint) {
        let [high, deep, wide] = self.fractals();
        if high * deep == 0 || wide == 0 {
            return;
        }
        let a = if self.gemv && self.m == 1 {
            Pattern::run(self.a_type.bytes_for(self.k.into()))
        } else {
            let room = self.a_type.bytes_for(self.a_depth()).div_ceil(BLOCK_BYTES);
            Pattern::run(deep * FRACTAL_BYTES).repeat(high, room * FRACTAL_BYTES)
        };
        let b_deep = self.b_type.bytes_for(self.k.into()).div_ceil(BLOCK_BYTES);
        out.add(role!(a).access(), self.a, a);
        out.add(role!(b).access(), self.b, Pattern::run(wide * b_deep * FRACTAL_BYTES));
        for (role, tile, groups) in [(role!(a), self.a, high), (role!(b), self.b, wide)] {
            if let Some(slots) = tile.scale_slots().filter(|_| self.scaled) {
                let bytes = groups * self.scale_units() * BLOCK_BYTES;
                out.add(role.access(), slots, Pattern::run(bytes));
            }
        }
        let bias = self.bias.filter(|_| !self.clear);
        if let Some(bias) = bias {
            out.add(role!(bias).access(), bias, Pattern::run(u64::from(self.n) * 4));
        }
        let kind = role!(dst).overwriting(self.clear || bias.is_some()).access();
        out.add(kind, self.dst, Pattern::run(high * wide * FRACTAL_ROWS * STRIP_ROW_BYTES));
    }
}

instruction! {
    /// Moves an m x n result out of L0C: scales it, applies ReLU, converts it and lays it out.
    Fixpipe / FixpipeIssue = "fixpipe": Move {
        /// The first element written, in global memory, L1 or UB.
        dst: Address as Write,
        /// The first element read.
        src: Address as Read,
        /// The rows.
        m: u32,
        /// The columns.
        n: u32,
        /// Rows between the source's strips of 16 columns.
        src_pitch: u32,
        /// Bytes between the rows, columns or strips written.
        dst_stride: u64,
        /// The type written.
        dst_type: DType = DType::F32,
        /// The type in L0C.
        src_type: DType = DType::F32,
        /// The layout written.
        layout: FixpipeLayout = FixpipeLayout::Nd,
        /// Whether negative values become zero.
        relu: bool = false,
        /// The hardware's 64-bit scale word for all columns; 0 for none.
        scale: Bits = 0,
        /// One scale word for each column, in FB.
        scales: Option<Address> as Read = 0,
        /// Which vector cores receive it, when it goes to UB.
        target: FixpipeTarget = FixpipeTarget::First,
        /// How a store to global memory combines with what is there.
        atomic: Reduce = Reduce::None,
        /// How it uses the full bits of L0C.
        unit_flag: UnitFlag = UnitFlag::Off,
        /// Whether global memory is reached without allocating in L2.
        bypass_l2: bool = false,
    }
}

/// The part of a [`Fixpipe`]'s result that one destination receives.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FixpipePart {
    /// Where its first element goes.
    pub dst: Address,
    /// Its rows of the source.
    pub rows: std::ops::Range<u64>,
    /// Its columns of the source.
    pub cols: std::ops::Range<u64>,
}

impl Fixpipe {
    /// The one or two parts of the result.
    pub fn parts(&self) -> impl Iterator<Item = FixpipePart> {
        let (m, n) = (u64::from(self.m), u64::from(self.n));
        let part = |sub, rows, cols| FixpipePart { dst: Address { sub, ..self.dst }, rows, cols };
        let (first, second) = match self.target {
            FixpipeTarget::First => (part(0, 0..m, 0..n), None),
            FixpipeTarget::Second => (part(1, 0..m, 0..n), None),
            FixpipeTarget::SplitRows => (part(0, 0..m / 2, 0..n), Some(part(1, m / 2..m, 0..n))),
            FixpipeTarget::SplitCols => (part(0, 0..m, 0..n / 2), Some(part(1, 0..m, n / 2..n))),
        };
        std::iter::once(first).chain(second)
    }

    /// The columns in a strip of the result, for the strip layouts.
    pub fn strip_cols(&self) -> u64 {
        match self.layout {
            FixpipeLayout::NzSplit => 8,
            _ => (BLOCK_BYTES * 8 / u64::from(self.dst_type.bits())).max(16),
        }
    }

    /// The bytes of L0C that it reads.
    pub fn source(&self) -> Pattern {
        Pattern::run(u64::from(self.m) * STRIP_ROW_BYTES)
            .repeat(u64::from(self.n).div_ceil(16), u64::from(self.src_pitch) * STRIP_ROW_BYTES)
    }
}

impl Tiled for Fixpipe {
    fn footprint(&self, out: &mut Footprint) {
        out.add(role!(src).access(), self.src, self.source());
        if let Some(scales) = self.scales.filter(|_| self.m > 0) {
            out.add(role!(scales).access(), scales, Pattern::run(u64::from(self.n) * 8));
        }
        let kind = self.atomic.access(role!(dst));
        let lines = |elements, count| {
            Pattern::run(self.dst_type.bytes_for(elements)).repeat(count, self.dst_stride)
        };
        for FixpipePart { dst, rows, cols } in self.parts() {
            let (rows, cols) = (rows.end - rows.start, cols.end - cols.start);
            match self.layout {
                FixpipeLayout::Nd => out.add(kind, dst, lines(cols, rows)),
                FixpipeLayout::Dn => out.add(kind, dst, lines(rows, cols)),
                FixpipeLayout::Nz | FixpipeLayout::NzSplit => {
                    let strip = self.strip_cols();
                    let cols = cols.next_multiple_of(strip.min(16));
                    out.add(kind, dst, lines(rows * strip, cols / strip));
                    let last = dst.offset((cols / strip * self.dst_stride) as i64);
                    out.add(kind, last, lines(rows * (cols % strip), 1));
                }
            }
        }
    }

    fn bypasses_l2(&self) -> bool {
        self.bypass_l2
    }

    fn atomic(&self) -> Reduce {
        self.atomic
    }
}
