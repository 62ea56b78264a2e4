//! Threads: divergence, barriers, warp exchanges, atomics and time.

use tiletime_isa::{Code, Space};

use crate::{Rig, ascend950};

/// What 80 threads (two and a half warps) leave in `out`, with `t` for the thread's index.
fn results(body: &str) -> Vec<i64> {
    let mut rig = Rig::new(&format!(
        "tensor out: i64[80]
         buffer shared: i64[80] in UB
         vector {{ simt(80) {{ let t = thread_x\n{body}\n }} }}"
    ));
    rig.run_clean(&ascend950(), true);
    rig.get(0)
}

fn each_thread(expected: impl Fn(i64) -> i64) -> Vec<i64> {
    (0..80).map(expected).collect()
}

#[test]
fn threads_loop_and_branch_apart() {
    let body = "let n = t + 1; let steps = 0
        while n != 1 { if n % 2 == 0 { n = n / 2 } else { n = 3 * n + 1 }; steps += 1 }
        for i in 0..t { if i % 3 == 0 { continue }; if i > 40 { break }; steps += 1000 }
        store out[t], steps";
    let collatz = |t: i64| {
        std::iter::successors(Some(t + 1), |&n| {
            (n != 1).then(|| if n % 2 == 0 { n / 2 } else { 3 * n + 1 })
        })
        .count() as i64
            - 1
    };
    assert_eq!(
        results(body),
        each_thread(|t| collatz(t) + 1000 * (0..t.min(41)).filter(|i| i % 3 != 0).count() as i64)
    );
}

#[test]
fn a_barrier_holds_threads_from_both_sides_of_a_branch() {
    let body = "if t < 32 { store shared[t], t * t } else { store shared[t], -t }
        sync_threads; store out[t], load(shared[79 - t])";
    let stored = |t: i64| if t < 32 { t * t } else { -t };
    assert_eq!(results(body), each_thread(|t| stored(79 - t)));
}

#[test]
fn local_arrays_take_an_index_from_each_thread() {
    let body = "var a: i64[4]\n for i in 0..4 { a[i] = 10 * i + t }; a[t % 4] = -1; store out[t], a[(t + 1) % 4] + a[t % 4]";
    assert_eq!(results(body), each_thread(|t| 10 * ((t + 1) % 4) + t - 1));
}

#[test]
fn warps_exchange_among_their_active_threads() {
    let warp = |t: i64| t / 32 * 32..(t / 32 * 32 + 32).min(80);
    let odd_sum = |t| if t % 2 == 1 { warp(t).filter(|u| u % 2 == 1).sum() } else { 0 };
    assert_eq!(
        results("if t % 2 == 1 { let s = warp.sum t; store out[t], s }"),
        each_thread(odd_sum)
    );
    assert_eq!(results("let m = warp.max t; store out[t], m"), each_thread(|t| warp(t).end - 1));
    let votes = |t| warp(t).filter(|u| u % 5 == 0).map(|u| 1 << (u % 32)).sum();
    assert_eq!(results("let b = warp.ballot t % 5 == 0; store out[t], i64(b)"), each_thread(votes));
    assert_eq!(results("let v = warp.shuffle_xor t, 3; store out[t], v"), each_thread(|t| t ^ 3));
    let below = |t| if t % 32 < 2 { t } else { t - 2 };
    assert_eq!(results("let v = warp.shuffle_up t, 2; store out[t], v"), each_thread(below));
}

#[test]
fn atomics_go_lowest_thread_first() {
    let body = "if t == 0 { store out[0], 0 }; sync_threads; let old = atomic.add out[0], t; sync_threads; store out[t], old";
    assert_eq!(results(body), each_thread(|t| t * (t - 1) / 2));
}

#[test]
fn one_thread_out_of_bounds_is_a_fault() {
    let outcome = Rig::new("tensor out: i32[63]\nvector { simt(64) { store out[thread_x], 1 } }")
        .run(&ascend950(), true);
    assert_eq!(
        outcome.findings.iter().map(|finding| finding.code).collect::<Vec<_>>(),
        [Code::OutOfBounds]
    );
}

#[test]
fn threads_take_their_cache_out_of_ub() {
    let outcome =
        Rig::new("buffer big: u8[220KiB] in UB\nvector { simt(32) { } }").run(&ascend950(), true);
    assert_eq!(outcome.findings[0].code, Code::Capacity);
    assert_eq!(
        outcome.memories.iter().find(|memory| memory.space == Space::Ub).unwrap().capacity_bytes,
        216 << 10
    );
}

#[test]
fn adds_run_at_the_rates_measured_on_a_950pr() {
    // Lanes a cycle by warps, from the microbenchmarks of triton-ascend's cost model.
    for (warps, measured) in [(1, 7.31), (2, 14.2), (4, 26.9), (8, 46.5), (16, 51.2), (32, 64.0)] {
        let time = |adds| {
            let source = format!(
                "vector {{ simt({}) {{ let x = f32(thread_x); for i in 0..{adds} {{ x += x }} }} }}",
                32 * warps
            );
            Rig::new(&source).run_clean(&ascend950(), true).cycles.unwrap() as f64
        };
        let rate = f64::from(100 * 32 * warps) / (time(110) - time(10));
        assert!((rate / measured - 1.0).abs() < 0.1, "{warps} warps: {rate}");
    }
}

