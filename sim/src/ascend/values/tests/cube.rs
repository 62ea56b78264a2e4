use proptest::prelude::*;
use proptest::sample::select;
use tiletime_isa::DType::{self, *};
use tiletime_isa::instr::*;
use tiletime_isa::layout::{Layout, Matrix};
use tiletime_isa::num::{self, Overflow, load, store};
use tiletime_isa::{Address, Rounding, Space};

use super::{Bench, Memories, at, config, noise};

fn mmad((a_type, b_type): (DType, DType), m: u32, k: u32, n: u32) -> Mmad {
    Mmad {
        dst: at(Space::L0c),
        a: at(Space::L0a),
        b: at(Space::L0b),
        m,
        k,
        n,
        a_type,
        b_type,
        clear: true,
        bias: None,
        scaled: false,
        gemv: false,
        hf32: Hf32Mode::Off,
        a_order: FractalOrder::Nz,
        unit_flag: UnitFlag::Off,
    }
}

/// Sets every element from `at` on to `value` of a random number in [-1, 1).
fn set_all(bench: &mut Bench, at: Address, dtype: DType, value: impl Fn(f64) -> f64) {
    let bytes = bench.write(at);
    for (i, word) in
        noise(at.space as u64 * 100_000).take(bytes.len() * 8 / dtype.bits() as usize).enumerate()
    {
        let value = value(f64::from(word as i32) / 2147483648.0);
        store(
            dtype,
            bytes,
            i,
            num::encode(dtype, value, Rounding::NearestEven, Overflow::Saturate),
        );
    }
}

/// Element (`row`, `k`) of the operand at `tile`, times its scale.
fn operand(
    op: &Mmad,
    bench: &Bench,
    tile: Address,
    index: usize,
    dtype: DType,
    row: usize,
    k: usize,
) -> f64 {
    let value = num::decode(dtype, load(dtype, bench.read(tile), index));
    if !op.scaled {
        return value;
    }
    let (units, g) = (op.k.div_ceil(64) as usize, k / 32);
    let code = bench.read(tile.scale_slots().unwrap())
        [(row / 16 * units + g / 2) * 32 + row % 16 * 2 + g % 2];
    value * 2_f64.powi(i32::from(code) - 127)
}

/// Runs `op` on random operands and compares each element with a sum in rising k.
fn check(op: &Mmad) {
    let (m, k, n) = (op.m as usize, op.k as usize, op.n as usize);
    let instr = Instr::Mmad(op.clone());
    let (sum_type, range) = if op.a_type.is_float() { (F32, 4.0) } else { (I32, 128.0) };
    let mut before = Bench::new(&instr, 1);
    set_all(&mut before, op.dst, sum_type, |x| x * 100.0);
    for (tile, dtype) in [(op.a, op.a_type), (op.b, op.b_type)] {
        set_all(&mut before, tile, dtype, |x| x * if dtype == I4 { 8.0 } else { range });
        if op.scaled {
            set_all(&mut before, tile.scale_slots().unwrap(), U8, |x| 127.0 + 6.0 * x);
        }
    }
    let bias = op.bias.filter(|_| !op.clear);
    bias.inspect(|bias| set_all(&mut before, *bias, sum_type, |x| x * 50.0));
    let after = before.after(&instr);

    let (layout, cols) = match op.a_order {
        FractalOrder::Nz => (Layout::Nz, k),
        FractalOrder::Zz => (Layout::Zz, k),
        FractalOrder::ZzPadded => (Layout::Zz, k.next_multiple_of(16)),
    };
    let a = Matrix { layout, dtype: op.a_type, rows: m, cols };
    let b = Matrix { layout: Layout::Zn, dtype: op.b_type, rows: k, cols: n };
    let c = Matrix { layout: Layout::L0c, dtype: sum_type, rows: m, cols: n };
    let a_at = |i, p| if op.gemv && m == 1 { p } else { a.offset(i, p) };
    let left: Vec<Vec<_>> = (0..m)
        .map(|i| (0..k).map(|p| operand(op, &before, op.a, a_at(i, p), op.a_type, i, p)).collect())
        .collect();
    for j in 0..n {
        let right: Vec<_> =
            (0..k).map(|p| operand(op, &before, op.b, b.offset(p, j), op.b_type, j, p)).collect();
        for (i, left) in left.iter().enumerate() {
            let start = match bias {
                Some(bias) => load(sum_type, before.read(bias), j),
                None if op.clear => 0,
                None => load(sum_type, before.read(op.dst), c.offset(i, j)),
            };
            let expected =
                left.iter().zip(&right).fold(num::decode(sum_type, start), |sum, (a, b)| {
                    if sum_type == F32 {
                        (*a as f32).mul_add(*b as f32, sum as f32).into()
                    } else {
                        sum + a * b
                    }
                });
            let result = num::decode(sum_type, load(sum_type, after.read(op.dst), c.offset(i, j)));
            assert_eq!(result, expected, "({i}, {j}) of {op:?}");
        }
    }
}

