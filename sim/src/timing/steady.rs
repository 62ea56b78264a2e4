//! Skips the laps of a steady state.
//!
//! While all the pipes that move are in [folded loops](super::loops), time depends on nothing but its own
//! [state](super::state) and on what L2 holds. Once that state comes back, only later, each further *lap*
//! is the same for as long as L2 gives the same answers. So L2 alone is run through those laps, and all
//! else is moved on by a multiplication.
//!
//! A loop without transfers is watched by itself. Those with transfers are watched together, at each
//! period of one of them.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use bevy_ecs::prelude::Resource;
use tiletime_isa::event::{EventId, Repeat};
use tiletime_models::Ticks;

use super::advance::Timer;
use super::state::{Kind, Lap, State, Walk, renewed_events};
use super::{Due, Loop};

/// A loop with fewer periods left is timed sooner than its state is compared.
const PERIODS_WORTH_A_WATCH: u64 = 32;
/// The most periods in a lap.
const LONGEST_LAP: usize = 1 << 10;

/// A folded loop that is being timed.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Member {
    slot: u32,
    block: u32,
    id: u64,
    scalar: usize,
    has_transfers: bool,
}

#[derive(Default, Resource)]
pub(super) struct Watch {
    /// The loop at whose periods the state is looked at.
    leader: Option<Member>,
    /// Whether it has begun a period since the last look.
    is_due: bool,
    /// The time of the last look, and a digest of the state at each.
    looked_at: Ticks,
    digests: BTreeSet<u64>,
    mark: Option<Mark>,
    /// How many comparisons have failed, and how many looks pass before the next mark.
    failures: u64,
    rest: u64,
}

/// A state whose digest had come before, and that may itself come back.
struct Mark {
    digest: u64,
    state: State,
    time: Ticks,
    event: EventId,
    /// That of each loop.
    periods: Vec<u64>,
}

impl Watch {
    #[inline]
    pub fn is_due(&self) -> bool {
        self.is_due
    }
}

