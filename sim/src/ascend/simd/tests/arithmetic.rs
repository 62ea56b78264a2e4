use half::{bf16, f16};
use tiletime_isa::num::simd::{Level, with_level};

use super::{Given, register, values};

/// A value with eight significant bits, within (-16, 16).
fn tame(byte: u8, at: usize) -> f64 {
    f64::from(byte as i8) / f64::from(8 << (at % 3))
}

/// A float type's name and width, and a register of it.
type Format = (&'static str, usize, fn(&dyn Fn(usize) -> f64) -> Vec<u8>);
const F32: Format = ("f32", 4, |lane| register(|at| lane(at) as f32));
const F16: Format = ("f16", 2, |lane| register(|at| f16::from_f64(lane(at)).to_bits()));
const BF16: Format = ("bf16", 2, |lane| register(|at| bf16::from_f64(lane(at)).to_bits()));

#[test]
fn float_arithmetic_rounds_once() {
    type Case = (&'static str, &'static str, fn(f64, f64, f64) -> f64);
    let everywhere: [Case; 12] = [
        ("vadd", "a, b", |a, b, _| a + b),
        ("vadd", "a, 0.375", |a, _, _| a + 0.375),
        ("vsub", "a, b", |a, b, _| a - b),
        ("vmul", "a, b", |a, b, _| a * b),
        ("vmax", "a, b", |a, b, _| a.max(b)),
        ("vmin", "a, b", |a, b, _| a.min(b)),
        ("vabsdif", "a, b", |a, b, _| (a - b).abs()),
        ("vfma", "a, b, c", |a, b, c| a * b + c),
        ("vfma", "a, 3.0, c", |a, _, c| a * 3.0 + c),
        ("vabs", "a", |a, _, _| a.abs()),
        ("vneg", "a", |a, _, _| -a),
        ("vrelu", "a", |a, _, _| a.max(0.0)),
    ];
    let not_bf16: [Case; 3] = [
        ("vdiv", "a, 3.0", |a, _, _| a / 3.0),
        ("vprelu", "a, b", |a, b, _| if a > 0.0 { a } else { a * b }),
        ("vround.floor", "a", |a, _, _| a.floor()),
    ];
    let noise = Given::noise();
    let [a, b, c] =
        [&noise.a, &noise.b, &noise.c].map(|bytes| move |at: usize| tame(bytes[at], at));
    for (name, width, encode) in [F32, F16, BF16] {
        let given = Given { a: encode(&a), b: encode(&b), c: encode(&c), ..noise.clone() };
        for (op, args, lane) in everywhere.iter().chain(not_bf16.iter().filter(|_| name != "bf16"))
        {
            let expected = encode(&|at| lane(a(at), b(at), c(at)));
            given.check_lanewise(&format!("{op}.{name} {args}"), width, &expected);
        }
    }
}

#[test]
fn a_multiply_add_is_fused() {
    let case = |(name, _, encode): Format, [a, b, c]: [f64; 3], expected: f64| {
        let given =
            Given { a: encode(&|_| a), b: encode(&|_| b), c: encode(&|_| c), ..Given::noise() };
        assert_eq!(given.apply(&format!("r = vfma.{name} a, b, c")).r, encode(&|_| expected));
    };
    let tiny = 0.5_f64.powi(13);
    case(F32, [1.0 + tiny, 1.0 - tiny, -1.0], -tiny * tiny);
    // 2049 is a tie in f16, which an addend below f32's precision must break.
    case(F16, [3.0, 683.0, 0.5_f64.powi(24)], 2050.0);
}

#[test]
fn special_functions_are_within_an_ulp() {
    type Case = (&'static str, &'static str, fn(f64) -> f64);
    let cases: [Case; 4] = [
        ("vexp", "a", f64::exp),
        ("vln", "a", f64::ln),
        ("vsqrt", "a", f64::sqrt),
        ("vexpdif", "a, 2.0", |a| (a - 2.0).exp()),
    ];
    let argument = |at: usize| (at + 1) as f64 / 16.0;
    for ((name, width, encode), cases) in [(F32, &cases[..]), (F16, &cases[..3])] {
        let given = Given { a: encode(&argument), ..Given::noise() };
        let codes = |bytes: &[u8]| -> Vec<i64> {
            let code =
                |lane: &[u8]| lane.iter().rev().fold(0, |code, &byte| code << 8 | i64::from(byte));
            bytes.chunks(width).map(code).collect()
        };
        for (op, args, exact) in cases {
            let got = codes(&given.apply(&format!("r = {op}.{name} {args}")).r);
            let expected = codes(&encode(&|at| exact(argument(at))));
            assert!(got.iter().zip(expected).all(|(got, it)| (got - it).abs() <= 1), "{op}.{name}");
        }
    }
}

#[test]
fn zeros_subnormals_and_nans_follow_the_chip_on_every_host() {
    const NAN: f32 = f32::from_bits(0x7FC0_0000);
    let (odd_nan, subnormal) = (f32::from_bits(0xFF80_0001), 1e-40);
    let cases = [
        ("vadd.f32 a, b", subnormal, subnormal, 2.0 * subnormal),
        ("vadd.f32 a, b", f32::INFINITY, f32::NEG_INFINITY, NAN),
        ("vmul.f32 a, b", odd_nan, 1.0, NAN),
        ("vmax.f32 a, b", odd_nan, 1.0, NAN),
        ("vmin.f32 a, b", 1.0, odd_nan, NAN),
        ("vmax.f32 a, b", -0.0, 0.0, 0.0),
        ("vmin.f32 a, b", 0.0, -0.0, -0.0),
        ("vdiv.f32 a, b", 1.0, -subnormal, f32::NEG_INFINITY),
        ("vdiv.f32 a, b", -1e-30, 1e10, -0.0),
        ("vexp.f32 a", -90.0, 0.0, 0.0),
        ("vexpdif.f32 a, b", f32::NEG_INFINITY, 1.0, 0.0),
        ("vln.f32 a", subnormal, 0.0, f32::NEG_INFINITY),
        ("vsqrt.f32 a", subnormal, 0.0, 0.0),
        ("vsqrt.f32 a", -1.0, 0.0, NAN),
    ];
    for level in Level::available() {
        for (operation, a, b, expected) in cases {
            let given = Given { a: register(|_| a), b: register(|_| b), ..Given::noise() };
            let got = with_level(level, || given.apply(&format!("r = {operation}")));
            assert_eq!(got.r, register(|_| expected), "{operation} of {a}, {b}");
        }
    }
}

macro_rules! integer_tests {
    ($($test:ident: $lane:ident),+) => {$(
        #[test]
        fn $test() {
            type Case = (&'static str, fn(i128, i128, i128) -> i128);
            let (name, bits) = (stringify!($lane), i128::from(<$lane>::BITS));
            let signed = <$lane>::MIN != 0;
            let cases: [Case; 14] = [
                ("vadd.T a, b", |a, b, _| a + b),
                ("vsub.T a, 5", |a, _, _| a - 5),
                ("vmul.T a, b", |a, b, _| a.wrapping_mul(b)),
                ("vfma.T a, b, c", |a, b, c| a.wrapping_mul(b).wrapping_add(c)),
                ("vmax.T a, b", |a, b, _| a.max(b)),
                ("vmin.T a, b", |a, b, _| a.min(b)),
                ("vabsdif.T a, b", |a, b, _| (a - b).abs()),
                ("vand.T a, b", |a, b, _| a & b),
                ("vor.T a, b", |a, b, _| a | b),
                ("vxor.T a, b", |a, b, _| a ^ b),
                ("vnot.T a", |a, _, _| !a),
                ("vabs.T a", |a, _, _| a.abs()),
                ("vneg.T a", |a, _, _| -a),
                ("vrelu.T a", |a, _, _| a.max(0)),
            ];
            let check = |given: &Given, (operation, lane): Case| {
                let [a, b, c] = [&given.a, &given.b, &given.c].map(|it| values::<$lane>(it));
                let expected = register(|at| lane(a[at].into(), b[at].into(), c[at].into()) as $lane);
                given.check_lanewise(&operation.replace('T', name), size_of::<$lane>(), &expected);
            };
            let given = Given::noise();
            cases[..if signed { 14 } else { 11 }].iter().for_each(|&case| check(&given, case));
            if bits > 8 {
                check(&given, ("vdiv.T a, 7", |a, _, _| a / 7));
                check(&given, ("vdiv.T a, 0", |_, _, _| -1));
            }
            let counts = Given { b: register(|at| (3 * at as i128 % (bits + 5)) as $lane), ..given };
            check(&counts, ("vshl.T a, b", |a, b, _| a << b));
            check(&counts, ("vshr.T a, b", |a, b, _| a >> b));
        }
    )+};
}
integer_tests!(i8_lanes: i8, u8_lanes: u8, i16_lanes: i16, u16_lanes: u16);
integer_tests!(i32_lanes: i32, u32_lanes: u32, i64_lanes: i64, u64_lanes: u64);

#[test]
fn comparisons_set_the_first_bit_of_enabled_lanes() {
    type Relation = (&'static str, fn(&f64, &f64) -> bool);
    let relations: [Relation; 6] = [
        ("eq", f64::eq),
        ("ne", f64::ne),
        ("lt", f64::lt),
        ("le", f64::le),
        ("gt", f64::gt),
        ("ge", f64::ge),
    ];
    let i8: Format = ("i8", 1, |lane| register(|at| lane(at) as i8));
    for (name, width, encode) in [F32, F16, BF16, i8] {
        let a = |at: usize| {
            if at.is_multiple_of(7) && width > 1 { f64::NAN } else { (at % 3) as f64 - 1.0 }
        };
        let b = |at: usize| (at % 4) as f64 - 2.0;
        let given = Given { a: encode(&a), b: encode(&b), ..Given::noise() };
        for (relation, holds) in relations {
            let got = given.apply(&format!(
                "p = vcmp.{relation}.{name} a, b, mask=k; q = vcmp.{relation}.{name} a, 0"
            ));
            for (bit, lane) in (0..256).map(|bit| (bit, bit / width)) {
                let first = bit % width == 0;
                assert_eq!(
                    got.p[bit],
                    first && given.k[bit] && holds(&a(lane), &b(lane)),
                    "{relation}.{name}"
                );
                assert_eq!(got.q[bit], first && holds(&a(lane), &0.0), "{relation}.{name}");
            }
        }
    }
}

#[test]
fn carries_chain_and_products_widen() {
    let mut given = Given::noise();
    given.b[..64].copy_from_slice(&given.a[..64]);
    let [a, b] = [&given.a, &given.b].map(|it| values::<u32>(it));
    for (operation, sign, carries) in [
        ("vaddc.u32 a, b", 1, false),
        ("vaddcs.u32 a, b, j", 1, true),
        ("vsubc.u32 a, b", -1, false),
        ("vsubcs.u32 a, b, j", -1, true),
    ] {
        let got = given.apply(&format!("p, r = {operation}, mask=k"));
        for at in 0..64 {
            let incoming = carries && given.j[4 * at] == (sign == 1);
            let exact = i64::from(a[at]) + sign * (i64::from(b[at]) + i64::from(incoming));
            let carry = if sign == 1 { exact >> 32 == 1 } else { exact >= 0 };
            let expected = if given.k[4 * at] { (exact as u32, carry) } else { (0, false) };
            assert_eq!((values::<u32>(&got.r)[at], got.p[4 * at]), expected, "{operation}");
        }
    }
    for (name, extend) in
        [("u32", i64::from as fn(u32) -> i64), ("i32", |lane| i64::from(lane as i32))]
    {
        let got = given.apply(&format!("r, s = vmull.{name} a, b"));
        let product = |at: usize| i128::from(extend(a[at])) * i128::from(extend(b[at]));
        assert_eq!(got.r, register(|at| product(at) as u32));
        assert_eq!(got.s, register(|at| (product(at) >> 32) as u32));
    }
}
