//! Loop vectorisation: the older API's compiler merges narrow turns of an `affine_range`.
//!
//! Turns merge if they run the same instructions on operands that move by a fixed step, and no turn
//! touches what another writes. Each instruction then gets one more axis, which counts the turns, and
//! each tile that lives within a turn is widened to hold all of them. Inner loops go first.
//!
//! A turn must hold only element-wise work, reductions and plain transfers of two axes.
//! `skip_middle_end_transformations` turns this pass off, and `cse` too.

use std::collections::HashMap;
use std::ops::Range;

use tiletime_isa::Space;
use tiletime_isa::instr::{Axis, Geometry, Opcode, OperandKind};

use super::recording::{Core, Kind, Op, Operand, Recording, TensorId};
use super::template::Coverage;

struct Turn {
    ids: Range<u32>,
    /// Positions in [`Vectorizer::ops`].
    ops: Vec<usize>,
}

/// How an operand of the first turn becomes one of all the turns.
#[derive(Clone, Copy, PartialEq)]
enum Stride {
    /// It has one value for each partition, the same in every turn.
    Invariant,
    /// It moves through one tensor by this many bytes.
    Shared(i64),
    /// Each turn has a tile of its own.
    Private,
}

struct Vectorizer<'a> {
    recording: &'a mut Recording,
    /// Those that were merged into an earlier turn are `None`.
    ops: Vec<Option<Op>>,
    ids: Vec<u32>,
    /// For each tensor, the ids of its first and last use.
    spans: Vec<(u32, u32)>,
    /// The kinds of widened tiles, by the kind of one turn's and the number of turns.
    kinds: HashMap<(u32, usize), u32>,
}

pub(super) fn vectorize(recording: &mut Recording, core: &mut Core) {
    if core.loops.is_empty() || !core.edges.is_empty() {
        return;
    }
    let mut spans = vec![(u32::MAX, 0); recording.tensors.len()];
    for (id, operand) in core.ops.iter().flat_map(|op| op.operands.iter().map(|it| (op.id, it))) {
        let span = &mut spans[operand.tensor as usize];
        *span = (span.0.min(id), id);
    }
    let ids = core.ops.iter().map(|op| op.id).collect();
    let ops = std::mem::take(&mut core.ops).into_iter().map(Some).collect();
    let mut vectorizer = Vectorizer { recording, ops, ids, spans, kinds: HashMap::new() };
    for each in core.loops.iter().rev().filter(|it| it.site.is_some()) {
        vectorizer.merge_loop(&each.turns);
    }
    core.ops = vectorizer.ops.into_iter().flatten().collect();
}

