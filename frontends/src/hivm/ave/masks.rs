//! Operations that make masks.

use tiletime_isa::simd::{LanePattern, MaskOp, REGISTER_BYTES, SimdOp};
use tiletime_isa::{BinaryOp, DType, Expr, Named, Place};

use crate::hivm::Result;
use crate::hivm::lowerer::Lowerer;
use crate::hivm::value::Value;
use crate::mlir::{Op, Type, ValueId};

/// The unsigned lanes of this many bits.
pub(super) fn lanes_of(bits: i64) -> Option<DType> {
    [DType::U8, DType::U16, DType::U32, DType::U64]
        .into_iter()
        .find(|lanes| i64::from(lanes.bits()) == bits)
}

/// The lanes of the masks that go with `lanes`. A 64-bit vector takes two registers and one mask.
pub(super) fn mask_width(lanes: DType) -> DType {
    if lanes.bits() == 64 { DType::U32 } else { lanes }
}

pub(super) fn lane_count(lanes: DType) -> i64 {
    (REGISTER_BYTES * 8) as i64 / i64::from(lanes.bits())
}

/// How many of the lowest lanes a pattern enables, if it enables no others.
fn leading(pattern: LanePattern, lanes: DType) -> Option<i64> {
    match pattern {
        LanePattern::All => Some(lane_count(lanes)),
        LanePattern::Half => Some(lane_count(lanes) / 2),
        LanePattern::Quarter => Some(lane_count(lanes) / 4),
        LanePattern::None => Some(0),
        _ => pattern.to_string().strip_prefix("vl")?.parse().ok(),
    }
}

impl Lowerer<'_> {
    /// The lanes that the current op's mask `id` has a bit for.
    pub(super) fn mask_lanes(&self, id: ValueId) -> Result<DType> {
        let stated =
            self.op.case("functionType").and_then(|kind| kind.strip_prefix("pb")?.parse().ok());
        let implied = match self.ty(id) {
            &Type::Vector(lanes @ 1.., _) => Some((REGISTER_BYTES * 8) as i64 / lanes),
            _ => None,
        };
        let bits = [stated, self.op.int("element_alignment_bit_width"), implied];
        let lanes = bits.into_iter().flatten().find_map(lanes_of).map(mask_width);
        lanes.ok_or_else(|| self.malformed("does not say how wide its lanes are"))
    }

    pub(super) fn make_mask(&mut self, name: &str) -> Result<()> {
        let first = self.op.results.first().ok_or_else(|| self.malformed("has no result"))?;
        let lanes = self.mask_lanes(*first)?;
        let count = match (name, &self.indices(&self.op.operands)?[..]) {
            ("pge", []) => {
                let name =
                    self.required("pattern", Op::case)?.to_lowercase().replace("allf", "none");
                let pattern = LanePattern::from_name(&name)
                    .ok_or_else(|| self.malformed("has no known pattern"))?;
                let mask = self.fixed_mask(pattern, lanes);
                return self.give(Value::Register(mask));
            }
            ("plt", [count]) => count.clone(),
            ("pltm", [done, total]) => total - done / lane_count(lanes) * lane_count(lanes),
            _ => return Err(self.malformed("has the wrong number of operands")),
        };
        let count = self.keep(count.binary(BinaryOp::Max, 0));
        let mut results = vec![Value::Register(self.first_lanes(lanes, &count)?)];
        if name == "plt" {
            results.push(Value::Scalar(
                self.keep((count - lane_count(lanes)).binary(BinaryOp::Max, 0)),
            ));
        }
        self.define(&self.op.results, results)
    }

    pub(super) fn fixed_mask(&mut self, pattern: LanePattern, lanes: DType) -> Place {
        let function = self.function.get_or_insert_default();
        if let Some((.., mask)) =
            function.patterns.iter().find(|made| (made.0, made.1) == (pattern, lanes))
        {
            return mask.clone();
        }
        let outer = self.out.open();
        let mask = self.out.simd(SimdOp::Pattern(pattern), lanes, [], None).swap_remove(0);
        function.prologue.extend(self.out.close(outer));
        function.patterns.push((pattern, lanes, mask.clone()));
        function.counts.extend(leading(pattern, lanes).map(|count| (mask.var, count.into())));
        mask
    }

    pub(super) fn first_lanes(&mut self, lanes: DType, count: &Expr) -> Result<Place> {
        let mask = self
            .emit(SimdOp::Mask(MaskOp::First), lanes, vec![count.clone().into()], None)?
            .swap_remove(0);
        let enabled = count.clone().binary(BinaryOp::Min, lane_count(lanes));
        self.function.get_or_insert_default().counts.insert(mask.var, enabled);
        Ok(mask)
    }

    pub(super) fn mask_op(&mut self, name: &str) -> Result<()> {
        let op = match name {
            "cast" => return self.resize_mask(),
            "not" => MaskOp::Not,
            "and" => MaskOp::And,
            "or" => MaskOp::Or,
            "xor" => MaskOp::Xor,
            _ => return Err(self.unknown()),
        };
        self.masked_op(SimdOp::Mask(op), DType::U8)
    }

    fn resize_mask(&mut self) -> Result<()> {
        let (pack, unpack) = (MaskOp::PackLow, MaskOp::UnpackLow);
        let modes = [
            ("PK_B16", (pack, 1)),
            ("PK_B32", (pack, 1)),
            ("PK4_B32", (pack, 2)),
            ("UNPK_B8", (unpack, 1)),
            ("UNPK_B16", (unpack, 1)),
            ("UNPK4_B8", (unpack, 2)),
        ];
        let (op, times) = self.choice("preg_cast_mode", &modes, None)?;
        let mask = self.register(self.operands::<1>()?[0])?;
        let mask = self.repeat_on_mask(op, times, mask)?;
        self.give(Value::Register(mask))
    }

    pub(super) fn repeat_on_mask(&mut self, op: MaskOp, times: u32, mask: Place) -> Result<Place> {
        (0..times).try_fold(mask, |mask, _| {
            Ok(self.emit(SimdOp::Mask(op), DType::U8, vec![mask.into()], None)?.swap_remove(0))
        })
    }
}
