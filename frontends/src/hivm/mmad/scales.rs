//! MX scales, for `tl.dot_scaled`: from global memory into L1, and from there beside each slice.

use tiletime_isa::instr::{BLOCK_BYTES, FRACTAL_ROWS, LoadScales, Nd2Nz, UnitFlag};
use tiletime_isa::{DType, Expr};

use super::{Operands, Side, Slice};
use crate::hivm::Result;
use crate::hivm::fold::div_ceil;
use crate::hivm::lowerer::Lowerer;
use crate::mlir::ValueId;

/// The values along K whose scales make one 32-byte unit, with those of 15 other rows.
pub(super) const SCALED_K: u64 = 64;

/// The scales of one operand in L1.
pub(super) struct Scales {
    pointer: Expr,
    /// Units between its groups of 16 rows.
    stride: Expr,
    /// The type of the values that they scale.
    pub format: DType,
    /// The flag that says they have arrived, and the one that frees them; -1 for none.
    pub flags: [Expr; 2],
}

impl Lowerer<'_> {
    /// `load_scale` moves two scales at a time, as one element of 16 bits.
    pub fn load_scale(&mut self) -> Result<()> {
        let ([src, dst], _) = self.leading()?;
        let (src, dst) = (self.view(src)?, self.view(dst)?);
        self.uses.note_move(&src, &dst);
        let (src, dst) = (src.tile, dst.tile);
        let ([rows, groups], [step, _], [panel, unit, _, _]) =
            (&src.sizes[..], &src.strides[..], &dst.strides[..])
        else {
            return Err(self.unsupported("a `load_scale` that is not from a matrix to fractals"));
        };
        let load = Nd2Nz::issue().dst(&dst.pointer).src(&src.pointer).dtype(DType::U16);
        let load = load.transpose(true).rows(groups / 2).cols(rows);
        self.issue(load.src_stride(step).pitch(panel / unit));
        Ok(())
    }

    pub fn scaled_mmad(&mut self) -> Result<()> {
        let [.., half, c, flags, bias] = self.segments::<12>()?;
        let (([a, b, a_scales, b_scales, clear, m, k, n], _), [c]) =
            (self.leading()?, self.exactly(c)?);
        let [a_in, a_scales_in, b_in, b_scales_in, a_free, a_scales_free, b_free, b_scales_free] =
            self.sync_arguments(flags)?;
        let scales = [
            Some(self.scales(a_scales, a, "lhsFormat", [a_scales_in, a_scales_free])?),
            Some(self.scales(b_scales, b, "rhsFormat", [b_scales_in, b_scales_free])?),
        ];
        let operands = Operands {
            given: [a, b, c, clear, m, k, n],
            halves: self.way_of_halving(half, true)?,
            is_current: true,
            flags: [a_in, b_in, a_free, b_free, (-1).into(), (-1).into(), (-1).into()],
            unit_flag: UnitFlag::Off.into(),
            bias: bias.first().copied(),
            scales,
        };
        self.plan_multiply(operands)
    }

    fn scales(&self, id: ValueId, of: ValueId, format: &str, flags: [Expr; 2]) -> Result<Scales> {
        let (tile, stored) = (self.tile(id)?, self.dtype_of(of)?);
        let format = match self.op.int(format) {
            Some(1) => DType::E5m2,
            Some(2) => DType::E4m3,
            Some(3) => DType::E2m1,
            _ => stored,
        };
        match tile.strides.first() {
            Some(stride) if stored.bits() == 8 => {
                Ok(Scales { pointer: tile.pointer, stride: stride / BLOCK_BYTES, format, flags })
            }
            _ => Err(self.unsupported(format!("a scaled multiply of {stored}"))),
        }
    }

    pub(super) fn load_slices_scales(
        &mut self,
        side: &Side,
        slice: &Slice,
        tile: &Expr,
    ) -> Result<()> {
        let Some(scales) = &side.scales else { return Ok(()) };
        let [first, units] =
            [&slice.start, &slice.depth].map(|along| div_ceil(along * side.packing(), SCALED_K));
        let load = LoadScales::issue().tile(tile).src(&scales.pointer + first * BLOCK_BYTES);
        let load = load.down(div_ceil(&side.extent, FRACTAL_ROWS)).across(&units);
        self.guarded(&scales.flags, slice.ends.clone(), |lowerer| {
            lowerer.issue(load.src_stride(&scales.stride).dst_stride(units));
            Ok(())
        })
    }
}
