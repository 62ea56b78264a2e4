//! `race` between the threads of one function.
//!
//! As long as [`Claims`] show that the threads keep apart, accesses are only listed. Otherwise each
//! element remembers the thread that last wrote it, and two that have read it since. Steps that
//! touch memory are numbered, so a barrier orders all before it just by noting the number.

use foldhash::HashMap;
use tiletime_isa::instr::AccessKind;
use tiletime_isa::{Address, AtomicOp, Code, DType, Finding, Region, SiteId};
use tiletime_models::simt::Simt;

use super::Run;
use super::claims::{Claims, Placed};
use super::memory::{Span, each_thread};
use crate::checks::{Cause, Port, atomics};
use crate::code::threads::Threads;
use crate::world::Location;

/// The elements in one page of the table: few, as each thread of a scatter can need its own.
const PAGE: usize = 1 << 5;
/// Only elements of one width are compared.
const MIXED_WIDTHS: &str = "threads that use elements of different widths share no bytes";
/// The most pages that are kept for the next function.
const MOST_KEPT: usize = 1 << 14;
/// The most spans that are listed between two barriers.
const MOST_PROVEN: usize = 1 << 16;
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
    claims: Claims,
    /// The accesses that the claims cover, and that are not in the table.
    proven: Vec<(Touch, Placed)>,
    is_by_element: bool,
    last_page: Option<((Location, u64), usize)>,
    /// By a page's first byte and the width of its elements.
    pages: HashMap<(Location, u64), usize>,
    elements: Vec<Element>,
    statements: Vec<Statement>,
    /// Each buffer or tensor that was reached since all the threads met: the width of the elements,
    /// and whether they were written.
    widths: Vec<(Region, u64, bool)>,
    step: u32,
    /// The last step before all the threads met, and before those of each warp did.
    all_met: u32,
    warps_met: Vec<u32>,
}

impl History {
    pub fn restart(&mut self, threads: usize) {
        if self.pages.len() > MOST_KEPT || self.step > u32::MAX / 2 {
            self.pages.clear();
            self.elements.clear();
            self.warps_met.clear();
            (self.last_page, self.step) = (None, 0);
        }
        self.statements.clear();
        self.claims.threads = threads as u64;
        self.warps_met.resize(threads.div_ceil(Simt::WARP), 0);
        self.meet_all();
    }

    pub fn meet_all(&mut self) {
        self.widths.clear();
        (self.all_met, self.is_by_element) = (self.step, false);
        self.claims.clear();
        self.proven.clear();
    }

    pub fn meet_warps(&mut self, active: &Threads) {
        active.warps().for_each(|warp| self.warps_met[warp_of(warp[0])] = self.step);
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

    /// The index in `elements` of the one at `at`, which lies at `location`.
    #[inline]
    fn element(&mut self, at: Address, mut location: Location, width: u64) -> usize {
        let within = at.at as u64 & (PAGE as u64 * width - 1);
        location.offset -= within;
        let page = (location, width);
        let first = match self.last_page {
            Some((known, first)) if known == page => first,
            _ => *self.pages.entry(page).or_insert_with(|| {
                self.elements.resize(self.elements.len() + PAGE, Element::default());
                self.elements.len() - PAGE
            }),
        };
        self.last_page = Some((page, first));
        first + (within >> width.trailing_zeros()) as usize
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

/// One step of the active threads on memory, which has to be checked thread by thread.
pub(super) struct Step {
    kind: AccessKind,
    dtype: DType,
    site: SiteId,
    touch: Touch,
    reported: bool,
}

impl Run<'_, '_, '_> {
    /// Starts a step, unless no thread can race in it.
    pub(super) fn begin_step(
        &mut self,
        active: &Threads,
        kind: AccessKind,
        dtype: DType,
        site: SiteId,
    ) -> Option<Step> {
        let is_written = |span: &Span| self.port.plan.flow.is_written(span.at.region);
        if !(self.port.checks() && self.spans.iter().any(is_written)) {
            return None;
        }
        let (history, width) = (&mut *self.history, dtype.bytes_for(1));
        let used = (self.spans[0].at.region, width, kind.writes());
        if !history.widths.contains(&used) {
            let clashes = |&(region, other, wrote): &(Region, u64, bool)| {
                region == used.0 && other != width && (wrote || used.2)
            };
            if history.widths.iter().any(clashes) {
                self.port.assume(MIXED_WIDTHS, site);
            }
            history.widths.push(used);
        }
        let (touch, earlier) =
            (history.begin((site, kind, self.port.atomic)), history.proven.len());
        let mut first_thread = active.first();
        let mut prove = |&span: &Span| {
            let Some(location) = self.port.memories.locate(span.at, span.len(width)) else {
                return false;
            };
            let placed = Placed { span, location, first_thread, width };
            first_thread += span.count as u16;
            history.proven.push((touch, placed));
            history.claims.add(touch.statement, kind.writes(), placed)
        };
        let may_prove = !history.is_by_element && active.runs().len() == 1 && earlier < MOST_PROVEN;
        if may_prove && self.spans.iter().all(&mut prove) {
            return None;
        }
        history.proven.truncate(earlier);
        history.go_by_element();
        Some(Step { kind, dtype, site, touch, reported: false })
    }

    /// Checks a step of loads or atomics.
    pub(super) fn check_threads(
        &mut self,
        active: &Threads,
        kind: AccessKind,
        dtype: DType,
        site: SiteId,
    ) {
        if let Some(mut step) = self.begin_step(active, kind, dtype, site) {
            for (thread, at) in each_thread(active, self.spans) {
                self.history.check(self.port, &mut step, thread, at, None);
            }
        }
    }
}

impl History {
    /// Enters in the table the accesses that claims have stood for.
    fn go_by_element(&mut self) {
        self.is_by_element = true;
        for (touch, Placed { span, location, first_thread, width }) in
            std::mem::take(&mut self.proven)
        {
            let kind = self.statements[usize::from(touch.statement)].1;
            for (thread, at) in (first_thread..).zip(span.addresses()) {
                let element =
                    self.element(at, location.further((at.at - span.at.at) as u64), width);
                self.touch(element, Touch { thread, ..touch }, kind, || true);
            }
        }
    }

    /// Checks one thread's access just before it is made. A store writes `value`.
    #[inline]
    pub fn check(
        &mut self,
        port: &mut Port<'_, '_>,
        step: &mut Step,
        thread: u16,
        at: Address,
        value: Option<u64>,
    ) {
        let width = step.dtype.bytes_for(1);
        let Some(location) = port.memories.locate(at, width) else { return };
        let (element, now) = (self.element(at, location, width), Touch { thread, ..step.touch });
        let changes = || port.load(step.dtype, at, step.site).ok() != value && port.values;
        if let Some(earlier) = self.touch(element, now, step.kind, changes)
            && !std::mem::replace(&mut step.reported, true)
        {
            self.report_race(port, step, thread, at, earlier);
        }
    }

    #[cold]
    fn report_race(
        &self,
        port: &mut Port<'_, '_>,
        step: &Step,
        thread: u16,
        at: Address,
        earlier: Touch,
    ) {
        let (site, kind, operator) = self.statements[usize::from(earlier.statement)];
        if let Some(operators) = atomics::clash(port.atomic, operator) {
            let cause = atomics::report(port, at, [step.site, site], operators);
            port.log.findings.inside.insert(cause);
            return;
        }
        port.report_inside(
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
