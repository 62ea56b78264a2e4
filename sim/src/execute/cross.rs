//! Cross-core flags: counters that go up when every sender has signalled.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use bevy_ecs::prelude::Component;
use smallvec::SmallVec;
use tiletime_isa::instr::CrossMode;
use tiletime_isa::{CoreKind, SiteId};
use tiletime_models::Ticks;

use super::machine::Machine;
use super::words::WordReleases;
use crate::clock::{LaunchClock, Signal};
use crate::port::Halt;
use crate::timing::Timed;

/// A block, and a core of it.
type CoreId = (u32, usize);

/// The signals on their way between some cores: those of one block, or of the whole launch.
#[derive(Component, Default)]
pub(crate) struct Exchange {
    /// By mode, kind of sender and id: the sets of each sender that is ahead of the others.
    arrivals: BTreeMap<(CrossMode, CoreKind, u8), BTreeMap<CoreId, VecDeque<Signal>>>,
    /// The counters that are above zero.
    counters: BTreeMap<Counter, VecDeque<Arc<Count>>>,
    pub(super) words: WordReleases,
    pub(super) mail: super::neuron::Mailboxes,
}

/// Modes 0 to 2 share a core's counters, and the direct mode has its own.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Counter {
    owner: CoreId,
    direct: bool,
    id: u8,
}

/// One increment of a counter.
struct Count {
    signals: Vec<Signal>,
    /// What the senders knew together, if they are of several blocks.
    launch: Option<Arc<LaunchClock>>,
}

impl Exchange {
    /// Adds one sender's set, and returns a set from each once `expected` senders have one.
    fn arrive(
        &mut self,
        key: (CrossMode, CoreKind, u8),
        sender: CoreId,
        signal: Signal,
        expected: usize,
    ) -> Option<Vec<(CoreId, Signal)>> {
        let senders = self.arrivals.entry(key).or_default();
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

    fn raise(&mut self, counter: Counter, count: &Arc<Count>) {
        self.counters.entry(counter).or_default().push_back(count.clone());
    }

    fn lower(&mut self, counter: Counter) -> Option<Arc<Count>> {
        let counts = self.counters.get_mut(&counter)?;
        let count = counts.pop_front();
        if counts.is_empty() {
            self.counters.remove(&counter);
        }
        count
    }

    fn arrived(&self, key: (CrossMode, CoreKind, u8)) -> usize {
        self.arrivals.get(&key).map_or(0, BTreeMap::len)
    }
}

impl Machine<'_> {
    /// The counter that `id` names on a core.
    pub(super) fn counter_id(
        &mut self,
        core: usize,
        mode: CrossMode,
        id: u8,
        site: SiteId,
    ) -> Result<u8, Halt> {
        let (chip, kind) = (&self.plan.chip, self.plan.cores[core].kind);
        let counters = chip.sync.counters;
        match (mode, kind) {
            (CrossMode::Direct, _) if !chip.sync.direct_signals => Err(self.illegal(
                core,
                format!("{} has no direct cross-core flags (mode 4)", chip.name),
                site,
            )),
            (CrossMode::Vectors, CoreKind::Cube) => Err(self.illegal(
                core,
                "a cube core takes no part in flags between vector cores (mode 1)".into(),
                site,
            )),
            (CrossMode::Direct, CoreKind::Cube) => self.id_below(
                core,
                id,
                counters.saturating_mul(2),
                "direct counters on a cube core",
                site,
            ),
            (CrossMode::Direct, _) => {
                self.id_below(core, id, counters, "direct counters on a vector core", site)
            }
            // The hardware keeps only the low bits of these ids.
            _ => Ok(id % counters.max(1)),
        }
    }

    /// The kind of the other side in a mode, which is the same for a sender as for a receiver.
    fn peer_kind(&self, core: usize, mode: CrossMode) -> CoreKind {
        match (mode, self.plan.cores[core].kind) {
            (CrossMode::Launch | CrossMode::Vectors, kind) => kind,
            (_, CoreKind::Cube) => CoreKind::Vector,
            _ => CoreKind::Cube,
        }
    }

    fn sender_count(&self, kind: CoreKind, mode: CrossMode) -> usize {
        let blocks = if mode == CrossMode::Launch { self.plan.blocks as usize } else { 1 };
        blocks * self.plan.cores_of(kind).count()
    }

