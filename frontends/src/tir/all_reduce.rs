//! `tl::AscendAllReduce` of TileLang's `reduce.h`, with the template's own order of operations,
//! scratch accesses and barriers.

use tiletime_isa::{
    Action, BinaryOp, Builder, Builtin, Caching, Class, CompareOp, DType, Expr, Fence, Region,
    Space, VarId, WarpOp,
};

use super::Result;
use super::expr::float;
use super::handoff;
use super::kernel::Lowerer;
use super::simt::{WARP, exchange};

impl<'k> Lowerer<'k> {
    /// `parameters` is the text after the template's `<`.
    pub fn all_reduce(&mut self, parameters: &str, args: &'k [handoff::Expr]) -> Result<Expr> {
        self.require_threads("tl::AscendAllReduce")?;
        let (reducer, [threads, stride, first]) = parse(parameters)
            .ok_or_else(|| self.malformed(format!("cannot read `AscendAllReduce<{parameters}`")))?;
        let op = match reducer {
            "tl::SumOp" => WarpOp::Sum,
            "tl::MaxOp" => WarpOp::Max,
            "tl::MinOp" => WarpOp::Min,
            _ => return Err(self.unsupported(format!("a reduction over threads by `{reducer}`"))),
        };
        let (value, scratch) = match args {
            // The default is a null pointer, and in UB that is an address like any other.
            [value] => (self.scalar(value)?, Region::Memory(Space::Ub).into()),
            [value, scratch] => (self.scalar(value)?, self.scalar(scratch)?),
            _ => return Err(self.malformed("`AscendAllReduce` takes a value and a scratch buffer")),
        };
        let dtype = value.dtype;
        let total = self.out.variable("total", Class::Scalar(dtype), None);
        self.out.assign(total, value);
        let thread =
            self.out.bind("thread", (Expr::from(Builtin::ThreadX) - first).cast(DType::I32));
        let reduction = Reduction { op, dtype, total, thread, scratch, stride };
        reduction.run(&mut self.out, threads);
        Ok(reduction.total())
    }
}

/// The reducer's name, then the threads in a group, their stride and the first thread.
fn parse(parameters: &str) -> Option<(&str, [i64; 3])> {
    let mut parts = parameters.strip_suffix(">::run")?.split(',').map(str::trim);
    let reducer = parts.next()?;
    let mut number = |default| parts.next().map_or(Some(default), |text| text.parse::<u16>().ok());
    let [threads, stride, first] = [number(0)?, number(1)?, number(0)?].map(i64::from);
    (threads > 0 && stride > 0).then_some((reducer, [threads, stride, first]))
}

/// One reduction. Each step replaces `total` in every thread.
struct Reduction {
    op: WarpOp,
    dtype: DType,
    total: VarId,
    /// This thread's index, counted from the first that takes part.
    thread: Expr,
    scratch: Expr,
    /// The distance between threads whose values are combined.
    stride: i64,
}

fn below(value: &Expr, limit: i64) -> Expr {
    value.clone().compare(CompareOp::Lt, limit)
}

fn meet(out: &mut Builder) {
    out.push(Action::Fence(Fence::Threads));
}

impl Reduction {
    fn run(&self, out: &mut Builder, threads: i64) {
        let powers_of_two = threads.count_ones() == 1 && self.stride.count_ones() == 1;
        let shuffles = self.has_instruction() || matches!(self.dtype, DType::I64 | DType::U64);
        if threads <= self.stride {
        } else if !powers_of_two || !shuffles || self.stride > WARP {
            self.through_scratch(out, threads);
        } else if threads <= WARP {
            self.within_warp(out, threads);
        } else {
            self.across_warps(out, threads);
        }
    }

    fn has_instruction(&self) -> bool {
        matches!(self.dtype, DType::F32 | DType::I32 | DType::U32)
    }

    fn total(&self) -> Expr {
        Expr::read(self.dtype, self.total)
    }

    fn identity(&self) -> Expr {
        // The template's fallbacks for other types are 0 and -1, whatever their sign.
        match (self.op, self.dtype) {
            (WarpOp::Max, DType::F32) => float(DType::F32, f64::NEG_INFINITY),
            (WarpOp::Min, DType::F32) => float(DType::F32, f64::INFINITY),
            (WarpOp::Max, DType::I32) => Expr::from(i32::MIN).cast(DType::I32),
            (WarpOp::Min, DType::I32) => Expr::from(i32::MAX).cast(DType::I32),
            (WarpOp::Min, _) => Expr::from(-1).cast(self.dtype),
            _ => Expr::constant(self.dtype, 0),
        }
    }

