//! Conversions between lane types.

use tiletime_isa::num::{self, Overflow};
use tiletime_isa::simd::Conversion;
use tiletime_isa::{DType, Rounding};

use super::register::{BYTES, Mask, Vector};
use super::slots::Slot;

/// Converts the lanes that `mask` enables, going by the source's lanes. Where a conversion merges,
/// `old` supplies every byte that it does not write; otherwise those are zero.
pub fn convert(
    conversion: Conversion,
    from: DType,
    source: &Vector,
    mask: Mask,
    old: Option<&Vector>,
) -> Vector {
    let to = conversion.to;
    let (narrow, wide) = (from.bits().min(to.bits()) as usize, from.bits().max(to.bits()) as usize);
    // A byte of two 4-bit values goes with two wide lanes.
    let bytes = |bits: usize| bits * if narrow == 4 { 2 } else { 1 } / 8;
    let slot = Slot { narrow: bytes(narrow), wide: bytes(wide), part: conversion.part.into() };
    let offset = slot.part * slot.narrow;
    let packed = |source: &Vector| convert_packed(conversion, from, source, BYTES * 8 / wide);

    let (result, enabled) = match from.bits().cmp(&to.bits()) {
        std::cmp::Ordering::Equal => (packed(source), mask),
        std::cmp::Ordering::Greater => (slot.spread(&packed(source).0), mask),
        std::cmp::Ordering::Less => {
            (packed(&slot.pack(source)), Mask(mask.0.map(|word| word >> offset)))
        }
    };
    match old {
        None if enabled.is_full(slot.wide) => result,
        Some(old) if from.bits() > to.bits() => {
            let slots = (enabled & Mask::lanes(slot.wide)).bytes(slot.narrow);
            result.blend(old, Mask(slots.0.map(|word| word << offset)))
        }
        _ => result.blend(old.unwrap_or(&Vector::ZERO), enabled.bytes(slot.wide)),
    }
}

/// Converts `count` adjacent values into as many.
pub fn convert_packed(
    conversion: Conversion,
    from: DType,
    source: &Vector,
    count: usize,
) -> Vector {
    let Conversion { to, rounding, .. } = conversion;
    // The hardware never saturates to `f32`, and never wraps an integer into a wider one.
    let overflow = match to {
        DType::F32 => Overflow::Ieee,
        _ if to.is_integer() && from.is_integer() && to.bits() > from.bits() => Overflow::Saturate,
        _ => conversion.overflow,
    };
    let (mut result, values) = (Vector::ZERO, &mut [0.0; BYTES][..count]);
    num::decode_slice(from, &source.0, values);
    let is_exact = |all, value: &f32| all & (value.abs() < (1 << f32::MANTISSA_DIGITS) as f32);
    if from.is_float()
        || (from, to, rounding) == (DType::I32, DType::F32, Rounding::NearestEven)
        || values.iter().fold(true, is_exact)
    {
        num::encode_slice(to, values, &mut result.0, rounding, overflow);
    } else {
        for at in 0..count {
            let bits = num::convert(from, to, num::load(from, &source.0, at), rounding, overflow);
            num::store(to, &mut result.0, at, bits);
        }
    }
    result
}
