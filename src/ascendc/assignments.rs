//! Assignments of 8-bit and 4-bit numbers through a pointer into UB.
//!
//! Their types are structs in our headers, and C++ has no `=` for a struct in another address space. Only clang
//! knows which assignments have such types, so those that it rejects are rewritten. See `Assigned` in `core.h`.

use std::collections::BTreeSet;

use super::diagnostics::messages;

/// The preprocessed `text` with those assignments rewritten that clang's `output` rejects, if there are any.
pub(super) fn mended(text: &str, output: &str) -> Option<String> {
    let messages = messages(output);
    let rejected = messages.chunk_by(|_, next| !next.is_error).filter(|group| {
        group[0].text == "no viable overloaded '='"
            && group.iter().any(|it| it.text.contains("'this' object is in address space"))
    });
    let places: BTreeSet<_> =
        rejected.map(|it| (&*it[0].site.file, it[0].site.line, it[0].column)).collect();
    let (mut mended, mut file, mut number) = (String::new(), "", 1);
    for line in text.split_inclusive('\n') {
        let start = mended.len();
        mended += line;
        if let Some(marked) = marker(line) {
            (file, number) = marked;
            continue;
        }
        for (.., column) in places.range((file, number, 1)..(file, number + 1, 0)).rev() {
            let rest = line.get(column - 1..).unwrap_or_default();
            if rest.starts_with('=') && !rest.starts_with("==") {
                mended.insert_str(start + column - 1, "|= ::tiletime::Assigned{} ");
            }
        }
        number += 1;
    }
    (mended.len() > text.len()).then_some(mended)
}

/// The file and number that a line marker gives the next line.
fn marker(line: &str) -> Option<(&str, u32)> {
    let (number, rest) = line.strip_prefix("# ")?.split_once(" \"")?;
    Some((rest.rsplit_once('"')?.0, number.parse().ok()?))
}
