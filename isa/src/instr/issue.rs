//! An instruction as a program holds it.

use super::{Argument, Geometry, Instr, Opcode, Operand, OperandKind, OperandValue, Real};
use crate::{Address, Expr, Resolver};

/// An instruction whose operands are still expressions.
#[derive(Clone, Debug, PartialEq)]
pub struct Issue {
    /// The instruction.
    pub opcode: Opcode,
    /// One entry for each field of the schema; `None` takes the field's default.
    pub operands: Vec<Option<Expr>>,
    /// The axes of the operands that have them, each with its position in the schema.
    pub geometries: Box<[(u8, Geometry)]>,
}

impl Issue {
    /// An instruction from one entry for each field of its schema.
    pub fn new(opcode: Opcode, arguments: impl IntoIterator<Item = Option<Argument>>) -> Issue {
        let mut geometries = Vec::new();
        let split = |(position, argument): (usize, Option<Argument>)| {
            let Argument { value, geometry } = argument?;
            geometries.extend(geometry.map(|geometry| (position as u8, geometry)));
            Some(value)
        };
        let operands = arguments.into_iter().enumerate().map(split).collect();
        Issue { opcode, operands, geometries: geometries.into() }
    }

    /// The axes of the operand at `position`, if it has any.
    pub fn geometry(&self, position: usize) -> Option<Geometry> {
        geometry_at(&self.geometries, position)
    }
}

fn geometry_at(geometries: &[(u8, Geometry)], position: usize) -> Option<Geometry> {
    geometries.iter().find(|(at, _)| usize::from(*at) == position).map(|&(_, geometry)| geometry)
}

#[inline]
pub(super) fn decode_operand<T: Operand>(
    raw: i64,
    position: usize,
    geometries: &[(u8, Geometry)],
    resolver: &impl Resolver,
) -> Option<T> {
    match T::KIND.is_shaped().then(|| geometry_at(geometries, position)).flatten() {
        Some(geometry) => T::decode_shaped(raw, geometry, resolver),
        None => T::decode(raw, resolver),
    }
}

impl Instr {
    /// The statement that issues this instruction, without the operands that have their defaults.
    /// `pointer` gives the expression for the address at a position of the schema.
    pub fn to_issue(&self, mut pointer: impl FnMut(usize, Address) -> Expr) -> Issue {
        let operands = self.opcode().schema().fields.iter().zip(self.operands()).enumerate();
        let arguments = operands.map(|(position, (field, operand))| match operand {
            OperandValue::Address(at) => Some(pointer(position, at).into()),
            OperandValue::View(view) => Some(view.geometry.at(pointer(position, view.at))),
            OperandValue::Ramp(ramp) => Some(ramp.geometry.at(ramp.offset)),
            OperandValue::Raw(raw) if field.default == Some(raw) => None,
            OperandValue::Raw(raw) => Some(match field.kind {
                OperandKind::Real | OperandKind::Source => Real(f64::from_bits(raw as u64)).into(),
                OperandKind::Switch => (raw != 0).into(),
                _ => raw.into(),
            }),
        });
        Issue::new(self.opcode(), arguments)
    }
}
