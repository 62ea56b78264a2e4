//! Statements, one to a line.

use super::Printer;
use super::expressions::Literals;
use crate::instr::{Geometry, Issue, OperandKind};
use crate::simd::{SimdArg, SimdOp, SimdStmt};
use crate::text::grammar::{BARRIER_LANES, DEFAULT_INTEGER};
use crate::{
    Action, Atomic, Caching, Expr, Named, Place, PrintPart, Report, Stmt, VarId, VectorKind, Warp,
};

impl Printer<'_> {
    /// The lines after a `{`, and the `}`.
    pub(super) fn body(&mut self, body: &[Stmt]) {
        let mark = self.names.mark();
        self.indent += 1;
        for stmt in body {
            self.new_line();
            self.statement(stmt);
        }
        self.indent -= 1;
        self.new_line();
        self.push("}");
        self.names.forget_since(mark);
    }

    fn new_line(&mut self) {
        self.push("\n");
        self.out.extend(std::iter::repeat_n("    ", self.indent));
    }

    fn statement(&mut self, stmt: &Stmt) {
        let mark = self.names.mark();
        self.results(stmt.results());
        self.head(&stmt.action);
        let opens = matches!(
            stmt.action,
            Action::For { .. } | Action::While(..) | Action::If(..) | Action::Vector(_)
        );
        self.push(if opens { " {" } else { "" });
        self.site_id(stmt.site);
        if !opens {
            return;
        }
        let [body, otherwise] = stmt.bodies();
        self.body(body);
        self.names.forget_since(mark);
        match otherwise {
            [] => {}
            [chained @ Stmt { action: Action::If(..), .. }] => {
                self.push(" else ");
                self.statement(chained);
            }
            _ => {
                self.push(" else {");
                self.body(otherwise);
            }
        }
    }

    fn results(&mut self, results: &[Place]) {
        match results {
            [] => return,
            [Place { var, .. }] if !self.is_declared(*var) => {
                self.push("let ");
                self.declare(*var);
            }
            _ => self.list(results, Self::place),
        }
        self.push(" = ");
    }

    /// What stands between a statement's results and its body or site.
    fn head(&mut self, action: &Action) {
        match action {
            Action::Assign(_, value) => self.expression(value, Literals::Default),
            Action::Store { pointer, value, caching } => {
                self.push("store");
                self.written(pointer, value);
                if *caching != Caching::Cached {
                    emit!(self, ", {caching}");
                }
            }
            Action::For { var, start, end, step, .. } => self.loop_head(*var, start, end, step),
            Action::While(condition, _) => self.after("while ", condition, Literals::Bare),
            Action::If(condition, ..) => self.after("if ", condition, Literals::Bare),
            Action::Break => self.push("break"),
            Action::Continue => self.push("continue"),
            Action::Assert(condition, message) => {
                self.after("assert ", condition, Literals::Bare);
                self.push(", ");
                self.string(message);
            }
            Action::Report(Report { severity, code, message, help, pointer }) => {
                emit!(self, "report {severity} \"{code}\" ");
                self.string(message);
                self.push(" ");
                self.string(help);
                self.after(", ", pointer, Literals::Bare);
            }
            Action::Refuse(what) => {
                self.push("refuse ");
                self.string(what);
            }
            Action::Spend(operations) => emit!(self, "spend {operations}"),
            Action::Print(parts) => {
                self.push(if parts.is_empty() { "print" } else { "print " });
                self.list(parts, |printer, part| match part {
                    PrintPart::Text(text) => printer.string(text),
                    PrintPart::Value(value) => printer.expression(value, Literals::Default),
                    PrintPart::Hex(value) => {
                        printer.expression(value, Literals::Default);
                        printer.push(" hex");
                    }
                });
            }
            Action::Issue(issue) => self.issue(issue),
            Action::Vector(function) => match function.kind {
                VectorKind::Simd if function.auto_sync => self.push("simd auto_sync"),
                VectorKind::Simd => self.push("simd"),
                VectorKind::Simt([x, 1, 1]) => emit!(self, "simt({x})"),
                VectorKind::Simt([x, y, z]) => emit!(self, "simt({x}, {y}, {z})"),
            },
            Action::Simd(simd) => self.register_operation(simd),
            Action::Atomic(Atomic { op, pointer, value, expected, .. }) => {
                emit!(self, "atomic.{op}");
                self.written(pointer, value);
                expected.iter().for_each(|old| self.after(", expected=", old, Literals::Bare));
            }
            Action::Warp(Warp { op, value, lane, .. }) => {
                emit!(self, "warp.{op}");
                self.after(" ", value, Literals::Default);
                lane.iter().for_each(|lane| self.after(", lane=", lane, Literals::Default));
            }
            Action::Fence(fence) => self.push(fence.name()),
        }
    }

    fn after(&mut self, text: &str, value: &Expr, literals: Literals) {
        self.push(text);
        self.expression(value, literals);
    }

    fn written(&mut self, pointer: &Expr, value: &Expr) {
        self.after(" ", pointer, Literals::Bare);
        self.after(", ", value, Literals::Typed);
    }

    fn loop_head(&mut self, var: VarId, start: &Expr, end: &Expr, step: &Expr) {
        self.push("for ");
        if self.is_declared(var) {
            self.place(&var.into());
            self.push(" = ");
        } else {
            self.declare(var);
            if start.dtype != DEFAULT_INTEGER {
                emit!(self, ": {}", start.dtype);
            }
            self.push(" in ");
        }
        self.expression(start, Literals::Bare);
        self.after("..", end, Literals::Bare);
        if step.as_int() != Some(1) {
            self.after(" step ", step, Literals::Bare);
        }
    }

    pub(super) fn issue(&mut self, issue: &Issue) {
        let schema = issue.opcode.schema();
        let is_pointer = |kind| matches!(kind, OperandKind::Pointer | OperandKind::View);
        let touches_memory = schema.fields.iter().any(|field| is_pointer(field.kind));
        self.push(schema.mnemonic);
        let (mut separator, mut positional) = (" ", true);
        for (position, (field, operand)) in schema.fields.iter().zip(&issue.operands).enumerate() {
            // The leading pointers, or the few operands of a sync instruction, need no names.
            positional &= field.default.is_none() && (is_pointer(field.kind) || !touches_memory);
            let Some(value) = operand else { continue };
            self.push(std::mem::replace(&mut separator, ", "));
            if !positional {
                self.out.extend([field.name, "="]);
            }
            match (field.kind, issue.geometry(position)) {
                (kind, Some(geometry)) => self.shaped(kind, value, geometry),
                (OperandKind::Choice(names), _) => self.choice(value, names),
                (OperandKind::Real | OperandKind::Source, _) => {
                    self.expression(value, Literals::Bare);
                }
                _ => self.expression(value, Literals::DefaultInteger),
            }
        }
    }

    fn shaped(&mut self, kind: OperandKind, value: &Expr, geometry: Geometry) {
        self.after(if kind == OperandKind::Ramp { "ramp(" } else { "ap(" }, value, Literals::Bare);
        if kind != OperandKind::Ramp {
            emit!(self, ", {}", geometry.dtype());
        }
        self.push(", shape(");
        self.list(geometry.axes(), |printer, axis| emit!(printer, "{}", axis.count));
        self.push("), strides(");
        self.list(geometry.axes(), |printer, axis| emit!(printer, "{}", axis.stride));
        self.push("))");
    }

    fn register_operation(&mut self, simd: &SimdStmt) {
        let SimdStmt { op, dtype, args, mask, merge, .. } = simd;
        match (op, *dtype) {
            (SimdOp::Barrier(_), BARRIER_LANES) => emit!(self, "{op}"),
            _ => emit!(self, "{op}.{dtype}"),
        }
        let mut separator = " ";
        for arg in args {
            self.push(std::mem::replace(&mut separator, ", "));
            match arg {
                SimdArg::Register(place) => self.place(place),
                SimdArg::Scalar(value) => self.expression(value, Literals::Bare),
            }
        }
        if let Some(mask) = mask {
            self.out.extend([std::mem::replace(&mut separator, ", "), "mask="]);
            self.place(mask);
        }
        if *merge {
            self.out.extend([separator, "merge=true"]);
        }
    }
}
