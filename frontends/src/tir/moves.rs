//! Copies into and out of UB and L1, and the mode registers that instructions capture.

use tiletime_isa::instr::{BLOCK_BYTES, BurstCopy, Fill, Hf32Mode, Nd2Nz, Pad, Reduce};
use tiletime_isa::{BinaryOp, Builder, Class, CompareOp, DType, Expr, VarId};

use super::Result;
use super::args::decode;
use super::handoff::{self, Call, ExprKind, Stmt};
use super::kernel::Lowerer;
use super::memory::affine;

const BLOCK: i64 = BLOCK_BYTES as i64;

/// A mode register. One that the kernel never sets needs no variable, and stays at zero.
#[derive(Clone, Copy, Debug)]
pub(super) struct Mode(Option<VarId>);

impl Mode {
    pub fn value(self) -> Expr {
        self.0.map_or(0.into(), |var| Expr::read(DType::I64, var))
    }

    fn set(self, out: &mut Builder, value: impl Into<Expr>) {
        if let Some(var) = self.0 {
            out.assign(var, value);
        }
    }
}

/// A core's mode registers.
#[derive(Clone, Copy, Debug)]
pub(super) struct Modes {
    /// A [`Reduce`].
    pub atomic: Mode,
    /// The [`DType`] of atomic stores.
    atomic_type: Mode,
    /// The bits of the padding element.
    pad_value: Mode,
    /// An [`Hf32Mode`].
    pub hf32: Mode,
}

impl Modes {
    pub fn declare(out: &mut Builder, body: &[Stmt]) -> Modes {
        let mut mode = |name, setter| {
            let is_set = Stmt::any_calls(body, &[setter]);
            Mode(is_set.then(|| out.variable(name, Class::Scalar(DType::I64), None)))
        };
        Modes {
            atomic: mode("atomic_mode", "tl.ascend_set_atomic"),
            atomic_type: mode("atomic_type", "tl.ascend_set_atomic"),
            pad_value: mode("pad_value", "tl.ascend_set_copy_pad_value"),
            hf32: mode("hf32_mode", "tl.ascend_set_hf32_mode"),
        }
    }
}

/// The unsigned type as wide as an element that the DMA engines can repeat.
fn word(bits: i64) -> Option<DType> {
    [DType::U8, DType::U16, DType::U32].into_iter().find(|word| i64::from(word.bits()) == bits)
}

impl<'k> Lowerer<'k> {
    pub fn set_mode(&mut self, name: &str, call: &'k Call) -> Result<()> {
        let modes = self.modes;
        match name {
            "set_atomic" => {
                let [op, zero] = self.args(call)?;
                let op = match self.text(op)? {
                    "add" => Reduce::Add,
                    "max" => Reduce::Max,
                    "min" => Reduce::Min,
                    op => return Err(self.malformed(format!("the atomic mode `{op}`"))),
                };
                let dtype = self.dtype(zero.ty)?;
                modes.atomic.set(&mut self.out, op);
                modes.atomic_type.set(&mut self.out, dtype);
            }
            "set_copy_pad_value" => {
                let value = self.scalar(&self.args::<1>(call)?[0])?;
                let raw = self.word(value.dtype.bits().into())?;
                modes.pad_value.set(&mut self.out, value.bitcast(raw));
            }
            "set_hf32_mode" => {
                let [code] = self.wide(self.args(call)?.each_ref())?;
                let known = [(0, Hf32Mode::Off), (1, Hf32Mode::TiesAway)];
                modes.hf32.set(&mut self.out, decode(&code, &known, Hf32Mode::TiesToEven));
            }
            _ => modes.atomic.set(&mut self.out, Reduce::None),
        }
        Ok(())
    }

    fn word(&self, bits: i64) -> Result<DType> {
        word(bits).ok_or_else(|| self.malformed(format!("a padding element of {bits} bits")))
    }

    /// Whether an L2 hint is one of the four that allocate no line.
    pub fn bypasses_l2(&self, hint: &handoff::Expr) -> Result<bool> {
        Ok((4..8).contains(&self.literal(hint)?))
    }

    pub fn copy_into_ub(&mut self, call: &'k Call) -> Result<()> {
        let [dst, src, _, rows, bytes, left, right, use_value, l2, src_stride, dst_stride] =
            self.args(call)?;
        // The C call is typed only when it pads on the right.
        let typed = matches!(right.kind, ExprKind::Int(count) if count != 0);
        let dtype = if typed { self.word(self.pointee(dst)?.bits().into())? } else { DType::U8 };
        let [dst, src, rows, bytes, left, right, src_stride, dst_stride] =
            self.wide([dst, src, rows, bytes, left, right, src_stride, dst_stride])?;
        let whole_blocks = bytes.as_int().is_some_and(|bytes| bytes % BLOCK == 0);
        let pad = if typed || left.as_int() != Some(0) || self.literal(use_value)? != 0 {
            Pad::Value.into()
        } else if whole_blocks {
            Pad::None.into()
        } else if rows.as_int() == Some(1) {
            Pad::First.into()
        } else {
            // Rows that follow each other without a gap select the compact mode.
            let compact = dst_stride.clone().compare(CompareOp::Eq, &bytes);
            let several = rows.clone().compare(CompareOp::Gt, 1);
            compact.binary(BinaryOp::And, several).select(Pad::None, Pad::First)
        };
        let size = dtype.bytes_for(1) as i64;
        let copy = BurstCopy::issue().dst(dst).src(src).bytes(bytes).rows(rows);
        let copy =
            copy.dst_stride(dst_stride).src_stride(src_stride).bypass_l2(self.bypasses_l2(l2)?);
        let copy = copy.dtype(dtype).pad(pad).pad_value(self.modes.pad_value.value());
        self.out.issue(copy.pad_left(affine(left, size, 0)).pad_right(affine(right, size, 0)));
        Ok(())
    }

