//! The sink that sums a launch's events as they come.

use std::mem::{Discriminant, discriminant};

use tiletime_isa::event::{Cause, Event, EventId, Repeat, Role, Sink, Stage, Touch};
use tiletime_isa::{SiteId, Ticks, WhatIf};
use tiletime_models::Chip;

use super::Language;
use super::advice::Evidence;
use super::path::PathTree;
use crate::{Run, Timeline};

/// The causes of waiting that are not another pipe, which is named by its kind.
pub(super) const CAUSES: [&str; 5] = ["idle", "dispatch", "queue", "barrier", "signal"];
pub(super) const IDLE: usize = 0;
const DISPATCH: usize = 1;
const QUEUE: usize = 2;
const BARRIER: usize = 3;
const SIGNAL: usize = 4;

/// Works out where a launch's cycles went, in memory that does not grow with its length.
///
/// Give it the launch's events as a [`Sink`], and then call [`Analyzer::finish`].
#[derive(Debug, Default)]
pub struct Analyzer {
    pub(super) stage: Stage,
    /// The kinds of pipe, in the order of their first tracks.
    pub(super) kinds: Vec<String>,
    pub(super) tracks: Vec<TrackTime>,
    pub(super) cores: Vec<CoreTime>,
    pub(super) accounts: Vec<Account>,
    /// For no site and then each site: its accounts, with their keys.
    by_site: Vec<Vec<(AccountKey, u32)>>,
    /// The bytes loaded from each of the stage's tensors.
    pub(super) loaded: Vec<u64>,
    pub(super) path: PathTree,
    next: EventId,
    /// The first event of a stretch that may repeat, and the [sums](Self::sums) before it.
    mark: (EventId, Vec<u64>),
    timeline: Option<Timeline>,
}

/// The time of one track, up to `covered`.
#[derive(Debug)]
pub(super) struct TrackTime {
    pub kind: u32,
    pub core: usize,
    pub covered: Ticks,
    pub busy: Ticks,
    /// By [`CAUSES`], then by the kind of pipe waited for.
    pub waiting: Vec<Ticks>,
}

#[derive(Debug)]
pub(super) struct CoreTime {
    pub name: String,
    pub blocks: u64,
    /// How many times its pipes worked.
    pub works: u64,
    /// When its current block began.
    began: Ticks,
}

/// A kind of pipe, an instruction's name and a role. An instruction that waits and then works, as
/// Trainium's do, has an account for each.
type AccountKey = (u32, u32, Discriminant<Role>);

/// The sums of one instruction of one line, in one role on one kind of pipe.
#[derive(Debug)]
pub(super) struct Account {
    pub kind: u32,
    pub name: u32,
    pub site: SiteId,
    /// That of its first event. Later ones differ only in what they wait for.
    pub role: Role,
    /// How many times it worked.
    pub count: u64,
    /// The tensor that it last loaded from.
    pub source: Option<u16>,
    /// The tensor that it last stored to.
    pub target: Option<u16>,
    pub busy: Ticks,
    pub waiting: Ticks,
    pub bytes: u64,
    pub global_bytes: u64,
    pub hbm_bytes: u64,
    /// Those of its most wasteful move, and the bytes that that move wasted. If none wasted any, its longest.
    pub row_bytes: (u32, u32),
    pub flops: u64,
    pub at_peak: Ticks,
    pub conflicts: Ticks,
}

impl Analyzer {
    /// An analyzer that also keeps a timeline, of at most `limit` events.
    pub fn with_timeline(limit: usize) -> Analyzer {
        Analyzer { timeline: Some(Timeline::new(limit)), ..Analyzer::default() }
    }

    /// When the last event so far is done.
    pub fn end(&self) -> Ticks {
        self.path.end()
    }

