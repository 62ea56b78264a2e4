//! The state of a lowering, and what one instruction of the IR becomes.

use std::collections::HashMap;

use tiletime_isa::limits::{ASCEND_C_AGGREGATE, ASCEND_C_INSTRUCTIONS};
use tiletime_isa::{
    Builder, CoreKind, CoreProgram, Expr, Node, Program, Site, SiteId, Unsupported, VarId,
};
use tiletime_models::Chip;

use super::arithmetic::{held_as, simplify};
use super::buffers::{Buffers, Placement};
use super::hazards::Hazards;
use super::polls::Spin;
use super::private::{Private, Usages};
use super::registers::Registers;
use super::{Cores, DeviceCode, Launch};
use crate::LowerError;
use crate::llvm::{Function, Instruction, Module, Operand, Operation, Type, Typed};

pub(super) type Lowered<T> = Result<T, LowerError>;

/// Whether a file is the C++ library's or PTO's. A kernel's author takes their calls for single operations.
fn is_library(file: &str) -> bool {
    file.starts_with("/usr/") || file.contains("include/pto/")
}

/// What is lowered, and for which chip.
pub(super) struct Setting<'a> {
    pub code: &'a DeviceCode,
    pub chip: &'a Chip,
    pub launch: &'a Launch<'a>,
    pub name: &'a str,
    pub cores: Cores,
}

/// One scalar of a value of the IR.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Leaf {
    Scalar(Expr),
    /// A pointer so many bytes into an object of the core's private memory.
    Private(usize, Expr),
}

/// A value of the IR, with structs and arrays flattened.
pub(super) type Value = Vec<Leaf>;

/// A function that is being lowered. Every call is inlined.
pub(super) struct Frame<'a> {
    pub module: &'a Module,
    pub function: &'a Function,
    pub values: HashMap<u32, Value>,
    /// This function, and those that have called it.
    pub open: Vec<&'a Function>,
    /// The calls that led here, which tell its stack objects from those of other calls.
    pub path: String,
    /// The user's line, for code that has none of its own.
    pub site: SiteId,
}

/// Lowers the code of one kind of core.
pub(super) struct Lowerer<'a, 'p> {
    pub setting: &'a Setting<'a>,
    pub core: CoreKind,
    pub out: &'p mut Builder,
    pub buffers: &'p mut Buffers<'a>,
    pub private: Private<'p>,
    pub hazards: Hazards,
    pub spin: Option<Spin>,
    pub registers: Registers<'p>,
    /// The threads of the SIMT function that is open, or that is called next.
    pub threads: Option<[u32; 3]>,
    pub site: SiteId,
    /// How deeply statements and calls nest here.
    pub depth: usize,
    /// The scalar operations that no statement has been charged for yet.
    pub work: u64,
    instructions: usize,
}

