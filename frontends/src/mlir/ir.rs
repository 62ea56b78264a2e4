//! Operations, types and attributes, as the text gave them.

use std::rc::Rc;

use tiletime_isa::Site;

use super::expressions::Expressions;

/// A parsed module.
#[derive(Debug)]
pub(crate) struct Module {
    /// The `builtin.module` operation.
    pub root: Op,
    /// The type of each value.
    pub types: Vec<Type>,
    /// The value of the alias `#launch_grid`, if the text defines it.
    pub launch_grid: Option<Attribute>,
    pub(super) expressions: Expressions,
}

/// An index into [`Module::types`]. Every use follows its definition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ValueId(pub usize);

#[derive(Debug)]
pub(crate) struct Op {
    pub name: String,
    pub operands: Vec<ValueId>,
    pub results: Vec<ValueId>,
    /// Properties and attributes alike.
    pub attributes: Vec<(String, Attribute)>,
    pub regions: Vec<Vec<Block>>,
    pub location: Location,
    /// The line of the text on which it starts.
    pub line: u32,
}

impl Op {
    pub fn attribute(&self, name: &str) -> Option<&Attribute> {
        lookup(&self.attributes, name)
    }

    /// The case of an enumeration: `PIPE_V` for `#hivm.pipe<PIPE_V>`.
    pub fn case(&self, name: &str) -> Option<&str> {
        self.attribute(name)?.case()
    }

    pub fn int(&self, name: &str) -> Option<i64> {
        self.attribute(name)?.int()
    }

    pub fn ints(&self, name: &str) -> Option<Vec<i64>> {
        self.attribute(name)?.ints()
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        match self.attribute(name)? {
            Attribute::Text(text) | Attribute::Symbol(text) => Some(text),
            _ => None,
        }
    }

    /// Whether an attribute is present and not false.
    pub fn has(&self, name: &str) -> bool {
        self.attribute(name).is_some_and(|value| value.int() != Some(0))
    }

    /// The operations directly inside this one.
    pub fn children(&self) -> impl Iterator<Item = &Op> {
        self.regions.iter().flatten().flat_map(|block| &block.ops)
    }

    /// This operation and all inside it, in the order of the text.
    pub fn walk(&self) -> impl Iterator<Item = &Op> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            let op = pending.pop()?;
            pending.extend(op.regions.iter().flatten().flat_map(|block| &block.ops).rev());
            Some(op)
        })
    }
}

fn lookup<'a>(entries: &'a [(String, Attribute)], name: &str) -> Option<&'a Attribute> {
    entries.iter().find(|(key, _)| key == name).map(|(_, value)| value)
}

#[derive(Debug, Default)]
pub(crate) struct Block {
    pub arguments: Vec<ValueId>,
    pub ops: Vec<Op>,
}

/// Where an operation came from.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Location {
    /// Places in the source, callees before their callers.
    pub frames: Vec<Frame>,
}

/// One expression in a source file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Frame {
    pub site: Site,
    pub column: u32,
    /// The variable that its statement assigns.
    pub name: Option<Rc<str>>,
}

impl Frame {
    /// Whether it lies in a Python file, rather than in the text of an earlier stage.
    pub fn is_python(&self) -> bool {
        let Site { file, line } = &self.site;
        !file.ends_with("mlir") && !["<stdin>", "-"].contains(&&**file) && *line > 0
    }

    fn is_tritons(&self) -> bool {
        ["/triton/language/", "/triton/triton_patch/"].iter().any(|it| self.site.file.contains(it))
    }
}

impl Location {
    /// The innermost place in the user's Python, or else the outermost in Triton's own.
    pub fn in_python(&self) -> Option<&Frame> {
        let frames = || self.frames.iter().filter(|frame| frame.is_python());
        frames().find(|frame| !frame.is_tritons()).or(frames().next_back())
    }

    /// The same, or else the place in the text of an earlier stage.
    pub fn in_source(&self) -> Option<&Frame> {
        self.in_python().or(self.frames.first())
    }

    pub fn site(&self) -> Option<&Site> {
        self.in_source().map(|frame| &frame.site)
    }

    /// The user's variable that the operation helps to compute.
    pub fn name(&self) -> Option<&str> {
        self.in_source()?.name.as_deref()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Type {
    /// A number type or `index`, by its name.
    Scalar(Rc<str>),
    MemRef(Rc<MemRef>),
    /// The number of lanes, and their type.
    Vector(i64, Rc<Type>),
    /// Arguments and results.
    Function(Rc<[Vec<Type>; 2]>),
    /// Any other, by its name.
    Other(Rc<str>),
}

/// A `memref` of known rank. `None` stands for a size, stride or offset known only at run time.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct MemRef {
    pub shape: Vec<Option<i64>>,
    pub element: Type,
    pub layout: Layout,
    pub space: Option<Attribute>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Layout {
    RowMajor,
    Strided { strides: Vec<Option<i64>>, offset: Option<i64> },
    Map(Rc<AffineMap>),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Attribute {
    Unit,
    /// An integer or truth value, wrapped to 64 bits; or a float, written as its bits.
    Int(i64),
    Float(f64),
    Text(String),
    Symbol(String),
    /// A list or a dense array.
    List(Rc<[Attribute]>),
    /// The elements of a dense constant in row-major order; just one if all are equal.
    Dense(Rc<[Attribute]>),
    Dictionary(Rc<[(String, Attribute)]>),
    Type(Type),
    Map(Rc<AffineMap>),
    Layout(Layout),
    Location(Location),
    /// One that a dialect defines: its name, and the text between its angle brackets.
    Dialect(Rc<str>, Rc<str>),
}

impl Attribute {
    pub fn int(&self) -> Option<i64> {
        if let Attribute::Int(value) = self { Some(*value) } else { None }
    }

    pub fn list(&self) -> Option<&[Attribute]> {
        if let Attribute::List(items) = self { Some(items) } else { None }
    }

    pub fn ints(&self) -> Option<Vec<i64>> {
        self.list()?.iter().map(Attribute::int).collect()
    }

    pub fn case(&self) -> Option<&str> {
        if let Attribute::Dialect(_, body) = self { Some(body) } else { None }
    }

    /// An entry of a dictionary.
    pub fn entry(&self, name: &str) -> Option<&Attribute> {
        if let Attribute::Dictionary(entries) = self { lookup(entries, name) } else { None }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct AffineMap {
    pub dimensions: usize,
    pub symbols: usize,
    pub results: Vec<Affine>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Affine {
    Constant(i64),
    /// A dimension or symbol, by its position with the dimensions first.
    Input(usize),
    Binary(AffineOp, Box<[Affine; 2]>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum AffineOp {
    Add,
    Sub,
    Mul,
    FloorDiv,
    CeilDiv,
    Mod,
}
