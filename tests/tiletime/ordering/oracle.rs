//! A slow, independent judge of order. It shares only the instructions' footprints with the engine:
//! it builds the whole graph of events from the vendor's rules, and compares accesses byte by byte.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use tiletime::isa::instr::{Access, CrossMode, Instr, UnitFlag};
use tiletime::isa::{CoreKind, Pipe, Region, Space};

/// One instruction or scalar access, in its core's program order.
pub struct Op {
    pub pipe: Pipe,
    /// `None` for a load, a store or a vector function.
    pub instr: Option<Instr>,
    pub accesses: Vec<Access>,
    pub line: u32,
}

pub struct Core {
    pub block: u32,
    pub kind: CoreKind,
    pub sub: u8,
    pub ops: Vec<Op>,
}

#[derive(Debug, PartialEq)]
pub enum Verdict {
    Deadlock,
    /// The pairs of lines that race, lower line first.
    Races(BTreeSet<(u32, u32)>),
}

/// What names a queue of signals: the sender, the receiver, the kind of signal and its id.
type Channel = (usize, usize, String, u8);

/// By pipe: each increment of a semaphore, and its event.
type Increments = BTreeMap<Pipe, Vec<(u64, usize)>>;

type Ticket = (Option<usize>, Vec<usize>);

#[derive(Default)]
struct Graph {
    /// The events that each event comes after.
    after: Vec<Vec<usize>>,
    sets: BTreeMap<Channel, Vec<usize>>,
    waits: BTreeMap<Channel, Vec<usize>>,
    /// By a lock's tensor, offset and value: the event that sets it, and those that wait for it.
    tickets: BTreeMap<(Region, i64, u64), Ticket>,
    /// By core and semaphore.
    increments: BTreeMap<(usize, u8), Increments>,
    /// The core, semaphore, value and event of each wait for a semaphore.
    thresholds: Vec<(usize, u8, u64, usize)>,
}

/// An op's place in the graph.
struct Placed<'a> {
    core: &'a Core,
    op: &'a Op,
    start: usize,
    end: usize,
}

impl Graph {
    fn event(&mut self, after: impl IntoIterator<Item = usize>) -> usize {
        self.after.push(after.into_iter().collect());
        self.after.len() - 1
    }

    fn raise(&mut self, semaphore: (usize, u8), pipe: Pipe, by: u64, event: usize) {
        self.increments.entry(semaphore).or_default().entry(pipe).or_default().push((by, event));
    }

    /// Puts each wait for a semaphore after the increments that it cannot do without.
    fn link_semaphores(&mut self) -> Option<()> {
        for &(core, id, value, wait) in self.thresholds.iter().filter(|wait| wait.2 > 0) {
            let pipes = self.increments.get(&(core, id))?;
            let spare =
                pipes.values().flatten().map(|&(by, _)| by).sum::<u64>().checked_sub(value)?;
            for increments in pipes.values() {
                let mut left_out = 0;
                let last_needed = increments.iter().rev().find(|(by, _)| {
                    left_out += by;
                    left_out > spare
                });
                self.after[wait].extend(last_needed.map(|&(_, event)| event));
            }
        }
        Some(())
    }

