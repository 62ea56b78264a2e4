//! One block's view of the memories that it can reach.

use std::hash::{DefaultHasher, Hasher};

use tiletime_isa::{Address, Named, PARTITION_PITCH, Pattern, Region, Space, TensorView};

use super::{Contents, Memory, Packing, rectangle};
use crate::lanes::taint::GARBAGE;
use crate::lanes::with_constant_length;

/// The most copies of one kind of memory in a block.
const MAX_COPIES: usize = 4;

/// The bytes of the memories that one block can reach.
///
/// Each slice runs from the address to at least the end of the instruction's footprint there, or in a
/// memory with partitions, of its footprint in that partition.
pub(crate) trait Memories {
    /// The bytes from `at` on.
    fn read(&self, at: Address) -> &[u8];

    /// The bytes from `at` on, to change.
    fn write(&mut self, at: Address) -> &mut [u8];

    /// A destination and a source at once, or `None` if they lie in the same memory.
    fn write_and_read(&mut self, dst: Address, src: Address) -> Option<(&mut [u8], &[u8])>;

    /// Fills `rows`, each of `len` bytes, from `at` and from each further `stride` on.
    fn gather(&self, at: Address, stride: i64, len: usize, rows: &mut [u8]) {
        for (row, bytes) in (0..).zip(rows.chunks_exact_mut(len)) {
            bytes.copy_from_slice(&self.read(at.offset(row * stride))[..len]);
        }
    }

    /// The reverse.
    fn scatter(&mut self, at: Address, stride: i64, len: usize, rows: &[u8]) {
        for (row, bytes) in (0..).zip(rows.chunks_exact(len)) {
            self.write(at.offset(row * stride))[..len].copy_from_slice(bytes);
        }
    }
}

/// Lays a memory with partitions out anew, so that it holds so many `columns` of each.
#[cold]
fn widen(bytes: &mut Vec<u8>, packing: &mut Packing, columns: u64, limit: u64) {
    let wider = Packing::holding(columns);
    (*bytes, *packing) = (packing.widen(wider, 1, bytes, GARBAGE), wider);
    bytes.resize(wider.place(limit) as usize, GARBAGE);
}

/// The components of one memory entity, with what the checks remember of it.
pub(crate) struct MemoryRef<'w, Shadow> {
    pub spec: &'w Memory,
    pub contents: Held<'w>,
    pub shadow: &'w mut Shadow,
}

/// How a block holds a memory's contents.
pub(crate) enum Held<'w> {
    Exclusive(&'w mut Contents),
    /// Other threads are reading them too.
    Reading(&'w Contents),
}

impl<Shadow> MemoryRef<'_, Shadow> {
    pub fn reborrow(&mut self) -> MemoryRef<'_, Shadow> {
        let contents = match &mut self.contents {
            Held::Exclusive(contents) => Held::Exclusive(contents),
            Held::Reading(contents) => Held::Reading(contents),
        };
        MemoryRef { spec: self.spec, contents, shadow: self.shadow }
    }
}

impl Held<'_> {
    #[inline]
    pub fn get(&self) -> &Contents {
        match self {
            Held::Exclusive(contents) => contents,
            Held::Reading(contents) => contents,
        }
    }

    #[inline]
    fn read(&self, offset: usize) -> &[u8] {
        &self.get().bytes()[self.get().place(offset)..]
    }

    #[inline]
    fn write(&mut self, offset: usize) -> &mut [u8] {
        let place = self.get().place(offset);
        match self {
            Held::Exclusive(contents) => &mut contents.bytes_mut()[place..],
            Held::Reading(_) => unreachable!("a block waits for its turn to write global memory"),
        }
    }
}

/// The memories that one block can reach: its slot's, then every global allocation.
pub(crate) struct MemoryView<'w, Shadow> {
    memories: Vec<MemoryRef<'w, Shadow>>,
    on_chip: [[Option<u8>; MAX_COPIES]; Space::ALL.len()],
    first_global: usize,
    views: &'w [TensorView],
}

/// A byte of one of the memories of a [`MemoryView`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Location {
    memory: usize,
    pub offset: u64,
}

impl Location {
    #[inline]
    pub fn further(self, bytes: u64) -> Location {
        Location { offset: self.offset + bytes, ..self }
    }
}

