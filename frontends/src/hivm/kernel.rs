//! The kernel's interface: its entry functions, its parameters and what the launch provides.
//!
//! A mixed kernel runs its `_mix_aic` function on the cube core of each block, and its `_mix_aiv`
//! function on both vector cores. A kernel compiled with `--enable-auto-blockify-loop` gets one block
//! for each core that it strides by. The kernel itself turns a block's index into program ids: X varies
//! slowest on the 910B and fastest on the 950.

use tiletime_isa::{CoreKind, CoreProgram, DType, Expr, Program, Tensor, TensorRole};
use tiletime_models::Chip;

use super::fold::{fold, product};
use super::lowerer::{Core, Lowerer};
use super::value::Value;
use super::{GRID, Options, Result, locks};
use crate::mlir::{Attribute, Module, Op, Type, ValueId};

/// The chip that a module names.
fn target(module: &Op) -> Option<&str> {
    module.case("hacc.target").map(|name| name.trim_matches('"'))
}

/// Whether a module is for the generation with vector registers, if it describes its chip.
fn has_registers(module: &Op) -> Option<bool> {
    module.case("dlti.target_system_spec").map(|description| description.contains("dav-c310"))
}

pub(super) fn lower(
    module: &Module,
    file: &str,
    chip: &Chip,
    options: &Options,
) -> Result<Program> {
    let mut lowerer = Lowerer::new(module, file, chip);
    lowerer.out.vet();
    let entries = lowerer.entries()?;
    lowerer.check_chip()?;
    let (_, first) = entries[0];
    lowerer.enter_kernel(first);
    let parameters = lowerer.parameters(first, options)?;
    for &(kind, function) in &entries {
        let is_mixed = entries.len() > 1 || function.has("hivm.part_of_mix");
        let count = lowerer.cores_per_block(kind, is_mixed)?;
        lowerer.core = Core::new(kind, count);
        lowerer.enter_kernel(function);
        if function.attribute("function_type") != first.attribute("function_type") {
            return Err(
                lowerer.rejected("the two halves of a mixed kernel differ in their arguments")
            );
        }
        let body = lowerer.nested(|lowerer| {
            for (condition, message) in std::mem::take(&mut lowerer.preconditions) {
                lowerer.assert(condition, message);
            }
            lowerer.inline(function, 0, parameters.clone()).map(drop)
        })?;
        lowerer.out.add_core(CoreProgram { kind, count, body });
    }
    let name = first.text("sym_name").unwrap_or_default();
    let whole = name.strip_suffix("_mix_aic").or(name.strip_suffix("_mix_aiv"));
    let mut program = lowerer.out.finish();
    whole.unwrap_or(name).clone_into(&mut program.name);
    lowerer.uses.name_buffers(module, &mut program);
    Ok(program)
}

impl<'m> Lowerer<'m> {
    /// The function that each kind of core runs; one or two.
    fn entries(&mut self) -> Result<Vec<(CoreKind, &'m Op)>> {
        let mut entries: Vec<(CoreKind, &Op)> = Vec::new();
        for function in self.module.root.children().filter(|op| op.has("hacc.entry")) {
            self.op = function;
            let kind = match function.case("hivm.func_core_type") {
                Some("AIC") => CoreKind::Cube,
                Some("AIV" | "AIC_OR_AIV") => CoreKind::Vector,
                _ => return Err(self.rejected("this is a stage before the split into cores")),
            };
            if entries.iter().any(|&(known, _)| known == kind) {
                return Err(self.unsupported("a module of more than one kernel"));
            }
            entries.push((kind, function));
        }
        if entries.is_empty() {
            return Err(self.rejected("the module is not final HIVM: no function has `hacc.entry`"));
        }
        entries.sort_by_key(|&(kind, _)| kind);
        Ok(entries)
    }

    /// A mixed kernel's task type is 30 plus the vector cores that go with each cube core.
    fn cores_per_block(&mut self, kind: CoreKind, is_mixed: bool) -> Result<u8> {
        let Some(core) = self.chip.cores.get(&kind) else {
            return Err(self.rejected(format!("{} has no {kind} core", self.chip.name)));
        };
        let is_single = !is_mixed || self.host_constant("infer_task_type_function")? == Some(31);
        Ok(if is_single { 1 } else { core.per_group })
    }

    /// The two generations have different libraries, so a module suits only its own.
    fn check_chip(&mut self) -> Result<()> {
        self.op = &self.module.root;
        let Some(has_registers) = has_registers(self.op) else { return Ok(()) };
        if has_registers == self.chip.simd.is_some() {
            return Ok(());
        }
        let family = if has_registers { "an Ascend 950" } else { "an Ascend 910B or A3" };
        let (target, chip) = (target(self.op).unwrap_or(family), &self.chip.name);
        Err(self
            .rejected(format!("the module was compiled for {target}, and {chip} cannot run it")))
    }

