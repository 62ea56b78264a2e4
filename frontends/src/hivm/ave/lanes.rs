//! Arithmetic, comparisons, reductions and rearrangements of lanes.

use tiletime_isa::simd::{Arrange, LaneBinary, LaneUnary, MaskOp, Reduce, SimdArg, SimdOp, Wide};
use tiletime_isa::{CompareOp, DType, Expr, Place};

use crate::hivm::Result;
use crate::hivm::fold::known;
use crate::hivm::lowerer::Lowerer;
use crate::hivm::value::{Value, unsigned};
use crate::mlir::{Op, ValueId};

/// The operation of an op whose operands are its sources and then a mask.
fn plain(name: &str) -> Option<SimdOp> {
    use {LaneBinary::*, LaneUnary::*};
    Some(match name {
        "vabs" => SimdOp::Unary(Abs),
        "vneg" => SimdOp::Unary(Neg),
        "vnot" => SimdOp::Unary(Not),
        "vexp" => SimdOp::Unary(Exp),
        "vsqrt" => SimdOp::Unary(Sqrt),
        "vln" => SimdOp::Unary(Ln),
        "vrelu" => SimdOp::Unary(Relu),
        "vadd" | "vadds" => SimdOp::Binary(Add),
        "vsub" => SimdOp::Binary(Sub),
        "vmul" | "vmuls" => SimdOp::Binary(Mul),
        "vdiv" | "vdivf" | "vdivfhp" => SimdOp::Binary(Div),
        "vmax" | "vmaxs" | "vsmax" | "vsmaxs" | "vumax" | "vumaxs" => SimdOp::Binary(Max),
        "vmin" | "vmins" | "vsmin" | "vsmins" | "vumin" | "vumins" => SimdOp::Binary(Min),
        "vand" => SimdOp::Binary(And),
        "vor" => SimdOp::Binary(Or),
        "vxor" => SimdOp::Binary(Xor),
        "vabs_diff" => SimdOp::Binary(AbsDiff),
        "vexpdif" => SimdOp::Binary(ExpDiff),
        "vprelu" | "vlrelus" => SimdOp::Binary(Prelu),
        "mull" => SimdOp::Wide(Wide::Mul),
        _ => return None,
    })
}

