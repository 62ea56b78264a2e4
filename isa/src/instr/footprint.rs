//! The bytes that an instruction touches. Bounds, races and memory traffic all derive from them.

use smallvec::SmallVec;

use crate::{Address, Pattern};

named_enum! {
    /// What an [`Access`] does to its bytes.
    pub enum AccessKind {
        Read = "read",
        Write = "write",
        /// Writes zeros, so that the order of two of these cannot matter.
        Clear = "zero fill",
        /// Reads, then writes.
        Update = "update",
        /// Updates indivisibly, so that two of these never conflict.
        Atomic = "atomic update",
    }
}

impl AccessKind {
    /// Whether the old bytes matter.
    pub const fn reads(self) -> bool {
        !matches!(self, AccessKind::Write | AccessKind::Clear)
    }

    /// Whether the bytes change.
    pub const fn writes(self) -> bool {
        !matches!(self, AccessKind::Read)
    }

    /// Whether the order of this access and `other` to the same byte matters.
    pub const fn conflicts_with(self, other: AccessKind) -> bool {
        use AccessKind::{Atomic, Clear, Read};
        !matches!((self, other), (Read, Read) | (Atomic, Atomic) | (Clear, Clear))
    }
}

/// One strided operand of an instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Access {
    /// What happens to the bytes.
    pub kind: AccessKind,
    /// The first byte.
    pub address: Address,
    /// The bytes, from there.
    pub pattern: Pattern,
}

/// The non-empty accesses of one instruction, reads first.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Footprint(SmallVec<[Access; 3]>);

impl Footprint {
    /// Adds an access, unless it is empty.
    #[inline]
    pub fn add(&mut self, kind: AccessKind, address: Address, pattern: Pattern) {
        if !pattern.is_empty() {
            self.0.push(Access { kind, address, pattern });
        }
    }

    /// Removes every access.
    pub fn clear(&mut self) {
        self.0.clear();
    }
}

impl std::ops::Deref for Footprint {
    type Target = [Access];

    #[inline]
    fn deref(&self) -> &[Access] {
        &self.0
    }
}
