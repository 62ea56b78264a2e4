//! The vector instructions that work from UB to UB. A repeat is one register of the SIMD executor,
//! so that both chips compute a lane in the same way.

mod arrange;
mod estimate;
mod lanewise;
mod math;
mod reduce;
mod sort;

pub(crate) use arrange::kept_places;
pub(crate) use lanewise::{binary_function, scalar_function};
use tiletime_isa::Address;
use tiletime_isa::instr::{BLOCK_BYTES, Shape, Stream, VectorInstr, VectorWork, Walk};
use tiletime_isa::num::simd::dispatch;

use super::Memories;
use crate::lanes::register::{BLOCK, BYTES, Vector};

/// Changes UB as `instr` does, one repeat after another.
pub(crate) fn execute(
    instr: VectorInstr<'_>,
    work: &VectorWork,
    memories: &mut impl Memories,
    staged: &mut Vec<u8>,
) {
    if work.walk.repeats == 0 {
        return;
    }
    let (walk, streams) = (work.walk, &work.streams[..]);
    let mut ub = Ub { bytes: memories.write(Address { at: 0, ..streams[0].address }), walk };
    let ub = &mut ub;
    match instr {
        VectorInstr::VectorUnary(op) => dispatch(
            #[inline(always)]
            || lanewise::unary(op, ub, streams),
        ),
        VectorInstr::VectorBinary(op) => dispatch(
            #[inline(always)]
            || lanewise::binary(op, ub, streams),
        ),
        VectorInstr::VectorScalar(op) => dispatch(
            #[inline(always)]
            || lanewise::scalar(op, ub, streams),
        ),
        VectorInstr::VectorReduce(op) => dispatch(
            #[inline(always)]
            || reduce::fold(op, ub, streams),
        ),
        VectorInstr::VectorDup(op) => lanewise::dup(op, ub, streams),
        VectorInstr::VectorConvert(op) => lanewise::convert(op, ub, streams),
        VectorInstr::VectorCompare(op) => lanewise::compare(op, ub, streams),
        VectorInstr::VectorSelect(op) => dispatch(
            #[inline(always)]
            || lanewise::select(op, ub, streams),
        ),
        VectorInstr::VectorGather(op) => arrange::gather(op, ub, streams),
        VectorInstr::VectorSpread(op) => arrange::spread(op, ub, streams),
        VectorInstr::VectorCompress(op) => arrange::compress(op, ub, staged),
        VectorInstr::VectorTranspose(op) => arrange::transpose(op, ub, streams),
        VectorInstr::VectorSort(op) => sort::sort(op, ub, streams),
        VectorInstr::VectorMerge(op) => sort::merge(op, ub, staged),
        VectorInstr::VectorMergeLists(op) => sort::merge_lists(op, ub, staged),
        VectorInstr::VectorMath(op) => math::apply(op, ub, streams),
    }
}

/// A core's UB, as far as it has been used, under the mask of one instruction.
pub(crate) struct Ub<'a> {
    pub bytes: &'a mut [u8],
    pub walk: Walk,
}

/// The place of a byte of a repeat. Only bytes of the footprint need to lie inside UB.
#[inline(always)]
fn place(stream: &Stream, repeat: u32, offset: u64) -> usize {
    (stream.address.at + (u64::from(repeat) * stream.repeat_step + offset) as i64) as usize
}

/// `stream` with its blocks side by side, as in a register.
#[inline(always)]
fn in_register(stream: &Stream) -> Stream {
    Stream { step: BLOCK_BYTES, ..*stream }
}

/// All the blocks of a repeat.
#[inline(always)]
fn read_blocks(bytes: &[u8], stream: &Stream, repeat: u32) -> Vector {
    let (mut vector, step) = (Vector::ZERO, stream.step as u32 as usize);
    let bytes = &bytes[place(stream, repeat, 0)..][..(BYTES / BLOCK - 1) * step + BLOCK];
    for (index, block) in vector.0.as_chunks_mut::<BLOCK>().0.iter_mut().enumerate() {
        block.copy_from_slice(&bytes[index * step..][..BLOCK]);
    }
    vector
}

