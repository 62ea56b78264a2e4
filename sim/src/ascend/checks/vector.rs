//! The rules of vector instructions that their footprints do not show.

use tiletime_isa::instr::{
    Access, AccessKind, BLOCK_BYTES, Footprint, Instr, Shape, Stream, VectorBinaryOp, VectorGather,
    VectorWork,
};
use tiletime_isa::{Code, DType, Finding, Pattern, Severity};

use crate::checks::Port;
use crate::checks::{Cause, bounds};

const COINCIDE_OR_KEEP_APART: &str =
    "let the result coincide with its source exactly, or give it bytes of its own";

/// Checks an instruction whose footprint lies inside UB.
pub(super) fn check(port: &mut Port<'_, '_>, instr: &Instr, work: &VectorWork) {
    if work.walk.repeats == 0 {
        return;
    }
    for &Stream { kind, address, alignment, .. } in &work.streams {
        bounds::aligned(
            port,
            &Access { kind, address, pattern: Pattern::run(1) },
            alignment,
            port.site,
        );
    }
    let dst = &work.streams[0];
    for (position, src) in work.streams.iter().enumerate().skip(1) {
        if src.kind.reads() && !accumulates(instr, position) && feeds(dst, src, work) {
            report_feedback(port, work.name, src);
        }
        if is_lanewise(instr) && !port.plan.program.vetted && overlaps_partly(dst, src, work) {
            report_partial_overlap(port, work.name, src);
        }
    }
}

fn is_lanewise(instr: &Instr) -> bool {
    matches!(instr, Instr::VectorUnary(_) | Instr::VectorBinary(_) | Instr::VectorScalar(_))
}

/// Whether a repeat writes some of the lanes that it reads, in other places than their own.
fn overlaps_partly(dst: &Stream, src: &Stream, work: &VectorWork) -> bool {
    let start =
        |it: &Stream, repeat: u32| it.address.at + (u64::from(repeat) * it.repeat_step) as i64;
    let reach = 8 * dst.step.max(src.step).max(BLOCK_BYTES);
    let repeats = if dst.repeat_step == src.repeat_step { 1 } else { work.walk.repeats };
    let overlaps = |repeat| {
        let [written, read] = [dst, src].map(|stream| {
            let mut footprint = Footprint::default();
            stream.touch(repeat..repeat + 1, work.walk.mask_of(repeat), &mut footprint);
            footprint
        });
        let is_same =
            |(a, b): (&Access, &Access)| (a.address.at, &a.pattern) == (b.address.at, &b.pattern);
        !written.iter().zip(read.iter()).all(is_same) && share_a_byte(&written, &read)
    };
    let is_near = |&repeat: &u32| start(dst, repeat).abs_diff(start(src, repeat)) < reach;
    dst.shape == src.shape && (0..repeats).filter(is_near).any(overlaps)
}

fn share_a_byte(first: &[Access], second: &[Access]) -> bool {
    let at = |access: &Access| access.address.at as u64;
    let meet = |a: &Access, b: &Access| a.pattern.common_byte(at(a), &b.pattern, at(b)).is_some();
    first.iter().any(|a| second.iter().any(|b| meet(a, b)))
}

/// Whether the hardware forwards each repeat's result to this operand of the next.
fn accumulates(instr: &Instr, position: usize) -> bool {
    use VectorBinaryOp::*;
    matches!(instr, Instr::VectorBinary(op) if position == 2
        && matches!(op.op, Add | Sub | Mul | Max | Min | AddRelu | SubRelu)
        && matches!(op.dtype, DType::F16 | DType::F32 | DType::I32)
        && op.dst_repeat.min(op.b_repeat) == 0)
}

