//! Flags, barriers, buffer locks and cross-core flags.

use tiletime_isa::instr::{
    Barrier, BarrierAll, CrossMode, GetBuffer, Issue, ReleaseBuffer, SetCross, SetFlag, WaitCross,
    WaitFlag,
};
use tiletime_isa::{Named, Pipe};

use super::Result;
use super::handoff::Call;
use super::kernel::Lowerer;

impl<'k> Lowerer<'k> {
    /// Lowers `call`, whose `name` lacks the backend's prefix.
    pub fn synchronise(&mut self, name: &str, call: &'k Call) -> Result<()> {
        let issue: Issue = match name {
            "set_flag" | "wait_flag" => {
                let [pipes, id] = self.args(call)?;
                let pipes = self.text(pipes)?;
                let (from, to) = pipes.split_once('_').unwrap_or((pipes, ""));
                let (from, to, [id]) = (self.pipe(from)?, self.pipe(to)?, self.wide([id])?);
                match name {
                    "set_flag" => SetFlag::issue().from(from).to(to).id(id).into(),
                    _ => WaitFlag::issue().from(from).to(to).id(id).into(),
                }
            }
            "pipe_barrier" => match self.text(&self.args::<1>(call)?[0])? {
                // The code generator prints nothing for this one.
                "PIPE_V" => return Ok(()),
                "PIPE_ALL" | "PIPE_S" => BarrierAll::issue().into(),
                pipe => Barrier::issue().pipe(self.pipe(pipe)?).into(),
            },
            "get_buf" | "rls_buf" => {
                let [pipe, id, mode] = self.args(call)?;
                let (pipe, [id]) = (self.pipe(self.text(pipe)?)?, self.wide([id])?);
                let deferred = self.literal(mode)? != 0;
                match name {
                    "get_buf" => GetBuffer::issue().pipe(pipe).id(id).deferred(deferred).into(),
                    _ => ReleaseBuffer::issue().pipe(pipe).id(id).deferred(deferred).into(),
                }
            }
            "cross_core_set_flag" | "cross_core_wait_flag" => {
                let [mode, pipe, id] = self.args(call)?;
                let mode = match self.literal(mode)? {
                    0 => CrossMode::Launch,
                    1 => CrossMode::Vectors,
                    2 => CrossMode::Block,
                    4 => CrossMode::Direct,
                    mode => return Err(self.malformed(format!("cross-core mode {mode}"))),
                };
                let (pipe, [id]) = (self.pipe(self.text(pipe)?)?, self.wide([id])?);
                match name {
                    "cross_core_set_flag" => SetCross::issue().mode(mode).pipe(pipe).id(id).into(),
                    _ => WaitCross::issue().mode(mode).pipe(pipe).id(id).into(),
                }
            }
            _ => return Err(self.unsupported(format!("the operation `{}`", call.op))),
        };
        self.out.issue(issue);
        Ok(())
    }

    fn pipe(&self, name: &str) -> Result<Pipe> {
        Pipe::from_name(name.strip_prefix("PIPE_").unwrap_or(name))
            .ok_or_else(|| self.unsupported(format!("synchronising on the pipe `{name}`")))
    }
}
