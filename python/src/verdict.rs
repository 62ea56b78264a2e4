//! The verdict on a program, for the pytest plugin and sweeps.

use pyo3::prelude::*;

use crate::read_all_runs;

/// How a program fared; see `tiletime::Verdict`.
#[pyclass(eq, frozen, hash, from_py_object, module = "tiletime._native")]
#[pyo3(rename_all = "SCREAMING_SNAKE_CASE")]
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Verdict {
    Passed,
    Unsupported,
    NotCompiled,
    Failed,
    Fault,
}

#[pymethods]
impl Verdict {
    /// The command's exit status for it.
    #[getter]
    fn status(&self) -> i32 {
        tiletime::cli::Exit::from(tiletime::Verdict::from(*self)) as i32
    }
}

macro_rules! conversions {
    ($($variant:ident),+) => {
        impl From<Verdict> for tiletime::Verdict {
            fn from(verdict: Verdict) -> Self {
                match verdict { $(Verdict::$variant => Self::$variant),+ }
            }
        }

        impl From<tiletime::Verdict> for Verdict {
            fn from(verdict: tiletime::Verdict) -> Self {
                match verdict { $(tiletime::Verdict::$variant => Self::$variant),+ }
            }
        }
    };
}
conversions!(Passed, Unsupported, NotCompiled, Failed, Fault);

/// The verdict on the runs in `results` and the program's own `ending`, and the run that decides it.
#[pyfunction]
pub fn verdict(results: Vec<String>, ending: Verdict) -> PyResult<(Verdict, Option<usize>)> {
    let (verdict, run) = tiletime::Verdict::of(&read_all_runs(&results)?, ending.into());
    Ok((verdict.into(), run))
}
