//! Splits a source into tokens, and decodes literals.

use std::borrow::Cow;

use super::error::{Parsed, Span};
use super::grammar::Value;

pub(super) const BYTE_ORDER_MARK: char = '\u{feff}';

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// A plain name or keyword.
    Word,
    /// A name in backticks.
    Quoted,
    /// Words joined by dots: the name of an operation.
    Dotted,
    Number,
    Text,
    Symbol,
    LineEnd,
    End,
    /// No token at all; the parser reports it where it meets it.
    Bad,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub start: usize,
    pub line: u32,
}

pub(super) struct Lexer<'a> {
    source: &'a str,
    at: usize,
    line: u32,
    /// Lines do not end inside parentheses and square brackets.
    open_brackets: usize,
}

fn continues_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

/// Whether `name` is read back as one [`Kind::Word`].
pub(super) fn is_word(name: &str) -> bool {
    name.bytes().all(continues_word) && name.starts_with(|first: char| !first.is_ascii_digit())
}

impl<'a> Lexer<'a> {
    pub fn new(source: &'a str) -> Lexer<'a> {
        let at = source.len() - source.trim_start_matches(BYTE_ORDER_MARK).len();
        Lexer { source, at, line: 1, open_brackets: 0 }
    }

    pub fn token(&mut self) -> Token<'a> {
        loop {
            self.skip_while(|byte| matches!(byte, b' ' | b'\t' | b'\r'));
            if self.peek(0) == Some(b'#') {
                self.skip_while(|byte| byte != b'\n');
            }
            let (start, line) = (self.at, self.line);
            let kind = self.scan();
            if kind != Kind::LineEnd || self.open_brackets == 0 {
                return Token { kind, text: &self.source[start..self.at], start, line };
            }
        }
    }

    fn peek(&self, ahead: usize) -> Option<u8> {
        self.source.as_bytes().get(self.at + ahead).copied()
    }

    fn skip_while(&mut self, skips: impl Fn(u8) -> bool) {
        self.at +=
            self.source.as_bytes()[self.at..].iter().take_while(|&&byte| skips(byte)).count();
    }

    /// Skips `mark` and what `continues` accepts after it, unless it accepts nothing.
    fn skip_part(&mut self, mark: u8, continues: impl Fn(u8) -> bool) -> bool {
        let found = self.peek(0) == Some(mark) && self.peek(1).is_some_and(&continues);
        if found {
            self.at += 1;
            self.skip_while(continues);
        }
        found
    }

    fn scan(&mut self) -> Kind {
        let Some(first) = self.peek(0) else { return Kind::End };
        match first {
            b'0'..=b'9' => self.number(),
            b'"' => self.quoted(first, Kind::Text),
            b'`' => {
                let kind = self.quoted(first, Kind::Quoted);
                self.skip_part(b'\'', |byte| byte.is_ascii_digit());
                kind
            }
            b'\n' => {
                self.at += 1;
                self.line = self.line.saturating_add(1);
                Kind::LineEnd
            }
            _ if continues_word(first) => self.word(),
            _ => self.symbol(first),
        }
    }

    fn word(&mut self) -> Kind {
        self.skip_while(continues_word);
        if self.skip_part(b'.', continues_word) {
            while self.skip_part(b'.', continues_word) {}
            return Kind::Dotted;
        }
        self.skip_part(b'\'', |byte| byte.is_ascii_digit());
        Kind::Word
    }

    fn number(&mut self) -> Kind {
        let is_hex = self.peek(1) == Some(b'x');
        self.skip_while(continues_word);
        self.skip_part(b'.', continues_word);
        if !is_hex && matches!(self.source.as_bytes()[self.at - 1], b'e' | b'E') {
            let _ = self.skip_part(b'-', continues_word) || self.skip_part(b'+', continues_word);
        }
        Kind::Number
    }

    fn quoted(&mut self, quote: u8, kind: Kind) -> Kind {
        let mut escaped = true;
        while let Some(byte) = self.peek(0).filter(|&byte| byte != b'\n') {
            self.at += 1;
            if byte == quote && !escaped {
                return kind;
            }
            escaped = byte == b'\\' && !escaped;
        }
        Kind::Bad
    }

