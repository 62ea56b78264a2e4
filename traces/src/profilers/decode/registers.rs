//! The 950's vector functions. Their lines name no registers, so those come from the encodings.

use tiletime_isa::recording::{Register, SimdPath, SimdStep};
use tiletime_isa::simd::{ArgClass, SimdOp};
use tiletime_isa::{Class, DType, Unsupported};

use super::super::code::{Code, Instruction, Unit};
use super::super::operands::bits;
use super::super::trace::site_of;
use super::element_type;

/// The path of each of a core's functions, in order.
pub(in super::super) fn functions(code: &Code) -> Result<Vec<SimdPath>, Unsupported> {
    let (mut paths, mut path, mut last_pc) = (Vec::new(), SimdPath::default(), None);
    for instruction in code.calls().map(|(index, _)| &code.instructions[index]) {
        match &*instruction.mnemonic {
            _ if instruction.unit != Unit::Registers => {}
            // The end of a function is logged by several units.
            "RV_SEND" if last_pc == Some(instruction.pc) => {}
            "RV_SEND" => {
                path.close();
                paths.push(std::mem::take(&mut path));
                last_pc = Some(instruction.pc);
            }
            // Loops and addresses run on a unit of their own, ahead of the rest.
            name if ["RV_VLOOP", "RV_SMOV", "RV_SADD", "RV_VAG", "RV_NOP"]
                .iter()
                .any(|it| name.starts_with(it)) => {}
            name => {
                let lacks = if instruction.word.is_none() {
                    ", whose registers this format omits,"
                } else {
                    ""
                };
                let step = step(instruction).ok_or_else(|| Unsupported {
                    what: format!("the vendor's instruction `{name}`{lacks}"),
                    site: Some(site_of(instruction.pc)),
                })?;
                let goes_back =
                    last_pc.replace(instruction.pc).is_some_and(|last| instruction.pc <= last);
                path.push(step, goes_back);
            }
        }
    }
    Ok(paths)
}

/// The operation that takes the same time, and whether its last operand is a scalar.
fn operation(mnemonic: &str) -> Option<(SimdOp, bool)> {
    let name = mnemonic.strip_prefix("RV_")?.to_ascii_lowercase();
    let (stem, variant) = name.split_once('_').unwrap_or((&name, ""));
    let ours = match stem {
        "vld" | "vldi" | "vlds" => "vld",
        "vst" | "vsti" | "vsts" => "vst",
        "pld" | "pldi" | "plds" => "pld",
        "pst" | "psti" | "psts" => "pst",
        "vgather2" => "vld.gather",
        "pset" => "pset.all",
        "plt" => "pfirst",
        "vcmp" => "vcmp.eq",
        "vcmps" => return Some(("vcmp.eq".parse().ok()?, true)),
        "vcvt" if variant == "f2f" => "vcvt.f16.nearest_even.p0",
        "vcvt" => "vcvt.i32.nearest_even.p0",
        "vmula" | "vmadd" | "vaxpy" => "vfma",
        "smem" | "mem" => "mem_bar.all",
        _ => stem,
    };
    let with_scalar = || Some((ours.strip_suffix('s')?.parse().ok()?, true));
    ours.parse().ok().map(|op| (op, false)).or_else(with_scalar)
}

/// A result, or what is stored, is in bits 25 to 29; operands are from bits 20 and 13; a mask from 10.
fn step(instruction: &Instruction) -> Option<SimdStep> {
    let ((op, has_scalar), word) =
        (operation(&instruction.mnemonic)?, u64::from(instruction.word?));
    let field = |low| bits(word, low, low + 4) as u32;
    let (signature, mask) = (op.signature(), Register::Mask(bits(word, 10, 12) as u32));
    let result = |class: &Class| match class {
        Class::Mask => Register::Mask(field(25)),
        _ => Register::Vector(field(25)),
    };
    let fields: &[u32] = if matches!(op, SimdOp::Store(_)) { &[25] } else { &[20, 13, 25] };
    let count = signature.args.len().saturating_sub(has_scalar.into());
    let operands = signature.args[..count]
        .iter()
        .filter(|class| !matches!(class, ArgClass::Pointer | ArgClass::Count));
    let reads = operands.zip(fields).map(|(class, &low)| match class {
        ArgClass::Mask => Register::Mask(field(low)),
        _ => Register::Vector(field(low)),
    });
    let masked = !matches!(op, SimdOp::Load(_) | SimdOp::Pattern(_) | SimdOp::Barrier(_));
    Some(SimdStep {
        op,
        dtype: element_type(instruction).unwrap_or(DType::F32),
        writes: signature.results.iter().take(1).map(result).collect(),
        reads: reads.chain(masked.then_some(mask)).collect(),
        masked,
        from_scalar: has_scalar && count == 0,
        stride: 0,
    })
}
