//! Which bytes of on-chip memory hold data that is still to be read.

use std::collections::BTreeMap;

use tiletime_isa::event::Touch;
use tiletime_isa::{Space, Ticks};

use super::Timeline;

/// Some bytes, from the start of a write to the end of the last read of what it wrote.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Life {
    /// As in a [`Touch`].
    pub owner: u32,
    pub space: Space,
    pub start: u32,
    pub end: u32,
    pub from: Ticks,
    pub to: Ticks,
}

impl Timeline {
    /// The lives in each memory of each core in turn. No two share a byte at the same time.
    pub(crate) fn lives(&self) -> Vec<Life> {
        let event = |touch: &Touch| &self.events[touch.event as usize];
        let mut touches: Vec<&Touch> = self.touches.iter().collect();
        touches.sort_by_key(|it| (it.owner, it.space, event(it).start, it.event, it.writes));
        let mut lives = Vec::new();
        for memory in touches.chunk_by(|a, b| (a.owner, a.space) == (b.owner, b.space)) {
            // By their ends.
            let mut open: BTreeMap<u32, Life> = BTreeMap::new();
            for &touch @ &Touch { owner, space, start, bytes, writes, .. } in memory {
                let (end, from, to) =
                    (start.saturating_add(bytes), event(touch).start, event(touch).done);
                let after_start = start.saturating_add(1)..;
                if !writes {
                    let met = open.range_mut(after_start).take_while(|(_, life)| life.start < end);
                    met.for_each(|(_, life)| life.to = life.to.max(to));
                    continue;
                }
                while let Some((_, &old)) = open.range(after_start.clone()).next()
                    && old.start < end
                {
                    open.remove(&old.end);
                    let (first, last) = (old.start.max(start), old.end.min(end));
                    lives.push(Life { start: first, end: last, to: old.to.min(from), ..old });
                    let rest = [Life { end: first, ..old }, Life { start: last, ..old }];
                    open.extend(
                        rest.into_iter().filter(|it| it.start < it.end).map(|it| (it.end, it)),
                    );
                }
                if start < end {
                    open.insert(end, Life { owner, space, start, end, from, to });
                }
            }
            lives.extend(open.into_values());
        }
        lives.retain(|life| life.to > life.from);
        lives
    }
}
