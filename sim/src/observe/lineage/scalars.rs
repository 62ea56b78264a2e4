//! The rules of flat code, which a scalar unit, a SIMD function and SIMT threads share.

use std::ops::Range;

use smallvec::SmallVec;
use tiletime_isa::{Address, AtomicOp, BinaryOp, DType, Named, UnaryOp};

use super::Source::{Control, Value};
use super::{Cell, File, Links, Math, Operation, Rule};
use crate::code::{AtomicCode, Effect, Frame, Op, Reg, taint};

/// The type of a register that is only copied, or used as an address.
const WORD: DType = DType::I64;

/// Each longest range of the threads that take a step. Outside a SIMT function there is only thread 0.
pub(crate) type Threads = SmallVec<[Range<usize>; 1]>;

/// The numbers that an issued instruction computes with.
pub(super) fn carried_numbers(issue: u32) -> Cell {
    Cell::slot(File::Passed(issue), 0, WORD)
}

/// Its addresses, counts and modes, and the branches that led to it.
pub(super) fn other_operands(issue: u32) -> Cell {
    Cell::slot(File::Passed(issue), 1, WORD)
}

fn argument(issue: u32, position: usize) -> Cell {
    Cell::slot(File::Passed(issue), 2 + position, WORD)
}

/// The value of a cell among the registers of a frame.
pub(crate) fn peek(frame: &Frame, cell: Cell) -> Option<(u64, bool)> {
    cell.register().map(|(register, _)| (frame.get(register), frame.taints(register) == 0))
}

/// Whether `links` cares about a register in any thread.
fn heeds(links: &dyn Links, math: Math, first: Cell) -> bool {
    links.heeds(math, first, 1 << u16::BITS)
}

fn each(threads: &Threads) -> impl Iterator<Item = u16> {
    threads.iter().flat_map(Range::clone).map(|thread| thread as u16)
}

/// The rule of the op at `pc`, which is no effect. `value` gives what a thread holds in a register.
pub(crate) fn op_rule(
    ops: &[Op],
    pc: usize,
    threads: Threads,
    value: &dyn Fn(Reg, u16) -> u64,
) -> impl Rule + use<> {
    let op = ops[pc];
    // The register that each thread chooses, where the op has a choice.
    let element = |first: Reg, index, thread| first.wrapping_add(value(index, thread) as Reg);
    let choose = |thread| match op {
        Op::Select { condition, then, .. } if value(condition, thread) != 0 => Some(then),
        Op::Select { otherwise, .. } => Some(otherwise),
        Op::GetElement { first, index, .. } | Op::SetElement { first, index, .. } => {
            Some(element(first, index, thread))
        }
        _ => None,
    };
    let choices: Box<[Reg]> = each(&threads).map_while(choose).collect();
    let is_part_of_select = taint::jumps_within_select(ops, pc);
    move |links: &mut dyn Links| match op {
        Op::JumpUnless { .. } if is_part_of_select => {}
        Op::JumpUnless { condition, .. } => branch(links, &threads, &[condition]),
        Op::LoopNext { counter, step, end, .. } => {
            branch(links, &threads, &[counter, step, end]);
            let operation = Operation::new("loop", Math::Other);
            compute(links, &threads, operation, (counter, WORD), &[(counter, WORD), (step, WORD)]);
        }
        Op::Select { .. } | Op::GetElement { .. } | Op::SetElement { .. } => {
            each(&threads).zip(&choices).for_each(|(thread, &it)| choice(links, op, thread, it))
        }
        _ => arithmetic(links, op, &threads),
    }
}

fn branch(links: &mut dyn Links, threads: &Threads, conditions: &[Reg]) {
    if heeds(links, Math::Copy, Cell::branches(0)) {
        for thread in each(threads) {
            let conditions = conditions.iter().map(|&it| Cell::scalar(it, thread, WORD));
            let sources = conditions.chain([Cell::branches(thread)]).map(Control);
            links.one(Operation::new("branch", Math::Copy), Cell::branches(thread), sources);
        }
    }
}

