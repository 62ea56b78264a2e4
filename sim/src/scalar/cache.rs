//! A scalar unit's private data cache. It decides time only: values always come from memory.

use tiletime_isa::CoreKind;
use tiletime_models::Chip;

/// A direct-mapped, write-back cache of global memory.
#[derive(Default)]
pub(crate) struct DataCache {
    /// Empty until the first access, since most kernels make none.
    places: Vec<Option<Line>>,
    place_count: usize,
    line_bytes: u64,
    l2_fill_bytes: u64,
}

#[derive(Clone, Copy)]
struct Line {
    number: u64,
    changed: bool,
}

impl DataCache {
    /// Empties the cache and sizes it for a core.
    pub fn reset(&mut self, chip: &Chip, kind: CoreKind) {
        let (scalar, global) = (&chip.scalar, &chip.global);
        self.l2_fill_bytes = global.l2_fill_bytes.unwrap_or(global.request_bytes);
        let smaller = scalar.cube_cache_capacity.filter(|_| kind == CoreKind::Cube);
        let lines = smaller.unwrap_or(scalar.cache_capacity) / scalar.cache_line;
        (self.place_count, self.line_bytes) = (lines.max(1) as usize, scalar.cache_line);
        self.places.clear();
    }

    /// Whether the cache held `pointer`'s line; it does afterwards.
    pub fn access(&mut self, pointer: u64, writes: bool) -> bool {
        let (number, place) = self.place(pointer);
        let held = place.filter(|line| line.number == number);
        *place = Some(Line { number, changed: writes || held.is_some_and(|line| line.changed) });
        held.is_some()
    }

    /// Whether it holds another line that L2 fetches together with `pointer`'s, so that L2 has both.
    pub fn holds_neighbour(&mut self, pointer: u64) -> bool {
        let (first, own) = (pointer - pointer % self.l2_fill_bytes, pointer / self.line_bytes);
        let lines =
            (first / self.line_bytes..).take(self.l2_fill_bytes.div_ceil(self.line_bytes) as usize);
        lines
            .filter(|&number| number != own)
            .any(|number| self.line(number).is_some_and(|line| line.number == number))
    }

    /// Forgets `pointer`'s line, and returns how many lines had to be written back.
    pub fn clean_line(&mut self, pointer: u64) -> usize {
        let (number, place) = self.place(pointer);
        place.take_if(|line| line.number == number).is_some_and(|line| line.changed).into()
    }

    /// Forgets every line, and returns how many had to be written back.
    pub fn clean_all(&mut self) -> usize {
        self.places.drain(..).flatten().filter(|line| line.changed).count()
    }

    fn place(&mut self, pointer: u64) -> (u64, &mut Option<Line>) {
        let number = pointer / self.line_bytes;
        (number, self.line(number))
    }

    #[inline]
    fn line(&mut self, number: u64) -> &mut Option<Line> {
        if self.places.is_empty() {
            self.places.resize(self.place_count, None);
        }
        // Tensors start at unrelated addresses, so their pointers' high bits must move the place.
        let hashed = number.wrapping_add((number >> 32).wrapping_mul(0x9e37));
        let count = self.place_count;
        &mut self.places[if count.is_power_of_two() {
            hashed as usize & (count - 1)
        } else {
            hashed as usize % count
        }]
    }
}
