//! Calls that take the same course as earlier ones: their values, faults and time.

use tiletime_isa::Code::{self, Race, Uninit};
use tiletime_isa::{Outcome, Status};

use super::{launch, values};
use crate::Options;

const CALLS: usize = 8;

/// Sends `CALLS` tiles of 128 floats through `body`, from a half of `a` to the same half of `b`.
fn pipeline(load: &str, body: &str, options: &Options) -> (Outcome, Vec<f32>) {
    let source = format!(
        "buffer a: f32[256] in UB; buffer b: f32[256] in UB; buffer c: f32[256] in UB
        vector {{ for k in 0..{CALLS} {{
            {load}
            simd {{ let half = k % 2 * 128; {body} }}
            barrier_all; copy io[512 * k], b[k % 2 * 128], 512; barrier_all
        }} }}"
    );
    let inputs = (0..128 * CALLS).flat_map(|at| input(at).to_le_bytes()).collect();
    let (outcome, bytes) = launch(&source, inputs, options);
    (outcome, values(&bytes))
}

const LOAD: &str = "copy a[k % 2 * 128], io[512 * k], 512; barrier_all";
const DOUBLE: &str = "for j in 0..128 step 64 {
    let v = vld.f32 a[half + j]; let w = vadd.f32 v, v; vst.f32 b[half + j], w
}";

fn input(at: usize) -> f32 {
    (at * 37 % 101) as f32
}

#[track_caller]
fn assert_values(body: &str, expected: impl Fn(usize) -> f32) {
    let (outcome, found) = pipeline(LOAD, body, &Options::default());
    assert_eq!(outcome.status, Status::Ok, "{:?}", outcome.findings);
    assert_eq!(found, (0..128 * CALLS).map(expected).collect::<Vec<_>>());
}

#[test]
fn each_call_computes_on_its_own_data() {
    assert_values(DOUBLE, |at| 2.0 * input(at));
}

#[test]
fn a_scalar_that_changes_reaches_each_call() {
    let body = "for j in 0..128 step 64 {
        let v = vld.f32 a[half + j]; let w = vadd.f32 v, f32(k / 6); vst.f32 b[half + j], w
    }";
    assert_values(body, |at| input(at) + (at / 128 / 6) as f32);
}

#[test]
fn data_may_choose_the_lanes_of_a_store() {
    let body = "let zero = vdup.f32 0.0; for j in 0..128 step 64 {
        let v = vld.f32 a[half + j]; let large = vcmp.gt.f32 v, 50.0
        vst.f32 b[half + j], zero; mem_bar.all.u8; vst.f32 b[half + j], v, mask=large
    }";
    assert_values(body, |at| if input(at) > 50.0 { input(at) } else { 0.0 });
}

/// Doubles `a` into `b`, which lies over it, and then does `afterwards` in the last call.
fn in_place(afterwards: &str) -> (Outcome, Vec<f32>) {
    let source = format!(
        "buffer a: f32[128] in UB at 0; buffer b: f32[128] in UB at 0
        vector {{ for k in 0..{CALLS} {{
            copy a, io[512 * k], 512; barrier_all
            simd {{ let half = 0; {DOUBLE} }}
            barrier_all; copy io[512 * k], b, 512; barrier_all
            if k == {CALLS} - 1 {{ {afterwards} }}
        }} }}"
    );
    let inputs = (0..128 * CALLS).flat_map(|at| input(at).to_le_bytes()).collect();
    let (outcome, bytes) = launch(&source, inputs, &Options::default());
    (outcome, values(&bytes))
}

#[test]
fn a_result_may_take_the_place_of_its_operand() {
    let (outcome, found) = in_place("");
    assert_eq!(outcome.status, Status::Ok, "{:?}", outcome.findings);
    assert_eq!(found, (0..128 * CALLS).map(|at| 2.0 * input(at)).collect::<Vec<_>>());
    let findings = in_place("copy io, a, 512").0.findings;
    assert_eq!(findings.iter().map(|it| it.code).collect::<Vec<_>>(), [Code::Overlap]);
}

#[track_caller]
fn assert_fault(load: &str, expected: Code) {
    let (outcome, _) = pipeline(load, DOUBLE, &Options::default());
    let found: Vec<Code> = outcome.findings.iter().map(|finding| finding.code).collect();
    assert_eq!(found, [expected], "{:?}", outcome.findings);
}

#[test]
fn a_race_in_the_last_call_alone_is_found() {
    assert_fault("copy a[k % 2 * 128], io[512 * k], 512; if k < 7 { barrier_all }", Race);
}

#[test]
fn undefined_data_in_the_last_call_alone_is_found() {
    assert_fault(&format!("{LOAD}; if k == 7 {{ copy a[248], c, 32; barrier_all }}"), Uninit);
}

#[test]
fn a_repeated_call_takes_the_time_of_a_walked_one() {
    // A branch on `k` makes each call's course its own, and a function's scalars take no time.
    let walked = format!("for j0 in 0..1 {{ if k + j0 < 100 {{ {DOUBLE} }} }}");
    for values in [true, false] {
        let options = Options { values, ..Options::default() };
        let [repeated, walked] = [DOUBLE, &walked].map(|body| pipeline(LOAD, body, &options).0);
        assert_eq!(repeated.cycles.unwrap(), walked.cycles.unwrap());
    }
}
