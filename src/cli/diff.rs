//! `tiletime diff`.

use std::path::{Path, PathBuf};

use tiletime_traces::pair_runs;

use tiletime_isa::limits::FILE_BYTES;

use super::{Exit, print, print_error};
use crate::vendor;
use crate::{Chip, Error, Options, Progress, Run, files};

#[derive(clap::Args)]
#[group(id = "diff")]
pub(super) struct Arguments {
    /// The earlier results, from --json; or a trace, profile or summary from a vendor's tools
    #[arg(value_name = "A.json")]
    before: PathBuf,
    /// The later results
    #[arg(value_name = "B.json")]
    after: PathBuf,
    /// Exit with status 1 if a launch of A takes over PERCENT more cycles in B, or does not finish there
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    fail_above: Option<f64>,
}

fn percent(text: &str) -> Result<f64, &'static str> {
    let number = text.strip_suffix('%').unwrap_or(text).parse::<f64>().ok();
    number
        .filter(|number| number.is_finite() && *number >= 0.0)
        .ok_or("it must be a number, 0 or more")
}

/// Our results, or else what a vendor's tool wrote.
fn read(path: &Path) -> Result<Vec<Run>, Error> {
    if !path.is_dir() {
        let bytes = files::read(path, FILE_BYTES)?;
        let text = String::from_utf8_lossy(&bytes);
        let is_vendors = text.contains("total_time") || text.contains("traceEvents");
        match crate::from_json(&text) {
            Ok(runs) => return Ok(runs),
            Err(cause) if files::extension(path) == "json" && !is_vendors => {
                return Err(Error::Malformed(format!("{}: {cause}", path.display())));
            }
            Err(_) => {}
        }
    }
    let run = |source: &vendor::Source| {
        let contents = source.read(None, &Progress::default())?;
        Ok(vendor::measured(&contents, &Chip::load(contents.default_chip())?, &Options::default()))
    };
    vendor::find(path)?.iter().map(run).collect()
}

impl Arguments {
    pub fn execute(&self) -> Result<Exit, Error> {
        let (mut before, mut after) = (read(&self.before)?, read(&self.after)?);
        // The vendor's tools seldom call a kernel what its source does.
        if let ([before], [after]) = (&mut before[..], &mut after[..]) {
            if after.is_from_vendor() {
                after.kernel.clone_from(&before.kernel);
            } else if before.is_from_vendor() {
                before.kernel.clone_from(&after.kernel);
            }
        }
        let pairs = pair_runs(&before, &after);
        print(&pairs.iter().map(|pair| pair.describe()).collect::<Vec<_>>().join("\n"));
        let mut exit = Exit::Success;
        if let Some(limit) = self.fail_above {
            for pair in pairs.iter().filter(|pair| pair.is_worse_than(limit)) {
                print_error(&format!(
                    "error: {} is not within {limit}% of its earlier cycles",
                    pair.name()
                ));
                exit = Exit::Fault;
            }
        }
        Ok(exit)
    }
}
