//! From the vendor's instructions, with their packed operands, to ours.

mod moves;
mod registers;
mod vector;

use std::collections::{BTreeSet, HashMap};

pub(super) use registers::functions;
use tiletime_isa::instr::Issue;
use tiletime_isa::{DType, Expr, Pipe, Region, Space};
use tiletime_models::Chip;

use super::code::{Instruction, Unit};
use super::operands::{self, bits};

/// Global memory is cut into windows of this many address bits, each of which is a tensor.
const WINDOW_BITS: u32 = 32;
const WINDOW_LIMIT: usize = 16;

/// What cannot be decoded, as a noun phrase.
pub(super) type Decoded<T> = Result<T, String>;

/// The special registers of one core that its instructions depend on.
#[derive(Default)]
pub(super) struct Modes {
    control: u64,
    /// Lanes 0 to 63 and 64 to 127, inverted, as all are enabled at first.
    disabled: [u64; 2],
    masks_written: usize,
    nz_parameters: u64,
}

impl Modes {
    pub fn set_register(&mut self, instruction: &Instruction, value: u64) {
        match operands::word(&instruction.detail, "SPR:") {
            Some("CTRL") => self.control = value,
            Some("MTE2_NZ_PARA") => self.nz_parameters = value,
            _ => {}
        }
    }

    /// Where a format does not say which half is meant, the compiler's habit does: the high one first.
    pub fn set_mask(&mut self, instruction: &Instruction, value: u64) {
        let encoded = instruction.word.map(|word| bits(word.into(), 7, 7));
        let half = operands::value(&instruction.detail, "Pos:").or(encoded);
        self.masks_written += 1;
        self.disabled[half.map_or(self.masks_written, |half| half as usize) % 2] = !value;
    }
}

/// What the cores of a trace share while they are decoded.
pub(super) struct Decoder<'a> {
    pub chip: &'a Chip,
    pub is_950: bool,
    pub transfers: &'a HashMap<(u32, u64), [u64; 4]>,
    /// The high address bits of each window of global memory that is in use.
    pub windows: Vec<u64>,
    /// Where the next transfer of unknown address goes.
    pub fresh_address: u64,
    pub assumptions: BTreeSet<&'static str>,
}

impl Decoder<'_> {
    /// One call of an instruction of [`Class::Data`](super::code::Class) on a core of `group`.
    pub fn data(
        &mut self,
        instruction: &Instruction,
        values: [u64; 4],
        modes: &Modes,
        group: u32,
    ) -> Decoded<Issue> {
        let mnemonic = &*instruction.mnemonic;
        if !instruction.has_operands() {
            let sizes =
                self.transfers.get(&(group, values[0])).filter(|_| mnemonic.starts_with("MOV_"));
            let lacking = || format!("`{mnemonic}`, for which the trace gives no operands,");
            return self
                .unplaced_copy(instruction, *sizes.ok_or_else(lacking)?)
                .ok_or_else(lacking);
        }
        let decoded = if instruction.unit == Unit::Pipe(Pipe::V) && !mnemonic.starts_with("MOV_") {
            self.vector(instruction, values, modes)
        } else {
            self.move_or_product(instruction, values, modes)
        };
        decoded
            .ok_or_else(|| format!("the vendor's instruction `{mnemonic} {}`", instruction.detail))
    }

    fn pointer(&mut self, space: Space, address: u64) -> Option<Expr> {
        let offset = bits(address, 0, WINDOW_BITS - 1);
        if space != Space::Gm {
            return Some(Region::Memory(space).at(offset));
        }
        let window = address >> WINDOW_BITS;
        if !self.windows.contains(&window) && self.windows.len() < WINDOW_LIMIT {
            self.windows.push(window);
        }
        let index = self.windows.iter().position(|&known| known == window)?;
        Some(Region::Tensor(index as u16).at(offset))
    }
}

fn element_type(instruction: &Instruction) -> Option<DType> {
    Some(operands::leading_type(operands::type_word(&instruction.detail)?)?.0)
}
