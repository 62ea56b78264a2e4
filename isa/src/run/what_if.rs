//! Changes to a kernel whose gain the engine can time without the kernel being rewritten.

use crate::{Pipe, SiteId};

/// A supposed change. A launch under one has no meaningful values or findings, only a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WhatIf {
    /// The moves of this line carry the same bytes in aligned rows of whole requests.
    WholeRequests(SiteId),
    /// No operand of a vector instruction meets another in a bank.
    NoBankConflicts,
    /// Every buffer has twice its copies: each wait that [guards reuse](Pipe::reuses_after) is
    /// content with the signal before the one that it names.
    TwiceTheBuffers,
}

impl Pipe {
    /// Whether data flows from this pipe towards `other`, so that when it waits for `other`, that is
    /// most often for a buffer to fall free.
    pub fn reuses_after(self, other: Pipe) -> bool {
        const FLOW: [Pipe; 6] = [Pipe::Mte2, Pipe::Mte1, Pipe::M, Pipe::Fix, Pipe::V, Pipe::Mte3];
        let place = |pipe| FLOW.iter().position(|&known| known == pipe);
        place(self).zip(place(other)).is_some_and(|(own, other)| own < other)
    }
}