impl Lowerer<'_> {
    pub(super) fn lane_op(&mut self, name: &str) -> Result<()> {
        let ([first], _) = self.leading()?;
        let is_unsigned = name.starts_with("vum")
            || name == "vmodui"
            || self.op.case("cast") == Some("cast_unsigned");
        let signed = self.dtype_of(first)?;
        let dtype = if is_unsigned && signed.is_integer() { unsigned(signed) } else { signed };
        if let Some(op) = plain(name) {
            return self.masked_op(op, dtype);
        }
        match name {
            "vcmp" | "vcmps" => self.compare(dtype),
            "vshl" | "vshls" | "vshr" | "vshrs" => self.shift(name, dtype),
            "vsel" => self.select_lanes(),
            "broadcast" | "scalar_broadcast" | "vector_broadcast" => self.broadcast(),
            "reduction" => self.reduction(dtype),
            "vmula" => {
                let [sum, a, b, mask] = self.operands()?;
                let args = self.registers(&[a, b, sum])?;
                self.finish(SimdOp::Fma, dtype, args, Some(mask))
            }
            "vrsqrt" => self.reciprocal_root(dtype),
            "vmod" | "vmodui" => self.remainder(dtype),
            "vci" => {
                let orders = [("INCREASE", Arrange::Ramp), ("DECREASE", Arrange::RampDown)];
                let op = SimdOp::Arrange(self.choice("increase_p", &orders, None)?);
                self.finish(op, dtype, vec![self.scalar(first)?.into()], None)
            }
            _ => self.rearrange(name, dtype),
        }
    }

    /// A register, or a scalar in the type of the lanes.
    fn lanes_or_scalar(&mut self, id: ValueId, dtype: DType) -> Result<SimdArg> {
        match self.value(id)? {
            Value::Scalar(value) if dtype != DType::Bool => Ok(value.clone().cast(dtype).into()),
            // A scalar that a reduction left in a register is that register's first lane.
            Value::Register(register) if matches!(self.ty(id), crate::mlir::Type::Scalar(_)) => {
                let args = vec![register.into()];
                Ok(self
                    .emit(SimdOp::Arrange(Arrange::Dup), dtype, args, None)?
                    .swap_remove(0)
                    .into())
            }
            _ => self.register(id).map(SimdArg::from),
        }
    }

    /// Lowers an op whose operands are one or two sources and then a mask.
    pub(super) fn masked_op(&mut self, op: SimdOp, dtype: DType) -> Result<()> {
        let (args, mask) = match (op, &self.op.operands[..]) {
            (SimdOp::Binary(_) | SimdOp::Compare(_), &[a, b, mask]) => {
                (vec![self.register(a)?.into(), self.lanes_or_scalar(b, dtype)?], mask)
            }
            (_, [sources @ .., mask]) if sources.len() == op.signature().args.len() => {
                (self.registers(sources)?, *mask)
            }
            _ => return Err(self.malformed("has the wrong number of operands")),
        };
        self.finish(op, dtype, args, Some(mask))
    }

    fn compare(&mut self, dtype: DType) -> Result<()> {
        let name = self.required("cmp", Op::case)?.to_lowercase();
        let (relation, dtype) = match name.strip_prefix('u') {
            Some(relation) if dtype.is_integer() => (relation, unsigned(dtype)),
            _ => (&*name, dtype),
        };
        let relation = <CompareOp as tiletime_isa::Named>::from_name(relation);
        let relation = relation
            .ok_or_else(|| self.unsupported(format!("the comparison `{name}` of {dtype}")))?;
        self.masked_op(SimdOp::Compare(relation), dtype)
    }

    fn shift(&mut self, name: &str, dtype: DType) -> Result<()> {
        let [value, count, mask, is_signed] = self.operands()?;
        let dtype =
            if known(&self.scalar(is_signed)?) == Some(1) { dtype } else { unsigned(dtype) };
        let op = if name.starts_with("vshl") { LaneBinary::Shl } else { LaneBinary::Shr };
        let args = vec![self.register(value)?.into(), self.lanes_or_scalar(count, dtype)?];
        self.finish(SimdOp::Binary(op), dtype, args, Some(mask))
    }

    fn select_lanes(&mut self) -> Result<()> {
        let [condition, then, otherwise] = self.operands()?;
        let args = self.registers(&[then, otherwise, condition])?;
        match self.dtype_of(then)? {
            DType::Bool => self.finish(SimdOp::Mask(MaskOp::Select), DType::U8, args, None),
            dtype => self.finish(SimdOp::Arrange(Arrange::Select), dtype, args, None),
        }
    }

    fn broadcast(&mut self) -> Result<()> {
        let (([source], mask), dtype) = (self.leading()?, self.dtype_of(self.result()?)?);
        let arg = match self.value(source)? {
            Value::Scalar(value) if dtype != DType::Bool => value.clone().cast(dtype).into(),
            Value::Scalar(_) => {
                return self.register(source).and_then(|mask| self.give(Value::Register(mask)));
            }
            _ => self.register(source)?.into(),
        };
        let op = if self.op.int("low") == Some(0) { Arrange::DupLast } else { Arrange::Dup };
        self.finish(SimdOp::Arrange(op), dtype, vec![arg], mask.first().copied())
    }

    fn reduction(&mut self, dtype: DType) -> Result<()> {
        let kinds = [
            ("add", (Reduce::Sum, dtype)),
            ("max", (Reduce::Max, dtype)),
            ("min", (Reduce::Min, dtype)),
            ("umax", (Reduce::Max, unsigned(dtype))),
            ("umin", (Reduce::Min, unsigned(dtype))),
        ];
        let (op, dtype) = self.choice("kind", &kinds, None)?;
        self.masked_op(SimdOp::Reduce(op), dtype)
    }

    fn step(&mut self, op: SimdOp, dtype: DType, args: &[&Place], mask: &Place) -> Result<Place> {
        let args = args.iter().map(|&register| register.into()).collect();
        Ok(self.emit(op, dtype, args, Some(mask.clone()))?.swap_remove(0))
    }

    fn reciprocal_root(&mut self, dtype: DType) -> Result<()> {
        let [value, mask] = self.operands()?;
        let (value, mask) = (self.register(value)?, self.register(mask)?);
        let one = self.register_of(&Value::Scalar(Expr::from(1).cast(dtype)))?;
        let root = self.step(SimdOp::Unary(LaneUnary::Sqrt), dtype, &[&value], &mask)?;
        let result = self.step(SimdOp::Binary(LaneBinary::Div), dtype, &[&one, &root], &mask)?;
        self.give(Value::Register(result))
    }

    fn remainder(&mut self, dtype: DType) -> Result<()> {
        use LaneBinary::{Div, Mul, Sub};
        if !dtype.is_integer() {
            return Err(self.unsupported(format!("{} on lanes of {dtype}", self.subject())));
        }
        let [a, b, mask] = self.operands()?;
        let (a, b, mask) = (self.register(a)?, self.register(b)?, self.register(mask)?);
        let quotient = self.step(SimdOp::Binary(Div), dtype, &[&a, &b], &mask)?;
        let whole = self.step(SimdOp::Binary(Mul), dtype, &[&quotient, &b], &mask)?;
        let rest = self.step(SimdOp::Binary(Sub), dtype, &[&a, &whole], &mask)?;
        self.give(Value::Register(rest))
    }

    fn rearrange(&mut self, name: &str, dtype: DType) -> Result<()> {
        let op = match (name, self.op.has("part")) {
            ("vintlv", _) => Arrange::Interleave,
            ("vdintlv", _) => Arrange::Deinterleave,
            ("vpack", false) => Arrange::PackLow,
            ("vpack", true) => Arrange::PackHigh,
            ("vunpack", false) => Arrange::UnpackLow,
            ("vunpack", true) => Arrange::UnpackHigh,
            _ => return Err(self.unknown()),
        };
        let (op, args) = (SimdOp::Arrange(op), self.registers(&self.op.operands)?);
        if args.len() != op.signature().args.len() {
            return Err(self.malformed("has the wrong number of operands"));
        }
        self.finish(op, if dtype.is_float() { unsigned(dtype) } else { dtype }, args, None)
    }
}
