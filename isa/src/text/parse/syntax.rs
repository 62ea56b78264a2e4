//! Expressions as they are written, before names and types are resolved.

use super::cursor::Cursor;
use crate::text::error::{Fault, Parsed, Span};
use crate::text::grammar::{COMPARISON, INFIXES, Infix, SELECT};
use crate::text::lexer::{Kind, Token};
use crate::{UnaryOp, limits};

/// A constant such as `i8(-1)` is one level of a program but three of syntax.
const MAX_DEPTH: usize = limits::EXPRESSION_DEPTH + 2;
/// Each level may be in parentheses, which the parser enters too.
const MAX_RECURSION: usize = 2 * MAX_DEPTH;

#[derive(Clone)]
pub(super) struct Syntax<'a> {
    pub form: Form,
    /// The name, number or operator.
    pub token: Token<'a>,
    pub operands: Vec<Syntax<'a>>,
    pub span: Span,
    depth: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Number,
    Name,
    /// A name in parentheses, which is never one of an operand's choices.
    EnclosedName,
    Index,
    Call,
    Prefix(UnaryOp),
    Infix(Infix),
    Select,
    /// `start..end`, in a list.
    Range,
}

/// The tree that is being read. Boxing keeps the recursive frames small.
type Tree<'a> = Parsed<Box<Syntax<'a>>>;

fn too_deep(span: Span) -> Fault {
    let fault =
        span.fault(format!("this expression nests more than {} deep", limits::EXPRESSION_DEPTH));
    fault.help("name its parts with `let`")
}

impl<'a> Syntax<'a> {
    pub fn new(form: Form, token: Token<'a>, operands: Vec<Syntax<'a>>, span: Span) -> Tree<'a> {
        let depth = 1 + operands.iter().map(|operand| operand.depth).max().unwrap_or(0);
        if depth > MAX_DEPTH {
            return Err(too_deep(token.span()));
        }
        Ok(Box::new(Syntax { form, token, operands, span, depth }))
    }

    fn join<const N: usize>(form: Form, token: Token<'a>, parts: [Box<Self>; N]) -> Tree<'a> {
        let start = parts[0].span.start.min(token.start);
        let span = Span { start, end: parts[N - 1].span.end };
        Syntax::new(form, token, parts.into_iter().map(|part| *part).collect(), span)
    }
}

impl<'a> Cursor<'a> {
    pub fn expression(&mut self) -> Parsed<Syntax<'a>> {
        self.binding(SELECT, 0).map(|tree| *tree)
    }

    /// A name or one of its elements.
    pub fn place(&mut self) -> Parsed<Syntax<'a>> {
        if !self.token.is_name() {
            return Err(self.expected("a variable"));
        }
        self.named_operand(0).map(|tree| *tree)
    }

    /// Expressions between commas, up to and including `close`.
    pub fn list(&mut self, close: &str, recursion: usize) -> Parsed<Vec<Syntax<'a>>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            let mut item = self.binding(SELECT, recursion + 1)?;
            if self.token.text == ".." {
                let token = self.take();
                item =
                    Syntax::join(Form::Range, token, [item, self.binding(SELECT, recursion + 1)?])?;
            }
            items.push(*item);
            if !self.comma() && self.token.text != close {
                return Err(self.expected(&format!("`,` or `{close}`")));
            }
        }
        Ok(items)
    }

    /// An expression whose operators all bind at least as tightly as `weakest`.
    fn binding(&mut self, weakest: u8, recursion: usize) -> Tree<'a> {
        let mut left = self.operand(recursion)?;
        let mut compared = false;
        while let Some((infix, strength)) = self.infix().filter(|found| found.1 >= weakest) {
            if strength == COMPARISON && std::mem::replace(&mut compared, true) {
                return Err(self
                    .token
                    .span()
                    .fault("comparisons do not chain; join them with `&&`"));
            }
            let token = self.operator();
            let right = self.binding(strength + 1, recursion + 1)?;
            left = Syntax::join(Form::Infix(infix), token, [left, right])?;
        }
        if weakest == SELECT && self.token.text == "?" {
            self.select(left, recursion)
        } else {
            Ok(left)
        }
    }

    fn infix(&self) -> Option<(Infix, u8)> {
        if self.token.kind != Kind::Symbol || self.token.text == "," {
            return None;
        }
        let found = INFIXES.iter().find(|(symbol, ..)| *symbol == self.token.text);
        found.map(|&(_, infix, strength)| (infix, strength))
    }

    /// Takes an operator, after which the expression may go on in the next line.
    fn operator(&mut self) -> Token<'a> {
        let token = self.take();
        self.skip_line_ends();
        token
    }

    fn select(&mut self, condition: Box<Syntax<'a>>, recursion: usize) -> Tree<'a> {
        let token = self.operator();
        let then = self.binding(SELECT, recursion + 1)?;
        self.expect(":")?;
        self.skip_line_ends();
        let otherwise = self.binding(SELECT, recursion + 1)?;
        Syntax::join(Form::Select, token, [condition, then, otherwise])
    }

    fn operand(&mut self, recursion: usize) -> Tree<'a> {
        if recursion > MAX_RECURSION {
            return Err(too_deep(self.token.span()));
        }
        match (self.token.kind, self.token.text) {
            (Kind::Number, _) => Syntax::new(Form::Number, self.take(), Vec::new(), self.last),
            (Kind::Word | Kind::Quoted, _) => self.named_operand(recursion),
            (_, "-") => self.prefixed(UnaryOp::Neg, recursion),
            (_, "!") => self.prefixed(UnaryOp::Not, recursion),
            (_, "(") => self.enclosed(recursion),
            _ => Err(self.expected("a value")),
        }
    }

    fn prefixed(&mut self, op: UnaryOp, recursion: usize) -> Tree<'a> {
        let token = self.take();
        Syntax::join(Form::Prefix(op), token, [self.operand(recursion + 1)?])
    }

    fn enclosed(&mut self, recursion: usize) -> Tree<'a> {
        let open = self.take().span();
        let mut inner = self.binding(SELECT, recursion + 1)?;
        self.expect(")")?;
        inner.span = open.to(self.last);
        if inner.form == Form::Name {
            inner.form = Form::EnclosedName;
        }
        Ok(inner)
    }

    fn named_operand(&mut self, recursion: usize) -> Tree<'a> {
        let name = self.take();
        let (form, operands) = if self.eat("[") {
            (Form::Index, self.list("]", recursion + 1)?)
        } else if self.eat("(") {
            (Form::Call, self.list(")", recursion + 1)?)
        } else {
            (Form::Name, Vec::new())
        };
        Syntax::new(form, name, operands, name.span().to(self.last))
    }
}
