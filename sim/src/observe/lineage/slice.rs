//! The backward slice: applies the rules of a launch from last to first.
//!
//! It keeps the set of bytes that are *wanted*, which at first are the element's. An operation that
//! writes any of them is a step of the answer, and its sources are wanted in their place.

use std::collections::{BTreeMap, BTreeSet};

use smallvec::SmallVec;
use tiletime_isa::instr::Access;
use tiletime_isa::{DType, Region, SiteId};

use super::steps::{Moment, Steps};
use super::{Cell, File, Links, Math, Operation, Origin, Rule, Source, scalars};
use crate::launch::{Element, GlobalAccess, StepKind};
use crate::plan::Plan;

/// An operation on more values than this is a reduction.
const MOST_OPERANDS: usize = 3;

pub(super) struct Event {
    pub origin: Origin,
    pub rule: Box<dyn Rule>,
}

/// An access to a tensor, made after so many operations of the blocks that are followed.
struct Noted {
    after: u32,
    block: u32,
    site: SiteId,
    access: Access,
}

/// The operations of the blocks that are followed, in order.
#[derive(Default)]
pub(super) struct Journal {
    pub events: Vec<Event>,
    loads: Vec<Noted>,
    /// What the other blocks have written that some block may read.
    foreign_stores: Vec<Noted>,
}

pub(super) enum Slice {
    Whole(Steps),
    NeedsOtherBlocks,
}

impl Journal {
    pub fn note(
        &mut self,
        plan: &Plan,
        (after, block, site): (u32, u32, SiteId),
        access: &Access,
        is_followed: bool,
    ) {
        let Region::Tensor(tensor) = access.address.region else { return };
        let mut aliases = plan.tensors_in(plan.regions.views[usize::from(tensor)].storage);
        let list = match (is_followed, access.kind.writes()) {
            (true, false) => &mut self.loads,
            (false, true) if aliases.any(|it| plan.flow.is_read(it)) => &mut self.foreign_stores,
            _ => return,
        };
        list.push(Noted { after, block, site, access: access.clone() });
    }

    pub fn slice(
        &mut self,
        plan: &Plan,
        Element { tensor, bit, dtype }: Element,
        followed: Option<&BTreeSet<u32>>,
    ) -> Slice {
        let mut slicer = Slicer {
            plan,
            followed,
            origin: Origin { block: 0, pipe: 0, site: SiteId::NONE, issue: None },
            number: 0,
            wanted: BTreeMap::new(),
            written: Vec::new(),
            sources: Vec::new(),
            role: None,
            lanes: Vec::new(),
            steps: Steps::default(),
            is_cut_short: false,
        };
        slicer.want(Cell::new(File::Tensor(tensor), bit, dtype), Role::DIRECT);
        slicer.settle();
        while let Some(Event { origin, rule }) = self.events.pop() {
            let number = self.events.len() as u32 + 1;
            while let Some(store) = self.foreign_stores.pop_if(|store| store.after >= number) {
                slicer.meet_foreign(&store.access);
            }
            (slicer.origin, slicer.number) = (origin, number);
            rule(&mut slicer);
            slicer.settle();
        }
        self.foreign_stores.iter().for_each(|store| slicer.meet_foreign(&store.access));
        if slicer.is_cut_short {
            return Slice::NeedsOtherBlocks;
        }
        slicer.steps.find_masked_loads(|number, block, site| self.load(plan, number, block, site));
        slicer.steps.prepare_reads();
        Slice::Whole(slicer.steps)
    }

    /// The load of a block's line that is nearest in time to an operation, and not earlier if it can be.
    fn load(&self, plan: &Plan, number: u32, block: u32, site: SiteId) -> Option<GlobalAccess> {
        let (earlier, later) =
            self.loads.split_at(self.loads.partition_point(|it| it.after + 1 < number));
        let mut loads = later.iter().chain(earlier.iter().rev());
        let Access { address, pattern, .. } =
            &loads.find(|load| (load.block, load.site) == (block, site))?.access;
        let Region::Tensor(tensor) = address.region else { return None };
        let bytes = address.at..=address.at + pattern.span() as i64 - 1;
        Some(GlobalAccess { site: plan.program.site(site).cloned(), block, tensor, bytes })
    }
}

