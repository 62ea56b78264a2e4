//! What only Ascend's cores have: their vector units, and the rules of their operands.

pub mod rules;
pub mod simd;
pub mod simt;
pub mod vector;
