//! Operations that move or make lanes and mask bits without arithmetic.

use tiletime_isa::simd::{LaneBinary, LanePattern, MaskOp};
use tiletime_isa::{DType, num};

use crate::lanes::register::{BYTES, Mask, Vector};
use crate::lanes::{self, float, slots};

/// `start` plus each lane's number, counted from the first lane or, if `down`, from the last.
pub fn ramp(dtype: DType, start: u64, down: bool) -> Vector {
    let width = lanes::width(dtype);
    let count = BYTES / width;
    let number = |at: usize| if down { count - 1 - at } else { at };
    let numbers = if dtype.is_float() {
        let numbers: float::Halves = std::array::from_fn(|at| number(at % count) as f32);
        float::from_values(dtype, &numbers[..count])
    } else {
        integers(dtype, |at| number(at) as u64)
    };
    lanes::binary(LaneBinary::Add, dtype, &Vector::splat(start, width), &numbers)
}

/// The unsigned lane `at` of a register of indices.
#[inline(always)]
pub fn index(indices: &Vector, width: usize, at: usize) -> usize {
    match width {
        1 => indices.lane::<u8>(at).into(),
        2 => indices.lane::<u16>(at).into(),
        _ => indices.lane::<u32>(at) as usize,
    }
}

/// The lanes of `source` at each of the indices, which wrap.
pub fn permute(dtype: DType, source: &Vector, indices: &Vector) -> Vector {
    macro_rules! each {
        ($lane:ty) => {
            Vector::from_fn(|at| {
                source.lane::<$lane>(
                    index(indices, size_of::<$lane>(), at) % (BYTES / size_of::<$lane>()),
                )
            })
        };
    }
    match lanes::width(dtype) {
        1 => each!(u8),
        2 => each!(u16),
        4 => each!(u32),
        _ => each!(u64),
    }
}

/// Half of the lanes, each extended to twice its width.
pub fn unpack(dtype: DType, source: &Vector, high: bool) -> Vector {
    let width = lanes::width(dtype);
    let fill = if dtype.is_signed_integer() {
        lanes::binary(LaneBinary::Shr, dtype, source, &Vector::splat(dtype.bits().into(), width))
    } else {
        Vector::ZERO
    };
    slots::interleave(source, &fill, width)[usize::from(high)]
}

/// The enabled lanes moved together, with zeros above.
pub fn squeeze(dtype: DType, source: &Vector, mask: Mask) -> Vector {
    let mut enabled = mask.enabled(lanes::width(dtype));
    integers(dtype, |_| enabled.next().map_or(0, |at| num::load(dtype, &source.0, at)))
}

/// For each lane, the number of enabled lanes below it.
pub fn prefix_count(dtype: DType, mask: Mask) -> Vector {
    let mut count = 0;
    integers(dtype, |at| {
        let below = count;
        count += u64::from(mask.bit(at * lanes::width(dtype)));
        below
    })
}

fn integers(dtype: DType, mut bits: impl FnMut(usize) -> u64) -> Vector {
    let mut vector = Vector::ZERO;
    (0..BYTES / lanes::width(dtype)).for_each(|at| num::store(dtype, &mut vector.0, at, bits(at)));
    vector
}

/// The lowest `count` lanes, or all if there are fewer.
pub fn first_lanes(count: usize, width: usize) -> Mask {
    Mask::low(count.saturating_mul(width)) & Mask::lanes(width)
}

/// The lanes of a fixed pattern.
pub fn pattern(pattern: LanePattern, width: usize) -> Mask {
    let Some(count) = pattern.leading(BYTES / width) else {
        let step = width * if pattern == LanePattern::Every3 { 3 } else { 4 };
        return Mask::from_vector(&Vector::from_fn(|at| u8::from(at % step == 0)));
    };
    first_lanes(count, width)
}

/// The results of an operation on masks. The second counts only where the operation has two.
pub fn combine_masks(op: MaskOp, width: usize, [a, b, c]: [Mask; 3]) -> [Mask; 2] {
    use MaskOp::*;
    let both = |vectors: [Vector; 2]| vectors.each_ref().map(Mask::from_vector);
    let result = match op {
        Move => a,
        And => a & b,
        Or => a | b,
        Xor => a ^ b,
        Not => !a,
        Select => a & c | b & !c,
        PackLow | PackHigh => {
            Mask::from_vector(&slots::pack_half(&a.to_vector(), 1, op == PackHigh))
        }
        UnpackLow | UnpackHigh => {
            Mask::from_vector(&slots::unpack_half(&a.to_vector(), 1, op == UnpackHigh))
        }
        Interleave => return both(slots::interleave(&a.to_vector(), &b.to_vector(), width)),
        Deinterleave => return both(slots::deinterleave(&a.to_vector(), &b.to_vector(), width)),
        First => unreachable!("it takes a count"),
    };
    [result, Mask::NONE]
}