/// One byte, anywhere in the launch.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    /// The block and the pipe, as far as they have files of their own.
    owner: (u32, u8),
    /// Tensors are numbered by their allocations.
    file: File,
    byte: i64,
}

/// The ways in which something bears on the element.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Role {
    /// Through a chain of operations on few values each.
    direct: bool,
    /// Through a reduction or a matrix product.
    reduced: bool,
}

impl Role {
    const DIRECT: Role = Role { direct: true, reduced: false };
    /// Only through an address, a mask or a branch.
    const CONTROL: Role = Role { direct: false, reduced: false };

    fn with(self, other: Role) -> Role {
        Role { direct: self.direct | other.direct, reduced: self.reduced | other.reduced }
    }

    /// For each part of the answer in which a value shows, whether that is the reduced one.
    fn parts(self) -> impl Iterator<Item = bool> {
        [self.direct.then_some(false), self.reduced.then_some(true)].into_iter().flatten()
    }
}

/// Why some bits of a byte are wanted.
#[derive(Clone, Copy)]
struct Want {
    bits: u8,
    role: Role,
    /// The type that its reader gave it, since moves know none.
    dtype: DType,
    /// The bytes of that element before this one.
    rank: u8,
}

struct Slicer<'a> {
    plan: &'a Plan,
    followed: Option<&'a BTreeSet<u32>>,
    /// The operation in hand.
    origin: Origin,
    number: u32,
    wanted: BTreeMap<Key, Want>,
    /// What the operation in hand has explained, and what it wants in its place.
    written: Vec<(Key, u8)>,
    sources: Vec<(Key, Want)>,
    /// The role of what it has explained.
    role: Option<Role>,
    lanes: Vec<bool>,
    steps: Steps,
    is_cut_short: bool,
}

/// The bits of one of its bytes that a cell takes.
fn bits_of(cell: Cell) -> u8 {
    if cell.width >= 8 { u8::MAX } else { ((1 << cell.width) - 1) << cell.bit.rem_euclid(8) }
}