    /// Declares the kernel's parameters, and returns the value of each argument of `function`.
    fn parameters(&mut self, function: &'m Op, options: &Options) -> Result<Vec<Value>> {
        let arguments = &self.only_block(function, 0)?.arguments;
        let tags = function.attribute("arg_attrs").and_then(Attribute::list).unwrap_or_default();
        let tagged = |at: usize| tags.get(at)?.entry("hacc.arg_type")?.case();
        // The kernel's own pointers get this tag when a custom op takes them.
        let role = |at: usize| tagged(at).filter(|&role| role != "gm_addr");
        let mut own: Vec<_> = (0..arguments.len()).filter(|&at| role(at).is_none()).collect();
        let is_extent = |&at: &usize| *self.ty(arguments[at]) == Type::Scalar("i32".into());
        let from_triton =
            function.has("mix_mode") || function.attribute("WorkspaceArgIdx").is_some();
        let has_grid = own.last_chunk::<3>().is_some_and(|last| last.iter().all(is_extent));
        let mapping = self.grid_mapping()?;
        let hidden = if from_triton && has_grid { mapping.arguments() } else { 0 };
        let Some(count) = own.len().checked_sub(hidden) else {
            return Err(self.rejected("the kernel lacks the arguments that `#launch_grid` gives"));
        };
        let grid = own.split_off(count);
        let numbered = || (0..own.len()).map(|number| format!("arg{number}")).collect();
        let names = options.arguments.clone().unwrap_or_else(numbered);
        if names.len() != own.len() {
            let (takes, given) = (own.len(), names.len());
            return Err(self.rejected(format!("the kernel takes {takes} arguments, not {given}")));
        }
        let mut values = vec![Value::Scalar(0.into()); arguments.len()];
        for (at, name) in own.into_iter().zip(names) {
            values[at] = self.argument(&name, arguments[at])?;
        }
        let extents = if grid.is_empty() { Vec::new() } else { self.grid_arguments(&mapping) };
        let blocks = fold(product(&extents[extents.len().saturating_sub(GRID.len())..]));
        for (at, extent) in grid.into_iter().zip(extents) {
            values[at] = Value::Scalar(extent.cast(DType::I32));
        }
        self.out.blocks(&blocks);
        for (at, &argument) in arguments.iter().enumerate() {
            values[at] = match role(at) {
                // The address of the cross-core flags only ever goes back to the hardware.
                None | Some("ffts_base_address") => continue,
                Some("workspace") => self.workspace(argument, &blocks)?,
                Some("sync_block_lock") => self.locks(argument)?,
                Some("input" | "output" | "input_and_output") => {
                    self.argument(&format!("arg{at}"), argument)?
                }
                Some(other) => return Err(self.unsupported(format!("an argument for `{other}`"))),
            };
        }
        Ok(values)
    }

    fn argument(&mut self, name: &str, id: ValueId) -> Result<Value> {
        let dtype = self.dtype_of(id)?;
        if let Type::Scalar(_) = self.ty(id) {
            return Ok(Value::Scalar(Expr::read(dtype, self.out.scalar(name, dtype, None))));
        }
        let sizes = self.memref_type(id)?.shape.iter().map(|size| size.map(Expr::from));
        let shape = sizes.collect();
        self.tensor(id, Tensor { name: name.to_owned(), dtype, shape, role: TensorRole::Argument })
    }

    fn workspace(&mut self, id: ValueId, blocks: &Expr) -> Result<Value> {
        let bytes = blocks * self.host_constant("infer_workspace_shape_function")?.unwrap_or(0);
        self.provided(id, "launch.workspace", bytes, TensorRole::Workspace)
    }

    fn locks(&mut self, id: ValueId) -> Result<Value> {
        if self
            .host_constant("infer_sync_block_lock_init_function")?
            .is_some_and(|first| first != 0)
        {
            return Err(self.unsupported("a lock that does not start at zero"));
        }
        let counts = self.host_constant("infer_sync_block_lock_num_function")?.unwrap_or(0);
        self.provided(id, "launch.locks", locks::bytes(counts).into(), TensorRole::Zeroed)
    }

    fn provided(
        &mut self,
        id: ValueId,
        name: &str,
        bytes: Expr,
        role: TensorRole,
    ) -> Result<Value> {
        let shape = Some(vec![fold(bytes)]);
        self.tensor(id, Tensor { name: name.to_owned(), dtype: DType::U8, shape, role })
    }

    /// A pointer has no length: the launch knows where the tensor ends.
    fn tensor(&mut self, id: ValueId, tensor: Tensor) -> Result<Value> {
        let memref = self.memref_type(id)?;
        if memref.shape.iter().skip(1).any(Option::is_none) {
            return Err(self.unsupported("an argument whose rows have no fixed length"));
        }
        let sizes =
            memref.shape.iter().map(|size| size.unwrap_or(i32::MAX.into()).into()).collect();
        let region = self.out.add_tensor(tensor);
        self.allocation(memref, region.into(), sizes, vec![region]).map(Value::View)
    }

    /// What the host function of this kind returns, if the module has one.
    fn host_constant(&mut self, kind: &str) -> Result<Option<i64>> {
        let is_wanted = |function: &&Op| function.case("hacc.host_func_type") == Some(kind);
        let Some(function) = self.module.root.children().find(is_wanted) else { return Ok(None) };
        let returned = function.children().last().and_then(|end| end.operands.first());
        let constant = function.children().find(|op| op.results.first() == returned);
        let value =
            constant.filter(|op| op.name == "arith.constant").and_then(|op| op.int("value"));
        value
            .map(Some)
            .ok_or_else(|| self.unsupported(format!("an `{kind}` that computes its result")))
    }
}
