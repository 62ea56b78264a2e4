//! Reductions: halve an axis with elementwise instructions, then fold what is left of each row.

use tiletime_isa::instr::{ReduceOrder, VectorBinaryOp, VectorReduce, VectorReduceOp};
use tiletime_isa::{BinaryOp, Class, DType, Expr, Named, Place};

use super::copy::with_rank;
use super::emit::Emitter;
use super::function::{Function, number};
use super::int::{Cond, Int};
use super::sweep::mask_words;
use super::view::{Axis, Temp, View, bits, per_block, per_repeat, simplified};

/// The value that `op` leaves any other unchanged with.
pub(super) fn neutral(op: BinaryOp, dtype: DType) -> Expr {
    match op {
        BinaryOp::Max if dtype != DType::Bool => number(dtype, f64::NEG_INFINITY),
        BinaryOp::Min => number(dtype, f64::INFINITY),
        BinaryOp::Mul => number(dtype, 1.0),
        BinaryOp::And if dtype.is_float() => neutral(op, dtype.unsigned()).bitcast(dtype),
        BinaryOp::And => Expr::from(-1).cast(dtype),
        _ => number(dtype, 0.0),
    }
}

/// The instruction that folds a repeat with `op`.
pub(super) fn repeat_fold(op: BinaryOp) -> Option<VectorReduceOp> {
    match op {
        BinaryOp::Add => Some(VectorReduceOp::Sum),
        BinaryOp::Max => Some(VectorReduceOp::Max),
        BinaryOp::Min => Some(VectorReduceOp::Min),
        _ => None,
    }
}

