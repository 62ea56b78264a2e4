//! The register-blocked matrix product.
//!
//! Each element of the result takes its products one at a time, in rising k, by fused multiply-add.
//! Only the number of elements in flight differs between hosts, so all give the same bits.

#![allow(unsafe_code)]

use std::ops::Range;

use tiletime_isa::instr::FRACTAL_ROWS;
use tiletime_isa::layout::L0C_STRIP_COLS as COLS;
use tiletime_isa::num::simd::{self, Level};

const ROWS: usize = FRACTAL_ROWS as usize;

/// One row of a strip of L0C: 16 little-endian `f32`, at any alignment.
pub type StripRow = [u8; 4 * COLS];

/// The operands of a product, as `f32`.
#[derive(Clone, Copy)]
pub struct Panels<'a> {
    /// The left matrix in the NZ layout of its original type: `[k / c0][rows][c0]`.
    pub a: &'a [f32],
    /// The right matrix in strips: `[n / 16][depth][16]`.
    pub b: &'a [[f32; COLS]],
    /// A multiple of 16.
    pub rows: usize,
    /// A multiple of `c0`.
    pub depth: usize,
    /// A power of two from 4 to 64.
    pub c0: usize,
}

/// Adds the products with k in `ks`, which starts at a multiple of `c0`, to `c`: `[n / 16][rows]`.
pub fn accumulate(panels: Panels, ks: Range<usize>, c: &mut [StripRow]) {
    match panels.c0 {
        4 => at_best_level::<4>(panels, ks, c),
        8 => at_best_level::<8>(panels, ks, c),
        16 => at_best_level::<16>(panels, ks, c),
        32 => at_best_level::<32>(panels, ks, c),
        _ => at_best_level::<64>(panels, ks, c),
    }
}

fn at_best_level<const C0: usize>(panels: Panels, ks: Range<usize>, c: &mut [StripRow]) {
    match Level::current() {
        #[cfg(target_arch = "x86_64")]
        Level::Avx512 => simd::dispatch(
            #[inline(always)]
            || wide_blocks::<x86::Avx512, C0>(panels, ks, c),
        ),
        #[cfg(target_arch = "x86_64")]
        Level::Avx2 => simd::dispatch(
            #[inline(always)]
            || narrow_blocks::<x86::Avx2, C0>(panels, ks, c),
        ),
        _ => narrow_blocks::<[f32; COLS], C0>(panels, ks, c),
    }
}

/// Six rows of one strip at a time: 12 of AVX2's 16 registers, or 24 of NEON's 32.
#[inline(always)]
fn narrow_blocks<L: Lanes, const C0: usize>(panels: Panels, ks: Range<usize>, c: &mut [StripRow]) {
    let in_sixes = panels.rows / 12 * 12;
    for strip in 0..c.len() / panels.rows {
        for row in (0..in_sixes).step_by(6) {
            block::<L, C0, 6, 1>(panels, ks.clone(), c, row, strip);
        }
        for row in (in_sixes..panels.rows).step_by(4) {
            block::<L, C0, 4, 1>(panels, ks.clone(), c, row, strip);
        }
    }
}

/// Eight rows of two strips at a time, for registers that each hold a strip's row.
#[cfg(any(test, target_arch = "x86_64"))]
#[inline(always)]
fn wide_blocks<L: Lanes, const C0: usize>(panels: Panels, ks: Range<usize>, c: &mut [StripRow]) {
    let strips = c.len() / panels.rows;
    for strip in (0..strips - strips % 2).step_by(2) {
        for row in (0..panels.rows).step_by(8) {
            block::<L, C0, 8, 2>(panels, ks.clone(), c, row, strip);
        }
    }
    if strips % 2 == 1 {
        for row in (0..panels.rows).step_by(ROWS) {
            block::<L, C0, ROWS, 1>(panels, ks.clone(), c, row, strips - 1);
        }
    }
}

#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "plain counted loops are sure to unroll")]
fn block<L: Lanes, const C0: usize, const HIGH: usize, const WIDE: usize>(
    Panels { a, b, rows, depth, .. }: Panels,
    ks: Range<usize>,
    c: &mut [StripRow],
    row: usize,
    strip: usize,
) {
    let mut sums = [[L::splat(0.0); HIGH]; WIDE];
    for j in 0..WIDE {
        let c = &c[(strip + j) * rows + row..][..HIGH];
        for i in 0..HIGH {
            sums[j][i] = L::read(&c[i]);
        }
    }
    let (a, mut start) = (a.as_chunks::<C0>().0, ks.start);
    while start < ks.end {
        let a = &a[start / C0 * rows + row..][..HIGH];
        let mut strips = [&b[..0]; WIDE];
        for j in 0..WIDE {
            strips[j] = &b[(strip + j) * depth + start..][..C0];
        }
        for k in 0..C0.min(ks.end - start) {
            let mut right = [L::splat(0.0); WIDE];
            for j in 0..WIDE {
                right[j] = L::new(&strips[j][k]);
            }
            for i in 0..HIGH {
                let left = L::splat(a[i][k]);
                for j in 0..WIDE {
                    sums[j][i] = left.mul_add(right[j], sums[j][i]);
                }
            }
        }
        start += C0;
    }
    for j in 0..WIDE {
        let c = &mut c[(strip + j) * rows + row..][..HIGH];
        for i in 0..HIGH {
            sums[j][i].write(&mut c[i]);
        }
    }
}

