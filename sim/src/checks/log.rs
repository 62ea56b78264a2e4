//! What a launch has to say: its findings and assumptions, its printed lines, and why it stopped.

use std::collections::BTreeSet;

use bevy_ecs::prelude::Resource;
use tiletime_isa::limits::PRINTED_LINES;
use tiletime_isa::{SiteId, Unsupported};

use super::Findings;
use super::rewrites::Rewrite;
use super::unused_loads::UnusedLoads;

#[derive(Resource, Default)]
pub(crate) struct Log {
    pub findings: Findings,
    /// What the launch has relied on that no document settles, and at which lines.
    pub assumptions: BTreeSet<(&'static str, SiteId)>,
    pub printed: Vec<String>,
    pub unsupported: Option<Unsupported>,
    pub instructions: u64,
    /// Races whose verdict waits for the write in progress, and for the end of the launch.
    pub(super) rewrites: Vec<Rewrite>,
    pub(super) unused_loads: UnusedLoads,
}

impl Log {
    /// A log for a block in the parallel phase.
    pub fn fork(&self) -> Log {
        Log { findings: self.findings.fork(), ..Log::default() }
    }

    /// Adds all that a fork of this log has been told.
    pub fn join(&mut self, mut fork: Log) {
        self.findings.join(fork.findings);
        self.assumptions.append(&mut fork.assumptions);
        fork.printed.into_iter().for_each(|line| self.print(|| line));
        self.unsupported = self.unsupported.take().or(fork.unsupported);
        self.instructions += fork.instructions;
        self.unused_loads.others_have_results |= fork.unused_loads.others_have_results;
    }

    pub fn print(&mut self, line: impl FnOnce() -> String) {
        if self.printed.len() < PRINTED_LINES {
            self.printed.push(line());
        } else if self.printed.len() == PRINTED_LINES {
            self.printed.push(format!("(lines after the first {PRINTED_LINES} are left out)"));
        }
    }
}
