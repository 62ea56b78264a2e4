//! The command, with this interpreter as the host of scripts.

use std::ffi::OsString;

use pyo3::prelude::*;
use tiletime::cli::{self, Exit, Script, ScriptEnd, ScriptHost};

use crate::options::Options;
use crate::{Chip, read_runs};

struct Host<'py> {
    run_script: Bound<'py, PyAny>,
    /// What `run_script` raised. It catches the script's own exceptions, so this is a bug of ours.
    failure: Option<PyErr>,
}

impl Host<'_> {
    fn call(&self, script: Script) -> PyResult<ScriptEnd> {
        let Script { path, arguments, chip, options, colour, .. } = script;
        let (path, chip) = (path.into_os_string(), chip.map(Chip));
        let arguments = (path, arguments, chip, Options(options), colour);
        let (code, results): (i32, Vec<String>) = self.run_script.call1(arguments)?.extract()?;
        let runs: PyResult<Vec<_>> = results.iter().map(|text| read_runs(text)).collect();
        Ok(ScriptEnd { runs: runs?.concat(), exit: Exit::from_code(code) })
    }
}

impl ScriptHost for Host<'_> {
    fn run(&mut self, script: Script) -> ScriptEnd {
        self.call(script).unwrap_or_else(|failure| {
            self.failure = Some(failure);
            ScriptEnd { runs: Vec::new(), exit: Exit::Fault }
        })
    }
}

/// Runs the command and returns its exit status.
#[pyfunction]
pub fn main(arguments: Vec<OsString>, run_script: Bound<'_, PyAny>) -> PyResult<u8> {
    let mut host = Host { run_script, failure: None };
    let exit = cli::main(arguments, Some(&mut host));
    host.failure.map_or(Ok(exit as u8), Err)
}
