//! What the vendor's compiler synchronises by itself, and the lives of a queue's tensors.
//!
//! On a vector core that compiler orders V with V, and the scalar unit with V, MTE2 and MTE3, where
//! they meet in a tensor. Each tensor has an *alias* mask with a bit for its buffer. For each such
//! pair of pipes, two variables gather the masks that the first has read and written since the two
//! were last ordered, and an access that meets them is preceded by a barrier or a flag.

use std::collections::BTreeMap;

use tiletime_isa::instr::{Barrier, Issue, Opcode, SetFlag, WaitFlag};
use tiletime_isa::{
    Action, BinaryOp, Class, Code, CompareOp, CoreKind, DType, Expr, Named, Pipe, Report, Severity,
    UnaryOp, VarId,
};

use super::arithmetic::simplify;
use super::lowerer::{Lowered, Lowerer};

/// The last flag, which the vendor's documents keep from kernels.
const RESERVED_FLAG: u8 = 7;

/// What a use of a queue's tensor is told in each of the states after the first, in which it is held.
const MISUSES: [(&str, &str); 2] = [
    (
        "a tensor of {} is used between its `EnQue` and its `DeQue`",
        "use the tensor that `DeQue` returns: only that call waits for the producer",
    ),
    (
        "a tensor of {} is used after its `FreeTensor`",
        "free the tensor after its last use: the next `AllocTensor` waits only for what came before",
    ),
];

#[derive(Default)]
pub(super) struct Hazards {
    /// For a pipe and one that must wait for it, the masks read and written.
    pending: BTreeMap<(Pipe, Pipe), [VarId; 2]>,
    /// The masks of the tensors in each state of [`MISUSES`].
    states: Option<[VarId; 2]>,
}

fn read(var: VarId) -> Expr {
    Expr::read(DType::I64, var)
}

fn union(masks: impl IntoIterator<Item = Expr>) -> Expr {
    simplify(masks.into_iter().fold(0.into(), |all: Expr, mask| all.binary(BinaryOp::Or, mask)))
}

impl Lowerer<'_, '_> {
    fn masks(&mut self, name: &str) -> [VarId; 2] {
        [(); 2].map(|()| self.out.variable(name, Class::Scalar(DType::I64), None))
    }

    /// The pairs of pipes that are ordered automatically, each with its variables.
    fn pairs(&mut self) -> Vec<((Pipe, Pipe), [VarId; 2])> {
        if self.hazards.pending.is_empty()
            && self.core == CoreKind::Vector
            && self.setting.launch.auto_sync
        {
            let rules =
                self.setting.chip.cores.get(&self.core).and_then(|it| it.pipes.get(&Pipe::V));
            let with_itself = rules.filter(|rules| !rules.ordered).map(|_| (Pipe::V, Pipe::V));
            let with_scalar =
                [Pipe::V, Pipe::Mte2, Pipe::Mte3].map(|it| [(it, Pipe::S), (Pipe::S, it)]);
            for pair in with_scalar.into_iter().flatten().chain(with_itself) {
                let masks = self.masks("unordered");
                self.hazards.pending.insert(pair, masks);
            }
        }
        self.hazards.pending.iter().map(|(&pair, &masks)| (pair, masks)).collect()
    }

    /// Comes before work on `pipe`. `operands` are pairs of an alias mask and a pointer, of which
    /// the first is written and the others are read.
    pub(super) fn touch_on(&mut self, pipe: &Expr, operands: &[Expr]) -> Lowered<()> {
        if pipe.as_int().is_some() {
            self.touch(self.choice(pipe, "a pipe")?, operands);
            return Ok(());
        }
        // A copy's pipe follows from its tensors' positions, which the optimiser may have lost.
        for each in [Pipe::V, Pipe::Mte2, Pipe::Mte3] {
            let (body, ()) = self.nested(|lowerer| {
                lowerer.touch(each, operands);
                Ok(())
            })?;
            self.out.push(Action::If(pipe.clone().compare(CompareOp::Eq, each), body, Vec::new()));
        }
        Ok(())
    }

    fn touch(&mut self, pipe: Pipe, operands: &[Expr]) {
        let masks = || operands.iter().step_by(2).cloned();
        if self.registers.is_open() || masks().all(|mask| mask.as_int() == Some(0)) {
            return;
        }
        let (writes, reads) = (union(masks().take(1)), union(masks().skip(1)));
        let (reads, all) = (self.atom("reads", reads), self.atom("touched", union(masks())));
        self.check_lives(operands);
        let pairs = self.pairs();
        for &((from, to), [was_read, written]) in pairs.iter().filter(|it| it.0.1 == pipe) {
            let meets = [
                read(written).binary(BinaryOp::And, &all),
                read(was_read).binary(BinaryOp::And, &writes),
            ];
            self.out.when(union(meets), |out| {
                if from == to {
                    out.issue(Barrier::issue().pipe(from));
                } else {
                    out.issue(SetFlag::issue().from(from).to(to).id(RESERVED_FLAG));
                    out.issue(WaitFlag::issue().from(from).to(to).id(RESERVED_FLAG));
                }
                // What the scalar unit has waited for is done for every pipe.
                let done = pairs
                    .iter()
                    .filter(|it| it.0 == (from, to) || (to == Pipe::S && it.0.0 == from));
                done.flat_map(|it| it.1).for_each(|mask| out.assign(mask, 0));
            });
        }
        for &(_, gathered) in pairs.iter().filter(|it| it.0.0 == pipe) {
            for (var, mask) in gathered.into_iter().zip([&reads, &writes]) {
                if mask.as_int() != Some(0) {
                    self.out.assign(var, read(var).binary(BinaryOp::Or, mask));
                }
            }
        }
    }

    /// Forgets the hazards that a barrier of the kernel's own has ordered.
    pub(super) fn note_barrier(&mut self, issue: &Issue) {
        let pipe = issue.operands.first().and_then(|pipe| pipe.as_ref()?.as_int());
        let orders = |pair| match issue.opcode {
            Opcode::Barrier => pair == (Pipe::V, Pipe::V) && pipe == Some(Pipe::V.index() as i64),
            opcode => opcode == Opcode::BarrierAll,
        };
        for (_, masks) in self.pairs().into_iter().filter(|it| orders(it.0)) {
            masks.into_iter().for_each(|mask| self.out.assign(mask, 0));
        }
    }

    /// Notes that the tensors of a mask are now held (0), queued (1) or freed (2).
    pub(super) fn hold(&mut self, alias: &Expr, state: i64) {
        let states = self.hazards.states.unwrap_or_else(|| self.masks("state"));
        self.hazards.states = Some(states);
        for (own, var) in (1..).zip(states) {
            self.out.assign(
                var,
                match own == state {
                    true => read(var).binary(BinaryOp::Or, alias),
                    false => read(var).binary(BinaryOp::And, alias.clone().unary(UnaryOp::Not)),
                },
            );
        }
    }

    fn check_lives(&mut self, operands: &[Expr]) {
        for (var, (message, help)) in self.hazards.states.into_iter().flatten().zip(MISUSES) {
            for pair in operands.chunks_exact(2).filter(|pair| pair[0].as_int() != Some(0)) {
                let (message, help, pointer) = (message.into(), help.into(), pair[1].clone());
                let report = Report {
                    severity: Severity::Warning,
                    code: Code::Race,
                    message,
                    help,
                    pointer,
                };
                self.out.when(read(var).binary(BinaryOp::And, &pair[0]), |out| {
                    out.push(Action::Report(report))
                });
            }
        }
    }
}