/// The cycles that each further turn of `body` takes 1,024 threads, with `t` for the thread's index.
fn cycles_a_turn(body: &str) -> f64 {
    let time = |turns| {
        let source = format!(
            "tensor x: i32[262144]; tensor out: i32[262144]; buffer tile: i32[40960] in UB
             vector {{ simt(1024) {{ let t = thread_x; for i in 0..{turns} {{ {body} }} }} }}"
        );
        Rig::new(&source).run(&ascend950(), false).cycles.unwrap() as f64
    };
    (time(8) - time(4)) / 4.0
}

fn assert_near(cycles: f64, measured: f64) {
    assert!((cycles / measured - 1.0).abs() < 0.35, "{cycles} against {measured}");
}

// The measured figures below are from the SIMT examples of asc-devkit.

#[test]
fn a_column_of_a_tile_meets_in_ub_unless_the_rows_are_padded() {
    let column = |pitch| cycles_a_turn(&format!("let v = load(tile[t % 32 * {pitch} + t / 32])"));
    assert_near(column(32) - column(34), 940.0);
}

#[test]
fn a_scattered_store_pays_for_each_line() {
    assert_near(cycles_a_turn("store out[t * 256 + i], i32(t)"), 3460.0);
}

#[test]
fn independent_loads_share_a_round_trip_and_the_data_cache_saves_it() {
    let copy = |value| cycles_a_turn(&format!("let at = i * 1024 + t; store out[at], {value}"));
    let (one, two) = (copy("load(x[at])"), copy("load(x[at]) + load(x[at + 65536])"));
    assert_near(one, 630.0);
    assert!(two < 1.3 * one);
    assert!(copy("load(x[at + 65536 + i64(load(x[at]))])") > 1.7 * one);
    assert!(copy("load(x[t])") < 0.4 * one);
}

#[test]
fn atomics_on_one_line_take_turns() {
    assert_near(cycles_a_turn("let old = atomic.add out[0], i32(1)"), 1024.0 * 130.0);
    let with_result = "let old = atomic.add out[t % 32], i32(1); store x[t], old";
    assert_near(cycles_a_turn(with_result), 1024.0 * 300.0);
    assert!(cycles_a_turn("let old = atomic.add out[t], i32(1)") < 500.0);
}

#[test]
fn threads_compute_floats_as_the_scalar_unit_does() {
    let formulas =
        ["a + b", "a - b", "a * b", "a / b", "-a", "abs(a)", "sqrt(a)", "exp(a)", "ln(a)"];
    for (dtype, width) in [("f32", 32), ("f16", 16), ("bf16", 16)] {
        let each = |into: &str| {
            let stores = formulas.iter().chain(&["fma(a, b, a)", "bf16(a)", "f16(b)"]).enumerate();
            let stores =
                stores.map(|(row, it)| format!("store {into}[{row} * 64 + t], f32({it})\n"));
            format!("let a = load(x[t]); let b = load(x[63 - t])\n{}", stores.collect::<String>())
        };
        let mut rig = Rig::new(&format!(
            "tensor x: {dtype}[64]; tensor by_threads: f32[768]; tensor one_by_one: f32[768]
             vector {{ simt(64) {{ let t = thread_x\n{} }}\nfor t in 0..64 {{ {} }} }}",
            each("by_threads"),
            each("one_by_one")
        ));
        // Zeros, subnormal numbers, infinities and NaNs are among these.
        let codes = (0..64_u64).map(|t| {
            (t << (width - 6)) | (t % 3 * 0x0155) | (u64::from(t % 32 == 31) * 0xFF) << (width - 9)
        });
        let bytes = codes.flat_map(|code| code.to_le_bytes().into_iter().take(width / 8));
        rig.inputs.storages[0].bytes.as_bytes_mut().copy_from_slice(&bytes.collect::<Vec<_>>());
        rig.run(&ascend950(), true);
        let [by_threads, one_by_one] = [1, 2].map(|at| rig.inputs.storages[at].bytes.as_bytes());
        assert!(by_threads.iter().any(|&byte| byte != 0) && by_threads == one_by_one, "{dtype}");
    }
}

#[test]
fn threads_race_exactly_when_two_reach_one_element() {
    let (chip, places) =
        (ascend950(), [(1, 0), (1, 1), (1, 40), (2, 0), (2, 1), (2, 2), (4, 3), (4, 163)]);
    for ((a, b), (c, d)) in
        places.into_iter().flat_map(|first| places.map(|second| (first, second)))
    {
        let mut rig = Rig::new(&format!(
            "tensor x: i32[512]; tensor y: i32[40]
             vector {{ simt(40) {{
                 store x[{a} * thread_x + {b}], i32(thread_x)
                 store y[thread_x], load(x[{c} * thread_x + {d}])
             }} }}"
        ));
        let meet = (0..40).any(|t| (0..40).any(|u| t != u && a * t + b == c * u + d));
        let races = rig.run(&chip, true).findings.iter().any(|found| found.code == Code::Race);
        assert_eq!(races, meet, "{a} t + {b} and {c} t + {d}");
    }
}