impl Slicer<'_> {
    /// The first byte of a cell.
    fn key(&self, Cell { file, bit, .. }: Cell) -> Key {
        let (Origin { block, pipe, .. }, byte) = (self.origin, bit.div_euclid(8));
        match file {
            File::Tensor(tensor) => {
                let view = self.plan.regions.views[usize::from(tensor)];
                let file = File::Tensor(view.storage as u16);
                Key { owner: (0, 0), file, byte: byte + view.offset as i64 }
            }
            File::Passed(_) => Key { owner: (0, 0), file, byte },
            File::OnChip(..) => Key { owner: (block, 0), file, byte },
            _ => Key { owner: (block, pipe as u8), file, byte },
        }
    }

    fn wanted_from(&self, first: Key, bytes: u64) -> impl Iterator<Item = (&Key, &Want)> {
        self.wanted.range(first..Key { byte: first.byte.saturating_add_unsigned(bytes), ..first })
    }

    fn want(&mut self, cell: Cell, role: Role) {
        for rank in 0..cell.width.div_ceil(8) {
            let want = Want { bits: bits_of(cell), role, dtype: cell.dtype, rank };
            self.want_byte(cell.skip_bits(8 * usize::from(rank)), want);
        }
    }

    fn want_byte(&mut self, byte: Cell, want: Want) {
        if let File::Tensor(tensor) = byte.file {
            // The first call asks for the element itself.
            if self.number > 0 {
                let before = Moment::before(self.number);
                for element in self.elements(tensor, byte, want) {
                    let control = (want.role == Role::CONTROL)
                        .then_some((StepKind::ControlLoad(tensor), false));
                    let loads =
                        want.role.parts().map(|is_reduced| (StepKind::Load(tensor), is_reduced));
                    for kind in loads.chain(control) {
                        self.steps.add(self.origin, "load", kind, before, element);
                    }
                }
            }
            if !self.plan.is_written(self.plan.regions.views[usize::from(tensor)].storage) {
                return;
            }
        }
        self.sources.push((self.key(byte), want));
    }

    /// The elements of a tensor that hold the wanted bits of a byte.
    fn elements(&self, tensor: u16, byte: Cell, want: Want) -> impl Iterator<Item = Cell> + use<> {
        let declared = &self.plan.regions.tensors[usize::from(tensor)];
        let first = byte.bit - byte.bit.rem_euclid(8);
        // A pointer to bytes with no shape is a pointer to anything.
        let (dtype, bit) = match (declared.dtype, declared.shape.is_empty()) {
            (DType::U8, true) => (want.dtype, first - 8 * i64::from(want.rank)),
            (dtype, _) => (dtype, first - first.rem_euclid(dtype.bits().max(8).into())),
        };
        let cells = (0..8_usize.div_ceil(dtype.bits() as usize))
            .map(move |at| Cell::new(byte.file, bit, dtype).nth(at));
        cells.filter(move |&cell| bits_of(cell) & want.bits != 0)
    }

    /// Ends the operation in hand.
    fn settle(&mut self) {
        if let Some((role, issue)) = self.role.take().zip(self.origin.issue) {
            self.want(scalars::carried_numbers(issue), role);
            self.want(scalars::other_operands(issue), Role::CONTROL);
        }
        for (key, bits) in self.written.drain(..) {
            if self.wanted.get_mut(&key).is_some_and(|want| {
                want.bits &= !bits;
                want.bits == 0
            }) {
                self.wanted.remove(&key);
            }
        }
        for (key, new) in self.sources.drain(..) {
            let old = self.wanted.entry(key).or_insert(new);
            let typed = if old.role == Role::CONTROL { new } else { *old };
            *old = Want { bits: old.bits | new.bits, role: old.role.with(new.role), ..typed };
        }
        self.lanes.clear();
    }

    fn meet_foreign(&mut self, Access { address, pattern, .. }: &Access) {
        let mut meets = false;
        if self.heeds(Math::Copy, Cell::at(*address, DType::U8), pattern.span()) {
            pattern.for_each_run(|at| {
                let first = Cell::at(address.offset(at as i64), DType::U8);
                meets |= self.heeds(Math::Copy, first, pattern.run_bytes());
            });
        }
        self.is_cut_short |= meets;
    }

    /// Adds a wanted byte of `result`, `offset` from its first, to the steps.
    fn show(
        &mut self,
        operation: Operation,
        kind: (StepKind, bool),
        result: Cell,
        (offset, want): Hit,
    ) {
        let (byte, after) = (result.skip_bits(8 * offset), Moment::after(self.number));
        let shown = match result.file {
            File::Tensor(tensor) => {
                for element in self.elements(tensor, byte, want) {
                    self.steps.add(
                        self.origin,
                        "store",
                        (StepKind::Store(tensor), kind.1),
                        after,
                        element,
                    );
                }
                return;
            }
            File::Branches | File::Passed(_) => return,
            File::Scalars if operation.math.moves() => Cell { dtype: want.dtype, ..byte },
            _ if !operation.math.moves() || result.width < 8 => result,
            _ if want.rank > 0 || want.bits != u8::MAX => return,
            _ => byte.typed(want.dtype),
        };
        self.steps.add(self.origin, operation.name, kind, after, shown).note_lanes(&self.lanes);
    }
}

/// A wanted byte of a result, with its offset there.
type Hit = (usize, Want);

