//! Finds the register operations whose result is the same in every turn of their loops. The
//! vendor's compiler moves them out, so they run, and cost, once.

use std::ops::Range;

use tiletime_isa::simd::SimdOp;

use crate::code::{Code, Effect, Op, SimdCode, SimdOperand, Slot};

/// For each effect, whether it is such an operation.
pub fn find(code: &Code) -> Vec<bool> {
    let mut in_loop = vec![false; code.ops.len()];
    for (at, op) in code.ops.iter().enumerate() {
        if let Op::Jump { by: by @ ..0 } | Op::LoopNext { by, .. } = *op {
            in_loop[(at + 1).saturating_add_signed(by as isize)..=at].fill(true);
        }
    }
    // Scalar, vector and mask registers are numbered together here.
    let vectors = code.registers.len();
    let masks = vectors + code.vector_registers as usize;
    let registers = |operand: &SimdOperand| match *operand {
        SimdOperand::Scalar(_, register) => span(0, Slot { first: register, index: None }),
        SimdOperand::Vector(slot) => span(vectors, slot),
        SimdOperand::Mask(slot) => span(masks, slot),
    };
    let mut writers = vec![0_usize; masks + code.mask_registers as usize];
    let mut varies = vec![false; writers.len()];
    for (&op, &in_loop) in code.ops.iter().zip(&in_loop) {
        let results = simd_code(code, op).into_iter().flat_map(|(_, simd)| &simd.results);
        let scalars = code.written(op).map(|register| register as usize);
        for register in results.flat_map(registers).chain(scalars) {
            writers[register] += 1;
            varies[register] |= in_loop;
        }
    }

    let mut invariant = vec![false; code.effects.len()];
    for (effect, simd) in code.ops.iter().filter_map(|&op| simd_code(code, op)) {
        let mask = simd.mask.map(SimdOperand::Mask);
        let only = |operand| Some(registers(operand)).filter(|it| it.len() == 1).map(|it| it.start);
        invariant[effect] =
            !matches!(simd.op, SimdOp::Load(_) | SimdOp::Store(_) | SimdOp::Barrier(_))
                && simd.args.iter().chain(&mask).all(|arg| only(arg).is_some_and(|it| !varies[it]))
                && simd
                    .results
                    .iter()
                    .all(|result| only(result).is_some_and(|it| writers[it] == 1));
        if invariant[effect] {
            simd.results.iter().flat_map(registers).for_each(|register| varies[register] = false);
        }
    }
    invariant
}

/// The registers that a slot may be.
fn span(base: usize, slot: Slot) -> Range<usize> {
    base + slot.registers().start..base + slot.registers().end
}

fn simd_code(code: &Code, op: Op) -> Option<(usize, &SimdCode)> {
    let Op::Effect(effect) = op else { return None };
    match &code.effects[effect as usize] {
        Effect::Simd(simd) => Some((effect as usize, simd)),
        _ => None,
    }
}
