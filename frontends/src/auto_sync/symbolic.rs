//! Integers and pointers as an unknown part plus a constant, so that two can be compared.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::mem::discriminant;

use tiletime_isa::{BinaryOp, Expr, Node, Place, Region, VarId, eval};

/// `symbol + offset`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Value {
    /// A hash of how the unknown part is computed; 0 if there is none.
    pub symbol: u64,
    pub offset: i64,
}

impl Value {
    fn known(offset: i64) -> Value {
        Value { symbol: 0, offset }
    }

    fn unknown(recipe: impl Hash) -> Value {
        let mut hasher = DefaultHasher::new();
        recipe.hash(&mut hasher);
        Value { symbol: hasher.finish(), offset: 0 }
    }

    pub fn constant(self) -> Option<i64> {
        (self.symbol == 0).then_some(self.offset)
    }

    pub fn plus(self, constant: i64) -> Value {
        Value { offset: self.offset.wrapping_add(constant), ..self }
    }

    fn times(self, factor: i64) -> Value {
        let symbol = self.symbol.wrapping_mul(factor as u64);
        Value { symbol, offset: self.offset.wrapping_mul(factor) }
    }

    /// Hashes add as their terms do, so the order of a sum does not matter.
    fn add(self, other: Value) -> Value {
        Value { symbol: self.symbol.wrapping_add(other.symbol), ..self.plus(other.offset) }
    }

    pub fn distance_from(self, other: Value) -> Option<i64> {
        self.add(other.times(-1)).constant()
    }

    /// The buffer that a pointer leads into, unless that is part of the symbol.
    pub fn region(self) -> Option<Region> {
        Region::split(self.offset).map(|(region, _)| region)
    }
}

/// What the variables of a function hold. Those that it has not assigned are unknown.
#[derive(Default)]
pub(super) struct Values(HashMap<VarId, Value>);

impl Values {
    /// Elements of arrays are not followed.
    pub fn assign(&mut self, place: &Place, value: Value) {
        if place.index.is_none() {
            self.0.insert(place.var, value);
        }
    }

    /// Makes a variable unknown from `step` on, but for the buffer that it points into.
    pub fn forget(&mut self, var: VarId, step: u64) {
        let base = self.0.get(&var).and_then(|value| value.region()).map_or(0, Region::pointer);
        self.0.insert(var, Value::unknown((var, step)).plus(base));
    }

    pub fn of(&self, expr: &Expr) -> Value {
        match &expr.node {
            Node::Const(bits) => Value::known(*bits as i64),
            Node::Base(region) => Value::known(region.pointer()),
            Node::Read(Place { var, index: None }) => {
                self.0.get(var).copied().unwrap_or_else(|| Value::unknown(var))
            }
            Node::Read(Place { var, index: Some(index) }) => Value::unknown((var, self.of(index))),
            Node::Cast(inner) | Node::Bitcast(inner) if !inner.dtype.is_float() => {
                let value = self.of(inner);
                let cast =
                    |bits| Value::known(eval::cast(inner.dtype, expr.dtype, bits as u64) as i64);
                value.constant().map_or(value, cast)
            }
            Node::Binary(op, operands) => self.binary(*op, operands),
            Node::Compare(op, operands) => match operands.each_ref().map(|it| self.of(it)) {
                [Value { symbol: 0, offset: a }, Value { symbol: 0, offset: b }] => {
                    Value::known(eval::compare(*op, operands[0].dtype, a as u64, b as u64).into())
                }
                values => Value::unknown((op, values)),
            },
            Node::Select(operands) => match operands.each_ref().map(|it| self.of(it)) {
                [Value { symbol: 0, offset: 0 }, _, otherwise] => otherwise,
                [Value { symbol: 0, .. }, then, _] => then,
                values => Value::unknown(values),
            },
            Node::Builtin(builtin) => Value::unknown(builtin),
            other => {
                let operands = Vec::from_iter(expr.operands().iter().map(|it| self.of(it)));
                Value::unknown((discriminant(other), operands))
            }
        }
    }

    fn binary(&self, op: BinaryOp, operands: &[Expr; 2]) -> Value {
        let [a, b] = operands.each_ref().map(|operand| self.of(operand));
        let exact = |(a, b): (i64, i64)| eval::binary(op, operands[0].dtype, a as u64, b as u64);
        if let Some(bits) = a.constant().zip(b.constant()).and_then(exact) {
            return Value::known(bits as i64);
        }
        match (op, a.constant(), b.constant()) {
            (BinaryOp::Add, ..) => a.add(b),
            (BinaryOp::Sub, ..) => a.add(b.times(-1)),
            (BinaryOp::Mul, Some(factor), _) => b.times(factor),
            (BinaryOp::Mul, _, Some(factor)) => a.times(factor),
            (BinaryOp::Shl, _, Some(bits @ 0..32)) => a.times(1 << bits),
            _ => Value::unknown((op, a, b)),
        }
    }
}
