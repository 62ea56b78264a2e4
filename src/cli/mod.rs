//! The `tiletime` command. The Rust binary and the Python package both enter at [`main`].
//!
//! Each subcommand is a module with its arguments and an `execute`. The ones that make runs share
//! the options and the reporting in `results`.

mod checks;
mod chips;
mod diff;
mod explain;
mod inspect;
mod program;
mod progress;
mod replay;
mod results;
mod run;
mod script;
mod tensors;

use std::ffi::OsString;
use std::io::{self, IsTerminal, Write};
use std::sync::{Mutex, PoisonError};

use clap::{Parser, Subcommand};

pub use script::{Compiled, Script, ScriptEnd, ScriptHost};

use crate::{Error, Run, Verdict};

/// Why standard output could not be written, if it could not.
static OUTPUT_FAILURE: Mutex<Option<io::Error>> = Mutex::new(None);

/// The command's exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// It ran, with no finding of severity `error`.
    Success = 0,
    /// There was an `error` finding, or the script failed.
    Fault = 1,
    /// Bad usage or malformed input.
    Usage = 2,
    /// Valid input uses something that is not modelled.
    Unsupported = 3,
    /// The user pressed Ctrl-C.
    Interrupted = 130,
}

impl From<Verdict> for Exit {
    fn from(verdict: Verdict) -> Exit {
        match verdict {
            Verdict::Passed => Exit::Success,
            Verdict::Unsupported => Exit::Unsupported,
            Verdict::NotCompiled | Verdict::Failed | Verdict::Fault => Exit::Fault,
        }
    }
}

impl Exit {
    /// The status of a program that made `runs`, and by itself came to `ending`.
    fn of(runs: &[Run], ending: Verdict) -> Exit {
        Verdict::of(runs, ending).0.into()
    }

    /// The status with this number; any other number is a failure.
    #[cfg(not(unix))]
    fn from_code(code: i32) -> Exit {
        let known = [Exit::Success, Exit::Usage, Exit::Unsupported, Exit::Interrupted];
        known.into_iter().find(|&exit| exit as i32 == code).unwrap_or(Exit::Fault)
    }
}

/// Simulate tile NPUs: a kernel's values, its hardware faults, and where its cycles go.
#[derive(Parser)]
#[command(name = "tiletime", bin_name = "tiletime", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a script's kernel launches, or one kernel, on a simulated chip
    Run(Box<run::Arguments>),
    /// Run a recording again, or read a trace or profile from the vendor's tools
    Replay(Box<replay::Arguments>),
    /// Show what changed between two files of results
    Diff(diff::Arguments),
    /// List the built-in chips, or show the constants of one
    Chips(chips::Arguments),
    /// Say what a finding's code means, or describe an instruction
    Explain(explain::Arguments),
}

/// Runs the command. `arguments` starts with the program's name. Without a `host`, scripts are
/// handed to `python3 -m tiletime`.
pub fn main(arguments: Vec<OsString>, host: Option<&mut dyn ScriptHost>) -> Exit {
    let exit = execute(&arguments, host);
    let Some(cause) = OUTPUT_FAILURE.lock().unwrap_or_else(PoisonError::into_inner).take() else {
        return exit;
    };
    print_error(&format!("error: cannot write to standard output: {cause}"));
    if exit == Exit::Success { Exit::Usage } else { exit }
}

fn execute(arguments: &[OsString], host: Option<&mut dyn ScriptHost>) -> Exit {
    let parsed = match Arguments::try_parse_from(arguments) {
        Ok(parsed) => parsed,
        Err(error) => {
            note_output(error.print());
            return if error.use_stderr() { Exit::Usage } else { Exit::Success };
        }
    };
    let done = match parsed.command {
        Command::Run(run) => run.execute(host, &arguments[1..]),
        Command::Replay(replay) => replay.execute(),
        Command::Diff(diff) => diff.execute(),
        Command::Chips(chips) => chips.execute(),
        Command::Explain(explain) => Ok(explain.execute()),
    };
    done.unwrap_or_else(|error| {
        for line in error.to_string().lines() {
            print_error(&format!("error: {line}"));
        }
        if matches!(error, Error::Unsupported(_)) { Exit::Unsupported } else { Exit::Usage }
    })
}

/// Whether standard output is a terminal that wants colour.
fn colour() -> bool {
    std::io::stdout().is_terminal()
        && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
        && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}

/// Unlike `print!`, this goes on after a failure, so that files are still written.
fn print(text: &str) {
    let mut out = std::io::stdout();
    note_output(out.write_all(text.as_bytes()).and_then(|()| out.flush()));
}

/// Has the command end with an error if a write to standard output failed. A reader that has gone, as
/// `head` does, is no failure.
fn note_output(written: io::Result<()>) {
    if let Some(cause) = written.err().filter(|cause| cause.kind() != io::ErrorKind::BrokenPipe) {
        OUTPUT_FAILURE.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(cause);
    }
}

fn print_error(line: &str) {
    let _ = writeln!(std::io::stderr(), "{}", tiletime_traces::printable(line));
}
