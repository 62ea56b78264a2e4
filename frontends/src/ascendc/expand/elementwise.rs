//! Arithmetic, comparisons and conversions.

use tiletime_isa::instr::{Opcode, VectorBinaryOp, VectorScalarOp, VectorUnaryOp};
use tiletime_isa::num::Overflow;
use tiletime_isa::simd::{
    Arrange, Conversion, LaneBinary, LaneUnary, Load, SimdArg, SimdOp, Store,
};
use tiletime_isa::{Action, CompareOp, DType, Expr, Place, Rounding};

use super::{Expansion, Lowered, binary, lanes, simplify};
use crate::ascendc::arithmetic::from_bits;

impl Expansion<'_, '_, '_> {
    pub(super) fn elementwise(&mut self, dtype: DType) -> Lowered<()> {
        let scalar = SimdArg::from(simplify(from_bits(
            self.get("value"),
            self.lowerer.scalar_type(&self.get("dtype"))?,
        )));
        let other = |it: &mut Self| {
            if it.get("b").as_int() == Some(0) { Ok(scalar.clone()) } else { it.load("b", dtype) }
        };
        let bits = |it: &Self, name| SimdArg::from(it.get(name) + &it.turn * (lanes(dtype) / 8));
        let result = match self.opcode {
            Opcode::VectorUnary => self.unary(dtype)?,
            Opcode::VectorBinary => self.binary(dtype)?,
            Opcode::VectorScalar => self.scalar(dtype, scalar)?,
            Opcode::VectorDup => self.op(SimdOp::Arrange(Arrange::Dup), dtype, [scalar])?,
            Opcode::VectorCompare => {
                let (relation, sides) = (
                    self.lowerer.choice(&self.get("relation"), "a relation")?,
                    [self.load("a", dtype)?, other(self)?],
                );
                let holds = self.op(SimdOp::Compare(relation), dtype, sides)?;
                return self
                    .op(SimdOp::Store(Store::MaskLanes), dtype, [bits(self, "dst"), holds.into()])
                    .map(drop);
            }
            Opcode::VectorSelect => {
                let (a, b) = (self.load("a", dtype)?, other(self)?);
                let b = if b == scalar {
                    self.op(SimdOp::Arrange(Arrange::Dup), dtype, [b])?.into()
                } else {
                    b
                };
                let chosen = self.op(SimdOp::Load(Load::MaskLanes), dtype, [bits(self, "bits")])?;
                self.op(SimdOp::Arrange(Arrange::Select), dtype, [a, b, chosen.into()])?
            }
            _ => self.gather(dtype)?,
        };
        self.store(dtype, result)
    }

    fn unary(&mut self, dtype: DType) -> Lowered<Place> {
        let (op, mut value) =
            (self.lowerer.choice(&self.get("op"), "an operation")?, self.load("src", dtype)?);
        let direct = match op {
            VectorUnaryOp::Abs => LaneUnary::Abs,
            VectorUnaryOp::Relu => LaneUnary::Relu,
            VectorUnaryOp::Not => LaneUnary::Not,
            VectorUnaryOp::Exp => LaneUnary::Exp,
            VectorUnaryOp::Ln => LaneUnary::Ln,
            VectorUnaryOp::Sqrt => LaneUnary::Sqrt,
            VectorUnaryOp::Copy => return self.op(SimdOp::Arrange(Arrange::Move), dtype, [value]),
            VectorUnaryOp::Rsqrt | VectorUnaryOp::Rec => {
                if op == VectorUnaryOp::Rsqrt {
                    value = self.op(SimdOp::Unary(LaneUnary::Sqrt), dtype, [value])?.into();
                }
                let one = self.op(
                    SimdOp::Arrange(Arrange::Dup),
                    dtype,
                    [Expr::from(1).cast(dtype).into()],
                )?;
                return self.op(binary(LaneBinary::Div), dtype, [one.into(), value]);
            }
        };
        self.op(SimdOp::Unary(direct), dtype, [value])
    }

    fn binary(&mut self, dtype: DType) -> Lowered<Place> {
        use VectorBinaryOp::*;
        let (op, a, b) = (
            self.lowerer.choice(&self.get("op"), "an operation")?,
            self.load("a", dtype)?,
            self.load("b", dtype)?,
        );
        let (simd, args) = match op {
            Add | AddRelu => (binary(LaneBinary::Add), vec![a, b]),
            Sub | SubRelu => (binary(LaneBinary::Sub), vec![a, b]),
            Mul => (binary(LaneBinary::Mul), vec![a, b]),
            Div => (binary(LaneBinary::Div), vec![a, b]),
            Max => (binary(LaneBinary::Max), vec![a, b]),
            Min => (binary(LaneBinary::Min), vec![a, b]),
            And => (binary(LaneBinary::And), vec![a, b]),
            Or => (binary(LaneBinary::Or), vec![a, b]),
            Mla => (SimdOp::Fma, vec![a, b, self.load("dst", dtype)?]),
            Madd | MaddRelu => (SimdOp::Fma, vec![a, self.load("dst", dtype)?, b]),
        };
        let result = self.op(simd, dtype, args)?;
        match op {
            AddRelu | SubRelu | MaddRelu => {
                self.op(SimdOp::Unary(LaneUnary::Relu), dtype, [result.into()])
            }
            _ => Ok(result),
        }
    }

    fn scalar(&mut self, dtype: DType, scalar: SimdArg) -> Lowered<Place> {
        let value = self.load("src", dtype)?;
        let op = match self.lowerer.choice(&self.get("op"), "an operation")? {
            VectorScalarOp::Add => LaneBinary::Add,
            VectorScalarOp::Mul => LaneBinary::Mul,
            VectorScalarOp::Max => LaneBinary::Max,
            VectorScalarOp::Min => LaneBinary::Min,
            VectorScalarOp::Shl => LaneBinary::Shl,
            VectorScalarOp::Shr => LaneBinary::Shr,
            VectorScalarOp::LeakyRelu => LaneBinary::Prelu,
            VectorScalarOp::Axpy => {
                let old = self.load("dst", dtype)?;
                return self.op(SimdOp::Fma, dtype, [value, scalar, old]);
            }
        };
        self.op(binary(op), dtype, [value, scalar])
    }

    /// `Axpy` from half into float.
    pub(super) fn widening_axpy(&mut self) -> Lowered<()> {
        let scalar = simplify(from_bits(self.get("value"), DType::F16).cast(DType::F32));
        let (to, rounding, overflow) = (DType::F32, Rounding::NearestEven, Overflow::Ieee);
        let widen = SimdOp::Convert(Conversion { to, rounding, overflow, part: 0 });
        self.each_repeat(to, |it| {
            let narrow = it.op(SimdOp::Load(Load::Unpack), DType::F16, [it.at("src").into()])?;
            let (value, old) = (it.op(widen, DType::F16, [narrow.into()])?, it.load("dst", to)?);
            let sum = it.op(SimdOp::Fma, to, [value.into(), scalar.clone().into(), old])?;
            it.store(to, sum)
        })
    }

    /// Refuses a conversion whose narrower side has a block stride, if a run reaches one.
    pub(super) fn check_conversion(&mut self) -> Lowered<()> {
        let to: DType = self.lowerer.choice(&self.get("dst_type"), "a type")?;
        let from: DType = self.lowerer.choice(&self.get("src_type"), "a type")?;
        let stride = self.get(if to.bits() > from.bits() { "src_block" } else { "dst_block" });
        if to.bits() != from.bits() && stride.as_int() != Some(1) {
            let what = "`Cast` with a block stride on its narrower side, on this chip,";
            let is_strided = stride.compare(CompareOp::Ne, 1);
            self.lowerer.out.when(is_strided, |out| out.push(Action::Refuse(what.into())));
        }
        Ok(())
    }

    /// The narrower type is spread out as it is loaded, or packed as it is stored.
    pub(super) fn convert(&mut self) -> Lowered<()> {
        let to: DType = self.lowerer.choice(&self.get("dst_type"), "a type")?;
        let from: DType = self.lowerer.choice(&self.get("src_type"), "a type")?;
        let rounding = self.lowerer.choice(&self.get("rounding"), "a rounding")?;
        let op = |wraps: bool| {
            let overflow = if to.is_float() || wraps { Overflow::Ieee } else { Overflow::Saturate };
            let conversion = SimdOp::Convert(Conversion { to, rounding, overflow, part: 0 });
            if to == from { SimdOp::Round(rounding) } else { conversion }
        };
        let wraps = if to.is_float() { 0.into() } else { self.get("wrap") };
        self.either(wraps, |it, wraps| it.convert_by(op(wraps), to, from))
    }

    fn convert_by(&mut self, op: SimdOp, to: DType, from: DType) -> Lowered<()> {
        let wide = if to.bits() > from.bits() { to } else { from };
        self.each_repeat(wide, |it| {
            let value = match to.bits() / from.bits() {
                0 | 1 => it.load("src", from)?,
                2 => it.op(SimdOp::Load(Load::Unpack), from, [it.at("src").into()])?.into(),
                _ => it.op(SimdOp::Load(Load::Unpack4), DType::U8, [it.at("src").into()])?.into(),
            };
            let result = it.op(op, from, [value])?;
            match from.bits() / to.bits() {
                0 | 1 => it.store(to, result),
                2 => it
                    .op(SimdOp::Store(Store::Pack), from, [it.at("dst").into(), result.into()])
                    .map(drop),
                _ => it
                    .op(
                        SimdOp::Store(Store::Pack4),
                        DType::U32,
                        [it.at("dst").into(), result.into()],
                    )
                    .map(drop),
            }
        })
    }
}
