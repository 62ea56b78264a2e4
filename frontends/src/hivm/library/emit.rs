//! Control flow that vanishes where constants decide it, and the ordering that expansions need.

use tiletime_isa::instr::{Barrier, Issue, SetFlag, WaitFlag};
use tiletime_isa::{Action, Builder, CoreKind, DType, Expr, Pipe};
use tiletime_models::Chip;

use super::int::{Cond, Int};
use crate::hivm::sync::LIBRARY_FLAG;

/// The most turns of a loop that are written out one by one.
const UNROLL_LIMIT: i64 = 16;

/// Appends the statements of one op.
pub(super) struct Emitter<'a> {
    pub builder: &'a mut Builder,
    pub chip: &'a Chip,
}

impl Emitter<'_> {
    /// Whether vector work is done in SIMD functions, rather than by instructions from UB to UB.
    pub fn has_registers(&self) -> bool {
        self.chip.simd.is_some()
    }

    /// Whether the chip has this instruction from UB to UB.
    pub fn takes(&self, name: &str, dtype: DType) -> bool {
        self.chip.vector.as_ref().is_some_and(|unit| unit.takes(name, dtype, None))
    }

    /// Whether it has a conversion from UB to UB.
    pub fn converts(&self, from: DType, to: DType) -> bool {
        self.chip.vector.as_ref().is_some_and(|unit| unit.takes("vconv", from, Some(to)))
    }

    /// Whether a stride in blocks fits every instruction.
    pub fn fits_a_stride(&self, blocks: &Int) -> Cond {
        blocks.at_most(self.chip.vector.as_ref().map_or(0, |unit| unit.binary_stride_limit as i64))
    }

    pub fn issue(&mut self, instr: impl Into<Issue>) {
        self.builder.issue(instr);
    }

    /// Makes later vector work see the earlier.
    pub fn barrier(&mut self) {
        let pipe = self.chip.cores.get(&CoreKind::Vector).and_then(|core| core.pipes.get(&Pipe::V));
        if !pipe.is_some_and(|rules| rules.ordered) {
            self.issue(Barrier::issue().pipe(Pipe::V));
        }
    }

    /// Runs `work` on the scalar unit, after the earlier vector work and before the later.
    pub fn on_scalar_unit<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        self.hand_over(Pipe::V, Pipe::S);
        let result = work(self);
        self.hand_over(Pipe::S, Pipe::V);
        result
    }

    fn hand_over(&mut self, from: Pipe, to: Pipe) {
        self.issue(SetFlag::issue().from(from).to(to).id(LIBRARY_FLAG));
        self.issue(WaitFlag::issue().from(from).to(to).id(LIBRARY_FLAG));
    }

    /// Computes `value` once, here.
    pub fn bind(&mut self, value: Expr) -> Expr {
        self.builder.bind("t", value)
    }

    /// The same for a size that later expressions repeat often.
    pub fn bind_int(&mut self, value: Int) -> Int {
        if value.known().is_some() { value } else { self.bind(value.into()).into() }
    }

    /// The statements that `fill` appends, as a nested body.
    pub fn body(&mut self, fill: impl FnOnce(&mut Self)) -> Vec<tiletime_isa::Stmt> {
        let outer = self.builder.open();
        fill(self);
        self.builder.close(outer)
    }

    pub fn branch(
        &mut self,
        condition: Cond,
        then: impl FnOnce(&mut Self),
        otherwise: impl FnOnce(&mut Self),
    ) {
        match condition.known() {
            Some(true) => then(self),
            Some(false) => otherwise(self),
            None => {
                let (then, otherwise) = (self.body(then), self.body(otherwise));
                self.builder.push(Action::If(condition.0, then, otherwise));
            }
        }
    }

    pub fn when(&mut self, condition: Cond, then: impl FnOnce(&mut Self)) {
        self.branch(condition, then, |_| {});
    }

    /// Counts from 0 to below `count`.
    pub fn repeat(&mut self, count: &Int, turn: impl FnOnce(&mut Self, Int)) {
        match count.known() {
            Some(..=0) => {}
            Some(1) => turn(self, 0.into()),
            _ => {
                let var = self.builder.variable("i", tiletime_isa::Class::Scalar(DType::I64), None);
                let body = self.body(|e| turn(e, Expr::read(DType::I64, var).into()));
                let (start, end, step) = (0.into(), count.into(), 1.into());
                self.builder.push(Action::For { var, start, end, step, body });
            }
        }
    }

    /// The same for a few turns whose sizes depend on the counter, and so can fold if it is known.
    pub fn unrolled(&mut self, count: &Int, turn: impl Fn(&mut Self, Int)) {
        match count.known() {
            Some(count @ ..=UNROLL_LIMIT) => (0..count).for_each(|index| turn(self, index.into())),
            _ => self.repeat(count, turn),
        }
    }

    /// Visits every index of a shape, last axis fastest.
    pub fn for_each(&mut self, sizes: &[Int], visit: impl FnOnce(&mut Self, &[Int])) {
        self.nest(sizes, Vec::new(), Box::new(visit));
    }

    #[expect(clippy::type_complexity, reason = "a box ends the recursion of types")]
    fn nest(
        &mut self,
        sizes: &[Int],
        mut indices: Vec<Int>,
        visit: Box<dyn FnOnce(&mut Self, &[Int]) + '_>,
    ) {
        let Some(size) = sizes.get(indices.len()) else { return visit(self, &indices) };
        self.repeat(size, |e, index| {
            indices.push(index);
            e.nest(sizes, indices, visit);
        });
    }

    /// Cuts `total` repeats into what one instruction can do: `issue` gets the first and their number.
    pub fn in_batches(&mut self, total: &Int, issue: impl Fn(&mut Self, Int, Int)) {
        let limit = self.chip.vector.as_ref().map_or(1, |unit| i64::from(unit.repeat_limit.max(1)));
        // Eight repeats of any operand are whole blocks, so every batch starts aligned.
        let batch = if limit < 8 { limit } else { limit / 8 * 8 };
        if total.at_most(limit).known() == Some(true) {
            return self.when(total.above(0), |e| issue(e, 0.into(), total.clone()));
        }
        self.unrolled(&total.div_ceil(batch), |e, index| {
            let first = index * batch;
            issue(e, first.clone(), (total - first).min(batch));
        });
    }
}
