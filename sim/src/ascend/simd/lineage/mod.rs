//! The [rules](crate::observe::lineage) of a SIMD function's operations.

mod arrange;
mod memory;

use smallvec::SmallVec;
use tiletime_isa::simd::{Arrange, LaneBinary, LaneUnary, Load, Reduce, SimdOp, Store, Wide};
use tiletime_isa::{Address, DType, Named};

use super::{Executor, Operation as Statement};
use crate::checks::Halt;
use crate::code::{Frame, SimdOperand};
use crate::lanes::register::{BLOCK, BYTES, Mask, Vector};
use crate::observe::lineage::Source::{Control, Value};
use crate::observe::lineage::{Cell, File, Links, Math, Operation, Source, scalars};

/// One run of a statement, with what decided where its lanes went.
struct Traced {
    op: SimdOp,
    dtype: DType,
    /// The first lane of each register, or the one value of a scalar.
    results: SmallVec<[Cell; 2]>,
    args: SmallVec<[Cell; 3]>,
    mask: Option<Cell>,
    enabled: Mask,
    merges: bool,
    /// Where its pointer leads, and its stride.
    memory: Option<(Address, i64)>,
    /// Its register of indices, or the mask by which it selects.
    routes: Option<Box<Vector>>,
}

fn first_lane(operand: SimdOperand, number: usize, dtype: DType) -> Cell {
    match operand {
        SimdOperand::Vector(_) => Cell::new(File::Vectors, (8 * BYTES * number) as i64, dtype),
        SimdOperand::Mask(_) => Cell::new(File::Masks, (BYTES * number) as i64, dtype).flag(),
        SimdOperand::Scalar(own, register) => Cell::scalar(register, 0, own),
    }
}

impl Executor<'_, '_, '_> {
    /// Carries out a statement under the eyes of the tracer.
    #[cold]
    pub(super) fn execute_traced(
        &mut self,
        statement: &Statement<'_>,
        frame: &Frame,
    ) -> Result<(), Halt> {
        let &Statement { code, results, args, mask, origin } = statement;
        let cell = |(&operand, number): (&_, _)| first_lane(operand, number, code.dtype);
        let vector = |at: usize| self.registers.vectors[args[at] as usize];
        let routes = match code.op {
            SimdOp::Load(Load::Gather | Load::GatherBlocks) | SimdOp::Arrange(Arrange::Permute) => {
                Some(vector(1))
            }
            SimdOp::Store(Store::Scatter) => Some(vector(2)),
            SimdOp::Arrange(Arrange::Select) => {
                Some(self.registers.masks[args[2] as usize].to_vector())
            }
            _ => None,
        };
        let memory = match code.op {
            SimdOp::Load(_) | SimdOp::Store(_) => {
                Some((self.port.resolve(args[0], origin.site)?, args[code.args.len() - 1] as i64))
            }
            _ => None,
        };
        let traced = Traced {
            op: code.op,
            dtype: code.dtype,
            results: code.results.iter().zip(results).map(cell).collect(),
            args: code.args.iter().zip(args.map(|it| it as usize)).map(cell).collect(),
            mask: code
                .mask
                .zip(mask)
                .map(|(slot, number)| cell((&SimdOperand::Mask(slot), number))),
            enabled: self.registers.enabled(statement),
            merges: code.merge,
            memory,
            routes: routes.map(Box::new),
        };
        let rule = move |links: &mut dyn Links| traced.link(links);
        let registers = &mut |cell| peek(self.registers, self.taints, frame, cell);
        self.port.begin_traced(origin.site, registers, rule);
        self.execute(statement)?;
        self.port.end_traced(&mut |cell| peek(self.registers, self.taints, frame, cell));
        Ok(())
    }
}

fn peek(
    real: &super::Registers,
    taints: &super::Taints,
    frame: &Frame,
    cell: Cell,
) -> Option<(u64, bool)> {
    let (bit, shadow) = (cell.bit as usize, taints.any.then_some(&taints.shadow));
    match cell.file {
        File::Vectors => {
            let (register, byte) = (bit / 8 / BYTES, bit / 8 % BYTES);
            let bytes = real
                .vectors
                .get(register)?
                .0
                .get(byte..byte + usize::from(cell.width.div_ceil(8)))?;
            Some((cell.read(bytes), shadow.is_none_or(|it| it.vectors[register].0[byte] == 0)))
        }
        File::Masks => {
            let is_set = |masks: &[Mask]| masks[bit / BYTES].bit(bit % BYTES);
            Some((is_set(&real.masks).into(), shadow.is_none_or(|it| !is_set(&it.masks))))
        }
        _ => scalars::peek(frame, cell),
    }
}

