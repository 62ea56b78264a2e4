//! The inputs for which Scalar's functions hold, after "Supported Activation Functions" in the NKI
//! reference. The others hold everywhere.

use std::f32::consts::{FRAC_PI_2, PI};

use tiletime_isa::instr::neuron::Function;

/// The valid inputs of a function. Its bounds are among them.
#[derive(Clone, Copy, Debug)]
pub struct InputRange {
    least: f32,
    most: f32,
    /// Whether the negatives of those are valid too.
    is_symmetric: bool,
    /// The range in words.
    pub text: &'static str,
    /// What a kernel can do about other inputs.
    pub remedy: &'static str,
}

impl InputRange {
    /// `None` if the function takes any input.
    pub fn of(function: Function) -> Option<InputRange> {
        let two = |exponent| 2_f64.powi(exponent) as f32;
        let clamp = "clamp or scale the input, or add a small bias";
        #[rustfmt::skip]
        let (least, most, is_symmetric, text, remedy) = match function {
            Function::Log => (two(-64), two(64), false, "[2^-64, 2^64]", clamp),
            Function::Sin => (0.0, PI, true, "[-pi, pi]", "take whole turns off first, as the current `nl.sin` does"),
            Function::Arctan => (0.0, FRAC_PI_2, true, "[-pi/2, pi/2]", "for larger x, use pi/2 - arctan(1/x)"),
            Function::Sqrt => (two(-116), two(118), false, "[2^-116, 2^118]", clamp),
            Function::Rsqrt => (two(-87), two(97), false, "[2^-87, 2^97]", clamp),
            Function::Reciprocal => (two(-42), two(42), true, "+-[2^-42, 2^42]", "use `nisa.reciprocal`, which runs on Vector"),
            _ => return None,
        };
        Some(InputRange { least, most, is_symmetric, text, remedy })
    }

    /// Whether `x` lies outside it. A NaN does not, as it was made elsewhere.
    pub fn excludes(&self, x: f32) -> bool {
        let x = if self.is_symmetric { x.abs() } else { x };
        x < self.least || x > self.most
    }
}
