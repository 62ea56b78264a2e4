//! A scalar loop over a buffer is checked as a few runs of bytes, and not element by element.
//!
//! The accesses that a scalar unit makes between two of its instructions have one stamp, and it learns
//! nothing in between. So it does not matter when in that time they are checked.

use tiletime_isa::instr::{Access, AccessKind};
use tiletime_isa::{Address, Pattern, SiteId};

use super::{Port, lone_access};

/// How many statements' accesses are gathered at once.
const MOST_STREAKS: usize = 32;

/// The neighbouring elements that one statement has reached.
#[derive(Clone, Copy)]
struct Streak {
    kind: AccessKind,
    site: SiteId,
    first: Address,
    bytes: u64,
    element_bytes: u64,
}

impl Streak {
    /// Takes in an element of the same statement, if it lies within or right beside.
    #[inline]
    fn absorb(&mut self, next: &Streak) -> bool {
        let offset = next.first.at.wrapping_sub(self.first.at) as u64;
        let is_before = offset == next.bytes.wrapping_neg();
        let joins = (self.kind, self.site, self.element_bytes)
            == (next.kind, next.site, next.bytes)
            && Address { at: self.first.at, ..next.first } == self.first
            && (offset <= self.bytes || is_before)
            && offset & (next.bytes - 1) == 0;
        if joins && is_before {
            (self.first, self.bytes) = (next.first, self.bytes + next.bytes);
        } else if joins {
            self.bytes = self.bytes.max(offset + next.bytes);
        }
        joins
    }
}

/// The accesses of a scalar unit to on-chip memory that have yet to be checked.
#[derive(Default)]
pub(crate) struct Streaks(Vec<Streak>);

impl Streaks {
    /// Adds an element of so many `bytes`, which lies inside its memory.
    #[inline(always)]
    pub fn add(&mut self, port: &mut Port<'_, '_>, kind: AccessKind, at: Address, bytes: u64) {
        let next = Streak { kind, site: port.site, first: at, bytes, element_bytes: bytes };
        if !self.0.iter_mut().rev().any(|streak| streak.absorb(&next)) {
            if self.0.len() == MOST_STREAKS {
                self.check(port);
            }
            self.0.push(next);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Checks them all. It must be done before the unit hands anything to a pipe.
    pub fn check(&mut self, port: &mut Port<'_, '_>) {
        for Streak { kind, site, first, bytes, element_bytes } in self.0.drain(..) {
            let access = Access { kind, address: first, pattern: Pattern::run(bytes) };
            lone_access(port, &access, element_bytes, site);
        }
    }
}