impl<'w, Shadow> MemoryView<'w, Shadow> {
    pub fn new(memories: Vec<MemoryRef<'w, Shadow>>, views: &'w [TensorView]) -> Self {
        let first_global =
            memories.iter().take_while(|memory| memory.spec.space != Space::Gm).count();
        let mut on_chip = [[None; MAX_COPIES]; Space::ALL.len()];
        for (index, MemoryRef { spec, .. }) in memories[..first_global].iter().enumerate() {
            if let Some(copy) = on_chip[spec.space.index()].get_mut(usize::from(spec.sub)) {
                *copy = Some(index as u8);
            }
        }
        MemoryView { memories, on_chip, first_global, views }
    }

    /// Forgets what the slot's last block left behind.
    pub fn clear_on_chip(&mut self, forget: impl Fn(&mut Shadow)) {
        for memory in &mut self.memories[..self.first_global] {
            if let Held::Exclusive(Contents::OnChip { bytes, .. }) = &mut memory.contents {
                bytes.clear();
            }
            forget(memory.shadow);
        }
    }

    /// A digest of what is on chip, and of the tensors that are `wanted`.
    pub fn digest(&self, wanted: impl Fn(Region) -> bool) -> u64 {
        let mut digest = DefaultHasher::new();
        let (on_chip, storages) = self.memories.split_at(self.first_global);
        on_chip.iter().for_each(|memory| digest.write(memory.contents.get().bytes()));
        for (view, index) in self.views.iter().zip(0..=u16::MAX) {
            if wanted(Region::Tensor(index)) {
                let bytes = storages[view.storage].contents.get().bytes();
                digest.write(&bytes[view.offset as usize..][..view.bytes as usize]);
            }
        }
        digest.finish()
    }

    /// The memory of `at`, the offset there of its address 0, and one past its last address.
    #[inline]
    fn window(&self, at: Address) -> Option<(usize, u64, u64)> {
        if let Region::Tensor(index) = at.region {
            let view = self.views.get(usize::from(index))?;
            return Some((self.first_global + view.storage, view.offset, view.bytes));
        }
        let memory = usize::from((*self.on_chip[at.space.index()].get(usize::from(at.sub))?)?);
        Some((memory, 0, self.memories[memory].spec.limit))
    }

    /// One past the last address of the memory or tensor of `at`, if the chip has it.
    pub fn limit(&self, at: Address) -> Option<u64> {
        self.window(at).map(|(_, _, limit)| limit)
    }

    /// Where `span` bytes from `at` lie, if they are all inside their memory or tensor.
    #[inline(always)]
    fn find(&self, at: Address, span: u64) -> Option<Location> {
        let (memory, base, limit) = self.window(at)?;
        u64::try_from(at.at).ok()?.checked_add(span).filter(|&end| end <= limit)?;
        Some(Location { memory, offset: base + at.at as u64 })
    }

    /// The same for bytes that are used, and so count toward the peak.
    #[inline(always)]
    pub fn locate(&mut self, at: Address, span: u64) -> Option<Location> {
        let location @ Location { memory, .. } = self.find(at, span)?;
        let end = at.at as u64 + span;
        if let Held::Exclusive(Contents::OnChip { peak, .. }) = &mut self.memories[memory].contents
        {
            let used = if at.space.is_partitioned() {
                end.saturating_sub(1) % PARTITION_PITCH + 1
            } else {
                end
            };
            *peak = used.max(*peak);
        }
        Some(location)
    }

    /// Where `span` bytes from `at` lie, if they are all inside the allocation of their tensor.
    pub fn locate_in_allocation(&self, at: Address, span: u64) -> Option<Location> {
        let (memory, base, _) = self.window(at).filter(|_| at.space == Space::Gm)?;
        let offset = base.checked_add_signed(at.at)?;
        let is_inside = offset.checked_add(span)? <= self.memories[memory].spec.capacity;
        is_inside.then_some(Location { memory, offset })
    }

    /// Backs a pattern at `location` with host memory.
    #[inline(always)]
    pub fn commit(&mut self, location: Location, pattern: &Pattern) {
        let MemoryRef { spec, contents, .. } = &mut self.memories[location.memory];
        let Held::Exclusive(Contents::OnChip { bytes, packing, .. }) = contents else { return };
        if spec.space.is_partitioned() {
            let [_, columns] = rectangle(location.offset, pattern);
            if bytes.is_empty() || !packing.holds(columns.end) {
                widen(bytes, packing, columns.end, spec.limit);
            }
        } else if let end = (location.offset + pattern.span()) as usize
            && bytes.len() < end
        {
            bytes.resize(end.next_multiple_of(4096), GARBAGE);
        }
    }

