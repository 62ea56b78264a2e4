//! Statements of the form `name operand, operand, option=value`.

use super::Parser;
use super::functions::named;
use super::syntax::{Form, Syntax};
use super::typing::Hint;
use crate::instr::{Argument, Field, Issue, Opcode, OperandKind, Schema};
use crate::simd::{SimdArg, SimdOp, SimdStmt};
use crate::text::error::{Fault, Parsed, Span};
use crate::text::grammar::{BARRIER_LANES, Value};
use crate::text::lexer::{Kind, Token};
use crate::{Action, Atomic, AtomicOp, Caching, Class, DType, Expr, Named, Place, Warp, WarpOp};

/// Where a result goes.
pub(super) enum Target<'a> {
    /// A variable that `let` declares, perhaps with its type.
    New(Token<'a>, Option<DType>),
    Existing(Place, Span),
}

/// One optional expression for each of the names that an operation's operands have.
type Operands<'a> = Vec<Option<Syntax<'a>>>;

fn usage(schema: &Schema) -> String {
    let required = schema.fields.iter().filter(|field| field.default.is_none());
    let names: Vec<_> = required.map(|field| field.name).collect();
    format!("`{}` needs {}", schema.mnemonic, names.join(", "))
}

fn required<'s, 'a>(
    operand: &'s Option<Syntax<'a>>,
    op: Token,
    name: &str,
) -> Parsed<&'s Syntax<'a>> {
    operand.as_ref().ok_or_else(|| op.span().fault(format!("{op} needs a {name}")))
}

impl<'a> Parser<'a> {
    pub(super) fn scalar_type(&self, target: &Target) -> Option<DType> {
        match target {
            Target::New(_, dtype) => *dtype,
            Target::Existing(place, _) => match self.class(place.var) {
                Class::Scalar(dtype) => Some(dtype),
                Class::Vector | Class::Mask => None,
            },
        }
    }

    /// The place that receives a result of this class.
    pub(super) fn bind(&mut self, target: Target<'a>, class: Class) -> Parsed<Place> {
        let (declared, span) = match &target {
            Target::New(name, dtype) => (dtype.map_or(class, Class::Scalar), name.span()),
            Target::Existing(place, span) => (self.class(place.var), *span),
        };
        if declared != class {
            return Err(span.fault(format!("this is {declared}, but the result is {class}")));
        }
        match target {
            Target::New(name, _) => self.new_variable(name, class, None).map(Place::from),
            Target::Existing(place, _) => Ok(place),
        }
    }