pub(crate) fn binary_math(op: LaneBinary) -> Math {
    match op {
        LaneBinary::Add => Math::Add,
        LaneBinary::Sub => Math::Sub,
        LaneBinary::Mul => Math::Mul,
        LaneBinary::Div => Math::Div,
        LaneBinary::ExpDiff => Math::NonZero,
        _ => Math::Other,
    }
}

pub(crate) fn fold_math(op: Reduce) -> Math {
    match op {
        Reduce::Sum | Reduce::BlockSum | Reduce::PairSum => Math::TreeSum,
        _ => Math::Other,
    }
}

impl Traced {
    fn operation(&self) -> Operation {
        let (name, math) = match self.op {
            SimdOp::Load(op) => (op.name(), Math::Copy),
            SimdOp::Store(op) => (op.name(), Math::Copy),
            SimdOp::Barrier(_) => ("mem_bar", Math::Copy),
            SimdOp::Unary(op @ (LaneUnary::Exp | LaneUnary::Sqrt)) => (op.name(), Math::NonZero),
            SimdOp::Unary(op) => (op.name(), Math::Other),
            SimdOp::Binary(op) => (op.name(), binary_math(op)),
            SimdOp::Fma => ("vfma", Math::Fma),
            SimdOp::Wide(op) => (op.name(), Math::Other),
            SimdOp::Compare(_) => ("vcmp", Math::Other),
            SimdOp::Convert(it) if it.to.is_float() || self.dtype.is_float() => {
                ("vcvt", Math::Convert)
            }
            SimdOp::Convert(_) => ("vcvt", Math::Other),
            SimdOp::Round(_) => ("vround", Math::Other),
            SimdOp::Reduce(op) => (op.name(), fold_math(op)),
            SimdOp::Histogram(op) => (op.name(), Math::Other),
            SimdOp::Arrange(op @ Arrange::Select) => (op.name(), Math::Select),
            SimdOp::Arrange(op @ (Arrange::Ramp | Arrange::RampDown | Arrange::PrefixCount)) => {
                (op.name(), Math::Other)
            }
            SimdOp::Arrange(op) => (op.name(), Math::Copy),
            SimdOp::Pattern(_) => ("pset", Math::Copy),
            SimdOp::Mask(op) => (op.name(), Math::Select),
        };
        Operation::new(name, math)
    }

    /// The bytes of a lane.
    fn width(&self) -> usize {
        crate::lanes::width(self.dtype)
    }

    fn lanes(&self) -> std::ops::Range<usize> {
        0..BYTES / self.width()
    }

    /// One lane of a vector or of a mask. A scalar stands for every lane.
    fn lane(&self, first: Cell, lane: usize) -> Cell {
        match first.file {
            File::Vectors => first.nth(lane),
            File::Masks => first.nth(lane * self.width()),
            _ => first,
        }
    }

    /// Links a result to its sources if the mask has the bit `governing` set.
    fn masked(
        &self,
        links: &mut dyn Links,
        (operation, governing): (Operation, usize),
        result: Cell,
        sources: impl IntoIterator<Item = Source>,
    ) {
        let mask = self.mask.map(|mask| Control(mask.nth(governing)));
        if self.enabled.bit(governing) {
            return links.one(operation, result, sources.into_iter().chain(mask));
        }
        let is_kept = self.merges || matches!(self.op, SimdOp::Store(_));
        let sources = is_kept.then_some(Value(result)).into_iter().chain(mask);
        links.one(operation.doing(Math::MaskedOff), result, sources);
    }

    /// Links bytes of the first result that take no lane.
    fn leave(&self, links: &mut dyn Links, bytes: impl Iterator<Item = usize>) {
        let first = self.results[0].typed(DType::U8);
        let zeroed = bytes.filter(|_| !self.merges).map(|at| first.nth(at));
        links.all(self.operation().doing(Math::Copy), zeroed, []);
    }