    /// Combines `other`, which is cheap to repeat, into the total.
    fn absorb(&self, out: &mut Builder, other: Expr) {
        let prefer = |op| self.total().compare(op, &other).select(self.total(), &other);
        let combined = match self.op {
            WarpOp::Max => prefer(CompareOp::Gt),
            WarpOp::Min => prefer(CompareOp::Lt),
            _ => self.total() + &other,
        };
        out.assign(self.total, combined);
    }

    fn slot(&self, index: Expr) -> Expr {
        &self.scratch + index.cast(DType::I64) * self.dtype.bytes_for(1)
    }

    fn fetch(&self, index: Expr) -> Expr {
        Expr::load(self.dtype, self.slot(index), Caching::Cached)
    }

    fn publish(&self, out: &mut Builder, index: Expr) {
        let (pointer, value) = (self.slot(index), self.total());
        out.push(Action::Store { pointer, value, caching: Caching::Cached });
    }

    fn lane(&self) -> Expr {
        self.thread.clone().binary(BinaryOp::And, WARP - 1)
    }

    fn within_warp(&self, out: &mut Builder, threads: i64) {
        if !self.has_instruction() || self.stride != 1 || threads < WARP / 2 {
            let distances = std::iter::successors(Some(threads / 2), |distance| Some(distance / 2));
            for distance in distances.take_while(|&distance| distance >= self.stride) {
                let other = exchange(out, WarpOp::ShuffleXor, self.total(), Some(distance.into()));
                self.absorb(out, other);
            }
        } else if threads == WARP {
            self.whole_warp(out);
        } else {
            for group in 0..WARP / threads {
                let mine = (self.lane() / threads).compare(CompareOp::Eq, group);
                let offered = mine.clone().select(self.total(), self.identity());
                let reduced = exchange(out, self.op, offered, None);
                out.assign(self.total, mine.select(reduced, self.total()));
            }
        }
    }

    fn whole_warp(&self, out: &mut Builder) {
        let reduced = exchange(out, self.op, self.total(), None);
        out.assign(self.total, reduced);
    }

    fn across_warps(&self, out: &mut Builder, threads: i64) {
        let (stride, lane) = (self.stride, self.lane());
        let partials = threads / WARP * stride;
        let (member, base) = (&self.thread % threads, &self.thread / threads * partials);
        self.within_warp(out, WARP);
        out.when(below(&lane, stride), |out| {
            self.publish(out, &self.thread / WARP * stride + &lane)
        });
        meet(out);
        out.when(below(&member, WARP), |out| {
            if stride == 1 || partials <= WARP {
                let partial =
                    below(&lane, partials).select(self.fetch(&base + &lane), self.identity());
                out.assign(self.total, partial);
                if stride == 1 {
                    self.whole_warp(out)
                } else {
                    self.within_warp(out, partials)
                }
                return;
            }
            out.assign(self.total, self.identity());
            out.when(below(&lane, stride), |out| {
                out.repeat("warp", threads / WARP, |out, warp| {
                    let partial = out.bind("partial", self.fetch(&base + warp * stride + &lane));
                    self.absorb(out, partial);
                });
            });
        });
        meet(out);
        out.when(below(&member, stride), |out| self.publish(out, &base + &member));
        self.collect(out, base + member % stride);
    }

    fn through_scratch(&self, out: &mut Builder, threads: i64) {
        let (member, base) = (&self.thread % threads, &self.thread / threads * threads);
        self.publish(out, self.thread.clone());
        meet(out);
        out.when(below(&member, self.stride), |out| {
            out.repeat("other", (threads - 1) / self.stride, |out, other| {
                let value =
                    out.bind("partial", self.fetch(&self.thread + (other + 1) * self.stride));
                self.absorb(out, value);
            });
            self.publish(out, self.thread.clone());
        });
        self.collect(out, base + member % self.stride);
    }

    /// Every thread reads its group's result.
    fn collect(&self, out: &mut Builder, index: Expr) {
        meet(out);
        out.assign(self.total, self.fetch(index));
        meet(out);
    }
}
