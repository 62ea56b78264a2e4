//! The scalar dialects: `arith`, `math` and `affine`.

use tiletime_isa::{BinaryOp, CompareOp, DType, Expr, UnaryOp};

use super::Result;
use super::fold::{all, any};
use super::lowerer::Lowerer;
use super::value::{Value, unsigned};
use crate::mlir::{Affine, AffineOp, Attribute, Op, Type};

fn as_unsigned(value: Expr) -> Expr {
    let dtype = unsigned(value.dtype);
    value.bitcast(dtype)
}

/// An `i1` that is set is -1 where it counts as signed.
fn as_signed(value: Expr) -> Expr {
    if value.dtype == DType::Bool { value.cast(DType::I8).unary(UnaryOp::Neg) } else { value }
}

/// An integer cut or extended to `dtype`.
fn resized(value: Expr, dtype: DType) -> Expr {
    if dtype == DType::Bool { value.binary(BinaryOp::And, 1) } else { value }.cast(dtype)
}

fn ceil_div(a: Expr, b: Expr) -> Expr {
    a.unary(UnaryOp::Neg).binary(BinaryOp::FloorDiv, b).unary(UnaryOp::Neg)
}

fn is_nan(value: &Expr) -> Expr {
    value.clone().compare(CompareOp::Ne, value)
}

/// An `arith` op on two operands of one type.
fn binary(name: &str, a: Expr, b: Expr) -> Option<Expr> {
    use BinaryOp::*;
    let dtype = a.dtype;
    let op = match name {
        "addi" | "subi" if dtype == DType::Bool => Xor,
        "muli" if dtype == DType::Bool => And,
        "addi" | "addf" => Add,
        "subi" | "subf" => Sub,
        "muli" | "mulf" => Mul,
        "divsi" | "divui" | "divf" => Div,
        "remsi" | "remui" | "remf" => Rem,
        "floordivsi" => FloorDiv,
        "minsi" | "minui" | "minnumf" | "minimumf" => Min,
        "maxsi" | "maxui" | "maxnumf" | "maximumf" => Max,
        "andi" => And,
        "ori" => Or,
        "xori" => Xor,
        "shli" => Shl,
        "shrsi" | "shrui" => Shr,
        "ceildivsi" => return Some(ceil_div(a, b)),
        "ceildivui" => {
            let (a, b) = (as_unsigned(a), as_unsigned(b));
            let has_rest = (&a % &b).compare(CompareOp::Ne, 0).cast(a.dtype);
            return Some((a / b + has_rest).cast(dtype));
        }
        _ => return None,
    };
    Some(if name.ends_with("ui") {
        as_unsigned(a).binary(op, as_unsigned(b)).cast(dtype)
    } else if name.ends_with("imumf") {
        is_nan(&a).select(&a, is_nan(&b).select(&b, a.clone().binary(op, &b)))
    } else if name.ends_with("si") {
        resized(as_signed(a).binary(op, as_signed(b)), dtype)
    } else {
        a.binary(op, b)
    })
}

fn compare_integers(predicate: i64, a: Expr, b: Expr) -> Option<Expr> {
    use CompareOp::*;
    let relation =
        *[Eq, Ne, Lt, Le, Gt, Ge, Lt, Le, Gt, Ge].get(usize::try_from(predicate).ok()?)?;
    let read = match predicate {
        0 | 1 => std::convert::identity,
        2..6 => as_signed,
        _ => as_unsigned,
    };
    Some(read(a).compare(relation, read(b)))
}

/// The first eight predicates are false with a NaN, and the others true.
fn compare_floats(predicate: i64, a: &Expr, b: &Expr) -> Option<Expr> {
    use CompareOp::*;
    let holds = |relation| a.clone().compare(relation, b);
    let unordered = any([is_nan(a), is_nan(b)]);
    let relations = [Eq, Gt, Ge, Lt, Le, Ne];
    Some(match predicate {
        0 | 15 => (predicate == 15).into(),
        1..6 => holds(relations[predicate as usize - 1]),
        6 => all([unordered.unary(UnaryOp::Not), holds(Ne)]),
        7 => unordered.unary(UnaryOp::Not),
        8..14 => any([unordered, holds(relations[predicate as usize - 8])]),
        14 => unordered,
        _ => return None,
    })
}

fn evaluate(affine: &Affine, inputs: &[Expr]) -> Expr {
    match affine {
        Affine::Constant(value) => (*value).into(),
        Affine::Input(at) => inputs[*at].clone(),
        Affine::Binary(op, operands) => {
            let [a, b] = operands.each_ref().map(|operand| evaluate(operand, inputs));
            match op {
                AffineOp::Add => a + b,
                AffineOp::Sub => a - b,
                AffineOp::Mul => a * b,
                AffineOp::FloorDiv => a.binary(BinaryOp::FloorDiv, b),
                AffineOp::CeilDiv => ceil_div(a, b),
                AffineOp::Mod => a.binary(BinaryOp::FloorMod, b),
            }
        }
    }
}

