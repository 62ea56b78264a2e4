//! `--trap-nan` among the registers of a SIMD function.

use tiletime_isa::simd::SimdOp;

use super::{Executor, Operation};
use crate::checks::Worst;
use crate::code::SimdOperand;

impl Executor<'_, '_, '_> {
    /// Carries out an operation within the registers, and reports it if it makes a NaN or an infinity.
    #[cold]
    pub(super) fn compute_trapping(&mut self, operation: &Operation<'_>) {
        let code = operation.code;
        let to = match code.op {
            SimdOp::Convert(conversion) => conversion.to,
            SimdOp::Unary(_) | SimdOp::Binary(_) | SimdOp::Fma | SimdOp::Reduce(_) => code.dtype,
            _ => return self.registers.compute(operation),
        };
        let old =
            code.results.iter().zip(operation.results.map(|at| at as u64)).filter(|_| code.merge);
        let read = code.args.iter().zip(operation.args).chain(old).map(|(arg, bits)| match *arg {
            SimdOperand::Scalar(dtype, _) => Worst::of(dtype, bits),
            _ => Worst::among(code.dtype, &self.registers.vectors[bits as usize].0, |_| true),
        });
        let (read, result) = (read.max().unwrap_or_default(), operation.results[0]);
        self.registers.compute(operation);
        let is_defined =
            |byte: usize| !self.taints.any || self.taints.shadow.vectors[result].0[byte] == 0;
        let made = Worst::among(to, &self.registers.vectors[result].0, is_defined);
        self.port.trap_nan(&format_args!("`{}`", code.op), [read, made], operation.origin.site);
    }
}
