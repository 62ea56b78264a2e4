//! What ops issue, with the temp buffers that the compiler gives them, and what is refused.

use tiletime_frontends::hivm::library::{Refusal, expand};
use tiletime_isa::DType::*;
use tiletime_isa::{Builder, Outcome};
use tiletime_models::Chip;

use super::SMALL;
use super::bench::Bench;

/// The instructions of the op alone, barriers and flags included.
fn issued(outcome: &Outcome) -> u64 {
    outcome.instructions - 7
}

#[test]
fn a_whole_tile_is_one_instruction_and_a_column_is_spread_first() {
    // For a column: vbrcb, a barrier, and one vadd for each 64 columns.
    for (other, wanted) in [([8, 512], 1), ([1, 512], 8), ([8, 1], 10)] {
        let mut b = Bench::plain();
        let (x, y, dst) =
            (b.input(F32, &[8, 512], SMALL), b.input(F32, &other, SMALL), b.tile(F32, &[8, 512]));
        b.expect(&dst, |b, at| b.get(&x, at) + b.get(&y, at));
        let temp = b.temp(256);
        assert_eq!(
            issued(&b.run("vadd", &[&[x.operand, y.operand], &[dst.operand], &temp])),
            wanted
        );
    }
}

#[test]
fn a_sum_halves_its_row_and_a_maximum_accumulates() {
    // Four additions and vcadd, each after a barrier; or dup, then 16 vmax and a vcmax that each
    // follow a barrier, and a round trip to the scalar unit.
    for (kind, temp, wanted) in [("sum", 2048, 10), ("max", 256, 1 + 2 * 17 + 4)] {
        let mut b = Bench::plain();
        let (src, dst, temp) = (b.input(F32, &[1024], &[2.0]), b.tile(F32, &[1]), b.temp(temp));
        b.expect(&dst, |_, _| if kind == "sum" { 2048.0 } else { 2.0 });
        b.set_case("arith", kind);
        b.set_axes("reduce_dims", &[0]);
        assert_eq!(issued(&b.run("vreduce", &[&[src.operand], &[dst.operand], &temp])), wanted);
    }
}

#[test]
fn a_sum_of_integers_takes_a_barrier_for_each_repeat() {
    let issued_for = |size: usize| {
        let mut b = Bench::plain();
        let (src, dst, temp) = (b.input(I32, &[size], &[2.0]), b.tile(I32, &[1]), b.temp(512));
        b.expect(&dst, |_, _| 2.0 * size as f64);
        b.set_case("arith", "sum");
        b.set_axes("reduce_dims", &[0]);
        issued(&b.run("vreduce", &[&[src.operand], &[dst.operand], &temp]))
    };
    assert_eq!(issued_for(2048) - issued_for(1024), 2 * 16);
}

#[test]
fn a_square_reads_its_source_once() {
    let cycles = |is_square: bool| {
        let mut b = Bench::plain();
        let (x, y) = (b.input(F32, &[4096], &[2.0]), b.input(F32, &[4096], &[2.0]));
        let dst = b.tile(F32, &[4096]);
        b.expect(&dst, |_, _| 4.0);
        let other = if is_square { x.operand.clone() } else { y.operand };
        b.run("vmul", &[&[x.operand, other], &[dst.operand]]).cycles.unwrap()
    };
    assert!(cycles(true) < cycles(false));
}

#[test]
fn more_repeats_than_an_instruction_holds_can_accumulate() {
    let mut b = Bench::plain();
    let (src, dst, temp) = (b.input(F32, &[20001], SMALL), b.tile(F32, &[1]), b.temp(256));
    b.expect(&dst, |_, _| -3.0);
    b.set_case("arith", "min");
    b.set_axes("reduce_dims", &[0]);
    b.run("vreduce", &[&[src.operand], &[dst.operand], &temp]);
}

#[test]
fn what_the_vector_unit_lacks_costs_a_scalar_loop() {
    let cycles = |dtype| {
        let mut b = Bench::plain();
        let (src, dst) = (b.input(dtype, &[1024], SMALL), b.tile(dtype, &[1024]));
        b.expect(&dst, |b, at| 2.0 * b.get(&src, at));
        b.run("vadd", &[&[src.operand.clone(), src.operand], &[dst.operand]]).cycles.unwrap()
    };
    // Two loads, an add and a store take about 34 cycles.
    assert!((28 * 1024..40 * 1024).contains(&(cycles(I64) - cycles(I32))));
}

#[test]
fn refusals_name_the_op_and_the_cause() {
    let (mut b, chip) = (Bench::plain(), Chip::load("ascend910b1").unwrap());
    let [floats, shorter, integers] =
        [(F32, 8), (F32, 4), (I32, 8)].map(|(dtype, size)| [b.tile(dtype, &[size]).operand]);
    for (op, is_malformed, text) in [
        (b.op("vnew", &[]), false, "`hivm.hir.vnew` is not modelled"),
        (b.op("vexp", &[&integers, &integers]), false, "`hivm.hir.vexp` on i32 is not modelled"),
        (b.op("vexp", &[&shorter, &floats]), true, "`hivm.hir.vexp` needs tiles of one shape"),
        (
            b.op("vexp", &[&integers, &floats]),
            true,
            "`hivm.hir.vexp` needs tiles of one element type",
        ),
        (b.op("vadd", &[&floats, &floats]), true, "`hivm.hir.vadd` needs 2 inputs"),
        (b.op("vflip", &[&floats]), true, "`hivm.hir.vflip` lacks a memref among its operands"),
    ] {
        let refusal = expand(&op, &chip, &mut Builder::new("")).unwrap_err();
        assert_eq!(
            (matches!(refusal, Refusal::Malformed(_)), &*refusal.to_string()),
            (is_malformed, text)
        );
    }
}
