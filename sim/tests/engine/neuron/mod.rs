//! Trainium: each instruction against plain loops, and each timing rule against its source.

mod elementwise;
mod matmul;
mod search;
mod timing;
mod transfers;

use tiletime_isa::num::{self, Overflow};
use tiletime_isa::{DType, Named, Rounding};
use tiletime_models::Chip;

use crate::Rig;

/// A matrix of exact values.
#[derive(Clone, Debug, PartialEq)]
struct Matrix(Vec<Vec<f64>>);

fn matrix(rows: usize, cols: usize, value: impl Fn(usize, usize) -> f64) -> Matrix {
    Matrix((0..rows).map(|p| (0..cols).map(|i| value(p, i)).collect()).collect())
}

/// Scattered multiples of a quarter from -2 to 2, which every float format from e4m3 up holds.
fn quarters(rows: usize, cols: usize, seed: usize) -> Matrix {
    matrix(rows, cols, |p, i| ((p * 131 + i * 37 + seed * 11 + p * i) % 17) as f64 / 4.0 - 2.0)
}

impl std::ops::Index<usize> for Matrix {
    type Output = [f64];

    fn index(&self, row: usize) -> &[f64] {
        &self.0[row]
    }
}

impl Matrix {
    #[track_caller]
    fn is(&self, expected: impl Fn(usize, usize) -> f64) {
        self.is_near(0.0, expected);
    }

    /// The tolerance is relative above 1.
    #[track_caller]
    fn is_near(&self, tolerance: f64, expected: impl Fn(usize, usize) -> f64) {
        for (p, row) in self.0.iter().enumerate() {
            for (i, &found) in row.iter().enumerate() {
                let wanted = expected(p, i);
                let same = found == wanted || (found.is_nan() && wanted.is_nan());
                let near = (found - wanted).abs() <= tolerance * wanted.abs().max(1.0);
                assert!(same || near, "[{p}, {i}] is {found}, not {wanted}");
            }
        }
    }
}

/// A kernel whose tiles are loaded before its body and stored after it. Each tile `x` has a tensor
/// `x_hbm`. Every line of the body is ordered after the one before, on whatever engine.
struct Bench {
    chip: &'static str,
    tiles: Vec<(&'static str, DType, Matrix)>,
    declarations: String,
}

const ENGINES: [&str; 5] = ["tensor", "vector", "scalar", "gpsimd", "sync"];

fn on(chip: &'static str) -> Bench {
    Bench { chip, tiles: Vec::new(), declarations: String::new() }
}

impl Bench {
    fn tile(mut self, name: &'static str, dtype: &str, values: &Matrix) -> Bench {
        self.tiles.push((name, DType::from_name(dtype).unwrap(), values.clone()));
        self
    }

    fn zeros(self, name: &'static str, dtype: &str, rows: usize, cols: usize) -> Bench {
        self.tile(name, dtype, &matrix(rows, cols, |_, _| 0.0))
    }

    fn declare(mut self, line: &str) -> Bench {
        self.declarations += &format!("{line}\n");
        self
    }

    fn source(&self, body: &str) -> String {
        let (mut head, mut loads, mut stores) = (String::new(), Vec::new(), Vec::new());
        for (name, dtype, Matrix(rows)) in &self.tiles {
            let shape = format!("{dtype}[{}, {}]", rows.len(), rows[0].len());
            head += &format!("tensor {name}_hbm: {shape}\n");
            if rows.len() <= 128 {
                head += &format!("buffer {name}: {shape} in SBUF\n");
                loads.push(format!("dma_copy {name}, {name}_hbm"));
                stores.push(format!("dma_copy {name}_hbm, {name}"));
            }
        }
        let lines = loads.into_iter().chain(body.lines().map(String::from)).chain(stores);
        let (mut code, mut transfers) = (String::new(), 0);
        for (turn, line) in lines.enumerate() {
            transfers += 16 * usize::from(line.contains("dma_copy"));
            code += &format!("{line}\n");
            for (id, engine) in (1..).zip(ENGINES) {
                code += &format!("sem_inc {engine}, {id}; sem_wait S, {id}, {}\n", turn + 1);
            }
            code += &format!("sem_wait S, 0, {transfers}\n");
        }
        format!("{head}{}neuron {{\n{code}}}", self.declarations)
    }

    /// Runs `body`, which must have no fault, and gives the tensors of the named tiles.
    #[track_caller]
    fn run<const N: usize>(&self, body: &str, results: [&str; N]) -> [Matrix; N] {
        let mut rig = Rig::new(&self.source(body));
        for ((_, dtype, Matrix(rows)), storage) in self.tiles.iter().zip(&mut rig.inputs.storages) {
            for (index, &value) in rows.iter().flatten().enumerate() {
                let bits = num::encode(*dtype, value, Rounding::NearestEven, Overflow::Ieee);
                num::store(*dtype, storage.bytes.as_bytes_mut(), index, bits);
            }
        }
        let outcome = rig.run_clean(&Chip::load(self.chip).unwrap(), true);
        let is_advice =
            |finding: &tiletime_isa::Finding| finding.severity == tiletime_isa::Severity::Advice;
        assert!(outcome.findings.iter().all(is_advice), "{:#?}", outcome.findings);
        results.map(|result| {
            let position = self.tiles.iter().position(|(name, ..)| *name == result).unwrap();
            let ((_, dtype, Matrix(rows)), storage) =
                (&self.tiles[position], &rig.inputs.storages[position]);
            let element =
                |index| num::decode(*dtype, num::load(*dtype, storage.bytes.as_bytes(), index));
            matrix(rows.len(), rows[0].len(), |p, i| element(p * rows[0].len() + i))
        })
    }

    /// The tile `y` after `body`.
    #[track_caller]
    fn y(&self, body: &str) -> Matrix {
        let [y] = self.run(body, ["y"]);
        y
    }

    /// Checks that the chip refuses `body` in words that contain `cause`.
    #[track_caller]
    fn refuses(&self, body: &str, cause: &str) {
        let outcome = Rig::new(&self.source(body)).run(&Chip::load(self.chip).unwrap(), true);
        let refusal =
            outcome.findings.iter().find(|finding| finding.code == tiletime_isa::Code::Illegal);
        assert!(
            refusal.is_some_and(|finding| finding.message.contains(cause)),
            "{:#?}",
            outcome.findings
        );
    }
}
