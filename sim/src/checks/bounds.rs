//! `out-of-bounds` and `alignment`: the rules about where an access lies.

use tiletime_isa::instr::Access;
use tiletime_isa::{Address, Code, Finding, Region, Severity, SiteId, Space};

use super::Cause;
use crate::checks::Port;
use crate::world::Location;

/// Where `access` lies; a finding if it leaves its memory or tensor.
#[inline]
pub(super) fn locate(port: &mut Port<'_, '_>, access: &Access, site: SiteId) -> Option<Location> {
    let location = port.memories.locate(access.address, access.pattern.span());
    location.or_else(|| leaves_memory(port, access, site))
}

/// Reports that `access` leaves its memory or tensor. A read that stays in the tensor's allocation
/// gets what is there, as a view is only a pointer on a card; so its location is returned.
#[cold]
pub(crate) fn leaves_memory(
    port: &mut Port<'_, '_>,
    access: &Access,
    site: SiteId,
) -> Option<Location> {
    let Address { space, region, .. } = access.address;
    let location = port.memories.locate_in_allocation(access.address, access.pattern.span());
    let location = location.filter(|_| !access.kind.writes());
    let severity = if location.is_some() { Severity::Warning } else { Severity::Error };
    match port.memories.limit(access.address) {
        Some(_) if space.is_partitioned() => {
            port.report(Cause::new(Code::OutOfBounds, site), |plan| {
                let message = format!("this {} leaves the partitions of {space}", access.kind);
                Finding::error(Code::OutOfBounds, message).at(
                    plan.program.site(site),
                    format!("starts at {}", plan.regions.describe(access.address)),
                )
            })
        }
        Some(limit) if space == Space::Gm => {
            report_outside(port, access, (region, 0..limit), severity, site)
        }
        Some(limit) => {
            report_outside(port, access, (Region::Memory(space), 0..limit), severity, site)
        }
        None => port.report(Cause::new(Code::Illegal, site), |plan| {
            let message = format!("{} has no {space}", plan.chip.name);
            Finding::error(Code::Illegal, message).at(plan.program.site(site), "used here")
        }),
    }
    location
}

/// Holds `access` to the buffer that its pointer came from, which owns all of its last block.
#[inline]
pub(super) fn inside_buffer(port: &mut Port<'_, '_>, access: &Access, block: u64, site: SiteId) {
    if access.address.space.is_partitioned() {
        return super::partitions::inside_columns(port, access, site);
    }
    let Address { region: region @ Region::Buffer(_), at, .. } = access.address else { return };
    let Some(extent) = port.plan.regions.extent(region) else { return };
    let end = at as u64 + access.pattern.span();
    if (at as u64) < extent.start
        || (end > extent.end() && end > extent.end().next_multiple_of(block))
    {
        report_outside(port, access, (region, extent.start..extent.end()), Severity::Error, site);
    }
}

/// Holds an instruction's access to the copy that it starts in, where a buffer's copies are apart. A read may only
/// take padding from the next.
#[inline]
pub(super) fn inside_copy(port: &mut Port<'_, '_>, access: &Access, site: SiteId) {
    let Address { region: region @ Region::Buffer(index), at, .. } = access.address else { return };
    let (plan, span) = (port.plan, access.pattern.span());
    if !plan.program.buffers[usize::from(index)].apart {
        return;
    }
    let (left, end) = (plan.regions.bytes_left(access.address), at as u64 + span);
    // An access that leaves the last copy has left the buffer.
    if span > left && plan.regions.extent(region).is_some_and(|extent| end <= extent.end()) {
        let severity = if access.kind.writes() { Severity::Error } else { Severity::Warning };
        let cause = Cause::new(Code::OutOfBounds, site).in_region(region).at_severity(severity);
        port.report(cause, |plan| {
            let (kind, name, past) = (access.kind, plan.regions.name(region), span - left);
            let message =
                format!("this {kind} runs {past} bytes from one tensor of {name} into the next");
            Finding::new(Code::OutOfBounds, severity, message).at(
                plan.program.site(site),
                format!("starts at {}", plan.regions.describe(access.address)),
            )
        });
    }
}

#[cold]
fn report_outside(
    port: &mut Port<'_, '_>,
    access: &Access,
    (region, valid): (Region, std::ops::Range<u64>),
    severity: Severity,
    site: SiteId,
) {
    let (block, pipe) = (port.actor.block, port.actor.pipe);
    port.report(
        Cause::new(Code::OutOfBounds, site).in_region(region).at_severity(severity),
        |plan| {
            let (name, size) = (plan.regions.name(region), valid.end - valid.start);
            let first = i128::from(access.address.at) - i128::from(valid.start);
            let end = first + i128::from(access.pattern.span());
            let reach = if first < 0 {
                format!("starts {} bytes before {name}", -first)
            } else {
                format!("runs {} bytes past the end of {name}", end - i128::from(size))
            };
            let mut finding =
                Finding::new(Code::OutOfBounds, severity, format!("this {} {reach}", access.kind))
                    .at(plan.program.site(site), format!("covers bytes {first}..{end} of {size}"))
                    .note(format!("in block {block}, on {}", plan.pipes[pipe]));
            if severity == Severity::Warning {
                finding = finding
                    .note(format!("it stays inside the allocation of which {name} is a view"));
            }
            if region != access.address.region {
                finding =
                    finding.note(format!("it starts at {}", plan.regions.describe(access.address)));
            }
            finding
        },
    );
}

/// Holds the start of every run of `access` to a multiple of `alignment`.
#[inline]
pub(crate) fn aligned(port: &mut Port<'_, '_>, access: &Access, alignment: u64, site: SiteId) {
    let off = |bytes: u64| alignment > 1 && !bytes.is_multiple_of(alignment);
    let address = access.address;
    if off(address.at as u64) {
        let subject = format!("this {} of {}", access.kind, address.space);
        port.report(Cause::new(Code::Alignment, site).in_region(address.region), |plan| {
            let past = address.at as u64 % alignment;
            Finding::error(
                Code::Alignment,
                format!("{subject} starts {past} bytes past a {alignment}-byte boundary"),
            )
            .at(plan.program.site(site), format!("starts at {}", plan.regions.describe(address)))
            .help(format!("start at a multiple of {alignment} bytes, padding rows if need be"))
        });
    } else if let Some(dim) = access.pattern.dims().iter().find(|dim| off(dim.stride)) {
        port.report(Cause::new(Code::Alignment, site).in_region(address.region), |plan| {
            let (stride, name) = (dim.stride, plan.regions.name(address.region));
            let message = format!(
                "rows of {name} are {stride} bytes apart, which is no multiple of {alignment}"
            );
            Finding::error(Code::Alignment, message)
                .at(plan.program.site(site), format!("this {} of {}", access.kind, address.space))
                .help(format!("pad each row to {} bytes", stride.next_multiple_of(alignment)))
        });
    }
}
