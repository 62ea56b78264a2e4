//! A whole program: its launches and its calls of operators, in order and summed by name.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::Run;

/// A call of an operator whose kernel we do not have, such as one of torch's.
#[derive(Clone, Debug, PartialEq)]
pub struct OperatorCall {
    /// The operator's name.
    pub name: String,
    /// Its estimated time, if there is an estimate.
    pub time_us: Option<f64>,
    /// How many launches came before it.
    pub after: usize,
}

/// Where a time comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Timed {
    /// The simulator ran the kernel.
    Simulated,
    /// It follows from the operator's class and size.
    Estimated,
    /// There is none.
    No,
}

/// A launch, or a call of an operator.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Step<'a> {
    /// The kernel's or the operator's name.
    pub name: &'a str,
    /// Its time, with its launch.
    pub time_us: Option<f64>,
    /// Where that comes from.
    pub timed: Timed,
    /// For a launch, its position in a list of launches that goes with the steps.
    pub launch: Option<usize>,
}

impl<'a> Step<'a> {
    fn new(name: &'a str, time_us: Option<f64>, how: Timed, launch: Option<usize>) -> Step<'a> {
        Step { name, time_us, timed: if time_us.is_some() { how } else { Timed::No }, launch }
    }

    /// The steps of a program that only made `runs`.
    pub fn of_launches(runs: impl IntoIterator<Item = &'a Run>) -> Vec<Step<'a>> {
        let step = |(at, run): (_, &'a Run)| {
            Step::new(&run.kernel, run.time_us, Timed::Simulated, Some(at))
        };
        runs.into_iter().enumerate().map(step).collect()
    }
}

/// The launches and the calls of a program, in the order in which it made them.
pub fn steps<'a>(runs: &'a [Run], calls: &'a [OperatorCall]) -> Vec<Step<'a>> {
    let calls =
        calls.iter().map(|it| (it.after, Step::new(&it.name, it.time_us, Timed::Estimated, None)));
    let mut steps: Vec<_> = calls.chain((0..).zip(Step::of_launches(runs))).collect();
    // The sort is stable, so calls keep their order, before the launch that has their number.
    steps.sort_by_key(|&(at, _)| at);
    steps.into_iter().map(|(_, step)| step).collect()
}

/// All the steps of one name that were timed in one way.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Total<'a> {
    /// The kernel's or the operator's name.
    pub name: &'a str,
    /// The number of steps.
    pub calls: u64,
    /// The sum of their times.
    pub time_us: Option<f64>,
    /// Where that comes from.
    pub timed: Timed,
}

/// The totals of `steps`: the longest first, and those with no time last.
pub fn totals<'a>(steps: &[Step<'a>]) -> Vec<Total<'a>> {
    let mut totals = BTreeMap::new();
    for &Step { name, time_us, timed, .. } in steps {
        let total =
            totals.entry((name, timed)).or_insert(Total { name, calls: 0, time_us: None, timed });
        total.calls += 1;
        total.time_us = time_us.map(|time| time + total.time_us.unwrap_or(0.0));
    }
    let mut totals: Vec<Total> = totals.into_values().collect();
    totals.sort_by(|a, b| b.time_us.unwrap_or(-1.0).total_cmp(&a.time_us.unwrap_or(-1.0)));
    totals
}
