//! One slice of a multiply: its loads into L0A and L0B, and its mmad.

use tiletime_isa::instr::{
    BLOCK_BYTES, Barrier, BurstCopy, FRACTAL_BYTES, FRACTAL_ROWS, FractalOrder, Hf32Mode, LoadTile,
    Mmad, UnitFlag,
};
use tiletime_isa::{BinaryOp, Expr, Pipe, Region, Space};

use super::{Fractals, Multiply, Side, block_elements, is_given};
use crate::hivm::Result;
use crate::hivm::fold::{all, any, below, div_ceil, equal};
use crate::hivm::lowerer::Lowerer;
use crate::hivm::value::bytes_of;

/// One step along K.
pub(super) struct Slice {
    pub start: Expr,
    pub depth: Expr,
    /// Whether it is the first, and whether the last.
    pub ends: [Expr; 2],
    /// Where it lies in L0A and in L0B.
    pub tiles: [Expr; 2],
    /// The half of the bias table that it uses.
    pub bias_half: Expr,
    /// The flag that frees its half for loading.
    pub guard: Expr,
    /// The flag that hands its half to the cube.
    pub loaded: Expr,
    pub unit_flag: Expr,
}

impl Lowerer<'_> {
    /// Runs `read` on an operand: after it arrives if this is the `first` time, and before it is
    /// freed if this is the `last`.
    pub(super) fn guarded(
        &mut self,
        [arrived, freed]: &[Expr; 2],
        [first, last]: [Expr; 2],
        read: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.when(all([first, is_given(arrived)]), |lowerer| {
            lowerer.wait_flag(Pipe::Mte2, Pipe::Mte1, arrived);
            Ok(())
        })?;
        read(self)?;
        self.when(all([last, is_given(freed)]), |lowerer| {
            lowerer.set_flag(Pipe::Mte1, Pipe::Mte2, freed);
            Ok(())
        })
    }

    pub(super) fn slice(&mut self, job: &Multiply, slice: &Slice) -> Result<()> {
        let ([a, b], [is_first, is_last]) = (&job.sides, &slice.ends);
        self.wait_flag(Pipe::M, Pipe::Mte1, &slice.guard);
        for (side, tile) in job.sides.iter().zip(&slice.tiles) {
            self.guarded(&side.flags, slice.ends.clone(), |lowerer| {
                lowerer.load_slice(side, slice, tile)
            })?;
            self.load_slices_scales(side, slice, tile)?;
        }
        let starts = all([job.clear.clone(), is_first.clone()]);
        let mmad = match &job.bias {
            None => Mmad::issue().clear(starts),
            Some(bias) => {
                let table = Region::Memory(Space::Bt)
                    .at(&slice.bias_half * (self.capacity(Space::Bt)? / 2));
                let copy = BurstCopy::issue()
                    .merged(true)
                    .dst(&table)
                    .src(&bias.pointer)
                    .bytes(bytes_of(bias, b.room()));
                self.when(starts.clone(), |lowerer| {
                    lowerer.issue(copy.clone().dtype(bias.dtype).widen(bias.dtype.bits() == 16));
                    Ok(())
                })?;
                Mmad::issue().bias(starts.select(table, 0))
            }
        };
        self.hand_over(Pipe::Mte1, Pipe::M, &slice.loaded);
        // Only the last slice may hand the result over to the fixpipe.
        let keeps = any([is_last.clone(), equal(&slice.unit_flag, UnitFlag::Off)]);
        let hf32 = if self.op.has("enable_HF32") { Hf32Mode::TiesToEven } else { Hf32Mode::Off };
        let mmad = mmad.dst(&job.result).a(&slice.tiles[0]).b(&slice.tiles[1]).a_order(a.order);
        // With one row the cube would read the left tile as a vector.
        let mmad = mmad
            .m(a.extent.clone().binary(BinaryOp::Max, 2))
            .k(&slice.depth * a.packing())
            .n(&b.extent)
            .hf32(hf32);
        let mmad = mmad.a_type(a.format()).b_type(b.format()).scaled(a.scales.is_some());
        self.issue(mmad.unit_flag(keeps.select(&slice.unit_flag, UnitFlag::Keep)));
        let fractals = &a.extent / FRACTAL_ROWS * &b.extent / FRACTAL_ROWS;
        let ordered = self.chip.cube.as_ref().map_or(0, |cube| cube.ordered_fractals);
        self.when(below(fractals, ordered), |lowerer| {
            lowerer.issue(Barrier::issue().pipe(Pipe::M));
            Ok(())
        })?;
        self.set_flag(Pipe::M, Pipe::Mte1, &slice.guard);
        Ok(())
    }

    fn load_slice(&mut self, side: &Side, slice: &Slice, dst: &Expr) -> Result<()> {
        let Fractals { tile, pitch, .. } = &side.matrix;
        let (c0, pitch) = (block_elements(tile.dtype), pitch / FRACTAL_ROWS);
        let groups = div_ceil(&side.extent, FRACTAL_ROWS);
        let (skipped, down, across) = if side.transposes {
            let down = div_ceil(&slice.depth, FRACTAL_ROWS);
            // M is rounded up to whole fractals of the result, which are wider than panels of fp32.
            let panels = div_ceil(&side.extent, c0).binary(BinaryOp::Min, &tile.sizes[0]);
            (&slice.start / FRACTAL_ROWS, down, panels)
        } else {
            (&slice.start / c0 * &pitch, groups.clone(), div_ceil(&slice.depth, c0))
        };
        let src = &tile.pointer + skipped * FRACTAL_BYTES;
        let load = LoadTile::issue().merged(true).dst(dst).src(&src);
        let load = load.dtype(tile.dtype).down(&down).across(across).src_pitch(pitch);
        let load = match side.order {
            FractalOrder::Nz => load.dst_pitch(&groups),
            FractalOrder::Zz => load.dst_pitch(1).dst_row_step(div_ceil(&slice.depth, c0)),
            FractalOrder::ZzPadded => load
                .dst_pitch(1)
                .dst_row_step(div_ceil(&slice.depth, FRACTAL_ROWS) * (FRACTAL_ROWS / c0)),
        };
        let load = load.transpose(side.transposes);
        let in_squares = side.transposes && side.order == FractalOrder::Nz && c0 == BLOCK_BYTES;
        self.branch(all([in_squares.into(), equal(&groups % 2, 1)]), |lowerer, spills| {
            if !spills {
                lowerer.issue(load.clone());
                return Ok(());
            }
            // Half of a panel's last square lands on the next panel, which must be written later.
            lowerer.for_each(&[div_ceil(&down, 2)], |lowerer, at| {
                let rest = (&down - &at[0] * 2).binary(BinaryOp::Min, 2);
                let panel = load.clone().src(&src + &at[0] * (2 * FRACTAL_BYTES)).down(rest);
                lowerer.issue(panel.dst(dst + &at[0] * &groups * FRACTAL_BYTES));
                lowerer.issue(Barrier::issue().pipe(Pipe::Mte1));
                Ok(())
            })
        })
    }
}
