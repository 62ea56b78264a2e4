//! Bodies, control flow and assignments.

use super::Parser;
use super::operations::Target;
use super::syntax::{Form, Syntax};
use super::typing::unify;
use crate::instr::Opcode;
use crate::text::error::{Fault, Parsed, Span};
use crate::text::grammar::{Infix, Value};
use crate::text::lexer::{Kind, Token};
use crate::{
    Action, BinaryOp, Class, DType, Expr, Fence, Named, PrintPart, Report, SiteId, Stmt, VarId,
    VectorFunction, VectorKind, limits,
};

const KEYWORDS: [&str; 16] = [
    "let", "var", "const", "for", "while", "if", "break", "continue", "assert", "print", "store",
    "simd", "simt", "report", "refuse", "spend",
];

impl<'a> Parser<'a> {
    /// The statements after a `{`, and the `}`. `opener` is blamed if that is missing.
    pub(super) fn body(&mut self, opener: Span) -> Parsed<Vec<Stmt>> {
        let mark = self.scope.mark();
        self.nest(opener)?;
        let mut body = Vec::new();
        loop {
            match self.cursor.skip_separators() {
                Token { kind: Kind::End, .. } => {
                    return Err(opener.fault("this has no closing `}`"));
                }
                Token { text: "}", .. } => break,
                _ => self.statement(&mut body)?,
            }
            self.cursor.end_of_statement()?;
        }
        self.cursor.take();
        self.open_bodies -= 1;
        self.scope.forget_since(mark);
        Ok(body)
    }

    fn nest(&mut self, opener: Span) -> Parsed {
        self.open_bodies += 1;
        // The innermost body may be empty, so the exact limit is the verifier's.
        if self.open_bodies > limits::STATEMENT_DEPTH + 1 {
            let cause = format!("statements nest more than {} deep", limits::STATEMENT_DEPTH);
            return Err(opener.fault(cause));
        }
        Ok(())
    }

    fn statement(&mut self, body: &mut Vec<Stmt>) -> Parsed {
        let first = self.cursor.token;
        // Any name may be a variable's, so what follows it decides.
        let assigns = matches!(self.cursor.next.text, "=" | "," | "[" | "+=" | "-=" | "*=");
        let stmt = match first.text {
            _ if assigns && first.is_name() => self.simple(first, Self::assignment),
            "var" => return self.variable(),
            "const" => return self.constant(),
            "for" => self.counted_loop(),
            "while" => self.while_loop(),
            "if" => self.branch(),
            "simd" | "simt" => self.vector_function(),
            _ => self.simple(first, Self::action),
        };
        stmt.map(|stmt| body.push(stmt))
    }

    /// A statement without a body.
    fn simple(&mut self, first: Token, action: fn(&mut Self) -> Parsed<Action>) -> Parsed<Stmt> {
        let action = action(self)?;
        self.spans.statements.push(first.span().to(self.cursor.last));
        Ok(Stmt { site: self.site_id(first.line)?, action })
    }

    /// The `{` that ends a statement's head, and the site after it.
    fn open(&mut self, keyword: Token) -> Parsed<SiteId> {
        self.spans.statements.push(keyword.span().to(self.cursor.last));
        self.cursor.expect("{")?;
        self.site_id(keyword.line)
    }

    fn action(&mut self) -> Parsed<Action> {
        let first = self.cursor.token;
        if first.kind == Kind::Dotted {
            return self.operation(Vec::new());
        }
        if first.kind != Kind::Word {
            return Err(self.cursor.expected("a statement"));
        }
        self.cursor.take();
        if let Some(opcode) = Opcode::ALL.iter().find(|op| op.schema().mnemonic == first.text) {
            return self.issue(*opcode, first).map(Action::Issue);
        }
        match first.text {
            "let" => self.definition(),
            "break" => Ok(Action::Break),
            "continue" => Ok(Action::Continue),
            "assert" => self.assertion(),
            "report" => self.report(),
            "refuse" => self.cursor.string().map(Action::Refuse),
            "spend" => self.cursor.whole_number("a number of operations").map(Action::Spend),
            "print" => self.print(),
            "store" => self.store(first),
            text => Fence::from_name(text).map(Action::Fence).ok_or_else(|| unknown(first)),
        }
    }

