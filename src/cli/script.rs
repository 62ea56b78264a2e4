//! Scripts, which only a Python process can run.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::Exit;
use crate::{Chip, Error, Kernel, OperatorCall, Options, Run, Verdict};

const PYTHON: &str = "python3";

/// A script to run with its launches on the simulator.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Script {
    /// Its file.
    pub path: PathBuf,
    /// What follows the path in its `sys.argv`.
    pub arguments: Vec<OsString>,
    /// The name or model file of the chip that the user chose, if any. Each framework has a default.
    pub chip: Option<String>,
    /// What each launch computes.
    pub options: Options,
    /// Whether summaries are printed in colour.
    pub colour: bool,
}

/// How a script ended.
#[derive(Debug)]
pub struct ScriptEnd {
    /// Its launches, in order.
    pub runs: Vec<Run>,
    /// Its calls of operators whose kernels we do not have, in order.
    pub calls: Vec<OperatorCall>,
    /// Its own fate, whatever the runs found, or `None` if it was interrupted.
    pub ending: Option<Verdict>,
    /// Why its output could not be written, if it could not.
    pub output_failure: Option<std::io::Error>,
}

/// What a framework's compiler made of a file.
#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "one is made for each file, and never stored")]
pub enum Compiled {
    /// A kernel to launch.
    Kernel(Kernel),
    /// No kernel; this says why.
    Rejected(Run),
}

/// A Python interpreter.
pub trait ScriptHost {
    /// Runs a script as `__main__`, and prints each launch's summary.
    fn run(&mut self, script: Script) -> ScriptEnd;

    /// Compiles a file of which [`Kernel::needs_compiler`] holds.
    fn compile(&mut self, path: &Path, chip: &Chip) -> Result<Compiled, Error>;

    /// The folder of an installed package.
    fn package(&mut self, name: &str) -> Option<PathBuf>;
}

/// Repeats the command under `python3 -m tiletime`, as `inputs` need the package's `extra`.
pub(super) fn hand_to_python(
    command_line: &[OsString],
    inputs: &str,
    extra: &str,
) -> Result<Exit, Error> {
    let mut probe = Command::new(PYTHON);
    probe.args(["-c", "import tiletime._native"]);
    if !probe.output().is_ok_and(|output| output.status.success()) {
        return Err(Error::Argument(format!(
            "{inputs} need tiletime's Python package, which `{PYTHON}` does not have; install it \
             from tiletime's source folder with: {PYTHON} -m pip install '.[{extra}]'"
        )));
    }
    let mut python = Command::new(PYTHON);
    python.args(["-m", "tiletime"]).args(command_line);
    become_process(&mut python).map_err(|cause| Error::file("run", PYTHON.as_ref(), cause))
}

/// Replacing this process lets signals reach the script.
#[cfg(unix)]
fn become_process(command: &mut Command) -> std::io::Result<Exit> {
    Err(std::os::unix::process::CommandExt::exec(command))
}

#[cfg(not(unix))]
fn become_process(command: &mut Command) -> std::io::Result<Exit> {
    Ok(Exit::from_code(command.status()?.code().unwrap_or(1)))
}
