//! Evenly spaced elements of memory, to and from lanes of 64 bits.

use tiletime_isa::num::simd::dispatch;
use tiletime_isa::{DType, num};

use super::specialised;

/// Pointers further apart than this lie in different regions.
pub const MAX_STRIDE: u64 = 1 << 32;

/// Appends the `count` elements that lie `stride` apart in `bytes`.
pub fn read(dtype: DType, bytes: &[u8], stride: usize, count: usize, out: &mut Vec<u64>) {
    let first = out.len();
    out.resize(first + count, 0);
    let out = &mut out[first..];
    dispatch(
        #[inline(always)]
        || {
            specialised!(dtype in DType [F32 I32 I64 F16 Bf16 I8] => {
                let width = super::width(dtype);
                if stride == width {
                    for (bits, element) in out.iter_mut().zip(bytes.chunks_exact(width)) {
                        *bits = num::load(dtype, element, 0);
                    }
                } else {
                    for (at, bits) in out.iter_mut().enumerate() {
                        *bits = num::load(dtype, &bytes[at * stride..][..width], 0);
                    }
                }
            })
        },
    );
}

/// The reverse of [`read`].
pub fn write(dtype: DType, bytes: &mut [u8], stride: usize, values: &[u64]) {
    dispatch(
        #[inline(always)]
        || {
            specialised!(dtype in DType [F32 I32 I64 F16 Bf16 I8] => {
                let width = super::width(dtype);
                if stride == width {
                    for (&bits, element) in values.iter().zip(bytes.chunks_exact_mut(width)) {
                        num::store(dtype, element, 0, bits);
                    }
                } else {
                    for (at, &bits) in values.iter().enumerate() {
                        num::store(dtype, &mut bytes[at * stride..][..width], 0, bits);
                    }
                }
            })
        },
    );
}

/// How many of the first pointers lie `stride` apart.
pub fn evenly_spaced(pointers: &[u64], stride: u64) -> usize {
    const CHUNK: usize = 16;
    let differs = |(earlier, later): (&u64, &u64)| later.wrapping_sub(*earlier) ^ stride;
    let pairs = |from: usize| pointers[from..].iter().zip(&pointers[from + 1..]);
    // Whole chunks are compared without a branch, so that the host does several at once.
    let chunks = pointers.as_chunks::<CHUNK>().0.iter().zip(pointers[1..].as_chunks::<CHUNK>().0);
    let even = CHUNK
        * dispatch(
            #[inline(always)]
            || {
                let mut count = 0;
                for (earlier, later) in chunks {
                    if (0..CHUNK).fold(0, |any, at| any | differs((&earlier[at], &later[at]))) != 0
                    {
                        break;
                    }
                    count += 1;
                }
                count
            },
        );
    1 + even + pairs(even).take_while(|&pair| differs(pair) == 0).count()
}
