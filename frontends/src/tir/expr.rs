//! Expressions. A short vector becomes one scalar expression for each lane.
//!
//! Whatever has an effect (a warp exchange, an atomic, a random draw) is emitted as a statement
//! before the expression that uses its result.

use tiletime_isa::num::{self, Overflow};
use tiletime_isa::{Action, BinaryOp, Class, CompareOp, DType, Expr, Node, Rounding, UnaryOp};

use super::Result;
use super::handoff::{self, ExprKind, Operator, VarIndex};
use super::kernel::{Binding, Lowerer};

impl<'k> Lowerer<'k> {
    /// The value of an expression of one lane.
    pub fn scalar(&mut self, expr: &'k handoff::Expr) -> Result<Expr> {
        let lanes = <[Expr; 1]>::try_from(self.lanes(expr)?);
        lanes.map(|[value]| value).map_err(|_| self.malformed("a vector where a scalar belongs"))
    }

    /// The lanes of an expression; there is at least one.
    pub fn lanes(&mut self, expr: &'k handoff::Expr) -> Result<Vec<Expr>> {
        let count = usize::from(expr.ty.lanes);
        match &expr.kind {
            ExprKind::Int(value) => Ok(vec![Expr::from(*value).cast(self.dtype(expr.ty)?)]),
            ExprKind::Float(bits) => Ok(vec![float(self.dtype(expr.ty)?, f64::from_bits(*bits))]),
            ExprKind::Text(_) => Err(self.malformed("a string where a number belongs")),
            ExprKind::Var(var) => self.read(*var),
            ExprKind::Binary(op, a, b) => self.binary(*op, a, b),
            ExprKind::Not(a) => self.map_lanes([a], |[a]| a.cast(DType::Bool).unary(UnaryOp::Not)),
            ExprKind::Cast(a) => self.convert(a, expr.ty),
            ExprKind::Broadcast(a) => self.broadcast(a, count),
            ExprKind::Select(operands) => self.select(operands),
            ExprKind::Ramp(operands) => {
                let (first, step) = (self.shared(&operands[0])?, self.shared(&operands[1])?);
                let lane = |at: usize| match step.as_int() {
                    _ if at == 0 => first.clone(),
                    Some(step) => {
                        &first + Expr::from(step.wrapping_mul(at as i64)).cast(first.dtype)
                    }
                    None => &first + &step * at,
                };
                Ok((0..count).map(lane).collect())
            }
            ExprKind::Shuffle(vectors, picks) => self.shuffle(vectors, picks),
            ExprKind::Let(var, value, body) => {
                self.bind(*var, value)?;
                self.lanes(body)
            }
            ExprKind::Load(access) => self.load(access),
            ExprKind::Pointer(access) => Ok(vec![self.pointer(access)?]),
            ExprKind::Call(call) => self.value_call(expr.ty, call),
            ExprKind::Unknown(node) => Err(self.unsupported(format!("the TIR node `{node}`"))),
        }
    }

