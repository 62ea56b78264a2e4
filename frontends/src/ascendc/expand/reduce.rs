//! Reductions.

use tiletime_isa::instr::ReduceOrder;
use tiletime_isa::simd::{Arrange, LaneBinary, Reduce, SimdOp, Store};
use tiletime_isa::{BinaryOp, CompareOp, DType, Expr, Place, UnaryOp};

use super::{Expansion, Lowered, binary, lanes};

impl Expansion<'_, '_, '_> {
    pub(super) fn reduce(&mut self) -> Lowered<()> {
        let (dtype, op) =
            (self.dtype()?, self.lowerer.choice::<Reduce>(&self.get("op"), "a reduction")?);
        let order: ReduceOrder = self.lowerer.choice(&self.get("order"), "an order of results")?;
        if self.get("total").as_int() != Some(0) {
            return self.reduce_all(dtype, op, order == ReduceOrder::ValueIndex);
        }
        let size = dtype.bytes_for(1) as i64;
        let results = match (op, order) {
            (Reduce::PairSum, _) => lanes(dtype) / 2,
            (Reduce::BlockSum | Reduce::BlockMax | Reduce::BlockMin, _) => 8,
            (_, ReduceOrder::Value) => 1,
            (_, ReduceOrder::Index) => 4 / size,
            (_, ReduceOrder::ValueIndex | ReduceOrder::IndexValue) => 2,
        };
        self.each_repeat(dtype, |it| {
            let value = it.load("src", dtype)?;
            let mut folded = it.op(SimdOp::Reduce(op), dtype, [value])?;
            if matches!(order, ReduceOrder::Index | ReduceOrder::IndexValue) {
                folded = it.index_first(dtype, folded, order == ReduceOrder::IndexValue)?;
            }
            // A block or pair with no lane enabled has no result.
            let enabled = it.get("count").select(
                (it.get("count") - &it.turn * lanes(dtype)).binary(BinaryOp::Min, lanes(dtype)),
                it.last_lane(dtype),
            );
            let group = if results > 2 { lanes(dtype) / results } else { 0 };
            it.mask = None;
            it.mask = Some(it.first(
                dtype,
                if group > 0 { (enabled + (group - 1)) / group } else { results.into() },
            )?);
            let at = it.get("dst") + &it.turn * it.get("dst_repeat") * (results * size);
            it.op(SimdOp::Store(Store::Unaligned), dtype, [at.into(), folded.into()]).map(drop)
        })
    }

    /// A fold leaves its value in lane 0, its index in lane 1, and zeros after them.
    fn index_first(&mut self, dtype: DType, folded: Place, keeps_value: bool) -> Lowered<Place> {
        let (unsigned, join) =
            (dtype.unsigned(), if keeps_value { LaneBinary::Xor } else { LaneBinary::Add });
        let number = |value: i64| Expr::from(value).cast(unsigned).into();
        self.mask = None;
        let lane = self.op(SimdOp::Arrange(Arrange::Ramp), unsigned, [number(0)])?;
        let from = self.op(binary(join), unsigned, [lane.into(), number(1)])?;
        self.op(SimdOp::Arrange(Arrange::Permute), unsigned, [folded.into(), from.into()])
    }

    /// One past the last lane of the instruction's mask.
    fn last_lane(&self, dtype: DType) -> Expr {
        let (low, high) =
            (self.get("mask"), if lanes(dtype) > 64 { self.get("mask_high") } else { 0.into() });
        let end = |word: Expr, last: i64| Expr::from(last) - word.unary(UnaryOp::Clz);
        high.clone().select(end(high, 128), end(low, 64))
    }

    /// Each lane gathers its own result, and one last fold joins them.
    fn reduce_all(&mut self, dtype: DType, op: Reduce, with_index: bool) -> Lowered<()> {
        let (join, start) = match op {
            Reduce::Max => (LaneBinary::Max, f32::NEG_INFINITY),
            Reduce::Min => (LaneBinary::Min, f32::INFINITY),
            _ => (LaneBinary::Add, 0.0),
        };
        let total =
            self.op(SimdOp::Arrange(Arrange::Dup), dtype, [Expr::from(start).cast(dtype).into()])?;
        self.each_repeat(dtype, |it| {
            let value = it.load("src", dtype)?;
            it.update(&total, binary(join), dtype, [(&total).into(), value]);
            Ok(())
        })?;
        let total = self.op(SimdOp::Reduce(op), dtype, [total.into()])?;
        self.op(SimdOp::Store(Store::First), dtype, [self.get("dst").into(), (&total).into()])?;
        if !with_index {
            return Ok(());
        }
        let (unsigned, best) =
            (dtype.unsigned(), self.op(SimdOp::Arrange(Arrange::Dup), dtype, [total.into()])?);
        let index = self.op(
            SimdOp::Arrange(Arrange::Dup),
            unsigned,
            [Expr::from(-1).cast(unsigned).into()],
        )?;
        self.each_repeat(dtype, |it| {
            let value = it.load("src", dtype)?;
            let own = it.op(
                SimdOp::Arrange(Arrange::Ramp),
                unsigned,
                [(&it.turn * lanes(dtype)).cast(unsigned).into()],
            )?;
            it.mask =
                Some(it.op(SimdOp::Compare(CompareOp::Eq), dtype, [value, (&best).into()])?);
            it.update(&index, binary(LaneBinary::Min), unsigned, [(&index).into(), own.into()]);
            Ok(())
        })?;
        let index = self.op(SimdOp::Reduce(Reduce::Min), unsigned, [index.into()])?;
        self.op(SimdOp::Store(Store::First), unsigned, [(self.get("dst") + 4).into(), index.into()])
            .map(drop)
    }
}
