//! What each vector instruction streams through the unit.

use super::*;
use crate::Named;
use crate::instr::AccessKind::{self, Read, Update, Write};
use crate::instr::{BLOCK_BYTES, Instr};

fn strided(kind: AccessKind, address: Address, shape: Shape, [block, repeat]: [u32; 2]) -> Stream {
    let [step, repeat_step] = [block, repeat].map(|blocks| u64::from(blocks) * BLOCK_BYTES);
    Stream { kind, address, shape, step, repeat_step, alignment: BLOCK_BYTES }
}

fn lanes(kind: AccessKind, address: Address, dtype: DType, strides: [u32; 2]) -> Stream {
    strided(kind, address, Shape::Lanes { bits: dtype.bits() }, strides)
}

/// An operand whose repeats follow one another without a gap.
fn packed(kind: AccessKind, address: Address, walk: &Walk, bits: u32, unit: u32) -> Stream {
    let repeat_step = u64::from(walk.lanes * bits / 8);
    Stream { repeat_step, ..strided(kind, address, Shape::Packed { bits, unit }, [0, 0]) }
}

fn whole(kind: AccessKind, address: Address, bytes: u64) -> Stream {
    strided(kind, address, Shape::Whole { rows: 1, bytes }, [0, 0])
}

fn work(name: &'static str, dtype: DType, walk: Walk, streams: &[Stream]) -> VectorWork {
    VectorWork { name, dtype, converts_to: None, walk, streams: streams.iter().copied().collect() }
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
        Some(match self {
            Instr::VectorUnary(op) => op.work(),
            Instr::VectorBinary(op) => op.work(),
            Instr::VectorScalar(op) => op.work(),
            Instr::VectorDup(op) => op.work(),
            Instr::VectorConvert(op) => op.work(),
            Instr::VectorCompare(op) => op.work(),
            Instr::VectorSelect(op) => op.work(),
            Instr::VectorReduce(op) => op.work(),
            Instr::VectorGather(op) => op.work(),
            Instr::VectorSpread(op) => op.work(),
            Instr::VectorCompress(op) => op.work(),
            Instr::VectorTranspose(op) => op.work(),
            Instr::VectorSort(op) => op.work(),
            Instr::VectorMerge(op) => op.work(),
            _ => return None,
        })
    }
}

impl VectorUnary {
    fn work(&self) -> VectorWork {
        let moves = matches!(self.op, VectorUnaryOp::Copy | VectorUnaryOp::Not);
        let dtype = if moves { self.dtype.unsigned() } else { self.dtype };
        let dst = lanes(Write, self.dst, dtype, [self.dst_block, self.dst_repeat]);
        let src = lanes(Read, self.src, dtype, [self.src_block, self.src_repeat]);
        work(self.op.name(), dtype, self.walk(dtype.bits()), &[dst, src])
    }
}

impl VectorBinary {
    fn work(&self) -> VectorWork {
        use VectorBinaryOp::*;
        let dtype = if matches!(self.op, And | Or) { self.dtype.unsigned() } else { self.dtype };
        let kind = if matches!(self.op, Mla | Madd | MaddRelu) { Update } else { Write };
        let dst = lanes(kind, self.dst, dtype, [self.dst_block, self.dst_repeat]);
        let a = lanes(Read, self.a, dtype, [self.a_block, self.a_repeat]);
        let b = lanes(Read, self.b, dtype, [self.b_block, self.b_repeat]);
        work(self.op.name(), dtype, self.walk(dtype.bits()), &[dst, a, b])
    }
}

impl VectorScalar {
    fn work(&self) -> VectorWork {
        let kind = if self.op == VectorScalarOp::Axpy { Update } else { Write };
        let to = self.written_type();
        let dst = lanes(kind, self.dst, to, [self.dst_block, self.dst_repeat]);
        let src = lanes(Read, self.src, self.dtype, [self.src_block, self.src_repeat]);
        let walk = self.walk(to.bits().max(self.dtype.bits()));
        let converts_to = self.widen.then_some(to);
        VectorWork { converts_to, ..work(self.op.name(), self.dtype, walk, &[dst, src]) }
    }
}

impl VectorDup {
    fn work(&self) -> VectorWork {
        let dst = lanes(Write, self.dst, self.dtype, [self.dst_block, self.dst_repeat]);
        work("vector_dup", self.dtype.unsigned(), self.walk(self.dtype.bits()), &[dst])
    }
}

impl VectorConvert {
    fn work(&self) -> VectorWork {
        let dst = lanes(Write, self.dst, self.dst_type, [self.dst_block, self.dst_repeat]);
        let src = lanes(Read, self.src, self.src_type, [self.src_block, self.src_repeat]);
        let walk = self.walk(self.dst_type.bits().max(self.src_type.bits()));
        let converts_to = Some(self.dst_type);
        VectorWork { converts_to, ..work("vconv", self.src_type, walk, &[dst, src]) }
    }
}

impl VectorCompare {
    fn work(&self) -> VectorWork {
        let walk = self.walk(self.dtype.bits());
        let dst = packed(Write, self.dst, &walk, 1, walk.lanes / 8);
        let a = lanes(Read, self.a, self.dtype, [self.a_block, self.a_repeat]);
        let b = self.b.map(|b| lanes(Read, b, self.dtype, [self.b_block, self.b_repeat]));
        let name = if self.relation == CompareOp::Eq { "vcmpv_eq" } else { "vcmpv" };
        work(name, self.dtype, walk, &[dst, a]).with(b)
    }
}

