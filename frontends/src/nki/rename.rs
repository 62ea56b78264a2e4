//! Renaming and dead store elimination.
//!
//! A tile that is overwritten begins a new live range there, if nothing later reads what it held
//! before. That range gets a tensor of its own, and so an address of its own: the next load into one
//! tile then need not wait for the readers of the last. A fill that nothing reads is dropped.

use std::collections::{BTreeMap, HashSet};

use tiletime_isa::Space;
use tiletime_isa::instr::neuron::Accumulate;
use tiletime_isa::instr::{Opcode, Role};

use super::recording::{Core, Op, Operand, Recording, TensorId};
use super::template::{Action, Coverage, ViewField};
use super::tracker::Tracker;

/// What one operation does to a tile. Operations are named by their position among the tile's uses.
#[derive(Clone, Copy, Default)]
struct Use {
    /// The earliest write whose bytes it needs.
    needs: Option<u32>,
    /// The latest write that it overwrites.
    replaces: Option<u32>,
    is_read: bool,
}

pub(super) fn rename(recording: &mut Recording, core: &mut Core) {
    let (ordered, mut dead) = (core.ordered(), HashSet::new());
    for (tensor, positions) in candidates(recording, &core.ops) {
        let uses = uses(recording, &core.ops, tensor, &positions);
        // For each use, the earliest write that it or any later use needs.
        let mut needed = vec![u32::MAX; uses.len() + 1];
        for (at, each) in uses.iter().enumerate().rev() {
            needed[at] = needed[at + 1].min(each.needs.unwrap_or(u32::MAX));
        }
        let (mut current, mut since) = (tensor, 0);
        for ((at, each), &position) in (0..).zip(&uses).zip(&positions) {
            let op = &mut core.ops[position];
            if each.replaces.is_some_and(|write| write >= since) && needed[at as usize] >= at {
                recording.tensors.push(recording.tensors[tensor as usize]);
                (current, since) = (recording.tensors.len() as TensorId - 1, at);
            }
            let is_fill = recording.template(op).is(Opcode::Memset) && !ordered.contains(&op.id);
            if is_fill && !each.is_read && Some(&position) != positions.last() {
                dead.insert(op.id);
            }
            let operands = op.operands.iter_mut().filter(|it| it.tensor == tensor);
            operands.for_each(|operand| operand.tensor = current);
        }
    }
    core.ops.retain(|op| !dead.contains(&op.id));
}

/// The automatic tiles that something overwrites after their first use, with the positions of their
/// uses. All lie in one basic block, at the depth of the tile's allocation.
fn candidates(recording: &Recording, ops: &[Op]) -> BTreeMap<TensorId, Vec<usize>> {
    let (mut block, mut depth) = (0, 0);
    let mut blocks: Vec<Option<usize>> = vec![None; recording.tensors.len()];
    let (mut found, mut excluded) = (BTreeMap::new(), HashSet::new());
    for op in ops {
        let template = recording.template(op);
        match template.action {
            Action::Loop(_) => (block, depth) = (block + 1, depth + 1),
            Action::End { .. } => (block, depth) = (block + 1, depth - 1),
            _ => {}
        }
        // The DMA engines find a sum that they hold by its address.
        let holds_sum = template.prototype().is_some_and(|it| it.is_set("hold"));
        for (operand, view) in op.operands.iter().zip(&template.views) {
            let kind = recording.kind(operand.tensor);
            if kind.space == Space::Gm || kind.address.is_some() {
                continue;
            }
            let before = blocks[operand.tensor as usize].replace(block);
            if holds_sum || kind.depth != depth || before.is_some_and(|before| before != block) {
                excluded.insert(operand.tensor);
            } else if before.is_some() && overwrites(recording, op, operand, view) {
                found.insert(operand.tensor, Vec::new());
            }
        }
    }
    found.retain(|tensor, _| !excluded.contains(tensor));
    for (position, op) in ops.iter().enumerate() {
        for operand in &op.operands {
            let positions = found.get_mut(&operand.tensor);
            positions
                .filter(|it| it.last() != Some(&position))
                .into_iter()
                .for_each(|it| it.push(position));
        }
    }
    found
}

/// Whether an operand's elements are all written, whatever they held.
fn overwrites(recording: &Recording, op: &Op, operand: &Operand, view: &ViewField) -> bool {
    let prototype = recording.template(op).prototype();
    let Some((prototype, position)) = prototype.zip(view.position) else { return false };
    let role = prototype.opcode.schema().fields[position].role;
    view.writes
        && view.coverage == Coverage::Pattern
        && match prototype.opcode {
            Opcode::DmaCopy => !prototype.is_set("accumulate") && !prototype.is_set("oob"),
            Opcode::NcMatmul | Opcode::NcMatmulMx => {
                prototype.choice("accumulate") == Some(Accumulate::Overwrite)
            }
            Opcode::NcTranspose => true,
            Opcode::StreamShuffle | Opcode::Nonzero => false,
            // Other engines leave PSUM's record of which elements a matmul has started.
            _ => role == Some(Role::Write) && recording.kind(operand.tensor).space == Space::Sbuf,
        }
}

fn uses(recording: &Recording, ops: &[Op], tensor: TensorId, positions: &[usize]) -> Vec<Use> {
    let (mut tracker, mut uses) = (Tracker::default(), vec![Use::default(); positions.len()]);
    for (at, &position) in positions.iter().enumerate() {
        let (op, mut written) = (&ops[position], Vec::new());
        let views = op.operands.iter().zip(&recording.template(op).views);
        for (operand, view) in views.filter(|(operand, _)| operand.tensor == tensor) {
            if overwrites(recording, op, operand, view)
                && let Some(runs) = recording.runs(operand)
            {
                written.extend(runs);
                continue;
            }
            // Any other write keeps some of the old bytes, and so counts as a read too.
            let rect = recording.coverage(operand, view.coverage);
            for (write, _) in tracker.writers(rect) {
                uses[write as usize].is_read = true;
                uses[at].needs = Some(uses[at].needs.map_or(write, |it| it.min(write)));
            }
            written.extend(view.writes.then_some(rect));
        }
        let replaces = &mut uses[at].replaces;
        for rect in written {
            tracker.access(rect, at as u32, true, |write| {
                *replaces = (*replaces).max(Some(write).filter(|&write| write != at as u32));
            });
        }
    }
    uses
}
