//! The rules by which arguments fit parameters: types, shapes, and scalars that shapes imply.

use tiletime_isa::num::{self, Overflow};
use tiletime_isa::{Class, DType, Node, Program, Rounding, Tensor, Variable};

use crate::Error;

/// The value of a scalar argument.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    /// An integer, or a `bool` as 0 or 1. It suits every type whose range holds it.
    Integer(i128),
    /// A float, which is rounded to the parameter's type.
    Float(f64),
}

macro_rules! numbers_from {
    ($variant:ident: $($from:ty),+) => {$(
        impl From<$from> for Number {
            fn from(value: $from) -> Number {
                Number::$variant(value.into())
            }
        }
    )+};
}
numbers_from!(Integer: bool, i32, i64, u32, u64);
numbers_from!(Float: f32, f64);

impl Number {
    /// This value's 64 bits in the type of `parameter`.
    pub(crate) fn bits(self, parameter: &Variable) -> Result<u64, Error> {
        let Variable { name, class, .. } = parameter;
        let Class::Scalar(dtype) = *class else {
            return Err(Error::Argument(format!("`{name}` is not a scalar")));
        };
        let round = |value| num::encode(dtype, value, Rounding::NearestEven, Overflow::Ieee);
        match self {
            Number::Float(value) if dtype.is_float() => Ok(round(value)),
            Number::Integer(value) if dtype.is_float() => Ok(round(value as f64)),
            Number::Float(value) => {
                Err(Error::Argument(format!("`{name}` takes {dtype}, but got the float {value:?}")))
            }
            Number::Integer(value) => {
                let bits = num::wrap(dtype, value as u64);
                let held =
                    if dtype.is_signed_integer() { bits as i64 as i128 } else { bits.into() };
                let refusal = || format!("`{name}` takes {dtype}, which cannot hold {value}");
                (held == value).then_some(bits).ok_or_else(|| Error::Argument(refusal()))
            }
        }
    }
}

/// The shape that an array of type `given` has in the elements of `tensor`, if the types fit.
///
/// Few libraries have every narrow format, so plain bytes may stand for any of them.
pub fn reinterpret(tensor: &Tensor, given: DType, shape: &[u64]) -> Result<Vec<u64>, Error> {
    use DType::{Bool, F32, Hf32, I8, U8};
    let wanted = tensor.dtype;
    let exotic = |dtype: DType| dtype.bits() <= 8 && !matches!(dtype, I8 | U8);
    let fits = match (given, wanted) {
        _ if given == wanted => true,
        (F32, Hf32) | (Hf32, F32) => true,
        (U8, other) | (other, U8) if exotic(other) => true,
        (I8, other) | (other, I8) if other == Bool || other.bits() == 4 => true,
        // Triton's integers have no sign of their own.
        _ if tensor.shape.is_none() && given.is_integer() && wanted.is_signed_integer() => {
            given.bits() == wanted.bits()
        }
        // A pointer to bytes with no shape is a pointer to anything.
        _ => wanted == U8 && tensor.shape.is_none(),
    };
    if !fits {
        return Err(Error::Argument(format!("`{}` takes {wanted}, but got {given}", tensor.name)));
    }
    let mut shape = shape.to_vec();
    if let Some(last) = shape.last_mut() {
        *last = last.saturating_mul(given.bits().into()) / u64::from(wanted.bits());
    }
    Ok(shape)
}

/// The bits of every scalar parameter: as given, or else a dimension of an array, or its default.
pub fn resolve_scalars(
    program: &Program,
    given: &[Option<u64>],
    shapes: &[Option<Vec<u64>>],
) -> Result<Vec<u64>, Error> {
    let mut scalars = given.to_vec();
    for (tensor, shape) in program.tensors.iter().zip(shapes) {
        let (Some(dims), Some(shape)) = (&tensor.shape, shape) else { continue };
        if dims.len() != shape.len() {
            let (name, rank) = (&tensor.name, dims.len());
            let cause =
                format!("`{name}` takes an array of rank {rank}, but got the shape {shape:?}");
            return Err(Error::Argument(cause));
        }
        for (dim, &extent) in dims.iter().zip(shape) {
            let plain = if let Node::Cast(inner) = &dim.node { inner } else { dim };
            let Node::Read(place) = &plain.node else { continue };
            let at = program.scalars.iter().position(|scalar| scalar.var == place.var);
            if let Some(unset @ None) = at.map(|at| &mut scalars[at]) {
                *unset = Some(Number::from(extent).bits(program.variable(place.var))?);
            }
        }
    }
    let mut resolved = Vec::new();
    for (scalar, bits) in program.scalars.iter().zip(scalars) {
        let default =
            || program.evaluate(scalar.default.as_ref()?, &|at| resolved.get(at).copied());
        let name = &program.variable(scalar.var).name;
        let missing = || Error::Argument(format!("the scalar `{name}` needs a value"));
        resolved.push(bits.or_else(default).ok_or_else(missing)?);
    }
    Ok(resolved)
}

/// The shape that `tensor` has with these scalars, if the kernel states one.
pub fn declared_shape(
    program: &Program,
    tensor: &Tensor,
    scalars: &[u64],
) -> Result<Option<Vec<u64>>, Error> {
    let name = &tensor.name;
    let extent = |dim| match program.evaluate(dim, &|at| scalars.get(at).copied()) {
        Some(bits) if bits as i64 >= 0 => Ok(bits),
        Some(bits) => Err(format!("`{name}` would have a dimension of {}", bits as i64)),
        None => Err(format!("the shape of `{name}` divides by zero")),
    };
    let shape = tensor.shape.as_ref().map(|dims| dims.iter().map(extent).collect());
    shape.transpose().map_err(Error::Argument)
}
