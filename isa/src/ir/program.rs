//! A kernel: its parameters, its buffers and the code of each kind of core.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use crate::{Assumption, CoreKind, DType, Expr, Finding, Space, Stmt, VarId};

/// A line of a user's source.
#[derive(
    Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, serde::Deserialize,
)]
pub struct Site {
    /// The file's path.
    #[serde(with = "shared_text")]
    pub file: Arc<str>,
    /// The line, counted from 1; 0 where `file` names a place that has no lines.
    pub line: u32,
}

mod shared_text {
    use serde::{Deserialize, Deserializer, Serializer};

    use super::Arc;

    pub fn serialize<S: Serializer>(text: &str, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(text)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Arc<str>, D::Error> {
        String::deserialize(from).map(Arc::from)
    }
}

impl std::fmt::Display for Site {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.line {
            0 => f.write_str(&self.file),
            line => write!(f, "{}:{line}", self.file),
        }
    }
}

/// An index into [`Program::sites`].
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, serde::Deserialize,
)]
pub struct SiteId(pub u32);

impl SiteId {
    /// Stands for code that has no source line.
    pub const NONE: SiteId = SiteId(u32::MAX);
}

/// A kernel, ready to be launched on a chip.
///
/// Expressions in declarations (shapes, addresses, the number of blocks) may read scalar
/// parameters and constants only.
#[derive(Clone, Debug, PartialEq)]
pub struct Program {
    /// The kernel's name.
    pub name: String,
    /// The number of blocks to launch.
    pub blocks: Expr,
    /// The tensors in global memory.
    pub tensors: Vec<Tensor>,
    /// The first bytes of some tensors that the launch provides, by index: tables of constants.
    pub tables: BTreeMap<u16, Vec<u8>>,
    /// The scalar parameters.
    pub scalars: Vec<Scalar>,
    /// The named ranges of on-chip memory.
    pub buffers: Vec<Buffer>,
    /// The reserved parts of memories that the kernel's compiler was told to leave to it.
    pub unreserved: BTreeSet<Reserve>,
    /// Whether the vendor's back end emitted the code. Its signals may then come from any pipe, its
    /// atomics take any type, and each instruction costs the scalar time of a library routine.
    pub vetted: bool,
    /// Every variable. Each core has its own copy.
    pub variables: Vec<Variable>,
    /// The code of a block, one entry for each kind of core that it occupies.
    pub cores: Vec<CoreProgram>,
    /// The source lines that statements refer to.
    pub sites: Vec<Site>,
    /// The user's expression at some sites. A line has one site for each of its expressions.
    pub expressions: BTreeMap<SiteId, String>,
    /// What a front end found wrong while lowering; every launch reports it.
    pub findings: Vec<Finding>,
    /// What a front end assumed while lowering; every launch lists it.
    pub assumptions: Vec<Assumption>,
}

impl Program {
    /// The source line behind `id`.
    pub fn site(&self, id: SiteId) -> Option<&Site> {
        self.sites.get(id.0 as usize)
    }

    /// The user's expression behind `id`, where the front end knows it.
    pub fn expression(&self, id: SiteId) -> Option<&str> {
        self.expressions.get(&id).map(String::as_str)
    }

    /// A copy with no code, for naming things once the code is compiled.
    #[must_use]
    pub fn declarations(&self) -> Program {
        Program {
            name: self.name.clone(),
            blocks: self.blocks.clone(),
            tensors: self.tensors.clone(),
            tables: BTreeMap::new(),
            scalars: self.scalars.clone(),
            buffers: self.buffers.clone(),
            unreserved: self.unreserved.clone(),
            vetted: self.vetted,
            variables: self.variables.clone(),
            cores: Vec::new(),
            sites: self.sites.clone(),
            expressions: self.expressions.clone(),
            findings: self.findings.clone(),
            assumptions: self.assumptions.clone(),
        }
    }

    /// The declaration of `var`.
    ///
    /// # Panics
    /// If the program does not declare it; the verifier rules that out.
    pub fn variable(&self, var: VarId) -> &Variable {
        &self.variables[var.0 as usize]
    }
}

/// Gives each line of a program, or each expression of a line, one [`SiteId`].
#[derive(Debug, Default)]
pub(crate) struct SiteIndex(HashMap<(Site, Option<String>), SiteId>);

impl SiteIndex {
    pub fn of(program: &Program) -> SiteIndex {
        let entry = |(id, site): (SiteId, &Site)| {
            ((site.clone(), program.expression(id).map(str::to_owned)), id)
        };
        SiteIndex((0..).map(SiteId).zip(&program.sites).map(entry).collect())
    }

    pub fn id(&mut self, program: &mut Program, site: Site, expression: Option<String>) -> SiteId {
        *self.0.entry((site, expression)).or_insert_with_key(|(site, expression)| {
            let id = SiteId(program.sites.len() as u32);
            program.sites.push(site.clone());
            program.expressions.extend(expression.clone().map(|text| (id, text)));
            id
        })
    }
}

