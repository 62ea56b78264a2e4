//! The exact form that every conversion passes through, so that it rounds only once.

use crate::Rounding;

/// Any value of any format.
#[derive(Clone, Copy)]
pub(super) enum Exact {
    Finite(Finite),
    Infinite { negative: bool },
    Nan,
}

/// The number `±significand * 2^exponent`.
#[derive(Clone, Copy)]
pub(super) struct Finite {
    pub negative: bool,
    pub significand: u64,
    pub exponent: i32,
}

impl Finite {
    /// The power of two of the leading bit; far below every format's range for zero.
    pub fn binade(self) -> i32 {
        self.significand.checked_ilog2().map_or(i32::MIN / 2, |top| self.exponent + top as i32)
    }

    /// The magnitude as a rounded count of `2^quantum`. A count beyond 64 bits keeps its low 64 and stays beyond.
    pub fn count(self, quantum: i32, rounding: Rounding) -> u128 {
        let significand = u128::from(self.significand);
        if self.exponent >= quantum {
            return significand << (self.exponent - quantum).min(64);
        }
        let shift = (quantum - self.exponent).min(66);
        let kept = significand >> shift;
        let rest = significand - (kept << shift);
        let half = 1 << (shift - 1);
        let odd = kept & 1 == 1;
        let up = match rounding {
            Rounding::NearestEven => rest > half || (rest == half && odd),
            Rounding::NearestAway => rest >= half,
            Rounding::Floor => rest != 0 && self.negative,
            Rounding::Ceil => rest != 0 && !self.negative,
            Rounding::TowardZero => false,
            Rounding::Odd => rest != 0 && !odd,
        };
        kept + u128::from(up)
    }
}

/// Whether `rounding` takes a finite value of this sign that is out of range to infinity, not to the largest value.
#[inline(always)]
pub(super) fn overflows_to_infinity(rounding: Rounding, negative: bool) -> bool {
    match rounding {
        Rounding::NearestEven | Rounding::NearestAway => true,
        Rounding::Floor => negative,
        Rounding::Ceil => !negative,
        Rounding::TowardZero | Rounding::Odd => false,
    }
}