    /// Reads operands in the order of `names`, and then by name. An empty name is positional only.
    fn operands<'n>(
        &mut self,
        op: Token,
        names: impl ExactSizeIterator<Item = &'n str> + Clone,
    ) -> Parsed<Operands<'a>> {
        let mut operands = vec![None; names.len()];
        let (mut positional, mut more) = (Some(0), !self.cursor.at_end());
        while more {
            let token = self.cursor.token;
            let position = if token.kind == Kind::Word && self.cursor.next.text == "=" {
                self.cursor.take();
                self.cursor.take();
                positional = None;
                names.clone().position(|name| name == token.text).ok_or_else(|| {
                    let known: Vec<_> = names.clone().filter(|name| !name.is_empty()).collect();
                    let fault = token.span().fault(format!("{op} has no operand {token}"));
                    if known.is_empty() { fault } else { fault.among(token.text, &known) }
                })?
            } else {
                let cause = "an operand without a name cannot follow one with a name";
                let position = positional.ok_or_else(|| token.span().fault(cause))?;
                positional = Some(position + 1);
                position
            };
            let syntax = self.cursor.expression()?;
            match operands.get_mut(position) {
                Some(slot @ None) => *slot = Some(syntax),
                Some(Some(_)) => return Err(token.span().fault(format!("{token} is given twice"))),
                None => return Err(syntax.span.fault(format!("{op} takes no more operands"))),
            }
            more = self.cursor.comma();
        }
        if !self.cursor.at_end() {
            return Err(self.cursor.expected("`,` or the end of the line"));
        }
        Ok(operands)
    }

    pub(super) fn issue(&mut self, opcode: Opcode, mnemonic: Token) -> Parsed<Issue> {
        let schema = opcode.schema();
        let given = self.operands(mnemonic, schema.fields.iter().map(|field| field.name))?;
        let mut operands = Vec::with_capacity(given.len());
        for (field, syntax) in schema.fields.iter().zip(&given) {
            if syntax.is_none() && field.default.is_none() {
                let fault = mnemonic.span().fault(format!("operand `{}` is missing", field.name));
                return Err(fault.help(usage(schema)));
            }
            operands.push(syntax.as_ref().map(|syntax| self.argument(field, syntax)).transpose()?);
        }
        Ok(Issue::new(opcode, operands))
    }

    fn argument(&self, field: &Field, syntax: &Syntax<'a>) -> Parsed<Argument> {
        match field.kind {
            OperandKind::Ramp => self.ramp(syntax),
            OperandKind::View => self.view(syntax),
            OperandKind::Source if self.is_view(syntax) => self.view(syntax),
            OperandKind::Source | OperandKind::Real => {
                Ok(self.any(syntax, Some(DType::F64))?.cast(DType::F64).into())
            }
            _ => self.operand(field, syntax).map(Argument::from),
        }
    }

    fn operand(&self, field: &Field, syntax: &Syntax<'a>) -> Parsed<Expr> {
        let choices = if let OperandKind::Choice(names) = field.kind { names } else { &[] };
        match self.value(syntax, Hint { dtype: None, choices })? {
            Value::Float(_) if field.kind == OperandKind::Bits => Err(untyped(syntax)),
            // Bit patterns use all 64 bits.
            Value::Integer(bits) if field.kind == OperandKind::Bits && bits >> 63 == 1 => {
                Ok((bits as u64).into())
            }
            value => value.settle(None, syntax.span),
        }
    }

    /// A pointer, and a value to put there.
    fn written(&self, pointer: &Syntax<'a>, value: &Syntax<'a>) -> Parsed<(Expr, Expr)> {
        let address = self.typed(pointer, DType::I64)?;
        if let Some(dtype) = self.pointee(pointer) {
            return Ok((address, self.typed(value, dtype)?));
        }
        match self.value(value, Hint::default())? {
            Value::Typed(value) => Ok((address, value)),
            _ => Err(untyped(value)),
        }
    }

    pub(super) fn store(&mut self, op: Token) -> Parsed<Action> {
        let given = self.operands(op, ["", "", ""].into_iter())?;
        let (pointer, value) =
            self.written(required(&given[0], op, "pointer")?, required(&given[1], op, "value")?)?;
        let caching =
            given[2].as_ref().map_or(Ok(Caching::Cached), |word| named(word, "`bypass`"))?;
        Ok(Action::Store { pointer, value, caching })
    }

    /// An operation with a dotted name.
    pub(super) fn operation(&mut self, targets: Vec<Target<'a>>) -> Parsed<Action> {
        fn member<T: Named>(op: Token, name: &str) -> Parsed<T> {
            let fault = || op.span().fault(format!("there is no operation {op}"));
            T::from_name(name).ok_or_else(|| fault().among(name, T::NAMES))
        }
        let op = self.cursor.take();
        match op.text.split_once('.') {
            Some(("atomic", name)) => {
                self.atomic(op, member(op, name)?, targets).map(Action::Atomic)
            }
            Some(("warp", name)) => self.warp(op, member(op, name)?, targets).map(Action::Warp),
            _ => self.register_operation(op, targets).map(Action::Simd),
        }
    }

    fn results(
        &mut self,
        op: Token,
        targets: Vec<Target<'a>>,
        classes: &[Class],
    ) -> Parsed<Vec<Place>> {
        let (given, wanted) = (targets.len(), classes.len());
        if given != wanted {
            return Err(op.span().fault(format!("{op} has {wanted} result(s), not {given}")));
        }
        targets.into_iter().zip(classes).map(|(target, class)| self.bind(target, *class)).collect()
    }

    fn atomic(&mut self, name: Token, op: AtomicOp, targets: Vec<Target<'a>>) -> Parsed<Atomic> {
        let given = self.operands(name, ["", "", "expected"].into_iter())?;
        let (pointer, value) = self
            .written(required(&given[0], name, "pointer")?, required(&given[1], name, "value")?)?;
        let expected = given[2].as_ref().map(|old| self.typed(old, value.dtype)).transpose()?;
        let classes = &[Class::Scalar(value.dtype)][..targets.len().min(1)];
        Ok(Atomic {
            op,
            pointer,
            value,
            expected,
            result: self.results(name, targets, classes)?.pop(),
        })
    }

    fn warp(&mut self, name: Token, op: WarpOp, targets: Vec<Target<'a>>) -> Parsed<Warp> {
        let given = self.operands(name, ["", "lane"].into_iter())?;
        let value = self.any(required(&given[0], name, "value")?, None)?;
        let lane = given[1].as_ref().map(|lane| self.integer(lane)).transpose()?;
        let class = Class::Scalar(if op == WarpOp::Ballot { DType::U32 } else { value.dtype });
        Ok(Warp { op, value, lane, result: self.results(name, targets, &[class])?.remove(0) })
    }

    fn register_operation(&mut self, name: Token, targets: Vec<Target<'a>>) -> Parsed<SimdStmt> {
        let (op, dtype) = simd_name(name)?;
        let signature = op.signature();
        let names = [vec![""; signature.args.len()], vec!["mask", "merge"]].concat();
        let mut given = self.operands(name, names.into_iter())?;
        let merge = given.pop().flatten().map(|merge| fixed_switch(&merge)).transpose()?;
        let mask = given.pop().flatten().map(|mask| self.place(&mask)).transpose()?;
        let mut args = Vec::new();
        for (syntax, class) in given.iter().flatten().zip(signature.args) {
            let var = self.variable_of(syntax)?;
            args.push(if var.is_some_and(|var| !matches!(self.class(var), Class::Scalar(_))) {
                SimdArg::Register(self.place(syntax)?)
            } else {
                SimdArg::Scalar(self.annotated(syntax, class.scalar_type(dtype))?)
            });
        }
        let results = self.results(name, targets, signature.results)?;
        Ok(SimdStmt { op, dtype, results, args, mask, merge: merge.unwrap_or(false) })
    }
}