impl Links for Slicer<'_> {
    fn heeds(&self, _: Math, first: Cell, bytes: u64) -> bool {
        self.wanted_from(self.key(first), bytes).next().is_some()
    }

    fn link(
        &mut self,
        operation: Operation,
        results: &mut dyn Iterator<Item = Cell>,
        sources: &mut dyn Iterator<Item = Source>,
    ) {
        let mut hits = SmallVec::<[(Cell, Hit); 8]>::new();
        for result in results {
            let (first, bits) = (self.key(result), bits_of(result));
            let wanted = self.wanted_from(first, result.width.div_ceil(8).into());
            hits.extend(wanted.filter(|(_, want)| want.bits & bits != 0).map(|(key, &want)| {
                (
                    result,
                    ((key.byte - first.byte) as usize, Want { bits: want.bits & bits, ..want }),
                )
            }));
        }
        let Some(role) = hits.iter().map(|(_, (_, want))| want.role).reduce(Role::with) else {
            return;
        };
        self.role = Some(self.role.unwrap_or_default().with(role));
        let sources: SmallVec<[Source; 4]> = sources.collect();
        let mut values = sources.iter().enumerate().filter_map(|(at, source)| match source {
            Source::Value(cell) => Some((at, cell.file)),
            _ => None,
        });
        let (copied, further) = (values.next(), values.count());
        let kind = match (operation.math, copied, hits[0].0.file) {
            (Math::MaskedOff, ..) => StepKind::MaskedOff,
            (Math::Copy, None, _) | (Math::Copy, Some((_, File::Scalars)), File::Vectors) => {
                StepKind::Fill
            }
            (Math::Copy, ..) => StepKind::Move,
            _ => StepKind::Compute,
        };
        let copied = copied.map(|(at, _)| at);
        let reduces = further >= MOST_OPERANDS
            || matches!(operation.math, Math::Product | Math::TreeSum | Math::SerialSum);
        let passed =
            if reduces { Role { direct: false, reduced: role != Role::CONTROL } } else { role };
        for &(result, hit @ (offset, want)) in &hits {
            self.written.push((self.key(result.skip_bits(8 * offset)), want.bits));
            want.role
                .parts()
                .for_each(|is_reduced| self.show(operation, (kind, is_reduced), result, hit));
        }
        let (result, is_slot) =
            (hits[0].0, |it: Cell| it.width != it.dtype.bits() as u8 || it.file == File::Scalars);
        for (position, source) in sources.into_iter().enumerate() {
            match source {
                // A copy passes on just the bits that are wanted, with their type.
                Source::Value(from)
                    if operation.math.moves()
                        && Some(position) == copied
                        && from.width >= 8
                        && (from.width, is_slot(from)) == (result.width, is_slot(result)) =>
                {
                    for &(_, (offset, want)) in &hits {
                        self.want_byte(from.skip_bits(8 * offset), want);
                    }
                }
                Source::Value(from) => self.want(from, passed),
                Source::Control(from) => self.want(from, Role::CONTROL),
                Source::Number(number) if kind == StepKind::Compute => {
                    role.parts().for_each(|is_reduced| {
                        let step =
                            (self.origin.site, operation.name, (kind, is_reduced), result.dtype);
                        self.steps.note_number(step, self.number, number)
                    })
                }
                Source::Number(_) => {}
            }
        }
    }

    fn enable(&mut self, lanes: &mut dyn Iterator<Item = bool>) {
        self.lanes.clear();
        self.lanes.extend(lanes);
    }

    fn forget(&mut self, file: File) {
        let wanted = self.wanted_from(self.key(Cell::slot(file, 0, DType::U8)), u64::MAX);
        let keys: Vec<_> = wanted.map(|(&key, _)| (key, u8::MAX)).collect();
        self.written.extend(keys);
    }

    fn comes_from(&mut self, block: u32) {
        let is_missing = self.followed.is_some_and(|blocks| !blocks.contains(&block));
        self.is_cut_short |= is_missing && self.role.is_some();
    }
}
