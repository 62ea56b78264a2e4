//! Sums events by core, pipe and opcode, to set a prediction beside the recorded times.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tiletime_isa::event::{Event, EventId, Role, Sink, Stage, Touch};
use tiletime_isa::{CoreKind, Named, Outcome, Pipe, SiteId, Ticks};

use super::code::Class;
use super::profile;
use super::trace::{Layout, Trace};
use crate::{format_count, printable};

/// The sums of a launch's events, whether recorded or predicted.
#[derive(Debug, Default)]
pub struct Tally {
    /// For each track: which core of its kind has it, and its kind of pipe.
    tracks: Vec<Option<(usize, CoreKind, Pipe)>>,
    /// For each track, when all of its events so far are done, with and without the setting of masks.
    covered: Vec<[Ticks; 2]>,
    /// The name of the instruction that sets masks. It overlaps the one that it serves, which gets the time.
    mask: Option<u32>,
    /// By block and track: the first start, the last end, and the time of work.
    spans: BTreeMap<(u32, u32), [Ticks; 3]>,
    /// By site, track and whether it is work: the time that events add to their pipe's.
    sites: BTreeMap<(SiteId, u32, bool), Ticks>,
}

impl Sink for Tally {
    fn stage(&mut self, stage: &Stage) {
        let mut cores: BTreeMap<CoreKind, Vec<&str>> = BTreeMap::new();
        let tracks = stage.tracks.iter().map(|track| {
            let (kind, pipe) = track.kind.split_once('.')?;
            let (kind, pipe) = (CoreKind::from_name(kind)?, Pipe::from_name(pipe)?);
            let cores = cores.entry(kind).or_default();
            cores.extend((cores.last() != Some(&&*track.core)).then_some(&*track.core));
            Some((cores.len() - 1, kind, pipe))
        });
        self.tracks = tracks.collect();
        self.covered.resize(self.tracks.len(), [Ticks::ZERO; 2]);
        self.mask = stage.names.iter().position(|name| name == "MOVEMASK").map(|at| at as u32);
    }

    fn wants_touches(&self) -> bool {
        false
    }

    fn events(&mut self, events: &[Event], _: &[Touch]) {
        for event in events {
            let span = self.spans.entry((event.block, event.track)).or_insert([
                event.start,
                event.done,
                Ticks::ZERO,
            ]);
            (span[0], span[1]) = (span[0].min(event.start), span[1].max(event.done));
            if event.role != Role::Set {
                let ([busy, claimed], works) =
                    (&mut self.covered[event.track as usize], event.role == Role::Work);
                let add = |covered: &mut Ticks| {
                    event.done
                        - event.start.max(std::mem::replace(covered, event.done.max(*covered)))
                };
                span[2] += add(busy) * works.into();
                if self.mask != Some(event.name) {
                    *self.sites.entry((event.site, event.track, works)).or_default() +=
                        add(claimed);
                }
            }
        }
    }

    fn keep_only(&mut self, _: &[EventId]) {}
}

impl Tally {
    /// The busy cycles of each kind of pipe, on each core that has it.
    fn busy(&self) -> BTreeMap<(CoreKind, Pipe), Vec<f64>> {
        let mut busy: BTreeMap<_, Vec<f64>> = BTreeMap::new();
        for (&(_, track), [.., work]) in &self.spans {
            if let Some((_, kind, pipe)) = self.tracks[track as usize] {
                busy.entry((kind, pipe)).or_default().push(work.cycles());
            }
        }
        busy
    }

    /// The cycles from the first start to the last end of the tracks that `takes` accepts.
    fn span(&self, takes: impl Fn(u32, usize, CoreKind) -> bool) -> u64 {
        let spans = self.spans.iter().filter(|&(&(block, track), _)| {
            self.tracks[track as usize].is_some_and(|(core, kind, _)| takes(block, core, kind))
        });
        let whole = spans
            .map(|(_, &[start, end, _])| (start, end))
            .reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        whole.map_or(0, |(start, end)| (end - start).whole_cycles())
    }

    /// The time at one site on one kind of pipe, over all cores.
    fn at(&self, site: SiteId, pipe: (CoreKind, Pipe), works: bool) -> Ticks {
        let here = self.sites.range((site, 0, false)..=(site, u32::MAX, true));
        let here = here.filter(|&(&(_, track, is_work), _)| {
            is_work == works
                && self.tracks[track as usize].is_some_and(|(_, kind, own)| (kind, own) == pipe)
        });
        here.fold(Ticks::ZERO, |sum, (_, &time)| sum + time)
    }
}

/// The recorded times of a trace beside the predicted ones.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Comparison {
    /// Each core, from its first start to its last finish.
    pub cores: Vec<Row>,
    /// The busy cycles of each kind of pipe, summed over the cores.
    pub pipes: Vec<Row>,
    /// What each opcode that is queued on a pipe adds to that pipe's time, over all cores.
    pub opcodes: Vec<Row>,
}

