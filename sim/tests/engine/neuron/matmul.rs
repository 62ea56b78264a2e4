use super::*;

fn product(a: &Matrix, b: &Matrix, m: usize, n: usize) -> f64 {
    (0..a.0.len()).map(|k| a[k][m] * b[k][n]).sum()
}

fn operands(chip: &'static str, dtype: &str, a: &Matrix, b: &Matrix, [m, n]: [usize; 2]) -> Bench {
    let bench = on(chip).tile("a", dtype, a).tile("b", dtype, b).zeros("y", "f32", m, n);
    bench.declare(&format!("buffer q: f32[{m}, {n}] in PSUM"))
}

#[test]
fn products_of_every_type_and_ragged_shape() {
    for (dtype, k, m, n) in
        [("f32", 128, 128, 512), ("bf16", 77, 33, 50), ("f16", 1, 1, 1), ("e4m3inf", 96, 17, 16)]
    {
        let (a, b) = (quarters(k, m, 1), quarters(k, n, 2));
        let bench = operands("trn2", dtype, &a, &b, [m, n]);
        let y = bench.y("nc_matmul q, a, b\nnc_matmul q, a, b\ntensor_copy y, q");
        y.is(|m, n| 2.0 * product(&a, &b, m, n));
    }
}

#[test]
fn runs_of_32_partitions_are_summed_in_order_and_then_as_a_tree() {
    let a = matrix(128, 4, |k, m| f64::from(((k * 37 + m * 5) % 101) as f32 / 7.0 - 7.0));
    let b = matrix(128, 20, |k, n| f64::from(((k * 13 + n * 29) % 97) as f32 / 3.0));
    operands("trn3", "f32", &a, &b, [4, 20]).y("nc_matmul q, a, b\ntensor_copy y, q").is(|m, n| {
        let run = |first: usize| {
            (first..first + 32).fold(0f32, |sum, k| (a[k][m] as f32).mul_add(b[k][n] as f32, sum))
        };
        ((run(0) + run(32)) + (run(64) + run(96))).into()
    });
}

#[test]
fn the_first_write_to_each_element_overwrites() {
    let (a, b) = (quarters(8, 8, 1), quarters(8, 6, 2));
    let bench = operands("trn2", "bf16", &a, &b, [8, 9]);
    let part = |m, n: usize, first: usize| {
        if (first..first + 6).contains(&n) { product(&a, &b, m, n - first) } else { 0.0 }
    };
    let body = "nc_matmul q[0..8, 1..7], a, b
        nc_matmul q[0..8, 0..6], a, b, fresh=true
        nc_matmul q[0..8, 3..9], a, b
        tensor_copy y, q";
    bench.y(body).is(|m, n| part(m, n, 0) + part(m, n, 3));
}

#[test]
fn bf16_psum_rounds_after_each_matmul() {
    let (a, b) = (matrix(1, 1, |_, _| 1.0), matrix(1, 2, |_, n| [256.0, 1.0][n]));
    let bench = operands("trn3", "bf16", &a, &b, [1, 1]).declare("buffer h: bf16[1, 1] in PSUM");
    let body = "nc_matmul h, a, b[0, 0]\nnc_matmul h, a, b[0, 1]\nnc_matmul h, a, b[0, 1]\ntensor_copy y, h";
    bench.y(body).is(|_, _| 256.0);
    Bench { chip: "trn2", ..bench }.refuses(body, "`dst` must be f32, not bf16");
}

#[test]
fn double_row_sums_both_rows_and_rounds_each_pair_to_11_bits() {
    let (a, b) = (quarters(70, 2 * 12, 1), quarters(70, 2 * 20, 2));
    let body = "nc_matmul q, a, b, double_row=true\ntensor_copy y, q";
    let bench = operands("trn2", "e4m3inf", &a, &b, [12, 20]);
    bench.y(body).is(|m, n| product(&a, &b, m, n) + product(&a, &b, 12 + m, 20 + n));
    Bench { chip: "trn1", ..bench }.refuses(body, "no double-row mode");
    // 64 x 64 + 1 x 1 needs 13 bits.
    let pair = Matrix(vec![vec![64.0, 1.0]]);
    operands("trn3", "e4m3", &pair, &pair, [1, 1]).y(body).is(|_, _| 4096.0);
}

