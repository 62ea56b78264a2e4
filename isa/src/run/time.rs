//! Simulated time.

/// A point in time or a duration, in 1/1024 of a core cycle.
///
/// It is an integer, so that sums do not depend on their order, and fine enough for other clocks.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    serde::Serialize,
    serde::Deserialize,
)]
pub struct Ticks(pub u64);

impl Ticks {
    /// No time.
    pub const ZERO: Ticks = Ticks(0);
    /// One core cycle.
    pub const CYCLE: Ticks = Ticks(1024);

    /// The nearest time to `cycles`.
    #[inline]
    pub fn from_cycles(cycles: f64) -> Ticks {
        Ticks((cycles * Ticks::CYCLE.0 as f64 + 0.5) as u64)
    }

    /// This time in core cycles.
    pub fn cycles(self) -> f64 {
        self.0 as f64 / Ticks::CYCLE.0 as f64
    }

    /// This time in whole core cycles, rounded up.
    pub const fn whole_cycles(self) -> u64 {
        self.0.div_ceil(Ticks::CYCLE.0)
    }
}

impl std::ops::Add for Ticks {
    type Output = Ticks;

    #[inline]
    fn add(self, other: Ticks) -> Ticks {
        Ticks(self.0.saturating_add(other.0))
    }
}

impl std::ops::AddAssign for Ticks {
    #[inline]
    fn add_assign(&mut self, other: Ticks) {
        *self = *self + other;
    }
}

/// Stops at zero.
impl std::ops::Sub for Ticks {
    type Output = Ticks;

    #[inline]
    fn sub(self, other: Ticks) -> Ticks {
        Ticks(self.0.saturating_sub(other.0))
    }
}

impl std::ops::Mul<u64> for Ticks {
    type Output = Ticks;

    #[inline]
    fn mul(self, times: u64) -> Ticks {
        Ticks(self.0.saturating_mul(times))
    }
}
