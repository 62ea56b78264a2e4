//! The values of the expressions in a program's declarations.

use crate::{Expr, Node, Program, eval, num};

impl Program {
    /// The 64 bits of a declaration's expression, given those of the scalar parameters known so far.
    ///
    /// It is `None` if the expression needs one that is not known, or divides by zero.
    pub fn evaluate(&self, expr: &Expr, scalar: &impl Fn(usize) -> Option<u64>) -> Option<u64> {
        let value = |operand| self.evaluate(operand, scalar);
        match &expr.node {
            Node::Read(place) => scalar(self.scalars.iter().position(|s| s.var == place.var)?),
            Node::Select(operands) => {
                value(&operands[if value(&operands[0])? != 0 { 1 } else { 2 }])
            }
            _ => {
                let mut operands = [0; 3];
                for (slot, operand) in operands.iter_mut().zip(expr.operands()) {
                    *slot = value(operand)?;
                }
                expr.apply(operands)
            }
        }
    }
}

impl Expr {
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
