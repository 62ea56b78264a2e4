use proptest::prelude::*;
use proptest::sample::select;
use tiletime_isa::DType::{self, *};
use tiletime_isa::instr::*;
use tiletime_isa::num::{load, store};
use tiletime_isa::{Address, Space};

use super::{Bench, Memories, at, config};

fn plain_copy(dst: Address, src: Address, bytes: u64) -> BurstCopy {
    BurstCopy {
        merged: false,
        dst,
        src,
        bytes,
        unaligned: false,
        second: false,
        rows: 1,
        dst_stride: 0,
        src_stride: 0,
        planes: 1,
        dst_plane_stride: 0,
        src_plane_stride: 0,
        dtype: U8,
        widen: false,
        pad: Pad::None,
        pad_left: 0,
        pad_right: 0,
        pad_value: Bits(0),
        atomic: Reduce::None,
        bypass_l2: false,
    }
}

/// The elements in a block.
fn c0(dtype: DType) -> usize {
    256 / dtype.bits() as usize
}

#[test]
fn a_copy_within_one_memory_reads_before_it_writes() {
    let src = at(Space::Ub);
    let copy = BurstCopy {
        rows: 2,
        src_stride: 32,
        dst_stride: 32,
        ..plain_copy(src.offset(32), src, 32)
    };
    let instr = Instr::BurstCopy(copy);
    let before = Bench::new(&instr, 1);
    assert_eq!(before.after(&instr).read(src)[32..96], before.read(src)[..64]);
}

#[test]
fn a_bias_widens_on_its_way_to_the_table() {
    let (dst, src) = (at(Space::Bt), at(Space::L1));
    let instr = Instr::BurstCopy(BurstCopy { dtype: F16, widen: true, ..plain_copy(dst, src, 4) });
    let mut before = Bench::new(&instr, 1);
    before.put(src, &[0x00, 0x3E, 0x00, 0xC0]);
    assert_eq!(before.after(&instr).read(dst), [1.5, -2.0].map(f32::to_le_bytes).as_flattened());
}

#[test]
fn atomics_combine_in_the_element_type() {
    for (atomic, dtype, old, new, expected) in [
        (Reduce::Add, F32, 0x3FC0_0000, 0x4000_0000, 0x4060_0000), // 1.5 + 2
        (Reduce::Add, F16, 0x6800, 0x4200, 0x6802),                // 2048 + 3 ties to 2052
        (Reduce::Add, Bf16, 0x4380, 0x3F80, 0x4380),               // 256 + 1 ties to 256
        (Reduce::Add, I8, 127, 2, -127),
        (Reduce::Max, I16, -5, 3, 3),
        (Reduce::Min, I32, -5, 3, -5),
        (Reduce::Max, F16, 0xC000, 0xBC00, 0xBC00), // -2, -1
    ] {
        let (dst, src, count) = (at(Space::Gm), at(Space::Ub), 300);
        let bytes = dtype.bytes_for(count as u64);
        let instr = Instr::BurstCopy(BurstCopy { atomic, dtype, ..plain_copy(dst, src, bytes) });
        let mut before = Bench::new(&instr, 1);
        for i in 0..count {
            store(dtype, before.write(dst), i, old as u64);
            store(dtype, before.write(src), i, new as u64);
        }
        let after = before.after(&instr);
        assert!(
            (0..count).all(|i| load(dtype, after.read(dst), i) as i64 == expected),
            "{atomic} {dtype}"
        );
    }
}

