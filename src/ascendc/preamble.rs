//! The text that many programs start with, which is parsed once and kept as a precompiled header.
//!
//! Parsing our headers and the C++ library's takes five times as long as parsing a small kernel. So the
//! prelude brings in the ones that a file would include anyway, always in the same order. The preprocessed
//! text has no macros left, and can be cut where the prelude ends.

/// The macros that make the prelude include more.
pub(super) const WITH_API: &str = "TILETIME_WITH_API";
pub(super) const WITH_HOST: &str = "TILETIME_WITH_HOST";

/// The header that [`WITH_API`] stands for.
pub(super) const API: &str = "kernel_operator.h";

/// A file's preprocessed text as its preamble, and all the rest.
pub(super) fn split(text: &str, prelude: &str) -> (String, String) {
    let range = text.find(&format!("/{prelude}\" 1\n")).and_then(|named| {
        let start = text[..named].rfind('\n')? + 1;
        let back = "\"<built-in>\" 2\n";
        let marker = start + text[start..].find(back)?;
        Some((start, text[..marker].rfind('\n')? + 1, marker + back.len()))
    });
    let (start, end, rest) = range.unwrap_or_default();
    (text[start..end].to_owned(), [&text[..start], &text[rest..]].concat())
}
