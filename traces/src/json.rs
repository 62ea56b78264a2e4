//! The stored form of results. Readers ignore fields that they do not know.

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use tiletime_isa::{Code, Finding, Label, Severity, Site, Unsupported};

use crate::{Run, Total};

const FORMAT: u32 = 1;

/// Why a text is not a file of results.
#[derive(Debug, thiserror::Error)]
pub enum ResultsError {
    /// It is not JSON of the right shape. The message gives the line.
    #[error(transparent)]
    Malformed(#[from] serde_json::Error),
    /// Another release wrote it.
    #[error("results of format {0} cannot be read; this release reads format {FORMAT}")]
    Format(u32),
}

#[derive(Serialize, Deserialize)]
struct File<Runs> {
    format: u32,
    runs: Runs,
}

/// The text of a results file.
pub fn to_json(runs: &[Run]) -> String {
    let text = serde_json::to_string_pretty(&File { format: FORMAT, runs });
    text.expect("every key of a run is a string") + "\n"
}

/// The text of a results file that also has the totals of the program that made the runs.
pub fn to_json_with_totals(runs: &[Run], totals: &[Total<'_>]) -> String {
    #[derive(Serialize)]
    struct WithTotals<'a> {
        format: u32,
        runs: &'a [Run],
        totals: &'a [Total<'a>],
    }
    let text = serde_json::to_string_pretty(&WithTotals { format: FORMAT, runs, totals });
    text.expect("every key of a run is a string") + "\n"
}

/// Reads what [`to_json`] wrote.
pub fn from_json(text: &str) -> Result<Vec<Run>, ResultsError> {
    let text = text.trim_start_matches('\u{feff}');
    match serde_json::from_str::<File<Option<serde::de::IgnoredAny>>>(text)?.format {
        FORMAT => Ok(serde_json::from_str::<File<Vec<Run>>>(text)?.runs),
        other => Err(ResultsError::Format(other)),
    }
}

#[derive(Serialize, Deserialize)]
struct StoredSite {
    file: String,
    line: u32,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    label: String,
}

impl StoredSite {
    fn new(site: &Site, label: &str) -> StoredSite {
        StoredSite { file: site.file.to_string(), line: site.line, label: label.to_owned() }
    }

    fn into_label(self) -> Label {
        Label { site: Site { file: self.file.into(), line: self.line }, text: self.label }
    }
}

pub(crate) mod findings {
    use super::*;

    #[derive(Serialize, Deserialize)]
    struct Stored {
        code: Code,
        severity: Severity,
        message: String,
        sites: Vec<StoredSite>,
        #[serde(default)]
        notes: Vec<String>,
        help: Option<String>,
        count: Option<u64>,
    }

    pub fn serialize<S: Serializer>(findings: &[Finding], to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(findings.iter().map(|finding| Stored {
            code: finding.code,
            severity: finding.severity,
            message: finding.message.clone(),
            sites: finding.labels.iter().map(|at| StoredSite::new(&at.site, &at.text)).collect(),
            notes: finding.notes.clone(),
            help: finding.help.clone(),
            count: Some(finding.count),
        }))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Finding>, D::Error> {
        let restore = |stored: Stored| {
            let mut finding = Finding::new(stored.code, stored.severity, stored.message);
            finding.labels = stored.sites.into_iter().map(StoredSite::into_label).collect();
            finding.notes = stored.notes;
            finding.help = stored.help;
            finding.count = stored.count.unwrap_or(1);
            finding
        };
        Ok(Vec::deserialize(from)?.into_iter().map(restore).collect())
    }
}

pub(crate) mod unsupported {
    use super::*;

    #[derive(Serialize, Deserialize)]
    struct Stored {
        what: String,
        site: Option<StoredSite>,
    }

    pub fn serialize<S: Serializer>(value: &Option<Unsupported>, to: S) -> Result<S::Ok, S::Error> {
        let store = |Unsupported { what, site }: &Unsupported| Stored {
            what: what.clone(),
            site: site.as_ref().map(|site| StoredSite::new(site, "")),
        };
        value.as_ref().map(store).serialize(to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(
        from: D,
    ) -> Result<Option<Unsupported>, D::Error> {
        let restore = |Stored { what, site }| Unsupported {
            what,
            site: site.map(|site| site.into_label().site),
        };
        Ok(Option::deserialize(from)?.map(restore))
    }
}