impl Lowerer<'_> {
    fn scalars(&self) -> Result<Vec<Expr>> {
        self.op.operands.iter().map(|&id| self.scalar(id)).collect()
    }

    pub fn arith(&mut self, name: &str) -> Result<()> {
        match name {
            "constant" => return self.constant(),
            "select" => return self.select(),
            "bitcast" => return self.bitcast(),
            "mulsi_extended" | "mului_extended" => return self.wide_product(name),
            _ => {}
        }
        let dtype = self.dtype_of(self.result()?)?;
        let predicate = || self.required("predicate", Op::int);
        let value = match (name, &self.scalars()?[..]) {
            ("cmpi", [a, b]) => compare_integers(predicate()?, a.clone(), b.clone()),
            ("cmpf", [a, b]) => compare_floats(predicate()?, a, b),
            (_, [a, b]) => binary(name, a.clone(), b.clone()),
            ("negf", [a]) => Some(a.clone().unary(UnaryOp::Neg)),
            ("extsi" | "trunci" | "index_cast", [a]) => Some(resized(as_signed(a.clone()), dtype)),
            ("extui" | "index_castui", [a]) => Some(resized(as_unsigned(a.clone()), dtype)),
            ("sitofp", [a]) => Some(as_signed(a.clone())),
            ("uitofp", [a]) => Some(as_unsigned(a.clone())),
            ("extf" | "truncf" | "fptosi", [a]) => Some(a.clone()),
            ("fptoui", [a]) => Some(a.clone().cast(unsigned(dtype))),
            _ => None,
        };
        self.give_scalar(value.ok_or_else(|| self.unknown())?)
    }

    fn constant(&mut self) -> Result<()> {
        let (result, value) = (self.result()?, self.required("value", Op::attribute)?);
        let dtype = self.dtype_of(result)?;
        match (self.ty(result), value) {
            // A register is made of it where one is needed.
            (Type::Vector(..), Attribute::Dense(lanes)) if lanes.len() == 1 => {
                self.give(Value::Scalar(self.literal(&lanes[0], dtype)?))
            }
            _ => self.give_scalar(self.literal(value, dtype)?),
        }
    }

    fn select(&mut self) -> Result<()> {
        let [condition, then, otherwise] = self.operands()?;
        let condition = self.scalar(condition)?;
        match self.ty(then) {
            Type::MemRef(_) => {
                self.select_view(&condition, &self.view(then)?, &self.view(otherwise)?)
            }
            _ => self.give_scalar(condition.select(self.scalar(then)?, self.scalar(otherwise)?)),
        }
    }

    pub fn bitcast(&mut self) -> Result<()> {
        let ([source], dtype) = (self.operands()?, self.dtype_of(self.result()?)?);
        if self.dtype_of(source)?.bits() != dtype.bits() {
            return Err(self.malformed("changes the width of its elements"));
        }
        match self.value(source)?.clone() {
            Value::Scalar(value) => self.give_scalar(value.bitcast(dtype)),
            Value::View(mut view) => {
                view.tile.dtype = dtype;
                self.give(Value::View(view))
            }
            other => self.give(other),
        }
    }

    fn wide_product(&mut self, name: &str) -> Result<()> {
        let [a, b] = self.operands()?;
        let (mut a, mut b) = (self.scalar(a)?, self.scalar(b)?);
        let dtype = a.dtype;
        if name == "mului_extended" {
            (a, b) = (as_unsigned(a), as_unsigned(b));
        }
        let halves = [&a * &b, a.binary(BinaryOp::MulHi, b)];
        let halves = halves.map(|half| Value::Scalar(self.keep(half.cast(dtype))));
        self.define(&self.op.results, halves.into())
    }

    pub fn math(&mut self, name: &str) -> Result<()> {
        use UnaryOp::*;
        let value = match (name, &self.scalars()?[..]) {
            ("fma", [a, b, c]) => a.clone().fma(b.clone(), c.clone()),
            ("powf" | "ipowi" | "fpowi", [a, b]) => a.clone().binary(BinaryOp::Pow, b),
            ("atan2", [a, b]) => a.clone().binary(BinaryOp::Atan2, b),
            ("copysign", [a, b]) => a.clone().binary(BinaryOp::CopySign, b),
            ("isnan", [a]) => is_nan(a),
            (_, [a]) => a.clone().unary(match name {
                "absf" | "absi" => Abs,
                "log" => Ln,
                "roundeven" => Rint,
                "ctlz" => Clz,
                "cttz" => Ctz,
                "ctpop" => Popcount,
                // The other functions have the names that we give them.
                _ => tiletime_isa::Named::from_name(name).ok_or_else(|| self.unknown())?,
            }),
            _ => return Err(self.unknown()),
        };
        self.give_scalar(value)
    }

    pub fn affine(&mut self, name: &str) -> Result<()> {
        let combine = match name {
            "apply" | "min" => BinaryOp::Min,
            "max" => BinaryOp::Max,
            _ => return Err(self.unknown()),
        };
        let inputs = self.indices(&self.op.operands)?;
        let map = match self.op.attribute("map") {
            Some(Attribute::Map(map)) if map.dimensions + map.symbols == inputs.len() => map,
            _ => return Err(self.malformed("lacks a map that fits its operands")),
        };
        let values = map.results.iter().map(|result| evaluate(result, &inputs));
        let value = values.reduce(|a, b| self.keep(a.binary(combine, b)));
        self.give_scalar(value.ok_or_else(|| self.malformed("has an empty map"))?)
    }
}
