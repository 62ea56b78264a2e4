//! The loads and stores of a vectorised loop's turns. Loads read at once, and all else waits until the turns are known
//! to stand.

use std::ops::Range;

use tiletime_isa::instr::{Access, AccessKind};
use tiletime_isa::recording::ScalarAccess;
use tiletime_isa::{Address, Caching, Named, Pattern, Space, num};

use crate::checks::{Port, Streaks, lone_access};
use crate::code::threads::{Lanes, Threads};
use crate::code::vectorise::Element;
use crate::lanes::elements::{self, MAX_STRIDE, evenly_spaced};
use crate::scalar::ScalarState;
use crate::world::Memories;

/// One statement's accesses.
struct Statement {
    element: Element,
    /// The lowest address, and the bytes from there to the end of the highest element.
    low: Address,
    span: u64,
    /// The step from each pointer to the next, if they are all the same number of elements apart.
    stride: Option<u64>,
    lowest_pointer: u64,
    /// Its part of each list of [`Accesses`].
    pointers: Range<usize>,
    values: Range<usize>,
    turns: Range<usize>,
}

#[derive(Default)]
pub(super) struct Accesses {
    statements: Vec<Statement>,
    pointers: Vec<u64>,
    /// What is stored.
    values: Vec<u64>,
    turns: Vec<Range<usize>>,
    /// The loads from global memory, as (turn, statement, pointer).
    global: Vec<(u16, usize, u64)>,
    spare: Vec<u64>,
}

/// Appends `items`, and returns where they lie.
fn append<T: Clone>(list: &mut Vec<T>, items: &[T]) -> Range<usize> {
    list.extend_from_slice(items);
    list.len() - items.len()..list.len()
}

impl Statement {
    fn kind(&self) -> AccessKind {
        if self.element.is_store { AccessKind::Write } else { AccessKind::Read }
    }

    fn width(&self) -> u64 {
        self.element.dtype.bytes_for(1)
    }

    fn pattern(&self) -> Option<Access> {
        let pattern = Pattern::run(self.width()).repeat(self.pointers.len() as u64, self.stride?);
        Some(Access { kind: self.kind(), address: self.low, pattern })
    }

    /// How far each access lies from the lowest.
    fn offsets(&self, pointers: &[u64]) -> impl Iterator<Item = usize> {
        pointers[self.pointers.clone()]
            .iter()
            .map(|pointer| (pointer - self.lowest_pointer) as usize)
    }

    fn addresses(&self, pointers: &[u64]) -> impl Iterator<Item = Address> {
        self.offsets(pointers).map(|offset| self.low.offset(offset as i64))
    }

    fn overlaps(&self, other: &Statement) -> bool {
        let (a, b) = (self.low, other.low);
        a.space == b.space && a.at < b.at + other.span as i64 && b.at < a.at + self.span as i64
    }

    /// Whether it is an aligned load from a tensor that nothing writes, so that no check can fault one element alone.
    fn reads_constants(&self, port: &Port<'_, '_>, pointers: &[u64]) -> bool {
        let (flow, region) = (&port.plan.flow, self.low.region);
        let all_bits = self.offsets(pointers).fold(0, |bits, offset| bits | offset as u64);
        !(self.element.is_store
            || flow.polls
            || flow.is_shared(region)
            || flow.controls_with_unknown_data(region)
            || port.plan.notes_touches)
            && self.element.caching != Caching::Poll
            && all_bits.is_multiple_of(self.width())
    }
}

impl Accesses {
    pub fn clear(&mut self) {
        self.statements.clear();
        self.pointers.clear();
        self.values.clear();
        self.turns.clear();
        self.global.clear();
    }

