use std::f64::consts::{PI, SQRT_2};

use tiletime_isa::num::math::libm::erf;

use super::*;

fn two_inputs() -> (Matrix, Matrix, Matrix, Bench) {
    let (a, b, c) = (quarters(40, 24, 1), quarters(40, 24, 2), quarters(40, 1, 3));
    let bench = on("trn3").tile("a", "bf16", &a).tile("b", "f32", &b).tile("c", "f32", &c);
    (a, b, c, bench.zeros("y", "f32", 40, 24).zeros("r", "f32", 40, 1))
}

#[test]
fn every_arithmetic_operator() {
    type Operator = fn(f64, f64) -> f64;
    let operators: [(&str, Operator); 19] = [
        ("add", |a, b| a + b),
        ("subtract", |a, b| a - b),
        ("multiply", |a, b| a * b),
        ("maximum", f64::max),
        ("minimum", f64::min),
        ("equal", |a, b| (a == b).into()),
        ("not_equal", |a, b| (a != b).into()),
        ("less", |a, b| (a < b).into()),
        ("less_equal", |a, b| (a <= b).into()),
        ("greater", |a, b| (a > b).into()),
        ("greater_equal", |a, b| (a >= b).into()),
        ("logical_and", |a, b| (a * b != 0.0).into()),
        ("logical_or", |a, b| (a.abs() + b.abs() != 0.0).into()),
        ("logical_xor", |a, b| ((a == 0.0) != (b == 0.0)).into()),
        ("abs_max", |a, b| if a * a > b * b { a } else { b }),
        ("abs_min", |a, b| if a * a < b * b { a } else { b }),
        ("abs", |a, _| a.abs()),
        ("square", |a, _| a * a),
        ("relu", |a, _| a.max(0.0)),
    ];
    let (a, b, c, bench) = two_inputs();
    for (name, op) in operators {
        if ["abs", "square", "relu"].contains(&name) {
            bench.y(&format!("tensor_scalar y, a, {name}")).is(|p, i| op(a[p][i], 0.0));
            continue;
        }
        bench.y(&format!("tensor_tensor y, a, b, {name}")).is(|p, i| op(a[p][i], b[p][i]));
        bench
            .y(&format!("tensor_scalar y, a, {name}, c, reverse0=true"))
            .is(|p, i| op(c[p][0], a[p][i]));
    }
    bench.y("tensor_tensor y, a, b, power, gpsimd").is_near(1e-6, |p, i| a[p][i].powf(b[p][i]));
    bench.y("tensor_scalar y, a, subtract, 0.5, multiply, c").is(|p, i| (a[p][i] - 0.5) * c[p][0]);
    bench
        .y("scalar_tensor_tensor y, a, multiply, c, subtract, b, reverse1=true")
        .is(|p, i| b[p][i] - a[p][i] * c[p][0]);
}

#[test]
fn integers_are_exact_only_on_gpsimd_or_in_bitwise_operators() {
    let big = matrix(2, 3, |p, i| (16_777_217 + 2 * i) as f64 * if p == 0 { 1.0 } else { -1.0 });
    let bench = on("trn2").tile("a", "i32", &big).zeros("z", "i32", 2, 3).zeros("y", "i32", 2, 3);
    bench.y("tensor_tensor y, a, z, add, gpsimd").is(|p, i| big[p][i]);
    bench.y("tensor_copy y, a").is(|p, i| big[p][i]);
    bench.y("tensor_tensor y, a, z, add").is(|p, i| f64::from(big[p][i] as f32));
    bench.y("tensor_tensor y, a, z, bitwise_xor").is(|p, i| big[p][i]);
    bench
        .y("tensor_scalar y, a, right_shift, 4, bitwise_or, 3")
        .is(|p, i| f64::from(big[p][i] as i32 as u32 >> 4 | 3));
    bench.y("memset y, 16777217").is(|_, _| 16_777_217.0);
    bench.refuses("tensor_scalar y, a, left_shift, 1, add, 1", "both bitwise or both arithmetic");
}

