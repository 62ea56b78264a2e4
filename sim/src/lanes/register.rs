//! Vector and mask registers.

use tiletime_isa::instr::BLOCK_BYTES;
use tiletime_isa::simd::REGISTER_BYTES;

/// The bytes of a vector register, and the bits of a mask.
pub const BYTES: usize = REGISTER_BYTES as usize;
/// The bytes of a block, the unit of strided accesses and of alignment.
pub const BLOCK: usize = BLOCK_BYTES as usize;

/// A number that fills one lane.
pub trait Lane: Copy {
    /// The lane that `bytes` hold, which are as many as the type has.
    fn read(bytes: &[u8]) -> Self;
    /// Fills `bytes`, which are as many as the type has.
    fn write(self, bytes: &mut [u8]);
}

macro_rules! lanes {
    ($($number:ty),+) => {$(
        impl Lane for $number {
            #[inline(always)]
            fn read(bytes: &[u8]) -> Self {
                Self::from_le_bytes(bytes.try_into().expect("a lane's bytes"))
            }

            #[inline(always)]
            fn write(self, bytes: &mut [u8]) {
                bytes.copy_from_slice(&self.to_le_bytes());
            }
        }
    )+};
}
lanes!(u8, u16, u32, u64, u128, i8, i16, i32, i64, f32);

/// In halves, as the compiler leaves a longer copy to a call of `memcpy`.
#[inline(always)]
fn copy_register(from: &[u8], to: &mut [u8]) {
    let from = from[..BYTES].as_chunks::<{ BYTES / 2 }>().0;
    let to = to[..BYTES].as_chunks_mut().0;
    (to[0], to[1]) = (from[0], from[1]);
}

/// A vector register: untyped bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(align(64))]
pub struct Vector(pub [u8; BYTES]);

impl Vector {
    pub const ZERO: Vector = Vector([0; BYTES]);

    /// The register whose lanes are `lane` of their numbers.
    #[inline(always)]
    pub fn from_fn<T: Lane>(mut lane: impl FnMut(usize) -> T) -> Vector {
        let mut vector = Vector::ZERO;
        for at in 0..BYTES / size_of::<T>() {
            lane(at).write(&mut vector.0[at * size_of::<T>()..][..size_of::<T>()]);
        }
        vector
    }

    /// The register that `bytes` begin with.
    #[inline(always)]
    pub fn read(bytes: &[u8]) -> Vector {
        let mut vector = Vector::ZERO;
        copy_register(bytes, &mut vector.0);
        vector
    }

    /// Writes the register to the start of `bytes`.
    #[inline(always)]
    pub fn write(&self, bytes: &mut [u8]) {
        copy_register(&self.0, bytes);
    }

    /// The low `width` bytes of `bits` in every lane.
    #[inline(always)]
    pub fn splat(bits: u64, width: usize) -> Vector {
        let word = match width {
            1 => u64::from(bits as u8) * 0x0101_0101_0101_0101,
            2 => u64::from(bits as u16) * 0x0001_0001_0001_0001,
            4 => u64::from(bits as u32) * 0x0000_0001_0000_0001,
            _ => bits,
        };
        Vector::from_fn(|_| word)
    }

    #[inline(always)]
    pub fn lane<T: Lane>(&self, at: usize) -> T {
        T::read(&self.0[at * size_of::<T>()..][..size_of::<T>()])
    }

    /// `op` of each pair of lanes.
    #[inline(always)]
    pub fn zip<T: Lane, U: Lane>(&self, other: &Vector, op: impl Fn(T, T) -> U) -> Vector {
        Vector::from_fn(
            #[inline(always)]
            |at| op(self.lane(at), other.lane(at)),
        )
    }

    /// This register's lanes where `mask` enables them, and `other`'s elsewhere.
    #[inline(always)]
    pub fn select(&self, other: &Vector, mask: Mask, width: usize) -> Vector {
        if width != 4 {
            return self.blend(other, mask.bytes(width));
        }
        let mut chosen = Vector::ZERO;
        for (block, words) in chosen.0.as_chunks_mut::<BLOCK>().0.iter_mut().enumerate() {
            let bits = (mask.0[block / 2] >> (block % 2 * 32)) as u32;
            for (lane, word) in words.as_chunks_mut::<4>().0.iter_mut().enumerate() {
                let (ours, theirs): (u32, u32) =
                    (self.lane(8 * block + lane), other.lane(8 * block + lane));
                *word = (if bits & 1 << (4 * lane) != 0 { ours } else { theirs }).to_le_bytes();
            }
        }
        chosen
    }

