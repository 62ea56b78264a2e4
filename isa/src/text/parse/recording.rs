//! Reads recordings. A launch may be larger than memory allows for text, so it is read in pieces,
//! each behind a copy of the launch's declarations.

use std::io::{self, BufRead, Read};
use std::sync::Arc;

use super::Parser;
use crate::ir::program::SiteIndex;
use crate::limits::{RECORDED_STORAGE_BYTES, RECORDING_PIECE_BYTES};
use crate::recording::{Head, Recording};
use crate::text::ParseError;
use crate::text::error::Parsed;
use crate::text::lexer::{BYTE_ORDER_MARK, Kind};
use crate::{Site, SiteId, TensorView};

/// A piece ends at the first closing brace at the margin past this many bytes.
const PIECE_BYTES: usize = 1 << 20;

/// Why a recording cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum RecordingError {
    /// Its bytes cannot be had, or are not text.
    #[error(transparent)]
    Read(#[from] io::Error),
    /// Its text is wrong.
    #[error(transparent)]
    Malformed(#[from] Box<ParseError>),
}

/// The launches of a recording, one after another.
pub struct RecordingReader<R> {
    source: R,
    file: String,
    /// The line that has been read and not yet used, and its number; empty at the end.
    line: String,
    line_number: u32,
    is_cut: bool,
}

/// A launch, as far as it has been read.
pub(super) struct Assembly {
    pub recording: Recording,
    pub has_ended: bool,
    known_sites: SiteIndex,
    last_named_file: Option<Arc<str>>,
}

impl Assembly {
    pub fn site_id(&mut self, site: Site, expression: Option<String>) -> SiteId {
        self.known_sites.id(&mut self.recording.head.program, site, expression)
    }
}

/// Whether a text is a recording rather than a program.
pub fn is_recording(source: impl BufRead) -> bool {
    let lines = source.take(RECORDING_PIECE_BYTES as u64).split(b'\n').map_while(Result::ok);
    let mut lines = lines.filter(|line| !line.trim_ascii().is_empty() && !line.starts_with(b"#"));
    lines.next().is_some_and(|first| starts_launch(&String::from_utf8_lossy(&first)))
        && lines.any(|line| line.starts_with(b"recorded chip"))
}

fn starts_launch(line: &str) -> bool {
    line.trim_start_matches(BYTE_ORDER_MARK).starts_with("tile ")
}

impl<R: BufRead> RecordingReader<R> {
    /// Starts to read. `file` names the source in errors.
    pub fn new(source: R, file: &str) -> Result<Self, RecordingError> {
        let (file, line) = (file.to_owned(), String::new());
        let mut reader = RecordingReader { source, file, line, line_number: 0, is_cut: false };
        reader.advance()?;
        Ok(reader)
    }

    /// Whether a launch read so far breaks off before its end. It holds its whole lines.
    pub fn is_cut(&self) -> bool {
        self.is_cut
    }

    /// The next launch, if there is one.
    pub fn next_launch(&mut self) -> Result<Option<Recording>, RecordingError> {
        if self.line.is_empty() {
            return Ok(None);
        }
        let (first_line, mut text) = (self.line_number, String::new());
        let is_section =
            |line: &str| ["block ", "work ", "ended "].iter().any(|s| line.starts_with(s));
        while !self.line.is_empty() && !is_section(&self.line) {
            self.take_line(&mut text)?;
        }
        let (head_bytes, head_lines) = (text.len(), self.line_number - first_line);
        let mut assembly = self.parse(&text, [first_line, 0, 0], |parser| parser.assembly())?;
        while !self.line.is_empty() && !starts_launch(&self.line) {
            let piece_line = self.line_number;
            text.truncate(head_bytes);
            let is_last = self.take_piece(&mut text, head_bytes + PIECE_BYTES)?;
            self.parse(&text, [first_line, head_lines, piece_line], |mut parser| {
                parser.head()?;
                parser.last_named_file = assembly.last_named_file.take();
                let read = parser.sections(&mut assembly);
                assembly.last_named_file = parser.last_named_file.take();
                let ran_out = parser.cursor.token.kind == Kind::End;
                read.or_else(|fault| if is_last && ran_out { Ok(()) } else { Err(fault) })
            })?;
        }
        self.is_cut |= !assembly.has_ended;
        Ok(Some(assembly.recording))
    }

    /// Appends a piece to `text`, and returns whether the file ends with it.
    fn take_piece(&mut self, text: &mut String, enough: usize) -> io::Result<bool> {
        while !self.line.is_empty() && !starts_launch(&self.line) {
            let closes = self.line.starts_with('}');
            self.take_line(text)?;
            if closes && text.len() >= enough {
                break;
            }
        }
        Ok(self.line.is_empty())
    }

    fn take_line(&mut self, text: &mut String) -> io::Result<()> {
        text.push_str(&self.line);
        if text.len() > RECORDING_PIECE_BYTES {
            let cause = format!("the section at line {} is too long", self.line_number);
            return Err(io::Error::new(io::ErrorKind::InvalidData, cause));
        }
        self.advance()
    }

    fn advance(&mut self) -> io::Result<()> {
        let mut bytes = std::mem::take(&mut self.line).into_bytes();
        bytes.clear();
        self.line_number = self.line_number.saturating_add(1);
        match (&mut self.source).take(RECORDING_PIECE_BYTES as u64).read_until(b'\n', &mut bytes) {
            Err(error) if error.kind() != io::ErrorKind::UnexpectedEof => return Err(error),
            // Half a line could pass for a whole one with other operands.
            _ if !bytes.ends_with(b"\n") && bytes.trim_ascii() != b"}" => bytes.clear(),
            _ => {}
        }
        self.line = String::from_utf8(bytes).map_err(|_| {
            let cause = format!("line {} is not UTF-8", self.line_number);
            io::Error::new(io::ErrorKind::InvalidData, cause)
        })?;
        Ok(())
    }

    /// `lines` is where the launch starts, how long its head is, and where the piece starts.
    fn parse<T>(
        &self,
        text: &str,
        [first_line, head_lines, piece_line]: [u32; 3],
        read: impl FnOnce(Parser<'_>) -> Parsed<T>,
    ) -> Result<T, Box<ParseError>> {
        let mut parser = Parser::new(text, &self.file);
        parser.line_shift = match piece_line {
            0 => first_line - 1,
            _ => piece_line - 1 - head_lines,
        };
        let shift = parser.line_shift;
        read(parser).map_err(|fault| {
            let error = fault.locate(text, &self.file);
            Box::new(ParseError { line: error.line.saturating_add(shift), span: 0..0, ..error })
        })
    }
}

impl Parser<'_> {
    /// Reads declarations up to `recorded`, and returns the kernel's name.
    fn declarations_of_recording(&mut self) -> Parsed<String> {
        let name = self.header()?;
        while self.cursor.skip_separators().text != "recorded" {
            if self.cursor.token.kind == Kind::End {
                let fault = self.cursor.expected("a `recorded` line");
                return Err(fault.help("`tiletime run` runs a program, and --record records it"));
            }
            self.declaration()?;
            self.cursor.end_of_statement()?;
        }
        Ok(name)
    }

    /// Moves past the head of a launch, so that its names are known.
    fn head(&mut self) -> Parsed {
        self.declarations_of_recording()?;
        while matches!(self.cursor.skip_separators().text, "recorded" | "place") {
            while !matches!(self.cursor.take().kind, Kind::LineEnd | Kind::End) {}
        }
        Ok(())
    }

    fn assembly(mut self) -> Parsed<Assembly> {
        let name = self.declarations_of_recording()?;
        let keyword = self.cursor.take().span();
        let chip = self.key("chip")?.cursor.string()?;
        let model = self.next_key("model")?.cursor.string()?;
        let version = self.next_key("version")?.cursor.string()?;
        let has_threads = self.cursor.comma();
        if has_threads {
            self.cursor.expect("simt")?;
        }
        let tensors = self.builder.program().tensors.len();
        let views = (0..tensors).map(|index| self.placement(index)).collect::<Parsed<_>>()?;
        if self.cursor.skip_separators().kind != Kind::End {
            return Err(self.cursor.expected("`block`, `work` or `ended` at the margin"));
        }
        let last_named_file = self.last_named_file.clone();
        let program = self.verified(name)?;
        if !program.scalars.is_empty() || program.cores.iter().any(|core| !core.body.is_empty()) {
            return Err(keyword.fault("a recording has no parameters, and its cores no code"));
        }
        let known_sites = SiteIndex::of(&program);
        let head = Head { program, views, has_threads, chip, model, version };
        let (works, tapes, ending) = Default::default();
        let recording = Recording { head, works, tapes, ending };
        Ok(Assembly { recording, has_ended: false, known_sites, last_named_file })
    }

    fn placement(&mut self, tensor: usize) -> Parsed<TensorView> {
        self.cursor.skip_separators();
        self.cursor.expect("place")?;
        let start = self.cursor.token.span();
        if self.fixed_integer()? != crate::Region::Tensor(tensor as u16).pointer() {
            return Err(start.fault("each tensor has a `place`, in the order of the declarations"));
        }
        let storage = self.next_key("storage")?.cursor.whole_number("a number")?;
        let offset: u64 = self.next_key("offset")?.cursor.whole_number("a number of bytes")?;
        let bytes = self.next_key("bytes")?.cursor.whole_number("a number of bytes")?;
        if offset.saturating_add(bytes) > RECORDED_STORAGE_BYTES {
            return Err(start.to(self.cursor.last).fault("this is larger than any memory"));
        }
        Ok(TensorView { storage, offset, bytes })
    }

    /// Takes `name=`.
    pub(super) fn key(&mut self, name: &str) -> Parsed<&mut Self> {
        self.cursor.expect(name)?;
        self.cursor.expect("=").map(|()| self)
    }

    /// Takes `, name=`.
    pub(super) fn next_key(&mut self, name: &str) -> Parsed<&mut Self> {
        self.cursor.expect(",")?;
        self.key(name)
    }
}
