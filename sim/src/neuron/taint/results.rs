//! The rule by which each of the engines' instructions passes taints on.

use tiletime_isa::instr::neuron::{Alu, NcMatmul, PARTITIONS, StreamShuffle, TensorScan};
use tiletime_isa::instr::{Class, Instr, Source, View};
use tiletime_isa::{BinaryOp, DType};

use super::{merge, read};
use crate::checks::Port;
use crate::code::Sink;
use crate::lanes::taint::{self as rules, Taint, vector as lanes};
use crate::neuron::values::{self as values, Adds, Choice, Moves};

/// Each item repeated, so that there are `len` in all.
pub(super) fn stretch<T: Copy>(items: Vec<T>, len: usize) -> Vec<T> {
    items.iter().flat_map(|&item| std::iter::repeat_n(item, len / items.len())).collect()
}

/// The elements of an operand: their taints, and their values unless those are only being computed.
struct Operand {
    taints: Vec<Taint>,
    values: Option<Vec<f32>>,
}

impl Operand {
    /// A source, stretched to the shape of `dst`.
    fn new(port: &mut Port<'_, '_>, source: Source, dst: View) -> Operand {
        let (taints, values) = match source {
            Source::View(view) => (read(port, view), values::numbers(port.memories, view)),
            Source::Real(number) => (vec![0], vec![number as f32]),
        };
        Operand {
            taints: stretch(taints, dst.elements()),
            values: Some(stretch(values, dst.elements())),
        }
    }

    /// The result of `op` on this operand and `other`.
    fn with(mut self, op: Alu, other: &Operand) -> Operand {
        let like = match op {
            Alu::Bypass => return self,
            Alu::Multiply | Alu::LogicalAnd | Alu::BitwiseAnd => BinaryOp::Mul,
            Alu::Add | Alu::Subtract => BinaryOp::Add,
            Alu::Maximum => BinaryOp::Max,
            Alu::Minimum => BinaryOp::Min,
            _ => BinaryOp::Div,
        };
        // A value that is not known may be the zero that masks the other.
        let bits = |values: &Option<Vec<f32>>, at: usize| {
            values.as_ref().map_or(0, |it| it[at].to_bits().into())
        };
        for (at, (taint, &theirs)) in self.taints.iter_mut().zip(&other.taints).enumerate() {
            let values = [bits(&self.values, at), bits(&other.values, at)];
            *taint = rules::taint_of(rules::binary(
                like,
                DType::F32,
                values,
                [(*taint).into(), theirs.into()],
            ));
        }
        Operand { taints: self.taints, values: None }
    }
}

/// The result of an instruction that is not opaque, with its taints.
pub(crate) fn results(
    port: &mut Port<'_, '_>,
    instr: &Instr,
    adds: &Adds,
) -> Option<(View, Vec<Taint>)> {
    if let Some(choice) = Choice::of(instr, port.memories) {
        return Some((choice.dst, chosen(port, &choice)));
    }
    let mut chain = |dst: View, data: View, steps: &[(Alu, Source)]| {
        let first = Operand::new(port, Source::View(data), dst);
        let step =
            |so_far: Operand, &(op, source)| so_far.with(op, &Operand::new(port, source, dst));
        (dst, steps.iter().fold(first, step).taints)
    };
    Some(match instr {
        Instr::TensorTensor(op) => chain(op.dst, op.data1, &[(op.op, Source::View(op.data2))]),
        Instr::TensorScalar(op) => {
            chain(op.dst, op.data, &[(op.op0, op.operand0), (op.op1, op.operand1)])
        }
        Instr::ScalarTensorTensor(op) => {
            chain(op.dst, op.data, &[(op.op0, op.operand0), (op.op1, Source::View(op.operand1))])
        }
        Instr::Activation(op) => chain(op.dst, op.data, &[(op.op0, op.scale), (op.op1, op.bias)]),
        Instr::PartitionReduce(op) if op.dst.elements() == op.data.row_len() => {
            let mut taints = vec![0; op.dst.elements()];
            read(port, op.data).chunks(taints.len()).for_each(|row| merge(&mut taints, row));
            (op.dst, taints)
        }
        Instr::NcTranspose(op) => (
            op.dst,
            values::swap_ends(&read(port, op.data), [op.data.rows(), 1, op.data.row_len()], 1),
        ),
        Instr::NcMatmul(op) if !op.double_row => (op.dst, product(port, op, adds)),
        Instr::Cumulative(op) => {
            let (dst, mut taints) = chain(op.dst, op.src, &[(op.op0, op.operand0)]);
            for row in taints.chunks_mut(dst.row_len()) {
                (1..row.len()).for_each(|at| row[at] = row[at].max(row[at - 1]));
            }
            (dst, taints)
        }
        Instr::TensorScan(op) => (op.dst, scan(port, op)),
        Instr::Dropout(op) => (op.dst, read(port, op.data)),
        Instr::MatchReplace8(op) => (op.dst, read(port, op.data)),
        Instr::BnStats(op) => by_partition(port, op.dst, op.data),
        Instr::BnAggr(op) => by_partition(port, op.dst, op.data),
        Instr::Max8(op) => by_partition(port, op.dst, op.src),
        Instr::FindIndex8(op) => by_partition(port, op.dst, op.values),
        Instr::StreamShuffle(op) => (op.dst, shuffle(port, op)),
        _ => match Moves::of(instr) {
            Some(moves) => (moves.dst, indexed(port, &moves)),
            None => return by_class(port, instr),
        },
    })
}

