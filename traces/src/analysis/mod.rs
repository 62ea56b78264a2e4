//! Where the cycles of a launch went. `docs/reference/results.md` defines each figure.

mod advice;
mod analyzer;
mod figures;
mod path;
mod range;
mod verdict;

use std::collections::BTreeMap;

pub use advice::Language;
pub use analyzer::Analyzer;
pub use range::Uncertainty;
use serde::{Deserialize, Serialize};
use tiletime_isa::Site;

/// Where the cycles of a finished launch went.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Analysis {
    /// What limits the launch: a kind of pipe, `HBM`, `L2`, `synchronisation` or `block start`.
    pub bound: String,
    /// That, and the line behind it, in one sentence.
    pub verdict: String,
    /// What to change, the largest gain first.
    pub advice: Vec<Advice>,
    /// The critical path by pipe, line and instruction, the longest first. It adds up to the cycles.
    pub critical_path: Vec<PathPart>,
    /// Only in results that release 0.1.0 stored: the share of that path that rested on guessed constants.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub guessed_share: Option<f64>,
    /// The source lines that took any time, in order.
    pub lines: Vec<LineStats>,
    /// What `cube`, `HBM` and `L2` achieved, for those that were used.
    pub rates: BTreeMap<String, Rate>,
    /// The cycles that bank conflicts cost, over all cores.
    pub bank_conflict_cycles: u64,
    /// The cores that got a block.
    pub cores: Vec<CoreStats>,
    /// The mean of the times at which those cores end, as a share of the last.
    pub balance: f64,
}

/// One thing to change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Advice {
    /// What is wrong, what a change would gain if that was timed, and how to make it.
    pub message: String,
    /// The line to change.
    pub site: Option<Site>,
    /// The launch's cycles when it was timed again with the change.
    pub cycles: Option<u64>,
    /// From a search over compile-time parameters: those to change, with their new values.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub parameters: BTreeMap<String, serde_json::Value>,
}

/// What one instruction of one line adds to the critical path.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PathPart {
    /// The kind of pipe.
    pub pipe: String,
    /// The instruction's name.
    pub instruction: String,
    /// Its line.
    pub site: Option<Site>,
    /// The user's expression that it belongs to, where the front end knows it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expression: Option<String>,
    /// Its share of the path.
    pub cycles: u64,
    /// What the verdict counts it as: its pipe where it works, else `synchronisation` or `block start`.
    #[serde(default)]
    pub counts_as: String,
}

/// The time of one source line. All but `critical_cycles` are sums over cores and pipes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LineStats {
    /// The line.
    #[serde(flatten)]
    pub site: Site,
    /// Its share of the critical path.
    pub critical_cycles: u64,
    /// The time in which pipes worked for it.
    pub busy_cycles: u64,
    /// The time in which pipes waited at it.
    pub waiting_cycles: u64,
    /// What bank conflicts cost it.
    pub bank_conflict_cycles: u64,
    /// The bytes that it moved or wrote.
    pub bytes: u64,
}

/// What a shared resource did, in bytes or in operations.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Rate {
    /// How much it did.
    pub total: u64,
    /// That, for each second of the launch's cycles.
    pub per_second: f64,
    /// What the whole chip can do in a second.
    pub peak_per_second: f64,
}

impl Rate {
    /// The share of its peak that it achieved.
    pub fn share(&self) -> f64 {
        self.per_second / self.peak_per_second
    }
}

/// The load of one core.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CoreStats {
    /// Its name, such as `vector 3`.
    pub core: String,
    /// The blocks that it ran.
    pub blocks: u64,
    /// When its last one ended.
    pub end_cycle: u64,
}

/// A line as `kernel.py:31`, without the folders.
pub(crate) fn short_site(site: &Site) -> String {
    Site { file: file_name(site).into(), line: site.line }.to_string()
}

pub(crate) fn file_name(site: &Site) -> &str {
    site.file.rsplit(['/', '\\']).next().unwrap_or_default()
}
