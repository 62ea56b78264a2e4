//! The way from an operation to the [tracer](crate::observe::lineage), with the values that it asks for.

use tiletime_isa::{Address, Region, SiteId, Space};

use super::Port;
use crate::code::{Code, Frame, Stop};
use crate::observe::lineage::{Cell, File, Origin, Peek, Rule, Tracer, scalars};
use crate::world::Memories;

/// The [`Peek`] of an operation that has no registers.
pub(crate) fn no_registers(_: Cell) -> Option<(u64, bool)> {
    None
}

impl Port<'_, '_> {
    /// Whether operations are to be handed to [`Self::begin_traced`] and [`Self::end_traced`].
    #[inline(always)]
    pub fn is_traced(&self) -> bool {
        self.observers.tracer.as_ref().is_some_and(|tracer| tracer.follows(self.actor.block))
    }

    /// Announces an operation that is about to run, if it is traced.
    #[inline]
    pub fn begin_traced(&mut self, site: SiteId, registers: &mut Peek<'_>, rule: impl Rule) {
        let (block, pipe) = (self.actor.block, self.actor.pipe);
        let is_issued = pipe != self.plan.cores[self.plan.pipes[pipe].core].scalar_pipe();
        let origin = Origin { block, pipe, site, issue: is_issued.then_some(self.observers.issue) };
        self.with_tracer(registers, |tracer, peek| tracer.begin(origin, rule, peek));
    }

    /// Says that it has run.
    #[inline]
    pub fn end_traced(&mut self, registers: &mut Peek<'_>) {
        self.with_tracer(registers, Tracer::end);
    }

    /// The number that the next operation will have.
    pub fn next_traced(&self) -> u32 {
        self.observers.tracer.as_ref().map_or(0, |tracer| tracer.next())
    }

    /// Runs flat code to its next effect, as [`Frame::run`] does.
    #[inline(always)]
    pub fn run_code(&mut self, frame: &mut Frame, code: &Code, fuel: &mut u64) -> Stop {
        if self.is_traced() { self.run_traced(frame, code, fuel) } else { frame.run(code, fuel) }
    }

    #[inline(never)]
    fn run_traced(&mut self, frame: &mut Frame, code: &Code, fuel: &mut u64) -> Stop {
        frame.run_watched(code, fuel, |frame, next| {
            let registers = &mut |cell| scalars::peek(frame, cell);
            let Some(pc) = next else { return self.end_traced(registers) };
            let threads = std::iter::once(0..1).collect();
            let rule = scalars::op_rule(&code.ops, pc, threads, &|register, _| frame.get(register));
            self.begin_traced(code.sites[pc], registers, rule);
        })
    }

    #[inline]
    fn with_tracer(
        &mut self,
        registers: &mut Peek<'_>,
        call: impl FnOnce(&mut Tracer, &mut Peek<'_>),
    ) {
        if self.is_traced()
            && let Some(mut tracer) = self.observers.tracer.take()
        {
            call(&mut tracer, &mut |cell| match cell.file {
                File::Tensor(tensor) => self.peek(cell, Region::Tensor(tensor), (Space::Gm, 0)),
                File::OnChip(space, sub) => self.peek(cell, Region::Memory(space), (space, sub)),
                _ => registers(cell),
            });
            self.observers.tracer = Some(tracer);
        }
    }

    #[inline]
    fn peek(
        &mut self,
        cell: Cell,
        region: Region,
        (space, sub): (Space, u8),
    ) -> Option<(u64, bool)> {
        let (at, len) = (Address { space, sub, region, at: cell.bit >> 3 }, cell.width.div_ceil(8));
        if !self.memories.reserve(at, len.into()) {
            return None;
        }
        let is_defined = !self.tracks() || self.is_defined(at, len.into());
        Some((cell.read(self.memories.read(at)), is_defined))
    }
}
