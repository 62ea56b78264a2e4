//! The result of one launch.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tiletime_isa::{Assumption, Finding, Outcome, Severity, Space, Status, Unsupported};
use tiletime_models::Chip;

/// The result of one launch. `docs/reference/results.md` defines each field.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Run {
    /// The kernel's name.
    pub kernel: String,
    /// The chip's name.
    pub chip: String,
    /// Whether the chip's model has no measurement behind it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unmeasured: bool,
    /// The [digest](Chip::digest) of the chip's constants.
    #[serde(default)]
    pub model: String,
    /// The version of tiletime that made the result.
    #[serde(default)]
    pub version: String,
    /// How the launch ended.
    pub status: Status,
    /// Core cycles from the first instruction to the last, if it finished.
    pub cycles: Option<u64>,
    /// In a replay, the cycles that the recording or trace states.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recorded_cycles: Option<u64>,
    /// `cycles` plus [`launch_us`](Self::launch_us): a profiler's task duration.
    pub time_us: Option<f64>,
    /// Where a card's time is expected to lie, four times in five. A vendor's own times have none.
    #[serde(default)]
    pub time_us_range: Option<[f64; 2]>,
    /// What makes that range wide, the largest part first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub uncertainty: Vec<crate::Uncertainty>,
    /// The fixed cost of a launch on this chip.
    pub launch_us: f64,
    /// Whether it was timed as a repeat, with its code and tensors in L2.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub warm: bool,
    /// Whether it followed a launch of the same kernel, and so did not wait for its code.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub warm_code: bool,
    /// The bytes of its tensors that earlier launches and operators had left in L2.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub cached_bytes: u64,
    /// The number of blocks launched.
    #[serde(default)]
    pub blocks: u64,
    /// The instructions issued to pipes; a vector function counts as one.
    pub instructions: u64,
    /// The wall time that the simulation took.
    pub host_seconds: f64,
    /// The use of each kind of pipe, under names such as `vector.MTE2`.
    pub pipes: BTreeMap<String, PipeStats>,
    /// The use of each kind of on-chip memory, under names such as `UB`.
    pub memories: BTreeMap<String, MemoryStats>,
    /// The buffers that the kernel's source puts in a memory by name, with Triton's `bl`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub buffers: Vec<BufferStats>,
    /// The kernel's faults, one for each cause.
    #[serde(with = "crate::json::findings")]
    pub findings: Vec<Finding>,
    /// What the launch relied on that no document or measurement settles.
    #[serde(default)]
    pub assumptions: Vec<Assumption>,
    /// Where the cycles went, if it finished.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub analysis: Option<crate::Analysis>,
    /// What a vendor's trace lacks, and what was assumed in its place.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// For a vendor's trace that was timed again: its times beside the model's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub comparison: Option<crate::profilers::Comparison>,
    /// For a vendor's profile: each mnemonic with its calls and their cycles, the longest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub opcodes: Vec<(String, u64, u64)>,
    /// Where the element that was asked about came from.
    #[serde(flatten)]
    pub why: Option<crate::Why>,
    /// What each line lost to overflow and rounding, if that was asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub numerics: Option<Vec<crate::LineLoss>>,
    /// The lines that the kernel printed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub printed: Vec<String>,
    /// What is not modelled, if the status is [`Status::Unsupported`].
    #[serde(default, skip_serializing_if = "Option::is_none", with = "crate::json::unsupported")]
    pub unsupported: Option<Unsupported>,
    /// What the framework's compiler said, if the status is [`Status::NotCompiled`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub compiler_error: Option<String>,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

/// How much of a launch one kind of pipe worked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PipeStats {
    /// The cycles in which it held unfinished work, as a mean over the cores where it got any.
    pub busy_cycles: u64,
    /// The rest of the launch's cycles, by cause or by the kind of pipe that it waited for.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub waiting_cycles: BTreeMap<String, u64>,
}

impl PipeStats {
    /// A pipe whose waiting is not known.
    pub fn new(busy_cycles: u64) -> PipeStats {
        PipeStats { busy_cycles, waiting_cycles: BTreeMap::new() }
    }
}

/// How full one kind of memory was.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct MemoryStats {
    /// One past the highest byte allocated or touched, on any core.
    pub peak_bytes: u64,
    /// The bytes that a kernel may use.
    pub capacity_bytes: u64,
}

/// One buffer that a kernel's source names.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BufferStats {
    /// Its name.
    pub name: String,
    /// Its memory, as a key of [`Run::memories`].
    pub memory: String,
    /// Its size, without padding.
    pub bytes: u64,
    /// What became of it, if that is not what the source says.
    pub note: Option<String>,
}

impl BufferStats {
    /// A buffer of `bytes` in `space`.
    pub fn new(name: &str, space: Space, bytes: u64, note: Option<&str>) -> BufferStats {
        let note = note.map(str::to_owned);
        BufferStats { name: name.to_owned(), memory: space.to_string(), bytes, note }
    }
}

