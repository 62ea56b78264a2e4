//! Vector instructions on a chip that has only SIMD functions.
//!
//! On the 950 each call of the basic API is a function that loads, computes and stores one register
//! in each turn. The headers issue the 910B's instructions on either chip, and here each becomes such
//! a function. These are our own, and not modelled on the vendor's.

mod elementwise;
mod movement;
mod reduce;

use tiletime_isa::instr::Opcode;
use tiletime_isa::simd::{Arrange, LaneBinary, Load, MaskOp, SimdArg, SimdOp, SimdStmt, Store};
use tiletime_isa::{
    Action, BinaryOp, Class, CompareOp, DType, Expr, Place, UnaryOp, VectorFunction, VectorKind,
};

use super::arithmetic::simplify;
use super::lowerer::{Lowered, Lowerer};

/// One instruction that is being expanded.
struct Expansion<'l, 'a, 'p> {
    lowerer: &'l mut Lowerer<'a, 'p>,
    opcode: Opcode,
    operands: &'l [Expr],
    /// The number of the turn, and the mask of its lanes.
    turn: Expr,
    mask: Option<Place>,
}

impl Lowerer<'_, '_> {
    pub(super) fn expand(&mut self, opcode: Opcode, operands: &[Expr]) -> Lowered<()> {
        if opcode == Opcode::VectorConvert {
            Expansion::new(self, opcode, operands).check_conversion()?;
        }
        let (body, ()) = self.nested(|lowerer| {
            let mut it = Expansion::new(lowerer, opcode, operands);
            match opcode {
                Opcode::VectorConvert => it.convert(),
                Opcode::VectorScalar if it.get("widen").as_int() != Some(0) => it.widening_axpy(),
                Opcode::VectorReduce => it.reduce(),
                Opcode::VectorSpread => it.spread(),
                Opcode::VectorCompress => it.compress(),
                Opcode::VectorTranspose => it.transpose(),
                _ => it.dtype().and_then(|dtype| it.each_repeat(dtype, |it| it.elementwise(dtype))),
            }
        })?;
        self.out.push(Action::Vector(VectorFunction {
            kind: VectorKind::Simd,
            auto_sync: false,
            body,
        }));
        Ok(())
    }
}

fn lanes(dtype: DType) -> i64 {
    i64::from(2048 / dtype.bits())
}

fn binary(op: LaneBinary) -> SimdOp {
    SimdOp::Binary(op)
}

impl<'l, 'a, 'p> Expansion<'l, 'a, 'p> {
    fn new(lowerer: &'l mut Lowerer<'a, 'p>, opcode: Opcode, operands: &'l [Expr]) -> Self {
        Expansion { lowerer, opcode, operands, turn: 0.into(), mask: None }
    }

    /// An operand by its name, or 0 where the instruction has none.
    fn get(&self, name: &str) -> Expr {
        let position = self.opcode.schema().fields.iter().position(|field| field.name == name);
        position.map_or(0.into(), |position| self.operands[position].clone())
    }

    fn dtype(&self) -> Lowered<DType> {
        self.lowerer.choice(&self.get("dtype"), "a type")
    }

    /// An operation under the turn's mask, into a new register.
    fn op(&mut self, op: SimdOp, dtype: DType, args: impl Into<Vec<SimdArg>>) -> Lowered<Place> {
        let signature = op.signature();
        if !signature.takes(dtype) {
            return Err(self.lowerer.unsupported(format!("`{op}` on lanes of {dtype}")));
        }
        let results =
            self.lowerer.out.simd(op, dtype, args, self.mask.as_ref().filter(|_| signature.masked));
        Ok(results.into_iter().next().unwrap_or(Place::from(tiletime_isa::VarId(0))))
    }

    /// Sets a register that outlives the turn. Lanes outside the turn's mask keep their value.
    fn update(&mut self, result: &Place, op: SimdOp, dtype: DType, args: impl Into<Vec<SimdArg>>) {
        let mask = self.mask.clone().filter(|_| op.signature().merges);
        let (results, args, merge) = (vec![result.clone()], args.into(), mask.is_some());
        self.lowerer.out.push(Action::Simd(SimdStmt { op, dtype, results, args, mask, merge }));
    }

    fn first(&mut self, dtype: DType, count: impl Into<Expr>) -> Lowered<Place> {
        self.op(SimdOp::Mask(MaskOp::First), dtype, [simplify(count.into()).into()])
    }

    /// Where an operand lies in this turn.
    fn at(&self, name: &str) -> Expr {
        simplify(self.get(name) + &self.turn * simplify(self.get(&format!("{name}_repeat")) * 32))
    }

    /// The block stride of an operand, unless its blocks are adjacent.
    fn stride(&self, name: &str) -> Option<SimdArg> {
        Some(self.get(&format!("{name}_block")))
            .filter(|stride| stride.as_int() != Some(1))
            .map(Into::into)
    }

    fn load(&mut self, name: &str, dtype: DType) -> Lowered<SimdArg> {
        let (at, stride) = (self.at(name).into(), self.stride(name));
        let op = if stride.is_some() { Load::Strided } else { Load::Whole };
        self.op(SimdOp::Load(op), dtype, Vec::from_iter([at].into_iter().chain(stride)))
            .map(Into::into)
    }

