//! Expressions, with no more parentheses and types than reading them back needs.

use super::Printer;
use crate::text::grammar::{
    COMPARISON, DEFAULT_FLOAT, DEFAULT_INTEGER, INFIXES, Infix, PREFIX, SELECT, float_bits,
};
use crate::{BinaryOp, Caching, DType, Expr, Named, Node, Place, Region, UnaryOp, num};

/// Whether a constant may be written without its type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Literals {
    /// Yes: its surroundings give the type.
    Bare,
    /// If it has the type that literals take by default.
    Default,
    /// If it has the default integer type.
    DefaultInteger,
    Typed,
}

impl Literals {
    fn allow(self, dtype: DType) -> bool {
        match self {
            Literals::Bare => true,
            Literals::Default => dtype == DEFAULT_INTEGER || dtype == DEFAULT_FLOAT,
            Literals::DefaultInteger => dtype == DEFAULT_INTEGER,
            Literals::Typed => false,
        }
    }

    /// For the first of two operands, of which one must give the type.
    fn beside(second: &Expr, otherwise: Literals) -> Literals {
        if matches!(second.node, Node::Const(_)) { otherwise } else { Literals::Bare }
    }
}

/// The symbol and strength of an expression that is written infix.
fn infix(value: &Expr) -> Option<(&'static str, u8)> {
    let wanted = match value.node {
        Node::Binary(op @ (BinaryOp::And | BinaryOp::Or), _) if value.dtype == DType::Bool => {
            Infix::Logic(op)
        }
        Node::Binary(op, _) => Infix::Arithmetic(op),
        Node::Compare(op, _) => Infix::Compare(op),
        _ => return None,
    };
    INFIXES
        .iter()
        .find(|(_, infix, _)| *infix == wanted)
        .map(|&(symbol, _, strength)| (symbol, strength))
}

/// A decimal that reads back as exactly these bits, if there is one.
fn decimal(dtype: DType, bits: u64) -> Option<String> {
    let value = num::decode(dtype, bits);
    let text =
        if dtype == DType::F64 { format!("{value:?}") } else { format!("{:?}", value as f32) };
    (float_bits(dtype, text.parse().ok()?) == Some(bits)).then(|| text.to_lowercase())
}

impl Printer<'_> {
    pub(super) fn expression(&mut self, value: &Expr, literals: Literals) {
        self.binding(value, SELECT, literals);
    }

    /// An operand whose constants are positions among `names`.
    pub(super) fn choice(&mut self, value: &Expr, names: &[&str]) {
        let position = value.as_int().filter(|_| value.dtype == DEFAULT_INTEGER);
        if let Some(name) = position.and_then(|position| names.get(usize::try_from(position).ok()?))
        {
            return self.push(name);
        }
        if let Node::Select(parts) = &value.node {
            self.binding(&parts[0], SELECT + 1, Literals::Bare);
            self.push(" ? ");
            self.choice(&parts[1], names);
            self.push(" : ");
            return self.choice(&parts[2], names);
        }
        let start = self.out.len();
        self.expression(value, Literals::DefaultInteger);
        if names.contains(&&self.out[start..]) {
            self.out.insert(start, '(');
            self.push(")");
        }
    }

    pub(super) fn place(&mut self, place: &Place) {
        let spelling = self.variables[place.var.0 as usize].as_ref();
        // Only a program that fails verification uses a variable before its declaration.
        self.out.push_str(spelling.unwrap_or(&self.program.variable(place.var).name));
        if let Some(index) = &place.index {
            self.push("[");
            self.expression(index, Literals::Default);
            self.push("]");
        }
    }

    /// Writes an expression, in parentheses if it binds less tightly than `weakest`.
    fn binding(&mut self, value: &Expr, weakest: u8, literals: Literals) {
        let infix = infix(value);
        let strength = match value.node {
            Node::Select(_) => SELECT,
            _ => infix.map_or(PREFIX, |(_, strength)| strength),
        };
        self.push(if strength < weakest { "(" } else { "" });
        match (infix, value.operands()) {
            (Some((symbol, _)), [left, right]) => {
                let on_left = strength + u8::from(strength == COMPARISON);
                self.binding(left, on_left, Literals::beside(right, Literals::Typed));
                self.out.extend([" ", symbol, " "]);
                self.binding(right, strength + 1, Literals::Bare);
            }
            _ => self.term(value, literals),
        }
        self.push(if strength < weakest { ")" } else { "" });
    }

    fn term(&mut self, value: &Expr, literals: Literals) {
        let (dtype, operands) = (value.dtype, value.operands());
        match &value.node {
            Node::Const(bits) => self.constant(dtype, *bits, literals),
            Node::Read(place) => self.place(place),
            Node::Base(Region::Memory(space)) => self.push(space.name()),
            Node::Base(Region::Tensor(index)) => self.out += &self.tensors[usize::from(*index)],
            Node::Base(Region::Buffer(index)) => self.out += &self.buffers[usize::from(*index)],
            Node::Builtin(builtin) => self.push(builtin.name()),
            Node::Unary(op @ (UnaryOp::Neg | UnaryOp::Not), operand) => {
                self.push(if *op == UnaryOp::Neg { "-" } else { "!" });
                self.binding(operand, PREFIX, Literals::Typed);
            }
            Node::Unary(op, _) => self.call(op.name(), operands, &[]),
            Node::Binary(op, _) => self.call(op.name(), operands, &[]),
            Node::Compare(..) => unreachable!("every comparison has a symbol"),
            Node::Fma(_) => self.call("fma", operands, &[]),
            Node::Cast(_) => self.call(dtype.name(), operands, &[]),
            Node::Bitcast(_) => self.call("bitcast", operands, &[dtype.name()]),
            Node::Load(_, Caching::Cached) => self.call("load", operands, &[dtype.name()]),
            Node::Load(_, caching) => self.call("load", operands, &[dtype.name(), caching.name()]),
            Node::Select(parts) => {
                let [condition, then, otherwise] = &**parts;
                self.binding(condition, SELECT + 1, Literals::Bare);
                self.push(" ? ");
                self.expression(then, Literals::beside(otherwise, Literals::DefaultInteger));
                self.push(" : ");
                self.expression(otherwise, Literals::Bare);
            }
        }
    }

    /// A call whose operands all have one type, followed by `words`.
    fn call(&mut self, name: &str, operands: &[Expr], words: &[&str]) {
        self.out.extend([name, "("]);
        let mut literals = operands
            .get(1)
            .map_or(Literals::Typed, |second| Literals::beside(second, Literals::Typed));
        self.list(operands, |printer, operand| {
            printer.expression(operand, std::mem::replace(&mut literals, Literals::Bare));
        });
        words.iter().for_each(|word| self.out.extend([", ", word]));
        self.push(")");
    }

    fn constant(&mut self, dtype: DType, bits: u64, literals: Literals) {
        if dtype == DType::Bool {
            return emit!(self, "{}", bits != 0);
        }
        let decimal = dtype.is_float().then(|| decimal(dtype, bits));
        if decimal == Some(None) {
            return emit!(self, "bitcast({bits:#x}, {dtype})");
        }
        let typed = !literals.allow(dtype);
        if typed {
            self.out.extend([dtype.name(), "("]);
        }
        match decimal.flatten() {
            Some(text) => self.push(&text),
            None if dtype.is_signed_integer() => emit!(self, "{}", bits as i64),
            None => emit!(self, "{bits}"),
        }
        self.push(if typed { ")" } else { "" });
    }
}
