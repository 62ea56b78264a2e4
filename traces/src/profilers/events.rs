//! Tells a trace's recorded times as events, with the cause of each worked out from those times.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use tiletime_isa::event::{Cause, Event, EventId, Moment, Role, Sink, Stage, Track};
use tiletime_isa::{Named, Pipe, Ticks};

use super::code::{Class, Code};
use super::trace::{Layout, Times, Trace};

/// Events go to the sink so many at a time.
const BATCH: usize = 1 << 16;
/// A wait with more than this behind it, which no queue holds, lacks its set.
const QUEUE_LIMIT: usize = 1 << 10;
/// A pipe that starts within so many cycles of its last work's end was held by that.
const HANDOVER_CYCLES: u64 = 2;

/// The two pipes of a flag, and its id.
type Flag = (Pipe, Pipe, u64);

/// An event that waits to be told, as each must come after those that it names.
struct Pending {
    event: Event,
    flag: Option<Flag>,
    /// Whether it waits for all the pipes of its core.
    bars_all: bool,
    /// The scalar unit's last event before it.
    dispatch: Option<EventId>,
}

#[derive(Default)]
struct PipeState {
    queue: VecDeque<Pending>,
    last_start: Ticks,
    last: Option<EventId>,
    /// The event that is done last, and when.
    latest: Option<(Ticks, EventId)>,
}

struct Teller<'a> {
    sinks: &'a mut [&'a mut dyn Sink],
    batch: Vec<Event>,
    next: EventId,
    /// Of the current core, by pipe.
    pipes: Vec<PipeState>,
    /// The sets that nothing has waited for yet, with their tracks.
    sets: BTreeMap<Flag, VecDeque<(Moment, u32)>>,
}

impl Trace {
    /// Gives each sink the recorded times, counted from the first. A vector function is one event.
    pub fn events<'a>(&self, sinks: &'a mut [&'a mut dyn Sink]) {
        let layout = Layout::new(&self.cores);
        let names = self.cores.iter().flat_map(|core| &core.instructions).map(|of| &*of.mnemonic);
        let names: Vec<String> =
            names.collect::<BTreeSet<_>>().into_iter().map(str::to_owned).collect();
        let mut stage = Stage { names, sites: layout.sites(), ..Stage::default() };
        let tracks: Vec<BTreeMap<Pipe, u32>> =
            self.cores.iter().map(|core| add_tracks(core, &mut stage)).collect();
        sinks.iter_mut().for_each(|sink| sink.stage(&stage));

        let (batch, next, pipes, sets) = Default::default();
        let (mut teller, origin) = (Teller { sinks, batch, next, pipes, sets }, self.span().0);
        for ((code, times), tracks) in self.cores.iter().zip(&self.times).zip(&tracks) {
            let kinds = code.instructions.iter().map(|instruction| {
                let event = Event {
                    track: tracks[&instruction.unit.pipe()?],
                    block: layout.block(code.name),
                    site: layout.site(instruction),
                    name: stage.names.partition_point(|name| **name < *instruction.mnemonic) as u32,
                    role: match instruction.class {
                        Class::Set | Class::SetCross => Role::Set,
                        Class::Wait | Class::WaitCross => Role::Wait { set: None },
                        Class::Barrier => Role::Barrier,
                        _ => Role::Work,
                    },
                    start: Ticks::ZERO,
                    end: Ticks::ZERO,
                    done: Ticks::ZERO,
                    cause: Cause::Pipe,
                    after: None,
                    amounts: Default::default(),
                };
                let is_flag = matches!(instruction.class, Class::Set | Class::Wait);
                Some((event, instruction.flag_pipes().filter(|_| is_flag), instruction.bars_all()))
            });
            teller.core(code, times, &kinds.collect::<Vec<_>>(), origin);
        }
        teller.flush();
    }
}

fn add_tracks(code: &Code, stage: &mut Stage) -> BTreeMap<Pipe, u32> {
    let pipes: BTreeSet<Pipe> =
        code.instructions.iter().filter_map(|of| of.unit.pipe()).chain([Pipe::S]).collect();
    let add = |pipe: Pipe| {
        let kind = code.name.kind.pipe_name(pipe);
        stage.tracks.push(Track { core: code.name.to_string(), pipe: pipe.to_string(), kind });
        (pipe, stage.tracks.len() as u32 - 1)
    };
    pipes.into_iter().map(add).collect()
}

/// What all the events of one instruction share, the pipes of its flag, and whether it bars all pipes.
type Kind = Option<(Event, Option<(Pipe, Pipe)>, bool)>;