    /// The `span` bytes from `at` on, for an access that may yet not happen, and so does not count toward the peak.
    pub fn look_ahead(&mut self, at: Address, span: u64) -> Option<&[u8]> {
        let location @ Location { memory, offset } =
            self.find(at, span).filter(|_| !at.space.is_partitioned())?;
        self.commit(location, &Pattern::run(span));
        self.memories[memory].contents.get().bytes().get(offset as usize..)?.get(..span as usize)
    }

    /// Locates and commits; false if the bytes are not all inside their memory or tensor.
    #[inline(always)]
    pub fn reserve(&mut self, at: Address, span: u64) -> bool {
        let Some(location) = self.locate(at, span) else { return false };
        self.commit(location, &Pattern::run(span));
        true
    }

    /// The `len` bytes at `at` and their memory's shadow, if they lie on the chip, in a memory without partitions,
    /// and have been committed.
    #[inline(always)]
    pub fn held(&mut self, at: Address, len: u64) -> Option<(&mut [u8], &mut Shadow)> {
        let memory = (*self.on_chip[at.space.index()].get(usize::from(at.sub))?)?;
        let MemoryRef { spec, contents, shadow } = &mut self.memories[usize::from(memory)];
        let Held::Exclusive(Contents::OnChip { bytes, peak, packing: Packing::FLAT }) = contents
        else {
            return None;
        };
        let end = u64::try_from(at.at).ok()? + len;
        let bytes = bytes
            .get_mut(at.at as usize..end as usize)
            .filter(|_| end <= spec.limit && !at.space.is_partitioned())?;
        *peak = end.max(*peak);
        Some((bytes, shadow))
    }

    /// False only where a thread's pointer has run so wild that it points into another tensor than any
    /// that its function names, while the block runs in parallel.
    #[inline]
    pub fn can_write(&self, at: Address) -> bool {
        at.space != Space::Gm
            || matches!(self.memories[self.reserved(at).0].contents, Held::Exclusive(_))
    }

    #[inline]
    pub fn spec(&self, location: Location) -> &Memory {
        self.memories[location.memory].spec
    }

    #[inline]
    pub fn shadow(&mut self, location: Location) -> &mut Shadow {
        self.memories[location.memory].shadow
    }

    /// The shadow of the memory of an address that has been located, and its offset there.
    #[inline(always)]
    pub fn shadow_at(&mut self, at: Address) -> (&mut Shadow, u64) {
        let (memory, offset) = self.reserved(at);
        (self.memories[memory].shadow, offset as u64)
    }

    #[inline]
    fn reserved(&self, at: Address) -> (usize, usize) {
        let (memory, base, _) = self.window(at).expect("the address has been reserved");
        (memory, base.wrapping_add_signed(at.at) as usize)
    }
}

impl<Shadow> Memories for MemoryView<'_, Shadow> {
    #[inline(always)]
    fn read(&self, at: Address) -> &[u8] {
        let (memory, offset) = self.reserved(at);
        self.memories[memory].contents.read(offset)
    }

    #[inline(always)]
    fn write(&mut self, at: Address) -> &mut [u8] {
        let (memory, offset) = self.reserved(at);
        self.memories[memory].contents.write(offset)
    }

    fn gather(&self, at: Address, stride: i64, len: usize, rows: &mut [u8]) {
        let (memory, offset) = self.reserved(at);
        let contents = self.memories[memory].contents.get();
        let (from, packing) = (contents.bytes(), contents.packing());
        with_constant_length(
            len,
            #[inline(always)]
            |len| {
                for (row, bytes) in (0..).zip(rows.chunks_exact_mut(len)) {
                    let place = packing.place((offset as u64).wrapping_add_signed(row * stride));
                    bytes.copy_from_slice(&from[place as usize..][..len]);
                }
            },
        );
    }

    fn scatter(&mut self, at: Address, stride: i64, len: usize, rows: &[u8]) {
        let (memory, offset) = self.reserved(at);
        let contents = &mut self.memories[memory].contents;
        let (packing, to) = (contents.get().packing(), contents.write(0));
        with_constant_length(
            len,
            #[inline(always)]
            |len| {
                for (row, bytes) in (0..).zip(rows.chunks_exact(len)) {
                    let place = packing.place((offset as u64).wrapping_add_signed(row * stride));
                    to[place as usize..][..len].copy_from_slice(bytes);
                }
            },
        );
    }

    fn write_and_read(&mut self, dst: Address, src: Address) -> Option<(&mut [u8], &[u8])> {
        let ((to, to_offset), (from, from_offset)) = (self.reserved(dst), self.reserved(src));
        let [to, from] = self.memories.get_disjoint_mut([to, from]).ok()?;
        Some((to.contents.write(to_offset), from.contents.read(from_offset)))
    }
}