/// Each element has the taint of the side that it takes, and of what has decided that.
fn chosen(port: &mut Port<'_, '_>, Choice { dst, keeps, sides, deciders }: &Choice) -> Vec<Taint> {
    let [kept, replaced] = sides.map(|side| Operand::new(port, side, *dst).taints);
    let side = |(at, &keeps): (usize, &bool)| if keeps { kept[at] } else { replaced[at] };
    let mut taints: Vec<Taint> = keeps.iter().enumerate().map(side).collect();
    deciders.iter().for_each(|&it| merge(&mut taints, &Operand::new(port, it, *dst).taints));
    taints
}

/// Each partition of `dst` depends on all of that partition of `src`.
fn by_partition(port: &mut Port<'_, '_>, dst: View, src: View) -> (View, Vec<Taint>) {
    let rows = read(port, src).chunks(src.row_len()).map(lanes::any).collect();
    (dst, stretch(rows, dst.elements()))
}

/// A taint is carried along the partition, and is faint once a defined zero has multiplied it.
fn scan(port: &mut Port<'_, '_>, op: &TensorScan) -> Vec<Taint> {
    let (factors, len) = (values::numbers(port.memories, op.data0), op.dst.row_len());
    let initial = Operand::new(port, op.initial, op.dst).taints;
    let mut taints = read(port, op.data1);
    for (at, first) in read(port, op.data0).into_iter().enumerate() {
        let carried = if at % len == 0 { initial[at] } else { taints[at - 1] };
        let carried = match op.op0 {
            Alu::Bypass => 0,
            Alu::Multiply if factors[at] == 0.0 => rules::masked(DType::F32, carried),
            _ => carried,
        };
        let second = if op.op1 == Alu::Bypass { 0 } else { taints[at] };
        taints[at] = first.max(second).max(carried);
    }
    taints
}

fn shuffle(port: &mut Port<'_, '_>, op: &StreamShuffle) -> Vec<Taint> {
    let (from, mut taints, len) = (read(port, op.src), read(port, op.dst), op.dst.row_len());
    for (row, taints) in taints.chunks_mut(len).enumerate() {
        if let Some(source) = op.source_of(row) {
            taints.copy_from_slice(&from[source * len..][..len]);
        }
    }
    taints
}

/// An undefined index spoils one element of a gather, and any of a scatter.
fn indexed(port: &mut Port<'_, '_>, moves: &Moves) -> Vec<Taint> {
    let (indices, doubts) = (moves.read_indices(port.memories), read(port, moves.indices));
    let (from, dst) = (read(port, moves.src), moves.dst);
    let mut taints = if moves.scatter { read(port, dst) } else { vec![0; dst.elements()] };
    let rows = taints.chunks_mut(dst.row_len()).zip(from.chunks(moves.src.row_len()));
    for (row, (to, from)) in rows.enumerate() {
        moves.apply(&indices, row, from, to, 1);
        let doubts: Vec<Taint> = moves.spread(&doubts, row).map(|(taint, _)| taint).collect();
        if moves.scatter {
            port.control(Sink::Address, lanes::any(&doubts).into(), port.site);
        } else {
            merge(to, &doubts);
        }
    }
    taints
}

/// The rule that follows from an instruction's class, and from the roles of its operands.
fn by_class(port: &mut Port<'_, '_>, instr: &Instr) -> Option<(View, Vec<Taint>)> {
    let fields = instr.opcode().schema().fields;
    let (written, sources): (Vec<_>, Vec<_>) =
        instr.views().partition(|&(at, _)| fields[at].is_written());
    let dst = written.first()?.1;
    let mut taints = vec![0; dst.elements()];
    for (_, source) in sources {
        let own = match instr.class() {
            Class::Map => stretch(read(port, source), dst.elements()),
            Class::Reduce if source.rows() == dst.rows() => {
                let group = source.elements() / dst.elements();
                read(port, source).chunks(group).map(lanes::any).collect()
            }
            Class::Move | Class::Reduce | Class::Product | Class::Opaque | Class::Sync => {
                return None;
            }
        };
        merge(&mut taints, &own);
    }
    Some((dst, taints))
}

/// The taints of a matmul. A product with a defined zero has only a faint one.
fn product(port: &mut Port<'_, '_>, op: &NcMatmul, adds: &Adds) -> Vec<Taint> {
    // For each column: the partitions in which it is undefined, those in which it may be other than
    // zero, and its taint.
    let [left, right] = [op.stationary, op.moving].map(|view| {
        let mut columns = vec![(0_u128, 0_u128, 0); view.row_len()];
        let elements = read(port, view).into_iter().zip(values::numbers(port.memories, view));
        for (at, (taint, value)) in elements.enumerate() {
            let (k, (undefined, live, any)) =
                (at / view.row_len() % PARTITIONS, &mut columns[at % view.row_len()]);
            *undefined |= u128::from(taint != 0) << k;
            *live |= u128::from(taint != 0 || value != 0.0) << k;
            *any = taint.max(*any);
        }
        columns
    });
    let spoils = |a: &(u128, u128, Taint), b: &(u128, u128, Taint)| {
        if a.0 & b.1 != 0 { a.2 } else { rules::masked(DType::F32, a.2) }
    };
    let mut taints: Vec<Taint> = left
        .iter()
        .flat_map(|a| right.iter().map(move |b| spoils(a, b).max(spoils(b, a))))
        .collect();
    match adds {
        Adds::None => {}
        Adds::All => merge(&mut taints, &read(port, op.dst)),
        Adds::Some(flags) => {
            let old = read(port, op.dst)
                .into_iter()
                .zip(flags)
                .map(|(taint, &adds)| taint * Taint::from(adds));
            merge(&mut taints, &old.collect::<Vec<_>>());
        }
    }
    taints
}
