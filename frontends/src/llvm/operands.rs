//! Types, operands, and the operations that constants and instructions share.

use std::collections::HashMap;
use std::sync::Arc;

use tiletime_isa::limits::LLVM_DEPTH;
use tiletime_isa::{BinaryOp, DType, eval};

use super::cursor::{Cursor, Parsed, name, unescape};
use super::{Operand, Operation, Sign, Type, Typed};

/// What reading a line needs to know of the lines around it.
pub(super) struct Reader<'t> {
    /// The text of each named type. A type is read on first use, since it may precede its fields'.
    definitions: HashMap<&'t str, &'t str>,
    /// The named types read so far, each with how deeply it nests.
    types: HashMap<&'t str, (Type, usize)>,
    /// The number of each local of the function being read.
    pub locals: HashMap<&'t str, u32>,
    depth: usize,
    deepest: usize,
}

pub(super) fn starts_type(token: &str) -> bool {
    scalar_type(token).is_some() || token.starts_with(['%', '[', '{', '<'])
}

fn scalar_type(token: &str) -> Option<Type> {
    Some(match token {
        "void" | "label" | "metadata" | "opaque" => Type::Void,
        "ptr" => Type::Pointer(0),
        "half" => Type::Float(DType::F16),
        "bfloat" => Type::Float(DType::Bf16),
        "float" => Type::Float(DType::F32),
        "double" => Type::Float(DType::F64),
        "x86_fp80" | "fp128" => Type::Int(128),
        _ => Type::Int(token.strip_prefix('i')?.parse().ok().filter(|&bits| bits > 0)?),
    })
}

fn binary(word: &str) -> Option<(BinaryOp, Sign)> {
    let op = match word {
        "add" | "fadd" => BinaryOp::Add,
        "sub" | "fsub" => BinaryOp::Sub,
        "mul" | "fmul" => BinaryOp::Mul,
        "sdiv" | "udiv" | "fdiv" => BinaryOp::Div,
        "srem" | "urem" | "frem" => BinaryOp::Rem,
        "shl" => BinaryOp::Shl,
        "lshr" | "ashr" => BinaryOp::Shr,
        "and" => BinaryOp::And,
        "or" => BinaryOp::Or,
        "xor" => BinaryOp::Xor,
        _ => return None,
    };
    Some((op, if matches!(word, "sdiv" | "srem" | "ashr") { Sign::Signed } else { Sign::Unsigned }))
}

fn conversion(word: &str) -> Option<Sign> {
    match word {
        "sext" | "sitofp" | "fptosi" => Some(Sign::Signed),
        "zext" | "trunc" | "uitofp" | "fptoui" | "fpext" | "fptrunc" | "ptrtoint" | "ptrtoaddr"
        | "inttoptr" | "addrspacecast" | "bitcast" => Some(Sign::Unsigned),
        _ => None,
    }
}

fn starts_operand(token: &str) -> bool {
    const WORDS: [&str; 8] =
        ["true", "false", "null", "undef", "poison", "zeroinitializer", "splat", "getelementptr"];
    !token.starts_with(|first: char| first.is_ascii_alphabetic())
        || token.starts_with("c\"")
        || WORDS.contains(&token)
        || binary(token).is_some()
        || conversion(token).is_some()
}

/// The bits of a literal. LLVM prints a `float` as the `double` that equals it.
fn literal(token: &str, ty: &Type) -> Option<u64> {
    let Type::Float(dtype) = *ty else { return token.parse::<i128>().ok().map(|int| int as u64) };
    let double = match token.strip_prefix("0x") {
        Some(hex) if hex.starts_with(['H', 'R']) => {
            return u16::from_str_radix(&hex[1..], 16).ok().map(u64::from);
        }
        Some(hex) => u64::from_str_radix(hex, 16).ok()?,
        None => token.parse::<f64>().ok()?.to_bits(),
    };
    Some(eval::cast(DType::F64, dtype, double))
}

