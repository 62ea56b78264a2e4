use super::*;

fn row(values: &[i32]) -> Matrix {
    Matrix(vec![values.iter().copied().map(f64::from).collect()])
}

#[test]
fn the_top_eight_and_their_positions() {
    let data = row(&[1, 9, 3, 9, 5, -6, 7, 8, 2, 4]);
    let bench = on("trn2").tile("a", "f32", &data).zeros("v", "f32", 1, 8).zeros("y", "u32", 1, 8);
    let [v, y] = bench.run("max8 v, a\nnc_find_index8 y, a, v", ["v", "y"]);
    assert_eq!((v, y), (row(&[9, 9, 8, 7, 5, 4, 3, 2]), row(&[1, 3, 7, 6, 4, 9, 2, 8])));
    bench.y("nc_find_index8 y, a, v").is(|_, _| u32::MAX.into());
}

/// The example of the `nki.isa` reference.
#[test]
fn replacement_pairs_repeats_from_last_to_first() {
    let bench = on("trn2")
        .tile("a", "f32", &row(&[1, 2, 3, 4, 8, 8, 8, 8, 8, 8, 8]))
        .tile("v", "f32", &row(&[3, 8, 8, 8, 8, 8, 8, 8]))
        .zeros("y", "u32", 1, 8);
    let [a, y] = bench.run("nc_match_replace8 a, a, v, -1, y", ["a", "y"]);
    assert_eq!(y, row(&[2, 10, 9, 8, 7, 6, 5, 4]));
    assert_eq!(a, row(&[1, 2, -1, 4, -1, -1, -1, -1, -1, -1, -1]));
}

#[test]
fn top_k_reads_sixteen_partitions_column_by_column() {
    // Element e holds e * 5 % 42, and 17 is the inverse of 5 modulo 42. Those from 42 on are not read.
    let data =
        matrix(16, 3, |p, i| if i * 16 + p < 42 { ((i * 16 + p) * 5 % 42) as f64 } else { 99.0 });
    let bench =
        on("trn2").tile("a", "bf16", &data).zeros("v", "bf16", 16, 4).zeros("y", "u32", 16, 4);
    let [v, y] = bench.run("topk v, y, a, 42", ["v", "y"]);
    v.is(|_, i| (38 + i) as f64);
    y.is(|_, i| ((38 + i) * 17 % 42) as f64);
}

#[test]
fn a_shuffle_applies_its_mask_to_each_quadrant() {
    let (a, old) = (quarters(64, 5, 1), quarters(64, 5, 2));
    let bench = on("trn2").tile("a", "f16", &a).tile("y", "f16", &old);
    bench.y("nc_stream_shuffle y, a, 0x1f1e1d1c1b1a1918, 0, -1, 0x0505050505050505").is(|p, i| {
        let quadrant = p / 32 * 32;
        [a[quadrant + 24 + p % 8][i], a[quadrant][i], old[p][i], a[quadrant + 5][i]][p % 32 / 8]
    });
}

#[test]
fn gathers_and_scatters_stay_in_their_partition() {
    let (a, at) = (quarters(32, 40, 1), matrix(32, 20, |p, i| ((p * 7 + i * 3) % 20) as f64));
    let bench = on("trn3").tile("a", "f32", &a).tile("w", "u32", &at).tile("h", "u16", &at);
    let bench = bench.zeros("y", "f32", 32, 20).zeros("z", "f32", 32, 40);
    let shared = |p: usize, i: usize| at[p / 16 * 16 + i % 16][i / 16] as usize;
    bench.y("nc_n_gather y, a, w").is(|p, i| a[p][at[p][i] as usize]);
    bench.run("local_gather z, a, h, run=2", ["z"])[0].is(|p, i| a[p][shared(p, i / 2) + i % 2]);
    bench.y("tensor_copy_indirect y, a, h").is(|p, i| a[p][shared(p, i)]);
    bench
        .y("tensor_copy_indirect y, a[0..32, 0..9], h, scatter=true")
        .is(|p, i| (0..9).rfind(|&from| shared(p, from) == i).map_or(0.0, |from| a[p][from]));
}

/// The first row is the example of the `nki.isa` reference.
#[test]
fn nonzero_positions_in_every_sixteenth_partition() {
    let data =
        matrix(
            17,
            8,
            |p, i| if p == 16 { 0.0 } else { [0.0, 1.0, 1.0, 0.0, 0.0, 1.0, 0.0, 0.0][i] },
        );
    let y = on("trn2")
        .tile("a", "i32", &data)
        .zeros("y", "i32", 17, 9)
        .y("nonzero_with_count y, a, 16");
    assert_eq!(y[0], row(&[17, 18, 21, -1, -1, -1, -1, -1, 3])[0]);
    assert_eq!(y[1], [0.0; 9]);
    assert_eq!(y[16], row(&[-1, -1, -1, -1, -1, -1, -1, -1, 0])[0]);
}

#[test]
fn sequence_bounds_mark_padding() {
    let bench = on("trn2").tile("a", "i32", &row(&[1, 1, 2, 2, 2, 0])).zeros("y", "i32", 1, 12);
    assert_eq!(bench.y("sequence_bounds y, a"), row(&[0, 0, 2, 2, 2, 6, 2, 2, 5, 5, 5, -1]));
}
