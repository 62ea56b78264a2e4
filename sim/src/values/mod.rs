//! What each data instruction does to bytes. Nothing here knows of time or of checks.
//!
//! The engine calls [`execute`] only after it has seen that the whole footprint lies inside its
//! memories and that the chip allows the path and the types.

mod copy;
mod fixpipe;
mod kernel;
mod load;
mod mmad;
pub(crate) mod neuron;
#[cfg(test)]
mod tests;
mod transpose;
pub(crate) mod vector;

pub(crate) use mmad::operand_layouts;
use tiletime_isa::Address;
use tiletime_isa::instr::{Footprint, Instr};

/// The bytes of the memories that one block can reach.
///
/// Each slice runs from the address to at least the end of the instruction's footprint there.
pub(crate) trait Memories {
    /// The bytes from `at` on.
    fn read(&self, at: Address) -> &[u8];

    /// The bytes from `at` on, to change.
    fn write(&mut self, at: Address) -> &mut [u8];

    /// A destination and a source at once, or `None` if they lie in the same memory.
    fn write_and_read(&mut self, dst: Address, src: Address) -> Option<(&mut [u8], &[u8])>;
}

/// Buffers that are reused from one instruction to the next. They never affect a result.
#[derive(Default)]
pub(crate) struct Scratch {
    staged: Vec<u8>,
    mmad: mmad::Buffers,
    fixpipe: fixpipe::Buffers,
}

/// Changes `memories` as `instr` does. An instruction with an empty footprint asks for no memory.
pub(crate) fn execute(instr: &Instr, memories: &mut impl Memories, scratch: &mut Scratch) {
    let span = || {
        let mut footprint = Footprint::default();
        instr.footprint(&mut footprint);
        footprint[0].pattern.span()
    };
    let staged = &mut scratch.staged;
    match instr {
        Instr::BurstCopy(op) if op.written_bytes() > 0 && op.rows > 0 && op.planes > 0 => {
            transfer(memories, op.dst, op.src, span, staged, |src, dst| copy::burst(op, src, dst));
        }
        Instr::Fill(op) if op.bytes > 0 && op.rows > 0 => copy::fill(op, memories.write(op.dst)),
        Instr::Nd2Nz(op) if op.rows > 0 && op.cols > 0 && op.matrices > 0 => {
            transfer(memories, op.dst, op.src, span, staged, |src, dst| load::nd2nz(op, src, dst));
        }
        Instr::LoadTile(op) if op.down > 0 && op.across > 0 => {
            transfer(memories, op.dst, op.src, span, staged, |src, dst| {
                load::load_tile(op, src, dst)
            });
        }
        Instr::LoadScales(op) if op.down > 0 && op.across > 0 => {
            if let Some(slots) = op.tile.scale_slots() {
                transfer(memories, slots, op.src, span, staged, |src, dst| {
                    copy::load_scales(op, src, dst)
                });
            }
        }
        Instr::Mmad(op) if op.m > 0 && op.k > 0 && op.n > 0 => {
            mmad::execute(op, memories, &mut scratch.mmad)
        }
        Instr::Fixpipe(op) if op.m > 0 && op.n > 0 => {
            fixpipe::execute(op, memories, &mut scratch.fixpipe, staged)
        }
        _ => {
            if let Some(work) = instr.vector_work() {
                vector::execute(instr, &work, memories, staged);
            }
        }
    }
}

/// Calls `apply` with a source of `span` bytes and a destination. Within one memory the whole
/// source is read before anything is written.
fn transfer(
    memories: &mut impl Memories,
    dst: Address,
    src: Address,
    span: impl FnOnce() -> u64,
    staged: &mut Vec<u8>,
    apply: impl FnOnce(&[u8], &mut [u8]),
) {
    if let Some((dst, src)) = memories.write_and_read(dst, src) {
        return apply(src, dst);
    }
    staged.clear();
    staged.extend_from_slice(&memories.read(src)[..span() as usize]);
    apply(staged, memories.write(dst));
}
