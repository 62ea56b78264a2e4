//! Instructions that search, sort or rearrange.

use crate::Pipe;
use crate::instr::{Bits, Real, View};

instruction! {
    /// Gives the eight largest elements of each partition, largest first.
    Max8 / Max8Issue = "max8": Opaque on Vector {
        /// The result.
        dst: View as Write,
        /// The input.
        src: View as Read,
    }
}

instruction! {
    /// Gives the first positions of eight values. A miss gives all ones.
    FindIndex8 / FindIndex8Issue = "nc_find_index8": Opaque on Vector {
        /// The result.
        dst: View as Write,
        /// The input.
        data: View as Read,
        /// Eight elements a partition.
        values: View as Read,
    }
}

instruction! {
    /// Replaces the first occurrence of each of eight values, taking them from last to first.
    MatchReplace8 / MatchReplace8Issue = "nc_match_replace8": Opaque on Vector {
        /// The result.
        dst: View as Write,
        /// The input.
        data: View as Read,
        /// Eight elements a partition.
        values: View as Read,
        /// What replaces them.
        replacement: Real,
        /// Receives their positions.
        dst_index: Option<View> as Write = 0,
    }
}

instruction! {
    /// Gives the largest of the elements that 16 partitions hold column by column, smallest first.
    TopK / TopKIssue = "topk": Opaque on GpSimd {
        /// The result.
        dst: View as Write,
        /// Receives their positions.
        dst_index: View as Write,
        /// The input.
        src: View as Read,
        /// The number of elements in each 16 partitions.
        n: u32,
    }
}

instruction! {
    /// Moves partitions within each quadrant.
    StreamShuffle / StreamShuffleIssue = "nc_stream_shuffle": Opaque on Vector {
        /// The result.
        dst: View as Write,
        /// The input.
        src: View as Read,
        /// A byte for each of partitions 0 to 7, lowest first: its source, or 255 to leave it.
        mask0: Bits,
        /// Partitions 8 to 15.
        mask1: Bits,
        /// Partitions 16 to 23.
        mask2: Bits,
        /// Partitions 24 to 31.
        mask3: Bits,
    }
}

impl StreamShuffle {
    /// The partition of `src` that a partition of `dst` receives, unless it is left alone.
    pub fn source_of(&self, row: usize) -> Option<usize> {
        let lane = row % super::QUADRANT;
        let Bits(word) = [self.mask0, self.mask1, self.mask2, self.mask3][lane / 8];
        let from = word.to_le_bytes()[lane % 8];
        (from != u8::MAX).then_some(row - lane + usize::from(from))
    }
}

instruction! {
    /// Gathers within each partition, by that partition's indices.
    Gather / GatherIssue = "nc_n_gather": Opaque on GpSimd {
        /// The result.
        dst: View as Write,
        /// The input.
        data: View as Read,
        /// One position in `data` for each element of `dst`.
        indices: View as Read,
    }
}

instruction! {
    /// Gathers within each partition, by indices that 16 partitions hold column by column.
    LocalGather / LocalGatherIssue = "local_gather": Opaque on GpSimd {
        /// The result.
        dst: View as Write,
        /// The input.
        data: View as Read,
        /// The position in `data` at which each run starts.
        indices: View as Read,
        /// The elements that each index gathers.
        run: u8 = 1,
    }
}

instruction! {
    /// Gathers or scatters within each partition, by indices that a group holds column by column.
    IndirectCopy / IndirectCopyIssue = "tensor_copy_indirect": Opaque on engine {
        /// The result.
        dst: View as Update,
        /// The input.
        src: View as Read,
        /// Positions in `src`, or with `scatter` in `dst`.
        indices: View as Read,
        /// Whether the indices place the results.
        scatter: bool = false,
        /// The partitions that share indices.
        group: u8 = 16,
        /// The engine.
        engine: Pipe = Pipe::Vector,
    }
}

instruction! {
    /// Lists the positions that are not zero, then padding, then their count, in every 16th partition.
    Nonzero / NonzeroIssue = "nonzero_with_count": Opaque on GpSimd {
        /// One element more than `src` has.
        dst: View as Write,
        /// The input.
        src: View as Read,
        /// What is added to each position.
        offset: Real = 0,
        /// What follows the positions.
        padding: Real = (-1f64).to_bits(),
    }
}

instruction! {
    /// Gives the start of each element's run of equal ids, then each one's end.
    SequenceBounds / SequenceBoundsIssue = "sequence_bounds": Opaque on GpSimd {
        /// Twice as many elements as `ids`.
        dst: View as Write,
        /// One partition; 0 is padding.
        ids: View as Read,
    }
}
