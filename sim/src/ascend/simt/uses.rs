//! What the result of each op of a function is for.
//!
//! Front ends spell out every address in 64 bits. The chip adds a scaled index to a base as it makes an
//! access, so those ops take no time. The analysis is one pass backwards, and ignores jumps.

use tiletime_isa::{BinaryOp, DType};

use crate::code::taint::jumps_within_select;
use crate::code::{Code, Effect, Op};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Use {
    Nothing,
    Address,
    Data,
}

/// The use of each op's result. A select's jump has that of its condition.
pub(super) fn of(code: &Code) -> Vec<Use> {
    let mut registers = vec![Use::Nothing; code.registers.len()];
    let mut uses = vec![Use::Data; code.ops.len()];
    for (pc, &op) in code.ops.iter().enumerate().rev() {
        if let Op::JumpUnless { condition, .. } = op
            && jumps_within_select(&code.ops, pc)
        {
            uses[pc] = registers[condition as usize];
            continue;
        }
        let dst = code.written(op);
        if dst.len() == 1 {
            uses[pc] = registers[dst.start as usize];
        }
        let passed = match (op, uses[pc]) {
            (Op::Move { .. } | Op::Cast { .. } | Op::Bitcast { .. }, own) => own,
            (Op::Effect(_), _) | (_, Use::Nothing) => Use::Data,
            (_, own) => own,
        };
        let mut read = code.read(op);
        match op {
            Op::Chosen { condition, .. } => read.push(condition),
            _ if dst.len() == 1 => registers[dst.start as usize] = Use::Nothing,
            _ => {}
        }
        for (at, register) in read.into_iter().enumerate() {
            let own = if at == 0 && is_access(code, op) { Use::Address } else { passed };
            registers[register as usize] = registers[register as usize].max(own);
        }
    }
    uses
}

/// Whether the first register that `op` reads is a pointer.
fn is_access(code: &Code, op: Op) -> bool {
    let Op::Effect(at) = op else { return false };
    matches!(
        code.effects[at as usize],
        Effect::Load { .. } | Effect::Store { .. } | Effect::Atomic(_)
    )
}

/// Whether an access can do the work of `op`, if the result is only for its address.
pub(super) fn folds_into_access(op: Op) -> bool {
    use BinaryOp::{Add, And, Mul, Shl};
    match op {
        Op::Binary { op: Add | Mul | Shl | And, dtype, .. } | Op::Compare { dtype, .. } => {
            matches!(dtype, DType::I64 | DType::U64)
        }
        _ => matches!(op, Op::Select { .. }),
    }
}
