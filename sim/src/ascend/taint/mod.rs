//! Follows taints through data instructions. A move is carried out a second time, on taints.

mod mmad;
mod vector;

use super::checks::Doubts;
use tiletime_isa::instr::{Access, AccessKind, Bits, BurstCopy, Class, Fixpipe, Group, Instr};
use tiletime_isa::instr::{RECORD_BYTES, SORT_LANES, VectorSort};
use tiletime_isa::{Address, DType, Space};

use super::staged::{Staged, plain_move};
use super::values;
use crate::checks::Port;
use crate::checks::uninit::{follow_opaque, for_each_run};
use crate::lanes::taint::{Taint, vector as lanes};

/// Buffers that are reused from one instruction to the next.
#[derive(Default)]
pub(crate) struct Scratch {
    staged: Staged,
    values: values::Scratch,
    operands: [mmad::Operand; 2],
}

/// Taints are kept for whole bytes.
const PART_OF_A_BYTE: &str =
    "of a byte whose bits are partly undefined, only the defined bits are used";

/// Follows an instruction that is about to be carried out. `scalar` is the taint of the number that
/// it carries.
#[inline]
pub(crate) fn follow(
    port: &mut Port<'_, '_>,
    instr: &Instr,
    footprint: &[Access],
    (scalar, Doubts { is_excused, unscaled }): (Taint, Doubts),
    scratch: &mut Scratch,
) {
    if let Instr::Mmad(op) = instr
        && !is_excused
    {
        mmad::check_start(port, op, footprint);
    }
    let is_input = |access: &&Access| matches!(access.kind, AccessKind::Read | AccessKind::Update);
    let is_plain = is_excused
        || !port.tracks()
        || (scalar == 0
            && unscaled == [None; 2]
            && footprint.iter().filter(is_input).all(|it| port.is_all_defined(it)));
    let is_followed = !is_plain
        && !footprint.is_empty()
        && match instr {
            Instr::Mmad(op) => mmad::follow(port, op, footprint, unscaled, scratch),
            _ => follow_tainted(port, instr, footprint, scalar, scratch),
        };
    if !is_followed {
        // Even without values, it is known which parts of the accumulator have been started.
        for access in footprint.iter().filter(|access| access.kind.writes()) {
            if access.kind != AccessKind::Atomic
                && (port.tracks() || access.address.space == Space::L0c)
            {
                port.define_all(access, port.site);
            }
        }
    }
}

/// False if the results are all to count as defined.
#[inline(never)]
fn follow_tainted(
    port: &mut Port<'_, '_>,
    instr: &Instr,
    footprint: &[Access],
    scalar: Taint,
    scratch: &mut Scratch,
) -> bool {
    let number = Bits(u64::from_le_bytes([scalar; 8]));
    let Some((on_taints, dtype)) = plain_move(instr, number) else {
        return match (instr, instr.group()) {
            (Instr::BurstCopy(op), _) => follow_widening(port, op, footprint, &mut scratch.staged),
            (Instr::VectorSort(op), _) => follow_sort(port, op, &mut scratch.staged.src),
            (Instr::VectorMerge(op), _) => {
                let records = u64::from(op.count) * RECORD_BYTES;
                mix(port, &[(op.src, records)], (op.dst, records), &mut scratch.staged.src)
            }
            (_, Group::Vector(op)) if instr.class() != Class::Opaque => {
                vector::follow(port, (instr, &op.work()), footprint, scalar, scratch);
                true
            }
            _ => follow_opaque(port, footprint, &mut scratch.staged.src),
        };
    };
    let scales = match instr {
        Instr::Fixpipe(op) => scale_taints(port, op, scalar),
        _ => Vec::new(),
    };
    follow_move(port, (&on_taints, &scales), footprint, dtype, scratch);
    true
}

/// For each column of a fixpipe, the taint of its scale. `scalar` is that of the scale of all.
fn scale_taints(port: &mut Port<'_, '_>, op: &Fixpipe, scalar: Taint) -> Vec<Taint> {
    let mut words = vec![scalar; 8 * op.n as usize];
    op.scales.iter().for_each(|&scales| port.read_taints(scales, &mut words, port.site));
    words.chunks(8).map(lanes::any).collect()
}

