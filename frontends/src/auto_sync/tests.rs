use tiletime_isa::simd::SimdOp;
use tiletime_isa::{Action, Stmt, text};

/// The lines that get a barrier, and those that rely on one. The code starts on line 2.
fn placed(code: &str) -> (Vec<u32>, Vec<u32>) {
    let declarations = "param n; buffer a: f32[4096] in UB; buffer b: f32[4096] in UB";
    let source = format!("tile 1; {declarations}; vector {{ simd {{ var v: vector\n{code}\n}} }}");
    let program = text::parse(&source, "test.tile").unwrap();
    let (function, reliant) = super::function(program.cores[0].body[0].bodies()[0].to_vec());
    let line = |site| program.site(site).unwrap().line;
    let mut barriers = Vec::new();
    Stmt::walk(&function.body, &mut |stmt| {
        if matches!(&stmt.action, Action::Simd(simd) if matches!(simd.op, SimdOp::Barrier(_))) {
            barriers.push(line(stmt.site));
        }
    });
    (barriers, reliant.into_iter().map(line).collect())
}

#[test]
fn updates_in_place_need_no_barrier() {
    for turns in ["64", "n"] {
        let code =
            format!("for i in 0..{turns} {{\nv = vld.f32 a[64 * i]\nvst.f32 a[64 * i], v\n}}");
        assert_eq!(placed(&code), (vec![], vec![]));
    }
    assert_eq!(placed("vst.f32 a, v\nv = vld.f32 b\nv = vld.f32 a[64]"), (vec![], vec![]));
}

#[test]
fn a_turn_that_feeds_the_next_has_a_barrier_inside_its_loop() {
    for turns in ["8", "n"] {
        let code = format!("for i in 0..{turns} {{\nv = vld.f32 a[n]\nvst.f32 a[n], v\n}}");
        assert_eq!(placed(&code), (vec![3], vec![3]));
    }
}

#[test]
fn a_barrier_stands_outside_the_loops_that_follow_its_store() {
    let rows =
        "for r in 0..4 {\nfor i in 0..8 {\nv = vld.f32 a[64 * i]\nvst.f32 a[64 * i], v\n}\n}";
    assert_eq!(placed(rows), (vec![3], vec![4]));
    let late = "vst.f32 a[640], v\nfor i in 0..16 {\nv = vld.f32 a[64 * i]\n}";
    assert_eq!(placed(late), (vec![3], vec![4]));
}

#[test]
fn a_written_barrier_is_not_doubled() {
    assert_eq!(placed("vst.f32 a, v\nmem_bar.store_load\nv = vld.f32 a"), (vec![3], vec![]));
}

#[test]
fn addresses_that_cannot_be_compared_are_only_listed() {
    assert_eq!(placed("vst.f32 a[n], v\nv = vld.f32 a"), (vec![], vec![3]));
}
