//! The `tiletime` command, without Python.

use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    ExitCode::from(tiletime::cli::main(std::env::args_os().collect(), None) as u8)
}
