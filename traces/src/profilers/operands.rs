//! The operands of a logged instruction, which are loose text.
//!
//! `XD:X2=0x24000` is a role, a register and its value. Some tools drop the spaces, the register or
//! the commas, so a key is looked for wherever it stands. Hexadecimal digits are in lower case.

use tiletime_isa::DType;

/// The text after `key`, which ends in a colon.
fn after<'a>(detail: &'a str, key: &str) -> Option<&'a str> {
    detail.find(key).map(|at| detail[at + key.len()..].trim_start())
}

fn leading(text: &str, keeps: impl Fn(u8) -> bool) -> &str {
    &text[..text.bytes().take_while(|&byte| keeps(byte)).count()]
}

/// The number that a text starts with, in decimal or after `0x`.
pub(super) fn number(text: &str) -> Option<u64> {
    match text.strip_prefix("0x") {
        Some(digits) => {
            u64::from_str_radix(leading(digits, |b| matches!(b, b'0'..=b'9' | b'a'..=b'f')), 16)
                .ok()
        }
        None => leading(text, |byte| byte.is_ascii_digit()).parse().ok(),
    }
}

/// The value of an operand.
pub(super) fn value(detail: &str, key: &str) -> Option<u64> {
    let text = after(detail, key)?;
    number(if text.starts_with('X') { text.split_once('=')?.1 } else { text })
}

/// The register of an operand, as a set of one; empty if it names none.
pub(super) fn register(detail: &str, key: &str) -> u32 {
    let found = after(detail, key).and_then(|text| number(text.strip_prefix('X')?));
    found.filter(|&number| number < 32).map_or(0, |number| 1 << number)
}

/// An operand that is a name, such as a pipe's.
pub(super) fn word<'a>(detail: &'a str, key: &str) -> Option<&'a str> {
    let word =
        leading(after(detail, key)?, |b| b.is_ascii_uppercase() || b.is_ascii_digit() || b == b'_');
    Some(word.strip_suffix("XD").unwrap_or(word))
}

/// The name of the instruction's type, or types.
pub(super) fn type_word(detail: &str) -> Option<&str> {
    word(detail, "type:")
}

/// The type that a name starts with, and the rest of the name. Plain bits count as unsigned.
pub(super) fn leading_type(name: &str) -> Option<(DType, &str)> {
    use DType::*;
    const TYPES: [(&str, DType); 21] = [
        ("BF16", Bf16),
        ("F16", F16),
        ("F32", F32),
        ("HF32", Hf32),
        ("HIF8", Hif8),
        ("E4M3", E4m3),
        ("E5M2", E5m2),
        ("S4", I4),
        ("S8", I8),
        ("S16", I16),
        ("S32", I32),
        ("S64", I64),
        ("U8", U8),
        ("U16", U16),
        ("U32", U32),
        ("U64", U64),
        ("B4", I4),
        ("B8", U8),
        ("B16", U16),
        ("B32", U32),
        ("B64", U64),
    ];
    TYPES.iter().find_map(|&(text, dtype)| Some((dtype, name.strip_prefix(text)?)))
}

/// Bits `low` to `high` of a packed operand, both included.
pub(super) fn bits(packed: u64, low: u32, high: u32) -> u64 {
    packed >> low & (u64::MAX >> (63 - (high - low)))
}