impl Emitter<'_> {
    /// Folds `src` into `dst`, which has the same sizes and a stride of 0 along the folded axes.
    pub fn reduce(&mut self, op: BinaryOp, dst: &View, src: &View, temp: &Temp) {
        let [src, dst] = simplified([src, dst]);
        let folded: Vec<usize> =
            (0..dst.rank()).filter(|&axis| dst.axes[axis].stride.is(0)).collect();
        let slowly = |e: &mut Self| e.reduce_scalar(op, &dst, &src);
        match folded[..] {
            [] => self.copy(&dst, &src, temp),
            [axis] if axis + 1 == src.rank() => {
                let dst = dst.with_axes(&dst.axes[..axis]);
                if self.has_registers() {
                    return self.reduce_in_registers(
                        op,
                        &neutral(op, src.dtype),
                        &dst,
                        &src,
                        slowly,
                    );
                }
                let (dst, src) = (with_rank(&dst, 1), with_rank(&src, 2));
                self.for_each(&dst.sizes()[..dst.rank() - 1], |e, at| {
                    e.reduce_rows(op, &dst.at(at), &src.at(at), temp);
                });
            }
            [axis] => {
                let is_reachable = src.is_aligned() & dst.is_aligned() | self.has_registers();
                let vector = |e: &mut Self| {
                    let known = |view: &View| {
                        if e.has_registers() { view.clone() } else { view.assume_aligned() }
                    };
                    let (dst, src) = (known(&dst).slice(axis, 0, 1), known(&src));
                    e.reduce_across(op, &dst, &src, axis, temp);
                };
                self.branch(is_reachable & src.axes[axis].size.above(0), vector, slowly);
            }
            _ => slowly(self),
        }
    }

    /// Folds an axis that is not the last. The last level goes straight to `dst`.
    fn reduce_across(&mut self, op: BinaryOp, dst: &View, src: &View, axis: usize, temp: &Temp) {
        let mut probe = Temp::none();
        probe.take(src.dtype, &dst.sizes());
        let half = self.first_half(op, &src.axes[axis].size, &(probe.bytes * -1), 1, temp);
        let through_temp = |e: &mut Self| {
            let mut temp = temp.clone();
            let partial = temp.take(src.dtype, &src.slice(axis, 0, &half).sizes());
            e.halve(op, &partial, src, axis, 2, &temp);
            e.barrier();
            e.map_binary(op, dst, [&partial.slice(axis, 0, 1), &partial.slice(axis, 1, 1)], &temp);
        };
        self.branch(half.above(1), through_temp, |e| e.halve(op, dst, src, axis, 1, temp));
    }

    /// The length of an axis after its first fold: a power of two of at least `least`, as large as
    /// the temp buffer allows when each place takes `bytes`.
    fn first_half(
        &mut self,
        op: BinaryOp,
        size: &Int,
        bytes: &Int,
        least: i64,
        temp: &Temp,
    ) -> Int {
        let copies = if op == BinaryOp::Xor { 2 } else { 1 };
        let room = &temp.bytes / (bytes * copies).max(1);
        self.bind_int((size / 2).min(room).floor_power_of_two().max(least)).assume_multiple(least)
    }

    /// Folds an axis of `src` into the first `least` places of `partial`, which has a power of two
    /// of them there and no more than `src`.
    fn halve(
        &mut self,
        op: BinaryOp,
        partial: &View,
        src: &View,
        axis: usize,
        least: i64,
        temp: &Temp,
    ) {
        let (size, half) = (&src.axes[axis].size, &partial.axes[axis].size);
        let piece = |index: &Int| src.slice(axis, index * half, (size - index * half).min(half));
        let [low, high] = [0, 1].map(|index| src.slice(axis, half * index, half));
        let pair = |e: &mut Self| e.map_binary(op, partial, [&low, &high], temp);
        self.branch((half * 2).at_most(size), pair, |e| e.copy(partial, &low, temp));
        let (done, pieces) = ((size / half).min(2), size.div_ceil(half));
        self.unrolled(&(pieces - &done), |e, index| {
            let piece = piece(&(index + &done));
            let sums = partial.slice(axis, 0, &piece.axes[axis].size);
            e.barrier();
            e.map_binary(op, &sums, [&piece, &sums], temp);
        });
        self.unrolled(&(half / least).log2(), |e, level| {
            let count = (half >> (level + 1)).assume_multiple(least);
            let [low, high] = [0, 1].map(|index| partial.slice(axis, &count * index, &count));
            e.barrier();
            e.map_binary(op, &low, [&low, &high], temp);
        });
    }

    /// Folds each row of a matrix into an element of `dst`.
    fn reduce_rows(&mut self, op: BinaryOp, dst: &View, src: &View, temp: &Temp) {
        let (dtype, rows, size) = (src.dtype, &src.axes[0].size, &src.axes[1].size);
        let fold = repeat_fold(op).filter(|fold| self.takes(fold.name(), dtype));
        let slowly = |e: &mut Self, src: &View| {
            e.reduce_scalar(
                op,
                &dst.with_axes([dst.last().clone(), Axis::new(&src.last().size, 0)]),
                src,
            );
        };
        if fold == Some(VectorReduceOp::Sum) && self.sum_short_rows(dst, src, temp) {
            return;
        }
        // Without an instruction that folds a repeat, the scalar unit finishes the last block.
        let least = if fold.is_some() { per_repeat(dtype) } else { per_block(dtype) };
        let finish = |e: &mut Self, src: &View| match fold {
            Some(fold) => e.fold_repeats(fold, ReduceOrder::Value, dst, src),
            None => slowly(e, src),
        };
        let long = |e: &mut Self, src: &View| {
            let half = e.first_half(op, size, &(rows * bits(dtype)).div_ceil(8), least, temp);
            let mut temp = temp.clone();
            let partial = temp.take(dtype, &[rows.clone(), half]);
            let halved = |e: &mut Self| {
                e.barrier();
                e.halve(op, &partial, src, 1, least, &temp);
                finish(e, &partial.slice(1, 0, least));
            };
            e.branch(temp.suffices(), halved, |e| match fold {
                Some(fold) => e.repeat(rows, |e, row| {
                    let row = [row];
                    e.fold_all(fold, &dst.at(&row), &src.at(&row));
                }),
                None => slowly(e, src),
            });
        };
        let vector = |e: &mut Self| {
            let src = src.assume_aligned();
            match fold.filter(|fold| rows.is(1) && *fold != VectorReduceOp::Sum) {
                Some(fold) => e.extreme_of_row(op, fold, dst, &src.at(&[0.into()]), temp),
                None => {
                    let halved = |e: &mut Self| {
                        e.branch(size.at_most(least), |e| finish(e, &src), |e| long(e, &src));
                    };
                    // Without such an instruction, the library halves only the last repeat of each row.
                    let mut temp = temp.clone();
                    let partial = temp.take(dtype, &[rows.clone(), per_repeat(dtype).into()]);
                    let accumulated = |e: &mut Self| {
                        e.accumulate(op, &partial, &src, &temp);
                        e.barrier();
                        e.halve(
                            op,
                            &partial.slice(1, 0, per_repeat(dtype) / 2),
                            &partial,
                            1,
                            least,
                            &temp,
                        );
                        finish(e, &partial.slice(1, 0, least));
                    };
                    let is_long = size.above(per_repeat(dtype)) & temp.suffices();
                    e.branch(
                        is_long & (fold.is_none() && op != BinaryOp::Xor),
                        accumulated,
                        halved,
                    );
                }
            }
        };
        let is_halved = self.has_instructions(op, dtype);
        self.branch(src.is_aligned() & size.above(0) & is_halved, vector, |e| slowly(e, src));
    }

    /// Whether an elementwise `op` runs on the vector unit.
    fn has_instructions(&self, op: BinaryOp, dtype: DType) -> bool {
        Function::Binary(op).is_bitwise() || self.takes(VectorBinaryOp::Add.name(), dtype)
    }

    /// Sums rows of up to a block that follow on without gaps, by blocks or by pairs. False if the
    /// shape is another.
    fn sum_short_rows(&mut self, dst: &View, src: &View, temp: &Temp) -> bool {
        let (rows, block) = (&src.axes[0].size, per_block(src.dtype));
        let is_short = |size: &i64| (2..=block).contains(size) && size.count_ones() == 1;
        let Some(size) = src.axes[1].size.known().filter(is_short) else { return false };
        if !(src.axes[0].stride.is(size) && src.last().stride.is(1) && dst.last().stride.is(1)) {
            return false;
        }
        let (fold, levels) = match size == block {
            true => (VectorReduceOp::BlockSum, 1),
            false => (VectorReduceOp::PairSum, size.ilog2()),
        };
        let mut temp = temp.clone();
        let partial = temp.take(src.dtype, &[rows * if levels > 1 { size / 2 } else { 0 }]);
        let vector = |e: &mut Self| {
            for level in 0..levels {
                let from = if level == 0 { src } else { &partial };
                let to = if level + 1 == levels { dst } else { &partial };
                let sum =
                    VectorReduce::issue().op(fold).dtype(src.dtype).count(rows * (size >> level));
                e.barrier();
                e.issue(sum.dst(to.pointer()).src(from.pointer()));
            }
        };
        let out = dst.with_axes([dst.last().clone(), Axis::new(size, 0)]);
        let is_possible = src.at(&[0.into()]).has_aligned_rows() & temp.suffices();
        self.branch(is_possible, vector, |e| e.reduce_scalar(BinaryOp::Add, &out, src));
        true
    }

    /// Folds each aligned row, of a repeat at most, into an element of `dst`.
    pub fn fold_repeats(
        &mut self,
        fold: VectorReduceOp,
        order: ReduceOrder,
        dst: &View,
        src: &View,
    ) {
        let [mask, mask_high] = mask_words(&src.last().size);
        let instr = VectorReduce::issue()
            .op(fold)
            .order(order)
            .dtype(src.dtype)
            .mask(mask)
            .mask_high(mask_high);
        let issue = |e: &mut Self, row: Int, repeats: Int| {
            let [dst, from] = [dst, src].map(|view| view.slice(0, &row, 0).pointer());
            if order == ReduceOrder::Value {
                e.barrier();
            }
            e.issue(
                instr.clone().dst(dst).src(from).repeats(repeats).src_repeat(src.blocks_along(0)),
            );
        };
        let rows = &src.axes[0].size;
        let singly = |e: &mut Self| e.repeat(rows, |e, row| issue(e, row, 1.into()));
        self.branch(dst.last().stride.equals(1), |e| e.in_batches(rows, issue), singly);
    }

    /// Folds the repeats along the last axis of `src` into the one of `partial`, with an instruction and a
    /// barrier for each.
    fn accumulate(&mut self, op: BinaryOp, partial: &View, src: &View, temp: &Temp) {
        let (axis, size, lanes) = (src.rank() - 1, &src.last().size, per_repeat(src.dtype));
        let (whole, tail) = (size / lanes, size % lanes);
        let join = |e: &mut Self, turn: &Int, count: &Int| {
            let partial = partial.slice(axis, 0, count);
            e.barrier();
            e.map_binary(op, &partial, [&src.slice(axis, turn * lanes, count), &partial], temp);
        };
        self.fill(partial, &neutral(op, src.dtype));
        self.repeat(&whole, |e, turn| join(e, &turn, &lanes.into()));
        self.when(tail.above(0), |e| join(e, &whole, &tail));
    }

    /// The maximum or minimum of one aligned row, whose repeats accumulate into one first.
    fn extreme_of_row(
        &mut self,
        op: BinaryOp,
        fold: VectorReduceOp,
        dst: &View,
        row: &View,
        temp: &Temp,
    ) {
        let (size, lanes) = (&row.last().size, per_repeat(row.dtype));
        let mut temp = temp.clone();
        let best = temp.take(row.dtype, &[lanes.into()]);
        let accumulated = |e: &mut Self| {
            e.accumulate(op, &best, row, &temp);
            e.barrier();
            e.fold_all(fold, dst, &best);
        };
        let is_worthwhile: Cond = size.above(lanes) & temp.suffices();
        self.branch(is_worthwhile, accumulated, |e| e.fold_all(fold, dst, row));
    }

    /// Folds an aligned row of any length in the accumulator, which the scalar unit then stores.
    fn fold_all(&mut self, fold: VectorReduceOp, dst: &View, row: &View) {
        let instr =
            VectorReduce::issue().op(fold).dtype(row.dtype).total(true).count(&row.last().size);
        self.issue(instr.dst(dst.pointer()).src(row.pointer()));
        self.on_scalar_unit(|e| {
            let value = e.load(dst);
            e.store(dst, value);
        });
    }

    /// A variable of the scalar unit, and a read of it.
    pub fn accumulator(&mut self, start: Expr) -> (Place, Expr) {
        let (dtype, place) =
            (start.dtype, self.builder.variable("acc", Class::Scalar(start.dtype), None));
        self.builder.assign(place, start);
        (place.into(), Expr::read(dtype, place))
    }

    /// [`Self::reduce`], one element at a time. Narrow floats are summed in fp32, which is about as
    /// exact as the library's tree.
    fn reduce_scalar(&mut self, op: BinaryOp, dst: &View, src: &View) {
        let (folded, kept): (Vec<_>, Vec<_>) =
            (0..dst.rank()).partition(|&axis| dst.axes[axis].stride.is(0));
        let [dst, src] = [dst, src].map(|view| view.permuted(&[&kept[..], &folded].concat()));
        let widens =
            src.dtype.is_float() && src.dtype.bits() < 32 && !Function::Binary(op).is_bitwise();
        let dtype = if widens { DType::F32 } else { src.dtype };
        self.on_scalar_unit(|e| {
            e.for_each(&src.sizes()[..kept.len()], |e, at| {
                let ((place, so_far), part) = (e.accumulator(neutral(op, dtype)), src.at(at));
                e.for_each(&part.sizes(), |e, at| {
                    let next = e.load(&part.at(at)).cast(dtype);
                    e.builder
                        .assign(place, Function::Binary(op).apply(dtype, &[so_far.clone(), next]));
                });
                e.store(&dst.at(at), so_far);
            });
        });
    }
}
