//! Semaphores and the barrier between cores. They touch no memory.

use crate::Pipe;

instruction! {
    /// Raises a semaphore once all earlier work of the engine is done.
    SemInc / SemIncIssue = "sem_inc": Sync on engine {
        /// The engine, or `S` for the sequencers.
        engine: Pipe,
        /// The semaphore.
        id: u8,
        /// What it adds.
        by: u32 = 1,
    }
}

instruction! {
    /// Holds an engine until a semaphore has reached a value. Semaphores start at 0 and never fall.
    SemWait / SemWaitIssue = "sem_wait": Sync on engine {
        /// The engine, or `S` to hold the program itself.
        engine: Pipe,
        /// The semaphore.
        id: u8,
        /// The value.
        value: u64,
    }
}

instruction! {
    /// Holds an engine until its earlier work is done and every block has reached its own barrier.
    CoreBarrier / CoreBarrierIssue = "core_barrier": Sync on engine {
        /// The engine.
        engine: Pipe = Pipe::GpSimd,
    }
}
