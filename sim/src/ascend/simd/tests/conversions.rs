use half::{bf16, f16};

use super::{Given, register, values};

#[test]
fn narrowing_fills_one_slot_of_each_enabled_lane() {
    let value = |at: usize| (at as f32 - 20.0) * 1.37;
    let given = Given { a: register(value), ..Given::noise() };
    for part in 0..2 {
        let operation = format!("vcvt.f16.nearest_even.p{part}.f32 a, mask=k");
        let got = given.apply(&format!("s = {operation}; r = {operation}, merge=true"));
        let expected = |old: &[u16]| {
            let written = |at: usize| at % 2 == part && given.k[at / 2 * 4];
            register(
                |at| if written(at) { f16::from_f32(value(at / 2)).to_bits() } else { old[at] },
            )
        };
        assert_eq!(got.s, expected(&[0; 128]));
        assert_eq!(got.r, expected(&values(&given.c)));
    }
}

#[test]
fn widening_reads_one_slot_under_the_source_lanes_mask() {
    let value = |at: usize| bf16::from_f32(at as f32 - 50.5);
    let given = Given { a: register(|at| value(at).to_bits()), ..Given::noise() };
    for part in 0..2 {
        let got = given.apply(&format!("r = vcvt.f32.nearest_even.p{part}.bf16 a, mask=k")).r;
        let source = |at: usize| 2 * at + part;
        assert_eq!(
            got,
            register(|at| if given.k[2 * source(at)] { value(source(at)).to_f32() } else { 0.0 })
        );
    }
    for part in 0..4 {
        let got = given.apply(&format!("r = vcvt.i32.nearest_even.p{part}.i8 b")).r;
        assert_eq!(got, register(|at| i32::from(given.b[4 * at + part] as i8)));
    }
}

#[test]
fn each_rounding_mode_has_its_own_integers() {
    let value = |at: usize| (at as f32 - 32.0) / 4.0;
    let given = Given { a: register(value), ..Given::noise() };
    let modes = [
        ("nearest_even", f32::round_ties_even as fn(f32) -> f32),
        ("nearest_away", f32::round),
        ("floor", f32::floor),
        ("ceil", f32::ceil),
        ("toward_zero", f32::trunc),
    ];
    for (mode, round) in modes {
        given.check_lanewise(
            &format!("vcvt.i32.{mode}.sat.p0.f32 a"),
            4,
            &register(|at| round(value(at)) as i32),
        );
        given.check_lanewise(&format!("vround.{mode}.f32 a"), 4, &register(|at| round(value(at))));
    }
}

#[test]
fn single_values_round_and_saturate() {
    let float = |value: f32| u64::from(value.to_bits());
    let cases = [
        ("f16.nearest_even.p0.f32", float(1e6), 0x7C00),
        ("f16.nearest_even.sat.p0.f32", float(1e6), 0x7BFF),
        ("f16.odd.p0.f32", float(2048.5), 0x6801),
        ("e4m3.nearest_even.sat.p2.f32", float(-1e6), 0xFE << 16),
        ("e4m3.nearest_even.p0.f32", float(1e6), 0x7F),
        ("e5m2.nearest_even.sat.p0.f32", float(f32::NAN), 0),
        ("f32.nearest_even.p0.e4m3", 0x7E, float(448.0)),
        ("f32.nearest_even.sat.p0.f16", 0x7C00, float(f32::INFINITY)),
        ("bf16.nearest_even.p0.f16", 0x3C00, 0x3F80),
        ("u8.nearest_even.sat.p1.i32", 300, 0xFF00),
        ("u8.nearest_even.p1.i32", 300, 44 << 8),
        ("u32.nearest_even.p0.i16", 0xFFFF, 0),
        ("f32.nearest_even.p0.i32", (1 << 24) + 3, float(16_777_220.0)),
        ("f32.floor.p0.i32", (1 << 24) + 3, float(16_777_218.0)),
        ("i64.floor.sat.p1.f32", float(-2.5) << 32, -3_i64 as u64),
        ("i32.nearest_even.sat.p1.i64", 1 << 40, 0x7FFF_FFFF << 32),
    ];
    for (conversion, source, expected) in cases {
        let given = Given { a: register(|_| source), ..Given::noise() };
        assert_eq!(
            given.apply(&format!("r = vcvt.{conversion} a")).r,
            register(|_| expected),
            "{conversion}"
        );
    }
}

#[test]
fn a_byte_of_fp4_goes_with_two_lanes() {
    const E2M1: [f32; 8] = [0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0];
    let given = Given::noise();
    for part in 0..4 {
        let got = given.apply(&format!(
            "r = vcvt.bf16.nearest_even.p{part}.e2m1 a; s = vcvt.e2m1.nearest_even.p{part}.bf16 r"
        ));
        let code = |at: usize| usize::from(given.a[at / 2 * 4 + part] >> (at % 2 * 4) & 15);
        let value = |at| if code(at) < 8 { E2M1[code(at)] } else { -E2M1[code(at) - 8] };
        assert_eq!(got.r, register(|at| bf16::from_f32(value(at)).to_bits()));
        assert_eq!(got.s, register(|at| if at % 4 == part { given.a[at] } else { 0 }));
    }
}
