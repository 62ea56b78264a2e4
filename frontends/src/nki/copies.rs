//! Copy propagation: an instruction whose result is only copied writes the copy's destination itself.
//!
//! Traces of the older API's compiler show one instruction for a copy of a copy, even under
//! `skip_middle_end_transformations`. The same serves `tile[...] = op(...)` where the tile is of a
//! narrower type: the engines compute in fp32, and round as they write.

use tiletime_isa::instr::Opcode;
use tiletime_isa::{DType, Space};

use super::recording::{Core, Op, Operand, Recording};
use super::template::Coverage;

pub(super) fn propagate(recording: &Recording, core: &mut Core) {
    let mut uses = vec![0u32; recording.tensors.len()];
    for operand in core.ops.iter().flat_map(|op| &op.operands) {
        uses[operand.tensor as usize] += 1;
    }
    let ordered = core.ordered();
    core.ops.dedup_by(|copy, producer| {
        let merges = is_plain_copy(recording, copy)
            && producer.operands.first() == Some(&copy.operands[1])
            && uses[copy.operands[1].tensor as usize] == 2
            && !(ordered.contains(&copy.id) || ordered.contains(&producer.id))
            && can_write(recording, producer, &copy.operands[0]);
        if merges {
            producer.operands[0] = copy.operands[0];
        }
        merges
    });
}

fn is_direct(recording: &Recording, op: &Op) -> bool {
    recording.template(op).views.iter().all(|view| view.coverage == Coverage::Pattern)
}

fn is_plain_copy(recording: &Recording, op: &Op) -> bool {
    let template = recording.template(op);
    template.is(Opcode::TensorCopy)
        && template.prototype().is_some_and(|it| it.given("engine").is_none())
        && op.operands.len() == 2
        && is_direct(recording, op)
}

/// Whether `producer` would leave in `dst` what a copy of its own result does.
fn can_write(recording: &Recording, producer: &Op, dst: &Operand) -> bool {
    use Opcode::*;
    let ([result, inputs @ ..], Some(prototype)) =
        (&producer.operands[..], recording.template(producer).prototype())
    else {
        return false;
    };
    let (kind, dtype) =
        (|it: &Operand| recording.kind(it.tensor), |it: &Operand| recording.layout(it).dtype());
    let rounds_once = dtype(result) == dtype(dst)
        || (dtype(result) == DType::F32
            && matches!(dtype(dst), DType::F16 | DType::Bf16)
            && inputs.iter().all(|it| dtype(it).is_float()));
    let may_overlap = |input: &Operand| {
        let by_hand = [input, dst].map(kind).iter().all(|it| it.address.is_some());
        let shares_memory = by_hand && kind(input).space == Space::Sbuf;
        (input.tensor == dst.tensor || shares_memory) && recording.share_bytes(input, dst)
    };
    let partition = |it: &Operand| it.partition + kind(it).address.unwrap_or_default().0;
    matches!(prototype.opcode, TensorCopy | TensorScalar | TensorTensor | Activation)
        && is_direct(recording, producer)
        && recording
            .accesses(producer)
            .map(|(_, writes)| writes)
            .enumerate()
            .all(|(at, writes)| writes == (at == 0))
        && kind(result).is_automatic_in(Space::Sbuf)
        && kind(dst).space == Space::Sbuf
        && partition(dst) == partition(result)
        && rounds_once
        && !inputs.iter().any(may_overlap)
}
