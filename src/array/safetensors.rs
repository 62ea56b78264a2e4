//! `.safetensors` files. Formats that they lack are stored as plain bytes.

use std::io::{self, Write};

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use tiletime_isa::DType;

use super::Array;

const TYPES: &[(Dtype, DType)] = &[
    (Dtype::BOOL, DType::Bool),
    (Dtype::I8, DType::I8),
    (Dtype::I16, DType::I16),
    (Dtype::I32, DType::I32),
    (Dtype::I64, DType::I64),
    (Dtype::U8, DType::U8),
    (Dtype::U16, DType::U16),
    (Dtype::U32, DType::U32),
    (Dtype::U64, DType::U64),
    (Dtype::F64, DType::F64),
    (Dtype::F32, DType::F32),
    (Dtype::F32, DType::Hf32),
    (Dtype::F16, DType::F16),
    (Dtype::BF16, DType::Bf16),
    (Dtype::F8_E4M3, DType::E4m3),
    (Dtype::F8_E5M2, DType::E5m2),
    (Dtype::F8_E8M0, DType::E8m0),
    (Dtype::F4, DType::E2m1),
];

/// Reads the tensor called `name`, or the only one.
pub(super) fn read(file: &[u8], name: &str) -> Result<Array, String> {
    let tensors = SafeTensors::deserialize(file).map_err(|error| error.to_string())?;
    let mut names = tensors.names();
    names.sort_unstable();
    let view = tensors.tensor(if let [only] = names[..] { only } else { name });
    let view = view.map_err(|_| format!("it has no tensor `{name}`, only {names:?}"))?;
    let known = TYPES.iter().find(|(stored, _)| *stored == view.dtype());
    let &(_, dtype) = known.ok_or_else(|| format!("no chip has the type {}", view.dtype()))?;
    let shape: Vec<u64> = view.shape().iter().map(|&extent| extent as u64).collect();
    Array::new(dtype, &shape, view.data().to_vec()).map_err(|error| error.to_string())
}

pub(super) fn write(to: &mut dyn Write, arrays: &[(&str, Array)]) -> io::Result<()> {
    let views = arrays.iter().map(|(name, array)| {
        let mut shape: Vec<usize> = array.shape.iter().map(|&extent| extent as usize).collect();
        let known = TYPES.iter().find(|(_, dtype)| *dtype == array.dtype);
        if let (None, Some(last)) = (known, shape.last_mut()) {
            *last = array.dtype.bytes_for(*last as u64) as usize;
        }
        let stored = known.map_or(Dtype::U8, |&(stored, _)| stored);
        TensorView::new(stored, shape, &array.bytes).map(|view| (*name, view))
    });
    let views: Vec<_> = views.collect::<Result<_, _>>().map_err(io::Error::other)?;
    to.write_all(&safetensors::serialize(views, None).map_err(io::Error::other)?)
}
