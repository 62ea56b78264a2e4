//! `race` between the threads of one function.
//!
//! Each element remembers the thread that last wrote it, and two that have read it since. Steps that
//! touch memory are numbered, so a barrier orders all before it just by noting the number.

use std::collections::BTreeMap;

use tiletime_isa::instr::AccessKind;
use tiletime_isa::{Address, AtomicOp, Code, DType, Finding, SiteId};
use tiletime_models::simt::Simt;

use super::Run;
use crate::checks::{Cause, atomics};
use crate::code::Reg;
use crate::world::Location;

/// The elements in one page of the table.
const PAGE: usize = 1 << 10;
/// The most pages that are kept for the next function.
const MOST_KEPT: usize = 1 << 9;
/// Stands for several threads that wrote the same value.
const SEVERAL: u16 = u16::MAX;

/// An access to one element.
#[derive(Clone, Copy, Default)]
struct Touch {
    step: u32,
    thread: u16,
    /// An index into [`History::statements`].
    statement: u16,
}

#[derive(Clone, Copy, Default)]
struct Element {
    write: Touch,
    reads: [Touch; 2],
}

/// A line, what it does to memory, and its operator if it is an atomic.
type Statement = (SiteId, AccessKind, Option<AtomicOp>);

/// What the threads have touched since they last met.
#[derive(Default)]
pub(super) struct History {
    /// By a page's first byte and the width of its elements.
    pages: BTreeMap<(Location, u64), usize>,
    elements: Vec<Element>,
    statements: Vec<Statement>,
    step: u32,
    /// The last step before all the threads met, and before those of each warp did.
    all_met: u32,
    warps_met: Vec<u32>,
}

impl History {
    pub fn restart(&mut self, threads: usize) {
        if self.pages.len() > MOST_KEPT || self.step > u32::MAX / 2 {
            *self = History::default();
        }
        self.statements.clear();
        self.warps_met.resize(threads.div_ceil(Simt::WARP), 0);
        self.meet_all();
    }

    pub fn meet_all(&mut self) {
        self.all_met = self.step;
    }

    pub fn meet_warps(&mut self, active: &[u16]) {
        super::warp::warps(active).for_each(|warp| self.warps_met[warp_of(warp[0])] = self.step);
    }

    /// Numbers a step of a statement.
    fn begin(&mut self, statement: Statement) -> Touch {
        let known = self.statements.iter().position(|&known| known == statement);
        let statement = known.unwrap_or_else(|| {
            self.statements.push(statement);
            self.statements.len() - 1
        });
        self.step = self.step.saturating_add(1);
        Touch { step: self.step, thread: 0, statement: statement as u16 }
    }

    /// The index in `elements` of the first of a page.
    fn page(&mut self, start: Location, width: u64) -> usize {
        *self.pages.entry((start, width)).or_insert_with(|| {
            self.elements.resize(self.elements.len() + PAGE, Element::default());
            self.elements.len() - PAGE
        })
    }

    #[inline]
    fn is_unordered(&self, earlier: Touch, thread: u16) -> bool {
        earlier.step > self.all_met
            && earlier.thread != thread
            && (warp_of(earlier.thread) != warp_of(thread)
                || earlier.step > self.warps_met[warp_of(thread)])
    }

    /// Notes an access, and returns an earlier one that it races with. `changes` says whether a
    /// store would change the element.
    #[inline]
    fn touch(
        &mut self,
        at: usize,
        now: Touch,
        kind: AccessKind,
        changes: impl FnOnce() -> bool,
    ) -> Option<Touch> {
        let Element { write, reads } = self.elements[at];
        let mut rival = Some(write).filter(|&write| self.is_unordered(write, now.thread));
        if kind == AccessKind::Read {
            // The second place keeps another thread's read, from another warp if there is one.
            let [latest, other] = reads;
            let displaces = latest.step > self.all_met
                && latest.thread != now.thread
                && (warp_of(latest.thread) != warp_of(now.thread)
                    || !self.is_unordered(other, now.thread));
            self.elements[at].reads = [now, if displaces { latest } else { other }];
            return rival.filter(|write| write.thread != SEVERAL);
        }
        let statement = |touch: Touch| self.statements[usize::from(touch.statement)];
        match rival.map(statement) {
            Some((_, AccessKind::Atomic, theirs)) if kind == AccessKind::Atomic => {
                rival = rival.filter(|_| atomics::clash(statement(now).2, theirs).is_some())
            }
            // Copies of one value, as the threads that share a reduction's result store.
            Some((_, AccessKind::Write, _)) if kind == AccessKind::Write && !changes() => {
                self.elements[at].write = Touch { thread: SEVERAL, ..now };
                return None;
            }
            _ => {}
        }
        let rival = rival.or(reads.into_iter().find(|&read| self.is_unordered(read, now.thread)));
        self.elements[at].write = now;
        rival
    }
}

