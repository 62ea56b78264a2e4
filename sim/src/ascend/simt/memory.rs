//! The threads' loads, stores and atomics.

use tiletime_isa::instr::{Access, AccessKind};
use tiletime_isa::{Address, Code, DType, Pattern, SiteId, Space};

use tiletime_isa::recording::SimtOp;

use super::Run;
use crate::checks::Halt;
use crate::code::Sink;
use crate::code::{AtomicCode, Reg};
use crate::scalar::effects;

impl Run<'_, '_, '_> {
    pub(super) fn load(
        &mut self,
        active: &[u16],
        dtype: DType,
        dst: Reg,
        pointer: Reg,
        site: SiteId,
    ) -> Result<(), Halt> {
        self.address(active, AccessKind::Read, dtype, pointer, site)?;
        let lanes = self.lanes.lanes_mut(dst);
        for (&thread, &at) in active.iter().zip(&*self.addresses) {
            lanes[usize::from(thread)] = self.port.load(dtype, at, site)?;
        }
        self.check_threads(active, AccessKind::Read, dtype, site);
        if !self.port.tracks()
            || self.accesses.iter().all(|access| self.port.is_all_defined(access))
        {
            self.taints.clear(dst, active);
            return Ok(());
        }
        for (&thread, &at) in active.iter().zip(&*self.addresses) {
            self.taints.set(dst, thread, self.port.load_taints(dtype, at, site));
        }
        Ok(())
    }

    pub(super) fn store(
        &mut self,
        active: &[u16],
        dtype: DType,
        pointer: Reg,
        value: Reg,
        site: SiteId,
    ) -> Result<(), Halt> {
        self.address(active, AccessKind::Write, dtype, pointer, site)?;
        let mut step = self.begin_step(AccessKind::Write, dtype, site);
        for (index, &thread) in active.iter().enumerate() {
            let at = self.addresses[index];
            step.iter_mut().for_each(|step| self.check_thread(step, thread, at, Some(value)));
            self.port.store(dtype, at, self.lanes.get(value, thread), site)?;
        }
        if self.port.tracks() {
            self.accesses.iter().for_each(|access| self.port.define_all(access, site));
        }
        if self.taints.has(value) {
            for (&thread, &at) in active.iter().zip(&*self.addresses) {
                self.port.store_taints(dtype, at, self.taints.get(value, thread), site);
            }
        }
        Ok(())
    }

    /// The threads update memory one after another, lowest first.
    pub(super) fn update(
        &mut self,
        active: &[u16],
        atomic: &AtomicCode,
        site: SiteId,
    ) -> Result<(), Halt> {
        self.port.atomic = Some(atomic.op);
        self.address(active, AccessKind::Atomic, atomic.dtype, atomic.pointer, site)?;
        for (&thread, &at) in active.iter().zip(&*self.addresses) {
            let old = effects::update(
                self.port,
                atomic,
                at,
                |register| self.lanes.get(register, thread),
                site,
            )?;
            self.lanes.lanes_mut(atomic.dst)[usize::from(thread)] = old;
            let taints = effects::update_taints(
                self.port,
                atomic,
                at,
                self.taints.get(atomic.value, thread),
                site,
            );
            self.taints.set(atomic.dst, thread, taints);
        }
        self.check_threads(active, AccessKind::Atomic, atomic.dtype, site);
        self.port.atomic = None;
        Ok(())
    }

    /// Resolves each active thread's pointer, checks the accesses and charges for them.
    fn address(
        &mut self,
        active: &[u16],
        kind: AccessKind,
        dtype: DType,
        pointer: Reg,
        site: SiteId,
    ) -> Result<(), Halt> {
        self.control(Sink::Address, pointer, active, site);
        self.addresses.clear();
        self.accesses.clear();
        for &thread in active {
            let at = self.port.resolve(self.lanes.get(pointer, thread), site)?;
            if !matches!(at.space, Space::Gm | Space::Ub) {
                return Err(self.port.fail(
                    Code::Illegal,
                    format!("threads cannot reach {}", at.space),
                    site,
                ));
            }
            self.addresses.push(at);
        }
        let bytes = dtype.bytes_for(1);
        if self.port.wants_accesses() {
            for (address, pattern) in evenly_spaced(self.addresses, bytes) {
                // One that leaves its memory is reported once, by the thread that does.
                if self.port.memories.locate(address, pattern.span()).is_some() {
                    let access = Access { kind, address, pattern };
                    self.port.check(&access, bytes, site);
                    self.accesses.push(access);
                }
            }
        }

        let is_global = self.addresses.first().is_some_and(|at| at.space == Space::Gm);
        // Threads that read one element together cost what one of them does.
        let shares = self.lanes.uniform(pointer).is_some();
        let op = match (kind, is_global) {
            (AccessKind::Atomic, _) => SimtOp::Atomic,
            (AccessKind::Read, true) if shares => SimtOp::SharedGmLoad,
            (AccessKind::Read, false) if shares => SimtOp::SharedUbLoad,
            (AccessKind::Read, true) => SimtOp::GmLoad,
            (AccessKind::Read, false) => SimtOp::UbLoad,
            (_, true) => SimtOp::GmStore,
            (_, false) => SimtOp::UbStore,
        };
        self.charge(active, op, bytes as u8);
        Ok(())
    }
}

/// The addresses as few patterns: neighbouring threads nearly always step by one stride.
fn evenly_spaced(
    mut addresses: &[Address],
    bytes: u64,
) -> impl Iterator<Item = (Address, Pattern)> {
    std::iter::from_fn(move || {
        let first = *addresses.first()?;
        let stride = addresses.get(1).map_or(0, |second| (second.at - first.at).max(0));
        let follows = |&(at, step): &(&Address, i64)| *at == first.offset(step * stride);
        let count = addresses.iter().zip(0..).take_while(follows).count();
        addresses = &addresses[count..];
        Some((first, Pattern::run(bytes).repeat(count as u64, stride as u64)))
    })
}
