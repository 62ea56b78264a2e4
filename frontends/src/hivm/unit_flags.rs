//! Unit flags, by which a fixpipe follows a multiply fractal by fractal.
//!
//! They work only if the multiply fills its whole tile of L0C. For a smaller result the library
//! falls back on ordinary flags, and remembers that for the group of ops that share the tile.

use tiletime_isa::instr::UnitFlag;
use tiletime_isa::{Class, DType, Expr, Pipe, UnaryOp, VarId};

use super::Result;
use super::fold::{all, equal};
use super::lowerer::Lowerer;
use super::sync::LIBRARY_FLAG;
use crate::mlir::{Attribute, ValueId};

impl Lowerer<'_> {
    /// The [`UnitFlag`] of a multiply or a fixpipe: the first mode whose condition holds.
    pub fn stated_unit_flag(&mut self, conditions: &[ValueId]) -> Result<Expr> {
        let modes =
            self.op.attribute("unit_flag_mode").and_then(Attribute::list).unwrap_or_default();
        let mut flag = Expr::from(UnitFlag::Off);
        for (at, mode) in modes.iter().enumerate().rev() {
            let mode = match mode.case() {
                Some("ENABLED_WITHOUT_UPDATE") => UnitFlag::Keep,
                Some("ENABLED_WITH_UPDATE") => UnitFlag::Flip,
                Some("DISABLED") => UnitFlag::Off,
                _ => return Err(self.malformed("has an unknown unit flag")),
            };
            let holds = conditions.get(at).map_or(Ok(true.into()), |&id| self.scalar(id))?;
            flag = self.keep(holds.select(mode, flag));
        }
        Ok(flag)
    }

    /// If the current op uses unit flags and its group has fallen back, orders `to` after `from`.
    /// Returns the group's variable, and its value.
    fn fall_back(&mut self, flag: &Expr, [from, to]: [Pipe; 2]) -> Result<(VarId, Expr)> {
        let group = self.op.int("unit_flag_group_id").unwrap_or(0);
        let declare = || self.out.variable("without_unit_flag", Class::Scalar(DType::Bool), None);
        let state = *self.core.unit_flag_groups.entry(group).or_insert_with(declare);
        let is_on = equal(flag, UnitFlag::Off).unary(UnaryOp::Not);
        let fell_back = self.out.bind("t", all([is_on, Expr::read(DType::Bool, state)]));
        self.when(fell_back.clone(), |lowerer| {
            lowerer.hand_over(from, to, LIBRARY_FLAG);
            Ok(())
        })?;
        Ok((state, fell_back))
    }

    /// The unit flag that a multiply really uses. `fills` says whether its result fills its tile.
    pub fn multiplys_unit_flag(&mut self, stated: &Expr, fills: &Expr) -> Result<Expr> {
        if stated.as_int() == Expr::from(UnitFlag::Off).as_int() {
            return Ok(stated.clone());
        }
        let (state, fell_back) = self.fall_back(stated, [Pipe::Fix, Pipe::M])?;
        let is_partial = all([equal(stated, UnitFlag::Flip), fills.clone().unary(UnaryOp::Not)]);
        let is_dropped = all([equal(stated, UnitFlag::Keep), fell_back]);
        let is_off = equal(stated, UnitFlag::Off);
        self.out.assign(state, is_off.select(Expr::read(DType::Bool, state), &is_partial));
        Ok(self.keep(is_partial.select(UnitFlag::Keep, is_dropped.select(UnitFlag::Off, stated))))
    }

    /// The unit flag that a fixpipe really uses.
    pub fn fixpipes_unit_flag(&mut self, conditions: &[ValueId]) -> Result<Expr> {
        let stated = self.stated_unit_flag(conditions)?;
        if stated.as_int() == Expr::from(UnitFlag::Off).as_int() {
            return Ok(stated);
        }
        let (_, fell_back) = self.fall_back(&stated, [Pipe::M, Pipe::Fix])?;
        Ok(self.keep(fell_back.select(UnitFlag::Off, stated)))
    }
}
