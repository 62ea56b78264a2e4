//! Cross-core flags: counters that go up when every sender has signalled.

use std::collections::{BTreeMap, VecDeque};

use bevy_ecs::prelude::Component;
use smallvec::SmallVec;
use tiletime_isa::instr::CrossMode;
use tiletime_isa::{CoreKind, SiteId};
use tiletime_models::Ticks;

use super::check_id;
use super::overflow::Audit;
use crate::ascend::Block;
use crate::checks::Halt;
use crate::execute::{Arrivals, Awaited, BlockState, Senders};
use crate::plan::Plan;
use crate::world::{Counters, Signal};

/// A core, whether the mode is direct, and an id. Modes 0 to 2 share a core's counters, and the direct
/// mode has its own.
pub(super) type Counter = (usize, bool, u8);

/// The signals on their way between the cores of one block.
#[derive(Component, Default)]
pub(crate) struct CounterState {
    /// By mode, kind of sender and id.
    arrivals: Arrivals<(CrossMode, CoreKind, u8)>,
    /// The increments not yet waited for, each with its senders' signals.
    raised: BTreeMap<Counter, VecDeque<SmallVec<[Signal; 2]>>>,
    pub(super) audit: Audit,
}

/// The counter that `id` names on a core.
pub(super) fn counter_id(
    state: &mut BlockState<'_>,
    &Counters { count, .. }: &Counters,
    core: usize,
    (mode, id): (CrossMode, u8),
    site: SiteId,
) -> Result<u8, Halt> {
    match (mode, state.plan.cores[core].kind) {
        (CrossMode::Direct, _) if !state.plan.chip.sync.direct_signals => {
            Err(state.refuse(core, "has no direct cross-core flags (mode 4)", site))
        }
        (CrossMode::Vectors, CoreKind::Cube) => {
            let message = "a cube core takes no part in flags between vector cores (mode 1)";
            Err(state.illegal(core, message.into(), site))
        }
        (CrossMode::Direct, CoreKind::Cube) => check_id(
            state,
            core,
            id,
            (count.saturating_mul(2), "direct counters on a cube core"),
            site,
        ),
        (CrossMode::Direct, _) => {
            check_id(state, core, id, (count, "direct counters on a vector core"), site)
        }
        // The hardware keeps only the low bits of these ids.
        _ => Ok(id % count.max(1)),
    }
}

/// The kind of the other side in a mode, which is the same for a sender as for a receiver.
fn peer_kind(own: CoreKind, mode: CrossMode) -> CoreKind {
    match (mode, own) {
        (CrossMode::Launch | CrossMode::Vectors, kind) => kind,
        (_, CoreKind::Cube) => CoreKind::Vector,
        _ => CoreKind::Cube,
    }
}

/// The counters of this block that a set reaches. Each receiver has its own name for a direct one.
fn receivers(
    plan: &Plan,
    bank: u8,
    pipe: usize,
    mode: CrossMode,
    id: u8,
) -> SmallVec<[Counter; 2]> {
    let spec = &plan.pipes[pipe];
    let mut peers = plan.cores_of(peer_kind(spec.kind, mode));
    match mode {
        CrossMode::Direct => {
            let peer = peers.nth(usize::from(id / bank));
            peer.map(|core| (core, true, id % bank + spec.sub * bank)).into_iter().collect()
        }
        _ => peers.map(|core| (core, false, id)).collect(),
    }
}

pub(super) fn set(block: &mut Block<'_>, pipe: usize, mode: CrossMode, id: u8, site: SiteId) {
    let (plan, (spec, counters)) = (block.state.plan, &mut block.parts.counters);
    let receivers = receivers(plan, spec.count.max(1), pipe, mode, id);
    for &counter in receivers.iter().filter(|_| plan.options.checks) {
        counters.audit.set(&mut block.state, spec.limit, pipe, counter, site);
    }
    let (pipes, sender) = (&mut block.state.pipes, &plan.pipes[pipe]);
    if mode == CrossMode::Launch {
        return block.shared.signal(pipes, pipe, id);
    }
    let signal = pipes.release(pipe, false);
    let expected = if mode == CrossMode::Direct { 1 } else { plan.cores_of(sender.kind).count() };
    let round = counters.arrivals.arrive(
        (mode, sender.kind, id),
        (pipes.block, sender.core),
        signal,
        expected,
    );
    for (round, counter) in
        round.iter().flat_map(|round| receivers.iter().map(move |&it| (round, it)))
    {
        let signals = round.iter().map(|(_, signal)| signal.clone()).collect();
        counters.raised.entry(counter).or_default().push_back(signals);
    }
}

fn own_counter(plan: &Plan, pipe: usize, mode: CrossMode, id: u8) -> Counter {
    (plan.pipes[pipe].core, mode == CrossMode::Direct, id)
}

pub(super) fn is_raised(block: &Block<'_>, pipe: usize, mode: CrossMode, id: u8) -> bool {
    let counts = block.parts.counters.1.raised.get(&own_counter(block.state.plan, pipe, mode, id));
    counts.is_some_and(|counts| !counts.is_empty())
        || (mode != CrossMode::Direct && block.shared.is_raised(&block.state.pipes, pipe, id))
}

pub(super) fn wait(block: &mut Block<'_>, pipe: usize, mode: CrossMode, id: u8) {
    let (plan, pipes, (spec, counters)) =
        (block.state.plan, &mut block.state.pipes, &mut block.parts.counters);
    let counter = own_counter(plan, pipe, mode, id);
    if plan.options.checks {
        counters.audit.wait(pipes, spec.limit, pipe, counter);
    }
    let delay = Ticks::from_cycles(plan.chip.sync.group_latency);
    match counters.raised.get_mut(&counter).and_then(VecDeque::pop_front) {
        Some(signals) => signals.into_iter().for_each(|signal| pipes.acquire(pipe, signal, delay)),
        None => block.shared.wait(pipes, pipe, id),
    }
}

pub(super) fn awaited(block: &Block<'_>, pipe: usize, mode: CrossMode, id: u8) -> Awaited {
    let (plan, own) = (block.state.plan, block.state.plan.pipes[pipe].kind);
    let (kind, slots, blocks) = (peer_kind(own, mode), plan.slots(), plan.blocks as usize);
    let (arrived, expected) = match mode {
        CrossMode::Launch => block.shared.progress(&block.state.pipes, pipe, id),
        CrossMode::Direct => (0, 1),
        _ => {
            (block.parts.counters.1.arrivals.count(&(mode, kind, id)), plan.cores_of(kind).count())
        }
    };
    Awaited {
        what: format!("cross-core flag {id} ({arrived} of {expected} {kind} cores have set it)"),
        hint: (mode == CrossMode::Launch && blocks > slots).then(|| {
            format!(
                "only {slots} of the {blocks} blocks fit the chip at once: launch no more than that"
            )
        }),
        from: if kind == own { Senders::SameKind } else { Senders::OtherKind },
    }
}
