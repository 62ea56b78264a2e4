use super::*;

const GATHER: &str = "engine=gpsimd, dge=swdge, index_stride=6, index_limit=200";

fn table() -> (Matrix, Matrix, Bench) {
    let (t, old) = (matrix(200, 6, |p, i| (p * 6 + i) as f64), quarters(8, 6, 1));
    let bench = on("trn2").tile("t", "f32", &t).tile("y", "f32", &old);
    (t, old, bench)
}

#[test]
fn elements_pair_in_order_whatever_the_shapes() {
    let (t, _, bench) = table();
    bench
        .y("dma_copy y, ap(t_hbm, f32, shape(4, 12), strides(24, 2))")
        .is(|p, i| ((p * 6 + i) * 2) as f64);
    bench.y("dma_copy y, ap(t_hbm[3], f32, shape(8, 6), strides(0, 1))").is(|_, i| t[3][i]);
    bench
        .y("dma_copy y, ap(t_hbm, f32, shape(3, 2, 8), strides(100, 10, 1)), transpose=true")
        .is(|p, i| (i % 3 * 100 + i / 3 * 10 + p) as f64);
    let narrow = bench.zeros("h", "bf16", 1, 6);
    // Between 1024 and 2048, bf16 has every eighth whole number.
    assert_eq!(
        narrow.run("dma_copy h, t_hbm[199]", ["h"])[0][0],
        [1192.0, 1192.0, 1200.0, 1200.0, 1200.0, 1200.0]
    );
    narrow.refuses("dma_copy h, t_hbm[0], dge=hwdge", "cannot cast");
    let endless = "ap(t_hbm, f32, shape(40000, 40000), strides(0, 0))";
    narrow.refuses(&format!("dma_copy {endless}, {endless}"), "the same bytes over and over");
    narrow.refuses("dma_copy y, t_hbm[0]", "48 elements, and `src` 6");
}

#[test]
fn a_held_sum_is_rounded_once() {
    let parts = Matrix(vec![vec![256.0, 1.0]]);
    let bench = on("trn2").tile("a", "bf16", &parts).zeros("y", "bf16", 1, 1);
    let body =
        "dma_copy y, a[0, 0], hold=true\ndma_copy y, a[0, 1], hold=true\ndma_copy y, a[0, 1]";
    bench.y(body).is(|_, _| 258.0);
}

#[test]
fn indices_gather_scatter_and_skip() {
    let (t, old, bench) = table();
    let at = matrix(8, 1, |p, _| [5.0, 199.0, 200.0, 0.0, -1.0, 7.0, 9.0, 8.0][p]);
    let bench = bench.tile("at", "i32", &at);
    let row = |p: usize| (0.0..200.0).contains(&at[p][0]).then_some(at[p][0] as usize);
    let rows = "ap(t_hbm, f32, shape(8, 6), strides(0, 1))";
    bench
        .y(&format!("dma_copy y, {rows}, gather=at, oob=skip, {GATHER}"))
        .is(|p, i| row(p).map_or(old[p][i], |r| t[r][i]));
    let [added] = bench.run(
        &format!("dma_copy {rows}, y, scatter=at, accumulate=true, oob=skip, {GATHER}"),
        ["t"],
    );
    added.is(|r, i| t[r][i] + (0..8).find(|&p| row(p) == Some(r)).map_or(0.0, |p| old[p][i]));
    // One index moves the whole tile, whose last seven rows then lie beyond the tensor.
    bench
        .y(&format!("dma_copy y, t_hbm[0..8], gather=at[1], oob=skip, {GATHER}"))
        .is(|p, i| if p == 0 { t[199][i] } else { old[p][i] });
    bench.y("let r = load(at[0, 0])\ndma_copy y, t_hbm[ds(r, 8)]").is(|p, i| t[5 + p][i]);
}

#[test]
fn a_gathering_transpose_reads_its_indices_by_column() {
    let (at, t) =
        (matrix(128, 2, |p, i| (p + i * 70) as f64), matrix(200, 6, |p, i| (p * 6 + i) as f64));
    let body = format!(
        "dma_copy z, ap(t_hbm, f16, shape(256, 4), strides(0, 1)), transpose=true, gather=at, {GATHER}"
    );
    let bench = on("trn2").tile("t", "f16", &t).tile("at", "u32", &at).zeros("z", "f16", 4, 256);
    bench.run(&body, ["z"])[0].is(|p, i| t[at[i % 128][i / 128] as usize][p]);
}

#[test]
fn a_timing_only_launch_still_computes_its_indices() {
    let bench = table().2.zeros("at", "i32", 8, 1).zeros("f", "f32", 8, 4);
    let gathers = |value| {
        let body = format!(
            "memset f, {value}
             activation f, f, copy, reduce=reset_reduce
             activation f, f, copy, dst_reduce=at
             dma_copy y, ap(t_hbm, f32, shape(8, 6), strides(0, 1)), gather=at, {GATHER}"
        );
        Rig::new(&bench.source(&body)).run(&Chip::load("trn2").unwrap(), false).findings
    };
    assert!(gathers(49).is_empty());
    assert!(gathers(50)[0].message.contains("index 200 is outside"));
}
