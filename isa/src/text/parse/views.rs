//! Access patterns and ramps.

use super::Parser;
use super::functions::named;
use super::syntax::{Form, Syntax};
use crate::instr::{Argument, BadGeometry, Geometry};
use crate::text::error::Parsed;
use crate::{DType, Expr};

fn is_call(syntax: &Syntax, name: &str) -> bool {
    syntax.form == Form::Call && syntax.token.text == name
}

fn checked(geometry: Result<Geometry, BadGeometry>, syntax: &Syntax) -> Parsed<Geometry> {
    geometry.map_err(|cause| syntax.span.fault(cause.to_string()))
}

impl<'a> Parser<'a> {
    /// Whether `syntax` is an access pattern rather than a number.
    pub(super) fn is_view(&self, syntax: &Syntax<'a>) -> bool {
        let is_array =
            matches!(syntax.form, Form::Name | Form::Index) && self.array(syntax).is_ok();
        is_array || is_call(syntax, "ap")
    }

    /// A whole array, a slice of one, or `ap(pointer, type, shape(...), strides(...))`.
    pub(super) fn view(&self, syntax: &Syntax<'a>) -> Parsed<Argument> {
        match (syntax.form, &syntax.operands[..]) {
            (Form::Name | Form::Index, _) => self.slice(syntax),
            (_, [pointer, dtype, shape, strides]) if is_call(syntax, "ap") => {
                let geometry = self.geometry(named(dtype, "a type")?, shape, strides)?;
                Ok(geometry.at(self.typed(pointer, DType::I64)?))
            }
            _ => Err(syntax.span.fault("expected an access pattern").help(
                "write `x`, `x[0..64, ds(i, 128)]` or `ap(x, f32, shape(64, 128), strides(1, 2))`",
            )),
        }
    }

    /// `ramp(offset, shape(...), strides(...))`.
    pub(super) fn ramp(&self, syntax: &Syntax<'a>) -> Parsed<Argument> {
        match &syntax.operands[..] {
            [offset, shape, strides] if is_call(syntax, "ramp") => {
                Ok(self.geometry(DType::I32, shape, strides)?.at(self.typed(offset, DType::I64)?))
            }
            _ => Err(syntax.span.fault("expected `ramp(offset, shape(...), strides(...))`")),
        }
    }

    fn geometry(&self, dtype: DType, shape: &Syntax<'a>, strides: &Syntax<'a>) -> Parsed<Geometry> {
        for (list, name) in [(shape, "shape"), (strides, "strides")] {
            if !is_call(list, name) {
                return Err(list.span.fault(format!("expected `{name}(...)`")));
            }
        }
        if shape.operands.len() != strides.operands.len() {
            return Err(strides.span.fault("there must be one stride for each axis of the shape"));
        }
        let mut pairs = Vec::new();
        for (count, stride) in shape.operands.iter().zip(&strides.operands) {
            let fixed = self.integer(stride)?.as_int();
            let stride = fixed.ok_or_else(|| stride.span.fault("a stride must be a constant"))?;
            pairs.push((self.count(count)?.into(), stride));
        }
        checked(Geometry::new(dtype, &pairs), shape)
    }

    /// Each index is one position, `start..end` or `ds(start, count)`. Axes left out are whole.
    fn slice(&self, syntax: &Syntax<'a>) -> Parsed<Argument> {
        let array = self.array(syntax)?;
        let fixed = |dim: &Expr| u64::try_from(dim.as_int()?).ok();
        let shape: Option<Vec<u64>> = array.shape.and_then(|dims| dims.iter().map(fixed).collect());
        let shape = shape.ok_or_else(|| {
            syntax.span.fault("only an array of constant shape can be sliced").help("use `ap(...)`")
        })?;
        let whole =
            checked(Geometry::dense(array.dtype, &shape, array.space.is_partitioned()), syntax)?;
        let mut pairs: Vec<(u64, i64)> =
            whole.axes().iter().map(|axis| (axis.count.into(), axis.stride.into())).collect();
        let (mut starts, copy_indices) = (Vec::new(), array.rotating.iter().count());
        for (position, index) in syntax.operands.iter().enumerate() {
            let (start, count) = self.span_of(index)?;
            starts.push(start);
            if let Some(pair) = position.checked_sub(copy_indices).and_then(|at| pairs.get_mut(at))
            {
                pair.0 = count.into();
            } else if count != 1 && position < copy_indices {
                return Err(index.span.fault("the first index picks one copy of the buffer"));
            }
        }
        starts.resize(starts.len().max(1), 0.into());
        Ok(checked(Geometry::new(array.dtype, &pairs), syntax)?.at(array.pointer(starts, syntax)?))
    }

    fn span_of(&self, index: &Syntax<'a>) -> Parsed<(Expr, u32)> {
        match &index.operands[..] {
            [start, end] if index.form == Form::Range => {
                let (start, end) = (self.count(start)?, self.count(end)?);
                let backwards = || index.span.fault("this range ends before it starts");
                Ok((start.into(), end.checked_sub(start).ok_or_else(backwards)?))
            }
            [start, count] if is_call(index, "ds") => {
                Ok((self.integer(start)?, self.count(count)?))
            }
            _ => Ok((self.integer(index)?, 1)),
        }
    }
}