/// The first element of the result when all of A is `a`, all of B is `b` and all of C is `c`.
fn uniform(op: Mmad, sum_type: DType, [a, b, c]: [f64; 3]) -> f64 {
    let instr = Instr::Mmad(op.clone());
    let mut before = Bench::new(&instr, 1);
    set_all(&mut before, op.a, op.a_type, |_| a);
    set_all(&mut before, op.b, op.b_type, |_| b);
    set_all(&mut before, op.dst, sum_type, |_| c);
    num::decode(sum_type, load(sum_type, before.after(&instr).read(op.dst), 0))
}

#[test]
fn hf32_modes_differ_on_a_tie() {
    let tie = 1.0 + 0.5 / 1024.0;
    for (hf32, expected) in [
        (Hf32Mode::Off, tie),
        (Hf32Mode::TiesAway, 1.0 + 1.0 / 1024.0),
        (Hf32Mode::TiesToEven, 1.0),
    ] {
        for operands in [[tie, 1.0, 9.0], [1.0, tie, 9.0]] {
            assert_eq!(
                uniform(Mmad { hf32, ..mmad((F32, F32), 1, 1, 1) }, F32, operands),
                expected
            );
        }
    }
}

#[test]
fn integer_sums_are_exact_and_saturate() {
    let op = Mmad { clear: false, ..mmad((I8, I8), 1, 1101, 1) };
    assert_eq!(uniform(op.clone(), I32, [127.0, 127.0, 0.0]), 127.0 * 127.0 * 1101.0);
    assert_eq!(uniform(op, I32, [127.0, -128.0, -2147e6]), f64::from(i32::MIN));
}

#[test]
fn fp32_can_be_padded_to_16_along_k() {
    check(&Mmad { a_order: FractalOrder::ZzPadded, ..mmad((F32, F32), 40, 20, 16) });
}

#[test]
fn a_zero_extent_does_nothing() {
    for (m, k, n) in [(0, 16, 16), (16, 0, 16), (16, 16, 0)] {
        let instr = Instr::Mmad(mmad((F16, F16), m, k, n));
        assert!(Bench::new(&instr, 1).after(&instr).0.is_empty());
    }
}

proptest! {
    #![proptest_config(config(60))]

    #[test]
    fn products_sum_in_rising_k(
        types in select(&[(F16, F16), (Bf16, Bf16), (F32, F32), (E4m3, E5m2), (Hif8, Hif8), (I8, I8), (I4, I4)][..]),
        (m, k, n) in (prop_oneof![Just(1), 1..50_u32], 1..70_u32, 1..36_u32),
        a_order in select(&[FractalOrder::Nz, FractalOrder::Zz][..]),
        (clear, biased, gemv) in any::<(bool, bool, bool)>(),
    ) {
        check(&Mmad { clear, gemv, a_order, bias: biased.then_some(at(Space::Bt)), ..mmad(types, m, k, n) });
    }
}

proptest! {
    #![proptest_config(config(12))]

    #[test]
    fn each_32_of_k_take_their_scale(
        types in select(&[(E4m3, E4m3), (E5m2, E4m3), (E2m1, E2m1), (E2m1, E1m2)][..]),
        (m, k, n) in (1..34_u32, select(&[64, 96, 192][..]), 1..34_u32),
    ) {
        check(&Mmad { scaled: true, clear: false, ..mmad(types, m, k, n) });
    }
}
