//! Expected times are those of hardware traces and of the vendor's formulas, as `models/chips/` cites them.

use super::*;

const TILES: &str = "tensor x: f32[256, 8000]
    buffer a: f32[128, 8000] in SBUF; buffer b: f32[128, 4000] in SBUF; buffer c: f32[128, 4000] in SBUF
    buffer g: f16[128, 4000] in SBUF; buffer h: f16[128, 4000] in SBUF; buffer k: f16[128, 4000] in SBUF
    buffer q: f32[128, 512] in PSUM; buffer r: f32[128, 512] in PSUM; buffer t: f16[128, 128] in PSUM";

/// The nanoseconds of a kernel, without the launch.
fn time(chip: &str, body: &str) -> f64 {
    time_of(chip, &format!("{TILES}\nneuron {{\n{body}\n}}"))
}

fn time_of(chip: &str, source: &str) -> f64 {
    let (chip, mut rig) = (Chip::load(chip).unwrap(), Rig::new(source));
    let mut options = tiletime_sim::Options::default();
    (options.values, options.checks) = (false, false);
    let outcome = tiletime_sim::simulate(&rig.program, &chip, &mut rig.inputs, &options).unwrap();
    outcome.cycles.unwrap_or_else(|| panic!("{:#?}", outcome.findings)) as f64 * 1000.0
        / chip.clock_mhz
}

/// What each further turn of a long loop adds.
fn interval(chip: &str, body: &str) -> f64 {
    let turns = |count| time(chip, &format!("for i in 0..{count} {{\n{body}\n}}"));
    (turns(150) - turns(100)) / 50.0
}

#[track_caller]
fn near(found: f64, wanted: f64, share: f64) {
    assert!((found / wanted - 1.0).abs() <= share, "{found} ns, not {wanted}");
}

fn cols(name: &str, count: usize) -> String {
    format!("{name}[0..128, 0..{count}]")
}

#[test]
fn vector_latencies_are_the_measured_ones() {
    let add = |chip, n| {
        time(
            chip,
            &format!("tensor_tensor {}, {}, {}, add", cols("a", n), cols("b", n), cols("c", n)),
        )
    };
    for (chip, n, measured) in [
        ("trn2", 1000, 1200.0),
        ("trn2", 2000, 2241.0),
        ("trn1", 1000, 2016.0),
        ("trn1", 2000, 3821.0),
    ] {
        near(add(chip, n), measured, 0.015);
    }
    near(time("trn2", "tensor_reduce a[0..128, 0..222], g[0..128, 0..444], maximum"), 615.0, 0.015);
    near(time("trn2", "tensor_copy a[0..128, 0..128], q[0..128, 0..128]"), 290.0, 0.015);
}

#[test]
fn fast_modes_follow_types_strides_and_memories() {
    let cycles =
        |chip, body| interval(chip, body) * if chip == "trn1" { 1.12 } else { 0.96 } - 62.0;
    near(cycles("trn2", "tensor_copy g, h"), 1000.0, 0.001);
    near(cycles("trn1", "tensor_copy g, h"), 4000.0, 0.001);
    near(
        cycles(
            "trn2",
            "tensor_scalar g[0..128, 0..2000], ap(h, f16, shape(128, 2000), strides(1, 2)), add, 1",
        ),
        1000.0,
        0.001,
    );
    near(cycles("trn2", "tensor_copy g[0..128, 0..128], t"), 64.0, 0.01);
    near(cycles("trn2", "tensor_tensor g, h, k, add"), 2000.0, 0.001);
    near(
        cycles("trn1", "tensor_tensor b[0..128, 0..512], c[0..128, 0..512], q, add"),
        512.0,
        0.001,
    );
    near(cycles("trn2", "activation b, c, reciprocal, engine=vector"), 32000.0, 0.001);
}

#[test]
fn scalar_loads_a_table_only_for_a_function_outside_it() {
    let copy = "tensor_copy a[0..128, 0..420], q[0..128, 0..420], scalar";
    near(time("trn2", copy), 1283.0 + 509.0, 0.01);
    near(interval("trn2", copy), (420.0 + 73.0) / 1.2, 0.001);
    let pair = |first, second| {
        interval("trn2", &format!("activation b, c, {first}\nactivation g, h, {second}"))
    };
    near(pair("exp", "log"), pair("copy", "copy"), 0.001);
    near(pair("exp", "sqrt") - pair("copy", "copy"), 2.0 * 1283.0, 0.1);
    // The load needs no data, so it hides behind a wait.
    let after_wait =
        time("trn2", &format!("memset b, 0; sem_inc vector, 0; sem_wait scalar, 0, 1\n{copy}"));
    near(after_wait, time("trn2", "memset b, 0") + 35.0 + 509.0, 0.005);
}

#[test]
fn a_dependent_instruction_waits_for_the_one_before() {
    near(interval("trn1", "activation a[0, 0], a[0, 0], copy"), 189.0, 0.01);
}

#[test]
fn the_array_reaches_its_measured_intervals() {
    near(
        interval("trn2", "nc_matmul q[0..128, 0..444], g[0..128, 0..128], h[0..128, 0..444]"),
        187.5,
        0.005,
    );
    near(
        interval("trn2", "nc_matmul q[0..128, 0..420], b[0..128, 0..128], c[0..128, 0..420]"),
        705.0,
        0.005,
    );
    near(interval("trn2", "nc_transpose t, g[0..128, 0..128]"), 55.0, 0.02);
    near(interval("trn2", "nc_transpose q[0..128, 0..128], b[0..128, 0..128]"), 109.0, 0.02);
    near(
        interval("trn1", "nc_matmul q[0..128, 0..8], g[0..128, 0..128], h[0..128, 0..8]") * 2.8,
        64.0,
        0.005,
    );
}

