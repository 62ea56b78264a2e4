//! The on-chip bytes that each instruction touches, for the report's maps of memory.

use tiletime_isa::event::Touch;
use tiletime_isa::instr::Access;
use tiletime_isa::{CoreKind, PARTITION_PITCH, Space};
use tiletime_models::chip::Owner;

use crate::plan::Plan;
use crate::world::CoreSpec;

/// The most ranges that one instruction is shown to touch.
const TOUCH_LIMIT: usize = 16;

/// Adds the on-chip bytes of an access to `touches`, joining them to a range that they meet.
pub(crate) fn touch(
    plan: &Plan,
    touches: &mut Vec<Touch>,
    Access { kind, address, pattern }: &Access,
) {
    let (space, writes) = (address.space, kind.writes());
    let (mut start, mut bytes) = (address.at as u64, pattern.span());
    if space.is_partitioned() {
        (start, bytes) = (start % PARTITION_PITCH, bytes % PARTITION_PITCH);
    }
    let (Ok(start), Ok(end)) = (u32::try_from(start), u32::try_from(start.saturating_add(bytes)))
    else {
        return;
    };
    let is_vectors = plan.chip.memories.get(&space).is_some_and(|it| it.owner == Owner::Vector);
    let owns =
        |core: &&CoreSpec| (core.kind == CoreKind::Vector) == is_vectors && core.sub == address.sub;
    let owner = plan.cores.iter().find(owns).map_or(0, |core| core.scalar_pipe() as u32);
    let is_full = touches.len() >= TOUCH_LIMIT;
    let near = touches.iter_mut().find(|known| {
        let meets = known.start <= end && start <= known.start + known.bytes;
        (known.owner, known.space, known.writes) == (owner, space, writes) && (meets || is_full)
    });
    if let Some(known) = near {
        let end = end.max(known.start + known.bytes);
        known.start = known.start.min(start);
        known.bytes = end - known.start;
    } else if space != Space::Gm {
        touches.push(Touch { event: 0, owner, space, start, bytes: end - start, writes });
    }
}
