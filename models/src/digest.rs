//! A short name for all of a chip's constants.

use std::fmt::Write;

use crate::Chip;

/// The 64-bit FNV-1a hash.
struct Hash(u64);

impl Write for Hash {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        let mix = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        self.0 = text.bytes().fold(self.0, mix);
        Ok(())
    }
}

impl Chip {
    /// Sixteen hexadecimal digits that change with any constant, but not with the name.
    pub fn digest(&self) -> String {
        let unnamed = Chip { name: String::new(), description: String::new(), ..self.clone() };
        let mut hash = Hash(0xcbf2_9ce4_8422_2325);
        // Writing to a hash cannot fail.
        let _ = write!(hash, "{unnamed:?}");
        format!("{:016x}", hash.0)
    }
}
