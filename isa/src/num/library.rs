//! The functions of the vendor's math library, each computed in `f64` and rounded once.

use std::f64::consts::{FRAC_1_SQRT_2, PI, SQRT_2};

use super::{Overflow, convert, decode, encode, eval, wrap};
use crate::{BinaryOp, DType, Rounding};

named_enum! {
    /// A function of up to three elements, with its name and its meaning in CUDA's libdevice.
    pub enum MathFunction {
        /// The value in another type.
        Convert = "convert",
        /// The bits as another type.
        Bitcast = "bitcast",
        Abs = "abs", Relu = "relu", Saturate = "saturate", Nan = "nan",
        IsNan = "isnan", IsInf = "isinf", Finite = "finite", Signbit = "signbit",
        Ceil = "ceil", Floor = "floor", Trunc = "trunc", Rint = "rint", Round = "round",
        Add = "add", Sub = "sub", Mul = "mul", Div = "div", Fma = "fma", Rcp = "rcp",
        Max = "max", Min = "min", Fdim = "fdim", Fmod = "fmod", Remainder = "remainder",
        Copysign = "copysign", Nextafter = "nextafter",
        Ldexp = "ldexp", Ilogb = "ilogb", Logb = "logb",
        Sqrt = "sqrt", Rsqrt = "rsqrt", Cbrt = "cbrt", Rcbrt = "rcbrt", Pow = "pow",
        Hypot = "hypot", Rhypot = "rhypot", Norm3d = "norm3d", Rnorm3d = "rnorm3d",
        Exp = "exp", Exp2 = "exp2", Exp10 = "exp10", Expm1 = "expm1",
        Log = "log", Log2 = "log2", Log10 = "log10", Log1p = "log1p",
        Sin = "sin", Cos = "cos", Tan = "tan", Sinpi = "sinpi", Cospi = "cospi",
        Asin = "asin", Acos = "acos", Atan = "atan", Atan2 = "atan2",
        Sinh = "sinh", Cosh = "cosh", Tanh = "tanh",
        Asinh = "asinh", Acosh = "acosh", Atanh = "atanh",
        Erf = "erf", Erfc = "erfc", Erfcx = "erfcx", Erfinv = "erfinv", Erfcinv = "erfcinv",
        Normcdf = "normcdf", Normcdfinv = "normcdfinv", Tgamma = "tgamma", Lgamma = "lgamma",
        J0 = "j0", J1 = "j1", Jn = "jn", Y0 = "y0", Y1 = "y1", Yn = "yn",
        BesselI0 = "cyl_bessel_i0", BesselI1 = "cyl_bessel_i1",
        Clz = "clz", Popc = "popc", Ffs = "ffs", Brev = "brev", BytePerm = "byte_perm",
        Mulhi = "mulhi", Mul24 = "mul24", Hadd = "hadd", Rhadd = "rhadd", Sad = "sad",
    }
}

/// The highest order of a Bessel function that is computed, since the time grows with it.
const BESSEL_ORDER: i32 = 1024;

impl MathFunction {
    /// The result, of type `to`, for the bits of arguments of type `from`. The exponent of `ldexp`
    /// and the order of `jn` and `yn` are `i32`s. Arguments that the function lacks are ignored.
    pub fn apply(self, [from, to]: [DType; 2], arguments: [u64; 3], rounding: Rounding) -> u64 {
        let arguments = arguments.map(|bits| wrap(from, bits));
        let overflow = if to.is_float() { Overflow::Ieee } else { Overflow::Saturate };
        match self {
            Self::Convert => convert(from, to, arguments[0], rounding, overflow),
            Self::Bitcast => wrap(to, arguments[0]),
            Self::Signbit => arguments[0] >> (from.bits() - 1) & 1,
            _ if from.is_float() => encode(to, self.of_floats(from, arguments), rounding, overflow),
            _ => wrap(to, self.of_integers(from, arguments)),
        }
    }

    fn of_integers(self, dtype: DType, [a, b, c]: [u64; 3]) -> u64 {
        let (x, y, spare) = (a as i64, b as i64, 64 - dtype.bits());
        let binary = |op| eval::binary(op, dtype, a, b).unwrap_or(0);
        let low24 = |value: u64| wrap(dtype, value << 8) as i64 >> 8;
        let byte = |at: u64| (b << 32 | a & 0xffff_ffff) >> (8 * (c >> (4 * at) & 7)) & 0xff;
        match self {
            Self::Abs => x.unsigned_abs(),
            Self::Max => binary(BinaryOp::Max),
            Self::Min => binary(BinaryOp::Min),
            Self::Mulhi => binary(BinaryOp::MulHi),
            Self::Mul24 => low24(a).wrapping_mul(low24(b)) as u64,
            Self::Hadd => (x.wrapping_add(y) >> 1) as u64,
            Self::Rhadd => (x.wrapping_add(y).wrapping_add(1) >> 1) as u64,
            Self::Sad => x.abs_diff(y).wrapping_add(c),
            Self::Clz => (a << spare).leading_zeros().min(dtype.bits()).into(),
            Self::Popc => (a << spare).count_ones().into(),
            Self::Ffs => u64::from(a != 0) * u64::from(a.trailing_zeros() + 1),
            Self::Brev => (a << spare).reverse_bits(),
            Self::BytePerm => (0..4).map(|at| byte(at) << (8 * at)).sum(),
            _ => 0,
        }
    }

