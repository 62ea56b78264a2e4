//! What each data instruction does to bytes. Nothing here knows of time or of checks.
//!
//! The engine calls `execute(&Instr, &mut impl Memories, &mut Scratch)` only after it has seen that
//! the whole footprint lies inside its memories and that the chip allows the path and the types.
//! `Scratch` holds buffers that are reused from one instruction to the next.

use tiletime_isa::Address;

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
