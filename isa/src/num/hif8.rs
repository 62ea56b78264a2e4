//! HiFloat8, whose mantissa narrows as its exponent moves away from zero.
//!
//! After the sign comes a prefix that gives the width of the exponent field. That field is a sign, then the bits
//! of the exponent's magnitude below a hidden leading one.

use super::Overflow;
use super::exact::{Exact, Finite, overflows_to_infinity};
use crate::Rounding;

const SIGN: u64 = 0x80;
const NAN: u64 = 0x80;
const INFINITY: u64 = 0x6F;
const LARGEST: u64 = 0x6E;
const MAX_EXPONENT: i32 = 15;
const MIN_EXPONENT: i32 = -22;

/// The prefix, in place, and the mantissa's width, for each width of the exponent field.
const BANDS: [(u64, u32); 5] = [(0x08, 3), (0x10, 3), (0x20, 3), (0x40, 2), (0x60, 1)];

/// The width of the field that holds `exponent`: beyond [`BANDS`] for a subnormal.
fn field_bits(exponent: i32) -> usize {
    (u32::BITS - exponent.unsigned_abs().leading_zeros()) as usize
}

pub(super) fn unpack(bits: u64) -> Exact {
    let negative = bits & SIGN != 0;
    let code = bits & 0x7F;
    let (significand, exponent) = match BANDS.iter().rposition(|&(prefix, _)| code >= prefix) {
        None if code == 0 && negative => return Exact::Nan,
        None => (code.min(1), code as i32 + MIN_EXPONENT - 1),
        Some(_) if code == INFINITY => return Exact::Infinite { negative },
        Some(width) => {
            let (prefix, mantissa_bits) = BANDS[width];
            let field = ((code - prefix) >> mantissa_bits) as i32;
            let top = (1 << width) >> 1;
            let binade = if field & top != 0 { -field } else { field | top };
            let one = 1 << mantissa_bits;
            (one | code & (one - 1), binade - mantissa_bits as i32)
        }
    };
    Exact::Finite(Finite { negative, significand, exponent })
}

pub(super) fn pack(value: Exact, rounding: Rounding, overflow: Overflow) -> u64 {
    let (nan, infinity) = if overflow == Overflow::Ieee { (NAN, INFINITY) } else { (0, LARGEST) };
    let (negative, code) = match value {
        Exact::Nan => return nan,
        Exact::Infinite { negative } => (negative, infinity),
        Exact::Finite(finite) => {
            let beyond =
                if overflows_to_infinity(rounding, finite.negative) { infinity } else { LARGEST };
            (finite.negative, magnitude_code(finite, rounding).unwrap_or(beyond))
        }
    };
    if negative && code != 0 { code | SIGN } else { code }
}

/// The code of the rounded magnitude, unless that is out of range.
fn magnitude_code(value: Finite, rounding: Rounding) -> Option<u64> {
    let binade = value.binade().max(MIN_EXPONENT);
    if binade > MAX_EXPONENT {
        return None;
    }
    let precision = BANDS.get(field_bits(binade)).map_or(0, |&(_, mantissa_bits)| mantissa_bits);
    let count = value.count(binade - precision as i32, rounding) as u64;
    let Some(mantissa) = count.checked_sub(1 << precision) else { return Some(0) };
    let (binade, mantissa) =
        if mantissa == 1 << precision { (binade + 1, 0) } else { (binade, mantissa) };
    if (binade, mantissa) > (MAX_EXPONENT, 0) {
        return None;
    }
    let width = field_bits(binade);
    let Some(&(prefix, mantissa_bits)) = BANDS.get(width) else {
        return Some((binade - MIN_EXPONENT + 1) as u64);
    };
    let field = if binade < 0 { -binade } else { binade - ((1 << width) >> 1) };
    Some(prefix | (field as u64) << mantissa_bits | mantissa)
}
