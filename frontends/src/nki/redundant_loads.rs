//! Redundant load elimination: drops loads of data that an earlier load has left on chip.
//!
//! A load is dropped if the same bytes are still in a tile that nothing else writes, and the kernel
//! never writes their source. A tile stays until a quarter of SBUF has been allocated after it; in the
//! older API, for as long as there is room.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use tiletime_isa::Space;
use tiletime_isa::instr::Opcode;

use super::liveness::Liveness;
use super::recording::{Core, Op, Operand, Recording, TensorId};
use super::template::{Action, Coverage};

pub(super) fn eliminate(recording: &Recording, core: &mut Core, capacity: u64) {
    let share = |bytes: u64, share: f64| (bytes as f64 * share) as u64;
    let distance = share(capacity, recording.policies.reuse_distance);
    let liveness = Liveness::new(recording, &core.ops, Space::Sbuf);
    let size = |tensor| recording.kind(tensor).bytes;
    let repeats = repeats(recording, core, &liveness);
    let mut room =
        share(capacity.saturating_sub(liveness.peak(size).0), recording.policies.reuse_room);
    let mut allocated = vec![0u64; core.ops.len() + 1];
    liveness
        .by_start
        .iter()
        .for_each(|&begun| allocated[liveness.of(begun).first + 1] += size(begun).min(capacity));
    (1..allocated.len()).for_each(|now| allocated[now] += allocated[now - 1]);

    let mut replacements: HashMap<TensorId, TensorId> = HashMap::new();
    let mut kept = BinaryHeap::new();
    for (now, op) in core.ops.iter().enumerate() {
        while let Some(&Reverse((_, bytes))) =
            kept.peek().filter(|Reverse((until, _))| *until <= now)
        {
            room += bytes;
            kept.pop();
        }
        let Some(again) = repeats[now] else { continue };
        let loaded = op.operands[0].tensor;
        let holder = replacements.get(&loaded).copied().unwrap_or(loaded);
        let since = allocated[again] - allocated[liveness.of(holder).first];
        if size(holder) <= room && (recording.hoists_loads || since <= distance) {
            room -= size(holder);
            kept.push(Reverse((again, size(holder))));
            replacements.insert(core.ops[again].operands[0].tensor, holder);
        }
    }
    if replacements.is_empty() {
        return;
    }
    core.ops.retain_mut(|op| {
        let replaced = |(operand, writes): (&Operand, bool)| {
            writes && replacements.contains_key(&operand.tensor)
        };
        let stays = !recording.accesses(op).any(replaced);
        for operand in &mut op.operands {
            operand.tensor = replacements.get(&operand.tensor).copied().unwrap_or(operand.tensor);
        }
        stays
    });
}

/// For each load that is all that ever writes its tile, the next that gives another the same bytes.
fn repeats(recording: &Recording, core: &Core, liveness: &Liveness) -> Vec<Option<usize>> {
    let mut writes = vec![0u32; recording.tensors.len()];
    for (operand, written) in core.ops.iter().flat_map(|op| recording.accesses(op)) {
        writes[operand.tensor as usize] += u32::from(written);
    }
    let ordered = core.ordered();
    let (mut repeats, mut latest, mut depth) = (vec![None; core.ops.len()], HashMap::new(), 0);
    for (now, op) in core.ops.iter().enumerate() {
        match recording.template(op).action {
            Action::Loop(_) => (latest, depth) = (HashMap::new(), depth + 1),
            Action::End { .. } => (latest, depth) = (HashMap::new(), depth - 1),
            _ => {}
        }
        let [dst, src] = op.operands[..] else { continue };
        let tile = recording.kind(dst.tensor);
        if is_plain_copy(recording, op)
            && tile.is_automatic_in(Space::Sbuf)
            && (tile.depth, liveness.of(dst.tensor).first) == (depth, now)
            && recording.kind(src.tensor).space == Space::Gm
            && (writes[dst.tensor as usize], writes[src.tensor as usize]) == (1, 0)
            && !ordered.contains(&op.id)
        {
            let load =
                (op.template, src, dst.layout, dst.partition, dst.byte, tile.rows(), tile.bytes);
            if let Some(before) = latest.insert(load, now) {
                repeats[before] = Some(now);
            }
        }
    }
    repeats
}

fn is_plain_copy(recording: &Recording, op: &Op) -> bool {
    let template = recording.template(op);
    let copies = template
        .prototype()
        .is_some_and(|it| it.opcode == Opcode::DmaCopy && !it.is_set("accumulate"));
    copies && template.views.iter().all(|view| view.coverage == Coverage::Pattern)
}
