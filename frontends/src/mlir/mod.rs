//! A reader of MLIR's generic form, which has one grammar for every dialect.

mod affine;
mod attributes;
mod expressions;
mod ir;
mod operations;
mod parser;
#[cfg(test)]
mod tests;
mod types;

pub(crate) use ir::{
    Affine, AffineMap, AffineOp, Attribute, Block, Frame, Layout, Location, MemRef, Module, Op,
    Type, ValueId,
};
use tiletime_isa::Site;

use crate::LowerError;

/// Reads the last module in `text`, which may stand among a compiler's log lines.
pub(crate) fn parse(text: &str, file: &str) -> Result<Module, LowerError> {
    operations::module(text.trim_start_matches('\u{feff}')).map_err(|error| {
        let site = Some(Site { file: file.into(), line: error.line });
        LowerError::Malformed { cause: error.cause, site }
    })
}

/// The `loc(...)` that `text` starts with, if it does, and what follows it.
pub(crate) fn leading_location(text: &str) -> Option<(Location, &str)> {
    let mut parser = text.starts_with("loc(").then(|| parser::Parser::new(text, 0, 0))?;
    Some((parser.location().ok()?, &text[parser.at..]))
}

/// Whether `text` holds a module in the generic form, rather than in the dialects' own syntax.
pub(crate) fn is_generic(text: &str) -> bool {
    operations::module_start(text.trim_start_matches('\u{feff}')).is_some()
}
