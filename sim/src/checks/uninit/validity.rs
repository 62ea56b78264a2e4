//! Which bytes of one memory are defined, and for which buffer.
//!
//! There is a bit for each byte. Each 32-byte block also has the buffer that last wrote it and, if it
//! holds undefined data that came from elsewhere, the taint of that data.

use std::collections::VecDeque;
use std::ops::Range;

use tiletime_isa::instr::BLOCK_BYTES;
use tiletime_isa::{Dim, PARTITION_PITCH, Pattern, Region, SiteId};

use super::origins::Why;
use super::settled::Settled;
use crate::checks::Bits;
use crate::lanes::taint::vector::any;
use crate::lanes::taint::{FULL, Taint};
use crate::launch::Undefined;
use crate::world::Packing;

/// The buffer through which bytes are reached, if one is. Anyone may read what no buffer wrote.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Owner(u16);

impl Owner {
    pub const ANYONE: Owner = Owner(0);

    #[inline(always)]
    pub fn of(region: Region) -> Owner {
        match region {
            Region::Buffer(index) => Owner(index.wrapping_add(1)),
            _ => Owner::ANYONE,
        }
    }

    fn region(self) -> Region {
        Region::Buffer(self.0.wrapping_sub(1))
    }
}

/// A write that took bytes from another buffer, which has not written them since.
struct Eviction {
    by: Owner,
    site: SiteId,
    blocks: Range<usize>,
}

/// A block of which `writer` was the last to write some bytes, since it was `victim`'s.
struct Shared {
    block: usize,
    victim: Owner,
    writer: Owner,
    written: u32,
}

/// How many such blocks are followed at once. A loop fills one for each of its stores.
const MOST_SHARED: usize = 16;

/// A buffer of panels that each end in a block of padding, which keeps their rows in different banks.
#[derive(PartialEq)]
struct Panels {
    buffer: Owner,
    first_block: usize,
    pitch: usize,
}

/// Why some bytes are undefined to a reader.
#[derive(Clone, Copy)]
pub(crate) enum Lack {
    /// Undefined data was written there.
    Tainted(Taint),
    /// Undefined data enters with this read.
    Fresh(Why),
}

/// Its public methods take addresses, and its arrays go by their places under `packing`.
pub(crate) struct Validity {
    packing: Packing,
    /// What holds for the bytes that `undefined` has not grown to.
    starts_undefined: bool,
    undefined: Bits,
    taints: Vec<Taint>,
    owners: Vec<Owner>,
    /// By the number of their victim.
    evictions: Vec<Vec<Eviction>>,
    shared: VecDeque<Shared>,
    padded: Vec<Panels>,
    settled: Settled,
}

#[inline(always)]
fn blocks(range: &Range<u64>) -> Range<usize> {
    (range.start / BLOCK_BYTES) as usize..range.end.div_ceil(BLOCK_BYTES) as usize
}

/// The block of a range that has bytes in just one, as an element has.
#[inline(always)]
fn only_block(range: &Range<u64>) -> Option<usize> {
    Some(blocks(range)).filter(|blocks| blocks.len() == 1).map(|blocks| blocks.start)
}

/// Whether one look at all that a pattern spans costs less than one at each of its runs.
#[inline]
fn is_dense(pattern: &Pattern) -> bool {
    pattern.dims().is_empty() || pattern.span() <= pattern.bytes() + 512 * pattern.runs()
}

/// The part of `range` in one of its blocks.
#[inline]
fn part(range: &Range<u64>, block: usize) -> Range<u64> {
    let first = block as u64 * BLOCK_BYTES;
    range.start.max(first)..range.end.min(first + BLOCK_BYTES)
}

/// The bits of a part of a block.
#[inline]
fn bits_of(part: &Range<u64>) -> u32 {
    (((1_u64 << (part.end - part.start)) - 1) << (part.start % BLOCK_BYTES)) as u32
}