    fn of_floats(self, dtype: DType, bits: [u64; 3]) -> f64 {
        let [x, y, z] = bits.map(|bits| decode(dtype, bits));
        let order = (bits[0] as i32).min(BESSEL_ORDER);
        let norm = || libm::hypot(libm::hypot(x, y), z);
        match self {
            Self::Abs => x.abs(),
            Self::Relu if x < 0.0 => 0.0,
            Self::Relu => x,
            Self::Saturate => libm::fmin(libm::fmax(x, 0.0), 1.0),
            Self::IsNan => x.is_nan().into(),
            Self::IsInf => x.is_infinite().into(),
            Self::Finite => x.is_finite().into(),
            Self::Ceil => x.ceil(),
            Self::Floor => x.floor(),
            Self::Trunc => x.trunc(),
            Self::Rint => x.round_ties_even(),
            Self::Round => x.round(),
            Self::Add => x + y,
            Self::Sub => x - y,
            Self::Mul => x * y,
            Self::Div => x / y,
            Self::Fma => x * y + z,
            Self::Rcp => 1.0 / x,
            Self::Max => libm::fmax(x, y),
            Self::Min => libm::fmin(x, y),
            Self::Fdim => libm::fdim(x, y),
            Self::Fmod => libm::fmod(x, y),
            Self::Remainder => libm::remainder(x, y),
            Self::Copysign => x.copysign(y),
            Self::Nextafter => libm::nextafterf(x as f32, y as f32).into(),
            Self::Ldexp => libm::ldexp(x, bits[1] as i32),
            Self::Ilogb => libm::ilogb(x).into(),
            Self::Logb if x.is_normal() => libm::ilogb(x).into(),
            Self::Logb => libm::log2(x.abs()),
            Self::Sqrt => x.sqrt(),
            Self::Rsqrt => 1.0 / x.sqrt(),
            Self::Cbrt => libm::cbrt(x),
            Self::Rcbrt => 1.0 / libm::cbrt(x),
            Self::Pow => libm::pow(x, y),
            Self::Hypot => libm::hypot(x, y),
            Self::Rhypot => 1.0 / libm::hypot(x, y),
            Self::Norm3d => norm(),
            Self::Rnorm3d => 1.0 / norm(),
            Self::Exp => libm::exp(x),
            Self::Exp2 => libm::exp2(x),
            Self::Exp10 => libm::exp10(x),
            Self::Expm1 => libm::expm1(x),
            Self::Log => libm::log(x),
            Self::Log2 => libm::log2(x),
            Self::Log10 => libm::log10(x),
            Self::Log1p => libm::log1p(x),
            Self::Sin => libm::sin(x),
            Self::Cos => libm::cos(x),
            Self::Tan => libm::tan(x),
            Self::Sinpi => sin_pi(x),
            Self::Cospi => sin_pi(0.5 - libm::remainder(x, 2.0).abs()),
            Self::Asin => libm::asin(x),
            Self::Acos => libm::acos(x),
            Self::Atan => libm::atan(x),
            Self::Atan2 => libm::atan2(x, y),
            Self::Sinh => libm::sinh(x),
            Self::Cosh => libm::cosh(x),
            Self::Tanh => libm::tanh(x),
            Self::Asinh => libm::asinh(x),
            Self::Acosh => libm::acosh(x),
            Self::Atanh => libm::atanh(x),
            Self::Erf => libm::erf(x),
            Self::Erfc => libm::erfc(x),
            // Beyond this, `erfc` leaves the range of `f64`, and two terms of the series suffice.
            Self::Erfcx if x > 25.0 => (1.0 - (0.5 - 0.75 / (x * x)) / (x * x)) / (x * PI.sqrt()),
            Self::Erfcx => libm::exp(x * x) * libm::erfc(x),
            Self::Erfinv if x.abs() < 1e-5 => x * PI.sqrt() / 2.0,
            Self::Erfinv => inverse_erfc(1.0 - x.abs()).copysign(x),
            Self::Erfcinv => inverse_erfc(x),
            Self::Normcdf => libm::erfc(-x * FRAC_1_SQRT_2) / 2.0,
            Self::Normcdfinv => -SQRT_2 * inverse_erfc(2.0 * x),
            Self::Tgamma => libm::tgamma(x),
            Self::Lgamma => libm::lgamma(x),
            Self::J0 => libm::j0(x),
            Self::J1 => libm::j1(x),
            Self::Y0 => libm::y0(x),
            Self::Y1 => libm::y1(x),
            Self::Jn if order >= 0 => libm::jn(order, y),
            Self::Yn if order >= 0 => libm::yn(order, y),
            Self::BesselI0 => bessel_i(0.0, x),
            Self::BesselI1 => bessel_i(1.0, x) * x / 2.0,
            _ => f64::NAN,
        }
    }
}

fn sin_pi(x: f64) -> f64 {
    let turn = libm::remainder(x, 2.0);
    libm::sin(PI * turn.abs().min(1.0 - turn.abs())).copysign(turn)
}

/// By bisection.
fn inverse_erfc(y: f64) -> f64 {
    match y {
        _ if y > 1.0 => -inverse_erfc(2.0 - y),
        0.0 => f64::INFINITY,
        1.0 => 0.0,
        _ if y > 0.0 => (-60..4).rev().fold(0.0, |below, bit| {
            let tried = below + libm::ldexp(1.0, bit);
            if libm::erfc(tried) >= y { tried } else { below }
        }),
        _ => f64::NAN,
    }
}

/// The power series of a modified Bessel function of order 0 or 1, without its leading power. Its
/// terms suffice for every result that an `f32` holds.
fn bessel_i(order: f64, x: f64) -> f64 {
    let terms = (1..=128).rev().map(f64::from);
    terms.fold(1.0, |rest, k| 1.0 + rest * x * x / (4.0 * k * (k + order)))
}
