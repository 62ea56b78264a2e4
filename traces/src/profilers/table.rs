//! The vendor's CSV files, also as a spreadsheet in any country saves them again.

use std::io::Read;
use std::path::Path;

use csv_core::ReadFieldResult;
use tiletime_isa::limits::FILE_BYTES;

use super::VendorError;
use crate::{Progress, format_bytes, open_text};

const DELIMITERS: [u8; 4] = *b",;\t|";
/// How far down the headings may stand, under titles and the like.
const HEADING_LINES: usize = 32;

/// The headings of a table, and the text from them on.
pub(super) struct Headings<'t> {
    names: Vec<String>,
    delimiter: u8,
    text: &'t str,
    lines_above: u64,
}

impl<'t> Headings<'t> {
    /// The first line that has `column` among others.
    pub fn find(mut text: &'t str, column: &str) -> Option<Headings<'t>> {
        for (line, lines_above) in text.split_inclusive('\n').take(HEADING_LINES).zip(0..) {
            for delimiter in DELIMITERS {
                let (_, names) = records(line, delimiter).next().unwrap_or_default();
                let headings = Headings { names, delimiter, text, lines_above };
                if headings.names.len() > 1 && headings.position(column).is_some() {
                    return Some(headings);
                }
            }
            text = &text[line.len()..];
        }
        None
    }

    pub fn position(&self, column: &str) -> Option<usize> {
        self.names.iter().position(|name| name.eq_ignore_ascii_case(column))
    }

    /// The decimal mark that the cells show, where they show only one.
    fn decimal_mark(&self) -> Option<Mark> {
        let mut shown = [false; 2];
        for (_, record) in records(self.text, self.delimiter) {
            for cell in &record {
                match Mark::BOTH.map(|mark| mark.read(cell)) {
                    [Some(_), None] => shown[0] = true,
                    [None, Some(_)] => shown[1] = true,
                    _ => {}
                }
            }
        }
        match shown {
            [true, false] => Some(Mark::Point),
            [false, true] => Some(Mark::Comma),
            [false, false] if self.delimiter == b',' => Some(Mark::Point),
            _ => None,
        }
    }
}

/// The cells of each row, with the number of the line where it ends.
fn records(text: &str, delimiter: u8) -> impl Iterator<Item = (u64, Vec<String>)> {
    let mut reader = csv_core::ReaderBuilder::new().delimiter(delimiter).build();
    let (mut rest, mut piece) = (text.as_bytes(), [0; 256]);
    std::iter::from_fn(move || {
        let (mut cells, mut cell) = (Vec::new(), Vec::new());
        loop {
            let (result, read, written) = reader.read_field(rest, &mut piece);
            let line = reader.line() - u64::from(rest[..read].ends_with(b"\n"));
            rest = &rest[read..];
            cell.extend_from_slice(&piece[..written]);
            match result {
                ReadFieldResult::InputEmpty | ReadFieldResult::OutputFull => {}
                ReadFieldResult::Field { record_end } => {
                    cells.push(String::from_utf8_lossy(&cell).trim().to_owned());
                    cell.clear();
                    if record_end {
                        return Some((line, cells));
                    }
                }
                ReadFieldResult::End => return None,
            }
        }
    })
}

/// A decimal mark. The other one may group thousands.
#[derive(Clone, Copy)]
enum Mark {
    Point,
    Comma,
}

impl Mark {
    const BOTH: [Mark; 2] = [Mark::Point, Mark::Comma];

    fn read(self, cell: &str) -> Option<f64> {
        let (decimal, thousands) = if let Mark::Point = self { ('.', ',') } else { (',', '.') };
        let (whole, fraction) = cell.split_once(decimal).unwrap_or((cell, ""));
        let groups: Vec<&str> =
            whole.split([thousands, ' ', '\u{a0}', '\u{202f}', '\'', '’']).collect();
        if let [first, rest @ ..] = &groups[..]
            && !rest.is_empty()
            && (!(1..=3).contains(&first.len())
                || first.starts_with('0')
                || rest.iter().any(|group| group.len() != 3))
        {
            return None;
        }
        let point = if cell.contains(decimal) { "." } else { "" };
        let number = format!("{}{point}{fraction}", groups.concat()).parse().ok();
        number.filter(|number: &f64| number.is_finite() && *number >= 0.0)
    }
}

/// Why a row gives nothing.
pub(super) enum Refusal {
    /// The row is left out, with a warning.
    Row(String),
    /// The whole table is refused.
    Table(String),
}

/// One row, whose cells are looked up by their headings.
pub(super) struct Cells<'a> {
    headings: &'a Headings<'a>,
    record: &'a [String],
    mark: Option<Mark>,
}

