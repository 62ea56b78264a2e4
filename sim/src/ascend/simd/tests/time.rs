//! The time of whole functions. `tiletime_models::simd` tests the pipeline itself.

use tiletime_isa::Pipe;
use tiletime_models::simd::{Circumstances, Pipeline, Step};

use super::super::path::MAX_WORDS;
use super::{CHIP, launch};
use crate::Options;

/// The cycles for which pipe V is busy with these statements of a vector core.
fn cycles(statements: &str) -> u64 {
    let source = format!("buffer m: f32[512, 64] in UB; vector {{ {statements} }}");
    let (outcome, _) = launch(&source, vec![0], &Options { values: false, ..Options::default() });
    assert_eq!(outcome.findings, []);
    outcome.pipes.iter().find(|pipe| pipe.pipe == Pipe::V).unwrap().busy_cycles
}

#[test]
fn adding_32_registers_takes_what_it_took_on_a_chip() {
    // 95 cycles in the profiler results of asc-devkit's add example.
    let add = "simd { for i in 0..32 {
        let all = pset.all.f32; let a = vld.f32 m[i]; let b = vld.f32 m[32 + i]
        let sum = vadd.f32 a, b, mask=all; vst.f32 m[64 + i], sum, mask=all } }";
    assert!(cycles(add).abs_diff(95) <= 5, "{}", cycles(add));
}

#[test]
fn what_no_turn_changes_is_computed_once() {
    let constants =
        "let all = pset.all.f32; let one = vdup.f32 1.0, mask=all; let e = vexp.f32 one";
    let inside = cycles(&format!("simd {{ for i in 0..200 {{ {constants}; vst.f32 m[i], e }} }}"));
    assert_eq!(
        inside,
        cycles(&format!("simd {{ {constants}; for i in 0..200 {{ vst.f32 m[i], e }} }}"))
    );
    let varying = constants.replace("1.0", "f32(i)");
    assert!(cycles(&format!("simd {{ for i in 0..200 {{ {varying}; vst.f32 m[i], e }} }}")) > 700);
}

#[test]
fn a_remembered_path_costs_exactly_what_scheduling_it_would() {
    // The trip count, a branch, the registers chosen and a stride each vary with `n`.
    let function = "simd {
        var sums: vector[4]
        for i in 0..20 + n % 2 * 9 {
            let v = vld.f32 m[i]
            let at = i % (1 + n / 2 % 2 * 3)
            sums[at] = vmul.f32 sums[at], v
            if i == 7 && n / 4 % 2 == 1 { mem_bar.all.u8 }
            if i % 4 == 0 { vst.strided.f32 m[256], v, 1 + n / 8 * 7 }
        } }";
    let alone = |n: u64| cycles(&format!("for n in {n}..{n} + 1 {{ {function} }}"));
    let each: Vec<u64> = (0..16).map(alone).collect();
    for factor in [1, 2, 4, 8] {
        assert!((0..16).any(|n| each[n] != each[n ^ factor]), "{factor} does not matter: {each:?}");
    }
    let together = cycles(&format!("for turn in 0..48 {{ let n = turn * 5 % 16; {function} }}"));
    assert_eq!(together, 3 * each.iter().sum::<u64>());
}

#[test]
fn a_path_too_long_to_remember_is_scheduled_in_pieces() {
    let (simd, turns) = (CHIP.simd.as_ref().unwrap(), MAX_WORDS * 2 / 3);
    let mut pipeline = Pipeline::new(simd, 1, 0);
    let task = |name: &str| {
        simd.task(name.parse().unwrap(), tiletime_isa::DType::F32, Circumstances::default())
    };
    let (add, multiply) = (task("vadd"), task("vmul"));
    for turn in 0..turns {
        pipeline.push(Step { task: add, reads: &[0], writes: &[0], new_turn: turn > 0 });
        pipeline.push(Step { task: multiply, reads: &[0], writes: &[0], new_turn: false });
    }
    let long = format!(
        "simd {{ var v: vector; for i in 0..{turns} {{ v = vadd.f32 v, 1.0; v = vmul.f32 v, 2.0 }} }}"
    );
    assert_eq!(cycles(&long), pipeline.finish().interval.whole_cycles());
}
