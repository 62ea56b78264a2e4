//! Constant folding: the values of expressions that need nothing from a launch in progress.

use crate::{Expr, Node, Program, VarId, eval, num};

impl Program {
    /// The 64 bits of a declaration's expression, given those of the scalar parameters known so far.
    ///
    /// It is `None` if the expression needs one that is not known, or divides by zero.
    pub fn evaluate(&self, expr: &Expr, scalar: &impl Fn(usize) -> Option<u64>) -> Option<u64> {
        expr.evaluate(&|var| scalar(self.scalars.iter().position(|it| it.var == var)?))
    }
}

impl Expr {
    /// Its 64 bits, if it reads nothing and does not divide by zero.
    pub fn fold(&self) -> Option<i64> {
        self.evaluate(&|_| None).map(|bits| bits as i64)
    }

    /// Its 64 bits, given those of the variables that are known. `None` if it needs anything else,
    /// or divides by zero.
    pub fn evaluate(&self, variable: &impl Fn(VarId) -> Option<u64>) -> Option<u64> {
        let value = |operand: &Expr| operand.evaluate(variable);
        match &self.node {
            Node::Read(place) => variable(place.var),
            Node::Select(operands) => {
                value(&operands[if value(&operands[0])? != 0 { 1 } else { 2 }])
            }
            _ => {
                let mut operands = [0; 3];
                for (slot, operand) in operands.iter_mut().zip(self.operands()) {
                    *slot = value(operand)?;
                }
                self.apply(operands)
            }
        }
    }

    /// The value of this node, given those of its operands in order.
    ///
    /// It is `None` if they do not decide it, or if it divides by zero.
    pub fn apply(&self, [a, b, c]: [u64; 3]) -> Option<u64> {
        match &self.node {
            Node::Const(bits) => Some(*bits),
            Node::Base(region) => Some(region.pointer() as u64),
            Node::Unary(op, _) => Some(eval::unary(*op, self.dtype, a)),
            Node::Binary(op, _) => eval::binary(*op, self.dtype, a, b),
            Node::Compare(op, operands) => Some(eval::compare(*op, operands[0].dtype, a, b).into()),
            Node::Fma(_) => Some(eval::fma(self.dtype, a, b, c)),
            Node::Select(_) => Some(if a != 0 { b } else { c }),
            Node::Cast(from) => Some(eval::cast(from.dtype, self.dtype, a)),
            Node::Bitcast(_) => Some(num::wrap(self.dtype, a)),
            Node::Read(_) | Node::Builtin(_) | Node::Load(..) => None,
        }
    }
}
