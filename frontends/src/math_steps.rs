//! What a call of the vendor's math library costs.

/// The vector instructions on the shortest path through each function of Triton-Ascend's
/// `libdevice.220.bc`, where there are several. Conversions are under their own names.
#[rustfmt::skip]
const STEPS: &[(&str, u32)] = &[
    ("acos", 28), ("acosh", 8), ("asin", 26), ("asinh", 14), ("atan", 22), ("atan2", 32),
    ("atanh", 6), ("brev", 27), ("byte_perm", 51), ("cbrt", 8), ("ceil", 4), ("clz", 10),
    ("copysign", 4), ("cos", 23), ("cosh", 6), ("cospi", 26), ("cyl_bessel_i0", 3),
    ("cyl_bessel_i1", 3), ("erf", 27), ("erfc", 34), ("erfcinv", 24), ("erfcx", 39), ("erfinv", 16),
    ("exp10", 2), ("exp2", 2), ("expm1", 2), ("fdim", 8), ("ffs", 26), ("finite", 3),
    ("float2uint", 20), ("float2ull", 28), ("floor", 4), ("fma", 2), ("fmax", 37), ("fmin", 37),
    ("fmod", 15), ("hadd", 7), ("hypot", 11), ("ilogb", 28), ("isinf", 6), ("isnan", 3), ("j0", 31),
    ("j1", 31), ("jn", 9), ("ldexp", 4), ("lgamma", 83), ("log10", 2), ("log1p", 2), ("log2", 2),
    ("logb", 19), ("mul24", 5), ("mulhi", 19), ("nextafter", 26), ("norm3d", 6), ("normcdf", 29),
    ("normcdfinv", 18), ("popc", 19), ("pow", 20), ("rcbrt", 7), ("rcp", 2), ("remainder", 29),
    ("rhadd", 8), ("rhypot", 13), ("rint", 4), ("rnorm3d", 8), ("round", 5), ("rsqrt", 3),
    ("sad", 6), ("saturate", 2), ("sin", 29), ("sinh", 5), ("sinpi", 27), ("tan", 23), ("tanh", 7),
    ("tgamma", 32), ("trunc", 4), ("uint2float", 5), ("ull2float", 6), ("y0", 38), ("y1", 29),
    ("yn", 184),
];
/// The vector instructions that a function stands for, if there are several.
pub(crate) fn math_steps(name: &str) -> Option<u32> {
    STEPS.iter().find(|row| row.0 == name).map(|row| row.1)
}
