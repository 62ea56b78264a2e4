//! The sanitizer's checks that hold on every chip. They work from footprints, and none from time.
//!
//! An instruction reaches them through its [`Port`], in steps: [`locate`] finds its accesses in their
//! memories, [`check_places`] holds each to its buffer, [`check_order`] to the accesses before it, and
//! [`record`] notes each for those that follow. A family adds its own rules between the steps.

pub(crate) mod atomics;
mod bits;
pub(crate) mod bounds;
mod cache;
mod capacity;
mod findings;
mod history;
mod log;
mod nan;
pub(crate) mod operands;
mod partitions;
mod port;
mod race;
mod report;
mod rewrites;
pub(crate) mod scatter;
mod shadow;
mod streaks;
pub(crate) mod tiles;
mod tracing;
pub(crate) mod uninit;
pub(crate) mod unused_loads;

pub(crate) use bits::Bits;
pub(crate) use cache::{clean, past_cache, polled, through_cache};
pub(crate) use capacity::overflows;
pub(crate) use findings::{Cause, Findings};
pub(crate) use log::Log;
pub(crate) use nan::Worst;
pub(crate) use partitions::rectangle;
pub(crate) use port::Port;
pub(crate) use race::{Actor, unordered_write};
pub(crate) use report::Halt;
pub(crate) use shadow::{Shadow, reserve_shadows};
use smallvec::SmallVec;
pub(crate) use streaks::Streaks;
use tiletime_isa::instr::Access;
use tiletime_isa::{Region, SiteId, Space};
pub(crate) use tracing::no_registers;

use crate::launch::Use;
use crate::world::{Location, MemoryView};

/// The memories that one block can reach, each with its shadow.
pub(crate) type BlockMemories<'w> = MemoryView<'w, Shadow>;

/// The place of each access of a footprint.
pub(crate) type Locations = SmallVec<[Location; 6]>;

/// Where an instruction's accesses lie. One that leaves its memory is reported, and is to be left out.
#[inline]
pub(crate) fn locate(port: &mut Port<'_, '_>, footprint: &[Access]) -> Option<Locations> {
    let mut locations = Locations::new();
    for access in footprint {
        let Some(location) = bounds::locate(port, access, port.site) else {
            uninit::define_results(port, footprint);
            return None;
        };
        locations.push(location);
    }
    Some(locations)
}

/// Holds the accesses of an instruction to their buffers, and if it `aligns_runs`, each run to its
/// memory's alignment. The result depends on the footprint alone.
#[inline]
pub(crate) fn check_places(
    port: &mut Port<'_, '_>,
    footprint: &[Access],
    locations: &[Location],
    aligns_runs: bool,
) {
    for (access, &location) in footprint.iter().zip(locations) {
        let alignment = port.memories.spec(location).alignment;
        bounds::inside_buffer(port, access, alignment, port.site);
        bounds::inside_copy(port, access, port.site);
        if aligns_runs {
            bounds::aligned(port, access, alignment, port.site);
        }
    }
}

/// Holds the accesses of an instruction to those before it.
#[inline]
pub(crate) fn check_order(port: &mut Port<'_, '_>, footprint: &[Access], locations: &[Location]) {
    for (access, &location) in footprint.iter().zip(locations) {
        race::check(port, access, location, port.site, true);
        cache::check(port, access, location, port.site);
    }
}

/// Notes an access for the checks of later ones. Call it only once all of an instruction's accesses
/// are checked, so that its operands are not held against one another.
#[inline]
pub(crate) fn record(port: &mut Port<'_, '_>, access: &Access, location: Location, site: SiteId) {
    let (plan, at) = (port.plan, access.address);
    race::record(port, access, location, site);
    unused_loads::note(port, access, site);
    if at.space == Space::Gm && access.kind.writes() && port.tracks() {
        port.memories.shadow(location).outputs.note_write(access, location.offset, site);
    }
    if let Some(tracer) = port.observers.tracer.as_mut().filter(|_| at.space == Space::Gm) {
        tracer.note(plan, (port.actor.block, site), access);
    }
    if let Some(inspection) = &plan.options.inspection
        && let (Region::Buffer(_), Some(buffer)) = (at.region, plan.regions.extent(at.region))
    {
        let (offset, bytes) =
            ((at.at as u64).saturating_sub(buffer.start), buffer.copy_bytes.max(1));
        let (block, place) = (port.actor.block, (offset / bytes, offset % bytes));
        inspection.note(&plan.program, &Use { name: &buffer.name, block, site, access, place });
    }
}

/// Backs an instruction's accesses with host memory, so that its values can be computed.
#[inline]
pub(crate) fn commit(
    port: &mut Port<'_, '_>,
    footprint: &[Access],
    locations: &[Location],
) -> Result<(), Halt> {
    for (access, &location) in footprint.iter().zip(locations) {
        port.require_known(access.kind, access.address, port.site)?;
        port.memories.commit(location, &access.pattern);
    }
    Ok(())
}

/// Checks and records an access by the scalar unit or by a vector function.
pub(crate) fn lone_access(port: &mut Port<'_, '_>, access: &Access, alignment: u64, site: SiteId) {
    if access.pattern.is_empty() {
        return;
    }
    if let Some(location) = bounds::locate(port, access, site) {
        bounds::inside_buffer(port, access, port.memories.spec(location).alignment, site);
        bounds::aligned(port, access, alignment, site);
        race::check(port, access, location, site, access.address.space == Space::Gm);
        cache::check(port, access, location, site);
        record(port, access, location, site);
        tiles::note(port, access, location, &tiles::Use::PLAIN);
    }
}