/// A bit for each of up to 32 bytes that is tainted.
#[inline]
pub(crate) fn tainted_bits(taints: &[Taint]) -> u32 {
    match taints.first_chunk::<32>() {
        Some(whole) if *whole == [0; 32] => 0,
        Some(whole) if *whole == [whole[0]; 32] => u32::MAX,
        _ => taints.iter().take(32).rev().fold(0, |bits, &taint| bits << 1 | u32::from(taint != 0)),
    }
}

impl Validity {
    pub fn new(starts_undefined: bool) -> Validity {
        let (undefined, taints, owners, evictions, shared, padded, settled) = Default::default();
        let packing = Packing::FLAT;
        Validity {
            packing,
            starts_undefined,
            undefined,
            taints,
            owners,
            evictions,
            shared,
            padded,
            settled,
        }
    }

    /// That of an on-chip memory, which may have partitions.
    pub fn on_chip() -> Validity {
        Validity { packing: Packing::NARROWEST, ..Validity::new(true) }
    }

    /// That of an allocation which earlier launches or the host have not wholly filled.
    pub fn of(undefined: &Undefined) -> Validity {
        let mut validity = Validity::new(true);
        if let Some(bits) = undefined.bits() {
            validity.undefined = Bits::from(bits.clone());
            validity.grow((bits.len() as u64).next_multiple_of(4096));
        }
        validity
    }

    /// Which of an allocation's `size` bytes are undefined now, but for taints that do not last.
    pub fn undefined(&self, size: u64, lasts: impl Fn(Taint) -> bool) -> Option<Undefined> {
        let mut bits = self.undefined.to_bitvec();
        for (block, &taint) in self.taints.iter().enumerate() {
            if taint != 0 && !lasts(taint) {
                bits[block * BLOCK_BYTES as usize..][..BLOCK_BYTES as usize].fill(false);
            }
        }
        bits.resize(size as usize, self.starts_undefined);
        Undefined::of_bits(bits)
    }

    pub fn clear(&mut self) {
        self.undefined.clear();
        self.taints.clear();
        self.owners.clear();
        self.evictions.iter_mut().for_each(Vec::clear);
        self.settled.clear();
        self.shared.clear();
        self.padded.clear();
    }

    /// Notes that the buffer at `start` has a block of padding in every `pitch`.
    pub(super) fn note_panels(&mut self, buffer: Owner, start: u64, pitch: usize) {
        let first_block = (self.packing.place(start) / BLOCK_BYTES) as usize;
        let panels = Panels { buffer, first_block, pitch };
        if !self.padded.contains(&panels) {
            self.padded.push(panels);
        }
    }

    fn is_padding(&self, block: usize, reader: Owner) -> bool {
        self.padded
            .iter()
            .filter(|panels| panels.buffer == reader)
            .any(|panels| block.wrapping_sub(panels.first_block) % panels.pitch == panels.pitch - 1)
    }

    /// The places of some bytes, if their columns are held.
    #[inline(always)]
    fn places(&self, range: &Range<u64>) -> Option<Range<u64>> {
        let (first, len) = (self.packing.place(range.start), range.end - range.start);
        self.packing.holds(range.start % PARTITION_PITCH + len).then_some(first..first + len)
    }

    /// Grows to hold some bytes, and returns their places.
    #[inline(always)]
    fn cover(&mut self, range: &Range<u64>) -> Range<u64> {
        let places = self.places(range).unwrap_or_else(|| self.widen(range));
        if places.end > self.undefined.len() {
            self.grow(places.end.next_multiple_of(4096));
        }
        places
    }

