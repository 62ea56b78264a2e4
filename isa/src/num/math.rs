//! Transcendental functions that give the same bits on every host.
//!
//! `exp` and `ln` are our own, branch-free so that they vectorise, and within 1 ulp. `tanh` is built on
//! `exp`. Take the rest from [`libm`].

pub use libm;

use super::{canonical, simd};

/// The leading bits of ln 2, few enough that its product with any exponent is exact.
const LN2_HIGH: f32 = 45426.0 / 65536.0;
const LN2_LOW: f32 = (std::f64::consts::LN_2 - LN2_HIGH as f64) as f32;

/// e to the power `x`.
#[inline]
pub fn exp(x: f32) -> f32 {
    simd::dispatch(
        #[inline(always)]
        || exp_lane(x),
    )
}

/// The natural logarithm of `x`.
#[inline]
pub fn ln(x: f32) -> f32 {
    simd::dispatch(
        #[inline(always)]
        || ln_lane(x),
    )
}

/// Replaces each value with its hyperbolic tangent, to within two units of the last place.
#[expect(clippy::redundant_closure, reason = "only a closure can be forced inline")]
pub fn tanh_slice(values: &mut [f32]) {
    map_in_place(
        values,
        #[inline(always)]
        |x| tanh_lane(x),
    );
}

#[inline(always)]
fn tanh_lane(x: f32) -> f32 {
    // Taylor's series, where the difference below would cancel. The highest power comes first.
    const SERIES: [f32; 7] = [
        -929_569.0 / 638_512_875.0,
        21_844.0 / 6_081_075.0,
        -1382.0 / 155_925.0,
        62.0 / 2835.0,
        -17.0 / 315.0,
        2.0 / 15.0,
        -1.0 / 3.0,
    ];
    let (size, square) = (x.abs(), x * x);
    let near = size + size * square * SERIES.iter().fold(0.0, |sum, factor| sum * square + factor);
    let far = 1.0 - 2.0 / (exp_lane(2.0 * size) + 1.0);
    if size < 0.55 { near } else { far }.copysign(x)
}

/// Replaces each value with its [`exp`].
#[expect(clippy::redundant_closure, reason = "only a closure can be forced inline")]
pub fn exp_slice(values: &mut [f32]) {
    map_in_place(
        values,
        #[inline(always)]
        |x| exp_lane(x),
    );
}

/// Replaces each value with its [`ln`].
#[expect(clippy::redundant_closure, reason = "only a closure can be forced inline")]
pub fn ln_slice(values: &mut [f32]) {
    map_in_place(
        values,
        #[inline(always)]
        |x| ln_lane(x),
    );
}

#[inline(always)]
fn map_in_place(values: &mut [f32], lane: impl Fn(f32) -> f32) {
    simd::dispatch(
        #[inline(always)]
        || {
            // Each lane is one long chain of dependent steps, so several registers go side by side.
            let (groups, rest) = values.as_chunks_mut::<32>();
            for group in groups {
                for i in 0..8 {
                    let [a, b, c, d] = [group[i], group[i + 8], group[i + 16], group[i + 24]];
                    [group[i], group[i + 8], group[i + 16], group[i + 24]] =
                        [lane(a), lane(b), lane(c), lane(d)];
                }
            }
            for value in rest {
                *value = lane(*value);
            }
        },
    );
}

/// With x = n ln 2 + r, this is 2^n times the Taylor series of e^r.
#[inline(always)]
fn exp_lane(x: f32) -> f32 {
    // Adding this leaves the nearest integer in the low mantissa bits.
    const ROUNDER: f32 = (3 << 22) as f32;
    // Beyond these bounds the result is zero or infinite anyway.
    let x = x.clamp(-105.0, 89.0);
    let shifted = x.mul_add(std::f32::consts::LOG2_E, ROUNDER);
    let n = shifted - ROUNDER;
    let r = n.mul_add(-LN2_LOW, n.mul_add(-LN2_HIGH, x));
    let mut series = 1.0_f32 / 5040.0;
    for coefficient in [1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0] {
        series = series.mul_add(r, coefficient);
    }
    // Two factors, as 2^n itself may be subnormal or infinite.
    let n = shifted.to_bits().wrapping_sub(ROUNDER.to_bits()) as i32;
    let power_of_two = |exponent: i32| f32::from_bits((exponent.wrapping_add(127) as u32) << 23);
    canonical(series * power_of_two(n >> 1) * power_of_two(n - (n >> 1)))
}

/// With x = 2^n (1 + f) and s = f / (2 + f), this is n ln 2 plus the series of 2 atanh s.
#[inline(always)]
fn ln_lane(x: f32) -> f32 {
    let (normal, bias) = if x < f32::MIN_POSITIVE { (x * (1 << 23) as f32, 23) } else { (x, 0) };
    let binades =
        normal.to_bits().wrapping_sub(std::f32::consts::FRAC_1_SQRT_2.to_bits()) as i32 >> 23;
    let f = f32::from_bits(normal.to_bits().wrapping_sub((binades << 23) as u32)) - 1.0;
    let n = (binades - bias) as f32;
    let s = f / (2.0 + f);
    let z = s * s;
    let series = z.mul_add(2.0 / 9.0, 2.0 / 7.0).mul_add(z, 2.0 / 5.0).mul_add(z, 2.0 / 3.0);
    // 2s is written f - f²/2 + s f²/2, so that the rounding of s touches only a small term.
    let half_f = 0.5 * f;
    let small = s.mul_add(series.mul_add(z, half_f * f), n * LN2_LOW);
    let finite = n.mul_add(LN2_HIGH, f - half_f.mul_add(f, -small));
    let special =
        if x == 0.0 { f32::NEG_INFINITY } else { canonical(if x < 0.0 { f32::NAN } else { x }) };
    if x > 0.0 && x < f32::INFINITY { finite } else { special }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tanh_is_within_two_units_of_the_last_place() {
        for x in (0..=f32::INFINITY.to_bits()).step_by(1 << 14).map(f32::from_bits) {
            let exact = f64::from(x).tanh() as f32;
            assert!(tanh_lane(x).to_bits().abs_diff(exact.to_bits()) <= 2, "{x}");
            assert_eq!(tanh_lane(-x).to_bits(), (-tanh_lane(x)).to_bits());
        }
        assert!(tanh_lane(f32::NAN).is_nan());
    }
}
