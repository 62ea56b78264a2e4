#![doc = include_str!("../docs/reference/rust.md")]

mod array;
#[doc(hidden)]
pub mod ascendc;
mod binding;
mod capture;
mod card;
#[doc(hidden)]
pub mod cli;
mod error;
mod files;
mod keeper;
mod kernel;
mod launch;
mod named;
mod options;
mod progress;
mod recording;
#[doc(hidden)]
pub mod vendor;
mod why;

pub use array::Array;
pub use binding::Number;
pub use error::Error;
pub use kernel::Kernel;
pub use launch::Launch;
pub use options::{Options, Retiming};
pub use recording::{Recorder, Recordings, replay};
/// Programs and their builder, for kernels that are made in Rust. It may change between releases.
pub use tiletime_isa as isa;
pub use tiletime_isa::{Assumption, Code, DType, Finding, Severity, Status};
pub use tiletime_models::Chip;
pub use tiletime_traces::{
    Analysis, Printer, Progress, Run, Verdict, Why, WhyStep, from_json, to_json,
};
pub use why::Question;
// What the Python package needs beyond that.
#[doc(hidden)]
pub use {
    capture::{Capture, Selection},
    card::{Card, Span},
    keeper::Keeper,
    launch::View,
    tiletime_frontends::triton,
    tiletime_models::{OperatorRates, OperatorWork},
    tiletime_sim::{Bytes, Interrupt, Storage, Undefined, Watcher},
    tiletime_traces::{Analyzer, OperatorCall, Timeline, Transcript, write_trace},
};
