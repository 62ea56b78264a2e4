//! Scalar arithmetic. LLVM's integers have no sign and any width: each is held zero-extended in the
//! narrowest type that has room, and takes a sign only for the operation that needs one.

use tiletime_isa::{
    Action, BinaryOp, Caching, Class, Code, CompareOp, DType, Expr, Named, Node, Report, Severity,
    TensorRole, UnaryOp,
};

use super::lowerer::{Frame, Leaf, Lowered, Lowerer, Value};
use crate::llvm::{FloatTest, Operation, Sign, Type, Typed};

/// The type of the variable that holds a scalar of the IR.
pub(super) fn held_as(ty: &Type) -> Option<DType> {
    Some(match *ty {
        Type::Int(1) => DType::Bool,
        Type::Int(..=8) => DType::U8,
        Type::Int(..=16) => DType::U16,
        Type::Int(..=32) => DType::U32,
        Type::Int(..=64) | Type::Pointer(_) => DType::I64,
        Type::Float(dtype) => dtype,
        _ => return None,
    })
}

/// `value` with its constant parts worked out.
pub(super) fn simplify(mut value: Expr) -> Expr {
    let in_place = |operand: &mut Expr| *operand = simplify(std::mem::replace(operand, 0.into()));
    match &mut value.node {
        Node::Unary(_, a) | Node::Cast(a) | Node::Bitcast(a) => in_place(a),
        Node::Binary(_, sides) | Node::Compare(_, sides) => sides.iter_mut().for_each(in_place),
        Node::Fma(parts) | Node::Select(parts) => parts.iter_mut().for_each(in_place),
        _ => return value,
    }
    let operands = value.operands();
    // The base of a region is constant too, but stays visible for the engine's analysis.
    if operands.iter().all(|it| matches!(it.node, Node::Const(_)))
        && let Some(bits) = value.fold()
    {
        return Expr::constant(value.dtype, bits as u64);
    }
    use BinaryOp::{Add, Mul, Or, Shl, Shr};
    match (&value.node, operands.get(1).and_then(Expr::as_int)) {
        (Node::Select(parts), _) if parts[0].as_int().is_some() => {
            parts[if parts[0].as_int() == Some(0) { 2 } else { 1 }].clone()
        }
        (Node::Binary(Add | Or | Shl | Shr, sides), Some(0))
        | (Node::Binary(Mul, sides), Some(1)) => sides[0].clone(),
        (Node::Binary(Add | Or, sides), _) if sides[0].as_int() == Some(0) => sides[1].clone(),
        (Node::Binary(Add, sides), Some(_)) => match &sides[0].node {
            Node::Binary(Add, inner) if inner[1].as_int().is_some() => {
                simplify(&inner[0] + simplify(&inner[1] + &sides[1]))
            }
            _ => value,
        },
        _ => value,
    }
}

fn width(ty: &Type) -> u32 {
    if let Type::Int(bits) = *ty { bits } else { ty.bytes() as u32 * 8 }
}

/// A held value as a number of the given sign. Floats stay as they are.
pub(super) fn signed(value: Expr, ty: &Type, sign: Sign) -> Expr {
    match (width(ty), sign) {
        _ if value.dtype.is_float() => value,
        (1, Sign::Unsigned) => value.cast(DType::U8),
        (_, Sign::Unsigned) => value.clone().cast(value.dtype.unsigned()),
        (8, _) => value.cast(DType::I8),
        (16, _) => value.cast(DType::I16),
        (32, _) => value.cast(DType::I32),
        (bits, _) => {
            let unused = 64 - bits.min(64);
            value.cast(DType::I64).binary(BinaryOp::Shl, unused).binary(BinaryOp::Shr, unused)
        }
    }
}

/// A number as a value of type `ty` is held.
fn held(value: Expr, ty: &Type, dtype: DType) -> Expr {
    match width(ty) {
        bits if dtype.is_float() || bits == dtype.bits() => value.cast(dtype),
        bits => value.cast(DType::I64).binary(BinaryOp::And, (1u64 << bits) - 1).cast(dtype),
    }
}

/// The bits of a scalar, zero-extended.
pub(super) fn to_bits(value: Expr) -> Expr {
    let unsigned = value.dtype.unsigned();
    if value.dtype.is_float() { value.bitcast(unsigned) } else { value.cast(unsigned) }
        .cast(DType::I64)
}