    #[cold]
    fn widen(&mut self, range: &Range<u64>) -> Range<u64> {
        let len = range.end - range.start;
        let (old, new) = (self.packing, Packing::holding(range.start % PARTITION_PITCH + len));
        self.undefined = Bits::from_words(old.widen(new, 64, self.undefined.words(), u64::MAX));
        self.taints = old.widen(new, BLOCK_BYTES, &self.taints, 0);
        self.owners = old.widen(new, BLOCK_BYTES, &self.owners, Owner::ANYONE);
        for Eviction { blocks, .. } in self.evictions.iter_mut().flatten() {
            let moved = |block| old.moved(new, BLOCK_BYTES, block);
            *blocks = moved(blocks.start)..moved(blocks.end - 1) + 1;
        }
        self.shared.iter_mut().for_each(|it| it.block = old.moved(new, BLOCK_BYTES, it.block));
        self.packing = new;
        new.place(range.start)..new.place(range.start) + len
    }

    #[cold]
    fn grow(&mut self, len: u64) {
        self.undefined.grow(len, self.starts_undefined);
        self.taints.resize((len / BLOCK_BYTES) as usize, 0);
        self.owners.resize((len / BLOCK_BYTES) as usize, Owner::ANYONE);
    }

    #[inline(always)]
    pub(in crate::checks) fn is_defined(&self, range: Range<u64>, reader: Owner) -> bool {
        let Some(range) = self.places(&range) else { return false };
        if range.end > self.undefined.len() {
            return !self.starts_undefined
                && !self.undefined.any(range.start..self.undefined.len());
        }
        let may_read = |all, &owner| all & ((owner == reader) | (owner == Owner::ANYONE));
        if let Some(block) = only_block(&range) {
            return (reader == Owner::ANYONE || may_read(true, &self.owners[block]))
                && self.undefined.block(block) & bits_of(&range) == 0;
        }
        (reader == Owner::ANYONE || self.owners[blocks(&range)].iter().fold(true, may_read))
            && !self.undefined.any(range)
    }

    /// Whether it has never held anything but defined data, as most tensors.
    #[inline(always)]
    fn is_pristine(&self) -> bool {
        !self.starts_undefined && self.undefined.len() == 0
    }

    #[inline]
    pub(super) fn is_all_defined(&self, start: u64, pattern: &Pattern, reader: Owner) -> bool {
        if self.is_pristine()
            || self.settled.has(start, pattern, reader)
            || (is_dense(pattern) && self.is_defined(start..start + pattern.span(), reader))
        {
            return true;
        }
        let (mut defined, len) = (!pattern.dims().is_empty(), pattern.run_bytes());
        pattern.for_each_run(|at| {
            defined = defined && self.is_defined(start + at..start + at + len, reader)
        });
        defined
    }

    #[inline]
    pub(super) fn define_all(
        &mut self,
        start: u64,
        pattern: &Pattern,
        writer: Owner,
        site: SiteId,
    ) {
        let (span, len) = (start..start + pattern.span(), pattern.run_bytes());
        let is_whole = || {
            let is_own = |places| self.belongs(blocks(&places), writer);
            self.is_defined(span.clone(), Owner::ANYONE)
                && (!self.starts_undefined || self.places(&span).is_some_and(is_own))
        };
        if self.is_pristine()
            || self.settled.has(start, pattern, writer)
            || (!pattern.dims().is_empty() && is_dense(pattern) && is_whole())
        {
            return;
        }
        let settled = Settled::is_tile(pattern).then(|| std::mem::take(&mut self.settled));
        match *pattern.dims() {
            [Dim { count, stride: PARTITION_PITCH }] if self.starts_undefined => {
                self.define_rows(start..start + len, count, writer, site)
            }
            _ => pattern.for_each_run(|at| self.define(start + at..start + at + len, writer, site)),
        }
        settled.into_iter().for_each(|it| self.settled = it.with(start, pattern, writer));
    }

    /// Defines the same bytes in `count` partitions. Most were last written through the same buffer.
    fn define_rows(&mut self, first: Range<u64>, count: u64, writer: Owner, site: SiteId) {
        let height = (count - 1) * PARTITION_PITCH;
        self.cover(&(first.start + height..first.end + height));
        let (first, pitch) = (self.cover(&first), self.packing.place(PARTITION_PITCH));
        for row in (0..count).map(|row| first.start + row * pitch..first.end + row * pitch) {
            if !self.belongs(blocks(&row), writer) {
                self.take_over(&row, writer, site);
            }
            self.undefined.fill(row, false);
        }
    }

