//! Decides where each tensor lies at each time, in one pass over a core's operations.
//!
//! The tensors of a kind take turns in a pool of chunks that is somewhat larger than they need, so
//! that the load of one can overlap the use of those before. When room runs out, the chunks that have
//! been idle longest are reassigned, and after them the tensors that are needed last are evicted.

use std::collections::{BTreeMap, VecDeque};

use tiletime_isa::Space;
use tiletime_models::neuron::Compiler;

use super::Memory;
use super::arena::{Arena, Chunk, NEVER, Weight};
use crate::nki::liveness::Liveness;
use crate::nki::recording::{Op, Recording, TensorId};
use crate::nki::template::Action;
use crate::nki::tracker::Interval;

/// Evictions cost this, less the time until the tensor is needed. Idle chunks cost far less.
const EVICTION: Weight = 1 << 40;

/// All the bytes of any tensor.
const WHOLE: Interval = (0, 1 << 42);

#[derive(Clone, Copy, Debug)]
pub(super) enum Move {
    /// The tensor lies at this byte from now on.
    Place(u64),
    /// These bytes of each of its partitions are copied out.
    Save(Interval),
    /// Its bytes are copied back.
    Restore,
}

/// A move that comes before the operation at `time`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Step {
    pub time: usize,
    pub tensor: TensorId,
    pub action: Move,
}

/// How freely a plan spends room on rotation.
#[derive(Clone, Copy, Debug)]
pub(super) struct Policy {
    /// The share of the spare chunks that each pool gets, in quarters.
    pub quarters: usize,
    /// Whether to evict a tensor that is not needed soon, rather than wait for a busy chunk.
    pub evicts_to_rotate: bool,
}

#[derive(Clone, Default)]
struct Pool {
    /// The most chunks that it should have.
    quota: usize,
    chunks: usize,
    /// Its tensors whose live range has not begun.
    pending: usize,
    /// The starts of its idle chunks, oldest first. Some may have been reassigned since.
    idle: VecDeque<(u64, usize)>,
    /// The allocations that pass before the pool searches for more room again.
    backoff: usize,
}

#[derive(Clone, Copy, Default)]
struct State {
    at: Option<u64>,
    /// Whether a copy of it was ever saved.
    saved: bool,
    /// The bytes of a partition that may have changed since then.
    dirty: Option<Interval>,
}

pub(super) struct Planner<'a> {
    recording: &'a Recording,
    liveness: &'a Liveness,
    memory: Memory<'a>,
    policy: Policy,
    /// The first partition and the bytes of what has an address already, each with the first and last
    /// time that it lives.
    manual: BTreeMap<(i64, (u64, u64)), (usize, usize)>,
    arena: Arena,
    pools: Vec<Pool>,
    states: Vec<State>,
    steps: Vec<Step>,
    now: usize,
    /// The tensors that the present operation needs.
    pinned: Vec<TensorId>,
}

impl<'a> Planner<'a> {
    pub fn new(
        recording: &'a Recording,
        liveness: &'a Liveness,
        memory: Memory<'a>,
        policy: Policy,
    ) -> Self {
        let (mut pools, mut manual) =
            (vec![Pool::default(); recording.kinds.len()], BTreeMap::new());
        let mut live = vec![0usize; pools.len()];
        liveness.sweep(|tensor, begins| {
            let (index, range) = (recording.tensors[tensor as usize] as usize, liveness.of(tensor));
            live[index] = if begins { live[index] + 1 } else { live[index] - 1 };
            pools[index].quota = pools[index].quota.max(live[index]);
            pools[index].pending += usize::from(begins);
            let kind = recording.kind(tensor);
            if let Some((partition, byte)) = kind.address {
                let bytes = (byte as u64, byte as u64 + kind.bytes);
                let (_, last) =
                    manual.entry((partition, bytes)).or_insert((range.first, range.last));
                *last = range.last.max(*last);
            }
        });
        for (pool, kind) in pools.iter_mut().zip(&recording.kinds) {
            let Compiler { rotation_bytes, least_rotation, most_rotation, .. } = recording.policies;
            let fitting = (rotation_bytes / memory.footprint(kind)).min(most_rotation.into());
            let spare = fitting.max(least_rotation.into()) as usize;
            pool.quota += (spare * policy.quarters).div_ceil(4);
        }
        let arena = Arena::new(memory.capacity, memory.alignment);
        let states = vec![State::default(); recording.tensors.len()];
        let (steps, pinned) = Default::default();
        Planner {
            recording,
            liveness,
            memory,
            policy,
            manual,
            arena,
            pools,
            states,
            steps,
            now: 0,
            pinned,
        }
    }