impl Timer<'_> {
    /// Has a scalar unit begin the next period of its loop.
    pub(super) fn begin_period(&mut self, slot: u32, block: u32, scalar: usize) {
        let stream = &self.streams.blocks[&block];
        let folded = &stream.loops[stream.loop_at(scalar).expect("it has paused at a loop")];
        let has_transfers = !folded.slopes.is_empty();
        let own = Some(Member { slot, block, id: folded.id, scalar, has_transfers });
        let wanted = own.filter(|_| folded.periods_left() >= PERIODS_WORTH_A_WATCH);
        let leader = self.watch.leader;
        let takes_over = wanted.is_some() && (leader.is_none() || !has_transfers);
        if leader != wanted && (takes_over || leader == own) {
            self.forget_mark();
            *self.watch = Watch { leader: wanted, ..Watch::default() };
        }
        self.watch.is_due |= self.watch.leader == own;
        if self.watch.leader == own && !has_transfers {
            self.look_for_steady_state();
        }
        self.streams.blocks.get_mut(&block).map(|stream| stream.unroll(scalar));
    }

    pub(super) fn forget_mark(&mut self) {
        self.watch.mark = None;
        self.shared.lookups.stop_noting();
    }

    pub(super) fn look_for_steady_state(&mut self) {
        self.watch.is_due = false;
        let Some(leader) = self.watch.leader else { return };
        let time = self.pipes[self.first_pipe(leader) + leader.scalar].free.time;
        let digest = self.digest(leader, time);
        let watch = &mut *self.watch;
        if watch.digests.len() == LONGEST_LAP {
            watch.digests.clear();
        }
        let is_known = !watch.digests.insert(digest);
        (watch.looked_at, watch.rest) = (time, watch.rest.saturating_sub(1));
        match watch.mark.take() {
            Some(mark) if mark.digest != digest => watch.mark = Some(mark),
            Some(mark) => {
                if self.skip_laps(leader, &mark, time).is_none() {
                    // A digest can come back within a lap, so each mark gets more tries than the last.
                    self.watch.failures += 1;
                    if !self.watch.failures.is_power_of_two() {
                        self.watch.mark = Some(mark);
                        return;
                    }
                    self.watch.rest = self.watch.failures;
                }
                self.forget_mark();
            }
            None if is_known && watch.rest == 0 => self.mark(leader, digest, time),
            None => {}
        }
    }

    fn first_pipe(&self, member: Member) -> usize {
        member.slot as usize * self.plan.pipes.len()
    }

    /// A little of the state, which is the same at the start of each lap.
    fn digest(&self, leader: Member, now: Ticks) -> u64 {
        let mut digest = DefaultHasher::new();
        let mut pipes = &self.pipes[..];
        if leader.has_transfers {
            self.shared.hbm_load().to_bits().hash(&mut digest);
        } else {
            pipes = &pipes[self.first_pipe(leader)..][..self.plan.pipes.len()];
        }
        let is_own =
            |index: usize| self.plan.pipes[index].core == self.plan.pipes[leader.scalar].core;
        for (index, pipe) in pipes.iter().enumerate() {
            if pipe.free.time > self.watch.looked_at && (leader.has_transfers || is_own(index)) {
                digest.write_u64(pipe.free.time.0.wrapping_sub(now.0));
            }
        }
        digest.finish()
    }

    fn folded(&self, member: Member) -> Option<&Loop> {
        self.streams.blocks.get(&member.block)?.loops.iter().find(|it| it.id == member.id)
    }

    /// The loops that move with `leader`, if nothing else can.
    fn members(&self, leader: Member) -> Option<Vec<Member>> {
        if !leader.has_transfers {
            return self.folded(leader)?.is_under_way().then(|| vec![leader]);
        }
        let (mut members, mut pipes) = (Vec::new(), BTreeSet::new());
        for (slot, block) in
            (0..).zip(&self.agenda.slots).filter_map(|(at, it)| Some((at, it.block?)))
        {
            for folded in self.streams.blocks[&block].loops.iter().filter(|it| it.is_under_way()) {
                members.push(Member { slot, block, id: folded.id, ..leader });
                pipes.extend(folded.pipes().map(|index| Due::Burst { slot, index: index as u8 }));
            }
        }
        let is_closed = self.agenda.entries().all(|due| pipes.contains(&due));
        (is_closed && members.iter().any(|it| it.id == leader.id)).then_some(members)
    }

    fn walk(&mut self, members: &[Member], visit: &mut dyn FnMut(Kind, &mut u64)) {
        let walk = &mut Walk(visit);
        for &member in members {
            let first = self.first_pipe(member);
            let Some(stream) = self.streams.blocks.get_mut(&member.block) else { continue };
            for folded in stream.loops.iter_mut().filter(|it| it.id == member.id) {
                folded.walk(&mut stream.steps, walk);
                folded.pipes().for_each(|index| self.pipes[first + index].walk(walk));
            }
        }
        if members.iter().any(|member| member.has_transfers) {
            self.agenda.walk(walk);
            self.shared.walk(walk);
        }
    }

    fn state(&mut self, members: &[Member]) -> State {
        let mut state = State::new();
        self.walk(members, &mut |kind, number| state.push((kind, *number)));
        state
    }

    fn mark(&mut self, leader: Member, digest: u64, time: Ticks) {
        let Some(members) = self.members(leader) else { return };
        let periods = members.iter().filter_map(|&it| self.folded(it)).map(Loop::period).collect();
        let (state, event) = (self.state(&members), self.journal.mark());
        self.watch.mark = Some(Mark { digest, state, time, event, periods });
        self.shared.lookups.start_noting();
    }

    /// Skips as many laps as it can, if the state of `mark` has come back.
    fn skip_laps(&mut self, leader: Member, mark: &Mark, time: Ticks) -> Option<()> {
        let members = self.members(leader)?;
        let events = self.journal.next_event() - mark.event;
        let mut lap = Lap { time: time - mark.time, events, distances: BTreeMap::new() };
        // Times saturate, which no multiplication does.
        let (mut most, mut delay) =
            ((u64::MAX / 2).checked_sub(time.0)?.checked_div(lap.time.0)?, Ticks::ZERO);
        for (&member, &before) in members.iter().zip(&mark.periods) {
            let folded = self.folded(member)?;
            let periods = folded.period().checked_sub(before)?;
            most = most.min((folded.periods_left() - 1).checked_div(periods)?);
            delay = delay.max(folded.longest_delay());
            for (&storage, slope) in &folded.slopes {
                // Transfers that moved apart would not share the same lines in every lap.
                let distance = slope * periods as i64;
                (*lap.distances.entry(storage).or_insert(distance) == distance).then_some(())?;
            }
        }
        let state = self.state(&members);
        lap.leads(&mark.state, &state, delay).then_some(())?;
        let laps = self.shared.look_ahead(&lap.distances, most);
        if laps == 0 {
            return None;
        }
        let (live, renewed) = (self.live_events(), renewed_events(&mark.state, &state));
        self.journal.repeat(
            &Repeat { times: laps, span: lap.time, live: &live, renewed: &renewed },
            events,
        );
        let mut steps = mark.state.iter().zip(&state).map(|(old, new)| new.1.wrapping_sub(old.1));
        self.walk(&members, &mut |_, number| {
            *number = number.wrapping_add(steps.next().unwrap_or(0).wrapping_mul(laps));
        });
        self.watch.looked_at = time + lap.time * laps;
        Some(())
    }
}