    #[inline(always)]
    fn belongs(&self, blocks: Range<usize>, writer: Owner) -> bool {
        match &self.owners[blocks] {
            [only] => *only == writer,
            owners => owners.iter().fold(true, |all, &owner| all & (owner == writer)),
        }
    }

    #[inline(always)]
    pub(in crate::checks) fn define(&mut self, range: Range<u64>, writer: Owner, site: SiteId) {
        let range = if self.starts_undefined { self.claim(&range, writer, site) } else { range };
        if let Some(block) = only_block(&range).filter(|_| self.starts_undefined) {
            return self.undefined.set_block(block, self.undefined.block(block) & !bits_of(&range));
        }
        self.undefined.fill(range.start..range.end.min(self.undefined.len()), false);
    }

    /// Writes a taint for each byte from `start` on, under the number that `renumber` gives it. If it
    /// `merges`, undefined bytes stay so.
    pub(super) fn write(
        &mut self,
        start: u64,
        taints: &[Taint],
        merges: bool,
        (writer, site): (Owner, SiteId),
        mut renumber: impl FnMut(Taint) -> Taint,
    ) {
        self.settled.clear();
        let range = self.claim(&(start..start + taints.len() as u64), writer, site);
        let start = range.start;
        for block in blocks(&range) {
            let part = part(&range, block);
            let taints = &taints[(part.start - start) as usize..(part.end - start) as usize];
            let tainted = tainted_bits(taints) << (part.start % BLOCK_BYTES);
            let kept =
                self.undefined.block(block) & if merges { u32::MAX } else { !bits_of(&part) };
            self.undefined.set_block(block, kept | tainted);
            if tainted != 0 {
                // The block has one taint, which must not become faint while a full one stays.
                let (old, new) = (self.taints[block], renumber(any(taints)));
                let stays = kept != 0 && old & FULL > new & FULL;
                self.taints[block] = if stays { old } else { new };
            }
        }
    }

    /// Gives `taint` to those of these bytes that are defined.
    pub(super) fn spoil(&mut self, range: Range<u64>, taint: Taint) {
        self.settled.clear();
        let range = self.cover(&range);
        for block in blocks(&range).filter(|&block| self.undefined.block(block) == 0) {
            self.taints[block] = taint;
        }
        self.undefined.fill(range, true);
    }

    /// Gives some bytes to `writer`, and returns their places.
    #[inline(always)]
    fn claim(&mut self, range: &Range<u64>, writer: Owner, site: SiteId) -> Range<u64> {
        let places = self.cover(range);
        if !self.belongs(blocks(&places), writer) {
            self.take_over(&places, writer, site);
        }
        places
    }

    #[inline(never)]
    fn take_over(&mut self, range: &Range<u64>, writer: Owner, site: SiteId) {
        self.settled.clear();
        let all = blocks(range);
        let whole = range.start.div_ceil(BLOCK_BYTES) as usize..(range.end / BLOCK_BYTES) as usize;
        let mut changes = !whole.is_empty();
        if changes {
            self.shared.retain(|it| !whole.contains(&it.block));
        }
        let edges = [all.start, all.end - 1].into_iter().take(all.len());
        for block in edges.filter(|block| !whole.contains(block)) {
            if self.owners[block] != writer {
                let owner = self.share(block, bits_of(&part(range, block)), writer, site);
                changes |= std::mem::replace(&mut self.owners[block], owner) != owner;
            }
        }
        // A scalar loop comes here for each element.
        if !changes {
            return;
        }
        let meets = |blocks: &Range<usize>| blocks.start < all.end && all.start < blocks.end;
        if let Some(lost) = self.evictions.get_mut(usize::from(writer.0)) {
            lost.retain(|lost| !meets(&lost.blocks));
        }
        let mut at = whole.start;
        while at < whole.end {
            let victim = self.owners[at];
            let held =
                || self.owners[at..whole.end].iter().take_while(|&&next| next == victim).count();
            let blocks =
                at..if self.belongs(at..whole.end, victim) { whole.end } else { at + held() };
            at = blocks.end;
            self.owners[blocks.clone()].fill(writer);
            self.note_eviction(victim, Eviction { by: writer, site, blocks });
        }
    }

