//! The checks of an Ascend core's data instructions, among those that hold on every chip.

mod cube;
mod layout;
mod scales;
mod vector;

use std::sync::atomic::Ordering::Relaxed;

pub(crate) use scales::ScaleLoads;
use tiletime_isa::instr::{
    Access, AccessKind, Footprint, Group, Instr, Streamed, VectorGather, VectorWork,
};
use tiletime_isa::{DType, Region, Space};

use super::prepared::Prepared;
use crate::checks::{Port, check_order, check_places, operands, record, tiles};
use crate::world::Location;

/// What the checks have learnt about the data that an instruction reads.
#[derive(Clone, Copy, Default)]
pub(super) struct Doubts {
    /// Whether a finding already accounts for it.
    pub is_excused: bool,
    /// For each operand of an mmad, the row from which its MX scales were not loaded.
    pub unscaled: [Option<u32>; 2],
}

/// Checks an instruction whose accesses lie in their memories.
pub(super) fn instruction(
    port: &mut Port<'_, '_>,
    slots: &mut scales::Slots<'_>,
    work: &Prepared,
    locations: &[Location],
) -> Doubts {
    let Prepared { instr, footprint, vector, is_well_formed, .. } = work;
    let narrowed = narrowed_gather(port, work);
    let (footprint, vector, locations) = match &narrowed {
        Some((footprint, vector, locations)) => (footprint, Some(vector), &locations[..]),
        None => (footprint, vector.as_ref(), locations),
    };
    if narrowed.is_some() || !is_well_formed.load(Relaxed) {
        let earlier = port.log.findings.reports;
        operands::check(port, instr);
        vector.iter().for_each(|work| vector::check(port, instr, work));
        // A mask can start a run anywhere, so a vector instruction aligns its operands instead.
        let is_free = matches!(instr, Instr::BurstCopy(op) if op.unaligned);
        check_places(port, footprint, locations, vector.is_none() && !is_free);
        is_well_formed.store(port.log.findings.reports == earlier, Relaxed);
    }
    if let Group::Tile(op) = instr.group() {
        port.atomic = op.atomic().operator();
    }
    check_order(port, footprint, locations);
    let mut doubts = Doubts::default();
    for (access, &location) in footprint.iter().zip(locations) {
        if let Instr::Mmad(mmad) = instr {
            cube::check_chain(port, mmad, access, location);
        }
        record(port, access, location, port.site);
        if vector.is_some() {
            tiles::note(port, access, location, &tiles::Use::PLAIN);
        } else {
            doubts.is_excused |= layout::note(port, instr, access, location);
        }
    }
    match instr {
        Instr::Mmad(mmad) if !footprint.is_empty() => {
            cube::check_alignment(port, mmad);
            scales::check_use(port, slots, mmad, &mut doubts);
        }
        Instr::LoadScales(load) => scales::record_load(port, slots, load),
        _ => {}
    }
    doubts
}

/// Checks a gather's offsets. A source at a bare address has no extent, and stands for all the rest of UB. Such a
/// gather is checked as one of only the bytes that its offsets span, or of none where they are not computed, and this is the
/// work of that.
#[inline]
fn narrowed_gather(
    port: &mut Port<'_, '_>,
    work: &Prepared,
) -> Option<(Footprint, VectorWork, Vec<Location>)> {
    let Instr::VectorGather(gather) = &work.instr else { return None };
    let (least, bytes) = match work.vector.as_ref().filter(|_| port.values) {
        Some(vector) => vector::gather_inside(port, gather, vector)
            .map(|(least, greatest)| (least, greatest - least + gather.item_bytes()))?,
        None => (0, 0),
    };
    let Region::Memory(_) = gather.src.region else { return None };
    let src = gather.src.offset(least as i64);
    let (vector, mut footprint) =
        (VectorGather { src, bytes, ..*gather }.work(), Footprint::default());
    vector.footprint(&mut footprint);
    let locations = footprint.iter().map(|it| port.memories.locate(it.address, it.pattern.span()));
    let locations = locations.collect::<Option<_>>()?;
    Some((footprint, vector, locations))
}

/// For `--trap-nan`, the type of one access of an instruction that computes; `None` for any other.
pub(super) fn element_type(instr: &Instr, access: &Access) -> Option<DType> {
    let is_read = access.kind == AccessKind::Read;
    match (instr, access.address.space) {
        (Instr::Mmad(op), Space::L0a) => Some(op.a_type),
        (Instr::Mmad(op), Space::L0b) => Some(op.b_type),
        (Instr::Mmad(op), Space::L0c | Space::Bt) => op.a_type.is_float().then_some(DType::F32),
        (Instr::Fixpipe(op), Space::L0c) => Some(op.src_type),
        (Instr::Fixpipe(op), _) if !is_read => Some(op.dst_type),
        (Instr::VectorCompare(_) | Instr::VectorSort(_) | Instr::VectorMerge(_), _) => None,
        (Instr::VectorMergeLists(_), _) => None,
        _ => instr
            .vector_work()
            .map(|work| work.converts_to.filter(|_| !is_read).unwrap_or(work.dtype)),
    }
}
