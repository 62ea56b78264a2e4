//! The bytes that `explain` names are enough to decide a result, and are few where the operation
//! works on lanes.

use std::collections::BTreeSet;

use tiletime_isa::simd::{ArgClass, Arrange, Load, SimdOp, Store};
use tiletime_isa::{Class, DType, Rounding};

use super::{CHIP, inputs, kernel, noise, run};
use crate::{Element, Options, StepKind, explain};

/// A function that applies `op` to the memory's first bytes, and leaves its results from byte 1024 on.
fn body(op: SimdOp, dtype: DType, merges: bool) -> String {
    let signature = op.signature();
    let mut vectors = ["a", "b", "c"].into_iter();
    let mut masks = ["j", "l", "k"].into_iter();
    let args = signature.args.iter().enumerate().map(|(at, class)| match (class, op) {
        (ArgClass::Vector, SimdOp::Load(Load::GatherBlocks)) => "offsets",
        (ArgClass::Vector, SimdOp::Load(_)) if dtype.bits() == 32 => "words",
        (ArgClass::Vector, SimdOp::Load(_)) => "halves",
        (ArgClass::Vector, SimdOp::Store(Store::Scatter)) if at == 2 => {
            if dtype.bits() == 32 {
                "rising_words"
            } else {
                "rising_halves"
            }
        }
        (ArgClass::Vector | ArgClass::VectorOrLane, _) => vectors.next().unwrap(),
        (ArgClass::Mask, _) => masks.next().unwrap(),
        (ArgClass::Pointer, SimdOp::Load(_)) => "m[0]",
        (ArgClass::Pointer, _) => "m[1024]",
        (ArgClass::Lane | ArgClass::Count, _) => "2",
    });
    let options = [signature.masked.then_some("mask=k"), merges.then_some("merge=true")];
    let args: Vec<_> = args.chain(options.into_iter().flatten()).collect();
    let (mut results, mut stores) = (Vec::new(), String::new());
    for (at, &class) in signature.results.iter().enumerate() {
        let (name, store) =
            if class == Class::Mask { (["p", "q"][at], "pst") } else { (["r", "s"][at], "vst") };
        results.push(name);
        stores += &format!("{store}.u8 m[{}], {name}\n", 1024 + 256 * at);
    }
    let assignment = if results.is_empty() { String::new() } else { results.join(", ") + " = " };
    format!(
        "let a = vld.u8 m[0]; let b = vld.u8 m[256]; let c = vld.u8 m[512]; let r = vmov.u8 c
        let j = pld.u8 m[768]; let k = pld.u8 m[800]; let l = pld.u8 m[832]
        let s = vdup.u8 0; let p = pset.none.u8; let q = pset.none.u8
        let words = vand.u32 b, 63; let halves = vand.u16 b, 63; let offsets = vand.u32 b, 224
        let rising_words = vci.down.u32 3; let rising_halves = vci.down.u16 3
        {assignment}{op}.{dtype} {}
        {stores}",
        args.join(", ")
    )
}

fn named_bytes(body: &str, memory: &[u8], byte: usize) -> BTreeSet<usize> {
    let (program, mut inputs) = inputs(&kernel(body), memory.to_vec());
    let element = Element { tensor: 0, bit: 8 * byte as i64, dtype: DType::U8 };
    let steps = explain(&program, &CHIP, &mut inputs, &Options::default(), element).unwrap().steps;
    let loads =
        steps.iter().filter(|it| matches!(it.kind, StepKind::Load(_) | StepKind::ControlLoad(_)));
    loads.flat_map(|step| &step.values).map(|value| value.bit as usize / 8).collect()
}

#[test]
fn no_byte_that_is_not_named_changes_a_result() {
    let is_plain = |op: &SimdOp| match op {
        SimdOp::Convert(it) => {
            it.rounding == Rounding::Floor
                && it.overflow == tiletime_isa::num::Overflow::Ieee
                && matches!(it.to, DType::F32 | DType::F16 | DType::U8 | DType::E2m1)
        }
        other => !matches!(other, SimdOp::Barrier(_) | SimdOp::Pattern(_)),
    };
    for (seed, op) in (0..).zip(SimdOp::all().into_iter().filter(is_plain)) {
        let (signature, choices) = (op.signature(), noise(8, seed));
        let types: Vec<_> = signature.lane_types().collect();
        for (round, choice) in choices.chunks(4).enumerate() {
            let dtype = types[usize::from(choice[0]) % types.len()];
            let body = body(op, dtype, signature.merges && round == 1);
            let (memory, mut changed) = (noise(1536, seed), noise(1536, !seed));
            let is_small =
                signature.results.first() == Some(&Class::Mask) || matches!(op, SimdOp::Reduce(_));
            let second = 256 * usize::from(signature.results.len() == 2 && round == 1);
            let byte = 1024
                + second
                + usize::from(choice[1]) % if is_small || round == 0 { 8 } else { 256 };
            let named = named_bytes(&body, &memory, byte);
            named.iter().for_each(|&at| changed[at] = memory[at]);
            assert_eq!(
                run(&body, &memory)[byte],
                run(&body, &changed)[byte],
                "{op}.{dtype}: {byte} from {named:?}"
            );
            let folds = matches!(
                op,
                SimdOp::Reduce(_)
                    | SimdOp::Histogram(_)
                    | SimdOp::Arrange(Arrange::Squeeze | Arrange::PrefixCount)
            );
            assert!(folds || named.len() <= 26, "{op}.{dtype}: {byte} from {named:?}");
        }
    }
}
