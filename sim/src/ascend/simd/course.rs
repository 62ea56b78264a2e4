//! What decides the course of a SIMD function: which operations it runs, on which registers and
//! addresses. Two calls that agree in those scalars differ only in their data.

use tiletime_isa::simd::{Load, SimdOp, Store};

use crate::code::{Code, Effect, Frame, Function, Op, Reg, SimdCode, SimdOperand, Slot, Stop};

/// The scalars on which a function's course depends.
pub(super) struct Course {
    /// The ops that need only constants and captured scalars. A function that takes `k` often uses
    /// only `k % 2`, so calls are compared after these.
    prologue: Code,
    registers: Vec<Reg>,
}

impl Course {
    /// `None` if data in memory or in vector registers can change the course.
    pub fn of(function: &Function) -> Option<Course> {
        let code = &function.code;
        let operations = code.effects.iter().map(|effect| match effect {
            Effect::Simd(simd) => Some(simd),
            _ => None,
        });
        let operations: Vec<_> = operations.collect::<Option<_>>()?;
        if has_indirect_access(code, &operations) {
            return None;
        }

        let mut is_fixed = vec![true; code.registers.len()];
        let written = code.ops.iter().flat_map(|&op| code.written(op));
        written.for_each(|register| is_fixed[register as usize] = false);
        let mut is_input = vec![false; is_fixed.len()];
        function.captures.iter().for_each(|&(_, register)| is_input[register as usize] = true);

        let (mut prologue, mut registers) = (Vec::new(), Vec::new());
        for (at, &op) in code.ops.iter().enumerate() {
            let read = code.read(op);
            if let Some(dst) = temporary(op)
                && read.iter().all(|&register| is_fixed[register as usize])
            {
                (is_fixed[dst as usize], is_input[dst as usize]) = (true, true);
                prologue.push(at);
            } else {
                registers.extend(read);
            }
        }
        registers.extend(operations.iter().flat_map(|simd| scalars(simd)));
        registers.retain(|&register| is_input[register as usize]);
        registers.sort_unstable();
        registers.dedup();
        Some(Course { prologue: code.skeleton(&prologue), registers })
    }

    /// Appends the deciding scalars of a call that is about to start. False if they have no value.
    pub fn identify(&self, frame: &mut Frame, key: &mut Vec<u64>) -> bool {
        let stop = frame.run(&self.prologue, &mut 1);
        (frame.pc, frame.work) = Default::default();
        key.extend(self.registers.iter().map(|&register| frame.get(register)));
        stop == Stop::End
    }
}

/// The result of an op whose register nothing else writes, and nothing reads before it.
fn temporary(op: Op) -> Option<Reg> {
    match op {
        Op::Unary { dst, .. }
        | Op::Binary { dst, .. }
        | Op::Compare { dst, .. }
        | Op::Fma { dst, .. }
        | Op::Select { dst, .. }
        | Op::Cast { dst, .. }
        | Op::Bitcast { dst, .. } => Some(dst),
        _ => None,
    }
}

/// The scalar registers that an operation reads.
fn scalars(simd: &SimdCode) -> impl Iterator<Item = Reg> {
    let operands = simd.results.iter().chain(&simd.args).copied();
    operands.chain(simd.mask.map(SimdOperand::Mask)).filter_map(|operand| match operand {
        SimdOperand::Scalar(_, register) => Some(register),
        SimdOperand::Vector(slot) | SimdOperand::Mask(slot) => slot.index.map(|(index, _)| index),
    })
}

/// Whether data can choose the bytes of an access, as an index or as a mask.
fn has_indirect_access(code: &Code, operations: &[&SimdCode]) -> bool {
    let masks = |operands: &[SimdOperand]| -> Vec<usize> {
        let slots = operands.iter().filter_map(|operand| match operand {
            SimdOperand::Mask(slot) => Some(*slot),
            _ => None,
        });
        slots.flat_map(Slot::registers).collect()
    };
    let enabling = |simd: &SimdCode| simd.mask.into_iter().flat_map(Slot::registers);
    let mut from_data = vec![false; code.mask_registers as usize];
    let mut grew = true;
    while std::mem::take(&mut grew) {
        for simd in operations {
            if !matches!(simd.op, SimdOp::Pattern(_) | SimdOp::Mask(_))
                || masks(&simd.args).into_iter().chain(enabling(simd)).any(|it| from_data[it])
            {
                for result in masks(&simd.results) {
                    grew |= !std::mem::replace(&mut from_data[result], true);
                }
            }
        }
    }
    operations.iter().any(|simd| match simd.op {
        SimdOp::Load(Load::Gather | Load::GatherBlocks) | SimdOp::Store(Store::Scatter) => true,
        SimdOp::Load(_) | SimdOp::Store(_) => enabling(simd).any(|it| from_data[it]),
        _ => false,
    })
}
