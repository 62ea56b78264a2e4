//! The operations whose results the manual leaves open, and what is assumed of each.

use tiletime_isa::DType;
use tiletime_isa::instr::{BurstCopy, Fixpipe, Hf32Mode, Instr, Reduce, VectorUnaryOp};

use crate::Chip;

const ESTIMATES: &str =
    "`vrec` and `vrsqrt` are Arm's 8-bit estimates, which give every example in Huawei's manual";
const HF32: &str = "HF32 keeps 10 bits of mantissa, as the manual says of the 950 only";
const NARROW_SUMS: &str = "an atomic add of narrow integers wraps";
const NIBBLES: &str = "the fixpipe offsets and clamps 4-bit results as it does 8-bit ones";

impl Chip {
    /// What an instruction's values rest on that the manual does not say.
    #[inline]
    pub fn assumption(&self, instr: &Instr) -> Option<&'static str> {
        use DType::{F32, I4, I8, I16};
        match *instr {
            Instr::VectorUnary(ref op) => {
                matches!(op.op, VectorUnaryOp::Rec | VectorUnaryOp::Rsqrt).then_some(ESTIMATES)
            }
            Instr::Mmad(ref op) if op.hf32 != Hf32Mode::Off && op.a_type == F32 => {
                self.cube.as_ref().is_some_and(|cube| cube.assumes_hf32).then_some(HF32)
            }
            Instr::BurstCopy(BurstCopy { atomic: Reduce::Add, dtype: I8 | I16, .. })
            | Instr::Fixpipe(Fixpipe { atomic: Reduce::Add, dst_type: I8 | I16, .. }) => {
                Some(NARROW_SUMS)
            }
            Instr::Fixpipe(Fixpipe { dst_type: I4, .. }) => Some(NIBBLES),
            _ => None,
        }
    }
}
