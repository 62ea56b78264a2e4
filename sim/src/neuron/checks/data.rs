//! The rules about the values of an instruction's operands. All give warnings, as the elements that
//! break them may be padding.

use tiletime_isa::instr::neuron::{Activation, Alu, Function, NcMatmul, SequenceBounds};
use tiletime_isa::instr::{Instr, View};
use tiletime_isa::{Address, Code, DType, Pipe};
use tiletime_models::neuron::InputRange;

use super::warn;
use crate::checks::{Port, scatter};
use crate::neuron::taint;
use crate::neuron::values::{self, Adds, Moves, Tile};

/// The whole numbers below this are exact in fp32.
const EXACT_IN_F32: f32 = (1 << f32::MANTISSA_DIGITS) as f32;

/// Checks an instruction whose values are about to be computed.
pub(crate) fn check_inputs(port: &mut Port<'_, '_>, instr: &Instr) {
    if let Some(moves) = Moves::of(instr).filter(|_| port.checks()) {
        indices(port, &moves);
    }
    match instr {
        _ if !port.tracks() => {}
        Instr::Activation(op) if op.engine == Pipe::Scalar => input_range(port, instr, op),
        Instr::NcMatmul(op) if op.onezero => ones_and_zeros(port, op),
        Instr::TensorScalar(op) => truth_values(port, op.op0, &[op.data]),
        Instr::TensorTensor(op) => truth_values(port, op.op, &[op.data1, op.data2]),
        Instr::SequenceBounds(op) => segment_ids(port, op),
        Instr::Random(_) | Instr::Dropout(_) => port.assume(
            "random numbers have the chip's distribution, and are not its stream",
            port.site,
        ),
        Instr::TopK(_) => {
            port.assume("`topk` gives all 16 partitions of a group the same result", port.site)
        }
        _ => {}
    }
}

/// Notes the results of an instruction that no document settles.
pub(crate) fn check_results(port: &mut Port<'_, '_>, instr: &Instr) {
    if let Instr::TensorScalar(op) = instr
        && (op.engine, op.data.dtype(), op.dst.dtype()) == (Pipe::GpSimd, DType::I32, DType::I32)
        && port.tracks()
        && first_defined(port, op.dst, |x| x.abs() >= EXACT_IN_F32).is_some()
    {
        port.assume(
            "AWS's compiler gives this int32 arithmetic to GpSimd, which is exact",
            port.site,
        );
    }
    let compares = |ops: &[Alu]| {
        ops.iter().any(|op| matches!(op, Alu::Maximum | Alu::Minimum | Alu::AbsMax | Alu::AbsMin))
    };
    let result = match instr {
        _ if !port.tracks() => None,
        Instr::TensorTensor(op) if compares(&[op.op]) => Some(op.dst),
        Instr::TensorScalar(op) if compares(&[op.op0, op.op1]) => Some(op.dst),
        Instr::ScalarTensorTensor(op) if compares(&[op.op0, op.op1]) => Some(op.dst),
        Instr::TensorScan(op) if compares(&[op.op0, op.op1]) => Some(op.dst),
        Instr::TensorReduce(op) if compares(&[op.op]) => Some(op.dst),
        Instr::PartitionReduce(op) if compares(&[op.op]) => Some(op.dst),
        Instr::Max8(op) => Some(op.dst),
        _ => instr.reduction().filter(|it| compares(&[it.op])).and_then(|it| it.dst),
    };
    if result.is_some_and(|view| first_defined(port, view, f32::is_nan).is_some()) {
        port.assume("the maximum or minimum of a NaN and a number is the NaN", port.site);
    }
}

/// The first element of a tile that `is_wanted` takes, apart from those that are undefined.
fn first_defined(
    port: &mut Port<'_, '_>,
    view: View,
    is_wanted: impl Fn(f32) -> bool,
) -> Option<f32> {
    let numbers = values::numbers(port.memories, view);
    numbers.iter().find(|&&number| is_wanted(number))?;
    let mut elements = numbers.into_iter().zip(taint::read(port, view));
    elements.find(|&(number, taint)| taint == 0 && is_wanted(number)).map(|(number, _)| number)
}

