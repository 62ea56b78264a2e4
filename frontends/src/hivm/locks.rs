//! The locks in global memory that the compiler puts around atomics which take several steps.

use tiletime_isa::instr::{BarrierAll, SetWord, WaitWord};
use tiletime_isa::{
    Action, Atomic, AtomicOp, Builtin, Caching, Class, CompareOp, DType, Expr, UnaryOp, VarId,
};

use super::Result;
use super::fold::{all, below};
use super::lowerer::Lowerer;

/// The room for each ordered lock. 950 kernels place their locks further apart than their count
/// says, in the slack of an allocation of this size.
const ORDERED_BYTES: i64 = 512;
/// The room for each unordered lock: a cache line, and two for each of up to 1,024 cores.
const UNORDERED_BYTES: i64 = 64 * (1 + 2 * 1024);

/// Where an unordered lock keeps the ticket whose turn it is, the next ticket to give out, and a
/// word that stands for the other cores' lines.
const SERVING: i64 = 8;
const NEXT_TICKET: i64 = 16;
const OTHERS: i64 = 24;
/// How often the bakery algorithm reads each other core's lines: a ticket, a flag, the ticket again.
const READS_PER_CORE: i64 = 3;

/// The bytes of the locks that a module asks for. The high half of `counts` is the unordered ones.
pub(super) fn bytes(counts: i64) -> i64 {
    (counts & 0xFFFF_FFFF) * ORDERED_BYTES + (counts >> 32 & 0xFFFF) * UNORDERED_BYTES
}

impl Lowerer<'_> {
    pub fn lock(&mut self, name: &str) -> Result<()> {
        let is_unordered = self.op.case("ordering") == Some("unordered")
            || self.op.attributes.iter().any(|(key, _)| key.contains("unordered"));
        if is_unordered { self.bakery_lock(name) } else { self.ordered_lock(name) }
    }

    /// This core's variable for the lock at `word`.
    fn lock_state(&mut self, word: &Expr, dtype: DType) -> VarId {
        if let Some(&(_, state)) = self.core.locks.iter().find(|(lock, _)| lock == word) {
            return state;
        }
        let state = self.out.variable("lock", Class::Scalar(dtype), None);
        self.core.locks.push((word.clone(), state));
        state
    }

    /// Lamport's bakery: cores take the lock in the order in which they ask for it.
    fn bakery_lock(&mut self, name: &str) -> Result<()> {
        let word = self.tile(self.operands::<1>()?[0])?.pointer;
        // The lock's pointer may be computed anew for each op, and locks never nest.
        let held = self.lock_state(&Expr::from(SERVING), DType::I64);
        let ticket = Expr::read(DType::I64, held);
        self.issue(BarrierAll::issue());
        if name == "sync_block_unlock" {
            self.issue(SetWord::issue().word(&word + SERVING).value(ticket + 1));
        } else if name == "sync_block_lock" {
            let (pointer, value, result) = (&word + NEXT_TICKET, 1i64.into(), Some(held.into()));
            let op = AtomicOp::Add;
            self.out.push(Action::Atomic(Atomic { op, pointer, value, expected: None, result }));
            let cores = Expr::from(Builtin::Blocks).cast(DType::I64) * self.core.count;
            self.when(below(1, &cores), |lowerer| {
                lowerer.for_each(&[&cores * READS_PER_CORE], |lowerer, _| {
                    lowerer
                        .out
                        .bind("polled", Expr::load(DType::I64, &word + OTHERS, Caching::Bypass));
                    Ok(())
                })
            })?;
            self.issue(WaitWord::issue().word(&word + SERVING).value(ticket));
        }
        Ok(())
    }

    /// Each block takes the lock when the word reaches its index. `free_lock_var` passes on the turn
    /// of a block that never took it.
    fn ordered_lock(&mut self, name: &str) -> Result<()> {
        let word = self.tile(self.operands::<1>()?[0])?.pointer;
        let mut ticket = Expr::from(Builtin::Block);
        if self.op.attributes.iter().any(|(key, _)| key.ends_with("with_subblock")) {
            ticket = ticket * self.core.count + Builtin::SubBlock;
        }
        let passed = self.lock_state(&word, DType::Bool);
        let wait = WaitWord::issue().word(&word).value(&ticket);
        let pass = SetWord::issue().word(&word).value(&ticket + 1);
        if name == "sync_block_lock" {
            self.issue(wait);
            return Ok(());
        }
        self.issue(BarrierAll::issue());
        if name == "sync_block_unlock" {
            self.issue(pass);
            self.out.assign(passed, true);
            return Ok(());
        }
        // Of two vector cores with one ticket, the first is the one that takes locks.
        let has_turn = ticket != Builtin::Block.into() || self.core.count == 1;
        let is_holder = Expr::from(Builtin::SubBlock).compare(CompareOp::Eq, 0);
        let owes = Expr::read(DType::Bool, passed).unary(UnaryOp::Not);
        self.when(if has_turn { owes } else { all([owes, is_holder]) }, |lowerer| {
            lowerer.issue(wait.clone());
            lowerer.issue(pass.clone());
            Ok(())
        })
    }
}
