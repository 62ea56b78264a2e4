//! Loads and stores of registers.

use tiletime_isa::instr::BLOCK_BYTES;
use tiletime_isa::simd::{Barrier, Load, MaskOp, SimdArg, SimdOp, Store};
use tiletime_isa::{DType, Expr, Place};

use super::masks::{lane_count, lanes_of, mask_width};
use crate::hivm::Result;
use crate::hivm::buffers::span;
use crate::hivm::fold::{fold, known};
use crate::hivm::lowerer::Lowerer;
use crate::hivm::value::{Value, bytes_of, element_offset, element_pointer, unsigned};
use crate::mlir::{Op, ValueId};

const UNALIGNED: &str = "ave.unaligned_ub_access";

impl<'m> Lowerer<'m> {
    /// The element that the leading memref and indices name, and the operands after them.
    fn address(&self) -> Result<(Expr, &'m [ValueId])> {
        let ([memref], rest) = self.leading()?;
        let tile = self.tile(memref)?;
        let split = rest.split_at_checked(tile.sizes.len());
        let (indices, rest) = split.ok_or_else(|| self.malformed("has too few indices"))?;
        Ok((fold(element_pointer(&tile, &self.indices(indices)?)), rest))
    }

    /// A distribution such as `UNPK_B16`, as its kind and its lanes.
    fn distribution(&self, element: DType) -> Result<(&'m str, DType)> {
        let pattern = self.required("pattern", Op::case)?;
        let sized = pattern
            .split_once("_B")
            .and_then(|(kind, bits)| Some((kind, lanes_of(bits.parse().ok()?)?)));
        Ok(sized.unwrap_or((pattern, unsigned(element))))
    }

    fn unknown_distribution(&self) -> crate::LowerError {
        let pattern = self.op.case("pattern").unwrap_or_default();
        self.unsupported(format!("{} with the pattern {pattern}", self.subject()))
    }

    pub(super) fn vector_load(&mut self) -> Result<()> {
        let ((pointer, _), ([memref], _)) = (self.address()?, self.leading()?);
        let element = self.dtype_of(memref)?;
        let (kind, lanes) = self.distribution(element)?;
        if element == DType::Bool {
            return self.mask_load(pointer, kind);
        }
        let load = match kind {
            "BRC" => Load::Broadcast,
            _ if self.op.has(UNALIGNED) => Load::Unaligned,
            "NORM" => Load::Whole,
            "BLK" => Load::BroadcastBlock,
            "E2B" => Load::ElementToBlock,
            "US" => Load::Upsample,
            "DS" => Load::Downsample,
            "UNPK" => Load::Unpack,
            "UNPK4" => Load::Unpack4,
            "DINTLV" => Load::Deinterleave,
            _ => return Err(self.unknown_distribution()),
        };
        let used = self.lanes_in_view(load, lanes)?;
        let results = self.emit(SimdOp::Load(load), lanes, vec![pointer.into()], used)?;
        self.give_registers(results)
    }

    /// The lanes of a load that lie in its memref, if some may not. What follows a short row may
    /// belong to another pipe at the time, and is never used.
    fn lanes_in_view(&mut self, load: Load, element: DType) -> Result<Option<Place>> {
        let spread = match load {
            Load::Whole | Load::Unaligned => 1,
            Load::Unpack => 2,
            Load::Unpack4 => 4,
            _ => return Ok(None),
        };
        let ([memref], indices) = self.leading()?;
        let tile = self.tile(memref)?;
        let left =
            span(&tile) / element.bytes_for(1) - element_offset(&tile, &self.indices(indices)?);
        let lanes = lanes_of(i64::from(element.bits()) * spread).map_or(DType::U32, mask_width);
        // The upper register of a 64-bit vector may even start beyond its buffer.
        let is_short = known(&left).map_or(element.bits() == 64, |left| left < lane_count(lanes));
        is_short.then(|| self.first_lanes(lanes, &fold(left))).transpose()
    }

