//! The `tl.simd.*` operations and the registers that they work on.

mod calls;
mod names;
mod precise;
mod scatter;

use std::collections::BTreeMap;

use tiletime_isa::simd::{Arrange, MaskOp, SimdArg, SimdOp, SimdStmt};
use tiletime_isa::{Action, Class, DType, Expr, Place, VarId};

use super::Result;
use super::handoff::{self, Access, Alloc, Call, ExprKind, Lane, StmtKind, Type, VarIndex};
use super::kernel::Lowerer;

const PREFIX: &str = "tl.simd.";

/// What is known of the registers of SIMD functions.
#[derive(Debug, Default)]
pub(super) struct State {
    /// The one or two values of each bound variable. The second may be an advanced pointer.
    bound: BTreeMap<VarIndex, Vec<SimdArg>>,
    /// The mutable registers and arrays of them.
    allocated: BTreeMap<VarIndex, VarId>,
}

/// The kind of register that holds a type, if one does.
fn register_class(ty: Type) -> Option<Class> {
    const FEWEST_LANES: u16 = 32;
    match ty.lane {
        _ if ty.lanes < FEWEST_LANES => None,
        Lane::Number(DType::Bool) => Some(Class::Mask),
        _ => Some(Class::Vector),
    }
}

impl<'k> Lowerer<'k> {
    /// Sees each statement of a SIMD function first. Lowers it if it allocates, binds, stores or
    /// evaluates registers; returns false to leave control flow and scalars to the common code.
    pub fn simd_statement(&mut self, stmt: &'k StmtKind) -> Result<bool> {
        let is_register = |ty| register_class(ty).is_some();
        match stmt {
            StmtKind::Alloc(alloc) if is_register(alloc.element) => {
                self.allocate_registers(alloc)?
            }
            StmtKind::Bind(var, value) if is_register(value.ty) => {
                self.bind_registers(*var, value)?
            }
            StmtKind::Store(access, value) if is_register(value.ty) => {
                let place = self.mutable_register(access)?;
                self.assign_register(place, value)?;
            }
            StmtKind::Eval(handoff::Expr { ty, kind: ExprKind::Call(call) })
                if call.op.starts_with(PREFIX) =>
            {
                self.simd_call(call, *ty, None)?;
            }
            StmtKind::Eval(value) if is_register(value.ty) => _ = self.simd_values(value)?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// A `tl.simd.*` call inside a scalar expression: one that yields an advanced pointer.
    pub fn simd_scalar(&mut self, call: &'k Call) -> Result<Expr> {
        match self.simd_call(call, Type { lane: Lane::Handle, lanes: 1 }, None)?.as_slice() {
            [SimdArg::Scalar(pointer)] => Ok(pointer.clone()),
            _ => Err(self.malformed(format!("`{}` where a scalar belongs", call.op))),
        }
    }

    fn allocate_registers(&mut self, alloc: &'k Alloc) -> Result<()> {
        let class = register_class(alloc.element).unwrap_or(Class::Vector);
        let len = self.element_count(alloc)?;
        let name = &self.var(alloc.var)?.name;
        let var = self.out.variable(name, class, (len > 1).then_some(len));
        self.simd.allocated.insert(alloc.var, var);
        match &alloc.init {
            Some(init) if register_class(init.ty).is_some() => {
                self.assign_register(var.into(), init)
            }
            _ => Ok(()),
        }
    }

    fn bind_registers(&mut self, var: VarIndex, value: &'k handoff::Expr) -> Result<()> {
        let mut values = self.simd_values(value)?;
        // A bound variable keeps its value when the register that it was read from changes.
        if let [SimdArg::Register(source)] = values.as_slice()
            && self.simd.allocated.values().any(|&mutable| mutable == source.var)
        {
            let copy = self.out.simd(self.move_of(source), DType::U8, [source.into()], None);
            values = copy.into_iter().map(SimdArg::from).collect();
        }
        self.simd.bound.insert(var, values);
        Ok(())
    }

    fn mutable_register(&mut self, access: &'k Access) -> Result<Place> {
        let Some(&var) = self.simd.allocated.get(&access.base) else {
            let name = &self.var(access.base)?.name;
            let what =
                format!("using `{name}` as a register, which this SIMD function did not allocate");
            return Err(self.unsupported(what));
        };
        Ok(match self.out.program().variable(var).len {
            Some(_) => var.element(self.scalar(&access.index)?),
            None => var.into(),
        })
    }

    fn assign_register(&mut self, place: Place, value: &'k handoff::Expr) -> Result<()> {
        let values = match &value.kind {
            ExprKind::Call(call) if call.op.starts_with(PREFIX) => {
                self.simd_call(call, value.ty, Some(&place))?
            }
            _ => self.simd_values(value)?,
        };
        let source = self.only_register(values)?;
        if source != place {
            let (op, args) = (self.move_of(&source), vec![source.into()]);
            let results = vec![place];
            let copy = SimdStmt { op, dtype: DType::U8, results, args, mask: None, merge: false };
            self.out.push(Action::Simd(copy));
        }
        Ok(())
    }

    fn move_of(&self, register: &Place) -> SimdOp {
        match self.out.program().variable(register.var).class {
            Class::Mask => SimdOp::Mask(MaskOp::Move),
            _ => SimdOp::Arrange(Arrange::Move),
        }
    }

    /// The register that holds an expression.
    fn register(&mut self, expr: &'k handoff::Expr) -> Result<Place> {
        let values = self.simd_values(expr)?;
        self.only_register(values)
    }

    fn only_register(&self, values: Vec<SimdArg>) -> Result<Place> {
        match <[SimdArg; 1]>::try_from(values) {
            Ok([SimdArg::Register(register)]) => Ok(register),
            _ => Err(self.malformed("something else where one register belongs")),
        }
    }

    /// The value of an expression of a register type, or both of a pair.
    fn simd_values(&mut self, expr: &'k handoff::Expr) -> Result<Vec<SimdArg>> {
        match &expr.kind {
            ExprKind::Var(var) => self.simd.bound.get(var).cloned().ok_or_else(|| {
                self.malformed("a register is used before it is defined, or a scalar in its place")
            }),
            ExprKind::Load(access) => Ok(vec![self.mutable_register(access)?.into()]),
            ExprKind::Let(var, value, body) => {
                match register_class(value.ty) {
                    Some(_) => self.bind_registers(*var, value)?,
                    None => self.bind(*var, value)?,
                }
                self.simd_values(body)
            }
            ExprKind::Select(operands) => self.choose_register(operands),
            ExprKind::Call(call) => match call.op.as_str() {
                "tirx.reinterpret" => self.simd_values(&self.args::<1>(call)?[0]),
                "tirx.if_then_else" => self.choose_register(self.args(call)?),
                op if op.starts_with(PREFIX) => self.simd_call(call, expr.ty, None),
                op => Err(self.unsupported(format!("`{op}` on SIMD registers"))),
            },
            _ => Err(self.unsupported("an operator on SIMD registers that is no `T.simd` call")),
        }
    }

    /// One of two registers, by a scalar condition.
    fn choose_register(&mut self, operands: &'k [handoff::Expr; 3]) -> Result<Vec<SimdArg>> {
        let [condition, then, otherwise] = operands;
        let condition = self.scalar(condition)?.cast(DType::Bool);
        let class = register_class(then.ty).unwrap_or(Class::Vector);
        let chosen = Place::from(self.out.variable("chosen", class, None));
        let mut side = |value| self.nested(|this| this.assign_register(chosen.clone(), value));
        let branch = Action::If(condition, side(then)?.0, side(otherwise)?.0);
        self.out.push(branch);
        Ok(vec![chosen.into()])
    }
}