#[test]
fn casts_round_to_nearest_even_and_saturate_integers() {
    let values = Matrix(vec![vec![0.5, 1.5, 2.5, -300.0, 300.0, 240.0]]);
    let cast =
        |dtype| on("trn2").tile("a", "f32", &values).zeros("y", dtype, 1, 6).y("tensor_copy y, a");
    assert_eq!(cast("i8")[0], [0.0, 2.0, 2.0, -128.0, 127.0, 127.0]);
    assert_eq!(cast("u8")[0], [0.0, 2.0, 2.0, 0.0, 255.0, 240.0]);
    assert_eq!(cast("e4m3inf")[0], [0.5, 1.5, 2.5, f64::NEG_INFINITY, f64::INFINITY, 240.0]);
}

#[test]
fn patterns_can_repeat_reverse_and_permute() {
    let (a, _, _, bench) = two_inputs();
    bench
        .y("tensor_copy y, ap(a[0, 23], bf16, shape(40, 24), strides(1, -1))")
        .is(|p, i| a[p][23 - i]);
    bench.y("tensor_copy y, ap(a, bf16, shape(40, 6, 4), strides(1, 1, 0))").is(|p, i| a[p][i / 4]);
    bench
        .y("tensor_copy ap(y, f32, shape(40, 2, 3, 4), strides(1, 1, 2, 6)), a")
        .is(|p, i| a[p][i % 2 * 12 + i / 2 % 3 * 4 + i / 6]);
    bench.y("tensor_copy y[32..40], a[0..8]").is(|p, i| if p < 32 { 0.0 } else { a[p - 32][i] });
}

#[test]
fn every_activation_function() {
    fn sigmoid(x: f64) -> f64 {
        1.0 / (1.0 + (-x).exp())
    }
    fn gelu(x: f64) -> f64 {
        0.5 * x * (1.0 + erf(x / SQRT_2))
    }
    fn slope(f: fn(f64) -> f64, x: f64) -> f64 {
        (f(x + 1e-6) - f(x - 1e-6)) / 2e-6
    }
    type Function = fn(f64) -> f64;
    let functions: [(&str, Function); 27] = [
        ("copy", |x| x),
        ("square", |x| x * x),
        ("sigmoid", sigmoid),
        ("relu", |x| x.max(0.0)),
        ("prelu", |x| x.max(0.25 * x)),
        ("gelu", gelu),
        ("gelu_dx", |x| slope(gelu, x)),
        ("gelu_apprx_tanh", |x| {
            0.5 * x * (1.0 + ((2.0 / PI).sqrt() * (x + 0.044715 * x.powi(3))).tanh())
        }),
        ("gelu_apprx_sigmoid", |x| x * sigmoid(1.702 * x)),
        ("gelu_apprx_sigmoid_dx", |x| slope(|x| x * sigmoid(1.702 * x), x)),
        ("silu", |x| x * sigmoid(x)),
        ("silu_dx", |x| slope(|x| x * sigmoid(x), x)),
        ("tanh", f64::tanh),
        ("softplus", |x| x.exp().ln_1p()),
        ("mish", |x| x * x.exp().ln_1p().tanh()),
        ("erf", erf),
        ("erf_dx", |x| slope(erf, x)),
        ("exp", f64::exp),
        ("log", f64::ln),
        ("log1p", f64::ln_1p),
        ("sin", f64::sin),
        ("arctan", f64::atan),
        ("sqrt", f64::sqrt),
        ("rsqrt", |x| x.powf(-0.5)),
        ("reciprocal", f64::recip),
        ("sign", |x| x / x.abs()),
        ("abs", f64::abs),
    ];
    let (a, _, c, bench) = two_inputs();
    for (name, function) in functions {
        let is_narrow = ["log", "sin", "arctan", "sqrt", "rsqrt"].contains(&name);
        let (scale, bias) = if is_narrow { ("0.25", 0.75) } else { ("c", 0.03125) };
        let y =
            bench.y(&format!("activation y, a, {name}, scale={scale}, bias={bias}, slope=0.25"));
        y.is_near(2e-6, |p, i| function(a[p][i] * if is_narrow { 0.25 } else { c[p][0] } + bias));
    }
    let y = bench.y("activation y, a, exp, bias=c, op1=subtract, engine=vector");
    y.is_near(1e-6, |p, i| (a[p][i] - c[p][0]).exp());
}

