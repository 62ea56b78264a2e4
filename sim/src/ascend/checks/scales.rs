//! `mx-scale`: an mmad whose scale slots were not loaded for its tile.
//!
//! Slots are sticky: only another scale load changes them, so new data under old scales is legal.

use bevy_ecs::prelude::Component;
use tiletime_isa::instr::{BLOCK_BYTES, FRACTAL_BYTES, FRACTAL_ROWS, LoadScales, Mmad};
use tiletime_isa::{Address, Code, DType, Finding, Region, Severity, SiteId};

use super::Doubts;
use crate::ascend::hardware::Part;
use crate::checks::Cause;
use crate::checks::Port;
use crate::plan::Plan;
use crate::world::ScaleSlots;

/// The K elements that one 32-byte unit of scales covers.
const UNIT_DEPTH: u64 = 64;

/// The load that last wrote each 32-byte unit of a memory of scale slots.
#[derive(Component, Default)]
pub(crate) struct ScaleLoads(pub(in crate::ascend) Vec<Option<ScaleLoad>>);

/// A core's memories of scale slots.
pub(super) type Slots<'w> = [Part<'w, ScaleSlots, ScaleLoads>];

/// What a unit of scales was loaded for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::ascend) struct ScaleLoad {
    tile: Address,
    /// The units between its groups of 16 rows, if it had several.
    stride: Option<u64>,
    site: SiteId,
}

/// One operand of a scaled mmad.
#[derive(Clone, Copy)]
struct Operand {
    tile: Address,
    dtype: DType,
    groups: u64,
    units: u64,
}

enum Mismatch {
    Unwritten { unit: u64 },
    OtherTile(ScaleLoad),
    OtherDepth(ScaleLoad, u64),
}

/// The units of the scale store from the slots of `tile` on, at least `count` of them.
fn units<'a>(
    port: &mut Port<'_, '_>,
    slots: &'a mut Slots<'_>,
    tile: Address,
    count: u64,
) -> Option<&'a mut [Option<ScaleLoad>]> {
    let location = port.memories.locate(tile.scale_slots()?, count * BLOCK_BYTES)?;
    let first = (location.offset / BLOCK_BYTES) as usize;
    let loads = &mut slots.iter_mut().find(|(slots, _)| slots.of == tile.space)?.1.0;
    loads.resize(loads.len().max(first + count as usize), None);
    Some(&mut loads[first..])
}

pub(super) fn record_load(port: &mut Port<'_, '_>, slots: &mut Slots<'_>, load: &LoadScales) {
    let [down, across, stride] = [load.down, load.across, load.dst_stride].map(u64::from);
    if down == 0 || across == 0 {
        return;
    }
    let tag = ScaleLoad { tile: load.tile, stride: (down > 1).then_some(stride), site: port.site };
    if let Some(units) = units(port, slots, load.tile, (down - 1) * stride + across) {
        (0..down).for_each(|group| {
            units[(group * stride) as usize..][..across as usize].fill(Some(tag))
        });
    }
}

pub(super) fn check_use(
    port: &mut Port<'_, '_>,
    slots: &mut Slots<'_>,
    mmad: &Mmad,
    doubts: &mut Doubts,
) {
    if !mmad.scaled {
        return;
    }
    let site = port.site;
    if !u64::from(mmad.k).is_multiple_of(UNIT_DEPTH) {
        port.report(Cause::new(Code::MxScale, site), |plan| {
            let message =
                format!("an MX mmad needs K to be a multiple of {UNIT_DEPTH}, not {}", mmad.k);
            Finding::error(Code::MxScale, message)
                .at(plan.program.site(site), "here")
                .help("pad K with zeros")
        });
    }
    let [high, _, wide] = mmad.fractals();
    let sides = [(mmad.a, mmad.a_type, high), (mmad.b, mmad.b_type, wide)];
    for (side, (tile, dtype, groups)) in sides.into_iter().enumerate() {
        let operand = Operand { tile, dtype, groups, units: mmad.scale_units() };
        let count = groups * operand.units;
        let Some(loads) = units(port, slots, tile, count) else { continue };
        let found = |unit| Some((unit, operand.mismatch(unit, loads[unit as usize])?));
        let Some((unit, mismatch)) = (0..count).find_map(found) else { continue };
        // Later rows may be those past the end of a matrix, which no output takes.
        let row = unit / operand.units * FRACTAL_ROWS;
        if row > 0 && port.tracks() {
            doubts.unscaled[side] = Some(row as u32);
            continue;
        }
        let severity = if row > 0 { Severity::Warning } else { Severity::Error };
        let cause = Cause::new(Code::MxScale, site).in_region(tile.region).at_severity(severity);
        port.report(cause, |plan| {
            let mut finding = operand.describe(plan, site, &mismatch);
            finding.severity = severity;
            finding
        });
        doubts.is_excused = true;
    }
}

impl Operand {
    fn mismatch(&self, unit: u64, load: Option<ScaleLoad>) -> Option<Mismatch> {
        let Some(load) = load else { return Some(Mismatch::Unwritten { unit }) };
        let named = |tile: Address| matches!(tile.region, Region::Buffer(_));
        let other_buffer =
            named(self.tile) && named(load.tile) && load.tile.region != self.tile.region;
        // A load may fill a later part of this tile's slots. Only fp4 tiles fill their whole window,
        // so only there can one load also run on into the slots of the next tile.
        let lead = self.tile.at - load.tile.at;
        let runs_on =
            self.dtype.bits() == 4 && (lead as u64).is_multiple_of(self.units * FRACTAL_BYTES);
        if other_buffer || (lead > 0 && !runs_on) {
            return Some(Mismatch::OtherTile(load));
        }
        let stride = load.stride.filter(|&stride| self.groups > 1 && stride != self.units);
        stride.map(|stride| Mismatch::OtherDepth(load, stride))
    }

    fn describe(&self, plan: &Plan, site: SiteId, mismatch: &Mismatch) -> Finding {
        let name = plan.regions.name(self.tile.region);
        let handle = match self.tile.region {
            Region::Buffer(index) => plan.program.buffers[usize::from(index)].scale_handle.as_ref(),
            _ => None,
        };
        let handle = handle.map_or("its slots".to_owned(), |handle| format!("`{handle}`"));
        let (problem, load) = match *mismatch {
            Mismatch::Unwritten { unit: 0 } => ("were never loaded".to_owned(), None),
            Mismatch::Unwritten { unit } => {
                let (row, k) = (unit / self.units * 16, unit % self.units * UNIT_DEPTH);
                (format!("were not loaded for row {row} at K = {k}"), None)
            }
            Mismatch::OtherTile(load) => {
                let other = plan.regions.describe(load.tile);
                (format!("were last loaded for the tile at {other}"), Some(load))
            }
            Mismatch::OtherDepth(load, stride) => {
                let (loaded, used) = (stride * UNIT_DEPTH, self.units * UNIT_DEPTH);
                (format!("were loaded for K = {loaded}, and are read for K = {used}"), Some(load))
            }
        };
        let slots = self.tile.scale_slots().unwrap_or(self.tile);
        Finding::error(Code::MxScale, format!("the MX scales of {name} {problem}"))
            .at(plan.program.site(site), "this mmad reads them")
            .at(load.and_then(|load| plan.program.site(load.site)), "they were loaded here")
            .note(format!(
                "a tile at byte {} of {} has its scales at {}",
                self.tile.at,
                self.tile.space,
                plan.regions.describe(slots)
            ))
            .help(format!("load this tile's scales into {handle} before the mmad"))
    }
}
