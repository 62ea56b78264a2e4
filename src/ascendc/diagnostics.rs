//! Tells a program that is wrong from one that needs something which our headers lack.
//!
//! The first is malformed input, and gets clang's own words. The second is refused by name.

use std::process::ExitStatus;

use tiletime_isa::{Site, Unsupported};

use crate::Error;

/// How the names of the vendor's functions, types and macros start, where they are not in camel case.
const VENDORS_NAMES: [&str; 34] = [
    "acl",
    "ACL_",
    "asc_",
    "ASC",
    "rt",
    "RT_",
    "ge",
    "gert",
    "ops",
    "__",
    "KERNEL_",
    "REGIST",
    "HCCL",
    "CFG_",
    "PIPE_",
    "PAT_",
    "vector_",
    "set_",
    "get_",
    "copy_",
    "load_",
    "create_",
    "wait_",
    "mad",
    "img2col",
    "ffts_",
    "pset",
    "pge",
    "plt",
    "sbitset",
    "matmul",
    "platform_",
    "cooperative_groups",
    "make_",
];
/// How the paths of the vendor's headers, and of those of its frameworks, start.
const VENDORS_HEADERS: [&str; 22] = [
    "acl",
    "kernel_",
    "lib/",
    "adv_api/",
    "basic_api/",
    "c_api/",
    "simt_api/",
    "tensor_api/",
    "aicpu",
    "tiling/",
    "register/",
    "graph/",
    "exe_graph/",
    "runtime/",
    "hccl/",
    "torch",
    "pybind11/",
    "utils/debug/",
    "utils/std/",
    "impl/",
    "ATen/",
    "ge/",
];
/// The namespaces that are ours to fill.
const NAMESPACES: [&str; 5] = ["AscendC", "matmul", "platform_ascendc", "optiling", "tiletime"];

/// A line that clang printed about a place in a file.
pub(super) struct Message<'t> {
    pub site: Site,
    pub column: usize,
    pub is_error: bool,
    pub text: &'t str,
}

pub(super) fn messages(output: &str) -> Vec<Message<'_>> {
    output.lines().filter_map(message).collect()
}

fn message(line: &str) -> Option<Message<'_>> {
    let split = |kind| line.split_once(kind).map(|(place, text)| (place, text, kind != ": note: "));
    let (place, text, is_error) =
        [": error: ", ": fatal error: ", ": note: "].into_iter().find_map(split)?;
    let (place, column) = place.rsplit_once(':')?;
    let (file, line) = place.rsplit_once(':')?;
    let site = Site { file: file.into(), line: line.parse().ok()? };
    Some(Message { site, column: column.parse().ok()?, is_error, text })
}

/// The header that the preprocessor did not find.
pub(super) fn missing_header(output: &str) -> Option<&str> {
    messages(output)
        .iter()
        .find_map(|it| it.text.strip_suffix("' file not found")?.strip_prefix('\''))
}

fn is_vendors(name: &str) -> bool {
    let is_camel_case = name.starts_with(char::is_uppercase) && name.contains(char::is_lowercase);
    let is_intrinsic = name.starts_with('v')
        && name.len() <= 8
        && !name.contains(char::is_uppercase)
        && !name.starts_with("va");
    let is_short = |start: &&str| start.len() <= 4 && start.chars().all(char::is_lowercase);
    let starts = |start: &&str| {
        name.strip_prefix(*start).is_some_and(|rest| {
            !is_short(start) || *start == "acl" || !rest.starts_with(char::is_lowercase)
        })
    };
    is_camel_case || is_intrinsic || VENDORS_NAMES.iter().any(starts)
}

