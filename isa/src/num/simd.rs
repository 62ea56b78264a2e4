//! Run-time choice of vector instructions. Every level must compute the same bits.
//!
//! ```
//! use tiletime_isa::num::simd::{self, Level};
//!
//! fn axpy(a: f32, xs: &[f32], ys: &mut [f32]) {
//!     simd::dispatch(
//!         #[inline(always)]
//!         || ys.iter_mut().zip(xs).for_each(|(y, x)| *y = a.mul_add(*x, *y)),
//!     );
//! }
//!
//! for level in Level::available() {
//!     let mut ys = [1.0; 40];
//!     simd::with_level(level, || axpy(2.0, &[3.0; 40], &mut ys));
//!     assert_eq!(ys, [7.0; 40]);
//! }
//! ```

use std::cell::Cell;

/// A set of vector instructions. Each includes the ones before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// What the build's target always has. On 64-bit Arm that is NEON, with fused multiply-add.
    Portable,
    /// AVX2 with FMA and F16C.
    Avx2,
    /// AVX-512 F, BW, DQ and VL.
    Avx512,
}

thread_local! {
    /// Never above what the host has: the unsafe calls of SIMD kernels rest on this.
    static CURRENT: Cell<Level> = Cell::new(Level::best());
}

impl Level {
    /// The level that this thread uses. The host is certain to have it.
    #[inline]
    pub fn current() -> Self {
        CURRENT.get()
    }

    /// Every level that this host can run, lowest first.
    pub fn available() -> impl Iterator<Item = Self> {
        [Self::Portable, Self::Avx2, Self::Avx512]
            .into_iter()
            .filter(|&level| level <= Self::best())
    }

    fn best() -> Self {
        #[cfg(target_arch = "x86_64")]
        {
            use std::arch::is_x86_feature_detected as has;
            if has!("avx2") && has!("fma") && has!("f16c") {
                let wide =
                    has!("avx512f") && has!("avx512bw") && has!("avx512dq") && has!("avx512vl");
                return if wide { Self::Avx512 } else { Self::Avx2 };
            }
        }
        Self::Portable
    }
}

/// Runs `body` with this thread held to `level`, or to the host's best if that is lower.
pub fn with_level<R>(level: Level, body: impl FnOnce() -> R) -> R {
    struct Restore(Level);
    impl Drop for Restore {
        fn drop(&mut self) {
            CURRENT.set(self.0);
        }
    }
    let _restore = Restore(CURRENT.replace(level.min(Level::best())));
    body()
}

/// Runs `body` compiled for the current level, so that its loops vectorise and `mul_add` is one instruction.
///
/// Only inlined code is recompiled: mark the closure, and the functions in its loops, `#[inline(always)]`.
#[inline(always)]
#[allow(unsafe_code)]
pub fn dispatch<R>(body: impl FnOnce() -> R) -> R {
    match Level::current() {
        // SAFETY: the current level is one that the host has.
        #[cfg(target_arch = "x86_64")]
        Level::Avx512 => unsafe { with_avx512(body) },
        // SAFETY: the current level is one that the host has.
        #[cfg(target_arch = "x86_64")]
        Level::Avx2 => unsafe { with_avx2(body) },
        _ => body(),
    }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma,f16c")]
fn with_avx2<R>(body: impl FnOnce() -> R) -> R {
    body()
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma,f16c,avx512f,avx512bw,avx512dq,avx512vl")]
fn with_avx512<R>(body: impl FnOnce() -> R) -> R {
    body()
}