/// The scalar of type `dtype` that the low bits of a number make.
pub(super) fn from_bits(bits: Expr, dtype: DType) -> Expr {
    match dtype {
        DType::Bool => bits.cast(DType::I64).binary(BinaryOp::And, 1).cast(dtype),
        _ if dtype.is_float() => bits.cast(dtype.unsigned()).bitcast(dtype),
        _ => bits.cast(dtype),
    }
}

fn float_test(FloatTest { relation, numbers, unordered }: FloatTest, a: Expr, b: Expr) -> Expr {
    let is_number = |side: &Expr| side.clone().compare(CompareOp::Eq, side);
    let both = is_number(&a).binary(BinaryOp::And, is_number(&b));
    match relation {
        Some(op) if unordered == (op == CompareOp::Ne) => a.compare(op, b),
        Some(op) => both.select(a.compare(op, b), unordered),
        None => both.select(numbers, unordered),
    }
}

impl<'a> Lowerer<'a, '_> {
    pub fn dtype(&self, ty: &Type) -> Lowered<DType> {
        self.constant(ty, 0).map(|zero| zero.dtype)
    }

    /// An operand as a number of the given sign. A pointer on chip is its address.
    fn operand(&mut self, frame: &mut Frame<'a>, typed: &Typed, sign: Sign) -> Lowered<Expr> {
        let value = self.scalar(frame, typed)?;
        let value =
            if matches!(typed.ty, Type::Pointer(1..)) { self.address(value) } else { value };
        Ok(signed(value, &typed.ty, sign))
    }

    pub(super) fn arithmetic(
        &mut self,
        frame: &mut Frame<'a>,
        name: &str,
        operation: &Operation,
    ) -> Lowered<Value> {
        let value = match operation {
            Operation::Binary(op, sign, [a, b]) => {
                // Only these read a sign, and a pointer's sum stays recognisable without a cast.
                let has_sign = matches!(op, BinaryOp::Div | BinaryOp::Rem | BinaryOp::Shr);
                let sign = if !has_sign && a.ty == Type::Int(64) { &Sign::Signed } else { sign };
                let [x, y] = [self.operand(frame, a, *sign)?, self.operand(frame, b, *sign)?];
                let divides = matches!(op, BinaryOp::Div | BinaryOp::Rem) && !x.dtype.is_float();
                let result = if divides { self.divide(*op, x, y) } else { x.binary(*op, y) };
                held(result, &a.ty, self.dtype(&a.ty)?)
            }
            Operation::Negate(a) => self.scalar(frame, a)?.unary(UnaryOp::Neg),
            Operation::Compare(op, sign, [a, b]) => {
                self.operand(frame, a, *sign)?.compare(*op, self.operand(frame, b, *sign)?)
            }
            Operation::CompareFloats(test, [a, b]) => {
                float_test(*test, self.scalar(frame, a)?, self.scalar(frame, b)?)
            }
            Operation::Convert(sign, from, to) => match (&from.ty, to) {
                (Type::Pointer(_), Type::Pointer(_)) => {
                    return Ok(vec![self.recast(frame, from, to)?]);
                }
                (Type::Float(_), Type::Int(_)) => {
                    let whole = if *sign == Sign::Signed { DType::I64 } else { DType::U64 };
                    held(self.scalar(frame, from)?.cast(whole), to, self.dtype(to)?)
                }
                (_, Type::Pointer(0)) => {
                    let number = self.operand(frame, from, *sign)?.cast(DType::I64);
                    self.of_any_tensor(number)
                }
                _ => held(self.operand(frame, from, *sign)?, to, self.dtype(to)?),
            },
            Operation::Bitcast(from, to) => return self.bitcast(frame, name, from, to),
            Operation::Select([condition, a, b]) => {
                let condition = self.scalar(frame, condition)?;
                let sides =
                    [self.value(frame, &a.ty, &a.operand)?, self.value(frame, &a.ty, &b.operand)?];
                let [then, otherwise] = sides;
                if let Some(known) = condition.as_int() {
                    return Ok(if known == 0 { otherwise } else { then });
                }
                let choose = |(a, b)| {
                    let chosen = condition.clone().select(self.number(a), self.number(b));
                    Leaf::Scalar(self.atom(name, chosen))
                };
                return Ok(then.into_iter().zip(otherwise).map(choose).collect());
            }
            _ => return Err(self.malformed("this is no arithmetic")),
        };
        Ok(vec![Leaf::Scalar(self.atom(name, value))])
    }

    /// The scalar unit does not trap on a division by zero, and libraries compute such results and drop them.
    /// So the result is undefined data, which comes from a tensor that nothing writes.
    fn divide(&mut self, op: BinaryOp, a: Expr, b: Expr) -> Expr {
        if self.registers.is_open() || simplify(b.clone()).as_int().is_some_and(|it| it != 0) {
            return a.binary(op, b);
        }
        let (dtype, pointer) =
            (a.dtype, self.provided("a division by zero", 8, TensorRole::Workspace));
        let result = self.out.variable("quotient", Class::Scalar(dtype), None);
        let by_zero = self.out.body(|out| {
            out.push(Action::Report(Report {
                severity: Severity::Warning,
                code: Code::Illegal,
                message: "integer division by zero, whose result is undefined".into(),
                help: "test the divisor first; any use of the result is an `uninit` error".into(),
                pointer: 0.into(),
            }));
            out.assign(result, Expr::load(dtype, pointer.into(), Caching::Cached));
        });
        let otherwise = self.out.body(|out| out.assign(result, a.binary(op, &b)));
        self.out.push(Action::If(b.compare(CompareOp::Eq, 0), by_zero, otherwise));
        Expr::read(dtype, result)
    }

    /// Either side may be a short vector, which is how calling conventions pass structs of floats.
    fn bitcast(
        &mut self,
        frame: &mut Frame<'a>,
        name: &str,
        from: &Typed,
        to: &Type,
    ) -> Lowered<Value> {
        let leaves = self.value(frame, &from.ty, &from.operand)?;
        if from.ty == *to {
            return Ok(leaves);
        } else if to.bytes().max(from.ty.bytes()) > 8 {
            return Err(self.unsupported("a vector type of over 64 bits"));
        }
        let mut bits = Expr::from(0);
        for (leaf, (offset, _)) in leaves.into_iter().zip(from.ty.leaves()) {
            bits = bits
                .binary(BinaryOp::Or, to_bits(self.number(leaf)).binary(BinaryOp::Shl, offset * 8));
        }
        let bits = self.atom(name, bits);
        self.unpack(name, to, &bits)
    }

    /// The value of type `ty` that eight bytes hold.
    pub fn unpack(&mut self, name: &str, ty: &Type, word: &Expr) -> Lowered<Value> {
        let leaves = self.leaves(ty)?;
        let part = |(offset, ty): (u64, &Type)| {
            let bits = from_bits(word.clone().binary(BinaryOp::Shr, offset * 8), self.dtype(ty)?);
            Ok(Leaf::Scalar(self.atom(name, held(bits.clone(), ty, bits.dtype))))
        };
        leaves.into_iter().map(part).collect()
    }

    /// A call of one of LLVM's arithmetic intrinsics or of C's mathematics, if `callee` is one.
    pub(super) fn mathematics(
        &mut self,
        frame: &mut Frame<'a>,
        ty: &Type,
        callee: &str,
        arguments: &[Typed],
    ) -> Lowered<Option<Value>> {
        let name = match callee.strip_prefix("llvm.") {
            Some(intrinsic) => intrinsic.rsplit_once('.').map_or(intrinsic, |(name, _)| name),
            None if *ty == Type::Float(DType::F32) => callee.strip_suffix('f').unwrap_or(callee),
            None if *ty == Type::Float(DType::F64) => callee,
            None => return Ok(None),
        };
        let is_signed = ["smin", "smax", "abs"].contains(&name);
        let sign = if is_signed { Sign::Signed } else { Sign::Unsigned };
        let operands = arguments.iter().map(|argument| self.operand(frame, argument, sign));
        let operands = operands.collect::<Lowered<Vec<_>>>()?;
        let bits = arguments.first().map_or(0, |first| width(&first.ty));
        let values = match (name, &operands[..]) {
            ("uadd.with.overflow", [a, b]) => vec![a + b, (a + b).compare(CompareOp::Lt, a)],
            ("umul.with.overflow", [a, b]) => {
                vec![a * b, a.clone().binary(BinaryOp::MulHi, b).compare(CompareOp::Ne, 0)]
            }
            _ => match function(name, &operands, bits) {
                Some(value) => vec![value],
                None => return Ok(None),
            },
        };
        let leaves = self.leaves(ty)?;
        let result = |(value, (_, ty)): (Expr, (u64, &Type))| {
            let value = held(value, ty, self.dtype(ty)?);
            Ok(Leaf::Scalar(self.atom(name, value)))
        };
        values.into_iter().zip(leaves).map(result).collect::<Lowered<_>>().map(Some)
    }
}

