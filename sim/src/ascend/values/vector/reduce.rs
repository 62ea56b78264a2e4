//! Folds of repeats, blocks and pairs.

use tiletime_isa::instr::{Stream, VectorReduce, VectorReduceOp};
use tiletime_isa::{BinaryOp, eval, num};

use super::Ub;
use crate::lanes::register::{Mask, Vector};
use crate::lanes::{self, reduce};

#[inline(always)]
pub fn fold(op: &VectorReduce, ub: &mut Ub<'_>, streams: &[Stream]) {
    let (dtype, walk) = (op.dtype, ub.walk);
    let mut total = None;
    for repeat in ub.repeats() {
        let enabled = walk.mask_of(repeat);
        let mask = if walk.is_full(enabled) {
            Mask::ALL
        } else {
            Mask::from_lane_bits(enabled, lanes::width(dtype))
        };
        let (folded, _) = reduce::reduce(op.op, dtype, &ub.load(&streams[1], repeat), mask);
        if op.group().is_some() {
            ub.store(&streams[0], repeat, &folded);
            continue;
        }
        let [value, index] = [0, 1].map(|lane| num::load(dtype.unsigned(), &folded.0, lane));
        if op.total {
            let found = [value, index + u64::from(repeat * walk.lanes)];
            total = Some(total.map_or(found, |so_far| joined(op, so_far, found)));
        } else {
            ub.store(&streams[0], repeat, &record(op, [value, index]));
        }
    }
    total.into_iter().for_each(|total| ub.store(&streams[0], 0, &record(op, total)));
}

/// The value and index of two stretches of lanes together.
fn joined(op: &VectorReduce, first: [u64; 2], second: [u64; 2]) -> [u64; 2] {
    let [a, b] = [first, second].map(|[value, _]| num::decode(op.dtype, value));
    let beats = match op.op {
        VectorReduceOp::Max => b.total_cmp(&a).is_gt(),
        VectorReduceOp::Min => b.total_cmp(&a).is_lt(),
        _ => return [eval::binary(BinaryOp::Add, op.dtype, first[0], second[0]).unwrap_or(0), 0],
    };
    if !a.is_nan() && (b.is_nan() || beats) { second } else { first }
}

fn record(op: &VectorReduce, fields: [u64; 2]) -> Vector {
    let mut record = Vector::ZERO;
    for (slot, field) in op.slots().into_iter().zip(fields) {
        record.0[slot.clone()].copy_from_slice(&field.to_le_bytes()[..slot.len()]);
    }
    record
}
