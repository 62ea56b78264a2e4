//! What the earlier stages of Triton-Ascend's compiler show, and final HIVM no longer does.
//!
//! The simulator runs only final HIVM, which [`crate::hivm`] lowers. By then the user's scopes and
//! unused buffers are gone, and nothing marks the places where the compiler changed what the source
//! means. [`review`] finds all three by comparing the stages, and [`rejection`] explains a kernel
//! that never got that far.

mod buffers;
mod log;
mod miscompiles;
mod overflow;
mod scopes;

use std::collections::{BTreeMap, BTreeSet};

pub use buffers::NamedBuffer;
use tiletime_isa::{Assumption, Code, Finding, Site};

use crate::LowerError;
use crate::mlir::{self, Frame, Module, Op, ValueId};

/// What one compilation left behind. Each module is in MLIR's generic form.
#[derive(Clone, Debug, Default)]
pub struct Stages {
    /// Triton's IR before any optimisation; needed only if it has buffers or assertions.
    pub source: Option<String>,
    /// What the back end was given.
    pub linalg: Option<String>,
    /// The last module before the back end tried to place its buffers; needed only if that failed.
    pub unplaced: Option<String>,
    /// What the back end printed, without its modules.
    pub log: String,
}

/// Help for the findings whose cause lies in the compiler.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hint {
    code: Code,
    site: Site,
    help: &'static str,
}

impl Hint {
    /// Replaces the general help of `finding`, if this hint is about it.
    pub fn apply(&self, finding: &mut Finding) {
        if finding.code == self.code && finding.labels.iter().any(|label| label.site == self.site) {
            finding.help = Some(self.help.to_owned());
        }
    }
}

/// What the stages add to each launch of a kernel.
#[derive(Clone, Debug, Default)]
pub struct Review {
    /// Faults of the source or of the compiler that need no run to be seen.
    pub findings: Vec<Finding>,
    /// Where the kernel was not compiled as a card's toolchain would.
    pub assumptions: Vec<Assumption>,
    /// Help for findings that a run may have.
    pub hints: Vec<Hint>,
    /// The buffers that the source names.
    pub buffers: Vec<NamedBuffer>,
}

impl Review {
    /// Says that the compiler failed on the kernel's buffers, and took it only with plain tensors
    /// and copies in their place.
    pub fn note_emulated_buffers(&mut self) {
        let sites = || self.buffers.iter().filter_map(|buffer| buffer.site.as_ref());
        let message = "the vendor's compiler fails on how this kernel uses its buffers";
        let finding = Finding::warning(Code::Illegal, message)
            .at(sites().next(), "a card's toolchain rejects the kernel")
            .help(
                "use the tensor itself in place of `to_tensor(to_buffer(...))`, and `bind_buffer` \
                 only on the 950",
            );
        let assumed =
            "`bl.to_buffer` works as the vendor documents it, although its compiler fails";
        self.assumptions.push(Assumption::new(assumed, sites().cloned()));
        self.findings.push(finding);
    }
}

/// Compares the stages of a kernel with its final HIVM. `file` names the texts in errors.
pub fn review(stages: &Stages, hivm: &str, file: &str) -> Result<Review, LowerError> {
    let hivm = mlir::parse(hivm, file)?;
    let mut review = Review { findings: log::retries(&stages.log), ..Review::default() };
    miscompiles::check_hivm(&Flow::new(&hivm), &mut review);
    if let Some(linalg) = parse(&stages.linalg, file)? {
        let linalg = Flow::new(&linalg);
        scopes::check(&linalg, Some(&hivm), &mut review);
        miscompiles::check(&linalg, &mut review);
        review.findings.extend(miscompiles::lost_masks(linalg.module, &hivm));
    }
    if let Some(source) = parse(&stages.source, file)? {
        review.buffers = buffers::named(&source, &hivm);
        review.findings.extend(miscompiles::lost_assertions(&source, &hivm));
    }
    Ok(review)
}

/// The lines of the log that say why a program of the compiler failed, and the faults behind that.
pub fn rejection(stages: &Stages, file: &str) -> Result<(Vec<String>, Vec<Finding>), LowerError> {
    let mut review = Review::default();
    let unplaced = parse(&stages.unplaced, file)?;
    let overflows = log::overflows(&stages.log).into_iter();
    review.findings.extend(overflows.map(|overflow| overflow.explain(unplaced.as_ref())));
    if let Some(linalg) = parse(&stages.linalg, file)? {
        scopes::check(&Flow::new(&linalg), None, &mut review);
    }
    Ok((log::causes(&stages.log), review.findings))
}

fn parse(text: &Option<String>, file: &str) -> Result<Option<Module>, LowerError> {
    text.as_ref().map(|text| mlir::parse(text, file)).transpose()
}

/// A module, with the op that defines each value.
struct Flow<'m> {
    module: &'m Module,
    /// A block's argument counts as defined by the op that holds the block.
    definitions: BTreeMap<ValueId, &'m Op>,
}

impl<'m> Flow<'m> {
    fn new(module: &'m Module) -> Flow<'m> {
        let defined = |op: &'m Op| {
            let arguments = op.regions.iter().flatten().flat_map(|block| &block.arguments);
            op.results.iter().chain(arguments).map(move |&value| (value, op))
        };
        Flow { module, definitions: module.root.walk().flat_map(defined).collect() }
    }

    fn ops(&self) -> impl Iterator<Item = &'m Op> + use<'m> {
        self.module.root.walk()
    }

    /// The ops that `value` is computed from, without looking past those that `is_opaque`.
    fn origins(&self, value: ValueId, is_opaque: impl Fn(&Op) -> bool) -> Vec<&'m Op> {
        let (mut pending, mut seen, mut found) = (vec![value], BTreeSet::new(), Vec::new());
        while let Some(value) = pending.pop() {
            let Some(&op) = self.definitions.get(&value).filter(|_| seen.insert(value)) else {
                continue;
            };
            found.push(op);
            if !is_opaque(op) {
                pending.extend(&op.operands);
            }
        }
        found
    }
}

/// An expression of the source, which its line and column identify through all stages.
type Expression<'m> = (&'m Site, u32);

fn expression(frame: &Frame) -> Expression<'_> {
    (&frame.site, frame.column)
}

/// The expression that `op` was made for.
fn made_for(op: &Op) -> Option<Expression<'_>> {
    op.location.frames.first().map(expression)
}

/// Every expression that one of `ops` was made for, alone or fused with others.
fn expressions<'m>(ops: impl Iterator<Item = &'m Op>) -> BTreeSet<Expression<'m>> {
    ops.flat_map(|op| &op.location.frames).map(expression).collect()
}
