//! Scalar loops that take many turns at once: their values and faults, and that single turns give the same.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use tiletime_isa::{Code, Outcome};
use tiletime_sim::{Options, simulate};

use crate::{Rig, ascend950};

const LEN: i64 = 600;

fn input(at: i64) -> i64 {
    at * 37 % 101
}

/// Runs `body` on buffers `a` and `b`, which start as `x` and end in `y`. `c` is never filled.
fn rig(turns: &str, body: &str) -> Rig {
    let mut rig = Rig::new(&format!(
        "tensor x: i32[{LEN}]; tensor y: i32[2, {LEN}]; tensor last: i32[2]
        buffer a: i32[{LEN}] in UB; buffer b: i32[{LEN}] in UB; buffer c: i32[{LEN}] in UB
        vector {{
            copy a, x, 4 * {LEN}; copy b, x, 4 * {LEN}; barrier_all
            let sum = i32(0); let v = i32(0); let w = i32(1)
            for i in {turns} {{
                {body}
            }}
            store last[0], sum; store last[1], v + w; dcci all=true
            barrier_all; copy y, a, 4 * {LEN}; copy y[1], b, 4 * {LEN}
        }}"
    ));
    rig.set(0, (0..LEN).map(input));
    rig
}

#[track_caller]
fn assert_values(body: &str, expected: impl Fn(i64) -> i64) {
    let mut rig = rig("0..600", body);
    rig.run_clean(&ascend950(), true);
    assert_eq!(rig.get(1)[LEN as usize..], (0..LEN).map(expected).collect::<Vec<_>>());
}

#[test]
fn each_turn_computes_its_own_element() {
    assert_values("store b[i], load(a[i]) * 3 + load(b[i])", |at| 4 * input(at));
    assert_values("store b[599 - i], load(a[i])", |at| input(599 - at));
    assert_values("store b[i], load(x[load(a[i])])", |at| input(input(at)));
    assert_values("v = load(a[i]); if v > 50 { store b[i], 100 / v }", |at| match input(at) {
        large @ 51.. => 100 / large,
        small => small,
    });
}

#[test]
fn a_turn_sees_what_earlier_ones_left() {
    let sum = |last| (0..=last).map(input).sum();
    assert_values("sum = sum + load(a[i]); store b[i], sum", sum);
    assert_values("if i > 0 { store b[i], load(b[i - 1]) + load(a[i]) }", sum);
    assert_values("store b[i], v; v = load(a[i])", |at| if at > 0 { input(at - 1) } else { 0 });
}

#[test]
fn a_register_keeps_the_last_turn_that_set_it() {
    let mut rig = rig("0..600", "if load(a[i]) == 100 && i < 400 { v = i32(i) }");
    rig.run_clean(&ascend950(), true);
    assert_eq!(rig.get(2)[1] - 1, (0..400).rfind(|&at| input(at) == 100).unwrap());
}

#[test]
fn a_fault_in_one_turn_is_found() {
    let faults = [
        ("store b[i], load(i == 300 ? c[i] : a[i], i32)", Code::Uninit),
        ("store b[i], load(a[i == 300 ? 700 : i])", Code::OutOfBounds),
        ("store b[i], load(x[i == 300 ? 700 : i])", Code::OutOfBounds),
        ("store b[i], load(a[i] + (i == 300 ? 1 : 0), i32)", Code::Alignment),
        ("store b[i], load(x[i] + (i == 300 ? 1 : 0), i32)", Code::Alignment),
    ];
    for (body, code) in faults {
        let findings = rig("0..600", body).run(&ascend950(), true).findings;
        assert!(findings.iter().any(|it| it.code == code), "{body}: {findings:#?}");
    }
}

fn statement() -> impl Strategy<Value = String> {
    let index = || {
        let usual =
            ["i", "i", "i", "i + 1", "2 * i", "i / 8", "299 - i", "7", "v & 255", "sum & 63"];
        select(usual.to_vec())
    };
    let value = || {
        let floats = "i32(exp(f32(v % 9)) / f32(w | 1) + 0.5)";
        select(vec![
            "v",
            "w",
            "sum",
            "v * w + 3",
            "i32(i) ^ v",
            "v / (w | 1)",
            "v < w ? v : sum",
            floats,
        ])
    };
    let (register, buffer) = (|| select(vec!["v", "w", "w", "sum"]), || select(vec!["a", "b"]));
    let source = select(vec!["a", "a", "a", "a", "x", "x", "x", "b", "b", "c"]);
    let plain = prop_oneof![
        (register(), source, index())
            .prop_map(|(to, from, at)| format!("{to} = load({from}[{at}])")),
        (register(), value()).prop_map(|(to, value)| format!("{to} = {value}")),
        (buffer(), index(), value())
            .prop_map(|(to, at, value)| format!("store {to}[{at}], {value}")),
    ];
    let condition = select(vec!["i % 3 == 0", "v > 50", "i < 100"]);
    prop_oneof![
        6 => plain.clone(),
        1 => (condition, plain.clone(), plain).prop_map(|(when, a, b)| format!("if {when} {{ {a} }} else {{ {b} }}")),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 300, rng_seed: RngSeed::Fixed(19), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn single_turns_give_the_same(
        turns in select(vec!["0..300", "5..290 step 3", "0..40"]),
        statements in prop::collection::vec(statement(), 1..5),
    ) {
        let body = format!("v = load(a[i]); w = i32(i); {}", statements.join("\n"));
        // What watches a launch sees each of its accesses.
        let [vectorised, single] = [false, true].map(|numerics| {
            let (mut rig, mut options) = (rig(turns, &body), Options::default());
            options.numerics = numerics;
            let Outcome { cycles, findings, .. } = simulate(&rig.program, &ascend950(), &mut rig.inputs, &options).unwrap();
            (cycles, findings.iter().map(|it| it.code).collect::<Vec<_>>(), rig.get(1), rig.get(2))
        });
        prop_assert_eq!(vectorised, single);
    }
}
