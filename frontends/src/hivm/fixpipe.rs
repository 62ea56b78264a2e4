//! `fixpipe`: a result's way out of L0C.

use tiletime_isa::instr::{Fixpipe, FixpipeLayout, FixpipeTarget};
use tiletime_isa::{BinaryOp, DType, Expr};

use super::Result;
use super::lowerer::Lowerer;
use super::value::bytes_of;
use crate::mlir::ValueId;

/// The bits of an fp32 that a scale word holds.
const SCALE_BITS: i64 = 0xFFFF_E000;
/// The bit of a scale word that makes an 8-bit result signed.
const SIGNED_BYTES: i64 = 1 << 46;
/// The columns of a strip of L0C, and the bytes of each.
const STRIP_COLS: i64 = 16;
const SUM_BYTES: i64 = 4;

impl Lowerer<'_> {
    pub fn fixpipe(&mut self) -> Result<()> {
        use {FixpipeLayout::*, FixpipeTarget::*};
        let [src, dst, conditions, scale] = self.segments()?;
        let ([src], [dst_id]) = (self.exactly(src)?, self.exactly(dst)?);
        let (src_view, dst) = (self.view(src)?, self.view(dst_id)?);
        self.uses.note_move(&src_view, &dst);
        self.move_to_store_of(dst_id, &dst);
        let (src, dst) = (self.fractals(src)?, dst.tile);
        let strips = if self.op.has("channel_split") { NzSplit } else { Nz };
        let unstated = if self.op.has("enable_nz2nd") { Nd } else { strips };
        let layouts = [("nz2nd", Nd), ("nz2dn", Dn), ("normal", strips)];
        let layout = self.choice("dma_mode", &layouts, Some(unstated))?;
        let cores = [("sub_block_0", First), ("sub_block_1", Second)];
        let whole = self.choice("sub_block_idx", &cores, Some(First))?;
        let splits = [("NO_DUAL", whole), ("ROW_SPLIT", SplitRows), ("COLUMN_SPLIT", SplitCols)];
        let target = self.choice("dual_dst_mode", &splits, Some(whole))?;
        let relu =
            self.choice("pre_relu", &[("NO_RELU", false), ("NORMAL_RELU", true)], Some(false))?;
        // These are the rows and columns that each destination receives.
        let (m, n) = match (layout, &dst.sizes[..]) {
            (Nd, [m, n]) | (Dn, [n, m]) => (m.clone(), n.clone()),
            (Nz | NzSplit, [panels, down, rows, cols]) => (down * rows, panels * cols),
            _ => {
                return Err(self
                    .unsupported(format!("a `fixpipe` to {layout} of rank {}", dst.sizes.len())));
            }
        };
        let drain = Fixpipe::issue().dst(&dst.pointer).dst_stride(bytes_of(&dst, &dst.strides[0]));
        let drain = drain.src(&src.tile.pointer).src_pitch(&src.pitch).layout(layout).relu(relu);
        let drain = drain.src_type(src.tile.dtype).dst_type(dst.dtype).m(&m).n(&n);
        let drain = drain.scale(self.scale_word(scale, dst.dtype)?).atomic(self.core.atomic);
        let drain = drain.unit_flag(self.fixpipes_unit_flag(conditions)?);
        let is_plain = !relu && layout != Dn && dst.dtype == src.tile.dtype && scale.is_empty();
        match target {
            First | Second => self.issue(drain.target(target)),
            SplitRows if is_plain => self.issue(drain.target(target).m(m * 2)),
            SplitCols if is_plain => self.issue(drain.target(target).n(n * 2)),
            // The hardware splits only what it does not convert.
            _ => {
                let skipped = if target == SplitRows { m * STRIP_COLS } else { n * &src.pitch };
                self.issue(drain.clone().target(First));
                self.issue(drain.target(Second).src(&src.tile.pointer + skipped * SUM_BYTES));
            }
        }
        Ok(())
    }

    fn scale_word(&self, scale: &[ValueId], dtype: DType) -> Result<Expr> {
        let modes = [
            ("NO_QUANT", false),
            ("F322F16", false),
            ("F322BF16", false),
            ("S322I8", true),
            ("QF322F32_PRE", true),
        ];
        if !self.choice("pre_quant", &modes, Some(false))? {
            return Ok(0.into());
        }
        let scale = scale.first().map_or(Ok(1f32.into()), |&scale| self.scalar(scale))?;
        let bits = scale.cast(DType::F32).bitcast(DType::U32).cast(DType::I64);
        Ok(bits.binary(BinaryOp::And, SCALE_BITS)
            + if dtype == DType::I8 { SIGNED_BYTES } else { 0 })
    }
}
