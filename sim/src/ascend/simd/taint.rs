//! Follows undefined data through the registers of a SIMD function. A second set of registers holds
//! the taints, and operations that only move lanes are carried out on it as they are.

use tiletime_isa::Class;
use tiletime_isa::simd::{Arrange, Load, MaskOp, Reduce, SimdOp};

use super::{Operation, Registers, arrange};
use crate::code::{Code, Frame, SimdOperand};
use crate::lanes::convert;
use crate::lanes::register::{BLOCK, BYTES, Mask, Vector};
use crate::lanes::taint as rules;
use crate::lanes::taint::Taint;
use crate::lanes::taint::vector as lanes;
use crate::lanes::width;

/// The taints of a function's registers. Nothing is kept until some register has one.
#[derive(Default)]
pub(super) struct Taints {
    pub any: bool,
    /// A vector holds taints, and a mask its undefined bits. One further mask holds enabled lanes.
    pub shadow: Registers,
    /// For each vector and each mask, one of its taints.
    vectors: Vec<Taint>,
    masks: Vec<Taint>,
    sizes: (u32, u32),
}

impl Taints {
    pub fn restart(&mut self, code: &Code) {
        (self.any, self.sizes) = (false, (code.vector_registers, code.mask_registers));
    }

    /// Gets ready to hold taints.
    pub fn wake(&mut self) {
        if !std::mem::replace(&mut self.any, true) {
            let (vectors, masks) = (self.sizes.0 as usize + 1, self.sizes.1 as usize + 1);
            self.shadow.vectors.splice(.., std::iter::repeat_n(Vector::ZERO, vectors));
            self.shadow.masks.splice(.., std::iter::repeat_n(Mask::NONE, masks));
            self.vectors.splice(.., std::iter::repeat_n(0, vectors));
            self.masks.splice(.., std::iter::repeat_n(0, masks));
        }
    }

    /// Makes the whole of a vector or mask register undefined, unless `taint` is 0.
    pub fn set(&mut self, class: Class, number: usize, taint: Taint) {
        if taint == 0 {
            return;
        }
        self.wake();
        match class {
            Class::Mask => (self.shadow.masks[number], self.masks[number]) = (Mask::ALL, taint),
            _ => {
                (self.shadow.vectors[number], self.vectors[number]) =
                    (Vector([taint; BYTES]), taint)
            }
        }
    }

    /// One of the taints of a register.
    #[inline]
    fn of_register(&self, class: SimdOperand, number: usize) -> Taint {
        match class {
            SimdOperand::Vector(_) => self.vectors[number],
            SimdOperand::Mask(_) => self.masks[number],
            SimdOperand::Scalar(..) => 0,
        }
    }

    /// One of the taints of the registers that an operation reads.
    #[inline]
    pub fn of_inputs(&self, operation: &Operation<'_>) -> Taint {
        let Operation { code, args, results, mask, .. } = *operation;
        let args = code.args.iter().zip(args).map(|(&arg, at)| self.of_register(arg, at as usize));
        let old = code.results.first().filter(|_| code.merge);
        let old = old.map_or(0, |&result| self.of_register(result, results[0]));
        args.fold(old.max(mask.map_or(0, |mask| self.masks[mask])), Taint::max)
    }

    /// Makes the results of an operation defined.
    #[inline]
    pub fn clear(&mut self, operation: &Operation<'_>) {
        for (&class, at) in operation.code.results.iter().zip(operation.results) {
            match class {
                _ if self.of_register(class, at) == 0 => {}
                SimdOperand::Mask(_) => (self.shadow.masks[at], self.masks[at]) = (Mask::NONE, 0),
                _ => (self.shadow.vectors[at], self.vectors[at]) = (Vector::ZERO, 0),
            }
        }
    }

    /// Takes note of the results that have been put into `shadow`. Undefined mask bits get `taint`.
    pub fn settle(&mut self, operation: &Operation<'_>, taint: Taint) {
        for (&class, at) in operation.code.results.iter().zip(operation.results) {
            match class {
                SimdOperand::Mask(_) if self.shadow.masks[at] == Mask::NONE => self.masks[at] = 0,
                SimdOperand::Mask(_) => self.masks[at] = taint,
                _ => self.vectors[at] = lanes::any(&self.shadow.vectors[at].0),
            }
        }
    }

