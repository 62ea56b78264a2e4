//! The operations that move lanes or mask bits within the registers.

use tiletime_isa::DType;
use tiletime_isa::simd::{Arrange, MaskOp};

use super::Traced;
use crate::ascend::simd::arrange::index;
use crate::lanes::register::BYTES;
use crate::observe::lineage::Source::{Control, Value};
use crate::observe::lineage::{Cell, Links};

/// Of two registers of `count` lanes laid end to end, the register and the lane that goes to `at`.
fn shuffled(interleaves: bool, count: usize, at: usize) -> (usize, usize) {
    if interleaves {
        return (at % 2, at / 2);
    }
    let from = 2 * (at % count) + at / count;
    (from / count, from % count)
}

impl Traced {
    pub(super) fn arrange(&self, links: &mut dyn Links, op: Arrange) {
        use Arrange::*;
        let (operation, width, count) = (self.operation(), self.width(), self.lanes().len());
        let (result, arg) = (self.results[0], |arg: usize, lane| self.lane(self.args[arg], lane));
        let routes = self.routes.as_deref();
        let mut each = |sources: &dyn Fn(usize) -> [Option<_>; 2]| {
            for lane in self.lanes() {
                let sources = sources(lane).into_iter().flatten();
                self.masked(links, (operation, lane * width), result.nth(lane), sources);
            }
        };
        match op {
            Move | Ramp | RampDown => self.lanewise(links),
            Dup => each(&|_| [Some(Value(arg(0, 0))), None]),
            DupLast => each(&|_| [Some(Value(arg(0, count - 1))), None]),
            Select => each(&|lane| {
                let side = usize::from(routes.is_some_and(|mask| mask.0[lane * width] == 0));
                [Some(Value(arg(side, lane))), Some(Value(arg(2, lane)))]
            }),
            Permute => each(&|lane| {
                let from = routes.map(|indices| arg(0, index(indices, width, lane) % count));
                [from.map(Value), Some(Control(arg(1, lane)))]
            }),
            Interleave | Deinterleave => {
                for at in 0..2 * count {
                    let (side, lane) = shuffled(op == Interleave, count, at);
                    links.one(
                        operation,
                        self.results[at / count].nth(at % count),
                        [Value(arg(side, lane))],
                    );
                }
            }
            PackLow | PackHigh => {
                let (bytes, half) = (result.typed(DType::U8), BYTES / 2);
                for at in 0..BYTES {
                    let byte = at % half / (width / 2) * width + at % (width / 2);
                    let source = Value(self.args[0].typed(DType::U8).nth(byte));
                    let is_filled = (at >= half) == (op == PackHigh);
                    links.one(operation, bytes.nth(at), is_filled.then_some(source));
                }
            }
            UnpackLow | UnpackHigh => each(&|lane| {
                let from = arg(0, lane / 2 + if op == UnpackHigh { count / 2 } else { 0 });
                let sign = self.dtype.is_signed_integer().then_some(Control(from));
                [if lane % 2 == 0 { Some(Value(from)) } else { sign }, None]
            }),
            Squeeze => {
                let mut kept = self.enabled.enabled(width);
                for lane in self.lanes() {
                    let bits = self
                        .mask
                        .iter()
                        .flat_map(|&mask| self.lanes().map(move |it| self.lane(mask, it)));
                    let source = kept.next().map(|from| Value(arg(0, from)));
                    links.one(
                        operation,
                        result.nth(lane),
                        source.into_iter().chain(bits.map(Control)),
                    );
                }
            }
            PrefixCount => self.lanes().for_each(|lane| {
                links.one(operation, result.nth(lane), (0..lane).map(|below| Value(arg(0, below))))
            }),
        }
    }

    pub(super) fn combine_masks(&self, links: &mut dyn Links, op: MaskOp) {
        use MaskOp::*;
        let (operation, width, half) = (self.operation(), self.width(), BYTES / 2);
        for (position, result) in self.results.iter().enumerate() {
            for bit in 0..BYTES {
                let of = |arg: usize, bit| self.args.get(arg).map(|first: &Cell| first.nth(bit));
                let sources = match op {
                    First => [Some(self.args[0]), None, None],
                    Move | And | Or | Xor | Not | Select => [0, 1, 2].map(|arg| of(arg, bit)),
                    PackLow | PackHigh => [
                        of(0, bit % half * 2).filter(|_| (bit >= half) == (op == PackHigh)),
                        None,
                        None,
                    ],
                    UnpackLow | UnpackHigh => {
                        let from = bit / 2 + if op == UnpackHigh { half } else { 0 };
                        [of(0, from).filter(|_| bit % 2 == 0), None, None]
                    }
                    Interleave | Deinterleave => {
                        let at = (position * BYTES + bit) / width;
                        let (side, lane) = shuffled(op == Interleave, BYTES / width, at);
                        [of(side, lane * width + bit % width), None, None]
                    }
                };
                self.masked(
                    links,
                    (operation, bit),
                    result.nth(bit),
                    sources.into_iter().flatten().map(Value),
                );
            }
        }
    }
}
