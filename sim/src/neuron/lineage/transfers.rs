//! Transfers, within a core and from one to another.

use tiletime_isa::DType;
use tiletime_isa::instr::View;
use tiletime_isa::instr::neuron::{Alu, DmaCopy, SendRecv};

use super::{cells, copying, heeds};
use crate::neuron::values::{Pieces, in_order_of_dst, used_indices};
use crate::observe::lineage::Source::{Control, Value};
use crate::observe::lineage::{Cell, File, Links, Math, Operation, Rule};

/// The positions of `count` items, after `arrange` has moved them as 4 bytes each.
fn positions(count: usize, arrange: impl FnOnce(Vec<u8>) -> Vec<u8>) -> Vec<usize> {
    let arranged = arrange((0..count as u32).flat_map(u32::to_le_bytes).collect());
    arranged.as_chunks().0.iter().map(|&bytes| u32::from_le_bytes(bytes) as usize).collect()
}

/// Each element of an operand unless it is skipped, with the index that has placed it.
fn elements(
    op: &DmaCopy,
    pieces: &Pieces,
    indices: Option<View>,
) -> Vec<(Option<Cell>, Option<Cell>)> {
    let used = indices.map_or(Vec::new(), |view| {
        let all = cells(view);
        positions(all.len(), |it| used_indices(op, view, it, 4))
            .into_iter()
            .map(|at| all[at])
            .collect()
    });
    let (len, mut elements) = (op.src.elements() / pieces.len(), Vec::new());
    for (part, piece) in pieces.iter().enumerate() {
        let index = used.get(part * used.len() / pieces.len()).copied();
        match piece {
            Some(view) => elements.extend(cells(*view).into_iter().map(|cell| (Some(cell), index))),
            None => elements.extend(std::iter::repeat_n((None, index), len)),
        }
    }
    elements
}

/// The rule of a transfer. `is_held` says whether the DMA engines hold a sum for its destination.
pub(crate) fn transfer_rule(op: DmaCopy, [to, from]: [Pieces; 2], is_held: bool) -> impl Rule {
    move |links: &mut dyn Links| {
        let held = |at| Cell::slot(File::State, at, DType::F32);
        let mut operation = copying("dma_copy", op.src.dtype(), op.dst.dtype());
        if op.hold || op.accumulate || is_held {
            operation.math = Math::Add;
        }
        let is_heeded = match op.hold {
            true => links.heeds(operation.math, held(0), u64::MAX),
            false => to.iter().flatten().any(|&view| heeds(links, operation.math, view)),
        };
        if !is_heeded {
            return;
        }
        let sources = elements(&op, &from, op.gather);
        let order = positions(sources.len(), |it| in_order_of_dst(&op, it, 4));
        for (at, (result, placed_by)) in elements(&op, &to, op.scatter).into_iter().enumerate() {
            let Some(result) = result.map(|it| if op.hold { held(at) } else { it }) else {
                continue;
            };
            let (source, found_by) = sources[order[at]];
            let indices = placed_by.into_iter().chain(found_by).map(Control);
            let old = (op.accumulate && !op.hold || source.is_none()).then_some(result);
            let values = old.into_iter().chain(is_held.then(|| held(at))).chain(source).map(Value);
            let math = if source.is_some() { operation.math } else { Math::MaskedOff };
            links.one(operation.doing(math), result, values.chain(indices));
        }
    }
}

/// The rule of sending a tile, as the operation `message`.
pub(crate) fn send_rule(src: View, message: u32) -> impl Rule {
    move |links: &mut dyn Links| {
        let sent = Cell::new(File::Passed(message), 0, src.dtype());
        if links.heeds(Math::Copy, sent, u64::MAX) {
            for (at, cell) in cells(src).into_iter().enumerate() {
                links.one(Operation::new("sendrecv", Math::Copy), sent.nth(at), [Value(cell)]);
            }
        }
    }
}

pub(crate) fn receive_rule(op: SendRecv, message: u32) -> impl Rule {
    move |links: &mut dyn Links| {
        let math = if op.op == Alu::Bypass { Math::Copy } else { Math::Other };
        if heeds(links, math, op.dst) {
            for (at, result) in cells(op.dst).into_iter().enumerate() {
                let sent = Cell::new(File::Passed(message), 0, result.dtype).nth(at);
                let sources = [sent].into_iter().chain((op.op != Alu::Bypass).then_some(result));
                links.one(Operation::new("sendrecv", math), result, sources.map(Value));
            }
            links.comes_from(op.recv_from.into());
        }
    }
}