    fn add_core<'a>(
        &mut self,
        cores: &'a [Core],
        index: usize,
        ordered: &impl Fn(CoreKind, Pipe) -> bool,
    ) -> Vec<Placed<'a>> {
        let core = &cores[index];
        let mut dispatch = self.event([]);
        // For each pipe: its latest start, and an event that follows all its work so far.
        let mut pipes: BTreeMap<Pipe, (usize, usize)> = BTreeMap::new();
        let mut releases: BTreeMap<u8, Vec<(Pipe, usize)>> = BTreeMap::new();
        let mut unit_flips: BTreeMap<u64, usize> = BTreeMap::new();
        let mut placed = Vec::new();
        for op in &core.ops {
            let (previous, drained) = pipes.get(&op.pipe).copied().unwrap_or((dispatch, dispatch));
            let start = self.event([dispatch, previous]);
            let end = self.event([start]);
            let done = self.event([drained, end]);
            match &op.instr {
                Some(Instr::Barrier(_) | Instr::DataBarrier(_)) => self.after[start].push(drained),
                Some(Instr::BarrierAll(_)) => {
                    self.after[start].extend(pipes.values().map(|&(_, done)| done))
                }
                Some(Instr::SetFlag(set)) => {
                    self.sets
                        .entry((index, index, format!("{}{}", set.from, set.to), set.id))
                        .or_default()
                        .push(done);
                }
                Some(Instr::WaitFlag(wait)) => {
                    self.waits
                        .entry((index, index, format!("{}{}", wait.from, wait.to), wait.id))
                        .or_default()
                        .push(start);
                }
                Some(Instr::GetBuffer(get)) if !get.deferred => {
                    let others = releases
                        .get(&get.id)
                        .into_iter()
                        .flatten()
                        .filter(|(pipe, _)| *pipe != op.pipe);
                    self.after[start].extend(others.map(|&(_, release)| release));
                }
                Some(Instr::ReleaseBuffer(release)) => {
                    let earlier = releases.entry(release.id).or_default();
                    let waited_for =
                        earlier.iter().filter(|_| release.deferred).map(|&(_, event)| event);
                    let event = self.event(waited_for.chain([done]).collect::<Vec<_>>());
                    earlier.push((op.pipe, event));
                }
                Some(Instr::SetCross(set)) => {
                    for (peer, channel, id) in peers(cores, index, set.mode, set.id) {
                        self.sets.entry((index, peer, channel, id)).or_default().push(done);
                    }
                }
                Some(Instr::WaitCross(wait)) => {
                    for (peer, channel, id) in peers(cores, index, wait.mode, wait.id) {
                        self.waits.entry((peer, index, channel, id)).or_default().push(start);
                    }
                }
                Some(Instr::SetWord(set)) => {
                    self.tickets
                        .entry((set.word.region, set.word.at, set.value.0))
                        .or_default()
                        .0 = Some(done);
                }
                Some(Instr::WaitWord(wait)) => {
                    self.tickets
                        .entry((wait.word.region, wait.word.at, wait.value.0))
                        .or_default()
                        .1
                        .push(start);
                }
                Some(Instr::SemInc(inc)) => {
                    self.raise((index, inc.id), op.pipe, inc.by.into(), done)
                }
                Some(Instr::SemWait(wait)) => {
                    self.thresholds.push((index, wait.id, wait.value, start))
                }
                Some(Instr::DmaCopy(copy)) => {
                    self.after[start]
                        .extend(pipes.get(&copy.engine).map(|&(_, triggered)| triggered));
                    self.raise((index, copy.semaphore), op.pipe, 16, done);
                }
                Some(Instr::CoreBarrier(_)) => {
                    let arrived = self.event([dispatch, drained]);
                    for (peer, channel, id) in peers(cores, index, CrossMode::Launch, 0) {
                        self.sets
                            .entry((index, peer, channel.clone(), id))
                            .or_default()
                            .push(arrived);
                        self.waits.entry((peer, index, channel, id)).or_default().push(start);
                    }
                }
                _ if ordered(core.kind, op.pipe)
                    && op.pipe != Pipe::S
                    && !op.accesses.is_empty() =>
                {
                    self.after[start].push(drained)
                }
                _ => {}
            }
            let unit_flag = match &op.instr {
                Some(Instr::Mmad(mmad)) => mmad.unit_flag,
                Some(Instr::Fixpipe(fixpipe)) => fixpipe.unit_flag,
                _ => UnitFlag::Off,
            };
            for access in op
                .accesses
                .iter()
                .filter(|access| access.address.space == Space::L0c && unit_flag != UnitFlag::Off)
            {
                for unit in bytes(access).map(|byte| byte / 512).collect::<BTreeSet<_>>() {
                    self.after[start].extend(unit_flips.get(&unit));
                    if unit_flag == UnitFlag::Flip {
                        unit_flips.insert(unit, done);
                    }
                }
            }
            pipes.insert(op.pipe, (start, done));
            if op.pipe == Pipe::S {
                dispatch = start;
            }
            placed.push(Placed { core, op, start, end });
        }
        placed
    }

    /// For each event, a bit for each that it comes after; `None` if some wait can never end.
    fn ancestors(mut self) -> Option<Vec<Vec<u64>>> {
        self.link_semaphores()?;
        for (set, waits) in self.tickets.values() {
            waits.iter().for_each(|&wait| self.after[wait].extend(set));
        }
        for (channel, waits) in &self.waits {
            for (nth, &wait) in waits.iter().enumerate() {
                self.after[wait].push(*self.sets.get(channel)?.get(nth)?);
            }
        }
        let count = self.after.len();
        let mut ancestors: Vec<Option<Vec<u64>>> = vec![None; count];
        let mut pending: Vec<usize> = (0..count).collect();
        while !pending.is_empty() {
            let before = pending.len();
            pending.retain(|&event| {
                if self.after[event].iter().any(|&earlier| ancestors[earlier].is_none()) {
                    return true;
                }
                let mut bits = vec![0; count.div_ceil(64)];
                for &earlier in &self.after[event] {
                    bits.iter_mut()
                        .zip(ancestors[earlier].iter().flatten())
                        .for_each(|(own, theirs)| *own |= theirs);
                    bits[earlier / 64] |= 1 << (earlier % 64);
                }
                ancestors[event] = Some(bits);
                false
            });
            if pending.len() == before {
                return None;
            }
        }
        ancestors.into_iter().collect()
    }
}

