//! `capacity` and `spill`: what placement has to say to the kernel's author.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use tiletime_isa::capacity::{Tile, judge_partitions};
use tiletime_isa::{Code, Finding, Space};

use super::Memory;
use super::plan::{Move, Step};
use crate::nki::liveness::Liveness;
use crate::nki::recording::{Kind, Op, Recording, TensorId};

/// The most kinds of tensor that a finding lists.
const LISTED: usize = 6;

/// Holds each tensor that was placed by hand to the ends of its memory.
pub(in crate::nki) fn check_manual(
    recording: &Recording,
    memories: &[Memory],
) -> Result<(), Box<Finding>> {
    for kind in &recording.kinds {
        let memory = memories.iter().find(|memory| memory.space == kind.space);
        let (Some((partition, byte)), Some(memory)) = (kind.address, memory) else { continue };
        let (name, site, end) = (&kind.name, recording.site(kind.site), byte as u64 + kind.bytes);
        let past_the_end =
            |finding: Finding| finding.at(site, format!("`{name}` ends at byte {end}"));
        let partitions = partition as u64..(partition + kind.rows()) as u64;
        let fault = memory.size().judge(end, &[]).map(past_the_end);
        if let Some(fault) =
            fault.or_else(|| judge_partitions(kind.space, (name, site), partitions))
        {
            return Err(Box::new(fault));
        }
    }
    Ok(())
}

/// Kinds of tensor with how many of each there are, those that take the most first.
fn by_kind(recording: &Recording, tensors: impl Iterator<Item = TensorId>) -> Vec<(usize, u64)> {
    let mut counts = BTreeMap::new();
    tensors.for_each(|tensor| {
        *counts.entry(recording.tensors[tensor as usize] as usize).or_insert(0u64) += 1
    });
    let mut counts: Vec<_> = counts.into_iter().collect();
    counts.sort_by_key(|&(kind, count)| Reverse(recording.kinds[kind].bytes.saturating_mul(count)));
    counts
}

fn live_at(liveness: &Liveness, time: usize) -> impl Iterator<Item = TensorId> {
    let is_live = move |&tensor: &TensorId| {
        (liveness.of(tensor).first..=liveness.of(tensor).last).contains(&time)
    };
    liveness.by_start.iter().copied().filter(is_live)
}

/// The error for an operation whose operands found no room beside the tensors that cannot be spilled.
pub(super) fn no_room(
    recording: &Recording,
    liveness: &Liveness,
    memory: Memory,
    (op, time): (&Op, usize),
) -> Box<Finding> {
    let is_open_sum = |tensor| liveness.of(tensor).accumulates_until > time;
    let must_stay = |&tensor: &TensorId| {
        op.operands.iter().any(|operand| operand.tensor == tensor)
            || recording.kind(tensor).address.is_some()
            || is_open_sum(tensor)
            || liveness.of(tensor).first == time
    };
    let tile = |(kind, copies): (usize, u64)| {
        let kind = &recording.kinds[kind];
        let (name, site) = (format!("`{}`", kind.name), recording.site(kind.site).cloned());
        Tile { name, site, bytes: memory.footprint(kind), copies }
    };
    let staying = by_kind(recording, live_at(liveness, time).filter(must_stay));
    let tiles: Vec<_> = staying.into_iter().map(tile).collect();
    let (finding, site) = (memory.size().unplaceable(&tiles), recording.site(op.site));
    let is_new = tiles.iter().all(|tile| tile.site.as_ref() != site);
    let finding = finding.at(site.filter(|_| is_new), "they are needed together here");
    Box::new(match live_at(liveness, time).filter(|&tensor| is_open_sum(tensor)).count() {
        0 | 1 => finding,
        sums => finding
            .note(format!("{sums} sums are open, each in banks of its own, and cannot be spilled"))
            .help("finish each sum and copy it out before starting more"),
    })
}

/// The warning for a plan that saves anything.
pub(super) fn spill(
    recording: &Recording,
    liveness: &Liveness,
    memory: Memory,
    steps: &[Step],
) -> Option<Finding> {
    let saves = steps.iter().filter(|step| matches!(step.action, Move::Save(_)));
    saves.clone().next()?;
    let (mut saved, mut restored) = (0, 0);
    for step in steps {
        let kind = recording.kind(step.tensor);
        match step.action {
            Move::Save((first, end)) => saved += (end - first) as u64 * kind.shape[0],
            Move::Restore => restored += kind.bytes * kind.shape[0],
            Move::Place(_) => {}
        }
    }
    let Memory { space, capacity, .. } = memory;
    let target = if space == Space::Psum { "SBUF" } else { "HBM" };
    let message =
        format!("{saved} bytes are spilled from {space} to {target}, and {restored} are read back");
    let (peak, time) = liveness.peak(|tensor| memory.footprint(recording.kind(tensor)));
    let scattered = if peak <= capacity { ", but they are too scattered to fit" } else { "" };
    let mut finding = Finding::warning(Code::Spill, message)
        .note(format!(
            "up to {peak} bytes a partition are live at once, and {space} has {capacity}{scattered}"
        ))
        .help("use smaller blocks, or finish with each tile before making the next");
    for (kind, count) in by_kind(recording, saves.map(|step| step.tensor)).into_iter().take(LISTED)
    {
        let (kind, times) = (
            &recording.kinds[kind],
            if count == 1 { "once".into() } else { format!("{count} times") },
        );
        finding =
            finding.at(recording.site(kind.site), format!("`{}` is spilled {times}", kind.name));
    }
    for (kind, count) in by_kind(recording, live_at(liveness, time)).into_iter().take(LISTED) {
        let Kind { name, bytes, .. } = &recording.kinds[kind];
        finding =
            finding.note(format!("{count} x `{name}` is live, at {bytes} bytes a partition each"));
    }
    Some(finding)
}
