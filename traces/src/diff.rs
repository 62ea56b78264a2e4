//! What changed between two lists of results.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use crate::analysis::{file_name, short_site};
use crate::{Run, format_count, printable};

const MAX_LINES: usize = 12;

/// A launch in each of two lists: the same occurrence of the same kernel. One side may be missing.
#[derive(Clone, Copy, Debug)]
pub struct Pair<'a> {
    kernel: &'a str,
    occurrence: usize,
    before: Option<&'a Run>,
    after: Option<&'a Run>,
}

/// Pairs runs by kernel name and occurrence, in the order of `before` and then of `after`.
pub fn pair_runs<'a>(before: &'a [Run], after: &'a [Run]) -> Vec<Pair<'a>> {
    let (mut pairs, mut places) = (Vec::new(), BTreeMap::new());
    for (is_after, runs) in [(false, before), (true, after)] {
        let mut seen: BTreeMap<&str, usize> = BTreeMap::new();
        for run @ Run { kernel, .. } in runs {
            let occurrence = *seen.entry(kernel).and_modify(|count| *count += 1).or_default();
            let at = *places.entry((kernel, occurrence)).or_insert_with(|| {
                pairs.push(Pair { kernel, occurrence, before: None, after: None });
                pairs.len() - 1
            });
            *(if is_after { &mut pairs[at].after } else { &mut pairs[at].before }) = Some(run);
        }
    }
    pairs
}

fn cycles(run: Option<&Run>) -> Option<u64> {
    run.and_then(|run| run.cycles.or(run.recorded_cycles))
}

fn change(before: u64, after: u64) -> String {
    match (before, after) {
        _ if before == after => "same".into(),
        (0, _) => "new".into(),
        _ => format!("{:+.1}%", 100.0 * (after as f64 / before as f64 - 1.0)),
    }
}

impl Pair<'_> {
    /// The kernel's name, with the occurrence after the first.
    pub fn name(&self) -> String {
        match self.occurrence {
            0 => printable(self.kernel),
            later => format!("{} (launch {later})", printable(self.kernel)),
        }
    }

    /// Whether a launch that finished before now takes over `percent` more cycles, does not finish,
    /// or is gone.
    pub fn is_worse_than(&self, percent: f64) -> bool {
        cycles(self.before).is_some_and(|before| {
            cycles(self.after).is_none_or(|after| {
                100.0 * after.saturating_sub(before) as f64 > percent * before as f64
            })
        })
    }

    /// The change in cycles, then in the verdict, each pipe and each line.
    pub fn describe(&self) -> String {
        let state = |run: Option<&Run>| match (run, cycles(run)) {
            (_, Some(cycles)) => format!("{} cycles", format_count(cycles)),
            (Some(run), None) => run.status.to_string(),
            (None, _) => "absent".to_owned(),
        };
        let mut text = format!("{}: {} -> {}", self.name(), state(self.before), state(self.after));
        if let Some((before, after)) = cycles(self.before).zip(cycles(self.after)) {
            text += &format!(", {}", change(before, after));
        }
        if self.before.into_iter().chain(self.after).any(|run| run.unmeasured) {
            text += ", on an unmeasured chip";
        }
        text.push('\n');
        let Some(runs) = self.before.zip(self.after).map(<[&Run; 2]>::from) else { return text };
        // A card's launch is not in its cycles, and may differ from the model's.
        let time = |run: &Run| match run.time_us {
            Some(time_us) if runs.iter().any(|run| run.is_from_vendor()) => {
                format!("{time_us:.2} us")
            }
            _ => String::new(),
        };
        let facts = [
            ("time with launch", runs.map(time)),
            ("chip", runs.map(Run::chip_label)),
            ("status", runs.map(|run| run.status.to_string())),
            ("findings", runs.map(|run| run.findings.len().to_string())),
            (
                "bound by",
                runs.map(|run| {
                    run.analysis.as_ref().map(|it| it.bound.clone()).unwrap_or_default()
                }),
            ),
        ];
        for (fact, [before, after]) in facts {
            if before != after && !before.is_empty() && !after.is_empty() {
                text += &printable(&format!("  {fact}: {before} -> {after}\n"));
            }
        }
        for note in runs.iter().flat_map(|run| &run.notes) {
            text += &format!("  note: {}\n", printable(note));
        }
        let busy =
            |run: &Run| run.pipes.iter().map(|(name, it)| (name.clone(), it.busy_cycles)).collect();
        text += &table("busy cycles by pipe", runs.map(busy));
        // A vendor's trace has addresses in the place of lines.
        if let [Some(before), Some(after)] = runs.map(|run| run.analysis.as_ref())
            && runs[0].is_from_vendor() == runs[1].is_from_vendor()
        {
            // A kernel that was copied to a new file to be edited is still compared line by line.
            let files = [before, after].map(|it| it.lines.iter().map(|line| file_name(&line.site)));
            let one_each = files.into_iter().all(|names| names.collect::<BTreeSet<_>>().len() == 1);
            let name = |site| match after.lines.first().filter(|_| one_each) {
                Some(first) => {
                    short_site(&tiletime_isa::Site { file: first.site.file.clone(), ..site })
                }
                None => short_site(&site),
            };
            for (title, is_critical) in
                [("critical path by line", true), ("busy cycles by line", false)]
            {
                let by_line = |analysis: &crate::Analysis| {
                    let mut sums = BTreeMap::new();
                    for line in &analysis.lines {
                        let sum: &mut u64 = sums.entry(name(line.site.clone())).or_default();
                        *sum = sum.saturating_add(if is_critical {
                            line.critical_cycles
                        } else {
                            line.busy_cycles
                        });
                    }
                    sums
                };
                text += &table(title, [before, after].map(by_line));
            }
        }
        text
    }
}

/// The rows that differ, the largest change first.
fn table(title: &str, sides: [BTreeMap<String, u64>; 2]) -> String {
    let names: BTreeSet<&String> = sides.iter().flat_map(BTreeMap::keys).collect();
    let values = |name| sides.each_ref().map(|side| side.get(name).copied().unwrap_or(0));
    let mut rows: Vec<_> = names.into_iter().map(|name| (printable(name), values(name))).collect();
    rows.retain(|(_, [before, after])| before != after);
    rows.sort_by_key(|(_, [before, after])| Reverse(before.abs_diff(*after)));
    let width = rows.iter().take(MAX_LINES).map(|row| row.0.chars().count()).max().unwrap_or(0);
    let mut text = if rows.is_empty() { String::new() } else { format!("  {title}\n") };
    for (name, [before, after]) in rows.iter().take(MAX_LINES) {
        let (old, new, change) =
            (format_count(*before), format_count(*after), change(*before, *after));
        text += &format!("    {name:<width$} {old:>11} -> {new:>11}  {change:>7}\n");
    }
    if rows.len() > MAX_LINES {
        text += &format!("    and {} more\n", rows.len() - MAX_LINES);
    }
    text
}
