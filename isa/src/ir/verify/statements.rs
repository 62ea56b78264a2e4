//! Statements, and where each may stand.

use std::collections::BTreeSet;

use super::{Checked, Context, Item, Verifier, ensure, limits};
use crate::instr::{BadOperand, Field, Issue, OperandKind};
use crate::{
    Action, Atomic, AtomicOp, Class, DType, Expr, Node, PrintPart, Region, SiteId, Stmt, VarId,
    VectorKind, Warp, WarpOp,
};

impl Verifier<'_> {
    pub(super) fn cores(&mut self) {
        let mut kinds = BTreeSet::new();
        for (index, core) in self.program.cores.iter().enumerate() {
            self.enter(Item::Core(index), SiteId::NONE);
            if !kinds.insert(core.kind) {
                self.report(Err(format!("there is already code for the {} core", core.kind)));
            }
            if core.count == 0 {
                self.report(Err(format!("the {} code runs on no core", core.kind)));
            }
            self.body(&core.body, Context::ScalarUnit, false, 1);
        }
    }

    fn body(&mut self, body: &[Stmt], context: Context, in_loop: bool, depth: usize) {
        for stmt in body {
            self.enter(Item::Statement(self.statements), stmt.site);
            self.statements += 1;
            self.context = context;
            self.report(
                self.position(&stmt.action, in_loop).and_then(|()| self.action(&stmt.action)),
            );
            let (context, in_loop) = match &stmt.action {
                Action::Vector(function) if function.kind == VectorKind::Simd => {
                    (Context::Simd, false)
                }
                Action::Vector(_) => (Context::Simt, false),
                Action::For { .. } | Action::While(..) => (context, true),
                _ => (context, in_loop),
            };
            for inner in stmt.bodies().into_iter().filter(|inner| !inner.is_empty()) {
                if depth == limits::STATEMENT_DEPTH {
                    self.report(Err(format!("statements nest more than {depth} deep")));
                    break;
                }
                self.body(inner, context, in_loop, depth + 1);
            }
        }
    }

    fn position(&self, action: &Action, in_loop: bool) -> Checked {
        let context = self.context;
        match action {
            Action::Break | Action::Continue => {
                let word = if matches!(action, Action::Break) { "break" } else { "continue" };
                let edge =
                    if context == Context::ScalarUnit { "" } else { " of its vector function" };
                ensure!(in_loop, "`{word}` is outside any loop{edge}");
            }
            Action::Issue(issue) => ensure!(
                context == Context::ScalarUnit,
                "`{}` cannot be issued inside a vector function",
                issue.opcode.schema().mnemonic
            ),
            Action::Report(_) | Action::Refuse(_) | Action::Spend(_) => ensure!(
                context == Context::ScalarUnit,
                "`report`, `refuse` and `spend` do not belong inside a vector function"
            ),
            Action::Vector(_) => {
                ensure!(context == Context::ScalarUnit, "vector functions do not nest");
            }
            Action::Simd(simd) => {
                ensure!(context == Context::Simd, "`{}` belongs inside a SIMD function", simd.op);
            }
            Action::Warp(Warp { op, .. }) => {
                ensure!(context == Context::Simt, "`warp.{op}` belongs inside a SIMT function");
            }
            Action::Fence(fence) => {
                ensure!(context == Context::Simt, "`{fence}` belongs inside a SIMT function");
            }
            _ => {}
        }
        Ok(())
    }

    fn action(&self, action: &Action) -> Checked {
        match action {
            Action::Assign(place, value) => {
                self.expression(value)?;
                self.place(place, Class::Scalar(value.dtype))
            }
            Action::Store { pointer, value, .. } => {
                self.typed(pointer, DType::I64, "a pointer")?;
                self.expression(value)
            }
            Action::For { var, start, end, step, .. } => self.counted_loop(*var, start, end, step),
            Action::While(condition, _)
            | Action::If(condition, ..)
            | Action::Assert(condition, _) => self.typed(condition, DType::Bool, "a condition"),
            Action::Print(parts) => parts.iter().try_for_each(|part| match part {
                PrintPart::Text(_) => Ok(()),
                PrintPart::Value(value) | PrintPart::Hex(value) => self.expression(value),
            }),
            Action::Issue(issue) => self.issue(issue),
            Action::Vector(function) => check_threads(function.kind),
            Action::Simd(simd) => self.register_operation(simd),
            Action::Atomic(atomic) => self.atomic(atomic),
            Action::Warp(warp) => self.warp(warp),
            Action::Report(report) => self.typed(&report.pointer, DType::I64, "a pointer"),
            Action::Break
            | Action::Continue
            | Action::Fence(_)
            | Action::Refuse(_)
            | Action::Spend(_) => Ok(()),
        }
    }

    fn counted_loop(&self, var: VarId, start: &Expr, end: &Expr, step: &Expr) -> Checked {
        self.integer(start, "a loop's start")?;
        let dtype = start.dtype;
        self.place(&var.into(), Class::Scalar(dtype))?;
        self.typed(end, dtype, "a loop's end")?;
        self.typed(step, dtype, "a loop's step")?;
        let step = step.as_int().unwrap_or(1);
        let positive = step > 0 || (step < 0 && !dtype.is_signed_integer());
        ensure!(positive, "a loop's step is {step}, but must be positive");
        Ok(())
    }

    fn issue(&self, issue: &Issue) -> Checked {
        let schema = issue.opcode.schema();
        let (mnemonic, wanted, given) =
            (schema.mnemonic, schema.fields.len(), issue.operands.len());
        ensure!(given == wanted, "`{mnemonic}` has {wanted} operands, not {given}");
        for (position, (field, operand)) in schema.fields.iter().zip(&issue.operands).enumerate() {
            let shaped = issue.geometry(position).is_some();
            match operand {
                None if shaped => return Err(format!("`{mnemonic}` needs `{}`", field.name)),
                Some(value) => {
                    self.operand(field, value, shaped)
                        .map_err(|cause| format!("`{mnemonic}`: {cause}"))?;
                }
                None => ensure!(field.default.is_some(), "`{mnemonic}` needs `{}`", field.name),
            }
        }
        Ok(())
    }

    fn operand(&self, field: &'static Field, value: &Expr, shaped: bool) -> Checked {
        self.expression(value)?;
        let (dtype, name) = (value.dtype, field.name);
        ensure!(!shaped || field.kind.is_shaped(), "`{name}` takes no access pattern");
        let (suits, wanted) = match field.kind {
            OperandKind::View | OperandKind::Ramp if !shaped => (false, "given with its axes"),
            OperandKind::Real | OperandKind::Source if !shaped => (dtype == DType::F64, "f64"),
            OperandKind::Real | OperandKind::Source | OperandKind::View | OperandKind::Ramp => {
                (dtype == DType::I64, "i64")
            }
            OperandKind::Pointer => (dtype == DType::I64, "a pointer"),
            OperandKind::Number(_) | OperandKind::Choice(_) => (!dtype.is_float(), "an integer"),
            OperandKind::Switch => (!dtype.is_float(), "true or false"),
            OperandKind::Bits => return Ok(()),
        };
        ensure!(suits, "`{}` is {dtype}, but must be {wanted}", field.name);
        check_constants(field, value)
    }

    fn atomic(&self, Atomic { op, pointer, value, expected, result }: &Atomic) -> Checked {
        self.typed(pointer, DType::I64, "a pointer")?;
        self.expression(value)?;
        let dtype = value.dtype;
        let on_bits = matches!(op, AtomicOp::And | AtomicOp::Or | AtomicOp::Xor);
        ensure!(!(on_bits && dtype.is_float()), "`atomic.{op}` is not defined for {dtype}");
        expected.iter().try_for_each(|value| self.typed(value, dtype, "the expected value"))?;
        result.iter().try_for_each(|place| self.place(place, Class::Scalar(dtype)))
    }

    fn warp(&self, Warp { op, value, lane, result }: &Warp) -> Checked {
        let shuffles = !matches!(op, WarpOp::Sum | WarpOp::Max | WarpOp::Min | WarpOp::Ballot);
        let needs = if shuffles { "needs a" } else { "takes no" };
        ensure!(lane.is_some() == shuffles, "`warp.{op}` {needs} lane");
        lane.iter().try_for_each(|lane| self.integer(lane, "a lane"))?;
        if *op == WarpOp::Ballot {
            self.typed(value, DType::Bool, "a vote")?;
            return self.place(result, Class::Scalar(DType::U32));
        }
        self.expression(value)?;
        self.place(result, Class::Scalar(value.dtype))
    }
}

fn check_constants(field: &'static Field, value: &Expr) -> Checked {
    let Node::Const(bits) = value.node else { return Ok(()) };
    let raw = bits as i64;
    let in_range = match field.kind {
        OperandKind::Pointer => field.default == Some(raw) || Region::split(raw).is_some(),
        OperandKind::Number(limit) => bits <= limit,
        OperandKind::Choice(names) => bits < names.len() as u64,
        OperandKind::View => Region::split(raw).is_some(),
        _ => true,
    };
    ensure!(in_range, "{}", BadOperand { field, raw });
    Ok(())
}

fn check_threads(kind: VectorKind) -> Checked {
    let VectorKind::Simt(extents) = kind else { return Ok(()) };
    let threads: u128 = extents.into_iter().map(u128::from).product();
    let most = limits::THREADS.into();
    ensure!(
        (1..=most).contains(&threads),
        "a SIMT function has 1 to {most} threads, not {threads}"
    );
    Ok(())
}
