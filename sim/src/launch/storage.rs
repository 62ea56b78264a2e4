//! Allocations in global memory, as the caller holds them between launches.

use std::ops::Range;
use std::sync::Arc;

use bitvec::vec::BitVec;

/// Bytes that the caller owns, such as a NumPy array's.
pub trait Bytes: Send + Sync {
    /// The bytes.
    fn as_bytes(&self) -> &[u8];

    /// The same bytes, to change. Called only if the kernel writes them.
    fn as_bytes_mut(&mut self) -> &mut [u8];

    /// How many there are. Bytes that are made on first use can tell without making them.
    fn size(&self) -> u64 {
        self.as_bytes().len() as u64
    }
}

impl Bytes for Vec<u8> {
    fn as_bytes(&self) -> &[u8] {
        self
    }

    fn as_bytes_mut(&mut self) -> &mut [u8] {
        self
    }
}

/// One allocation in global memory. Tensors that alias are views of the same one.
pub struct Storage {
    /// Its contents.
    pub bytes: Box<dyn Bytes>,
    /// Whether the contents are not what a card would hold. A launch without values sets this on
    /// what it would have written, and no launch lets such data control it.
    pub unknown: bool,
    /// The bytes that nothing has filled, if there are any. A launch leaves here those that it has not
    /// filled either.
    pub undefined: Option<Undefined>,
}

impl Storage {
    /// An allocation with known contents.
    pub fn new(bytes: impl Bytes + 'static) -> Storage {
        Storage { bytes: Box::new(bytes), unknown: false, undefined: None }
    }

    /// Zeros, unless the host refuses so many. Pages that are never touched take no memory.
    pub(crate) fn zeros(bytes: u64) -> Option<Storage> {
        // `vec!` would abort, and filling what is reserved would touch each page.
        Vec::<u8>::new().try_reserve_exact(bytes as usize).ok()?;
        Some(Storage::new(vec![0; bytes as usize]))
    }
}

/// Which bytes of an allocation hold no defined value. Copies are cheap.
#[derive(Clone, Debug)]
pub struct Undefined {
    size: u64,
    /// A bit for each byte, unless all are undefined.
    bits: Option<Arc<BitVec<u64>>>,
}

impl Undefined {
    /// All the bytes of a fresh allocation.
    pub fn all(size: u64) -> Undefined {
        Undefined { size, bits: None }
    }

    /// Those with their bit set; `None` if there are none.
    pub(crate) fn of_bits(bits: BitVec<u64>) -> Option<Undefined> {
        bits.any().then(|| Undefined { size: bits.len() as u64, bits: Some(Arc::new(bits)) })
    }

    /// Those of `size` bytes that have their bit set in `mask`, lowest first; `None` if there are none.
    pub fn of_mask(mask: &[u8], size: u64) -> Option<Undefined> {
        let word =
            |bytes: &[u8]| bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
        let mut bits = BitVec::from_vec(mask.chunks(8).map(word).collect());
        bits.resize(size as usize, false);
        if size > 0 && bits.all() { Some(Undefined::all(size)) } else { Undefined::of_bits(bits) }
    }

    /// The inverse of [`Undefined::of_mask`]. The bits past the last byte mean nothing.
    pub fn mask(&self) -> Vec<u8> {
        match self.bits() {
            Some(bits) => bits.as_raw_slice().iter().flat_map(|word| word.to_le_bytes()).collect(),
            None => vec![u8::MAX; self.size.div_ceil(8) as usize],
        }
    }

    pub(crate) fn bits(&self) -> Option<&BitVec<u64>> {
        self.bits.as_deref()
    }

    fn clamp(&self, range: Range<u64>) -> Range<usize> {
        let end = range.end.min(self.size);
        range.start.min(end) as usize..end as usize
    }

    /// Notes that the host has filled some bytes.
    pub fn define(&mut self, range: Range<u64>) {
        let (range, size) = (self.clamp(range), self.size as usize);
        let bits = self.bits.get_or_insert_with(|| Arc::new(BitVec::repeat(true, size)));
        Arc::make_mut(bits)[range].fill(false);
    }

    /// How many of some bytes are undefined.
    pub fn count(&self, range: Range<u64>) -> u64 {
        let range = self.clamp(range);
        self.bits.as_ref().map_or(range.len(), |bits| bits[range].count_ones()) as u64
    }
}