    fn condition(&mut self) -> Parsed<Expr> {
        self.next_value(DType::Bool)
    }

    fn next_value(&mut self, dtype: DType) -> Parsed<Expr> {
        let syntax = self.cursor.expression()?;
        self.typed(&syntax, dtype)
    }

    fn while_loop(&mut self) -> Parsed<Stmt> {
        let keyword = self.cursor.take();
        let condition = self.condition()?;
        let site = self.open(keyword)?;
        Ok(Stmt { site, action: Action::While(condition, self.body(keyword.span())?) })
    }

    fn branch(&mut self) -> Parsed<Stmt> {
        let keyword = self.cursor.take();
        let condition = self.condition()?;
        let site = self.open(keyword)?;
        let then = self.body(keyword.span())?;
        let mut otherwise = Vec::new();
        if self.cursor.eat("else") {
            let opener = self.cursor.last;
            if self.cursor.token.text == "if" {
                self.nest(opener)?;
                otherwise.push(self.branch()?);
                self.open_bodies -= 1;
            } else {
                self.cursor.expect("{")?;
                otherwise = self.body(opener)?;
            }
        }
        Ok(Stmt { site, action: Action::If(condition, then, otherwise) })
    }

    fn counted_loop(&mut self) -> Parsed<Stmt> {
        let (keyword, mark) = (self.cursor.take(), self.scope.mark());
        let (var, [start, end, step]) = self.loop_head()?;
        let site = self.open(keyword)?;
        let body = self.body(keyword.span())?;
        self.scope.forget_since(mark);
        Ok(Stmt { site, action: Action::For { var, start, end, step, body } })
    }

    /// `i in a..b step s` declares its counter, and `i = a..b` counts a variable that exists.
    fn loop_head(&mut self) -> Parsed<(VarId, [Expr; 3])> {
        let counter = self.cursor.place()?;
        let mut dtype = self.annotation()?;
        if counter.form != Form::Name {
            return Err(counter.span.fault("a loop's counter is a plain name"));
        }
        let mut existing = None;
        if dtype.is_none() && self.cursor.eat("=") {
            let var = self.place(&counter)?.var;
            (existing, dtype) = (Some(var), Some(self.read(var, &counter)?.dtype));
        } else {
            self.cursor.expect("in")?;
        }
        let mut syntax = vec![self.cursor.expression()?];
        self.cursor.expect("..")?;
        syntax.push(self.cursor.expression()?);
        if self.cursor.eat("step") {
            syntax.push(self.cursor.expression()?);
        }
        let mut bounds = [const { Value::Integer(1) }; 3];
        for (bound, syntax) in bounds.iter_mut().zip(&syntax) {
            *bound = match dtype {
                Some(dtype) => Value::Typed(self.typed(syntax, dtype)?),
                None => self.value(syntax, None.into())?,
            };
        }
        // The counter takes the blame for a step that is left out.
        syntax.push(counter.clone());
        let bounds = unify(bounds, &syntax, None)?;
        let class = Class::Scalar(bounds[0].dtype);
        Ok((existing.map_or_else(|| self.new_variable(counter.token, class, None), Ok)?, bounds))
    }

    fn vector_function(&mut self) -> Parsed<Stmt> {
        let keyword = self.cursor.take();
        let kind = if keyword.text == "simd" { VectorKind::Simd } else { self.threads()? };
        let auto_sync = kind == VectorKind::Simd && self.cursor.eat("auto_sync");
        let site = self.open(keyword)?;
        let body = self.body(keyword.span())?;
        Ok(Stmt { site, action: Action::Vector(VectorFunction { kind, auto_sync, body }) })
    }

