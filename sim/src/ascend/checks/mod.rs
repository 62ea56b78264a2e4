//! The checks of an Ascend core's data instructions, among those that hold on every chip.

mod cube;
mod layout;
mod scales;
mod vector;

use std::sync::atomic::Ordering::Relaxed;

pub(crate) use scales::ScaleLoads;
use tiletime_isa::instr::{Access, AccessKind, Group, Instr};
use tiletime_isa::{DType, Space};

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
    if !is_well_formed.load(Relaxed) {
        let earlier = port.log.findings.reports;
        operands::check(port, instr);
        vector.iter().for_each(|work| vector::check(port, instr, work));
        // A mask can start a run anywhere, so a vector instruction aligns its operands instead.
        let is_free = matches!(instr, Instr::BurstCopy(op) if op.unaligned);
        check_places(port, footprint, locations, vector.is_none() && !is_free);
        is_well_formed.store(port.log.findings.reports == earlier, Relaxed);
    }
    match (instr, instr.group(), vector) {
        (Instr::VectorGather(gather), _, Some(work)) if port.values => {
            vector::gather_inside(port, gather, work)
        }
        (_, Group::Tile(op), _) => port.atomic = op.atomic().operator(),
        _ => {}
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
