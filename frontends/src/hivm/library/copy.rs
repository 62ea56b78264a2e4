//! Fills, and copies between views of any strides: broadcasts and transposes among them.

use tiletime_isa::instr::{BurstCopy, Fill, VectorCompress, VectorSpread, VectorTranspose};
use tiletime_isa::{BinaryOp, DType, Expr};

use super::elementwise::Input;
use super::emit::Emitter;
use super::function::Function;
use super::int::{Cond, Int};
use super::sweep::Lanewise;
use super::view::{Axis, Temp, View, bits, per_block, per_repeat, simplified};

/// The elements that one repeat of `vbrcb` spreads.
const SPREAD_LANES: i64 = 8;
/// Every other lane.
const EVEN_LANES: u64 = 0x5555_5555_5555_5555;

impl Emitter<'_> {
    /// Writes `value` to every element of a view of UB, and to nothing else.
    pub fn fill(&mut self, dst: &View, value: &Expr) {
        let ([dst], width) = (simplified([dst]), bits(dst.dtype));
        let inputs = [Input::Scalar(value.clone())];
        let slowly = |e: &mut Self, dst: &View| e.map_scalar(Function::Copy, dst, &inputs);
        if width >= 8 && !self.takes("vector_dup", DType::U16) {
            return self.map(Function::Copy, &dst, &inputs, &Temp::none());
        }
        let vector = |e: &mut Self| {
            let dst = dst.assume_aligned();
            match width {
                16 | 32 => e.sweep(&Lanewise::Dup(value.clone(), None), &[dst]),
                64 => {
                    for half in 0..2 {
                        let word =
                            value.clone().bitcast(DType::U64).binary(BinaryOp::Shr, 32 * half);
                        let dup = Lanewise::Dup(word.cast(DType::U32), Some(EVEN_LANES << half));
                        e.sweep(&dup, &[dst.recast(DType::U32)]);
                    }
                }
                _ => {
                    let (last, size) = (dst.rank() - 1, &dst.last().size);
                    let tail = size % (16 / width);
                    e.fill(&dst.slice(last, 0, size - &tail).recast(DType::U16), &repeated(value));
                    e.when(tail.above(0), |e| slowly(e, &dst.slice(last, size - &tail, &tail)));
                }
            }
        };
        self.branch(dst.is_aligned(), vector, |e| slowly(e, &dst));
    }

    /// Fills a view of a cube core's memory, whose rows have no gaps.
    pub fn fill_cube(&mut self, dst: &View, value: &Expr) {
        let ([dst], dtype) = (simplified([dst]), dst.dtype);
        let dst = with_rank(&dst, 2);
        self.for_each(&dst.sizes()[..dst.rank() - 2], |e, at| {
            let (plane, bytes) = (dst.at(at), |count: &Int| count * bits(dtype) / 8);
            let fill = Fill::issue().merged(true).dst(plane.pointer()).dtype(dtype).value(value);
            let [rows, cols] = [&plane.axes[0], &plane.axes[1]];
            e.issue(fill.bytes(bytes(&cols.size)).rows(&rows.size).stride(bytes(&rows.stride)));
        });
    }

    /// Copies `src`, which has the sizes and type of `dst` and any strides.
    pub fn copy(&mut self, dst: &View, src: &View, temp: &Temp) {
        let [dst, src] = simplified([dst, src]);
        let slowly = |e: &mut Self| e.map(Function::Copy, &dst, &[Input::from(&src)], temp);
        let across = src.axes[..src.rank() - 1].iter().position(|axis| axis.stride.is(1));
        match (src.last().stride.known(), across) {
            (Some(1) | None, _) => {
                let is_whole = (&dst.last().size * bits(dst.dtype)).is_multiple(8);
                let burst = |e: &mut Self| e.burst(&dst, &src);
                let packed = |e: &mut Self| e.pack_rows(&dst, &src, slowly);
                self.branch(dst.is_aligned() & src.is_aligned() & is_whole, burst, packed);
            }
            _ if self.has_registers() => slowly(self),
            (Some(0), _) => self.broadcast_rows(&dst, &src, temp),
            (_, Some(axis)) => self.transpose(&dst, &src, axis, slowly),
            _ => self.pick(&dst, &src, 0, slowly),
        }
    }

    /// Drops the padding of short aligned rows, or calls `otherwise`.
    fn pack_rows(&mut self, dst: &View, src: &View, otherwise: impl FnOnce(&mut Self)) {
        let [rows, cols] = &dst.axes[..] else { return otherwise(self) };
        let is_dense = rows.stride.equals(&cols.size) & dst.at(&[0.into()]).is_aligned();
        let is_short = cols.size.above(0) & cols.size.at_most(per_repeat(dst.dtype));
        let steps = src.blocks_along(0);
        let fits = src.is_aligned() & steps.above(0) & self.fits_a_stride(&steps);
        let vector = |e: &mut Self| {
            let compress = VectorCompress::issue().dtype(dst.dtype).dst(dst.pointer());
            e.issue(
                compress.src(src.pointer()).count(&cols.size).rows(&rows.size).src_repeat(steps),
            );
        };
        self.branch(is_dense & is_short & fits & self.packs(dst.dtype), vector, otherwise);
    }

    fn burst(&mut self, dst: &View, src: &View) {
        let [dst, src] = [dst, src].map(|view| with_rank(view, 3));
        self.for_each(&dst.sizes()[..dst.rank() - 3], |e, at| {
            let (dst, src) = (dst.at(at), src.at(at));
            let bytes = |count: &Int| count * bits(dst.dtype) / 8;
            let copy = BurstCopy::issue()
                .merged(true)
                .dst(dst.pointer())
                .src(src.pointer())
                .bytes(bytes(&dst.axes[2].size));
            let rows = copy.rows(&dst.axes[1].size).dst_stride(bytes(&dst.axes[1].stride));
            let planes = rows.src_stride(bytes(&src.axes[1].stride)).planes(&dst.axes[0].size);
            e.issue(
                planes
                    .dst_plane_stride(bytes(&dst.axes[0].stride))
                    .src_plane_stride(bytes(&src.axes[0].stride)),
            );
        });
    }

    /// Fills each row of `dst` with the first element of that row of `src`.
    fn broadcast_rows(&mut self, dst: &View, src: &View, temp: &Temp) {
        if dst.rank() == 1 {
            return self.fill_rows(dst, src);
        }
        let cols = &dst.last().size;
        let is_packed = Cond::from(dst.rank() == 2)
            & dst.axes[0].stride.equals(cols)
            & dst.last().stride.equals(1);
        let narrow = |e: &mut Self| {
            let mut temp = temp.clone();
            let blocks = temp.take(
                dst.dtype,
                &[dst.axes[0].size.round_up(SPREAD_LANES), per_block(dst.dtype).into()],
            );
            let is_possible =
                is_packed & dst.at(&[0.into()]).has_aligned_rows() & e.packs(dst.dtype);
            let packed = |e: &mut Self| e.spread_packed(dst, src, &blocks);
            e.branch(is_possible & temp.suffices(), packed, |e| e.fill_rows(dst, src));
        };
        // Rows of one block need no temp buffer, if `vbrcb` has whole repeats to write.
        let is_blocks = Cond::from(dst.rank() == 2 && cols.is(per_block(dst.dtype)))
            & dst.axes[0].stride.equals(cols)
            & dst.axes[0].size.is_multiple(SPREAD_LANES);
        let staged = |e: &mut Self| e.copy_through_blocks(dst, src, temp, narrow);
        self.branch(is_blocks & dst.is_aligned(), |e| e.spread(dst, src), staged);
    }

    /// Whether the chip can drop some elements of this type and pack the rest.
    pub fn packs(&self, dtype: DType) -> bool {
        self.takes("vreducev2", dtype.unsigned())
    }

    /// The same for a matrix without gaps, through blocks with room for eight rows at a time.
    pub fn spread_packed(&mut self, dst: &View, src: &View, blocks: &View) {
        let rows = &dst.axes[0].size;
        self.spread(&blocks.slice(0, 0, rows), src);
        self.barrier();
        let compress =
            VectorCompress::issue().dtype(dst.dtype).dst(dst.pointer()).src(blocks.pointer());
        self.issue(compress.count(&dst.last().size).rows(rows).src_block(0).src_repeat(1));
    }

    /// The same for adjacent blocks, with room for eight at a time.
    pub fn spread(&mut self, blocks: &View, src: &View) {
        let [values, starts] = [src, blocks].map(|view| view.with_last(1, 1));
        let [values, starts] = simplified([&values, &starts]);
        let count = &values.last().size;
        let is_possible =
            values.rank() == 1 && !count.is(1) && self.takes("vbrcb", src.dtype.unsigned());
        let vector = |e: &mut Self| {
            e.in_batches(&count.div_ceil(SPREAD_LANES), |e, first, repeats| {
                let [dst, src] = [&starts, &values]
                    .map(|view| view.slice(0, &first * SPREAD_LANES, 0).pointer());
                e.issue(
                    VectorSpread::issue().dtype(values.dtype).dst(dst).src(src).repeats(repeats),
                );
            });
        };
        self.branch(values.is_aligned() & is_possible, vector, |e| e.fill_rows(blocks, src));
    }

    /// The same for any rows, with the scalar unit reading each element.
    fn fill_rows(&mut self, dst: &View, src: &View) {
        self.on_scalar_unit(|e| {
            e.for_each(&dst.sizes()[..dst.rank() - 1], |e, at| {
                let value = e.load(&src.at(at));
                e.fill(&dst.at(at), &value);
            });
        });
    }

    /// Copies the elements that lie `phase` past those of `src`, whose last stride is above 1, or
    /// calls `otherwise`. The views are simplified.
    pub fn pick(&mut self, dst: &View, src: &View, phase: i64, otherwise: impl FnOnce(&mut Self)) {
        let (size, block) = (&dst.last().size, per_block(dst.dtype));
        let compress = VectorCompress::issue().dtype(dst.dtype);
        let compress = match src.last().stride.known().filter(|_| self.packs(dst.dtype)) {
            Some(every @ (2 | 4)) => {
                compress.every(every).phase(phase).count(((size - 1) * every + (phase + 1)).max(0))
            }
            Some(stride @ 1..) if stride % block == 0 && phase == 0 => {
                compress.count(1).rows(size).src_repeat(stride / block)
            }
            _ => return otherwise(self),
        };
        let vector = |e: &mut Self| {
            e.for_each(&dst.sizes()[..dst.rank() - 1], |e, at| {
                e.issue(compress.dst(dst.at(at).pointer()).src(src.at(at).pointer()));
            });
        };
        self.branch(dst.is_aligned() & src.has_aligned_rows(), vector, otherwise);
    }

    /// Copies from a source whose adjacent elements lie along `axis`, or calls `otherwise`.
    fn transpose(
        &mut self,
        dst: &View,
        src: &View,
        axis: usize,
        otherwise: impl FnOnce(&mut Self),
    ) {
        let last = dst.rank() - 1;
        let dst = dst.axis_moved(axis, last - 1);
        let src = src.axis_moved(axis, last);
        let is_forward = src.axes[last - 1].stride.above(0);
        let is_native = self.takes("vnchwconv", dst.dtype.unsigned()) && dst.dtype != DType::Bool;
        let vector = |e: &mut Self| {
            e.for_each(&dst.sizes()[..last - 1], |e, at| {
                e.transpose_plane(&dst.at(at), &src.at(at))
            });
            e.barrier();
        };
        self.branch(
            dst.is_aligned() & src.is_aligned() & is_forward & is_native,
            vector,
            otherwise,
        );
    }

    /// Each instruction turns one strip of rows, a block of columns in a repeat.
    fn transpose_plane(&mut self, dst: &View, src: &View) {
        let cols = per_block(src.dtype);
        let rows = cols.max(16);
        let (height, width) = (&src.axes[0].size, &src.axes[1].size);
        self.repeat(&height.div_ceil(rows), |e, strip| {
            let row = strip * rows;
            let issue = |e: &mut Self, col: Int, repeats: Int, count: Int| {
                let (to, from) = (dst.at(&[col.clone(), row.clone()]), src.at(&[row.clone(), col]));
                let tiles =
                    VectorTranspose::issue().dtype(src.dtype).dst(to.pointer()).src(from.pointer());
                let tiles = tiles.rows((height - &row).min(rows)).cols(count);
                let tiles = tiles.dst_block(dst.blocks_along(0)).src_block(src.blocks_along(0));
                let next = dst.blocks_along(0) * cols * (&repeats - 1).min(1);
                e.issue(tiles.repeats(repeats).dst_repeat(next).src_repeat(1));
            };
            let (whole, tail) = (width / cols, width % cols);
            e.in_batches(&whole, |e, first, repeats| issue(e, first * cols, repeats, cols.into()));
            e.when(tail.above(0), |e| issue(e, &whole * cols, 1.into(), tail.clone()));
        });
    }
}

/// `view` with outer axes of size 1 added, up to `rank`.
pub(super) fn with_rank(view: &View, rank: usize) -> View {
    view.with_axes(
        [vec![Axis::new(1, 0); rank.saturating_sub(view.rank())], view.axes.clone()].concat(),
    )
}

/// A 16-bit word full of a narrower value.
fn repeated(value: &Expr) -> Expr {
    let ones = (1 << bits(value.dtype)) - 1;
    let field = match bits(value.dtype) {
        1 => value.clone(),
        4 => value.clone().bitcast(DType::I4),
        _ => value.clone().bitcast(DType::U8),
    };
    (field.cast(DType::I64).binary(BinaryOp::And, ones) * (0xFFFF / ones)).cast(DType::U16)
}