    /// The owner of a block once `writer` has written some `bits` of it. The rest may be another buffer's, or
    /// be read yet by an operation in place, so it is nobody's until `writer` has written all.
    fn share(&mut self, block: usize, bits: u32, writer: Owner, site: SiteId) -> Owner {
        if self.undefined.block(block) == u32::MAX && self.taints[block] == 0 {
            return writer;
        }
        let (mut victim, mut written, mut is_known) = (self.owners[block], bits, false);
        for it in self.shared.iter_mut().filter(|it| it.block == block) {
            victim = it.victim;
            if it.writer == writer {
                it.written |= bits;
                (written, is_known) = (it.written, true);
            } else {
                it.written &= !bits;
            }
        }
        if written == u32::MAX {
            self.shared.retain(|it| it.block != block);
            self.note_eviction(victim, Eviction { by: writer, site, blocks: block..block + 1 });
            return writer;
        }
        if !is_known {
            self.shared.drain(..(self.shared.len() + 1).saturating_sub(MOST_SHARED));
            self.shared.push_back(Shared { block, victim, writer, written });
        }
        Owner::ANYONE
    }

    fn note_eviction(&mut self, victim: Owner, new: Eviction) {
        if victim == new.by || [victim, new.by].contains(&Owner::ANYONE) {
            return;
        }
        self.evictions.resize_with(self.evictions.len().max(usize::from(victim.0) + 1), Vec::new);
        let lost = &mut self.evictions[usize::from(victim.0)];
        match lost.iter_mut().find(|old| old.by == new.by) {
            Some(old) => {
                old.blocks =
                    old.blocks.start.min(new.blocks.start)..old.blocks.end.max(new.blocks.end)
            }
            None => lost.push(new),
        }
    }

    /// For each block with bytes that are undefined to `reader`: its first byte in `range`, a bit
    /// for each such byte from there on, and why.
    pub fn survey(
        &mut self,
        range: Range<u64>,
        reader: Owner,
    ) -> impl Iterator<Item = (u64, u32, Lack)> {
        let (first, range) = (range.start, self.cover(&range));
        let this = &*self;
        blocks(&range).filter_map(move |block| {
            let (owner, part) = (this.owners[block], part(&range, block));
            let is_foreign = owner != reader && ![owner, reader].contains(&Owner::ANYONE);
            let (bits, lack) = match this.taints[block] {
                _ if is_foreign => (u32::MAX, Lack::Fresh(this.why_foreign(block, reader))),
                0 => (this.undefined.block(block), Lack::Fresh(Why::Unwritten)),
                taint => (this.undefined.block(block), Lack::Tainted(taint)),
            };
            let lack = match lack {
                Lack::Fresh(Why::Unwritten | Why::Inherited { .. })
                    if this.is_padding(block, reader) =>
                {
                    Lack::Fresh(Why::Padding)
                }
                _ => lack,
            };
            let bits = (bits & bits_of(&part)) >> (part.start % BLOCK_BYTES);
            (bits != 0).then_some((first + part.start - range.start, bits, lack))
        })
    }

    fn why_foreign(&self, block: usize, reader: Owner) -> Why {
        let mut lost = self.evictions.get(usize::from(reader.0)).into_iter().flatten();
        match lost.find(|lost| lost.blocks.contains(&block)) {
            Some(lost) => Why::Overwritten { by: lost.by.region(), site: lost.site },
            None => Why::Inherited { from: self.owners[block].region() },
        }
    }
}
