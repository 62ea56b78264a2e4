//! Flags, barriers and buffer locks: what orders the pipes of one core.

use std::collections::{BTreeMap, VecDeque};

use bevy_ecs::prelude::Component;
use smallvec::SmallVec;
use tiletime_isa::instr::{CrossMode, Instr, SetWord, WaitWord};
use tiletime_isa::{Pipe, SiteId};
use tiletime_models::{Cost, Ticks};

use super::Exchange;
use super::flag_rules::Ledger;
use super::lock_rules::{Holders, LockUse};
use super::machine::Machine;
use super::notes::{Spares, supposed_signal};
use super::units::Unit;
use crate::checks;
use crate::clock::Signal;
use crate::memory::Location;
use crate::plan::MAX_LANES;
use crate::port::Halt;
use crate::timing::Timed;

/// The sync objects of one block.
#[derive(Component, Default)]
pub(crate) struct BlockSync {
    /// For each pair of lanes, the sets not yet waited for, oldest first, with their ids.
    flags: Vec<VecDeque<(u8, Signal)>>,
    /// For each core and lock, the last release that each lane has been handed.
    locks: BTreeMap<(usize, u8), Releases>,
    pub(super) holders: Holders,
    pub(super) cross: Exchange,
    pub(super) ledger: Ledger,
    pub(super) units: Vec<Unit>,
    spares: Spares,
}

/// Oldest first.
type Releases = SmallVec<[Release; 2]>;

struct Release {
    lane: usize,
    deferred: bool,
    signal: Signal,
}

impl BlockSync {
    pub(super) fn clear(&mut self) {
        self.flags.resize_with(MAX_LANES * MAX_LANES, VecDeque::new);
        self.flags.iter_mut().for_each(VecDeque::clear);
        self.locks.clear();
        self.cross = Exchange::default();
        self.units.clear();
        self.spares.clear();
    }

    /// The ids of the flags from one lane to another that are set.
    pub(super) fn raised(&self, from: usize, to: usize) -> impl Iterator<Item = u8> {
        self.flags[from * MAX_LANES + to].iter().map(|&(id, _)| id)
    }
}

/// A sync instruction, with pipes turned into lanes.
pub(super) enum SyncWork {
    SetFlag {
        to: usize,
        id: u8,
    },
    WaitFlag {
        from: usize,
        id: u8,
    },
    Barrier,
    BarrierAll,
    /// Ownership follows program order, so the releases to wait for are fixed at dispatch.
    GetBuffer {
        id: u8,
        earlier: SmallVec<[Signal; 2]>,
    },
    ReleaseBuffer(Signal),
    SetCross {
        mode: CrossMode,
        id: u8,
    },
    WaitCross {
        mode: CrossMode,
        id: u8,
    },
    /// So many lines of the data cache go to global memory.
    WriteBack(usize),
    WaitWord(Box<WaitWord>, Location),
    SetWord(Box<SetWord>, Location),
}

