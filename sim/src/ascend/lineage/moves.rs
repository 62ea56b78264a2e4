//! Where each element that a move writes comes from. The move is carried out on the offsets of its
//! source's bytes, one byte of the offset at a time, so that its layouts are defined only once.

use tiletime_isa::instr::{Access, AccessKind, Bits, Group, Instr, Reduce};
use tiletime_isa::{DType, num};

use crate::ascend::staged::{Staged, plain_move};
use crate::ascend::values;
use crate::checks::uninit::for_each_run;
use crate::observe::lineage::{Cell, Links, Math, Operation, Source};

pub(super) fn link(links: &mut dyn Links, instr: &Instr, footprint: &[Access]) {
    let name = instr.opcode().schema().mnemonic;
    let Group::Tile(tile) = instr.group() else { return };
    let (from, to, math) = match instr {
        Instr::Fixpipe(op) if op.relu || op.scales.is_some() || op.scale.0 != 0 => {
            (op.src_type, op.dst_type, Math::Other)
        }
        Instr::Fixpipe(op) if op.src_type != op.dst_type => {
            (op.src_type, op.dst_type, Math::Convert)
        }
        Instr::Fixpipe(op) => (op.src_type, op.dst_type, Math::Copy),
        Instr::BurstCopy(op) if op.widen => (op.dtype, DType::F32, Math::Convert),
        Instr::BurstCopy(op) if op.atomic != Reduce::None => (op.dtype, op.dtype, Math::Copy),
        _ => (DType::U8, DType::U8, Math::Copy),
    };
    let math = match (tile.atomic(), math) {
        (Reduce::None, _) => math,
        (Reduce::Add, Math::Copy | Math::Convert) => Math::Add,
        _ => Math::Other,
    };
    if !links.heeds_any(math, footprint) {
        return;
    }
    let Some(origins) = origins(instr, footprint, [from, to]) else {
        return links.mix(name, footprint);
    };
    let written = footprint.iter().filter(|access| access.kind.writes());
    let results = written.flat_map(|it| Cell::bytes(it).step_by(to.bytes_for(1) as usize));
    for (result, origin) in results.map(|byte| byte.typed(to)).zip(origins) {
        let source = origin.map(|at| Cell::at(footprint[0].address.offset(at), from));
        let held = (tile.atomic() != Reduce::None).then_some(result);
        let scale = match (instr, origin) {
            (Instr::Fixpipe(op), Some(at)) => {
                let (word, strip) = (at as usize / 4, op.src_pitch.max(1) as usize * 16);
                op.scales
                    .map(|table| Cell::at(table, DType::U64).nth(word / strip * 16 + word % 16))
            }
            _ => None,
        };
        let sources = held.into_iter().chain(source).chain(scale).map(Source::Value);
        links.one(Operation::new(name, math), result, sources);
    }
}

/// For each element written, the offset of its source, unless it is padding. `None` for a move that
/// parts the two values of a byte.
fn origins(
    instr: &Instr,
    footprint: &[Access],
    [from, to]: [DType; 2],
) -> Option<Vec<Option<i64>>> {
    let written = || footprint.iter().filter(|access| access.kind.writes());
    let [from, to] = [from, to].map(|dtype| dtype.bytes_for(1) as usize);
    let count = written().map(|access| access.pattern.bytes() as usize / to).sum();
    let Some(src) = footprint.first().filter(|access| access.kind == AccessKind::Read) else {
        return Some(vec![None; count]);
    };
    if let Instr::BurstCopy(op) = instr
        && op.widen
    {
        let offsets = Cell::bytes(src).step_by(from).map(|byte| Some(byte.bit / 8 - op.src.at));
        return Some(offsets.collect());
    }
    let (plain, _) = plain_move(instr, Bits(0)).filter(|(_, dtype)| dtype.bits() >= 8)?;
    let (mut staged, mut origins) = (Staged::default(), vec![0_u64; count]);
    let base = written().next()?.address.at;
    // Offsets count from 1, as padding is 0.
    for plane in 0..=src.pattern.span().ilog(256) {
        for_each_run(src, &mut staged.src, src.address.at, |at, run| {
            let offsets = ((at.at - src.address.at + 1) as u64..).step_by(from);
            for (element, offset) in run.chunks_mut(from).zip(offsets) {
                element.fill(0);
                element[0] = (offset >> (8 * plane)) as u8;
            }
        });
        written().for_each(|dst| for_each_run(dst, staged.dst(dst.address), base, |_, _| {}));
        values::execute(&plain, &mut staged, &mut values::Scratch::default());
        let mut origins = origins.iter_mut();
        for dst in written() {
            for_each_run(dst, staged.dst(dst.address), base, |_, run| {
                for (element, origin) in run.chunks(to).zip(&mut origins) {
                    *origin |= num::load(DType::U8, element, 0) << (8 * plane);
                }
            });
        }
    }
    Some(origins.into_iter().map(|origin| Some(origin.checked_sub(1)? as i64)).collect())
}
