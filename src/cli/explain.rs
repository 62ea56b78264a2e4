//! `tiletime explain`.

use super::{Exit, checks, print};
use crate::Code;

#[derive(clap::Args)]
#[group(id = "explain")]
pub(super) struct Arguments {
    /// The word in brackets at the start of a finding
    #[arg(value_parser = checks::code())]
    code: Code,
}

impl Arguments {
    pub fn execute(&self) -> Exit {
        print(page(self.code));
        Exit::Success
    }
}

fn page(code: Code) -> &'static str {
    match code {
        Code::Capacity => include_str!("../../docs/codes/capacity.md"),
        Code::OutOfBounds => include_str!("../../docs/codes/out-of-bounds.md"),
        Code::Alignment => include_str!("../../docs/codes/alignment.md"),
        Code::Race => include_str!("../../docs/codes/race.md"),
        Code::Deadlock => include_str!("../../docs/codes/deadlock.md"),
        Code::Flag => include_str!("../../docs/codes/flag.md"),
        Code::Uninit => include_str!("../../docs/codes/uninit.md"),
        Code::Overlap => include_str!("../../docs/codes/overlap.md"),
        Code::Layout => include_str!("../../docs/codes/layout.md"),
        Code::MxScale => include_str!("../../docs/codes/mx-scale.md"),
        Code::Accumulator => include_str!("../../docs/codes/accumulator.md"),
        Code::Cache => include_str!("../../docs/codes/cache.md"),
        Code::Scope => include_str!("../../docs/codes/scope.md"),
        Code::Spill => include_str!("../../docs/codes/spill.md"),
        Code::NeedlessSync => include_str!("../../docs/codes/needless-sync.md"),
        Code::Illegal => include_str!("../../docs/codes/illegal.md"),
        Code::Nan => include_str!("../../docs/codes/nan.md"),
        Code::Assertion => include_str!("../../docs/codes/assertion.md"),
    }
}
