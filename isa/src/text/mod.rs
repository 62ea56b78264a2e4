//! The `.tile` text form of a [`Program`](crate::Program). `docs/reference/tile-language.md` is its manual.
//!
//! ```
//! let source = "
//!     tile 1
//!     tensor x: f32[256]
//!     buffer staged: f32[256] in UB
//!     vector {
//!         copy staged, x, 1KiB
//!     }";
//! let program = tiletime_isa::text::parse(source, "stage.tile")?;
//! assert!(tiletime_isa::text::print(&program).contains("copy staged, x, bytes=1024 @ 6"));
//! # Ok::<(), Box<tiletime_isa::text::ParseError>>(())
//! ```

mod error;
mod grammar;
mod layout;
mod lexer;
mod parse;
mod print;
#[cfg(test)]
mod tests;

pub use error::ParseError;
pub use parse::{RecordingError, RecordingReader, is_recording, parse};
pub use print::{RecordingWriter, print};

/// The version that [`print()`] writes, and the newest that [`parse()`] reads.
pub const FORMAT_VERSION: u32 = 1;
