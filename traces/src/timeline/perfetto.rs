//! A timeline in the JSON trace event format, which Perfetto and `chrome://tracing` open.
//!
//! A core is a process and a pipe a thread. Launches follow one another. Arrows cannot go back in
//! time, so a wait is two slices: the time spent waiting, and an instant at its end for the arrow.

use std::collections::BTreeMap;
use std::io::{self, Write};

use tiletime_isa::Ticks;
use tiletime_isa::event::{Amounts, Event, Role};

use super::Timeline;
use crate::{Run, Step, Timed};

/// The process that holds the launches, the critical path and the bandwidths.
const CHIP: usize = 1;
const LAUNCHES: usize = 1;
const CRITICAL_PATH: usize = 2;
const BANDWIDTH_SAMPLES: u64 = 500;

/// Writes the launches as one trace.
pub fn write_trace(to: &mut dyn Write, launches: &[(&Run, &Timeline)]) -> io::Result<()> {
    write_program_trace(to, launches, &Step::of_launches(launches.iter().map(|(run, _)| *run)))
}

/// Writes a program's `steps` as one trace. They name their launches by position in `launches`.
pub fn write_program_trace(
    to: &mut dyn Write,
    launches: &[(&Run, &Timeline)],
    steps: &[Step<'_>],
) -> io::Result<()> {
    writeln!(to, "{{\"displayTimeUnit\":\"ns\",\"traceEvents\":[")?;
    write!(to, r#"{{"ph":"M","name":"process_name","pid":{CHIP},"args":{{"name":"chip"}}}}"#)?;
    let mut trace = Trace { to, ids: BTreeMap::new(), origin: 0, ns_per_tick: 0.0, first_flow: 1 };
    trace.name("thread", (CHIP, LAUNCHES), "launches")?;
    trace.name("thread", (CHIP, CRITICAL_PATH), "critical path")?;
    for step in steps {
        let Some(&(run, timeline)) = step.launch.and_then(|at| launches.get(at)) else {
            trace.plain_step(step)?;
            continue;
        };
        trace.ns_per_tick = 1000.0 / timeline.clock_mhz / Ticks::CYCLE.0 as f64;
        trace.launch(run, timeline)?;
        trace.origin = trace.ns(timeline.end()) + (run.launch_us * 1000.0) as u64 + 1;
        trace.first_flow += timeline.events.len() as u64;
    }
    trace.to.write_all(b"\n]}\n")
}

struct Trace<'a> {
    to: &'a mut dyn Write,
    /// The id of each core, under no pipe, and of each of its pipes.
    ids: BTreeMap<(String, Option<String>), usize>,
    /// When the current launch begins, in nanoseconds.
    origin: u64,
    ns_per_tick: f64,
    first_flow: u64,
}

fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// Nanoseconds, written as the microseconds that the format counts.
struct Micros(u64);

impl std::fmt::Display for Micros {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}.{:03}", self.0 / 1000, self.0 % 1000)
    }
}

