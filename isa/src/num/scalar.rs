//! One element at a time: the definition that the slice routines must match.

use super::exact::{Exact, Finite};
use super::float::{Format, pack_e8m0, unpack_e8m0};
use super::{Overflow, hif8};
use crate::{DType, Rounding};

/// The value of `bits`. It is exact, except that a 64-bit integer rounds to nearest even.
#[inline]
pub fn decode(dtype: DType, bits: u64) -> f64 {
    match dtype {
        DType::F64 => f64::from_bits(bits),
        DType::F32 | DType::Hf32 => f64::from(f32::from_bits(bits as u32)),
        DType::I32 => f64::from(bits as i32),
        _ => {
            f64::from_bits(convert(dtype, DType::F64, bits, Rounding::NearestEven, Overflow::Ieee))
        }
    }
}

/// The bits of `value` rounded to `dtype`.
#[inline]
pub fn encode(dtype: DType, value: f64, rounding: Rounding, overflow: Overflow) -> u64 {
    match (dtype, rounding, overflow) {
        (DType::F32, Rounding::NearestEven, Overflow::Ieee) => {
            super::canonical(value as f32).to_bits().into()
        }
        _ => convert(DType::F64, dtype, value.to_bits(), rounding, overflow),
    }
}

/// Converts between any two types, with one rounding.
///
/// To an integer, NaN gives 0 and an infinity the end of the range, in both overflow modes. To `bool`, everything
/// but zero is true.
pub fn convert(from: DType, to: DType, bits: u64, rounding: Rounding, overflow: Overflow) -> u64 {
    let value = unpack(from, bits);
    match (to, Format::of(to)) {
        (DType::Hf32, _) => Format::HF32.pack(value, rounding, overflow) << Format::HF32_PADDING,
        (_, Some(format)) => format.pack(value, rounding, overflow),
        (DType::Hif8, _) => hif8::pack(value, rounding, overflow),
        (DType::E8m0, _) => pack_e8m0(value, rounding, overflow),
        (DType::Bool, _) => {
            u64::from(!matches!(value, Exact::Finite(Finite { significand: 0, .. })))
        }
        _ => pack_integer(to, value, rounding, overflow),
    }
}

/// The scalar that the low bits of `bits` hold: sign-extended for a signed integer, else zero-extended.
#[inline(always)]
pub fn wrap(dtype: DType, bits: u64) -> u64 {
    let unused = u64::BITS - dtype.bits();
    match dtype {
        DType::Bool => u64::from(bits as u8 != 0),
        _ if dtype.is_signed_integer() => ((bits << unused) as i64 >> unused) as u64,
        _ => bits << unused >> unused,
    }
}

/// Element `index` of a packed little-endian array.
///
/// # Panics
/// If the element lies outside `bytes`.
#[inline(always)]
pub fn load(dtype: DType, bytes: &[u8], index: usize) -> u64 {
    let bits = match dtype.bits() {
        4 => u64::from(bytes[index / 2] >> (index % 2 * 4)),
        8 => u64::from(bytes[index]),
        16 => u64::from(u16::from_le_bytes(bytes.as_chunks().0[index])),
        32 => u64::from(u32::from_le_bytes(bytes.as_chunks().0[index])),
        _ => u64::from_le_bytes(bytes.as_chunks().0[index]),
    };
    wrap(dtype, bits)
}

/// Sets element `index` of a packed little-endian array, and nothing else.
///
/// # Panics
/// If the element lies outside `bytes`.
#[inline(always)]
pub fn store(dtype: DType, bytes: &mut [u8], index: usize, bits: u64) {
    match dtype.bits() {
        4 => {
            let (byte, shift) = (&mut bytes[index / 2], index % 2 * 4);
            *byte = *byte & !(0xF << shift) | (bits as u8 & 0xF) << shift;
        }
        8 => bytes[index] = bits as u8,
        16 => bytes.as_chunks_mut().0[index] = (bits as u16).to_le_bytes(),
        32 => bytes.as_chunks_mut().0[index] = (bits as u32).to_le_bytes(),
        _ => bytes.as_chunks_mut().0[index] = bits.to_le_bytes(),
    }
}

fn unpack(dtype: DType, bits: u64) -> Exact {
    match (dtype, Format::of(dtype)) {
        (_, Some(format)) => format.unpack(bits),
        (DType::Hif8, _) => hif8::unpack(bits),
        (DType::E8m0, _) => unpack_e8m0(bits),
        _ => {
            let bits = wrap(dtype, bits);
            let negative = dtype.is_signed_integer() && (bits as i64) < 0;
            let significand = if negative { bits.wrapping_neg() } else { bits };
            Exact::Finite(Finite { negative, significand, exponent: 0 })
        }
    }
}

fn pack_integer(dtype: DType, value: Exact, rounding: Rounding, overflow: Overflow) -> u64 {
    let (negative, magnitude, overflow) = match value {
        Exact::Nan => return 0,
        Exact::Infinite { negative } => (negative, u128::MAX, Overflow::Saturate),
        Exact::Finite(finite) => (finite.negative, finite.count(0, rounding), overflow),
    };
    let limit = match (overflow, dtype.is_signed_integer(), negative) {
        (Overflow::Ieee, ..) => u128::MAX,
        (_, true, _) => (1 << (dtype.bits() - 1)) - u128::from(!negative),
        (_, false, true) => 0,
        (_, false, false) => (1 << dtype.bits()) - 1,
    };
    let magnitude = magnitude.min(limit) as u64;
    wrap(dtype, if negative { magnitude.wrapping_neg() } else { magnitude })
}