#[test]
fn accumulators_carry_over_and_each_engine_has_its_own() {
    let (a, b, c, bench) = two_inputs();
    let [r] = bench.run(
        "activation y, a, square, reduce=reset_reduce
         tensor_scalar y, b, add, 1, reduce=reset_reduce, reduce_op=maximum
         activation y, b, copy, reduce=reduce, dst_reduce=r",
        ["r"],
    );
    r.is(|p, _| a[p].iter().map(|x| x * x).chain(b[p].iter().copied()).sum());
    let body = "tensor_scalar y, a, multiply, 0.5, reduce=load_reduce, reduce_op=maximum, \
                reduce_init=c, dst_reduce=r, negate=true";
    bench.run(body, ["r"])[0].is(|p, _| -a[p].iter().fold(c[p][0], |most, x| most.max(x / 2.0)));
}

#[test]
fn reductions_and_scans() {
    let (a, b, c, bench) = two_inputs();
    bench.run("tensor_reduce r, a, add, negate=true", ["r"])[0]
        .is(|p, _| -a[p].iter().sum::<f64>());
    let windows = |p: usize, i: usize| a[p][i * 4..][..4].iter().copied().fold(f64::MAX, f64::min);
    bench
        .y("tensor_reduce y[0..40, 0..6], a, minimum")
        .is(|p, i| if i < 6 { windows(p, i) } else { 0.0 });
    let mean = |i: usize| (0..40).map(|p| a[p][i]).sum::<f64>() / 40.0;
    bench
        .y("tensor_partition_reduce y[0], a, average")
        .is_near(1e-7, |p, i| if p == 0 { mean(i) } else { 0.0 });
    bench
        .y("tensor_tensor_scan y, a, b, subtract, maximum, initial=c")
        .is(|p, i| (0..=i).fold(c[p][0], |r, k| (a[p][k] - r).max(b[p][k])));
    bench
        .y("tensor_scalar_cumulative y, a, multiply, c, reduce=reset_reduce")
        .is(|p, i| a[p][..=i].iter().sum::<f64>() * c[p][0]);
}

