//! What each operation takes and gives.

use super::modes::*;
use super::{Conversion, SimdOp};
use crate::{Class, DType, Named};

/// What one of an operation's arguments must be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArgClass {
    /// A vector register.
    Vector,
    /// A mask register.
    Mask,
    /// A scalar of the lane type.
    Lane,
    /// A vector register, or a scalar of the lane type that stands for one.
    VectorOrLane,
    /// An `i64` pointer into UB.
    Pointer,
    /// An `i64` number.
    Count,
}

impl ArgClass {
    /// The type of a scalar that stands here when the lanes have type `lanes`, if one may.
    pub fn scalar_type(self, lanes: DType) -> Option<DType> {
        match self {
            ArgClass::Vector | ArgClass::Mask => None,
            ArgClass::Lane | ArgClass::VectorOrLane => Some(lanes),
            ArgClass::Pointer | ArgClass::Count => Some(DType::I64),
        }
    }
}

/// The operands and lane types of a [`SimdOp`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Signature {
    /// The registers written.
    pub results: &'static [Class],
    /// The arguments.
    pub args: &'static [ArgClass],
    /// Whether a statement may name a mask that enables lanes.
    pub masked: bool,
    /// Whether a statement may merge into its result.
    pub merges: bool,
    lanes: Types,
}

impl Signature {
    /// Whether the operation exists for source lanes of this type.
    pub fn takes(&self, dtype: DType) -> bool {
        self.lanes >> dtype.index() & 1 == 1
    }

    /// Every type that it [`takes`](Self::takes).
    pub fn lane_types(self) -> impl Iterator<Item = DType> {
        DType::ALL.iter().copied().filter(move |&dtype| self.takes(dtype))
    }

    const fn new(results: &'static [Class], args: &'static [ArgClass], lanes: Types) -> Self {
        Signature { results, args, masked: false, merges: false, lanes }
    }

    const fn with_mask(self) -> Self {
        Signature { masked: true, ..self }
    }

    /// An operation whose one result is zeroed or merged where the mask is clear.
    const fn lanewise(args: &'static [ArgClass], lanes: Types) -> Self {
        Signature { masked: true, merges: true, ..Self::new(VECTOR, args, lanes) }
    }
}

/// A set of types, a bit for each.
type Types = u32;

const fn types(mut list: &[DType]) -> Types {
    let mut set = 0;
    while let [dtype, rest @ ..] = list {
        set |= 1 << *dtype as u32;
        list = rest;
    }
    set
}

const B4: Types = types(&[DType::I4, DType::E2m1, DType::E1m2]);
const B8: Types =
    types(&[DType::I8, DType::U8, DType::E4m3, DType::E5m2, DType::Hif8, DType::E8m0]);
const B16: Types = types(&[DType::I16, DType::U16, DType::F16, DType::Bf16]);
const B32: Types = types(&[DType::I32, DType::U32, DType::F32]);
const B64: Types = types(&[DType::I64, DType::U64]);
const NARROW: Types = B8 | B16 | B32;
const ANY: Types = NARROW | B64;
const SIGNED: Types = types(&[DType::I8, DType::I16, DType::I32, DType::I64]);
const INTEGER: Types = SIGNED | types(&[DType::U8, DType::U16, DType::U32, DType::U64]);
const IEEE: Types = types(&[DType::F16, DType::F32]);
const FLOAT: Types = IEEE | types(&[DType::Bf16]);
const NUMBER: Types = INTEGER | FLOAT;

const VECTOR: &[Class] = &[Class::Vector];
const VECTORS: &[Class] = &[Class::Vector, Class::Vector];
const MASK: &[Class] = &[Class::Mask];

use ArgClass::{Count, Lane, Mask as M, Pointer, Vector as V, VectorOrLane as Either};

