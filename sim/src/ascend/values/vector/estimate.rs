//! `vrec` and `vrsqrt`: estimates that are good to 8 bits.
//!
//! Huawei's manual says only that they miss an error of 1e-3 in fp16 and 1e-4 in fp32. The ten results
//! in its examples, and those in its table of boundary values, are all what the Arm architecture
//! defines for `FRECPE` and `FRSQRTE`: the function at the middle of the interval that the argument's
//! leading bits name, rounded to 8 bits of fraction.

/// `value`, which is positive and finite, as a fraction in [0.5, 1) and a power of two.
fn split(value: f64) -> (f64, i32) {
    let exponent = (value.to_bits() >> 52) as i32 - 1022;
    (value * power(-exponent), exponent)
}

fn power(exponent: i32) -> f64 {
    f64::from_bits(((1023 + exponent) as u64) << 52)
}

/// The middle of the interval, of `steps` in [0, 1), in which `fraction` lies.
fn middle(fraction: f64, steps: f64) -> f64 {
    ((fraction * steps).floor() + 0.5) / steps
}

fn rounded(estimate: f64) -> f64 {
    (estimate * 256.0).round() / 256.0
}

pub fn reciprocal(value: f64) -> f64 {
    if !value.is_normal() {
        return 1.0 / value;
    }
    let (fraction, exponent) = split(value.abs());
    (rounded(1.0 / middle(fraction, 512.0)) * power(-exponent)).copysign(value)
}

pub fn reciprocal_root(value: f64) -> f64 {
    if !value.is_normal() || value < 0.0 {
        return 1.0 / value.sqrt();
    }
    let (fraction, exponent) = split(value);
    let is_odd = exponent & 1;
    let fraction = middle(fraction, 256.0) * power(-is_odd);
    rounded(1.0 / fraction.sqrt()) * power(-(exponent + is_odd) / 2)
}

#[cfg(test)]
mod tests {
    use tiletime_isa::{DType, num};

    use super::*;

    /// The examples on the pages of `Reciprocal` and `Rsqrt` in asc-devkit, which print fp16 values.
    #[test]
    fn the_estimates_give_the_manuals_examples() {
        let half = |value| num::decode(DType::F16, crate::lanes::constant(DType::F16, value));
        let reciprocals = [
            (-7.152, -0.1396),
            (-7.24, -0.1382),
            (1.771, 0.5645),
            (-1.339, -0.748),
            (4.473, 0.2231),
        ];
        let roots =
            [(0.8335, 1.094), (2.2, 0.676), (2.672, 0.6113), (2.312, 0.6562), (5.36, 0.4316)];
        reciprocals.into_iter().for_each(|(x, y)| assert_eq!(reciprocal(half(x)), half(y)));
        roots.into_iter().for_each(|(x, y)| assert_eq!(reciprocal_root(half(x)), half(y)));
    }

    /// Tables 5 and 7 of the boundary values of vector instructions.
    #[test]
    fn the_estimates_give_the_manuals_boundary_values() {
        assert_eq!(reciprocal(f32::MAX.into()) as f32, 2.938736e-39);
        assert_eq!(reciprocal_root(f32::MAX.into()) as f32, 5.421011e-20);
        assert_eq!([reciprocal(-0.0), reciprocal_root(-0.0)], [f64::NEG_INFINITY; 2]);
        assert!(reciprocal_root(-1.0).is_nan() && reciprocal_root(f64::INFINITY) == 0.0);
    }
}
