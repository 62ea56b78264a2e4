//! The way from one pipe of one block to memory and to the checks.

use tiletime_isa::instr::{Access, AccessKind};
use tiletime_isa::{Address, AtomicOp, Code, DType, Pattern, Resolver, SiteId, num};
use tiletime_models::Chip;

use super::uninit::{Origins, Owner};
use super::{Actor, BlockMemories, Halt, Log, bounds};
use crate::observe::{self, Observers, dump};
use crate::plan::Plan;
use crate::world::Memories;

/// One pipe's view of its block, for the length of one instruction.
pub(crate) struct Port<'a, 'w> {
    pub plan: &'a Plan,
    pub memories: &'a mut BlockMemories<'w>,
    pub origins: &'a mut Origins,
    pub log: &'a mut Log,
    pub observers: &'a mut Observers,
    pub actor: Actor<'a>,
    /// The instruction's source line.
    pub site: SiteId,
    /// Whether the instruction's values matter. If not, it need only find its addresses and time.
    pub values: bool,
    /// The operator of the atomic update that is being checked, if it is known.
    pub atomic: Option<AtomicOp>,
}

impl<'a> Port<'a, '_> {
    pub fn chip(&self) -> &'a Chip {
        &self.plan.chip
    }

    /// Whether anything wants a vector function's accesses. If not, it need not call [`Self::check`].
    pub fn wants_accesses(&self) -> bool {
        self.checks() || self.observers.recorder.is_some()
    }

    /// Whether the sanitizer is on.
    pub fn checks(&self) -> bool {
        self.plan.options.checks
    }

    /// The address that `pointer` means on this core, if any.
    #[inline(always)]
    pub fn address(&self, pointer: u64) -> Option<Address> {
        self.plan.regions.on_core(self.plan.pipes[self.actor.pipe].sub).resolve(pointer as i64)
    }

    /// The same for a pointer that must have one.
    #[inline(always)]
    pub fn resolve(&mut self, pointer: u64, site: SiteId) -> Result<Address, Halt> {
        self.address(pointer).ok_or_else(|| {
            let message =
                format!("{pointer:#x} is used as a pointer, but points into no tensor or buffer");
            self.fail(Code::OutOfBounds, message, site)
        })
    }

    /// `len` bytes from `at` on. Leaving the memory or tensor ends the launch.
    #[inline]
    pub fn read(&mut self, at: Address, len: usize, site: SiteId) -> Result<&[u8], Halt> {
        self.reach(AccessKind::Read, at, len, site)?;
        Ok(&self.memories.read(at)[..len])
    }

    /// `len` bytes from `at` on, to change. Leaving the memory or tensor ends the launch.
    #[inline]
    pub fn write(&mut self, at: Address, len: usize, site: SiteId) -> Result<&mut [u8], Halt> {
        self.reach(AccessKind::Write, at, len, site)?;
        Ok(&mut self.memories.write(at)[..len])
    }

    /// Ends the launch unless `len` bytes from `at` on lie inside their memory or tensor.
    #[inline(always)]
    pub fn reach(
        &mut self,
        kind: AccessKind,
        at: Address,
        len: usize,
        site: SiteId,
    ) -> Result<(), Halt> {
        if self.memories.reserve(at, len as u64) && (!kind.writes() || self.memories.can_write(at))
        {
            return self.require_known(kind, at, site);
        }
        let access = Access { kind, address: at, pattern: Pattern::run(len as u64) };
        bounds::leaves_memory(self, &access, site).ok_or(Halt)?;
        self.require_known(kind, at, site)
    }

    /// Refuses to let data that an earlier launch left uncomputed control this one.
    #[inline]
    pub fn require_known(
        &mut self,
        kind: AccessKind,
        at: Address,
        site: SiteId,
    ) -> Result<(), Halt> {
        if !(kind.reads() && self.plan.flow.controls_with_unknown_data(at.region)) {
            return Ok(());
        }
        let name = self.plan.regions.name(at.region);
        let what = format!(
            "an address or branch that depends on {name}, whose values an earlier timing-only launch left unknown,"
        );
        Err(self.unsupported(&what, site))
    }

    /// Holds an access to its buffer, to `alignment` and to the order among pipes, and notes that it
    /// happened. Call it for every access of a vector function, as few large patterns if possible.
    pub fn check(&mut self, access: &Access, alignment: u64, site: SiteId) {
        if self.plan.notes_touches && !access.pattern.is_empty() {
            observe::touch(self.plan, &mut self.observers.touches, access);
        }
        if let Some(recorder) = &mut self.observers.recorder {
            recorder.touch(&self.plan.regions, access, alignment, site);
        }
        if self.checks() {
            super::lone_access(self, access, alignment, site);
        }
    }

    /// The bytes from `at` to the end of its buffer. Cut register loads to it: they may read past
    /// a short buffer, and no harm comes of the extra pipes.
    pub fn bytes_left_in_buffer(&self, at: Address) -> u64 {
        self.plan.regions.bytes_left(at)
    }

    /// One element of memory.
    #[inline]
    pub fn load(&mut self, dtype: DType, at: Address, site: SiteId) -> Result<u64, Halt> {
        Ok(num::load(dtype, self.read(at, dtype.bytes_for(1) as usize, site)?, 0))
    }

    /// One element and its taints. A stray load is reported, and gives 0 so that the launch can go on:
    /// kernels load what lies before a tensor, and then select something else.
    #[inline(always)]
    pub fn load_scalar(
        &mut self,
        dtype: DType,
        at: Address,
        site: SiteId,
    ) -> Result<[u64; 2], Halt> {
        let len = dtype.bytes_for(1);
        let access = || Access { kind: AccessKind::Read, address: at, pattern: Pattern::run(len) };
        if !self.memories.reserve(at, len) && bounds::leaves_memory(self, &access(), site).is_none()
        {
            return Ok([0, 0]);
        }
        self.require_known(AccessKind::Read, at, site)?;
        Ok([num::load(dtype, self.memories.read(at), 0), self.load_taints(dtype, at, site)])
    }

    /// One element that is [held](BlockMemories::held) and has no taints. `None` for any other, with nothing done.
    #[inline(always)]
    pub fn load_plain(&mut self, dtype: DType, at: Address) -> Option<u64> {
        let (tracks, len) = (self.tracks(), dtype.bytes_for(1));
        let ((bytes, shadow), start) = (self.memories.held(at, len)?, at.at as u64);
        (!tracks || shadow.validity.is_defined(start..start + len, Owner::of(at.region)))
            .then(|| num::load(dtype, bytes, 0))
    }

    /// The same for a store of such an element.
    #[inline(always)]
    pub fn store_plain(
        &mut self,
        dtype: DType,
        at: Address,
        bits: u64,
        site: SiteId,
    ) -> Option<()> {
        let (writer, len) = (self.tracks().then(|| self.writer(at)), dtype.bytes_for(1));
        let ((bytes, shadow), start) = (self.memories.held(at, len)?, at.at as u64);
        if self.plan.needs_values(at.region) {
            num::store(dtype, bytes, 0, bits);
        }
        if let Some(writer) = writer {
            shadow.validity.define(start..start + len, writer, site);
        }
        Some(())
    }

    /// Writes one element of memory, if values matter.
    #[inline]
    pub fn store(
        &mut self,
        dtype: DType,
        at: Address,
        bits: u64,
        site: SiteId,
    ) -> Result<(), Halt> {
        let len = dtype.bytes_for(1) as usize;
        if !self.values {
            return self.reach(AccessKind::Write, at, len, site);
        }
        num::store(dtype, self.write(at, len, site)?, 0, bits);
        Ok(())
    }

    /// Does what had to wait until the pipe had made its writes.
    #[inline]
    pub fn after_writes(&mut self) {
        if !self.log.rewrites.is_empty() {
            super::rewrites::judge(self);
        }
        if let Some(inspection) = &self.plan.options.inspection {
            inspection.capture(|at| dump::snapshot(self.plan, self.memories, at));
        }
    }
}