    /// The moves, or else the time at which a tensor found no room.
    pub fn plan(mut self, ops: &[Op]) -> Result<Vec<Step>, usize> {
        let (recording, liveness, space) = (self.recording, self.liveness, self.memory.space);
        let automatic = |tensor: &TensorId| recording.kind(*tensor).is_automatic_in(space);
        let mut by_start = liveness.by_start.iter().copied().filter(automatic).peekable();
        let mut by_end = liveness.by_end.iter().copied().filter(automatic).peekable();
        let mut loops = Vec::new();
        for (now, op) in ops.iter().enumerate() {
            self.now = now;
            self.pinned.clear();
            self.pinned.extend(op.operands.iter().map(|operand| operand.tensor).filter(automatic));
            let action = &recording.template(op).action;
            while let Some(begun) = by_start.next_if(|&tensor| liveness.of(tensor).first == now) {
                self.pool(begun).pending -= 1;
                if matches!(action, Action::Loop(_)) {
                    self.bring(begun).ok_or(now)?;
                }
            }
            match action {
                Action::Loop(_) => loops.push(self.enter_loop()),
                Action::End { .. } => self.leave_loop(&loops.pop().expect("loops are balanced")),
                _ => self.bring_pinned()?,
            }
            let views = op.operands.iter().zip(&recording.template(op).views);
            for (operand, view) in views.filter(|(it, view)| view.writes && automatic(&it.tensor)) {
                let (first, end) = recording.coverage(operand, view.coverage).along;
                let dirty = &mut self.states[operand.tensor as usize].dirty;
                *dirty = Some(dirty.map_or((first, end), |it| (it.0.min(first), it.1.max(end))));
            }
            while let Some(ended) = by_end.next_if(|&tensor| liveness.of(tensor).last == now) {
                self.vacate(ended);
            }
        }
        Ok(self.steps)
    }

    fn pool(&mut self, tensor: TensorId) -> &mut Pool {
        &mut self.pools[self.recording.tensors[tensor as usize] as usize]
    }

    fn step(&mut self, tensor: TensorId, action: Move) {
        self.steps.push(Step { time: self.now, tensor, action });
    }

    fn bring_pinned(&mut self) -> Result<(), usize> {
        if (0..self.pinned.len()).all(|at| self.bring(self.pinned[at]).is_some()) {
            return Ok(());
        }
        // The operands that have a place may be what is in the way: pack them all from the bottom.
        let mut operands = self.pinned.clone();
        operands.sort_by_key(|&tensor| std::cmp::Reverse(self.recording.kind(tensor).bytes));
        for &tensor in &operands {
            if self.can_evict(tensor) {
                self.evict(tensor);
            }
        }
        for tensor in operands {
            if self.states[tensor as usize].at.is_none() {
                let weight = |chunk: &Chunk| if self.weight(chunk) == NEVER { NEVER } else { 0 };
                let start = self.arena.lightest(
                    self.footprint(tensor),
                    NEVER,
                    &self.reserved(tensor),
                    weight,
                );
                self.take(tensor, start.ok_or(self.now)?);
            }
        }
        Ok(())
    }

    fn footprint(&self, tensor: TensorId) -> u64 {
        self.memory.footprint(self.recording.kind(tensor))
    }

    /// The bytes with an address already that live at some time with `tensor`. A tensor in PSUM keeps clear
    /// of them even in other partitions.
    fn reserved(&self, tensor: TensorId) -> Vec<(u64, u64)> {
        let (range, rows) = (self.liveness.of(tensor), self.recording.kind(tensor).rows());
        let meeting = self.manual.iter().filter(|((partition, _), (first, last))| {
            (*partition < rows || self.memory.space == Space::Psum)
                && *first <= range.last
                && *last >= range.first
        });
        meeting.map(|(&(_, bytes), _)| bytes).collect()
    }

    /// Gives `tensor` a place, unless it has one or there is none.
    fn bring(&mut self, tensor: TensorId) -> Option<()> {
        if self.states[tensor as usize].at.is_some() {
            return Some(());
        }
        let (bytes, reserved) = (self.footprint(tensor), self.reserved(tensor));
        let own = self
            .oldest_idle(tensor)
            .filter(|it| reserved.iter().all(|&(from, to)| to <= it.start || it.end <= from));
        let limit = own.map_or(NEVER, |chunk| self.weight(&chunk));
        let (chunks, pool) = (self.arena.chunks().len(), self.pool(tensor));
        let looks = own.is_none() || (pool.chunks < pool.quota && pool.backoff == 0);
        pool.backoff = pool.backoff.saturating_sub(1);
        let better = looks
            .then(|| {
                self.arena.lightest(bytes, limit.max(1), &reserved, |chunk| self.weight(chunk))
            })
            .flatten();
        if looks && better.is_none() {
            self.pool(tensor).backoff = chunks / 32;
        }
        self.take(tensor, better.or(own.map(|chunk| chunk.start))?);
        Some(())
    }

    fn oldest_idle(&mut self, tensor: TensorId) -> Option<Chunk> {
        let kind = self.recording.tensors[tensor as usize];
        let idle = &mut self.pools[kind as usize].idle;
        while let Some(&(start, since)) = idle.front() {
            match self.arena.chunk(start) {
                Some(chunk)
                    if (chunk.kind, chunk.occupant, chunk.idle_since) == (kind, None, since) =>
                {
                    return Some(*chunk);
                }
                _ => idle.pop_front(),
            };
        }
        None
    }

