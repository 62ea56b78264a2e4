//! What a framework's hook learnt about a kernel before it was lowered.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use tiletime::isa::{Assumption, Named, Site};

/// The fields of `tiletime.Site`.
#[derive(FromPyObject)]
struct SiteArgument {
    file: String,
    line: u32,
    label: String,
}

impl SiteArgument {
    fn site(&self) -> Site {
        Site { file: self.file.as_str().into(), line: self.line }
    }
}

/// The fields of `tiletime.Finding`.
#[derive(FromPyObject)]
pub struct FindingArgument {
    code: String,
    severity: String,
    message: String,
    sites: Vec<SiteArgument>,
    notes: Vec<String>,
    help: Option<String>,
}

/// The fields of `tiletime.Assumption`.
#[derive(FromPyObject)]
pub struct AssumptionArgument {
    message: String,
    sites: Vec<SiteArgument>,
}

impl From<AssumptionArgument> for Assumption {
    fn from(given: AssumptionArgument) -> Assumption {
        Assumption::new(given.message, given.sites.iter().map(SiteArgument::site))
    }
}

pub fn named<T: Named>(name: &str) -> PyResult<T> {
    let known = || PyValueError::new_err(format!("`{name}` is none of {}", T::NAMES.join(", ")));
    T::from_name(name).ok_or_else(known)
}

pub fn findings(given: Vec<FindingArgument>) -> PyResult<Vec<tiletime::Finding>> {
    let convert = |FindingArgument { code, severity, message, sites, notes, help }| {
        let mut finding = tiletime::Finding::new(named(&code)?, named(&severity)?, message);
        (finding.notes, finding.help) = (notes, help);
        Ok(sites.iter().fold(finding, |finding, at| finding.at(Some(&at.site()), &at.label)))
    };
    given.into_iter().map(convert).collect()
}
