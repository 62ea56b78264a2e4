//! `flag`: a flag that is set twice or left set, and a cross-core counter that can overflow.

use std::collections::{BTreeMap, VecDeque};

use smallvec::SmallVec;
use tiletime_isa::instr::CrossMode;
use tiletime_isa::{Code, Finding, Pipe, SiteId};

use super::machine::Machine;
use super::sync::SyncWork;
use crate::checks::Cause;
use crate::clock::Stamp;
use crate::plan::Plan;

/// The sets and waits of one block.
#[derive(Default)]
pub(super) struct Ledger {
    /// By source lane, destination lane and id.
    flags: BTreeMap<(usize, usize, u8), Flag>,
    /// By receiving core, whether the mode is direct, and id.
    counters: BTreeMap<(usize, bool, u8), Counter>,
}

/// A flag, in program order. Whether a wait that follows its set could still be late is not judged:
/// kernels that loop over a set and its wait with no edge back run on real chips.
#[derive(Clone, Copy)]
struct Flag {
    /// Sets less waits.
    balance: i64,
    last_set: SiteId,
    was_doubled: bool,
}

#[derive(Default)]
struct Counter {
    /// For each sending core, how often it has set the counter, and where it last did.
    sets: BTreeMap<usize, (u64, SiteId)>,
    waits: u64,
    /// For each of the latest waits: whoever has seen one of these stamps comes after it.
    recent_waits: VecDeque<SmallVec<[Stamp; 1]>>,
}

impl Machine<'_> {
    /// Follows a flag as the scalar unit dispatches its sets and waits.
    #[inline]
    pub(super) fn audit_dispatch(&mut self, lane: usize, work: &SyncWork, site: SiteId) {
        let (key, change) = match *work {
            SyncWork::SetFlag { to, id } => ((lane, to, id), 1),
            SyncWork::WaitFlag { from, id } => ((from, lane, id), -1),
            _ => return,
        };
        let fresh = Flag { balance: 0, last_set: site, was_doubled: false };
        let flag = self.sync.ledger.flags.entry(key).or_insert(fresh);
        flag.balance += change;
        if change < 0 {
            return;
        }
        let earlier = std::mem::replace(&mut flag.last_set, site);
        if flag.balance > 1 {
            flag.was_doubled = true;
            let plan = self.plan;
            self.log.report(Cause::between(Code::Flag, site, earlier), || {
                Finding::error(
                    Code::Flag,
                    format!("{} is set twice with no wait between", flag_name(plan, key)),
                )
                .at(plan.program.site(site), "set again here")
                .at(plan.program.site(earlier).filter(|_| earlier != site), "first set here")
                .note("a flag is one bit, so the two sets can merge into one")
                .help("wait for the flag before setting it again, or use another id")
            });
        }
    }

    /// Follows the cross-core counters as sets and waits take effect.
    #[inline]
    pub(super) fn audit_effect(&mut self, lane: usize, work: &SyncWork, site: SiteId) {
        match *work {
            // A NeuronCore's barrier is built on semaphores, which do not overflow.
            _ if self.plan.chip.neuron.is_some() => {}
            SyncWork::SetCross { mode, id } => {
                for (receiver, id) in self.receivers(lane, mode, id) {
                    self.audit_set(lane, (receiver, mode == CrossMode::Direct, id), site);
                }
            }
            SyncWork::WaitCross { mode, id } => {
                self.audit_wait(lane, mode == CrossMode::Direct, id)
            }
            _ => {}
        }
    }

    fn audit_wait(&mut self, lane: usize, direct: bool, id: u8) {
        let (plan, spec) = (self.plan, self.plan.lanes[lane]);
        // A wait by the scalar unit comes before whatever it hands to any pipe from now on.
        let lanes =
            if spec.pipe == Pipe::S { plan.cores[spec.core].lanes.clone() } else { lane..lane + 1 };
        let stamp = |lane: usize| Stamp {
            block: self.block,
            lane: lane as u8,
            epoch: self.pipes[lane].clock.epoch(),
        };
        let stamps = lanes.map(stamp).collect();
        let counter = self.sync.ledger.counters.entry((spec.core, direct, id)).or_default();
        counter.waits += 1;
        counter.recent_waits.push_back(stamps);
        if counter.recent_waits.len() > plan.chip.sync.counter_limit as usize {
            counter.recent_waits.pop_front();
        }
    }

    /// A set is safe if it is ordered after the wait that leaves room for it.
    fn audit_set(&mut self, lane: usize, key: (usize, bool, u8), site: SiteId) {
        let (plan, limit) = (self.plan, u64::from(self.plan.chip.sync.counter_limit));
        let counter = self.sync.ledger.counters.entry(key).or_default();
        let sets = counter.sets.entry(plan.lanes[lane].core).or_insert((0, site));
        *sets = (sets.0 + 1, site);
        let Some(needed) = sets.0.checked_sub(limit + 1) else { return };
        let forgotten = counter.waits - counter.recent_waits.len() as u64;
        let clock = &self.pipes[lane].clock;
        let follows =
            |stamp: &Stamp| usize::from(stamp.lane) == lane || clock.has_seen(self.block, *stamp);
        let mut later_waits =
            counter.recent_waits.iter().skip(needed.saturating_sub(forgotten) as usize);
        if !later_waits.any(|stamps| stamps.iter().any(follows)) {
            self.log.report(Cause::new(Code::Flag, site), || {
                let message = format!("cross-core flag {} can be set more than {limit} times before it is waited for", key.2);
                Finding::error(Code::Flag, message)
                    .at(plan.program.site(site), format!("nothing holds {} back", plan.lanes[lane]))
                    .note(format!("its counter holds at most {limit}, so a slow receiver makes it overflow"))
                    .help("let the receiver signal back, and wait for that before getting this far ahead")
            });
        }
    }

    /// Reports what a block that has ended leaves set.
    pub(super) fn audit_end(&mut self) {
        let (plan, ledger) = (self.plan, std::mem::take(&mut self.sync.ledger));
        let mut left_set = |site, finding: &dyn Fn() -> Finding| {
            self.log.report(Cause::between(Code::Flag, site, SiteId::NONE), || {
                finding()
                    .at(plan.program.site(site), "last set here")
                    .note("it stays set into the next kernel, whose first wait for it then ends too early")
                    .help("wait for it before the kernel ends")
            });
        };
        for (&key, flag) in
            ledger.flags.iter().filter(|(_, flag)| flag.balance > 0 && !flag.was_doubled)
        {
            left_set(flag.last_set, &|| {
                Finding::error(Code::Flag, format!("{} is left set", flag_name(plan, key)))
            });
        }
        for (&(_, _, id), counter) in &ledger.counters {
            // A counter goes up only when every sender has set it.
            if let Some(&(sets, site)) =
                counter.sets.values().min().filter(|(sets, _)| *sets > counter.waits)
            {
                let message =
                    || format!("cross-core flag {id} is left at {}", sets - counter.waits);
                left_set(site, &|| Finding::warning(Code::Flag, message()));
            }
        }
    }
}

fn flag_name(plan: &Plan, (from, to, id): (usize, usize, u8)) -> String {
    format!("{}-to-{} flag {id}", plan.lanes[from].pipe, plan.lanes[to].pipe)
}
