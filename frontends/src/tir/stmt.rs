//! Statements: control flow, regions, and calls made for their effect.

use tiletime_isa::{
    Action, Builtin, Caching, Class, CompareOp, CoreKind, DType, Expr, Fence, PrintPart, UnaryOp,
    VectorFunction, VectorKind,
};

use super::Result;
use super::handoff::{self, Call, ExprKind, Loop, Notes, RegionKind, Stmt, StmtKind, VarIndex};
use super::kernel::{Binding, Lowerer, Unit};

const THREAD_AXES: [(&str, Builtin); 3] = [
    ("threadIdx.x", Builtin::ThreadX),
    ("threadIdx.y", Builtin::ThreadY),
    ("threadIdx.z", Builtin::ThreadZ),
];

/// The page of `LocalMemBar` asks for the barrier, and the guide to VF fusion says that the compiler
/// adds it. TileLang's own loops have none, and pass its tests on cards.
const AUTO_SYNC: &str =
    "CANN's compiler adds a `mem_bar` where a SIMD function loads what it has stored";

impl<'k> Lowerer<'k> {
    pub fn block(&mut self, body: &'k [Stmt]) -> Result<()> {
        body.iter().try_for_each(|stmt| {
            self.move_to(stmt.site)?;
            self.statement(&stmt.kind)
        })
    }

    fn body(&mut self, body: &'k [Stmt]) -> Result<Vec<tiletime_isa::Stmt>> {
        Ok(self.nested(|lowerer| lowerer.block(body))?.0)
    }

    fn statement(&mut self, stmt: &'k StmtKind) -> Result<()> {
        if self.unit == Unit::Simd && self.simd_statement(stmt)? {
            return Ok(());
        }
        match stmt {
            StmtKind::Eval(value) => self.evaluate(value),
            StmtKind::Bind(var, value) => self.bind(*var, value),
            StmtKind::Store(access, value) => self.store(access, value),
            StmtKind::Alloc(alloc) => self.allocate(alloc),
            StmtKind::For(repeated) => self.counted_loop(repeated),
            StmtKind::While { condition, body } => self.while_loop(condition, body),
            StmtKind::If { condition, body, otherwise } => {
                let condition = self.scalar(condition)?.cast(DType::Bool);
                let branch = Action::If(condition, self.body(body)?, self.body(otherwise)?);
                self.emit(branch)
            }
            StmtKind::Assert { condition, message } => self.assertion(condition, message),
            StmtKind::Launch { axis, var, extent, body } => {
                self.launch_axis(axis, *var, extent)?;
                self.block(body)
            }
            StmtKind::Region { kind, notes, body } => self.region(*kind, notes, body),
            StmtKind::Unknown(node) => Err(self.unsupported(node)),
        }
    }

    fn emit(&mut self, action: Action) -> Result<()> {
        self.out.push(action);
        Ok(())
    }

    fn counted_loop(&mut self, repeated: &'k Loop) -> Result<()> {
        let declared = self.var(repeated.var)?;
        let dtype = self.dtype(declared.ty)?;
        let start = self.scalar(&repeated.start)?.cast(dtype);
        let extent = self.scalar(&repeated.extent)?.cast(dtype);
        let end = if start.as_int() == Some(0) { extent } else { &start + extent };
        let step = repeated.step.as_ref().map_or(Ok(1.into()), |step| self.scalar(step))?;
        let var = self.out.variable(&declared.name, Class::Scalar(dtype), None);
        self.define(repeated.var, Binding::Value(vec![Expr::read(dtype, var)]));
        let body = self.body(&repeated.body)?;
        self.emit(Action::For { var, start, end, step: step.cast(dtype), body })
    }

    fn while_loop(&mut self, condition: &'k handoff::Expr, body: &'k [Stmt]) -> Result<()> {
        let (mut setup, holds) = self.nested(|lowerer| lowerer.scalar(condition))?;
        let holds = holds.cast(DType::Bool);
        let body = self.body(body)?;
        if setup.is_empty() {
            return self.emit(Action::While(holds, body));
        }
        let done = holds.unary(UnaryOp::Not);
        setup.extend(self.out.body(|out| out.when(done, |out| out.push(Action::Break))));
        setup.extend(body);
        self.emit(Action::While(true.into(), setup))
    }

