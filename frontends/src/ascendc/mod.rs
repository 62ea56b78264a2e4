//! The Ascend C front end: clang's LLVM IR to a [`Program`].
//!
//! Our headers turn each call of the vendor's API into calls of *intrinsics*, named `__tt_*`. Most
//! of those issue one instruction, and [`instructions_header`] declares them from the instructions'
//! own schemas. The rest of a kernel is scalar code, which becomes statements.
//!
//! A kernel is lowered for one launch, with its arguments as constants. Its buffers exist only once
//! `InitBuffer` has run, so it is lowered twice: first for the `probe`, which follows the first
//! block's scalar code and sees where each buffer lands, and then with those buffers declared.

mod arithmetic;
mod buffers;
mod calls;
mod control;
mod expand;
mod hazards;
mod header;
mod intrinsics;
mod lowerer;
mod names;
mod pointers;
mod polls;
mod print;
mod private;
mod probe;
mod registers;
mod reserve;
mod threads;

use std::collections::BTreeMap;

use tiletime_isa::instr::Opcode;
use tiletime_isa::{Action, Code, CoreKind, DType, Finding, Program, Region, Stmt, Tensor};
use tiletime_models::Chip;

pub use header::instructions_header;
use lowerer::{Lowerer, Setting};

use crate::LowerError;
use crate::llvm::{self, Function, Module, Type};

/// The intrinsic that the body of each `__global__` function starts with.
pub const KERNEL_MARK: &str = "__tt_kernel";

/// What the source files of a program became on each kind of core.
#[derive(Debug)]
pub struct DeviceCode {
    modules: BTreeMap<CoreKind, Vec<Module>>,
    headers: String,
}

/// A `__global__` function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signature {
    /// Its name for the linker.
    pub symbol: String,
    /// Its name in the source.
    pub name: String,
    /// Its parameters, as the calling convention has them: a small struct may take two.
    pub parameters: Vec<Parameter>,
}

impl Signature {
    /// The parameters as the source has them, each with the parts that the calling convention made.
    pub fn declared(&self) -> impl Iterator<Item = &[Parameter]> {
        self.parameters.chunk_by(|a, b| a.name == b.name && a.kind == ParameterKind::Struct)
    }
}

/// A parameter of a kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parameter {
    /// Its name. The parts of a small struct share the struct's.
    pub name: String,
    /// What it takes.
    pub kind: ParameterKind,
    /// The size of its value.
    pub bytes: u64,
}

/// What a [`Parameter`] takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ParameterKind {
    /// An address in global memory.
    Pointer,
    /// An integer, whose sign the IR does not tell.
    Integer,
    /// A float of this type.
    Float(DType),
    /// A struct, or a part of one.
    Struct,
}

/// One launch of a kernel.
pub struct Launch<'a> {
    /// The kernel's [`Signature::symbol`].
    pub symbol: &'a str,
    /// The blocks along each axis. Only a kernel that is SIMT as a whole has more than one axis.
    pub grid: [u32; 3],
    /// The threads of each block, for a kernel that is SIMT as a whole.
    pub threads: Option<[u32; 3]>,
    /// The bytes of each parameter. A device address is the pointer to one of `tensors`.
    pub arguments: &'a [Vec<u8>],
    /// The allocations in global memory.
    pub tensors: &'a [Tensor],
    /// The bytes of each allocation, where they are known.
    pub contents: &'a [Option<&'a [u8]>],
    /// Whether some allocation holds the address of another.
    pub has_tables: bool,
    /// What `TILING_KEY_IS` compares with.
    pub tiling_key: u64,
    /// Whether the hazards that the vendor's compiler orders by itself are ordered.
    pub auto_sync: bool,
}

impl<'a> Launch<'a> {
    /// A launch of one block, with no arguments and no memory.
    pub fn new(symbol: &'a str) -> Self {
        let (grid, threads, has_tables) = ([1; 3], None, false);
        Launch {
            symbol,
            grid,
            threads,
            arguments: &[],
            tensors: &[],
            contents: &[],
            has_tables,
            tiling_key: 0,
            auto_sync: true,
        }
    }

