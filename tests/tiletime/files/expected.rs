//! The `#~` comments of a test file.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use tiletime::isa::Named;
use tiletime::{Code, Severity, Status};

use super::Checked;
use super::formula::Formula;

/// A line that a finding points at.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mark {
    pub line: u32,
    pub severity: Severity,
    pub code: Code,
}

pub struct Output {
    pub tensor: String,
    pub formula: Formula,
    pub tolerance: f64,
}

#[derive(Default)]
pub struct Expected {
    pub chip: String,
    pub arguments: BTreeMap<String, i64>,
    pub malformed: Option<(u32, String)>,
    pub marks: BTreeSet<Mark>,
    /// Lines that rely on an assumption, each with a part of its message.
    pub assumed: Vec<(u32, String)>,
    status: Option<Status>,
    /// For a pipe, or for the whole launch.
    pub cycles: Vec<(Option<String>, RangeInclusive<u64>)>,
    pub printed: Option<Vec<String>>,
    pub outputs: Vec<Output>,
    pub needs_values: bool,
}

impl Expected {
    pub fn read(source: &str) -> Checked<Expected> {
        let mut expected = Expected { chip: "ascend950pr".into(), ..Expected::default() };
        for (line, text) in (1..).zip(source.lines()) {
            let mut pieces = text.split("#~");
            // An ordinary comment may speak of these.
            if pieces.next().is_some_and(|code| !code.contains('#')) {
                for piece in pieces {
                    expected
                        .add(line, piece.trim())
                        .map_err(|why| format!("line {line}: {why}"))?;
                }
            }
        }
        Ok(expected)
    }

    fn add(&mut self, line: u32, comment: &str) -> Checked {
        let (keyword, rest) = split(comment, " ")?;
        match keyword {
            "chip" => self.chip = rest.into(),
            "arg" => {
                let (name, value) = split(rest, "=")?;
                self.arguments.insert(name.into(), value.parse()?);
            }
            "needs" if rest == "values" => self.needs_values = true,
            "malformed" => self.malformed = Some((line, rest.into())),
            "assumes" => self.assumed.push((line, rest.into())),
            "status" => self.status = Some(named(rest)?),
            "cycles" => self.cycles.push((None, range(rest)?)),
            "busy" => {
                let (pipe, cycles) = split(rest, " ")?;
                self.cycles.push((Some(pipe.into()), range(cycles)?));
            }
            "prints" => self.printed.get_or_insert_default().push(rest.into()),
            "output" => {
                let (tensor, rest) = split(rest, "=")?;
                let (formula, tolerance) = rest.split_once(" within ").unwrap_or((rest, "0"));
                let (formula, tolerance) = (Formula::parse(formula)?, tolerance.parse()?);
                self.outputs.push(Output { tensor: tensor.into(), formula, tolerance });
            }
            _ => {
                _ = self.marks.insert(Mark { line, severity: named(keyword)?, code: named(rest)? })
            }
        }
        Ok(())
    }

    /// The stated status, or else the one that the marks imply.
    pub fn status(&self) -> Status {
        let any = |test: fn(&Mark) -> bool| self.marks.iter().any(test);
        self.status.unwrap_or(if any(|mark| mark.code == Code::Deadlock) {
            Status::Deadlock
        } else if any(|mark| mark.severity == Severity::Error) {
            Status::Fault
        } else {
            Status::Ok
        })
    }
}

fn split<'a>(text: &'a str, separator: &str) -> Checked<(&'a str, &'a str)> {
    let (first, rest) =
        text.split_once(separator).ok_or(format!("`{text}` lacks `{separator}`"))?;
    Ok((first.trim(), rest.trim()))
}

fn named<T: Named>(name: &str) -> Checked<T> {
    Ok(T::from_name(name).ok_or(format!("`{name}` is not understood"))?)
}

fn range(text: &str) -> Checked<RangeInclusive<u64>> {
    let (least, most) = split(text, "..")?;
    Ok(least.parse()?..=most.parse()?)
}