impl<'t> Reader<'t> {
    pub fn new(text: &'t str) -> Self {
        let types = text.lines().filter(|line| line.starts_with('%'));
        let definitions = types.filter_map(|line| line.split_once(" = type ")).collect();
        Reader { definitions, types: HashMap::new(), locals: HashMap::new(), depth: 0, deepest: 0 }
    }

    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.depth += 1;
        let result = self.reach(0).and_then(|()| read(self));
        self.depth -= 1;
        result
    }

    /// Notes something that goes `further` levels below the current one.
    fn reach(&mut self, further: usize) -> Parsed<()> {
        self.deepest = self.deepest.max(self.depth + further);
        match self.depth + further > LLVM_DEPTH {
            true => Err(format!("types or constants nest more than {LLVM_DEPTH} deep")),
            false => Ok(()),
        }
    }

    pub fn local(&mut self, token: &'t str) -> u32 {
        let next = self.locals.len() as u32;
        *self.locals.entry(token.trim_start_matches('%')).or_insert(next)
    }

    /// The next type, after any flags and attributes.
    pub fn ty(&mut self, cursor: &mut Cursor<'t>) -> Parsed<Type> {
        while !starts_type(cursor.peek()) {
            cursor.skip_attribute()?;
        }
        self.nested(|reader| match cursor.next()? {
            "{" => Ok(Type::structure(cursor.list("}", |cursor| reader.ty(cursor))?, false)),
            "<" if cursor.eat("{") => {
                let fields = cursor.list("}", |cursor| reader.ty(cursor))?;
                cursor.expect(">").map(|()| Type::structure(fields, true))
            }
            open @ ("[" | "<") => {
                let count = cursor.number()?;
                cursor.expect("x")?;
                let element = Arc::new(reader.ty(cursor)?);
                cursor.expect(if open == "[" { "]" } else { ">" })?;
                Ok(Type::Array(count, element))
            }
            "ptr" if cursor.eat("addrspace") => {
                cursor.expect("(")?;
                let space = cursor.number()?;
                cursor.expect(")").map(|()| Type::Pointer(space))
            }
            token => scalar_type(token).map_or_else(|| reader.named_type(token), Ok),
        })
    }

    fn named_type(&mut self, token: &'t str) -> Parsed<Type> {
        if let Some((ty, height)) = self.types.get(token).cloned() {
            return self.reach(height).map(|()| ty);
        }
        let text = self.definitions.get(token).ok_or(format!("the type {token} is not defined"))?;
        let outer = std::mem::replace(&mut self.deepest, self.depth);
        let ty = self.ty(&mut Cursor::new(text)?)?;
        self.types.insert(token, (ty.clone(), self.deepest - self.depth));
        self.deepest = self.deepest.max(outer);
        Ok(ty)
    }

    pub fn typed(&mut self, cursor: &mut Cursor<'t>) -> Parsed<Typed> {
        let ty = self.ty(cursor)?;
        if ty == Type::Void {
            return cursor.next().map(|_| Typed { ty, operand: Operand::Zero });
        }
        Ok(Typed { operand: self.operand(cursor, &ty)?, ty })
    }

    /// The operand after a comma, with its type.
    pub fn further(&mut self, cursor: &mut Cursor<'t>) -> Parsed<Typed> {
        cursor.expect(",")?;
        self.typed(cursor)
    }

    /// Two operands, of which only the first states its type.
    pub fn pair(&mut self, cursor: &mut Cursor<'t>) -> Parsed<[Typed; 2]> {
        let first = self.typed(cursor)?;
        cursor.expect(",")?;
        let second = match starts_operand(cursor.peek()) {
            true => Typed { operand: self.operand(cursor, &first.ty)?, ty: first.ty.clone() },
            false => self.typed(cursor)?,
        };
        Ok([first, second])
    }

    /// The next operand, after any attributes.
    pub fn operand(&mut self, cursor: &mut Cursor<'t>, ty: &Type) -> Parsed<Operand> {
        while !starts_operand(cursor.peek()) {
            cursor.skip_attribute()?;
        }
        self.nested(|reader| {
            let mut members = |cursor: &mut Cursor<'t>, close| {
                cursor.list(close, |cursor| reader.typed(cursor)).map(Operand::Aggregate)
            };
            Ok(match cursor.next()? {
                "true" => Operand::Bits(1),
                "false" | "null" | "undef" | "poison" | "zeroinitializer" => Operand::Zero,
                "[" => members(cursor, "]")?,
                "{" => members(cursor, "}")?,
                "<" if cursor.eat("{") => (members(cursor, "}")?, cursor.expect(">")?).0,
                "<" => members(cursor, ">")?,
                token if token.starts_with('%') => Operand::Local(reader.local(token)),
                token if token.starts_with('@') => Operand::Global(name(token)),
                token if token.starts_with("c\"") => Operand::Bytes(unescape(token)),
                word if word.starts_with(|first: char| first.is_ascii_alphabetic()) => {
                    while !cursor.eat("(") {
                        match cursor.peek() {
                            "inrange" => cursor.skip_attribute()?,
                            _ => _ = cursor.next()?,
                        }
                    }
                    let operation = match reader.pure_operation(word, cursor)? {
                        Some(operation) => operation,
                        None => reader.typed(cursor).map(|_| other(word))?,
                    };
                    cursor.expect(")")?;
                    Operand::Expression(Box::new(operation))
                }
                token => Operand::Bits(literal(token, ty).ok_or(format!("`{token}` is no value"))?),
            })
        })
    }

    /// An operation that may stand in a constant, if `word` names one.
    pub fn pure_operation(
        &mut self,
        word: &str,
        cursor: &mut Cursor<'t>,
    ) -> Parsed<Option<Operation>> {
        if let Some((op, sign)) = binary(word) {
            return Ok(Some(Operation::Binary(op, sign, self.pair(cursor)?)));
        }
        if let Some(sign) = conversion(word) {
            let value = self.typed(cursor)?;
            cursor.expect("to")?;
            let to = self.ty(cursor)?;
            return Ok(Some(match word {
                "bitcast" => Operation::Bitcast(value, to),
                _ => Operation::Convert(sign, value, to),
            }));
        }
        (word == "getelementptr").then(|| self.offset(cursor)).transpose()
    }

    fn offset(&mut self, cursor: &mut Cursor<'t>) -> Parsed<Operation> {
        let mut ty = Type::Array(0, Arc::new(self.ty(cursor)?));
        let (pointer, mut bytes, mut scaled) = (self.further(cursor)?, 0i64, Vec::new());
        while cursor.eat(",") && !cursor.peek().starts_with('!') {
            let index = self.typed(cursor)?;
            let (offset, member) = match (&ty, index.operand.as_int()) {
                (Type::Array(_, element), constant) => {
                    scaled.extend(constant.is_none().then(|| (index, element.bytes())));
                    (element.bytes().wrapping_mul(constant.unwrap_or(0) as u64), &**element)
                }
                (_, field) => field
                    .and_then(|field| ty.member(field as u64))
                    .ok_or("an index names no field")?,
            };
            (bytes, ty) = (bytes.wrapping_add(offset as i64), member.clone());
        }
        Ok(Operation::Offset(pointer, bytes, scaled))
    }
}

pub(super) fn other(word: &str) -> Operation {
    Operation::Other(format!("LLVM's `{word}`"))
}