    /// Gives the results of a contiguous load the taints of its bytes.
    pub fn load(&mut self, op: Load, operation: &Operation<'_>, taints: &mut [Taint]) {
        self.wake();
        let taint = lanes::any(taints);
        if matches!(operation.code.results[0], SimdOperand::Mask(_)) {
            taints.iter_mut().for_each(|byte| *byte = if *byte == 0 { 0 } else { u8::MAX });
        }
        self.shadow.load(op, operation, taints);
        self.settle(operation, taint);
    }

    /// The taints of the lanes of `width` bytes whose bit in a mask is undefined.
    pub fn undecided(&self, mask: usize, width: usize) -> Vector {
        lanes::tainting(self.shadow.masks[mask].bytes(width), self.masks[mask])
    }

    /// Follows an operation within the registers, just before it is carried out.
    #[inline(never)]
    pub fn follow(&mut self, real: &Registers, operation: &Operation<'_>, frame: &Frame) {
        self.wake();
        let code = operation.code;
        let mut on_taints = *operation;
        let mut taint = self.of_inputs(operation);
        for (arg, bits) in code.args.iter().zip(&mut on_taints.args) {
            if let SimdOperand::Scalar(_, register) = *arg {
                *bits = frame.taints(register);
                taint = taint.max(rules::taint_of(*bits));
            }
        }
        if taint == 0 {
            return self.clear(operation);
        }
        let spare = self.masks.len() - 1;
        (self.shadow.masks[spare], on_taints.mask) = (real.enabled(operation), Some(spare));
        let doubts = operation.mask.filter(|&mask| self.masks[mask] != 0);
        let undecided = doubts.map(|mask| self.undecided(mask, width(code.dtype)));
        match code.op {
            SimdOp::Mask(op) => self.follow_masks(op, real, operation, &on_taints),
            _ => self.follow_lanes(real, operation, &on_taints, undecided),
        }
        self.settle(operation, taint);
    }

