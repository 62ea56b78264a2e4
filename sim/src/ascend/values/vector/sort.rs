//! Sorting, on records of a value and an index.

use std::cmp::Reverse;

use tiletime_isa::instr::{
    MERGE_WAYS, RECORD_BYTES, Stream, VectorMerge, VectorMergeLists, VectorSort,
};
use tiletime_isa::{DType, num};

use super::Ub;
use crate::lanes::register::Vector;

const RECORD: usize = RECORD_BYTES as usize;

/// Puts larger values first. Sign and magnitude decide, so the two zeros are equal.
fn key(dtype: DType, record: &[u8; RECORD]) -> Reverse<i64> {
    let (bits, sign) = (num::load(dtype.unsigned(), record, 0) as i64, 1 << (dtype.bits() - 1));
    Reverse(if bits < sign { bits } else { sign - bits })
}

pub fn sort(op: &VectorSort, ub: &mut Ub<'_>, streams: &[Stream]) {
    for repeat in ub.repeats() {
        let (values, indices) = (ub.load(&streams[1], repeat), ub.load(&streams[2], repeat));
        let mut records = Vector::from_fn(|lane| {
            num::load(op.dtype.unsigned(), &values.0, lane)
                | u64::from(indices.lane::<u32>(lane)) << 32
        });
        let count = ub.walk.mask_of(repeat).count_ones() as usize;
        records.0.as_chunks_mut().0[..count].sort_by_key(|record| key(op.dtype, record));
        ub.store(&streams[0], repeat, &records);
    }
}

/// A stable sort of sorted lists is their merge.
pub fn merge(op: &VectorMerge, ub: &mut Ub<'_>, staged: &mut Vec<u8>) {
    staged.clear();
    staged.extend_from_slice(&ub.bytes[op.src.at as usize..][..op.count as usize * RECORD]);
    for lists in staged.as_chunks_mut().0.chunks_mut((op.run * MERGE_WAYS) as usize) {
        lists.sort_by_key(|record| key(op.dtype, record));
    }
    ub.bytes[op.dst.at as usize..][..staged.len()].copy_from_slice(staged);
}

pub fn merge_lists(op: &VectorMergeLists, ub: &mut Ub<'_>, staged: &mut Vec<u8>) {
    staged.clear();
    let lists = [
        (Some(op.a), op.a_count),
        (Some(op.b), op.b_count),
        (op.c, op.c_count),
        (op.d, op.d_count),
    ];
    for (list, count) in lists {
        if let Some(list) = list.filter(|_| count > 0) {
            staged.extend_from_slice(&ub.bytes[list.at as usize..][..count as usize * RECORD]);
        }
    }
    staged.as_chunks_mut().0.sort_by_key(|record| key(op.dtype, record));
    ub.bytes[op.dst.at as usize..][..staged.len()].copy_from_slice(staged);
}
