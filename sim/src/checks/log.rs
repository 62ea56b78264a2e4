//! What a launch has to say: its findings, one for each cause, and its printed lines.

use std::collections::BTreeMap;

use bevy_ecs::prelude::Resource;
use tiletime_isa::{Code, Finding, Region, SiteId, Unsupported};

const FINDING_LIMIT: usize = 1000;
const PRINTED_LINE_LIMIT: usize = 100_000;

/// What makes two faults the same, however many iterations or cores repeat them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Cause {
    code: Code,
    sites: [SiteId; 2],
    region: Option<Region>,
}

impl Cause {
    pub fn new(code: Code, site: SiteId) -> Cause {
        Cause { code, sites: [site, site], region: None }
    }

    /// A fault between two lines, whichever of them came first.
    pub fn between(code: Code, a: SiteId, b: SiteId) -> Cause {
        Cause { code, sites: [a.min(b), a.max(b)], region: None }
    }

    /// Tells this cause from the same one in other regions.
    pub fn in_region(self, region: Region) -> Cause {
        Cause { region: Some(region), ..self }
    }
}

#[derive(Resource, Default)]
pub(crate) struct Log {
    pub findings: Vec<Finding>,
    known: BTreeMap<Cause, usize>,
    pub printed: Vec<String>,
    pub unsupported: Option<Unsupported>,
    pub instructions: u64,
    pub recorder: Option<crate::recorder::Recorder>,
}

impl Log {
    /// Records a fault, or counts it if its cause is known.
    pub fn report(&mut self, cause: Cause, finding: impl FnOnce() -> Finding) {
        if let Some(&index) = self.known.get(&cause) {
            self.findings[index].count += 1;
            return;
        }
        let same_code = |known: &Finding| known.code == cause.code;
        match self.findings.iter().rposition(same_code) {
            // Past the limit a new cause is counted with the last one of its code.
            Some(index) if self.findings.len() >= FINDING_LIMIT => self.findings[index].count += 1,
            _ => {
                self.known.insert(cause, self.findings.len());
                self.findings.push(finding());
            }
        }
    }

    pub fn print(&mut self, line: impl FnOnce() -> String) {
        if self.printed.len() < PRINTED_LINE_LIMIT {
            self.printed.push(line());
        } else if self.printed.len() == PRINTED_LINE_LIMIT {
            self.printed.push(format!("(lines after the first {PRINTED_LINE_LIMIT} are left out)"));
        }
    }
}
