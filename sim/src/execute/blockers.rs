//! Who keeps whom waiting in a block that is stuck.

use tiletime_isa::Pipe;
use tiletime_isa::instr::{CrossMode, Instr};

use super::machine::{Machine, Work};
use super::sync::SyncWork;

/// Stuck lanes, each of which waits for the next.
pub(super) struct Chain {
    pub lanes: Vec<usize>,
    /// Whether the last waits for the first. If not, it waits for a signal that is not on its way.
    pub is_cycle: bool,
}

impl Machine<'_> {
    /// Follows the waits from a stuck lane to their root.
    pub(super) fn chain_from(&self, first: usize) -> Chain {
        let mut lanes = vec![first];
        while let Some(next) = self.blocker(lanes[lanes.len() - 1]) {
            if let Some(start) = lanes.iter().position(|&lane| lane == next) {
                return Chain { lanes: lanes.split_off(start), is_cycle: true };
            }
            lanes.push(next);
        }
        Chain { lanes, is_cycle: false }
    }

    /// The stuck lane behind whose head the signal for `lane` lies, or may yet be issued.
    fn blocker(&self, lane: usize) -> Option<usize> {
        let (lanes, waiter) = (&self.plan.lanes, self.plan.lanes[lane]);
        let awaited = &self.pipes[lane].waiting.front()?.work;
        let is_peer = |other: usize| match *awaited {
            Work::Sync(SyncWork::WaitCross {
                mode: CrossMode::Launch | CrossMode::Vectors,
                ..
            }) => lanes[other].kind == waiter.kind,
            Work::Sync(SyncWork::WaitCross { .. }) => lanes[other].kind != waiter.kind,
            _ => lanes[other].core == waiter.core,
        };
        let answers = |other: usize, work: &Work| match (awaited, work) {
            (Work::Sync(SyncWork::BarrierAll), _) => other != lane,
            (Work::Sync(wait), Work::Sync(signal)) => match (wait, signal) {
                (SyncWork::WaitFlag { from, id }, SyncWork::SetFlag { to, id: set }) => {
                    (*from, *to, id) == (other, lane, set)
                }
                (SyncWork::GetBuffer { earlier, .. }, SyncWork::ReleaseBuffer(release)) => {
                    earlier.iter().any(|signal| signal.is(release))
                }
                (SyncWork::WaitCross { mode, id }, SyncWork::SetCross { mode: sent, id: set }) => {
                    let bank = self.plan.chip.sync.counters.max(1);
                    (mode, id % bank) == (sent, set % bank)
                }
                _ => false,
            },
            (Work::Data(_), Work::Data(data)) => {
                other != lane && matches!(data.instr, Instr::Mmad(_) | Instr::Fixpipe(_))
            }
            (Work::Engine(wait), Work::Engine(work)) => work.answers(wait),
            _ => false,
        };
        let peers = || (0..lanes.len()).filter(|&other| is_peer(other));
        let holds_signal = |&other: &usize| {
            self.pipes[other].waiting.iter().any(|queued| answers(other, &queued.work))
        };
        // A core that has more to issue may be about to give the signal, unless it is the waiter.
        let stalled = || {
            let stalls = peers().filter_map(|other| self.full_queue(lanes[other].core));
            stalls
                .filter(|&stall| !self.units[lanes[stall].core].finished)
                .find(|&stall| stall != lane)
        };
        peers().find(holds_signal).or_else(stalled)
    }

    /// The lanes whose full queues keep their cores from issuing more.
    pub(super) fn full_queues(&self) -> impl Iterator<Item = usize> {
        let full = (0..self.units.len()).filter_map(|core| self.full_queue(core));
        full.filter(|&lane| self.plan.lanes[lane].pipe != Pipe::S)
    }
}
