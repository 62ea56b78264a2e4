//! Maxima and minima with their indices.

use tiletime_isa::instr::{ReduceOrder, VectorReduce};
use tiletime_isa::{BinaryOp, CompareOp, DType, Expr, Named, UnaryOp};

use super::copy::with_rank;
use super::emit::Emitter;
use super::function::is_nan;
use super::reduce::{neutral, repeat_fold};
use super::view::{Temp, View, per_repeat};

/// A search along the last axis of `src`. The results have the other axes.
pub(super) struct Search {
    /// The maximum or the minimum. A NaN beats any number.
    pub op: BinaryOp,
    /// Whether the first of equal elements counts, rather than the last.
    pub takes_first: bool,
    pub src: View,
    pub value: View,
    pub index: View,
    /// What to give for each place of `src`, instead of its number.
    pub labels: Option<View>,
}

impl Emitter<'_> {
    pub fn search(&mut self, search: &Search, temp: &Temp) {
        let Search { src, index, .. } = search;
        let mut temp = temp.clone();
        let record = temp.take(DType::I32, &[2.into()]);
        let fold = repeat_fold(search.op).filter(|fold| self.takes(fold.name(), src.dtype));
        match fold.filter(|_| search.takes_first && index.dtype.bits() == 32) {
            None => self.search_scalar(search),
            Some(fold) => {
                let size = &src.last().size;
                let is_short = size.at_most(per_repeat(src.dtype)) & (src.rank() > 1);
                let short = |e: &mut Self| {
                    let (src, index) = (with_rank(src, 2), with_rank(index, 1));
                    e.for_each(&index.sizes()[..index.rank() - 1], |e, at| {
                        e.fold_repeats(
                            fold,
                            ReduceOrder::Value,
                            &with_rank(&search.value, 1).at(at),
                            &src.at(at),
                        );
                        e.fold_repeats(fold, ReduceOrder::Index, &index.at(at), &src.at(at));
                    });
                };
                let long = |e: &mut Self| {
                    e.for_each(&index.sizes(), |e, at| {
                        let instr = VectorReduce::issue()
                            .op(fold)
                            .order(ReduceOrder::ValueIndex)
                            .total(true);
                        e.issue(
                            instr
                                .dtype(src.dtype)
                                .dst(record.pointer())
                                .src(src.at(at).pointer())
                                .count(size),
                        );
                        e.on_scalar_unit(|e| {
                            let (value, found) =
                                (e.load(&record.with_type(src.dtype)), e.load(&record.moved(1)));
                            e.store(&search.value.at(at), value);
                            e.store(&index.at(at), found);
                        });
                    });
                };
                let is_possible =
                    src.is_aligned() & size.above(0) & (is_short.clone() | temp.suffices());
                self.branch(
                    is_possible,
                    |e| e.branch(is_short, short, long),
                    |e| e.search_scalar(search),
                );
            }
        }
        if let Some(labels) = &search.labels {
            self.on_scalar_unit(|e| {
                e.for_each(&index.sizes(), |e, at| {
                    let found = e.load(&index.at(at));
                    let label = e.load(&labels.at(at).at(&[found.into()]));
                    e.store(&index.at(at), label);
                });
            });
        }
    }

    fn search_scalar(&mut self, search: &Search) {
        let relation = match (search.op, search.takes_first) {
            (BinaryOp::Max, true) => CompareOp::Gt,
            (BinaryOp::Max, false) => CompareOp::Ge,
            (_, true) => CompareOp::Lt,
            (_, false) => CompareOp::Le,
        };
        self.on_scalar_unit(|e| {
            e.for_each(&search.index.sizes(), |e, at| {
                let (best_place, best) = e.accumulator(neutral(search.op, search.src.dtype));
                let ((found_place, found), row) = (e.accumulator(0.into()), search.src.at(at));
                e.repeat(&row.last().size, |e, col| {
                    let next = e.load(&row.at(std::slice::from_ref(&col)));
                    let mut wins = next.clone().compare(relation, &best);
                    if row.dtype.is_float() {
                        let stays = is_nan(&best).binary(BinaryOp::And, search.takes_first);
                        let nan_wins =
                            is_nan(&next).binary(BinaryOp::And, stays.unary(UnaryOp::Not));
                        wins = wins.binary(BinaryOp::Or, nan_wins);
                    }
                    let wins = e.bind(wins);
                    e.builder.assign(found_place, wins.clone().select(Expr::from(col), &found));
                    e.builder.assign(best_place, wins.select(next, &best));
                });
                e.store(&search.value.at(at), best);
                e.store(&search.index.at(at), found);
            });
        });
    }
}
