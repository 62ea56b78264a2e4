//! Locks in global memory. A poll is a wait with an acquire edge, never a simulated spin.

use std::collections::BTreeMap;
use std::sync::Arc;

use tiletime_isa::instr::{SetWord, WaitWord};
use tiletime_isa::{Address, DType, SiteId, Space, eval, num};
use tiletime_models::Ticks;

use super::machine::Machine;
use crate::clock::{LaunchClock, Signal};
use crate::memory::Location;
use crate::port::Halt;
use crate::timing::Timed;
use crate::values::Memories;

/// The last `set_word` of each word, with what its block then knew.
pub(super) type WordReleases = BTreeMap<Location, (Signal, Arc<LaunchClock>)>;

impl Machine<'_> {
    /// Where a word lies. One that is no whole integer in a tensor ends the launch.
    pub(super) fn locate_word(
        &mut self,
        core: usize,
        word: Address,
        dtype: DType,
        site: SiteId,
    ) -> Result<Location, Halt> {
        let lane = self.plan.cores[core].scalar_lane();
        self.port(lane, site, true).0.load(dtype, word, site)?;
        let location = self.memories.locate(word, dtype.bytes_for(1));
        location.filter(|_| word.space == Space::Gm && dtype.is_integer()).ok_or_else(|| {
            let message = format!("a lock is an integer in GM, not {dtype} in {}", word.space);
            self.illegal(core, message, site)
        })
    }

    /// What a word holds now.
    pub(super) fn word(&self, wait: &WaitWord) -> u64 {
        num::load(wait.dtype, self.memories.read(wait.word), 0)
    }

    pub(super) fn word_is_ready(&self, wait: &WaitWord) -> bool {
        let value = num::wrap(wait.dtype, wait.value.0);
        eval::compare(wait.relation, wait.dtype, self.word(wait), value)
    }

    pub(super) fn set_word(&mut self, lane: usize, set: &SetWord, location: Location) {
        let core = self.plan.core_id(self.block, self.plan.lanes[lane].core);
        self.log.recorder.iter_mut().for_each(|recorder| recorder.set_word(core, set, location));
        num::store(set.dtype, self.memories.write(set.word), 0, set.value.0);
        self.port(lane, SiteId::NONE, true).0.store_marks(set.dtype, set.word, 0, SiteId::NONE);
        self.scalar_work(lane, Ticks::from_cycles(self.plan.chip.scalar.access));
        let signal = self.release(lane, Signal::default(), true);
        let mut known = LaunchClock::default();
        signal.clock().into_iter().for_each(|clock| known.join(self.block, clock));
        self.launch_flags.words.insert(location, (signal, Arc::new(known)));
    }

    /// The store takes a trip to global memory, and the poll that sees it another.
    pub(super) fn wait_word(&mut self, lane: usize, wait: &WaitWord, location: Location) {
        let core = self.plan.core_id(self.block, self.plan.lanes[lane].core);
        self.log.recorder.iter_mut().for_each(|recorder| recorder.wait_word(core, wait, location));
        let trip = Ticks::from_cycles(self.plan.chip.scalar.miss);
        if let Some((signal, known)) = self.launch_flags.words.get(&location).cloned() {
            self.learn_launch(lane, &known);
            self.step(lane, Timed::Acquire { signal, delay: trip });
        }
        self.scalar_work(lane, trip);
    }
}
