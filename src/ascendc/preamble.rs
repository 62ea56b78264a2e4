//! The text that many programs start with, which is parsed once and kept as precompiled headers.
//!
//! Parsing our headers and the C++ library's takes five times as long as parsing a small kernel. So every
//! file starts with the ones that it would include anyway, always in the same order. The preprocessed
//! text has no macros left, and can be cut where each ends. The library's part is the larger, and is the same
//! for the host and for every core.

/// The headers that every file starts with.
pub(super) const HEADERS: [&str; 2] = ["tiletime/standard.h", "tiletime/prelude.h"];

/// The macros that make those include more.
pub(super) const WITH_API: &str = "TILETIME_WITH_API";
pub(super) const WITH_HOST: &str = "TILETIME_WITH_HOST";

/// The header that [`WITH_API`] stands for.
pub(super) const API: &str = "kernel_operator.h";

/// Takes what came of one of [`HEADERS`] out of a file's preprocessed text.
pub(super) fn take(text: &mut String, header: &str) -> String {
    let range = text.find(&format!("/{header}\" 1\n")).and_then(|named| {
        let start = text[..named].rfind('\n')? + 1;
        let back = "\"<built-in>\" 2\n";
        let marker = start + text[start..].find(back)?;
        Some((start, text[..marker].rfind('\n')? + 1, marker + back.len()))
    });
    let (start, end, rest) = range.unwrap_or_default();
    text.drain(start..rest).as_str()[..end - start].to_owned()
}