impl SimdOp {
    /// What the operation takes and gives.
    pub fn signature(self) -> Signature {
        match self {
            SimdOp::Load(op) => load(op),
            SimdOp::Store(op) => store(op),
            SimdOp::Barrier(_) => Signature::new(&[], &[], ANY),
            SimdOp::Unary(op) => Signature::lanewise(&[V], unary_types(op)),
            SimdOp::Binary(op) => Signature::lanewise(&[V, Either], binary_types(op)),
            SimdOp::Fma => Signature::lanewise(&[V, Either, V], NUMBER),
            SimdOp::Wide(op) => wide(op).with_mask(),
            SimdOp::Compare(_) => Signature::new(MASK, &[V, Either], NUMBER).with_mask(),
            SimdOp::Convert(conversion) => Signature::lanewise(&[V], source_types(conversion)),
            SimdOp::Round(_) => Signature::lanewise(&[V], FLOAT),
            SimdOp::Reduce(_) => Signature::lanewise(&[V], NUMBER & !B8),
            SimdOp::Histogram(_) => {
                Signature::new(VECTOR, &[V, V], types(&[DType::U8])).with_mask()
            }
            SimdOp::Arrange(op) => arrange(op),
            SimdOp::Pattern(_) => Signature::new(MASK, &[], ANY),
            SimdOp::Mask(op) => mask(op),
        }
    }
}

fn load(op: Load) -> Signature {
    let plain = |lanes| Signature::new(VECTOR, &[Pointer], lanes);
    match op {
        Load::Whole | Load::Unaligned => plain(ANY).with_mask(),
        Load::Broadcast | Load::BroadcastBlock => plain(ANY),
        Load::ElementToBlock | Load::Upsample | Load::Downsample => plain(NARROW),
        Load::Unpack => plain(NARROW).with_mask(),
        Load::Unpack4 => plain(B8).with_mask(),
        Load::Deinterleave => Signature::new(VECTORS, &[Pointer], NARROW),
        Load::Strided => Signature::new(VECTOR, &[Pointer, Count], ANY).with_mask(),
        Load::Gather => Signature::new(VECTOR, &[Pointer, V], NARROW).with_mask(),
        Load::GatherBlocks => Signature::new(VECTOR, &[Pointer, V], ANY).with_mask(),
        Load::MaskLanes => Signature::new(MASK, &[Pointer], NARROW),
        Load::Mask | Load::MaskUpsample | Load::MaskDownsample => {
            Signature::new(MASK, &[Pointer], ANY)
        }
    }
}

fn store(op: Store) -> Signature {
    let plain = |lanes| Signature::new(&[], &[Pointer, V], lanes);
    match op {
        Store::Whole | Store::Unaligned => plain(ANY).with_mask(),
        Store::First => plain(ANY),
        Store::Pack => plain(ANY & !B8).with_mask(),
        Store::Pack4 => plain(B32).with_mask(),
        Store::Interleave => Signature::new(&[], &[Pointer, V, V], NARROW),
        Store::Strided => Signature::new(&[], &[Pointer, V, Count], ANY).with_mask(),
        Store::Scatter => Signature::new(&[], &[Pointer, V, V], NARROW).with_mask(),
        Store::MaskLanes => Signature::new(&[], &[Pointer, M], NARROW),
        Store::Mask | Store::MaskPack => Signature::new(&[], &[Pointer, M], ANY),
    }
}

fn unary_types(op: LaneUnary) -> Types {
    match op {
        LaneUnary::Abs | LaneUnary::Neg | LaneUnary::Relu => SIGNED | FLOAT,
        LaneUnary::Not => ANY,
        LaneUnary::Exp | LaneUnary::Ln | LaneUnary::Sqrt => IEEE,
    }
}

fn binary_types(op: LaneBinary) -> Types {
    use LaneBinary::*;
    match op {
        Add | Sub | Mul | Max | Min | AbsDiff => NUMBER,
        Div => IEEE | INTEGER & !B8,
        And | Or | Xor => ANY,
        Shl | Shr => INTEGER,
        ExpDiff => types(&[DType::F32]),
        Prelu => IEEE,
    }
}

