//! Seeded data for tensors that a user does not give.

use tiletime_isa::num::{self, Overflow};
use tiletime_isa::{DType, Rounding};

use super::{Array, allocate, count};
use crate::Error;

const CHUNK: usize = 4096;

impl Array {
    /// Data that depends on `name` alone. Floats are uniform in -1 to 1, scales are 1/2, 1 or 2, and
    /// integers are 0 to 7, so that sums stay finite and indices stay small.
    pub(crate) fn random(dtype: DType, shape: &[u64], name: &str) -> Result<Array, Error> {
        let mut bytes = allocate(name, dtype.bytes_for(count(shape)))?;
        let mut state = name.bytes().fold(0, |seed, byte| mix(seed ^ u64::from(byte)));
        let mut next = || {
            state = state.wrapping_add(0x9E37_79B9_7F4A_7C15);
            let bits = (mix(state) >> 40) as u32;
            match dtype {
                DType::Bool => (bits % 2) as f32,
                DType::E8m0 => [0.5, 1.0, 2.0][bits as usize % 3],
                _ if dtype.is_integer() => (bits % 8) as f32,
                _ => bits as f32 / (1 << 23) as f32 - 1.0,
            }
        };
        let mut values = [0.0; CHUNK];
        for chunk in bytes.chunks_mut(dtype.bytes_for(CHUNK as u64) as usize) {
            let values = &mut values[..chunk.len() * 8 / dtype.bits() as usize];
            values.fill_with(&mut next);
            num::encode_slice(dtype, values, chunk, Rounding::NearestEven, Overflow::Ieee);
        }
        Array::new(dtype, shape, bytes)
    }
}

/// The output function of SplitMix64.
fn mix(bits: u64) -> u64 {
    let bits = (bits ^ bits >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    let bits = (bits ^ bits >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
    bits ^ bits >> 31
}
