//! Everything that is written as a call.

use super::Parser;
use super::syntax::{Form, Syntax};
use super::typing::{Hint, apply_binary, unify};
use crate::text::error::{Fault, Parsed};
use crate::text::grammar::{Infix, Value};
use crate::{BinaryOp, Caching, DType, Expr, Named, Node, UnaryOp, num};

const OTHER_FUNCTIONS: [&str; 5] = ["bitcast", "ceildiv", "fma", "load", "sizeof"];

fn arguments<'s, 'a, const N: usize>(call: &'s Syntax<'a>) -> Parsed<&'s [Syntax<'a>; N]> {
    call.operands[..].try_into().map_err(|_| {
        let plural = if N == 1 { "" } else { "s" };
        let (name, given) = (call.token, call.operands.len());
        call.span.fault(format!("{name} takes {N} argument{plural}, not {given}"))
    })
}

/// An argument that is one of the names of `T`.
pub(super) fn named<T: Named>(syntax: &Syntax, what: &str) -> Parsed<T> {
    let text = syntax.token.text;
    let found = T::from_name(text).filter(|_| syntax.form == Form::Name);
    found.ok_or_else(|| syntax.span.fault(format!("expected {what}")).among(text, T::NAMES))
}

fn unknown(call: &Syntax) -> Fault {
    let known = [UnaryOp::NAMES, BinaryOp::NAMES, DType::NAMES, &OTHER_FUNCTIONS].concat();
    let name = call.token;
    name.span().fault(format!("there is no function {name}")).suggest(name.text, known)
}

impl<'a> Parser<'a> {
    pub(super) fn call(&self, call: &Syntax<'a>, hint: Option<DType>) -> Parsed<Value> {
        let name = call.token.text;
        if let Some(dtype) = DType::from_name(name) {
            return self.conversion(call, dtype);
        }
        if let Some(op) = BinaryOp::from_name(name) {
            return arguments::<2>(call)
                .and_then(|_| self.infix(Infix::Arithmetic(op), call, hint));
        }
        if let Some(op) = UnaryOp::from_name(name) {
            return arguments::<1>(call).and_then(|_| self.unary(op, call, hint));
        }
        match name {
            "bitcast" => self.bitcast(call),
            "ceildiv" => self.ceildiv(call),
            "fma" => self.fma(call, hint),
            "load" => self.load(call),
            "sizeof" => arguments(call).and_then(|[array]| self.size_of(array)),
            _ => Err(unknown(call)),
        }
    }

    fn conversion(&self, call: &Syntax<'a>, dtype: DType) -> Parsed<Value> {
        let [source] = arguments(call)?;
        Ok(Value::Typed(match self.value(source, Hint::default())? {
            Value::Typed(value) => Expr { dtype, node: Node::Cast(Box::new(value)) },
            literal => literal.settle(Some(dtype), source.span)?,
        }))
    }

    fn bitcast(&self, call: &Syntax<'a>) -> Parsed<Value> {
        let [source, dtype] = arguments(call)?;
        let dtype: DType = named(dtype, "a type")?;
        let node = match self.value(source, Hint::default())? {
            Value::Integer(bits) if bits >> dtype.bits() == 0 => {
                Node::Const(num::wrap(dtype, bits as u64))
            }
            Value::Integer(bits) => {
                return Err(source.span.fault(format!("{bits} is not a bit pattern of {dtype}")));
            }
            value => Node::Bitcast(Box::new(value.settle(None, source.span)?)),
        };
        Ok(Value::Typed(Expr { dtype, node }))
    }

    /// For a positive divisor. This form evaluates each argument once.
    fn ceildiv(&self, call: &Syntax<'a>) -> Parsed<Value> {
        let [dividend, divisor] = self.pair(arguments::<2>(call)?, Hint::default())?;
        let is_integer = |value: &Value| match value {
            Value::Typed(value) => value.dtype.is_signed_integer(),
            literal => matches!(literal, Value::Integer(_)),
        };
        if !is_integer(&dividend) || !is_integer(&divisor) {
            return Err(call.span.fault("`ceildiv` takes signed integers"));
        }
        let below = apply_binary(BinaryOp::Sub, [dividend, Value::Integer(1)], call)?;
        let quotient = apply_binary(BinaryOp::FloorDiv, [below, divisor], call)?;
        apply_binary(BinaryOp::Add, [quotient, Value::Integer(1)], call)
    }

    fn fma(&self, call: &Syntax<'a>, hint: Option<DType>) -> Parsed<Value> {
        let syntax = arguments::<3>(call)?;
        let [a, b] = self.pair(syntax, hint.into())?;
        let [a, b, c] = unify([a, b, self.value(&syntax[2], hint.into())?], syntax, hint)?;
        Ok(Value::Typed(a.fma(b, c)))
    }

    fn load(&self, call: &Syntax<'a>) -> Parsed<Value> {
        let (arguments, caching) = match call.operands.split_last() {
            Some((last, rest))
                if !rest.is_empty()
                    && [Caching::Bypass, Caching::Poll]
                        .iter()
                        .any(|it| last.token.text == it.name()) =>
            {
                (rest, named(last, "`bypass`")?)
            }
            _ => (&call.operands[..], Caching::Cached),
        };
        let usage =
            "write `load(x[i])` or `load(POINTER, TYPE)`, with `bypass` last to skip the cache";
        let (pointer, dtype) = match arguments {
            [pointer] => (pointer, self.pointee(pointer)),
            [pointer, dtype] => (pointer, Some(named(dtype, "a type")?)),
            _ => return Err(call.span.fault("`load` takes a pointer and a type").help(usage)),
        };
        let pointer = self.typed(pointer, DType::I64)?;
        let dtype =
            dtype.ok_or_else(|| call.span.fault("the type to load is unknown").help(usage))?;
        Ok(Value::Typed(Expr::load(dtype, pointer, caching)))
    }
}
