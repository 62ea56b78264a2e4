//! The state of one lowering, the kernel's declarations, and its split over cores.

use std::collections::BTreeMap;

use tiletime_isa::instr::BLOCK_BYTES;
use tiletime_isa::{
    Buffer, Builder, Code, CoreKind, CoreProgram, DType, Expr, Finding, Program, Region, Reserve,
    Site, SiteId, Space, Stmt, Tensor, TensorRole, Unsupported,
};

use super::handoff::{self, Kernel, Lane, Line, RegionKind, StmtKind, Type, VarIndex};
use super::memory::Local;
use super::moves::Modes;
use super::philox::Philox;
use super::{Result, simd};
use crate::LowerError;

/// What a TIR variable stands for.
#[derive(Clone, Debug)]
pub(super) enum Binding {
    /// One expression for each lane. Pointers, to tensors and arenas too, are values.
    Value(Vec<Expr>),
    /// A mutable scalar or array.
    Local(Local),
}

/// What runs the statements being lowered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Unit {
    Scalar,
    Simd,
    Simt,
}

/// The state of one lowering. The other modules each add the methods for their subject.
pub(super) struct Lowerer<'k> {
    pub kernel: &'k Kernel,
    pub out: Builder,
    pub core: CoreKind,
    pub unit: Unit,
    pub modes: Modes,
    pub simd: simd::State,
    pub philox: Option<Philox>,
    /// The hidden L0 buffers of the fused GEMMs, by memory, type, shape and copies.
    pub stages: BTreeMap<(Space, DType, [i64; 3]), Region>,
    bindings: BTreeMap<VarIndex, Binding>,
    site: SiteId,
}

pub(super) fn lower(kernel: &Kernel) -> Result<Program> {
    let mut out = Builder::new(&kernel.name);
    for flag in &kernel.compile_flags {
        match Reserve::freed_by(flag) {
            Some(reserve) => out.unreserve(reserve),
            None => out.assume(&format!("the compiler's option `{flag}` changes no result")),
        }
    }
    let mut lowerer = Lowerer {
        kernel,
        modes: Modes::declare(&mut out, &kernel.body),
        out,
        core: CoreKind::Vector,
        unit: Unit::Scalar,
        simd: simd::State::default(),
        philox: None,
        stages: BTreeMap::new(),
        bindings: BTreeMap::new(),
        site: SiteId::NONE,
    };
    lowerer.move_to(kernel.site)?;
    for name in &kernel.unused_outputs {
        let finding = Finding::warning(Code::Uninit, format!("no core writes the output `{name}`"));
        let finding = finding.at(lowerer.out.program().site(lowerer.site), "has no store to it");
        lowerer.out.report(finding);
    }
    kernel.params.iter().try_for_each(|&param| lowerer.declare_param(param))?;
    kernel.buffers.iter().try_for_each(|buffer| lowerer.declare_buffer(buffer))?;
    for &(kind, count) in cores(&kernel.body) {
        lowerer.core = kind;
        let (body, ()) = lowerer.nested(|lowerer| lowerer.block(&kernel.body))?;
        lowerer.out.add_core(CoreProgram { kind, count, body });
    }
    Ok(lowerer.out.finish())
}

/// The cores of one block, by the code generator's rule.
fn cores(body: &[handoff::Stmt]) -> &'static [(CoreKind, u8)] {
    const CUBE_WORK: [&str; 5] = [
        "tl.ascend_mad",
        "tl.ascend_mad_mx",
        "tl.ascend_gemm_l1",
        "tl.ascend_blockscaled_gemm_l1",
        "tl.ascend_nd2nz_post_copy",
    ];
    let (mut cube, mut vector, mut paired) = (false, false, false);
    handoff::Stmt::walk(body, &mut |stmt| {
        if let StmtKind::Region { kind, notes, .. } = stmt {
            cube |= *kind == RegionKind::Cube;
            vector |= *kind == RegionKind::Vector;
            paired |= *kind == RegionKind::Vector && notes.contains_key("vector_count");
        }
    });
    if paired || (cube && vector) {
        &[(CoreKind::Cube, 1), (CoreKind::Vector, 2)]
    } else if cube || (!vector && handoff::Stmt::any_calls(body, &CUBE_WORK)) {
        &[(CoreKind::Cube, 1)]
    } else {
        &[(CoreKind::Vector, 1)]
    }
}

/// The on-chip memory behind a storage scope.
pub(super) fn space_of(scope: &str) -> Option<Space> {
    Some(match scope {
        "shared" => Space::Ub,
        "shared.l1" => Space::L1,
        "shared.l0a" => Space::L0a,
        "shared.l0b" => Space::L0b,
        "shared.l0c" => Space::L0c,
        "shared.ss" => Space::Ss,
        _ => return None,
    })
}

