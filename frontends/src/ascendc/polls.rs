//! Loops in which a core waits for another to change global memory.
//!
//! A loop *spins* if it only reads, and has a way back to its start that carries no progress. Its loads that
//! reach memory, past the cache or after a `dcci`, are polls. Where the loop can end only once the word that
//! it read last has changed, the core waits for that change, so that time does not depend on the turns.

use std::collections::BTreeSet;

use tiletime_isa::instr::WaitWord;
use tiletime_isa::{Caching, Class, CompareOp, DType, Expr, Named, VarId};

use super::lowerer::{Frame, Lowered, Lowerer};
use crate::llvm::{ASSEMBLY, Block, Function, Graph, Operand, Operation, Type};

const CLEAN: &str = "__tt_issue_dcci";
const LOAD: &str = "__tt_load";
/// Calls that change no memory.
const HARMLESS: [&str; 9] = [
    ASSEMBLY,
    CLEAN,
    LOAD,
    "__tt_touch",
    "__tt_work",
    "__tt_builtin",
    "__tt_issue_dsb",
    "__tt_issue_barrier",
    "llvm.lifetime",
];

/// The spinning loop that is being lowered.
#[derive(Clone)]
pub(super) struct Spin {
    /// Whether it drops lines of the cache, so that its cached loads reach memory too.
    cleans: bool,
    /// The address, type and value of its last poll, if it can wait for that word.
    last: Option<[VarId; 3]>,
}

/// Whether the jump from a block to its loop's header brings only what the loop had, or constants.
pub(super) fn restarts(function: &Function, header: usize, from: usize) -> bool {
    function.blocks[header].phis.iter().all(|phi| {
        let mut brought = phi.incoming.iter().filter(|(block, _)| *block == from);
        brought.all(|(_, value)| !matches!(value, Operand::Local(it) if *it != phi.result))
    })
}

fn count(block: &Block, is_it: impl Fn(&Operation) -> bool) -> usize {
    block.instructions.iter().filter(|it| is_it(&it.operation)).count()
}

fn is_load(operation: &Operation) -> bool {
    match operation {
        Operation::Load(_, pointer, _) => pointer.ty == Type::Pointer(0),
        Operation::Call(_, callee, _) => callee == LOAD,
        _ => false,
    }
}

fn has_effect(operation: &Operation) -> bool {
    match operation {
        Operation::Call(_, callee, _) => !HARMLESS.iter().any(|it| callee.starts_with(it)),
        other => matches!(other, Operation::Store(..) | Operation::CallThrough(..)),
    }
}

/// Whether a loop that starts with a load has a way back to its header which changes nothing at all.
fn idles(function: &Function, header: usize) -> bool {
    let first = &function.blocks[header];
    let (mut reached, mut next) = (BTreeSet::new(), vec![header]);
    while let Some(block) = next.pop().map(|at| &function.blocks[at]) {
        if block.phis.is_empty() && count(block, has_effect) == 0 {
            next.extend(block.successors().into_iter().filter(|&it| reached.insert(it)));
        }
    }
    count(first, is_load) > 0 && reached.contains(&header)
}

impl<'a> Lowerer<'a, '_> {
    /// Refuses a vector function's loop that can come round again having only loaded. Such a load is a poll, which
    /// would order nothing, so every access that it guards would be taken for a race.
    pub(super) fn refuse_threads_poll(&mut self, frame: &Frame<'a>, header: usize) -> Lowered<()> {
        if !(self.registers.is_open() && idles(frame.function, header)) {
            return Ok(());
        }
        self.locate(frame, frame.function.blocks[header].location);
        Err(self.unsupported("a loop in a vector function that waits for a write by another"))
    }

    /// What the loop of a header is, if it spins.
    pub(super) fn spin_of(
        &mut self,
        function: &Function,
        graph: &Graph,
        header: usize,
    ) -> Option<Spin> {
        let blocks =
            || function.blocks.iter().enumerate().filter(|&(at, _)| graph.is_inside(at, header));
        let goes_back = |(at, block): (usize, &Block)| {
            block.successors().contains(&header) && restarts(function, header, at)
        };
        if self.registers.is_open()
            || blocks().any(|(_, it)| count(it, has_effect) > 0)
            || !blocks().any(goes_back)
        {
            return None;
        }
        let is_clean =
            |it: &Operation| matches!(it, Operation::Call(_, callee, _) if callee == CLEAN);
        let exits =
            blocks().flat_map(|(_, it)| it.successors()).filter(|&to| !graph.is_inside(to, header));
        let can_wait = exits.count() == 1 && blocks().all(|(_, it)| count(it, is_load) <= 1);
        let last = can_wait
            .then(|| [(); 3].map(|()| self.out.variable("poll", Class::Scalar(DType::I64), None)));
        Some(Spin { cleans: blocks().any(|(_, it)| count(it, is_clean) > 0), last })
    }

    /// A load of memory, which is a poll where it has to be.
    pub(super) fn read_memory(
        &mut self,
        name: &str,
        dtype: DType,
        pointer: Expr,
        caching: Caching,
    ) -> Expr {
        let spin = self.spin.clone().filter(|it| it.cleans || caching == Caching::Bypass);
        let caching = if spin.is_some() { Caching::Poll } else { caching };
        let value = self.out.bind(name, Expr::load(dtype, pointer.clone(), caching));
        if let Some(Spin { last: Some(last), .. }) = spin {
            let seen = [
                pointer,
                dtype.unsigned().index().into(),
                super::arithmetic::to_bits(value.clone()),
            ];
            last.into_iter().zip(seen).for_each(|(var, it)| self.out.assign(var, it));
        }
        value
    }

    /// Comes before a spinning loop starts again.
    pub(super) fn await_change(&mut self) {
        if let Some(Spin { last: Some(last), .. }) = self.spin {
            let [word, dtype, value] = last.map(|var| Expr::read(DType::I64, var));
            let wait = WaitWord::issue()
                .word(word.clone())
                .value(value)
                .relation(CompareOp::Ne)
                .dtype(dtype);
            self.out.when(word, |out| out.issue(wait));
        }
    }
}
