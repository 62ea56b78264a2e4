//! The registers and operations of SIMD functions.
//!
//! A register of the source is an object that holds a handle: its index in the function's array of
//! registers. The optimiser makes most handles constants, and the rest still work.

use tiletime_isa::num::Overflow;
use tiletime_isa::simd::{ArgClass, Conversion, SimdArg, SimdOp, SimdStmt};
use tiletime_isa::{Action, Builder, Class, DType, Expr, Place, VarId};

use super::arithmetic::{from_bits, simplify};
use super::lowerer::{Lowered, Lowerer};

/// The handle that stands for no mask.
const NO_MASK: i64 = -1;

pub(super) struct Registers<'p> {
    /// The handles made so far. Those of a function end with it.
    count: u32,
    /// Inside a vector function: its arrays of vectors and masks, and `count` at its start.
    open: Option<([VarId; 2], u32)>,
    /// The length of each array, which is known only at the end of its function.
    lengths: &'p mut Vec<(VarId, u32)>,
}

impl<'p> Registers<'p> {
    pub fn new(lengths: &'p mut Vec<(VarId, u32)>) -> Self {
        Registers { count: 0, open: None, lengths }
    }

    /// Whether statements go into a vector function.
    pub fn is_open(&self) -> bool {
        self.open.is_some()
    }

    pub fn make(&mut self) -> u32 {
        self.count += 1;
        self.count - 1
    }

    pub fn open(&mut self, out: &mut Builder) {
        let arrays = [("v", Class::Vector), ("p", Class::Mask)];
        self.open =
            Some((arrays.map(|(name, class)| out.variable(name, class, Some(1))), self.count));
    }

    pub fn close(&mut self) {
        if let Some((arrays, outside)) = self.open.take() {
            self.lengths.extend(arrays.map(|array| (array, self.count.max(1))));
            self.count = outside;
        }
    }
}

impl Lowerer<'_, '_> {
    pub(super) fn conversion(&self, [to, rounding, saturate, part]: [&Expr; 4]) -> Lowered<SimdOp> {
        let saturates = self.known(saturate, "a saturation")? != 0;
        Ok(SimdOp::Convert(Conversion {
            to: self.choice(to, "a type")?,
            rounding: self.choice(rounding, "a rounding")?,
            overflow: if saturates { Overflow::Saturate } else { Overflow::Ieee },
            part: self.known(part, "a register's layout")? as u8,
        }))
    }

    /// `operands` are the results' handles and then the arguments. Each argument is two numbers: whether
    /// it is a register, and its handle or bits.
    pub(super) fn simd(
        &mut self,
        op: SimdOp,
        [dtype, merge, mask]: [&Expr; 3],
        operands: &[Expr],
    ) -> Lowered<()> {
        let (signature, dtype) = (op.signature(), self.choice::<DType>(dtype, "a type")?);
        let Some(([vectors, masks], _)) = self.registers.open else {
            return Err(self.unsupported(format!("`{op}` outside a vector function")));
        };
        if !signature.takes(dtype) {
            return Err(self.unsupported(format!("`{op}` on lanes of {dtype}")));
        } else if operands.len() < 2 * (signature.results.len() + signature.args.len()) {
            return Err(self.malformed(format!("`{op}` has other operands")));
        }
        let place = |is_mask, handle: &Expr| -> Place {
            if is_mask { masks } else { vectors }.element(handle)
        };
        let mut operands = operands.chunks_exact(2);
        let results = signature.results.iter().zip(&mut operands);
        let results = results.map(|(&class, it)| place(class == Class::Mask, &it[1])).collect();
        let argument = |(&class, it): (&ArgClass, &[Expr])| match class.scalar_type(dtype) {
            Some(scalar) if it[0].as_int() == Some(0) => {
                SimdArg::Scalar(simplify(from_bits(it[1].clone(), scalar)))
            }
            _ => place(class == ArgClass::Mask, &it[1]).into(),
        };
        let args = signature.args.iter().zip(operands).map(argument).collect();
        let mask = (signature.masked && mask.as_int() != Some(NO_MASK)).then(|| place(true, mask));
        let merge = self.known(merge, "a merging mode")? != 0 && signature.merges && mask.is_some();
        self.out.push(Action::Simd(SimdStmt { op, dtype, results, args, mask, merge }));
        Ok(())
    }
}
