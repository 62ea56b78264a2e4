//! The options that choose what the sanitizer reports.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use tiletime_isa::Named;

use crate::{Code, Options};

#[derive(clap::Args)]
#[group(id = "checks")]
pub(super) struct Arguments {
    /// Skip the sanitizer
    #[arg(long, conflicts_with_all = ["deny", "needless_sync"])]
    no_checks: bool,
    /// Do not report these codes, unless such a fault ends the launch
    #[arg(long, value_name = "CODE", value_delimiter = ',', value_parser = code(), hide_possible_values = true)]
    allow: Vec<Code>,
    /// Treat warnings and advice with these codes as errors
    #[arg(long, value_name = "CODE", value_delimiter = ',', value_parser = code(), hide_possible_values = true)]
    deny: Vec<Code>,
    /// Also look for barriers and flags that order nothing
    #[arg(long)]
    needless_sync: bool,
}

/// Reads a finding's code.
fn code() -> impl TypedValueParser<Value = Code> {
    PossibleValuesParser::new(Code::NAMES)
        .try_map(|name| Code::from_name(&name).ok_or("no such code"))
}

impl Arguments {
    pub fn options(&self) -> Options {
        let mut options = Options::default();
        options.shows_progress = true;
        (options.checks, options.needless_sync) = (!self.no_checks, self.needless_sync);
        (options.allow, options.deny) = (self.allow.clone(), self.deny.clone());
        options
    }
}
