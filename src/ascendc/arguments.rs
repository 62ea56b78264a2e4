//! Fits arguments to a kernel's parameters where no C++ compiler has: in a launch by name.

use tiletime_isa::{DType, eval};

use super::{Parameter, ParameterKind, Signature};
use crate::Error;

/// An argument whose parameter's type was not known to the caller.
#[derive(Clone, Debug, PartialEq)]
pub enum Argument {
    /// An integer or a device address.
    Integer(i128),
    /// A float.
    Float(f64),
    /// The bytes of a struct.
    Bytes(Vec<u8>),
}

/// The bytes of each of a kernel's parameters.
pub fn bind(kernel: &Signature, arguments: &[Argument]) -> Result<Vec<Vec<u8>>, Error> {
    let (name, count) = (&kernel.name, kernel.declared().count());
    if count != arguments.len() {
        return Err(Error::Argument(format!(
            "`{name}` takes {count} arguments, but got {}",
            arguments.len()
        )));
    }
    let mut bound = Vec::new();
    for (parts, argument) in kernel.declared().zip(arguments) {
        let Parameter { name, kind, bytes } = &parts[0];
        let refuse = |what: String| Err(Error::Argument(format!("`{name}` takes {what}")));
        let total = parts.iter().map(|part| part.bytes).sum::<u64>() as usize;
        let bits = match (*kind, argument) {
            (ParameterKind::Struct, Argument::Bytes(given))
                if given.len().div_ceil(8) == total.div_ceil(8) =>
            {
                bound.extend(
                    given
                        .chunks(if parts.len() > 1 { 8 } else { given.len().max(1) })
                        .map(<[u8]>::to_vec),
                );
                continue;
            }
            (ParameterKind::Struct, _) => return refuse(format!("a struct of {total} bytes")),
            (ParameterKind::Float(dtype), Argument::Float(value)) => {
                eval::cast(DType::F64, dtype, value.to_bits())
            }
            (ParameterKind::Float(dtype), Argument::Integer(value)) => {
                eval::cast(DType::I64, dtype, *value as u64)
            }
            (ParameterKind::Pointer, Argument::Integer(value)) => *value as u64,
            (ParameterKind::Integer, Argument::Integer(value)) => {
                match *value >> ((bytes * 8).clamp(1, 64) - 1) {
                    -1..=1 => *value as u64,
                    _ => {
                        return refuse(format!(
                            "an integer of {} bits, which cannot hold {value}",
                            bytes * 8
                        ));
                    }
                }
            }
            (ParameterKind::Pointer, _) => return refuse("an address in global memory".into()),
            (ParameterKind::Integer, _) => return refuse("an integer".into()),
            (ParameterKind::Float(dtype), _) => return refuse(dtype.to_string()),
        };
        bound.push(bits.to_le_bytes().into_iter().take(*bytes as usize).collect());
    }
    Ok(bound)
}
