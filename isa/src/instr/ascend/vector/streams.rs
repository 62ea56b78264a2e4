//! What each vector instruction streams through the unit.

use super::*;
use crate::Named;
use crate::instr::{BLOCK_BYTES, Group, Instr, Role};

fn strided(role: Role, address: Address, shape: Shape, [block, repeat]: [u32; 2]) -> Stream {
    let [step, repeat_step] = [block, repeat].map(|blocks| u64::from(blocks) * BLOCK_BYTES);
    let (kind, routes) = (role.access(), role == Role::Route);
    Stream { kind, routes, address, shape, step, repeat_step, alignment: BLOCK_BYTES }
}

fn lanes(role: Role, address: Address, dtype: DType, strides: [u32; 2]) -> Stream {
    strided(role, address, Shape::Lanes { bits: dtype.bits() }, strides)
}

/// An operand whose repeats follow one another without a gap.
fn packed(role: Role, address: Address, walk: &Walk, bits: u32, unit: u32) -> Stream {
    let repeat_step = u64::from(walk.lanes * bits / 8);
    Stream { repeat_step, ..strided(role, address, Shape::Packed { bits, unit }, [0, 0]) }
}

fn whole(role: Role, address: Address, bytes: u64) -> Stream {
    strided(role, address, Shape::Whole { rows: 1, bytes }, [0, 0])
}

fn work(name: &'static str, dtype: DType, walk: Walk, streams: &[Stream]) -> VectorWork {
    let streams = streams.iter().copied().collect();
    VectorWork { name, dtype, converts_to: None, walk, steps: 1, streams }
}

impl VectorWork {
    /// Whether the operation `name` has a meaning for a type. A chip may take fewer.
    pub fn is_defined(name: &str, dtype: DType) -> bool {
        let is_float = matches!(dtype, DType::F16 | DType::F32);
        let is_lane = matches!(dtype.bits(), 16 | 32);
        match name {
            "vconv" => dtype != DType::Bool,
            "vnchwconv" => is_lane || dtype == DType::U8,
            "vshl" | "vshr" => is_lane && dtype.is_integer(),
            "vexp" | "vln" | "vsqrt" | "vrsqrt" | "vrec" | "vlrelu" | "vbitsort" | "vmrgsort4" => {
                is_float
            }
            _ if VectorReduceOp::NAMES.contains(&name) => is_float,
            _ => {
                let others = &[
                    "vector_dup",
                    "vcmpv",
                    "vcmpv_eq",
                    "vsel",
                    "vgather",
                    "vgatherb",
                    "vbrcb",
                    "vreducev2",
                ];
                let families =
                    [VectorUnaryOp::NAMES, VectorBinaryOp::NAMES, VectorScalarOp::NAMES, others];
                is_lane && dtype != DType::Hf32 && families.concat().contains(&name)
            }
        }
    }

    fn with(mut self, stream: Option<Stream>) -> VectorWork {
        self.streams.extend(stream);
        self
    }
}

impl Instr {
    /// The work of an instruction of the vector unit, or `None` for any other.
    pub fn vector_work(&self) -> Option<VectorWork> {
        if let Group::Vector(instr) = self.group() { Some(instr.work()) } else { None }
    }
}

impl Streamed for VectorUnary {
    fn work(&self) -> VectorWork {
        let moves = matches!(self.op, VectorUnaryOp::Copy | VectorUnaryOp::Not);
        let dtype = if moves { self.dtype.unsigned() } else { self.dtype };
        let dst = lanes(role!(dst), self.dst, dtype, [self.dst_block, self.dst_repeat]);
        let src = lanes(role!(src), self.src, dtype, [self.src_block, self.src_repeat]);
        work(self.op.name(), dtype, self.walk(dtype.bits()), &[dst, src])
    }
}

impl Streamed for VectorBinary {
    fn work(&self) -> VectorWork {
        use VectorBinaryOp::*;
        let dtype = if matches!(self.op, And | Or) { self.dtype.unsigned() } else { self.dtype };
        let role = role!(dst).overwriting(!matches!(self.op, Mla | Madd | MaddRelu));
        let dst = lanes(role, self.dst, dtype, [self.dst_block, self.dst_repeat]);
        let a = lanes(role!(a), self.a, dtype, [self.a_block, self.a_repeat]);
        let b = lanes(role!(b), self.b, dtype, [self.b_block, self.b_repeat]);
        work(self.op.name(), dtype, self.walk(dtype.bits()), &[dst, a, b])
    }
}