impl Trace<'_> {
    fn ns(&self, time: Ticks) -> u64 {
        self.origin + (time.0 as f64 * self.ns_per_tick).round() as u64
    }

    fn name(&mut self, what: &str, (pid, tid): (usize, usize), name: &str) -> io::Result<()> {
        let (head, name) = (format!(r#""ph":"M","pid":{pid},"tid":{tid}"#), quoted(name));
        write!(self.to, ",\n{{{head},\"name\":\"{what}_name\",\"args\":{{\"name\":{name}}}}}")?;
        write!(
            self.to,
            ",\n{{{head},\"name\":\"{what}_sort_index\",\"args\":{{\"sort_index\":{tid}}}}}"
        )
    }

    /// The process and thread of a pipe, which are named when first used.
    fn thread(&mut self, core: &str, pipe: &str) -> io::Result<(usize, usize)> {
        let mut ids = [0; 2];
        for (at, key) in [None, Some(pipe.to_owned())].into_iter().enumerate() {
            let fresh = CRITICAL_PATH + 1 + self.ids.len();
            ids[at] = *self.ids.entry((core.to_owned(), key)).or_insert(fresh);
            if ids[at] == fresh {
                self.name(["process", "thread"][at], (ids[0], fresh), [core, pipe][at])?;
            }
        }
        Ok(ids.into())
    }

    /// Begins a slice, whose `name` is already quoted. The caller adds fields and closes it.
    fn slice(
        &mut self,
        (pid, tid): (usize, usize),
        name: &str,
        category: &str,
        (from, to): (Ticks, Ticks),
    ) -> io::Result<()> {
        let (ts, dur) = (Micros(self.ns(from)), Micros(self.ns(to) - self.ns(from)));
        write!(
            self.to,
            ",\n{{\"ph\":\"X\",\"pid\":{pid},\"tid\":{tid},\"ts\":{ts},\"dur\":{dur},\"name\":{name},\"cat\":\"{category}\""
        )
    }

    fn counter(
        &mut self,
        pid: usize,
        name: &str,
        unit: &str,
        time: Ticks,
        value: f64,
    ) -> io::Result<()> {
        let ts = Micros(self.ns(time));
        write!(
            self.to,
            ",\n{{\"ph\":\"C\",\"pid\":{pid},\"ts\":{ts},\"name\":\"{name}\",\"args\":{{\"{unit}\":{value:.0}}}}}"
        )
    }

    /// A step that has no timeline, such as an operator, on the track of the launches.
    fn plain_step(&mut self, step: &Step<'_>) -> io::Result<()> {
        let (name, ts) = (quoted(step.name), Micros(self.origin));
        let ns = (step.time_us.unwrap_or(0.0) * 1000.0).round() as u64;
        let args = serde_json::json!({"timed": step.timed});
        let category = if step.timed == Timed::Estimated { "estimated" } else { "step" };
        self.origin += ns;
        write!(
            self.to,
            ",\n{{\"ph\":\"X\",\"pid\":{CHIP},\"tid\":{LAUNCHES},\"ts\":{ts},\"dur\":{},\"name\":{name},\"cat\":\"{category}\",\"args\":{args}}}",
            Micros(ns)
        )
    }

    fn launch(&mut self, run: &Run, timeline: &Timeline) -> io::Result<()> {
        let Timeline { stage, events, left_out, .. } = timeline;
        self.slice(
            (CHIP, LAUNCHES),
            &quoted(&run.kernel),
            "launch",
            (Ticks::ZERO, timeline.end()),
        )?;
        let verdict = run.analysis.as_ref().map(|analysis| &analysis.verdict);
        let args = serde_json::json!({
            "chip": run.chip_label(), "status": run.status, "cycles": run.cycles, "verdict": verdict,
            "time_us_range": run.time_us_range,
            "events_left_out": left_out,
        });
        write!(self.to, ",\"args\":{args}}}")?;

        let threads = stage.tracks.iter().map(|track| self.thread(&track.core, &track.pipe));
        let threads = threads.collect::<io::Result<Vec<_>>>()?;
        let names: Vec<String> = stage.names.iter().map(|name| quoted(name)).collect();
        let waits = stage.tracks.iter().map(|track| quoted(&format!("waiting for {}", track.kind)));
        let waits: Vec<String> = waits.collect();
        let sites: Vec<String> = stage.sites.iter().map(|site| quoted(&site.to_string())).collect();
        let describe = |to: &mut dyn Write, event: &Event| {
            let (block, cycles) = (event.block, (event.done - event.start).cycles());
            write!(to, ",\"args\":{{\"block\":{block},\"cycles\":{cycles:.1}")?;
            if let Some(site) = sites.get(event.site.0 as usize) {
                write!(to, ",\"source\":{site}")?;
            }
            if let Some(expression) = stage.expressions.get(&event.site) {
                write!(to, ",\"expression\":{}", quoted(expression))?;
            }
            let Amounts { bytes, hbm_bytes, conflicts, .. } = event.amounts;
            let amounts = [
                ("bytes", bytes.into()),
                ("hbm_bytes", hbm_bytes.into()),
                ("bank_conflict_cycles", conflicts.whole_cycles()),
            ];
            for (name, amount) in amounts.into_iter().filter(|&(_, amount)| amount > 0) {
                write!(to, ",\"{name}\":{amount}")?;
            }
            to.write_all(b"}}")
        };

        // A slice has room for one arrow's id, so the start of each is the id of its own event.
        let source = |event: &Event| match event.role {
            Role::Wait { set: Some((set, track)) } if track != event.track => Some((set, track)),
            _ => None,
        };
        let mut sends = vec![false; events.len()];
        for (set, _) in events.iter().filter_map(source) {
            sends.get_mut(set as usize).into_iter().for_each(|sends| *sends = true);
        }
        for ((id, event), mut span) in (0..).zip(events).zip(timeline.spans()) {
            let (thread, name) = (threads[event.track as usize], &names[event.name as usize]);
            if let Some((_, track)) = source(event).filter(|_| span.1 > span.0) {
                self.slice(thread, &waits[track as usize], "waiting", span)?;
                describe(self.to, event)?;
                span.0 = span.1;
            }
            let category = match event.role {
                Role::Work => "work",
                Role::Set => "set",
                _ => "wait",
            };
            self.slice(thread, name, category, span)?;
            let arrow = source(event).map(|(set, _)| (set, "in"));
            if let Some((set, way)) = arrow.or(sends[id as usize].then_some((id, "out"))) {
                write!(
                    self.to,
                    ",\"bind_id\":\"{:#x}\",\"flow_{way}\":true",
                    self.first_flow + set
                )?;
            }
            describe(self.to, event)?;
        }
        for stretch in timeline.critical_path() {
            let event = &events[stretch.event as usize];
            let track = &stage.tracks[event.track as usize];
            let name =
                format!("{} {}: {}", track.core, track.pipe, stage.names[event.name as usize]);
            self.slice(
                (CHIP, CRITICAL_PATH),
                &quoted(&name),
                "critical",
                (stretch.from, stretch.to),
            )?;
            describe(self.to, event)?;
        }
        self.bandwidth(timeline, "HBM", |amounts| amounts.hbm_bytes)?;
        self.bandwidth(timeline, "L2", |amounts| amounts.global_bytes)?;
        self.memory_in_use(timeline, &threads)
    }

    /// Spreads each move's bytes over the time for which it holds its pipe.
    fn bandwidth(
        &mut self,
        timeline: &Timeline,
        name: &str,
        bytes: fn(&Amounts) -> u32,
    ) -> io::Result<()> {
        let end = timeline.end();
        let step = end.0.div_ceil(BANDWIDTH_SAMPLES).max(32 * Ticks::CYCLE.0);
        let mut samples = vec![0.0; (end.0 / step) as usize + 1];
        for event in timeline.events.iter().filter(|event| bytes(&event.amounts) > 0) {
            let (from, to) = (event.start.0, event.end.0.max(event.start.0 + 1));
            let rate = f64::from(bytes(&event.amounts)) / (to - from) as f64;
            for (at, sample) in
                (from / step..=(to - 1) / step).zip(samples.iter_mut().skip((from / step) as usize))
            {
                *sample += rate * (to.min((at + 1) * step) - from.max(at * step)) as f64;
            }
        }
        if samples.iter().all(|&bytes| bytes == 0.0) {
            return Ok(());
        }
        for (from, bytes) in (0..end.0).step_by(step as usize).zip(samples) {
            let ns = step.min(end.0 - from) as f64 * self.ns_per_tick;
            self.counter(CHIP, name, "GB/s", Ticks(from), bytes / ns)?;
        }
        self.counter(CHIP, name, "GB/s", end, 0.0)
    }

    fn memory_in_use(&mut self, timeline: &Timeline, threads: &[(usize, usize)]) -> io::Result<()> {
        for lives in timeline.lives().chunk_by(|a, b| (a.owner, a.space) == (b.owner, b.space)) {
            let mut changes: BTreeMap<Ticks, i64> = BTreeMap::new();
            for life in lives {
                *changes.entry(life.from).or_default() += i64::from(life.end - life.start);
                *changes.entry(life.to).or_default() -= i64::from(life.end - life.start);
            }
            let (pid, name) =
                (threads[lives[0].owner as usize].0, format!("{} in use", lives[0].space));
            let mut bytes = 0;
            for (time, change) in changes.into_iter().filter(|&(_, change)| change != 0) {
                bytes += change;
                self.counter(pid, &name, "bytes", time, bytes as f64)?;
            }
        }
        Ok(())
    }
}
