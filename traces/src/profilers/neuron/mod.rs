//! Traces and summaries of real Trainium chips, from AWS's profiler.
//!
//! The profiler's total time covers the runtime's barriers around a kernel. A [`NeuronProfile`] keeps that
//! total as the run's `time_us`, and counts as `cycles` only the kernel's own part, so that both figures
//! mean what they do in a run of ours.
//!
//! Version 4 of the trace has no usable times of packets, so a wait for a transfer counts as `signal`
//! there. The fields of the JSON summary follow AWS's manual, and are not tested against a real export.

mod events;
mod ntff;
mod protobuf;
mod summary;
#[cfg(test)]
mod tests;
mod window;

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

use tiletime_isa::event::Sink;
use tiletime_isa::limits::FILE_BYTES;
use tiletime_isa::{CoreKind, Outcome, Pipe};
use tiletime_models::Chip;

use super::VendorError;
use super::profile::outcome;
use crate::source::open_bytes;
use crate::{Progress, format_bytes, open_text};

/// The chip that is assumed where a file names none that we know.
const DEFAULT_CHIP: &str = "trn2";

/// What AWS's profiler recorded of one execution.
#[derive(Clone, Debug)]
pub struct NeuronProfile {
    /// The name of its file, as the profiler does not record the kernel's.
    pub name: String,
    /// The profiler's total time.
    pub time_us: f64,
    /// What is missing from it, or was assumed.
    pub warnings: Vec<String>,
    chip: &'static str,
    detail: Detail,
}

#[derive(Clone, Debug)]
enum Detail {
    /// The cores that worked.
    Trace(Vec<window::Kernel>),
    Sums {
        active_us: BTreeMap<Pipe, f64>,
        instructions: u64,
    },
}

impl NeuronProfile {
    /// Reads a trace (`.ntff`).
    pub(super) fn of_trace(path: &Path, progress: &Progress) -> Result<NeuronProfile, VendorError> {
        let bytes = read_all(path, open_bytes(path, progress))?;
        let file = ntff::parse(&bytes).map_err(|cause| VendorError::new(path, cause))?;
        let total = file.cores.iter().map(|core| core.total_ps).max().unwrap_or_default();
        let mut warnings = file.warnings;
        let chip = chip_of(&file.instance_type, &mut warnings);
        let kernels: Vec<_> = file.cores.into_iter().filter_map(window::Kernel::of).collect();
        if kernels.is_empty() {
            warnings.push("no core computed or moved anything".into());
        }
        let (time_us, detail) = (total as f64 * 1e-6, Detail::Trace(kernels));
        Ok(NeuronProfile { name: name_of(path), time_us, warnings, chip, detail })
    }

    /// Reads the output of `neuron-explorer view` as `summary-text`, `summary-json` or `json`.
    pub(super) fn of_summary(
        path: &Path,
        progress: &Progress,
    ) -> Result<NeuronProfile, VendorError> {
        let bytes = read_all(path, open_text(path, progress))?;
        summary::parse(name_of(path), &String::from_utf8_lossy(&bytes))
            .map_err(|cause| VendorError::new(path, cause))
    }

    /// The chip of the instance that it ran on.
    pub fn default_chip(&self) -> &'static str {
        self.chip
    }

    /// Its cycles on `chip`'s clock. A trace also gives `sink` its events, from which the pipes' use follows.
    pub fn outcome(&self, chip: &Chip, sink: &mut dyn Sink) -> Outcome {
        let cycles = |us: f64| us * chip.clock_mhz;
        match &self.detail {
            Detail::Trace(kernels) => {
                let end = events::tell(kernels, chip.clock_mhz, sink);
                let count = kernels.iter().map(|kernel| kernel.instructions.len() as u64).sum();
                outcome(Some(end.whole_cycles()), kernels.len() as u64, count, BTreeMap::new())
            }
            Detail::Sums { active_us, instructions } => {
                let busy = active_us.iter();
                let busy = busy.map(|(&pipe, &us)| ((CoreKind::Neuron, pipe), vec![cycles(us)]));
                // A summary does not say when the kernel began, so the model's launch is taken off.
                let busiest = active_us.values().copied().fold(0.0, f64::max);
                let own_us = (self.time_us - chip.launch_us).max(busiest).min(self.time_us);
                outcome(Some(cycles(own_us).round() as u64), 0, *instructions, busy.collect())
            }
        }
    }
}

/// Whether a file that starts so is a trace. The length of its index has high bytes of zero.
pub(super) fn is_trace(head: &[u8]) -> bool {
    matches!(head, [version, _, _, _, _, 0, 0, 0, ..] if ntff::VERSIONS.contains(version))
}

/// Whether a file that starts so is a summary.
pub(super) fn is_summary(head: &str) -> bool {
    ["total_time", "_active_time"].iter().any(|field| head.contains(field))
}

fn name_of(path: &Path) -> String {
    let name = super::find::plain_name(path);
    name.rsplit_once('.').map_or(&*name, |(stem, _)| stem).to_owned()
}

fn read_all(path: &Path, source: std::io::Result<impl Read>) -> Result<Vec<u8>, VendorError> {
    let mut bytes = Vec::new();
    source
        .and_then(|source| source.take(FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|cause| VendorError::new(path, cause))?;
    if bytes.len() as u64 > FILE_BYTES {
        let cause = format!("it is larger than {}", format_bytes(FILE_BYTES));
        return Err(VendorError::new(path, cause));
    }
    Ok(bytes)
}

/// The chip of an EC2 instance type such as `trn1n.32xlarge`.
fn chip_of(instance_type: &str, warnings: &mut Vec<String>) -> &'static str {
    let known = ["trn1", "trn2", "trn3", "inf2"];
    known.into_iter().find(|chip| instance_type.starts_with(chip)).unwrap_or_else(|| {
        warnings.push(format!(
            "the instance type `{instance_type}` is not known; without --chip, {DEFAULT_CHIP} is assumed"
        ));
        DEFAULT_CHIP
    })
}
