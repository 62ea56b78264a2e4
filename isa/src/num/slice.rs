//! Whole arrays to and from `f32`, fast, and with the results of the scalar routines.

use std::sync::OnceLock;

use half::f16;
use half::slice::HalfFloatSliceExt;
use zerocopy::FromBytes;

use super::exact::overflows_to_infinity;
use super::float::Format;
use super::{Overflow, canonical, convert, load, simd, store};
use crate::{DType, Rounding};

const MAGNITUDE: u32 = 0x7FFF_FFFF;
const INFINITY: u32 = 0x7F80_0000;

/// Fills `values` with the first elements of `bytes`. A value that `f32` cannot hold rounds to nearest even, and a
/// NaN may keep its sign and payload.
///
/// # Panics
/// If `bytes` has fewer elements than `values`.
pub fn decode_slice(dtype: DType, bytes: &[u8], values: &mut [f32]) {
    let bytes = &bytes[..dtype.bytes_for(values.len() as u64) as usize];
    match dtype {
        DType::F32 | DType::Hf32 => widen(bytes, values, f32::from_le_bytes),
        DType::F16 => decode_f16(bytes, values),
        DType::Bf16 => {
            widen(bytes, values, |code| f32::from_bits(u32::from(u16::from_le_bytes(code)) << 16))
        }
        DType::I32 => widen(bytes, values, |code| i32::from_le_bytes(code) as f32),
        DType::I64 => widen(bytes, values, |code| i64::from_le_bytes(code) as f32),
        DType::U32 => widen(bytes, values, |code| u32::from_le_bytes(code) as f32),
        DType::I16 => widen(bytes, values, |code| i16::from_le_bytes(code).into()),
        DType::I8 => widen(bytes, values, |code| i8::from_le_bytes(code).into()),
        DType::E4m3 => widen(bytes, values, e4m3_value),
        DType::E5m2 => widen(bytes, values, e5m2_value),
        _ if dtype.bits() == 8 => {
            let table = value_table(dtype);
            values
                .iter_mut()
                .zip(bytes)
                .for_each(|(value, &code)| *value = table[usize::from(code)]);
        }
        _ if dtype.bits() == 4 => {
            let table = value_table(dtype);
            let (pairs, last) = values.as_chunks_mut::<2>();
            for (pair, &codes) in pairs.iter_mut().zip(bytes) {
                *pair = [table[usize::from(codes & 0xF)], table[usize::from(codes >> 4)]];
            }
            if let [last] = last {
                *last = table[usize::from(bytes[pairs.len()] & 0xF)];
            }
        }
        _ => values
            .iter_mut()
            .enumerate()
            .for_each(|(i, value)| *value = value_of(dtype, load(dtype, bytes, i))),
    }
}

/// Rounds `values` into the first elements of `bytes`, exactly as [`encode`](super::encode) does.
///
/// # Panics
/// If `bytes` has fewer elements than `values`.
pub fn encode_slice(
    dtype: DType,
    values: &[f32],
    bytes: &mut [u8],
    rounding: Rounding,
    overflow: Overflow,
) {
    let bytes = &mut bytes[..dtype.bytes_for(values.len() as u64) as usize];
    let plain = (rounding, overflow) == (Rounding::NearestEven, Overflow::Ieee);
    let to = |format| Narrower::new(format, rounding, overflow);
    match dtype {
        DType::F32 if overflow == Overflow::Ieee => {
            narrow(values, bytes, |value| canonical(value).to_le_bytes())
        }
        DType::Hf32 => to(Format::HF32).run::<4>(values, bytes, Format::HF32_PADDING),
        DType::F16 if plain => encode_f16(values, bytes),
        DType::F16 => to(Format::F16).run::<2>(values, bytes, 0),
        DType::Bf16 if plain => narrow(values, bytes, |value| {
            let bits = canonical(value).to_bits();
            (((bits + 0x7FFF + (bits >> 16 & 1)) >> 16) as u16).to_le_bytes()
        }),
        DType::Bf16 => to(Format::BF16).run::<2>(values, bytes, 0),
        DType::E4m3 => to(Format::E4M3).run::<1>(values, bytes, 0),
        DType::E4m3Inf => to(Format::E4M3_INF).run::<1>(values, bytes, 0),
        DType::E5m2 => to(Format::E5M2).run::<1>(values, bytes, 0),
        // Only what fits 32 bits is known to wrap as a cast does.
        _ if dtype.is_integer()
            && dtype.bits() >= 8
            && (overflow == Overflow::Saturate || fit_words(values)) =>
        {
            encode_integers(dtype, values, bytes, rounding, overflow)
        }
        _ => {
            for (i, value) in values.iter().enumerate() {
                store(
                    dtype,
                    bytes,
                    i,
                    convert(DType::F32, dtype, value.to_bits().into(), rounding, overflow),
                );
            }
        }
    }
}

