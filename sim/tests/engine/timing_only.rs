//! Launches without values.

use tiletime_isa::Status;

use crate::{Rig, ascend950};

/// The number of tiles copied comes from `counts`, by way of UB and a vector function.
const DATA_DEPENDENT: &str = "
    tensor counts: i32[64]
    tensor x: i32[16, 256]
    tensor y: i32[16, 256]
    buffer held: i32[64] in UB
    buffer staged: i32[256] in UB
    vector {
        copy held, counts, 256
        barrier_all
        simd { let v = vld.i32 held; v = vadd.i32 v, v; vst.i32 held, v }
        barrier_all
        for t in 0..i64(load(held[0])) {
            copy staged, x[t], 1024
            barrier_all
            copy y[t], staged, 1024
            barrier_all
        }
    }";

fn counted(count: i64) -> Rig {
    let mut rig = Rig::new(DATA_DEPENDENT);
    rig.set(0, [count]);
    rig.set(1, 1..=4096);
    rig
}

#[test]
fn data_that_branches_need_is_computed_and_outputs_are_not() {
    let chip = ascend950();
    let (mut with, mut without) = (counted(3), counted(3));
    let mut full = with.run_clean(&chip, true);
    // Only a run with values lists the part of the output that is left unwritten.
    full.findings.retain(|finding| finding.code != tiletime_isa::Code::Uninit);
    assert_eq!(full, without.run_clean(&chip, false));
    assert_eq!(with.get(2)[6 * 256 - 1..][..2], [6 * 256, 0]);
    assert!(without.get(2).iter().all(|&value| value == 0));
    let unknown =
        |rig: &Rig| rig.inputs.storages.iter().map(|storage| storage.unknown).collect::<Vec<_>>();
    assert_eq!((unknown(&with), unknown(&without)), (vec![false; 3], vec![false, false, true]));
    assert!(counted(1).run_clean(&chip, false).cycles < counted(3).run_clean(&chip, false).cycles);
}

#[test]
fn unknown_data_may_flow_but_not_reach_a_branch() {
    let (chip, mut rig) = (ascend950(), counted(3));
    rig.inputs.storages[1].unknown = true;
    rig.run_clean(&chip, false);
    rig.inputs.storages[0].unknown = true;
    let outcome = rig.run(&chip, false);
    assert_eq!(outcome.status, Status::Unsupported);
    assert!(outcome.unsupported.unwrap().what.contains("`counts`"));
}

#[test]
fn a_tensor_that_is_written_and_then_reaches_a_branch_stays_untouched() {
    let mut rig = Rig::new(
        "tensor n: i64[1]\nvector { store n[0], 5, bypass; for i in 0..load(n[0], bypass) { barrier V } }",
    );
    assert_eq!(rig.run_clean(&ascend950(), false).instructions, 5);
    assert_eq!(rig.get(0), [0]);
}

#[test]
fn a_pipe_that_has_been_idle_for_many_rounds_joins_a_barrier() {
    // Block 1 is the slower, so its steps are always there before timing needs them.
    let mut rig = Rig::new(
        "tensor x: f32[4096]\nbuffer a: f32[4096] in UB\nblocks 2
         vector { for i in 0..4000 { copy a, x, 32 + block * 16000; barrier MTE2 }; barrier_all }",
    );
    assert!(rig.run_clean(&ascend950(), false).cycles.is_some());
}