impl<'k> Lowerer<'k> {
    fn declare_param(&mut self, index: VarIndex) -> Result<()> {
        let var = self.var(index)?;
        let value = match var.element {
            Some(element) => {
                let untyped = matches!(element.lane, Lane::Void | Lane::Handle);
                let dtype = if untyped { DType::U8 } else { self.dtype(element)? };
                let shape = var.shape.as_ref().map(|dims| dims.iter().map(|&n| n.into()).collect());
                let name = var.name.clone();
                self.out
                    .add_tensor(Tensor { name, dtype, shape, role: TensorRole::Argument })
                    .into()
            }
            None => {
                let dtype = self.dtype(var.ty)?;
                Expr::read(dtype, self.out.scalar(&var.name, dtype, None))
            }
        };
        self.define(index, Binding::Value(vec![value]));
        Ok(())
    }

    fn declare_buffer(&mut self, buffer: &'k handoff::Buffer) -> Result<()> {
        self.move_to(buffer.site.or(self.kernel.site))?;
        let space = space_of(&buffer.scope)
            .ok_or_else(|| self.unsupported(format!("the memory scope `{}`", buffer.scope)))?;
        let dtype = self.dtype(buffer.element)?;
        let address = self.launch_constant(&buffer.address)?;
        let exact = self.launch_constant(&buffer.bytes)?;
        // The planner gives each buffer whole blocks, and copies into UB do fill their last one.
        let bytes =
            match exact.as_int().and_then(|n| (n as u64).checked_next_multiple_of(BLOCK_BYTES)) {
                Some(bytes) => bytes.into(),
                None => (&exact + (BLOCK_BYTES - 1)) / BLOCK_BYTES * BLOCK_BYTES,
            };
        let copies = buffer.copies.max(1);
        let ring = copies > 1 && buffer.shape.first() == Some(&Some(copies));
        let dims = buffer.shape[usize::from(ring)..].iter().map(|dim| dim.map(Expr::from));
        let shape = dims.collect::<Option<_>>();
        self.out.add_buffer(Buffer {
            name: buffer.name.clone(),
            space,
            address,
            bytes,
            dtype,
            shape: shape.unwrap_or_else(|| vec![exact * 8 / dtype.bits() / copies]),
            copies,
            apart: false,
            hidden: buffer.site.is_none(),
            scale_handle: buffer.scale.clone(),
            site: self.site,
        });
        Ok(())
    }

    /// An `i64` that is known before the kernel starts.
    pub fn launch_constant(&mut self, expr: &'k handoff::Expr) -> Result<Expr> {
        let (setup, value) = self.nested(|lowerer| lowerer.scalar(expr))?;
        if !setup.is_empty() {
            return Err(self.unsupported("a grid or buffer size that takes statements to compute"));
        }
        Ok(value.cast(DType::I64))
    }

    /// The statements that `fill` emits, as a nested body, and its result.
    pub fn nested<T>(
        &mut self,
        fill: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<(Vec<Stmt>, T)> {
        let (outer, site) = (self.out.open(), self.site);
        let result = fill(self);
        self.site = site;
        Ok((self.out.close(outer), result?))
    }

    /// Attributes what follows to `line`, if there is one.
    pub fn move_to(&mut self, line: Option<Line>) -> Result<()> {
        if let Some(Line(file, line)) = line {
            let file = self.kernel.files.get(file);
            let file = file.ok_or_else(|| self.malformed("a line in a file that is not listed"))?;
            self.site = self.out.site_id(Site { file: file.as_str().into(), line });
            self.out.set_site(self.site);
        }
        Ok(())
    }

    /// The line being lowered.
    pub fn site(&self) -> SiteId {
        self.site
    }

    /// Refuses `what` at the current line.
    pub fn unsupported(&self, what: impl Into<String>) -> LowerError {
        let site = self.out.program().site(self.site).cloned();
        Unsupported { what: what.into(), site }.into()
    }

    /// Rejects the input at the current line.
    pub fn malformed(&self, cause: impl Into<String>) -> LowerError {
        let site = self.out.program().site(self.site).cloned();
        LowerError::Malformed { cause: cause.into(), site }
    }

    /// The declaration of a variable.
    pub fn var(&self, index: VarIndex) -> Result<&'k handoff::Var> {
        let var = self.kernel.vars.get(index);
        var.ok_or_else(|| self.malformed(format!("variable {index} is not listed")))
    }

    pub fn define(&mut self, index: VarIndex, binding: Binding) {
        self.bindings.insert(index, binding);
    }

    pub fn binding(&self, index: VarIndex) -> Result<&Binding> {
        let name = &self.var(index)?.name;
        let binding = self.bindings.get(&index);
        binding.ok_or_else(|| self.malformed(format!("`{name}` is used before it is defined")))
    }

    /// The type of one lane. Pointers are `i64`.
    pub fn dtype(&self, ty: Type) -> Result<DType> {
        match ty.lane {
            Lane::Number(dtype) => Ok(dtype),
            Lane::Handle => Ok(DType::I64),
            Lane::Void => Err(self.malformed("a void value is used")),
            Lane::Foreign(name) => Err(self.unsupported(format!("the type `{name}`"))),
        }
    }
}
