//! Why a compiler's output did not become a program.

use tiletime_isa::{Site, Unsupported};

/// Why a compiler's output did not become a program.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LowerError {
    /// The input is not what the compiler and its exporter produce.
    #[error("{}malformed input: {cause}", site.as_ref().map_or(String::new(), |at| format!("{at}: ")))]
    Malformed {
        /// What is wrong.
        cause: String,
        /// The user's line, if the input got as far as naming one.
        site: Option<Site>,
    },
    /// The input is valid, but uses something that the simulator does not model.
    #[error(transparent)]
    Unsupported(#[from] Unsupported),
}