/// Whether a repeat reads what an earlier one wrote.
#[inline]
fn feeds(dst: &Stream, src: &Stream, work: &VectorWork) -> bool {
    let walk = &work.walk;
    let is_in_place = (dst.address.at, dst.shape, dst.step)
        == (src.address.at, src.shape, src.step)
        && dst.repeat_step == src.repeat_step
        && dst.repeat_step >= 8 * dst.step;
    if walk.repeats < 2 || is_in_place || matches!(dst.shape, Shape::Whole { .. }) {
        return false;
    }
    // No repeat has more than 32 rows, or a row of more than 512 bytes.
    let reach =
        |it: &Stream| (u64::from(walk.repeats) * it.repeat_step + 32 * it.step + 512) as i64;
    let is_near = matches!(src.shape, Shape::Whole { .. })
        || (dst.address.at < src.address.at + reach(src)
            && src.address.at < dst.address.at + reach(dst));
    let meet = |writers, mask, first_reader| {
        let (mut written, mut read) = (Footprint::default(), Footprint::default());
        dst.touch(writers, mask, &mut written);
        src.touch_from(first_reader, walk, &mut read);
        share_a_byte(&written, &read)
    };
    is_near
        && meet(0..walk.repeats - 1, walk.mask, 1)
        && (1..walk.repeats).any(|reader| meet(reader - 1..reader, walk.mask, reader))
}

#[cold]
fn report_feedback(port: &mut Port<'_, '_>, name: &str, src: &Stream) {
    let (site, address) = (port.site, src.address);
    port.report(Cause::new(Code::Race, site).in_region(address.region), |plan| {
        let message =
            format!("a repeat of this `{name}` reads what an earlier one may still be writing");
        Finding::error(Code::Race, message)
            .at(plan.program.site(site), format!("reads from {}", plan.regions.describe(address)))
            .help(COINCIDE_OR_KEEP_APART)
    });
}

#[cold]
fn report_partial_overlap(port: &mut Port<'_, '_>, name: &str, src: &Stream) {
    let (site, address) = (port.site, src.address);
    let cause = Cause::new(Code::Illegal, site).in_region(address.region);
    port.report(cause.at_severity(Severity::Warning), |plan| {
        let message = format!("a repeat of this `{name}` writes over a part of what it reads");
        Finding::warning(Code::Illegal, message)
            .at(plan.program.site(site), format!("reads from {}", plan.regions.describe(address)))
            .note("the manual allows no partial overlap; here each repeat reads before it writes")
            .help(COINCIDE_OR_KEEP_APART)
    });
}

/// Holds the offsets that a gather finds in UB to its source, and returns the least and the greatest of those
/// that lie in it.
pub(super) fn gather_inside(
    port: &mut Port<'_, '_>,
    gather: &VectorGather,
    work: &VectorWork,
) -> Option<(u64, u64)> {
    let (site, item, walk) = (port.site, gather.item_bytes(), work.walk);
    let mut reach: Option<(u64, u64)> = None;
    let lanes_each = (item / gather.dtype.bytes_for(1)) as u32;
    for repeat in 0..walk.repeats {
        for lane in (0..walk.lanes).filter(|lane| walk.mask_of(repeat) >> lane & 1 == 1) {
            let index = (repeat * walk.lanes + lane) / lanes_each;
            let offset =
                port.load(DType::U32, gather.offsets.offset(4 * i64::from(index)), site).ok()?;
            if !offset.is_multiple_of(item) {
                let (address, pattern) = (gather.src.offset(offset as i64), Pattern::run(1));
                bounds::aligned(
                    port,
                    &Access { kind: AccessKind::Read, address, pattern },
                    item,
                    site,
                );
            }
            if offset + item <= gather.bytes {
                let (least, greatest) = reach.unwrap_or((offset, offset));
                reach = Some((least.min(offset), greatest.max(offset)));
                continue;
            }
            let region = gather.src.region;
            port.report(Cause::new(Code::OutOfBounds, site).in_region(region), |plan| {
                let message = format!(
                    "this gather reads outside its source in {}",
                    plan.regions.name(region)
                );
                let label = format!("offset {index} is byte {} of {}", offset as i32, gather.bytes);
                Finding::error(Code::OutOfBounds, message).at(plan.program.site(site), label)
            });
            return None;
        }
    }
    reach
}