impl Machine<'_> {
    /// The lane and work of a sync instruction, or `None` for any other.
    #[inline]
    pub(super) fn sync_work(
        &mut self,
        core: usize,
        instr: &Instr,
        site: SiteId,
    ) -> Result<Option<(usize, SyncWork)>, Halt> {
        let rules = &self.plan.chip.sync;
        let (pipe, work) = match instr {
            Instr::SetFlag(op) => {
                let id =
                    self.id_below(core, op.id, rules.flags, "flags for a pair of pipes", site)?;
                (op.from, SyncWork::SetFlag { to: self.lane(core, op.to, site)?, id })
            }
            Instr::WaitFlag(op) => {
                let id =
                    self.id_below(core, op.id, rules.flags, "flags for a pair of pipes", site)?;
                (op.to, SyncWork::WaitFlag { from: self.lane(core, op.from, site)?, id })
            }
            Instr::Barrier(op) => (op.pipe, SyncWork::Barrier),
            Instr::BarrierAll(_) => (Pipe::S, SyncWork::BarrierAll),
            Instr::GetBuffer(op) => {
                let id = self.id_below(core, op.id, rules.buffer_locks, "buffer locks", site)?;
                let lane = self.lane(core, op.pipe, site)?;
                self.audit_get(LockUse { lane, id, deferred: op.deferred, site });
                // A deferred get waits for nothing: whoever comes next waits for those releases too.
                let releases = self.sync.locks.get(&(core, id)).filter(|_| !op.deferred);
                let releases = releases.map_or(&[][..], |releases| releases);
                // A lane is ordered after its own release only by way of another lane's. A blocking
                // one has acquired it already, and a deferred one stands for it.
                let mut later = releases.iter().rev().take_while(|release| release.lane != lane);
                let passed_on = later.any(|release| release.deferred);
                let others = releases.iter().filter(|release| passed_on || release.lane != lane);
                let earlier = others.filter_map(|Release { lane: from, signal, .. }| {
                    supposed_signal(
                        self.plan,
                        &mut self.sync.spares,
                        (*from, lane, id),
                        signal.clone(),
                    )
                });
                (op.pipe, SyncWork::GetBuffer { id, earlier: earlier.collect() })
            }
            Instr::ReleaseBuffer(op) => {
                let id = self.id_below(core, op.id, rules.buffer_locks, "buffer locks", site)?;
                let (lane, signal) = (self.lane(core, op.pipe, site)?, Signal::default());
                self.audit_release(LockUse { lane, id, deferred: op.deferred, site });
                let releases = self.sync.locks.entry((core, id)).or_default();
                releases.retain(|release| release.lane != lane);
                releases.push(Release { lane, deferred: op.deferred, signal: signal.clone() });
                (op.pipe, SyncWork::ReleaseBuffer(signal))
            }
            Instr::SetCross(op) => {
                let id = self.counter_id(core, op.mode, op.id, site)?;
                (op.pipe, SyncWork::SetCross { mode: op.mode, id })
            }
            Instr::WaitCross(op) => {
                let id = self.counter_id(core, op.mode, op.id, site)?;
                let pipe = if rules.cross_wait_stops_dispatch { Pipe::S } else { op.pipe };
                (pipe, SyncWork::WaitCross { mode: op.mode, id })
            }
            Instr::CleanCache(op) => {
                let cache = &mut self.units[core].cache;
                let lines = match op.line {
                    _ if op.all => cache.clean_all(),
                    Some(line) => {
                        cache.clean_line(line.region.pointer().wrapping_add(line.at) as u64)
                    }
                    None => {
                        return Err(self.illegal(
                            core,
                            "`dcci` needs `all` or a `line`".into(),
                            site,
                        ));
                    }
                };
                let scalar = self.plan.cores[core].scalar_lane();
                checks::clean(&mut self.port(scalar, site, false).0, op.line.filter(|_| !op.all));
                (Pipe::S, SyncWork::WriteBack(lines))
            }
            Instr::DataBarrier(_) => (Pipe::S, SyncWork::Barrier),
            Instr::WaitWord(op) => {
                let location = self.locate_word(core, op.word, op.dtype, site)?;
                (Pipe::S, SyncWork::WaitWord(Box::new(op.clone()), location))
            }
            Instr::SetWord(op) => {
                let location = self.locate_word(core, op.word, op.dtype, site)?;
                (Pipe::S, SyncWork::SetWord(Box::new(op.clone()), location))
            }
            _ => return Ok(None),
        };
        let lane = self.lane(core, pipe, site)?;
        if self.plan.options.checks {
            self.audit_dispatch(lane, &work, site);
        }
        Ok(Some((lane, work)))
    }

    #[inline]
    pub(super) fn id_below(
        &mut self,
        core: usize,
        id: u8,
        count: u8,
        what: &str,
        site: SiteId,
    ) -> Result<u8, Halt> {
        if id < count {
            return Ok(id);
        }
        let message =
            format!("id {id} is out of range: {} has {count} {what}", self.plan.chip.name);
        Err(self.illegal(core, message, site))
    }

    #[inline]
    pub(super) fn sync_is_ready(&self, lane: usize, work: &SyncWork) -> bool {
        let core = self.plan.lanes[lane].core;
        match *work {
            SyncWork::WaitFlag { from, id } => {
                self.sync.raised(from, lane).any(|raised| raised == id)
            }
            SyncWork::BarrierAll => self.plan.cores[core]
                .lanes
                .clone()
                .all(|other| other == lane || self.pipes[other].waiting.is_empty()),
            SyncWork::GetBuffer { ref earlier, .. } => {
                earlier.iter().all(|signal| signal.clock().is_some())
            }
            SyncWork::WaitCross { mode, id } => self.has_count(core, mode, id),
            SyncWork::WaitWord(ref wait, _) => self.word_is_ready(wait),
            _ => true,
        }
    }

    #[inline]
    pub(super) fn run_sync(&mut self, lane: usize, work: SyncWork, site: SiteId) {
        if self.plan.options.checks {
            self.audit_effect(lane, &work, site);
        }
        let delay = Ticks::from_cycles(self.plan.chip.sync.flag_latency);
        match work {
            SyncWork::SetFlag { to, id } => {
                let signal = self.release(lane, Signal::default(), false);
                self.sync.flags[lane * MAX_LANES + to].push_back((id, signal));
            }
            SyncWork::WaitFlag { from, id } => {
                let sets = &mut self.sync.flags[from * MAX_LANES + lane];
                let oldest = sets.iter().position(|&(raised, _)| raised == id);
                if let Some((_, set)) = oldest.and_then(|at| sets.remove(at))
                    && let Some(signal) =
                        supposed_signal(self.plan, &mut self.sync.spares, (from, lane, id), set)
                {
                    self.acquire(lane, signal, delay);
                }
            }
            SyncWork::Barrier => {
                self.pipes[lane].clock.drain(lane);
                self.step(lane, Timed::Drain);
            }
            SyncWork::BarrierAll => {
                for other in self.plan.cores[self.plan.lanes[lane].core].lanes.clone() {
                    let signal = self.release(other, Signal::default(), false);
                    self.acquire(lane, signal, delay);
                }
            }
            SyncWork::GetBuffer { earlier, .. } => {
                earlier.into_iter().for_each(|signal| self.acquire(lane, signal, delay));
            }
            SyncWork::ReleaseBuffer(signal) => drop(self.release(lane, signal, false)),
            SyncWork::SetCross { mode, id } => self.set_cross(lane, mode, id),
            SyncWork::WaitCross { mode, id } => self.wait_cross(lane, mode, id),
            SyncWork::WriteBack(lines) => {
                let scalar = &self.plan.chip.scalar;
                let interval = Ticks::from_cycles(scalar.access * lines.max(1) as f64);
                let latency = Ticks::from_cycles(if lines > 0 { scalar.miss } else { 0.0 });
                self.step(lane, Timed::Work(Cost { interval, latency }));
            }
            SyncWork::WaitWord(wait, location) => self.wait_word(lane, &wait, location),
            SyncWork::SetWord(set, location) => self.set_word(lane, &set, location),
        }
    }

    /// Fires `signal` for all the work that a lane has been handed so far.
    #[inline]
    pub(super) fn release(&mut self, lane: usize, signal: Signal, launch_wide: bool) -> Signal {
        signal.fire(self.pipes[lane].clock.release(lane));
        self.step(lane, Timed::Release { signal: signal.clone(), launch_wide });
        signal
    }

    /// Orders a lane's later work after a signal from its own block.
    #[inline]
    pub(super) fn acquire(&mut self, lane: usize, signal: Signal, delay: Ticks) {
        self.learn(lane, &signal);
        self.step(lane, Timed::Acquire { signal, delay });
    }

    #[inline]
    pub(super) fn learn(&mut self, lane: usize, signal: &Signal) {
        let pipe = &mut *self.pipes[lane];
        signal.clock().into_iter().for_each(|clock| pipe.clock.known.join(clock));
        pipe.acquires = pipe.acquires.wrapping_add(1);
    }
}
