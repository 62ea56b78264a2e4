//! The vector instructions of the 910B.

use tiletime_isa::instr::{
    Issue, VectorBinary, VectorBinaryOp, VectorCompare, VectorConvert, VectorDup, VectorReduce,
    VectorReduceOp, VectorScalar, VectorScalarOp, VectorSelect, VectorSpread, VectorUnary,
    VectorUnaryOp,
};
use tiletime_isa::{CompareOp, DType, Named, Region, Space};

use super::super::code::Instruction;
use super::super::operands::{bits, leading_type, type_word};
use super::{Decoder, Modes, element_type};

/// The bit of `CTRL` that makes the mask a count of elements.
const COUNTER_MODE: u32 = 56;

const PLAIN_STRIDES: &str =
    "reductions, comparisons, selects and broadcasts have contiguous operands";

impl Decoder<'_> {
    pub(super) fn vector(
        &mut self,
        instruction: &Instruction,
        [d, n, m, t]: [u64; 4],
        modes: &Modes,
    ) -> Option<Issue> {
        let ub = |address| Region::Memory(Space::Ub).at(bits(address, 0, 31));
        let byte = |index: u32| bits(t, 8 * index, 8 * index + 7);
        let [low, high] = modes.disabled.map(|lanes| !lanes);
        let counts = bits(modes.control, COUNTER_MODE, COUNTER_MODE) == 1;
        macro_rules! masked {
            ($issue:expr) => {{
                let issue = $issue.dst(ub(d));
                Some(match counts {
                    true => issue.count(bits(low, 0, 31)).into(),
                    false => issue.repeats(byte(7)).mask(low).mask_high(high).into(),
                })
            }};
        }
        macro_rules! one_source {
            ($issue:expr) => {
                masked!(
                    $issue
                        .src(ub(n))
                        .dst_block(bits(t, 0, 15))
                        .src_block(bits(t, 16, 31))
                        .dst_repeat(byte(4))
                        .src_repeat(byte(5))
                )
            };
        }

        let name = instruction.mnemonic.to_ascii_lowercase();
        if name == "vconv" {
            let (from, rest) = leading_type(type_word(&instruction.detail)?)?;
            let (to, _) = leading_type(rest.trim_start_matches(['_', '2']))?;
            return one_source!(VectorConvert::issue().src_type(from).dst_type(to));
        }
        // The sum of f16 products in f32.
        let widens = type_word(&instruction.detail) == Some("FMIX");
        let dtype = if widens { DType::F16 } else { element_type(instruction)? };
        if let Some(op) = VectorUnaryOp::from_name(&name) {
            return one_source!(VectorUnary::issue().op(op).dtype(dtype));
        }
        if let Some(op) = VectorScalarOp::from_name(&name) {
            return one_source!(VectorScalar::issue().op(op).dtype(dtype).value(m).widen(widens));
        }
        if let Some(op) = VectorBinaryOp::from_name(&name) {
            let issue = VectorBinary::issue().op(op).dtype(dtype).a(ub(n)).b(ub(m));
            let issue = issue.dst_block(byte(0)).a_block(byte(1)).b_block(byte(2));
            return masked!(issue.dst_repeat(byte(3)).a_repeat(byte(4)).b_repeat(byte(5)));
        }
        if name == "movev" {
            return masked!(
                VectorDup::issue()
                    .dtype(dtype)
                    .value(n)
                    .dst_block(bits(t, 0, 15))
                    .dst_repeat(byte(4))
            );
        }
        self.assumptions.insert(PLAIN_STRIDES);
        match VectorReduceOp::from_name(&name) {
            Some(op) => masked!(VectorReduce::issue().op(op).dtype(dtype).src(ub(n))),
            None if name == "vbrcb" => Some(
                VectorSpread::issue().dtype(dtype).dst(ub(d)).src(ub(n)).repeats(byte(7)).into(),
            ),
            None if name == "vsel" => {
                masked!(VectorSelect::issue().dtype(dtype).bits(ub(m)).a(ub(n)))
            }
            None if name.starts_with("vcmpv") => {
                masked!(VectorCompare::issue().relation(CompareOp::Eq).dtype(dtype).a(ub(n)))
            }
            None => None,
        }
    }
}