impl Streamed for VectorScalar {
    fn work(&self) -> VectorWork {
        let role = role!(dst).overwriting(self.op != VectorScalarOp::Axpy);
        let to = self.written_type();
        let dst = lanes(role, self.dst, to, [self.dst_block, self.dst_repeat]);
        let src = lanes(role!(src), self.src, self.dtype, [self.src_block, self.src_repeat]);
        let walk = self.walk(to.bits().max(self.dtype.bits()));
        let converts_to = self.widen.then_some(to);
        VectorWork { converts_to, ..work(self.op.name(), self.dtype, walk, &[dst, src]) }
    }
}

impl Streamed for VectorDup {
    fn work(&self) -> VectorWork {
        let dst = lanes(role!(dst), self.dst, self.dtype, [self.dst_block, self.dst_repeat]);
        work("vector_dup", self.dtype.unsigned(), self.walk(self.dtype.bits()), &[dst])
    }
}

impl Streamed for VectorConvert {
    fn work(&self) -> VectorWork {
        let dst = lanes(role!(dst), self.dst, self.dst_type, [self.dst_block, self.dst_repeat]);
        let src = lanes(role!(src), self.src, self.src_type, [self.src_block, self.src_repeat]);
        let walk = self.walk(self.dst_type.bits().max(self.src_type.bits()));
        let converts_to = Some(self.dst_type);
        VectorWork { converts_to, ..work("vconv", self.src_type, walk, &[dst, src]) }
    }
}

impl Streamed for VectorCompare {
    fn work(&self) -> VectorWork {
        let walk = self.walk(self.dtype.bits());
        let dst = packed(role!(dst), self.dst, &walk, 1, walk.lanes / 8);
        let a = lanes(role!(a), self.a, self.dtype, [self.a_block, self.a_repeat]);
        let b = self.b.map(|b| lanes(role!(b), b, self.dtype, [self.b_block, self.b_repeat]));
        let name = if self.relation == CompareOp::Eq { "vcmpv_eq" } else { "vcmpv" };
        work(name, self.dtype, walk, &[dst, a]).with(b)
    }
}

impl Streamed for VectorSelect {
    fn work(&self) -> VectorWork {
        let walk = self.walk(self.dtype.bits());
        let dst = lanes(role!(dst), self.dst, self.dtype, [self.dst_block, self.dst_repeat]);
        let bits = packed(role!(bits), self.bits, &walk, 1, 1);
        let a = lanes(role!(a), self.a, self.dtype, [self.a_block, self.a_repeat]);
        let b = self.b.map(|b| lanes(role!(b), b, self.dtype, [self.b_block, self.b_repeat]));
        work("vsel", self.dtype.unsigned(), walk, &[dst, bits, a]).with(b)
    }
}

impl Streamed for VectorReduce {
    fn work(&self) -> VectorWork {
        let (walk, width) = (self.walk(self.dtype.bits()), self.dtype.bytes_for(1));
        let mut dst = match self.group() {
            Some(group) => {
                packed(role!(dst), self.dst, &walk, self.dtype.bits() / group, width as u32)
            }
            None => {
                let bytes = self.slots().map(|slot| slot.len() as u32).iter().sum();
                let dst = strided(role!(dst), self.dst, Shape::Rows { rows: 1, bytes }, [0, 0]);
                Stream { repeat_step: if self.total { 0 } else { bytes.into() }, ..dst }
            }
        };
        (dst.repeat_step, dst.alignment) = (dst.repeat_step * u64::from(self.dst_repeat), width);
        let src = lanes(role!(src), self.src, self.dtype, [self.src_block, self.src_repeat]);
        work(self.op.name(), self.dtype, walk, &[dst, src])
    }
}

impl Streamed for VectorGather {
    fn work(&self) -> VectorWork {
        let walk = self.walk(self.dtype.bits());
        let dst = lanes(role!(dst), self.dst, self.dtype, [1, self.dst_repeat]);
        let offset_bits = 32 * self.dtype.bytes_for(1) / self.item_bytes();
        let offsets = packed(role!(offsets), self.offsets, &walk, offset_bits as u32, 4);
        let src =
            Stream { alignment: self.item_bytes(), ..whole(role!(src), self.src, self.bytes) };
        let name = if self.blocks { "vgatherb" } else { "vgather" };
        work(name, self.dtype.unsigned(), walk, &[dst, offsets, src])
    }
}

impl Streamed for VectorSpread {
    fn work(&self) -> VectorWork {
        let walk = Walk::repeated(8, self.repeats, u128::MAX);
        let blocks = Shape::Lanes { bits: 8 * BLOCK_BYTES as u32 };
        let dst = strided(role!(dst), self.dst, blocks, [self.dst_block, self.dst_repeat]);
        let src = packed(role!(src), self.src, &walk, self.dtype.bits(), 1);
        work("vbrcb", self.dtype.unsigned(), walk, &[dst, src])
    }
}