/// One line of a [`Comparison`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Row {
    /// A core, a kind of pipe, or a kind of pipe and a mnemonic.
    pub name: String,
    /// The number of instructions.
    pub calls: u64,
    /// The cycles in the trace.
    pub recorded_cycles: u64,
    /// The cycles in the model.
    pub cycles: u64,
}

impl Trace {
    /// The recorded times as the result of a launch. `recorded` has been given [`Self::events`].
    pub fn outcome(&self, recorded: &Tally) -> Outcome {
        let blocks = Layout::new(&self.cores).groups.len() as u64;
        profile::outcome(Some(self.cycles()), blocks, self.instructions(), recorded.busy())
    }

    /// Sets the sums of [`Self::events`] beside those of a run of [`Self::recording`].
    pub fn compare(&self, recorded: &Tally, predicted: &Tally) -> Comparison {
        let layout = Layout::new(&self.cores);
        let cores = self.cores.iter().enumerate().map(|(index, code)| {
            let (name, block) = (code.name, layout.block(code.name));
            let rank =
                self.cores[..index].iter().filter(|other| other.name.kind == name.kind).count();
            let count = usize::from(layout.counts[&name.kind]);
            Row {
                name: name.to_string(),
                calls: code.order.len() as u64,
                recorded_cycles: recorded.span(|_, core, kind| (core, kind) == (rank, name.kind)),
                cycles: predicted.span(|of, core, kind| {
                    (of, core % count, kind) == (block, name.sub.into(), name.kind)
                }),
            }
        });

        let mut pipes: BTreeMap<(CoreKind, Pipe), u64> = BTreeMap::new();
        let mut sites: BTreeMap<_, u64> = BTreeMap::new();
        for (code, instruction) in
            self.cores.iter().flat_map(|code| code.instructions.iter().map(move |of| (code, of)))
        {
            let Some(pipe) = instruction.unit.pipe().map(|pipe| (code.name.kind, pipe)) else {
                continue;
            };
            *pipes.entry(pipe).or_default() += instruction.calls as u64;
            let works = match instruction.class {
                Class::Wait | Class::WaitCross | Class::Barrier => false,
                Class::Data | Class::Function => true,
                _ => continue,
            };
            *sites
                .entry((pipe, &*instruction.mnemonic, layout.site(instruction), works))
                .or_default() += instruction.calls as u64;
        }
        let busy = [recorded, predicted].map(Tally::busy);
        let pipes = pipes.into_iter().map(|(key @ (kind, pipe), calls)| {
            let [recorded_cycles, cycles] = busy
                .each_ref()
                .map(|busy| busy.get(&key).into_iter().flatten().sum::<f64>().ceil() as u64);
            Row { name: kind.pipe_name(pipe), calls, recorded_cycles, cycles }
        });
        let mut opcodes: BTreeMap<String, (u64, [Ticks; 2])> = BTreeMap::new();
        for ((key @ (kind, pipe), mnemonic, site, works), calls) in sites {
            let (count, times) = opcodes.entry(format!("{kind}.{pipe} {mnemonic}")).or_default();
            *count += calls;
            times
                .iter_mut()
                .zip([recorded, predicted])
                .for_each(|(time, tally)| *time += tally.at(site, key, works));
        }
        let opcodes = opcodes.into_iter().map(|(name, (calls, times))| {
            let [recorded_cycles, cycles] = times.map(Ticks::whole_cycles);
            Row { name, calls, recorded_cycles, cycles }
        });
        Comparison { cores: cores.collect(), pipes: pipes.collect(), opcodes: opcodes.collect() }
    }
}

impl std::fmt::Display for Comparison {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let tables =
            [("core", &self.cores), ("pipe, busy", &self.pipes), ("opcode", &self.opcodes)];
        let line = |f: &mut std::fmt::Formatter<'_>,
                    [name, calls, recorded, predicted, error]: [&str; 5]| {
            writeln!(f, "  {name:<40} {calls:>10} {recorded:>12} {predicted:>12} {error:>8}")
        };
        for (title, rows) in tables {
            writeln!(f)?;
            line(f, [title, "calls", "recorded", "predicted", "error"])?;
            for row in rows.iter().filter(|row| row.recorded_cycles.max(row.cycles) > 0) {
                let [calls, recorded, predicted] =
                    [row.calls, row.recorded_cycles, row.cycles].map(format_count);
                let error = 100.0 * (row.cycles as f64 / row.recorded_cycles as f64 - 1.0);
                let error = if error.is_finite() { format!("{error:+.1}%") } else { String::new() };
                line(f, [&printable(&row.name), &calls, &recorded, &predicted, &error])?;
            }
        }
        Ok(())
    }
}
