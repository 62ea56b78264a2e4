//! Every module of the shared corpus of Triton kernels, on the chip that it was compiled for.

use tiletime::DType::{Bf16, F16, F32, I8, I32};
use tiletime::{Code, Status};

use super::Argument::{self, Float, In, Int, Out};
use super::{check, integers, launch, noise, product, table, transposed};

fn map(values: &[f64], function: impl Fn(f64) -> f64) -> Vec<f64> {
    values.iter().copied().map(function).collect()
}

fn zip(a: &[f64], b: &[f64], function: impl Fn(f64, f64) -> f64) -> Vec<f64> {
    a.iter().zip(b).map(|(&a, &b)| function(a, b)).collect()
}

fn by_rows(values: &[f64], width: usize, function: impl Fn(&[f64]) -> Vec<f64>) -> Vec<f64> {
    values.chunks(width).flat_map(function).collect()
}

fn softmax(row: &[f64]) -> Vec<f64> {
    let total: f64 = map(row, f64::exp).iter().sum();
    map(row, |value| value.exp() / total)
}

fn silu(value: f64) -> f64 {
    value / (1.0 + (-value).exp())
}

fn normalised(row: &[f64]) -> Vec<f64> {
    let mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
    let centre = mean(row);
    let spread = (mean(&map(row, |value| (value - centre).powi(2))) + 1e-5).sqrt();
    map(row, |value| (value - centre) / spread)
}

/// The grid and arguments of a kernel that only the vector cores run.
fn vector_case(name: &str) -> Option<([u64; 2], Vec<Argument>)> {
    let pair = |count| (noise(count, 1), noise(count, 2));
    let (blocks, arguments) = match name {
        "vadd_masked" => {
            let (a, b) = pair(2501);
            let sum = zip(&a, &b, |a, b| a + b);
            (3, vec![In(F32, a), In(F32, b), Out(F32, sum), Int(2501)])
        }
        "axpy_loop" => {
            let (a, b) = pair(20001);
            let sum = zip(&a, &b, |a, b| 1.5 * a + b);
            (2, vec![In(F32, a), In(F32, b), Out(F32, sum), Float(1.5), Int(20001)])
        }
        "softmax_row" => {
            let x = map(&noise(3 * 777, 1), |value| 8.0 * value);
            (3, vec![In(F32, x.clone()), Out(F32, by_rows(&x, 777, softmax)), Int(777)])
        }
        "layernorm_rows" => {
            let (x, (gain, shift)) = (noise(13 * 512, 3), pair(512));
            let scaled = |row: &[f64]| zip(&normalised(row), &gain, |a, b| a * b);
            let y = by_rows(&x, 512, |row| zip(&scaled(row), &shift, |a, b| a + b));
            (2, vec![In(F16, x), In(F32, gain), In(F32, shift), Out(F16, y), Int(13), Float(1e-5)])
        }
        "swiglu_bf16" => {
            let (gate, up) = pair(4096);
            let y = zip(&gate, &up, |gate, up| silu(gate) * up);
            (2, vec![In(Bf16, gate), In(Bf16, up), Out(Bf16, y)])
        }
        "sum_atomic" => {
            let x = noise(2500, 1);
            (3, vec![In(F32, x.clone()), Out(F32, vec![x.iter().sum()]), Int(2500)])
        }
        "xor_atomic" => {
            let x = integers(5 * 256, 1, 1 << 30);
            let xor = |_, lane| (0..5).fold(0, |sum, row| sum ^ x[row * 256 + lane] as u32).into();
            (5, vec![In(I32, x.clone()), Out(I32, table(1, 256, xor))])
        }
        "gather_elems" | "gather_rows" => {
            let (dtype, count, width) =
                if name == "gather_rows" { (F16, 32, 128) } else { (F32, 512, 1) };
            let (rows, index) = (noise(100 * width, 1), integers(count, 2, 100));
            let picked = table(count, width, |at, col| rows[index[at] as usize * width + col]);
            (2, vec![In(dtype, rows), In(I32, index), Out(dtype, picked)])
        }
        "transpose_tile" => {
            let x = noise(256 * 128, 1);
            return Some(([8, 4], vec![In(F32, x.clone()), Out(F32, transposed(&x, 128))]));
        }
        "argmax_cumsum" => {
            let x = noise(3 * 256, 1);
            let first_peak = |row: &[f64]| {
                vec![row.iter().position(|a| row.iter().all(|b| a >= b)).unwrap() as f64]
            };
            let running =
                |row: &[f64]| table(1, 256, |_, end| row[..=end].iter().map(|x| x.max(0.0)).sum());
            (
                3,
                vec![
                    In(F32, x.clone()),
                    Out(I32, by_rows(&x, 256, first_peak)),
                    Out(F32, by_rows(&x, 256, running)),
                ],
            )
        }
        _ if name == "copy_ub_ub" || name.starts_with("to_buffer") => {
            let x = noise(4096, 1);
            (1, vec![In(F32, x.clone()), Out(F32, map(&x, |value| value.exp().exp()))])
        }
        _ => return None,
    };
    Some(([blocks, 1], arguments))
}

