//! Buffers that a kernel's source names. A compiler may fold one away, so its own checks miss it.

use std::collections::BTreeMap;

use tiletime_frontends::triton::NamedBuffer;
use tiletime_isa::capacity::{Capacity, Tile, at_peak, total};
use tiletime_isa::{Finding, Space};
use tiletime_traces::BufferStats;

use crate::{Chip, Error, Run};

/// What a kernel's named buffers add to each of its runs.
#[derive(Clone, Debug, Default)]
pub(crate) struct NamedBuffers {
    buffers: Vec<BufferStats>,
    /// The most bytes that live at once in each memory, and its capacity.
    peaks: BTreeMap<Space, (u64, u64)>,
}

impl NamedBuffers {
    /// Also gives a finding for each memory that cannot hold the buffers that live together.
    pub fn new(buffers: &[NamedBuffer], chip: &Chip) -> Result<(Self, Vec<Finding>), Error> {
        let (mut named, mut lives) = (NamedBuffers::default(), BTreeMap::<_, Vec<_>>::new());
        for buffer in buffers {
            let NamedBuffer { name, space, site, life, .. } = buffer;
            let lacking = || Error::Argument(format!("{} has no {space} for `{name}`", chip.name));
            let alignment = chip.memories.get(space).ok_or_else(lacking)?.alignment;
            let bytes = buffer.bytes.checked_next_multiple_of(alignment).unwrap_or(u64::MAX);
            let tile = Tile { name: format!("`{name}`"), site: site.clone(), bytes, copies: 1 };
            let life = *life.start()..life.end().saturating_add(1);
            lives.entry(*space).or_default().push((tile, life));
            let note = buffer.folded.then_some("folded away by the compiler");
            let stats = BufferStats::new(name, *space, buffer.bytes, note);
            if !named.buffers.contains(&stats) {
                named.buffers.push(stats);
            }
        }
        let mut overflows = Vec::new();
        for (space, tiles) in lives {
            let (mut live, bytes) = (at_peak(&tiles), chip.memories[&space].capacity);
            // Of equal buffers, the last is the one that did not fit.
            live.reverse();
            named.peaks.insert(space, (total(&live), bytes));
            overflows
                .extend(Capacity { space, bytes, owner: &chip.name }.judge(total(&live), &live));
        }
        Ok((named, overflows))
    }

    pub fn add_to(&self, run: &mut Run) {
        run.buffers.clone_from(&self.buffers);
        for (&space, &(peak, capacity)) in &self.peaks {
            run.raise_peak(space, peak, capacity);
        }
    }
}
