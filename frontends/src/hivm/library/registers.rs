//! Whole-tile work as SIMD functions, on chips whose vector unit has registers.

use tiletime_isa::simd::{
    Arrange, LaneBinary, LaneUnary, Load, MaskOp, Reduce, SimdArg, SimdOp, SimdStmt, Store,
};
use tiletime_isa::{Action, BinaryOp, DType, Expr, Place, UnaryOp};

use super::elementwise::Input;
use super::emit::Emitter;
use super::function::Function;
use super::int::Int;
use super::view::{Axis, View, bits, per_repeat};

/// One register's worth of a row: its first column, and the lanes that lie inside the row.
struct Strip {
    col: Int,
    live: Place,
}

impl Emitter<'_> {
    /// Applies `function` in one SIMD function, or calls `otherwise`.
    pub fn map_in_registers(
        &mut self,
        function: Function,
        dst: &View,
        inputs: &[Input],
        otherwise: impl FnOnce(&mut Self),
    ) {
        let dtype = dst.dtype;
        let rows = |view: &View| {
            let is_column = view.rank() > 1 && view.last().size.is(1);
            view.with_axes(&view.axes[..view.rank() - usize::from(is_column)])
        };
        let is_reachable = |input: &Input| match input {
            Input::View(view) => view.dtype == dtype && is_reachable(&rows(view)),
            Input::Scalar(value) => value.dtype == dtype,
        };
        let all_reachable = inputs.iter().all(is_reachable) && is_reachable(&dst.into());
        let Some(op) = lane_op(function).filter(|op| all_reachable && op.signature().takes(dtype))
        else {
            return otherwise(self);
        };
        let dst = rows(dst);
        self.simd_function(|e| {
            e.for_each(&dst.sizes()[..dst.rank() - 1], |e, at| {
                e.for_each_strip(&dst, |e, strip| {
                    let register = |input: &Input| match input {
                        Input::View(view) => e.load_strip(&rows(view).at(at), strip).into(),
                        Input::Scalar(value) => e.splat(value).into(),
                    };
                    let args: Vec<SimdArg> = inputs.iter().map(register).collect();
                    let result = e.compute(op, dtype, args);
                    e.store_strip(&dst.at(at), strip, &result);
                });
            });
        });
    }

    /// Folds the last axis of `src` into `dst`, which has the others, or calls `otherwise`.
    pub fn reduce_in_registers(
        &mut self,
        op: BinaryOp,
        neutral: &Expr,
        dst: &View,
        src: &View,
        otherwise: impl FnOnce(&mut Self),
    ) {
        let (dtype, fold) = match op {
            BinaryOp::Add => (src.dtype, Reduce::Sum),
            BinaryOp::Max => (src.dtype, Reduce::Max),
            BinaryOp::Min => (src.dtype, Reduce::Min),
            _ => return otherwise(self),
        };
        let is_native = is_reachable(src) && SimdOp::Reduce(fold).signature().takes(dtype);
        let Some(join) = lane_op(Function::Binary(op)).filter(|_| is_native) else {
            return otherwise(self);
        };
        self.simd_function(|e| {
            e.for_each(&dst.sizes(), |e, at| {
                let [so_far, nothing] = [neutral; 2].map(|value| e.splat(value));
                e.for_each_strip(src, |e, strip| {
                    let lanes = e.load_strip(&src.at(at), strip);
                    let args = [lanes.into(), (&nothing).into(), (&strip.live).into()];
                    let lanes = e.compute(SimdOp::Arrange(Arrange::Select), dtype, args);
                    e.update(&so_far, join, dtype, vec![(&so_far).into(), lanes.into()]);
                });
                let result = e.compute(SimdOp::Reduce(fold), dtype, [so_far.into()]);
                e.builder.simd(
                    SimdOp::Store(Store::First),
                    dtype,
                    [pointer(&dst.at(at)), result.into()],
                    None,
                );
            });
        });
    }

    /// Writes the running fold along the last axis, or calls `otherwise`. Within a register, each
    /// step doubles the number of lanes that a lane has taken in.
    pub fn scan_in_registers(
        &mut self,
        op: BinaryOp,
        neutral: &Expr,
        dst: &View,
        src: &View,
        otherwise: impl FnOnce(&mut Self),
    ) {
        let (dtype, permute) = (src.dtype, SimdOp::Arrange(Arrange::Permute));
        let is_native = |join: &SimdOp| {
            [join, &permute].iter().all(|op| op.signature().takes(dtype))
                && is_reachable(src)
                && is_reachable(dst)
        };
        let Some(join) = lane_op(Function::Binary(op)).filter(is_native) else {
            return otherwise(self);
        };
        self.simd_function(|e| {
            let shift = |level| {
                let first = Expr::from(-1_i64 << level).cast(dtype.unsigned());
                let from = e.compute(SimdOp::Arrange(Arrange::Ramp), first.dtype, [first.into()]);
                (
                    from,
                    e.compute(
                        SimdOp::Mask(MaskOp::First),
                        dtype,
                        [Expr::from(1_i64 << level).into()],
                    ),
                )
            };
            let shifts: Vec<_> = (0..per_repeat(dtype).ilog2()).map(shift).collect();
            let nothing = e.splat(neutral);
            e.for_each(&src.sizes()[..src.rank() - 1], |e, at| {
                let carried = e.splat(neutral);
                e.for_each_strip(src, |e, strip| {
                    let mut lanes = e.load_strip(&src.at(at), strip);
                    for (from, vacated) in &shifts {
                        let moved = e.compute(permute, dtype, [&lanes, from].map(SimdArg::from));
                        let args = [&nothing, &moved, vacated].map(SimdArg::from);
                        let moved = e.compute(SimdOp::Arrange(Arrange::Select), dtype, args);
                        lanes = e.compute(join, dtype, [moved.into(), lanes.into()]);
                    }
                    lanes = e.compute(join, dtype, [&carried, &lanes].map(SimdArg::from));
                    e.store_strip(&dst.at(at), strip, &lanes);
                    e.update(
                        &carried,
                        SimdOp::Arrange(Arrange::DupLast),
                        dtype,
                        vec![lanes.into()],
                    );
                });
            });
        });
    }

    /// Reads each row of `src` at the 32-bit indices of that row of `indices`, or calls `otherwise`.
    pub fn gather_in_registers(
        &mut self,
        dst: &View,
        src: &View,
        indices: &View,
        otherwise: impl FnOnce(&mut Self),
    ) {
        let is_native = |view: &View| bits(view.dtype) == 32 && is_reachable(view);
        if !([dst, src, indices].into_iter().all(is_native) && src.last().stride.is(1)) {
            return otherwise(self);
        }
        self.simd_function(|e| {
            e.for_each(&dst.sizes()[..dst.rank() - 1], |e, at| {
                e.for_each_strip(dst, |e, strip| {
                    let indices = e.load_strip(&indices.at(at), strip);
                    let args = [pointer(&src.at(at)), indices.into()];
                    let found = e.builder.simd(
                        SimdOp::Load(Load::Gather),
                        dst.dtype,
                        args,
                        Some(&strip.live),
                    );
                    e.store_strip(&dst.at(at), strip, &found[0]);
                });
            });
        });
    }

    fn simd_function(&mut self, fill: impl FnOnce(&mut Self)) {
        let body = self.body(fill);
        self.builder.push(Action::Vector(crate::auto_sync::function(body).0));
    }

    fn compute(&mut self, op: SimdOp, dtype: DType, args: impl Into<Vec<SimdArg>>) -> Place {
        self.builder.simd(op, dtype, args, None).swap_remove(0)
    }

    /// The same into a register that a loop carries.
    fn update(&mut self, register: &Place, op: SimdOp, dtype: DType, args: Vec<SimdArg>) {
        let results = vec![register.clone()];
        self.builder.push(Action::Simd(SimdStmt {
            op,
            dtype,
            results,
            args,
            mask: None,
            merge: false,
        }));
    }

    fn splat(&mut self, value: &Expr) -> Place {
        self.compute(SimdOp::Arrange(Arrange::Dup), value.dtype, [value.clone().into()])
    }

    fn for_each_strip(&mut self, view: &View, visit: impl FnOnce(&mut Self, &Strip)) {
        let (size, lanes) = (&view.last().size, per_repeat(view.dtype));
        self.repeat(&size.div_ceil(lanes), |e, index| {
            let col = index * lanes;
            let live = e.compute(
                SimdOp::Mask(MaskOp::First),
                view.dtype,
                [Expr::from(size - &col).into()],
            );
            visit(e, &Strip { col, live });
        });
    }

    fn load_strip(&mut self, row: &View, strip: &Strip) -> Place {
        let start = row.slice(0, &strip.col, 0);
        let mode = match row.last().stride.known() {
            Some(0) => Load::Broadcast,
            Some(1) if start.has_aligned_rows().known() == Some(true) => Load::Whole,
            Some(1) => Load::Unaligned,
            _ => {
                let (origin, indices) = self.lane_indices(row, strip);
                let gather = SimdOp::Load(Load::Gather);
                return self
                    .builder
                    .simd(gather, row.dtype, [origin, indices], Some(&strip.live))
                    .swap_remove(0);
            }
        };
        self.compute(SimdOp::Load(mode), row.dtype, [pointer(&start)])
    }

    fn store_strip(&mut self, row: &View, strip: &Strip, register: &Place) {
        let start = row.slice(0, &strip.col, 0);
        let (mode, args) = if !row.last().stride.is(1) {
            let (origin, indices) = self.lane_indices(row, strip);
            (Store::Scatter, vec![origin, register.into(), indices])
        } else if start.has_aligned_rows().known() == Some(true) {
            (Store::Whole, vec![pointer(&start), register.into()])
        } else {
            (Store::Unaligned, vec![pointer(&start), register.into()])
        };
        self.builder.simd(SimdOp::Store(mode), row.dtype, args, Some(&strip.live));
    }

    /// A pointer, and the index from there of each lane of a strided strip. Indices have no sign, so
    /// a strip that runs backward counts from its far end.
    fn lane_indices(&mut self, row: &View, strip: &Strip) -> (SimdArg, SimdArg) {
        let (dtype, stride) = (row.dtype.unsigned(), &row.last().stride);
        let far_end = (&row.last().size - &strip.col).min(per_repeat(dtype)) - 1;
        let lowest = if stride.known() < Some(0) { far_end } else { 0.into() };
        let lanes = self.compute(
            SimdOp::Arrange(Arrange::Ramp),
            dtype,
            [Expr::from(&lowest * -1).cast(dtype).into()],
        );
        let args = [lanes.into(), Expr::from(stride).cast(dtype).into()];
        let indices = self.compute(SimdOp::Binary(LaneBinary::Mul), dtype, args);
        (pointer(&row.slice(0, &strip.col + lowest, 0)), indices.into())
    }
}

