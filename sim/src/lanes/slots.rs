//! Moving narrow values into and out of the slots of wide lanes: the core of every pack,
//! interleave and change of width.

use tiletime_isa::num::simd::dispatch;

use super::register::{BYTES, Lane, Vector};

/// One of the equal slots of each wide lane. Sizes are in bytes.
#[derive(Clone, Copy)]
pub struct Slot {
    pub narrow: usize,
    pub wide: usize,
    pub part: usize,
}

/// Calls `$body` with the unsigned types of a slot's two widths.
macro_rules! with_widths {
    ($slot:expr, $body:ident) => {
        match ($slot.narrow, $slot.wide) {
            (1, 2) => $body!(u8, u16),
            (1, 4) => $body!(u8, u32),
            (2, 4) => $body!(u16, u32),
            (2, 8) => $body!(u16, u64),
            (4, 8) => $body!(u32, u64),
            (8, 16) => $body!(u64, u128),
            widths => unreachable!("no verified operation has the widths {widths:?}"),
        }
    };
}

impl Slot {
    /// The even (0) or odd (1) lanes of this width.
    pub fn of_pair(width: usize, part: usize) -> Slot {
        Slot { narrow: width, wide: 2 * width, part }
    }

    /// The bytes that this slot takes in a whole register.
    pub fn packed_bytes(self) -> usize {
        BYTES * self.narrow / self.wide
    }

    /// This slot of each lane, packed into the low end. The rest is zero.
    pub fn pack(self, vector: &Vector) -> Vector {
        let shift = 8 * self.narrow * self.part;
        macro_rules! pack {
            ($narrow:ty, $wide:ty) => {{
                let mut packed = Vector::ZERO;
                for at in 0..BYTES / size_of::<$wide>() {
                    let bytes = &mut packed.0[at * size_of::<$narrow>()..][..size_of::<$narrow>()];
                    ((vector.lane::<$wide>(at) >> shift) as $narrow).write(bytes);
                }
                packed
            }};
        }
        dispatch(
            #[inline(always)]
            || with_widths!(self, pack),
        )
    }

    /// The first values of `packed`, each in this slot of a lane. The other slots are zero.
    pub fn spread(self, packed: &[u8]) -> Vector {
        let shift = 8 * self.narrow * self.part;
        macro_rules! spread {
            ($narrow:ty, $wide:ty) => {{
                const WIDTH: usize = size_of::<$narrow>();
                let packed = &packed[..BYTES / size_of::<$wide>() * WIDTH];
                Vector::from_fn(
                    #[inline(always)]
                    |at| <$wide>::from(<$narrow>::read(&packed[at * WIDTH..][..WIDTH])) << shift,
                )
            }};
        }
        dispatch(
            #[inline(always)]
            || with_widths!(self, spread),
        )
    }
}

/// The first half-register of `even` and of `odd`, their lanes alternating.
pub fn weave(even: &[u8], odd: &[u8], width: usize) -> Vector {
    let odd = Slot::of_pair(width, 1).spread(odd);
    Slot::of_pair(width, 0).spread(even).zip(&odd, |a: u64, b| a | b)
}

/// The lanes of two registers alternating.
pub fn interleave(a: &Vector, b: &Vector, width: usize) -> [Vector; 2] {
    [0, BYTES / 2].map(|half| weave(&a.0[half..], &b.0[half..], width))
}

/// The even and the odd lanes of two registers laid end to end.
pub fn deinterleave(a: &Vector, b: &Vector, width: usize) -> [Vector; 2] {
    [0, 1].map(|part| {
        let slot = Slot::of_pair(width, part);
        let mut lanes = slot.pack(a);
        lanes.0[BYTES / 2..].copy_from_slice(&slot.pack(b).0[..BYTES / 2]);
        lanes
    })
}

/// The even lanes of this width, in the low or the high half. The other half is zero.
pub fn pack_half(vector: &Vector, width: usize, high: bool) -> Vector {
    let mut packed = Slot::of_pair(width, 0).pack(vector);
    packed.0.rotate_right(if high { BYTES / 2 } else { 0 });
    packed
}

/// The lanes of the low or the high half, zero-extended to twice their width.
pub fn unpack_half(vector: &Vector, width: usize, high: bool) -> Vector {
    Slot::of_pair(width, 0).spread(&vector.0[if high { BYTES / 2 } else { 0 }..])
}
