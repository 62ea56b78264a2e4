//! The few lines that a kernel author reads after each launch.

use tiletime_isa::{Severity, Status};

use crate::diagnostic::{describe_assumption, printable};
use crate::{BufferStats, Printer, Run};

const BAR_CELLS: u128 = 20;
const MAX_FINDINGS: usize = 10;
pub(crate) const BOLD: &str = "1";
const RED: &str = "1;31";
const GREEN: &str = "1;32";
pub(crate) const YELLOW: &str = "1;33";

impl Printer {
    /// A launch's time, pipe use, memory use and findings.
    pub fn summary(&mut self, run: &Run) -> String {
        let mut lines: Vec<String> = run.printed.iter().map(|line| printable(line)).collect();
        lines.push(self.headline(run));
        if let Some(analysis) = &run.analysis {
            lines.push(format!("  {}", self.paint(BOLD, &printable(&analysis.verdict))));
            lines.extend(run.describe_range().map(|range| format!("  {range}")));
            let advice = analysis.advice.iter().map(|advice| printable(&advice.message));
            lines.extend(advice.map(|text| format!("  {} {text}", self.paint(YELLOW, "advice:"))));
        }
        lines.extend(pipe_lines(run));
        lines.extend(rate_lines(run));
        lines.extend(memory_lines(run));
        lines.extend(buffer_lines(run));
        let assumed = run.assumptions.iter().map(describe_assumption);
        lines.extend(assumed.map(|text| format!("  {} {text}", self.paint(YELLOW, "assumed:"))));
        let mut findings: Vec<_> = run.findings.iter().collect();
        findings.sort_by_key(|finding| finding.severity);
        let mut blocks = vec![lines.join("\n") + "\n"];
        blocks.extend(findings.iter().take(MAX_FINDINGS).map(|finding| self.finding(finding)));
        if findings.len() > MAX_FINDINGS {
            blocks.push(format!("and {} more; --json lists all\n", findings.len() - MAX_FINDINGS));
        }
        blocks.extend(run.numerics.iter().map(|losses| self.numerics(losses)));
        blocks.extend(run.why.iter().map(|why| self.why(why)));
        blocks.extend(run.unsupported.iter().map(|what| self.unsupported(what)));
        let said = |text: &String| text.lines().map(|line| printable(line) + "\n").collect();
        blocks.extend(run.compiler_error.iter().map(said));
        blocks.join("\n")
    }

    fn headline(&self, run: &Run) -> String {
        let mut parts = Vec::new();
        if let (Some(cycles), Some(time_us)) = (run.cycles, run.time_us) {
            parts.push(self.paint(BOLD, &counted(cycles, "cycle")));
            let launch = if run.warm || run.warm_code { "warm launch" } else { "launch" };
            parts.push(format!("{time_us:.2} us with {launch}"));
            if run.cached_bytes > 0 {
                parts.push(format!("{} already in L2", format_bytes(run.cached_bytes)));
            }
        }
        if let Some(recorded) = run.recorded_cycles {
            parts.push(match run.cycles {
                Some(cycles) if cycles == recorded => "as recorded".to_owned(),
                _ => format!("{} recorded", format_count(recorded)),
            });
        }
        if run.blocks > 0 {
            parts.push(counted(run.blocks, "block"));
        }
        match run.status {
            Status::Ok if run.recorded_cycles.or(run.cycles).is_none() => {}
            Status::Ok if run.recorded_cycles.is_some() && run.is_from_vendor() => {}
            Status::Ok if run.findings.is_empty() => parts.push(self.paint(GREEN, "no findings")),
            Status::Ok => {}
            Status::Fault if run.cycles.is_some() => {}
            Status::Fault => parts.push(self.paint(RED, "stopped")),
            Status::Deadlock => parts.push(self.paint(RED, "deadlocked")),
            Status::NotCompiled => parts.push(self.paint(RED, "not compiled")),
            Status::Unsupported => parts.push(self.paint(RED, "not modelled")),
        }
        let kinds = [
            (Severity::Error, "error", RED),
            (Severity::Warning, "warning", YELLOW),
            (Severity::Advice, "suggestion", BOLD),
        ];
        for (severity, noun, style) in kinds {
            let count = run.findings.iter().filter(|found| found.severity == severity).count();
            parts.extend((count > 0).then(|| self.paint(style, &counted(count as u64, noun))));
        }
        let assumed = run.assumptions.len() as u64;
        parts.extend((assumed > 0).then(|| counted(assumed, "assumption")));
        let kernel = self.paint(BOLD, &printable(&run.kernel));
        format!("{kernel} on {}: {}", printable(&run.chip_label()), parts.join(", "))
    }
}

