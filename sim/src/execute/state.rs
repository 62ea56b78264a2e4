//! What an instruction of any family can change: its block's pipes and memories, and the logs.

use tiletime_isa::recording::Entry;
use tiletime_isa::{Code, Pipe, SiteId};

use super::Pipes;
use crate::checks::uninit::Origins;
use crate::checks::{Actor, BlockMemories, Halt, Log, Port};
use crate::observe::Observers;
use crate::plan::Plan;

pub(crate) struct BlockState<'w> {
    pub plan: &'w Plan,
    pub pipes: Pipes<'w>,
    pub memories: BlockMemories<'w>,
    pub origins: &'w mut Origins,
    pub log: &'w mut Log,
    pub observers: &'w mut Observers,
}

impl<'w> BlockState<'w> {
    /// A pipe's way to memory and the checks, for one instruction.
    #[inline]
    pub fn port(&mut self, pipe: usize, site: SiteId, values: bool) -> Port<'_, 'w> {
        Port {
            plan: self.plan,
            memories: &mut self.memories,
            origins: self.origins,
            log: self.log,
            observers: self.observers,
            actor: Actor { block: self.pipes.block, pipe, clock: &self.pipes.orders[pipe].clock },
            site,
            values,
            atomic: None,
        }
    }

    /// The port of a core's scalar unit.
    #[inline]
    pub fn scalar_port(&mut self, core: usize, site: SiteId) -> Port<'_, 'w> {
        self.port(self.plan.cores[core].scalar_pipe(), site, true)
    }

    /// The index of one of a core's pipes.
    #[inline]
    pub fn pipe(&mut self, core: usize, id: Pipe, site: SiteId) -> Result<usize, Halt> {
        let spec = &self.plan.cores[core];
        spec.pipe(id).ok_or_else(|| {
            self.illegal(core, format!("a {} core has no pipe {id}", spec.kind), site)
        })
    }

    /// Ends the launch at something that the chip cannot run.
    #[cold]
    pub fn illegal(&mut self, core: usize, message: String, site: SiteId) -> Halt {
        self.scalar_port(core, site).fail(Code::Illegal, message, site)
    }

    /// The same, where `reason` is a clause that follows the chip's name.
    #[cold]
    pub fn refuse(&mut self, core: usize, reason: impl std::fmt::Display, site: SiteId) -> Halt {
        self.illegal(core, format!("{} {reason}", self.plan.chip.name), site)
    }

    /// Adds to a core's recording, if one is being made.
    #[inline]
    pub fn record(&mut self, core: usize, entry: impl FnOnce() -> Entry) {
        if let Some(recorder) = &mut self.observers.recorder {
            recorder.push(self.plan.core_id(self.pipes.block, core), entry());
        }
    }
}