    fn threads(&mut self) -> Parsed<VectorKind> {
        let start = self.cursor.last;
        self.cursor.expect("(")?;
        let given = self.cursor.list(")", 0)?;
        let mut threads = [1; 3];
        if !(1..=threads.len()).contains(&given.len()) {
            return Err(start
                .to(self.cursor.last)
                .fault("`simt` takes one to three thread counts"));
        }
        for (count, syntax) in threads.iter_mut().zip(&given) {
            *count = self.count(syntax)?;
        }
        Ok(VectorKind::Simt(threads))
    }

    fn definition(&mut self) -> Parsed<Action> {
        let mut targets = vec![Target::New(self.cursor.name()?, self.annotation()?)];
        while self.cursor.comma() {
            targets.push(Target::New(self.cursor.name()?, self.annotation()?));
        }
        self.assign(targets)
    }

    fn assignment(&mut self) -> Parsed<Action> {
        let first = self.cursor.place()?;
        let mut targets = vec![Target::Existing(self.place(&first)?, first.span)];
        let op = match self.cursor.token.text {
            "+=" => BinaryOp::Add,
            "-=" => BinaryOp::Sub,
            "*=" => BinaryOp::Mul,
            _ => {
                while self.cursor.comma() {
                    let next = self.cursor.place()?;
                    targets.push(Target::Existing(self.place(&next)?, next.span));
                }
                return self.assign(targets);
            }
        };
        let (token, change) = (self.cursor.take(), self.cursor.expression()?);
        let (form, span) = (Form::Infix(Infix::Arithmetic(op)), change.span);
        self.assign_value(targets, &*Syntax::new(form, token, vec![first, change], span)?)
    }

    fn assign(&mut self, targets: Vec<Target<'a>>) -> Parsed<Action> {
        self.cursor.expect("=")?;
        self.cursor.skip_line_ends();
        if self.cursor.token.kind == Kind::Dotted {
            return self.operation(targets);
        }
        let syntax = self.cursor.expression()?;
        self.assign_value(targets, &syntax)
    }

    fn assign_value(&mut self, targets: Vec<Target<'a>>, syntax: &Syntax<'a>) -> Parsed<Action> {
        let Ok([target]) = <[Target; 1]>::try_from(targets) else {
            return Err(syntax.span.fault("an expression has one result"));
        };
        let value = self.annotated(syntax, self.scalar_type(&target))?;
        Ok(Action::Assign(self.bind(target, Class::Scalar(value.dtype))?, value))
    }

    fn report(&mut self) -> Parsed<Action> {
        let (severity, code) =
            (self.cursor.named("a severity")?, self.cursor.named("a finding's code")?);
        let (message, help) = (self.cursor.string()?, self.cursor.string()?);
        let pointer = if self.cursor.comma() { self.next_value(DType::I64)? } else { 0.into() };
        Ok(Action::Report(Report { severity, code, message, help, pointer }))
    }

    fn assertion(&mut self) -> Parsed<Action> {
        let start = self.cursor.token.start;
        let condition = self.condition()?;
        let written = &self.cursor.source[start..self.cursor.last.end];
        let message = if self.cursor.comma() { self.cursor.string()? } else { written.to_owned() };
        Ok(Action::Assert(condition, message))
    }

    fn print(&mut self) -> Parsed<Action> {
        let mut parts = Vec::new();
        let mut more = !self.cursor.at_end();
        while more {
            parts.push(if self.cursor.token.kind == Kind::Text {
                PrintPart::Text(self.cursor.string()?)
            } else {
                let syntax = self.cursor.expression()?;
                let value = self.any(&syntax, None)?;
                if self.cursor.eat("hex") { PrintPart::Hex(value) } else { PrintPart::Value(value) }
            });
            more = self.cursor.comma();
        }
        Ok(Action::Print(parts))
    }
}

fn unknown(word: Token) -> Fault {
    if word.text == "else" {
        return word.span().fault("`else` goes on the line of its `if`'s closing `}`");
    }
    let mnemonics = Opcode::ALL.iter().map(|opcode| opcode.schema().mnemonic);
    let known = mnemonics.chain(KEYWORDS).chain(Fence::NAMES.iter().copied());
    word.span()
        .fault(format!("there is no instruction or statement {word}"))
        .suggest(word.text, known)
}
