//! The messages of the compiler's programs.

use std::collections::BTreeMap;

use tiletime_isa::{Code, Finding, Severity, Site};

use super::overflow::Overflow;
use crate::{hivm, mlir};

const MAX_LINES: usize = 8;
const MAX_COLUMNS: usize = 400;

/// A line's source location, if it starts with one, and the rest of it.
fn located(line: &str) -> (Option<Site>, &str) {
    let mut rest = line;
    let mut site = None;
    while let Some((location, after)) = mlir::leading_location(rest) {
        site = location.site().cloned();
        rest = after.trim_start_matches([':', ' ']);
    }
    (site, rest)
}

/// The few lines that say what went wrong.
pub(super) fn causes(log: &str) -> Vec<String> {
    let log = log.split("Stack dump").next().unwrap_or_default();
    // The machine-code stage is always missing here, which is never the cause.
    let is_noise = |line: &str| {
        line.trim().is_empty() || line.starts_with("[INFO]") || line.contains("BiSheng compiler")
    };
    let is_error = |line: &str| {
        ["error:", "Assertion", "LLVM ERROR", "UNREACHABLE"].iter().any(|word| line.contains(word))
    };
    let is_cause = |line: &str| is_error(line) && !line.contains("Failed to run");
    let filters: [&dyn Fn(&str) -> bool; 3] = [&is_cause, &is_error, &|_| true];
    let lines = || log.lines().filter(|line| !is_noise(line));
    let Some(keep) = filters.into_iter().find(|keep| lines().any(keep)) else { return Vec::new() };
    let mut shown = Vec::new();
    for (site, text) in lines().filter(|line| keep(line)).map(located) {
        let text: String = text.chars().take(MAX_COLUMNS).collect();
        let line = site.map_or(text.clone(), |site| format!("{site}: {text}"));
        if shown.len() < MAX_LINES && !shown.contains(&line) {
            shown.push(line);
        }
    }
    shown
}

/// The compiler retries with weaker options, so its last figure for a memory is the least it needs.
pub(super) fn overflows(log: &str) -> Vec<Overflow> {
    let read = |line| {
        let (site, text) = located(line);
        let (before, figures) = text.split_once(" overflow, requires ")?;
        let (needed, available) = figures.split_once(" bits while ")?;
        let bytes = |bits: &str| Some(bits.split(' ').next()?.parse::<u64>().ok()?.div_ceil(8));
        let space = hivm::memory(before.rsplit(' ').next()?)?;
        Some((
            space,
            Overflow { space, needed: bytes(needed)?, available: bytes(available)?, site },
        ))
    };
    log.lines().filter_map(read).collect::<BTreeMap<_, _>>().into_values().collect()
}

/// Advice for each optimisation that the compiler gave up to make the tiles fit.
pub(super) fn retries(log: &str) -> Vec<Finding> {
    let read = |line: &str| {
        let (before, option) = line.split_once(" overflow detected; automatically set ")?;
        let space = hivm::memory(&before.rsplit(' ').next()?.to_lowercase())?;
        let option = option.split(' ').next()?;
        let message =
            format!("the tiles overflowed {space}, so the compiler turned off `{option}`");
        Some(Finding::new(Code::Capacity, Severity::Advice, message))
    };
    log.lines().filter_map(read).collect()
}
