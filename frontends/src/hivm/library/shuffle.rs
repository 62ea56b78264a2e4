//! Ops that move elements along a row: interleaving, gathering and compressing.

use tiletime_isa::instr::{VectorCompress, VectorGather};
use tiletime_isa::{BinaryOp, DType, Expr, Rounding};

use super::elementwise::Input;
use super::emit::Emitter;
use super::function::{Function, number};
use super::int::{Cond, Int};
use super::view::{Axis, Temp, View, bits, per_block, simplified};

impl Emitter<'_> {
    /// Copies the elements that lie `channel` past those of `src`, within their groups.
    pub fn take_channel(&mut self, dst: &View, src: &View, channel: i64) {
        let [dst, src] = simplified([dst, src]);
        self.pick(&dst, &src, channel, |e| e.copy(&dst, &src.moved(channel), &Temp::none()));
    }

    /// Writes the elements of the sources in turn along the last axis. For two, the vector unit
    /// doubles every element of each, and selects between them.
    pub fn interleave(&mut self, dst: &View, sources: &[View], temp: &Temp) {
        let (dtype, size, stride) = (dst.dtype, &sources[0].last().size, &dst.last().stride);
        let by_channel = |e: &mut Self| {
            for (channel, src) in (0..).zip(sources) {
                let places =
                    dst.moved(stride * channel).with_last(size, stride * sources.len() as i64);
                e.copy(&places, src, &Temp::none());
            }
        };
        let mut rest = temp.clone();
        let blocks = rest.take(dtype, &[size.round_up(8), per_block(dtype).into()]);
        let evens = rest.take(dtype, &[size * 2]);
        let vector = |e: &mut Self| {
            e.for_each(&dst.sizes()[..dst.rank() - 1], |e, at| {
                let row = dst.at(at).assume_aligned();
                for (doubled, src) in [&evens, &row].into_iter().zip(sources) {
                    let pairs = doubled.with_axes([Axis::new(size, 2), Axis::new(2, 1)]);
                    let src = src
                        .at(at)
                        .assume_aligned()
                        .with_axes([Axis::new(size, 1), Axis::new(2, 0)]);
                    e.barrier();
                    e.spread_packed(&pairs, &src, &blocks);
                }
                let mut rest = temp.clone();
                let is_even = rest.take(DType::Bool, &[size * 2]);
                e.barrier();
                e.fill(&is_even.recast(DType::U16), &number(DType::U16, f64::from(0x5555)));
                e.map(Function::Select, &row, &[&is_even, &evens, &row].map(Input::from), &rest);
            });
        };
        let is_aligned = dst.is_aligned() & Cond::all(sources.iter().map(View::is_aligned));
        let is_native = sources.len() == 2 && self.packs(dtype);
        self.branch(is_aligned & size.above(0) & rest.suffices() & is_native, vector, by_channel);
    }

    /// Reads `src` along its last axis at `indices`, which has the shape of `dst`.
    pub fn gather(&mut self, dst: &View, src: &View, indices: &View, temp: &Temp) {
        let last = dst.rank() - 1;
        let slowly = |e: &mut Self| {
            e.on_scalar_unit(|e| {
                e.for_each(&dst.sizes(), |e, at| {
                    let index = e.load(&indices.at(at));
                    let value = e.load(&src.at(&at[..last]).at(&[index.into()]));
                    e.store(&dst.at(at), value);
                });
            });
        };
        if self.has_registers() {
            return self.gather_in_registers(dst, src, indices, slowly);
        }
        let (width, mut temp) = (bits(dst.dtype) / 8, temp.clone());
        let offsets = temp.take(DType::I32, &dst.sizes()[last..]);
        let vector = |e: &mut Self| {
            e.for_each(&dst.sizes()[..last], |e, at| {
                // The library adds the source's address to the offsets, which `src` does here.
                let step = Input::Scalar(Expr::from(&src.last().stride * width).cast(DType::I32));
                let row = Input::View(indices.at(at).assume_aligned());
                let zero = Input::Scalar(number(DType::I32, 0.0));
                for (op, inputs) in
                    [(BinaryOp::Mul, [row, step]), (BinaryOp::Add, [Input::from(&offsets), zero])]
                {
                    e.when((last > 0 || op == BinaryOp::Add).into(), Self::barrier);
                    e.map(Function::Binary(op), &offsets, &inputs, &temp);
                }
                let bytes = ((&src.last().size - 1) * &src.last().stride + 1).max(0) * width;
                let gather = VectorGather::issue()
                    .dtype(dst.dtype)
                    .dst(dst.at(at).pointer())
                    .count(&dst.last().size);
                e.barrier();
                e.issue(gather.offsets(offsets.pointer()).src(src.at(at).pointer()).bytes(bytes));
            });
        };
        let is_native = self.takes("vgather", dst.dtype.unsigned()) && indices.dtype == DType::I32;
        self.branch(
            dst.is_aligned() & indices.is_aligned() & temp.suffices() & is_native,
            vector,
            slowly,
        );
    }

    /// Packs the elements of a row whose bit is set into `dst`, and writes their number to `count`.
    pub fn compress(&mut self, dst: &View, count: &View, src: &View, keep: &View) {
        let vector = |e: &mut Self| {
            let instr =
                VectorCompress::issue().dtype(src.dtype).dst(dst.pointer()).src(src.pointer());
            e.issue(instr.count(&src.last().size).bits(keep.pointer()).dst_count(count.pointer()));
            e.on_scalar_unit(|e| {
                let kept = e.load(count);
                e.store(count, kept);
            });
        };
        let slowly = |e: &mut Self| {
            e.on_scalar_unit(|e| {
                let (place, kept) = e.accumulator(0.into());
                e.for_each(&src.sizes(), |e, at| {
                    let is_kept = e.load(&keep.at(at)).cast(DType::Bool);
                    e.when(Cond(is_kept), |e| {
                        let value = e.load(&src.at(at));
                        e.store(&dst.at(&[kept.clone().into()]), value);
                        e.builder.assign(place, &kept + 1);
                    });
                });
                e.store(count, kept);
            });
        };
        let is_native =
            self.packs(src.dtype) && keep.dtype == DType::Bool && count.dtype.bits() == 64;
        let is_aligned = Cond::all([dst, src, keep].map(View::is_aligned));
        self.branch(is_aligned & src.last().size.above(0) & is_native, vector, slowly);
    }

    /// The two halves of the 32-bit products of 16-bit integers. They widen by way of fp32.
    pub fn multiply_wide(&mut self, [high, low]: [&View; 2], factors: [&View; 2], temp: &Temp) {
        let mut temp = temp.clone();
        let sizes: Vec<Int> = low.sizes();
        let (product, wide) =
            (temp.take(DType::I32, &sizes), [(); 2].map(|()| temp.take(DType::I32, &sizes)));
        let vector = |e: &mut Self| {
            let cast = Function::Cast { rounding: Rounding::NearestEven, wrap: false };
            let floats = product.with_type(DType::F32);
            for (wide, factor) in wide.iter().zip(factors) {
                for (dst, src) in [(&floats, factor), (wide, &floats)] {
                    e.map(cast, dst, &[src.into()], &temp);
                    e.barrier();
                }
            }
            e.map_binary(BinaryOp::Mul, &product, [&wide[0], &wide[1]], &temp);
            e.barrier();
            let halves = product.recast(low.dtype).with_last(&low.last().size, 2);
            e.take_channel(high, &halves, 1);
            e.take_channel(low, &halves, 0);
        };
        let slowly = |e: &mut Self| e.multiply_halves([high, low], factors.map(Input::from));
        let is_native = low.dtype == DType::I16 && self.packs(low.dtype);
        self.branch(temp.suffices() & is_native, vector, slowly);
    }

    /// The same for any integers, one at a time: a half may be written over a factor.
    pub fn multiply_halves(&mut self, halves: [&View; 2], factors: [Input; 2]) {
        self.on_scalar_unit(|e| {
            e.for_each(&halves[0].sizes(), |e, at| {
                let [a, b] = factors.map(|factor| e.element(&factor, at));
                for (half, op) in halves.into_iter().zip([BinaryOp::MulHi, BinaryOp::Mul]) {
                    e.store(&half.at(at), a.clone().binary(op, &b));
                }
            });
        });
    }
}
