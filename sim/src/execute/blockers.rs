//! Who keeps whom waiting in a block that is stuck.

use tiletime_isa::Pipe;

use super::block::Work;
use super::common::CommonWork;
use super::{Block, Family, Senders};

/// Stuck pipes, each of which waits for the next.
pub(super) struct Chain {
    pub pipes: Vec<usize>,
    /// Whether the last waits for the first. If not, it waits for a signal that is not on its way.
    pub is_cycle: bool,
}

impl<F: Family> Block<'_, F> {
    /// Follows the waits from a stuck pipe to their root.
    pub(super) fn chain_from(&self, first: usize) -> Chain {
        let mut pipes = vec![first];
        while let Some(next) = self.blocker(pipes[pipes.len() - 1]) {
            if let Some(start) = pipes.iter().position(|&pipe| pipe == next) {
                return Chain { pipes: pipes.split_off(start), is_cycle: true };
            }
            pipes.push(next);
        }
        Chain { pipes, is_cycle: false }
    }

    /// The stuck pipe behind whose head the signal for `pipe` lies, or may yet be issued.
    fn blocker(&self, pipe: usize) -> Option<usize> {
        let (pipes, waiter) = (&self.state.plan.pipes, &self.state.plan.pipes[pipe]);
        let (wait, senders) = (&self.queues[pipe].0.front()?.work, self.awaited(pipe)?.from);
        let is_peer = |other: usize| match senders {
            Senders::SameKind => pipes[other].kind == waiter.kind,
            Senders::OtherKind => pipes[other].kind != waiter.kind,
            Senders::OwnCore => pipes[other].core == waiter.core,
        };
        let answers = |other: usize, work: &Work<F::Work>| match (wait, work) {
            (Work::Common(CommonWork::BarrierAll), _) => other != pipe,
            (Work::Family(wait), Work::Family(work)) => {
                F::answers(self, (pipe, wait), (other, work))
            }
            _ => false,
        };
        let peers = || (0..pipes.len()).filter(|&other| is_peer(other));
        let holds_signal =
            |&other: &usize| self.queues[other].0.iter().any(|queued| answers(other, &queued.work));
        // A core that has more to issue may be about to give the signal, unless it is the waiter.
        let stalled = || {
            let stalls = peers().filter_map(|other| self.full_queue(pipes[other].core));
            stalls
                .filter(|&stall| !self.cores[pipes[stall].core].finished)
                .find(|&stall| stall != pipe)
        };
        peers().find(holds_signal).or_else(stalled)
    }

    /// The pipes whose full queues keep their cores from issuing more.
    pub(super) fn full_queues(&self) -> impl Iterator<Item = usize> {
        let full = (0..self.cores.len()).filter_map(|core| self.full_queue(core));
        full.filter(|&pipe| self.state.plan.pipes[pipe].id != Pipe::S)
    }
}
