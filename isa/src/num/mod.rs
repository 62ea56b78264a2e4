//! Number formats with the chip's rounding and saturation. `docs/reference/numerics.md` states the rules.
//!
//! A scalar travels as `u64` bits: a signed integer sign-extended, an unsigned one zero-extended, a float as its
//! own format's bits zero-extended, and a bool as 0 or 1. Every NaN that is written is the format's one positive
//! quiet NaN, because hosts disagree about the sign and payload of the NaNs that they make.
//!
//! Scalar casts follow C, except that a float saturates on its way to an integer. The HF32 mode that
//! TileLang calls "nearest zero" is `NEAREST_AWAY` in the C API, whose example for
//! `asc_set_hf32_round_mode` shows a tie going up.

pub(crate) mod dtype;
pub mod eval;
mod exact;
mod float;
mod hif8;
mod library;
pub mod math;
mod scalar;
pub mod simd;
mod slice;
#[cfg(test)]
mod tests;

pub use library::MathFunction;
pub use scalar::{convert, decode, encode, load, store, wrap};
pub use slice::{decode_slice, encode_slice, round_slice};

named_enum! {
    /// What becomes of a value that is too large for its format.
    pub enum Overflow {
        /// A float becomes infinite (NaN where the format has no infinity) and an integer wraps.
        Ieee = "ieee",
        /// The value, even an infinite one, becomes the largest of its sign, and NaN becomes zero.
        Saturate = "saturate",
    }
}

/// `value`, with any NaN replaced by the one that is the same on every host.
#[inline(always)]
pub fn canonical(value: f32) -> f32 {
    let bits = value.to_bits();
    f32::from_bits(if bits & 0x7FFF_FFFF > 0x7F80_0000 { 0x7FC0_0000 } else { bits })
}
