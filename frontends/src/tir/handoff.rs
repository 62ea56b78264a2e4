//! The hand-off format, which `python/tiletime/_tilelang/export.py` writes.

use std::collections::BTreeMap;

use serde::Deserialize;
use tiletime_isa::limits::TIR_DEPTH;
use tiletime_isa::{DType, Unsupported};

use super::Result;
use crate::LowerError;

const FORMAT: u32 = 1;

/// One device function.
#[derive(Debug, Deserialize)]
pub(super) struct Kernel {
    pub name: String,
    pub site: Option<Line>,
    /// The pass option `tl.enable_fast_math`.
    pub fast_math: bool,
    /// The options that the kernel passes to CANN's compiler.
    #[serde(default)]
    pub compile_flags: Vec<String>,
    /// The outputs of its PrimFunc that no device function takes.
    #[serde(default)]
    pub unused_outputs: Vec<String>,
    pub files: Vec<String>,
    pub vars: Vec<Var>,
    pub params: Vec<VarIndex>,
    pub buffers: Vec<Buffer>,
    pub body: Vec<Stmt>,
}

impl Kernel {
    pub fn parse(json: &str) -> Result<Kernel> {
        #[derive(Deserialize)]
        struct Header {
            format: u32,
        }
        let malformed = |cause: String| LowerError::Malformed { cause, site: None };
        let Header { format } = serde_json::from_str(json).map_err(|e| malformed(e.to_string()))?;
        if format != FORMAT {
            return Err(malformed(format!("hand-off format {format}, where {FORMAT} is read")));
        }
        // Reading and lowering recurse. A node takes up to three levels of JSON.
        if nesting(json) > 3 * TIR_DEPTH {
            let what = format!("code nested more than {TIR_DEPTH} deep");
            return Err(Unsupported { what, site: None }.into());
        }
        let mut reader = serde_json::Deserializer::from_str(json);
        reader.disable_recursion_limit();
        Kernel::deserialize(&mut reader).map_err(|error| malformed(error.to_string()))
    }
}

/// The deepest nesting of arrays and objects in valid JSON.
fn nesting(json: &str) -> usize {
    let (mut depth, mut deepest, mut in_string) = (0usize, 0, false);
    let mut bytes = json.bytes();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'"' => in_string = !in_string,
            b'[' | b'{' if !in_string => depth += 1,
            b']' | b'}' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    deepest
}

/// An index into [`Kernel::files`], and a line of that file.
#[derive(Clone, Copy, Debug, Deserialize)]
pub(super) struct Line(pub usize, pub u32);

/// An index into [`Kernel::vars`].
pub(super) type VarIndex = usize;

/// Integer annotations of a call or a region.
pub(super) type Notes = BTreeMap<String, i64>;

#[derive(Debug, Deserialize)]
pub(super) struct Var {
    pub name: String,
    #[serde(rename = "type")]
    pub ty: Type,
    /// For a pointer, the storage scope that it points into, without `.dyn`.
    #[serde(default)]
    pub scope: String,
    /// For a pointer, what it points to.
    pub element: Option<Type>,
    /// For a parameter that points to a dense tensor of a fixed shape, that shape.
    pub shape: Option<Vec<u32>>,
}

/// An on-chip buffer from before memory planning, and where the plan put it.
#[derive(Debug, Deserialize)]
pub(super) struct Buffer {
    pub name: String,
    /// A buffer that the compiler made has none.
    pub site: Option<Line>,
    pub scope: String,
    pub element: Type,
    /// With a leading dimension for the copies, if there are several. Dynamic extents are null.
    pub shape: Vec<Option<u32>>,
    pub address: Expr,
    pub bytes: Expr,
    pub copies: u32,
    /// The name of the MX scale handle bound to it.
    pub scale: Option<String>,
}

/// A TIR type, such as `float32x64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Type {
    pub lane: Lane,
    pub lanes: u16,
}

/// What one lane of a [`Type`] holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Lane {
    Void,
    Handle,
    Number(DType),
    /// A TVM type that no Ascend chip has.
    Foreign(&'static str),
}

impl TryFrom<String> for Type {
    type Error = String;

    fn try_from(text: String) -> std::result::Result<Type, String> {
        const FOREIGN: [&str; 9] = [
            "uint4",
            "float6_e2m3fn",
            "float6_e3m2fn",
            "float8_e3m4",
            "float8_e4m3b11fnuz",
            "float8_e4m3fnuz",
            "float8_e5m2fnuz",
            "custom[tfloat32]",
            "tfloat32",
        ];
        let split =
            text.rsplit_once('x').and_then(|(name, lanes)| Some((name, lanes.parse().ok()?)));
        let (name, lanes) = split.filter(|&(_, lanes)| lanes > 0).unwrap_or((&text, 1));
        let dtype = match name {
            "void" => return Ok(Type { lane: Lane::Void, lanes }),
            "handle" => return Ok(Type { lane: Lane::Handle, lanes }),
            "bool" | "uint1" => DType::Bool,
            "int4" => DType::I4,
            "int8" => DType::I8,
            "int16" => DType::I16,
            "int32" => DType::I32,
            "int64" => DType::I64,
            "uint8" => DType::U8,
            "uint16" => DType::U16,
            "uint32" => DType::U32,
            "uint64" => DType::U64,
            "float64" => DType::F64,
            "float32" => DType::F32,
            "float16" => DType::F16,
            "bfloat16" => DType::Bf16,
            "float8_e4m3" | "float8_e4m3fn" => DType::E4m3,
            "float8_e5m2" => DType::E5m2,
            "float8_e8m0fnu" => DType::E8m0,
            "float4_e2m1fn" => DType::E2m1,
            _ => {
                let known = FOREIGN.into_iter().find(|known| *known == name);
                let lane = known.map(Lane::Foreign).ok_or(format!("unknown type `{text}`"))?;
                return Ok(Type { lane, lanes });
            }
        };
        Ok(Type { lane: Lane::Number(dtype), lanes })
    }
}

