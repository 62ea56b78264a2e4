//! What each data instruction does to bytes. Nothing here knows of time or of checks.
//!
//! The engine calls [`execute`] only after it has seen that the whole footprint lies inside its
//! memories and that the chip allows the path and the types.

mod copy;
mod fixpipe;
mod load;
mod mmad;
#[cfg(test)]
mod tests;
mod transpose;
pub(crate) mod vector;

pub(crate) use mmad::operand_layouts;
use tiletime_isa::Address;
use tiletime_isa::instr::{Footprint, Group, Instr, TileInstr, Tiled};

use crate::world::Memories;

/// Buffers that are reused from one instruction to the next. They never affect a result.
#[derive(Default)]
pub(crate) struct Scratch {
    pub(super) staged: Vec<u8>,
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
    let tile = match instr.group() {
        Group::Tile(op) => op,
        Group::Vector(op) => return vector::execute(op, &op.work(), memories, staged),
        _ => unreachable!("the chip places no other data instruction"),
    };
    match tile {
        TileInstr::BurstCopy(op) if op.written_bytes() == 0 || op.repetitions() == 0 => {}
        TileInstr::BurstCopy(op) => {
            transfer(memories, op.target(), op.src, span, staged, |src, dst| {
                copy::burst(op, src, dst)
            });
        }
        TileInstr::Fill(op) if op.bytes == 0 || op.rows == 0 => {}
        TileInstr::Fill(op) => copy::fill(op, memories.write(op.dst)),
        TileInstr::Nd2Nz(op) if op.rows == 0 || op.cols == 0 || op.matrices == 0 => {}
        TileInstr::Nd2Nz(op) => {
            transfer(memories, op.dst, op.src, span, staged, |src, dst| load::nd2nz(op, src, dst));
        }
        TileInstr::LoadTile(op) if op.repetitions() == 0 => {}
        TileInstr::LoadTile(op) => {
            transfer(memories, op.dst, op.src, span, staged, |src, dst| {
                load::load_tile(op, src, dst)
            });
        }
        TileInstr::Img2Col(op) if op.repetitions() == 0 => {}
        TileInstr::Img2Col(op) => {
            load::patches(op, memories.read(op.src), staged);
            load::load_tile(&op.as_load(), staged, memories.write(op.dst));
        }
        TileInstr::LoadScales(op) => {
            if let Some(slots) = op.tile.scale_slots().filter(|_| op.down > 0 && op.across > 0) {
                transfer(memories, slots, op.src, span, staged, |src, dst| {
                    copy::load_scales(op, src, dst)
                });
            }
        }
        TileInstr::Mmad(op) if op.m == 0 || op.k == 0 || op.n == 0 => {}
        TileInstr::Mmad(op) => mmad::execute(op, memories, &mut scratch.mmad),
        TileInstr::Fixpipe(op) if op.m == 0 || op.n == 0 => {}
        TileInstr::Fixpipe(op) => fixpipe::execute(op, memories, &mut scratch.fixpipe, staged),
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
