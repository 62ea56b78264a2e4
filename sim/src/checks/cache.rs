//! `cache`: stale and falsely shared lines of the scalar data caches.
//!
//! Each cache is private, write-back, and coherent with nothing, not even its own core's DMA or atomics. A line
//! counts as held until `dcci`, since no kernel can rely on an eviction.

use std::collections::BTreeMap;
use std::ops::Range;

use tiletime_isa::instr::Access;
use tiletime_isa::{Address, Code, Finding, Pattern, Region, SiteId, Space};

use super::Cause;
use crate::checks::Port;
use crate::world::Location;
use crate::world::Stamp;

/// The copies that caches hold of one allocation's lines, by the offset of the line.
#[derive(Default)]
pub(super) struct CachedLines(BTreeMap<u64, Vec<Holder>>);

/// More holders of a line than this add nothing that the others do not show.
const HOLDERS_LIMIT: usize = 256;

struct Holder {
    /// The scalar unit's latest access.
    stamp: Stamp,
    /// What the core has stored, and where it last did.
    changed: Vec<(Range<u64>, SiteId)>,
    /// What others have written to memory since the line was fetched.
    outdated: Vec<(Range<u64>, SiteId)>,
    /// Whether `dcci` has written it back, at `stamp`.
    cleaned: bool,
}

enum Fault {
    /// Writing back the line will undo this write, or this one's will undo the other.
    SharedLine,
    /// A store has not left its cache.
    NotWrittenBack,
    /// The cache holds bytes that have since changed.
    Stale,
}

fn note(ranges: &mut Vec<(Range<u64>, SiteId)>, bytes: Range<u64>, site: SiteId) {
    ranges.retain(|(known, _)| *known != bytes);
    ranges.push((bytes, site));
}

fn meeting(ranges: &[(Range<u64>, SiteId)], pattern: &Pattern, start: u64) -> Option<SiteId> {
    let meets = |bytes: &Range<u64>| {
        pattern.common_byte(start, &Pattern::run(bytes.end - bytes.start), bytes.start)
    };
    ranges.iter().rev().find(|(bytes, _)| meets(bytes).is_some()).map(|&(_, site)| site)
}

fn same_unit(a: Stamp, b: Stamp) -> bool {
    (a.block, a.pipe) == (b.block, b.pipe)
}

/// Holds any access to global memory against the copies that other scalar units have of its lines.
#[inline]
pub(super) fn check(port: &mut Port<'_, '_>, access: &Access, location: Location, site: SiteId) {
    if !port.memories.shadow(location).cached.0.is_empty() {
        check_copies(port, access, location, site, false);
    }
}

/// Holds a scalar unit's atomic, or its access past its cache, against that cache's own copies.
pub(crate) fn past_cache(port: &mut Port<'_, '_>, access: &Access, site: SiteId) {
    if let Some(location) = port.memories.locate(access.address, access.pattern.span()) {
        check_copies(port, access, location, site, true);
    }
}

/// Holds a poll against other cores' caches, where the store that it waits for must not stay.
pub(crate) fn polled(port: &mut Port<'_, '_>, access: &Access, site: SiteId) {
    if let Some(location) = port.memories.locate(access.address, access.pattern.span()) {
        check(port, access, location, site);
    }
}

fn check_copies(
    port: &mut Port<'_, '_>,
    access: &Access,
    location: Location,
    site: SiteId,
    own: bool,
) {
    let (actor, line_bytes, start) = (port.actor, port.chip().scalar.cache_line, location.offset);
    let (pattern, now, mut faults) = (&access.pattern, actor.stamp(), Vec::new());
    let lines = &mut port.memories.shadow(location).cached.0;
    for (&line, copies) in lines.range_mut(start - start % line_bytes..start + pattern.span()) {
        let Some(first) = pattern.common_byte(start, &Pattern::run(line_bytes), line) else {
            continue;
        };
        for copy in copies.iter_mut().filter(|copy| same_unit(copy.stamp, now) == own) {
            let is_back = copy.cleaned && (own || actor.clock.has_seen(now.block, copy.stamp));
            let fault = match copy.changed.last() {
                Some(&(_, store)) if !is_back && access.kind.writes() => {
                    Some((Fault::SharedLine, store))
                }
                _ if copy.cleaned => None,
                _ => meeting(&copy.changed, pattern, start)
                    .map(|store| (Fault::NotWrittenBack, store)),
            };
            faults.extend(fault.map(|(fault, other)| (fault, other, first)));
            if access.kind.writes() && !copy.cleaned {
                let end = (first + pattern.run_bytes()).min(line + line_bytes);
                note(&mut copy.outdated, first..end, site);
            }
        }
    }
    for (fault, other, byte) in faults {
        report(port, &fault, access.address.offset((byte - start) as i64), site, other);
    }
}

