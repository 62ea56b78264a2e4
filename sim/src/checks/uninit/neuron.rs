//! Marks in a NeuronCore's instructions, as one for each element in the order of its access pattern.

use tiletime_isa::instr::neuron::{Alu, DmaCopy, NcMatmul, PARTITIONS, ReduceCmd};
use tiletime_isa::instr::{Access, AccessKind, Instr, Source, View};
use tiletime_isa::{Address, BinaryOp, DType};

use super::instruction::{commit, define_results, follow_whole, stage};
use super::{Mark, Sink, lanes, rules};
use crate::port::Port;
use crate::values::Memories;
use crate::values::neuron::{self as values, Adds, Pieces, Tile};

/// The marks of one row of an access pattern, in the place of its bytes.
#[derive(Default)]
struct Row {
    base: i64,
    marks: Vec<Mark>,
}

impl Memories for Row {
    fn read(&self, at: Address) -> &[u8] {
        &self.marks[(at.at - self.base) as usize..]
    }

    fn write(&mut self, at: Address) -> &mut [u8] {
        &mut self.marks[(at.at - self.base) as usize..]
    }

    fn write_and_read(&mut self, _: Address, _: Address) -> Option<(&mut [u8], &[u8])> {
        None
    }
}

fn access(view: View, kind: AccessKind) -> Access {
    let (address, pattern) = view.bytes();
    Access { kind, address, pattern }
}

fn row_of(view: View, row: usize, kind: AccessKind) -> Access {
    access(View { at: view.row(row), geometry: view.with_rows(1, 1) }, kind)
}

fn read(port: &mut Port<'_, '_>, view: View) -> Vec<Mark> {
    if port.is_all_defined(&access(view, AccessKind::Read)) {
        return vec![0; view.elements()];
    }
    let (tile, mut staged, mut bytes) = (Tile::new(view), Row::default(), Vec::new());
    for row in 0..view.rows() {
        let access = row_of(view, row, AccessKind::Read);
        staged.base = access.address.at;
        stage(port, &access, &mut staged.marks, staged.base);
        tile.append_row(&staged, row, &mut bytes);
    }
    bytes.chunks(view.element_bytes()).map(lanes::any).collect()
}

fn write(port: &mut Port<'_, '_>, view: View, marks: &[Mark]) {
    let (tile, mut staged, mut bytes) = (Tile::new(view), Row::default(), Vec::new());
    for (row, marks) in marks.chunks(view.row_len()).enumerate() {
        let access = row_of(view, row, AccessKind::Write);
        staged.base = access.address.at;
        staged.marks.resize(access.pattern.span() as usize, 0);
        bytes.clear();
        bytes
            .extend(marks.iter().flat_map(|&mark| std::iter::repeat_n(mark, view.element_bytes())));
        tile.put_bytes(&mut staged, row, &bytes);
        commit(port, &access, &mut staged.marks, staged.base);
    }
}

fn merge(marks: &mut [Mark], others: &[Mark]) {
    marks.iter_mut().zip(others).for_each(|(mark, &other)| *mark = other.max(*mark));
}

/// Defines the results and returns true, if all that an instruction reads is defined.
fn is_plain(port: &mut Port<'_, '_>, footprint: &[Access]) -> bool {
    let is_plain =
        footprint.iter().all(|access| !access.kind.reads() || port.is_all_defined(access));
    if is_plain {
        define_results(port, footprint);
    }
    is_plain
}

/// Reports the indices of a transfer, if any is undefined.
pub(crate) fn check_indices(port: &mut Port<'_, '_>, indices: View) {
    if port.tracks() {
        let mark = lanes::any(&read(port, indices));
        port.steer(Sink::Address, mark.into(), port.site);
    }
}

