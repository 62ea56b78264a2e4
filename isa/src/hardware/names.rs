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
        /// A NeuronCore's state buffer.
        Sbuf = "SBUF",
        /// A NeuronCore's partial sums.
        Psum = "PSUM",
    }
}

/// The partitions of SBUF and PSUM.
pub const PARTITIONS: usize = 128;
/// The distance between the addresses of two neighbouring partitions of SBUF or PSUM.
pub const PARTITION_PITCH: u64 = 1 << 18;

impl Space {
    /// Whether it has partitions. An address is then a partition times [`PARTITION_PITCH`] plus a
    /// byte, and sizes are those in one partition.
    pub const fn is_partitioned(self) -> bool {
        matches!(self, Space::Sbuf | Space::Psum)
    }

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
        Tensor = "tensor",
        Vector = "vector",
        Scalar = "scalar",
        GpSimd = "gpsimd",
        Sync = "sync",
        /// The queue of the transfers that Sync triggers. In results it stands for all three queues.
        Dma = "dma",
        DmaScalar = "dma_scalar",
        DmaGpSimd = "dma_gpsimd",
    }
}

impl Pipe {
    /// The queue of the transfers that this engine triggers, if it can.
    pub const fn dma_queue(self) -> Option<Pipe> {
        match self {
            Pipe::Sync => Some(Pipe::Dma),
            Pipe::Scalar => Some(Pipe::DmaScalar),
            Pipe::GpSimd => Some(Pipe::DmaGpSimd),
            _ => None,
        }
    }

    /// Whether it is a NeuronCore's DMA queue.
    pub const fn is_dma_queue(self) -> bool {
        matches!(self, Pipe::Dma | Pipe::DmaScalar | Pipe::DmaGpSimd)
    }
}

named_enum! {
    /// A kind of core, with its own scalar unit and instruction stream.
    pub enum CoreKind {
        Cube = "cube",
        Vector = "vector",
        /// A NeuronCore.
        Neuron = "neuron",
    }
}

impl CoreKind {
    /// What results and traces call `pipe` on this kind of core.
    pub fn pipe_name(self, pipe: Pipe) -> String {
        match self {
            CoreKind::Neuron => pipe.to_string(),
            core => format!("{core}.{pipe}"),
        }
    }
}
