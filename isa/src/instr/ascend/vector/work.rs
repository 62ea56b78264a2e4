//! The one description of a vector instruction from which its footprint, cost and values follow.

use arrayvec::ArrayVec;

use crate::instr::{AccessKind, BLOCK_BYTES, Footprint, Operand, OperandKind, OperandValue};
use crate::{Address, DType, Pattern, Resolver};

/// The bytes of the widest operand in one repeat.
pub const REPEAT_BYTES: u64 = 8 * BLOCK_BYTES;

/// 64 bits of the vector mask. Unlike [`Bits`](crate::instr::Bits), they decide what is touched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LaneMask(pub u64);

impl Operand for LaneMask {
    const KIND: OperandKind = OperandKind::Number(u64::MAX);

    fn decode(raw: i64, _: &impl Resolver) -> Option<LaneMask> {
        Some(LaneMask(raw as u64))
    }

    fn value(&self) -> OperandValue {
        OperandValue::Raw(self.0 as i64)
    }
}

/// The repeats of an instruction, and the lanes that each enables.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Walk {
    /// The lanes of a repeat, at most 128.
    pub lanes: u32,
    /// The number of repeats; 0 if no lane is enabled.
    pub repeats: u32,
    /// The lanes of every repeat but the last.
    pub mask: u128,
    /// The lanes of the last.
    pub last_mask: u128,
    /// Whether a count gave the repeats, so that their number has no limit.
    pub counted: bool,
}

const fn lowest(count: u32) -> u128 {
    !u128::MAX.unbounded_shl(count)
}

impl Walk {
    pub(super) fn counted(lanes: u32, count: u32) -> Walk {
        let repeats = count.div_ceil(lanes);
        let last_mask = lowest(count - repeats.saturating_sub(1) * lanes);
        Walk { lanes, repeats, mask: lowest(lanes), last_mask, counted: true }
    }

    pub(super) fn repeated(lanes: u32, repeats: u32, mask: u128) -> Walk {
        let mask = mask & lowest(lanes);
        let repeats = if mask == 0 { 0 } else { repeats };
        Walk { lanes, repeats, mask, last_mask: mask, counted: false }
    }

    /// The lanes that a repeat enables.
    #[inline]
    pub const fn mask_of(&self, repeat: u32) -> u128 {
        if repeat + 1 == self.repeats { self.last_mask } else { self.mask }
    }

    /// Whether `mask` enables every lane.
    #[inline]
    pub const fn is_full(&self, mask: u128) -> bool {
        mask == lowest(self.lanes)
    }
}

/// What one repeat touches of an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// The enabled lanes, in blocks that lie a step apart.
    Lanes {
        /// The width of a lane.
        bits: u32,
    },
    /// Adjacent bytes, as far as the last enabled lane needs them.
    Packed {
        /// The bits that go with each lane.
        bits: u32,
        /// The bytes come in multiples of this.
        unit: u32,
    },
    /// Rows that lie a step apart, whatever the mask.
    Rows {
        /// How many.
        rows: u32,
        /// The length of each.
        bytes: u32,
    },
    /// The same, but touched by the instruction as a whole, in an order that data may decide.
    Whole {
        /// How many.
        rows: u32,
        /// The length of each.
        bytes: u64,
    },
}

/// One operand in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stream {
    /// What happens to it.
    pub kind: AccessKind,
    /// Whether it says where the other operands' elements go.
    pub routes: bool,
    /// Its first byte.
    pub address: Address,
    /// What a repeat touches.
    pub shape: Shape,
    /// Bytes between the blocks or rows of a repeat.
    pub step: u64,
    /// Bytes between repeats.
    pub repeat_step: u64,
    /// What the address must be a multiple of.
    pub alignment: u64,
}

impl Stream {
    /// Calls `visit` with the offset and length of each run of bytes in a repeat under `mask`.
    #[inline]
    pub fn for_each_run(&self, mask: u128, mut visit: impl FnMut(u64, u64)) {
        self.for_each_part(mask, |at, rows, bytes| {
            (0..rows).for_each(|row| visit(at + row * self.step, bytes));
        });
    }

