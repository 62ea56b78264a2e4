//! Calls of the vendor's math library.

use tiletime_isa::instr::{Stream, VectorMath};
use tiletime_isa::num;

use super::Ub;
use crate::lanes::register::Vector;

pub fn apply(op: &VectorMath, ub: &mut Ub<'_>, streams: &[Stream]) {
    for repeat in ub.repeats() {
        let load = |at: usize| streams.get(at).map_or(Vector::ZERO, |it| ub.load(it, repeat));
        let (sources, mut results) = ([1, 2, 3].map(load), Vector::ZERO);
        for lane in 0..(u128::BITS - ub.walk.mask_of(repeat).leading_zeros()) as usize {
            let arguments = sources.each_ref().map(|it| num::load(op.src_type, &it.0, lane));
            let result = op.function.apply([op.src_type, op.dst_type], arguments, op.rounding);
            num::store(op.dst_type, &mut results.0, lane, result);
        }
        ub.store(&streams[0], repeat, &results);
    }
}
