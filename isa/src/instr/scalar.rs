//! Instructions of the scalar unit itself: barriers, its data cache, and locks in global memory.

use super::Bits;
use crate::{Address, CompareOp, DType, Pipe};

choice_operands!(CompareOp);

instruction! {
    /// Holds one pipe until its earlier work is done.
    Barrier / BarrierIssue = "barrier": Sync {
        /// The pipe.
        pipe: Pipe,
    }
}

instruction! {
    /// Holds the scalar unit until all earlier work of its core is done.
    BarrierAll / BarrierAllIssue = "barrier_all": Sync {}
}

instruction! {
    /// Writes changed lines of the scalar data cache back to global memory, and forgets them.
    CleanCache / CleanCacheIssue = "dcci": Sync {
        /// Whether every line is meant.
        all: bool = false,
        /// Otherwise, a byte of the one line.
        line: Option<Address> as Read = 0,
    }
}

instruction! {
    /// Holds the scalar unit until its own stores and write-backs are done.
    DataBarrier / DataBarrierIssue = "dsb": Sync {}
}

instruction! {
    /// Holds the scalar unit until a word of global memory or SS stands in a relation to a value,
    /// and orders the core's later work after the `set_word` that made it so. It stands for a loop
    /// that polls past the cache. To take a ticket lock, wait for the ticket.
    WaitWord / WaitWordIssue = "wait_word": Sync {
        /// What the word is compared with.
        value: Bits,
        /// The word.
        word: Address as Read,
        /// How the word must compare.
        relation: CompareOp = CompareOp::Eq,
        /// The word's type.
        dtype: DType = DType::I64,
    }
}

instruction! {
    /// Writes a word of global memory or SS past the cache, and passes on what the scalar unit knows
    /// to be done to whoever waits for it. To free a ticket lock, set the next ticket after a
    /// `barrier_all`. Neither this nor `wait_word` races with anything.
    SetWord / SetWordIssue = "set_word": Sync {
        /// The word.
        word: Address as Write,
        /// Its new value.
        value: Bits,
        /// The word's type.
        dtype: DType = DType::I64,
    }
}