    fn symbol(&mut self, first: u8) -> Kind {
        let (kind, len) = match (first, self.peek(1)) {
            (b'/', Some(b'/')) => (Kind::Bad, 2),
            (b'.' | b'<' | b'>' | b'&' | b'|', Some(second)) if second == first => {
                (Kind::Symbol, 2)
            }
            (b'=' | b'!' | b'<' | b'>' | b'+' | b'-' | b'*', Some(b'=')) => (Kind::Symbol, 2),
            _ if b"()[]{},;:=?@+-*/%<>&|^!".contains(&first) => (Kind::Symbol, 1),
            _ => (Kind::Bad, self.source[self.at..].chars().next().map_or(1, char::len_utf8)),
        };
        match first {
            b'(' | b'[' => self.open_brackets += 1,
            b')' | b']' => self.open_brackets = self.open_brackets.saturating_sub(1),
            _ => {}
        }
        self.at += len;
        kind
    }
}

impl<'a> Token<'a> {
    pub fn span(&self) -> Span {
        let len = if self.kind == Kind::LineEnd { 0 } else { self.text.len() };
        Span { start: self.start, end: self.start + len }
    }

    pub fn is_name(&self) -> bool {
        matches!(self.kind, Kind::Word | Kind::Quoted)
    }

    /// A name, and the `'2` that tells it from others of that name.
    pub fn name(&self) -> Parsed<(Cow<'a, str>, &'a str)> {
        if self.kind == Kind::Word {
            let (name, suffix) =
                self.text.split_at(self.text.find('\'').unwrap_or(self.text.len()));
            return Ok((name.into(), suffix));
        }
        let close = self.text.rfind('`').expect("the lexer found the closing backtick");
        Ok((self.unescape(&self.text[1..close])?.into(), &self.text[close + 1..]))
    }

    /// The contents of a [`Kind::Text`].
    pub fn string(&self) -> Parsed<String> {
        self.unescape(&self.text[1..self.text.len() - 1])
    }

    fn unescape(&self, mut rest: &str) -> Parsed<String> {
        let mut plain = String::with_capacity(rest.len());
        while let Some((before, after)) = rest.split_once('\\') {
            let (character, after) = escape(after).ok_or_else(|| {
                let fault = self.span().fault("unknown escape");
                fault.help(r#"the escapes are \\ \" \` \n \r \t and \u{HEX}"#)
            })?;
            plain.push_str(before);
            plain.push(character);
            rest = after;
        }
        Ok(plain + rest)
    }

    /// The value of a [`Kind::Number`].
    pub fn number(&self) -> Parsed<Value> {
        let text: Cow<str> = if self.text.contains('_') {
            self.text.replace('_', "").into()
        } else {
            self.text.into()
        };
        let scaled = |(suffix, shift)| Some((text.strip_suffix(suffix)?, shift));
        let suffixes = [("KiB", 10), ("MiB", 20), ("GiB", 30)];
        let (digits, shift) = suffixes.into_iter().find_map(scaled).unwrap_or((&text, 0));
        let (digits, radix) = match digits.split_at_checked(2) {
            Some(("0x", rest)) => (rest, 16),
            Some(("0b", rest)) => (rest, 2),
            _ => (digits, 10),
        };
        let too_large = || self.span().fault("this number is too large");
        if !digits.is_empty() && digits.chars().all(|digit| digit.is_digit(radix)) {
            let value = u64::from_str_radix(digits, radix).map_err(|_| too_large())?;
            return Ok(Value::Integer(i128::from(value) << shift));
        }
        match text.parse::<f64>() {
            Ok(value) if value.is_finite() => Ok(Value::Float(value)),
            Ok(_) => Err(too_large()),
            Err(_) => Err(self
                .span()
                .fault(format!("{self} is not a number"))
                .help("numbers look like 4096, 0x1000, 4KiB or 2.5e-3")),
        }
    }
}

/// The character that follows a backslash, and the text after it.
fn escape(text: &str) -> Option<(char, &str)> {
    let (mark, rest) = text.split_at_checked(1)?;
    let character = match mark {
        "n" => '\n',
        "r" => '\r',
        "t" => '\t',
        "\\" | "\"" | "`" => mark.chars().next()?,
        _ => {
            let (digits, rest) = text.strip_prefix("u{")?.split_once('}')?;
            return Some((char::from_u32(u32::from_str_radix(digits, 16).ok()?)?, rest));
        }
    };
    Some((character, rest))
}

impl std::fmt::Display for Token<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        const SHOWN_CHARACTERS: usize = 60;
        match self.kind {
            Kind::LineEnd => return f.write_str("the end of the line"),
            Kind::End => return f.write_str("the end of the file"),
            _ => f.write_str("`")?,
        }
        let mut characters = self.text.trim_matches('`').chars();
        for character in characters.by_ref().take(SHOWN_CHARACTERS) {
            match character {
                '"' | '\'' | '\\' => write!(f, "{character}")?,
                _ => write!(f, "{}", character.escape_debug())?,
            }
        }
        f.write_str(if characters.next().is_some() { "...`" } else { "`" })
    }
}
