//! The template of TileLang's `nd2nz_copy.h`: row-major to NZ inside UB, with an optional cast.

use tiletime_isa::instr::BLOCK_BYTES;
use tiletime_isa::num::Overflow;
use tiletime_isa::simd::{Arrange, Conversion, Load, MaskOp, REGISTER_BYTES, SimdOp, Store};
use tiletime_isa::{BinaryOp, Builder, DType, Expr, Place, Rounding, VectorKind};

use crate::tir::Result;
use crate::tir::handoff::Call;
use crate::tir::kernel::{Lowerer, Unit};

/// One call of the template.
struct Scatter {
    src: Expr,
    dst: Expr,
    rows: i64,
    cols: i64,
    /// The blocks from one panel of the destination to the next.
    pitch: i64,
    from: DType,
    to: DType,
}

fn bytes(dtype: DType) -> i64 {
    dtype.bytes_for(1) as i64
}

impl<'k> Lowerer<'k> {
    /// Lowers the template, inside a SIMD function or as one of its own.
    pub fn scatter_to_nz(&mut self, call: &'k Call) -> Result<()> {
        let [src, dst, rows, cols, pitch, from, to] = self.args(call)?;
        let [src, dst] = self.wide([src, dst])?;
        let (rows, cols, pitch) = (self.size(rows)?, self.size(cols)?, self.size(pitch)?);
        let (from, to) = (self.c_type(from)?, self.c_type(to)?);
        if rows == 0 || cols == 0 {
            return Ok(());
        }
        let whole_columns = match (from, to) {
            (DType::F32, DType::Bf16) | (DType::Bf16, DType::F32) => Some(REGISTER_BYTES),
            _ if from == to && bytes(from) > 1 => Some(BLOCK_BYTES),
            _ => None,
        };
        if whole_columns.is_none_or(|unit| cols * bytes(from) % unit as i64 != 0) {
            let what = format!("an ND to NZ scatter of {cols} columns from {from} to {to}");
            return Err(self.unsupported(format!("{what}, which TileLang's template rejects,")));
        }
        let scatter = Scatter { src, dst, rows, cols, pitch, from, to };
        let emit = |this: &mut Self| {
            scatter.emit(&mut this.out);
            Ok(())
        };
        if self.unit == Unit::Simd {
            emit(self)
        } else {
            self.vector_function(VectorKind::Simd, emit)
        }
    }
}

impl Scatter {
    /// Each pass takes one register's columns of every row.
    fn emit(&self, out: &mut Builder) {
        let lanes = REGISTER_BYTES as i64 / bytes(self.from);
        let stored_lanes = lanes.min(REGISTER_BYTES as i64 / bytes(self.to));
        out.repeat("pass", (self.cols + lanes - 1) / lanes, |out, pass| {
            let column = pass * lanes;
            let count = (Expr::from(self.cols) - &column).binary(BinaryOp::Min, stored_lanes);
            let mask = out.simd(SimdOp::Mask(MaskOp::First), self.to, [count.into()], None);
            out.repeat("row", self.rows, |out, row| {
                let src = &self.src + (&row * self.cols + &column) * bytes(self.from);
                let loaded = out.simd(SimdOp::Load(Load::Whole), self.from, [src.into()], None);
                for (at, register) in (0..).zip(self.cast(out, loaded)) {
                    let panels = (&column + at * stored_lanes) * (bytes(self.to) * self.pitch);
                    let dst = &self.dst + panels + &row * BLOCK_BYTES as i64;
                    let args = [dst.into(), register.into(), Expr::from(self.pitch).into()];
                    out.simd(SimdOp::Store(Store::Strided), self.to, args, mask.first());
                }
            });
        });
    }

    /// The lanes of one register as the destination's type, adjacent and in order.
    fn cast(&self, out: &mut Builder, loaded: Vec<Place>) -> Vec<Place> {
        let mut part = |part| {
            let (rounding, overflow) = (Rounding::NearestEven, Overflow::Ieee);
            let op = SimdOp::Convert(Conversion { to: self.to, rounding, overflow, part });
            out.simd(op, self.from, [(&loaded[0]).into()], None).swap_remove(0).into()
        };
        let (op, args) = match bytes(self.from).cmp(&bytes(self.to)) {
            std::cmp::Ordering::Equal => return loaded,
            std::cmp::Ordering::Greater => (Arrange::PackLow, vec![part(0)]),
            std::cmp::Ordering::Less => (Arrange::Interleave, vec![part(0), part(1)]),
        };
        out.simd(SimdOp::Arrange(op), DType::U32, args, None)
    }
}