impl Teller<'_> {
    fn core(&mut self, code: &Code, times: &[Times], kinds: &[Kind], origin: u64) {
        self.pipes = Pipe::ALL.iter().map(|_| PipeState::default()).collect();
        self.sets.clear();
        let pipe_of = |index: usize| code.instructions[index].unit.pipe();
        let time = |cycle: u64| Ticks::CYCLE * (cycle - origin);
        let mut next_scalar =
            code.calls().filter(|&(index, _)| pipe_of(index) == Some(Pipe::S)).skip(1);
        for (index, call) in code.calls() {
            let (Some(pipe), Some((mut event, flag, bars_all))) = (pipe_of(index), kinds[index])
            else {
                continue;
            };
            let (instruction, (start, done)) = (&code.instructions[index], times[index].of(call));
            (event.start, event.done) = (time(start), time(done));
            event.end = event.done;
            let next = (pipe == Pipe::S).then(|| next_scalar.next()).flatten();
            match (event.role, next) {
                (Role::Set, _) => event.start = event.done,
                // A scalar instruction holds its unit until the next starts, and nothing waits for a store.
                (Role::Work, Some((next, call))) => {
                    event.end = time(times[next].of(call).0).max(event.start);
                    let is_access = matches!(instruction.class, Class::Load | Class::Store);
                    event.done = if is_access { event.end } else { event.done.max(event.end) };
                }
                (Role::Work, None) => event.end = event.done.min(event.start + Ticks::CYCLE),
                _ => {}
            }
            let flag = flag.map(|(from, to)| (from, to, instruction.values(call)[0]));
            let dispatch = self.pipes[Pipe::S.index()].last;
            self.pipes[pipe.index()].queue.push_back(Pending { event, flag, bars_all, dispatch });
            self.advance(pipe.index(), QUEUE_LIMIT);
        }
        (0..self.pipes.len()).for_each(|index| self.advance(index, 0));
    }

    /// Tells a pipe's events, up to a wait whose set may still come among the next `patience`.
    fn advance(&mut self, index: usize, patience: usize) {
        let mut woken = vec![];
        let mut current = Some(index);
        while let Some(index) = current {
            while let Some(Pending { event, flag, .. }) = self.pipes[index].queue.front() {
                let lacks_set = event.role != Role::Set
                    && flag.is_some_and(|flag| self.sets.get(&flag).is_none_or(VecDeque::is_empty));
                // The scalar unit dispatches no set while it waits.
                if lacks_set
                    && index != Pipe::S.index()
                    && self.pipes[index].queue.len() <= patience
                {
                    break;
                }
                woken.extend(flag.filter(|_| event.role == Role::Set).map(|(_, to, _)| to.index()));
                self.pipes[index]
                    .queue
                    .pop_front()
                    .into_iter()
                    .for_each(|pending| self.tell(index, pending));
            }
            current = woken.pop();
        }
    }

    fn tell(&mut self, index: usize, Pending { mut event, flag, bars_all, dispatch }: Pending) {
        let (id, own) = (self.next, &self.pipes[index]);
        if event.role != Role::Set {
            event.start = event.start.max(own.last_start);
            (event.end, event.done) = (event.end.max(event.start), event.done.max(event.start));
        }
        let moment = |(time, event)| Moment { event, time };
        let held =
            own.latest.filter(|&(done, _)| done + Ticks::CYCLE * HANDOVER_CYCLES >= event.start);
        let before = match held {
            _ if index == Pipe::S.index() => own.last,
            Some((_, latest)) => Some(latest),
            None => dispatch,
        };
        event.cause =
            if held.is_some() || index == Pipe::S.index() { Cause::Pipe } else { Cause::Dispatch };
        let awaited = match (event.role, flag) {
            (Role::Set, Some(flag)) => {
                self.sets
                    .entry(flag)
                    .or_default()
                    .push_back((moment((event.done, id)), event.track));
                None
            }
            (_, Some(flag)) => {
                self.sets.get_mut(&flag).and_then(VecDeque::pop_front).map(|(set, track)| {
                    event.role = Role::Wait { set: Some((set.event, track)) };
                    set
                })
            }
            _ if bars_all => self.pipes.iter().filter_map(|pipe| pipe.latest).max().map(moment),
            (Role::Barrier, _) => own.latest.map(moment),
            _ => None,
        };
        let awaited = awaited.filter(|awaited| awaited.time >= event.start);
        event.after = awaited.or(before.map(|before| moment((event.start, before))));
        if event.role != Role::Set {
            let own = &mut self.pipes[index];
            (own.last_start, own.last) = (event.start, Some(id));
            own.latest = own.latest.max(Some((event.done, id)));
        }
        self.batch.push(event);
        self.next += 1;
        if self.batch.len() == BATCH {
            self.flush();
        }
    }

    fn flush(&mut self) {
        let of_pipes = self.pipes.iter().flat_map(|pipe| {
            let dispatches = pipe.queue.iter().filter_map(|pending| pending.dispatch);
            dispatches.chain(pipe.last).chain(pipe.latest.map(|(_, event)| event))
        });
        let live: Vec<EventId> =
            of_pipes.chain(self.sets.values().flatten().map(|(set, _)| set.event)).collect();
        for sink in self.sinks.iter_mut() {
            sink.events(&self.batch, &[]);
            sink.keep_only(&live);
        }
        self.batch.clear();
    }
}
