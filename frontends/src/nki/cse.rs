//! Common subexpression elimination, by value numbering. It stands for the older API's compiler
//! moving invariant code out of loops. The earlier tile then lives longer, even if it must spill.

use std::collections::{HashMap, HashSet};

use smallvec::SmallVec;
use tiletime_isa::instr::Opcode;
use tiletime_isa::{DType, Space};

use super::recording::{Core, Op, Operand, Recording, TensorId};
use super::template::Coverage;

/// Tensors with the same number hold the same bytes.
type Value = u32;

/// How a value came about.
#[derive(PartialEq, Eq, Hash)]
enum Origin<'a> {
    Unwritten(Space, DType, &'a [u64]),
    /// A template and its operands, each with its value in place of its tensor.
    Computed(u32, SmallVec<[Operand; 3]>),
    Unique(usize),
}

#[derive(Default)]
struct Numbering<'a>(HashMap<Origin<'a>, Value>);

impl<'a> Numbering<'a> {
    fn of(&mut self, origin: Origin<'a>) -> Value {
        let next = self.0.len() as Value;
        *self.0.entry(origin).or_insert(next)
    }

    fn unique(&mut self) -> Value {
        self.of(Origin::Unique(self.0.len()))
    }
}

/// What a core does to one tensor.
#[derive(Clone, Copy, Default)]
struct History {
    value: Value,
    last_write: Option<usize>,
    /// By an operation that does not write it.
    first_read: Option<usize>,
    /// Whether an engine made it from other tiles. The others are as cheap to make again as to keep.
    derived: bool,
}

pub(super) fn eliminate(recording: &Recording, core: &mut Core) {
    if core.ops.iter().any(|op| recording.is_boundary(op)) {
        return;
    }
    let histories = histories(recording, core);
    let originals = originals(&histories);
    let replacement = |tensor: TensorId| {
        let lasts = recording.kind(tensor).space == Space::Sbuf;
        originals.get(&tensor).copied().filter(|_| lasts && histories[tensor as usize].derived)
    };
    let mut needed = HashSet::new();
    core.ops.reverse();
    core.ops.retain_mut(|op| {
        let spare = |tensor| originals.contains_key(&tensor) && !needed.contains(&tensor);
        if recording.accesses(op).any(|(operand, writes)| writes && spare(operand.tensor)) {
            return false;
        }
        for operand in &mut op.operands {
            operand.tensor = replacement(operand.tensor).unwrap_or(operand.tensor);
            needed.insert(operand.tensor);
        }
        true
    });
    core.ops.reverse();
}

/// For each tensor that is read only once it is complete, the first that ends with the same value.
fn originals(histories: &[History]) -> HashMap<TensorId, TensorId> {
    let mut written: Vec<_> =
        histories.iter().zip(0..).filter(|(history, _)| history.last_write.is_some()).collect();
    written.sort_by_key(|(history, _)| history.last_write);
    let mut first = HashMap::new();
    let repeat = |(history, tensor): (&History, TensorId)| {
        let original = *first.entry(history.value).or_insert(tensor);
        (original != tensor && history.first_read > history.last_write)
            .then_some((tensor, original))
    };
    written.into_iter().filter_map(repeat).collect()
}

fn histories(recording: &Recording, core: &Core) -> Vec<History> {
    let ordered = core.ordered();
    let mut numbering = Numbering::default();
    let start = |tensor| {
        let kind = recording.kind(tensor);
        let value = match kind.space {
            Space::Gm => numbering.unique(),
            _ => numbering.of(Origin::Unwritten(kind.space, kind.dtype, &kind.shape)),
        };
        History { value, ..History::default() }
    };
    let mut histories: Vec<_> = (0..recording.tensors.len() as TensorId).map(start).collect();
    for (now, op) in core.ops.iter().enumerate() {
        let opcode = recording.template(op).prototype().map(|prototype| prototype.opcode);
        // The other core may have written anything in HBM.
        if opcode == Some(Opcode::CoreBarrier) {
            histories.iter_mut().for_each(|history| history.value = numbering.unique());
        }
        let valued = |it: &Operand| Operand { tensor: histories[it.tensor as usize].value, ..*it };
        let result = (is_pure(recording, op) && !ordered.contains(&op.id)).then(|| {
            numbering.of(Origin::Computed(op.template, op.operands.iter().map(valued).collect()))
        });
        for (operand, writes) in recording.accesses(op) {
            let history = &mut histories[operand.tensor as usize];
            if writes {
                history.value = result.unwrap_or_else(|| numbering.unique());
                history.last_write = Some(now);
                history.derived |= op.operands.len() > 1 && opcode != Some(Opcode::DmaCopy);
            } else if history.last_write != Some(now) {
                history.first_read.get_or_insert(now);
            }
        }
    }
    histories
}

/// Whether all that `op` does is to write one tile, from nothing but its operands.
fn is_pure(recording: &Recording, op: &Op) -> bool {
    use Opcode::*;
    let template = recording.template(op);
    let Some(prototype) = template.prototype() else { return false };
    // Counters show that the transposes which the compiler adds to a matmul stay in their loops.
    let plain = matches!(
        prototype.opcode,
        DmaCopy
            | Memset
            | NcMatmul
            | TensorCopy
            | TensorTensor
            | TensorScalar
            | TensorReduce
            | Activation
            | StreamShuffle
    );
    let suits = |(at, (operand, writes)): (usize, (&Operand, bool))| {
        let kind = recording.kind(operand.tensor);
        writes == (at == 0) && kind.address.is_none() && !(writes && kind.space == Space::Gm)
    };
    plain
        && prototype.given("reduce").is_none()
        && template.views.iter().all(|view| view.coverage == Coverage::Pattern)
        && recording.accesses(op).enumerate().all(suits)
}