    fn blocks(&self) -> u64 {
        self.grid.iter().fold(1, |blocks: u64, &extent| blocks.saturating_mul(extent.into()))
    }
}

/// How many cores of each kind a block has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Cores {
    cubes: u8,
    vectors: u8,
}

impl DeviceCode {
    /// Reads the IR of each source file for each kind of core. Lines of files under the folder
    /// `headers` are ours, and findings name the user's line that led there.
    pub fn read<'t>(
        texts: impl IntoIterator<Item = (CoreKind, &'t str)>,
        headers: &str,
    ) -> Result<DeviceCode, LowerError> {
        let mut modules: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (core, text) in texts {
            let module = llvm::read(text).map_err(|error| malformed(error.to_string()))?;
            modules.entry(core).or_default().push(module);
        }
        Ok(DeviceCode { modules, headers: headers.to_owned() })
    }

    /// The kernels, each once.
    pub fn kernels(&self) -> Vec<Signature> {
        let functions = self.modules.values().flatten().flat_map(|module| &module.functions);
        let kernels =
            functions.filter(|(_, function)| function.calls(KERNEL_MARK).next().is_some());
        let once: BTreeMap<_, _> = kernels.collect();
        once.into_iter().map(|(symbol, function)| signature(symbol, function)).collect()
    }

    /// The program of one launch.
    pub fn lower(&self, launch: &Launch<'_>, chip: &Chip) -> Result<Program, LowerError> {
        let mut modules = self.modules.values().flatten();
        let kernel = modules.find_map(|module| module.functions.get(launch.symbol));
        let kernel =
            kernel.ok_or_else(|| malformed(format!("no kernel is `{}`", launch.symbol)))?;
        let setting = |cores| Setting { code: self, chip, launch, name: &kernel.name, cores };
        let cores = match stated_cores(kernel, launch.tiling_key) {
            Some(cores) => cores,
            None if launch.threads.is_some() => Cores { cubes: 0, vectors: 1 },
            None => inferred_cores(setting)?,
        };
        let (placements, types) = probe::run(&Lowerer::program(&setting(cores), None)?, launch);
        let mut program = Lowerer::program(&setting(cores), Some(&placements))?;
        reserve::settle(&mut program, &placements, chip);
        if kernel.calls("__tt_tiling_key").next().is_some() && !does_any(&program, None, has_effect)
        {
            let message = format!("the kernel does nothing for tiling key {}", launch.tiling_key);
            let help = "launch it with a key that one of its `TILING_KEY_IS` names";
            program.findings.push(Finding::warning(Code::Illegal, message).help(help));
        }
        for (tensor, dtype) in types {
            retype(&mut program.tensors[usize::from(tensor)], dtype);
        }
        Ok(program)
    }
}

/// Whether a parameter's name says that its tensor is scratch space. The host never looks at that, so
/// a kernel may leave the padding of its tiles there.
pub fn is_workspace(parameter: &str) -> bool {
    parameter.to_lowercase().contains("workspace")
}

/// The allocation that eight bytes of an argument point into, if they are a device address.
pub fn allocation(word: u64, allocations: usize) -> Option<(u16, i64)> {
    match Region::split(word as i64)? {
        (Region::Tensor(index), offset) if usize::from(index) < allocations => {
            Some((index, offset))
        }
        _ => None,
    }
}

/// Lets messages count a tensor of bytes in the elements that the kernel reads.
fn retype(tensor: &mut Tensor, dtype: DType) {
    if let (DType::U8, Some([length])) = (tensor.dtype, tensor.shape.as_deref_mut())
        && let Some(bits) = length.as_int().map(|bytes| bytes as u64 * 8)
        && bits.is_multiple_of(dtype.bits().into())
    {
        (tensor.dtype, *length) = (dtype, (bits / u64::from(dtype.bits())).into());
    }
}