fn pointer(view: &View) -> SimdArg {
    Expr::from(view.pointer()).into()
}

/// Whether loads and stores can walk the rows of `view`. An index is as wide as an element.
fn is_reachable(view: &View) -> bool {
    let Axis { stride, .. } = view.last();
    match (bits(view.dtype), stride.known().map(i64::unsigned_abs)) {
        (8.., Some(_)) if stride.is(0) || stride.is(1) => true,
        (width @ (16 | 32), Some(stride)) => stride < (1 << width) / per_repeat(view.dtype) as u64,
        _ => false,
    }
}

fn lane_op(function: Function) -> Option<SimdOp> {
    Some(match function {
        Function::Copy => SimdOp::Arrange(Arrange::Move),
        Function::Relu => SimdOp::Unary(LaneUnary::Relu),
        Function::Unary(op) => SimdOp::Unary(match op {
            UnaryOp::Abs => LaneUnary::Abs,
            UnaryOp::Not => LaneUnary::Not,
            UnaryOp::Exp => LaneUnary::Exp,
            UnaryOp::Ln => LaneUnary::Ln,
            UnaryOp::Sqrt => LaneUnary::Sqrt,
            _ => return None,
        }),
        Function::Binary(op) => SimdOp::Binary(match op {
            BinaryOp::Add => LaneBinary::Add,
            BinaryOp::Sub => LaneBinary::Sub,
            BinaryOp::Mul => LaneBinary::Mul,
            BinaryOp::Div => LaneBinary::Div,
            BinaryOp::Max => LaneBinary::Max,
            BinaryOp::Min => LaneBinary::Min,
            BinaryOp::And => LaneBinary::And,
            BinaryOp::Or => LaneBinary::Or,
            BinaryOp::Xor => LaneBinary::Xor,
            BinaryOp::Shl => LaneBinary::Shl,
            BinaryOp::Shr => LaneBinary::Shr,
            _ => return None,
        }),
        _ => return None,
    })
}