impl<'a> Lowerer<'a, '_> {
    /// The whole program. Without `placements` it is the one for the probe.
    ///
    /// How an object of private memory is best held shows only once all its uses are seen, so the
    /// lowering is repeated until it learns nothing new.
    pub fn program(
        setting: &'a Setting<'a>,
        placements: Option<&'a [Placement]>,
    ) -> Lowered<Program> {
        let kinds =
            [(CoreKind::Cube, setting.cores.cubes), (CoreKind::Vector, setting.cores.vectors)];
        let mut usages = kinds.map(|_| Usages::default());
        let mut statics = Vec::new();
        loop {
            let known = (usages.clone(), statics.len());
            let mut out = Builder::new(setting.name);
            out.blocks(setting.launch.blocks());
            setting.launch.tensors.iter().for_each(|tensor| _ = out.add_tensor(tensor.clone()));
            let mut buffers = Buffers::new(placements, statics, &mut out);
            let mut lengths = Vec::new();
            let done =
                kinds.iter().zip(&mut usages).filter(|((_, count), _)| *count > 0).try_for_each(
                    |(&(kind, count), usages)| {
                        let mut lowerer = Lowerer {
                            setting,
                            core: kind,
                            private: Private::new(usages, &mut out),
                            hazards: Hazards::default(),
                            spin: None,
                            registers: Registers::new(&mut lengths),
                            out: &mut out,
                            buffers: &mut buffers,
                            threads: setting.launch.threads,
                            site: SiteId::NONE,
                            depth: 0,
                            work: 0,
                            instructions: 0,
                        };
                        let outer = lowerer.out.open();
                        lowerer.kernel()?;
                        let body = [lowerer.private.prologue, lowerer.out.close(outer)].concat();
                        out.add_core(CoreProgram { kind, count, body });
                        Ok(())
                    },
                );
            statics = buffers.statics;
            if known == (usages.clone(), statics.len()) {
                let mut program = out.finish();
                for (VarId(var), len) in lengths {
                    program.variables[var as usize].len = Some(len);
                }
                return done.map(|()| program);
            }
        }
    }

    pub fn source(&self) -> Option<Site> {
        self.out.program().site(self.site).cloned()
    }

    pub fn unsupported(&self, what: impl Into<String>) -> LowerError {
        Unsupported { what: what.into(), site: self.source() }.into()
    }

    pub fn malformed(&self, cause: impl Into<String>) -> LowerError {
        LowerError::Malformed { cause: cause.into(), site: self.source() }
    }

    /// Attributes what follows to the innermost line of `location` that the user wrote, and says
    /// whether the code itself is the user's.
    pub fn locate(&mut self, frame: &Frame<'a>, location: Option<u32>) -> bool {
        let headers = &self.setting.code.headers;
        let frames = location.into_iter().flat_map(|at| frame.module.locations.frames(at));
        let mut outside =
            frames.enumerate().filter(|(_, it)| !it.file.starts_with(headers)).peekable();
        let is_own = outside.peek().is_some_and(|(position, _)| *position == 0);
        let users = outside.find(|(_, it)| it.line > 0 && !is_library(it.file));
        self.site = match users {
            Some((_, it)) => self.out.site_id(Site { file: it.file.clone(), line: it.line }),
            None if frame.site == SiteId::NONE => self.site,
            None => frame.site,
        };
        self.out.set_site(self.site);
        is_own
    }

    /// `value` as something that is free to repeat: a constant, a fixed pointer or a variable.
    pub fn atom(&mut self, name: &str, value: Expr) -> Expr {
        let value = simplify(value);
        let is_fixed =
            |it: &Expr| matches!(it.node, Node::Const(_) | Node::Base(_) | Node::Builtin(_));
        match &value.node {
            Node::Read(place) if place.index.is_none() => value,
            Node::Binary(_, sides) if sides.iter().all(is_fixed) && sides[1].as_int().is_some() => {
                value
            }
            _ if is_fixed(&value) => value,
            _ => self.out.bind(name, value),
        }
    }

    /// The offset and type of each scalar in a value of type `ty`.
    pub fn leaves<'t>(&self, ty: &'t Type) -> Lowered<Vec<(u64, &'t Type)>> {
        match ty.leaf_count() > ASCEND_C_AGGREGATE {
            true => Err(self.unsupported(format!("a value of over {ASCEND_C_AGGREGATE} scalars"))),
            false => Ok(ty.leaves()),
        }
    }

    pub fn constant(&self, ty: &Type, bits: u64) -> Lowered<Expr> {
        let kept = if let Type::Int(width @ ..64) = ty { bits & ((1 << width) - 1) } else { bits };
        let dtype = held_as(ty).ok_or_else(|| self.unsupported("an integer of over 64 bits"))?;
        Ok(Expr::constant(dtype, kept))
    }

    pub fn value(&mut self, frame: &mut Frame<'a>, ty: &Type, operand: &Operand) -> Lowered<Value> {
        let leaves = self.leaves(ty)?;
        let all = |bits: &dyn Fn(usize) -> u64| -> Lowered<Value> {
            let constant = |(at, (_, ty)): (usize, &(u64, &Type))| self.constant(ty, bits(at));
            leaves.iter().enumerate().map(|leaf| constant(leaf).map(Leaf::Scalar)).collect()
        };
        let value = match operand {
            Operand::Local(local) => frame.values.get(local).cloned().unwrap_or_default(),
            Operand::Global(symbol) => vec![self.global(frame, symbol)?],
            Operand::Bits(bits) => all(&|_| *bits)?,
            Operand::Zero => all(&|_| 0)?,
            Operand::Bytes(bytes) => all(&|at| bytes.get(at).copied().unwrap_or(0).into())?,
            Operand::Aggregate(members) => {
                let members = members.iter().map(|it| self.value(frame, &it.ty, &it.operand));
                members.collect::<Lowered<Vec<_>>>()?.concat()
            }
            Operand::Expression(operation) => self.operation(frame, operation, None)?,
        };
        let fits = |(leaf, (_, ty)): (&Leaf, &(u64, &Type))| match leaf {
            Leaf::Scalar(scalar) => Some(scalar.dtype) == held_as(ty),
            Leaf::Private(..) => matches!(ty, Type::Pointer(_)),
        };
        match value.len() == leaves.len() && value.iter().zip(&leaves).all(fits) {
            true => Ok(value),
            false => Err(self.malformed("an operand is undefined, or has another type")),
        }
    }

    /// An operand that is one scalar, which may be a pointer into private memory.
    pub fn leaf(&mut self, frame: &mut Frame<'a>, typed: &Typed) -> Lowered<Leaf> {
        let only = <[Leaf; 1]>::try_from(self.value(frame, &typed.ty, &typed.operand)?);
        only.map(|[leaf]| leaf).map_err(|_| self.unsupported("arithmetic on a vector type"))
    }

    /// An operand that is one scalar, as a number.
    pub fn scalar(&mut self, frame: &mut Frame<'a>, typed: &Typed) -> Lowered<Expr> {
        self.leaf(frame, typed).map(|leaf| self.number(leaf))
    }

    pub fn instruction(&mut self, frame: &mut Frame<'a>, instruction: &Instruction) -> Lowered<()> {
        let Instruction { result, operation, location } = instruction;
        let is_own = self.locate(frame, *location);
        self.instructions += 1;
        if self.instructions > ASCEND_C_INSTRUCTIONS {
            return Err(
                self.unsupported(format!("a kernel of over {ASCEND_C_INSTRUCTIONS} operations"))
            );
        }
        self.work += u64::from(is_own && takes_time(operation));
        let value = self.operation(frame, operation, *result)?;
        frame.values.extend(result.map(|result| (result, value)));
        Ok(())
    }

    fn operation(
        &mut self,
        frame: &mut Frame<'a>,
        operation: &Operation,
        result: Option<u32>,
    ) -> Lowered<Value> {
        let function = frame.function;
        let name = result.map_or("", |result| &function.locals[result as usize]);
        let name = name.split('.').next().unwrap_or_default();
        Ok(match operation {
            Operation::Alloca(bytes) => {
                let key = format!("{}%{}", frame.path, result.unwrap_or(0));
                vec![self.object(key, name, *bytes, Vec::new())?]
            }
            Operation::Offset(pointer, bytes, indices) => {
                vec![self.offset(frame, pointer, *bytes, indices)?]
            }
            Operation::Load(ty, pointer, aligned) => {
                let at = self.pointer(frame, pointer)?;
                let leaves = self.leaves(ty)?.into_iter();
                let load =
                    |(offset, ty)| self.load(name, ty, &at, offset, *aligned).map(Leaf::Scalar);
                leaves.map(load).collect::<Lowered<_>>()?
            }
            Operation::Store([value, pointer], aligned) => {
                let (leaves, at) =
                    (self.value(frame, &value.ty, &value.operand)?, self.pointer(frame, pointer)?);
                for (leaf, (offset, ty)) in leaves.into_iter().zip(value.ty.leaves()) {
                    let value = self.number(leaf);
                    self.store(ty, &at, offset, *aligned, value);
                }
                Vec::new()
            }
            Operation::Call(ty, callee, arguments) => self.call(frame, ty, callee, arguments)?,
            Operation::CallThrough(ty, pointer, arguments) => {
                self.call_through(frame, ty, pointer, arguments)?
            }
            Operation::Extract(whole, path) => {
                let leaves = self.value(frame, &whole.ty, &whole.operand)?;
                leaves[self.member(&whole.ty, path)?].to_vec()
            }
            Operation::Insert([whole, part], path) => {
                let mut leaves = self.value(frame, &whole.ty, &whole.operand)?;
                let part = self.value(frame, &part.ty, &part.operand)?;
                leaves.splice(self.member(&whole.ty, path)?, part);
                leaves
            }
            Operation::Other(what) => return Err(self.unsupported(what)),
            arithmetic => self.arithmetic(frame, name, arithmetic)?,
        })
    }

    /// Which leaves belong to the member at `path`.
    fn member(&self, mut ty: &Type, path: &[u64]) -> Lowered<std::ops::Range<usize>> {
        let mut first = 0;
        for &index in path {
            let (_, member) =
                ty.member(index).ok_or_else(|| self.malformed("an index names no member"))?;
            first += match ty {
                Type::Struct(layout) => {
                    layout.fields[..index as usize].iter().map(|it| it.1.leaf_count()).sum()
                }
                _ => index * member.leaf_count(),
            };
            ty = member;
        }
        Ok(first as usize..(first + ty.leaf_count()) as usize)
    }
}

/// Whether an operation counts as scalar work. Casts and address arithmetic fold into their users.
fn takes_time(operation: &Operation) -> bool {
    match operation {
        Operation::Call(_, callee, _) => {
            !callee.starts_with("llvm.lifetime") && !callee.starts_with("__tt_")
        }
        Operation::Binary(..)
        | Operation::Negate(_)
        | Operation::Compare(..)
        | Operation::CompareFloats(..)
        | Operation::Select(_)
        | Operation::CallThrough(..)
        | Operation::Load(..)
        | Operation::Store(..) => true,
        _ => false,
    }
}