    /// Adds the analysis and each pipe's waiting to a finished `run`, with the busy cycles of any pipe
    /// that it lacks. `retime` gives the cycles that the launch would take with a change, or `None`.
    /// Advice is in the terms of `language`, and a vendor's trace, which has none, gets no advice. Nor does
    /// a launch with an error.
    pub fn finish(
        self,
        run: &mut Run,
        chip: &Chip,
        language: Option<Language>,
        retime: &mut dyn FnMut(WhatIf) -> Option<u64>,
    ) -> Option<Timeline> {
        if let Some(cycles) = run.cycles.filter(|_| self.next > 0) {
            let shares = self.critical_cycles(cycles);
            self.split_pipes(&mut run.pipes, cycles);
            let mut analysis = self.figures(&shares, cycles, chip);
            (analysis.bound, analysis.verdict) = self.verdict(&analysis, &shares, cycles);
            if let Some(language) = language.filter(|_| run.errors().next().is_none()) {
                let (analyzer, shares) = (&self, &shares[..]);
                let launch =
                    Evidence { analyzer, analysis: &analysis, run, chip, shares, cycles, language };
                analysis.advice = launch.advice(retime);
            }
            run.analysis = Some(analysis);
        }
        self.timeline.map(|timeline| timeline.finish(self.stage, chip.clock_mhz))
    }

    /// All that grows with each event. New accounts add to the end.
    fn sums(&mut self) -> impl Iterator<Item = &mut u64> {
        let tracks =
            self.tracks.iter_mut().flat_map(|TrackTime { covered, busy, waiting, .. }| {
                waiting.iter_mut().chain([covered, busy]).map(|time| &mut time.0)
            });
        let accounts = self.accounts.iter_mut().flat_map(|it| {
            let times = [&mut it.busy, &mut it.waiting, &mut it.at_peak, &mut it.conflicts];
            let bytes = [&mut it.bytes, &mut it.global_bytes, &mut it.hbm_bytes];
            times
                .map(|time| &mut time.0)
                .into_iter()
                .chain(bytes)
                .chain([&mut it.count, &mut it.flops])
        });
        let works = self.cores.iter_mut().map(|core| &mut core.works);
        tracks.chain(works).chain(&mut self.loaded).chain(accounts)
    }

    #[inline]
    fn account(&mut self, event: &Event, kind: u32) -> u32 {
        let place = event.site.0.wrapping_add(1) as usize;
        let place = if place < self.by_site.len() { place } else { 0 };
        let key = (kind, event.name, discriminant(&event.role));
        match self.by_site[place].iter().find(|(known, _)| *known == key) {
            Some(&(_, account)) => account,
            None => self.open_account(event, key, place),
        }
    }

    #[cold]
    fn open_account(&mut self, event: &Event, key: AccountKey, place: usize) -> u32 {
        self.by_site[place].push((key, self.accounts.len() as u32));
        self.accounts.push(Account {
            kind: key.0,
            name: event.name,
            site: SiteId((place as u32).wrapping_sub(1)),
            role: event.role,
            count: 0,
            source: None,
            target: None,
            busy: Ticks::ZERO,
            waiting: Ticks::ZERO,
            bytes: 0,
            global_bytes: 0,
            hbm_bytes: 0,
            row_bytes: (0, 0),
            flops: 0,
            at_peak: Ticks::ZERO,
            conflicts: Ticks::ZERO,
        });
        self.accounts.len() as u32 - 1
    }