proptest! {
    #![proptest_config(config(120))]

    #[test]
    fn copies_move_and_pad_each_row(
        dtype in select(&[U8, F16, U32][..]),
        pad in select(&[Pad::None, Pad::First, Pad::Value][..]),
        (count, left, right) in (0..40_usize, 0..8_usize, 0..8_usize),
        (rows, planes, src_stride) in (0..4_u32, 0..3_u32, 0..200_u64),
    ) {
        let size = dtype.bits() / 8;
        let copy = BurstCopy {
            dtype, pad, rows, planes, src_stride, dst_stride: 256, dst_plane_stride: 1056, src_plane_stride: 77,
            pad_left: left as u32 * size, pad_right: right as u32 * size, pad_value: Bits(0x1234_5678),
            ..plain_copy(at(Space::Ub), at(Space::Gm), count as u64 * u64::from(size))
        };
        let instr = Instr::BurstCopy(copy.clone());
        let before = Bench::new(&instr, 1);
        let mut expected = before.clone();
        for (plane, row) in (0..planes.into()).flat_map(|p: i64| (0..rows.into()).map(move |r: i64| (p, r))) {
            if count == 0 { break }
            let src = before.read(copy.src.offset(plane * 77 + row * src_stride as i64));
            let mut elements: Vec<_> = (0..count).map(|i| load(dtype, src, i)).collect();
            if pad != Pad::None {
                let filler = if pad == Pad::First { elements[0] } else { 0x1234_5678 };
                elements.splice(..0, vec![filler; left]);
                elements.resize((left + count + right).next_multiple_of(c0(dtype)), filler);
            }
            let dst = expected.write(copy.dst.offset(plane * 1056 + row * 256));
            elements.iter().enumerate().for_each(|(i, bits)| store(dtype, dst, i, *bits));
        }
        prop_assert!(before.after(&instr) == expected);
    }

    #[test]
    fn fills_repeat_the_element(dtype in select(&[I4, I8, F16, U32, I64][..]), pairs in 0..20_usize, rows in 0..4_u32) {
        let (dst, bytes, value) = (at(Space::L1), dtype.bytes_for(2 * pairs as u64), Bits(-0x1235_i64 as u64));
        let instr = Instr::Fill(Fill { dst, bytes, dtype, value, rows, stride: 352, merged: false });
        let before = Bench::new(&instr, 1);
        let mut expected = before.clone();
        for row in 0..i64::from(rows) {
            (0..2 * pairs).for_each(|i| store(dtype, expected.write(dst.offset(row * 352)), i, value.0));
        }
        prop_assert!(before.after(&instr) == expected);
    }

    #[test]
    fn nd2nz_follows_its_formula(
        dtype in select(&[U8, F16, F32, I64][..]),
        (rows, cols, matrices, row_step) in (0..50_usize, 0..50_usize, 1..3_usize, 1..3_usize),
        transpose: bool,
    ) {
        let (dst, src, c0, pitch) = (at(Space::L1), at(Space::Gm), c0(dtype), rows * row_step + 3);
        let matrix_blocks = pitch * cols.div_ceil(c0) + 1;
        let instr = Instr::Nd2Nz(Nd2Nz {
            dst, src, dtype, transpose, rows: rows as u32, cols: cols as u32, src_stride: dtype.bytes_for(53),
            pitch: pitch as u32, row_step: row_step as u32, matrices: matrices as u32, bypass_l2: false,
            dst_matrix_stride: 32 * matrix_blocks as u64, src_matrix_stride: dtype.bytes_for(101),
        });
        let before = Bench::new(&instr, 1);
        let mut expected = before.clone();
        for (j, r) in (0..matrices).flat_map(|j| (0..rows).map(move |r| (j, r))) {
            for c in 0..cols.next_multiple_of(c0) {
                let from = j * 101 + if transpose { c * 53 + r } else { r * 53 + c };
                let bits = if c < cols { load(dtype, before.read(src), from) } else { 0 };
                let block = j * matrix_blocks + c / c0 * pitch + r * row_step;
                store(dtype, expected.write(dst), block * c0 + c % c0, bits);
            }
        }
        prop_assert!(before.after(&instr) == expected);
    }

    #[test]
    fn tile_loads_move_or_transpose_the_window(
        dtype in select(&[E2m1, I8, F16, F32][..]),
        (down, across) in (0..6_usize, 0..4_usize),
        src_steps in select(&[(1, 7), (4, 1)][..]),
        dst_steps in select(&[(1, 13), (11, 1)][..]),
        transpose: bool,
    ) {
        let (dst, src, c0) = (at(Space::L0a), at(Space::L1), c0(dtype));
        let instr = Instr::LoadTile(LoadTile {
            merged: false,
            dst, src, dtype, transpose, down: down as u32, across: across as u32,
            src_row_step: src_steps.0, src_pitch: src_steps.1, dst_row_step: dst_steps.0, dst_pitch: dst_steps.1,
        });
        let index = |(step, pitch): (u32, u32), r: usize, c: usize| {
            ((r / 16 * step as usize + c / c0 * pitch as usize) * 16 + r % 16) * c0 + c % c0
        };
        let before = Bench::new(&instr, 1);
        let mut expected = before.clone();
        let (rows, cols) = if transpose { (across * c0, down * 16) } else { (down * 16, across * c0) };
        for r in 0..rows.next_multiple_of(16) {
            for c in 0..cols.next_multiple_of(c0) {
                let from = if transpose { index(src_steps, c, r) } else { index(src_steps, r, c) };
                let bits = if r < rows && c < cols { load(dtype, before.read(src), from) } else { 0 };
                store(dtype, expected.write(dst), index(dst_steps, r, c), bits);
            }
        }
        prop_assert!(before.after(&instr) == expected);
    }

    #[test]
    fn scales_land_at_a_sixteenth_of_the_tiles_address(down in 0..4_u32, across in 0..4_u32) {
        let (tile, src) = (Address::in_memory(Space::L0b, 4096), at(Space::L1));
        let instr = Instr::LoadScales(LoadScales { tile, src, down, across, src_stride: 6, dst_stride: 4 });
        let before = Bench::new(&instr, 1);
        let mut expected = before.clone();
        for (x, y) in (0..down.into()).flat_map(|x: i64| (0..across.into()).map(move |y: i64| (x, y))) {
            let unit = &before.read(src.offset((x * 6 + y) * 32))[..32];
            expected.put(Address::in_memory(Space::L0bMx, 256 + (x * 4 + y) * 32), unit);
        }
        prop_assert!(before.after(&instr) == expected);
    }
}
