//! Transfers. An engine triggers one and goes on, and the transfer joins that engine's DMA queue.

use super::{Alu, Dge, OobMode};
use crate::Pipe;
use crate::instr::View;

instruction! {
    /// Moves elements in order between HBM and SBUF, casting them through fp32.
    DmaCopy / DmaCopyIssue = "dma_copy": Move on engine {
        /// The elements written.
        dst: View as Update,
        /// As many elements read.
        src: View as Read,
        /// Goes up by 16 when the transfer is complete.
        semaphore: u8 = 0,
        /// The engine that triggers it: `sync`, `scalar` or `gpsimd`.
        engine: Pipe = Pipe::Sync,
        /// What builds its descriptors.
        dge: Dge = Dge::None,
        /// Whether the first and last axes of `src` change places.
        transpose: bool = false,
        /// Whether it adds to what `dst` holds.
        accumulate: bool = false,
        /// Whether the fp32 sum stays in the DMA engines, and the next transfer to `dst` adds to it.
        /// A sum of several sources is one transfer for each, all but the last with `hold`.
        hold: bool = false,
        /// Integers in SBUF that move parts of `src`: one for all of it, or one for each step of
        /// its leading axes. With `transpose` they are read column by column.
        gather: Option<View> as Index = 0,
        /// The same for `dst`.
        scatter: Option<View> as Index = 0,
        /// The elements by which an index of 1 moves its part.
        index_stride: u64 = 0,
        /// Indices must be below this.
        index_limit: u64 = 0,
        /// What becomes of a part whose index is too large, or a row that leaves its tensor.
        oob: OobMode = OobMode::Error,
        /// Its class of service, from 0 (the highest) to 3.
        priority: u8 = 0,
    }
}

impl DmaCopy {
    /// The operand that indices move, and those indices.
    pub fn indirect(&self) -> Option<(&View, &View)> {
        let gather = self.gather.as_ref().map(|index| (&self.src, index));
        gather.or(self.scatter.as_ref().map(|index| (&self.dst, index)))
    }
}

instruction! {
    /// Sends a tile to the SBUF of a core, and receives one.
    SendRecv / SendRecvIssue = "sendrecv": Move on engine with State {
        /// The tile received.
        dst: View as Update,
        /// The tile sent.
        src: View as Read,
        /// The block that receives `src`.
        send_to: u8,
        /// The block that sends what `dst` receives.
        recv_from: u8,
        /// Pairs a send with its receive.
        pipe_id: u8 = 0,
        /// Goes up by 16 when both are complete.
        semaphore: u8 = 0,
        /// The engine that triggers it.
        engine: Pipe = Pipe::GpSimd,
        /// Whether GpSimd's own DMA moves it.
        gpsimd_dma: bool = false,
        /// Combines what arrives with what `dst` holds.
        op: Alu = Alu::Bypass,
    }
}
