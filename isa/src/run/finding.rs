//! Faults of a kernel, as data. Text is made from them later.

use crate::Site;

named_enum! {
    /// The kind of a [`Finding`].
    #[non_exhaustive]
    pub enum Code {
        /// Buffers do not fit a memory.
        Capacity = "capacity",
        /// An access leaves its memory, buffer or tensor.
        OutOfBounds = "out-of-bounds",
        /// An address, stride or start partition breaks the memory's rule.
        Alignment = "alignment",
        /// Conflicting accesses that nothing orders.
        Race = "race",
        /// Waits that can never finish.
        Deadlock = "deadlock",
        /// A flag set twice, left set at the end, or overflowing its counter.
        Flag = "flag",
        /// Undefined data reaches an output, an address or a branch.
        Uninit = "uninit",
        /// A write destroys another buffer that is still live.
        Overlap = "overlap",
        /// Bytes are read in another layout than they were written in.
        Layout = "layout",
        /// A scale slot that is unwritten, misplaced or bound to another tile.
        MxScale = "mx-scale",
        /// Accumulation that the hardware leaves undefined.
        Accumulator = "accumulator",
        /// Stale or falsely shared scalar cache lines.
        Cache = "cache",
        /// Work written for one kind of core that runs on the other, or that the compiler lost.
        Scope = "scope",
        /// Live data that does not fit on chip and goes through HBM.
        Spill = "spill",
        /// A barrier or flag that orders nothing.
        NeedlessSync = "needless-sync",
        /// A path, operand, type or core that this chip does not allow.
        Illegal = "illegal",
        /// A kernel's own assertion failed.
        Assertion = "assertion",
        /// On request: an operation makes a NaN or an infinity.
        Nan = "nan",
    }
}

impl Code {
    /// The page that `tiletime explain` prints, in Markdown.
    pub fn explanation(self) -> &'static str {
        match self {
            Code::Capacity => include_str!("../../../docs/codes/capacity.md"),
            Code::OutOfBounds => include_str!("../../../docs/codes/out-of-bounds.md"),
            Code::Alignment => include_str!("../../../docs/codes/alignment.md"),
            Code::Race => include_str!("../../../docs/codes/race.md"),
            Code::Deadlock => include_str!("../../../docs/codes/deadlock.md"),
            Code::Flag => include_str!("../../../docs/codes/flag.md"),
            Code::Uninit => include_str!("../../../docs/codes/uninit.md"),
            Code::Overlap => include_str!("../../../docs/codes/overlap.md"),
            Code::Layout => include_str!("../../../docs/codes/layout.md"),
            Code::MxScale => include_str!("../../../docs/codes/mx-scale.md"),
            Code::Accumulator => include_str!("../../../docs/codes/accumulator.md"),
            Code::Cache => include_str!("../../../docs/codes/cache.md"),
            Code::Scope => include_str!("../../../docs/codes/scope.md"),
            Code::Spill => include_str!("../../../docs/codes/spill.md"),
            Code::NeedlessSync => include_str!("../../../docs/codes/needless-sync.md"),
            Code::Illegal => include_str!("../../../docs/codes/illegal.md"),
            Code::Nan => include_str!("../../../docs/codes/nan.md"),
            Code::Assertion => include_str!("../../../docs/codes/assertion.md"),
        }
    }
}

named_enum! {
    /// How much a [`Finding`] matters.
    pub enum Severity {
        Error = "error",
        Warning = "warning",
        Advice = "advice",
    }
}

/// A source line that takes part in a [`Finding`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Label {
    /// The line.
    pub site: Site,
    /// Its part in the fault.
    pub text: String,
}

/// One cause of trouble in a kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// Its kind.
    pub code: Code,
    /// How much it matters.
    pub severity: Severity,
    /// What is wrong, in one sentence.
    pub message: String,
    /// The lines involved, the offending one first.
    pub labels: Vec<Label>,
    /// Further facts.
    pub notes: Vec<String>,
    /// What to change.
    pub help: Option<String>,
    /// How often it happened.
    pub count: u64,
}

impl Finding {
    /// A finding that happened once.
    pub fn new(code: Code, severity: Severity, message: impl Into<String>) -> Finding {
        let message = message.into();
        Finding { code, severity, message, labels: vec![], notes: vec![], help: None, count: 1 }
    }

    /// A finding of severity `error`.
    pub fn error(code: Code, message: impl Into<String>) -> Finding {
        Finding::new(code, Severity::Error, message)
    }

    /// A finding of severity `warning`.
    pub fn warning(code: Code, message: impl Into<String>) -> Finding {
        Finding::new(code, Severity::Warning, message)
    }

    /// Points at a source line, if there is one.
    #[must_use]
    pub fn at(mut self, site: Option<&Site>, text: impl Into<String>) -> Finding {
        self.labels.extend(site.map(|site| Label { site: site.clone(), text: text.into() }));
        self
    }

    /// Adds a further fact.
    #[must_use]
    pub fn note(mut self, note: impl Into<String>) -> Finding {
        self.notes.push(note.into());
        self
    }

    /// Says what to change.
    #[must_use]
    pub fn help(mut self, help: impl Into<String>) -> Finding {
        self.help = Some(help.into());
        self
    }
}

/// Valid input that uses something which is not modelled.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}{what} is not modelled", site.as_ref().map_or(String::new(), |site| format!("{site}: ")))]
pub struct Unsupported {
    /// Its name, as a noun phrase.
    pub what: String,
    /// Where it is used.
    pub site: Option<Site>,
}
