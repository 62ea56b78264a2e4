//! Exchanges among the threads of a warp.

use tiletime_isa::{BinaryOp, DType, WarpOp, eval};
use tiletime_models::simt::Simt;

use crate::code::Reg;
use crate::code::threads::{Lanes, Threads};
use crate::lanes::specialised;

const WARP: usize = Simt::WARP;

pub(super) fn exchange(
    lanes: &mut Lanes,
    active: &Threads,
    op: WarpOp,
    dtype: DType,
    dst: Reg,
    value: Reg,
    operand: Option<Reg>,
) {
    for warp in active.warps() {
        let values = gather(&warp, |thread| lanes.get(value, thread));
        let shared = match op {
            WarpOp::Sum => tree(&values, BinaryOp::Add, dtype),
            WarpOp::Max => tree(&values, BinaryOp::Max, dtype),
            WarpOp::Min => tree(&values, BinaryOp::Min, dtype),
            WarpOp::Ballot => Some(
                values
                    .iter()
                    .rev()
                    .fold(0, |bits, vote| bits << 1 | u64::from(vote.unwrap_or(0) != 0)),
            ),
            _ => None,
        };
        let operands = operand.map(|operand| gather(&warp, |thread| lanes.get(operand, thread)));
        let results = lanes.lanes_mut(dst);
        for &thread in &warp {
            let operand = || operands.and_then(|all| all[usize::from(thread) % WARP]).unwrap_or(0);
            results[usize::from(thread)] =
                shared.unwrap_or_else(|| shuffled(&values, op, thread, operand()));
        }
    }
}

/// What each active thread of a warp holds, by its lane.
pub(super) fn gather(warp: &[u16], held: impl Fn(u16) -> u64) -> [Option<u64>; WARP] {
    let mut values = [None; WARP];
    warp.iter().for_each(|&thread| values[usize::from(thread) % WARP] = Some(held(thread)));
    values
}

/// What a shuffle hands to one thread.
pub(super) fn shuffled(values: &[Option<u64>; WARP], op: WarpOp, thread: u16, operand: u64) -> u64 {
    let (own, operand) = (usize::from(thread) % WARP, operand as usize);
    let source = match op {
        WarpOp::Shuffle => Some(operand % WARP),
        WarpOp::ShuffleXor => Some(own ^ operand),
        WarpOp::ShuffleUp => own.checked_sub(operand),
        _ => own.checked_add(operand),
    };
    source.and_then(|source| *values.get(source)?).or(values[own]).unwrap_or(0)
}

/// Folds neighbours first, as the vector unit's own sums do.
#[inline(always)]
fn tree(values: &[Option<u64>; WARP], op: BinaryOp, dtype: DType) -> Option<u64> {
    let mut level = *values;
    specialised!(dtype in DType [F32] => {
        for len in (0..WARP.ilog2()).rev().map(|height| 1 << height) {
            for at in 0..len {
                level[at] = match (level[2 * at], level[2 * at + 1]) {
                    (Some(low), Some(high)) => eval::binary(op, dtype, low, high),
                    (low, high) => low.or(high),
                };
            }
        }
    });
    level[0]
}
