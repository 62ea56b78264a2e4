//! Flags, barriers and cross-core flags.

use tiletime_isa::instr::{Barrier, BarrierAll, CrossMode, SetCross, SetFlag, WaitCross, WaitFlag};
use tiletime_isa::{CoreKind, Expr, Named, Pipe};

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

    /// Holds a pipe of a 950's cube core until both vector cores have signalled `id`.
    pub fn wait_for_vector_cores(&mut self, pipe: Pipe, id: Expr) {
        for id in [id.clone(), id + self.chip.sync.counters] {
            self.issue(WaitCross::issue().mode(CrossMode::Direct).pipe(pipe).id(id));
        }
    }

    pub fn wait_cross(&mut self) -> Result<()> {
        let (mode, ids) = self.counters(&self.op.operands)?;
        let pipe = self.pipes("pipe")?.unwrap_or(Pipe::S);
        ids.into_iter().for_each(|id| self.issue(WaitCross::issue().mode(mode).pipe(pipe).id(id)));
        Ok(())
    }
}