#[test]
fn batch_statistics_merge_to_the_mean_and_variance() {
    let (a, _, _, bench) = two_inputs();
    let y = bench.y("bn_stats y[0..40, 0..6], a[0..40, 0..9]
         bn_stats y[0..40, 6..12], a[0..40, 9..24]
         bn_aggr y[0..40, 12..14], y[0..40, 0..12]");
    let moments = |values: Vec<f64>| {
        let (count, mean) = (values.len() as f64, values.iter().sum::<f64>() / values.len() as f64);
        [count, mean, values.iter().map(|x| (x - mean).powi(2)).sum()]
    };
    y.is_near(1e-5, |p, i| match i {
        0..12 => {
            let part = if i < 6 { &a[p][..9] } else { &a[p][9..] };
            moments(part.iter().copied().skip(i / 3 % 2).step_by(2).collect())[i % 3]
        }
        12 => moments(a[p].to_vec())[1],
        13 => moments(a[p].to_vec())[2] / 24.0,
        _ => 0.0,
    });
}

#[test]
fn ramps_and_selects() {
    let (a, b, c, bench) = two_inputs();
    let flags = matrix(40, 24, |p, i| ((p + i) % 3) as f64);
    let bench = bench.tile("m", "u8", &flags);
    bench
        .y("iota y, ramp(7, shape(40, 4, 6), strides(100, -10, 1))")
        .is(|p, i| (7 + 100 * p + i % 6) as f64 - (i / 6 * 10) as f64);
    bench
        .y("affine_select y, a, ramp(0, shape(40, 24), strides(1, -1)), -9, greater_equal")
        .is(|p, i| if p >= i { a[p][i] } else { -9.0 });
    let body = "range_select y, a, greater, c, less, 20, start=-1, reduce=reset_reduce, \
                reduce_op=maximum, dst_reduce=r";
    let [y, r] = bench.run(body, ["y", "r"]);
    y.is(|p, i| if i as f64 - 1.0 > c[p][0] && i < 21 { a[p][i] } else { f32::MIN.into() });
    r.is(|p, _| y[p].iter().copied().fold(f64::MIN, f64::max));
    bench
        .y("select_reduce y, m, a, c, reverse=true")
        .is(|p, i| if flags[p][i] == 0.0 { a[p][i] } else { c[p][0] });
    bench
        .y("tensor_copy y, a\ntensor_copy_predicated y, b, m")
        .is(|p, i| if flags[p][i] == 0.0 { a[p][i] } else { b[p][i] });
}

#[test]
fn random_numbers_have_their_distribution_and_follow_their_state() {
    let bench =
        on("trn3").zeros("y", "f32", 64, 256).zeros("z", "f32", 64, 256).zeros("s", "u32", 64, 24);
    let mean = |of: &Matrix| of.0.iter().flatten().sum::<f64>() / 16384.0;
    let [y, z] = bench.run(
        "rand_get_state s, vector
         rng y, uniform=true, min=2, max=4
         rand_set_state vector, s
         rng z, uniform=true, min=2, max=4",
        ["y", "z"],
    );
    assert!(y == z && y[0] != y[1] && y.0.iter().flatten().all(|x| (2.0..=4.0).contains(x)));
    // Each bound is about four standard errors.
    assert!((mean(&y) - 3.0).abs() < 0.02);
    assert!((mean(&bench.y("memset y, 1\ndropout y, y, 0.25")) - 0.75).abs() < 0.015);
}

#[test]
fn operands_that_do_not_fit_are_refused() {
    let bench = two_inputs().3.declare("buffer q: f32[40, 24] in PSUM");
    for (body, cause) in [
        ("tensor_tensor y, q, q, add", "cannot both be in PSUM"),
        ("tensor_tensor y, a, c, add", "has 40 partitions of 1 elements, and needs 40 of 24"),
        ("tensor_tensor y, a, b, bitwise_and", "`data1` must be i8 or"),
        ("tensor_tensor y, a, b, add, scalar", "no `tensor_tensor` on its scalar engine"),
        ("tensor_copy y, q, gpsimd", "must be in SBUF, not in PSUM"),
        ("tensor_copy y, a_hbm", "not in HBM"),
        ("tensor_copy y[0..8], ap(a, bf16, shape(8, 24), strides(2, 1))", "skips partitions"),
        (
            "tensor_copy y[0..8], ap(a, bf16, shape(8, 24), strides(1, 131072))",
            "steps into another partition",
        ),
        ("activation y, a, sigmoid, engine=vector", "cannot compute `sigmoid`"),
        ("tensor_reduce y[0..40, 0..5], a, add", "do not fold"),
    ] {
        bench.refuses(body, cause);
    }
    let old = Bench { chip: "trn1", ..bench };
    old.refuses("range_select y, a, less, c, less, c", "trn1 has no `range_select`");
    old.refuses("activation y, a, exp, engine=vector", "cannot compute `exp`");
    old.refuses("tensor_scalar y, a, maximum, 0, engine=scalar", "only multiply, then add");
    old.refuses("core_barrier", "no barrier");
}
