//! Statements: what a scalar unit, a SIMD function or a SIMT thread runs.

use crate::instr::Issue;
use crate::simd::SimdStmt;
use crate::{Caching, Code, Expr, Place, Severity, SiteId, VarId};

/// A statement with the source line that it came from.
#[derive(Clone, Debug, PartialEq)]
pub struct Stmt {
    /// The source line.
    pub site: SiteId,
    /// What it does.
    pub action: Action,
}

/// What a [`Stmt`] does.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// Sets a scalar variable to a value of its type.
    Assign(Place, Expr),
    /// Writes one element to memory.
    Store {
        /// Where.
        pointer: Expr,
        /// What; its type gives the width.
        value: Expr,
        /// How it reaches global memory.
        caching: Caching,
    },
    /// Counts `var` up from `start` while it is below `end`. The bounds are evaluated once.
    For {
        /// The counter, an integer variable.
        var: VarId,
        /// Its first value.
        start: Expr,
        /// The value at which the loop ends.
        end: Expr,
        /// The positive increment.
        step: Expr,
        /// The statements to repeat.
        body: Vec<Stmt>,
    },
    /// Repeats the statements while the condition holds.
    While(Expr, Vec<Stmt>),
    /// Condition, then, else.
    If(Expr, Vec<Stmt>, Vec<Stmt>),
    /// Leaves the innermost loop.
    Break,
    /// Starts the next turn of the innermost loop.
    Continue,
    /// Ends the launch with this message unless the condition holds.
    Assert(Expr, String),
    /// Reports a fault that a library has noticed. Not inside vector functions.
    Report(Report),
    /// Ends the launch at something that is not modelled, named by a noun phrase. Not inside vector
    /// functions.
    Refuse(String),
    /// Charges the scalar unit for so many operations. A core whose code has any such statement is
    /// charged for no arithmetic of its own. Not inside vector functions.
    Spend(u32),
    /// Adds a line to the launch's printed output.
    Print(Vec<PrintPart>),
    /// Queues an instruction. Not inside vector functions.
    Issue(Issue),
    /// Queues a vector function on pipe V. Not inside vector functions.
    Vector(VectorFunction),
    /// A register operation. Inside SIMD functions only.
    Simd(SimdStmt),
    /// Updates one element of memory indivisibly.
    Atomic(Atomic),
    /// An exchange among the active threads of a warp. Inside SIMT functions only.
    Warp(Warp),
    /// Orders SIMT threads or their accesses. Inside SIMT functions only.
    Fence(Fence),
}

/// A finding that is made if its statement is reached. An error ends the launch.
#[derive(Clone, Debug, PartialEq)]
pub struct Report {
    /// How much it matters.
    pub severity: Severity,
    /// Its kind.
    pub code: Code,
    /// What is wrong. `{}` stands for the name of what `pointer` points into.
    pub message: String,
    /// What to change.
    pub help: String,
    /// What it is about.
    pub pointer: Expr,
}

/// A piece of a printed line.
#[derive(Clone, Debug, PartialEq)]
pub enum PrintPart {
    /// Literal text.
    Text(String),
    /// A scalar, in decimal.
    Value(Expr),
    /// The bits of a scalar, in hexadecimal.
    Hex(Expr),
}

/// A sub-program that runs as one instruction on pipe V.
///
/// It sees the scalar variables as they were when it was queued. What it assigns is its own: each
/// SIMT thread has a copy, and the scalar unit never sees it.
#[derive(Clone, Debug, PartialEq)]
pub struct VectorFunction {
    /// How the body runs.
    pub kind: VectorKind,
    /// Whether its compiler orders a SIMD function's accesses, so that they need no `mem_bar`.
    pub auto_sync: bool,
    /// The statements.
    pub body: Vec<Stmt>,
}

/// How a [`VectorFunction`] runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VectorKind {
    /// Once, on vector and mask registers.
    Simd,
    /// Once in each of these threads (x, y, z), in warps along x first.
    Simt([u32; 3]),
}

named_enum! {
    /// How an [`Atomic`] combines its value with the one in memory.
    pub enum AtomicOp {
        Add = "add",
        Max = "max",
        Min = "min",
        And = "and",
        Or = "or",
        Xor = "xor",
        Exchange = "exchange",
    }
}

/// An indivisible update of one element.
#[derive(Clone, Debug, PartialEq)]
pub struct Atomic {
    /// The operator.
    pub op: AtomicOp,
    /// The element.
    pub pointer: Expr,
    /// The operand; its type gives the width.
    pub value: Expr,
    /// If given, the update happens only where memory holds these bits.
    pub expected: Option<Expr>,
    /// Receives the old value.
    pub result: Option<Place>,
}

