//! The [rules](crate::observe::lineage) of an Ascend core's data instructions.

mod cube;
mod moves;
mod vector;

use tiletime_isa::instr::{Class, Group, Instr, VectorWork, Walk};

use super::prepared::Prepared;
use super::values;
use crate::checks::{Port, no_registers};
use crate::observe::lineage::{Links, Math};
use crate::world::Memories;

/// Computes an instruction's values under the eyes of the tracer.
#[cold]
pub(super) fn execute(port: &mut Port<'_, '_>, work: &Prepared, scratch: &mut values::Scratch) {
    let (Prepared { instr, footprint, .. }, site) = (work, port.site);
    let (Group::Vector(op), Some(whole)) = (instr.group(), &work.vector) else {
        let (own, footprint) = (instr.clone(), footprint.clone());
        port.begin_traced(site, &mut no_registers, move |links: &mut dyn Links| match &own {
            Instr::Mmad(op) if links.heeds_any(Math::Product, &footprint) => cube::link(links, op),
            Instr::Mmad(_) => {}
            _ => moves::link(links, &own, &footprint),
        });
        values::execute(instr, port.memories, scratch);
        return port.end_traced(&mut no_registers);
    };
    // Repeats that all write one place add up there, so each is an operation of its own.
    let parts = match instr.class() == Class::Map && whole.streams[0].repeat_step == 0 {
        true => (0..whole.walk.repeats).map(|repeat| one_repeat(whole, repeat)).collect(),
        false => vec![whole.clone()],
    };
    for part in parts {
        let ub = port.memories.read(tiletime_isa::Address { at: 0, ..part.streams[0].address });
        let rule = vector::rule(instr.clone(), part.clone(), ub);
        port.begin_traced(site, &mut no_registers, rule);
        values::vector::execute(op, &part, port.memories, &mut scratch.staged);
        port.end_traced(&mut no_registers);
    }
}

fn one_repeat(whole: &VectorWork, repeat: u32) -> VectorWork {
    let (mask, mut part) = (whole.walk.mask_of(repeat), whole.clone());
    part.walk = Walk { repeats: 1, mask, last_mask: mask, ..whole.walk };
    for stream in &mut part.streams {
        stream.address = stream.address.offset((u64::from(repeat) * stream.repeat_step) as i64);
    }
    part
}
