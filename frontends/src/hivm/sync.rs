//! Flags, barriers, cross-core flags and the ticket lock.

use tiletime_isa::instr::{
    Barrier, BarrierAll, CrossMode, SetCross, SetFlag, SetWord, WaitCross, WaitFlag, WaitWord,
};
use tiletime_isa::{Builtin, Class, CompareOp, CoreKind, DType, Expr, Named, Pipe, UnaryOp};

use super::Result;
use super::lowerer::Lowerer;
use crate::mlir::{Op, ValueId};

/// The flag that the library's own hand-overs use.
pub(super) const LIBRARY_FLAG: u8 = 7;

impl Lowerer<'_> {
    /// The pipe that an attribute names; `None` for all of them.
    fn pipes(&self, attribute: &str) -> Result<Option<Pipe>> {
        let name = self.required(attribute, Op::case)?;
        match name.strip_prefix("PIPE_") {
            Some("ALL") => Ok(None),
            bare => match bare.and_then(Pipe::from_name) {
                None => Err(self.unsupported(format!("synchronising on `{name}`"))),
                pipe => Ok(pipe),
            },
        }
    }

    pub fn flag(&mut self, sets: bool) -> Result<()> {
        let pipes = self.pipes("set_pipe")?.zip(self.pipes("wait_pipe")?);
        let (from, to) = pipes.ok_or_else(|| self.unsupported("a flag on `PIPE_ALL`"))?;
        let number =
            |op: &Op, name: &str| op.case(name)?.strip_prefix("EVENT_ID")?.parse::<u8>().ok();
        let id = match self.op.operands.first() {
            Some(&id) => self.index(id)?,
            None => self.required("static_event_id", number)?.into(),
        };
        if sets {
            self.set_flag(from, to, id)
        } else {
            self.wait_flag(from, to, id)
        }
        Ok(())
    }

    pub fn set_flag(&mut self, from: Pipe, to: Pipe, id: impl Into<Expr>) {
        self.issue(SetFlag::issue().from(from).to(to).id(id));
    }

    pub fn wait_flag(&mut self, from: Pipe, to: Pipe, id: impl Into<Expr>) {
        self.issue(WaitFlag::issue().from(from).to(to).id(id));
    }

    /// Holds `to` until the earlier work of `from` is done.
    pub fn hand_over(&mut self, from: Pipe, to: Pipe, id: impl Into<Expr> + Clone) {
        self.set_flag(from, to, id.clone());
        self.wait_flag(from, to, id);
    }

    pub fn pipe_barrier(&mut self) -> Result<()> {
        match self.pipes("pipe")? {
            None => self.issue(BarrierAll::issue()),
            // The scalar unit is always in order.
            Some(Pipe::S) => {}
            Some(pipe) => self.issue(Barrier::issue().pipe(pipe)),
        }
        Ok(())
    }

    /// The mode of a cross-core op, and the counters that it names. Where cores can signal one to
    /// one, a cube core addresses each vector core by itself.
    fn counters(&self, dynamic: &[ValueId]) -> Result<(CrossMode, Vec<Expr>)> {
        let id = match dynamic.first() {
            Some(&id) => self.index(id)?,
            None => self.required("static_flag_id", Op::int)?.into(),
        };
        let within =
            if self.chip.sync.direct_signals { CrossMode::Direct } else { CrossMode::Block };
        let modes = [
            ("INTER_BLOCK_SYNCHRONIZATION", CrossMode::Launch),
            ("INTER_SUBBLOCK_SYNCHRONIZATION", CrossMode::Vectors),
            ("INTRA_BLOCK_SYNCHRONIZATION", within),
        ];
        let mode = self.choice("tsync_instr_mode", &modes, Some(within))?;
        let is_twofold = mode == CrossMode::Direct && self.core.kind == CoreKind::Cube;
        let second = is_twofold.then(|| &id + self.chip.sync.counters);
        Ok((mode, [id].into_iter().chain(second).collect()))
    }

    pub fn set_cross(&mut self) -> Result<()> {
        let [dynamic, _] = self.segments()?;
        let (mode, ids) = self.counters(dynamic)?;
        let last = if self.core.kind == CoreKind::Cube { Pipe::Fix } else { Pipe::Mte3 };
        let pipe = self.pipes("tpipe")?.unwrap_or_else(|| {
            self.issue(BarrierAll::issue());
            last
        });
        ids.into_iter().for_each(|id| self.issue(SetCross::issue().mode(mode).pipe(pipe).id(id)));
        Ok(())
    }

    pub fn wait_cross(&mut self) -> Result<()> {
        let (mode, ids) = self.counters(&self.op.operands)?;
        let pipe = self.pipes("pipe")?.unwrap_or(Pipe::S);
        ids.into_iter().for_each(|id| self.issue(WaitCross::issue().mode(mode).pipe(pipe).id(id)));
        Ok(())
    }

    /// Each block takes the lock when the word reaches its index. `free_lock_var` passes on the turn
    /// of a block that never took it.
    pub fn ticket_lock(&mut self, name: &str) -> Result<()> {
        if let Some((kind, _)) =
            self.op.attributes.iter().find(|(key, _)| key.contains("unordered"))
        {
            return Err(self.unsupported(format!("a lock with `{kind}`")));
        }
        let word = self.tile(self.operands::<1>()?[0])?.pointer;
        let mut ticket = Expr::from(Builtin::Block);
        if self.op.attributes.iter().any(|(key, _)| key.ends_with("with_subblock")) {
            ticket = ticket * self.core.count + Builtin::SubBlock;
        }
        let known =
            self.core.passed_locks.iter().find(|(lock, _)| *lock == word).map(|lock| lock.1);
        let passed = known.unwrap_or_else(|| {
            let passed = self.out.variable("lock_passed", Class::Scalar(DType::Bool), None);
            self.core.passed_locks.push((word.clone(), passed));
            passed
        });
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
        self.when(if has_turn { owes } else { super::fold::all([owes, is_holder]) }, |lowerer| {
            lowerer.issue(wait.clone());
            lowerer.issue(pass.clone());
            Ok(())
        })
    }
}
