//! `capacity`: buffers that do not fit their memory.

use tiletime_isa::{Buffer, Code, Finding, Space};

use crate::plan::Plan;
use crate::regions::Extent;

/// One finding for each memory that the program's buffers overflow.
pub(crate) fn overflows(plan: &Plan) -> impl Iterator<Item = Finding> {
    let memories = plan.memories.iter().filter(|memory| memory.sub == 0);
    memories
        .filter_map(|memory| overflow(plan, memory.space, memory.capacity))
        .chain(super::neuron::overflowing_partitions(plan))
}

fn overflow(plan: &Plan, space: Space, capacity: u64) -> Option<Finding> {
    let needed = plan.planned_bytes(space);
    if needed <= capacity {
        return None;
    }
    let declared = plan.program.buffers.iter().zip(&plan.regions.buffers);
    let mut buffers: Vec<_> = declared.filter(|(buffer, _)| buffer.space == space).collect();
    buffers.sort_by_key(|(_, extent)| extent.columns().start);
    let each = if space.is_partitioned() { " in a partition" } else { "" };
    let message =
        format!("{space} needs {needed} bytes{each}, and {} has {capacity}", plan.chip.name);
    let mut finding = Finding::error(Code::Capacity, message);
    for (buffer, extent) in buffers.iter().filter(|(_, extent)| extent.columns().end > capacity) {
        let text = format!("`{}` ends at byte {}", buffer.name, extent.columns().end);
        finding = finding.at(plan.program.site(buffer.site), text);
    }
    let reserved = plan.chip.memories[&space].capacity - capacity;
    if reserved > 0 {
        finding =
            finding.note(format!("SIMT functions take {reserved} further bytes as their cache"));
    }
    finding.notes.extend(buffers.iter().map(|(buffer, extent)| row(buffer, extent)));
    Some(
        finding
            .help(format!("free {} bytes: use smaller tiles or fewer stages", needed - capacity)),
    )
}

fn row(buffer: &Buffer, extent: &Extent) -> String {
    let shape: Vec<String> = extent.shape.iter().map(u64::to_string).collect();
    let copies =
        if buffer.copies > 1 { format!(" x {} copies", buffer.copies) } else { String::new() };
    let hidden = if buffer.hidden { ", added by the compiler" } else { "" };
    let (Extent { name, bytes, dtype, .. }, start) = (extent, extent.columns().start);
    format!(
        "`{name}` takes {bytes} bytes from {start}: {dtype}[{}]{copies}{hidden}",
        shape.join(", ")
    )
}
