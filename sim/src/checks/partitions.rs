//! `out-of-bounds` in memories with partitions.

use std::ops::Range;

use tiletime_isa::instr::Access;
use tiletime_isa::{Code, Finding, PARTITIONS, SiteId};

use crate::checks::{Cause, Port};
use crate::world;

/// The partitions that an access spans, and the bytes that it spans in each.
pub(crate) fn rectangle(access: &Access) -> [Range<u64>; 2] {
    world::rectangle(access.address.at as u64, &access.pattern)
}

/// Holds an access that lies in its memory's addresses to its buffer, or else to the capacity.
pub(super) fn inside_columns(port: &mut Port<'_, '_>, access: &Access, site: SiteId) {
    let (plan, region, space) = (port.plan, access.address.region, access.address.space);
    let valid = match plan.regions.extent(region) {
        Some(extent) => [extent.partitions(), extent.columns()],
        None => [0..PARTITIONS as u64, 0..plan.chip.memories[&space].capacity],
    };
    let used = rectangle(access);
    if used
        .iter()
        .zip(&valid)
        .all(|(used, valid)| valid.start <= used.start && used.end <= valid.end)
    {
        return;
    }
    port.report(Cause::new(Code::OutOfBounds, site).in_region(region), |plan| {
        let name = plan.regions.name(region);
        let show =
            |[rows, bytes]: &[Range<u64>; 2]| format!("bytes {bytes:?} of partitions {rows:?}");
        Finding::error(Code::OutOfBounds, format!("this {} leaves {name}", access.kind))
            .at(plan.program.site(site), format!("covers {}", show(&used)))
            .note(format!("{name} has {}", show(&valid)))
    });
}
