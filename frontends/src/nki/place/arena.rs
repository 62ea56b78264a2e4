//! The bytes of each partition of one memory, as a row of cells that tensors take turns in.

use crate::nki::recording::TensorId;

/// Bytes that are set aside for the tensors of one kind.
#[derive(Clone, Copy, Debug)]
pub(super) struct Cell {
    pub start: u64,
    pub end: u64,
    pub kind: u32,
    pub tenant: Option<TensorId>,
    /// When its last tenant left.
    pub idle_since: usize,
}

/// What it costs to take bytes: 0 if they are free, and [`NEVER`] if they cannot be had.
pub(super) type Price = u64;
pub(super) const NEVER: Price = Price::MAX;

#[derive(Debug)]
pub(super) struct Arena {
    capacity: u64,
    alignment: u64,
    /// In the order of their addresses.
    cells: Vec<Cell>,
}

impl Arena {
    pub fn new(capacity: u64, alignment: u64) -> Arena {
        Arena { capacity, alignment, cells: Vec::new() }
    }

    pub fn cells(&self) -> &[Cell] {
        &self.cells
    }

    pub fn cell(&mut self, start: u64) -> Option<&mut Cell> {
        let at = self.cells.binary_search_by_key(&start, |cell| cell.start).ok()?;
        Some(&mut self.cells[at])
    }

    /// The lowest of the runs of `bytes` whose dearest cell is cheapest, if that is below `limit`.
    /// It keeps clear of `reserved`, which is sorted.
    pub fn cheapest(
        &self,
        bytes: u64,
        mut limit: Price,
        reserved: &[(u64, u64)],
        price: impl Fn(&Cell) -> Price,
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
            first += self.cells[first..].iter().take_while(|cell| cell.end <= start).count();
            // No run that holds the dearest cell can be cheaper, so the search goes on behind it.
            let mut dearest = (0, start + bytes);
            for cell in self.cells[first..].iter().take_while(|cell| cell.start < start + bytes) {
                dearest = dearest.max((price(cell), cell.end));
                if dearest.0 >= limit {
                    break;
                }
            }
            if dearest.0 < limit {
                (best, limit) = (Some(start), dearest.0);
            }
            start = dearest.1.next_multiple_of(self.alignment);
        }
        best
    }

    /// Puts `cell` in, and returns those that were in its way.
    pub fn insert(&mut self, cell: Cell) -> Vec<Cell> {
        let first = self.cells.partition_point(|other| other.end <= cell.start);
        let end = self.cells.partition_point(|other| other.start < cell.end);
        self.cells.splice(first..end, [cell]).collect()
    }
}
