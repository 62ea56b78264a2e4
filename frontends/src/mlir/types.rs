//! Types.

use std::rc::Rc;

use super::parser::{Parser, Result};
use super::{Attribute, Layout, MemRef, Type};

fn is_scalar(name: &str) -> bool {
    let width = name.trim_start_matches(|c: char| c.is_ascii_lowercase());
    let family = &name[..name.len() - width.len()];
    let sized = width.starts_with(|c: char| c.is_ascii_digit());
    name == "index" || (sized && matches!(family, "i" | "si" | "ui" | "f" | "bf" | "tf"))
}

impl Parser<'_> {
    pub fn ty(&mut self) -> Result<Type> {
        self.nested(|parser| {
            if parser.sees("(") {
                return parser.function_type().map(|sides| Type::Function(Rc::new(sides)));
            }
            if parser.sees("!") {
                return parser.dialect_type();
            }
            match parser.peek_name() {
                name if is_scalar(name) && parser.eat(name) => Ok(Type::Scalar(name.into())),
                "memref" if !parser.sees("memref<*") => parser.memref(),
                "vector" => parser.vector(),
                name @ ("memref" | "tensor" | "complex" | "tuple" | "none") => {
                    parser.expect(name)?;
                    parser.bracketed().map(|_| Type::Other(name.into()))
                }
                _ => Err(parser.expected("a type")),
            }
        })
    }

    /// The types of the arguments and of the results.
    pub fn function_type(&mut self) -> Result<[Vec<Type>; 2]> {
        let arguments = self.list(["(", ")"], Self::ty)?;
        self.expect("->")?;
        let results =
            if self.sees("(") { self.list(["(", ")"], Self::ty)? } else { vec![self.ty()?] };
        Ok([arguments, results])
    }

    fn dialect_type(&mut self) -> Result<Type> {
        let name = self.prefixed("!", "a type")?;
        match self.alias(name)? {
            Some(Attribute::Type(ty)) => Ok(ty),
            None if !self.bracketed()?.is_empty() || name.contains('.') => {
                Ok(Type::Other(name.into()))
            }
            _ => Err(self.error(format!("the type `{name}` is not defined"))),
        }
    }

    /// An integer, or `?`.
    pub fn extent(&mut self) -> Result<Option<i64>> {
        if self.eat("?") { Ok(None) } else { self.integer().map(Some) }
    }

    /// What follows the name of a shaped type, up to the end of its element type.
    fn shape(&mut self, name: &str) -> Result<(Vec<Option<i64>>, Type)> {
        self.expect(name)?;
        self.expect("<")?;
        let mut shape = Vec::new();
        while self.rest().starts_with(|c: char| c == '?' || c.is_ascii_digit()) {
            shape.push(self.extent()?);
            self.expect("x")?;
        }
        Ok((shape, self.ty()?))
    }

    fn vector(&mut self) -> Result<Type> {
        let (shape, element) = self.shape("vector")?;
        self.expect(">")?;
        let lanes = shape.into_iter().try_fold(1i64, |lanes, size| lanes.checked_mul(size?));
        let lanes = lanes.ok_or_else(|| self.error("a vector has no fixed size"))?;
        Ok(Type::Vector(lanes, Rc::new(element)))
    }

    fn memref(&mut self) -> Result<Type> {
        let (shape, element) = self.shape("memref")?;
        let mut memref = MemRef { shape, element, layout: Layout::RowMajor, space: None };
        while self.eat(",") {
            match self.attribute()? {
                Attribute::Layout(layout) => memref.layout = layout,
                Attribute::Map(map) => memref.layout = Layout::Map(map),
                space => memref.space = Some(space),
            }
        }
        self.expect(">")?;
        let rank = match &memref.layout {
            Layout::RowMajor => memref.shape.len(),
            Layout::Strided { strides, .. } => strides.len(),
            Layout::Map(map) => map.dimensions,
        };
        if rank != memref.shape.len() {
            return Err(self.error("a memref's layout and shape differ in rank"));
        }
        Ok(Type::MemRef(Rc::new(memref)))
    }
}
