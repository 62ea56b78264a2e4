//! The kernels of `fixtures/kernels.py`.

use tiletime::DType::{F16, F32, I8, I32, I64};
use tiletime::{Code, Kernel, Status};

use super::Argument::{In, Int, Out};
use super::{check, chip_for, integers, launch, noise, product, table, transposed};

pub const WIDE: &str = include_str!("fixtures/wide_lanes.950.mlir");
pub const WINDOW: [&str; 2] =
    [include_str!("fixtures/window.910b.mlir"), include_str!("fixtures/window.950.mlir")];
pub const DOT: [&str; 2] = [
    include_str!("fixtures/dot_transposed.910b.mlir"),
    include_str!("fixtures/dot_transposed.950.mlir"),
];

#[test]
fn a_masked_window_moves_whatever_its_strides_and_its_start() {
    let src = noise(1024, 1);
    for text in WINDOW {
        for (rows, cols, steps, first) in [
            (8, 32, [40, 1], 0),
            (5, 13, [13, 1], 3),
            (7, 30, [1, 7], 0),
            (3, 20, [0, 1], 11),
            (2, 9, [64, 2], 9),
        ] {
            let entry = |r, c| if c < first { 0.0 } else { src[r * steps[0] + c * steps[1]] };
            let mut arguments = vec![In(F32, src.clone()), Out(F32, table(rows, cols, entry))];
            arguments.extend([rows, cols, steps[0], steps[1], first].map(Int));
            check(text, [1, 1], &arguments);
        }
    }
}

#[test]
fn a_load_past_a_tensor_is_reported_at_its_python_line() {
    let mut arguments = vec![In(F32, noise(100, 1)), Out(F32, vec![0.0; 256])];
    arguments.extend([8, 32, 32, 1, 0].map(Int));
    let (run, _) = launch(WINDOW[0], [1, 1], &arguments);
    assert_eq!(run.findings[0].code, Code::OutOfBounds);
    assert_eq!(run.findings[0].labels[0].site.to_string(), "kernels.py:11");
}

#[test]
fn a_multiply_transposes_both_operands_slice_by_slice() {
    let (a, b) = (noise(200 * 32, 1), noise(200 * 48, 2));
    let c = product(&transposed(&a, 32), &b, 200);
    for text in DOT {
        let run =
            check(text, [1, 1], &[In(F32, a.clone()), In(F32, b.clone()), Out(F32, c.clone())]);
        assert!(
            run.memories["L0B"].peak_bytes > 32 << 10,
            "the second slice takes the second half"
        );
    }
}

#[test]
fn bytes_transpose_when_their_last_square_is_half_full() {
    let (a, b) = (integers(48 * 48, 1, 100), integers(48 * 48, 2, 100));
    let c = product(&transposed(&a, 48), &b, 48);
    check(
        include_str!("fixtures/dot_bytes.950.mlir"),
        [1, 1],
        &[In(I8, a), In(I8, b), Out(I32, c)],
    );
}

#[test]
fn a_comparison_may_put_its_bits_over_its_source() {
    let x = noise(300, 1);
    let picked = table(6, 20, |row, col| if x[row * 50 + col] > 0.0 { 1.0 } else { 2.0 });
    check(include_str!("fixtures/compare_rows.910b.mlir"), [1, 1], &[In(F32, x), Out(F32, picked)]);
}

#[test]
fn parameters_and_buffers_take_the_callers_names() {
    let names = ["lhs", "rhs", "out"].map(String::from).to_vec();
    let kernel = Kernel::from_hivm(DOT[0], "dot.mlir", &chip_for(DOT[0]), Some(names)).unwrap();
    assert!(kernel.tensors().map(|tensor| &tensor.name).eq(["lhs", "rhs", "out"]));
    assert!(kernel.scalars().map(|scalar| &scalar.name).eq(["grid.x", "grid.y", "grid.z"]));
    let mut buffers: Vec<_> =
        kernel.program().buffers.iter().map(|at| (&*at.name, at.bytes.as_int())).collect();
    buffers.sort();
    let bytes = |rows: i64, cols: i64| Some(rows * cols * 4);
    assert_eq!(
        buffers,
        [("lhs_tile", bytes(208, 32)), ("out_tile", bytes(32, 48)), ("rhs_tile", bytes(208, 48))]
    );
}

#[test]
fn vectors_of_64_bit_lanes_span_two_registers() {
    let (mut a, b) = (integers(128, 1, 1 << 26), integers(128, 2, 1 << 18));
    a.iter_mut().step_by(3).for_each(|value| *value = -*value);
    let z = table(1, 128, |_, at| {
        at as f64 + if a[at] > b[at] { a[at] * b[at] + 3.0 } else { (a[at] / b[at]).trunc() }
    });
    let total = vec![z.iter().sum()];
    check(WIDE, [1, 1], &[In(I64, a), In(I64, b), Out(F32, z), Out(I64, total)]);
}

#[test]
fn a_kernel_that_strides_over_its_grid_runs_once_on_each_core() {
    let (text, x) = (include_str!("fixtures/blockified.910b.mlir"), noise(6400, 1));
    assert_eq!(check(text, [100, 1], &[In(F32, x.clone()), Out(F32, x)]).blocks, 48);
}

/// The cube core multiplies and never sets the flag for which the vector cores wait.
#[test]
fn a_missing_cross_core_set_is_a_deadlock() {
    let arguments = [F16, F16, F32, F32].map(|dtype| In(dtype, noise(4096, 1)));
    let (run, _) = launch(include_str!("fixtures/missing_set.950.mlir"), [1, 1], &arguments);
    assert_eq!(run.status, Status::Deadlock);
    assert!(run.findings[0].message.contains("cross-core flag 3"), "{}", run.findings[0].message);
}
