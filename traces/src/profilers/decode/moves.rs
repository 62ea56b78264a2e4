//! Transfers, and the instructions of a cube core.

use tiletime_isa::instr::{
    BLOCK_BYTES, BurstCopy, FRACTAL_ROWS, Fixpipe, FixpipeLayout, Issue, LoadTile, Mmad, Nd2Nz,
};
use tiletime_isa::{DType, Expr, Named, Pipe, Space};

use super::super::code::Instruction;
use super::super::operands::{bits, leading_type, type_word, word};
use super::{Decoder, Modes, element_type};

const FRESH: &str = "transfers whose addresses the trace lacks each use new bytes of global memory";
const AS_PLAIN_LOAD: &str = "a 3D load takes the time of a plain load of the same tile";

fn memory(name: &str) -> Option<Space> {
    match name {
        "OUT" => Some(Space::Gm),
        _ if name.starts_with("L0C") => Some(Space::L0c),
        _ => Space::from_name(name),
    }
}

/// `sizes` is the rows, their bytes, and the strides of the source and the destination.
fn copy(dst: Expr, src: Expr, [rows, bytes, src_stride, dst_stride]: [u64; 4]) -> Issue {
    let issue = BurstCopy::issue().dst(dst).src(src).bytes(bytes).rows(rows);
    issue.src_stride(src_stride).dst_stride(dst_stride).into()
}

