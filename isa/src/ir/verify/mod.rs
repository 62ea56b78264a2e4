//! The verifier. Once a program passes, the engine may rely on all of this:
//!
//! - Every variable, tensor, buffer and site that is named exists.
//! - Types agree. Conditions are `bool` and pointers `i64`. Both operands of an operator have its
//!   type, and it is defined for that type. A bitcast keeps the width. A constant's 64 bits are in
//!   the form that [`num`](crate::num) describes.
//! - Arrays are always indexed, by integers, and nothing else is. A constant index is in range.
//! - An instruction has one entry for each field of its schema. Required operands are present, each
//!   has a type that suits its kind, and constant ones are in range.
//! - A register operation matches its signature.
//! - A loop counts an integer with bounds of that type, and a constant step is positive.
//! - `break` and `continue` have a loop around them, in the same vector function if any.
//! - Each statement, and each thread index, appears only where its documentation allows.
//! - Declarations read only constants and scalar parameters; a default, only earlier parameters.
//! - Parameters have unique names. Workspaces have shapes. Buffers are on chip.
//! - There is at most one [`CoreProgram`](crate::CoreProgram) of each kind, on one core or more.
//! - Counts and depths stay within [`limits`], so recursion over a program is safe.

mod declarations;
mod expressions;
mod registers;
mod statements;
#[cfg(test)]
mod tests;

use crate::{Program, Site, SiteId, limits};

pub(crate) use expressions::{binary_is_defined, unary_is_defined};

/// More errors than this tell the reader nothing new.
const MAX_ERRORS: usize = 50;

/// A broken invariant.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}{cause}", site.as_ref().map_or(String::new(), |site| format!("{site}: ")))]
pub struct VerifyError {
    /// The source line, where the program has one.
    pub site: Option<Site>,
    /// What is wrong.
    pub cause: String,
    pub(crate) item: Item,
}

/// The part of a program that an error is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Item {
    Blocks,
    Tensor(usize),
    Buffer(usize),
    Variable(usize),
    Core(usize),
    /// Statements are numbered through all cores, outer ones first.
    Statement(usize),
}

/// Checks every invariant that the engine relies on.
pub fn verify(program: &Program) -> Result<(), Vec<VerifyError>> {
    let mut verifier = Verifier {
        program,
        errors: Vec::new(),
        item: Item::Blocks,
        site: SiteId::NONE,
        context: Context::Declaration,
        is_parameter: vec![false; program.variables.len()],
        statements: 0,
    };
    verifier.declarations();
    verifier.cores();
    if verifier.statements > limits::STATEMENTS {
        verifier.report(Err(format!("there are more than {} statements", limits::STATEMENTS)));
    }
    if verifier.errors.is_empty() { Ok(()) } else { Err(verifier.errors) }
}

/// What evaluates the code being checked.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Context {
    Declaration,
    ScalarUnit,
    Simd,
    Simt,
}

/// The cause of an error, if there is one.
type Checked<T = ()> = Result<T, String>;

struct Verifier<'a> {
    program: &'a Program,
    errors: Vec<VerifyError>,
    item: Item,
    site: SiteId,
    context: Context,
    is_parameter: Vec<bool>,
    statements: usize,
}

impl Verifier<'_> {
    /// Attributes the errors that follow.
    fn enter(&mut self, item: Item, site: SiteId) {
        (self.item, self.site) = (item, site);
        if site != SiteId::NONE && self.program.site(site).is_none() {
            self.report(Err(format!("site {} does not exist", site.0)));
        }
    }

    fn report(&mut self, checked: Checked) {
        if let Err(cause) = checked
            && self.errors.len() < MAX_ERRORS
        {
            let site = self.program.site(self.site).cloned();
            self.errors.push(VerifyError { site, cause, item: self.item });
        }
    }
}

/// Fails with a formatted cause unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($cause:tt)+) => {{
        let holds: bool = $condition;
        if !holds {
            return Err(format!($($cause)+));
        }
    }};
}
use ensure;
