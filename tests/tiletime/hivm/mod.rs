//! Final HIVM from the real compiler, against references that are worked out here.

mod corpus;
mod fixtures;
mod refusals;
mod written;

use tiletime::isa::num;
use tiletime::{Array, Chip, DType, Kernel, Options, Run, Severity};

/// An argument of a launch.
enum Argument {
    /// A tensor, with its values.
    In(DType, Vec<f64>),
    /// A tensor that starts at zero, with the values that it must end with.
    Out(DType, Vec<f64>),
    Int(usize),
    Float(f64),
}

fn chip_for(text: &str) -> Chip {
    Chip::load(if text.contains("dav-c310") { "ascend950pr" } else { "ascend910b1" }).unwrap()
}

fn array(dtype: DType, values: &[f64]) -> Array {
    let mut bytes = vec![0; dtype.bytes_for(values.len() as u64) as usize];
    for (at, &value) in values.iter().enumerate() {
        let bits = tiletime::isa::eval::cast(DType::F64, dtype, value.to_bits());
        num::store(dtype, &mut bytes, at, bits);
    }
    Array::new(dtype, &[values.len() as u64], bytes).unwrap()
}

fn values(array: &Array) -> Vec<f64> {
    let dtype = array.dtype();
    let value = |at| num::decode(dtype, num::load(dtype, array.bytes(), at as usize));
    (0..array.shape()[0]).map(value).collect()
}

/// Multiples of 1/32 from -1 to 1, which every float format holds exactly.
fn noise(count: usize, seed: u64) -> Vec<f64> {
    integers(count, seed, 64).into_iter().map(|value| value / 32.0 - 1.0).collect()
}

fn integers(count: usize, seed: u64, below: u64) -> Vec<f64> {
    let next = |state: &u64| Some(state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1));
    let states = std::iter::successors(Some(seed), next).skip(2).take(count);
    states.map(|state| ((state >> 24) % below) as f64).collect()
}

fn table(rows: usize, cols: usize, entry: impl Fn(usize, usize) -> f64) -> Vec<f64> {
    (0..rows * cols).map(|at| entry(at / cols, at % cols)).collect()
}

fn product(a: &[f64], b: &[f64], depth: usize) -> Vec<f64> {
    let cols = b.len() / depth;
    table(a.len() / depth, cols, |m, n| {
        (0..depth).map(|k| a[m * depth + k] * b[k * cols + n]).sum()
    })
}

fn transposed(matrix: &[f64], cols: usize) -> Vec<f64> {
    table(cols, matrix.len() / cols, |col, row| matrix[row * cols + col])
}

/// Launches a module, and returns its run and what is wrong with its outputs.
fn launch(text: &str, grid: [u64; 2], arguments: &[Argument]) -> (Run, Option<String>) {
    let chip = chip_for(text);
    let kernel = Kernel::from_hivm(text, "kernel.mlir", &chip, None).unwrap();
    let mut launch = kernel.launch();
    launch.grid([grid[0], grid[1], 1]).unwrap();
    let named =
        || arguments.iter().enumerate().map(|(at, argument)| (format!("arg{at}"), argument));
    for (name, argument) in named() {
        match argument {
            Argument::In(dtype, given) => launch.tensor(&name, array(*dtype, given)),
            Argument::Out(dtype, wanted) => {
                launch.tensor(&name, array(*dtype, &vec![0.0; wanted.len()]))
            }
            Argument::Int(value) => launch.scalar(&name, *value as u64),
            Argument::Float(value) => launch.scalar(&name, *value),
        }
        .unwrap();
    }
    let run = launch.run(&chip, &Options::default()).unwrap();
    let wrong = named().find_map(|(name, argument)| {
        let Argument::Out(dtype, wanted) = argument else { return None };
        let tolerance = match dtype {
            DType::F32 => 2e-5,
            DType::F16 => 2e-3,
            DType::Bf16 => 1e-2,
            _ => 0.0,
        };
        let found = values(&launch.output(&name).unwrap());
        let is_close = |(a, b): (&f64, &f64)| (a - b).abs() <= tolerance * (1.0 + b.abs());
        let at = found.iter().zip(wanted).position(|pair| !is_close(pair))?;
        Some(format!("{name}[{at}] is {}, not {}", found[at], wanted[at]))
    });
    (run, wrong)
}

/// Launches a module that must finish with the right values and no error.
#[track_caller]
fn check(text: &str, grid: [u64; 2], arguments: &[Argument]) -> Run {
    let (run, wrong) = launch(text, grid, arguments);
    let errors: Vec<_> =
        run.findings.iter().filter(|found| found.severity == Severity::Error).collect();
    let name = format!("{} on {}", run.kernel, run.chip);
    assert!(errors.is_empty() && run.cycles.is_some(), "{name}: {errors:#?} {:?}", run.unsupported);
    assert_eq!(wrong, None, "{name}");
    run
}
