//! The bytes of each partition of one memory, as a row of chunks that tensors take turns in.

use crate::nki::recording::TensorId;

/// Bytes that are set aside for the tensors of one kind.
#[derive(Clone, Copy, Debug)]
pub(super) struct Chunk {
    pub start: u64,
    pub end: u64,
    pub kind: u32,
    pub occupant: Option<TensorId>,
    /// When its last occupant left.
    pub idle_since: usize,
}

/// The spill weight of some bytes: 0 if they are free, and [`NEVER`] if they cannot be had.
pub(super) type Weight = u64;
pub(super) const NEVER: Weight = Weight::MAX;

#[derive(Debug)]
pub(super) struct Arena {
    capacity: u64,
    alignment: u64,
    /// In the order of their addresses.
    chunks: Vec<Chunk>,
}

impl Arena {
    pub fn new(capacity: u64, alignment: u64) -> Arena {
        Arena { capacity, alignment, chunks: Vec::new() }
    }

    pub fn chunks(&self) -> &[Chunk] {
        &self.chunks
    }

    pub fn chunk(&mut self, start: u64) -> Option<&mut Chunk> {
        let at = self.chunks.binary_search_by_key(&start, |chunk| chunk.start).ok()?;
        Some(&mut self.chunks[at])
    }

    /// The lowest of the runs of `bytes` whose heaviest chunk is lightest, if that is below `limit`.
    /// It keeps clear of `reserved`, which is sorted.
    pub fn lightest(
        &self,
        bytes: u64,
        mut limit: Weight,
        reserved: &[(u64, u64)],
        weight: impl Fn(&Chunk) -> Weight,
    ) -> Option<u64> {
        let (mut best, mut start, mut first, mut reserved) = (None, 0u64, 0, reserved);
        while start.saturating_add(bytes) <= self.capacity && limit > 0 {
            if let Some((&(from, to), rest)) =
                reserved.split_first().filter(|((from, _), _)| *from < start + bytes)
            {
                (start, reserved) = (
                    if from < to { start.max(to.next_multiple_of(self.alignment)) } else { start },
                    rest,
                );
                continue;
            }
            first += self.chunks[first..].iter().take_while(|chunk| chunk.end <= start).count();
            // No run that holds the heaviest chunk can be lighter, so the search goes on behind it.
            let mut heaviest = (0, start + bytes);
            for chunk in self.chunks[first..].iter().take_while(|chunk| chunk.start < start + bytes)
            {
                heaviest = heaviest.max((weight(chunk), chunk.end));
                if heaviest.0 >= limit {
                    break;
                }
            }
            if heaviest.0 < limit {
                (best, limit) = (Some(start), heaviest.0);
            }
            start = heaviest.1.next_multiple_of(self.alignment);
        }
        best
    }

    /// Puts `chunk` in, and returns those that were in its way.
    pub fn insert(&mut self, chunk: Chunk) -> Vec<Chunk> {
        let first = self.chunks.partition_point(|other| other.end <= chunk.start);
        let end = self.chunks.partition_point(|other| other.start < chunk.end);
        self.chunks.splice(first..end, [chunk]).collect()
    }
}
