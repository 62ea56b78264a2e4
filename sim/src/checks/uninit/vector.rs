//! Marks in the vector instructions that work from UB to UB, repeat by repeat.

use tiletime_isa::instr::{
    Access, AccessKind, Footprint, Instr, Stream, VectorBinaryOp, VectorScalarOp, VectorWork,
};
use tiletime_isa::simd::LaneBinary;
use tiletime_isa::{Address, DType};

use super::instruction::{Scratch, commit, for_each_run, stage};
use super::{Mark, Sink, lanes};
use crate::port::Port;
use crate::values::vector::{Ub, binary_function, register_mask, scalar_function};
use crate::values::{self, Memories};
use crate::vector::simd::convert::convert_packed;
use crate::vector::simd::lanes::width;
use crate::vector::simd::register::{BYTES, Vector};

/// Follows an instruction of which something is undefined. False if it has no rule of its own.
pub(super) fn follow(
    port: &mut Port<'_, '_>,
    (instr, work): (&Instr, &VectorWork),
    footprint: &[Access],
    scalar: Mark,
    Scratch { staged, values, .. }: &mut Scratch,
) -> bool {
    if matches!(instr, Instr::VectorSort(_) | Instr::VectorMerge(_)) {
        return false;
    }
    let (ub, walk) = (Address { at: 0, ..work.streams[0].address }, work.walk);
    let marks = staged.dst(ub);
    // A result may lie on its source, so the sources come last.
    for access in footprint.iter().rev() {
        match access.kind {
            AccessKind::Write => for_each_run(access, marks, 0, |_, run| run.fill(0)),
            _ => stage(port, access, marks, 0),
        }
    }
    // The stream that says where elements go keeps its values.
    let routing = match instr {
        Instr::VectorGather(_) => Some(Some(&work.streams[1])),
        Instr::VectorCompress(op) => Some(op.bits.map(|_| &work.streams[2])),
        Instr::VectorSpread(_) | Instr::VectorTranspose(_) => Some(None),
        _ => None,
    };
    if let Some(routing) = routing {
        let mut accesses = Footprint::default();
        routing.iter().for_each(|stream| stream.touch_from(0, &walk, &mut accesses));
        for access in accesses.iter() {
            for_each_run(access, marks, 0, |at, run| {
                if matches!(instr, Instr::VectorGather(_))
                    && walk.mask.wrapping_add(1) & walk.mask == 0
                {
                    port.steer(Sink::Address, lanes::any(run).into(), port.site);
                }
                run.copy_from_slice(&port.memories.read(at)[..run.len()]);
            });
        }
        values::execute(instr, staged, values);
    } else {
        let real = Ub { bytes: port.memories.write(ub), walk };
        let mut run = Run {
            real,
            marks: Ub { bytes: marks, walk },
            streams: &work.streams,
            scalar,
            total: 0,
        };
        for repeat in 0..walk.repeats {
            let result = run.repeat(instr, repeat);
            run.marks.store(&work.streams[0], repeat, &result);
        }
    }
    for access in footprint.iter().filter(|access| access.kind.writes()) {
        commit(port, access, staged.dst(ub), 0);
    }
    true
}

struct Run<'a> {
    real: Ub<'a>,
    marks: Ub<'a>,
    streams: &'a [Stream],
    scalar: Mark,
    /// The mark of a fold of all the repeats so far.
    total: Mark,
}

impl Run<'_> {
    /// The marks of what one repeat writes.
    fn repeat(&mut self, instr: &Instr, repeat: u32) -> Vector {
        let (scalar, count) = (Vector([self.scalar; BYTES]), self.marks.walk.lanes as usize);
        let marks =
            |at: usize| self.streams.get(at).map_or(scalar, |it| self.marks.load(it, repeat));
        let real = |at: usize| self.real.load(&self.streams[at], repeat);
        let converted = |from: DType, to: DType| {
            lanes::convert((from, to, 0), &marks(1), |to, from, ones| {
                convert_packed(to, from, ones, count)
            })
        };
        match instr {
            Instr::VectorUnary(op) => lanes::unary(op.dtype, marks(1)),
            Instr::VectorBinary(op) => match binary_function(op.op) {
                Some(function) => {
                    lanes::binary(function, op.dtype, [&real(1), &real(2)], [&marks(1), &marks(2)])
                }
                None => {
                    let [factor, term] = if op.op == VectorBinaryOp::Mla { [2, 0] } else { [0, 2] };
                    lanes::fma(
                        op.dtype,
                        [&real(1), &real(factor)],
                        [&marks(1), &marks(factor), &marks(term)],
                    )
                }
            },
            Instr::VectorScalar(op) if op.widen => {
                lanes::unary(DType::F32, lanes::either(&converted(op.dtype, DType::F32), &marks(0)))
            }
            Instr::VectorScalar(op) => {
                let values = [&real(1), &Vector::splat(op.value.0, width(op.dtype))];
                let function = scalar_function(op.op).unwrap_or(LaneBinary::Mul);
                let result = lanes::binary(function, op.dtype, values, [&marks(1), &scalar]);
                if op.op == VectorScalarOp::Axpy {
                    lanes::either(&result, &marks(0))
                } else {
                    result
                }
            }
            Instr::VectorConvert(op) => converted(op.src_type, op.dst_type),
            Instr::VectorCompare(op) => {
                // A byte of eight results counts as defined if any is.
                let (either, mut bytes) =
                    (lanes::unary(op.dtype, lanes::either(&marks(1), &marks(2))), Vector::ZERO);
                for (byte, group) in bytes.0.iter_mut().zip(either.0.chunks(8 * width(op.dtype))) {
                    *byte = if group.contains(&0) { 0 } else { group[0] };
                }
                bytes
            }
            Instr::VectorSelect(op) => {
                let (width, bits) = (width(op.dtype), marks(1));
                let chosen =
                    marks(2).blend(&marks(3), register_mask(real(1).lane(0), width).bytes(width));
                lanes::either(&chosen, &Vector::from_fn(|byte| bits.0[byte / width / 8]))
            }
            Instr::VectorReduce(op) => {
                let (source, width) = (marks(1), width(op.dtype));
                self.total = lanes::any(&source.0).max(if op.total { self.total } else { 0 });
                let each = |group: u32| lanes::fold(&source, group as usize * width, width);
                op.group().map_or(Vector([self.total; BYTES]), each)
            }
            _ => scalar,
        }
    }
}
