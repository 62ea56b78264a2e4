//! Follows marks through data instructions. A move is carried out a second time, on marks.

use tiletime_isa::instr::{Access, AccessKind, Bits, BurstCopy, Fill, Fixpipe, Instr, Reduce};
use tiletime_isa::{Address, DType, Space};

use super::{Mark, lanes, mmad, vector};
use crate::port::Port;
use crate::values::{self, Memories};

/// Buffers that are reused from one instruction to the next.
#[derive(Default)]
pub(crate) struct Scratch {
    pub(super) staged: Staged,
    pub(super) values: values::Scratch,
    pub(super) operands: [mmad::Operand; 2],
}

/// The marks of a move's source, and of its destination on each of two cores, in the place of their
/// bytes. Only those of the footprint mean anything.
#[derive(Default)]
pub(super) struct Staged {
    pub src: Vec<Mark>,
    dst: [Vec<Mark>; 2],
}

impl Staged {
    pub fn dst(&mut self, at: Address) -> &mut Vec<Mark> {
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

/// Calls `visit` with the address and the place in `marks` of each run of `access`, where `marks`
/// starts at the address `base`.
pub(super) fn for_each_run(
    access: &Access,
    marks: &mut Vec<Mark>,
    base: i64,
    mut visit: impl FnMut(Address, &mut [Mark]),
) {
    let (start, pattern) = ((access.address.at - base) as usize, &access.pattern);
    marks.resize(marks.len().max(start + pattern.span() as usize), 0);
    pattern.for_each_run(|at| {
        let run = &mut marks[start + at as usize..][..pattern.run_bytes() as usize];
        visit(access.address.offset(at as i64), run);
    });
}

/// Reads the marks of `access` into `marks`, which starts at the address `base`.
pub(super) fn stage(port: &mut Port<'_, '_>, access: &Access, marks: &mut Vec<Mark>, base: i64) {
    for_each_run(access, marks, base, |at, run| port.read_marks(at, run, port.site));
}

/// Writes the marks of `access` from `marks`, which starts at the address `base`.
pub(super) fn commit(port: &mut Port<'_, '_>, access: &Access, marks: &mut Vec<Mark>, base: i64) {
    let merges = access.kind == AccessKind::Atomic;
    for_each_run(access, marks, base, |at, run| port.write_marks(at, run, merges, port.site));
}

/// Lets the results of an instruction count as defined, as far as they lie in their memories.
pub(crate) fn define_results(port: &mut Port<'_, '_>, footprint: &[Access]) {
    for access in footprint.iter().filter(|access| access.kind.writes()) {
        if port.checks() && port.memories.locate(access.address, access.pattern.span()).is_some() {
            port.define_all(access, port.site);
        }
    }
}

/// Follows an instruction that is about to be carried out. `scalar` is the mark of the number that
/// it carries.
#[inline]
pub(crate) fn follow(
    port: &mut Port<'_, '_>,
    instr: &Instr,
    footprint: &[Access],
    scalar: Mark,
    scratch: &mut Scratch,
) {
    if let Instr::Mmad(op) = instr
        && !port.is_excused
    {
        mmad::check_start(port, op, footprint);
    }
    let is_input = |access: &&Access| matches!(access.kind, AccessKind::Read | AccessKind::Update);
    let is_plain = port.is_excused
        || !port.tracks()
        || (scalar == 0 && footprint.iter().filter(is_input).all(|it| port.is_all_defined(it)));
    if is_plain || footprint.is_empty() || !follow_marked(port, instr, footprint, scalar, scratch) {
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
fn follow_marked(
    port: &mut Port<'_, '_>,
    instr: &Instr,
    footprint: &[Access],
    scalar: Mark,
    scratch: &mut Scratch,
) -> bool {
    let number = Bits(u64::from_le_bytes([scalar; 8]));
    let (on_marks, dtype): (Instr, _) = match instr {
        Instr::BurstCopy(op) if !op.widen => {
            (BurstCopy { pad_value: number, atomic: Reduce::None, ..*op }.into(), DType::U8)
        }
        Instr::Fill(op) => (Fill { value: number, ..*op }.into(), DType::U8),
        Instr::Nd2Nz(_) | Instr::LoadScales(_) => (instr.clone(), DType::U8),
        Instr::LoadTile(op) => (instr.clone(), if op.transpose { op.dtype } else { DType::U8 }),
        Instr::Fixpipe(op) if op.dst_type.bits() >= 8 => {
            let (src_type, dst_type) = (DType::I32, lanes::carrier(op.dst_type));
            let plain = Fixpipe { scale: Bits(0), scales: None, atomic: Reduce::None, ..*op };
            (Fixpipe { src_type, dst_type, ..plain }.into(), dst_type)
        }
        Instr::Mmad(op) => return mmad::follow(port, op, footprint, scratch),
        _ => {
            let followed = instr.vector_work().is_some_and(|work| {
                vector::follow(port, (instr, &work), footprint, scalar, scratch)
            });
            return followed || follow_whole(port, footprint, &mut scratch.staged.src);
        }
    };
    follow_move(port, &on_marks, footprint, dtype, scratch);
    true
}

/// Carries out a move of elements of `dtype` on marks.
fn follow_move(
    port: &mut Port<'_, '_>,
    instr: &Instr,
    footprint: &[Access],
    dtype: DType,
    Scratch { staged, values, .. }: &mut Scratch,
) {
    let mut mark = 0;
    if let Some(src) = footprint.first().filter(|access| access.kind == AccessKind::Read) {
        for_each_run(src, &mut staged.src, src.address.at, |at, run| {
            port.read_marks(at, run, port.site);
            if dtype.bits() == 4 {
                mark = mark.max(lanes::any(run));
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
                    run.iter_mut().for_each(|byte| *byte = if *byte == u8::MAX { mark } else { 0 })
                }
                bits => lanes::spread_over(run, bits as usize / 8),
            }
            port.write_marks(at, run, dst.kind == AccessKind::Atomic, port.site);
        });
    }
}

/// The rule of an instruction that has none of its own: its results are undefined only if all that
/// it reads is.
pub(super) fn follow_whole(
    port: &mut Port<'_, '_>,
    footprint: &[Access],
    marks: &mut Vec<Mark>,
) -> bool {
    let (mut mark, mut is_all_marked) = (0, true);
    for Access { address, pattern, .. } in footprint.iter().filter(|access| access.kind.reads()) {
        marks.resize(pattern.run_bytes() as usize, 0);
        pattern.for_each_run(|at| {
            if is_all_marked {
                port.read_marks(address.offset(at as i64), marks, port.site);
                (mark, is_all_marked) = (marks[0], !marks.contains(&0));
            }
        });
    }
    if mark == 0 || !is_all_marked {
        return false;
    }
    for Access { address, pattern, .. } in footprint.iter().filter(|access| access.kind.writes()) {
        marks.clear();
        marks.resize(pattern.run_bytes() as usize, mark);
        pattern.for_each_run(|at| {
            port.write_marks(address.offset(at as i64), marks, false, port.site)
        });
    }
    true
}