fn choice(links: &mut dyn Links, op: Op, thread: u16, chosen: Reg) {
    let cell = |register| Cell::scalar(register, thread, WORD);
    let (copy, select) =
        (Operation::new("copy", Math::Copy), Operation::new("select", Math::Select));
    let (operation, to, from, by) = match op {
        Op::Select { dst, condition, .. } => {
            (select, dst, chosen, Value(Cell::scalar(condition, thread, DType::Bool)))
        }
        Op::GetElement { dst, index, .. } => (copy, dst, chosen, Control(cell(index))),
        Op::SetElement { a, index, .. } => (copy, chosen, a, Control(cell(index))),
        _ => return,
    };
    links.one(operation, cell(to), [Value(cell(from)), by]);
}

fn arithmetic(links: &mut dyn Links, op: Op, threads: &Threads) {
    let mut compute = |name, math, result, sources: &[_]| {
        compute(links, threads, Operation::new(name, math), result, sources)
    };
    match op {
        Op::Move { dst, a } => compute("copy", Math::Copy, (dst, WORD), &[(a, WORD)]),
        Op::Chosen { dst, condition, a } => {
            compute("select", Math::Select, (dst, WORD), &[(a, WORD), (condition, DType::Bool)])
        }
        Op::Unary { op, dtype, dst, a } => {
            use UnaryOp::*;
            let is_non_zero = matches!(op, Exp | Exp2 | Exp10 | Sqrt | Rsqrt);
            let math = if is_non_zero { Math::NonZero } else { Math::Other };
            compute(op.name(), math, (dst, dtype), &[(a, dtype)])
        }
        Op::Binary { op, dtype, dst, a, b } => {
            compute(op.name(), binary_math(op), (dst, dtype), &[(a, dtype), (b, dtype)])
        }
        Op::Compare { op, dtype, dst, a, b } => {
            compute(op.name(), Math::Other, (dst, DType::Bool), &[(a, dtype), (b, dtype)])
        }
        Op::Fma { dtype, dst, a, b, c } => {
            compute("fma", Math::Fma, (dst, dtype), &[a, b, c].map(|it| (it, dtype)))
        }
        Op::Cast { from, to, dst, a } => {
            // Compilers cut and pack words with casts between integers.
            let math = if from.is_float() || to.is_float() { Math::Convert } else { Math::Other };
            compute("convert", math, (dst, to), &[(a, from)])
        }
        Op::Bitcast { to, dst, a } => compute("bitcast", Math::Select, (dst, to), &[(a, WORD)]),
        _ => {}
    }
}

pub(crate) fn binary_math(op: BinaryOp) -> Math {
    match op {
        BinaryOp::Add => Math::Add,
        BinaryOp::Sub => Math::Sub,
        BinaryOp::Mul => Math::Mul,
        BinaryOp::Div => Math::Div,
        BinaryOp::Pow => Math::NonZero,
        _ => Math::Other,
    }
}

fn compute(
    links: &mut dyn Links,
    threads: &Threads,
    operation: Operation,
    (dst, dtype): (Reg, DType),
    sources: &[(Reg, DType)],
) {
    if heeds(links, operation.math, Cell::scalar(dst, 0, dtype)) {
        for thread in each(threads) {
            let sources = sources.iter().map(|&(it, dtype)| Value(Cell::scalar(it, thread, dtype)));
            links.one(operation, Cell::scalar(dst, thread, dtype), sources);
        }
    }
}

/// A load, a store or an atomic update of one element by each thread.
#[derive(Clone, Copy)]
pub(crate) enum ElementAccess {
    Load { dtype: DType, dst: Reg, pointer: Reg },
    Store { dtype: DType, pointer: Reg, value: Reg },
    Atomic(AtomicCode),
}

