//! The command, with this interpreter as the host of scripts.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use pyo3::prelude::*;
use tiletime::cli::{self, Compiled, Script, ScriptEnd, ScriptHost};
use tiletime::{Error, OperatorCall, Printer, Verdict};

use crate::kernel::Kernel;
use crate::options::Options;
use crate::{Chip, printer, read_all_runs, read_runs, verdict};

/// The fields of `tiletime._command.End`.
#[derive(FromPyObject)]
struct End {
    ending: Option<verdict::Verdict>,
    runs: Vec<String>,
    calls: Vec<CallArgument>,
    output_errno: Option<i32>,
}

/// An operator's name, its time, and the number of launches before it.
type CallArgument = (String, Option<f64>, usize);

fn operator_calls(calls: Vec<CallArgument>) -> Vec<OperatorCall> {
    calls.into_iter().map(|(name, time_us, after)| OperatorCall { name, time_us, after }).collect()
}

/// What the terminal shows of a script.
#[pyclass(module = "tiletime._native")]
pub struct Transcript {
    transcript: tiletime::Transcript,
    colour: bool,
}

#[pymethods]
impl Transcript {
    #[new]
    fn new(colour: bool) -> Transcript {
        Transcript { transcript: tiletime::Transcript::default(), colour }
    }

    fn launch(&mut self, results: &str, sources: BTreeMap<String, String>) -> PyResult<String> {
        let mut printer = printer(&sources, self.colour);
        Ok(read_runs(results)?
            .into_iter()
            .map(|run| self.transcript.launch(&mut printer, run))
            .collect())
    }

    fn close(&self, calls: Vec<CallArgument>) -> String {
        self.transcript.close(&Printer::new(self.colour), &operator_calls(calls))
    }
}

struct Host<'py> {
    run_script: Bound<'py, PyAny>,
    compile_file: Bound<'py, PyAny>,
    /// What `run_script` raised. It catches the script's own exceptions, so this is a bug of ours.
    failure: Option<PyErr>,
}

impl Host<'_> {
    fn call(&self, script: Script) -> PyResult<ScriptEnd> {
        let Script { path, arguments, chip, options, colour, .. } = script;
        let arguments = (path.into_os_string(), arguments, chip, Options(options), colour);
        let end: End = self.run_script.call1(arguments)?.extract()?;
        Ok(ScriptEnd {
            runs: read_all_runs(&end.runs)?,
            calls: operator_calls(end.calls),
            ending: end.ending.map(Verdict::from),
            output_failure: end.output_errno.map(std::io::Error::from_raw_os_error),
        })
    }
}

impl ScriptHost for Host<'_> {
    fn run(&mut self, script: Script) -> ScriptEnd {
        self.call(script).unwrap_or_else(|failure| {
            self.failure = Some(failure);
            let (runs, calls) = Default::default();
            ScriptEnd { runs, calls, ending: Some(Verdict::Failed), output_failure: None }
        })
    }

    fn package(&mut self, name: &str) -> Option<PathBuf> {
        crate::ascendc::package(self.compile_file.py(), name)
    }

    /// `compile_file` returns a kernel or the results of a refusal, and raises for bad input.
    fn compile(&mut self, path: &Path, chip: &tiletime::Chip) -> Result<Compiled, Error> {
        let made = self.compile_file.call1((path.as_os_str(), Chip(chip.clone())));
        let compiled = made.and_then(|made| match made.cast::<Kernel>() {
            Ok(kernel) => Ok(Compiled::Kernel(kernel.get().0.clone())),
            Err(_) => Ok(Compiled::Rejected(read_runs(&made.extract::<String>()?)?.remove(0))),
        });
        compiled.map_err(|error| Error::Malformed(error.value(self.compile_file.py()).to_string()))
    }
}

/// Runs the command and returns its exit status.
#[pyfunction]
pub fn main(
    arguments: Vec<OsString>,
    run_script: Bound<'_, PyAny>,
    compile_file: Bound<'_, PyAny>,
) -> PyResult<u8> {
    let mut host = Host { run_script, compile_file, failure: None };
    let exit = cli::main(arguments, Some(&mut host));
    host.failure.map_or(Ok(exit as u8), Err)
}