    fn link(&self, links: &mut dyn Links) {
        let operation = self.operation();
        let bytes = |first: Cell| if first.file == File::Masks { BLOCK } else { BYTES } as u64;
        let is_heeded = |&first: &Cell| links.heeds(operation.math, first, bytes(first));
        if !matches!(self.op, SimdOp::Store(_)) && !self.results.iter().any(is_heeded) {
            return;
        }
        if self.mask.is_some() && !matches!(self.op, SimdOp::Load(_) | SimdOp::Mask(_)) {
            links.enable(&mut self.lanes().map(|lane| self.enabled.bit(lane * self.width())));
        }
        match self.op {
            SimdOp::Load(op) => self.load(links, op),
            SimdOp::Store(op) => self.store(links, op),
            SimdOp::Barrier(_) => {}
            SimdOp::Arrange(op) => self.arrange(links, op),
            SimdOp::Mask(op) => self.combine_masks(links, op),
            SimdOp::Convert(conversion) => {
                self.convert(links, conversion.to, conversion.part.into())
            }
            SimdOp::Reduce(op) => self.reduce(links, op),
            SimdOp::Histogram(_) => {
                let (bins, counts) =
                    (self.results[0].typed(DType::U16), self.args[0].typed(DType::U16));
                (0..BYTES / 2)
                    .for_each(|at| links.one(operation, bins.nth(at), [Value(counts.nth(at))]));
                links.all(
                    operation,
                    (0..BYTES / 2).map(|at| bins.nth(at)),
                    self.terms(1, self.lanes()),
                );
            }
            SimdOp::Unary(_)
            | SimdOp::Binary(_)
            | SimdOp::Fma
            | SimdOp::Wide(
                Wide::Add | Wide::AddCarrying | Wide::Sub | Wide::SubCarrying | Wide::Mul,
            )
            | SimdOp::Compare(_)
            | SimdOp::Round(_)
            | SimdOp::Pattern(_) => self.lanewise(links),
        }
    }

    fn lanewise(&self, links: &mut dyn Links) {
        let operation = self.operation();
        for &result in &self.results {
            for lane in self.lanes() {
                let sources = self.args.iter().map(|&arg| Value(self.lane(arg, lane)));
                self.masked(
                    links,
                    (operation, lane * self.width()),
                    self.lane(result, lane),
                    sources,
                );
            }
            if result.file == File::Masks {
                let between = (0..BYTES).filter(|bit| bit % self.width() != 0);
                links.all(operation.doing(Math::Copy), between.map(|bit| result.nth(bit)), []);
            }
        }
    }

    /// The enabled ones among some lanes of an argument, and the mask bits of all.
    fn terms(&self, arg: usize, lanes: std::ops::Range<usize>) -> impl Iterator<Item = Source> {
        lanes.flat_map(move |lane| {
            let value =
                self.enabled.bit(lane * self.width()).then(|| Value(self.args[arg].nth(lane)));
            value.into_iter().chain(self.mask.map(|mask| Control(self.lane(mask, lane))))
        })
    }

    fn reduce(&self, links: &mut dyn Links, op: Reduce) {
        let (operation, first, all) = (self.operation(), self.results[0], self.lanes().len());
        let group = match op {
            Reduce::Sum | Reduce::Max | Reduce::Min => all,
            Reduce::BlockSum | Reduce::BlockMax | Reduce::BlockMin => BLOCK / self.width(),
            Reduce::PairSum => 2,
        };
        let mut written = 0;
        for at in 0..all / group {
            let results: &[Cell] = match (op, self.dtype) {
                (Reduce::Sum, DType::I16) => &[first.typed(DType::I32)],
                (Reduce::Sum, DType::U16) => &[first.typed(DType::U32)],
                (Reduce::Max | Reduce::Min, _) => {
                    &[first, first.nth(1).typed(self.dtype.unsigned())]
                }
                _ => &[first.nth(at)],
            };
            written += results.iter().map(|cell| usize::from(cell.width) / 8).sum::<usize>();
            links.all(
                operation,
                results.iter().copied(),
                self.terms(0, at * group..(at + 1) * group),
            );
        }
        self.leave(links, written..BYTES);
    }

    /// Each wide lane goes with one slot of the narrow type. A slot of 4-bit values is a whole byte.
    fn convert(&self, links: &mut dyn Links, to: DType, part: usize) {
        let (operation, from) = (self.operation(), self.dtype);
        let [narrow, wide] =
            [from.bits().min(to.bits()), from.bits().max(to.bits())].map(|it| it as usize);
        let (together, mut is_written) = (if narrow == 4 { 2 } else { 1 }, [false; BYTES]);
        for lane in 0..8 * BYTES / wide {
            let group = lane / together * together * wide;
            let slot = group + (part * together + lane % together) * narrow;
            let [source, result] =
                if from.bits() > to.bits() { [lane * wide, slot] } else { [slot, lane * wide] };
            let governing = if from.bits() > to.bits() { group } else { slot } / 8;
            is_written[result / 8..(result + to.bits() as usize).div_ceil(8)].fill(true);
            let (source, result) =
                (self.args[0].skip_bits(source), self.results[0].skip_bits(result));
            self.masked(links, (operation, governing), result.typed(to), [Value(source)]);
        }
        self.leave(links, (0..BYTES).filter(|&at| !is_written[at]));
    }
}
