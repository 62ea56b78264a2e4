//! End-to-end tests of the library and the command.

mod ascend910b;
mod command;
mod contention;
mod files;
mod fuzzed;
mod hivm;
mod hosts;
mod inspect;
#[cfg(target_os = "linux")]
mod limits;
mod llvm;
mod models;
mod ordering;
mod replay;
mod steady;
mod stored;
mod text;
mod vector_library;
mod why;

/// A folder of files that are not ours to keep. The tests that read one are ignored unless asked for.
fn outside(folder: &str) -> std::path::PathBuf {
    let shared = std::env::var_os("TILETIME_SHARED").unwrap_or("../shared".into());
    std::path::Path::new(&shared).join(folder)
}
