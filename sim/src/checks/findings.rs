//! A launch's findings, one for each cause, with a count.

use std::collections::{BTreeMap, BTreeSet};

use tiletime_isa::limits::FINDINGS;
use tiletime_isa::{Code, Finding, Region, Severity, SiteId};

/// What makes two faults the same, however many iterations or cores repeat them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Cause {
    code: Code,
    sites: [SiteId; 2],
    region: Option<Region>,
    is_error: bool,
    is_in_doubt: bool,
}

impl Cause {
    pub fn new(code: Code, site: SiteId) -> Cause {
        Cause { code, sites: [site, site], region: None, is_error: true, is_in_doubt: false }
    }

    /// A fault between two lines, whichever of them came first.
    pub fn between(code: Code, a: SiteId, b: SiteId) -> Cause {
        Cause {
            code,
            sites: [a.min(b), a.max(b)],
            region: None,
            is_error: true,
            is_in_doubt: false,
        }
    }

    /// Tells this cause from the same one in other regions.
    pub fn in_region(self, region: Region) -> Cause {
        Cause { region: Some(region), ..self }
    }

    /// Tells a fault that the end of the launch may excuse from others with the same lines.
    pub fn in_doubt(self) -> Cause {
        Cause { is_in_doubt: true, ..self }
    }

    /// Keeps a lesser finding from standing for an error with the same lines.
    pub fn at_severity(self, severity: Severity) -> Cause {
        Cause { is_error: severity == Severity::Error, ..self }
    }
}

/// Counts as one the findings that say the same of the same lines, as those of a buffer's rotating
/// copies do where each copy is declared by itself.
fn merged(findings: impl Iterator<Item = Finding>) -> Vec<Finding> {
    let mut kept: Vec<Finding> = Vec::new();
    for finding in findings {
        let sites = || finding.labels.iter().map(|label| &label.site);
        let is_same = |known: &&mut Finding| {
            (known.code, known.severity, &known.message)
                == (finding.code, finding.severity, &finding.message)
                && known.labels.iter().map(|label| &label.site).eq(sites())
        };
        match kept.iter_mut().find(is_same) {
            Some(known) => known.count += finding.count,
            None => kept.push(finding),
        }
    }
    kept
}

#[derive(Default)]
pub(crate) struct Findings {
    pub list: Vec<Finding>,
    known: BTreeMap<Cause, usize>,
    /// The causes that lie within vector functions.
    pub inside: BTreeSet<Cause>,
    /// How often anything has been reported.
    pub reports: u64,
}

impl Findings {
    /// Records a fault, or counts it if its cause is known.
    pub fn report(&mut self, cause: Cause, finding: impl FnOnce() -> Finding) {
        self.report_times(cause, 1, finding);
    }

    fn report_times(&mut self, cause: Cause, times: u64, finding: impl FnOnce() -> Finding) {
        self.reports += 1;
        if let Some(&index) = self.known.get(&cause) {
            return self.list[index].count += times;
        }
        // Past the limit a new cause is counted with one of the same code and severity, so that no
        // error hides in a warning. The end of the launch may excuse a cause that is in doubt, so
        // each of those stands alone.
        let finding = finding();
        let is_alike = |&(known, &index): &(&Cause, &usize)| {
            (known.code, self.list[index].severity) == (cause.code, finding.severity)
                && !(known.is_in_doubt || cause.is_in_doubt)
        };
        let known = (self.list.len() >= FINDINGS).then(|| self.known.iter().rfind(is_alike));
        match known.flatten() {
            Some((_, &index)) => self.list[index].count += times,
            None => {
                self.known.insert(cause, self.list.len());
                self.list.push(finding);
            }
        }
    }

    /// A copy that knows these causes, and has counted none of them.
    pub fn fork(&self) -> Findings {
        let mut findings = self.list.clone();
        findings.iter_mut().for_each(|known| known.count = 0);
        Findings { list: findings, known: self.known.clone(), ..Findings::default() }
    }

    /// Adds all that a fork has been told.
    pub fn join(&mut self, mut fork: Findings) {
        let causes: BTreeMap<usize, Cause> = fork.known.iter().map(|(&it, &at)| (at, it)).collect();
        for (index, finding) in fork.list.into_iter().enumerate() {
            if let Some(&cause) = causes.get(&index).filter(|_| finding.count > 0) {
                self.report_times(cause, finding.count, || finding);
            }
        }
        self.inside.append(&mut fork.inside);
    }

    /// The findings whose causes lie within vector functions.
    pub fn inside_functions(&self) -> Vec<Finding> {
        let mut indices: Vec<usize> =
            self.inside.iter().filter_map(|cause| self.known.get(cause).copied()).collect();
        indices.sort_unstable();
        indices.into_iter().map(|index| self.list[index].clone()).collect()
    }

    /// Takes over what a recorded launch found within its vector functions.
    pub fn inherit(&mut self, findings: &[Finding]) {
        for (finding, unused) in findings.iter().zip((0..u32::MAX).rev()) {
            let cause = Cause::new(finding.code, SiteId(unused));
            self.inside.insert(cause);
            self.report(cause, || finding.clone());
        }
    }

    pub(super) fn knows(&self, cause: Cause) -> bool {
        self.known.contains_key(&cause)
    }

    pub(super) fn get_mut(&mut self, cause: Cause) -> Option<&mut Finding> {
        self.list.get_mut(*self.known.get(&cause)?)
    }

    /// Counts a fault whose cause is known.
    pub(super) fn count(&mut self, cause: Cause) {
        self.list[self.known[&cause]].count += 1;
    }

    /// The findings, without those that follow from another: a read that races or strays may well
    /// get undefined data.
    pub fn take(&mut self) -> Vec<Finding> {
        let known = std::mem::take(&mut self.known);
        let explains = |cause: &Cause, site| {
            matches!(cause.code, Code::Race | Code::OutOfBounds | Code::Accumulator | Code::MxScale)
                && cause.is_error
                && cause.sites.contains(&site)
        };
        let follows = |cause: &Cause| {
            matches!(cause.code, Code::Uninit | Code::Overlap | Code::Accumulator)
                && cause.sites[0] != SiteId::NONE
                && known
                    .keys()
                    .any(|other| other.code != cause.code && explains(other, cause.sites[0]))
        };
        // A buffer that is read before it is written may have lent its bytes out since its last use.
        let is_unwritten = |cause: &Cause| {
            cause.code == Code::Overlap
                && known.contains_key(&Cause { code: Code::Uninit, ..*cause })
        };
        let dropped = known.iter().filter(|(cause, _)| follows(cause) || is_unwritten(cause));
        let dropped: Vec<usize> = dropped.map(|(_, &at)| at).collect();
        let findings = std::mem::take(&mut self.list).into_iter().enumerate();
        merged(findings.filter(|(at, _)| !dropped.contains(at)).map(|(_, finding)| finding))
    }
}
