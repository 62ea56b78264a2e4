//! Pointers to elements, and the sizes of tensors and buffers.

use super::Parser;
use super::scope::Symbol;
use super::syntax::{Form, Syntax};
use crate::text::error::{Fault, Parsed, Span};
use crate::text::grammar::{Value, reserved};
use crate::text::layout;
use crate::{BinaryOp, Buffer, DType, Expr, Named, PARTITION_PITCH, Region, Space};

/// The elements of a tensor or buffer.
pub(super) struct Array<'p> {
    region: Region,
    pub space: Space,
    pub dtype: DType,
    pub shape: Option<&'p [Expr]>,
    /// The buffer, if it has several copies.
    pub rotating: Option<&'p Buffer>,
}

pub(super) fn overflow(span: Span) -> Fault {
    span.fault("this is too large: its bytes cannot be counted in 63 bits")
}

impl<'a> Parser<'a> {
    pub(super) fn array(&self, syntax: &Syntax<'a>) -> Parsed<Array<'_>> {
        let (program, name) = (self.builder.program(), syntax.token);
        let fault = || syntax.span.fault(format!("{name} is not a tensor or a buffer"));
        if !name.is_name() || reserved(name.text).is_some() {
            return Err(fault().help("add bytes to a bare memory, as in `UB + 256`"));
        }
        match *self.scope.get(name)?.ok_or_else(|| self.scope.unknown(name))? {
            Symbol::Region(region @ Region::Tensor(index)) => {
                let tensor = &program.tensors[usize::from(index)];
                let shape = tensor.shape.as_deref();
                self.copying(shape.unwrap_or_default(), syntax.span)?;
                Ok(Array { region, space: Space::Gm, dtype: tensor.dtype, shape, rotating: None })
            }
            Symbol::Region(region @ Region::Buffer(index)) => {
                let buffer = &program.buffers[usize::from(index)];
                let rotating = (buffer.copies > 1).then_some(buffer);
                self.copying(buffer.shape.iter().chain([&buffer.bytes]), syntax.span)?;
                Ok(Array {
                    region,
                    space: buffer.space,
                    dtype: buffer.dtype,
                    shape: Some(&buffer.shape),
                    rotating,
                })
            }
            _ => Err(fault()),
        }
    }

    /// `name[...]`: an array variable's element, or the pointer to a tensor's or buffer's.
    pub(super) fn element(&self, syntax: &Syntax<'a>) -> Parsed<Expr> {
        if let Some(var) = self.variable_of(syntax)? {
            return self.read(var, syntax);
        }
        let mut indices = Vec::new();
        for index in &syntax.operands {
            indices.push(self.integer(index)?);
        }
        self.array(syntax)?.pointer(indices, syntax)
    }

    /// The type that a pointer is known to point to: only `name[...]` says.
    pub(super) fn pointee(&self, pointer: &Syntax<'a>) -> Option<DType> {
        let array = (pointer.form == Form::Index).then(|| self.array(pointer).ok())??;
        Some(array.dtype)
    }

    /// The bytes of one element of a type, or of the elements of a tensor or of one copy of a buffer.
    pub(super) fn size_of(&self, syntax: &Syntax<'a>) -> Parsed<Value> {
        if syntax.form != Form::Name {
            return Err(syntax
                .span
                .fault("`sizeof` takes the name of a tensor, a buffer or a type"));
        }
        let (dtype, shape) = match DType::from_name(syntax.token.text) {
            Some(dtype) if dtype.bits() < 8 => {
                return Err(syntax.span.fault(format!("{dtype} takes half a byte")));
            }
            Some(dtype) => (dtype, Some(&[][..])),
            None => self.array(syntax).map(|array| (array.dtype, array.shape))?,
        };
        let shape = shape.ok_or_else(|| syntax.span.fault("this tensor has no stated shape"))?;
        let bytes = layout::packed_bytes(dtype, shape).ok_or_else(|| overflow(syntax.span))?;
        Ok(bytes.as_int().map_or(Value::Typed(bytes), |bytes| Value::Integer(bytes.into())))
    }
}

impl Array<'_> {
    pub fn pointer(&self, indices: Vec<Expr>, syntax: &Syntax) -> Parsed<Expr> {
        let shape = self.shape.unwrap_or_default();
        let (given, most) = (indices.len(), shape.len().max(1) + self.rotating.iter().count());
        if !(1..=most).contains(&given) {
            let cause = format!("{} takes 1 to {most} indices, not {given}", syntax.token);
            return Err(syntax.span.fault(cause));
        }
        let mut indices = indices.into_iter();
        let copy_offset = self.rotating.map_or(Some(0.into()), |buffer| {
            let stride = layout::fold(BinaryOp::Div, buffer.bytes.clone(), buffer.copies.into())?;
            layout::fold(BinaryOp::Mul, indices.next()?, stride)
        });
        let partition = self.space.is_partitioned().then(|| indices.next()).flatten();
        let copy_offset = partition.map_or(copy_offset.clone(), |partition| {
            let first = layout::fold(BinaryOp::Mul, partition, PARTITION_PITCH.into())?;
            layout::fold(BinaryOp::Add, copy_offset?, first)
        });
        let shape = layout::free_shape(self.space, shape);
        let flat = layout::flat_index(shape, indices).ok_or_else(|| overflow(syntax.span))?;
        if self.dtype.bits() < 8 && flat.as_int().is_some_and(|flat| flat % 2 != 0) {
            return Err(syntax.span.fault("this element starts in the middle of a byte"));
        }
        let offset = layout::element_offset(self.dtype, flat)
            .and_then(|within| layout::fold(BinaryOp::Add, copy_offset?, within));
        Ok(self.region.at(offset.ok_or_else(|| overflow(syntax.span))?))
    }
}
