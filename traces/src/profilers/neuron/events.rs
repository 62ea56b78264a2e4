//! Tells a trace as events, with the cause of each worked out from its semaphores.
//!
//! An instruction names the semaphore and value that it waits for, and the trace says who brought the
//! semaphore there, and when. Nothing names the trigger of a DMA packet, so a packet that follows a pause
//! is put down to the last trigger before it.

use std::collections::{BTreeMap, HashMap};

use tiletime_isa::event::{Amounts, Cause, Event, EventId, Moment, Role, Sink, Stage, Track};
use tiletime_isa::{CoreKind, Pipe, SiteId, Ticks};

use super::ntff::{ENGINES, Update};
use super::window::{DRAIN, Kernel, SEMAPHORE};

/// An instruction's end may be recorded this much later than its update of a semaphore.
const UPDATE_LEAD_PS: u64 = 50_000;

/// A stretch of one pipe's time, in picoseconds.
struct Span {
    pipe: Pipe,
    name: u32,
    role: Role,
    start: u64,
    end: u64,
    bytes: u32,
    triggers: bool,
    /// The update that ended a wait.
    released_by: Option<Update>,
}

/// Gives `sink` the events of all cores, and returns when the last one ends.
pub(super) fn tell(kernels: &[Kernel], clock_mhz: f64, sink: &mut dyn Sink) -> Ticks {
    let origin = kernels.iter().map(|kernel| kernel.start).min().unwrap_or_default();
    let ticks =
        |time: u64| Ticks::from_cycles(time.saturating_sub(origin) as f64 * clock_mhz * 1e-6);
    let (mut stage, mut names, mut events) = (Stage::default(), HashMap::new(), Vec::new());
    for (core, kernel) in kernels.iter().enumerate() {
        let pipes = ENGINES.into_iter().chain([Pipe::Dma]);
        let tracks: BTreeMap<Pipe, u32> = pipes.clone().zip(stage.tracks.len() as u32..).collect();
        stage.tracks.extend(pipes.map(|pipe| Track::new(CoreKind::Neuron, core, pipe)));
        let spans = spans(kernel, |name| {
            *names.entry(name).or_insert_with_key(|name: &String| {
                stage.names.push(name.clone());
                stage.names.len() as u32 - 1
            })
        });
        link(&spans, core as u32, &tracks, ticks, &mut events);
    }
    sink.stage(&stage);
    sink.events(&events, &[]);
    ticks(kernels.iter().map(|kernel| kernel.end).max().unwrap_or_default())
}

/// A core's work and waits, in an order in which each comes after its cause.
fn spans(kernel: &Kernel, mut name_of: impl FnMut(String) -> u32) -> Vec<Span> {
    let mut updates: HashMap<(u8, u32), Vec<Update>> = HashMap::new();
    for &update in &kernel.updates {
        updates.entry((update.semaphore, update.value)).or_default().push(update);
    }
    let release = |wait: Option<(u8, u32)>, by: u64| {
        let matching = updates.get(&wait?)?;
        matching[..matching.partition_point(|update| update.time <= by)].last().copied()
    };
    let work = |pipe, name, start, end| {
        let (role, bytes, triggers, released_by) = Default::default();
        Span { pipe, name, role, start, end, bytes, triggers, released_by }
    };
    let (mut spans, mut free) = (Vec::new(), BTreeMap::new());
    for instruction in &kernel.instructions {
        let (pipe, name) = (instruction.engine, name_of(instruction.name()));
        let own = work(pipe, name, instruction.start, instruction.end);
        let free = free.entry(pipe).or_insert(kernel.start);
        let idle_since = std::mem::replace(free, own.end.max(*free));
        let role = Role::Wait { set: None };
        if instruction.opcode == SEMAPHORE {
            spans.push(Span { role, released_by: release(instruction.wait, own.end), ..own });
            continue;
        }
        // Any other instruction is recorded as starting only once its wait is over.
        if instruction.wait.is_some() && idle_since < own.start {
            let released_by = release(instruction.wait, own.start);
            let pause = work(pipe, name_of("semaphore".into()), idle_since, own.start);
            spans.push(Span { role, released_by, ..pause });
        }
        let role = if instruction.opcode == DRAIN { Role::Barrier } else { Role::Work };
        spans.push(Span { role, triggers: instruction.triggers(), ..own });
    }
    for packet in &kernel.packets {
        let queue = kernel.queues.get(&packet.queue).map_or("packet", String::as_str);
        let own = work(Pipe::Dma, name_of(queue.to_owned()), packet.start, packet.end);
        spans.push(Span { bytes: packet.bytes, ..own });
    }
    spans.sort_by_key(|span| if span.released_by.is_some() { span.end } else { span.start });
    spans
}

fn link(
    spans: &[Span],
    block: u32,
    tracks: &BTreeMap<Pipe, u32>,
    ticks: impl Fn(u64) -> Ticks,
    events: &mut Vec<Event>,
) {
    // For each pipe, its events so far by their ends.
    let mut ends: BTreeMap<Pipe, BTreeMap<u64, EventId>> = BTreeMap::new();
    let (mut last, mut trigger) = (BTreeMap::<Pipe, (u64, EventId)>::new(), None);
    for span in spans {
        let id = events.len() as EventId;
        let moment = |(time, event): (u64, EventId)| Moment { event, time: ticks(time) };
        let set = span.released_by.and_then(|update| {
            let earlier = ends.get(&update.by)?.range(..=update.time + UPDATE_LEAD_PS);
            let (&end, &event) = { earlier }.next_back()?;
            Some((update, (end.min(update.time), event)))
        });
        let before = last.get(&span.pipe).copied();
        let after = match (set, before) {
            (Some((update, set)), _) if update.time >= span.start => Some(set),
            (_, Some((end, event))) if span.pipe != Pipe::Dma || end >= span.start => {
                Some((span.start, event))
            }
            _ if span.pipe == Pipe::Dma => trigger.max(before),
            _ => None,
        };
        let role = match set {
            Some((update, (_, event))) => Role::Wait { set: Some((event, tracks[&update.by])) },
            None => span.role,
        };
        events.push(Event {
            track: tracks[&span.pipe],
            block,
            site: SiteId::NONE,
            name: span.name,
            role,
            start: ticks(span.start),
            end: ticks(span.end),
            done: ticks(span.end),
            cause: Cause::Pipe,
            after: after.map(moment),
            amounts: Amounts { bytes: span.bytes, ..Amounts::default() },
        });
        ends.entry(span.pipe).or_default().insert(span.end, id);
        last.insert(span.pipe, before.unwrap_or_default().max((span.end, id)));
        if span.triggers {
            trigger = Some((span.end, id));
        }
    }
}