    /// Adds a statement in the `active` turns, and loads its lanes. `None` if they have to run one by one.
    pub fn add(
        &mut self,
        element: Element,
        lanes: &mut Lanes,
        active: &Threads,
        port: &mut Port<'_, '_>,
    ) -> Option<()> {
        let Element { is_store, dtype, pointer, data, .. } = element;
        let pointers = lanes.active(pointer, active, &mut self.spare);
        let (first, last) = (pointers[0], pointers[pointers.len() - 1]);
        let stride = Some(pointers.get(1).map_or(0, |next| next.wrapping_sub(first)))
            .filter(|&stride| stride < MAX_STRIDE && stride.is_multiple_of(dtype.bytes_for(1)))
            .filter(|&stride| evenly_spaced(pointers, stride) == pointers.len());
        let (lowest_pointer, highest) = match stride {
            Some(_) => (first, last),
            None => {
                pointers.iter().fold((first, first), |(low, high), &it| (low.min(it), high.max(it)))
            }
        };
        let low = port
            .address(lowest_pointer)
            .filter(|low| port.plan.scalar_reaches[low.space.index()])?;
        port.address(highest).filter(|high| high.region == low.region)?;
        let span = highest.checked_sub(lowest_pointer)? + dtype.bytes_for(1);
        let pointers = append(&mut self.pointers, pointers);
        let stored = if is_store { lanes.active(data, active, &mut self.spare) } else { &[] };
        let (values, turns) =
            (append(&mut self.values, stored), append(&mut self.turns, active.runs()));
        let it = Statement { element, low, span, stride, lowest_pointer, pointers, values, turns };
        if low.space == Space::Gm {
            it.reads_constants(port, &self.pointers).then_some(())?;
            let loads = active.iter().zip(&self.pointers[it.pointers.clone()]);
            self.global
                .extend(loads.map(|(turn, &pointer)| (turn, self.statements.len(), pointer)));
        }
        let bytes = port.memories.look_ahead(low, span)?;
        if !is_store {
            self.spare.clear();
            match stride {
                Some(stride) => {
                    elements::read(dtype, bytes, stride as usize, active.len(), &mut self.spare)
                }
                None => self
                    .spare
                    .extend(it.offsets(&self.pointers).map(|at| num::load(dtype, &bytes[at..], 0))),
            }
            lanes.scatter(data, active, &mut self.spare);
            // A gather's few elements can span a whole table.
            let is_dense = span <= 64 * active.len() as u64;
            let is_defined = !port.tracks()
                || (is_dense && port.is_defined(low, span))
                || it.addresses(&self.pointers).all(|at| port.is_defined(at, it.width()));
            is_defined.then_some(())?;
        }
        self.statements.push(it);
        Some(())
    }

    /// Whether the statements give the same one after another as turn by turn. They do if all that reaches a store's
    /// element is in the store's own turn, and comes before it.
    pub fn are_independent(&self) -> bool {
        let is_in_place = |earlier: &Statement, store: &Statement| {
            store.element.is_store
                && earlier.element.position < store.element.position
                && (earlier.low.at, earlier.stride) == (store.low.at, store.stride)
                && store.stride.is_some_and(|stride| stride >= earlier.width().max(store.width()))
                && self.turns[earlier.turns.clone()] == self.turns[store.turns.clone()]
        };
        self.statements.iter().enumerate().all(|(at, later)| {
            let clashes = |it: &&Statement| {
                (it.element.is_store || later.element.is_store) && it.overlaps(later)
            };
            self.statements[..at].iter().filter(clashes).all(|it| is_in_place(it, later))
        })
    }

    /// Stores, checks and charges.
    pub fn carry_out(
        &mut self,
        unit: &mut ScalarState,
        port: &mut Port<'_, '_>,
        streaks: &mut Streaks,
    ) {
        for it in &self.statements {
            let (kind, width, site) = (it.kind(), it.width(), it.element.site);
            port.site = site;
            if it.low.space == Space::Gm {
                // The elements differ in nothing that a check of such a tensor looks at.
                port.check(
                    &Access { kind, address: it.low, pattern: Pattern::run(width) },
                    width,
                    site,
                );
                continue;
            }
            port.memories.locate(it.low, it.span);
            unit.charge_on_chip(port.chip(), kind, it.pointers.len() as u64);
            if it.element.is_store {
                self.store(it, port);
            }
            match it.pattern() {
                _ if !port.checks() => {}
                Some(access) => lone_access(port, &access, width, site),
                None => {
                    it.addresses(&self.pointers).for_each(|at| streaks.add(port, kind, at, width))
                }
            }
        }
        // What the cache holds depends on the order.
        self.global.sort_unstable();
        for &(_, statement, pointer) in &self.global {
            let Element { dtype, caching, site, .. } = self.statements[statement].element;
            let access = ScalarAccess {
                kind: AccessKind::Read,
                dtype,
                pointer: pointer as i64,
                caching,
                site,
            };
            unit.charge_access(port.plan, &access, Space::Gm);
        }
    }

    fn store(&self, it: &Statement, port: &mut Port<'_, '_>) {
        let (Element { dtype, site, .. }, values) = (it.element, &self.values[it.values.clone()]);
        let (Some(stride), Some(access)) = (it.stride, it.pattern()) else {
            for (at, &bits) in it.addresses(&self.pointers).zip(values) {
                port.store_plain(dtype, at, bits, site);
            }
            return;
        };
        if port.plan.needs_values(it.low.region) {
            elements::write(dtype, port.memories.write(it.low), stride as usize, values);
        }
        if port.tracks() {
            port.define_all(&access, site);
        }
    }
}
