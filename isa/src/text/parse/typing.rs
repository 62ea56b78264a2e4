//! Resolves the names in an expression and gives its literals their types.

use super::Parser;
use super::scope::Symbol;
use super::syntax::{Form, Syntax};
use crate::ir::verify::{binary_is_defined, unary_is_defined};
use crate::text::error::{Fault, Parsed, Span};
use crate::text::grammar::{DEFAULT_FLOAT, DEFAULT_INTEGER, Infix, Value, float_bits, reserved};
use crate::text::lexer::Kind;
use crate::{BinaryOp, Class, DType, Expr, Place, UnaryOp, VarId, eval, num};

/// What the surroundings of an expression say about it.
#[derive(Clone, Copy, Default)]
pub(super) struct Hint {
    /// The type for literals that nothing else gives one.
    pub dtype: Option<DType>,
    /// Names that stand for their positions.
    pub choices: &'static [&'static str],
}

impl From<Option<DType>> for Hint {
    fn from(dtype: Option<DType>) -> Hint {
        Hint { dtype, choices: &[] }
    }
}

impl Value {
    pub(super) fn dtype(&self) -> Option<DType> {
        if let Value::Typed(value) = self { Some(value.dtype) } else { None }
    }

    /// This value, with `dtype` or else the default type if it is a literal.
    pub(super) fn settle(self, dtype: Option<DType>, span: Span) -> Parsed<Expr> {
        let (dtype, bits) = match self {
            Value::Typed(value) => return Ok(value),
            Value::Float(value) => {
                let dtype = dtype.unwrap_or(DEFAULT_FLOAT);
                (dtype, dtype.is_float().then(|| float_bits(dtype, value)).flatten())
            }
            Value::Integer(value) => match dtype.unwrap_or(DEFAULT_INTEGER) {
                dtype if dtype.is_float() => (dtype, float_bits(dtype, value as f64)),
                dtype => (dtype, integer_bits(dtype, value)),
            },
        };
        match (bits, self) {
            (Some(bits), _) => Ok(Expr::constant(dtype, bits)),
            (None, Value::Integer(value)) => {
                Err(span.fault(format!("{value} is not a value of {dtype}")))
            }
            (None, other) => {
                let value = other.as_float().unwrap_or_default();
                Err(span.fault(format!("{value:?} is not a value of {dtype}")))
            }
        }
    }

    /// This value as `dtype`. Only literals and narrower integers convert by themselves.
    pub(super) fn coerce(self, dtype: DType, span: Span) -> Parsed<Expr> {
        let value = self.settle(Some(dtype), span)?;
        if value.dtype == dtype || widens(value.dtype, dtype) {
            return Ok(value.cast(dtype));
        }
        let help = match dtype {
            DType::Bool => "compare it, as in `x != 0`".to_owned(),
            _ => format!("convert it with `{dtype}(...)`"),
        };
        Err(span.fault(format!("this is {}, but {dtype} is needed", value.dtype)).help(help))
    }

    fn as_float(&self) -> Option<f64> {
        match *self {
            Value::Integer(value) => Some(value as f64),
            Value::Float(value) => Some(value),
            Value::Typed(_) => None,
        }
    }
}

fn integer_bits(dtype: DType, value: i128) -> Option<u64> {
    let bits = num::wrap(dtype, value as u64);
    let held = if dtype.is_signed_integer() { i128::from(bits as i64) } else { i128::from(bits) };
    (dtype.is_integer() && held == value).then_some(bits)
}

/// Whether `to` is an integer type that holds every value of `from`.
fn widens(from: DType, to: DType) -> bool {
    let keeps_sign = to.is_signed_integer() || !from.is_signed_integer();
    from.is_integer() && to.is_integer() && from.bits() < to.bits() && keeps_sign
}

/// The type at which some values meet: that of the widest typed one, if there is one.
fn common_type(values: &[Value]) -> Option<DType> {
    values.iter().filter_map(Value::dtype).reduce(|a, b| if widens(a, b) { b } else { a })
}

/// Brings the values of `syntax` to one type.
pub(super) fn unify<const N: usize>(
    values: [Value; N],
    syntax: &[Syntax],
    hint: Option<DType>,
) -> Parsed<[Expr; N]> {
    let any_float = values.iter().any(|value| matches!(value, Value::Float(_)));
    let default = if any_float { DEFAULT_FLOAT } else { DEFAULT_INTEGER };
    let dtype = common_type(&values).or(hint).unwrap_or(default);
    let mut unified = [const { Expr::constant(DType::Bool, 0) }; N];
    for ((slot, value), syntax) in unified.iter_mut().zip(values).zip(syntax) {
        *slot = value.coerce(dtype, syntax.span)?;
    }
    Ok(unified)
}

fn undefined(syntax: &Syntax, dtype: DType) -> Fault {
    syntax.token.span().fault(format!("{} is not defined for {dtype}", syntax.token))
}

