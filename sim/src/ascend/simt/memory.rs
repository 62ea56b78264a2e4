//! The threads' loads, stores and atomics. Neighbouring threads nearly always step through memory by one
//! stride, so their addresses are resolved, checked and moved as a few [`Span`]s.

use tiletime_isa::instr::{Access, AccessKind};
use tiletime_isa::recording::SimtOp;
use tiletime_isa::{Address, Code, DType, Pattern, SiteId, Space};

use super::Run;
use crate::checks::Halt;
use crate::checks::operands;
use crate::code::threads::Threads;
use crate::code::{AtomicCode, Reg, Sink};
use crate::lanes::elements::{self, MAX_STRIDE, evenly_spaced};
use crate::scalar::effects;

/// The evenly spaced addresses of some active threads that follow one another.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub at: Address,
    pub stride: u64,
    pub count: usize,
}

impl Span {
    pub fn addresses(self) -> impl Iterator<Item = Address> {
        (0..self.count as u64).map(move |step| self.at.offset((step * self.stride) as i64))
    }

    /// From its first byte to one past the last, for elements of `width` bytes.
    pub fn len(self, width: u64) -> u64 {
        (self.count as u64 - 1) * self.stride + width
    }
}

/// Each active thread with its address.
pub(super) fn each_thread(
    active: &Threads,
    spans: &[Span],
) -> impl Iterator<Item = (u16, Address)> {
    active.iter().zip(spans.iter().flat_map(|span| span.addresses()))
}

impl Run<'_, '_, '_> {
    pub(super) fn load(
        &mut self,
        active: &Threads,
        dtype: DType,
        dst: Reg,
        pointer: Reg,
        site: SiteId,
    ) -> Result<(), Halt> {
        if self.address(active, AccessKind::Read, dtype, pointer, site)? && self.trips.join(dst) {
            self.charge(active, SimtOp::RoundTrip, 0);
        }
        self.values.clear();
        for &span in &*self.spans {
            let bytes = self.port.read(span.at, span.len(dtype.bytes_for(1)) as usize, site)?;
            elements::read(dtype, bytes, span.stride as usize, span.count, self.values);
        }
        self.lanes.scatter(dst, active, self.values);
        self.check_threads(active, AccessKind::Read, dtype, site);
        if !self.port.tracks()
            || self.accesses.iter().all(|access| self.port.is_all_defined(access))
        {
            self.taints.clear(dst, active);
            return Ok(());
        }
        for (thread, at) in each_thread(active, self.spans) {
            self.taints.set(dst, thread, self.port.load_taints(dtype, at, site));
        }
        Ok(())
    }

    pub(super) fn store(
        &mut self,
        active: &Threads,
        dtype: DType,
        pointer: Reg,
        value: Reg,
        site: SiteId,
    ) -> Result<(), Halt> {
        self.address(active, AccessKind::Write, dtype, pointer, site)?;
        let step = self.begin_step(active, AccessKind::Write, dtype, site);
        let mut rest = self.lanes.active(value, active, self.values);
        if let Some(mut step) = step {
            for ((thread, at), &bits) in each_thread(active, self.spans).zip(rest) {
                self.history.check(self.port, &mut step, thread, at, Some(bits));
                self.port.store(dtype, at, bits, site)?;
            }
        } else {
            for span in &*self.spans {
                let (len, stride) = (span.len(dtype.bytes_for(1)) as usize, span.stride as usize);
                let values = rest.split_off(..span.count).unwrap_or_default();
                if !self.port.values {
                    self.port.reach(AccessKind::Write, span.at, len, site)?;
                    continue;
                }
                elements::write(dtype, self.port.write(span.at, len, site)?, stride, values);
            }
        }
        if self.port.tracks() {
            self.accesses.iter().for_each(|access| self.port.define_all(access, site));
        }
        if self.taints.has(value) {
            for (thread, at) in each_thread(active, self.spans) {
                self.port.store_taints(dtype, at, self.taints.get(value, thread), site);
            }
        }
        Ok(())
    }

    /// The threads update memory one after another, lowest first.
    pub(super) fn update(
        &mut self,
        active: &Threads,
        atomic: &AtomicCode,
        site: SiteId,
    ) -> Result<(), Halt> {
        self.port.atomic = Some(atomic.op);
        if self.address(active, AccessKind::Atomic, atomic.dtype, atomic.pointer, site)? {
            self.queue_atomic(
                active,
                atomic,
                self.port.memories.limit(self.spans[0].at).unwrap_or(0),
            );
        }
        if let Some((_, first)) = each_thread(active, self.spans).next() {
            operands::check_update(self.port, atomic, (first.space, true), site);
        }
        for (thread, at) in each_thread(active, self.spans) {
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

    /// Resolves the active threads' pointers, checks the accesses and charges for them. Returns whether
    /// they reach L2.
    fn address(
        &mut self,
        active: &Threads,
        kind: AccessKind,
        dtype: DType,
        pointer: Reg,
        site: SiteId,
    ) -> Result<bool, Halt> {
        self.control(Sink::Address, pointer, active, site);
        self.spans.clear();
        self.accesses.clear();
        let (mut pointers, bytes) =
            (self.lanes.active(pointer, active, self.values), dtype.bytes_for(1));
        while let Some(&first) = pointers.first() {
            let at = self.port.resolve(first, site)?;
            if !matches!(at.space, Space::Gm | Space::Ub) {
                return Err(self.port.fail(
                    Code::Illegal,
                    format!("threads cannot reach {}", at.space),
                    site,
                ));
            }
            // A span ends with its memory, so a thread that leaves it has a span, and a finding, of its own.
            let room = u64::try_from(at.at)
                .ok()
                .and_then(|at_byte| self.port.memories.limit(at)?.checked_sub(at_byte + bytes));
            let stride = pointers
                .get(1)
                .map(|next| next.wrapping_sub(first))
                .filter(|&it| it < MAX_STRIDE)
                .unwrap_or(0);
            let most = room.map_or(1, |room| {
                room.checked_div(stride).map_or(usize::MAX, |steps| steps as usize + 1)
            });
            let count = evenly_spaced(&pointers[..most.min(pointers.len())], stride);
            self.spans.push(Span { at, stride, count });
            if room.is_some() && self.port.wants_accesses() {
                let access = Access {
                    kind,
                    address: at,
                    pattern: Pattern::run(bytes).repeat(count as u64, stride),
                };
                self.port.check(&access, bytes, site);
                self.accesses.push(access);
            }
            pointers = &pointers[count..];
        }

        let is_global = self.spans.first().is_some_and(|span| span.at.space == Space::Gm);
        let reaches_l2 = self.charge_access(active, kind, pointer, (bytes as u8, is_global));
        self.is_unsettled |= reaches_l2;
        self.trace_access(active, site);
        Ok(reaches_l2)
    }
}