    fn assertion(&mut self, condition: &'k handoff::Expr, message: &str) -> Result<()> {
        let condition = self.scalar(condition)?.cast(DType::Bool);
        self.emit(Action::Assert(condition, message.trim_end().to_owned()))
    }

    fn launch_axis(&mut self, axis: &str, var: VarIndex, extent: &'k handoff::Expr) -> Result<()> {
        let thread = THREAD_AXES.iter().find(|(name, _)| *name == axis);
        let index: Expr = match (axis, thread) {
            (_, Some(&(_, builtin))) if self.unit == Unit::Simt => builtin.into(),
            ("cthread", _) => Builtin::SubBlock.into(),
            ("blockIdx.x", _) => {
                let blocks = self.launch_constant(extent)?;
                self.out.blocks(blocks);
                Builtin::Block.into()
            }
            _ if extent.kind == ExprKind::Int(1) => 0.into(),
            _ => return Err(self.unsupported(format!("the launch axis `{axis}` here"))),
        };
        let index = index.cast(self.dtype(self.var(var)?.ty)?);
        self.define(var, Binding::Value(vec![index]));
        Ok(())
    }

    fn region(&mut self, kind: RegionKind, notes: &Notes, body: &'k [Stmt]) -> Result<()> {
        match (kind, self.core) {
            (RegionKind::Cube, CoreKind::Vector) | (RegionKind::Vector, CoreKind::Cube) => Ok(()),
            (RegionKind::Vector, _) if notes.get("vector_count") == Some(&1) => {
                let first = Expr::from(Builtin::SubBlock).compare(CompareOp::Eq, 0);
                let body = self.body(body)?;
                self.emit(Action::If(first, body, Vec::new()))
            }
            (RegionKind::Cube | RegionKind::Vector, _) => self.block(body),
            (RegionKind::Simd, _) => {
                self.vector_function(VectorKind::Simd, |this| this.block(body))
            }
            (RegionKind::Simt, _) => {
                let kind = VectorKind::Simt(self.thread_counts(body)?);
                self.vector_function(kind, |this| this.block(body))
            }
        }
    }

    /// Emits a vector function whose statements `fill` lowers.
    pub fn vector_function(
        &mut self,
        kind: VectorKind,
        fill: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        if self.unit != Unit::Scalar {
            return Err(self.malformed("a vector function inside another"));
        }
        self.unit = if kind == VectorKind::Simd { Unit::Simd } else { Unit::Simt };
        let (body, ()) = self.nested(fill)?;
        (self.unit, self.philox) = (Unit::Scalar, None);
        if kind != VectorKind::Simd {
            return self.emit(Action::Vector(VectorFunction { kind, auto_sync: false, body }));
        }
        let (function, loads) = crate::auto_sync::function(body);
        for load in loads {
            let site = self.out.program().site(load).cloned();
            self.out.add_assumption(tiletime_isa::Assumption::new(AUTO_SYNC, site));
        }
        self.emit(Action::Vector(function))
    }

    fn thread_counts(&self, body: &[Stmt]) -> Result<[u32; 3]> {
        let mut counts = [Ok(1), Ok(1), Ok(1)];
        Stmt::walk(body, &mut |stmt| {
            if let StmtKind::Launch { axis, extent, .. } = stmt
                && let Some(at) = THREAD_AXES.iter().position(|(name, _)| name == axis)
            {
                counts[at] = self.size(extent).map(|count| count as u32);
            }
        });
        let [x, y, z] = counts;
        Ok([x?, y?, z?])
    }

