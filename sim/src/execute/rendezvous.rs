//! Counters that go up for their receivers once every sender has signalled.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use bevy_ecs::prelude::Component;
use tiletime_isa::CoreKind;

use super::{Pipes, RemoteSignals};
use crate::world::Signal;

/// A block, and a core of it.
type CoreId = (u32, usize);

/// For each key, the signals of the senders that are ahead of the others.
pub(crate) struct Arrivals<Key>(BTreeMap<Key, BTreeMap<CoreId, VecDeque<Signal>>>);

impl<Key> Default for Arrivals<Key> {
    fn default() -> Self {
        Arrivals(BTreeMap::new())
    }
}

impl<Key: Ord> Arrivals<Key> {
    /// Adds one sender's signal, and returns one from each once `expected` senders have one.
    pub fn arrive(
        &mut self,
        key: Key,
        sender: CoreId,
        signal: Signal,
        expected: usize,
    ) -> Option<Vec<(CoreId, Signal)>> {
        let senders = self.0.entry(key).or_default();
        senders.entry(sender).or_default().push_back(signal);
        if senders.len() < expected {
            return None;
        }
        let round = senders
            .iter_mut()
            .filter_map(|(&sender, sets)| Some((sender, sets.pop_front()?)))
            .collect();
        senders.retain(|_, sets| !sets.is_empty());
        Some(round)
    }

    /// How many senders wait for the others.
    pub fn count(&self, key: &Key) -> usize {
        self.0.get(key).map_or(0, BTreeMap::len)
    }
}

/// The counters between all the cores of one kind in a launch.
#[derive(Component, Default)]
pub(crate) struct LaunchCounters {
    arrivals: Arrivals<(CoreKind, u8)>,
    /// The increments that each core has not yet waited for, by counter.
    raised: BTreeMap<(CoreId, u8), VecDeque<Arc<RemoteSignals>>>,
}

fn core_of(pipes: &Pipes<'_>, pipe: usize) -> CoreId {
    (pipes.block, pipes.plan.pipes[pipe].core)
}

impl LaunchCounters {
    /// How many cores of a pipe's kind have signalled a counter, and how many must.
    pub fn progress(&self, pipes: &Pipes<'_>, pipe: usize, id: u8) -> (usize, usize) {
        let (plan, kind) = (pipes.plan, pipes.plan.pipes[pipe].kind);
        (self.arrivals.count(&(kind, id)), plan.blocks as usize * plan.cores_of(kind).count())
    }

    pub fn signal(&mut self, pipes: &mut Pipes<'_>, pipe: usize, id: u8) {
        let (key, expected) = ((pipes.plan.pipes[pipe].kind, id), self.progress(pipes, pipe, id).1);
        let signal = pipes.release(pipe, true);
        if let Some(round) = self.arrivals.arrive(key, core_of(pipes, pipe), signal, expected) {
            let all = Arc::new(
                round.iter().map(|((block, _), signal)| (*block, signal.clone())).collect(),
            );
            for (core, _) in round {
                self.raised.entry((core, id)).or_default().push_back(Arc::clone(&all));
            }
        }
    }

    pub fn is_raised(&self, pipes: &Pipes<'_>, pipe: usize, id: u8) -> bool {
        self.raised.get(&(core_of(pipes, pipe), id)).is_some_and(|counts| !counts.is_empty())
    }

    pub fn wait(&mut self, pipes: &mut Pipes<'_>, pipe: usize, id: u8) {
        if let Some(all) =
            self.raised.get_mut(&(core_of(pipes, pipe), id)).and_then(VecDeque::pop_front)
        {
            pipes.acquire_remote(pipe, &all, pipes.plan.chip.launch_latency());
        }
    }
}
