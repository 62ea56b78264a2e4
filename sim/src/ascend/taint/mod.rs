//! Follows taints through data instructions. A move is carried out a second time, on taints.

mod mmad;
mod vector;

use tiletime_isa::instr::{
    Access, AccessKind, Bits, BurstCopy, Class, Fill, Fixpipe, Group, Img2Col, Instr, Reduce,
};
use tiletime_isa::{Address, DType, Space};

use super::values;
use crate::checks::Port;
use crate::checks::uninit::{follow_opaque, for_each_run};
use crate::lanes::taint::{Taint, vector as lanes};
use crate::world::Memories;

/// Buffers that are reused from one instruction to the next.
#[derive(Default)]
pub(crate) struct Scratch {
    staged: Staged,
    values: values::Scratch,
    operands: [mmad::Operand; 2],
}

/// The taints of a move's source, and of its destination on each of two cores, in the place of their
/// bytes. Only those of the footprint mean anything.
#[derive(Default)]
struct Staged {
    pub src: Vec<Taint>,
    dst: [Vec<Taint>; 2],
}

impl Staged {
    pub fn dst(&mut self, at: Address) -> &mut Vec<Taint> {
        &mut self.dst[usize::from(at.sub % 2)]
    }
}

impl Memories for Staged {
    fn read(&self, _: Address) -> &[u8] {
        &self.src
    }

    fn write(&mut self, at: Address) -> &mut [u8] {
        self.dst(at)
    }

    fn write_and_read(&mut self, dst: Address, _: Address) -> Option<(&mut [u8], &[u8])> {
        Some((&mut self.dst[usize::from(dst.sub % 2)], &self.src))
    }
}

/// Follows an instruction that is about to be carried out. `scalar` is the taint of the number that
/// it carries, and `is_excused` says that a finding already accounts for what it reads.
#[inline]
pub(crate) fn follow(
    port: &mut Port<'_, '_>,
    instr: &Instr,
    footprint: &[Access],
    (scalar, is_excused): (Taint, bool),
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
        || (scalar == 0 && footprint.iter().filter(is_input).all(|it| port.is_all_defined(it)));
    if is_plain || footprint.is_empty() || !follow_tainted(port, instr, footprint, scalar, scratch)
    {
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
    let (on_taints, dtype): (Instr, _) = match instr {
        Instr::BurstCopy(op) if !op.widen => {
            (BurstCopy { pad_value: number, atomic: Reduce::None, ..*op }.into(), DType::U8)
        }
        Instr::Fill(op) => (Fill { value: number, ..*op }.into(), DType::U8),
        Instr::Nd2Nz(_) | Instr::LoadScales(_) => (instr.clone(), DType::U8),
        Instr::LoadTile(op) => (instr.clone(), if op.transpose { op.dtype } else { DType::U8 }),
        Instr::Img2Col(op) => (
            Img2Col { pad_value: number, ..*op }.into(),
            if op.transpose { op.dtype } else { DType::U8 },
        ),
        Instr::Fixpipe(op) if op.dst_type.bits() >= 8 => {
            let (src_type, dst_type) = (DType::I32, lanes::carrier(op.dst_type));
            let plain = Fixpipe { scale: Bits(0), scales: None, atomic: Reduce::None, ..*op };
            (Fixpipe { src_type, dst_type, ..plain }.into(), dst_type)
        }
        Instr::Mmad(op) => return mmad::follow(port, op, footprint, scratch),
        _ => {
            return match instr.group() {
                Group::Vector(op) if instr.class() != Class::Opaque => {
                    vector::follow(port, (instr, &op.work()), footprint, scalar, scratch);
                    true
                }
                _ => follow_opaque(port, footprint, &mut scratch.staged.src),
            };
        }
    };
    follow_move(port, &on_taints, footprint, dtype, scratch);
    true
}

/// Carries out a move of elements of `dtype` on taints.
fn follow_move(
    port: &mut Port<'_, '_>,
    instr: &Instr,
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
            } else if matches!(instr, Instr::Fixpipe(_)) {
                run.as_chunks_mut()
                    .0
                    .iter_mut()
                    .for_each(|word| *word = [lanes::any(word), 0, 0, 0]);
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
                    run.iter_mut().for_each(|byte| *byte = if *byte == u8::MAX { taint } else { 0 })
                }
                bits => lanes::spread_over(run, bits as usize / 8),
            }
            port.write_taints(at, run, dst.kind == AccessKind::Atomic, port.site);
        });
    }
}
