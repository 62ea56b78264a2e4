//! Locks in global memory, and counters in SS. A poll is a wait with an acquire edge, never a
//! simulated spin.

use std::collections::{BTreeMap, BTreeSet};

use bevy_ecs::prelude::Component;
use tiletime_isa::instr::{AccessKind, SetWord, WaitWord};
use tiletime_isa::recording::ScalarAccess;
use tiletime_isa::{Address, Caching, Code, DType, SiteId, Space, eval, num};
use tiletime_models::Ticks;

use super::{Awaited, BlockState, RemoteSignals};
use crate::checks::{Halt, Port};
use crate::world::{Location, Memories};

#[derive(Component, Default)]
pub(super) struct LockWords {
    /// The last `set_word` of each word, or in a kernel that polls the last scalar store.
    released: BTreeMap<Location, RemoteSignals>,
    /// For each block's scalar pipes, the words whose stores are still in the core's cache.
    cached: BTreeMap<(u32, usize), BTreeSet<Location>>,
}

/// Where a word lies. One that is no whole integer in a tensor or in SS ends the launch.
pub(super) fn locate(
    port: &mut Port<'_, '_>,
    word: Address,
    dtype: DType,
) -> Result<Location, Halt> {
    port.load(dtype, word, port.site)?;
    let mut location = port.memories.locate(word, dtype.bytes_for(1));
    // Each block has an SS of its own, and the launch tells words apart by their locations.
    if let (Some(own), Space::Ss) = (&mut location, word.space) {
        own.offset += u64::from(port.actor.block) * port.plan.chip.memories[&Space::Ss].capacity;
    }
    let is_shared = matches!(word.space, Space::Gm | Space::Ss);
    location.filter(|_| is_shared && dtype.is_integer()).ok_or_else(|| {
        let message = format!("a lock is an integer in GM or SS, not {dtype} in {}", word.space);
        port.fail(Code::Illegal, message, port.site)
    })
}

fn held(state: &BlockState<'_>, wait: &WaitWord) -> u64 {
    num::load(wait.dtype, state.memories.read(wait.word), 0)
}

pub(super) fn is_ready(state: &BlockState<'_>, wait: &WaitWord) -> bool {
    eval::compare(wait.relation, wait.dtype, held(state, wait), num::wrap(wait.dtype, wait.value.0))
}

pub(super) fn awaited(state: &BlockState<'_>, wait: &WaitWord) -> Awaited {
    let (word, held) = (state.plan.regions.describe(wait.word), held(state, wait) as i64);
    let what =
        format!("a value `{}` {} at {word} (it holds {held})", wait.relation, wait.value.0 as i64);
    let hint = "every block must pass the lock on, even one that skips the work it guards";
    Awaited::own(what, Some(hint.into()))
}

impl LockWords {
    pub fn set(
        &mut self,
        state: &mut BlockState<'_>,
        pipe: usize,
        set: &SetWord,
        location: Location,
    ) {
        let (plan, block) = (state.plan, state.pipes.block);
        let core = plan.core_id(block, plan.pipes[pipe].core);
        state
            .observers
            .recorder
            .iter_mut()
            .for_each(|recorder| recorder.set_word(core, set, location));
        num::store(set.dtype, state.memories.write(set.word), 0, set.value.0);
        state.port(pipe, SiteId::NONE, true).store_taints(set.dtype, set.word, 0, SiteId::NONE);
        state.pipes.scalar_work(pipe, Ticks::from_cycles(plan.chip.scalar.access));
        self.release(state, pipe, location);
    }

    fn release(&mut self, state: &mut BlockState<'_>, pipe: usize, location: Location) {
        let signal = state.pipes.release(pipe, true);
        self.released.insert(location, [(state.pipes.block, signal)].into_iter().collect());
    }

    /// Notes a scalar unit's access to global memory, in a kernel that polls. A store is a release once it
    /// has left the cache, and a poll is an acquire. An atomic is both, so that a counter passes on what
    /// each of its writers knew.
    pub fn access(
        &mut self,
        state: &mut BlockState<'_>,
        pipe: usize,
        access: &ScalarAccess,
        at: Address,
    ) {
        let Some(location) = state.memories.locate(at, access.dtype.bytes_for(1)) else { return };
        if (access.caching == Caching::Poll || access.kind == AccessKind::Atomic)
            && let Some(release) = self.released.get(&location)
        {
            state.pipes.acquire_remote(
                pipe,
                release,
                Ticks::from_cycles(state.plan.chip.scalar.miss),
            );
        }
        match access.caching {
            _ if !access.kind.writes() => {}
            Caching::Cached => {
                _ = self.cached.entry((state.pipes.block, pipe)).or_default().insert(location)
            }
            Caching::Bypass | Caching::Poll => self.release(state, pipe, location),
        }
    }

    /// Releases the stores that a `dcci` has brought to memory.
    pub fn write_back(&mut self, state: &mut BlockState<'_>, pipe: usize) {
        for location in self.cached.remove(&(state.pipes.block, pipe)).unwrap_or_default() {
            self.release(state, pipe, location);
        }
    }

    /// The store takes a trip to the word's memory, and the poll that sees it another.
    pub fn wait(
        &self,
        state: &mut BlockState<'_>,
        pipe: usize,
        wait: &WaitWord,
        location: Location,
    ) {
        let core = state.plan.core_id(state.pipes.block, state.plan.pipes[pipe].core);
        state
            .observers
            .recorder
            .iter_mut()
            .for_each(|recorder| recorder.wait_word(core, wait, location));
        let (scalar, is_far) = (&state.plan.chip.scalar, wait.word.space == Space::Gm);
        let trip = Ticks::from_cycles(if is_far { scalar.miss } else { scalar.access });
        if let Some(release) = self.released.get(&location) {
            state.pipes.acquire_remote(pipe, release, trip);
        }
        state.pipes.scalar_work(pipe, trip);
    }
}
