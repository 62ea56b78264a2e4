//! TileLang's names for operations and their options.

use tiletime_isa::num::Overflow;
use tiletime_isa::simd::{
    Arrange, Barrier, Conversion, LaneBinary, LanePattern, Load, MaskOp, SimdOp, Store,
};
use tiletime_isa::{CompareOp, DType, Named, Rounding};

/// The operation of a call without its prefix, given its first string argument or "".
pub(super) fn operation(name: &str, option: &str) -> Option<SimdOp> {
    let arrange = |op| Some(SimdOp::Arrange(op));
    let half = |low, high| match option {
        "LOWER" => Some(low),
        "HIGHER" => Some(high),
        _ => None,
    };
    let (vector, mask) = (SimdOp::Arrange, SimdOp::Mask);
    match (name, option) {
        ("vld" | "vld2" | "pld", _) => load(name, option).map(SimdOp::Load),
        ("vsts" | "pst", _) => store(name, option).map(SimdOp::Store),
        ("vst2", _) => Some(SimdOp::Store(Store::Interleave)),
        ("vscatter", _) => Some(SimdOp::Store(Store::Scatter)),
        ("vgather2", _) => Some(SimdOp::Load(Load::Gather)),
        ("vgatherb", _) => Some(SimdOp::Load(Load::GatherBlocks)),
        ("mem_bar", _) => barrier(option).map(SimdOp::Barrier),
        ("pset" | "pge", _) => pattern(option).map(SimdOp::Pattern),
        ("update_mask", _) => Some(SimdOp::Mask(MaskOp::First)),
        ("vcmp" | "vcmps", _) => CompareOp::from_name(option).map(SimdOp::Compare),
        ("vmula" | "vmadd" | "vaxpy", _) => Some(SimdOp::Fma),
        ("vlrelu", _) => Some(SimdOp::Binary(LaneBinary::Prelu)),
        ("vadds" | "vmuls" | "vmaxs" | "vmins" | "vshls" | "vshrs", _) => {
            name.strip_suffix('s')?.parse().ok()
        }
        ("vdupv", "POS_LOWEST") => arrange(Arrange::Dup),
        ("vdupv", "POS_HIGHEST") => arrange(Arrange::DupLast),
        ("vci", "INC_ORDER") => arrange(Arrange::Ramp),
        ("vci", "DEC_ORDER") => arrange(Arrange::RampDown),
        ("vci", _) => None,
        ("vpack", _) => half(vector(Arrange::PackLow), vector(Arrange::PackHigh)),
        ("vunpack", _) => half(vector(Arrange::UnpackLow), vector(Arrange::UnpackHigh)),
        ("ppack", _) => half(mask(MaskOp::PackLow), mask(MaskOp::PackHigh)),
        ("punpack", _) => half(mask(MaskOp::UnpackLow), mask(MaskOp::UnpackHigh)),
        // The rest have the hardware's names, as ours do.
        _ => name.parse().ok(),
    }
}

/// A distribution without its width, which the code generator takes from the element type.
fn family(distribution: &str) -> &str {
    distribution.split_once("_B").map_or(distribution, |(family, _)| family)
}

fn load(name: &str, distribution: &str) -> Option<Load> {
    Some(match (name, family(distribution)) {
        ("vld", "NORM") => Load::Whole,
        ("vld", "BRC") => Load::Broadcast,
        ("vld", "BLK") => Load::BroadcastBlock,
        ("vld", "E2B") => Load::ElementToBlock,
        ("vld", "US") => Load::Upsample,
        ("vld", "DS") => Load::Downsample,
        ("vld", "UNPK") => Load::Unpack,
        ("vld", "UNPK4") => Load::Unpack4,
        ("vld2", "DINTLV") => Load::Deinterleave,
        ("pld", "NORM") => Load::Mask,
        ("pld", "US") => Load::MaskUpsample,
        ("pld", "DS") => Load::MaskDownsample,
        _ => return None,
    })
}

fn store(name: &str, distribution: &str) -> Option<Store> {
    Some(match (name, family(distribution)) {
        ("vsts", "NORM") => Store::Whole,
        ("vsts", "ONEPT") => Store::First,
        ("vsts", "PK") => Store::Pack,
        ("vsts", "PK4") => Store::Pack4,
        ("pst", "NORM") => Store::Mask,
        ("pst", "PK") => Store::MaskPack,
        _ => return None,
    })
}

/// Scalar accesses inside a function use the same ports as vector ones.
fn barrier(order: &str) -> Option<Barrier> {
    Some(match order {
        "VV_ALL" | "VS_ALL" | "SV_ALL" | "SS_ALL" => Barrier::All,
        "VST_VLD" | "VST_LD" | "ST_VLD" | "ST_LD" => Barrier::StoreLoad,
        "VLD_VST" | "VLD_ST" | "LD_VST" | "LD_ST" => Barrier::LoadStore,
        "VST_VST" | "VST_ST" | "ST_VST" | "ST_ST" => Barrier::StoreStore,
        _ => return None,
    })
}

fn pattern(name: &str) -> Option<LanePattern> {
    match name {
        "" => Some(LanePattern::All),
        "PAT_ALLF" => Some(LanePattern::None),
        _ => LanePattern::from_name(&name.strip_prefix("PAT_")?.to_ascii_lowercase()),
    }
}

/// The controls of a `vcvt`, which come in any order, or the first that is not modelled.
pub(super) fn conversion<'a>(to: DType, options: &[&'a str]) -> Result<Conversion, &'a str> {
    let (mut rounding, mut overflow, mut part) = (Rounding::NearestEven, Overflow::Ieee, 0);
    for &option in options {
        match option {
            "ROUND_R" => rounding = Rounding::NearestEven,
            "ROUND_A" => rounding = Rounding::NearestAway,
            "ROUND_F" => rounding = Rounding::Floor,
            "ROUND_C" => rounding = Rounding::Ceil,
            "ROUND_Z" => rounding = Rounding::TowardZero,
            "ROUND_O" => rounding = Rounding::Odd,
            "RS_ENABLE" => overflow = Overflow::Saturate,
            "PART_EVEN" | "PART_P0" => part = 0,
            "PART_ODD" | "PART_P1" => part = 1,
            "PART_P2" => part = 2,
            "PART_P3" => part = 3,
            "RS_DISABLE" | "MODE_ZEROING" | "MODE_MERGING" => {}
            _ => return Err(option),
        }
    }
    Ok(Conversion { to, rounding, overflow, part })
}
