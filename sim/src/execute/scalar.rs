//! The loop of a core's scalar unit: it takes each action of its feed, and hands it on.

use tiletime_isa::instr::{Access, AccessKind, Class, Group, Instr, Opcode};
use tiletime_isa::recording::{Entry, Function, Issued, ScalarAccess};
use tiletime_isa::{Address, AtomicOp, Caching, Named, Pattern, Resolver, SiteId, Space};

use super::{Block, Family, Issuer, Scope};
use crate::checks::{self, Halt};
use crate::code::Sink;
use crate::lanes::taint::{Taint, taint_of};
use crate::scalar::{Action, Feed, Operands, is_number, with_feed};
use crate::timing::{Label, Timed};

/// The fuel that queueing one instruction uses.
const INSTRUCTION_FUEL: u64 = 8;

impl<F: Family> Block<'_, F> {
    /// Runs one core until it ends, stalls or runs out of fuel.
    pub(super) fn run_scalar(&mut self, core: usize) -> Result<(), Halt> {
        let (mut operands, mut trial) = (std::mem::take(&mut self.scratch.operands), None);
        let folds_loops = F::FOLDS_LOOPS && self.state.plan.folds_loops;
        let is_watched = self.state.plan.options.is_watched();
        let ran = with_feed(self.state.plan, self.state.pipes.block, core, |feed| {
            while self.cores[core].fuel > 0
                && !self.cores[core].finished
                && !self.is_stalled(core)?
            {
                self.pacer.progressed = true;
                let unit = &mut *self.cores[core];
                let is_alone = self.queued == 0 && !is_watched;
                let batches = is_alone.then_some(&mut self.scratch.batches);
                let port = &mut self.state.scalar_port(core, SiteId::NONE);
                let action = feed.next(unit, port, &mut operands, batches);
                let work = std::mem::take(&mut unit.frame.work);
                unit.unsettled += work;
                self.state.record(core, || Entry::Compute(work));
                self.act(core, feed, action?, &mut operands)?;
                if folds_loops && matches!(action, Ok(Action::Issue(..) | Action::Call { .. })) {
                    self.fold_loops(core, &mut trial);
                }
                if self.cores[core].fuel == 0 {
                    self.state.record(core, || Entry::Yield);
                }
            }
            Ok(())
        });
        self.check_streaks(core);
        self.scratch.operands = operands;
        ran
    }

    #[inline]
    fn check_streaks(&mut self, core: usize) {
        if !self.scratch.batches.streaks.is_empty() {
            self.scratch.batches.streaks.check(&mut self.state.scalar_port(core, SiteId::NONE));
        }
    }

    /// Whether the block has paused, or the core waits, itself or for room in a queue, even after the
    /// pipes have moved.
    #[inline]
    fn is_stalled(&mut self, core: usize) -> Result<bool, Halt> {
        if self.full_queue(core).is_none() {
            return Ok(self.pacer.paused);
        }
        self.drain()?;
        Ok(self.pacer.paused || self.full_queue(core).is_some())
    }

    #[inline]
    fn act(
        &mut self,
        core: usize,
        feed: &dyn Feed,
        action: Action,
        operands: &mut Operands,
    ) -> Result<(), Halt> {
        if !self.may_act(core, action, operands)? {
            self.cores[core].frame.pc = self.cores[core].action_pc;
            return Ok(());
        }
        if !matches!(action, Action::None | Action::Access(_)) {
            self.check_streaks(core);
        }
        let unit = &mut *self.cores[core];
        match action {
            Action::None => Ok(()),
            Action::Issue(opcode, site) => {
                unit.fuel = unit.fuel.saturating_sub(INSTRUCTION_FUEL);
                self.issue(core, opcode, operands, site)
            }
            Action::Call { has_threads, site } => {
                let call = operands.call.take().expect("a feed leaves its call");
                unit.fuel = unit.fuel.saturating_sub(INSTRUCTION_FUEL);
                self.state.pipes.label = Label::function(has_threads, site);
                self.state.record(core, || {
                    Entry::Function(Function { work: None, accesses: Vec::new(), site })
                });
                F::call(self, core, call, site)
            }
            Action::Access(atomic) => {
                let &(ref access, taints) =
                    operands.access.as_ref().expect("a feed leaves its access");
                self.state.scalar_port(core, access.site).control(
                    Sink::Address,
                    taints,
                    access.site,
                );
                let at = self.check_access(core, access, atomic)?;
                feed.access(
                    self.cores[core],
                    &mut self.state.scalar_port(core, access.site),
                    access,
                    at,
                )
            }
            Action::End => {
                self.state.record(core, || Entry::End);
                unit.finished = true;
                let (plan, pipes) = (self.state.plan, &mut self.state.pipes);
                pipes.label.site = SiteId::NONE;
                pipes.scalar_work(plan.cores[core].scalar_pipe(), unit.settle(plan, 0));
                pipes.step(plan.cores[core].scalar_pipe(), Timed::End);
                Ok(())
            }
        }
    }

    /// False if the block has to pause before an action.
    #[inline]
    fn may_act(&mut self, core: usize, action: Action, operands: &Operands) -> Result<bool, Halt> {
        let access = match (action, &operands.access) {
            (Action::Access(_), Some((access, _))) => access,
            (Action::Issue(Opcode::CleanCache, _), _) => {
                return Ok(self.pacer.admits(Some(Scope::Shared)));
            }
            _ => return Ok(true),
        };
        // What the other pipes can already do comes first, so that even racy code sees fresh values.
        self.drain()?;
        let plan = self.state.plan;
        let at = plan.regions.on_core(plan.cores[core].sub).resolve(access.pointer);
        let is_shared =
            at.is_some_and(|at| Scope::of_access(plan, access.kind, at) == Scope::Shared);
        Ok(!self.pacer.paused && self.pacer.admits(is_shared.then_some(Scope::Shared)))
    }

    #[inline]
    fn issue(
        &mut self,
        core: usize,
        opcode: Opcode,
        operands: &Operands,
        site: SiteId,
    ) -> Result<(), Halt> {
        let (Operands { values, geometries, taints, .. }, plan) = (operands, self.state.plan);
        let taint =
            if taints.is_empty() { 0 } else { self.check_operands(core, opcode, operands, site) };
        self.state.record(core, || {
            Entry::Issue(Issued {
                opcode,
                operands: values[..].into(),
                geometries: geometries[..].into(),
                site,
            })
        });
        let label = Label::instruction(opcode, site);
        self.state.pipes.label = label;
        let issuer = Issuer { core, site, taint, opcode, operands: values, geometries };
        if opcode.schema().class != Class::Sync
            && let Some(issued) = F::reissue(self, &issuer)
        {
            return issued;
        }
        let (mut values, resolver) =
            (values.iter().copied(), plan.regions.on_core(plan.cores[core].sub));
        let instr = Instr::decode(opcode, || values.next().unwrap_or(0), geometries, &resolver)
            .map_err(|bad| {
                self.state.illegal(core, format!("in `{}`, {bad}", opcode.schema().mnemonic), site)
            })?;
        match instr.group() {
            Group::Scalar(op) => self.issue_common(core, op, site),
            _ => F::issue(self, &issuer, instr),
        }
    }

    /// Reports the undefined operands that control an instruction, and returns the taint of the number
    /// that it carries.
    #[cold]
    fn check_operands(
        &mut self,
        core: usize,
        opcode: Opcode,
        operands: &Operands,
        site: SiteId,
    ) -> Taint {
        let mut carried = 0;
        for ((position, field), &taints) in (0..).zip(opcode.schema().fields).zip(&operands.taints)
        {
            if is_number(field, position, &operands.geometries) {
                carried = carried.max(taints);
            } else {
                self.state.scalar_port(core, site).control(Sink::Address, taints, site);
            }
        }
        taint_of(carried)
    }

    /// Resolves, checks and charges for one load or store.
    fn check_access(
        &mut self,
        core: usize,
        access: &ScalarAccess,
        atomic: Option<AtomicOp>,
    ) -> Result<Address, Halt> {
        let (plan, &ScalarAccess { kind, dtype, pointer, caching, site }) =
            (self.state.plan, access);
        self.state.record(core, || Entry::Access(*access));
        let mut port = self.state.scalar_port(core, site);
        let address = port.resolve(pointer as u64, site)?;
        let (space, bytes) = (address.space, dtype.bytes_for(1));
        if !plan.scalar_reaches[space.index()] {
            return Err(self.state.illegal(
                core,
                format!("the scalar unit cannot reach {space}"),
                site,
            ));
        }
        if port.checks() && port.memories.locate(address, bytes).is_some() {
            // A dump counts each access, and global memory is judged by what a write finds there.
            if space != Space::Gm && atomic.is_none() && plan.options.inspection.is_none() {
                self.scratch.batches.streaks.add(&mut port, kind, address, bytes);
            } else if caching == Caching::Poll && kind == AccessKind::Read {
                checks::polled(
                    &mut port,
                    &Access { kind, address, pattern: Pattern::run(bytes) },
                    site,
                );
            } else {
                let access = Access { kind, address, pattern: Pattern::run(bytes) };
                port.atomic = atomic;
                port.check(&access, bytes, site);
                match (space, caching) {
                    (Space::Gm, Caching::Cached) => checks::through_cache(&mut port, &access, site),
                    // The manual's rule on this binds the vendor's users, and not its back end.
                    (Space::Gm, _) if !plan.program.vetted => {
                        checks::past_cache(&mut port, &access, site)
                    }
                    _ => {}
                }
            }
        }
        self.cores[core].charge_access(plan, access, space);
        if plan.flow.polls && space == Space::Gm {
            self.words.access(&mut self.state, plan.cores[core].scalar_pipe(), access, address);
        }
        Ok(address)
    }

    /// The indices that an indirect transfer on `pipe` uses, given those that it finds in memory.
    pub fn indices(
        &mut self,
        pipe: usize,
        in_memory: Vec<i64>,
        site: SiteId,
    ) -> Result<Vec<i64>, Halt> {
        let (plan, spec) = (self.state.plan, &self.state.plan.pipes[pipe]);
        let indices = with_feed(plan, self.state.pipes.block, spec.core, |feed| {
            feed.indices(self.cores[spec.core], &mut self.state.port(pipe, site, false), in_memory)
        })?;
        self.state.record(spec.core, || Entry::Indices(spec.id, indices.clone()));
        Ok(indices)
    }
}
