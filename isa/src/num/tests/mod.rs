//! Every code of every narrow format, against tables built here and against ml_dtypes.

mod definitions;
mod ml_dtypes;

use super::simd::{self, Level};
use super::*;
use crate::DType::{self, *};
use crate::{Named, Rounding};

/// Bit patterns spread over all of `f32`, with the special values.
fn sample(count: u32) -> Vec<f32> {
    let special = [
        0.0,
        -0.0,
        1.0,
        0.5,
        2.5,
        f32::MAX,
        f32::MIN_POSITIVE,
        f32::INFINITY,
        f32::NEG_INFINITY,
        -f32::NAN,
    ];
    special
        .into_iter()
        .chain((0..count).map(|i| f32::from_bits(i.wrapping_mul(0x9E37_79B1))))
        .collect()
}

/// Checks that `encode_slice` gives `codes` at every SIMD level.
fn assert_slice_encodes(
    dtype: DType,
    values: &[f32],
    codes: &[u64],
    rounding: Rounding,
    overflow: Overflow,
) {
    for level in Level::available() {
        let mut bytes = vec![0xA5; dtype.bytes_for(values.len() as u64) as usize];
        simd::with_level(level, || encode_slice(dtype, values, &mut bytes, rounding, overflow));
        for (i, (value, code)) in values.iter().zip(codes).enumerate() {
            assert_eq!(
                load(dtype, &bytes, i),
                *code,
                "{value:e} to {dtype}, {rounding}, {overflow}, {level:?}"
            );
        }
    }
}

#[test]
fn slices_of_every_type_match_the_scalar_routines() {
    let values = sample(1001);
    for &dtype in DType::ALL {
        for (&rounding, &overflow) in
            Rounding::ALL.iter().flat_map(|r| Overflow::ALL.iter().map(move |o| (r, o)))
        {
            let codes: Vec<_> = values
                .iter()
                .map(|&value| encode(dtype, value.into(), rounding, overflow))
                .collect();
            assert_slice_encodes(dtype, &values, &codes, rounding, overflow);
        }
        let bytes: Vec<_> = sample(2100).iter().flat_map(|value| value.to_le_bytes()).collect();
        let mut decoded = vec![0.0; 1001];
        decode_slice(dtype, &bytes, &mut decoded);
        for (i, value) in decoded.into_iter().enumerate() {
            let expected =
                convert(dtype, F32, load(dtype, &bytes, i), Rounding::NearestEven, Overflow::Ieee);
            assert_eq!(u64::from(canonical(value).to_bits()), expected, "{dtype}");
        }
    }
}

#[test]
fn slices_of_small_values_wrap_into_integers_as_the_scalar_routine_does() {
    let halves = (-600..600).map(|half| half as f32 / 2.0);
    let values: Vec<f32> =
        sample(4000).into_iter().filter(|x| x.abs() < 2e9).chain(halves).collect();
    for &dtype in DType::ALL.iter().filter(|dtype| dtype.is_integer()) {
        for &rounding in Rounding::ALL {
            let code = |&value: &f32| encode(dtype, value.into(), rounding, Overflow::Ieee);
            let codes: Vec<_> = values.iter().map(code).collect();
            assert_slice_encodes(dtype, &values, &codes, rounding, Overflow::Ieee);
        }
    }
}

#[test]
fn wide_conversions_match_the_hosts() {
    let nearest = |from, to, bits| convert(from, to, bits, Rounding::NearestEven, Overflow::Ieee);
    for i in 0..20_000_u64 {
        let bits = i.wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let integer = bits as i64 >> (i % 64);
        assert_eq!(nearest(I64, F32, integer as u64), (integer as f32).to_bits().into());
        assert_eq!(nearest(U64, F64, bits), (bits as f64).to_bits());
        assert_eq!(nearest(I64, I16, integer as u64), integer as i16 as u64);
        // Exponents around the whole range of f32.
        let float = f64::from_bits(bits & 0x800F_FFFF_FFFF_FFFF | (860 + i % 300) << 52);
        assert_eq!(nearest(F64, F32, float.to_bits()), (float as f32).to_bits().into());
        assert_eq!(
            encode(I32, float, Rounding::Floor, Overflow::Saturate),
            float.floor() as i32 as u64
        );
        assert_eq!(encode(U64, float, Rounding::Ceil, Overflow::Saturate), float.ceil() as u64);
        assert_eq!(
            encode(I64, float, Rounding::NearestAway, Overflow::Saturate),
            float.round() as i64 as u64
        );
    }
}

#[test]
fn integers_wrap_or_saturate() {
    for (dtype, value, wrapped, saturated) in [
        (I4, 9.0, -7, 7),
        (I8, -129.0, 127, -128),
        (U8, -1.0, 255, 0),
        (I32, 1e300, 0, i32::MAX.into()),
        (I16, f64::NEG_INFINITY, -32768, -32768),
        (U16, f64::NAN, 0, 0),
        (Bool, 0.25, 1, 1),
    ] {
        let results = [Overflow::Ieee, Overflow::Saturate]
            .map(|mode| encode(dtype, value, Rounding::NearestEven, mode) as i64);
        assert_eq!(results, [wrapped, saturated], "{value} to {dtype}");
    }
}

#[test]
fn a_nibble_store_keeps_its_neighbour() {
    let mut bytes = [0x21, 0x43];
    store(I4, &mut bytes, 1, -2_i64 as u64);
    store(E2m1, &mut bytes, 2, 0xF);
    assert_eq!(bytes, [0xE1, 0x4F]);
    assert_eq!([load(I4, &bytes, 1) as i64, load(E2m1, &bytes, 2) as i64], [-2, 15]);
}

/// The largest error of `function`, in units of the last place, over `inputs`.
fn worst_error(
    inputs: &[f32],
    function: fn(f32) -> f32,
    slice: fn(&mut [f32]),
    exact: fn(f64) -> f64,
) -> f64 {
    let results: Vec<_> = inputs.iter().map(|&x| function(x)).collect();
    for level in Level::available() {
        let mut values = inputs.to_vec();
        simd::with_level(level, || slice(&mut values));
        assert!(values.iter().zip(&results).all(|(a, b)| a.to_bits() == b.to_bits()), "{level:?}");
    }
    inputs.iter().zip(results).fold(0.0, |worst: f64, (&x, result)| {
        let exact = exact(x.into());
        let rounded = canonical(exact as f32);
        if !rounded.is_finite() || !result.is_finite() {
            assert_eq!(result.to_bits(), rounded.to_bits(), "at {x:e}");
            return worst;
        }
        let ulp = libm::ldexp(1.0, libm::ilogb(exact).max(-126) - 23);
        worst.max((f64::from(result) - exact).abs() / ulp)
    })
}

#[test]
fn exp_and_ln_are_within_one_ulp() {
    let mut inputs = sample(50_000);
    inputs.extend((-53_000..45_000).map(|i| i as f32 / 499.0));
    inputs.extend((0..20_000).map(|i| 0.5 + i as f32 / 13_001.0));
    assert!(worst_error(&inputs, math::exp, math::exp_slice, libm::exp) < 1.0);
    assert!(worst_error(&inputs, math::ln, math::ln_slice, libm::log) < 1.0);
}