    /// `combine` of each lane of the operands. A scalar among vectors serves every lane.
    pub fn map_lanes<const N: usize>(
        &mut self,
        operands: [&'k handoff::Expr; N],
        mut combine: impl FnMut([Expr; N]) -> Expr,
    ) -> Result<Vec<Expr>> {
        let operands = operands.map(|operand| self.lanes(operand));
        let operands = operands.into_iter().collect::<Result<Vec<_>>>()?;
        let count = operands.iter().map(Vec::len).max().unwrap_or(1);
        if operands.iter().any(|lanes| lanes.len() != count && lanes.len() != 1) {
            return Err(self.malformed("operands differ in their number of lanes"));
        }
        let lane = |at: usize| std::array::from_fn(|n| operands[n][at % operands[n].len()].clone());
        Ok((0..count).map(|at| combine(lane(at))).collect())
    }

    /// `value` in a form that is cheap to use many times, and that later stores do not change.
    pub fn share(&mut self, name: &str, value: Expr) -> Expr {
        match value.node {
            Node::Const(_) | Node::Base(_) | Node::Builtin(_) => value,
            _ => self.out.bind(name, value),
        }
    }

    /// A scalar that is about to be used several times.
    pub fn shared(&mut self, expr: &'k handoff::Expr) -> Result<Expr> {
        let value = self.scalar(expr)?;
        Ok(if matches!(expr.kind, ExprKind::Var(_)) { value } else { self.share("shared", value) })
    }

    /// Gives a variable its one value.
    pub fn bind(&mut self, var: VarIndex, value: &'k handoff::Expr) -> Result<()> {
        let name = &self.var(var)?.name;
        let lanes = self.lanes(value)?.into_iter().map(|lane| self.share(name, lane)).collect();
        self.define(var, Binding::Value(lanes));
        Ok(())
    }

    fn read(&self, var: VarIndex) -> Result<Vec<Expr>> {
        match self.binding(var)? {
            Binding::Value(lanes) => Ok(lanes.clone()),
            Binding::Local(_) => Err(self.pointer_to_local(var)),
        }
    }

    fn binary(
        &mut self,
        op: Operator,
        a: &'k handoff::Expr,
        b: &'k handoff::Expr,
    ) -> Result<Vec<Expr>> {
        let arithmetic = |this: &mut Self, op| this.map_lanes([a, b], |[a, b]| a.binary(op, b));
        let compare = |this: &mut Self, op| this.map_lanes([a, b], |[a, b]| a.compare(op, b));
        // C skips the right side of `&&` and `||`, which matters once that reads memory.
        let guards = || {
            let acts = |e: &handoff::Expr| match e.kind {
                ExprKind::Binary(Operator::Div | Operator::FloorDiv, _, ref divisor)
                | ExprKind::Binary(Operator::Mod | Operator::FloorMod, _, ref divisor) => {
                    !matches!(divisor.kind, ExprKind::Int(_))
                }
                _ => matches!(e.kind, ExprKind::Load(_) | ExprKind::Call(_)),
            };
            a.ty.lanes == 1 && b.any(&acts)
        };
        match op {
            Operator::And if guards() => {
                let first = self.scalar(a)?;
                self.branch(first, |this| this.lanes(b), |_| Ok(vec![false.into()]))
            }
            Operator::Or if guards() => {
                let first = self.scalar(a)?;
                self.branch(first, |_| Ok(vec![true.into()]), |this| this.lanes(b))
            }
            Operator::And => arithmetic(self, BinaryOp::And),
            Operator::Or => arithmetic(self, BinaryOp::Or),
            Operator::Add => arithmetic(self, BinaryOp::Add),
            Operator::Sub => arithmetic(self, BinaryOp::Sub),
            Operator::Mul => arithmetic(self, BinaryOp::Mul),
            Operator::Div => arithmetic(self, BinaryOp::Div),
            Operator::Mod => arithmetic(self, BinaryOp::Rem),
            Operator::FloorDiv => arithmetic(self, BinaryOp::FloorDiv),
            Operator::FloorMod => arithmetic(self, BinaryOp::FloorMod),
            Operator::Min => arithmetic(self, BinaryOp::Min),
            Operator::Max => arithmetic(self, BinaryOp::Max),
            Operator::Eq => compare(self, CompareOp::Eq),
            Operator::Ne => compare(self, CompareOp::Ne),
            Operator::Lt => compare(self, CompareOp::Lt),
            Operator::Le => compare(self, CompareOp::Le),
            Operator::Gt => compare(self, CompareOp::Gt),
            Operator::Ge => compare(self, CompareOp::Ge),
        }
    }

    /// Condition, then, else.
    pub fn select(&mut self, operands: &'k [handoff::Expr; 3]) -> Result<Vec<Expr>> {
        let [condition, then, otherwise] = operands;
        if condition.ty.lanes > 1 {
            return self.map_lanes(operands.each_ref(), |[c, a, b]| c.select(a, b));
        }
        let condition =
            if then.ty.lanes > 1 { self.shared(condition) } else { self.scalar(condition) };
        self.branch(condition?, |this| this.lanes(then), |this| this.lanes(otherwise))
    }

    /// One of two values. Only the statements of the chosen side run.
    fn branch(
        &mut self,
        condition: Expr,
        then: impl FnOnce(&mut Self) -> Result<Vec<Expr>>,
        otherwise: impl FnOnce(&mut Self) -> Result<Vec<Expr>>,
    ) -> Result<Vec<Expr>> {
        let (mut then, yes) = self.nested(then)?;
        let (mut otherwise, no) = self.nested(otherwise)?;
        if yes.len() != no.len() {
            return Err(self.malformed("the sides of a choice differ in their number of lanes"));
        }
        let sides = yes.into_iter().zip(no);
        if then.is_empty() && otherwise.is_empty() {
            return Ok(sides.map(|(yes, no)| condition.clone().select(yes, no)).collect());
        }
        let results = sides.map(|(yes, no)| {
            let dtype = yes.dtype;
            let chosen = self.out.variable("chosen", Class::Scalar(dtype), None);
            then.extend(self.out.body(|out| out.assign(chosen, yes)));
            otherwise.extend(self.out.body(|out| out.assign(chosen, no)));
            Expr::read(dtype, chosen)
        });
        let results = results.collect();
        self.out.push(Action::If(condition.cast(DType::Bool), then, otherwise));
        Ok(results)
    }

    fn broadcast(&mut self, value: &'k handoff::Expr, count: usize) -> Result<Vec<Expr>> {
        if let Some(draws) = self.random_vector(value, count)? {
            return Ok(draws);
        }
        Ok(vec![self.shared(value)?; count])
    }

    fn shuffle(
        &mut self,
        vectors: &'k [handoff::Expr],
        picks: &'k [handoff::Expr],
    ) -> Result<Vec<Expr>> {
        let mut joined = Vec::new();
        for vector in vectors {
            joined.extend(self.lanes(vector)?);
        }
        let lane = |pick| {
            let lane = usize::try_from(self.literal(pick)?).ok().and_then(|at| joined.get(at));
            lane.cloned().ok_or_else(|| self.malformed("a shuffle picks a lane that is not there"))
        };
        if picks.is_empty() {
            return Err(self.malformed("a shuffle picks no lane"));
        }
        picks.iter().map(lane).collect()
    }

    fn convert(&mut self, value: &'k handoff::Expr, to: handoff::Type) -> Result<Vec<Expr>> {
        let (from, to) = (self.dtype(value.ty)?, self.dtype(to)?);
        if from.bits() < 8 || to.bits() < 8 {
            return Err(self.unsupported(format!("a scalar conversion from {from} to {to}")));
        }
        let lanes = self.lanes(value)?.into_iter();
        // TileLang's fp8 classes convert through fp32, and saturate while keeping NaN.
        let largest: f32 = match to {
            DType::E4m3 if from != to => 448.0,
            DType::E5m2 if from != to => 57344.0,
            _ => return Ok(lanes.map(|lane| lane.cast(to)).collect()),
        };
        let saturate = |lane: Expr| {
            let wide = self.share("wide", lane.cast(DType::F32));
            let beyond = wide.clone().unary(UnaryOp::Abs).compare(CompareOp::Gt, largest);
            beyond.select(Expr::from(largest).binary(BinaryOp::CopySign, &wide), wide).cast(to)
        };
        Ok(lanes.map(saturate).collect())
    }
}

/// The constant of type `dtype` that is nearest to `value`.
pub(super) fn float(dtype: DType, value: f64) -> Expr {
    Expr::constant(dtype, num::encode(dtype, value, Rounding::NearestEven, Overflow::Ieee))
}