    /// The cores of this block that a set reaches, each with its own name for the counter.
    pub(super) fn receivers(
        &self,
        lane: usize,
        mode: CrossMode,
        id: u8,
    ) -> SmallVec<[(usize, u8); 2]> {
        let (spec, bank) = (self.plan.lanes[lane], self.plan.chip.sync.counters.max(1));
        let mut peers = self.plan.cores_of(self.peer_kind(spec.core, mode));
        if mode == CrossMode::Direct {
            peers
                .nth(usize::from(id / bank))
                .map(|core| (core, id % bank + spec.sub * bank))
                .into_iter()
                .collect()
        } else {
            peers.map(|core| (core, id)).collect()
        }
    }

    pub(super) fn set_cross(&mut self, lane: usize, mode: CrossMode, id: u8) {
        let (block, spec) = (self.block, self.plan.lanes[lane]);
        let signal = self.release(lane, Signal::default(), mode == CrossMode::Launch);
        let receivers = self.receivers(lane, mode, id);
        if mode == CrossMode::Direct {
            let count = Arc::new(Count { signals: vec![signal], launch: None });
            for (receiver, id) in receivers {
                self.sync
                    .cross
                    .raise(Counter { owner: (block, receiver), direct: true, id }, &count);
            }
            return;
        }
        let expected = self.sender_count(spec.kind, mode);
        let exchange =
            if mode == CrossMode::Launch { &mut *self.launch_flags } else { &mut self.sync.cross };
        let Some(round) =
            exchange.arrive((mode, spec.kind, id), (block, spec.core), signal, expected)
        else {
            return;
        };
        let (launch, owners): (_, Vec<CoreId>) = if mode == CrossMode::Launch {
            let mut known = LaunchClock::default();
            for ((sender, _), signal) in &round {
                signal.clock().into_iter().for_each(|clock| known.join(*sender, clock));
            }
            (Some(Arc::new(known)), round.iter().map(|&(sender, _)| sender).collect())
        } else {
            (None, receivers.iter().map(|&(core, _)| (block, core)).collect())
        };
        let count = Arc::new(Count {
            signals: round.into_iter().map(|(_, signal)| signal).collect(),
            launch,
        });
        owners
            .into_iter()
            .for_each(|owner| exchange.raise(Counter { owner, direct: false, id }, &count));
    }

    fn counter(&self, core: usize, mode: CrossMode, id: u8) -> Counter {
        Counter { owner: (self.block, core), direct: mode == CrossMode::Direct, id }
    }

    pub(super) fn has_count(&self, core: usize, mode: CrossMode, id: u8) -> bool {
        let counter = self.counter(core, mode, id);
        self.sync.cross.counters.contains_key(&counter)
            || self.launch_flags.counters.contains_key(&counter)
    }

    pub(super) fn wait_cross(&mut self, lane: usize, mode: CrossMode, id: u8) {
        let (rules, counter) =
            (&self.plan.chip.sync, self.counter(self.plan.lanes[lane].core, mode, id));
        let Some(count) =
            self.sync.cross.lower(counter).or_else(|| self.launch_flags.lower(counter))
        else {
            return;
        };
        let signals = count.signals.iter().cloned();
        let Some(known) = &count.launch else {
            return signals.for_each(|signal| {
                self.acquire(lane, signal, Ticks::from_cycles(rules.group_latency))
            });
        };
        self.learn_launch(lane, known);
        let delay = self.plan.chip.launch_latency();
        signals.for_each(|signal| self.step(lane, Timed::Acquire { signal, delay }));
    }

    /// Orders a lane's later work after what pipes of any block knew.
    pub(super) fn learn_launch(&mut self, lane: usize, known: &Arc<LaunchClock>) {
        let pipe = &mut *self.pipes[lane];
        pipe.clock.known.join_launch(self.block, known);
        pipe.acquires = pipe.acquires.wrapping_add(1);
    }

    /// For a wait that is stuck: the senders' kind, how many have signalled, and how many must.
    pub(super) fn arrivals(
        &self,
        core: usize,
        mode: CrossMode,
        id: u8,
    ) -> (CoreKind, usize, usize) {
        let kind = self.peer_kind(core, mode);
        let exchange =
            if mode == CrossMode::Launch { &*self.launch_flags } else { &self.sync.cross };
        let expected = if mode == CrossMode::Direct { 1 } else { self.sender_count(kind, mode) };
        (kind, exchange.arrived((mode, kind, id)), expected)
    }
}
