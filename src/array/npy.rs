//! NumPy's `.npy` files. Formats that NumPy lacks are stored as ml_dtypes stores them: as `void`
//! elements of whole bytes, so a 4-bit value takes one byte.
//!
//! The header is read here rather than by a library, since those trust its sizes.

use std::io::{self, Write};

use tiletime_isa::{DType, num};

use super::{Array, count};

const MAGIC: &[u8] = b"\x93NUMPY";

const TYPES: &[(&str, DType)] = &[
    ("b1", DType::Bool),
    ("i1", DType::I8),
    ("i2", DType::I16),
    ("i4", DType::I32),
    ("i8", DType::I64),
    ("u1", DType::U8),
    ("u2", DType::U16),
    ("u4", DType::U32),
    ("u8", DType::U64),
    ("f2", DType::F16),
    ("f4", DType::F32),
    ("f4", DType::Hf32),
    ("f8", DType::F64),
];

struct Header<'a> {
    descr: &'a str,
    fortran_order: bool,
    shape: Vec<u64>,
}

/// Reads a file's bytes. `void` elements are taken to be of the type `expected`.
pub(super) fn read(file: &[u8], expected: DType) -> Result<Array, String> {
    let (header, data) = split(file).ok_or("this is not a .npy file of plain numbers")?;
    let Header { descr, fortran_order, shape } = header;
    let code = descr.trim_start_matches(['<', '>', '|', '=']);
    let dtype = match TYPES.iter().find(|(known, _)| *known == code) {
        Some(&(_, dtype)) => dtype,
        None if code == "f1" => DType::E5m2,
        None if code == type_code(expected) => expected,
        None => {
            return Err(format!("its elements are `{descr}`, which cannot stand for {expected}"));
        }
    };
    let width = dtype.bytes_for(1) as usize;
    let needed = count(&shape).saturating_mul(width as u64);
    if needed != data.len() as u64 {
        let held = data.len();
        return Err(format!("the shape {shape:?} needs {needed} bytes, but the file holds {held}"));
    }
    let mut bytes = if fortran_order { to_row_major(data, &shape, width) } else { data.to_vec() };
    if descr.starts_with('>') {
        bytes.chunks_exact_mut(width).for_each(<[u8]>::reverse);
    }
    if dtype.bits() == 4 {
        let pack = |pair: &[u8]| pair.iter().rev().fold(0, |byte, value| byte << 4 | value & 0xF);
        bytes = bytes.chunks(2).map(pack).collect();
    }
    Ok(Array { dtype, shape, bytes })
}

pub(super) fn write(to: &mut dyn Write, array: &Array) -> io::Result<()> {
    let code = type_code(array.dtype);
    let shape: String = array.shape.iter().map(|extent| format!("{extent}, ")).collect();
    let header = format!("{{'descr': '<{code}', 'fortran_order': False, 'shape': ({shape}), }}");
    // The data starts at a multiple of 64, after the version, the length and a newline.
    let before = MAGIC.len() + 4;
    let length = (before + header.len() + 1).next_multiple_of(64) - before;
    let stated = u16::try_from(length).map_err(io::Error::other)?;
    to.write_all(&[MAGIC, &[1, 0], &stated.to_le_bytes()].concat())?;
    writeln!(to, "{header:<0$}", length - 1)?;
    if array.dtype.bits() != 4 {
        return to.write_all(&array.bytes);
    }
    let element = |at| num::load(array.dtype, &array.bytes, at as usize) as u8 & 0xF;
    to.write_all(&(0..count(&array.shape)).map(element).collect::<Vec<_>>())
}

fn type_code(dtype: DType) -> String {
    let known = TYPES.iter().find(|(_, known)| *known == dtype);
    known.map_or_else(|| format!("V{}", dtype.bytes_for(1)), |(code, _)| (*code).to_owned())
}

fn split(file: &[u8]) -> Option<(Header<'_>, &[u8])> {
    let (length, rest) = match file.strip_prefix(MAGIC)? {
        [1, _, a, b, rest @ ..] => (u32::from_le_bytes([*a, *b, 0, 0]), rest),
        [2 | 3, _, a, b, c, d, rest @ ..] => (u32::from_le_bytes([*a, *b, *c, *d]), rest),
        _ => return None,
    };
    let (text, data) = rest.split_at_checked(length as usize)?;
    let text = std::str::from_utf8(text).ok()?;
    let quotes = ['\'', '"'];
    let field = |key| {
        let after = text.split_once(key)?.1.strip_prefix(quotes)?;
        Some(after.trim_start().strip_prefix(':')?.trim_start())
    };
    let extents = field("shape")?.strip_prefix('(')?.split_once(')')?.0;
    let extents = extents.split(',').map(str::trim).filter(|extent| !extent.is_empty());
    let header = Header {
        descr: field("descr")?.strip_prefix(quotes)?.split_once(quotes)?.0,
        fortran_order: field("fortran_order")?.starts_with("True"),
        shape: extents.map(|extent| extent.parse().ok()).collect::<Option<_>>()?,
    };
    Some((header, data))
}

fn to_row_major(data: &[u8], shape: &[u64], width: usize) -> Vec<u8> {
    let extents: Vec<usize> = shape.iter().map(|&n| n as usize).filter(|&n| n > 1).collect();
    let mut bytes = vec![0; data.len()];
    for (mut from, element) in data.chunks_exact(width).enumerate() {
        let mut to = 0;
        for extent in &extents {
            to = to * extent + from % extent;
            from /= extent;
        }
        bytes[to * width..][..width].copy_from_slice(element);
    }
    bytes
}
