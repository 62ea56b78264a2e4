//! Vectors of 64 lanes of 64 bits. The library keeps each in two registers, under a mask of 32-bit
//! lanes. Here the first register holds the lower lanes and stands for the pair.

use tiletime_isa::simd::{
    Arrange, Conversion, LaneBinary, Load, MaskOp, REGISTER_BYTES, Reduce, SimdArg, SimdOp, Store,
};
use tiletime_isa::{Class, DType, Expr, Place};

use crate::hivm::Result;
use crate::hivm::lowerer::Lowerer;

/// The 64-bit lanes of one register.
const LANES: u64 = REGISTER_BYTES / 8;

impl Lowerer<'_> {
    /// Makes two registers one vector.
    pub(in crate::hivm) fn pair(&mut self, [lower, upper]: [Place; 2]) -> Place {
        if let Some(function) = &mut self.function {
            function.upper.insert(lower.var, upper);
        }
        lower
    }

    pub(in crate::hivm) fn halves(&self, register: &Place) -> [Place; 2] {
        let upper = self.function.as_ref().and_then(|function| function.upper.get(&register.var));
        [register.clone(), upper.unwrap_or(register).clone()]
    }

    fn is_mask(&self, register: &Place) -> bool {
        self.out.program().variable(register.var).class == Class::Mask
    }

    /// The part of a vector or mask that goes with one of the two registers.
    fn half(&mut self, register: &Place, half: usize) -> Place {
        if !self.is_mask(register) {
            return self.halves(register)[half].clone();
        }
        let op = SimdOp::Mask([MaskOp::UnpackLow, MaskOp::UnpackHigh][half]);
        self.out.simd(op, DType::U8, [register.into()], None).swap_remove(0)
    }

    /// Both results of interleaving or de-interleaving two registers.
    fn weave(&mut self, op: Arrange, dtype: DType, [a, b]: [Place; 2]) -> [Place; 2] {
        let results = self.out.simd(SimdOp::Arrange(op), dtype, [a.into(), b.into()], None);
        [0, 1].map(|at| results[at].clone())
    }

    /// The results of `op` on each of the two registers.
    fn on_halves(
        &mut self,
        op: SimdOp,
        dtype: DType,
        args: &[SimdArg],
        mask: Option<&Place>,
    ) -> [Vec<Place>; 2] {
        let advance = match op {
            SimdOp::Load(Load::Whole | Load::Unaligned) | SimdOp::Store(_) => REGISTER_BYTES,
            SimdOp::Arrange(Arrange::Ramp) => LANES,
            _ => 0,
        };
        [0, 1].map(|half| {
            let part = |arg: &SimdArg| match arg {
                SimdArg::Scalar(value) if half == 1 && advance > 0 => (value + advance).into(),
                SimdArg::Scalar(_) => arg.clone(),
                SimdArg::Register(register) if op == SimdOp::Arrange(Arrange::Dup) => {
                    register.into()
                }
                SimdArg::Register(register) => self.half(register, half).into(),
            };
            let args: Vec<SimdArg> = args.iter().map(part).collect();
            let mask = mask.map(|mask| self.half(mask, half));
            self.out.simd(op, dtype, args, mask.as_ref())
        })
    }

    pub(super) fn emit_wide(
        &mut self,
        op: SimdOp,
        dtype: DType,
        args: &[SimdArg],
        mask: Option<&Place>,
    ) -> Result<Vec<Place>> {
        use SimdArg::{Register, Scalar};
        use {Arrange::*, SimdOp as Op};
        let first = |results: Vec<Place>| results[0].clone();
        Ok(match (op, args) {
            (Op::Load(Load::Broadcast) | Op::Store(Store::First), _) => {
                self.out.simd(op, dtype, args, mask)
            }
            (Op::Load(Load::Gather), [Scalar(pointer), Register(index)]) => {
                vec![self.gather_wide(pointer, index, mask)]
            }
            (Op::Convert(conversion), [Register(source)]) => {
                vec![self.convert_wide(conversion, dtype, source, mask)?]
            }
            (Op::Reduce(kind), _) => {
                let combine = match kind {
                    Reduce::Max => LaneBinary::Max,
                    Reduce::Min => LaneBinary::Min,
                    _ => LaneBinary::Add,
                };
                let parts = self.on_halves(op, dtype, args, mask).map(first).map(SimdArg::from);
                self.out.simd(Op::Binary(combine), dtype, parts, None)
            }
            (Op::Arrange(Interleave), [Register(a), Register(b)]) => {
                let ([a0, a1], [b0, b1]) = (self.halves(a), self.halves(b));
                let woven =
                    [[a0, b0], [a1, b1]].map(|sources| self.weave(Interleave, dtype, sources));
                woven.map(|halves| self.pair(halves)).into()
            }
            (Op::Arrange(Deinterleave), [Register(a), Register(b)]) => {
                let [[even0, odd0], [even1, odd1]] =
                    [a, b].map(|source| self.weave(Deinterleave, dtype, self.halves(source)));
                [[even0, even1], [odd0, odd1]].map(|halves| self.pair(halves)).into()
            }
            (Op::Compare(_), _) => {
                let parts = self.on_halves(op, dtype, args, mask).map(first).map(SimdArg::from);
                vec![first(self.out.simd(Op::Mask(MaskOp::Deinterleave), DType::U32, parts, None))]
            }
            (
                Op::Load(Load::Whole | Load::Unaligned)
                | Op::Store(Store::Whole | Store::Unaligned)
                | Op::Unary(_)
                | Op::Binary(_)
                | Op::Fma
                | Op::Arrange(Dup | Ramp | Select),
                _,
            ) => {
                let [lower, upper] = self.on_halves(op, dtype, args, mask);
                lower.into_iter().zip(upper).map(|halves| self.pair(halves.into())).collect()
            }
            _ => return Err(self.unsupported(format!("{} on 64-bit lanes", self.subject()))),
        })
    }

    /// Gathers the low and the high words apart.
    fn gather_wide(&mut self, pointer: &Expr, index: &Place, mask: Option<&Place>) -> Place {
        let double = SimdOp::Binary(LaneBinary::Add);
        let words =
            self.out.simd(double, DType::U32, [index.into(), index.into()], mask).swap_remove(0);
        let parts = [0, 4].map(|offset| {
            let args = [(pointer + offset).into(), (&words).into()];
            self.out.simd(SimdOp::Load(Load::Gather), DType::U32, args, mask).swap_remove(0)
        });
        let halves = self.weave(Arrange::Interleave, DType::U32, parts);
        self.pair(halves)
    }

    /// The other side has 32-bit lanes, in one register.
    fn convert_wide(
        &mut self,
        conversion: Conversion,
        from: DType,
        source: &Place,
        mask: Option<&Place>,
    ) -> Result<Place> {
        let op = SimdOp::Convert(Conversion { part: 0, ..conversion });
        let source = match (from.bits(), conversion.to.bits()) {
            (32, 64) => {
                let doubled =
                    self.weave(Arrange::Interleave, DType::U32, [source.clone(), source.clone()]);
                self.pair(doubled)
            }
            (64, 32) => source.clone(),
            _ => {
                return Err(self.unsupported(format!(
                    "a conversion of lanes from {from} to {}",
                    conversion.to
                )));
            }
        };
        let halves = self
            .on_halves(op, from, &[source.into()], mask)
            .map(|mut results| results.swap_remove(0));
        if from.bits() == 32 {
            return Ok(self.pair(halves));
        }
        let [packed, _] = self.weave(Arrange::Deinterleave, DType::U32, halves);
        Ok(packed)
    }
}