/// The cores at the other end of a cross-core flag, with the channel's kind and id.
fn peers(cores: &[Core], index: usize, mode: CrossMode, id: u8) -> Vec<(usize, String, u8)> {
    let own = &cores[index];
    let is_peer = |other: &Core| match mode {
        CrossMode::Launch => other.kind == own.kind,
        CrossMode::Vectors => other.block == own.block && other.kind == own.kind,
        CrossMode::Block => other.block == own.block && other.kind != own.kind,
        CrossMode::Direct => {
            other.block == own.block && other.kind != own.kind && other.sub == id / 16
        }
    };
    (0..cores.len())
        .filter(|&other| is_peer(&cores[other]))
        .map(|other| (other, mode.to_string(), id % 16))
        .collect()
}

fn bytes(access: &Access) -> impl Iterator<Item = u64> {
    let mut starts = Vec::new();
    access.pattern.for_each_run(|at| starts.push(access.address.at as u64 + at));
    starts.into_iter().flat_map(|start| start..start + access.pattern.run_bytes())
}

/// Judges a launch. `ordered` says which pipes finish one instruction before the next begins.
pub fn judge(cores: &[Core], ordered: impl Fn(CoreKind, Pipe) -> bool) -> Verdict {
    let mut graph = Graph::default();
    let placed: Vec<Placed> =
        (0..cores.len()).flat_map(|index| graph.add_core(cores, index, &ordered)).collect();
    let Some(ancestors) = graph.ancestors() else { return Verdict::Deadlock };

    let mut memories: BTreeMap<_, HashMap<u64, Vec<_>>> = BTreeMap::new();
    for (index, Placed { core, op, .. }) in placed.iter().enumerate() {
        for access in &op.accesses {
            let memory = match access.address.region {
                Region::Tensor(tensor) => (Space::Gm, tensor.into(), 0),
                _ => (access.address.space, core.block, access.address.sub),
            };
            let users = memories.entry(memory).or_default();
            bytes(access)
                .for_each(|byte| users.entry(byte).or_default().push((index, access.kind)));
        }
    }
    let precedes = |a: &Placed, b: &Placed| ancestors[b.start][a.end / 64] >> (a.end % 64) & 1 == 1;
    let mut races = BTreeSet::new();
    for users in memories.values().flat_map(HashMap::values).collect::<BTreeSet<_>>() {
        for (nth, &(first, first_kind)) in users.iter().enumerate() {
            for &(second, second_kind) in users[..nth].iter().filter(|(second, _)| *second != first)
            {
                let (a, b) = (&placed[first], &placed[second]);
                let one_scalar_unit =
                    std::ptr::eq(a.core, b.core) && (a.op.pipe, b.op.pipe) == (Pipe::S, Pipe::S);
                if first_kind.conflicts_with(second_kind)
                    && !one_scalar_unit
                    && !precedes(a, b)
                    && !precedes(b, a)
                {
                    races.insert((a.op.line.min(b.op.line), a.op.line.max(b.op.line)));
                }
            }
        }
    }
    Verdict::Races(races)
}
