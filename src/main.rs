//! The `tiletime` command, without Python.

use std::process::ExitCode;

fn main() -> ExitCode {
    ExitCode::from(tiletime::cli::main(std::env::args_os().collect(), None) as u8)
}
