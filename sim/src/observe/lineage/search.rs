//! Finds the blocks that write one element, or else the store that comes nearest to it.

use std::collections::BTreeSet;

use tiletime_isa::instr::Access;
use tiletime_isa::{Region, SiteId};

use crate::launch::{Element, GlobalAccess};
use crate::plan::Plan;

pub(super) struct Search {
    element: Element,
    pub writers: BTreeSet<u32>,
    pub nearest: Option<(GlobalAccess, i64)>,
    /// The bytes between the element and `nearest`.
    gap: u64,
    pub controlling: Vec<u16>,
}

impl Search {
    pub fn new(element: Element) -> Search {
        let (writers, nearest, controlling) = Default::default();
        Search { element, writers, nearest, gap: u64::MAX, controlling }
    }

    pub fn note(&mut self, plan: &Plan, (block, site): (u32, SiteId), access: &Access) {
        let (Element { tensor, bit, dtype }, Region::Tensor(written)) =
            (self.element, access.address.region)
        else {
            return;
        };
        // Another tensor may be a view of the same bytes.
        let [own, other] = [tensor, written].map(|it| plan.regions.views[usize::from(it)]);
        if !access.kind.writes() || own.storage != other.storage {
            return;
        }
        let start = access.address.at + other.offset as i64 - own.offset as i64;
        let (first, last) = (bit / 8, (bit + i64::from(dtype.bits()) - 1) / 8);
        let nearest_in = |start: i64, len: u64| {
            let byte = first.clamp(start, start + len as i64 - 1);
            (byte.abs_diff(byte.clamp(first, last)), byte)
        };
        let (span, len) = (access.pattern.span(), access.pattern.run_bytes());
        if nearest_in(start, span).0 >= self.gap.max(1) {
            return;
        }
        let mut best = (u64::MAX, 0);
        access.pattern.for_each_run(|at| best = best.min(nearest_in(start + at as i64, len)));
        if best.0 == 0 {
            self.writers.insert(block);
        }
        if best.0 < self.gap {
            let (site, bytes) = (plan.program.site(site).cloned(), start..=start + span as i64 - 1);
            self.gap = best.0;
            self.nearest = Some((GlobalAccess { site, block, tensor, bytes }, best.1));
        }
    }
}
