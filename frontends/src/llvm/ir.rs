//! The parts of a module.

use std::collections::BTreeMap;
use std::sync::Arc;

use tiletime_isa::{BinaryOp, CompareOp, DType};

use super::locations::Locations;

/// Inline assembly is a call of the function whose name is this, and then the assembly's text.
pub const ASSEMBLY: &str = "asm ";

/// One translation unit.
#[derive(Debug, Default)]
pub struct Module {
    pub globals: BTreeMap<String, Global>,
    pub functions: BTreeMap<String, Function>,
    pub locations: Locations,
}

/// A type, with the layout that 64-bit targets give it.
#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    /// Also labels, metadata and opaque structs: whatever holds no data.
    Void,
    Int(u32),
    Float(DType),
    /// A pointer into this address space.
    Pointer(u32),
    /// An array or a vector.
    Array(u64, Arc<Type>),
    Struct(Arc<Layout>),
}

/// Where the fields of a struct lie.
#[derive(Debug, PartialEq)]
pub struct Layout {
    /// Each field's offset and type.
    pub fields: Vec<(u64, Type)>,
    bytes: u64,
    alignment: u64,
    leaves: u64,
}

impl Type {
    pub fn structure(types: Vec<Type>, packed: bool) -> Type {
        let mut layout = Layout { fields: Vec::new(), bytes: 0, alignment: 1, leaves: 0 };
        let round = |bytes: u64, to| bytes.checked_next_multiple_of(to).unwrap_or(u64::MAX);
        for field in types {
            let alignment = if packed { 1 } else { field.alignment() };
            let offset = round(layout.bytes, alignment);
            layout.bytes = offset.saturating_add(field.bytes());
            layout.alignment = layout.alignment.max(alignment);
            layout.leaves = layout.leaves.saturating_add(field.leaf_count());
            layout.fields.push((offset, field));
        }
        layout.bytes = round(layout.bytes, layout.alignment);
        Type::Struct(Arc::new(layout))
    }

    /// The distance between two of them in an array.
    pub fn bytes(&self) -> u64 {
        match self {
            Type::Void => 0,
            Type::Int(bits) => u64::from(*bits).div_ceil(8).next_power_of_two(),
            Type::Float(dtype) => dtype.bytes_for(1),
            Type::Pointer(_) => 8,
            Type::Array(count, element) => count.saturating_mul(element.bytes()),
            Type::Struct(layout) => layout.bytes,
        }
    }

    /// The bytes that a load or store of a scalar touches.
    pub fn stored_bytes(&self) -> u64 {
        if let Type::Int(bits) = self { u64::from(*bits).div_ceil(8) } else { self.bytes() }
    }

    fn alignment(&self) -> u64 {
        match self {
            Type::Array(_, element) => element.alignment(),
            Type::Struct(layout) => layout.alignment,
            scalar => scalar.bytes().clamp(1, 16),
        }
    }

    /// How many scalars it holds.
    pub fn leaf_count(&self) -> u64 {
        match self {
            Type::Void => 0,
            Type::Array(count, element) => count.saturating_mul(element.leaf_count()),
            Type::Struct(layout) => layout.leaves,
            _ => 1,
        }
    }

    /// The offset and type of an element or a field.
    pub fn member(&self, index: u64) -> Option<(u64, &Type)> {
        match self {
            Type::Array(count, element) if index < *count => {
                Some((index.saturating_mul(element.bytes()), element))
            }
            Type::Struct(layout) => layout.fields.get(index as usize).map(|(at, ty)| (*at, ty)),
            _ => None,
        }
    }

    /// The offset and type of each scalar in it. The caller bounds [`Self::leaf_count`] first.
    pub fn leaves(&self) -> Vec<(u64, &Type)> {
        match self {
            _ if self.leaf_count() == 0 => Vec::new(),
            Type::Array(..) | Type::Struct(_) => (0..)
                .map_while(|index| self.member(index))
                .flat_map(|(start, member)| {
                    member.leaves().into_iter().map(move |(at, ty)| (start.saturating_add(at), ty))
                })
                .collect(),
            scalar => vec![(0, scalar)],
        }
    }
}

/// An operand with its type.
#[derive(Clone, Debug, PartialEq)]
pub struct Typed {
    pub ty: Type,
    pub operand: Operand,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Operand {
    /// A parameter or an instruction's result, by its number in the function.
    Local(u32),
    Global(String),
    /// An integer, sign-extended, or the bits of a float.
    Bits(u64),
    /// All zeros, which also stands for `undef` and `poison`.
    Zero,
    Bytes(Vec<u8>),
    Aggregate(Vec<Typed>),
    Expression(Box<Operation>),
}

impl Operand {
    /// The value of an integer constant.
    pub fn as_int(&self) -> Option<i64> {
        match self {
            Operand::Bits(bits) => Some(*bits as i64),
            Operand::Zero => Some(0),
            _ => None,
        }
    }
}

/// How an operation reads the bits of its integers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sign {
    Signed,
    Unsigned,
}