impl Ub<'_> {
    #[inline(always)]
    fn repeats(&self) -> std::ops::Range<u32> {
        0..self.walk.repeats
    }

    /// Whether a repeat covers a whole register's worth of `stream`.
    #[inline(always)]
    fn is_whole(&self, stream: &Stream, repeat: u32) -> bool {
        stream.shape
            == Shape::Lanes { bits: (8 * BYTES as u32) >> self.walk.lanes.trailing_zeros() }
            && self.walk.is_full(self.walk.mask_of(repeat))
    }

    /// Writes `compute` of the registers of the `N` streams after the first to that, in the first repeats, for
    /// as long as they cover whole registers. Returns the other repeats.
    #[inline(always)]
    fn map_whole<const N: usize>(
        &mut self,
        streams: &[Stream],
        compute: impl Fn(&[Vector; N]) -> Vector,
    ) -> std::ops::Range<u32> {
        let (dst, sources): (Stream, [Stream; N]) =
            (streams[0], std::array::from_fn(|at| streams[1 + at]));
        if dst.step != BLOCK_BYTES || !streams[..=N].iter().all(|stream| self.is_whole(stream, 0)) {
            return self.repeats();
        }
        let whole = self.walk.repeats - u32::from(!self.walk.is_full(self.walk.last_mask));
        let bytes = &mut *self.bytes;
        for repeat in 0..whole {
            let mut inputs = [Vector::ZERO; N];
            for at in 0..N {
                inputs[at] = read_blocks(bytes, &sources[at], repeat);
            }
            compute(&inputs).write(&mut bytes[place(&dst, repeat, 0)..]);
        }
        whole..self.walk.repeats
    }

    /// What a repeat reads of a stream of lanes or packed bytes, with zeros for the rest.
    #[inline(always)]
    pub fn load(&self, stream: &Stream, repeat: u32) -> Vector {
        if !self.is_whole(stream, repeat) {
            return self.load_part(stream, repeat);
        }
        read_blocks(self.bytes, stream, repeat)
    }

    #[inline(never)]
    fn load_part(&self, stream: &Stream, repeat: u32) -> Vector {
        let mut vector = Vector::ZERO;
        for_each_piece(stream, repeat, self.walk.mask_of(repeat), |at, lanes| {
            vector.0[lanes.clone()].copy_from_slice(&self.bytes[at..][..lanes.len()]);
        });
        vector
    }

    /// Writes what a repeat touches of a stream of lanes or packed bytes.
    #[inline(always)]
    pub fn store(&mut self, stream: &Stream, repeat: u32, vector: &Vector) {
        if stream.step == BLOCK_BYTES && self.is_whole(stream, repeat) {
            return vector.write(&mut self.bytes[place(stream, repeat, 0)..]);
        }
        self.store_part(stream, repeat, *vector);
    }

    #[inline(never)]
    fn store_part(&mut self, stream: &Stream, repeat: u32, vector: Vector) {
        for_each_piece(stream, repeat, self.walk.mask_of(repeat), |at, lanes| {
            self.bytes[at..][..lanes.len()].copy_from_slice(&vector.0[lanes]);
        });
    }
}

/// Calls `visit` with the place in UB, and the bytes of a register, of each piece of a repeat.
#[inline(always)]
fn for_each_piece(
    stream: &Stream,
    repeat: u32,
    mask: u128,
    mut visit: impl FnMut(usize, std::ops::Range<usize>),
) {
    let is_adjacent = stream.step == BLOCK_BYTES || !matches!(stream.shape, Shape::Lanes { .. });
    in_register(stream).for_each_run(mask, |mut at, bytes| {
        let end = at + bytes;
        if is_adjacent {
            return visit(place(stream, repeat, at), at as usize..end as usize);
        }
        while at < end {
            let (block, within) = (at / BLOCK_BYTES, at % BLOCK_BYTES);
            let past = end.min(at - within + BLOCK_BYTES);
            visit(place(stream, repeat, block * stream.step + within), at as usize..past as usize);
            at = past;
        }
    });
}
