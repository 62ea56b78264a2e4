//! What the terminal shows of a program: the summaries of its first launches, and a closing table.

use std::collections::BTreeSet;

use tiletime_isa::{Code, Severity, Site, Status};

use crate::diagnostic::{describe_assumption, printable};
use crate::summary::{BOLD, YELLOW, counted};
use crate::totals::{OperatorCall, Timed, Total, steps, totals};
use crate::{Printer, Run, format_count};

/// The launches that get a summary of their own.
const SUMMARIES: usize = 5;

/// Turns the launches of one program into text, as they come.
#[derive(Debug, Default)]
pub struct Transcript {
    runs: Vec<Run>,
    /// Each kernel's findings so far. Those with the same code, severity and lines are the same.
    found: BTreeSet<(String, Code, Severity, Vec<Site>)>,
    /// Each kernel's assumptions, refusals and kinds of numerical loss so far.
    said: BTreeSet<(String, String)>,
    /// The findings and assumptions that no summary has shown.
    held_back: Vec<String>,
}

impl Transcript {
    /// What to print now for a launch. After the first few, that is only what the kernel printed,
    /// unless the launch failed in a new way or has an answer to `--why`.
    pub fn launch(&mut self, printer: &mut Printer, run: Run) -> String {
        let (kernel, mut news, mut is_failure_new) = (&run.kernel, Vec::new(), false);
        let heading = printer.paint(BOLD, &format!("in {}:", printable(kernel)));
        for finding in &run.findings {
            let sites = finding.labels.iter().map(|label| label.site.clone()).collect();
            if self.found.insert((kernel.clone(), finding.code, finding.severity, sites)) {
                is_failure_new |= finding.severity == Severity::Error;
                news.push(format!("{heading}\n{}", printer.finding(finding)));
            }
        }
        for assumed in run.assumptions.iter().map(describe_assumption) {
            if self.said.insert((kernel.clone(), assumed.clone())) {
                news.push(format!("{heading} {} {assumed}\n", printer.paint(YELLOW, "assumed:")));
            }
        }
        for loss in run.numerics.iter().flatten() {
            let what = format!("{}:{} {} {}", loss.file, loss.line, loss.op, loss.kind);
            if self.said.insert((kernel.clone(), what)) {
                news.push(format!("{heading} {}", printer.numerics(std::slice::from_ref(loss))));
            }
        }
        if matches!(run.status, Status::Unsupported | Status::NotCompiled) {
            let refusal = run.unsupported.as_ref().map(ToString::to_string);
            let refusal = refusal.or(run.compiler_error.clone()).unwrap_or_default();
            is_failure_new |= self.said.insert((kernel.clone(), refusal));
        }
        let text = if self.runs.len() < SUMMARIES || is_failure_new || run.why.is_some() {
            printer.summary(&run)
        } else {
            self.held_back.append(&mut news);
            run.printed.iter().map(|line| printable(line) + "\n").collect()
        };
        self.runs.push(run);
        text
    }

    /// The closing table and the findings that were held back, unless the summaries have said it all.
    pub fn close(&self, printer: &Printer, calls: &[OperatorCall]) -> String {
        if self.runs.len() <= SUMMARIES && calls.is_empty() {
            return String::new();
        }
        let totals = totals(&steps(&self.runs, calls));
        let sum = |timed| {
            let times = totals.iter().filter(|it| it.timed == timed).filter_map(|it| it.time_us);
            times.fold(0.0, |sum, time| sum + time)
        };
        let (simulated, estimated) = (sum(Timed::Simulated), sum(Timed::Estimated));
        let launches = counted(self.runs.len() as u64, "launch");
        let mut headline = format!("in all: {:.2} us, {launches}", simulated + estimated);
        if !calls.is_empty() {
            headline += &format!(", {}", counted(calls.len() as u64, "operator call"));
        }
        if estimated > 0.0 {
            headline +=
                &format!("; {:.0}% is estimated", 100.0 * estimated / (simulated + estimated));
        }
        let table = table(&totals, simulated + estimated);
        let opening = format!("\n{}\n{table}", printer.paint(BOLD, &headline));
        [&[opening], &self.held_back[..]].concat().join("\n")
    }
}

fn table(totals: &[Total<'_>], whole_us: f64) -> String {
    let row = |total: &Total<'_>| {
        let or_dash = |text: Option<String>| text.unwrap_or_else(|| "-".into());
        let timed = match total.timed {
            Timed::Simulated => "simulated",
            Timed::Estimated => "estimated",
            Timed::No => "not timed",
        };
        let time = or_dash(total.time_us.map(|time| format!("{time:.2}")));
        let share = or_dash(total.time_us.map(|time| format!("{:.1}%", 100.0 * time / whole_us)));
        [printable(total.name), format_count(total.calls), time, share, timed.into()]
    };
    let headings = ["name", "calls", "time, us", "share", "timed"].map(String::from);
    let rows: Vec<_> = [headings].into_iter().chain(totals.iter().map(row)).collect();
    let width = rows.iter().map(|[name, ..]| name.chars().count()).max().unwrap_or(0);
    let line = |[name, calls, time, share, timed]: &[String; 5]| {
        format!("  {name:<width$} {calls:>8} {time:>12} {share:>7}  {timed}\n")
    };
    rows.iter().map(line).collect()
}
