//! What is wrong with a `.tile` file, and where.

use std::ops::Range;

/// Why a text is not a valid program.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{file}:{line}:{column}: {cause}{}", help.as_ref().map_or(String::new(), |help| format!("; {help}")))]
pub struct ParseError {
    /// The file's path.
    pub file: String,
    /// The line, counted from 1.
    pub line: u32,
    /// The character within the line, counted from 1.
    pub column: u32,
    /// The offending bytes of the source.
    pub span: Range<usize>,
    /// What is wrong.
    pub cause: String,
    /// What to write instead.
    pub help: Option<String>,
}

/// A range of the source's bytes.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Span {
    pub start: usize,
    pub end: usize,
}

impl Span {
    pub fn to(self, last: Span) -> Span {
        Span { start: self.start, end: last.end }
    }

    pub fn fault(self, cause: impl Into<String>) -> Fault {
        Fault(Box::new((self, cause.into(), None)))
    }
}

/// A span, a cause and a help. It is boxed to keep the frames of recursive functions small.
pub(super) struct Fault(Box<(Span, String, Option<String>)>);

pub(super) type Parsed<T = ()> = Result<T, Fault>;

impl Fault {
    pub fn help(mut self, help: impl Into<String>) -> Fault {
        self.0.2 = Some(help.into());
        self
    }

    /// Replaces the help with the known name nearest to `name`, if one is near.
    pub fn suggest<'a>(self, name: &str, known: impl IntoIterator<Item = &'a str>) -> Fault {
        match crate::nearest_name(name, known) {
            Some(nearest) => self.help(format!("did you mean `{nearest}`?")),
            None => self,
        }
    }

    /// Suggests the nearest of a few names, or else lists them.
    pub fn among(self, name: &str, known: &[&str]) -> Fault {
        let listed = self.help(format!("use one of {}", known.join(", ")));
        listed.suggest(name, known.iter().copied())
    }

    pub fn locate(self, source: &str, file: &str) -> ParseError {
        let (span, cause, help) = *self.0;
        let before = source[..span.start].trim_start_matches(super::lexer::BYTE_ORDER_MARK);
        let count = |count: usize| u32::try_from(count + 1).unwrap_or(u32::MAX);
        ParseError {
            file: file.to_owned(),
            line: count(before.matches('\n').count()),
            column: count(before.chars().rev().take_while(|&c| c != '\n').count()),
            span: span.start..span.end,
            cause,
            help,
        }
    }
}