    fn evaluate(&mut self, value: &'k handoff::Expr) -> Result<()> {
        let ExprKind::Call(call) = &value.kind else { return self.lanes(value).map(drop) };
        match call.op.as_str() {
            "tl.loop_break" | "tirx.break_loop" => self.emit(Action::Break),
            "tirx.continue_loop" => self.emit(Action::Continue),
            "tirx.assume" => Ok(()),
            "tl.device_assert" => self.assertion(&self.args::<1>(call)?[0], "T.device_assert"),
            "tl.device_assert_with_msg" => {
                let [condition, message] = self.args(call)?;
                self.assertion(condition, self.text(message)?)
            }
            "tirx.tvm_storage_sync" => self.fence(Fence::Threads),
            "tl.ascend_threadfence" => self.fence(Fence::Memory),
            "tl.sync_warp" => self.sync_warp(call),
            "tl.rng_init" => self.seed_random(call),
            "tl.atomic_add_elem_op" | "tl.atomic_max_elem_op" | "tl.atomic_min_elem_op" => {
                self.atomic(call, None)
            }
            "tl.ascend_write_gm_bypass_dcache" => {
                let [pointer, value] = self.args(call)?;
                let value = self.scalar(value)?;
                let pointer = self.scalar(pointer)?;
                self.emit(Action::Store { pointer, value, caching: Caching::Bypass })
            }
            "tirx.call_extern" if self.print(call)? => Ok(()),
            op if op.starts_with("tl.ascend_") && op != "tl.ascend_read_gm_bypass_dcache" => {
                self.instruction(call)
            }
            _ => self.lanes(value).map(drop),
        }
    }

    /// The operations that the scalar unit queues on its pipes, and those that set their modes.
    fn instruction(&mut self, call: &'k Call) -> Result<()> {
        let name = call.op.trim_start_matches("tl.ascend_");
        if self.unit != Unit::Scalar && name != "nd2nz_scatter" {
            return Err(self.unsupported(format!("`{}` inside a vector function", call.op)));
        }
        match name {
            "copy_gm_to_ubuf" => self.copy_into_ub(call),
            "copy_ubuf_to_gm" => self.copy_out_of_ub(call),
            "copy_gm_to_cbuf" => self.copy_into_l1(call),
            "copy_ubuf_to_cbuf" => self.copy_ub_to_l1(call),
            "nd2nz_post_copy" => self.copy_panels_to_l1(call),
            "nd2nz_scatter" => self.scatter_to_nz(call),
            "fill_l1" => self.fill_l1(call),
            "load_cbuf_to_ca" | "load_cbuf_to_cb" => self.load_tile(call),
            "load_ca_sf" | "load_cb_sf" => self.load_scales(call),
            "mad" => self.mmad(call, false),
            "mad_mx" => self.mmad(call, true),
            "gemm_l1" => self.fused_gemm(call),
            "blockscaled_gemm_l1" => self.fused_scaled_gemm(call),
            "copy_matrix_cc_to_gm" => self.drain_to_gm(call),
            "copy_matrix_cc_to_ub" => self.drain_to_ub(call),
            "set_atomic" | "set_atomic_none" | "set_copy_pad_value" | "set_hf32_mode" => {
                self.set_mode(name, call)
            }
            // The order in which the cube walks its result changes no value, and no cost here.
            "set_mmad_direction" => Ok(()),
            _ => self.synchronise(name, call),
        }
    }

    /// Lowers one of `T.print`'s calls, in the words of TileLang's `debug.h`; false for any other.
    fn print(&mut self, call: &'k Call) -> Result<bool> {
        let ([function], args) = self.leading_args(call)?;
        let text = |text: String| PrintPart::Text(text);
        let (message, detail) = match (self.text(function)?, args) {
            ("debug_print_msg", [message]) => (message, Vec::new()),
            ("debug_print_var", [message, value]) => {
                let value = self.scalar(value)?;
                (
                    message,
                    vec![text(format!(": dtype={} value=", value.dtype)), PrintPart::Value(value)],
                )
            }
            ("debug_print_buffer_value", [message, buffer, index, value]) => {
                let (index, value) = (self.scalar(index)?, self.scalar(value)?);
                let detail = vec![
                    text(format!(": buffer={}, index=", self.text(buffer)?)),
                    PrintPart::Value(index),
                    text(format!(", dtype={} value=", value.dtype)),
                    PrintPart::Value(value),
                ];
                (message, detail)
            }
            _ => return Ok(false),
        };
        let head = text(format!("msg='{}' BlockIdx=", self.text(message)?));
        let parts = [head, PrintPart::Value(Builtin::Block.into())].into_iter().chain(detail);
        self.out.push(Action::Print(parts.collect()));
        Ok(true)
    }
}