impl Run {
    /// The result of a launch that the engine took `host_time` to simulate.
    #[doc(hidden)]
    pub fn new(kernel: &str, chip: &Chip, outcome: Outcome, host_time: Duration) -> Run {
        let pipes = outcome
            .pipes
            .iter()
            .map(|used| (used.core.pipe_name(used.pipe), PipeStats::new(used.busy_cycles)));
        let memories = outcome.memories.iter().map(|used| {
            let (peak_bytes, capacity_bytes) = (used.peak_bytes, used.capacity_bytes);
            (used.space.to_string(), MemoryStats { peak_bytes, capacity_bytes })
        });
        let launch_us = chip.launch_time_us(outcome.blocks, outcome.warm);
        Run {
            cycles: outcome.cycles,
            time_us: outcome.cycles.map(|cycles| cycles as f64 / chip.clock_mhz + launch_us),
            launch_us,
            warm: outcome.warm,
            blocks: outcome.blocks,
            instructions: outcome.instructions,
            host_seconds: host_time.as_secs_f64(),
            pipes: pipes.collect(),
            memories: memories.collect(),
            findings: outcome.findings,
            assumptions: outcome.assumptions,
            numerics: outcome.numerics.map(|losses| losses.into_iter().map(Into::into).collect()),
            printed: outcome.printed,
            unsupported: outcome.unsupported,
            ..Run::unstarted(kernel, chip, outcome.status)
        }
    }

    /// The result of a launch whose kernel could not be loaded, as it uses what is not modelled.
    #[doc(hidden)]
    pub fn unsupported(kernel: &str, chip: &Chip, unsupported: Unsupported) -> Run {
        Run { unsupported: Some(unsupported), ..Run::unstarted(kernel, chip, Status::Unsupported) }
    }

    /// The result of a launch whose kernel the framework's compiler rejected with `message`.
    #[doc(hidden)]
    pub fn not_compiled(kernel: &str, chip: &Chip, message: &str) -> Run {
        let compiler_error = Some(message.to_owned());
        Run { compiler_error, ..Run::unstarted(kernel, chip, Status::NotCompiled) }
    }

    /// Notes what earlier launches had left for this one. Warm code shortens the launch itself.
    #[doc(hidden)]
    pub fn note_warmth(&mut self, warmth: &tiletime_isa::Warmth, chip: &Chip) {
        self.cached_bytes =
            warmth.cached.iter().fold(0, |sum, part| sum.saturating_add(part.bytes));
        if warmth.code {
            (self.warm_code, self.launch_us) = (true, chip.launch_time_us(self.blocks, true));
            self.time_us =
                self.cycles.map(|cycles| cycles as f64 / chip.clock_mhz + self.launch_us);
        }
    }

    /// Counts at least `peak_bytes` of a memory as used.
    #[doc(hidden)]
    pub fn raise_peak(&mut self, space: Space, peak_bytes: u64, capacity_bytes: u64) {
        let unused = MemoryStats { peak_bytes: 0, capacity_bytes };
        let used = self.memories.entry(space.to_string()).or_insert(unused);
        used.peak_bytes = used.peak_bytes.max(peak_bytes);
    }

    /// Whether it comes from a vendor's trace or profile, which is not checked and may lack a name.
    #[doc(hidden)]
    pub fn is_from_vendor(&self) -> bool {
        self.comparison.is_some() || (self.status == Status::Ok && self.memories.is_empty())
    }

    /// The chip's name, as people are shown it.
    pub(crate) fn chip_label(&self) -> String {
        if self.unmeasured { format!("{} (unmeasured)", self.chip) } else { self.chip.clone() }
    }

    /// The findings of severity `error`.
    pub fn errors(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.severity == Severity::Error)
    }

    fn unstarted(kernel: &str, chip: &Chip, status: Status) -> Run {
        Run {
            kernel: kernel.to_owned(),
            chip: chip.name.clone(),
            unmeasured: chip.unmeasured,
            model: chip.digest(),
            version: env!("CARGO_PKG_VERSION").into(),
            recorded_cycles: None,
            notes: Vec::new(),
            comparison: None,
            opcodes: Vec::new(),
            status,
            cycles: None,
            time_us: None,
            time_us_range: None,
            uncertainty: Vec::new(),
            launch_us: chip.launch_us,
            warm: false,
            warm_code: false,
            cached_bytes: 0,
            blocks: 0,
            instructions: 0,
            host_seconds: 0.0,
            pipes: BTreeMap::new(),
            memories: BTreeMap::new(),
            buffers: Vec::new(),
            findings: Vec::new(),
            assumptions: Vec::new(),
            analysis: None,
            why: None,
            numerics: None,
            printed: Vec::new(),
            unsupported: None,
            compiler_error: None,
        }
    }
}