    #[inline]
    fn add(&mut self, event: &Event) {
        let account = self.account(event, self.tracks[event.track as usize].kind);
        self.path.add(self.next, event, account);
        self.next += 1;
        let waits_for = match event.role {
            Role::Set => return,
            Role::Work => None,
            Role::Wait { set: Some((_, track)) } => {
                Some(CAUSES.len() + self.tracks[track as usize].kind as usize)
            }
            Role::Wait { set: None } => Some(SIGNAL),
            Role::Barrier => Some(BARRIER),
            Role::Stall => Some(QUEUE),
            Role::Start => Some(IDLE),
        };
        let track = &mut self.tracks[event.track as usize];
        let core = &mut self.cores[track.core];
        if event.role == Role::Start {
            (core.began, core.blocks) = (event.end, core.blocks + 1);
        }
        if event.start > track.covered {
            // A pipe with nothing to do is idle until its block begins, and then lacks an instruction.
            let began = if event.cause == Cause::Block { event.start } else { core.began };
            let began = began.clamp(track.covered, event.start);
            track.waiting[IDLE] += began - track.covered;
            track.waiting[DISPATCH] += event.start - began;
            track.covered = event.start;
        }
        let (time, account) = (event.done - track.covered, &mut self.accounts[account as usize]);
        track.covered += time;
        if let Some(cause) = waits_for {
            track.waiting[cause] += time;
            account.waiting += time;
            return;
        }
        track.busy += time;
        account.busy += time;
        account.count += 1;
        core.works += 1;
        let amounts = &event.amounts;
        account.bytes += u64::from(amounts.bytes);
        account.conflicts += amounts.conflicts;
        if amounts.global_bytes > 0 {
            account.global_bytes += u64::from(amounts.global_bytes);
            account.hbm_bytes += u64::from(amounts.hbm_bytes);
            let wasted = amounts.global_bytes.saturating_sub(amounts.bytes);
            if wasted > account.row_bytes.1 {
                account.row_bytes = (amounts.row_bytes, wasted);
            } else if account.row_bytes.1 == 0 {
                account.row_bytes.0 = account.row_bytes.0.max(amounts.row_bytes);
            }
            if let Some(loaded) = amounts.source.and_then(|at| self.loaded.get_mut(usize::from(at)))
            {
                *loaded += u64::from(amounts.bytes);
            }
            (account.source, account.target) = (amounts.source, amounts.target);
        } else if amounts.flops > 0 {
            account.flops = account.flops.saturating_add(amounts.flops);
            account.at_peak += amounts.at_peak;
        }
    }
}

/// The position of the last item that `is` it, after adding a `new` one if there is none.
fn find_or_add<T>(items: &mut Vec<T>, is: impl Fn(&T) -> bool, new: impl FnOnce() -> T) -> usize {
    items.iter().rposition(is).unwrap_or_else(|| {
        items.push(new());
        items.len() - 1
    })
}

impl Sink for Analyzer {
    fn stage(&mut self, stage: &Stage) {
        for track in stage.tracks.iter().skip(self.tracks.len()) {
            let kind =
                find_or_add(&mut self.kinds, |kind| *kind == track.kind, || track.kind.clone());
            let core = find_or_add(
                &mut self.cores,
                |core| core.name == track.core,
                || CoreTime { name: track.core.clone(), blocks: 0, works: 0, began: Ticks::ZERO },
            );
            let (covered, busy, waiting) = Default::default();
            self.tracks.push(TrackTime { kind: kind as u32, core, covered, busy, waiting });
        }
        let causes = CAUSES.len() + self.kinds.len();
        self.tracks.iter_mut().for_each(|track| track.waiting.resize(causes, Ticks::ZERO));
        self.by_site.resize_with(stage.sites.len() + 1, Vec::new);
        self.loaded.resize(stage.tensors.len(), 0);
        self.stage.clone_from(stage);
    }

    fn wants_touches(&self) -> bool {
        self.timeline.is_some()
    }

    fn events(&mut self, events: &[Event], touches: &[Touch]) {
        events.iter().for_each(|event| self.add(event));
        self.timeline.iter_mut().for_each(|timeline| timeline.extend(events, touches));
    }

    fn keep_only(&mut self, live: &[EventId]) {
        self.path.cut(live, self.next, self.accounts.len());
    }

    fn takes_repeats(&self) -> bool {
        self.timeline.is_none()
    }

    fn mark(&mut self) {
        self.mark = (self.next, self.sums().map(|sum| *sum).collect());
    }

    fn repeat(&mut self, repeat: &Repeat<'_>) {
        let (first, before) = std::mem::take(&mut self.mark);
        for (sum, before) in self.sums().zip(before.into_iter().chain(std::iter::repeat(0))) {
            *sum = sum.saturating_add((*sum - before).saturating_mul(repeat.times));
        }
        self.path.repeat(first..self.next, repeat);
        self.next += (self.next - first) * repeat.times;
    }
}
