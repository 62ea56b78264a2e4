//! What a kernel sees of an operator's tiling header. The rest of it is the host's, and needs the toolkit.

use std::path::Path;

use tiletime_isa::limits::FILE_BYTES;

use crate::files;

const BEGIN: &str = "BEGIN_TILING_DATA_DEF";
/// Only a host can include a header whose name has one of these.
const TOOLKIT: [&str; 5] =
    ["register/op_", "exe_graph/", "graph/", "tiling_base", "platform/platform_info"];

/// The definitions and constants of a header, each at its own line, if it cannot be included whole.
pub(super) fn kernels_part(header: &Path) -> Option<String> {
    let text = read(header)?;
    let needs_toolkit =
        text.lines().filter_map(included).any(|name| TOOLKIT.iter().any(|it| name.contains(it)));
    needs_toolkit.then(|| {
        let kept = definitions(header, &text, 3);
        format!("#include \"register/tilingdata_base.h\"\nnamespace optiling {{\n{kept}}}\n")
    })
}

fn read(header: &Path) -> Option<String> {
    let text = String::from_utf8_lossy(&files::read(header, FILE_BYTES).ok()?).into_owned();
    text.contains(BEGIN).then_some(text)
}

fn included(line: &str) -> Option<&str> {
    line.strip_prefix("#include")?.split(['"', '<', '>']).nth(1)
}

/// Follows includes of neighbouring tiling headers to this depth.
fn definitions(header: &Path, text: &str, depth: u32) -> String {
    let (mut neighbours, mut own, mut is_inside) = (String::new(), String::new(), false);
    for line in text.lines() {
        if let Some(path) = included(line).filter(|_| depth > 0).map(|it| header.with_file_name(it))
        {
            neighbours.extend(read(&path).map(|text| definitions(&path, &text, depth - 1)));
        }
        let starts = |word| line.trim_start().starts_with(word);
        let is_constant = line.trim_start_matches("static ").starts_with("const")
            && line.split_once('=').is_some_and(|(left, right)| {
                left.contains("int") && !left.contains(['<', '(']) && right.contains(';')
            });
        is_inside |= starts(BEGIN);
        if is_inside || is_constant || (starts("REGISTER_TILING_DATA_CLASS") && line.contains(')'))
        {
            own += line;
        }
        is_inside &= !line.contains("END_TILING_DATA_DEF");
        own.push('\n');
    }
    format!("{neighbours}#line 1 {:?}\n{own}", header.to_string_lossy())
}