    /// The same in few parts: an offset, a number of rows a step apart, and their length.
    #[inline]
    fn for_each_part(&self, mut mask: u128, mut visit: impl FnMut(u64, u64, u64)) {
        let bits = match self.shape {
            Shape::Lanes { bits } => u64::from(bits),
            Shape::Packed { bits, unit } => {
                let bytes = ((u128::BITS - mask.leading_zeros()) * bits).div_ceil(8);
                return visit(0, 1, bytes.next_multiple_of(unit).into());
            }
            Shape::Rows { rows, bytes } => return visit(0, rows.into(), bytes.into()),
            Shape::Whole { rows, bytes } => return visit(0, rows.into(), bytes),
        };
        while mask != 0 {
            let first = mask.trailing_zeros();
            let past = first + (mask >> first).trailing_ones();
            mask &= !lowest(past);
            let (mut at, end) = (u64::from(first) * bits / 8, (u64::from(past) * bits).div_ceil(8));
            if self.step == BLOCK_BYTES {
                visit(at, 1, end - at);
                continue;
            }
            while at < end {
                let (block, within) = (at / BLOCK_BYTES, at % BLOCK_BYTES);
                let bytes = (BLOCK_BYTES - within).min(end - at);
                let rows = if bytes == BLOCK_BYTES { (end - at) / BLOCK_BYTES } else { 1 };
                visit(block * self.step + within, rows, bytes);
                at += rows * bytes;
            }
        }
    }

    /// Appends what some repeats touch, all under one mask.
    #[inline]
    pub fn touch(&self, repeats: std::ops::Range<u32>, mask: u128, out: &mut Footprint) {
        let start = u64::from(repeats.start) * self.repeat_step;
        self.for_each_part(mask, |at, rows, bytes| {
            let repeat = Pattern::run(bytes).repeat(rows, self.step);
            let all = repeat.repeat(repeats.len() as u64, self.repeat_step);
            out.add(self.kind, self.address.offset((start + at) as i64), all);
        });
    }

    /// Appends what the repeats from `first` on touch.
    #[inline]
    pub fn touch_from(&self, first: u32, walk: &Walk, out: &mut Footprint) {
        let is_uniform = walk.mask == walk.last_mask || matches!(self.shape, Shape::Whole { .. });
        let uniform = if is_uniform { walk.repeats } else { walk.repeats.saturating_sub(1) };
        self.touch(first..uniform, walk.mask, out);
        if !is_uniform {
            self.touch(first.max(uniform)..walk.repeats, walk.last_mask, out);
        }
    }
}

/// An instruction of the vector unit.
pub trait Streamed {
    /// Its repeats, and each operand under the role that it is declared with.
    fn work(&self) -> VectorWork;
}

/// A vector instruction, as the unit sees it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VectorWork {
    /// The vendor's name for the operation.
    pub name: &'static str,
    /// The type of the elements read; where only their width matters, the unsigned one of it.
    pub dtype: DType,
    /// The type of the results, where they are converted.
    pub converts_to: Option<DType>,
    /// The repeats.
    pub walk: Walk,
    /// How many times they pass through the unit, one after another.
    pub steps: u32,
    /// The operands in memory, in the order of the instruction's own.
    pub streams: ArrayVec<Stream, 5>,
}

impl VectorWork {
    /// Whether it has two sources of lanes, whose strides must share one register.
    pub fn has_two_sources(&self) -> bool {
        let is_source = |stream: &&Stream| {
            stream.kind == AccessKind::Read && matches!(stream.shape, Shape::Lanes { .. })
        };
        self.streams.iter().filter(is_source).count() > 1
    }

    /// Appends the bytes of its streams, reads first.
    pub fn footprint(&self, out: &mut Footprint) {
        for writes in [false, true] {
            for stream in self.streams.iter().filter(|stream| stream.kind.writes() == writes) {
                stream.touch_from(0, &self.walk, out);
            }
        }
    }
}
