//! `Conv1dL1` and `Conv2dL1`: a multiply of an image's patches by the filters, for each image and
//! group, in slices of whole planes of channels (`lib/Template/lib/Cube/LocalConv.cpp`).

use tiletime_isa::instr::{
    BLOCK_BYTES, Barrier, FRACTAL_BYTES, FRACTAL_ROWS, FractalOrder, Img2Col, LoadTile, Mmad, Nd2Nz,
};
use tiletime_isa::{BinaryOp, Expr, Pipe, Region, Space};

use super::is_given;
use crate::hivm::Result;
use crate::hivm::fold::{all, below, equal, known};
use crate::hivm::library::Tile;
use crate::hivm::lowerer::Lowerer;
use crate::hivm::value::{bytes_of, element_pointer};
use crate::mlir::{Attribute, ValueId};

const BLOCK: i64 = BLOCK_BYTES as i64;
const ROWS: i64 = FRACTAL_ROWS as i64;

impl Lowerer<'_> {
    /// A tile of `N` dimensions, and their sizes.
    fn fixed<const N: usize>(&self, id: ValueId) -> Result<(Tile, [i64; N])> {
        let tile = self.tile(id)?;
        let is_modest = |size: &i64| (1..1 << 12).contains(size);
        let sizes: Option<Vec<_>> =
            tile.sizes.iter().map(|it| known(it).filter(is_modest)).collect();
        match sizes.and_then(|sizes| sizes.try_into().ok()) {
            Some(sizes) => Ok((tile, sizes)),
            None => Err(self.unsupported(format!("{} on tiles of these shapes", self.subject()))),
        }
    }

    /// An attribute's values down and across, each before and after the image.
    fn per_side(&self, name: &str, neutral: i64, is_flat: bool) -> Result<[i64; 4]> {
        let given = self.op.attribute(name).map_or(Some(vec![neutral]), |given| match given {
            Attribute::Int(value) => Some(vec![*value]),
            other => other.ints(),
        });
        Ok(match (given.as_deref(), is_flat) {
            (Some(&[both]), true) => [neutral, neutral, both, both],
            (Some(&[left, right]), true) => [neutral, neutral, left, right],
            (Some(&[all]), false) => [all; 4],
            (Some(&[down, across]), false) => [down, down, across, across],
            (Some(&[top, bottom, left, right]), false) => [top, bottom, left, right],
            _ => return Err(self.malformed(format_args!("has no valid `{name}`"))),
        })
    }

    fn groups_of_channels(&self) -> i64 {
        self.op.int("groups").unwrap_or(1).max(1)
    }

    pub fn convolution(&mut self, is_flat: bool) -> Result<()> {
        let [image, filters, [], result, clear, flags] = self.segments()? else {
            return Err(self.unsupported("a convolution that adds its bias on the cube"));
        };
        let [image, filters, result, clear] =
            self.exactly(&[image, filters, result, clear].concat())?;
        let (image, [batches, planes, height, width, _]) = self.fixed(image)?;
        let (filters, [_, filter_height, filter_width, outputs, depth]) = self.fixed(filters)?;
        let (result, [panels, down, _, _]) = self.fixed(result)?;
        let [image_in, filters_in, image_free, filters_free, guard0, guard1] =
            self.sync_arguments(flags)?;
        let (flags, guards) =
            ([[image_in, image_free], [filters_in, filters_free]], [guard0, guard1]);
        let (groups, taps, clear) =
            (self.groups_of_channels(), filter_height * filter_width, self.scalar(clear)?);
        let (planes, across) = (planes / groups, panels / batches / groups);

        let half = self.capacity(Space::L0a)? as i64 / 2;
        let fitting = |bytes: i64| bytes / (down.max(across) * ROWS * taps * BLOCK);
        let (step, stages) =
            if fitting(half) > 0 { (fitting(half), 2) } else { (fitting(2 * half), 1) };
        self.assert(below(0, step), "no slice of this convolution fits in L0A and L0B");
        let slices = (planes + step.max(1) - 1) / step.max(1);

        let [pad_top, _, pad_left, pad_right] = self.per_side("padding", 0, is_flat)?;
        let [stride_y, _, stride_x, _] = self.per_side("stride", 1, is_flat)?;
        let [dilation_y, _, dilation_x, _] = self.per_side("dilation", 1, is_flat)?;
        let patches =
            Img2Col::issue().dtype(image.dtype).height(height).width(width).rows(down * ROWS);
        let patches = patches.filter_height(filter_height).filter_width(filter_width);
        let patches = patches.stride_y(stride_y).stride_x(stride_x).pad_top(pad_top);
        let patches = patches.dilation_y(dilation_y).dilation_x(dilation_x);
        let patches = patches.pad_left(pad_left).pad_right(pad_right);
        let cube = self.chip.cube.as_ref().ok_or_else(|| self.malformed("needs a cube unit"))?;
        let (order, is_chained) = (cube.a_order, ((down * across) as u64) < cube.ordered_fractals);

        self.own_flags(&guards, Self::set_flag)?;
        self.for_each(&[batches * groups, slices].map(Expr::from), |lowerer, at| {
            let (part, slice) = (&at[0], &at[1]);
            let turn = lowerer.keep(part * slices + slice);
            let ends = [equal(&turn, 0), equal(&turn, batches * groups * slices - 1)];
            let stage = lowerer.keep(&turn % stages);
            let given = equal(&stage, 0).select(&guards[0], &guards[1]);
            let guard = lowerer.keep(is_given(&given).select(given, &stage));
            let [a, b] = [Space::L0a, Space::L0b].map(|it| Region::Memory(it).at(&stage * half));
            let blocks = lowerer
                .keep((Expr::from(planes) - slice * step).binary(BinaryOp::Min, step) * taps);

            let first_plane = part * planes + slice * step;
            let patches =
                patches.clone().src(&image.pointer + first_plane * (height * width * BLOCK));
            let patches = match order {
                FractalOrder::Nz => patches.dst_pitch(down),
                _ => patches.dst_pitch(1).dst_row_step(&blocks),
            };
            lowerer.wait_flag(Pipe::M, Pipe::Mte1, &guard);
            lowerer.guarded(&flags[0], ends.clone(), |lowerer| {
                lowerer.issue(patches.dst(&a).blocks(&blocks));
                Ok(())
            })?;
            let first = slice * (step * taps * outputs) + part % groups * (outputs / groups);
            let load = LoadTile::issue().dtype(image.dtype).down(across).dst_pitch(across);
            lowerer.guarded(&flags[1], ends, |lowerer| {
                // Columns of fractals that are no whole number of fractals apart go one by one.
                let is_whole = outputs % ROWS == 0;
                let [loads, each] =
                    if is_whole { [1.into(), blocks.clone()] } else { [blocks.clone(), 1.into()] };
                lowerer.for_each(&[loads], |lowerer, at| {
                    let src = &filters.pointer + (&first + &at[0] * outputs) * BLOCK;
                    let load = load.clone().dst(&b + &at[0] * across * FRACTAL_BYTES).src(src);
                    lowerer.issue(load.across(&each).src_pitch(outputs / ROWS));
                    Ok(())
                })
            })?;
            lowerer.hand_over(Pipe::Mte1, Pipe::M, &guard);
            let sums = &result.pointer + bytes_of(&result, &(part * (across * down * ROWS * ROWS)));
            let mmad = Mmad::issue().dst(sums).a(a).b(b).a_order(order);
            let mmad = mmad.m(down * ROWS).k(blocks * depth).n(across * ROWS);
            let mmad = mmad.a_type(image.dtype).b_type(filters.dtype);
            lowerer.issue(mmad.clear(all([clear.clone(), equal(slice, 0)])));
            if is_chained {
                lowerer.issue(Barrier::issue().pipe(Pipe::M));
            }
            lowerer.set_flag(Pipe::M, Pipe::Mte1, &guard);
            Ok(())
        })?;
        self.own_flags(&guards, Self::wait_flag)
    }

    /// The 950's loads of an image (`nchw2nc1hwc0`) and of filters (`nchw2c1hwnc0`) into planes.
    pub fn load_planes(&mut self, is_image: bool) -> Result<()> {
        let [src, dst] = self.operands()?;
        self.uses.note_move(&self.view(src)?, &self.view(dst)?);
        let ((src, [count, channels, height, width]), (dst, [_, planes, _, outputs, _])) =
            (self.fixed(src)?, self.fixed(dst)?);
        let (groups, pixels) = (self.groups_of_channels(), height * width);
        let is_dense = all([equal(&src.strides[3], 1), equal(&src.strides[2], width)]);
        self.assert(is_dense, "each channel that the cube core loads must be contiguous");
        let [next, channel] = [0, 1].map(|axis| bytes_of(&src, &src.strides[axis]));
        let load = Nd2Nz::issue().dtype(src.dtype).transpose(true).rows(pixels).src_stride(channel);
        self.for_each(&[groups.into()], |lowerer, at| {
            let (load, group) = (load.clone().src_matrix_stride(&next), &at[0]);
            lowerer.issue(if is_image {
                let first = element_pointer(&src, &[0.into(), group * (channels / groups)]);
                let load = load.src(first).cols(channels / groups).pitch(pixels).matrices(count);
                let load = load.dst_matrix_stride(planes * pixels * BLOCK);
                load.dst(&dst.pointer + group * (planes / groups * pixels * BLOCK))
            } else {
                let first = element_pointer(&src, &[group * (count / groups)]);
                let load = load.src(first).cols(channels).pitch(pixels * outputs).row_step(outputs);
                let load = load.matrices(count / groups).dst_matrix_stride(BLOCK);
                load.dst(&dst.pointer + group * (outputs / groups * BLOCK))
            });
            Ok(())
        })
    }

    /// Sets or waits for the flag of each half of L0A and L0B for which the op is given no guard.
    fn own_flags(&mut self, guards: &[Expr; 2], act: fn(&mut Self, Pipe, Pipe, i64)) -> Result<()> {
        guards.iter().zip(0..).try_for_each(|(guard, id)| {
            self.when(equal(guard, -1), |lowerer| {
                act(lowerer, Pipe::M, Pipe::Mte1, id);
                Ok(())
            })
        })
    }
}
