//! What the sanitizer sees of a function's accesses, with values and without.

use tiletime_isa::Code::{self, Alignment, Illegal, OutOfBounds, Race};

use super::launch;
use crate::Options;

#[track_caller]
fn assert_findings(source: &str, expected: &[Code]) {
    for values in [true, false] {
        let (outcome, _) = launch(source, vec![0; 4096], &Options { values, ..Options::default() });
        let found: Vec<Code> = outcome.findings.iter().map(|finding| finding.code).collect();
        assert_eq!(found, expected, "values {values}: {:?}", outcome.findings);
    }
}

/// A function beside an unordered copy into 32 bytes of `m`.
fn beside_copy(at: usize, body: &str) -> String {
    format!(
        "buffer m: u8[4096] in UB; buffer short: f32[40] in UB; buffer ring: f32[32] in UB copies 2
        vector {{ copy m[{at}], io, 32; simd {{ let v = vdup.u8 0; {body} }} }}"
    )
}

fn alone(body: &str) -> String {
    beside_copy(4064, body)
}

#[test]
fn each_form_has_its_alignment() {
    for (body, expected) in [
        ("v = vld.f32 m[4]", &[Alignment][..]),
        ("for i in 0..4 { vst.f32 m[264 * i], v }", &[Alignment]),
        ("v = vld.brc.f32 m[4]; vst.first.f32 m[4], v; v = vld.e2b.f16 m[16]", &[]),
        ("v = vld.brc.f32 m[2]", &[Alignment]),
        ("let k = pset.m3.f32; vst.f32 m[32], v, mask=k", &[]),
    ] {
        assert_findings(&alone(body), expected);
    }
}

#[test]
fn stores_are_held_to_their_buffer_but_loads_may_run_past_it() {
    for (body, expected) in [
        ("v = vld.f32 short", &[][..]),
        ("v = vld.f32 short[40]", &[OutOfBounds]),
        ("vst.f32 short, v", &[OutOfBounds]),
        ("let k = pfirst.f32 40; vst.f32 short, v, mask=k", &[]),
        ("let k = pfirst.f32 41; vst.f32 short, v, mask=k", &[OutOfBounds]),
        ("let k = pset.none.f32; vst.f32 UB + 1MiB, v, mask=k", &[]),
        ("vst.f32 UB + 1MiB, v", &[OutOfBounds]),
        ("v = vld.f32 UB - 32", &[OutOfBounds]),
        ("v = vld.strided.f32 m, 1 << 62", &[OutOfBounds]),
        ("vst.strided.f32 m, v, -1", &[Illegal]),
        ("v = vld.f32 io", &[Illegal]),
        ("var rows: vector[2]; for i in 0..3 { v = vmov.u8 rows[i] }", &[OutOfBounds]),
    ] {
        assert_findings(&alone(body), expected);
    }
}

#[test]
fn a_gather_is_checked_at_each_index() {
    let source = |index| alone(&format!("let i = vdup.u32 {index}; v = vld.gather.f32 short, i"));
    let findings = |index| launch(&source(index), vec![0; 4096], &Options::default()).0.findings;
    assert_eq!(findings(39), []);
    assert_eq!(findings(40)[0].code, OutOfBounds);
}

#[test]
fn races_need_a_shared_byte() {
    let rows = "let k = pfirst.f32 8; for i in 0..4 { for j in 0..2 { vst.f32 m[1024 * i + 64 * j], v, mask=k } }";
    let strided = "vst.strided.f32 m, v, 3";
    for (body, at, races) in [
        (rows, 2048 + 64, true),
        (rows, 2048 + 32, false),
        (rows, 2048 + 128, false),
        (strided, 7 * 96, true),
        (strided, 7 * 96 - 32, false),
        ("v = vld.f32 m", 224, true),
        ("v = vld.unpk.f16 m", 128, false),
    ] {
        assert_findings(&beside_copy(at, body), if races { &[Race] } else { &[] });
    }
}

#[test]
fn a_load_of_one_short_copy_does_not_race_with_the_filling_of_the_next() {
    assert_findings(&alone("v = vld.f32 ring[0]").replace("copy m[4064]", "copy ring[1]"), &[]);
    assert_findings(&alone("v = vld.f32 ring[1]").replace("copy m[4064]", "copy ring[1]"), &[Race]);
}

#[test]
fn a_finding_names_the_statements_line() {
    let source = alone("\n\nvst.f32 short, v @ \"kernel.py\":17\n");
    let (outcome, _) = launch(&source, vec![0; 4096], &Options::default());
    assert!(format!("{:?}", outcome.findings).contains("line: 17"), "{:?}", outcome.findings);
}
