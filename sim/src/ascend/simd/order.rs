//! `race` inside a SIMD function. Its accesses run out of order, and the hardware compares no
//! addresses: only a `mem_bar`, or the use of the same register, holds one behind a store.

use std::ops::Range;

use tiletime_isa::simd::Barrier;
use tiletime_isa::{Address, Code, Finding, Severity, SiteId};

use crate::checks::Port;
use crate::checks::uninit::Origin;
use crate::checks::uninit::Why;
use crate::checks::{Bits, Cause};
use crate::lanes::taint::Taint;

/// After this many stores, the earlier ones have long ended.
const MOST_PENDING: usize = 1 << 12;

struct Pending {
    bytes: Range<u64>,
    register: usize,
    site: SiteId,
}

/// The stores of a function that a load could still overtake.
#[derive(Default)]
pub(super) struct Stores {
    pending: Vec<Pending>,
    bounds: Range<u64>,
    /// The bytes of the first `indexed` stores. Few accesses fall within `bounds` and need them.
    index: Bits,
    indexed: usize,
    /// How many of the stores no later store can overtake.
    fenced: usize,
    /// Whether the function's compiler orders its accesses, so that no store is ever pending.
    auto_sync: bool,
}

fn bytes(at: Address, len: usize) -> Range<u64> {
    at.at as u64..at.at as u64 + len as u64
}

impl Stores {
    pub fn restart(&mut self, auto_sync: bool) {
        self.clear();
        self.auto_sync = auto_sync;
    }

    #[inline]
    fn clear(&mut self) {
        self.pending[..self.indexed]
            .iter()
            .for_each(|store| self.index.fill(store.bytes.clone(), false));
        self.pending.clear();
        (self.bounds, self.indexed, self.fenced) = (0..0, 0, 0);
    }

    /// After a barrier for loads, a store nearly always depends on one of those.
    pub fn barrier(&mut self, barrier: Barrier) {
        match barrier {
            Barrier::All | Barrier::StoreLoad => self.clear(),
            Barrier::StoreStore => self.fenced = self.pending.len(),
            Barrier::LoadStore => {}
        }
    }

    /// Whether a pending store writes any of `len` bytes from `at` on.
    #[inline(always)]
    pub fn meet(&mut self, at: Address, len: usize) -> bool {
        let bytes = bytes(at, len);
        bytes.start < self.bounds.end && self.bounds.start < bytes.end && self.search(bytes)
    }

    #[inline(never)]
    fn search(&mut self, bytes: Range<u64>) -> bool {
        self.index.grow(self.bounds.end.max(bytes.end), false);
        for store in &self.pending[std::mem::replace(&mut self.indexed, self.pending.len())..] {
            self.index.fill(store.bytes.clone(), true);
        }
        self.index.any(bytes)
    }

    /// Notes a store from `register`.
    #[inline(always)]
    pub fn add(
        &mut self,
        port: &mut Port<'_, '_>,
        at: Address,
        len: usize,
        register: usize,
        site: SiteId,
    ) {
        if self.auto_sync {
            return;
        }
        if self.pending.len() == MOST_PENDING {
            self.clear();
        }
        let store = Pending { bytes: bytes(at, len), register, site };
        if self.meet(at, len) {
            self.check_store(port, at, &store);
        }
        let start = if self.pending.is_empty() { u64::MAX } else { self.bounds.start };
        self.bounds = start.min(store.bytes.start)..self.bounds.end.max(store.bytes.end);
        self.pending.push(store);
    }

    /// Only the manual forbids this, and compilers leave such stores unordered.
    #[cold]
    fn check_store(&self, port: &mut Port<'_, '_>, at: Address, store: &Pending) {
        let meets =
            |it: &&Pending| it.bytes.start < store.bytes.end && store.bytes.start < it.bytes.end;
        let last = self.pending[self.fenced..].iter().rfind(meets);
        let Some(earlier) = last.filter(|earlier| earlier.register != store.register) else {
            return;
        };
        let cause = Cause::between(Code::Race, store.site, earlier.site).in_region(at.region);
        port.report_inside(cause.at_severity(Severity::Warning), |plan| {
            let first = Address { at: earlier.bytes.start.max(store.bytes.start) as i64, ..at };
            let message =
                format!("a store to {} may overtake an earlier one", plan.regions.name(at.region));
            Finding::warning(Code::Race, message)
                .at(
                    plan.program.site(store.site),
                    format!("stores {}", plan.regions.describe(first)),
                )
                .at(plan.program.site(earlier.site), "stores it earlier in the same function")
                .help("put a store-to-store `mem_bar` (VST_VST) between the two")
        });
    }

    /// Taints the bytes that a load into `registers` may read before they are stored.
    #[cold]
    pub fn taint_overtaken(
        &self,
        port: &mut Port<'_, '_>,
        (at, site): (Address, SiteId),
        registers: &[usize],
        taints: &mut [Taint],
    ) {
        let loaded = bytes(at, taints.len());
        for store in self.pending.iter().rev() {
            let (start, end) =
                (store.bytes.start.max(loaded.start), store.bytes.end.min(loaded.end));
            if start >= end {
                continue;
            }
            if registers.contains(&store.register) {
                return;
            }
            let (at, why) =
                (Address { at: start as i64, ..at }, Why::Unordered { store: store.site });
            let taint = port.origins.taint(Origin { site, at, why });
            taints[(start - loaded.start) as usize..(end - loaded.start) as usize].fill(taint);
            if (start..end) == loaded {
                return;
            }
        }
    }
}
