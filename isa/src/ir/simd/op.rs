//! The operations. `docs/reference/vector-functions.md` lists them with their operands.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::sync::OnceLock;

use super::modes::*;
use crate::num::Overflow;
use crate::{CompareOp, DType, Named, Rounding};

/// What a [`SimdStmt`](super::SimdStmt) does. [`SimdOp::signature`] gives the operands of each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SimdOp {
    /// Reads UB at a pointer into a register.
    Load(Load),
    /// Writes a register to UB at a pointer.
    Store(Store),
    /// Orders the function's own accesses to UB.
    Barrier(Barrier),
    /// A function of each lane.
    Unary(LaneUnary),
    /// A function of two lanes.
    Binary(LaneBinary),
    /// `a * b + c`, rounded once.
    Fma,
    /// 32-bit arithmetic with two results.
    Wide(Wide),
    /// Sets the mask bit of each enabled lane that stands in the relation.
    Compare(CompareOp),
    /// Converts each lane to another type.
    Convert(Conversion),
    /// Rounds each float to a whole number of the same type.
    Round(Rounding),
    /// Folds groups of lanes. The results are packed into the lowest lanes.
    Reduce(Reduce),
    /// Adds the counts of the enabled `u8` lanes of the second operand to the `u16` lanes of the first.
    Histogram(Histogram),
    /// Moves or makes lanes without arithmetic.
    Arrange(Arrange),
    /// Makes a mask of a fixed pattern of lanes.
    Pattern(LanePattern),
    /// Makes a mask from a count or from other masks.
    Mask(MaskOp),
}

/// The controls of a [`SimdOp::Convert`].
///
/// Lanes are not compacted: each lane of the wider type holds two or four slots of the narrower
/// type, and `part` picks the slot that is read or written. A slot of 4-bit values is one byte,
/// which goes with two wide lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Conversion {
    /// The type of the result lanes.
    pub to: DType,
    /// How an inexact value is rounded.
    pub rounding: Rounding,
    /// What becomes of a value that is out of range.
    pub overflow: Overflow,
    /// The slot, from 0 to 3.
    pub part: u8,
}

impl Conversion {
    /// The most slots that a wide lane holds.
    pub const MAX_PARTS: u8 = 4;
}

impl SimdOp {
    /// Every operation.
    pub fn all() -> Vec<SimdOp> {
        fn family<T: Named>(op: impl Fn(T) -> SimdOp) -> Vec<SimdOp> {
            T::ALL.iter().copied().map(op).collect()
        }
        let mut all = [
            family(SimdOp::Load),
            family(SimdOp::Store),
            family(SimdOp::Barrier),
            family(SimdOp::Unary),
            family(SimdOp::Binary),
            vec![SimdOp::Fma],
            family(SimdOp::Wide),
            family(SimdOp::Compare),
            family(SimdOp::Round),
            family(SimdOp::Reduce),
            family(SimdOp::Histogram),
            family(SimdOp::Arrange),
            family(SimdOp::Pattern),
            family(SimdOp::Mask),
        ]
        .concat();
        for &to in DType::ALL {
            for &overflow in Overflow::ALL {
                for part in 0..Conversion::MAX_PARTS {
                    let op =
                        |rounding| SimdOp::Convert(Conversion { to, rounding, overflow, part });
                    all.extend(family(op));
                }
            }
        }
        all.retain(|op| op.signature().lane_types().next().is_some());
        all
    }
}

impl fmt::Display for SimdOp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            SimdOp::Load(op) => op.fmt(f),
            SimdOp::Store(op) => op.fmt(f),
            SimdOp::Barrier(order) => write!(f, "mem_bar.{order}"),
            SimdOp::Unary(op) => op.fmt(f),
            SimdOp::Binary(op) => op.fmt(f),
            SimdOp::Fma => f.write_str("vfma"),
            SimdOp::Wide(op) => op.fmt(f),
            SimdOp::Compare(relation) => write!(f, "vcmp.{relation}"),
            SimdOp::Convert(Conversion { to, rounding, overflow, part }) => {
                let sat = if *overflow == Overflow::Saturate { ".sat" } else { "" };
                write!(f, "vcvt.{to}.{rounding}{sat}.p{part}")
            }
            SimdOp::Round(rounding) => write!(f, "vround.{rounding}"),
            SimdOp::Reduce(op) => op.fmt(f),
            SimdOp::Histogram(op) => op.fmt(f),
            SimdOp::Arrange(op) => op.fmt(f),
            SimdOp::Pattern(pattern) => write!(f, "pset.{pattern}"),
            SimdOp::Mask(op) => op.fmt(f),
        }
    }
}

/// A name that is no [`SimdOp`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{0}` is not a SIMD operation")]
pub struct UnknownSimdOp(pub String);

impl FromStr for SimdOp {
    type Err = UnknownSimdOp;

    fn from_str(name: &str) -> Result<SimdOp, UnknownSimdOp> {
        static BY_NAME: OnceLock<BTreeMap<String, SimdOp>> = OnceLock::new();
        let by_name = BY_NAME
            .get_or_init(|| SimdOp::all().into_iter().map(|op| (op.to_string(), op)).collect());
        by_name.get(name).copied().ok_or_else(|| UnknownSimdOp(name.to_owned()))
    }
}

impl SimdOp {
    /// What its result on lanes of `dtype` rests on, where the manuals are silent or disagree.
    pub fn assumption(self, dtype: DType) -> Option<&'static str> {
        Some(match self {
            SimdOp::Arrange(Arrange::RampDown) => {
                "`vci.down` ends at its scalar, as Huawei's manual says and TileLang's does not"
            }
            SimdOp::Binary(LaneBinary::Shl) if dtype.is_signed_integer() => {
                "a signed `vshl` shifts into the sign bit, as C does"
            }
            SimdOp::Binary(LaneBinary::Div) if dtype.is_integer() => {
                "an integer `vdiv` by zero gives all ones"
            }
            SimdOp::Wide(Wide::SubCarrying) => {
                "the bit that `vsubcs` takes in is a carry, not a borrow"
            }
            _ => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_name_reads_back_as_its_own_operation() {
        for op in SimdOp::all() {
            assert_eq!(op.to_string().parse(), Ok(op));
        }
    }

    #[test]
    fn names_are_dotted() {
        assert_eq!("vld.brc".parse(), Ok(SimdOp::Load(Load::Broadcast)));
        let (rounding, overflow) = (Rounding::NearestEven, Overflow::Saturate);
        let conversion = Conversion { to: DType::F16, rounding, overflow, part: 1 };
        assert_eq!("vcvt.f16.nearest_even.sat.p1".parse(), Ok(SimdOp::Convert(conversion)));
        for name in ["", "vld.", "vcvt.f16", "vcvt.f16.floor.p4", "vcvt.bool.floor.p0"] {
            assert_eq!(name.parse::<SimdOp>(), Err(UnknownSimdOp(name.to_owned())));
        }
    }
}