/// Replaces each value with the whole number that `rounding` makes of it. A zero keeps its sign.
pub fn round_slice(values: &mut [f32], rounding: Rounding) {
    macro_rules! each {
        ($round:expr) => {
            for value in values {
                *value = $round(*value);
            }
        };
    }
    let to_odd = |x: f32| if x == x.trunc() { x } else { 2.0 * (0.5 * x).trunc() + x.signum() };
    simd::dispatch(
        #[inline(always)]
        || match rounding {
            Rounding::NearestEven => each!(f32::round_ties_even),
            Rounding::NearestAway => each!(f32::round),
            Rounding::Floor => each!(f32::floor),
            Rounding::Ceil => each!(f32::ceil),
            Rounding::TowardZero => each!(f32::trunc),
            Rounding::Odd => each!(to_odd),
        },
    );
}

fn fit_words(values: &[f32]) -> bool {
    values.iter().fold(true, |all, value| all & (value.abs() < (1_u32 << 31) as f32))
}

fn encode_integers(
    dtype: DType,
    values: &[f32],
    bytes: &mut [u8],
    rounding: Rounding,
    overflow: Overflow,
) {
    const CHUNK: usize = 128;
    let mut whole = [0.0; CHUNK];
    let chunks = bytes.chunks_mut(dtype.bytes_for(CHUNK as u64) as usize);
    for (values, bytes) in values.chunks(CHUNK).zip(chunks) {
        let whole = &mut whole[..values.len()];
        whole.copy_from_slice(values);
        round_slice(whole, rounding);
        macro_rules! cast {
            ($($name:ident $integer:ty),+) => {
                match (dtype, overflow) {
                    $((DType::$name, Overflow::Saturate) => narrow(whole, bytes, |x| (x as $integer).to_le_bytes()),
                    (DType::$name, _) => narrow(whole, bytes, |x| (x as i32 as $integer).to_le_bytes()),)+
                    _ => unreachable!("{dtype} is no integer of whole bytes"),
                }
            };
        }
        cast!(I8 i8, U8 u8, I16 i16, U16 u16, I32 i32, U32 u32, I64 i64, U64 u64);
    }
}

fn value_of(dtype: DType, bits: u64) -> f32 {
    f32::from_bits(convert(dtype, DType::F32, bits, Rounding::NearestEven, Overflow::Ieee) as u32)
}

/// The value of each code of a type of at most 8 bits.
fn value_table(dtype: DType) -> &'static [f32; 256] {
    static TABLES: [OnceLock<[f32; 256]>; 32] = [const { OnceLock::new() }; 32];
    TABLES[dtype as usize].get_or_init(|| std::array::from_fn(|code| value_of(dtype, code as u64)))
}

fn decode_f16(bytes: &[u8], values: &mut [f32]) {
    match <[f16]>::ref_from_bytes(bytes) {
        Ok(codes) => simd::dispatch(
            #[inline(always)]
            || codes.convert_to_f32_slice(values),
        ),
        Err(_odd_address) => widen(bytes, values, |code| f16::from_le_bytes(code).to_f32()),
    }
}

fn encode_f16(values: &[f32], bytes: &mut [u8]) {
    match <[f16]>::mut_from_bytes(bytes) {
        Ok(codes) => simd::dispatch(
            #[inline(always)]
            || {
                codes.convert_from_f32_slice(values);
                // `half` keeps a NaN's sign and payload, which differ between hosts.
                let nan = f16::from_f32_const(canonical(f32::NAN));
                codes.iter_mut().for_each(|code| *code = if code.is_nan() { nan } else { *code });
            },
        ),
        Err(odd_address) => narrow(values, odd_address.into_src(), |value| {
            f16::from_f32(canonical(value)).to_le_bytes()
        }),
    }
}