/// Sixteen `f32` in registers.
trait Lanes: Copy {
    fn new(values: &[f32; COLS]) -> Self;
    fn splat(value: f32) -> Self;
    fn read(row: &StripRow) -> Self;
    fn write(self, row: &mut StripRow);
    fn mul_add(self, factor: Self, addend: Self) -> Self;
}

impl Lanes for [f32; COLS] {
    #[inline(always)]
    fn new(values: &[f32; COLS]) -> Self {
        *values
    }

    #[inline(always)]
    fn splat(value: f32) -> Self {
        [value; COLS]
    }

    #[inline(always)]
    fn read(row: &StripRow) -> Self {
        std::array::from_fn(|i| f32::from_le_bytes(row.as_chunks().0[i]))
    }

    #[inline(always)]
    fn write(self, row: &mut StripRow) {
        row.copy_from_slice(self.map(f32::to_le_bytes).as_flattened());
    }

    #[inline(always)]
    fn mul_add(self, factor: Self, mut addend: Self) -> Self {
        for i in 0..COLS {
            addend[i] = self[i].mul_add(factor[i], addend[i]);
        }
        addend
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use super::{COLS, Lanes, StripRow};

    /// Implements [`Lanes`] for an array of registers. Only `at_best_level` names these types, and
    /// only once it has seen that the host has their instructions.
    macro_rules! lanes {
        ($name:ident, $register:ty, [$($i:literal),+], $splat:ident, $fma:ident) => {
            pub type $name = [$register; [$($i),+].len()];

            impl Lanes for $name {
                #[inline(always)]
                fn new(values: &[f32; COLS]) -> Self {
                    // SAFETY: both types are 64 bytes, and any bits are valid in either.
                    unsafe { std::mem::transmute::<[f32; COLS], Self>(*values) }
                }

                #[inline(always)]
                fn splat(value: f32) -> Self {
                    // SAFETY: the host has the instruction, as said above.
                    [unsafe { $splat(value) }; _]
                }

                #[inline(always)]
                fn read(row: &StripRow) -> Self {
                    // SAFETY: both types are 64 bytes, and any bits are valid in either.
                    unsafe { std::mem::transmute::<StripRow, Self>(*row) }
                }

                #[inline(always)]
                fn write(self, row: &mut StripRow) {
                    // SAFETY: both types are 64 bytes, and any bits are valid in either.
                    *row = unsafe { std::mem::transmute::<Self, StripRow>(self) };
                }

                #[inline(always)]
                fn mul_add(self, factor: Self, addend: Self) -> Self {
                    // SAFETY: the host has the instruction, as said above.
                    unsafe { [$($fma(self[$i], factor[$i], addend[$i])),+] }
                }
            }
        };
    }

    lanes!(Avx2, __m256, [0, 1], _mm256_set1_ps, _mm256_fmadd_ps);
    lanes!(Avx512, __m512, [0], _mm512_set1_ps, _mm512_fmadd_ps);
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Hosts without AVX-512 would otherwise never run its blocking.
    #[test]
    fn both_blockings_give_the_same_bits() {
        let (rows, depth, strips) = (32, 24, 3);
        let value = |i: usize| (i * 7919 % 1009) as f32 / 333.0 - 1.5;
        let a: Vec<_> = (0..rows * depth).map(value).collect();
        let b: Vec<_> = (5..5 + strips * depth * COLS).map(value).collect();
        let panels = Panels { a: &a, b: b.as_chunks().0, rows, depth, c0: 8 };
        let start = vec![[0x3F; 4 * COLS]; strips * rows];
        let (mut narrow, mut wide) = (start.clone(), start.clone());
        narrow_blocks::<[f32; COLS], 8>(panels, 8..21, &mut narrow);
        wide_blocks::<[f32; COLS], 8>(panels, 8..21, &mut wide);
        assert_eq!(narrow, wide);
        assert!(wide.iter().all(|row| *row != start[0]));
    }
}