impl Streamed for VectorCompress {
    fn work(&self) -> VectorWork {
        let (count, rows) = (u64::from(self.count), u64::from(self.rows));
        let kept = count.saturating_sub(self.phase.into()).div_ceil(self.every.max(1).into());
        let dst = whole(role!(dst), self.dst, self.dtype.bytes_for(kept * rows));
        let row_bytes = self.dtype.bytes_for(count);
        let bytes = match self.src_block {
            1 => row_bytes,
            0 => row_bytes.min(BLOCK_BYTES),
            stride => {
                row_bytes
                    + row_bytes.saturating_sub(1) / BLOCK_BYTES
                        * BLOCK_BYTES
                        * u64::from(stride - 1)
            }
        };
        let shape = Shape::Whole { rows: self.rows, bytes };
        let src = strided(role!(src), self.src, shape, [self.src_repeat, 0]);
        let repeats = u32::try_from(row_bytes.div_ceil(REPEAT_BYTES) * rows).unwrap_or(u32::MAX);
        let number =
            self.dst_count.map(|at| Stream { alignment: 8, ..whole(role!(dst_count), at, 8) });
        work("vreducev2", self.dtype.unsigned(), Walk::counted(1, repeats), &[dst, src])
            .with(self.bits.map(|bits| whole(role!(bits), bits, count.div_ceil(8))))
            .with(number)
    }
}

impl Streamed for VectorTranspose {
    fn work(&self) -> VectorWork {
        let tile = |rows: u8, cols: u8| Shape::Rows {
            rows: rows.into(),
            bytes: self.dtype.bytes_for(cols.into()) as u32,
        };
        let (written, read) = (tile(self.cols, self.rows), tile(self.rows, self.cols));
        let dst = strided(role!(dst), self.dst, written, [self.dst_block, self.dst_repeat]);
        let src = strided(role!(src), self.src, read, [self.src_block, self.src_repeat]);
        let walk = Walk::repeated(1, self.repeats, self.rows.min(self.cols).min(1).into());
        work("vnchwconv", self.dtype.unsigned(), walk, &[dst, src])
    }
}

impl Streamed for VectorSort {
    fn work(&self) -> VectorWork {
        let walk = Walk::counted(SORT_LANES, self.count);
        let dst = packed(role!(dst), self.dst, &walk, 8 * RECORD_BYTES as u32, 1);
        let src = packed(role!(src), self.src, &walk, self.dtype.bits(), 1);
        let indices = packed(role!(indices), self.indices, &walk, 32, 1);
        work("vbitsort", self.dtype, walk, &[dst, src, indices])
    }
}

impl Streamed for VectorMerge {
    fn work(&self) -> VectorWork {
        let bytes = u64::from(self.count) * RECORD_BYTES;
        let lists = Stream { alignment: RECORD_BYTES, ..whole(role!(src), self.src, bytes) };
        let streams = [whole(role!(dst), self.dst, bytes), lists];
        work("vmrgsort4", self.dtype, Walk::counted(SORT_LANES, self.count), &streams)
    }
}

impl Streamed for VectorMergeLists {
    fn work(&self) -> VectorWork {
        let list = |role, address: Option<Address>, count| {
            let bytes = u64::from(count) * RECORD_BYTES;
            address.map(|at| Stream { alignment: RECORD_BYTES, ..whole(role, at, bytes) })
        };
        let counts = [self.c.map(|_| self.c_count), self.d.map(|_| self.d_count)];
        let first_two = self.a_count.saturating_add(self.b_count);
        let count = counts.into_iter().flatten().fold(first_two, u32::saturating_add);
        let dst = whole(role!(dst), self.dst, u64::from(count) * RECORD_BYTES);
        work("vmrgsort4", self.dtype, Walk::counted(SORT_LANES, count), &[dst])
            .with(list(role!(a), Some(self.a), self.a_count))
            .with(list(role!(b), Some(self.b), self.b_count))
            .with(list(role!(c), self.c, self.c_count))
            .with(list(role!(d), self.d, self.d_count))
    }
}

impl Streamed for VectorMath {
    fn work(&self) -> VectorWork {
        let widest = self.dst_type.bits().max(self.src_type.bits()).max(16);
        let walk = Walk::counted(REPEAT_BYTES as u32 * 8 / widest, self.count);
        let row = |role, address, dtype: DType| {
            lanes(role, address, dtype, [1, 8 * dtype.bits() / widest])
        };
        let (dst, a) =
            (row(role!(dst), self.dst, self.dst_type), row(role!(a), self.a, self.src_type));
        let work = work("vmath", self.src_type, walk, &[dst, a])
            .with(self.b.map(|b| row(role!(b), b, self.src_type)))
            .with(self.c.map(|c| row(role!(c), c, self.src_type)));
        VectorWork { converts_to: Some(self.dst_type), steps: self.steps.max(1), ..work }
    }
}
