//! `flag`: a cross-core counter that can overflow, or that is left raised.

use std::collections::{BTreeMap, VecDeque};

use smallvec::SmallVec;
use tiletime_isa::{Code, Finding, Pipe, SiteId};

use super::cross::Counter;
use super::flags::report_left;
use crate::checks::Cause;
use crate::execute::{BlockState, Pipes};
use crate::world::Stamp;

/// The sets and waits of one block's counters.
#[derive(Default)]
pub(super) struct Audit(BTreeMap<Counter, Uses>);

#[derive(Default)]
struct Uses {
    /// For each sending core, how often it has set the counter, and where it last did.
    sets: BTreeMap<usize, (u64, SiteId)>,
    waits: u64,
    /// For each of the latest waits: whoever has seen one of these stamps comes after it.
    recent_waits: VecDeque<SmallVec<[Stamp; 1]>>,
}

impl Audit {
    pub fn wait(&mut self, pipes: &Pipes<'_>, limit: u32, pipe: usize, counter: Counter) {
        let spec = &pipes.plan.pipes[pipe];
        // A wait by the scalar unit comes before whatever it hands to any pipe from now on.
        let later = if spec.id == Pipe::S {
            pipes.plan.cores[spec.core].pipes.clone()
        } else {
            pipe..pipe + 1
        };
        let stamp = |pipe: usize| Stamp {
            block: pipes.block,
            pipe: pipe as u8,
            epoch: pipes.orders[pipe].clock.epoch(),
        };
        let uses = self.0.entry(counter).or_default();
        uses.waits += 1;
        uses.recent_waits.push_back(later.map(stamp).collect());
        if uses.recent_waits.len() > limit as usize {
            uses.recent_waits.pop_front();
        }
    }

    /// A set is safe if it is ordered after the wait that leaves room for it.
    pub fn set(
        &mut self,
        state: &mut BlockState<'_>,
        limit: u32,
        pipe: usize,
        counter: Counter,
        site: SiteId,
    ) {
        let (plan, uses) = (state.plan, self.0.entry(counter).or_default());
        let sets = uses.sets.entry(plan.pipes[pipe].core).or_insert((0, site));
        *sets = (sets.0 + 1, site);
        let Some(needed) = sets.0.checked_sub(u64::from(limit) + 1) else { return };
        let forgotten = uses.waits - uses.recent_waits.len() as u64;
        let (clock, block) = (&state.pipes.orders[pipe].clock, state.pipes.block);
        let follows =
            |stamp: &Stamp| usize::from(stamp.pipe) == pipe || clock.has_seen(block, *stamp);
        let mut later_waits =
            uses.recent_waits.iter().skip(needed.saturating_sub(forgotten) as usize);
        if !later_waits.any(|stamps| stamps.iter().any(follows)) {
            state.log.findings.report(Cause::new(Code::Flag, site), || {
                let (_, _, id) = counter;
                let message = format!("cross-core flag {id} can be set more than {limit} times before it is waited for");
                Finding::error(Code::Flag, message)
                    .at(plan.program.site(site), format!("nothing holds {} back", plan.pipes[pipe]))
                    .note(format!("its counter holds at most {limit}, so a slow receiver makes it overflow"))
                    .help("let the receiver signal back, and wait for that before getting this far ahead")
            });
        }
    }

    pub fn report_left_raised(&self, state: &mut BlockState<'_>) {
        for (&(_, _, id), uses) in &self.0 {
            // A counter goes up only when every sender has set it.
            if let Some(&(sets, site)) =
                uses.sets.values().min().filter(|(sets, _)| *sets > uses.waits)
            {
                report_left(state, site, || {
                    Finding::warning(
                        Code::Flag,
                        format!("cross-core flag {id} is left at {}", sets - uses.waits),
                    )
                });
            }
        }
    }
}
