//! What one launch yields, apart from its tensors.

use crate::{Assumption, CoreKind, Finding, Loss, Pipe, Space, Unsupported};

named_enum! {
    /// How a launch ended.
    pub enum Status {
        /// It finished, with no finding of severity `error`.
        Ok = "ok",
        /// It has a finding of severity `error`, whether or not it finished.
        Fault = "fault",
        Deadlock = "deadlock",
        /// The framework's compiler rejected the kernel.
        NotCompiled = "not-compiled",
        Unsupported = "unsupported",
    }
}

/// How much of a launch one kind of pipe worked.
#[derive(Clone, Debug, PartialEq)]
pub struct PipeUse {
    /// The kind of core.
    pub core: CoreKind,
    /// The pipe.
    pub pipe: Pipe,
    /// The cycles in which it held unfinished work, as a mean over the cores where it got any.
    pub busy_cycles: u64,
}

/// How full one kind of memory was.
#[derive(Clone, Debug, PartialEq)]
pub struct MemoryUse {
    /// The memory.
    pub space: Space,
    /// One past the highest byte allocated or touched, on any core.
    pub peak_bytes: u64,
    /// The bytes that a kernel may use.
    pub capacity_bytes: u64,
}

/// What one launch yields, apart from its tensors.
#[derive(Clone, Debug, PartialEq)]
pub struct Outcome {
    /// How it ended.
    pub status: Status,
    /// Core cycles from the first instruction to the last, if it finished.
    pub cycles: Option<u64>,
    /// The number of blocks launched.
    pub blocks: u64,
    /// Whether it was timed as a repeat, with its code and tensors in L2.
    pub warm: bool,
    /// The instructions issued to pipes; a vector function counts as one.
    pub instructions: u64,
    /// Every kind of pipe on the cores that it used.
    pub pipes: Vec<PipeUse>,
    /// Every kind of on-chip memory.
    pub memories: Vec<MemoryUse>,
    /// Its faults, one for each cause.
    pub findings: Vec<Finding>,
    /// What it relied on that no document or measurement settles.
    pub assumptions: Vec<Assumption>,
    /// What its arithmetic lost, if that was asked for.
    pub numerics: Option<Vec<Loss>>,
    /// The lines that the kernel printed.
    pub printed: Vec<String>,
    /// What stopped it, if the status is [`Status::Unsupported`].
    pub unsupported: Option<Unsupported>,
}