named_enum! {
    /// A part of a memory that a compiler keeps for itself, unless it is told not to.
    pub enum Reserve {
        /// For the registers that vector functions spill.
        VectorStack = "vf_stack",
        /// For the scratch data of Ascend C's library.
        Library = "library",
        /// No part of a real memory: room past the end of UB, for registers that only Ascend C reaches.
        Registers = "registers",
    }
}

impl Reserve {
    /// The reserve that an option of CANN's `bisheng` compiler frees.
    pub fn freed_by(option: &str) -> Option<Reserve> {
        match option {
            "--cce-disable-vf-stack-reserved-ubuf" => Some(Reserve::VectorStack),
            "--cce-disable-asc-reserved-ubuf" => Some(Reserve::Library),
            _ => None,
        }
    }
}

named_enum! {
    /// Who provides a tensor.
    pub enum TensorRole {
        /// The caller.
        Argument = "tensor",
        /// The launch, with undefined contents.
        Workspace = "workspace",
        /// The launch, filled with zeros.
        Zeroed = "zeroed",
        /// The caller, with undefined contents, for the kernel to fill.
        Output = "output",
    }
}

impl TensorRole {
    /// Whether the caller provides it.
    pub const fn is_callers(self) -> bool {
        matches!(self, TensorRole::Argument | TensorRole::Output)
    }

    /// Whether its bytes are undefined until the kernel writes them.
    pub const fn starts_undefined(self) -> bool {
        matches!(self, TensorRole::Workspace | TensorRole::Output)
    }
}

/// A tensor in global memory.
#[derive(Clone, Debug, PartialEq)]
pub struct Tensor {
    /// Its name.
    pub name: String,
    /// Its element type.
    pub dtype: DType,
    /// Its shape, where the kernel states one. A dimension that is just a scalar parameter sets
    /// that parameter from the array given.
    pub shape: Option<Vec<Expr>>,
    /// Who provides it.
    pub role: TensorRole,
}

/// A scalar parameter.
#[derive(Clone, Debug, PartialEq)]
pub struct Scalar {
    /// The variable that starts with its value, and gives its name and type.
    pub var: VarId,
    /// Its value when the caller gives none.
    pub default: Option<Expr>,
}

/// A named range of an on-chip memory. Buffers may share bytes when their lives do not meet.
///
/// In a partitioned memory it takes `bytes` in each of `shape[0]` partitions.
#[derive(Clone, Debug, PartialEq)]
pub struct Buffer {
    /// Its name in the user's source.
    pub name: String,
    /// The memory.
    pub space: Space,
    /// The address of its first byte.
    pub address: Expr,
    /// The bytes that it takes, with padding and all copies.
    pub bytes: Expr,
    /// Its element type.
    pub dtype: DType,
    /// The shape of one copy.
    pub shape: Vec<Expr>,
    /// How many copies rotate in it; 2 for double buffering.
    pub copies: u32,
    /// Whether each copy is a tensor of its own, which no instruction may leave.
    pub apart: bool,
    /// Whether the compiler or a library made it, rather than the user.
    pub hidden: bool,
    /// The name of the MX scale handle bound to this tile. The handle has no storage of its own.
    pub scale_handle: Option<String>,
    /// Where it was allocated.
    pub site: SiteId,
}

impl Buffer {
    /// A plain buffer of one copy, just large enough for `shape`.
    pub fn new(name: &str, space: Space, address: Expr, dtype: DType, shape: Vec<Expr>) -> Buffer {
        let free = shape.iter().skip(space.is_partitioned().into());
        let widened = free.map(|dim| dim.clone().cast(DType::I64));
        let bits = widened.fold(Expr::from(dtype.bits()), |bits, dim| bits * dim);
        Buffer {
            name: name.to_owned(),
            space,
            address,
            bytes: (bits + 7) / 8,
            dtype,
            shape,
            copies: 1,
            apart: false,
            hidden: false,
            scale_handle: None,
            site: SiteId::NONE,
        }
    }
}

/// What a [`Variable`] holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// A scalar. Pointers are `i64`.
    Scalar(DType),
    /// A vector register of a SIMD function.
    Vector,
    /// A mask register of a SIMD function.
    Mask,
}

impl std::fmt::Display for Class {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Class::Scalar(dtype) => dtype.fmt(f),
            Class::Vector => f.write_str("a vector register"),
            Class::Mask => f.write_str("a mask register"),
        }
    }
}

/// A mutable variable, or a fixed-size array of them.
#[derive(Clone, Debug, PartialEq)]
pub struct Variable {
    /// Its name, which need not be unique.
    pub name: String,
    /// What it holds.
    pub class: Class,
    /// The number of elements, for an array.
    pub len: Option<u32>,
    /// Whether it starts undefined, as every register does. Other variables start at zero.
    pub undefined: bool,
}

/// The code that one kind of core runs in each block.
#[derive(Clone, Debug, PartialEq)]
pub struct CoreProgram {
    /// The kind of core.
    pub kind: CoreKind,
    /// How many cores of a block run it.
    pub count: u8,
    /// The statements.
    pub body: Vec<Stmt>,
}