#[inline(always)]
fn e5m2_value([code]: [u8; 1]) -> f32 {
    let code = u32::from(code) << 8;
    let magnitude = code & 0x7FFF;
    let bits = match magnitude {
        ..0x400 => (magnitude as f32 / (1 << 24) as f32).to_bits(),
        0x400..0x7C00 => (magnitude << 13) + ((127 - 15) << 23),
        0x7C00 => INFINITY,
        _ => magnitude << 13 | 0x7FC0_0000,
    };
    f32::from_bits(bits | (code & 0x8000) << 16)
}

#[inline(always)]
fn e4m3_value([code]: [u8; 1]) -> f32 {
    let magnitude = i32::from(code & 0x7F);
    let normal = ((magnitude << 20) + ((127 - 7) << 23)) as u32;
    let finite = if magnitude < 8 { (magnitude as f32 / 512.0).to_bits() } else { normal };
    let bits = if magnitude == 0x7F { 0x7FC0_0000 } else { finite };
    f32::from_bits(bits | u32::from(code & 0x80) << 24)
}

#[inline(always)]
fn widen<const N: usize>(bytes: &[u8], values: &mut [f32], value_of: impl Fn([u8; N]) -> f32) {
    simd::dispatch(
        #[inline(always)]
        || {
            for (value, code) in values.iter_mut().zip(bytes.as_chunks().0) {
                *value = value_of(*code);
            }
        },
    );
}

#[inline(always)]
fn narrow<const N: usize>(values: &[f32], bytes: &mut [u8], code_of: impl Fn(f32) -> [u8; N]) {
    simd::dispatch(
        #[inline(always)]
        move || {
            for (code, value) in bytes.as_chunks_mut().0.iter_mut().zip(values) {
                *code = code_of(*value);
            }
        },
    );
}

/// Branch-free rounding of an `f32` to a narrower format. Each mode is a choice of what to add before truncating.
#[derive(Clone, Copy)]
struct Narrower {
    dropped_bits: u32,
    /// The `f32` exponent field of the format's smallest normal value.
    min_field: u32,
    sign_bit: u32,
    nan: u32,
    infinity: u32,
    rounding: Rounding,
    /// The code of a positive and of a negative finite value that is out of range.
    limits: (u32, u32),
}

impl Narrower {
    fn new(format: Format, rounding: Rounding, overflow: Overflow) -> Self {
        let (nan, infinity) = format.specials(overflow);
        let limit = |negative| {
            if overflows_to_infinity(rounding, negative) { infinity } else { format.largest }
        };
        Self {
            dropped_bits: Format::F32.mantissa_bits - format.mantissa_bits,
            min_field: (format.min_exponent + 127) as u32,
            sign_bit: format.sign_bit,
            nan: nan as u32,
            infinity: infinity as u32,
            rounding,
            limits: (limit(false) as u32, limit(true) as u32),
        }
    }

    /// Writes codes of `N` bytes, each with `padding` zero bits below it.
    fn run<const N: usize>(self, values: &[f32], bytes: &mut [u8], padding: u32) {
        let when = |modes: &[Rounding]| if modes.contains(&self.rounding) { u32::MAX } else { 0 };
        let nearest = when(&[Rounding::NearestEven, Rounding::NearestAway]);
        let [even, away, floor, ceil, odd] = [
            Rounding::NearestEven,
            Rounding::NearestAway,
            Rounding::Floor,
            Rounding::Ceil,
            Rounding::Odd,
        ]
        .map(|mode| when(&[mode]));
        narrow::<N>(
            values,
            bytes,
            #[inline(always)]
            move |value| {
                let magnitude = value.to_bits() & MAGNITUDE;
                let negative = (value.to_bits() as i32 >> 31) as u32;
                // Rebias a normal result; for a subnormal one, bare the significand and drop more bits.
                let field = (magnitude >> 23).max(1).min(self.min_field);
                let rebiased = magnitude - ((field - 1) << 23);
                let shift = (self.dropped_bits + self.min_field - field).min(25);
                let rest = (1 << shift) - 1;
                let last = rebiased >> shift & 1;
                let upward = negative & floor | !negative & ceil | last.wrapping_sub(1) & odd;
                let addend = (rest >> 1 & nearest | rest & upward) + (last & even | 1 & away);
                let limit = negative & self.limits.1 | !negative & self.limits.0;
                let code = if magnitude < INFINITY {
                    ((rebiased + addend) >> shift).min(limit)
                } else {
                    self.infinity
                };
                let code = if magnitude > INFINITY {
                    self.nan
                } else {
                    code | (negative & 1) << self.sign_bit
                };
                std::array::from_fn(|byte| (code << padding >> (8 * byte)) as u8)
            },
        );
    }
}
