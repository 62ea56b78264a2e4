//! Loads and stores, byte by byte, or bit by bit for masks.

use tiletime_isa::DType;
use tiletime_isa::simd::{Load, Store};

use super::Traced;
use crate::ascend::simd::arrange::index;
use crate::lanes::register::{BLOCK, BYTES};
use crate::observe::lineage::Source::{Control, Value};
use crate::observe::lineage::{Cell, Links, Math, Source};

impl Traced {
    /// The byte at some distance from the pointer.
    fn byte(&self, offset: i64) -> Cell {
        let (at, _) = self.memory.expect("a load or a store has a pointer");
        Cell::at(at.offset(offset), DType::U8)
    }

    /// Where the byte `at` of a register lies, if its blocks go a stride apart.
    fn strided(&self, at: usize) -> i64 {
        let stride = self.memory.map_or(1, |(_, stride)| stride);
        stride.saturating_mul((at / BLOCK * BLOCK) as i64).saturating_add((at % BLOCK) as i64)
    }

    /// The index in one lane of `bytes` of the argument `arg`, and its cell.
    fn index(&self, arg: usize, bytes: usize, lane: usize) -> (usize, Source) {
        let dtype = if bytes == 2 { DType::U16 } else { DType::U32 };
        let value = self.routes.as_deref().map_or(0, |indices| index(indices, bytes, lane));
        (value, Control(self.args[arg].typed(dtype).nth(lane)))
    }

    /// The pointer and the stride.
    fn scalars(&self) -> impl Iterator<Item = Source> {
        self.args.iter().filter(|arg| arg.register().is_some()).map(|&arg| Control(arg))
    }

    pub(super) fn load(&self, links: &mut dyn Links, op: Load) {
        use Load::*;
        let (operation, width) = (self.operation(), self.width());
        for (position, &result) in self.results.iter().enumerate() {
            for at in 0..BYTES {
                let (lane, within) = (at / width, at % width);
                let of_lane = |lane: usize| Some(self.byte((lane * width + within) as i64));
                let bit = |bit: usize| Some(self.byte(0).flag().nth(bit));
                let (mut governing, mut route) = (None, None);
                let source = match op {
                    Whole | Unaligned => of_lane(lane),
                    Broadcast => of_lane(0),
                    BroadcastBlock => of_lane(lane % (BLOCK / width)),
                    ElementToBlock => of_lane(at / BLOCK),
                    Upsample => of_lane(lane / 2),
                    Downsample | Deinterleave => of_lane(2 * lane + position),
                    Unpack => of_lane(lane / 2).filter(|_| lane % 2 == 0),
                    Unpack4 => of_lane(lane / 4).filter(|_| lane % 4 == 0),
                    Strided => {
                        governing = Some(lane * width);
                        Some(self.byte(self.strided(at)))
                    }
                    Gather => {
                        let wide = width.max(2);
                        let (index, cell) = self.index(1, wide, at / wide);
                        (governing, route) = (Some(at / wide * wide), Some(cell));
                        of_lane(index).filter(|_| at % wide < width)
                    }
                    GatherBlocks => {
                        let (offset, cell) = self.index(1, 4, at / BLOCK);
                        (governing, route) = (Some(lane * width), Some(cell));
                        Some(self.byte((offset + at % BLOCK) as i64))
                    }
                    Mask => bit(at),
                    MaskUpsample => bit(at / 2),
                    MaskDownsample => bit(2 * at),
                    MaskLanes => bit(lane).filter(|_| within == 0),
                };
                let result =
                    if result.width == 1 { result } else { result.typed(DType::U8) }.nth(at);
                let sources = source.map(Value).into_iter().chain(route).chain(self.scalars());
                match governing {
                    Some(bit) => self.masked(links, (operation, bit), result, sources),
                    None => links.one(operation, result, sources),
                }
            }
        }
    }

    pub(super) fn store(&self, links: &mut dyn Links, op: Store) {
        use Store::*;
        let (operation, width) = (self.operation(), self.width());
        let reach =
            if matches!(op, Strided | Scatter) { u32::MAX.into() } else { op.span(width) as u64 };
        if !links.heeds(Math::Copy, self.byte(0), reach) {
            return;
        }
        let sides = if op == Interleave { 1..3 } else { 1..2 };
        for (side, at) in sides.flat_map(|side| (0..BYTES).map(move |at| (side, at))) {
            let (lane, within) = (at / width, at % width);
            let to = |offset: usize| Some(self.byte(offset as i64));
            let bit = |bit: usize| Some(self.byte(0).flag().nth(bit));
            let (mut governing, mut route) = (lane * width, None);
            let result = match op {
                Whole | Unaligned => to(at),
                First => to(at).filter(|_| lane == 0),
                Pack => to(lane * width / 2 + within).filter(|_| within < width / 2),
                Pack4 => to(lane).filter(|_| within == 0),
                Interleave => to((2 * lane + side - 1) * width + within),
                Strided => Some(self.byte(self.strided(at))),
                Scatter => {
                    let wide = width.max(2);
                    let (index, cell) = self.index(2, wide, at / wide);
                    (governing, route) = (at / wide * wide, Some(cell));
                    to(index * width + within)
                        .filter(|_| at % wide < width && self.enabled.bit(governing))
                }
                Mask => bit(at),
                MaskPack => bit(at / 2).filter(|_| at % 2 == 0),
                MaskLanes => bit(lane).filter(|_| within == 0),
            };
            let Some(result) = result else { continue };
            let source = self.args[side];
            let source = if source.width == 1 { source } else { source.typed(DType::U8) }.nth(at);
            let controls = self.scalars().chain(route).chain([Control(Cell::branches(0))]);
            self.masked(
                links,
                (operation, governing),
                result,
                [Value(source)].into_iter().chain(controls),
            );
        }
    }
}