impl Vectorizer<'_> {
    fn op(&self, position: usize) -> &Op {
        self.ops[position].as_ref().expect("a turn lists the operations that are left")
    }

    fn positions(&self, ids: Range<u32>) -> impl Iterator<Item = usize> {
        let [first, end] = [ids.start, ids.end].map(|id| self.ids.partition_point(|&it| it < id));
        (first..end).filter(|&at| self.ops[at].is_some())
    }

    fn merge_loop(&mut self, bounds: &[u32]) {
        let [start, end, _, ..] = *bounds else { return };
        let widest = self
            .positions(start..end)
            .try_fold(1, |most, at| Some(self.width(self.op(at))?.max(most)));
        let count = widest.map_or(0, |it| self.recording.policies.vector_width as usize / it);
        if count < 2 {
            return;
        }
        let turn = |ids: &[u32]| Turn {
            ids: ids[0]..ids[1],
            ops: self.positions(ids[0]..ids[1]).collect(),
        };
        let turns: Vec<Turn> = bounds.windows(2).map(turn).collect();
        for group in turns.chunks(count).filter(|group| group.len() > 1) {
            if let Some(strides) = self.strides(group).filter(|it| self.are_independent(group, it))
            {
                self.merge(group, &strides);
            }
        }
    }

    /// The most elements that an operation has in a partition, if it is of a kind that merges.
    fn width(&self, op: &Op) -> Option<usize> {
        use Opcode::*;
        let (recording, template) = (&*self.recording, self.recording.template(op));
        let prototype = template.prototype()?;
        let on_chip = op.operands.iter().filter(|it| recording.kind(it.tensor).space != Space::Gm);
        let width = on_chip.map(|it| recording.layout(it).row_len()).max()?;
        let merges = match prototype.opcode {
            // Measured loops over single columns make a transfer in each turn.
            DmaCopy => {
                let [dst, src] = &op.operands[..] else { return None };
                let is_plain =
                    ["transpose", "accumulate", "hold"].iter().all(|it| !prototype.is_set(it));
                // Measured loops over windows of an image keep a transfer for each turn too.
                let is_matrix = |it| {
                    recording.layout(it).free().iter().filter(|axis| axis.count > 1).count() == 1
                };
                is_plain
                    && is_matrix(dst)
                    && is_matrix(src)
                    && recording.layout(dst).rows() == recording.layout(src).rows()
            }
            TensorCopy | Memset | TensorTensor | TensorReduce => true,
            TensorScalar | ScalarTensorTensor | Activation => prototype.given("reduce").is_none(),
            _ => false,
        };
        let is_direct = template.views.iter().all(|view| view.coverage == Coverage::Pattern);
        (merges && is_direct).then_some(width)
    }

    fn is_private(&self, tensor: TensorId, turn: &Turn) -> bool {
        let (first, last) = self.spans[tensor as usize];
        self.recording.kind(tensor).is_automatic_in(Space::Sbuf)
            && turn.ids.contains(&first)
            && turn.ids.contains(&last)
    }

    /// The stride of each operand of each operation, if all the turns follow the first.
    fn strides(&self, turns: &[Turn]) -> Option<Vec<Vec<Stride>>> {
        let mut tiles: HashMap<TensorId, Vec<TensorId>> = HashMap::new();
        let mut strides = |at: usize| {
            let ops: Vec<&Op> = turns.iter().map(|turn| self.op(turn.ops[at])).collect();
            self.width(ops[0]).filter(|_| ops.iter().all(|op| op.template == ops[0].template))?;
            let template = self.recording.template(ops[0]);
            let fields = template.prototype()?.opcode.schema().fields;
            let stride = |index: usize| {
                let operands: Vec<Operand> = ops.iter().map(|op| op.operands[index]).collect();
                let stride = self.stride(turns, &operands)?;
                let tensors = Vec::from_iter(operands.iter().map(|it| it.tensor));
                if *tiles.entry(tensors[0]).or_insert_with(|| tensors.clone()) != tensors {
                    return None;
                }
                if fields[template.views[index].position?].kind == OperandKind::Source {
                    return (stride == Stride::Shared(0)).then_some(Stride::Invariant);
                }
                self.widened(&operands[0], stride, turns.len()).map(|_| stride)
            };
            (0..template.views.len()).map(stride).collect()
        };
        let count = turns[0].ops.len();
        turns
            .iter()
            .all(|turn| turn.ops.len() == count)
            .then(|| (0..count).map(&mut strides).collect())?
    }

    /// How one operand changes from turn to turn.
    fn stride(&self, turns: &[Turn], operands: &[Operand]) -> Option<Stride> {
        let (first, kinds) = (operands[0], &self.recording.tensors);
        if self.is_private(first.tensor, &turns[0]) {
            let follows = |(it, turn): (&Operand, &Turn)| {
                *it == Operand { tensor: it.tensor, ..first }
                    && kinds[it.tensor as usize] == kinds[first.tensor as usize]
                    && self.is_private(it.tensor, turn)
            };
            return operands.iter().zip(turns).all(follows).then_some(Stride::Private);
        }
        let step = operands[1].byte - first.byte;
        let follows = |(it, turn): (&Operand, i64)| {
            *it == Operand { byte: first.byte + turn * step, ..first }
        };
        operands.iter().zip(0..).all(follows).then_some(Stride::Shared(step))
    }

    /// The layout of an operand over `count` turns, if an instruction can hold it.
    fn widened(&self, operand: &Operand, stride: Stride, count: usize) -> Option<Geometry> {
        let (layout, kind) = (self.recording.layout(operand), self.recording.kind(operand.tensor));
        let step = if let Stride::Shared(step) = stride { step } else { kind.bytes as i64 };
        let size = layout.element_bytes() as i64;
        let fits =
            step % size == 0 && (kind.space == Space::Gm || i16::try_from(step / size).is_ok());
        let pair = |axis: &Axis| (u64::from(axis.count), i64::from(axis.stride));
        let mut axes = vec![pair(&layout.axes()[0]), (count as u64, step / size)];
        axes.extend(layout.free().iter().filter(|axis| axis.count > 1).map(pair));
        Geometry::new(layout.dtype(), &axes).ok().filter(|_| fits)
    }

    /// Whether each shared tensor that is written is used in one place, which no other turn touches.
    fn are_independent(&self, turns: &[Turn], strides: &[Vec<Stride>]) -> bool {
        let recording = &*self.recording;
        let accesses = turns[0].ops.iter().zip(strides).flat_map(|(&at, strides)| {
            recording.accesses(self.op(at)).zip(strides.iter().copied())
        });
        let shared: Vec<_> = accesses.filter(|(_, stride)| *stride != Stride::Private).collect();
        shared.iter().filter(|((_, writes), _)| *writes).all(|&((written, _), stride)| {
            let Stride::Shared(step) = stride else { return false };
            let mut same_tensor = shared.iter().filter(|((it, _), _)| it.tensor == written.tensor);
            let later = |turn| Operand { byte: written.byte + turn as i64 * step, ..*written };
            recording.kind(written.tensor).address.is_none()
                && same_tensor.all(|&((other, _), theirs)| (other, theirs) == (written, stride))
                && !(1..turns.len()).any(|turn| recording.share_bytes(written, &later(turn)))
        })
    }

    fn merge(&mut self, turns: &[Turn], strides: &[Vec<Stride>]) {
        let (count, mut tiles) = (turns.len(), HashMap::new());
        for (&at, strides) in turns[0].ops.iter().zip(strides) {
            let mut op = self.op(at).clone();
            for (operand, &stride) in op.operands.iter_mut().zip(strides) {
                if stride == Stride::Invariant {
                    continue;
                }
                let layout = self.widened(operand, stride, count).expect("it was checked");
                operand.layout = self.recording.add_layout(layout);
                if stride == Stride::Private {
                    let narrow = operand.tensor;
                    operand.tensor =
                        *tiles.entry(narrow).or_insert_with(|| self.wide_tile(narrow, count));
                }
            }
            self.ops[at] = Some(op);
        }
        turns[1..].iter().flat_map(|turn| &turn.ops).for_each(|&at| self.ops[at] = None);
    }

    fn wide_tile(&mut self, narrow: TensorId, count: usize) -> TensorId {
        let Recording { kinds, tensors, .. } = &mut *self.recording;
        let index = tensors[narrow as usize];
        let wide = *self.kinds.entry((index, count)).or_insert_with(|| {
            let mut kind: Kind = kinds[index as usize].clone();
            kind.shape.insert(1, count as u64);
            kind.bytes *= count as u64;
            kinds.push(kind);
            kinds.len() as u32 - 1
        });
        tensors.push(wide);
        self.spans.push(self.spans[narrow as usize]);
        tensors.len() as TensorId - 1
    }
}