named_enum! {
    /// An exchange within a warp.
    pub enum WarpOp {
        /// The sum over the active threads.
        Sum = "sum",
        Max = "max",
        Min = "min",
        /// A `u32` with a bit for each active thread whose `bool` value holds.
        Ballot = "ballot",
        /// The value of the thread at `lane`.
        Shuffle = "shuffle",
        /// The value of the thread whose lane is this one's xor `lane`.
        ShuffleXor = "shuffle_xor",
        /// The value of the thread `lane` below, or this one's own.
        ShuffleUp = "shuffle_up",
        /// The value of the thread `lane` above, or this one's own.
        ShuffleDown = "shuffle_down",
    }
}

/// An exchange among the active threads of a warp.
#[derive(Clone, Debug, PartialEq)]
pub struct Warp {
    /// The exchange.
    pub op: WarpOp,
    /// What this thread contributes.
    pub value: Expr,
    /// The lane operand of a shuffle.
    pub lane: Option<Expr>,
    /// Receives the result.
    pub result: Place,
}

named_enum! {
    /// An ordering point in a SIMT function.
    pub enum Fence {
        /// All threads of the function meet.
        Threads = "sync_threads",
        /// The threads of a warp meet.
        Warp = "sync_warp",
        /// This thread's earlier writes become visible before its later ones.
        Memory = "thread_fence",
    }
}

impl Stmt {
    /// The statement lists directly inside this one.
    pub fn bodies(&self) -> [&[Stmt]; 2] {
        match &self.action {
            Action::For { body, .. }
            | Action::While(_, body)
            | Action::Vector(VectorFunction { body, .. }) => [body, &[]],
            Action::If(_, then, otherwise) => [then, otherwise],
            _ => [&[], &[]],
        }
    }

    /// The places that this statement itself assigns, loop counters aside.
    pub fn results(&self) -> &[Place] {
        match &self.action {
            Action::Assign(result, _) | Action::Warp(Warp { result, .. }) => {
                std::slice::from_ref(result)
            }
            Action::Atomic(atomic) => atomic.result.as_slice(),
            Action::Simd(simd) => &simd.results,
            _ => &[],
        }
    }

    /// The expressions that this statement itself evaluates, array indices included.
    pub fn expressions(&self) -> Vec<&Expr> {
        let mut found: Vec<&Expr> = match &self.action {
            Action::Assign(_, value)
            | Action::While(value, _)
            | Action::If(value, ..)
            | Action::Report(Report { pointer: value, .. })
            | Action::Assert(value, _) => vec![value],
            Action::Store { pointer, value, .. } => vec![pointer, value],
            Action::For { start, end, step, .. } => vec![start, end, step],
            Action::Print(parts) => parts.iter().filter_map(PrintPart::value).collect(),
            Action::Issue(issue) => issue.operands.iter().flatten().collect(),
            Action::Simd(simd) => simd.expressions().collect(),
            Action::Atomic(Atomic { pointer, value, expected, .. }) => {
                [pointer, value].into_iter().chain(expected).collect()
            }
            Action::Warp(Warp { value, lane, .. }) => [value].into_iter().chain(lane).collect(),
            Action::Break
            | Action::Continue
            | Action::Vector(_)
            | Action::Fence(_)
            | Action::Refuse(_)
            | Action::Spend(_) => Vec::new(),
        };
        found.extend(self.results().iter().filter_map(|place| place.index.as_deref()));
        found
    }

    /// Keeps the statements for which `keep` holds, asking in the order of [`Self::walk`].
    pub fn retain(body: &mut Vec<Stmt>, keep: &mut impl FnMut(&Stmt) -> bool) {
        body.retain_mut(|stmt| {
            let kept = keep(stmt);
            match &mut stmt.action {
                Action::For { body, .. }
                | Action::While(_, body)
                | Action::Vector(VectorFunction { body, .. }) => Stmt::retain(body, keep),
                Action::If(_, then, otherwise) => {
                    [then, otherwise].into_iter().for_each(|body| Stmt::retain(body, keep))
                }
                _ => {}
            }
            kept
        });
    }

    /// Calls `visit` on every statement of `body`, outer ones first.
    pub fn walk<'a>(body: &'a [Stmt], visit: &mut impl FnMut(&'a Stmt)) {
        for stmt in body {
            visit(stmt);
            stmt.bodies().into_iter().for_each(|inner| Stmt::walk(inner, visit));
        }
    }
}

impl PrintPart {
    fn value(&self) -> Option<&Expr> {
        match self {
            PrintPart::Text(_) => None,
            PrintPart::Value(value) | PrintPart::Hex(value) => Some(value),
        }
    }
}
