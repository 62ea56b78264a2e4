//! When the tensors of one memory are used, and so how long each must keep its bytes.

use tiletime_isa::Space;

use super::recording::{Op, Recording, TensorId};
use super::template::Action;

/// Times are positions in a core's operations.
#[derive(Clone, Debug, Default)]
pub(super) struct LiveRange {
    pub first: usize,
    pub last: usize,
    /// One past the last time at which a matmul may write it.
    pub accumulates_until: usize,
    pub uses: Vec<u32>,
}

impl LiveRange {
    /// The time since its last use, or else since it began.
    pub fn idle_for(&self, now: usize) -> usize {
        let past = &self.uses[..self.uses.partition_point(|&time| (time as usize) < now)];
        now - past.last().map_or(self.first, |&time| time as usize)
    }

    pub fn next_use(&self, now: usize) -> usize {
        let later = self.uses.partition_point(|&time| (time as usize) < now);
        self.uses.get(later).map_or(self.last, |&time| time as usize)
    }
}

pub(super) struct Liveness {
    /// For every tensor of the recording; those of other memories and cores have no uses.
    pub ranges: Vec<LiveRange>,
    /// The tensors in use, in the order in which their live ranges begin.
    pub by_start: Vec<TensorId>,
    /// The same, in the order in which they end.
    pub by_end: Vec<TensorId>,
}

impl Liveness {
    /// A tensor that a run-time loop uses, and that outlives the loop's body, lives through all of it.
    pub fn new(recording: &Recording, ops: &[Op], space: Space) -> Liveness {
        let (mut ends, mut open) = (vec![0; ops.len()], Vec::new());
        for (now, op) in ops.iter().enumerate() {
            match recording.template(op).action {
                Action::Loop(_) => open.push(now),
                Action::End { .. } => ends[open.pop().expect("loops are balanced")] = now,
                _ => {}
            }
        }
        let (mut ranges, mut by_start) =
            (vec![LiveRange::default(); recording.tensors.len()], Vec::new());
        for (now, op) in ops.iter().enumerate() {
            let template = recording.template(op);
            match template.action {
                Action::Loop(_) => open.push(now),
                Action::End { .. } => _ = open.pop(),
                _ => {}
            }
            for (operand, writes) in recording.accesses(op) {
                let (kind, range) =
                    (recording.kind(operand.tensor), &mut ranges[operand.tensor as usize]);
                if kind.space != space {
                    continue;
                }
                let is_new = |&start: &usize| range.uses.is_empty() || start <= range.first;
                let depth = kind.depth.min(open.partition_point(is_new));
                let (first, last) =
                    open.get(depth).map_or((now, now), |&start| (start, ends[start]));
                if range.uses.is_empty() {
                    range.first = first;
                    by_start.push(operand.tensor);
                }
                range.last = range.last.max(last);
                range.uses.push(now as u32);
                if writes && template.is_matmul() {
                    range.accumulates_until = last + 1;
                }
            }
        }
        let mut by_end = by_start.clone();
        by_start.sort_by_key(|&tensor| ranges[tensor as usize].first);
        by_end.sort_by_key(|&tensor| ranges[tensor as usize].last);
        Liveness { ranges, by_start, by_end }
    }

    pub fn of(&self, tensor: TensorId) -> &LiveRange {
        &self.ranges[tensor as usize]
    }

    /// Calls `visit` with each tensor and `true` as its live range begins, and with `false` as it ends.
    pub fn sweep(&self, mut visit: impl FnMut(TensorId, bool)) {
        let mut by_end = self.by_end.iter().copied().peekable();
        for &begun in &self.by_start {
            while let Some(ended) =
                by_end.next_if(|&tensor| self.of(tensor).last < self.of(begun).first)
            {
                visit(ended, false);
            }
            visit(begun, true);
        }
    }

    /// The most that the tensors take which live at one time, and when that is.
    pub fn peak(&self, size: impl Fn(TensorId) -> u64) -> (u64, usize) {
        let (mut live, mut peak) = (0u64, (0, 0));
        self.sweep(|tensor, begins| {
            live = if begins {
                live.saturating_add(size(tensor))
            } else {
                live.saturating_sub(size(tensor))
            };
            if live > peak.0 {
                peak = (live, self.of(tensor).first);
            }
        });
        peak
    }
}