/// `op` of a value. A literal stays one.
pub(super) fn apply_unary(op: UnaryOp, value: Value, syntax: &Syntax) -> Parsed<Value> {
    match (op, &value, value.as_float()) {
        (UnaryOp::Neg, Value::Integer(value), _) => {
            return Ok(Value::Integer(value.saturating_neg()));
        }
        (UnaryOp::Abs, Value::Integer(value), _) => {
            return Ok(Value::Integer(value.saturating_abs()));
        }
        (UnaryOp::Not, Value::Integer(value), _) => return Ok(Value::Integer(!value)),
        (.., Some(value)) if unary_is_defined(op, DType::F64) => {
            return Ok(Value::Float(f64::from_bits(eval::unary(op, DType::F64, value.to_bits()))));
        }
        _ => {}
    }
    let value = value.settle(None, syntax.span)?;
    if !unary_is_defined(op, value.dtype) {
        return Err(undefined(syntax, value.dtype));
    }
    Ok(Value::Typed(value.unary(op)))
}

/// `op` of two values. Literals are computed exactly, and give a literal.
pub(super) fn apply_binary(op: BinaryOp, values: [Value; 2], syntax: &Syntax) -> Parsed<Value> {
    if let [Value::Integer(a), Value::Integer(b)] = values
        && binary_is_defined(op, DType::I64)
    {
        let cause = if b == 0 { "this divides by zero" } else { "this number is too large" };
        return fold_integers(op, a, b).map(Value::Integer).ok_or_else(|| syntax.span.fault(cause));
    }
    if let [Some(a), Some(b)] = values.each_ref().map(Value::as_float)
        && binary_is_defined(op, DType::F64)
        && let Some(bits) = eval::binary(op, DType::F64, a.to_bits(), b.to_bits())
    {
        return Ok(Value::Float(f64::from_bits(bits)));
    }
    let [a, b] = unify(values, &syntax.operands, None)?;
    if !binary_is_defined(op, a.dtype) {
        return Err(undefined(syntax, a.dtype));
    }
    Ok(Value::Typed(a.binary(op, b)))
}

fn fold_integers(op: BinaryOp, a: i128, b: i128) -> Option<i128> {
    match op {
        BinaryOp::Add => a.checked_add(b),
        BinaryOp::Sub => a.checked_sub(b),
        BinaryOp::Mul => a.checked_mul(b),
        BinaryOp::Div => a.checked_div(b),
        BinaryOp::Pow => a.checked_pow(b.try_into().ok()?),
        BinaryOp::Shl => a.checked_mul(2_i128.checked_pow(b.try_into().ok()?)?),
        _ => {
            let (a, b) = (integer_bits(DType::I64, a)?, integer_bits(DType::I64, b)?);
            eval::binary(op, DType::I64, a, b).map(|bits| (bits as i64).into())
        }
    }
}

fn apply_infix(infix: Infix, values: [Value; 2], syntax: &Syntax) -> Parsed<Value> {
    match infix {
        Infix::Arithmetic(op) => apply_binary(op, values, syntax),
        Infix::Compare(op) => {
            let [a, b] = unify(values, &syntax.operands, None)?;
            Ok(Value::Typed(a.compare(op, b)))
        }
        Infix::Logic(op) => {
            let [a, b] = values;
            let a = a.coerce(DType::Bool, syntax.operands[0].span)?;
            Ok(Value::Typed(a.binary(op, b.coerce(DType::Bool, syntax.operands[1].span)?)))
        }
    }
}

impl<'a> Parser<'a> {
    pub(super) fn value(&self, syntax: &Syntax<'a>, hint: Hint) -> Parsed<Value> {
        match syntax.form {
            Form::Number => syntax.token.number(),
            Form::Name => self.name(syntax, hint.choices),
            Form::EnclosedName => self.name(syntax, &[]),
            Form::Index => self.element(syntax).map(Value::Typed),
            Form::Call => self.call(syntax, hint.dtype),
            Form::Prefix(op) => self.unary(op, syntax, hint.dtype),
            Form::Infix(infix) => self.infix(infix, syntax, hint.dtype),
            Form::Select => self.select(syntax, hint),
            Form::Range => Err(syntax.span.fault("a range belongs in an access pattern")),
        }
    }

    /// An expression that must have type `dtype`.
    pub(super) fn typed(&self, syntax: &Syntax<'a>, dtype: DType) -> Parsed<Expr> {
        self.value(syntax, Some(dtype).into())?.coerce(dtype, syntax.span)
    }

    /// An expression of any type; `hint` is for literals.
    pub(super) fn any(&self, syntax: &Syntax<'a>, hint: Option<DType>) -> Parsed<Expr> {
        self.value(syntax, hint.into())?.settle(hint, syntax.span)
    }

    /// An expression of any integer type.
    pub(super) fn integer(&self, syntax: &Syntax<'a>) -> Parsed<Expr> {
        match self.any(syntax, None)? {
            value if value.dtype.is_integer() => Ok(value),
            Expr { dtype, .. } => {
                Err(syntax.span.fault(format!("this is {dtype}, not an integer")))
            }
        }
    }

