//! `capacity` and `spill`: what placement has to say to the kernel's author.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use tiletime_isa::instr::neuron::PARTITIONS;
use tiletime_isa::{Code, Finding, Space};

use super::Memory;
use super::plan::{Move, Step};
use crate::nki::liveness::Liveness;
use crate::nki::recording::{Op, Recording, TensorId};

/// The most kinds of tensor that a finding lists.
const LISTED: usize = 6;

/// Holds each tensor that was placed by hand to the ends of its memory.
pub(in crate::nki) fn check_manual(
    recording: &Recording,
    memories: &[Memory],
) -> Result<(), Box<Finding>> {
    for kind in &recording.kinds {
        let memory = memories.iter().find(|memory| memory.space == kind.space);
        let (Some((partition, byte)), Some(&Memory { space, capacity, .. })) =
            (kind.address, memory)
        else {
            continue;
        };
        let (name, end, rows) = (&kind.name, byte as u64 + kind.bytes, partition + kind.rows());
        let message = if end > capacity {
            format!(
                "`{name}` is placed to end at byte {end} of each partition, and {space} has {capacity}"
            )
        } else if rows > PARTITIONS as i64 {
            format!("`{name}` is placed to end at partition {rows}, and {space} has {PARTITIONS}")
        } else {
            continue;
        };
        let label = format!("takes bytes {byte}..{end} of partitions {partition}..{rows}");
        return Err(Box::new(
            Finding::error(Code::Capacity, message).at(recording.site(kind.site), label),
        ));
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
    counts.truncate(LISTED);
    counts
}

fn live_at(recording: &Recording, liveness: &Liveness, time: usize) -> Vec<String> {
    let is_live = |tensor: &TensorId| {
        (liveness.of(*tensor).first..=liveness.of(*tensor).last).contains(&time)
    };
    let row = |(kind, count): (usize, u64)| {
        let kind = &recording.kinds[kind];
        format!("{count} x `{}` is live, at {} bytes a partition each", kind.name, kind.bytes)
    };
    by_kind(recording, liveness.by_start.iter().copied().filter(is_live))
        .into_iter()
        .map(row)
        .collect()
}

pub(super) fn no_room(
    recording: &Recording,
    liveness: &Liveness,
    memory: Memory,
    (op, time): (&Op, usize),
    tensor: TensorId,
) -> Box<Finding> {
    let (kind, Memory { space, capacity, alignment }) = (recording.kind(tensor), memory);
    let (name, bytes) = (&kind.name, kind.bytes);
    let (message, help) = if bytes > capacity {
        let message =
            format!("`{name}` needs {bytes} bytes in each partition, and {space} has {capacity}");
        (message, "split it into smaller tiles")
    } else if space == Space::Psum {
        let message = format!(
            "PSUM has no bank left for `{name}`: all {} hold sums that are still open",
            capacity / alignment
        );
        (message, "finish each sum and copy it out before starting more")
    } else {
        let message = format!(
            "{space} has no room for the {bytes} bytes a partition of `{name}` beside what must be there with it; it has {capacity}"
        );
        (message, "use smaller tiles")
    };
    let mut finding = Finding::error(Code::Capacity, message)
        .at(recording.site(kind.site), format!("`{name}` is allocated here"))
        .at(recording.site(op.site).filter(|_| op.site != kind.site), "and needed here")
        .help(help);
    finding.notes = live_at(recording, liveness, time);
    Box::new(finding)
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
    for (kind, count) in by_kind(recording, saves.map(|step| step.tensor)) {
        let (kind, times) = (
            &recording.kinds[kind],
            if count == 1 { "once".into() } else { format!("{count} times") },
        );
        finding =
            finding.at(recording.site(kind.site), format!("`{}` is spilled {times}", kind.name));
    }
    finding.notes.extend(live_at(recording, liveness, time));
    Some(finding)
}
