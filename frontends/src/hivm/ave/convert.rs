//! Conversions between lane types, and the control bits that they obey.

use tiletime_isa::instr::Reduce;
use tiletime_isa::num::Overflow;
use tiletime_isa::simd::{Conversion, SimdOp};
use tiletime_isa::{DType, Rounding};

use crate::hivm::Result;
use crate::hivm::lowerer::Lowerer;
use crate::hivm::value::unsigned;
use crate::mlir::Op;

/// The bits that make stores to global memory atomic, by naming the type of their elements.
const ATOMIC_TYPE: u64 = 0b111 << 6;
/// The bits that choose between add, max and min for those.
const ATOMIC_OP: u64 = 0b11 << 9;
/// The bit that makes narrow floats overflow to infinity, rather than saturate.
const IEEE_FLOATS: u64 = 1 << 48;
/// The bit that makes conversions to integers wrap.
const WRAPPING_INTEGERS: u64 = 1 << 59;
/// The bit that lets those two decide, rather than each conversion.
const CENTRAL_OVERFLOW: u64 = 1 << 60;

/// The control register at the start of a kernel.
pub(in crate::hivm) const DEFAULT_CONTROL: u64 = IEEE_FLOATS | CENTRAL_OVERFLOW;

impl Lowerer<'_> {
    /// The compiler sets these bits around straight-line code, so the text's order is the run's.
    pub(in crate::hivm) fn set_control(&mut self) -> Result<()> {
        let index = self.required("idx", Op::int)?;
        let bit = u32::try_from(index).ok().and_then(|index| 1u64.checked_shl(index));
        let bit = bit.ok_or_else(|| self.malformed("names no bit"))?;
        if !self.op.has("enable") {
            self.core.control &= !bit;
        } else if bit
            & (IEEE_FLOATS | WRAPPING_INTEGERS | CENTRAL_OVERFLOW | ATOMIC_TYPE | ATOMIC_OP)
            != 0
        {
            self.core.control |= bit;
        } else {
            return Err(self.unsupported(format!("bit {index} of the control register")));
        }
        if bit & (ATOMIC_TYPE | ATOMIC_OP) != 0 {
            let op = (self.core.control & ATOMIC_OP) >> ATOMIC_OP.trailing_zeros();
            self.core.atomic = match op {
                _ if self.core.control & ATOMIC_TYPE == 0 => Reduce::None,
                0 => Reduce::Add,
                1 => Reduce::Max,
                _ => Reduce::Min,
            };
        }
        Ok(())
    }

    fn overflow(&self, to: DType) -> Overflow {
        let is_set = |bit| self.core.control & bit != 0;
        let saturates = if !is_set(CENTRAL_OVERFLOW) {
            self.op.has("sat")
        } else if to.is_float() {
            !is_set(IEEE_FLOATS) && to != DType::F32
        } else {
            !is_set(WRAPPING_INTEGERS)
        };
        if saturates { Overflow::Saturate } else { Overflow::Ieee }
    }

    pub(super) fn convert(&mut self, name: &str) -> Result<()> {
        use Rounding::*;
        let [source, mask] = self.operands()?;
        let modes = [
            ("rint", NearestEven),
            ("round", NearestAway),
            ("floor", Floor),
            ("ceil", Ceil),
            ("trunc", TowardZero),
            ("truncwithoverflow", TowardZero),
            ("odd", Odd),
        ];
        let rounding = self.choice("rnd", &modes, Some(NearestEven))?;
        let (mut from, mut to) = (self.dtype_of(source)?, self.dtype_of(self.result()?)?);
        let signs = self.op.case("uni").unwrap_or_default();
        if matches!(name, "vextui" | "vuitofp") || signs.starts_with("ui") {
            from = unsigned(from);
        }
        if matches!(name, "vextui" | "vfptoui") || signs.ends_with("ui") {
            to = unsigned(to);
        }
        let half = self.choice("part", &[("part_even", 0), ("part_odd", 1)], Some(0))?;
        let part =
            self.choice("pp", &[("pp0", 0), ("pp1", 1), ("pp2", 2), ("pp3", 3)], Some(half))?;
        let op = match from == to {
            true => SimdOp::Round(rounding),
            false => {
                SimdOp::Convert(Conversion { to, rounding, overflow: self.overflow(to), part })
            }
        };
        let args = self.registers(&[source])?;
        self.finish(op, from, args, Some(mask))
    }
}