impl Decoder<'_> {
    /// A transfer of which only the pipe and the sizes are known.
    pub(super) fn unplaced_copy(
        &mut self,
        instruction: &Instruction,
        sizes: [u64; 4],
    ) -> Option<Issue> {
        self.assumptions.insert(FRESH);
        let [rows, bytes, src_stride, dst_stride] = sizes;
        let (global, local) =
            (self.pointer(Space::Gm, self.fresh_address)?, self.pointer(Space::Ub, 0)?);
        let span = rows.saturating_mul(bytes.max(src_stride).max(dst_stride));
        let request = self.chip.global.request_bytes;
        self.fresh_address =
            self.fresh_address.saturating_add(span).checked_next_multiple_of(request)?;
        match instruction.unit.pipe()? {
            Pipe::Mte2 => Some(copy(local, global, sizes)),
            Pipe::Mte3 => Some(copy(global, local, sizes)),
            _ => None,
        }
    }

    pub(super) fn move_or_product(
        &mut self,
        instruction: &Instruction,
        values @ [d, n, m, t]: [u64; 4],
        modes: &Modes,
    ) -> Option<Issue> {
        let (mnemonic, detail) = (&*instruction.mnemonic, &*instruction.detail);
        if mnemonic == "MMAD" {
            return self.product(detail, values);
        }
        let (from, to) = (memory(word(detail, "Src:")?)?, memory(word(detail, "Dst:")?)?);
        let (dst, src) = (self.pointer(to, d)?, self.pointer(from, n)?);
        let tile = |down: u64, across: u64, src_pitch: u64, dst_pitch: u64| {
            let issue = LoadTile::issue().dst(&dst).src(&src).dtype(element_type(instruction)?);
            Some(issue.down(down).across(across).src_pitch(src_pitch).dst_pitch(dst_pitch).into())
        };
        let sizes = match mnemonic {
            "LOAD_2D" if to != Space::L1 => return tile(1, bits(m, 16, 23), 1, 1),
            "LOAD_2Dv2" => {
                return tile(bits(m, 32, 39), bits(m, 40, 47), bits(t, 0, 15), bits(t, 16, 31));
            }
            "LOAD_L1_TO_DST_3DV2" => {
                self.assumptions.insert(AS_PLAIN_LOAD);
                let across =
                    element_type(instruction)?.bytes_for(bits(m, 0, 15)).div_ceil(BLOCK_BYTES);
                let down = bits(m, 16, 31).div_ceil(FRACTAL_ROWS);
                return tile(down, across, down, down);
            }
            "MOV_OUT_TO_L1_MULTI_ND2NZ" => {
                return Some(self.nd2nz(dst, src, element_type(instruction)?, [m, t], modes));
            }
            "FIX_L0C_TO_DST" => return Some(fixpipe(dst, src, m, t)),
            "MOV_SRC_TO_DST_ALIGNv2" => {
                let (global, local) = (bits(t, 0, 39), bits(t, 40, 60));
                let (src, dst) = if to == Space::Gm { (local, global) } else { (global, local) };
                [bits(m, 4, 24), bits(m, 25, 45), src, dst]
            }
            "MOV_SRC_TO_DST_ALIGN" => {
                let bytes = bits(m, 16, 36);
                let stride = |space, gap: u64| match space {
                    Space::Gm => bytes + gap,
                    _ => bytes.next_multiple_of(BLOCK_BYTES) + gap * BLOCK_BYTES,
                };
                [bits(m, 4, 15), bytes, stride(from, bits(t, 0, 31)), stride(to, bits(t, 32, 63))]
            }
            _ if mnemonic.starts_with("MOV_") && mnemonic.split('_').count() == 4 => {
                let [bytes, src_gap, dst_gap] =
                    [16, 32, 48].map(|low| bits(m, low, low + 15) * BLOCK_BYTES);
                [bits(m, 4, 15), bytes, bytes + src_gap, bytes + dst_gap]
            }
            _ => return None,
        };
        Some(copy(dst, src, sizes))
    }

    fn product(&mut self, detail: &str, [d, n, m, t]: [u64; 4]) -> Option<Issue> {
        let (dtype, _) = leading_type(type_word(detail)?)?;
        let issue = Mmad::issue().dst(self.pointer(Space::L0c, d)?).a_type(dtype).b_type(dtype);
        let issue = issue.a(self.pointer(Space::L0a, n)?).b(self.pointer(Space::L0b, m)?);
        let issue = issue.m(bits(t, 0, 11)).k(bits(t, 12, 23)).n(bits(t, 24, 35));
        Some(issue.clear(t >> 63 == 1).a_order(self.chip.cube.as_ref()?.a_order).into())
    }

    fn nd2nz(&self, dst: Expr, src: Expr, dtype: DType, [m, t]: [u64; 2], modes: &Modes) -> Issue {
        let nz = modes.nz_parameters;
        let [matrices, rows, cols, src_stride, pitch] = match self.is_950 {
            true => {
                [bits(nz, 0, 15), bits(m, 48, 63), bits(t, 0, 20), bits(m, 4, 43), bits(nz, 32, 47)]
            }
            false => [
                bits(m, 4, 15),
                bits(m, 16, 31),
                bits(m, 32, 47),
                dtype.bytes_for(bits(t, 0, 15)),
                bits(t, 16, 31),
            ],
        };
        let issue = Nd2Nz::issue().dst(dst).src(src).dtype(dtype).rows(rows).cols(cols);
        let issue = issue.src_stride(src_stride).pitch(pitch).matrices(matrices);
        issue.src_matrix_stride(rows * src_stride).into()
    }
}

fn fixpipe(dst: Expr, src: Expr, m: u64, t: u64) -> Issue {
    // Every conversion but none gives 16 bits or fewer, and only the width bears on time.
    let dtype = if bits(t, 34, 38) == 0 { DType::F32 } else { DType::F16 };
    let (layout, dst_stride) = match bits(t, 43, 43) {
        1 => (FixpipeLayout::Nd, dtype.bytes_for(bits(m, 32, 63))),
        _ => (FixpipeLayout::Nz, bits(m, 32, 63) * BLOCK_BYTES),
    };
    let issue = Fixpipe::issue().dst(dst).src(src).n(bits(m, 4, 15)).m(bits(m, 16, 31));
    issue.src_pitch(bits(t, 0, 15)).dst_stride(dst_stride).dst_type(dtype).layout(layout).into()
}
