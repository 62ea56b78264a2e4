use proptest::prelude::*;
use proptest::sample::select;
use tiletime_isa::DType::{self, *};
use tiletime_isa::instr::*;
use tiletime_isa::num::{self, Overflow, load, store};
use tiletime_isa::{Address, Named, Rounding, Space};

use super::{Bench, Memories, at, config};

fn fixpipe(src_type: DType, dst_type: DType, m: u32, n: u32) -> Fixpipe {
    Fixpipe {
        dst: at(Space::Ub),
        src: at(Space::L0c),
        m,
        n,
        src_pitch: 32,
        dst_stride: 1024,
        dst_type,
        src_type,
        layout: FixpipeLayout::Nd,
        relu: false,
        scale: Bits(0),
        scales: None,
        target: FixpipeTarget::First,
        atomic: Reduce::None,
        unit_flag: UnitFlag::Off,
        bypass_l2: false,
    }
}

fn bits(dtype: DType, value: f64) -> u64 {
    num::encode(dtype, value, Rounding::NearestEven, Overflow::Ieee)
}

/// The result for one row of `inputs`, written over ones.
fn row(op: &Fixpipe, inputs: &[f64], scales: &[u64]) -> Vec<f64> {
    let instr = Instr::Fixpipe(op.clone());
    let mut before = Bench::new(&instr, 1);
    for (i, input) in inputs.iter().enumerate() {
        store(op.src_type, before.write(op.src), i, bits(op.src_type, *input));
        store(op.dst_type, before.write(op.dst), i, bits(op.dst_type, 1.0));
        op.scales.inspect(|table| store(U64, before.write(*table), i, scales[i]));
    }
    let after = before.after(&instr);
    (0..inputs.len())
        .map(|i| num::decode(op.dst_type, load(op.dst_type, after.read(op.dst), i)))
        .collect()
}

#[test]
fn conversions_round_to_even() {
    assert_eq!(
        row(&fixpipe(F32, F16, 1, 3), &[2049.0, 2051.0, 1e6], &[]),
        [2048.0, 2052.0, f64::INFINITY]
    );
    assert_eq!(row(&fixpipe(F32, I8, 1, 3), &[2.5, -300.0, 300.0], &[]), [2.0, -128.0, 127.0]);
    let exact = Fixpipe { relu: true, ..fixpipe(I32, I32, 1, 2) };
    assert_eq!(row(&exact, &[16_777_217.0, -4.0], &[]), [16_777_217.0, 0.0]);
}

#[test]
fn the_scale_word_multiplies_clamps_and_offsets() {
    // One half, with low bits that are dropped, and an offset of -200.
    let scale = Bits(0x3F00_1FFF | (512 - 200) << 37);
    let op = Fixpipe { scale, ..fixpipe(I32, I8, 1, 3) };
    assert_eq!(row(&op, &[401.0, 9000.0, -9000.0], &[]), [0.0, 55.0, -128.0]);
    assert_eq!(
        row(&Fixpipe { dst_type: F16, relu: true, ..op }, &[401.0, 6.0, -9.0], &[]),
        [200.5, 3.0, 0.0]
    );
}

#[test]
fn each_column_takes_its_own_scale_and_shift() {
    let op = Fixpipe { scales: Some(at(Space::Fb)), ..fixpipe(I32, F16, 1, 3) };
    let shift_by_two = 0x11 << 32;
    let scales = [0x4000_0000, 0x3F80_0000 | shift_by_two, 0x3F00_0000 | shift_by_two];
    // The last narrows to 32767, whose half rounds to 16384 in fp16.
    assert_eq!(row(&op, &[7.0, 7.0, 1e6], &scales), [14.0, 1.0, 16384.0]);
}

#[test]
fn an_atomic_adds_the_converted_value() {
    let op = Fixpipe { dst: at(Space::Gm), atomic: Reduce::Add, ..fixpipe(F32, F16, 1, 2) };
    assert_eq!(row(&op, &[2049.0, -3.0], &[]), [2048.0, -2.0]);
}

proptest! {
    #![proptest_config(config(150))]

    #[test]
    fn every_layout_and_target_places_each_element(
        dst_type in select(&[F32, Bf16, I8, I4][..]),
        layout in select(FixpipeLayout::ALL),
        target in select(FixpipeTarget::ALL),
        (m, n) in (0..20_usize, 0..100_usize),
        relu: bool,
    ) {
        let dst_type = if layout == FixpipeLayout::NzSplit { F32 } else { dst_type };
        let dst_stride = 1280;
        let op = Fixpipe { layout, target, relu, dst_stride, ..fixpipe(F32, dst_type, m as u32, n as u32) };
        let instr = Instr::Fixpipe(op.clone());
        let mut before = Bench::new(&instr, 1);
        let cells = || (0..m).flat_map(|r| (0..n).map(move |c| (r, c)));
        let value = |r: usize, c: usize| ((r * 101 + c) * 7919 % 10007 % 15) as f64 - 7.0;
        for (r, c) in cells() {
            store(F32, before.write(op.src), (c / 16 * 32 + r) * 16 + c % 16, bits(F32, value(r, c)));
        }
        let after = before.after(&instr);
        for (r, c) in cells() {
            let halves = |i, count: usize| if i < count / 2 { (0, i, count / 2) } else { (1, i - count / 2, count - count / 2) };
            let (sub, row, col, cols) = match (target, halves(r, m), halves(c, n)) {
                (FixpipeTarget::First, ..) => (0, r, c, n),
                (FixpipeTarget::Second, ..) => (1, r, c, n),
                (FixpipeTarget::SplitRows, (sub, row, _), _) => (sub, row, c, n),
                (FixpipeTarget::SplitCols, _, (sub, col, cols)) => (sub, r, col, cols),
            };
            let merged = match dst_type { I8 => 32, I4 => 64, _ => 16 };
            let (line, index) = match layout {
                FixpipeLayout::Nd => (row, col),
                FixpipeLayout::Dn => (col, row),
                FixpipeLayout::NzSplit => (col / 8, row * 8 + col % 8),
                FixpipeLayout::Nz => {
                    let width = merged.min(cols.next_multiple_of(16) - col / merged * merged);
                    (col / merged, row * width + col % merged)
                }
            };
            let dst = Address { sub, ..op.dst }.offset(line as i64 * dst_stride as i64);
            let result = num::decode(dst_type, load(dst_type, after.read(dst), index));
            prop_assert_eq!(result, if relu { value(r, c).max(0.0) } else { value(r, c) }, "({}, {})", r, c);
        }
    }
}