fn input_range(port: &mut Port<'_, '_>, instr: &Instr, op: &Activation) {
    let Some(range) = InputRange::of(op.function) else { return };
    let (arguments, len) = (values::arguments(op, port.memories), op.dst.row_len());
    if !arguments.iter().any(|&x| range.excludes(x)) {
        return;
    }
    let taints = taint::results(port, instr, &Adds::None).map_or(Vec::new(), |(_, taints)| taints);
    let elements = arguments.into_iter().zip(taints).enumerate();
    let outside = elements.filter(|&(_, (x, taint))| taint == 0 && range.excludes(x));
    let (zeros, others): (Vec<_>, Vec<_>) =
        outside.partition(|&(_, (x, _))| x == 0.0 && op.function == Function::Sqrt);
    if !zeros.is_empty() {
        port.assume("Scalar's square root of 0, which is below its valid range, is 0", port.site);
    }
    if let Some(&(at, (x, _))) = others.first() {
        let label = format!("gets {x:?} in element {} of partition {}", at % len, at / len);
        warn(port, Code::Illegal, &label, |finding| {
            finding(format!("Scalar's `{}` is valid only in {}", op.function, range.text))
                .note("the result here is the function's own, and the chip's may be any number")
                .help(range.remedy)
        });
    }
}

/// With the promise, the Tensor engine leaves out the second pass of an fp32 product.
fn ones_and_zeros(port: &mut Port<'_, '_>, op: &NcMatmul) {
    let has_others = |view| first_defined(port, view, |x| x != 0.0 && x != 1.0).is_some();
    if op.moving.dtype() == DType::F32 && [op.stationary, op.moving].into_iter().all(has_others) {
        warn(port, Code::Illegal, "multiplies here", |finding| {
            finding("an operand is promised to hold only ones and zeros, and neither does".into())
                .help("leave `is_stationary_onezero` and `is_moving_onezero` out")
        });
    }
}

/// `nki.language` wants only 0 and 1 under its logical operators.
fn truth_values(port: &mut Port<'_, '_>, op: Alu, inputs: &[View]) {
    if !matches!(op, Alu::LogicalNot | Alu::LogicalAnd | Alu::LogicalOr | Alu::LogicalXor) {
        return;
    }
    match inputs.iter().find_map(|&view| first_defined(port, view, |x| x != 0.0 && x != 1.0)) {
        Some(x) if op == Alu::LogicalNot => {
            warn(port, Code::Illegal, &format!("gets {x}"), |finding| {
                finding("`logical_not` is valid only for 0 and 1".into())
                    .note("it is an exclusive or with 1, so any other number stays true")
                    .help("use `nl.equal(x, 0)`")
            })
        }
        Some(_) => port.assume("a logical operator takes any number but 0 as true", port.site),
        None => {}
    }
}

fn segment_ids(port: &mut Port<'_, '_>, op: &SequenceBounds) {
    if let Some(id) = first_defined(port, op.ids, |id| id < 0.0 || id.fract() != 0.0) {
        warn(port, Code::Illegal, "the result is undefined", |finding| {
            finding(format!("a segment id is a whole number from 0 up, not {id}"))
        });
    }
}

fn indices(port: &mut Port<'_, '_>, moves: &Moves) {
    let (indices, len) = (moves.read_indices(port.memories), moves.range());
    for row in (0..moves.dst.rows()).step_by(moves.group) {
        if let Some(index) = moves.places(&indices, row).find(|&index| index >= len) {
            return warn(port, Code::OutOfBounds, "the result is undefined", |finding| {
                finding(format!("index {index} is outside the {len} elements of its partition"))
            });
        }
        if moves.scatter {
            let (dst, mut elements) = (moves.dst, Vec::new());
            Tile::new(View { at: dst.row(row), geometry: dst.with_rows(1, 1) })
                .for_each_element(|at| elements.push(Address { at, ..dst.at }));
            let places = moves.places(&indices, row).map(|index| elements[index]);
            let mut places: Vec<_> = places.zip(0..).collect();
            if scatter::check(port, ("elements", port.site), &mut places, |_, _| false).is_some() {
                return;
            }
        }
    }
}
