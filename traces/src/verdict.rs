//! Whether a program passed. The command, the pytest plugin and sweeps all ask here.

use tiletime_isa::Status;

use crate::Run;

/// How a script, a test or a swept function fared. A later variant outranks an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    /// Nothing went wrong.
    Passed,
    /// It used something that is not modelled.
    Unsupported,
    /// It was ended by the error of a framework's compiler.
    NotCompiled,
    /// It was ended by an error of its own.
    Failed,
    /// A launch had a finding of severity `error`.
    Fault,
}

impl Verdict {
    /// The verdict on a program that made `runs` and by itself came to `ending`, with the position of
    /// the first run that calls for that verdict.
    ///
    /// A fault or a refusal counts even if the program caught it, since a card raises neither. A
    /// compiler's error that the program caught does not count: it would catch the same on a card.
    pub fn of(runs: &[Run], ending: Verdict) -> (Verdict, Option<usize>) {
        let of_run = |run: &Run| match run.status {
            _ if run.errors().next().is_some() => Verdict::Fault,
            Status::Fault | Status::Deadlock => Verdict::Fault,
            Status::Unsupported => Verdict::Unsupported,
            Status::Ok | Status::NotCompiled => Verdict::Passed,
        };
        let verdict = runs.iter().map(of_run).fold(ending, Verdict::max);
        let decides = |run| verdict != Verdict::Passed && of_run(run) == verdict;
        (verdict, runs.iter().position(decides))
    }
}