    /// A count that the text fixes.
    pub(super) fn count(&self, syntax: &Syntax<'a>) -> Parsed<u32> {
        match self.value(syntax, Hint::default())? {
            Value::Integer(count) => {
                count.try_into().map_err(|_| syntax.span.fault(format!("{count} is out of range")))
            }
            _ => Err(syntax.span.fault("this must be a constant whole number")),
        }
    }

    pub(super) fn unary(
        &self,
        op: UnaryOp,
        syntax: &Syntax<'a>,
        hint: Option<DType>,
    ) -> Parsed<Value> {
        apply_unary(op, self.value(&syntax.operands[0], hint.into())?, syntax)
    }

    pub(super) fn infix(
        &self,
        infix: Infix,
        syntax: &Syntax<'a>,
        hint: Option<DType>,
    ) -> Parsed<Value> {
        let hint = hint.filter(|_| matches!(infix, Infix::Arithmetic(_)));
        apply_infix(infix, self.pair(&syntax.operands, hint.into())?, syntax)
    }

    /// Two values that are to meet at one type.
    pub(super) fn pair(&self, syntax: &[Syntax<'a>], hint: Hint) -> Parsed<[Value; 2]> {
        let first = self.value(&syntax[0], hint)?;
        let second =
            self.value(&syntax[1], Hint { dtype: first.dtype().or(hint.dtype), ..hint })?;
        Ok([first, second])
    }

    fn select(&self, syntax: &Syntax<'a>, hint: Hint) -> Parsed<Value> {
        let condition = self.typed(&syntax.operands[0], DType::Bool)?;
        let sides = &syntax.operands[1..];
        let [then, otherwise] = unify(self.pair(sides, hint)?, sides, hint.dtype)?;
        Ok(Value::Typed(condition.select(then, otherwise)))
    }

    fn name(&self, syntax: &Syntax<'a>, choices: &[&str]) -> Parsed<Value> {
        let name = syntax.token;
        if let Some(position) = choices.iter().position(|choice| *choice == name.text) {
            return Ok(Value::Integer(position as i128));
        }
        if name.kind == Kind::Word
            && let Some(value) = reserved(name.text)
        {
            return Ok(value);
        }
        match self.scope.get(name)? {
            Some(Symbol::Constant(Value::Typed(value))) => {
                self.copying([value], syntax.span).map(|()| Value::Typed(value.clone()))
            }
            Some(Symbol::Constant(literal)) => Ok(literal.clone()),
            Some(Symbol::Region(region)) => Ok(Value::Typed((*region).into())),
            Some(Symbol::Variable(var)) => self.read(*var, syntax).map(Value::Typed),
            None if choices.is_empty() => Err(self.scope.unknown(name)),
            None => {
                let fault = name.span().fault(format!("{name} is not a choice here"));
                Err(fault.among(name.text, choices))
            }
        }
    }

    pub(super) fn read(&self, var: VarId, syntax: &Syntax<'a>) -> Parsed<Expr> {
        match self.class(var) {
            Class::Scalar(dtype) => Ok(Expr::read(dtype, self.place_in(var, syntax)?)),
            class => Err(syntax.span.fault(format!("{} is {class}, not a scalar", syntax.token))),
        }
    }

    pub(super) fn class(&self, var: VarId) -> Class {
        self.builder.program().variable(var).class
    }

    /// The variable that `syntax` names or indexes, if it does.
    pub(super) fn variable_of(&self, syntax: &Syntax<'a>) -> Parsed<Option<VarId>> {
        let is_reserved = reserved(syntax.token.text).is_some();
        if is_reserved || !matches!(syntax.form, Form::Name | Form::Index) {
            return Ok(None);
        }
        Ok(match self.scope.get(syntax.token)? {
            Some(Symbol::Variable(var)) => Some(*var),
            _ => None,
        })
    }

    pub(super) fn place(&self, syntax: &Syntax<'a>) -> Parsed<Place> {
        if let Some(var) = self.variable_of(syntax)? {
            return self.place_in(var, syntax);
        }
        let fault = syntax.span.fault("this is not a variable");
        let is_name = syntax.token.is_name() && reserved(syntax.token.text).is_none();
        Err(match is_name.then(|| self.scope.get(syntax.token)).transpose()? {
            Some(Some(Symbol::Region(_))) => fault.help("`store POINTER, VALUE` writes to memory"),
            Some(None) => self.scope.unknown(syntax.token),
            _ => fault,
        })
    }

    fn place_in(&self, var: VarId, syntax: &Syntax<'a>) -> Parsed<Place> {
        match (syntax.form, &syntax.operands[..]) {
            (Form::Index, [index]) => Ok(var.element(self.integer(index)?)),
            (Form::Index, _) => Err(syntax.span.fault("a variable takes one index")),
            _ => Ok(var.into()),
        }
    }
}
