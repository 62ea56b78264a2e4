//! Changes to LLVM IR between clang's front end and its optimiser.

use std::fmt::Write;

use tiletime_frontends::ascendc::KERNEL_MARK;

const LINKAGES: [&str; 5] =
    ["internal ", "linkonce_odr ", "weak_odr ", "available_externally ", "hidden "];

/// Calls `edit` on each line outside functions, and on each whole function, with whether that is a kernel.
fn each_item(module: &str, mut edit: impl FnMut(&str, bool, &mut String)) -> String {
    let (mut out, mut rest, mark) =
        (String::with_capacity(module.len()), module, format!("@{KERNEL_MARK}("));
    while !rest.is_empty() {
        let is_function = rest.starts_with("define ");
        let end = if is_function { "\n}\n" } else { "\n" };
        let (item, after) = rest.split_at(rest.find(end).map_or(rest.len(), |at| at + end.len()));
        edit(item, is_function && item.contains(&mark), &mut out);
        rest = after;
    }
    out
}

fn without_linkage(text: &str) -> &str {
    LINKAGES.iter().fold(text, |text, linkage| text.strip_prefix(linkage).unwrap_or(text))
}

/// Leaves only the kernels visible, so that the optimiser drops the host's code at once. A file with
/// no kernel keeps its functions, for the kernels of other files.
pub(super) fn for_device(module: &str, has_kernels: bool) -> String {
    each_item(module, |item, is_kernel, out| {
        _ = match (item.strip_prefix("define "), item.split_once(" = internal addrspace")) {
            (Some(function), _) if is_kernel => {
                write!(out, "define weak_odr {}", without_linkage(function))
            }
            (Some(function), _) if has_kernels => {
                write!(out, "define internal {}", without_linkage(function))
            }
            // Other threads and pipes reach an array on chip, so the optimiser must not own it.
            (None, Some((name, rest))) => write!(out, "{name} = addrspace{rest}"),
            _ if item.starts_with("@llvm.global_ctors") => Ok(()),
            // An intrinsic changes none of the kernel's static variables.
            _ if item.starts_with("declare ") && item.contains("@__tt_") => {
                writeln!(out, "{} nosync nocallback", item.trim_end())
            }
            _ => out.write_str(item),
        };
    })
}

/// Gives each kernel a body that hands its arguments and its symbol to the runtime in `host.h`.
pub(super) fn for_host(module: &str) -> String {
    let mut count = 0;
    each_item(module, |item, is_kernel, out| {
        let head = item.lines().next().unwrap_or_default();
        let parts = head.split_once('@').and_then(|(_, rest)| rest.split_once('('));
        let Some((symbol, parameters)) = parts.filter(|_| is_kernel) else {
            // Device code that is not inline stays in the host's object, where nothing calls it.
            return match item.strip_prefix("declare ").filter(|_| item.contains("@__tt_")) {
                Some(intrinsic) => _ = write!(out, "declare extern_weak {intrinsic}"),
                None => out.push_str(item),
            };
        };
        let (symbol, size) = (symbol.trim_matches('"'), |ty| {
            format!("ptrtoint (ptr getelementptr ({ty}, ptr null, i32 1) to i64)")
        });
        count += 1;
        _ = writeln!(
            out,
            "@tiletime.{count} = private constant [{} x i8] c\"{symbol}\\00\"\n{head}",
            symbol.len() + 1
        );
        for (at, parameter) in items(parameters).into_iter().enumerate() {
            let value = parameter.rsplit(' ').next().unwrap_or_default();
            _ = match parameter.split_once("byval(") {
                Some((_, rest)) => writeln!(
                    out,
                    "call void @tiletime_argument(ptr {value}, i64 {})",
                    size(items(rest)[0])
                ),
                None => {
                    let (ty, slot) = (leading_type(parameter), format!("%tiletime.{at}"));
                    _ = writeln!(out, "{slot} = alloca {ty}\nstore {ty} {value}, ptr {slot}");
                    writeln!(out, "call void @tiletime_argument(ptr {slot}, i64 {})", size(ty))
                }
            };
        }
        _ = writeln!(out, "call void @tiletime_kernel(ptr @tiletime.{count})\nret void\n}}");
    })
}

/// The items of a list with commas, up to its closing bracket.
fn items(list: &str) -> Vec<&str> {
    let (mut found, mut start, mut depth, mut quoted) = (Vec::new(), 0, 0, false);
    for (at, character) in list.char_indices() {
        match character {
            '"' => quoted = !quoted,
            _ if quoted => {}
            ',' | ')' if depth == 0 => {
                found.extend(Some(list[start..at].trim()).filter(|item| !item.is_empty()));
                start = at + 1;
                if character == ')' {
                    break;
                }
            }
            '(' | '[' | '{' | '<' => depth += 1,
            ')' | ']' | '}' | '>' => depth -= 1,
            _ => {}
        }
    }
    found
}

fn leading_type(parameter: &str) -> &str {
    let last = match parameter {
        _ if parameter.starts_with('<') => '>',
        _ if parameter.starts_with("ptr addrspace") => ')',
        _ => ' ',
    };
    parameter.split_inclusive(last).next().unwrap_or(parameter).trim_end()
}
