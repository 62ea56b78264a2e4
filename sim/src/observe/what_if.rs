//! The changes under which a launch is timed again, to say what a piece of advice would gain.

use std::collections::BTreeMap;

use tiletime_isa::instr::{Access, Footprint};
use tiletime_isa::{Pattern, SiteId, Space, WhatIf};

use crate::plan::Plan;
use crate::world::Signal;

/// Under [`WhatIf::WholeRequests`] for this line, a footprint whose global bytes lie together.
#[inline]
pub(crate) fn footprint(plan: &Plan, real: &[Access], site: SiteId) -> Option<Footprint> {
    (plan.options.what_if == Some(WhatIf::WholeRequests(site))).then(|| {
        let mut footprint = Footprint::default();
        for Access { kind, address, pattern } in real.iter().cloned() {
            if address.space == Space::Gm {
                footprint.add(kind, address.offset(-address.at), Pattern::run(pattern.bytes()));
            } else {
                footprint.add(kind, address, pattern);
            }
        }
        footprint
    })
}

/// Under [`WhatIf::TwiceTheBuffers`], the last signal for each pair of pipes and each id.
#[derive(Default)]
pub(crate) struct SpareBuffers(BTreeMap<(usize, usize, u8), Signal>);

impl SpareBuffers {
    pub fn signals(&mut self) -> impl Iterator<Item = &mut Signal> {
        self.0.values_mut()
    }

    /// The signal that pipe `to` waits for where the program names `signal`, if any.
    #[inline]
    pub fn signal(
        &mut self,
        plan: &Plan,
        key @ (from, to, _): (usize, usize, u8),
        signal: Signal,
    ) -> Option<Signal> {
        let is_spared = plan.options.what_if == Some(WhatIf::TwiceTheBuffers)
            && plan.pipes[to].id.reuses_after(plan.pipes[from].id);
        if is_spared { self.0.insert(key, signal) } else { Some(signal) }
    }
}
