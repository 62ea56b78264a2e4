//! The pipeline against whole-function fits (pto-isa's cost model) and against measurements on a
//! 950PR (triton-ascend's microbenchmarks).

use tiletime_isa::DType;

use super::{Circumstances, Pipeline, Step};
use crate::Chip;

/// An operation's name, the registers that it writes and those that it reads.
type Line = (&'static str, &'static [usize], &'static [usize]);

fn cycles_of(dtype: DType, stride: i64, body: &[Line], turns: u32) -> f64 {
    let simd = Chip::load("ascend950pr").unwrap().simd.unwrap();
    let mut pipeline = Pipeline::new(&simd, 32, 0);
    for turn in 0..turns {
        for (at, &(name, writes, reads)) in body.iter().enumerate() {
            let circumstances = Circumstances { stride, ..Circumstances::default() };
            let task = simd.task(name.parse().unwrap(), dtype, circumstances);
            pipeline.push(Step { task, reads, writes, new_turn: turn > 0 && at == 0 });
        }
    }
    pipeline.finish().interval.cycles()
}

fn cycles(body: &[Line], turns: u32) -> f64 {
    cycles_of(DType::F32, 1, body, turns)
}

/// The cycles of one more turn of a long loop.
fn per_turn(stride: i64, body: &[Line]) -> f64 {
    let long = |turns| cycles_of(DType::F32, stride, body, turns);
    (long(340) - long(200)) / 140.0
}

#[track_caller]
fn assert_near(got: f64, expected: f64, tolerance: f64) {
    assert!((got / expected - 1.0).abs() <= tolerance, "{got} against {expected}");
}

const ADD: &[Line] =
    &[("vld", &[0], &[]), ("vld", &[1], &[]), ("vadd", &[2], &[0, 1]), ("vst", &[], &[2])];

fn map(op: &'static str) -> [Line; 3] {
    [("vld", &[0], &[]), (op, &[1], &[0]), ("vst", &[], &[1])]
}

#[test]
fn whole_functions_follow_the_fits() {
    for n in [4, 8, 16, 32] {
        assert_near(cycles(ADD, n), 55.1 + 1.247 * f64::from(n), 0.05);
    }
    for n in [8, 16, 32, 64] {
        assert_near(cycles(&map("vmin"), n), 53.1 + 1.059 * f64::from(n), 0.05);
    }
}

#[test]
fn a_long_add_is_held_to_two_accesses_a_cycle() {
    assert_near(per_turn(1, ADD), 1.5, 0.01);
}

#[test]
fn an_exponential_starts_as_the_fit_says_and_runs_as_silicon_does() {
    assert_near(cycles(&map("vexp"), 1), 62.7 + 1.967, 0.02);
    assert_near(cycles_of(DType::F16, 1, &map("vexp"), 1), 65.9 + 3.762, 0.02);
    assert_near(1.0 / per_turn(1, &map("vexp")), 0.287, 0.01);
}

#[test]
fn an_almost_empty_function_takes_60_cycles() {
    assert_eq!(cycles(&[], 1), 60.0);
    assert_eq!(cycles(&map("vadd"), 1), 60.0);
}

#[test]
fn a_dependent_add_takes_3_cycles() {
    assert_eq!(per_turn(1, &[("vadd", &[0], &[0, 1])]), 3.0);
}

#[test]
fn independent_operations_run_at_the_measured_rates() {
    let measured = [
        ("vadd", 1.999),
        ("vsub", 1.999),
        ("vmax", 1.999),
        ("vabs", 2.0),
        ("vsel", 1.999),
        ("vcmp.lt", 1.998),
        ("vmul", 1.0),
        ("vcvt.f16.nearest_even.p0", 1.0),
        ("vdiv", 0.286),
        ("vexp", 0.287),
        ("vln", 0.249),
    ];
    for (op, per_cycle) in measured {
        assert_near(4.0 / per_turn(1, &[(op, &[1][..], &[0][..]); 4]), per_cycle, 0.01);
    }
}

#[test]
fn a_loop_dispatches_one_turn_a_cycle() {
    assert_eq!(per_turn(1, &[("vadd", &[1], &[0])]), 1.0);
}

#[test]
fn a_copy_is_free_but_keeps_the_dependence() {
    assert_eq!(per_turn(1, &[("vadd", &[1], &[0]), ("vmov", &[0], &[1])]), 3.0);
}

#[test]
fn a_barrier_holds_loads_until_earlier_stores_end() {
    let round_trip = |barrier| {
        let [load, add, store] = map("vadd");
        per_turn(1, &[load, add, store, (barrier, &[], &[])])
    };
    // Load to add 6, add to store 5, the store 9, and the barrier's own 4.
    assert_eq!(round_trip("mem_bar.store_load"), 24.0);
    assert_eq!(round_trip("mem_bar.all"), 24.0);
    assert_eq!(round_trip("mem_bar.store_store"), 13.0);
    assert!(round_trip("mem_bar.load_store") < 2.0);
}

#[test]
fn even_strides_conflict() {
    // asc-devkit's ND-to-NZ example takes about 1.5 cycles a row at an odd pitch, and 8.8 at 144.
    for (stride, store, load) in [(1, 2.0, 4.0), (65, 2.0, 6.0), (2, 3.0, 8.0), (64, 9.0, 12.0)] {
        assert_eq!(per_turn(stride, &[("vst.strided", &[], &[0])]), store, "{stride}");
        assert_eq!(per_turn(stride, &[("vld.strided", &[0], &[])]), load, "{stride}");
    }
}

#[test]
fn the_window_limits_how_far_a_long_chain_overlaps_the_next() {
    let chains = |length: usize| {
        let mut body: Vec<Line> = vec![("vld", &[0], &[])];
        body.extend(vec![("vadd", &[0][..], &[0][..]); length]);
        per_turn(1, &body) / length as f64
    };
    assert!(chains(8) < 0.7, "{}", chains(8));
    assert!(chains(200) > 2.0, "{}", chains(200));
}
