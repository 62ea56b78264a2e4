//! Carries out a move on bytes that stand in for the real ones, such as taints.

use tiletime_isa::instr::{Bits, BurstCopy, Fill, Fixpipe, Img2Col, Instr, Reduce};
use tiletime_isa::{Address, DType};

use crate::lanes::taint::vector::carrier;
use crate::world::Memories;

/// What stands in for the bytes of a move's source, and of its destination on each of two cores. Only
/// those of the footprint mean anything.
#[derive(Default)]
pub(super) struct Staged {
    pub src: Vec<u8>,
    dst: [Vec<u8>; 2],
}

impl Staged {
    pub fn dst(&mut self, at: Address) -> &mut Vec<u8> {
        &mut self.dst[usize::from(at.sub % 2)]
    }
}

impl Memories for Staged {
    fn read(&self, _: Address) -> &[u8] {
        &self.src
    }

    fn write(&mut self, at: Address) -> &mut [u8] {
        self.dst(at)
    }

    fn write_and_read(&mut self, dst: Address, _: Address) -> Option<(&mut [u8], &[u8])> {
        Some((&mut self.dst[usize::from(dst.sub % 2)], &self.src))
    }
}

/// An instruction that puts bytes where `instr` puts its elements, with no arithmetic and with `number`
/// for what it carries, and the type of the units that it moves. A fixpipe reads a byte from each word.
pub(super) fn plain_move(instr: &Instr, number: Bits) -> Option<(Instr, DType)> {
    Some(match instr {
        Instr::BurstCopy(op) if !op.widen => {
            (BurstCopy { pad_value: number, atomic: Reduce::None, ..*op }.into(), DType::U8)
        }
        Instr::Fill(op) => (Fill { value: number, ..*op }.into(), DType::U8),
        Instr::Nd2Nz(_) | Instr::LoadScales(_) => (instr.clone(), DType::U8),
        Instr::LoadTile(op) => (instr.clone(), if op.transpose { op.dtype } else { DType::U8 }),
        Instr::Img2Col(op) => (
            Img2Col { pad_value: number, ..*op }.into(),
            if op.transpose { op.dtype } else { DType::U8 },
        ),
        Instr::Fixpipe(op) if op.dst_type.bits() >= 8 => {
            let (src_type, dst_type) = (DType::I32, carrier(op.dst_type));
            let plain = Fixpipe { scale: Bits(0), scales: None, atomic: Reduce::None, ..*op };
            (Fixpipe { src_type, dst_type, ..plain }.into(), dst_type)
        }
        _ => return None,
    })
}
