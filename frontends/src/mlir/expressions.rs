//! The user's expression behind each location.
//!
//! MLIR keeps only a line and a column. A launch from Python adds the text in an alias, with each
//! one's statement line and depth: `#expressions = [[loc("kernel.py":15:56), 15, 1, "x + y"]]`.
//! A second text is the `tl.load` or `tl.store` that the expression addresses.

use std::collections::BTreeMap;

use tiletime_isa::Site;

use super::{Attribute, Location, Module};

/// An expression in a kernel's Python.
#[derive(Debug)]
pub(crate) struct Expression {
    /// Its text, which is cut if it is long.
    pub text: String,
    /// How many levels of syntax lie between its statement and it.
    pub depth: i64,
    /// The first line of its statement.
    pub statement_line: u32,
    /// The text of the load that it is part of, or of the store whose pointers it is part of.
    pub access: Option<String>,
}

/// Expressions by their line and column.
pub(super) type Expressions = BTreeMap<(Site, u32), Expression>;

pub(super) fn read(alias: &Attribute) -> Option<Expressions> {
    let entry = |entry: &Attribute| {
        let [Attribute::Location(at), line, depth, Attribute::Text(text), rest @ ..] =
            entry.list()?
        else {
            return None;
        };
        let (frame, statement_line) = (at.frames.first()?, line.int()?.try_into().ok()?);
        let access = if let [Attribute::Text(access)] = rest { Some(access.clone()) } else { None };
        let expression =
            Expression { text: text.clone(), depth: depth.int()?, statement_line, access };
        Some(((frame.site.clone(), frame.column), expression))
    };
    alias.list()?.iter().map(entry).collect()
}

impl Module {
    /// The user's expression that the op at `location` helps to compute.
    pub fn expression(&self, location: &Location) -> Option<&Expression> {
        let frame = location.in_python()?;
        self.expressions.get(&(frame.site.clone(), frame.column))
    }
}