impl VectorSelect {
    fn work(&self) -> VectorWork {
        let walk = self.walk(self.dtype.bits());
        let dst = lanes(Write, self.dst, self.dtype, [self.dst_block, self.dst_repeat]);
        let bits = packed(Read, self.bits, &walk, 1, 1);
        let a = lanes(Read, self.a, self.dtype, [self.a_block, self.a_repeat]);
        let b = self.b.map(|b| lanes(Read, b, self.dtype, [self.b_block, self.b_repeat]));
        work("vsel", self.dtype.unsigned(), walk, &[dst, bits, a]).with(b)
    }
}

impl VectorReduce {
    fn work(&self) -> VectorWork {
        let (walk, width) = (self.walk(self.dtype.bits()), self.dtype.bytes_for(1));
        let mut dst = match self.group() {
            Some(group) => packed(Write, self.dst, &walk, self.dtype.bits() / group, width as u32),
            None => {
                let bytes = self.slots().map(|slot| slot.len() as u32).iter().sum();
                let dst = strided(Write, self.dst, Shape::Rows { rows: 1, bytes }, [0, 0]);
                Stream { repeat_step: if self.total { 0 } else { bytes.into() }, ..dst }
            }
        };
        (dst.repeat_step, dst.alignment) = (dst.repeat_step * u64::from(self.dst_repeat), width);
        let src = lanes(Read, self.src, self.dtype, [self.src_block, self.src_repeat]);
        work(self.op.name(), self.dtype, walk, &[dst, src])
    }
}

impl VectorGather {
    fn work(&self) -> VectorWork {
        let walk = self.walk(self.dtype.bits());
        let dst = lanes(Write, self.dst, self.dtype, [1, self.dst_repeat]);
        let offset_bits = 32 * self.dtype.bytes_for(1) / self.item_bytes();
        let offsets = packed(Read, self.offsets, &walk, offset_bits as u32, 4);
        let src = Stream { alignment: self.item_bytes(), ..whole(Read, self.src, self.bytes) };
        let name = if self.blocks { "vgatherb" } else { "vgather" };
        work(name, self.dtype.unsigned(), walk, &[dst, offsets, src])
    }
}

impl VectorSpread {
    fn work(&self) -> VectorWork {
        let walk = Walk::repeated(8, self.repeats, u128::MAX);
        let blocks = Shape::Lanes { bits: 8 * BLOCK_BYTES as u32 };
        let dst = strided(Write, self.dst, blocks, [self.dst_block, self.dst_repeat]);
        let src = packed(Read, self.src, &walk, self.dtype.bits(), 1);
        work("vbrcb", self.dtype.unsigned(), walk, &[dst, src])
    }
}

impl VectorCompress {
    fn work(&self) -> VectorWork {
        let (count, rows) = (u64::from(self.count), u64::from(self.rows));
        let kept = count.saturating_sub(self.phase.into()).div_ceil(self.every.max(1).into());
        let dst = whole(Write, self.dst, self.dtype.bytes_for(kept * rows));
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
        let src = strided(Read, self.src, shape, [self.src_repeat, 0]);
        let repeats = u32::try_from(row_bytes.div_ceil(REPEAT_BYTES) * rows).unwrap_or(u32::MAX);
        let number = self.dst_count.map(|at| Stream { alignment: 8, ..whole(Write, at, 8) });
        work("vreducev2", self.dtype.unsigned(), Walk::counted(1, repeats), &[dst, src])
            .with(self.bits.map(|bits| whole(Read, bits, count.div_ceil(8))))
            .with(number)
    }
}

impl VectorTranspose {
    fn work(&self) -> VectorWork {
        let tile = |rows: u8, cols: u8| Shape::Rows {
            rows: rows.into(),
            bytes: self.dtype.bytes_for(cols.into()) as u32,
        };
        let (written, read) = (tile(self.cols, self.rows), tile(self.rows, self.cols));
        let dst = strided(Write, self.dst, written, [self.dst_block, self.dst_repeat]);
        let src = strided(Read, self.src, read, [self.src_block, self.src_repeat]);
        let walk = Walk::repeated(1, self.repeats, self.rows.min(self.cols).min(1).into());
        work("vnchwconv", self.dtype.unsigned(), walk, &[dst, src])
    }
}

impl VectorSort {
    fn work(&self) -> VectorWork {
        let walk = Walk::counted(SORT_LANES, self.count);
        let dst = packed(Write, self.dst, &walk, 8 * RECORD_BYTES as u32, 1);
        let src = packed(Read, self.src, &walk, self.dtype.bits(), 1);
        let indices = packed(Read, self.indices, &walk, 32, 1);
        work("vbitsort", self.dtype, walk, &[dst, src, indices])
    }
}

impl VectorMerge {
    fn work(&self) -> VectorWork {
        let bytes = u64::from(self.count) * RECORD_BYTES;
        let streams = [whole(Write, self.dst, bytes), whole(Read, self.src, bytes)];
        work("vmrgsort4", self.dtype, Walk::counted(SORT_LANES, self.count), &streams)
    }
}
