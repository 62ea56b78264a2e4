//! The time of the 910B's vector unit and scalar cache. `tests/files/ascend910b/` has its values
//! and faults.

use tiletime::{Chip, Kernel, Options};

/// The cycles from the first statement of `body` to the end of its work, beyond those of no work.
fn cycles(body: &str) -> f64 {
    let chip = Chip::load("ascend910b2").unwrap();
    let run = |body: &str| {
        let text =
            format!("tile 1; tensor x: i32[64]; buffer ub: u8[196608] in UB; vector {{ {body} }}");
        let kernel = Kernel::from_tile(&text, "timed.tile").unwrap();
        let mut launch = kernel.launch();
        launch.randomize_missing().unwrap();
        launch.run(&chip, &Options::default()).unwrap().cycles.unwrap() as f64
    };
    run(body) - run("")
}

#[track_caller]
fn assert_near(body: &str, wanted: f64) {
    let found = cycles(body);
    assert!((found / wanted - 1.0).abs() <= 0.1, "{found} cycles, not {wanted}, for {body}");
}

/// The measurements of CANN asc-devkit's example on bank conflicts: fp32 `vadd`, 64 repeats.
#[test]
fn bank_conflicts_cost_what_the_vendor_measured() {
    for (a, b, dst, strides, measured) in [
        (0, 0x10100, 0x20000, "", 86.0),
        (0, 0x10100, 0x4000, "", 86.0),
        (0, 0x10100, 0x10100, "", 86.0),
        (0, 0x4000, 0x10000, "", 150.0),
        (0, 0x10000, 0x14100, "", 150.0),
        (0, 0x10100, 0x4020, "", 135.0),
        (0, 0x10100, 0x10100, ", a_block=0, a_repeat=1", 129.0),
        (0, 0x10100, 0x10100, ", a_block=0, a_repeat=8", 86.0),
    ] {
        assert_near(
            &format!("vec_binary vadd, f32, ub[{dst}], ub[{a}], ub[{b}], repeats=64{strides}"),
            measured,
        );
    }
}

/// The architecture guide: a block stride of 16 costs 8 cycles a repeat, and one of 8 costs 4.
#[test]
fn strided_blocks_meet_in_a_group() {
    for (stride, each) in [(16, 8.0), (8, 4.0), (3, 1.0)] {
        for side in ["src", "dst"] {
            let copy = format!(
                "vec_unary vcopy, f32, ub[0x10000], ub, repeats=200, {side}_block={stride}, {side}_repeat=1"
            );
            assert_near(&copy, 24.0 + 200.0 * each);
        }
    }
}

#[test]
fn independent_instructions_overlap_their_fixed_costs() {
    let exps = |between: &str| {
        let exp = |at| format!("vec_unary vexp, f32, ub[{at}], ub[{at}], count=256; {between}");
        (0..20).map(|index| exp(1024 * index)).collect::<Vec<_>>().join("\n")
    };
    assert_near(&exps(""), 31.0 + 20.0 * 8.0);
    assert_near(&exps("barrier V"), 20.0 * (31.0 + 8.0));
}

#[test]
fn a_partial_last_repeat_delays_two_sources_only() {
    let extra = |instr: &str| {
        cycles(&format!("{instr}, count=200")) - cycles(&format!("{instr}, count=256"))
    };
    assert_eq!(extra("vec_binary vmul, f32, ub, ub, ub[0x10100]"), 16.0);
    assert_eq!(extra("vec_unary vabs, f32, ub, ub"), 0.0);
}

#[test]
fn a_cleaned_line_misses_again_and_a_write_back_takes_time() {
    let scalar = Chip::load("ascend910b2").unwrap().scalar;
    let twice = |between: &str| format!("print load(x[0]); {between}; print load(x[1])");
    assert_near(&twice("dcci line=x[16]"), scalar.miss + 2.0 * scalar.access);
    assert_near(&twice("dcci line=x[15]"), 2.0 * scalar.miss);
    assert_near(&twice("dcci all=true"), 2.0 * scalar.miss);
    assert_near(
        "store x[0], 1; dcci all=true; print load(x[16])",
        scalar.miss + 2.0 * scalar.access,
    );
    assert_near("store x[0], 1; dcci all=true; dsb; print load(x[16])", 2.0 * scalar.miss);
}