fn signature(symbol: &str, function: &Function) -> Signature {
    let parameter = |parameter: &llvm::Parameter| {
        let (name, is_part) =
            parameter.name.split_once('.').map_or((&*parameter.name, false), |it| (it.0, true));
        let ty = parameter.by_value.as_ref().unwrap_or(&parameter.ty);
        let kind = match *ty {
            _ if is_part => ParameterKind::Struct,
            Type::Pointer(_) => ParameterKind::Pointer,
            Type::Int(_) => ParameterKind::Integer,
            Type::Float(dtype) => ParameterKind::Float(dtype),
            _ => ParameterKind::Struct,
        };
        Parameter { name: name.to_owned(), kind, bytes: ty.bytes() }
    };
    let parameters = function.parameters.iter().map(parameter).collect();
    Signature { symbol: symbol.to_owned(), name: function.name.clone(), parameters }
}

/// The cores that a kernel asks for: those of its tiling key, or else its default ones, which have
/// the key -1.
fn stated_cores(kernel: &Function, tiling_key: u64) -> Option<Cores> {
    let of_key = |key| {
        kernel.calls("__tt_cores").find_map(|arguments| {
            let [own, cubes, vectors] = [0, 1, 2].map(|at| arguments.get(at)?.operand.as_int());
            (own? == key).then_some(Cores { cubes: cubes? as u8, vectors: vectors? as u8 })
        })
    };
    of_key(tiling_key as i64).or_else(|| of_key(-1))
}

/// A kernel that names no kind of core gets the kinds that have work in it.
fn inferred_cores<'a>(setting: impl Fn(Cores) -> Setting<'a>) -> Result<Cores, LowerError> {
    let mixed = Cores { cubes: 1, vectors: 2 };
    let program = Lowerer::program(&setting(mixed), None)?;
    let has_work = |kind| does_any(&program, Some(kind), |action| works_on(action) == Some(kind));
    // Any core's code may hold a copy between memories that only a run tells, so the cube's must be reached.
    let cube_copies = || probe::copies(&program, setting(mixed).launch, CoreKind::Cube);
    Ok(match (has_work(CoreKind::Cube) || cube_copies(), has_work(CoreKind::Vector)) {
        (true, true) => mixed,
        (true, false) => Cores { cubes: 1, vectors: 0 },
        (false, _) => Cores { cubes: 0, vectors: 1 },
    })
}

/// Whether a program, or its core of one kind, has a statement that `is_it` accepts.
fn does_any(program: &Program, kind: Option<CoreKind>, is_it: impl Fn(&Action) -> bool) -> bool {
    let mut found = false;
    for core in program.cores.iter().filter(|core| kind.is_none_or(|kind| core.kind == kind)) {
        Stmt::walk(&core.body, &mut |stmt| found |= is_it(&stmt.action));
    }
    found
}

/// Whether a statement does more than compute scalars and synchronise.
fn has_effect(action: &Action) -> bool {
    works_on(action).is_some()
        || matches!(action, Action::Store { .. } | Action::Atomic(_) | Action::Print(_))
}

/// The kind of core that a statement shows to have work.
fn works_on(action: &Action) -> Option<CoreKind> {
    match action {
        Action::Vector(_) => Some(CoreKind::Vector),
        Action::Issue(issue) => match issue.opcode {
            Opcode::Nd2Nz | Opcode::LoadTile | Opcode::Fill | Opcode::Mmad | Opcode::Fixpipe => {
                Some(CoreKind::Cube)
            }
            Opcode::BurstCopy | Opcode::SetWord => Some(CoreKind::Vector),
            opcode => opcode.schema().mnemonic.starts_with("vec_").then_some(CoreKind::Vector),
        },
        _ => None,
    }
}

fn malformed(cause: String) -> LowerError {
    LowerError::Malformed { cause, site: None }
}
