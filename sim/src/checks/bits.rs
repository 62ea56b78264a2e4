//! A bit for each byte of a memory, read and changed by ranges.
//!
//! Every access asks about a range or fills one, so those two work on the vector's words directly.

use std::ops::Range;

use bitvec::vec::BitVec;

/// The bits that it has been grown to hold. Every range must lie among them.
#[derive(Default)]
pub(crate) struct Bits(BitVec<u64>);

impl From<BitVec<u64>> for Bits {
    fn from(bits: BitVec<u64>) -> Bits {
        Bits(bits)
    }
}

/// The first and last word of a range that is not empty, each with the range's bits in it.
#[inline(always)]
fn ends(range: &Range<u64>) -> [(usize, u64); 2] {
    let (first, last) = (range.start, range.end - 1);
    let (head, tail) = (u64::MAX << (first % 64), u64::MAX >> (63 - last % 64));
    let (first, last) = ((first / 64) as usize, (last / 64) as usize);
    if first == last { [(first, head & tail); 2] } else { [(first, head), (last, tail)] }
}

impl Bits {
    #[inline(always)]
    pub fn len(&self) -> u64 {
        self.0.len() as u64
    }

    pub fn from_words(words: Vec<u64>) -> Bits {
        Bits(BitVec::from_vec(words))
    }

    pub fn words(&self) -> &[u64] {
        self.0.as_raw_slice()
    }

    pub fn to_bitvec(&self) -> BitVec<u64> {
        self.0.clone()
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// Grows to at least `len` bits, the new ones being `value`.
    #[inline]
    pub fn grow(&mut self, len: u64, value: bool) {
        if len > self.len() {
            self.0.resize(len.next_multiple_of(64) as usize, value);
        }
    }

    #[inline(always)]
    pub fn any(&self, range: Range<u64>) -> bool {
        if range.is_empty() {
            return false;
        }
        let [(first, head), (last, tail)] = ends(&range);
        let words = self.0.as_raw_slice();
        let inner = &words[last.min(first + 1)..last];
        inner.iter().fold(words[first] & head | words[last] & tail, |any, word| any | word) != 0
    }

    #[inline(always)]
    pub fn fill(&mut self, range: Range<u64>, value: bool) {
        if range.is_empty() {
            return;
        }
        let (word, ends @ [(first, _), (last, _)]) =
            (if value { u64::MAX } else { 0 }, ends(&range));
        let words = self.0.as_raw_mut_slice();
        if first + 1 < last {
            words[first + 1..last].fill(word);
        }
        for (at, bits) in ends {
            words[at] = words[at] & !bits | word & bits;
        }
    }

    /// The 32 bits of one block of bytes.
    #[inline]
    pub fn block(&self, block: usize) -> u32 {
        (self.0.as_raw_slice()[block / 2] >> (block % 2 * 32)) as u32
    }

    #[inline]
    pub fn set_block(&mut self, block: usize, bits: u32) {
        let changed = u64::from(self.block(block) ^ bits);
        self.0.as_raw_mut_slice()[block / 2] ^= changed << (block % 2 * 32);
    }

    /// Each longest run within `range` whose bits are all `value`.
    pub fn runs(&self, range: Range<u64>, value: bool) -> impl Iterator<Item = Range<u64>> {
        let mut at = range.start;
        std::iter::from_fn(move || {
            let start = self.next(at..range.end, value)?;
            at = self.next(start..range.end, !value).unwrap_or(range.end);
            Some(start..at)
        })
    }

    fn next(&self, range: Range<u64>, value: bool) -> Option<u64> {
        let bits = &self.0[range.start as usize..range.end as usize];
        let found = if value { bits.first_one() } else { bits.first_zero() };
        found.map(|at| range.start + at as u64)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn ranges_act_as_their_bits_one_by_one(fills: [(u8, u8, bool); 5], start: u8, len: u8) {
            let range = |start: u8, len: u8| u64::from(start)..u64::from(start) + u64::from(len);
            let (mut bits, mut plain) = (Bits::default(), [false; 512]);
            bits.grow(512, false);
            for (start, len, value) in fills {
                bits.fill(range(start, len), value);
                range(start, len).for_each(|at| plain[at as usize] = value);
            }
            let set: Vec<u64> = range(start, len).filter(|&at| plain[at as usize]).collect();
            prop_assert_eq!(bits.any(range(start, len)), !set.is_empty());
            prop_assert_eq!(bits.runs(range(start, len), true).flatten().collect::<Vec<_>>(), set);
        }
    }
}