    fn follow_lanes(
        &mut self,
        real: &Registers,
        operation: &Operation<'_>,
        on_taints: &Operation<'_>,
        undecided: Option<Vector>,
    ) {
        let (code, [result, other]) = (operation.code, operation.results);
        let (dtype, width, enabled) = (code.dtype, width(code.dtype), real.enabled(operation));
        let operand = |registers: &Registers, args: [u64; 3], at: usize| match code.args[at] {
            SimdOperand::Scalar(own, _) => Vector::splat(args[at], crate::lanes::width(own)),
            _ => registers.vectors[args[at] as usize],
        };
        let value = |at| operand(real, operation.args, at);
        let taints = |at| operand(&self.shadow, on_taints.args, at);
        let both = || lanes::unary(dtype, lanes::either(&taints(0), &taints(1)));
        let within = |taints: Vector| taints.blend(&Vector::ZERO, enabled.bytes(width));
        let lanewise = match code.op {
            SimdOp::Unary(_)
            | SimdOp::Round(_)
            | SimdOp::Arrange(Arrange::Ramp | Arrange::RampDown) => lanes::unary(dtype, taints(0)),
            SimdOp::Binary(op) => {
                let is_with_itself = matches!(code.args[1], SimdOperand::Vector(_))
                    && operation.args[0] == operation.args[1];
                let rest = is_with_itself.then(|| lanes::cancelled(op, dtype, &taints(0)));
                rest.flatten().unwrap_or_else(|| {
                    lanes::binary(op, dtype, [&value(0), &value(1)], [&taints(0), &taints(1)])
                })
            }
            SimdOp::Fma => {
                lanes::fma(dtype, [&value(0), &value(1)], [&taints(0), &taints(1), &taints(2)])
            }
            SimdOp::Arrange(Arrange::Select) => {
                let choice = operation.args[2] as usize;
                let chosen = taints(0).blend(&taints(1), real.masks[choice].bytes(width));
                lanes::either(&chosen, &self.undecided(choice, width))
            }
            SimdOp::Arrange(Arrange::Permute) => lanes::either(
                &arrange::permute(dtype, &taints(0), &value(1)),
                &lanes::unary(dtype, taints(1)),
            ),
            SimdOp::Arrange(op @ (Arrange::UnpackLow | Arrange::UnpackHigh)) => {
                arrange::unpack(dtype.unsigned(), &taints(0), op == Arrange::UnpackHigh)
            }
            SimdOp::Arrange(Arrange::PrefixCount) => Vector::ZERO,
            SimdOp::Arrange(_) => return self.shadow.compute(on_taints),
            SimdOp::Compare(_) => {
                self.shadow.masks[result] = lanes::tainted(&both()) & Mask::lanes(width) & enabled;
                return;
            }
            SimdOp::Wide(_) => {
                let both = within(both());
                self.shadow.vectors[other] = both;
                match code.results[0] {
                    SimdOperand::Mask(_) => {
                        self.shadow.masks[result] = lanes::tainted(&both) & Mask::lanes(width)
                    }
                    _ => self.shadow.vectors[result] = both,
                }
                return;
            }
            SimdOp::Convert(conversion) => {
                let types = (dtype, conversion.to, conversion.part);
                let old = code.merge.then_some(&self.shadow.vectors[result]);
                let kept = convert::convert(conversion, dtype, &Vector::ZERO, enabled, old);
                let moved = lanes::convert(types, &taints(0), |to, from, ones| {
                    convert::convert(to, from, ones, enabled, None)
                });
                self.shadow.vectors[result] = lanes::either(&moved, &kept);
                return;
            }
            SimdOp::Reduce(op) => {
                let (group, bytes) = match op {
                    Reduce::Sum => (BYTES, width),
                    Reduce::Max | Reduce::Min => (BYTES, 2 * width),
                    Reduce::PairSum => (2 * width, width),
                    Reduce::BlockSum | Reduce::BlockMax | Reduce::BlockMin => (BLOCK, width),
                };
                let source = lanes::either(&within(taints(0)), &undecided.unwrap_or(Vector::ZERO));
                let written = || Mask::low(BYTES / group * bytes);
                return self.shadow.write(
                    on_taints,
                    lanes::fold(&source, group, bytes),
                    !code.merge,
                    written,
                );
            }
            SimdOp::Histogram(_) => {
                let counted = lanes::any(&taints(1).blend(&Vector::ZERO, enabled).0);
                self.shadow.vectors[result] = lanes::either(&taints(0), &Vector([counted; BYTES]));
                return;
            }
            _ => return self.clear(operation),
        };
        self.shadow.write(on_taints, lanewise, enabled.is_full(width), || enabled.bytes(width));
        if let Some(undecided) = undecided {
            self.shadow.vectors[result] = lanes::either(&self.shadow.vectors[result], &undecided);
        }
    }

    fn follow_masks(
        &mut self,
        op: MaskOp,
        real: &Registers,
        operation: &Operation<'_>,
        on_taints: &Operation<'_>,
    ) {
        let pair = |at: usize| {
            (
                real.masks[operation.args[at] as usize],
                self.shadow.masks[operation.args[at] as usize],
            )
        };
        let undefined = match op {
            MaskOp::First if on_taints.args[0] == 0 => Mask::NONE,
            MaskOp::First => Mask::lanes(width(operation.code.dtype)),
            MaskOp::Not => pair(0).1,
            MaskOp::Xor => pair(0).1 | pair(1).1,
            MaskOp::And | MaskOp::Or => {
                let lets_through = |(bits, undefined): (Mask, Mask)| {
                    undefined | if op == MaskOp::And { bits } else { !bits }
                };
                pair(0).1 & lets_through(pair(1)) | pair(1).1 & lets_through(pair(0))
            }
            MaskOp::Select => {
                let (choice, undecided) = pair(2);
                pair(0).1 & choice | pair(1).1 & !choice | undecided
            }
            _ => return self.shadow.compute(on_taints),
        };
        self.shadow.masks[operation.results[0]] = undefined & real.enabled(operation);
    }
}