/// A function of operands that are `bits` wide.
fn function(name: &str, operands: &[Expr], bits: u32) -> Option<Expr> {
    use BinaryOp::{And, Or, Shl, Shr};
    let unary = match name {
        "fabs" => Some(UnaryOp::Abs),
        "log" => Some(UnaryOp::Ln),
        "ctpop" => Some(UnaryOp::Popcount),
        "ctlz" => Some(UnaryOp::Clz),
        "cttz" => Some(UnaryOp::Ctz),
        "nearbyint" | "roundeven" => Some(UnaryOp::Rint),
        _ => UnaryOp::from_name(name),
    };
    let binary = match name {
        "smin" | "umin" | "minnum" | "fmin" => Some(BinaryOp::Min),
        "smax" | "umax" | "maxnum" | "fmax" => Some(BinaryOp::Max),
        "fmod" => Some(BinaryOp::Rem),
        _ => BinaryOp::from_name(name),
    };
    let is_exact = operands.first()?.dtype.bits() == bits;
    Some(match (name, operands) {
        ("fma" | "fmuladd", [a, b, c]) => a.clone().fma(b.clone(), c.clone()),
        ("usub.sat", [a, b]) => a - a.clone().binary(BinaryOp::Min, b),
        ("uadd.sat", [a, b]) if is_exact => {
            a + a.clone().unary(UnaryOp::Not).binary(BinaryOp::Min, b)
        }
        ("ldexp" | "ldexp.f32", [a, power]) => {
            a.clone().cast(DType::F64)
                * signed(power.clone(), &Type::Int(32), Sign::Signed)
                    .cast(DType::F64)
                    .unary(UnaryOp::Exp2)
        }
        ("fshl" | "fshr", [high, low, count]) if is_exact => {
            let (count, all) = (count % bits, Expr::from(bits).cast(count.dtype));
            let left = if name == "fshl" { count } else { &all - count };
            high.clone().binary(Shl, &left).binary(Or, low.clone().binary(Shr, all - left))
        }
        ("bswap" | "bitreverse", [a]) => {
            let step = if name == "bswap" { 8 } else { 1 };
            let piece = |at| {
                a.clone().binary(Shr, at).binary(And, (1 << step) - 1).binary(Shl, bits - step - at)
            };
            (0..bits / step)
                .map(|index| piece(index * step))
                .reduce(|all, it| all.binary(Or, it))?
        }
        ("is.fpclass", [a, classes]) => is_of_class(a, classes.as_int()?)?,
        (_, [a, b]) if binary.is_some() => a.clone().binary(binary?, b),
        (_, [a, ..]) if is_exact => a.clone().unary(unary?),
        _ => return None,
    })
}

/// Whether a float is in one of LLVM's ten classes, which are bits of `classes`: two kinds of NaN,
/// and then the ranges from minus infinity up to infinity.
fn is_of_class(value: &Expr, classes: i64) -> Option<Expr> {
    let fraction = match value.dtype {
        DType::F64 => 52,
        DType::F32 => 23,
        DType::F16 => 10,
        DType::Bf16 => 7,
        _ => return None,
    };
    let (bits, top) = (to_bits(value.clone()), value.dtype.bits() - 1);
    let (largest, normal) = (i64::MAX >> (63 - top), 1i64 << fraction);
    let magnitude = bits.clone().binary(BinaryOp::And, largest);
    let reaches = |least: i64| magnitude.clone().compare(CompareOp::Ge, least).cast(DType::I64);
    let range = reaches(1) + reaches(normal) + reaches(largest - normal + 1);
    let of_number = bits.binary(BinaryOp::Shr, top).select(Expr::from(5) - &range, range + 6);
    let class = reaches(largest - normal + 2).select(1, of_number);
    Some(Expr::from(classes).binary(BinaryOp::Shr, class).binary(BinaryOp::And, 1))
}
