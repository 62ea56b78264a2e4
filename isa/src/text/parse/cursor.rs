//! The parser's position, with one token of lookahead.

use crate::Named;
use crate::text::error::{Fault, Parsed, Span};
use crate::text::grammar::Value;
use crate::text::lexer::{Kind, Lexer, Token};

pub(super) struct Cursor<'a> {
    pub source: &'a str,
    lexer: Lexer<'a>,
    pub token: Token<'a>,
    pub next: Token<'a>,
    /// The token last taken.
    pub last: Span,
}

impl<'a> Cursor<'a> {
    pub fn new(source: &'a str) -> Cursor<'a> {
        let mut lexer = Lexer::new(source);
        let (token, next) = (lexer.token(), lexer.token());
        Cursor { source, lexer, token, next, last: Span::default() }
    }

    pub fn take(&mut self) -> Token<'a> {
        let taken = self.token;
        (self.token, self.next, self.last) = (self.next, self.lexer.token(), taken.span());
        taken
    }

    /// Takes the token if it is this word or symbol.
    #[inline]
    pub fn eat(&mut self, text: &str) -> bool {
        let found = self.token.text == text;
        if found {
            self.take();
        }
        found
    }

    /// Takes a comma, after which the statement may go on in the next line.
    pub fn comma(&mut self) -> bool {
        let found = self.eat(",");
        if found {
            self.skip_line_ends();
        }
        found
    }

    pub fn expect(&mut self, text: &str) -> Parsed {
        if self.eat(text) { Ok(()) } else { Err(self.expected(&format!("`{text}`"))) }
    }

    pub fn expected(&self, what: &str) -> Fault {
        let token = self.token;
        let span = token.span();
        match token.kind {
            Kind::Bad if token.text == "//" => span
                .fault("`//` is not an operator")
                .help("comments start with `#`, and `floordiv(a, b)` rounds down"),
            Kind::Bad if token.text.starts_with(['"', '`']) => {
                span.fault("this quote is not closed on its line")
            }
            _ => span.fault(format!("expected {what}, found {token}")),
        }
    }

    pub fn skip_line_ends(&mut self) {
        while self.token.kind == Kind::LineEnd {
            self.take();
        }
    }

    /// Moves to the start of the next statement, and returns its first token.
    pub fn skip_separators(&mut self) -> Token<'a> {
        while self.token.kind == Kind::LineEnd || self.token.text == ";" {
            self.take();
        }
        self.token
    }

    /// Whether the statement has no more operands.
    pub fn at_end(&self) -> bool {
        matches!(self.token.kind, Kind::LineEnd | Kind::End)
            || matches!(self.token.text, ";" | "}" | "@")
    }

    pub fn end_of_statement(&self) -> Parsed {
        let ends = self.at_end() && self.token.text != "@";
        if ends { Ok(()) } else { Err(self.expected("the end of the line")) }
    }

    pub fn name(&mut self) -> Parsed<Token<'a>> {
        if self.token.is_name() { Ok(self.take()) } else { Err(self.expected("a name")) }
    }

    pub fn string(&mut self) -> Parsed<String> {
        match self.token.kind {
            Kind::Text => self.take().string(),
            _ => Err(self.expected("text in double quotes")),
        }
    }

    /// One of the names of `T`.
    pub fn named<T: Named>(&mut self, what: &str) -> Parsed<T> {
        let text = self.token.text.trim_matches('"');
        let found = T::from_name(text).ok_or_else(|| self.expected(what).among(text, T::NAMES))?;
        self.take();
        Ok(found)
    }

    /// A number written out, with no arithmetic.
    pub fn whole_number<T: TryFrom<i128>>(&mut self, what: &str) -> Parsed<T> {
        if self.token.kind == Kind::Number
            && let Value::Integer(value) = self.token.number()?
            && let Ok(value) = T::try_from(value)
        {
            self.take();
            return Ok(value);
        }
        Err(self.expected(what))
    }
}
