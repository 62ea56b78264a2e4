//! Taints in the vector instructions that work from UB to UB, repeat by repeat.

use tiletime_isa::instr::{
    Access, AccessKind, Class, Footprint, Instr, Stream, VectorBinaryOp, VectorScalarOp, VectorWork,
};
use tiletime_isa::simd::LaneBinary;
use tiletime_isa::{Address, DType};

use super::Scratch;
use crate::ascend::values;
use crate::ascend::values::vector::{Ub, binary_function, scalar_function};
use crate::checks::Port;
use crate::checks::uninit::{commit, for_each_run, stage};
use crate::code::Sink;
use crate::lanes::convert::convert_packed;
use crate::lanes::register::{BYTES, Mask, Vector};
use crate::lanes::taint::{Taint, vector as lanes};
use crate::lanes::width;
use crate::world::Memories;

/// Follows an instruction of which something is undefined.
pub(super) fn follow(
    port: &mut Port<'_, '_>,
    (instr, work): (&Instr, &VectorWork),
    footprint: &[Access],
    scalar: Taint,
    Scratch { staged, values, .. }: &mut Scratch,
) {
    let (ub, walk) = (Address { at: 0, ..work.streams[0].address }, work.walk);
    let taints = staged.dst(ub);
    // A result may lie on its source, so the sources come last.
    for access in footprint.iter().rev() {
        match access.kind {
            AccessKind::Write => for_each_run(access, taints, 0, |_, run| run.fill(0)),
            _ => stage(port, access, taints, 0),
        }
    }
    if instr.class() == Class::Move {
        // The stream that says where elements go keeps its values.
        let (routing, mut accesses) =
            (work.streams.iter().filter(|it| it.routes), Footprint::default());
        routing.for_each(|stream| stream.touch_from(0, &walk, &mut accesses));
        for access in accesses.iter() {
            for_each_run(access, taints, 0, |at, run| {
                if matches!(instr, Instr::VectorGather(_))
                    && walk.mask.wrapping_add(1) & walk.mask == 0
                {
                    port.control(Sink::Address, lanes::any(run).into(), port.site);
                }
                run.copy_from_slice(&port.memories.read(at)[..run.len()]);
            });
        }
        values::execute(instr, staged, values);
    } else {
        let real = Ub { bytes: port.memories.write(ub), walk };
        let mut run = Run {
            real,
            taints: Ub { bytes: taints, walk },
            streams: &work.streams,
            dtype: work.dtype,
            scalar,
            total: 0,
            splits_a_byte: false,
        };
        for repeat in 0..walk.repeats {
            let result = run.repeat(instr, repeat);
            run.taints.store(&work.streams[0], repeat, &result);
        }
        if run.splits_a_byte {
            port.assume(super::PART_OF_A_BYTE, port.site);
        }
    }
    for access in footprint.iter().filter(|access| access.kind.writes()) {
        commit(port, access, staged.dst(ub), 0);
    }
}

struct Run<'a> {
    real: Ub<'a>,
    taints: Ub<'a>,
    streams: &'a [Stream],
    dtype: DType,
    scalar: Taint,
    /// The taint of a fold of all the repeats so far.
    total: Taint,
    /// Whether a comparison has put defined and undefined results into one byte.
    splits_a_byte: bool,
}

impl Run<'_> {
    /// The taints of what one repeat writes.
    fn repeat(&mut self, instr: &Instr, repeat: u32) -> Vector {
        let (scalar, count) = (Vector([self.scalar; BYTES]), self.taints.walk.lanes as usize);
        let taints =
            |at: usize| self.streams.get(at).map_or(scalar, |it| self.taints.load(it, repeat));
        let real = |at: usize| self.real.load(&self.streams[at], repeat);
        let converted = |from: DType, to: DType| {
            lanes::convert((from, to, 0), &taints(1), |to, from, ones| {
                convert_packed(to, from, ones, count)
            })
        };
        match instr {
            Instr::VectorBinary(op) => match binary_function(op.op) {
                Some(function) => {
                    let (is_with_itself, taints) =
                        (self.streams[1] == self.streams[2], [&taints(1), &taints(2)]);
                    let rest =
                        is_with_itself.then(|| lanes::cancelled(function, op.dtype, taints[0]));
                    rest.flatten().unwrap_or_else(|| {
                        lanes::binary(function, op.dtype, [&real(1), &real(2)], taints)
                    })
                }
                None => {
                    let [factor, term] = if op.op == VectorBinaryOp::Mla { [2, 0] } else { [0, 2] };
                    lanes::fma(
                        op.dtype,
                        [&real(1), &real(factor)],
                        [&taints(1), &taints(factor), &taints(term)],
                    )
                }
            },
            Instr::VectorScalar(op) if op.widen => lanes::unary(
                DType::F32,
                lanes::either(&converted(op.dtype, DType::F32), &taints(0)),
            ),
            Instr::VectorScalar(op) => {
                let values = [&real(1), &Vector::splat(op.value.0, width(op.dtype))];
                let function = scalar_function(op.op).unwrap_or(LaneBinary::Mul);
                let result = lanes::binary(function, op.dtype, values, [&taints(1), &scalar]);
                if op.op == VectorScalarOp::Axpy {
                    lanes::either(&result, &taints(0))
                } else {
                    result
                }
            }
            Instr::VectorConvert(op) => converted(op.src_type, op.dst_type),
            Instr::VectorMath(op) => {
                let (from, to) = (width(op.src_type), width(op.dst_type));
                let sources: Vec<_> = (1..self.streams.len())
                    .map(|at| self.taints.load(&self.streams[at], repeat))
                    .collect();
                let of_lane = |lane: usize| {
                    sources.iter().map(move |it| lanes::any(&it.0[lane * from..][..from]))
                };
                Vector::from_fn(|byte| of_lane(byte / to % count).max().unwrap_or(0))
            }
            Instr::VectorCompare(op) => {
                // A byte of eight results counts as defined if any is.
                let (either, mut bytes) =
                    (lanes::unary(op.dtype, lanes::either(&taints(1), &taints(2))), Vector::ZERO);
                for (byte, group) in bytes.0.iter_mut().zip(either.0.chunks(8 * width(op.dtype))) {
                    let is_mixed = group.contains(&0);
                    self.splits_a_byte |= is_mixed && lanes::any(group) != 0;
                    *byte = if is_mixed { 0 } else { lanes::any(group) };
                }
                bytes
            }
            Instr::VectorSelect(op) => {
                let (width, bits) = (width(op.dtype), taints(1));
                let chosen = taints(2).select(
                    &taints(3),
                    Mask::from_lane_bits(real(1).lane(0), width),
                    width,
                );
                lanes::either(&chosen, &Vector::from_fn(|byte| bits.0[byte / width / 8]))
            }
            Instr::VectorReduce(op) => {
                let (source, width) = (taints(1), width(op.dtype));
                self.total = lanes::any(&source.0).max(if op.total { self.total } else { 0 });
                let each = |group: u32| lanes::fold(&source, group as usize * width, width);
                op.group().map_or(Vector([self.total; BYTES]), each)
            }
            // Each lane depends on the same lane of all that the instruction reads.
            _ => {
                let read = (0..self.streams.len()).filter(|&at| self.streams[at].kind.reads());
                lanes::unary(
                    self.dtype,
                    read.fold(scalar, |any, at| lanes::either(&any, &taints(at))),
                )
            }
        }
    }
}
