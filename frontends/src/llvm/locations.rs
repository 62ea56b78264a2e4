//! Debug locations: the source line of an instruction, and of the calls that it was inlined at.

use std::collections::HashMap;
use std::sync::Arc;

use super::cursor::{Cursor, Parsed, name};

/// The most calls that are followed outwards. It also ends a garbled chain that is a circle.
const INLINED_CALLS: usize = 256;

/// A line of source, in a function that may have been inlined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frame<'m> {
    pub file: &'m Arc<str>,
    /// 0 where the optimiser merged instructions of several lines.
    pub line: u32,
}

/// The metadata of a module's line tables.
#[derive(Debug, Default)]
pub struct Locations {
    /// A location's line, scope and the location that it was inlined at.
    lines: HashMap<u32, (u32, u32, Option<u32>)>,
    /// The file of each scope.
    scopes: HashMap<u32, u32>,
    files: HashMap<u32, Arc<str>>,
    pub(super) function_names: HashMap<u32, String>,
}

impl Locations {
    /// Takes in a line that defines metadata.
    pub(super) fn read(&mut self, line: &str) -> Parsed<()> {
        let mut cursor = Cursor::new(line)?;
        let Ok(id) = cursor.next()?[1..].parse() else { return Ok(()) };
        cursor.expect("=")?;
        cursor.eat("distinct");
        let kind = cursor.next()?;
        if !line.trim_end().ends_with([')', '}']) {
            return Err("the line ends too early".into());
        }
        let reference = |field| cursor.reference(&[field, ":"]);
        let text = |field| cursor.after(&[field, ":"]).map(name);
        match kind {
            "!DILocation" => {
                let line = cursor.after(&["line", ":"]).and_then(|line| line.parse().ok());
                let scope = reference("scope").ok_or("a location has no scope")?;
                self.lines.insert(id, (line.unwrap_or(0), scope, reference("inlinedAt")));
            }
            "!DIFile" => self.files.extend(text("filename").map(|file| (id, file.into()))),
            _ => self.scopes.extend(reference("file").map(|file| (id, file))),
        }
        if kind == "!DISubprogram" {
            self.function_names.extend(text("name").map(|name| (id, name)));
        }
        Ok(())
    }

    /// Whether a location and all that it refers to are defined.
    pub(super) fn has(&self, location: u32) -> bool {
        self.frames(location).next().is_some()
    }

    /// The frames of a location, the innermost first.
    pub fn frames(&self, location: u32) -> impl Iterator<Item = Frame<'_>> {
        let outer = |&&(_, _, at): &&(u32, u32, Option<u32>)| self.lines.get(&at?);
        let chain = std::iter::successors(self.lines.get(&location), outer).take(INLINED_CALLS);
        chain.map_while(|&(line, scope, _)| {
            Some(Frame { file: self.files.get(self.scopes.get(&scope)?)?, line })
        })
    }
}