fn cube_case(name: &str) -> ([u64; 2], Vec<Argument>) {
    let factors = |m, k, n| {
        let (a, b) = (noise(m * k, 1), noise(k * n, 2));
        (product(&a, &b, k), In(F16, a), In(F16, b))
    };
    match name {
        "matmul_kloop" => {
            let (c, a, b) = factors(150, 200, 140);
            ([2, 2], vec![a, b, Out(F16, c), Int(150), Int(140), Int(200)])
        }
        "matmul_int8" => {
            let [a, b] = [1, 2].map(|seed| map(&integers(4096, seed, 256), |value| value - 128.0));
            let c = product(&a, &b, 64);
            ([1, 1], vec![In(I8, a), In(I8, b), Out(I32, c)])
        }
        "matmul_silu" => {
            let (c, a, b) = factors(64, 256, 256);
            ([1, 4], vec![a, b, Out(F16, map(&c, silu))])
        }
        "flash_attention" => {
            let (q, k, v) = (noise(128 * 64, 1), noise(512 * 64, 2), noise(512 * 64, 3));
            let weights = by_rows(&product(&q, &transposed(&k, 64), 64), 512, softmax);
            let mixed = product(&weights, &v, 512);
            ([2, 1], vec![In(F16, q), In(F16, k), In(F16, v), Out(F16, mixed), Float(1.0)])
        }
        "scope_fixpipe" => {
            let (c, a, b) = factors(64, 64, 64);
            ([1, 1], vec![a, b, Out(F32, map(&c, f64::exp))])
        }
        "manual_sync" | "scope_sync" | "bug_missing_set" | "bug_no_sync" => {
            let (c, a, b) = factors(64, 64, 64);
            ([1, 1], vec![a, b, Out(F32, c.clone()), Out(F32, map(&c, f64::exp))])
        }
        _ => panic!("the corpus has a kernel `{name}` with no reference here"),
    }
}

fn run_corpus(target: &str) {
    let corpus = crate::outside("corpus/triton");
    let folders = std::fs::read_dir(&corpus).unwrap();
    let mut count = 0;
    for folder in folders.map(|entry| entry.unwrap()) {
        let Ok(text) =
            std::fs::read_to_string(folder.path().join(format!("hivm.{target}.generic.mlir")))
        else {
            continue;
        };
        let name = folder.file_name().into_string().unwrap();
        let (grid, arguments) = vector_case(&name).unwrap_or_else(|| cube_case(&name));
        match &*name {
            "bug_missing_set" => {
                assert_eq!(launch(&text, grid, &arguments).0.status, Status::Deadlock)
            }
            "bug_no_sync" => {
                let (run, _) = launch(&text, grid, &arguments);
                assert!(run.findings.iter().any(|found| found.code == Code::Race), "{run:#?}");
            }
            _ => drop(check(&text, grid, &arguments)),
        }
        count += 1;
    }
    assert!(count > 0, "{} holds no module for the {target}", corpus.display());
}

#[test]
#[ignore = "needs the outside files in ../shared"]
fn the_corpus_runs_on_the_910b() {
    run_corpus("910b");
}

#[test]
#[ignore = "needs the outside files in ../shared"]
fn the_corpus_runs_on_the_950() {
    run_corpus("950");
}