#[test]
fn transposes() {
    let a =
        matrix(20, 30, |p, i| if (p, i) == (3, 4) { f64::INFINITY } else { (p * 30 + i) as f64 });
    let identity = matrix(20, 20, |p, i| (p == i).into());
    let bench = operands("trn2", "f32", &a, &identity, [30, 20]);
    for body in
        ["nc_transpose q, a", "nc_transpose q, a, vector", "nc_matmul q, a, b, transpose=true"]
    {
        bench.y(&format!("{body}\ntensor_copy y, q")).is(|p, i| a[i][p]);
    }
    // Trn1 multiplies by the identity, and 0 x inf is NaN.
    let y = Bench { chip: "trn1", ..bench }.y("nc_transpose q, a\ntensor_copy y, q");
    y.is(|p, i| if p == 4 && i != 3 { f64::NAN } else { a[i][p] });
}

/// Values whose groups of 8 partitions by 4 elements each have their own magnitude.
fn grouped(cols: usize, seed: usize) -> Matrix {
    let values = quarters(64, cols * 4, seed);
    matrix(64, cols * 4, |p, i| values[p][i] * f64::from(1 << ((p / 8 + i / 4 + seed) % 3)))
}

#[test]
fn mx_scales_lie_in_four_partitions_of_each_quadrant() {
    let (a, b) = (grouped(6, 1), grouped(6, 2));
    let bench = operands("trn3", "bf16", &a, &b, [6, 6]);
    let bench = bench.zeros("qa", "u32", 64, 6).zeros("qb", "u32", 64, 6).zeros("s", "u8", 64, 6);
    let [s, y] = bench.run(
        "quantize_mx qa, a, s, e4m3
         quantize_mx qb, b, s[4..64], e4m3
         nc_matmul_mx q, qa, qb, s, s[4..64], e4m3, e4m3
         tensor_copy y, q",
        ["s", "y"],
    );
    s.is(|p, i| {
        let Some(data) = [&a, &b].get(p % 32 / 4).copied() else { return 0.0 };
        let group = (0..32).map(|at| data[p / 32 * 32 + p % 4 * 8 + at / 4][i * 4 + at % 4].abs());
        127.0 + group.fold(0.0, f64::max).log2().floor() - 7.0
    });
    y.is(|m, n| (0..4).map(|lane| product(&a, &b, m * 4 + lane, n * 4 + lane)).sum());
}

#[test]
fn fp4_mixes_with_fp8() {
    // The e2m1 codes 1, 2, 7 and 10 are 0.5, 1, 6 and -1; the e5m2 bytes are 1, 2, 4 and 8.
    let bench = on("trn3")
        .tile("a", "u16", &matrix(32, 2, |_, _| f64::from(0xA721)))
        .tile("b", "u32", &matrix(32, 1, |_, _| f64::from(0x4844_403C)))
        .tile("s", "u8", &matrix(4, 2, |p, i| (127 + p + i) as f64))
        .zeros("y", "f32", 2, 1)
        .declare("buffer q: f32[2, 1] in PSUM");
    let y = bench.y("nc_matmul_mx q, a, b, s, s[0..4, 0], e2m1, e5m2\ntensor_copy y, q");
    y.is(|m, _| (0.5 + 2.0 + 24.0 - 8.0) * 8.0 * (1.0 + 4.0 + 16.0 + 64.0) * f64::from(1 << m));
}

#[test]
fn each_generation_has_its_limits() {
    let bench = operands("trn2", "bf16", &quarters(64, 64, 1), &quarters(64, 600, 2), [64, 600]);
    let bench = bench.zeros("w", "f32", 64, 8);
    for (body, cause) in [
        ("nc_matmul q, a, b", "600 columns of results, and the most is 512"),
        ("nc_matmul q[0..64, 500..564], a, a", "within 1 PSUM bank"),
        ("nc_matmul y[0..64, 0..64], a, a", "must be in PSUM"),
        ("nc_matmul q[0..64, 0..8], a, w", "if one input has 32 bits, both must"),
        ("nc_matmul q[0..64, 0..64], a, a, tile_rows=32", "needs 64 rows, and its tile has 32"),
        ("nc_matmul q[0..64, 0..64], a, a, tile_rows=64, tile_row=32", "cannot start at row 32"),
        ("nc_matmul_mx q, a, a, a, a, e5m2, e5m2", "multiplies no MX"),
        ("nc_transpose b[0..64, 0..64], a, vector", "32 x 32 at most"),
    ] {
        bench.refuses(body, cause);
    }
    Bench { chip: "trn3", ..bench }.run("nc_matmul q, a, b", []);
}