    /// A sum in PSUM cannot be put back in a state that a matmul can add to.
    fn can_evict(&self, tensor: TensorId) -> bool {
        self.liveness.of(tensor).accumulates_until <= self.now
    }

    fn weight(&self, chunk: &Chunk) -> Weight {
        let age = self.now - chunk.idle_since;
        let policies = &self.recording.policies;
        let (busy_for, idle_after) = (policies.busy_for as usize, policies.idle_after as usize);
        match chunk.occupant {
            Some(tensor) if self.pinned.contains(&tensor) || !self.can_evict(tensor) => NEVER,
            Some(tensor) => {
                let range = self.liveness.of(tensor);
                let (ahead, idle) = (range.next_use(self.now) - self.now, range.idle_for(self.now));
                // A tensor that was just used cannot leave without holding up its successor.
                let distance = if idle < busy_for { ahead.min(busy_for) } else { ahead };
                EVICTION - distance as Weight
            }
            None if age >= idle_after && self.pools[chunk.kind as usize].pending == 0 => 0,
            None if age < busy_for && self.policy.evicts_to_rotate => {
                EVICTION - (idle_after + age) as Weight
            }
            None => 1 + chunk.idle_since as Weight,
        }
    }

    /// Puts `tensor` at `start`, and evicts what is there.
    fn take(&mut self, tensor: TensorId, start: u64) {
        let (kind, end) = (self.recording.tensors[tensor as usize], start + self.footprint(tensor));
        let chunk = Chunk { start, end, kind, occupant: Some(tensor), idle_since: 0 };
        match self.arena.chunk(start).filter(|old| (old.kind, old.occupant) == (kind, None)) {
            Some(old) => *old = chunk,
            None => {
                self.pools[kind as usize].chunks += 1;
                for old in self.arena.insert(chunk) {
                    self.pools[old.kind as usize].chunks -= 1;
                    if let Some(occupant) = old.occupant {
                        self.save(occupant);
                        self.states[occupant as usize].at = None;
                    }
                }
            }
        }
        self.states[tensor as usize].at = Some(start);
        self.step(tensor, Move::Place(start));
        if self.states[tensor as usize].saved {
            self.step(tensor, Move::Restore);
        }
    }

    fn save(&mut self, tensor: TensorId) {
        let state = &mut self.states[tensor as usize];
        if state.at.is_some()
            && let Some((first, end)) = state.dirty.take()
        {
            // The first copy is whole, so that bytes which nothing wrote come back undefined.
            let bytes = self.recording.kind(tensor).bytes as i64;
            let first = first.clamp(0, bytes - 1) / 4 * 4;
            let changed = (first, ((end.max(first + 1) + 3) / 4 * 4).min(bytes));
            let saved = std::mem::replace(&mut state.saved, true);
            self.step(tensor, Move::Save(if saved { changed } else { (0, bytes) }));
        }
    }

    fn evict(&mut self, tensor: TensorId) {
        self.save(tensor);
        self.vacate(tensor);
    }

    fn vacate(&mut self, tensor: TensorId) {
        let (now, Some(start)) = (self.now, self.states[tensor as usize].at.take()) else { return };
        let chunk = self.arena.chunk(start).expect("a tensor with a place has a chunk");
        (chunk.occupant, chunk.idle_since) = (None, now);
        self.pool(tensor).idle.push_back((start, now));
    }

    fn residents(&self) -> Vec<(TensorId, u64)> {
        self.arena
            .chunks()
            .iter()
            .filter_map(|chunk| Some((chunk.occupant?, chunk.start)))
            .collect()
    }

    /// Returns where the tensors lie at the start of each turn. Any may have changed in the turn before.
    fn enter_loop(&mut self) -> Vec<(TensorId, u64)> {
        for tensor in self.liveness.by_start.iter().copied() {
            let (range, state) = (self.liveness.of(tensor), &mut self.states[tensor as usize]);
            if range.first > self.now {
                break;
            }
            // What is not on chip is read back in each turn, even if the first finds nothing there.
            match state.at {
                _ if range.last <= self.now => {}
                Some(_) => state.dirty = Some(WHOLE),
                None => state.saved = true,
            }
        }
        self.residents()
    }

    /// Puts every tensor back where the start of the body expects it.
    fn leave_loop(&mut self, at_entry: &[(TensorId, u64)]) {
        for resident in self.residents() {
            if at_entry
                .binary_search_by_key(&(resident.1, resident.0), |&(tensor, start)| (start, tensor))
                .is_err()
            {
                self.evict(resident.0);
            }
        }
        for &(tensor, start) in at_entry {
            if self.states[tensor as usize].at.is_none() {
                self.take(tensor, start);
            }
            self.states[tensor as usize].dirty = Some(WHOLE);
        }
    }
}