/// Notes a load or store that goes through the scalar unit's cache.
pub(crate) fn through_cache(port: &mut Port<'_, '_>, access: &Access, site: SiteId) {
    let Some(location) = port.memories.locate(access.address, access.pattern.span()) else {
        return;
    };
    let (now, line_bytes, start) =
        (port.actor.stamp(), port.chip().scalar.cache_line, location.offset);
    let shadow = port.memories.shadow(location);
    if !shadow.tracked {
        return;
    }
    let copies = shadow.cached.0.entry(start - start % line_bytes).or_default();
    let own = copies
        .iter()
        .position(|copy| same_unit(copy.stamp, now) && !copy.cleaned)
        .unwrap_or_else(|| {
            copies.retain(|copy| !same_unit(copy.stamp, now));
            if copies.len() == HOLDERS_LIMIT {
                copies.remove(0);
            }
            copies.push(Holder {
                stamp: now,
                changed: Vec::new(),
                outdated: Vec::new(),
                cleaned: false,
            });
            copies.len() - 1
        });
    let copy = &mut copies[own];
    let fault = if access.kind.writes() {
        note(&mut copy.changed, start..start + access.pattern.span(), site);
        copy.outdated.last().map(|&(_, write)| (Fault::SharedLine, write))
    } else {
        meeting(&copy.outdated, &access.pattern, start).map(|write| (Fault::Stale, write))
    };
    if let Some((fault, other)) = fault {
        report(port, &fault, access.address, site, other);
    }
}

/// Notes a `dcci` of the line at `line`, or of every line.
pub(crate) fn clean(port: &mut Port<'_, '_>, line: Option<Address>) {
    let (now, line_bytes) = (port.actor.stamp(), port.chip().scalar.cache_line);
    let tensors = (0..port.plan.regions.tensors.len()).map(|index| Address {
        region: Region::Tensor(index as u16),
        ..Address::in_memory(Space::Gm, 0)
    });
    for address in line.map_or_else(|| tensors.collect(), |line| vec![line]) {
        let Some(location) = port.memories.locate(address, 0) else { continue };
        let first = location.offset - location.offset % line_bytes;
        let offsets = if line.is_some() { first..=first } else { 0..=u64::MAX };
        for (_, copies) in port.memories.shadow(location).cached.0.range_mut(offsets) {
            for copy in copies.iter_mut().filter(|copy| same_unit(copy.stamp, now) && !copy.cleaned)
            {
                (copy.stamp, copy.cleaned) = (now, true);
            }
            copies.retain(|copy| !(copy.cleaned && copy.changed.is_empty()));
        }
    }
}

#[cold]
fn report(port: &mut Port<'_, '_>, fault: &Fault, at: Address, site: SiteId, other: SiteId) {
    port.report(Cause::between(Code::Cache, site, other).in_region(at.region), |plan| {
        let (name, line) = (plan.regions.name(at.region), plan.chip.scalar.cache_line);
        let (message, here, there, help) = match fault {
            Fault::SharedLine => (
                format!("two writers share a {line}-byte cache line of {name}, and one can undo the other"),
                "one writer",
                "the other; a scalar cache writes back the whole line",
                format!("give each writer {line} bytes of its own, or store past the cache"),
            ),
            Fault::NotWrittenBack => (
                format!("{name} is read while a store to it may still be in a scalar cache"),
                "reads memory",
                "stays in its core's cache",
                "write the line back with `dcci` before signalling, or store past the cache".to_owned(),
            ),
            Fault::Stale => (
                format!("this load of {name} may get an old value from the scalar cache"),
                "reads a line that its core already holds",
                "changed memory since",
                "drop the line with `dcci` before the load, or load past the cache".to_owned(),
            ),
        };
        Finding::error(Code::Cache, message)
            .at(plan.program.site(site), here)
            .at(plan.program.site(other), there)
            .note(format!("at {}", plan.regions.describe(at)))
            .help(help)
    });
}