/// The pipes that worked, the busiest first.
fn pipe_lines(run: &Run) -> Vec<String> {
    let Some(cycles) = run.cycles else { return Vec::new() };
    let mut pipes: Vec<_> = run.pipes.iter().map(|(name, of)| (name, of.busy_cycles)).collect();
    pipes.retain(|&(_, busy)| busy > 0);
    pipes.sort_by_key(|&(_, busy)| std::cmp::Reverse(busy));
    let line = |(name, busy): (&String, u64)| {
        let waits = run.pipes[name].waiting_cycles.iter().filter(|(cause, _)| *cause != "idle");
        let longest = waits.max_by_key(|&(_, &time)| time).filter(|&(_, &time)| time > cycles / 20);
        let wait =
            longest.map(|(cause, &time)| format!(", {} waiting for {cause}", format_count(time)));
        let detail =
            format!("{} busy{}", counted(busy, "cycle"), printable(&wait.unwrap_or_default()));
        gauge(name, busy, cycles, &detail)
    };
    pipes.into_iter().map(line).collect()
}

fn rate_lines(run: &Run) -> impl Iterator<Item = String> {
    run.analysis.iter().flat_map(|analysis| &analysis.rates).map(|(name, rate)| {
        let (unit, size) = if name == "cube" { ("TFLOP/s", 1e12) } else { ("GB/s", 1e9) };
        let (achieved, peak) = (rate.per_second, rate.peak_per_second);
        let detail = format!("{:.1} of {:.0} {unit}", achieved / size, peak / size);
        let is_tensor = name == "cube" && run.pipes.keys().any(|pipe| pipe.ends_with("tensor"));
        let name = if is_tensor { "tensor" } else { name };
        gauge(&format!("{name} rate"), achieved as u64, peak as u64, &detail)
    })
}

fn memory_lines(run: &Run) -> impl Iterator<Item = String> {
    run.memories.iter().filter(|(_, used)| used.peak_bytes > 0).map(|(name, used)| {
        let (peak, capacity) = (used.peak_bytes, used.capacity_bytes);
        let detail = format!("{} of {}", format_bytes(peak), format_bytes(capacity));
        gauge(name, peak, capacity, &detail)
    })
}

fn buffer_lines(run: &Run) -> impl Iterator<Item = String> {
    run.buffers.iter().map(|BufferStats { name, memory, bytes, note }| {
        let note = note.as_ref().map_or(String::new(), |note| format!(", {note}"));
        printable(&format!("  buffer `{name}`: {} B in {memory}{note}", format_count(*bytes)))
    })
}

fn gauge(name: &str, part: u64, whole: u64, detail: &str) -> String {
    let (part, whole) = (u128::from(part), u128::from(whole.max(1)));
    let share = |of: u128| (part * of + whole / 2) / whole;
    let bar = "#".repeat(share(BAR_CELLS).min(BAR_CELLS) as usize);
    let width = BAR_CELLS as usize;
    format!("  {:<12} {bar:.<width$} {:>3}%  {detail}", printable(name), share(100))
}

pub(crate) fn counted(count: u64, noun: &str) -> String {
    let plural = if noun.ends_with("ch") { "es" } else { "s" };
    format!("{} {noun}{}", format_count(count), if count == 1 { "" } else { plural })
}

/// A number with its thousands set apart, such as `12,345`.
pub fn format_count(count: u64) -> String {
    match count / 1000 {
        0 => count.to_string(),
        thousands => format!("{},{:03}", format_count(thousands), count % 1000),
    }
}

/// A size in the largest binary unit that fits it, such as `248 KiB` or `1.5 MiB`.
pub fn format_bytes(bytes: u64) -> String {
    let units = [("GiB", 1u64 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)];
    match units.into_iter().find(|&(_, size)| bytes >= size) {
        Some((unit, size)) if bytes.is_multiple_of(size) => format!("{} {unit}", bytes / size),
        Some((unit, size)) => format!("{:.1} {unit}", bytes as f64 / size as f64),
        None => format!("{bytes} B"),
    }
}
