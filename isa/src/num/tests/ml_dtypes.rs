//! Digests of ml_dtypes' results, which `python/tests/test_formats.py` writes and keeps current.

use super::*;

/// Joined to every upper half of an `f32`, these reach the ties of each format and their neighbours.
const LOW_HALVES: [u32; 8] = [0, 1, 0x1000, 0x1001, 0x3000, 0x7FFF, 0x8000, 0xFFFF];

/// The CRC-32 of the values as little-endian `f32`.
fn digest(values: impl Iterator<Item = f64>) -> u32 {
    let step = |crc: u32, _| crc >> 1 ^ (0xEDB8_8320 * (crc & 1));
    let table: [u32; 256] = std::array::from_fn(|byte| (0..8).fold(byte as u32, step));
    let bytes = values.flat_map(|value| canonical(value as f32).to_le_bytes());
    !bytes.fold(!0, |crc, byte| crc >> 8 ^ table[usize::from(crc as u8 ^ byte)])
}

#[test]
fn decoding_and_encoding_match_ml_dtypes() {
    let lines: Vec<_> =
        include_str!("ml_dtypes.txt").lines().filter(|line| !line.starts_with('#')).collect();
    let ours = [F16, Bf16, E4m3, E5m2, E2m1, E8m0].map(|dtype| {
        let decoded = digest((0..1 << dtype.bits()).map(|code| decode(dtype, code)));
        let inputs =
            (0..=0xFFFF).flat_map(|high| LOW_HALVES.map(|low| f32::from_bits(high << 16 | low)));
        let encoded = inputs
            .filter(|x| if dtype == E8m0 { *x >= f32::MIN_POSITIVE } else { !x.is_nan() })
            .map(|x| decode(dtype, encode(dtype, x.into(), Rounding::NearestEven, Overflow::Ieee)));
        format!("{dtype} {decoded:08x} {:08x}", digest(encoded))
    });
    assert_eq!(lines, ours);
}