/// Follows a transfer that is about to be carried out.
pub(crate) fn follow_transfer(
    port: &mut Port<'_, '_>,
    op: &DmaCopy,
    [to, from]: [&Pieces; 2],
    footprint: &[Access],
) {
    if !port.tracks() || op.hold || is_plain(port, footprint) {
        return;
    }
    let mut marks = Vec::new();
    for piece in from {
        marks.extend(
            piece.map_or_else(|| vec![0; op.src.elements() / from.len()], |view| read(port, view)),
        );
    }
    if op.transpose {
        marks = values::swap_ends(&marks, values::transposed_shape(op), 1);
    }
    for (marks, view) in marks.chunks_mut(op.dst.elements() / to.len()).zip(to) {
        let Some(view) = *view else { continue };
        if op.accumulate {
            merge(marks, &read(port, view));
        }
        write(port, view, marks);
    }
}

/// The elements of an operand: their marks, and their values unless those are only being computed.
struct Operand {
    marks: Vec<Mark>,
    values: Option<Vec<f32>>,
}

impl Operand {
    /// A source, stretched to the shape of `dst`.
    fn new(port: &mut Port<'_, '_>, source: Source, dst: View) -> Operand {
        fn stretch<T: Copy>(items: Vec<T>, len: usize) -> Vec<T> {
            items.iter().flat_map(|&item| std::iter::repeat_n(item, len / items.len())).collect()
        }
        let (marks, values) = match source {
            Source::View(view) => (read(port, view), values::numbers(port.memories, view)),
            Source::Real(number) => (vec![0], vec![number as f32]),
        };
        Operand {
            marks: stretch(marks, dst.elements()),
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
        for (at, (mark, &theirs)) in self.marks.iter_mut().zip(&other.marks).enumerate() {
            let values = [bits(&self.values, at), bits(&other.values, at)];
            *mark = rules::mark_of(rules::binary(
                like,
                DType::F32,
                values,
                [(*mark).into(), theirs.into()],
            ));
        }
        Operand { marks: self.marks, values: None }
    }
}

/// Follows an instruction of an engine that is about to be carried out.
pub(crate) fn follow(port: &mut Port<'_, '_>, instr: &Instr, footprint: &[Access], adds: &Adds) {
    if !port.tracks() || is_plain(port, footprint) {
        return;
    }
    let Some((dst, marks)) = results(port, instr, adds) else {
        if !follow_whole(port, footprint, &mut Vec::new()) {
            define_results(port, footprint);
        }
        return;
    };
    write(port, dst, &marks);
    // What earlier instructions have folded into the accumulator counts as defined.
    if let Some(reduction) = instr.reduction()
        && let Some(totals) = reduction.dst
    {
        let folds = !matches!(reduction.command, ReduceCmd::Idle | ReduceCmd::Reset);
        let rows = marks.chunks(dst.row_len()).map(|row| if folds { lanes::any(row) } else { 0 });
        write(port, totals, &rows.collect::<Vec<_>>());
    }
}

/// The result of an instruction that has a rule of its own, with its marks.
fn results(port: &mut Port<'_, '_>, instr: &Instr, adds: &Adds) -> Option<(View, Vec<Mark>)> {
    let mut chain = |dst: View, data: View, steps: &[(Alu, Source)]| {
        let first = Operand::new(port, Source::View(data), dst);
        let step =
            |so_far: Operand, &(op, source)| so_far.with(op, &Operand::new(port, source, dst));
        (dst, steps.iter().fold(first, step).marks)
    };
    let choose = |mut marks: Vec<Mark>, keeps: &mut dyn Iterator<Item = bool>, others: &[Mark]| {
        for (at, (mark, keeps)) in marks.iter_mut().zip(keeps).enumerate() {
            *mark = if keeps { *mark } else { others.get(at).copied().unwrap_or(0) };
        }
        marks
    };
    Some(match instr {
        Instr::TensorCopy(op) => (op.dst, read(port, op.src)),
        Instr::TensorTensor(op) => chain(op.dst, op.data1, &[(op.op, Source::View(op.data2))]),
        Instr::TensorScalar(op) => {
            chain(op.dst, op.data, &[(op.op0, op.operand0), (op.op1, op.operand1)])
        }
        Instr::ScalarTensorTensor(op) => {
            chain(op.dst, op.data, &[(op.op0, op.operand0), (op.op1, Source::View(op.operand1))])
        }
        Instr::Activation(op) => chain(op.dst, op.data, &[(op.op0, op.scale), (op.op1, op.bias)]),
        Instr::TensorReduce(op) => {
            let group = op.data.elements() / op.dst.elements();
            (op.dst, read(port, op.data).chunks(group).map(lanes::any).collect())
        }
        Instr::PartitionReduce(op) if op.dst.elements() == op.data.row_len() => {
            let mut marks = vec![0; op.dst.elements()];
            read(port, op.data).chunks(marks.len()).for_each(|row| merge(&mut marks, row));
            (op.dst, marks)
        }
        Instr::NcTranspose(op) => (
            op.dst,
            values::swap_ends(&read(port, op.data), [op.data.rows(), 1, op.data.row_len()], 1),
        ),
        Instr::AffineSelect(op) => {
            let mut keeps = (0..op.dst.rows()).flat_map(values::affine_keeps(op));
            (op.dst, choose(read(port, op.on_true), &mut keeps, &[]))
        }
        Instr::RangeSelect(op) => {
            let (keeps, len) = (values::range_keeps(op, port.memories), op.dst.row_len());
            let mut keeps = (0..op.dst.elements()).map(|at| keeps(at / len, at % len));
            (op.dst, choose(read(port, op.on_true), &mut keeps, &[]))
        }
        Instr::SelectReduce(_) | Instr::CopyPredicated(_) => {
            let (dst, predicate, reverse, sides) = match instr {
                Instr::SelectReduce(op) => {
                    (op.dst, op.predicate, op.reverse, [Source::View(op.on_true), op.on_false])
                }
                Instr::CopyPredicated(op) => {
                    (op.dst, op.predicate, op.reverse, [op.src, Source::View(op.dst)])
                }
                _ => return None,
            };
            let [chosen, others] = sides.map(|side| Operand::new(port, side, dst).marks);
            let mut keeps = values::numbers(port.memories, predicate)
                .into_iter()
                .map(|flag| (flag != 0.0) != reverse);
            let mut marks = choose(chosen, &mut keeps, &others);
            merge(&mut marks, &read(port, predicate));
            (dst, marks)
        }
        Instr::NcMatmul(op) if !op.double_row => (op.dst, product(port, op, adds)),
        _ => return None,
    })
}

/// The marks of a matmul. A product is defined if either factor is a defined zero.
fn product(port: &mut Port<'_, '_>, op: &NcMatmul, adds: &Adds) -> Vec<Mark> {
    // For each column: the partitions in which it is undefined, those in which it may be other than
    // zero, and its mark.
    let [left, right] = [op.stationary, op.moving].map(|view| {
        let mut columns = vec![(0_u128, 0_u128, 0); view.row_len()];
        let elements = read(port, view).into_iter().zip(values::numbers(port.memories, view));
        for (at, (mark, value)) in elements.enumerate() {
            let (k, (undefined, live, any)) =
                (at / view.row_len() % PARTITIONS, &mut columns[at % view.row_len()]);
            *undefined |= u128::from(mark != 0) << k;
            *live |= u128::from(mark != 0 || value != 0.0) << k;
            *any = mark.max(*any);
        }
        columns
    });
    let spoils =
        |a: &(u128, u128, Mark), b: &(u128, u128, Mark)| if a.0 & b.1 != 0 { a.2 } else { 0 };
    let mut marks: Vec<Mark> = left
        .iter()
        .flat_map(|a| right.iter().map(move |b| spoils(a, b).max(spoils(b, a))))
        .collect();
    match adds {
        Adds::None => {}
        Adds::All => merge(&mut marks, &read(port, op.dst)),
        Adds::Some(flags) => {
            let old = read(port, op.dst)
                .into_iter()
                .zip(flags)
                .map(|(mark, &adds)| mark * Mark::from(adds));
            merge(&mut marks, &old.collect::<Vec<_>>());
        }
    }
    marks
}
