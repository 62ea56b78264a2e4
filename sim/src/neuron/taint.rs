//! Taints in a NeuronCore's instructions, as one for each element in the order of its access pattern.

use tiletime_isa::instr::neuron::{Alu, DmaCopy, NcMatmul, PARTITIONS, ReduceCmd};
use tiletime_isa::instr::{Access, AccessKind, Class, Instr, Source, View};
use tiletime_isa::{Address, BinaryOp, DType};

use crate::checks::Port;
use crate::checks::uninit::{commit, define_results, follow_opaque, stage};
use crate::code::Sink;
use crate::lanes::taint::{self as rules, Taint, vector as lanes};
use crate::neuron::values::{self as values, Adds, Pieces, Tile};
use crate::world::Memories;

/// The taints of one row of an access pattern, in the place of its bytes.
#[derive(Default)]
struct Row {
    base: i64,
    taints: Vec<Taint>,
}

impl Memories for Row {
    fn read(&self, at: Address) -> &[u8] {
        &self.taints[(at.at - self.base) as usize..]
    }

    fn write(&mut self, at: Address) -> &mut [u8] {
        &mut self.taints[(at.at - self.base) as usize..]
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

fn read(port: &mut Port<'_, '_>, view: View) -> Vec<Taint> {
    if port.is_all_defined(&access(view, AccessKind::Read)) {
        return vec![0; view.elements()];
    }
    let (tile, mut staged, mut bytes) = (Tile::new(view), Row::default(), Vec::new());
    for row in 0..view.rows() {
        let access = row_of(view, row, AccessKind::Read);
        staged.base = access.address.at;
        stage(port, &access, &mut staged.taints, staged.base);
        tile.append_row(&staged, row, &mut bytes);
    }
    bytes.chunks(view.element_bytes()).map(lanes::any).collect()
}

fn write(port: &mut Port<'_, '_>, view: View, taints: &[Taint]) {
    let (tile, mut staged, mut bytes) = (Tile::new(view), Row::default(), Vec::new());
    for (row, taints) in taints.chunks(view.row_len()).enumerate() {
        let access = row_of(view, row, AccessKind::Write);
        staged.base = access.address.at;
        staged.taints.resize(access.pattern.span() as usize, 0);
        bytes.clear();
        bytes.extend(
            taints.iter().flat_map(|&taint| std::iter::repeat_n(taint, view.element_bytes())),
        );
        tile.put_bytes(&mut staged, row, &bytes);
        commit(port, &access, &mut staged.taints, staged.base);
    }
}

fn merge(taints: &mut [Taint], others: &[Taint]) {
    taints.iter_mut().zip(others).for_each(|(taint, &other)| *taint = other.max(*taint));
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
        let taint = lanes::any(&read(port, indices));
        port.control(Sink::Address, taint.into(), port.site);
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
    let mut taints = Vec::new();
    for piece in from {
        taints.extend(
            piece.map_or_else(|| vec![0; op.src.elements() / from.len()], |view| read(port, view)),
        );
    }
    if op.transpose {
        taints = values::swap_ends(&taints, values::transposed_shape(op), 1);
    }
    for (taints, view) in taints.chunks_mut(op.dst.elements() / to.len()).zip(to) {
        let Some(view) = *view else { continue };
        if op.accumulate {
            merge(taints, &read(port, view));
        }
        write(port, view, taints);
    }
}

/// Each item repeated, so that there are `len` in all.
fn stretch<T: Copy>(items: Vec<T>, len: usize) -> Vec<T> {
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

/// Follows an instruction of an engine that is about to be carried out.
pub(crate) fn follow(port: &mut Port<'_, '_>, instr: &Instr, footprint: &[Access], adds: &Adds) {
    if !port.tracks() || is_plain(port, footprint) {
        return;
    }
    let Some((dst, taints)) = results(port, instr, adds) else {
        if !follow_opaque(port, footprint, &mut Vec::new()) {
            define_results(port, footprint);
        }
        return;
    };
    write(port, dst, &taints);
    // What earlier instructions have folded into the accumulator counts as defined.
    if let Some(reduction) = instr.reduction()
        && let Some(totals) = reduction.dst
    {
        let folds = !matches!(reduction.command, ReduceCmd::Idle | ReduceCmd::Reset);
        let rows = taints.chunks(dst.row_len()).map(|row| if folds { lanes::any(row) } else { 0 });
        write(port, totals, &rows.collect::<Vec<_>>());
    }
}

/// The result of an instruction that is not opaque, with its taints.
fn results(port: &mut Port<'_, '_>, instr: &Instr, adds: &Adds) -> Option<(View, Vec<Taint>)> {
    let mut chain = |dst: View, data: View, steps: &[(Alu, Source)]| {
        let first = Operand::new(port, Source::View(data), dst);
        let step =
            |so_far: Operand, &(op, source)| so_far.with(op, &Operand::new(port, source, dst));
        (dst, steps.iter().fold(first, step).taints)
    };
    let choose =
        |mut taints: Vec<Taint>, keeps: &mut dyn Iterator<Item = bool>, others: &[Taint]| {
            for (at, (taint, keeps)) in taints.iter_mut().zip(keeps).enumerate() {
                *taint = if keeps { *taint } else { others.get(at).copied().unwrap_or(0) };
            }
            taints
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
            let [chosen, others] = sides.map(|side| Operand::new(port, side, dst).taints);
            let mut keeps = values::numbers(port.memories, predicate)
                .into_iter()
                .map(|flag| (flag != 0.0) != reverse);
            let mut taints = choose(chosen, &mut keeps, &others);
            merge(&mut taints, &read(port, predicate));
            (dst, taints)
        }
        Instr::NcMatmul(op) if !op.double_row => (op.dst, product(port, op, adds)),
        _ => return by_class(port, instr),
    })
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

/// The taints of a matmul. A product is defined if either factor is a defined zero.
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
    let spoils =
        |a: &(u128, u128, Taint), b: &(u128, u128, Taint)| if a.0 & b.1 != 0 { a.2 } else { 0 };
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