fn wide(op: Wide) -> Signature {
    const CARRY_AND_SUM: &[Class] = &[Class::Mask, Class::Vector];
    let lanes = INTEGER & B32;
    match op {
        Wide::Add | Wide::Sub => Signature::new(CARRY_AND_SUM, &[V, V], lanes),
        Wide::AddCarrying | Wide::SubCarrying => Signature::new(CARRY_AND_SUM, &[V, V, M], lanes),
        Wide::Mul => Signature::new(VECTORS, &[V, V], lanes),
    }
}

/// The types whose width gives the conversion's part a meaning.
fn source_types(Conversion { to, part, .. }: Conversion) -> Types {
    let known = |dtype: DType| types(&[dtype]) & (ANY | B4) != 0;
    let fits = |from: DType| {
        let (narrow, wide) = (from.bits().min(to.bits()), from.bits().max(to.bits()));
        let parts = wide / narrow;
        parts <= Conversion::MAX_PARTS.into()
            && u32::from(part) < parts
            && (narrow > 4 || wide == 16)
    };
    let sources = DType::ALL.iter().filter(|&&from| known(to) && known(from) && from != to);
    sources.filter(|&&from| fits(from)).fold(0, |set, &from| set | types(&[from]))
}

fn arrange(op: Arrange) -> Signature {
    use Arrange::*;
    match op {
        Move | DupLast => Signature::lanewise(&[V], ANY),
        Dup => Signature::lanewise(&[Either], ANY),
        Ramp | RampDown => Signature::new(VECTOR, &[Lane], INTEGER | IEEE),
        Select => Signature::new(VECTOR, &[V, V, M], ANY),
        Permute => Signature::new(VECTOR, &[V, V], NARROW),
        Interleave | Deinterleave => Signature::new(VECTORS, &[V, V], ANY),
        PackLow | PackHigh => Signature::new(VECTOR, &[V], ANY & !B8),
        UnpackLow | UnpackHigh => Signature::new(VECTOR, &[V], INTEGER & !B64),
        Squeeze => Signature::new(VECTOR, &[V], NARROW).with_mask(),
        PrefixCount => Signature::new(VECTOR, &[M], INTEGER & !B64),
    }
}

fn mask(op: MaskOp) -> Signature {
    use MaskOp::*;
    match op {
        First => Signature::new(MASK, &[Count], ANY),
        Move | Not => Signature::new(MASK, &[M], ANY).with_mask(),
        And | Or | Xor => Signature::new(MASK, &[M, M], ANY).with_mask(),
        Select => Signature::new(MASK, &[M, M, M], ANY),
        PackLow | PackHigh | UnpackLow | UnpackHigh => Signature::new(MASK, &[M], ANY),
        Interleave | Deinterleave => Signature::new(&[Class::Mask, Class::Mask], &[M, M], NARROW),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sources(name: &str) -> Vec<DType> {
        name.parse::<SimdOp>().unwrap().signature().lane_types().collect()
    }

    #[test]
    fn a_part_needs_a_width_ratio_that_has_it() {
        use DType::*;
        assert_eq!(sources("vcvt.f32.floor.p3"), [I8, U8, E4m3, E5m2, Hif8, E8m0]);
        assert_eq!(sources("vcvt.e2m1.floor.p0"), [I16, U16, F16, Bf16]);
        assert!(sources("vcvt.bf16.floor.p0").contains(&F16));
        assert!(!sources("vcvt.bf16.floor.p1").contains(&F16));
    }

    #[test]
    fn only_a_masked_operation_with_one_vector_result_merges() {
        for op in SimdOp::all() {
            let signature = op.signature();
            assert!(!signature.merges || signature.masked && signature.results == VECTOR, "{op}");
        }
    }
}
