//! Buffers that a kernel's source names. A compiler may fold one away, so its own checks miss it.

use std::collections::BTreeMap;

use tiletime_frontends::triton::NamedBuffer;
use tiletime_isa::{Code, Finding, Space};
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
        let (mut named, mut overflows) = (NamedBuffers::default(), BTreeMap::new());
        for buffer in buffers {
            let NamedBuffer { name, space, .. } = buffer;
            let lacking = || Error::Argument(format!("{} has no {space} for `{name}`", chip.name));
            let memory = chip.memories.get(space).ok_or_else(lacking)?;
            let padded = |of: &NamedBuffer| {
                of.bytes.checked_next_multiple_of(memory.alignment).unwrap_or(u64::MAX)
            };
            let beside =
                |of: &&NamedBuffer| of.space == *space && of.life.contains(buffer.life.start());
            let live: Vec<_> = buffers.iter().filter(beside).map(|of| (of, padded(of))).collect();
            let needed = live.iter().fold(0, |sum: u64, (_, bytes)| sum.saturating_add(*bytes));
            let (peak, _) = named.peaks.entry(*space).or_insert((0, memory.capacity));
            if needed > memory.capacity.max(*peak) {
                let message = format!(
                    "{space} needs {needed} bytes, and {} has {}",
                    chip.name, memory.capacity
                );
                let help = format!("free {} bytes: use smaller buffers", needed - memory.capacity);
                let label = |finding: Finding, (of, bytes): &(&NamedBuffer, u64)| {
                    finding.at(of.site.as_ref(), format!("`{}` takes {bytes} bytes", of.name))
                };
                let finding =
                    live.iter().rev().fold(Finding::error(Code::Capacity, message), label);
                overflows.insert(*space, finding.help(help));
            }
            *peak = needed.max(*peak);
            let note = buffer.folded.then_some("folded away by the compiler");
            let stats = BufferStats::new(name, *space, buffer.bytes, note);
            if !named.buffers.contains(&stats) {
                named.buffers.push(stats);
            }
        }
        Ok((named, overflows.into_values().collect()))
    }

    pub fn add_to(&self, run: &mut Run) {
        run.buffers.clone_from(&self.buffers);
        for (&space, &(peak, capacity)) in &self.peaks {
            run.raise_peak(space, peak, capacity);
        }
    }
}
