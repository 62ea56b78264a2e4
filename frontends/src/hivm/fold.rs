//! Simplifies expressions, so that what the library decides at run time is decided here if it can be.

use tiletime_isa::instr::BLOCK_BYTES;
use tiletime_isa::{BinaryOp, CompareOp, DType, Expr, Node};

/// `expr`, with constants computed and the identities of integers applied.
pub(super) fn fold(expr: Expr) -> Expr {
    let node = match expr.node {
        Node::Unary(op, a) => Node::Unary(op, Box::new(fold(*a))),
        Node::Cast(a) => Node::Cast(Box::new(fold(*a))),
        Node::Bitcast(a) => Node::Bitcast(Box::new(fold(*a))),
        Node::Binary(op, operands) => Node::Binary(op, Box::new(operands.map(fold))),
        Node::Compare(op, operands) => Node::Compare(op, Box::new(operands.map(fold))),
        Node::Select(operands) => Node::Select(Box::new(operands.map(fold))),
        _ => return expr,
    };
    let expr = Expr { node, ..expr };
    constant(&expr).or_else(|| identity(&expr)).unwrap_or(expr)
}

/// `expr` as a constant, if its operands are constants. A pointer is none, as it must keep its region.
pub(super) fn constant(expr: &Expr) -> Option<Expr> {
    let operands = expr.operands();
    let is_decided =
        !operands.is_empty() && operands.iter().all(|it| matches!(it.node, Node::Const(_)));
    Some(Expr::constant(expr.dtype, is_decided.then(|| expr.fold())?? as u64))
}

fn identity(expr: &Expr) -> Option<Expr> {
    use BinaryOp::*;
    let truth = expr.dtype == DType::Bool;
    match (&expr.node, expr.operands()) {
        (Node::Select(_), [_, then, otherwise]) if then == otherwise => Some(then.clone()),
        (Node::Select(_), [condition, then, otherwise]) => {
            Some(if condition.as_int()? != 0 { then } else { otherwise }.clone())
        }
        (Node::Binary(op, _), [a, b]) => match (op, a.as_int(), b.as_int()) {
            (Add | Sub | Or, _, Some(0)) | (Mul | Div, _, Some(1)) => Some(a.clone()),
            (Add | Or, Some(0), _) | (Mul, Some(1), _) => Some(b.clone()),
            (Mul | And, Some(0), _) => Some(a.clone()),
            (Mul | And, _, Some(0)) => Some(b.clone()),
            (And, _, Some(1)) | (Or, Some(1), _) if truth => Some(a.clone()),
            (And, Some(1), _) | (Or, _, Some(1)) if truth => Some(b.clone()),
            (Add, _, Some(more)) => {
                let (base, offset) = fixed_pointer(a)?;
                Some(base + offset.wrapping_add(more))
            }
            (And, _, Some(mask @ 0..=0xFFFF)) => Some((fixed_pointer(a)?.1 & mask).into()),
            _ => None,
        },
        _ => None,
    }
}

/// The start of a region and a constant offset, if `pointer` is their sum.
pub(super) fn fixed_pointer(pointer: &Expr) -> Option<(&Expr, i64)> {
    match (&pointer.node, pointer.operands()) {
        (Node::Base(_), _) => Some((pointer, 0)),
        (Node::Binary(BinaryOp::Add, _), [base @ Expr { node: Node::Base(_), .. }, offset]) => {
            Some((base, offset.as_int()?))
        }
        _ => None,
    }
}

/// The value of an integer expression that is known before the kernel runs.
pub(super) fn known(expr: &Expr) -> Option<i64> {
    fold(expr.clone()).as_int()
}

pub(super) fn equal(a: impl Into<Expr>, b: impl Into<Expr>) -> Expr {
    a.into().compare(CompareOp::Eq, b)
}

pub(super) fn below(a: impl Into<Expr>, b: impl Into<Expr>) -> Expr {
    a.into().compare(CompareOp::Lt, b)
}

pub(super) fn all(conditions: impl IntoIterator<Item = Expr>) -> Expr {
    conditions.into_iter().fold(true.into(), |all, next| all.binary(BinaryOp::And, next))
}

pub(super) fn any(conditions: impl IntoIterator<Item = Expr>) -> Expr {
    conditions.into_iter().fold(false.into(), |any, next| any.binary(BinaryOp::Or, next))
}

pub(super) fn product<'a>(factors: impl IntoIterator<Item = &'a Expr>) -> Expr {
    factors.into_iter().fold(1.into(), |product, factor| product * factor)
}

/// How many units hold `count`, which is not negative.
pub(super) fn div_ceil(count: impl Into<Expr>, unit: impl Into<Expr>) -> Expr {
    let unit = unit.into();
    (count.into() + (&unit - 1)) / unit
}

/// How far a pointer or a length reaches into its last 32-byte block.
pub(super) fn past_block(bytes: impl Into<Expr>) -> Expr {
    bytes.into().binary(BinaryOp::And, BLOCK_BYTES - 1)
}

pub(super) fn whole_blocks(bytes: impl Into<Expr>) -> Expr {
    equal(past_block(bytes), 0)
}