/// The error for a step of the compiler that failed. `headers` is the folder of our own.
pub(super) fn explain(output: &str, status: ExitStatus, headers: &str) -> Error {
    let messages = messages(output);
    let first = messages.chunk_by(|_, next| !next.is_error).find(|group| group[0].is_error);
    let Some(group) = first else { return linking(output, status) };
    let is_ours = |it: &Message<'_>| it.site.file.starts_with(headers);
    let Some(what) = lacking(group[0].text, is_ours(&group[0]), group[1..].iter().any(is_ours))
    else {
        let hint = match group[0].text {
            "'stdint.h' file not found"
            | "'cstdint' file not found"
            | "'type_traits' file not found" => {
                "\nthe C++ library's headers are missing; install g++"
            }
            text if text.contains("'DTYPE_") || text.contains("'ORIG_DTYPE_") => {
                "\nthe vendor's build defines each DTYPE_ macro; give it with -D, or in Python with `define=`"
            }
            text if text.contains("macro '__tt_tiling_key'") => {
                "\nthe vendor's build defines TILING_KEY_VAR for each key; give it with -D, or in Python with `define=`"
            }
            _ => "",
        };
        let lines =
            messages.iter().filter(|it| it.is_error).map(|it| format!("{}: {}", it.site, it.text));
        return Error::Malformed(lines.collect::<Vec<_>>().join("\n") + hint);
    };
    let site = group
        .iter()
        .find(|it| !is_ours(it) && !it.site.file.starts_with("/usr/"))
        .map(|it| it.site.clone());
    Unsupported { what, site }.into()
}

/// What our headers lack, if that is the cause of an error. It may lie in them, or refer to them.
fn lacking(error: &str, is_in_ours: bool, refers_to_ours: bool) -> Option<String> {
    let quoted: Vec<&str> = error.split('\'').skip(1).step_by(2).collect();
    let name = quoted.first().copied().unwrap_or_default();
    let says = |starts: &[&str]| starts.iter().any(|start| error.starts_with(start));
    let scope = quoted.get(1).filter(|_| quoted.len() > 1 && error.contains(" in "));
    let scope = scope.map(|it| it.trim_start_matches("const ").split('<').next().unwrap_or(it));
    if let Some((_, what)) = error.split_once("tiletime lacks ") {
        Some(what.to_owned())
    } else if error.ends_with("file not found") {
        VENDORS_HEADERS
            .iter()
            .any(|it| name.starts_with(it))
            .then(|| format!("the header `{name}`"))
    } else if says(&["no member named", "no template named", "no type named"])
        && let Some(scope) = scope
    {
        let is_ours = refers_to_ours || NAMESPACES.iter().any(|it| scope.starts_with(it));
        is_ours.then(|| format!("`{scope}::{name}`"))
    } else if says(&[
        "use of undeclared identifier",
        "unknown type name",
        "no template named",
        "no member named",
    ]) {
        is_vendors(name)
            .then(|| format!("`{name}`, which neither the program nor our headers declare,"))
    } else if says(&["no matching", "no viable", "too many", "too few", "call to"])
        && refers_to_ours
    {
        Some(if name.is_empty() {
            format!("this call ({error})")
        } else {
            format!("this form of `{name}`")
        })
    } else {
        is_in_ours.then(|| format!("this use of the API ({error})"))
    }
}

fn linking(output: &str, status: ExitStatus) -> Error {
    let missing =
        output.split_once("undefined reference to `").and_then(|(_, rest)| rest.split_once('\''));
    match missing.map(|(name, _)| name) {
        Some("main") => Error::Argument(
            "the program has no main(); give the file that has it too, or launch the kernel from Python with \
             tiletime.open_kernel"
                .into(),
        ),
        Some(name) if name.starts_with("acl") || name.starts_with("rt") => {
            Unsupported { what: format!("`{name}`"), site: None }.into()
        }
        Some(name) => Error::Argument(format!("no file defines `{name}`; give every source file of the program")),
        None => {
            let lines: Vec<_> = output.lines().take(8).collect();
            Error::Malformed(format!("the compiler failed with {status}\n{}", lines.join("\n")))
        }
    }
}
