//! The operations that stay within the registers.

use tiletime_isa::simd::{Arrange, LaneBinary, LaneUnary, MaskOp, SimdOp, Wide};
use tiletime_isa::{DType, num};

use super::{Operation, Registers, arrange};
use crate::code::SimdOperand;
use crate::lanes::register::{BYTES, Mask, Vector};
use crate::lanes::{self, convert, float, integer, reduce, slots};

impl Registers {
    /// Carries out an operation. The common ones are inlined into the walk, for its vector width.
    #[inline(always)]
    pub(super) fn compute(&mut self, operation: &Operation<'_>) {
        let (dtype, width) = (operation.code.dtype, lanes::width(operation.code.dtype));
        let mask = self.enabled(operation);
        if width == 4 && mask.is_full(4) && self.compute_words(operation).is_some() {
            return;
        }
        let first = operation.args[0] as usize;
        let result = match operation.code.op {
            SimdOp::Unary(op) => lanes::unary(op, dtype, &self.vectors[first]),
            SimdOp::Binary(op) => {
                let second = self.second_vector(operation);
                lanes::binary(op, dtype, &self.vectors[first], &self.vectors[second])
            }
            SimdOp::Fma => {
                let (second, third) = (self.second_vector(operation), operation.args[2] as usize);
                lanes::fma(
                    dtype,
                    [&self.vectors[first], &self.vectors[second], &self.vectors[third]],
                )
            }
            SimdOp::Arrange(Arrange::Move) => self.vectors[first],
            SimdOp::Arrange(Arrange::Dup) => match operation.code.args[0] {
                SimdOperand::Scalar(..) => Vector::splat(operation.args[0], width),
                _ => Vector::splat(self.vectors[first].lane(0), width),
            },
            SimdOp::Arrange(Arrange::Select) => {
                let (second, choice) = (operation.args[1] as usize, operation.args[2] as usize);
                self.vectors[first].select(&self.vectors[second], self.masks[choice], width)
            }
            SimdOp::Compare(relation) => {
                let second = self.second_vector(operation);
                let holds =
                    lanes::compare(relation, dtype, &self.vectors[first], &self.vectors[second]);
                self.masks[operation.results[0]] = holds & mask;
                return;
            }
            SimdOp::Reduce(op) => {
                let (result, bytes) = reduce::reduce(op, dtype, &self.vectors[first], mask);
                self.write(operation, result, !operation.code.merge, || Mask::low(bytes));
                return;
            }
            _ => return self.compute_others(operation),
        };
        self.write(operation, result, mask.is_full(width), || mask.bytes(width));
    }

    /// The usual operations on whole registers of 32-bit lanes, each compiled as one pass. `None` for another.
    #[inline(always)]
    fn compute_words(&mut self, operation: &Operation<'_>) -> Option<()> {
        use DType::{F32, I32, U32};
        let [a, b, c] = operation.args;
        let (a, b, c) = (a as usize, b as usize, c as usize);
        macro_rules! set {
            ($result:expr) => {{
                let result: Vector = $result;
                result.write(&mut self.vectors[operation.results[0]].0);
            }};
            ($op:ident in $kind:ident [$($usual:ident)+] => $result:expr) => {
                match $op {
                    $($kind::$usual => { let $op = $kind::$usual; set!($result) })+
                    _ => return None,
                }
            };
        }
        match (operation.code.op, operation.code.dtype) {
            (SimdOp::Unary(op), F32) => {
                set!(op in LaneUnary [Abs Neg] => lanes::unary(op, F32, &self.vectors[a]))
            }
            (SimdOp::Binary(op), F32) if !lanes::is_logic(op) => {
                let b = self.second_vector(operation);
                let (a, b) = (&self.vectors[a], &self.vectors[b]);
                set!(op in LaneBinary [Add Sub Mul Div Max] => lanes::binary(op, F32, a, b))
            }
            (SimdOp::Binary(op), F32 | I32 | U32) => {
                let b = self.second_vector(operation);
                let (a, b) = (&self.vectors[a], &self.vectors[b]);
                set!(op in LaneBinary [Add Sub And Or Xor] => integer::binary_inlined(op, U32, a, b))
            }
            (SimdOp::Fma, F32) => {
                let b = self.second_vector(operation);
                set!(float::fma(F32, [&self.vectors[a], &self.vectors[b], &self.vectors[c]]))
            }
            (SimdOp::Arrange(Arrange::Select), _) => {
                set!(self.vectors[a].select(&self.vectors[b], self.masks[c], 4))
            }
            _ => return None,
        }
        Some(())
    }

    /// Sets the result register: whole, or else its `bytes`, with the rest zeroed or kept.
    #[inline(always)]
    pub(super) fn write(
        &mut self,
        operation: &Operation<'_>,
        result: Vector,
        whole: bool,
        bytes: impl Fn() -> Mask,
    ) {
        let register = &mut self.vectors[operation.results[0]];
        if whole {
            result.write(&mut register.0);
        } else {
            *register =
                result.blend(if operation.code.merge { register } else { &Vector::ZERO }, bytes());
        }
    }

    /// The register of the second operand, which may be a scalar.
    #[inline(always)]
    fn second_vector(&mut self, operation: &Operation<'_>) -> usize {
        let SimdOperand::Scalar(dtype, _) = operation.code.args[1] else {
            return operation.args[1] as usize;
        };
        let spare = self.vectors.len() - 1;
        self.vectors[spare] = Vector::splat(operation.args[1], lanes::width(dtype));
        spare
    }

