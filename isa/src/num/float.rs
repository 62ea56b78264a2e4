//! The formats made of a sign, a biased exponent and a mantissa, and the bare exponent e8m0.

use super::Overflow;
use super::exact::{Exact, Finite, overflows_to_infinity};
use crate::{DType, Rounding};

/// A float format. Its codes without the sign bit rise with the magnitude.
#[derive(Clone, Copy)]
pub(super) struct Format {
    pub mantissa_bits: u32,
    /// The exponent of the smallest normal value.
    pub min_exponent: i32,
    pub sign_bit: u32,
    /// The code of the largest finite value.
    pub largest: u64,
    /// The code that stands in for infinity: NaN or `largest` in a format without one.
    pub infinity: u64,
    /// The code written for NaN: zero in a format without one.
    pub nan: u64,
}

impl Format {
    pub const F64: Self = Self::ieee(11, 52);
    pub const F32: Self = Self::ieee(8, 23);
    pub const HF32: Self = Self::ieee(8, 10);
    pub const F16: Self = Self::ieee(5, 10);
    pub const BF16: Self = Self::ieee(8, 7);
    pub const E5M2: Self = Self::ieee(5, 2);
    pub const E4M3_INF: Self = Self::ieee(4, 3);
    pub const E4M3: Self = Self { largest: 0x7E, infinity: 0x7F, nan: 0x7F, ..Self::ieee(4, 3) };
    pub const E2M1: Self =
        Self { mantissa_bits: 1, min_exponent: 0, sign_bit: 3, largest: 7, infinity: 7, nan: 0 };
    pub const E1M2: Self = Self { mantissa_bits: 2, ..Self::E2M1 };

    /// The unused low bits of an hf32 in memory.
    pub const HF32_PADDING: u32 = Self::F32.mantissa_bits - Self::HF32.mantissa_bits;

    const fn ieee(exponent_bits: u32, mantissa_bits: u32) -> Self {
        let infinity = ((1 << exponent_bits) - 1) << mantissa_bits;
        Self {
            mantissa_bits,
            min_exponent: 2 - (1 << (exponent_bits - 1)),
            sign_bit: exponent_bits + mantissa_bits,
            largest: infinity - 1,
            infinity,
            nan: infinity | 1 << (mantissa_bits - 1),
        }
    }

    /// The format of `dtype` as it lies in memory, if it is of this family.
    pub const fn of(dtype: DType) -> Option<Self> {
        Some(match dtype {
            DType::F64 => Self::F64,
            DType::F32 | DType::Hf32 => Self::F32,
            DType::F16 => Self::F16,
            DType::Bf16 => Self::BF16,
            DType::E4m3 => Self::E4M3,
            DType::E4m3Inf => Self::E4M3_INF,
            DType::E5m2 => Self::E5M2,
            DType::E2m1 => Self::E2M1,
            DType::E1m2 => Self::E1M2,
            _ => return None,
        })
    }

    pub fn unpack(self, bits: u64) -> Exact {
        let negative = bits >> self.sign_bit & 1 == 1;
        let code = bits & ((1 << self.sign_bit) - 1);
        if code > self.largest {
            let infinite = code == self.infinity && code != self.nan;
            return if infinite { Exact::Infinite { negative } } else { Exact::Nan };
        }
        let binades = (code >> self.mantissa_bits).saturating_sub(1);
        Exact::Finite(Finite {
            negative,
            significand: code - (binades << self.mantissa_bits),
            exponent: self.min_exponent + binades as i32 - self.mantissa_bits as i32,
        })
    }

    pub fn pack(self, value: Exact, rounding: Rounding, overflow: Overflow) -> u64 {
        let (nan, infinity) = self.specials(overflow);
        let (negative, code) = match value {
            Exact::Nan => return nan,
            Exact::Infinite { negative } => (negative, infinity),
            Exact::Finite(finite) => {
                let binade = finite.binade().max(self.min_exponent);
                let count = finite.count(binade - self.mantissa_bits as i32, rounding) as u64;
                // The count's leading bit, and any carry out of it, adds to the exponent field.
                let code = (((binade - self.min_exponent) as u64) << self.mantissa_bits) + count;
                let limit = if overflows_to_infinity(rounding, finite.negative) {
                    infinity
                } else {
                    self.largest
                };
                (finite.negative, code.min(limit))
            }
        };
        u64::from(negative) << self.sign_bit | code
    }

    /// The codes written for NaN and for infinity.
    #[inline(always)]
    pub fn specials(self, overflow: Overflow) -> (u64, u64) {
        match overflow {
            Overflow::Ieee => (self.nan, self.infinity),
            Overflow::Saturate => (0, self.largest),
        }
    }
}

const E8M0_BIAS: i32 = 127;
const E8M0_NAN: u64 = 0xFF;

pub(super) fn unpack_e8m0(bits: u64) -> Exact {
    match bits & 0xFF {
        E8M0_NAN => Exact::Nan,
        code => Exact::Finite(Finite {
            negative: false,
            significand: 1,
            exponent: code as i32 - E8M0_BIAS,
        }),
    }
}

/// The format has no sign and no zero: this encodes the magnitude, and anything too small becomes code 0.
pub(super) fn pack_e8m0(value: Exact, rounding: Rounding, overflow: Overflow) -> u64 {
    let largest = E8M0_NAN - 1;
    let (nan, infinity) =
        if overflow == Overflow::Ieee { (E8M0_NAN, E8M0_NAN) } else { (0, largest) };
    match value {
        Exact::Nan => nan,
        Exact::Infinite { .. } => infinity,
        Exact::Finite(finite) => {
            let magnitude = Finite { negative: false, ..finite };
            let binade = magnitude.binade().max(-E8M0_BIAS);
            let code = (binade + E8M0_BIAS) as u64
                + (magnitude.count(binade, rounding) as u64).saturating_sub(1);
            code.min(if overflows_to_infinity(rounding, false) { infinity } else { largest })
        }
    }
}