impl ElementAccess {
    pub fn of(effect: &Effect) -> Option<ElementAccess> {
        Some(match *effect {
            Effect::Load { dtype, dst, pointer, .. } => ElementAccess::Load { dtype, dst, pointer },
            Effect::Store { dtype, pointer, value, .. } => {
                ElementAccess::Store { dtype, pointer, value }
            }
            Effect::Atomic(atomic) => ElementAccess::Atomic(atomic),
            _ => return None,
        })
    }

    /// Links the accesses of some threads, each with its address.
    pub fn link(self, links: &mut dyn Links, accesses: impl Iterator<Item = (u16, Address)>) {
        let (mut old_values, mut terms) = (Vec::new(), Vec::new());
        for (thread, at) in accesses {
            let register = |register, dtype| Cell::scalar(register, thread, dtype);
            let controls = |pointer| [register(pointer, WORD), Cell::branches(thread)].map(Control);
            match self {
                ElementAccess::Load { dtype, dst, pointer } => {
                    let sources = [Value(Cell::at(at, dtype)), Control(register(pointer, WORD))];
                    links.one(Operation::new("load", Math::Copy), register(dst, dtype), sources);
                }
                ElementAccess::Store { dtype, pointer, value } => {
                    let sources =
                        [Value(register(value, dtype))].into_iter().chain(controls(pointer));
                    links.one(Operation::new("store", Math::Copy), Cell::at(at, dtype), sources);
                }
                ElementAccess::Atomic(AtomicCode { op, dtype, dst, pointer, value, expected }) => {
                    let math = if op == AtomicOp::Add { Math::Add } else { Math::Other };
                    let (held, term) = (Cell::at(at, dtype), register(value, dtype));
                    let expected = expected.map(|it| Control(register(it, dtype)));
                    let controls = controls(pointer).into_iter().chain(expected);
                    let sources = [held, term].map(Value).into_iter().chain(controls.clone());
                    links.one(Operation::new(op.name(), math), held, sources);
                    links.one(
                        Operation::new("load", Math::Copy),
                        register(dst, dtype),
                        [Value(held)],
                    );
                    old_values.push(register(dst, dtype));
                    terms.extend(controls.chain([Control(term)]));
                }
            }
        }
        // A thread sees what those before it have added.
        links.all(Operation::new("load", Math::Select), old_values, terms);
    }
}

/// The rule of issuing an instruction or calling a vector function, as the operation `issue`.
/// `operands` says of each register whether it is a number that the instruction computes with.
pub(crate) fn issue_rule(issue: u32, operands: Box<[(Reg, bool)]>, is_call: bool) -> impl Rule {
    move |links: &mut dyn Links| {
        let (operation, cell) =
            (Operation::new("issue", Math::Copy), |it| Cell::scalar(it, 0, WORD));
        let those = |wanted| operands.iter().filter(move |it| it.1 == wanted).map(|it| cell(it.0));
        let controls = those(false).chain([Cell::branches(0)]).map(Control);
        links.one(operation, other_operands(issue), controls);
        if !is_call {
            return links.one(operation, carried_numbers(issue), those(true).map(Value));
        }
        links.one(operation, carried_numbers(issue), []);
        for (position, from) in those(true).enumerate() {
            links.one(operation, argument(issue, position), [Value(from)]);
        }
    }
}

/// The rule of starting a vector function, whose `captures` take the arguments of the call `issue`.
pub(crate) fn start_rule(issue: u32, captures: Box<[Reg]>, threads: u16) -> impl Rule {
    move |links: &mut dyn Links| {
        for (position, &register) in captures.iter().enumerate() {
            if heeds(links, Math::Copy, Cell::scalar(register, 0, WORD)) {
                let results = (0..threads).map(|thread| Cell::scalar(register, thread, WORD));
                let source = [Value(argument(issue, position))];
                links.all(Operation::new("argument", Math::Copy), results, source);
            }
        }
        for file in [File::Scalars, File::Vectors, File::Masks, File::Branches] {
            links.forget(file);
        }
    }
}