/// A copy that writes each element as an fp32.
fn follow_widening(
    port: &mut Port<'_, '_>,
    op: &BurstCopy,
    footprint: &[Access],
    staged: &mut Staged,
) -> bool {
    let [src, dst] = footprint else { return false };
    let mut elements = Vec::new();
    for_each_run(src, &mut staged.src, src.address.at, |at, run| {
        port.read_taints(at, run, port.site);
        elements.extend(run.chunks(op.dtype.bytes_for(1) as usize).map(lanes::any));
    });
    let mut widened = elements.into_iter().flat_map(|taint| [taint; 4]);
    for_each_run(dst, staged.dst(dst.address), dst.address.at, |at, run| {
        run.fill_with(|| widened.next().unwrap_or(0));
        port.write_taints(at, run, false, port.site);
    });
    true
}

/// One undefined value can move all the others of its repeat.
fn follow_sort(port: &mut Port<'_, '_>, op: &VectorSort, taints: &mut Vec<Taint>) -> bool {
    for first in (0..op.count).step_by(SORT_LANES as usize) {
        let count = u64::from(SORT_LANES.min(op.count - first));
        let part =
            |at: Address, size: u64| (at.offset((u64::from(first) * size) as i64), count * size);
        let sources = [part(op.src, op.dtype.bytes_for(1)), part(op.indices, 4)];
        mix(port, &sources, part(op.dst, RECORD_BYTES), taints);
    }
    true
}

/// Makes all of a result undefined if any byte of its sources is. Each is an address and a length.
fn mix(
    port: &mut Port<'_, '_>,
    sources: &[(Address, u64)],
    (dst, bytes): (Address, u64),
    taints: &mut Vec<Taint>,
) -> bool {
    let mut taint = 0;
    for &(at, bytes) in sources {
        taints.resize(bytes as usize, 0);
        port.read_taints(at, taints, port.site);
        taint = lanes::any(taints).max(taint);
    }
    taints.clear();
    taints.resize(bytes as usize, taint);
    port.write_taints(dst, taints, false, port.site);
    true
}

/// Carries out a move of elements of `dtype` on taints. `scales` are those of a fixpipe's columns.
fn follow_move(
    port: &mut Port<'_, '_>,
    (instr, scales): (&Instr, &[Taint]),
    footprint: &[Access],
    dtype: DType,
    Scratch { staged, values, .. }: &mut Scratch,
) {
    let mut taint = 0;
    if let Some(src) = footprint.first().filter(|access| access.kind == AccessKind::Read) {
        for_each_run(src, &mut staged.src, src.address.at, |at, run| {
            port.read_taints(at, run, port.site);
            if dtype.bits() == 4 {
                taint = taint.max(lanes::any(run));
                run.iter_mut().for_each(|byte| *byte = if *byte == 0 { 0 } else { u8::MAX });
            } else if let Instr::Fixpipe(op) = instr {
                let (first, strip) =
                    ((at.at - op.src.at) as usize / 4, op.src_pitch.max(1) as usize * 16);
                for (word, index) in run.as_chunks_mut().0.iter_mut().zip(first..) {
                    let scale = scales.get(index / strip * 16 + index % 16).copied().unwrap_or(0);
                    *word = [lanes::any(word).max(scale), 0, 0, 0];
                }
            }
        });
    }
    let written = || footprint.iter().filter(|access| access.kind.writes());
    let base = written().next().map_or(0, |access| access.address.at);
    written()
        .for_each(|dst| for_each_run(dst, staged.dst(dst.address), base, |_, run| run.fill(0)));
    values::execute(instr, staged, values);
    for dst in written() {
        for_each_run(dst, staged.dst(dst.address), base, |at, run| {
            match dtype.bits() {
                // A byte of two values counts as defined if either is.
                4 => {
                    if run.iter().any(|byte| ![0, u8::MAX].contains(byte)) {
                        port.assume(PART_OF_A_BYTE, port.site);
                    }
                    run.iter_mut().for_each(|byte| *byte = if *byte == u8::MAX { taint } else { 0 })
                }
                bits => lanes::spread_over(run, bits as usize / 8),
            }
            port.write_taints(at, run, dst.kind == AccessKind::Atomic, port.site);
        });
    }
}
