//! What execution passes on to time for the sake of analysis alone.

use std::collections::BTreeMap;

use tiletime_isa::event::{Amounts, Touch};
use tiletime_isa::instr::{Access, Footprint};
use tiletime_isa::{CoreKind, PARTITION_PITCH, Pattern, Pipe, SiteId, Space, WhatIf};
use tiletime_models::chip::Owner;

use super::machine::Machine;
use crate::clock::Signal;
use crate::plan::{CorePlan, Plan};
use crate::timing::{Note, Timed};

/// The most ranges that one instruction is shown to touch.
const TOUCH_LIMIT: usize = 16;

/// Under [`WhatIf::TwiceTheBuffers`], the last signal for each pair of lanes and each id.
pub(super) type Spares = BTreeMap<(usize, usize, u8), Signal>;

impl Note {
    /// Adds the on-chip bytes of an access, joining them to a range that they meet.
    pub fn touch(&mut self, plan: &Plan, Access { kind, address, pattern }: &Access) {
        let (space, writes) = (address.space, kind.writes());
        let (mut start, mut bytes) = (address.at as u64, pattern.span());
        if space.is_partitioned() {
            (start, bytes) = (start % PARTITION_PITCH, bytes % PARTITION_PITCH);
        }
        let (Ok(start), Ok(end)) =
            (u32::try_from(start), u32::try_from(start.saturating_add(bytes)))
        else {
            return;
        };
        let is_vectors = plan.chip.memories.get(&space).is_some_and(|it| it.owner == Owner::Vector);
        let owns = |core: &&CorePlan| {
            (core.kind == CoreKind::Vector) == is_vectors && core.sub == address.sub
        };
        let owner = plan.cores.iter().find(owns).map_or(0, |core| core.scalar_lane() as u32);
        let is_full = self.touches.len() >= TOUCH_LIMIT;
        let near = self.touches.iter_mut().find(|known| {
            let meets = known.start <= end && start <= known.start + known.bytes;
            (known.owner, known.space, known.writes) == (owner, space, writes) && (meets || is_full)
        });
        if let Some(known) = near {
            let end = end.max(known.start + known.bytes);
            known.start = known.start.min(start);
            known.bytes = end - known.start;
        } else if space != Space::Gm {
            self.touches.push(Touch { event: 0, owner, space, start, bytes: end - start, writes });
        }
    }
}

impl Machine<'_> {
    /// Adds a step of work, with what it does.
    #[inline]
    pub(super) fn noted_step(
        &mut self,
        lane: usize,
        action: Timed,
        amounts: Amounts,
        footprint: &[Access],
    ) {
        let mut note = Note { amounts, touches: Vec::new() };
        if self.plan.notes_touches {
            // Only a vector function has none, and gathers its accesses as it goes.
            if footprint.is_empty() && matches!(self.plan.lanes[lane].pipe, Pipe::V) {
                note.touches = std::mem::take(&mut self.log.note.touches);
            }
            footprint.iter().for_each(|access| note.touch(self.plan, access));
        }
        self.step(lane, action);
        self.stream.lanes[lane].back_mut().into_iter().for_each(|step| step.noted = true);
        self.stream.notes[lane].push_back(note);
    }

    /// Under [`WhatIf::WholeRequests`] for this line, a footprint whose global bytes lie together.
    #[inline]
    pub(super) fn supposed_footprint(&self, real: &[Access], site: SiteId) -> Option<Footprint> {
        (self.plan.options.what_if == Some(WhatIf::WholeRequests(site))).then(|| {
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
}

/// The signal that lane `to` waits for where the program names `signal`, if any.
#[inline]
pub(super) fn supposed_signal(
    plan: &Plan,
    spares: &mut Spares,
    key @ (from, to, _): (usize, usize, u8),
    signal: Signal,
) -> Option<Signal> {
    let is_spared = plan.options.what_if == Some(WhatIf::TwiceTheBuffers)
        && plan.lanes[to].pipe.reuses_after(plan.lanes[from].pipe);
    if is_spared { spares.insert(key, signal) } else { Some(signal) }
}
