//! The last resort of placement: a tile of at most 64 partitions can start at partition 64.
//!
//! AWS's `cross_entropy` kernel is tested on cards with two such tiles in one instruction that together
//! outgrow a partition, so its compiler finds room for them. How it does is not documented.

use tiletime_isa::instr::Opcode;
use tiletime_isa::{Assumption, PARTITIONS, Space};

use super::Memory;
use crate::nki::liveness::Liveness;
use crate::nki::recording::{Op, Recording};

const HALF: i64 = PARTITIONS as i64 / 2;
const ASSUMED: &str = "AWS's compiler puts this tile in partitions 64 to 127, as it does not fit beside the other operands";

/// Gives the largest operand at `time` that can take one an address in the upper partitions. False if none can.
pub(super) fn lift(
    recording: &mut Recording,
    liveness: &Liveness,
    memory: Memory,
    ops: &[Op],
    time: usize,
) -> bool {
    let upper_end =
        recording.kinds.iter().filter(|kind| kind.space == Space::Sbuf).filter_map(|kind| {
            let (partition, byte) = kind.address?;
            (partition + kind.rows() > HALF).then(|| byte as u64 + memory.footprint(kind))
        });
    let start = upper_end.max().unwrap_or(0).next_multiple_of(memory.alignment);
    let can_move = |&index: &u32| {
        let kind = &recording.kinds[index as usize];
        memory.space == Space::Sbuf
            && kind.is_automatic_in(Space::Sbuf)
            && kind.rows() <= HALF
            && start + kind.bytes <= memory.capacity
            && can_share_an_address(recording, liveness, ops, index)
    };
    let kinds = ops[time].operands.iter().rev().map(|it| recording.tensors[it.tensor as usize]);
    let Some(index) = kinds.filter(can_move).max_by_key(|&it| recording.kinds[it as usize].bytes)
    else {
        return false;
    };
    recording.kinds[index as usize].address = Some((HALF, start as i64));
    let site = recording.site(recording.kinds[index as usize].site).cloned();
    recording.assumptions.push(Assumption::new(ASSUMED, site));
    true
}

/// Whether the tensors of a kind live one after another, and stay off the Tensor engine, whose rows are
/// the partitions of its operands.
fn can_share_an_address(recording: &Recording, liveness: &Liveness, ops: &[Op], kind: u32) -> bool {
    let tensors = liveness.by_start.iter().filter(|&&it| recording.tensors[it as usize] == kind);
    let ranges: Vec<_> = tensors.map(|&tensor| liveness.of(tensor)).collect();
    let uses = ranges.iter().flat_map(|range| &range.uses);
    ranges.windows(2).all(|pair| pair[0].last < pair[1].first)
        && uses
            .map(|&time| recording.template(&ops[time as usize]))
            .all(|template| !template.is_matmul() && !template.is(Opcode::NcTranspose))
}