#[derive(Debug, PartialEq, Deserialize)]
pub(super) struct Expr {
    pub ty: Type,
    pub kind: ExprKind,
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum ExprKind {
    Int(i64),
    /// The bits of an `f64`.
    Float(u64),
    Text(String),
    Var(VarIndex),
    Binary(Operator, Box<Expr>, Box<Expr>),
    Not(Box<Expr>),
    Cast(Box<Expr>),
    Broadcast(Box<Expr>),
    /// Condition, then, else.
    Select(Box<[Expr; 3]>),
    /// First lane and step.
    Ramp(Box<[Expr; 2]>),
    /// Vectors to join, and the lanes to take from them.
    Shuffle(Vec<Expr>, Vec<Expr>),
    Let(VarIndex, Box<Expr>, Box<Expr>),
    Load(Box<Access>),
    /// `tvm_access_ptr` or `address_of`.
    Pointer(Box<Access>),
    Call(Call),
    /// A TIR node that the hand-off has no form for.
    Unknown(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Operator {
    Add,
    Sub,
    Mul,
    Div,
    Mod,
    FloorDiv,
    FloorMod,
    Min,
    Max,
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
    And,
    Or,
}

/// An element of a flat buffer.
#[derive(Debug, PartialEq, Deserialize)]
pub(super) struct Access {
    /// A tensor, an on-chip arena based at address 0, a local array or a bound pointer.
    pub base: VarIndex,
    /// The entry of [`Kernel::buffers`] that an on-chip access belongs to.
    pub buffer: Option<usize>,
    /// What `index` counts.
    pub element: Type,
    pub index: Expr,
}

#[derive(Debug, PartialEq, Deserialize)]
pub(super) struct Call {
    /// The full name, such as `tl.simd.vadd`.
    pub op: String,
    pub args: Vec<Expr>,
    pub notes: Notes,
}

#[derive(Debug, Deserialize)]
pub(super) struct Stmt {
    pub site: Option<Line>,
    pub kind: StmtKind,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum StmtKind {
    Eval(Expr),
    Bind(VarIndex, Expr),
    Store(Access, Expr),
    Alloc(Alloc),
    For(Box<Loop>),
    While {
        condition: Expr,
        body: Vec<Stmt>,
    },
    If {
        condition: Expr,
        body: Vec<Stmt>,
        otherwise: Vec<Stmt>,
    },
    Assert {
        condition: Expr,
        message: String,
    },
    /// Binds `var` to a block, sub-block or thread index.
    Launch {
        axis: String,
        var: VarIndex,
        extent: Expr,
        body: Vec<Stmt>,
    },
    Region {
        kind: RegionKind,
        notes: Notes,
        body: Vec<Stmt>,
    },
    /// A TIR node that the hand-off has no form for.
    Unknown(String),
}

#[derive(Debug, Deserialize)]
pub(super) struct Alloc {
    pub var: VarIndex,
    pub element: Type,
    pub shape: Vec<Expr>,
    pub init: Option<Expr>,
}

#[derive(Debug, Deserialize)]
pub(super) struct Loop {
    pub var: VarIndex,
    pub start: Expr,
    pub extent: Expr,
    pub step: Option<Expr>,
    pub body: Vec<Stmt>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum RegionKind {
    Cube,
    Vector,
    Simd,
    Simt,
}

impl Stmt {
    /// Calls `visit` on every statement of `body`, outer ones first.
    pub fn walk<'k>(body: &'k [Stmt], visit: &mut impl FnMut(&'k StmtKind)) {
        for Stmt { kind, .. } in body {
            visit(kind);
            match kind {
                StmtKind::For(repeated) => Stmt::walk(&repeated.body, visit),
                StmtKind::While { body, .. }
                | StmtKind::Launch { body, .. }
                | StmtKind::Region { body, .. } => Stmt::walk(body, visit),
                StmtKind::If { body, otherwise, .. } => {
                    Stmt::walk(body, visit);
                    Stmt::walk(otherwise, visit);
                }
                _ => {}
            }
        }
    }

    /// Whether a statement of `body` is a call of one of `ops`.
    pub fn any_calls(body: &[Stmt], ops: &[&str]) -> bool {
        let mut found = false;
        Stmt::walk(body, &mut |kind| {
            if let StmtKind::Eval(Expr { kind: ExprKind::Call(call), .. }) = kind {
                found |= ops.contains(&call.op.as_str());
            }
        });
        found
    }
}

impl Expr {
    /// Whether `test` holds for this expression or for one inside it.
    pub fn any(&self, test: &impl Fn(&Expr) -> bool) -> bool {
        let among = |exprs: &[Expr]| exprs.iter().any(|expr| expr.any(test));
        test(self)
            || match &self.kind {
                ExprKind::Binary(_, a, b) | ExprKind::Let(_, a, b) => a.any(test) || b.any(test),
                ExprKind::Not(a) | ExprKind::Cast(a) | ExprKind::Broadcast(a) => a.any(test),
                ExprKind::Select(operands) => among(&operands[..]),
                ExprKind::Ramp(operands) => among(&operands[..]),
                ExprKind::Shuffle(vectors, picks) => among(vectors) || among(picks),
                ExprKind::Load(access) | ExprKind::Pointer(access) => access.index.any(test),
                ExprKind::Call(call) => among(&call.args),
                _ => false,
            }
    }
}