#[test]
fn disjoint_tiles_of_the_array_work_at_once() {
    let pair = |row| {
        let matmul = |row| {
            format!("nc_matmul q, g[0..64, 0..128], h[0..64, 0..512], tile_rows=64, tile_row={row}")
        };
        interval("trn2", &format!("{}\n{}", matmul(0), matmul(row)))
    };
    near(pair(0), 2.0 * pair(64), 0.005);
}

#[test]
fn the_array_starts_at_half_rate_and_cools_when_idle() {
    let matmuls = |count| {
        format!(
            "for i in 0..{count} {{ nc_matmul q[0..128, 0..444], g[0..128, 0..128], h[0..128, 0..444] }}\n"
        )
    };
    let sixth = |before: &str| {
        time("trn2", &(before.to_owned() + &matmuls(6)))
            - time("trn2", &(before.to_owned() + &matmuls(5)))
    };
    near(sixth(""), 370.0, 0.02);
    near(sixth(&matmuls(20)), 187.5, 0.01);
    let pause = "sem_inc tensor, 0; sem_wait vector, 0, 1; memset a, 1; sem_inc vector, 1; sem_wait tensor, 1, 1\n";
    near(sixth(&(matmuls(40) + pause)), 370.0, 0.02);
}

#[test]
fn engines_meet_only_on_shared_ports() {
    let overlap = |chip, first: &str, second: &str| {
        let [a, b, both] =
            [first, second, &format!("{first}\n{second}")].map(|body| interval(chip, body));
        (a + b - both) / a.min(b)
    };
    let (from_q, iota) =
        ("tensor_copy b[0..128, 0..512], q", "memset a[0..128, 0..512], 1, gpsimd");
    let scalar_from = |bank| format!("tensor_copy c[0..128, 0..512], {bank}, scalar");
    for (chip, first, second, overlaps) in [
        ("trn2", from_q, &*scalar_from("r"), true),
        ("trn2", from_q, &scalar_from("q"), false),
        ("trn1", from_q, &scalar_from("r"), false),
        ("trn2", from_q, iota, true),
        ("trn1", from_q, iota, false),
        ("trn2", "tensor_copy g, h", iota, false),
    ] {
        let found = overlap(chip, first, second);
        assert!(
            (found - f64::from(u8::from(overlaps))).abs() < 0.05,
            "{chip}: {first}; {second}: {found}"
        );
    }
}

#[test]
fn transfers_take_their_measured_times() {
    let store = |n| format!("dma_copy {}, {}", cols("x", n), cols("a", n));
    near(time("trn2", &store(1000)), 2600.0, 0.03);
    near(time("trn2", &store(2000)), 3770.0, 0.04);
    near(interval("trn2", &store(1000)), 1245.0, 0.04);
    // One engine serves eight partitions: 4 x 8 KiB took 1416 ns.
    near(interval("trn2", "dma_copy a[0..4, 0..2048], x[0..4, 0..2048]"), 1416.0, 0.12);
    near(interval("trn2", &format!("{}, dge=hwdge", store(8))), 690.0, 0.05);
    near(interval("trn2", &format!("{}, engine=gpsimd, dge=swdge", store(1))), 610.0, 0.1);
}

#[test]
fn descriptors_built_at_run_time_cost_the_engines_time() {
    let load = |rows, len| {
        format!(
            "dma_copy a[0..128, 0..{}], ap(x, f32, shape(128, {rows}, {len}), strides(8000, 1500, 1)), dge=hwdge",
            rows * len
        )
    };
    near(128.0 * 4096.0 / interval("trn2", &load(4, 256)), 259.0, 0.03);
    near(128.0 * 4096.0 / interval("trn2", &load(1, 1024)), 354.0, 0.03);
}

#[test]
fn each_queue_has_a_generator_that_feeds_one_transfer_at_a_time() {
    let load = |n, engine| {
        format!("dma_copy {}, {}, dge=hwdge, engine={engine}\n", cols("a", n), cols("x", n))
    };
    let (long, short) = (load(4000, "sync"), load(1, "sync"));
    let [each_long, each_short] = [&long, &short].map(|body| interval("trn2", body));
    near(interval("trn2", &(long + &short.repeat(4))), each_long + 4.0 * each_short, 0.01);
    near(interval("trn2", &(short + &load(1, "scalar"))), each_short, 0.01);
}

#[test]
fn queues_share_the_dma_engines_and_cores_share_hbm() {
    let load = "dma_copy b, x[0..128, 0..4000]";
    let alone = interval("trn2", load);
    near(interval("trn2", &format!("{load}\n{load}, engine=scalar")), 2.0 * alone, 0.01);
    // A short transfer on another queue gets a turn long before a long one ends.
    let short =
        "dma_copy g[0..128, 0..8], h[0..128, 0..8], 1, scalar; sem_wait vector, 1, 16; memset c, 1";
    near(
        time("trn2", &format!("dma_copy a, x[0..128]\n{short}")),
        time("trn2", "dma_copy a, x[0..128]"),
        0.02,
    );
    let both =
        time_of("trn2", &format!("blocks 2\n{TILES}\nneuron {{ for i in 0..100 {{ {load} }} }}"));
    near(200.0 * 2_048_000.0 / both, 725.0, 0.02);
}

#[test]
fn a_waiting_engine_holds_up_no_other() {
    let waits = "sem_wait vector, 0, 1\nfor i in 0..5000 { memset a[0, 0], 1 }\nsem_inc sync, 0";
    near(time("trn1", waits), 35.0 + time("trn1", "for i in 0..5000 { memset a[0, 0], 1 }"), 1e-5);
}