#[inline]
fn warp_of(thread: u16) -> usize {
    usize::from(thread) / Simt::WARP
}

/// One step of the active threads on memory.
pub(super) struct Step {
    kind: AccessKind,
    dtype: DType,
    site: SiteId,
    touch: Touch,
    /// The addresses that the page last used holds, and the index of the first one's element.
    page: Option<(Address, u64, usize)>,
    reported: bool,
}

impl Run<'_, '_, '_> {
    /// Starts a step, unless no thread could race in it.
    pub(super) fn begin_step(
        &mut self,
        kind: AccessKind,
        dtype: DType,
        site: SiteId,
    ) -> Option<Step> {
        let is_written = |at: &Address| self.port.plan.flow.is_written(at.region);
        (self.port.checks() && self.addresses.first().is_some_and(is_written)).then(|| Step {
            kind,
            dtype,
            site,
            touch: self.history.begin((site, kind, self.port.atomic)),
            page: None,
            reported: false,
        })
    }

    /// Checks a step of loads or atomics.
    pub(super) fn check_threads(
        &mut self,
        active: &[u16],
        kind: AccessKind,
        dtype: DType,
        site: SiteId,
    ) {
        if let Some(mut step) = self.begin_step(kind, dtype, site) {
            for (index, &thread) in active.iter().enumerate() {
                self.check_thread(&mut step, thread, self.addresses[index], None);
            }
        }
    }

    /// Checks one thread's access just before it is made. A store writes the register `value`.
    #[inline]
    pub(super) fn check_thread(
        &mut self,
        step: &mut Step,
        thread: u16,
        at: Address,
        value: Option<Reg>,
    ) {
        let width = step.dtype.bytes_for(1);
        let element = (at.at as u64) >> width.trailing_zeros();
        let first = match step.page {
            Some((known, page, first))
                if known.region == at.region && page == element / PAGE as u64 =>
            {
                first
            }
            _ => {
                let Some(mut start) = self.port.memories.locate(at, width) else { return };
                start.offset -= at.at as u64 % (PAGE as u64 * width);
                step.page.insert((at, element / PAGE as u64, self.history.page(start, width))).2
            }
        };
        let (port, lanes) = (&mut *self.port, &*self.lanes);
        let changes = || {
            let (old, new) = (
                port.load(step.dtype, at, step.site).ok(),
                value.map(|value| lanes.get(value, thread)),
            );
            port.values && old != new
        };
        let now = Touch { thread, ..step.touch };
        if let Some(earlier) =
            self.history.touch(first + element as usize % PAGE, now, step.kind, changes)
            && !std::mem::replace(&mut step.reported, true)
        {
            self.report_race(step, thread, at, earlier);
        }
    }

    #[cold]
    fn report_race(&mut self, step: &Step, thread: u16, at: Address, earlier: Touch) {
        let (site, kind, operator) = self.history.statements[usize::from(earlier.statement)];
        if let Some(operators) = atomics::clash(self.port.atomic, operator) {
            let cause = atomics::report(self.port, at, [step.site, site], operators);
            self.port.log.findings.inside.insert(cause);
            return;
        }
        self.port.report_inside(
            Cause::between(Code::Race, step.site, site).in_region(at.region),
            |plan| {
                let other = match earlier.thread {
                    SEVERAL => "other threads".to_owned(),
                    other => format!("thread {other}"),
                };
                let help = match (step.kind.writes() && kind.writes(), step.site == site) {
                    (true, true) => "give each thread its own element, or use an atomic",
                    _ => "put a barrier of all threads (`sync_threads`) between the two",
                };
                let message = format!("threads race on {}", plan.regions.name(at.region));
                Finding::error(Code::Race, message)
                    .at(plan.program.site(step.site), format!("{} by thread {thread}", step.kind))
                    .at(plan.program.site(site), format!("unordered {kind} by {other}"))
                    .note(format!("both touch {}", plan.regions.describe(at)))
                    .help(help)
            },
        );
    }
}