impl Cells<'_> {
    fn get(&self, column: &str) -> Option<&str> {
        let cell = self.record.get(self.headings.position(column)?)?;
        let is_void = ["", "NA", "N/A", "#N/A"].iter().any(|void| cell.eq_ignore_ascii_case(void));
        (!is_void).then_some(cell.as_str())
    }

    fn lacks(&self, column: &str) -> Refusal {
        match self.headings.position(column) {
            Some(_) => Refusal::Row(format!("`{column}` has no value")),
            None => Refusal::Table(format!("the table has no column `{column}`")),
        }
    }

    pub fn text(&self, column: &str) -> Result<&str, Refusal> {
        self.get(column).ok_or_else(|| self.lacks(column))
    }

    pub fn number(&self, column: &str) -> Result<f64, Refusal> {
        self.optional_number(column)?.ok_or_else(|| self.lacks(column))
    }

    pub fn optional_number(&self, column: &str) -> Result<Option<f64>, Refusal> {
        let Some(cell) = self.get(column) else { return Ok(None) };
        let cause = match (Mark::BOTH.map(|mark| mark.read(cell)), self.mark) {
            ([Some(_), Some(_)], Some(mark)) => return Ok(mark.read(cell)),
            ([Some(point), Some(comma)], None) if point != comma => format!(
                "which may be {point} or {comma}; save the table with commas between its cells \
                 and decimal points"
            ),
            ([None, None], _) => "which is no time or count".to_owned(),
            ([point, comma], _) => return Ok(point.or(comma)),
        };
        Err(Refusal::Table(format!("`{column}` is `{cell}`, {cause}")))
    }
}

/// Gives `take` each row of the table that has `column`, and adds to `warnings` what is left out.
pub(super) fn read(
    path: &Path,
    column: &str,
    progress: &Progress,
    warnings: &mut Vec<String>,
    mut take: impl FnMut(&Cells<'_>) -> Result<(), Refusal>,
) -> Result<(), VendorError> {
    let (failed, mut bytes) = (|cause| VendorError::new(path, cause), Vec::new());
    let stated = path.metadata().map_or(0, |file| file.len());
    if stated <= FILE_BYTES {
        open_text(path, progress)
            .and_then(|source| source.take(FILE_BYTES + 1).read_to_end(&mut bytes))
            .map_err(|cause| failed(cause.to_string()))?;
    }
    if stated.max(bytes.len() as u64) > FILE_BYTES {
        return Err(failed(format!("it is larger than {}", format_bytes(FILE_BYTES))));
    }
    // A lone carriage return ends a line in what Excel for the Mac saves.
    let text = String::from_utf8_lossy(&bytes).replace("\r\n", "\n").replace('\r', "\n");
    let headings = &Headings::find(&text, column)
        .ok_or_else(|| failed(format!("the table has no column `{column}`")))?;
    let (mark, mut taken, mut left_out) = (headings.decimal_mark(), false, None);
    let named = headings.names.iter().filter(|name| !name.is_empty()).count();
    for (line, record) in records(headings.text, headings.delimiter).skip(1) {
        if record.iter().all(String::is_empty) || record == headings.names {
            continue;
        }
        let line = headings.lines_above + line;
        let outcome = match record.len() < named {
            true => Err(Refusal::Row("the row breaks off".into())),
            false => take(&Cells { headings, record: &record, mark }),
        };
        match outcome {
            Ok(()) => taken = true,
            Err(Refusal::Row(cause)) => left_out.get_or_insert((line, cause, 0)).2 += 1,
            Err(Refusal::Table(cause)) => return Err(failed(format!("line {line}: {cause}"))),
        }
    }
    match left_out {
        Some((line, cause, _)) if !taken => return Err(failed(format!("line {line}: {cause}"))),
        Some((line, cause, count)) => warnings
            .push(format!("{}:{line}: {cause}; {count} row(s) were left out", path.display())),
        None => {}
    }
    Ok(())
}