    /// In memory a mask has one bit for each lane, and in a register one for each byte.
    fn mask_load(&mut self, pointer: Expr, kind: &str) -> Result<()> {
        if kind != "NORM" {
            return Err(self.unknown_distribution());
        }
        let lanes = self.mask_lanes(self.result()?)?;
        if self.op.has(UNALIGNED) {
            return self.finish(SimdOp::Load(Load::MaskLanes), lanes, vec![pointer.into()], None);
        }
        let spread = lanes.bytes_for(1).ilog2();
        let bits = self.emit(SimdOp::Load(Load::Mask), DType::U8, vec![pointer.into()], None)?;
        let mask = self.repeat_on_mask(MaskOp::UnpackLow, spread, bits[0].clone())?;
        self.give(Value::Register(mask))
    }

    pub(super) fn vector_store(&mut self, name: &str) -> Result<()> {
        let (pointer, rest) = self.address()?;
        let [mask, value] = self.exactly(rest)?;
        let (element, register) = (self.dtype_of(value)?, self.register(value)?);
        let is_unaligned = name != "masked_store" || self.op.has(UNALIGNED);
        let (kind, lanes) = match name {
            "masked_store" => self.distribution(element)?,
            _ => ("NORM", unsigned(element)),
        };
        if element == DType::Bool {
            let lanes = self.mask_lanes(value)?;
            if is_unaligned {
                let args = vec![pointer.into(), register.into()];
                return self.finish(SimdOp::Store(Store::MaskLanes), lanes, args, None);
            }
            let spread = lanes.bytes_for(1).ilog2();
            let bits = self.repeat_on_mask(MaskOp::PackLow, spread, register)?;
            return self.finish(
                SimdOp::Store(Store::Mask),
                DType::U8,
                vec![pointer.into(), bits.into()],
                None,
            );
        }
        let args = vec![pointer.into(), register.into()];
        let store = match kind {
            "ONEPT" => Store::First,
            _ if is_unaligned => return self.unaligned_store(unsigned(element), args, mask),
            "NORM" => Store::Whole,
            "PK" => Store::Pack,
            "PK4" => Store::Pack4,
            _ => return Err(self.unknown_distribution()),
        };
        self.finish(SimdOp::Store(store), lanes, args, Some(mask))
    }

    /// The instruction takes a number of elements, which the compiler reads off the mask's maker.
    fn unaligned_store(&mut self, lanes: DType, args: Vec<SimdArg>, mask: ValueId) -> Result<()> {
        let mask = self.register(mask)?;
        let count =
            self.function.as_ref().and_then(|function| function.counts.get(&mask.var).cloned());
        let mask = count.map_or(Ok(mask), |count| self.first_lanes(mask_width(lanes), &count))?;
        self.emit(SimdOp::Store(Store::Unaligned), lanes, args, Some(mask)).map(drop)
    }

    pub(super) fn indexed_access(&mut self, name: &str) -> Result<()> {
        let ((pointer, rest), ([memref], _)) = (self.address()?, self.leading()?);
        let tile = self.tile(memref)?;
        if name != "store_with_stride"
            && rest.first().is_some_and(|&index| self.dtype_of(index) == Ok(DType::I64))
        {
            return Err(self.unsupported(format!("{} with 64-bit indices", self.subject())));
        }
        let (op, others, mask) = match (name, rest) {
            ("vgather", &[index, mask]) => {
                (SimdOp::Load(Load::Gather), self.registers(&[index])?, mask)
            }
            ("vscatter", &[index, mask, value]) => {
                (SimdOp::Store(Store::Scatter), self.registers(&[value, index])?, mask)
            }
            ("store_with_stride", &[stride, mask, value]) => {
                let blocks = fold(bytes_of(&tile, self.index(stride)?) / BLOCK_BYTES);
                (
                    SimdOp::Store(Store::Strided),
                    vec![self.register(value)?.into(), blocks.into()],
                    mask,
                )
            }
            _ => return Err(self.malformed("has the wrong number of operands")),
        };
        self.finish(op, unsigned(tile.dtype), [vec![pointer.into()], others].concat(), Some(mask))
    }

    pub(super) fn memory_barrier(&mut self) -> Result<()> {
        let order = match known(&self.index(self.operands::<1>()?[0])?) {
            Some(1) => Barrier::StoreLoad,
            Some(2) => Barrier::LoadStore,
            Some(3) => Barrier::StoreStore,
            // The others order the function's scalar accesses too.
            _ => Barrier::All,
        };
        self.finish(SimdOp::Barrier(order), DType::U8, Vec::new(), None)
    }
}
