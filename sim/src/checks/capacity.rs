//! `capacity`: buffers that do not fit their memory.

use tiletime_isa::capacity::{Capacity, judge_partitions};
use tiletime_isa::{Buffer, Finding, Space};

use crate::plan::{Extent, Plan};

/// One finding for each memory that the program's buffers overflow.
pub(crate) fn overflows(plan: &Plan) -> impl Iterator<Item = Finding> {
    let mut memories: Vec<_> = plan.memories.iter().filter(|memory| memory.sub == 0).collect();
    // A result tile that is too large makes its operands too large as well, so it comes first.
    memories.sort_by_key(|memory| !matches!(memory.space, Space::L0c | Space::Psum));
    let buffers = plan.program.buffers.iter().zip(&plan.regions.buffers);
    let partitions = buffers.filter_map(|(buffer, extent)| {
        let named = (buffer.name.as_str(), plan.program.site(buffer.site));
        judge_partitions(extent.space, named, extent.partitions())
    });
    memories
        .into_iter()
        .filter_map(|memory| overflow(plan, memory.space, memory.capacity))
        .chain(partitions)
}

fn overflow(plan: &Plan, space: Space, capacity: u64) -> Option<Finding> {
    let needed = plan.planned_bytes(space);
    let memory = Capacity { space, bytes: capacity, owner: &plan.chip.name };
    let mut finding = memory.judge(needed, &[])?;
    let declared = plan.program.buffers.iter().zip(&plan.regions.buffers);
    let mut buffers: Vec<_> = declared.filter(|(buffer, _)| buffer.space == space).collect();
    buffers.sort_by_key(|(_, extent)| extent.columns().start);
    for (buffer, extent) in buffers.iter().filter(|(_, extent)| extent.columns().end > capacity) {
        let text = format!("`{}` ends at byte {}", buffer.name, extent.columns().end);
        finding = finding.at(plan.program.site(buffer.site), text);
    }
    let reserved = plan.chip.memories[&space].capacity_with(&plan.program.unreserved) - capacity;
    if reserved > 0 {
        finding =
            finding.note(format!("SIMT functions take {reserved} further bytes as their cache"));
    }
    let alignment = plan.chip.memories[&space].alignment.max(1);
    let live = sharing_no_bytes(&buffers);
    finding.notes.push("live at the peak:".into());
    finding.notes.extend(table(&live));
    if live.len() < buffers.len() {
        let others = buffers.len() - live.len();
        finding =
            finding.note(format!("other buffers that take turns in the same bytes: {others}"));
    }
    let excess = needed - capacity;
    let largest =
        live.iter().max_by_key(|(_, extent)| extent.bytes).filter(|(_, it)| it.bytes > excess);
    if let (Some(help), Some((buffer, extent))) = (&mut finding.help, largest) {
        let each =
            (extent.bytes - excess) / u64::from(buffer.copies.max(1)) / alignment * alignment;
        let elements = each * 8 / u64::from(extent.dtype.bits());
        *help +=
            &format!("; `{}` would fit with {elements} elements{}", extent.name, memory.unit());
    }
    Some(finding)
}

type Placed<'a> = (&'a Buffer, &'a Extent);

/// Of buffers in the order of their addresses, those that share no byte and together take the most.
/// A planner lets buffers share bytes only if they are never live together.
fn sharing_no_bytes<'a>(buffers: &[Placed<'a>]) -> Vec<Placed<'a>> {
    let columns = |at: usize| buffers[at].1.columns();
    let next = |at: usize| {
        (at + 1).max(buffers.partition_point(|(_, it)| it.columns().start < columns(at).end))
    };
    // For each position, the most bytes that the buffers from there on can take.
    let mut most = vec![0; buffers.len() + 1];
    for at in (0..buffers.len()).rev() {
        most[at] = most[at + 1].max(buffers[at].1.bytes + most[next(at)]);
    }
    let (mut live, mut at) = (Vec::new(), 0);
    while at < buffers.len() {
        let is_live = most[at] == buffers[at].1.bytes + most[next(at)];
        live.extend(is_live.then_some(buffers[at]));
        at = if is_live { next(at) } else { at + 1 };
    }
    live
}

/// A line for each buffer, in columns under a heading.
fn table(buffers: &[Placed<'_>]) -> Vec<String> {
    let width =
        buffers.iter().map(|(_, it)| it.name.chars().count()).fold("buffer".len(), usize::max);
    let row = |(buffer, extent): &Placed<'_>| {
        let copies =
            if buffer.copies > 1 { format!(" x {} copies", buffer.copies) } else { String::new() };
        let hidden = if buffer.hidden { ", added by the compiler" } else { "" };
        let (Extent { name, bytes, dtype, shape, .. }, start) = (extent, extent.columns().start);
        format!("{name:width$} {start:>8} {bytes:>8}  {dtype}{shape:?}{copies}{hidden}")
    };
    let heading = format!("{:width$} {:>8} {:>8}  holds", "buffer", "from", "bytes");
    std::iter::once(heading).chain(buffers.iter().map(row)).collect()
}