    pub fn copy_out_of_ub(&mut self, call: &'k Call) -> Result<()> {
        let [dst, src, _, rows, bytes, l2, dst_stride, src_stride] = self.args(call)?;
        let [dst, src, rows, bytes, dst_stride, src_stride] =
            self.wide([dst, src, rows, bytes, dst_stride, src_stride])?;
        let atomic = self.modes.atomic.value();
        let dtype =
            decode(&atomic, &[(Reduce::None as i64, DType::U8)], self.modes.atomic_type.value());
        let copy = BurstCopy::issue().dst(dst).src(src).bytes(bytes).rows(rows);
        let copy =
            copy.dst_stride(dst_stride).src_stride(src_stride).bypass_l2(self.bypasses_l2(l2)?);
        self.out.issue(copy.dtype(dtype).atomic(atomic));
        Ok(())
    }

    pub fn copy_into_l1(&mut self, call: &'k Call) -> Result<()> {
        let (args, batch) = self.leading_args(call)?;
        let [
            dst,
            src,
            _,
            src_stride,
            l2,
            rows,
            cols,
            src_batch,
            small_c0,
            transpose,
            pitch,
            stored,
        ] = args;
        self.require_zero(small_c0, "the small-C0 mode of a copy into L1")?;
        let dtype =
            if self.text(stored)?.is_empty() { self.pointee(dst)? } else { self.c_type(stored)? };
        let dtype = if dtype.bits() < 8 { DType::U8 } else { dtype };
        let [dst, src, src_stride, rows, cols, pitch] =
            self.wide([dst, src, src_stride, rows, cols, pitch])?;
        let load = Nd2Nz::issue().dst(dst).src(src).dtype(dtype).rows(rows).cols(cols);
        let load =
            load.src_stride(src_stride).pitch(pitch).transpose(self.literal(transpose)? != 0);
        let mut load = load.bypass_l2(self.bypasses_l2(l2)?);
        if let [count, dst_batch] = batch {
            let [count, dst_batch, src_batch] = self.wide([count, dst_batch, src_batch])?;
            load = load.matrices(count).src_matrix_stride(src_batch);
            load = load.dst_matrix_stride(affine(dst_batch, BLOCK, 0));
        }
        self.out.issue(load);
        Ok(())
    }

    pub fn copy_ub_to_l1(&mut self, call: &'k Call) -> Result<()> {
        let [dst, src, _, rows, blocks, src_gap, dst_gap] = self.args(call)?;
        let [dst, src, rows, blocks, src_gap, dst_gap] =
            self.wide([dst, src, rows, blocks, src_gap, dst_gap])?;
        let copy = BurstCopy::issue().dst(dst).src(src).rows(rows).bytes(&blocks * BLOCK);
        self.out.issue(
            copy.src_stride((&blocks + src_gap) * BLOCK).dst_stride((blocks + dst_gap) * BLOCK),
        );
        Ok(())
    }

    /// Copies a tile that is already in the NZ layout, one 32-byte wide panel to a burst.
    pub fn copy_panels_to_l1(&mut self, call: &'k Call) -> Result<()> {
        let [dst, src, rows, cols, src_pitch, dst_pitch, dtype] = self.args(call)?;
        let panels = self.c_type(dtype)?.bytes_for(self.size(cols)? as u64) / BLOCK_BYTES;
        let [dst, src] = self.wide([dst, src])?;
        let copy =
            BurstCopy::issue().dst(dst).src(src).rows(panels).bytes(self.size(rows)? * BLOCK);
        let copy = copy
            .src_stride(self.size(src_pitch)? * BLOCK)
            .dst_stride(self.size(dst_pitch)? * BLOCK);
        self.out.issue(copy);
        Ok(())
    }

    pub fn fill_l1(&mut self, call: &'k Call) -> Result<()> {
        let [dst, skip, value, rows, blocks, gap, bits] = self.args(call)?;
        let dtype = self.word(self.literal(bits)?)?;
        let [dst, skip, value, rows, blocks, gap] =
            self.wide([dst, skip, value, rows, blocks, gap])?;
        let fill = Fill::issue().dst(dst + skip).dtype(dtype).value(value.cast(dtype)).rows(rows);
        self.out.issue(fill.bytes(&blocks * BLOCK).stride((blocks + gap) * BLOCK));
        Ok(())
    }
}