    fn store(&mut self, dtype: DType, value: Place) -> Lowered<()> {
        let stride = self.stride("dst").filter(|_| self.opcode != Opcode::VectorGather);
        let op = if stride.is_some() { Store::Strided } else { Store::Whole };
        self.op(
            SimdOp::Store(op),
            dtype,
            Vec::from_iter([self.at("dst").into(), value.into()].into_iter().chain(stride)),
        )
        .map(drop)
    }

    /// Emits a loop, in which `self.turn` counts.
    fn turns(&mut self, count: Expr, body: impl FnOnce(&mut Self) -> Lowered<()>) -> Lowered<()> {
        let var = self.lowerer.out.variable("turn", Class::Scalar(DType::I64), None);
        let (outer, turn) = (
            self.lowerer.out.open(),
            std::mem::replace(&mut self.turn, Expr::read(DType::I64, var)),
        );
        let result = body(self);
        let body = self.lowerer.out.close(outer);
        self.lowerer.out.push(Action::For {
            var,
            start: 0.into(),
            end: simplify(count),
            step: 1.into(),
            body,
        });
        (self.turn, self.mask) = (turn, None);
        result
    }

    /// Emits two alternatives, or only the one that a constant chooses.
    fn either(
        &mut self,
        condition: Expr,
        mut side: impl FnMut(&mut Self, bool) -> Lowered<()>,
    ) -> Lowered<()> {
        let condition = simplify(condition);
        if let Some(known) = condition.as_int() {
            return side(self, known != 0);
        }
        let [then, otherwise] = [true, false].map(|chosen| {
            let outer = self.lowerer.out.open();
            let result = side(self, chosen);
            result.and(Ok(self.lowerer.out.close(outer)))
        });
        self.lowerer.out.push(Action::If(condition.cast(DType::Bool), then?, otherwise?));
        Ok(())
    }

    /// Emits a turn for each repeat, in counter mode or under the mask.
    fn each_repeat(
        &mut self,
        dtype: DType,
        body: impl Fn(&mut Self) -> Lowered<()>,
    ) -> Lowered<()> {
        let (count, width) = (self.get("count"), lanes(dtype));
        let counts =
            if self.get("repeats").as_int() == Some(0) { true.into() } else { count.clone() };
        self.either(counts, |it, counts| {
            let fixed = (!counts).then(|| it.fixed_mask(dtype)).transpose()?;
            it.turns(
                if counts { (&count + (width - 1)) / width } else { it.get("repeats") },
                |it| {
                    it.mask =
                        Some(fixed.map_or_else(|| it.first(dtype, &count - &it.turn * width), Ok)?);
                    body(it)
                },
            )
        })
    }

    /// The mask register for the instruction's two words of bits.
    fn fixed_mask(&mut self, dtype: DType) -> Lowered<Place> {
        let words =
            [self.get("mask"), if lanes(dtype) > 64 { self.get("mask_high") } else { 0.into() }];
        let [low, high] = words.clone().map(|word| word.unary(UnaryOp::Popcount));
        let gaps = |word: &Expr| word.clone().binary(BinaryOp::And, word + 1);
        let has_gaps = gaps(&words[0])
            .binary(BinaryOp::Or, gaps(&words[1]))
            .binary(BinaryOp::Or, (&low - 64) * &high);
        let mask = Place::from(self.lowerer.out.variable("lanes", Class::Mask, None));
        let (unsigned, bits) = (dtype.unsigned(), dtype.bits());
        let number = |value: Expr| SimdArg::from(simplify(value.cast(unsigned)));
        self.either(has_gaps, |it, has_gaps| {
            if !has_gaps {
                it.update(
                    &mask,
                    SimdOp::Mask(MaskOp::First),
                    dtype,
                    [simplify(&low + &high).into()],
                );
                return Ok(());
            }
            // Each lane gets the piece of the mask that holds its bit.
            let lane = it.op(SimdOp::Arrange(Arrange::Ramp), unsigned, [number(0.into())])?;
            let mut pieces = it.op(SimdOp::Arrange(Arrange::Dup), unsigned, [number(0.into())])?;
            for first in (0..lanes(dtype).min(128)).step_by(bits as usize) {
                let piece =
                    number(words[first as usize / 64].clone().binary(BinaryOp::Shr, first % 64));
                let piece = it.op(SimdOp::Arrange(Arrange::Dup), unsigned, [piece])?;
                let later = it.op(
                    SimdOp::Compare(CompareOp::Ge),
                    unsigned,
                    [(&lane).into(), number(first.into())],
                )?;
                pieces = it.op(
                    SimdOp::Arrange(Arrange::Select),
                    unsigned,
                    [piece.into(), pieces.into(), later.into()],
                )?;
            }
            let position =
                it.op(binary(LaneBinary::And), unsigned, [lane.into(), number((bits - 1).into())])?;
            let shifted =
                it.op(binary(LaneBinary::Shr), unsigned, [pieces.into(), position.into()])?;
            let bit =
                it.op(binary(LaneBinary::And), unsigned, [shifted.into(), number(1.into())])?;
            it.update(
                &mask,
                SimdOp::Compare(CompareOp::Ne),
                unsigned,
                [bit.into(), number(0.into())],
            );
            Ok(())
        })?;
        Ok(mask)
    }
}