    /// This register's bytes where `bytes` has their bit set, and `other`'s elsewhere.
    pub fn blend(&self, other: &Vector, bytes: Mask) -> Vector {
        if bytes == Mask::ALL {
            return *self;
        }
        let chosen = bytes.to_vector();
        Vector::from_fn(|at| {
            let chosen: u64 = chosen.lane(at);
            self.lane::<u64>(at) & chosen | other.lane::<u64>(at) & !chosen
        })
    }
}

/// A mask register: a bit for each byte of a vector. A lane obeys the bit of its first byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mask(pub [u64; 4]);

impl Mask {
    pub const NONE: Mask = Mask([0; 4]);
    pub const ALL: Mask = Mask([u64::MAX; 4]);

    /// Every lane of this width.
    #[inline(always)]
    pub fn lanes(width: usize) -> Mask {
        const WORDS: [u64; 4] =
            [u64::MAX, 0x5555_5555_5555_5555, 0x1111_1111_1111_1111, 0x0101_0101_0101_0101];
        Mask([WORDS[width.trailing_zeros() as usize % WORDS.len()]; 4])
    }

    /// The lowest `count` bits.
    pub fn low(count: usize) -> Mask {
        Mask(std::array::from_fn(|word| {
            let bits = count.saturating_sub(64 * word).min(64) as u32;
            u64::MAX.checked_shr(64 - bits).unwrap_or(0)
        }))
    }

    /// The lanes of `WIDTH` bytes that `is_enabled` takes.
    #[inline(always)]
    pub fn from_fn<const WIDTH: usize>(is_enabled: impl Fn(usize) -> bool) -> Mask {
        let mut mask = Mask::NONE;
        for block in 0..BYTES / BLOCK {
            let mut bits = 0_u32;
            for lane in 0..BLOCK / WIDTH {
                let is_enabled = is_enabled(block * BLOCK / WIDTH + lane);
                bits |= u32::from(is_enabled).wrapping_neg() & 1 << (lane * WIDTH);
            }
            mask.0[block / 2] |= u64::from(bits) << (block % 2 * 32);
        }
        mask
    }

    /// The lowest bit of each byte.
    pub fn from_vector(vector: &Vector) -> Mask {
        // The product gathers the low bits of eight bytes in its top byte.
        let gather = |word: u64| (word & Mask::lanes(8).0[0]).wrapping_mul(0x0102_0408_1020_4080);
        Mask::from_bytes(&std::array::from_fn::<_, 32, _>(|at| {
            (gather(vector.lane(at)) >> 56) as u8
        }))
    }

    /// The mask that memory holds as these bytes, with zeros after them.
    pub fn from_bytes(bytes: &[u8]) -> Mask {
        let mut padded = [0; BYTES / 8];
        padded[..bytes.len()].copy_from_slice(bytes);
        Mask(std::array::from_fn(|word| u64::read(&padded[8 * word..][..8])))
    }

    /// A bit for each lane of two or more bytes.
    pub fn to_lane_bits(self, width: usize) -> u128 {
        let words = (self & Mask::lanes(width)).0.into_iter().rev();
        words.fold(0, |bits, word| {
            let packed = (0..width.ilog2()).fold(word, |word, _| even_bits(word));
            bits << (64 / width) | u128::from(packed)
        })
    }

    /// The reverse of [`Self::to_lane_bits`].
    pub fn from_lane_bits(bits: u128, width: usize) -> Mask {
        let lanes = 64 / width;
        Mask(std::array::from_fn(|word| {
            let packed = (bits >> (lanes * word)) as u64 & !(u64::MAX << lanes);
            (0..width.ilog2()).fold(packed, |word, _| spaced(word))
        }))
    }

    /// The mask as memory holds it.
    pub fn to_bytes(self) -> [u8; BYTES / 8] {
        let mut bytes = [0; BYTES / 8];
        bytes.copy_from_slice(self.0.map(u64::to_le_bytes).as_flattened());
        bytes
    }

    /// A byte of ones for each set bit.
    pub fn to_vector(self) -> Vector {
        const SPREAD: [u64; 256] = {
            let mut table = [0; 256];
            let mut bits = 1;
            while bits < table.len() {
                table[bits] = table[bits / 2] << 8 | if bits % 2 == 1 { 0xFF } else { 0 };
                bits += 1;
            }
            table
        };
        let bytes = self.to_bytes();
        Vector::from_fn(|at| SPREAD[usize::from(bytes[at])])
    }

