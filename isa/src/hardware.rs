//! The names of memories, pipes and cores. What a chip has of each is in its model file.

named_enum! {
    /// A kind of memory.
    pub enum Space {
        /// Global memory, where tensors live.
        Gm = "GM",
        /// The unified buffer of a vector core.
        Ub = "UB",
        L1 = "L1",
        L0a = "L0A",
        L0b = "L0B",
        L0c = "L0C",
        /// The MX scale slots of L0A.
        L0aMx = "L0A_MX",
        /// The MX scale slots of L0B.
        L0bMx = "L0B_MX",
        /// The bias table.
        Bt = "BT",
        /// The fixpipe's per-column scales.
        Fb = "FB",
        /// The scalar mailbox that the cores of one block share.
        Ss = "SS",
    }
}

impl Space {
    /// The memory that holds the MX scales of tiles in this one.
    pub const fn scale_store(self) -> Option<Space> {
        match self {
            Space::L0a => Some(Space::L0aMx),
            Space::L0b => Some(Space::L0bMx),
            _ => None,
        }
    }
}

named_enum! {
    /// An in-order instruction queue of a core, with the unit that serves it.
    pub enum Pipe {
        /// The scalar unit, which runs the program and feeds the other pipes.
        S = "S",
        /// The vector unit.
        V = "V",
        /// The cube unit.
        M = "M",
        /// Moves out of L1.
        Mte1 = "MTE1",
        /// Moves out of global memory.
        Mte2 = "MTE2",
        /// Moves out of UB, and into global memory.
        Mte3 = "MTE3",
        /// Moves out of L0C.
        Fix = "FIX",
    }
}

named_enum! {
    /// A kind of core, with its own scalar unit and instruction stream.
    pub enum CoreKind {
        Cube = "cube",
        Vector = "vector",
    }
}