    #[inline(never)]
    fn compute_others(&mut self, operation: &Operation<'_>) {
        let (dtype, width) = (operation.code.dtype, lanes::width(operation.code.dtype));
        let mask = self.enabled(operation);
        let ([a, b, c], [result, other_result]) =
            (operation.args.map(|arg| arg as usize), operation.results);
        let vectors = &self.vectors;
        let masked = |vector: Vector| vector.blend(&Vector::ZERO, mask.bytes(width));
        match operation.code.op {
            SimdOp::Convert(conversion) => {
                let old = operation.code.merge.then_some(&vectors[result]);
                self.vectors[result] = convert::convert(conversion, dtype, &vectors[a], mask, old);
            }
            SimdOp::Round(rounding) => {
                let rounded = float::round(rounding, dtype, &vectors[a]);
                self.write(operation, rounded, mask.is_full(width), || mask.bytes(width));
            }
            SimdOp::Wide(Wide::Mul) => {
                let halves = integer::wide_product(dtype, &vectors[a], &vectors[b]);
                [self.vectors[result], self.vectors[other_result]] = halves.map(masked);
            }
            SimdOp::Wide(op) => {
                let carries =
                    if operation.code.args.len() > 2 { self.masks[c] } else { Mask::NONE };
                let (carries, sums) = integer::carrying(op, &vectors[a], &vectors[b], carries);
                (self.masks[result], self.vectors[other_result]) = (carries & mask, masked(sums));
            }
            SimdOp::Histogram(op) => {
                self.vectors[result] = reduce::histogram(op, &vectors[a], &vectors[b], mask)
            }
            SimdOp::Arrange(op) => self.arrange(op, operation),
            SimdOp::Pattern(_) | SimdOp::Mask(_) => self.make_masks(operation),
            op => unreachable!("{op} is carried out by the walk"),
        }
    }

    fn arrange(&mut self, op: Arrange, operation: &Operation<'_>) {
        use Arrange::*;
        let (dtype, width) = (operation.code.dtype, lanes::width(operation.code.dtype));
        let mask = self.enabled(operation);
        let vector = |at: usize| &self.vectors[operation.args[at] as usize];
        let mask_arg = |at: usize| self.masks[operation.args[at] as usize];
        let result = match op {
            DupLast => Vector::splat(num::load(dtype, &vector(0).0, BYTES / width - 1), width),
            Ramp | RampDown => arrange::ramp(dtype, operation.args[0], op == RampDown),
            Permute => arrange::permute(dtype, vector(0), vector(1)),
            PackLow | PackHigh => slots::pack_half(vector(0), width / 2, op == PackHigh),
            UnpackLow | UnpackHigh => arrange::unpack(dtype, vector(0), op == UnpackHigh),
            Squeeze => arrange::squeeze(dtype, vector(0), mask),
            PrefixCount => arrange::prefix_count(dtype, mask_arg(0)),
            Interleave | Deinterleave => {
                let shuffle =
                    if op == Interleave { slots::interleave } else { slots::deinterleave };
                let [first, second] = operation.results;
                [self.vectors[first], self.vectors[second]] = shuffle(vector(0), vector(1), width);
                return;
            }
            Move | Dup | Select => unreachable!("{op} is carried out by the walk"),
        };
        self.write(operation, result, op == Squeeze || mask.is_full(width), || mask.bytes(width));
    }

    fn make_masks(&mut self, operation: &Operation<'_>) {
        let width = lanes::width(operation.code.dtype);
        let made = match operation.code.op {
            SimdOp::Pattern(pattern) => [arrange::pattern(pattern, width); 2],
            SimdOp::Mask(op) if op != MaskOp::First => {
                let mut operands = [Mask::NONE; 3];
                operands
                    .iter_mut()
                    .zip(mask_args(operation))
                    .for_each(|(it, at)| *it = self.masks[at]);
                arrange::combine_masks(op, width, operands)
            }
            _ => {
                [arrange::first_lanes(
                    (operation.args[0] as i64).clamp(0, BYTES as i64) as usize,
                    width,
                ); 2]
            }
        };
        let enabled = self.enabled(operation);
        for (&result, mask) in operation.results[..operation.code.results.len()].iter().zip(made) {
            self.masks[result] = mask & enabled;
        }
    }

    /// Computes the masks that need no lanes, since they decide which bytes a store writes.
    #[inline(always)]
    pub(super) fn compute_masks_only(&mut self, operation: &Operation<'_>) {
        if !matches!(operation.code.results.first(), Some(SimdOperand::Mask(_))) {
            return;
        }
        if !matches!(operation.code.op, SimdOp::Pattern(_) | SimdOp::Mask(_)) {
            self.unknown_masks[operation.results[0]] = true;
            return;
        }
        let unknown = mask_args(operation).chain(operation.mask).any(|at| self.unknown_masks[at]);
        self.make_masks(operation);
        for &result in &operation.results[..operation.code.results.len()] {
            self.unknown_masks[result] = unknown;
        }
    }
}

/// The numbers of the mask registers among an operation's arguments.
fn mask_args(operation: &Operation<'_>) -> impl Iterator<Item = usize> {
    let args = operation.code.args.iter().zip(operation.args);
    args.filter(|(arg, _)| matches!(arg, SimdOperand::Mask(_))).map(|(_, at)| at as usize)
}
