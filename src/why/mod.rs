//! `--why`: from the name of an element to the steps that gave it its value.

mod elements;
mod words;

use std::collections::BTreeSet;
use std::str::FromStr;
use std::sync::{Mutex, PoisonError};

pub(crate) use elements::Named;
pub(crate) use words::describe;

use crate::Error;

/// One element of a kernel's tensor parameter, such as `y[2,99]`.
#[derive(Debug)]
pub struct Question {
    tensor: String,
    indices: Vec<i64>,
    /// Why each launch so far that had no such element had none.
    misses: Mutex<BTreeSet<String>>,
}

impl FromStr for Question {
    type Err = Error;

    fn from_str(text: &str) -> Result<Question, Error> {
        let parse = || {
            let (tensor, indices) = text.trim().strip_suffix(']')?.split_once('[')?;
            let indices = indices.split(',').map(|index| index.trim().parse().ok());
            let (tensor, misses) = (tensor.trim().to_owned(), Mutex::default());
            Some(Question { tensor, indices: indices.collect::<Option<_>>()?, misses })
        };
        let refusal =
            || format!("`{text}` names no element; the form is TENSOR[I,J], such as y[2,99]");
        parse().ok_or_else(|| Error::Argument(refusal()))
    }
}

impl std::fmt::Display for Question {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}{:?}", self.tensor, self.indices)
    }
}

impl Question {
    /// Remembers why a launch has no answer. Another launch of the same program may have one.
    pub(crate) fn note_miss(&self, cause: &Error) {
        self.misses.lock().unwrap_or_else(PoisonError::into_inner).insert(cause.to_string());
    }

    /// The error for a program none of whose launches had an answer.
    pub(crate) fn unanswered(&self) -> Error {
        let misses = self.misses.lock().unwrap_or_else(PoisonError::into_inner);
        let causes: Vec<_> = misses.iter().map(String::as_str).collect();
        let causes =
            if causes.is_empty() { "no launch was selected".into() } else { causes.join("\n") };
        Error::Argument(format!("--why found no `{self}`: {causes}"))
    }
}
