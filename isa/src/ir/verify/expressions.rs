//! Expressions and places.

use super::{Checked, Context, Verifier, ensure, limits};
use crate::{
    BinaryOp, Builtin, Class, DType, Expr, Node, Place, Region, Space, UnaryOp, VarId, Variable,
};

pub(crate) fn unary_is_defined(op: UnaryOp, dtype: DType) -> bool {
    use UnaryOp::*;
    match op {
        Not => !dtype.is_float(),
        Popcount | Clz | Ctz => dtype.is_integer(),
        Neg | Abs | Floor | Ceil | Trunc | Round | Rint => dtype != DType::Bool,
        _ => dtype.is_float(),
    }
}

pub(crate) fn binary_is_defined(op: BinaryOp, dtype: DType) -> bool {
    use BinaryOp::*;
    match op {
        Min | Max => true,
        And | Or | Xor => !dtype.is_float(),
        Shl | Shr | MulHi => dtype.is_integer(),
        Atan2 => dtype.is_float(),
        _ => dtype != DType::Bool,
    }
}

fn has_type(value: &Expr, dtype: DType, what: &str) -> Checked {
    ensure!(value.dtype == dtype, "{what} is {}, but must be {dtype}", value.dtype);
    Ok(())
}

impl<'a> Verifier<'a> {
    pub(super) fn expression(&self, value: &Expr) -> Checked {
        self.tree(value, 1)
    }

    pub(super) fn typed(&self, value: &Expr, dtype: DType, what: &str) -> Checked {
        self.expression(value)?;
        has_type(value, dtype, what)
    }

    pub(super) fn integer(&self, value: &Expr, what: &str) -> Checked {
        self.expression(value)?;
        ensure!(value.dtype.is_integer(), "{what} is {}, but must be an integer", value.dtype);
        Ok(())
    }

    pub(super) fn variable(&self, var: VarId) -> Checked<&'a Variable> {
        let variable = self.program.variables.get(var.0 as usize);
        variable.ok_or_else(|| format!("variable {} does not exist", var.0))
    }

    /// Checks a place, with its index, that must hold `class`.
    pub(super) fn place(&self, place: &Place, class: Class) -> Checked {
        place.index.iter().try_for_each(|index| self.expression(index))?;
        self.holds(place, class)
    }

    fn holds(&self, place: &Place, wanted: Class) -> Checked {
        let Variable { name, class, len, .. } = self.variable(place.var)?;
        ensure!(*class == wanted, "`{name}` is {class}, but {wanted} is needed here");
        match (len, &place.index) {
            (None, None) => Ok(()),
            (None, Some(_)) => Err(format!("`{name}` is not an array")),
            (Some(_), None) => Err(format!("`{name}` is an array, and needs an index")),
            (Some(len), Some(index)) => {
                let dtype = index.dtype;
                ensure!(dtype.is_integer(), "an index is {dtype}, but must be an integer");
                let at = index.as_int().unwrap_or(0);
                let inside = index.as_int().is_none() || (0..i64::from(*len)).contains(&at);
                ensure!(inside, "index {at} is outside `{name}`, which has {len} elements");
                Ok(())
            }
        }
    }

    fn tree(&self, value: &Expr, depth: usize) -> Checked {
        if depth > limits::EXPRESSION_DEPTH {
            return Err(format!("an expression nests more than {} deep", limits::EXPRESSION_DEPTH));
        }
        for operand in value.operands() {
            self.tree(operand, depth + 1)?;
        }
        self.root(value)
    }

    fn root(&self, value: &Expr) -> Checked {
        let dtype = value.dtype;
        let all = |operands: &[Expr], dtype| {
            operands.iter().try_for_each(|operand| has_type(operand, dtype, "an operand"))
        };
        self.is_available(&value.node)?;
        match &value.node {
            Node::Const(bits) => {
                let canonical = crate::num::wrap(dtype, *bits) == *bits;
                ensure!(canonical, "{bits:#x} is not a constant of type {dtype}");
                Ok(())
            }
            Node::Read(place) => self.holds(place, Class::Scalar(dtype)),
            Node::Base(region) => {
                self.region(*region).and(has_type(value, DType::I64, "a pointer"))
            }
            Node::Builtin(_) => has_type(value, DType::I64, "a value of the launch"),
            Node::Unary(op, _) => {
                ensure!(unary_is_defined(*op, dtype), "`{op}` is not defined for {dtype}");
                all(value.operands(), dtype)
            }
            Node::Binary(op, _) => {
                ensure!(binary_is_defined(*op, dtype), "`{op}` is not defined for {dtype}");
                all(value.operands(), dtype)
            }
            Node::Compare(_, sides) => {
                all(&sides[..], sides[0].dtype).and(has_type(value, DType::Bool, "a comparison"))
            }
            Node::Fma(_) => {
                ensure!(dtype != DType::Bool, "`fma` is not defined for bool");
                all(value.operands(), dtype)
            }
            Node::Select(parts) => {
                has_type(&parts[0], DType::Bool, "a condition").and(all(&parts[1..], dtype))
            }
            Node::Cast(_) => Ok(()),
            Node::Bitcast(source) => {
                let from = source.dtype;
                ensure!(from.bits() == dtype.bits(), "{from} and {dtype} differ in width");
                Ok(())
            }
            Node::Load(pointer, _) => has_type(pointer, DType::I64, "a pointer"),
        }
    }

    /// Whether what evaluates this code can know the node's value.
    fn is_available(&self, node: &Node) -> Checked {
        let what = match (node, self.context) {
            (Node::Read(place), Context::Declaration) => {
                let name = &self.variable(place.var)?.name;
                if self.is_parameter[place.var.0 as usize] {
                    return Ok(());
                }
                format!("`{name}`")
            }
            (Node::Builtin(builtin), Context::Declaration) => format!("`{builtin}`"),
            (Node::Base(_) | Node::Load(..), Context::Declaration) => "memory".into(),
            (
                Node::Builtin(thread @ (Builtin::ThreadX | Builtin::ThreadY | Builtin::ThreadZ)),
                Context::ScalarUnit | Context::Simd,
            ) => return Err(format!("`{thread}` exists only inside a SIMT function")),
            _ => return Ok(()),
        };
        Err(format!("a declaration may use only constants and earlier parameters, not {what}"))
    }

    fn region(&self, region: Region) -> Checked {
        let Self { program, .. } = self;
        match region {
            Region::Memory(space) => {
                ensure!(space != Space::Gm, "GM has no bare addresses; point into a tensor");
            }
            Region::Tensor(index) => {
                ensure!(
                    usize::from(index) < program.tensors.len(),
                    "tensor {index} does not exist"
                );
            }
            Region::Buffer(index) => {
                ensure!(
                    usize::from(index) < program.buffers.len(),
                    "buffer {index} does not exist"
                );
            }
        }
        Ok(())
    }
}
