//! Reads the text form in one pass. Only expressions have a syntax tree, since their literals take
//! their types from what surrounds them.

mod cursor;
mod declarations;
mod functions;
mod operations;
mod pointers;
mod recording;
mod scope;
mod sections;
mod statements;
mod syntax;
mod typing;
mod views;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Arc;

use self::cursor::Cursor;
pub use self::recording::{RecordingError, RecordingReader, is_recording};
use self::scope::Scope;
use super::error::{ParseError, Parsed, Span};
use super::lexer::Kind;
use crate::ir::verify::Item;
use crate::limits::STATEMENTS;
use crate::{Builder, Expr, Program, Site, SiteId, Space};

/// Keeps a program's size in proportion to its text.
const COPIED_NODES_PER_BYTE: usize = 4;

/// Reads and verifies a program. `file` names the source in sites and errors.
pub fn parse(source: &str, file: &str) -> Result<Program, Box<ParseError>> {
    let program = check_length(source).and_then(|()| Parser::new(source, file).program());
    program.map_err(|fault| Box::new(fault.locate(source, file)))
}

/// Refuses too long a program before it fills the host's memory.
fn check_length(source: &str) -> Parsed {
    let mut ends = source.bytes().enumerate().filter(|(_, byte)| matches!(byte, b'\n' | b';'));
    let Some((start, _)) = ends.nth(STATEMENTS) else { return Ok(()) };
    let cause = format!("the program has more than {STATEMENTS} lines and statements");
    Err(Span { start, end: start }.fault(cause))
}

struct Parser<'a> {
    cursor: Cursor<'a>,
    builder: Builder,
    scope: Scope<'a>,
    spans: Spans,
    /// The end of the buffers so far in each memory, unless it is too hard to compute.
    free_from: BTreeMap<Space, Option<Expr>>,
    own_file: Arc<str>,
    last_named_file: Option<Arc<str>>,
    /// What to add to a line of the source to get that of the file.
    line_shift: u32,
    open_bodies: usize,
    /// How much more may be copied from constants and shapes to where they are used.
    nodes_to_copy: Cell<usize>,
}

/// Where each thing that the verifier may object to was written.
#[derive(Default)]
struct Spans {
    blocks: Option<Span>,
    tensors: Vec<Span>,
    buffers: Vec<Span>,
    variables: Vec<Span>,
    cores: Vec<Span>,
    statements: Vec<Span>,
}

impl Spans {
    fn of(&self, item: Item) -> Span {
        match item {
            Item::Blocks => self.blocks.unwrap_or_default(),
            Item::Tensor(index) => self.tensors[index],
            Item::Buffer(index) => self.buffers[index],
            Item::Variable(index) => self.variables[index],
            Item::Core(index) => self.cores[index],
            Item::Statement(index) => self.statements[index],
        }
    }
}

impl<'a> Parser<'a> {
    fn new(source: &'a str, file: &str) -> Self {
        Parser {
            cursor: Cursor::new(source),
            builder: Builder::new(""),
            scope: Scope::default(),
            spans: Spans::default(),
            free_from: BTreeMap::new(),
            own_file: file.into(),
            last_named_file: None,
            line_shift: 0,
            open_bodies: 0,
            nodes_to_copy: Cell::new(
                source.len().saturating_mul(COPIED_NODES_PER_BYTE).max(1 << 20),
            ),
        }
    }

    fn program(mut self) -> Parsed<Program> {
        let name = self.header()?;
        while self.cursor.skip_separators().kind != Kind::End {
            self.declaration()?;
            self.cursor.end_of_statement()?;
        }
        self.verified(name)
    }

    fn verified(self, name: String) -> Parsed<Program> {
        let program = Program { name, ..self.builder.finish() };
        let errors = crate::verify(&program).err().into_iter().flatten();
        match errors.min_by_key(|error| self.spans.of(error.item).start) {
            Some(first) => Err(self.spans.of(first.item).fault(first.cause)),
            None => Ok(program),
        }
    }

    /// Reads the version, and returns the kernel's name.
    fn header(&mut self) -> Parsed<String> {
        let newest = super::FORMAT_VERSION;
        self.cursor.skip_separators();
        if !self.cursor.eat("tile") {
            return Err(self.cursor.expected(&format!("the format version, `tile {newest}`")));
        }
        let span = self.cursor.token.span();
        let version: u64 = self.cursor.whole_number("a format version")?;
        if version > newest.into() {
            let cause =
                format!("this file has format version {version}; the newest known is {newest}");
            return Err(span.fault(cause).help("a newer tiletime can read it"));
        }
        if version == 0 {
            return Err(span.fault("format versions start at 1"));
        }
        self.cursor.end_of_statement()?;
        self.cursor.skip_separators();
        if !self.cursor.eat("kernel") {
            let stem = std::path::Path::new(&*self.own_file).file_stem().unwrap_or_default();
            return Ok(stem.to_string_lossy().into_owned());
        }
        let name = self.cursor.name()?.name()?.0.into_owned();
        self.cursor.end_of_statement()?;
        Ok(name)
    }

    /// Accounts for copies of `values`.
    fn copying<'e>(&self, values: impl IntoIterator<Item = &'e Expr>, span: Span) -> Parsed {
        let mut nodes = 0;
        values.into_iter().for_each(|value| value.walk(&mut |_| nodes += 1));
        let left = self.nodes_to_copy.get().checked_sub(nodes).ok_or_else(|| {
            let fault = span.fault("the program is too large once its constants are filled in");
            fault.help("compute long ones once, with `let`")
        })?;
        self.nodes_to_copy.set(left);
        Ok(())
    }

    /// The site after an `@`, or else `line` of this file.
    fn site(&mut self, line: u32) -> Parsed<Option<Site>> {
        if !self.cursor.eat("@") {
            let line = line.saturating_add(self.line_shift);
            return Ok(Some(Site { file: self.own_file.clone(), line }));
        }
        if self.cursor.eat("none") {
            return Ok(None);
        }
        if self.cursor.token.kind == Kind::Text {
            self.last_named_file = Some(self.cursor.string()?.into());
            self.cursor.expect(":")?;
        }
        let Some(file) = self.last_named_file.clone() else {
            return Err(self.cursor.expected(r#"a file and line such as "kernel.py":12"#));
        };
        Ok(Some(Site { file, line: self.cursor.whole_number("a line number")? }))
    }

    /// The user's expression, which may follow a site as a string.
    fn source_expression(&mut self) -> Parsed<Option<String>> {
        (self.cursor.token.kind == Kind::Text).then(|| self.cursor.string()).transpose()
    }

    fn site_id(&mut self, line: u32) -> Parsed<SiteId> {
        let is_given = self.cursor.token.text == "@";
        let Some(site) = self.site(line)? else { return Ok(SiteId::NONE) };
        let expression = if is_given { self.source_expression()? } else { None };
        Ok(self.builder.expression_id(site, expression))
    }
}
