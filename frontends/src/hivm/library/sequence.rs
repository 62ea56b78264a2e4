//! Ops whose elements build on one another: ranges, running folds and sorts.

use tiletime_isa::instr::{MERGE_WAYS, RECORD_BYTES, SORT_LANES, VectorMerge, VectorSort};
use tiletime_isa::{Action, BinaryOp, DType, Expr};

use super::elementwise::Input;
use super::emit::Emitter;
use super::function::{Function, combine, is_nan, number};
use super::int::Int;
use super::reduce::neutral;
use super::view::{Temp, View, bits, per_block};

/// The places of a sort along the last axis.
pub(super) struct Sort {
    pub src: View,
    pub values: View,
    pub indices: Option<View>,
    pub descending: bool,
}

impl Emitter<'_> {
    /// Writes `start` plus each index times its step. In one dimension the scalar unit writes a
    /// block, and additions then double what is there.
    pub fn arange(&mut self, dst: &View, start: &Int, steps: &[Int]) {
        let slowly = |e: &mut Self, dst: &View| {
            e.on_scalar_unit(|e| {
                e.for_each(&dst.sizes(), |e, at| {
                    let value = at
                        .iter()
                        .zip(steps)
                        .fold(start.clone(), |sum, (index, step)| sum + index * step);
                    e.store(&dst.at(at), value.into());
                });
            });
        };
        let (size, block) = (&dst.last().size, per_block(dst.dtype));
        let doubling = |e: &mut Self| {
            let dst = dst.assume_aligned();
            slowly(e, &dst.slice(0, 0, block));
            e.unrolled(&(((size - 1) / block).log2() + 1), |e, level| {
                e.when(level.above(0), Self::barrier);
                let done = Int::from(block) << level;
                let count = (size - &done).min(&done);
                let step = Input::Scalar(Expr::from(&done * &steps[0]).cast(dst.dtype));
                let inputs = [Input::View(dst.slice(0, 0, &count)), step];
                e.map(
                    Function::Binary(BinaryOp::Add),
                    &dst.slice(0, done, count),
                    &inputs,
                    &Temp::none(),
                );
            });
        };
        let is_possible = dst.is_aligned() & size.above(block) & (dst.rank() == 1);
        self.branch(is_possible, doubling, |e| slowly(e, dst));
    }

    /// Writes the fold of each element with all before it along `axis`.
    pub fn scan(&mut self, op: BinaryOp, dst: &View, src: &View, axis: usize) {
        let (size, last) = (&src.axes[axis].size, src.rank() - 1);
        if src.axes[axis + 1..].iter().all(|inner| inner.size.is(1)) {
            let [dst, src] = [dst, src].map(|view| view.axis_moved(axis, last));
            let slowly = |e: &mut Self| {
                e.on_scalar_unit(|e| {
                    e.for_each(&src.sizes()[..last], |e, at| {
                        let (place, so_far) = e.accumulator(neutral(op, src.dtype));
                        e.repeat(size, |e, col| {
                            let at = [at, &[col]].concat();
                            let next = e.load(&src.at(&at));
                            e.builder.assign(place, combine(op, so_far.clone(), next));
                            e.store(&dst.at(&at), so_far);
                        });
                    });
                })
            };
            if self.has_registers() {
                return self.scan_in_registers(op, &neutral(op, src.dtype), &dst, &src, slowly);
            }
            return slowly(self);
        }
        let [dst, src] = [dst, src].map(|view| view.axis_moved(axis, 0));
        let first = [Int::from(0)];
        self.when(size.above(0), |e| e.copy(&dst.at(&first), &src.at(&first), &Temp::none()));
        self.repeat(&(size - 1), |e, index| {
            let (before, here) = ([index.clone()], [index + 1]);
            e.barrier();
            e.map_binary(op, &dst.at(&here), [&dst.at(&before), &src.at(&here)], &Temp::none());
        });
    }

    /// A running maximum or minimum that a NaN leaves as it is.
    pub fn scan_past_nan(&mut self, op: BinaryOp, dst: &View, src: &View, axis: usize) {
        self.builder.assume("a scan that passes over NaN runs on the scalar unit");
        let last = src.rank() - 1;
        let [dst, src] = [dst, src].map(|view| view.axis_moved(axis, last));
        self.on_scalar_unit(|e| {
            e.for_each(&src.sizes()[..last], |e, at| {
                let (place, so_far) = e.accumulator(number(src.dtype, f64::NAN));
                e.repeat(&src.last().size, |e, col| {
                    let at = [at, &[col]].concat();
                    let next = e.load(&src.at(&at));
                    let folded = is_nan(&so_far).select(&next, so_far.clone().binary(op, &next));
                    e.builder.assign(place, is_nan(&next).select(&so_far, folded));
                    e.store(&dst.at(&at), so_far);
                });
            });
        });
    }

    /// Sorts groups into records, merges them four at a time, and takes the records apart. The unit
    /// sorts downward only, so an upward sort inverts the signs before and after.
    pub fn sort(&mut self, sort: &Sort, temp: &Temp) {
        let (dtype, size, mut temp) = (sort.src.dtype, &sort.src.last().size, temp.clone());
        let row = std::slice::from_ref(size);
        let numbers = sort.indices.is_none().then(|| temp.take(DType::I32, row));
        let keys = (!sort.descending).then(|| temp.take(dtype, row));
        let records = [(); 2].map(|()| temp.take(DType::I64, row));
        let aligned =
            sort.indices.iter().fold(sort.src.is_aligned(), |all, it| all & it.is_aligned());
        let is_possible = aligned & temp.suffices();
        if is_possible.known() != Some(true) {
            let message = "`vsort` needs aligned rows and a temp buffer for its records";
            self.builder.push(Action::Assert(is_possible.0, message.into()));
        }
        let signed = if dtype.bits() == 16 { DType::I16 } else { DType::I32 };
        let invert = |e: &mut Self, dst: &View, src: &View| {
            let sign = Input::Scalar(Expr::from(1_i64 << (dtype.bits() - 1)).cast(signed));
            let inputs = [Input::View(src.with_type(signed)), sign];
            e.map(Function::Binary(BinaryOp::Add), &dst.with_type(signed), &inputs, &Temp::none());
        };
        self.for_each(&sort.src.sizes()[..sort.src.rank() - 1], |e, at| {
            let (src, values) = (sort.src.at(at).assume_aligned(), sort.values.at(at));
            let indices = sort.indices.as_ref().map(|indices| indices.at(at).assume_aligned());
            let Some(numbers) = indices.as_ref().or(numbers.as_ref()) else { return };
            e.arange(numbers, &0.into(), &[1.into()]);
            keys.iter().for_each(|keys| invert(e, keys, &src));
            e.barrier();
            let groups = VectorSort::issue().dtype(dtype).dst(records[0].pointer()).count(size);
            e.issue(groups.src(keys.as_ref().unwrap_or(&src).pointer()).indices(numbers.pointer()));
            let sorted = e.merge(dtype, &records, size);
            e.barrier();
            e.take_field(&values, &sorted, 0);
            indices.iter().for_each(|indices| e.take_field(indices, &sorted, 1));
            if !sort.descending {
                e.barrier();
                invert(e, &values, &values);
            }
        });
    }

    /// Merges sorted groups back and forth between two arrays, and returns the one with the result.
    fn merge(&mut self, dtype: DType, [first, second]: &[View; 2], size: &Int) -> View {
        let ways = i64::from(MERGE_WAYS.ilog2());
        let groups = size.div_ceil(i64::from(SORT_LANES));
        let passes = (groups * 2 - 1).log2().div_ceil(ways);
        let gap = size.round_up(per_block(second.dtype));
        let array = |pass: &Int| first.moved(pass % 2 * &gap);
        self.unrolled(&passes, |e, pass| {
            let (dst, src) = (array(&(&pass + 1)).pointer(), array(&pass).pointer());
            let run = Int::from(i64::from(SORT_LANES)) << (pass * ways);
            e.barrier();
            e.issue(VectorMerge::issue().dtype(dtype).dst(dst).src(src).run(run).count(size));
        });
        array(&passes)
    }

    /// Copies one field of each record.
    fn take_field(&mut self, dst: &View, records: &View, field: i64) {
        let every = 8 * RECORD_BYTES as i64 / bits(dst.dtype);
        self.take_channel(
            dst,
            &records.with_type(dst.dtype).with_last(&dst.last().size, every),
            field,
        );
    }
}
