//! Gathers, broadcasts, compressions and transposes.

use tiletime_isa::simd::{Arrange, LaneBinary, Load, MaskOp, SimdArg, SimdOp, Store};
use tiletime_isa::{BinaryOp, Class, CompareOp, DType, Expr, Place, UnaryOp};

use super::{Expansion, Lowered, binary, lanes, simplify};

impl Expansion<'_, '_, '_> {
    pub(super) fn gather(&mut self, dtype: DType) -> Lowered<Place> {
        let offsets = |it: &mut Self, op, step: i64, start: i64| {
            it.op(
                SimdOp::Load(op),
                DType::U32,
                [(it.get("offsets") + &it.turn * step + start).into()],
            )
        };
        if self.get("blocks").as_int() != Some(0) {
            let mask = self.mask.take();
            self.mask = Some(self.first(DType::U32, 8)?);
            let offsets = offsets(self, Load::Whole, 32, 0)?;
            self.mask = mask;
            return self.op(
                SimdOp::Load(Load::GatherBlocks),
                dtype,
                [self.get("src").into(), offsets.into()],
            );
        }
        let (mask, size) = (self.mask.take(), dtype.bytes_for(1));
        let mut parts = Vec::new();
        for part in 0..4 / size.clamp(2, 4) as i64 {
            let bytes = offsets(self, Load::Whole, lanes(dtype) * 4, part * 256)?;
            parts.push(
                self.op(
                    binary(LaneBinary::Shr),
                    DType::U32,
                    [bytes.into(), Expr::from(size.ilog2()).cast(DType::U32).into()],
                )?
                .into(),
            );
        }
        let indices = match size {
            4 => parts.remove(0),
            2 => self.op(SimdOp::Arrange(Arrange::Deinterleave), DType::U16, parts)?.into(),
            _ => return Err(self.lowerer.unsupported(format!("`Gather` of {dtype}"))),
        };
        self.mask = mask;
        self.op(SimdOp::Load(Load::Gather), dtype, [self.get("src").into(), indices])
    }

    pub(super) fn spread(&mut self) -> Lowered<()> {
        let dtype = self.dtype()?;
        self.turns(self.get("repeats"), |it| {
            let at = it.get("src") + &it.turn * dtype.bytes_for(8);
            let blocks = it.op(SimdOp::Load(Load::ElementToBlock), dtype, [at.into()])?;
            it.store(dtype, blocks)
        })
    }

    pub(super) fn compress(&mut self) -> Lowered<()> {
        let (dtype, count, every) = (self.dtype()?, self.get("count"), self.get("every"));
        let (width, size) = (lanes(dtype), dtype.bytes_for(1));
        let number = |value: Expr| SimdArg::from(simplify(value.cast(dtype)));
        let kept = self.lowerer.out.variable("kept", Class::Scalar(DType::I64), None);
        self.lowerer.out.assign(kept, 0);
        self.turns(self.get("rows"), |it| {
            let row = it.at("src");
            it.turns((&count + (width - 1)) / width, |it| {
                let left = (&count - &it.turn * width).binary(BinaryOp::Min, width);
                it.mask = Some(it.first(dtype, &left)?);
                let at = &row + &it.turn * it.get("src_block") * 256;
                let values = it.op(
                    SimdOp::Load(Load::Strided),
                    dtype,
                    [at.into(), it.get("src_block").into()],
                )?;
                let (chosen, more) = if it.get("bits").as_int() == Some(0) {
                    let lane = it.op(SimdOp::Arrange(Arrange::Ramp), dtype, [number(0.into())])?;
                    let phase =
                        it.op(binary(LaneBinary::And), dtype, [lane.into(), number(&every - 1)])?;
                    let chosen = it.op(
                        SimdOp::Compare(CompareOp::Eq),
                        dtype,
                        [phase.into(), number(it.get("phase"))],
                    )?;
                    (chosen, (&left - it.get("phase") + &every - 1) / &every)
                } else {
                    let bits = it.get("bits") + &it.turn * (width / 8);
                    let word = |at: i64| {
                        let used = (&left - at * 32).binary(BinaryOp::Min, 32);
                        let word =
                            Expr::load(DType::U32, &bits + at * 4, tiletime_isa::Caching::Cached)
                                .cast(DType::I64);
                        let ones = word
                            .binary(BinaryOp::Shl, Expr::from(64) - &used)
                            .unary(UnaryOp::Popcount);
                        used.compare(CompareOp::Gt, 0).select(ones, 0)
                    };
                    let all = it.op(SimdOp::Load(Load::MaskLanes), dtype, [bits.clone().into()])?;
                    (
                        it.op(SimdOp::Mask(MaskOp::Move), dtype, [all.into()])?,
                        (0..width / 32).fold(0.into(), |sum: Expr, at| sum + word(at)),
                    )
                };
                it.mask = Some(chosen);
                let (packed, more) = (
                    it.op(SimdOp::Arrange(Arrange::Squeeze), dtype, [values.into()])?,
                    it.lowerer.out.bind("more", more),
                );
                it.mask = Some(it.first(dtype, &more)?);
                let at = it.get("dst") + Expr::read(DType::I64, kept) * size;
                it.op(SimdOp::Store(Store::Unaligned), dtype, [at.into(), packed.into()])?;
                it.lowerer.out.assign(kept, Expr::read(DType::I64, kept) + more);
                Ok(())
            })
        })
    }

    /// Gathers each column of the source, and stores it as a row.
    pub(super) fn transpose(&mut self) -> Lowered<()> {
        let dtype = self.dtype()?;
        let lane =
            self.op(SimdOp::Arrange(Arrange::Ramp), dtype, [Expr::from(0).cast(dtype).into()])?;
        let pitch = simplify((self.get("src_block") * (lanes(dtype) / 8)).cast(dtype));
        let column = self.op(binary(LaneBinary::Mul), dtype, [lane.into(), pitch.into()])?;
        let rows = self.first(dtype, self.get("rows"))?;
        self.turns(self.get("repeats"), |it| {
            let (src, dst) = (it.at("src"), it.at("dst"));
            it.turns(it.get("cols"), |it| {
                it.mask = Some(rows);
                let indices = it.op(
                    binary(LaneBinary::Add),
                    dtype,
                    [column.into(), it.turn.clone().cast(dtype).into()],
                )?;
                let row = it.op(SimdOp::Load(Load::Gather), dtype, [src.into(), indices.into()])?;
                it.op(
                    SimdOp::Store(Store::Whole),
                    dtype,
                    [(dst + &it.turn * it.get("dst_block") * 32).into(), row.into()],
                )
                .map(drop)
            })
        })
    }
}
