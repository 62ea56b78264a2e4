//! Instructions that order pipes and cores. They touch no memory.

use crate::Pipe;

instruction! {
    /// Sets a flag once all earlier work on `from` is done.
    SetFlag / SetFlagIssue = "set_flag": Sync {
        /// The pipe that sets.
        from: Pipe,
        /// The pipe that will wait.
        to: Pipe,
        /// Which of the pair's flags.
        id: u8,
    }
}

instruction! {
    /// Holds `to` until the flag is set, then clears it.
    WaitFlag / WaitFlagIssue = "wait_flag": Sync {
        /// The pipe that sets.
        from: Pipe,
        /// The pipe that waits.
        to: Pipe,
        /// Which of the pair's flags.
        id: u8,
    }
}

instruction! {
    /// Takes a buffer lock: holds the pipe until every earlier release of it, in program order.
    GetBuffer / GetBufferIssue = "get_buf": Sync {
        /// The pipe that takes it.
        pipe: Pipe,
        /// The lock.
        id: u8,
        /// Whether to go on at once, and leave the waiting to the release.
        deferred: bool = false,
    }
}

instruction! {
    /// Releases a buffer lock once all earlier work on the pipe is done.
    ReleaseBuffer / ReleaseBufferIssue = "rls_buf": Sync {
        /// The pipe that releases it.
        pipe: Pipe,
        /// The lock.
        id: u8,
        /// Whether the release also waits for the earlier releases.
        deferred: bool = false,
    }
}

named_enum! {
    /// Who sends and who receives a cross-core flag.
    pub enum CrossMode {
        /// Mode 0: every core of the sender's kind in the launch, to all of them.
        Launch = "launch",
        /// Mode 1: both vector cores of a block, to both.
        Vectors = "vectors",
        /// Mode 2: the cube core to each vector core, or both vector cores to the cube core.
        Block = "block",
        /// Mode 4: one core to one other. A cube core names the second vector core's ids from 16.
        Direct = "direct",
    }
}

choice_operands!(CrossMode);

instruction! {
    /// Signals other cores once all earlier work on the pipe is done. When every sender has, each
    /// receiver's counter goes up by one.
    SetCross / SetCrossIssue = "set_cross": Sync {
        /// Who sends and who receives.
        mode: CrossMode,
        /// The pipe that signals.
        pipe: Pipe,
        /// The counter.
        id: u8,
    }
}

instruction! {
    /// Holds a pipe until a cross-core counter is above zero, then lowers it by one.
    WaitCross / WaitCrossIssue = "wait_cross": Sync {
        /// Who sends and who receives.
        mode: CrossMode,
        /// The pipe that waits.
        pipe: Pipe,
        /// The counter.
        id: u8,
    }
}