/// What a comparison of floats asks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FloatTest {
    /// The relation between two numbers; with none, any two numbers pass if `numbers` is set.
    pub relation: Option<CompareOp>,
    pub numbers: bool,
    /// Whether a NaN passes.
    pub unordered: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Operation {
    Binary(BinaryOp, Sign, [Typed; 2]),
    Negate(Typed),
    Compare(CompareOp, Sign, [Typed; 2]),
    CompareFloats(FloatTest, [Typed; 2]),
    /// A conversion of the value. The sign is that of whichever side is an integer.
    Convert(Sign, Typed, Type),
    /// The same bits as another type.
    Bitcast(Typed, Type),
    Select([Typed; 3]),
    /// A pointer, plus bytes, plus each index times its stride.
    Offset(Typed, i64, Vec<(Typed, u64)>),
    /// So many bytes of the stack.
    Alloca(u64),
    /// A type, where it comes from, and the alignment that the compiler knows of.
    Load(Type, Typed, u64),
    /// A value, where it goes, and the alignment that the compiler knows of.
    Store([Typed; 2], u64),
    Call(Type, String, Vec<Typed>),
    /// A call of the function that a pointer leads to.
    CallThrough(Type, Typed, Vec<Typed>),
    /// The member at a path of indices.
    Extract(Typed, Vec<u64>),
    /// The first operand, with the second in place of the member at a path.
    Insert([Typed; 2], Vec<u64>),
    /// Something that no kernel should need, as a noun phrase.
    Other(String),
}

#[derive(Debug)]
pub struct Instruction {
    pub result: Option<u32>,
    pub operation: Operation,
    /// Its entry among the module's locations.
    pub location: Option<u32>,
}

#[derive(Debug)]
pub struct Phi {
    pub result: u32,
    pub ty: Type,
    /// The value that comes from each block.
    pub incoming: Vec<(usize, Operand)>,
}

#[derive(Debug)]
pub enum Terminator {
    Return(Option<Typed>),
    Jump(usize),
    /// A condition, and the blocks for true and for false.
    Branch(Typed, [usize; 2]),
    /// A value, its default block, and the block for each case.
    Switch(Typed, usize, Vec<(u64, usize)>),
    Unreachable,
}

#[derive(Debug)]
pub struct Block {
    pub phis: Vec<Phi>,
    pub instructions: Vec<Instruction>,
    pub terminator: Terminator,
    /// The location of the terminator.
    pub location: Option<u32>,
}

impl Block {
    /// The blocks that can come next, each once.
    pub fn successors(&self) -> Vec<usize> {
        let mut blocks = match &self.terminator {
            Terminator::Return(_) | Terminator::Unreachable => Vec::new(),
            Terminator::Jump(to) => vec![*to],
            Terminator::Branch(_, to) => to.to_vec(),
            Terminator::Switch(_, default, cases) => {
                cases.iter().map(|&(_, to)| to).chain([*default]).collect()
            }
        };
        blocks.sort_unstable();
        blocks.dedup();
        blocks
    }
}

/// Parameter `n` of a function is its local `n`.
#[derive(Debug)]
pub struct Parameter {
    pub name: String,
    pub ty: Type,
    /// The struct that the pointer passes by value.
    pub by_value: Option<Type>,
}

#[derive(Debug)]
pub struct Function {
    /// Its name in the source, without template arguments.
    pub name: String,
    pub parameters: Vec<Parameter>,
    /// The entry is the first.
    pub blocks: Vec<Block>,
    /// The name of each local.
    pub locals: Vec<String>,
}

impl Function {
    /// The type of its result.
    pub fn returns(&self) -> Type {
        let returned = self.blocks.iter().find_map(|block| match &block.terminator {
            Terminator::Return(Some(value)) => Some(value.ty.clone()),
            _ => None,
        });
        returned.unwrap_or(Type::Void)
    }

    /// The arguments of each call of `callee`.
    pub fn calls<'f>(&'f self, callee: &str) -> impl Iterator<Item = &'f [Typed]> {
        let instructions = self.blocks.iter().flat_map(|block| &block.instructions);
        instructions.filter_map(move |instruction| match &instruction.operation {
            Operation::Call(_, name, arguments) if name == callee => Some(&arguments[..]),
            _ => None,
        })
    }
}

#[derive(Debug)]
pub struct Global {
    pub space: u32,
    pub ty: Type,
    /// `None` where another module defines it.
    pub initial: Option<Operand>,
}