fn fixed_switch(syntax: &Syntax) -> Parsed<bool> {
    let value = syntax.token.text.parse().ok().filter(|_| syntax.form == Form::Name);
    value.ok_or_else(|| syntax.span.fault("expected `true` or `false`"))
}

fn untyped(literal: &Syntax) -> Fault {
    literal
        .span
        .fault("the type of this number is unknown")
        .help("say it, as in `f16(1.5)` or `i32(7)`")
}

/// The operation and the lane type, which is the last part of the name.
pub(super) fn simd_name(name: Token) -> Parsed<(SimdOp, DType)> {
    let (stem, last) = name.text.rsplit_once('.').expect("a dotted name has a dot");
    if let (Ok(op), Some(dtype)) = (stem.parse(), DType::from_name(last)) {
        return Ok((op, dtype));
    }
    if let Ok(op @ SimdOp::Barrier(_)) = name.text.parse() {
        return Ok((op, BARRIER_LANES));
    }
    if let Ok(op) = name.text.parse::<SimdOp>().or(stem.parse()) {
        let known: Vec<_> = op.signature().lane_types().map(DType::name).collect();
        let fault = name.span().fault(format!("{name} must end in the type of its source lanes"));
        return Err(fault.among(last, &known));
    }
    let known: Vec<_> = SimdOp::all().iter().map(SimdOp::to_string).collect();
    let fault = name.span().fault(format!("there is no operation {name}"));
    Err(fault.suggest(stem, known.iter().map(String::as_str)))
}