    #[inline(always)]
    pub fn bit(self, at: usize) -> bool {
        self.0[at / 64] >> (at % 64) & 1 == 1
    }

    /// Whether any bit is set in the part with this number, of parts of at most a block.
    #[inline(always)]
    pub fn has_any(self, part: usize, len: usize) -> bool {
        self.0[part * len / 64] >> (part * len % 64) & ((1 << len) - 1) != 0
    }

    /// Whether every lane of this width is enabled.
    #[inline(always)]
    pub fn is_full(self, width: usize) -> bool {
        let [a, b, c, d] = self.0;
        Mask::lanes(width).0[0] & !(a & b & c & d) == 0
    }

    /// The bits of all the bytes of the enabled lanes.
    pub fn bytes(self, width: usize) -> Mask {
        Mask((self & Mask::lanes(width)).0.map(|word| word * ((1 << width) - 1)))
    }

    /// The numbers of the enabled lanes, rising.
    pub fn enabled(self, width: usize) -> impl Iterator<Item = usize> {
        (0..BYTES / width).filter(move |lane| self.bit(lane * width))
    }

    /// Each maximal run of set bits, as its start and length.
    pub fn runs(self) -> impl Iterator<Item = (usize, usize)> {
        let mut at = 0;
        std::iter::from_fn(move || {
            let start = self.next_set(at)?;
            at = (!self).next_set(start).unwrap_or(BYTES);
            Some((start, at - start))
        })
    }

    /// The highest set bit.
    pub fn last(self) -> Option<usize> {
        let word = self.0.iter().rposition(|&word| word != 0)?;
        Some(64 * word + self.0[word].ilog2() as usize)
    }

    /// Of the set bits, those among the `len` from `start` on.
    pub fn within(self, start: usize, len: usize) -> Mask {
        self & Mask::low(start + len) & !Mask::low(start)
    }

    fn next_set(self, from: usize) -> Option<usize> {
        let words = (self & !Mask::low(from)).0;
        let word = words.iter().position(|&word| word != 0)?;
        Some(64 * word + words[word].trailing_zeros() as usize)
    }
}

/// Runs of 1, 2, 4, ... 32 ones, each followed by as many zeros.
const STRIPES: [u64; 6] = [
    0x5555_5555_5555_5555,
    0x3333_3333_3333_3333,
    0x0F0F_0F0F_0F0F_0F0F,
    0x00FF_00FF_00FF_00FF,
    0x0000_FFFF_0000_FFFF,
    0x0000_0000_FFFF_FFFF,
];

/// The even bits of a word that has no others, side by side.
fn even_bits(word: u64) -> u64 {
    (1..6).fold(word, |word, step| (word | word >> (1 << (step - 1))) & STRIPES[step])
}

/// The reverse of [`even_bits`].
fn spaced(bits: u64) -> u64 {
    (0..5).rev().fold(bits, |word, step| (word | word << (1 << step)) & STRIPES[step])
}

macro_rules! mask_logic {
    ($($operator:ident $method:ident),+) => {$(
        impl std::ops::$operator for Mask {
            type Output = Mask;

            #[inline(always)]
            fn $method(self, other: Mask) -> Mask {
                Mask(std::array::from_fn(|word| self.0[word].$method(other.0[word])))
            }
        }
    )+};
}
mask_logic!(BitAnd bitand, BitOr bitor, BitXor bitxor);

impl std::ops::Not for Mask {
    type Output = Mask;

    #[inline(always)]
    fn not(self) -> Mask {
        self ^ Mask::ALL
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn masks_agree_with_their_lanes_one_by_one() {
        let bits = 0x9E37_79B9_7F4A_7C15_F39C_C060_5CED_C835_u128;
        let (ones, twos) = (Vector([1; BYTES]), Vector([2; BYTES]));
        for width in [2, 4, 8] {
            let (mask, count) = (Mask::from_lane_bits(bits, width), BYTES / width);
            let enabled: Vec<usize> = (0..count).filter(|lane| bits >> lane & 1 == 1).collect();
            assert_eq!(mask.enabled(width).collect::<Vec<_>>(), enabled);
            assert_eq!(mask.bytes(width).to_lane_bits(width), bits & u128::MAX >> (128 - count));
            let chosen = |byte: usize| if enabled.contains(&(byte / width)) { 1_u8 } else { 2 };
            assert_eq!(ones.select(&twos, mask, width), Vector::from_fn(chosen));
        }
        assert_eq!(Mask::from_fn::<4>(|lane| bits >> lane & 1 == 1), Mask::from_lane_bits(bits, 4));
    }
}
