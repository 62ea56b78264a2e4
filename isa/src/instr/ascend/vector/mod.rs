//! Vector instructions that work from UB to UB, as on the 910B.
//!
//! One repeat handles eight 32-byte blocks of the widest operand. Block `b` of repeat `r` lies
//! `r * repeat stride + b * block stride` blocks from an operand's pointer.

mod modes;
mod streams;
mod work;

pub use modes::*;
pub use work::{LaneMask, REPEAT_BYTES, Shape, Stream, Streamed, VectorWork, Walk};

use crate::instr::Bits;
use crate::num::MathFunction;
use crate::{Address, CompareOp, DType, Rounding};

/// The values that one repeat of a [`VectorSort`] orders.
pub const SORT_LANES: u32 = 32;
/// The size of a sort record: a value, padded to four bytes, and its `u32` index.
pub const RECORD_BYTES: u64 = 8;
/// The lists that a [`VectorMerge`] joins into one.
pub const MERGE_WAYS: u32 = 4;

/// Declares an instruction that runs under the vector mask, in either of its modes.
macro_rules! masked_instruction {
    ($(#[doc = $doc:literal])+ $name:ident / $builder:ident = $mnemonic:literal:
        $($head:ident)+ { $($fields:tt)* }) => {
        instruction! {
            $(#[doc = $doc])+
            $name / $builder = $mnemonic: $($head)+ {
                $($fields)*
                /// Counter mode: the number of elements. Unless it is 0, the operands after it
                /// are ignored.
                count: u32 = 0,
                /// Normal mode: the number of repeats.
                repeats: u32 = 0,
                /// Normal mode: which of lanes 0 to 63 every repeat enables.
                mask: LaneMask = -1,
                /// Normal mode: the same for lanes 64 to 127.
                mask_high: LaneMask = -1,
            }
        }

        impl $name {
            fn walk(&self, bits: u32) -> Walk {
                let lanes = (REPEAT_BYTES as u32 * 8 / bits).min(u128::BITS);
                if self.count > 0 {
                    return Walk::counted(lanes, self.count);
                }
                let mask = u128::from(self.mask_high.0) << 64 | u128::from(self.mask.0);
                Walk::repeated(lanes, self.repeats, mask)
            }
        }
    };
}

masked_instruction! {
    /// Applies a function to each element.
    VectorUnary / VectorUnaryIssue = "vec_unary": Map {
        /// The function.
        op: VectorUnaryOp,
        /// The element type.
        dtype: DType,
        /// The results.
        dst: Address as Write,
        /// The arguments.
        src: Address as Read,
        /// The block stride of `dst`.
        dst_block: u32 = 1,
        /// The block stride of `src`.
        src_block: u32 = 1,
        /// The repeat stride of `dst`.
        dst_repeat: u32 = 8,
        /// The repeat stride of `src`.
        src_repeat: u32 = 8,
    }
}

masked_instruction! {
    /// Applies a function to each pair of elements.
    VectorBinary / VectorBinaryIssue = "vec_binary": Map {
        /// The function.
        op: VectorBinaryOp,
        /// The element type.
        dtype: DType,
        /// The results.
        dst: Address as Update,
        /// The first arguments.
        a: Address as Read,
        /// The second arguments.
        b: Address as Read,
        /// The block stride of `dst`.
        dst_block: u32 = 1,
        /// The block stride of `a`.
        a_block: u32 = 1,
        /// The block stride of `b`.
        b_block: u32 = 1,
        /// The repeat stride of `dst`.
        dst_repeat: u32 = 8,
        /// The repeat stride of `a`.
        a_repeat: u32 = 8,
        /// The repeat stride of `b`.
        b_repeat: u32 = 8,
    }
}

masked_instruction! {
    /// Applies a function to each element and one scalar.
    VectorScalar / VectorScalarIssue = "vec_scalar": Map {
        /// The function.
        op: VectorScalarOp,
        /// The type of the elements read, and of the scalar.
        dtype: DType,
        /// The results.
        dst: Address as Update,
        /// The first arguments.
        src: Address as Read,
        /// The scalar.
        value: Bits,
        /// Whether the work and the results are in fp32, as `vaxpy` allows for fp16.
        widen: bool = false,
        /// The block stride of `dst`.
        dst_block: u32 = 1,
        /// The block stride of `src`.
        src_block: u32 = 1,
        /// The repeat stride of `dst`.
        dst_repeat: u32 = 8,
        /// The repeat stride of `src`.
        src_repeat: u32 = 8,
    }
}

impl VectorScalar {
    /// The type of the results.
    pub const fn written_type(&self) -> DType {
        if self.widen { DType::F32 } else { self.dtype }
    }
}

masked_instruction! {
    /// Writes one scalar to each element.
    VectorDup / VectorDupIssue = "vec_dup": Map {
        /// The element type.
        dtype: DType,
        /// The elements.
        dst: Address as Write,
        /// The scalar.
        value: Bits,
        /// The block stride of `dst`.
        dst_block: u32 = 1,
        /// The repeat stride of `dst`.
        dst_repeat: u32 = 8,
    }
}

masked_instruction! {
    /// Converts each element; to its own type, rounds it to a whole number. The narrower side has
    /// fewer than eight blocks in a repeat, so its repeat stride is usually not 8.
    VectorConvert / VectorConvertIssue = "vec_convert": Map {
        /// The type of the results.
        dst_type: DType,
        /// The type of the arguments.
        src_type: DType,
        /// The results.
        dst: Address as Write,
        /// The arguments.
        src: Address as Read,
        /// The repeat stride of `dst`.
        dst_repeat: u32,
        /// The repeat stride of `src`.
        src_repeat: u32,
        /// How an inexact value is rounded.
        rounding: Rounding = Rounding::NearestEven,
        /// Whether an integer result that is out of range wraps, rather than saturating.
        wrap: bool = false,
        /// The block stride of `dst`.
        dst_block: u32 = 1,
        /// The block stride of `src`.
        src_block: u32 = 1,
    }
}

masked_instruction! {
    /// Writes a bit for each element, set where the relation holds. Every repeat writes all its bits.
    VectorCompare / VectorCompareIssue = "vec_compare": Map {
        /// How an element of `a` must compare.
        relation: CompareOp,
        /// The element type.
        dtype: DType,
        /// The bits, lowest first.
        dst: Address as Write,
        /// The left sides.
        a: Address as Read,
        /// The right sides.
        b: Option<Address> as Read = 0,
        /// Without `b`, the one right side.
        value: Bits = 0,
        /// The block stride of `a`.
        a_block: u32 = 1,
        /// The block stride of `b`.
        b_block: u32 = 1,
        /// The repeat stride of `a`.
        a_repeat: u32 = 8,
        /// The repeat stride of `b`.
        b_repeat: u32 = 8,
    }
}

masked_instruction! {
    /// Takes each element from `a` where its bit is set, and else from `b`.
    VectorSelect / VectorSelectIssue = "vec_select": Map {
        /// The element type.
        dtype: DType,
        /// The results.
        dst: Address as Write,
        /// A bit for each lane of each repeat, lowest first.
        bits: Address as Read,
        /// The elements for set bits.
        a: Address as Read,
        /// The elements for clear bits.
        b: Option<Address> as Read = 0,
        /// Without `b`, the one element for clear bits.
        value: Bits = 0,
        /// The block stride of `dst`.
        dst_block: u32 = 1,
        /// The block stride of `a`.
        a_block: u32 = 1,
        /// The block stride of `b`.
        b_block: u32 = 1,
        /// The repeat stride of `dst`.
        dst_repeat: u32 = 8,
        /// The repeat stride of `a`.
        a_repeat: u32 = 8,
        /// The repeat stride of `b`.
        b_repeat: u32 = 8,
    }
}

masked_instruction! {
    /// Folds each repeat, block or pair by a tree of adjacent lanes, and packs the results.
    VectorReduce / VectorReduceIssue = "vec_reduce": Reduce {
        /// The fold.
        op: VectorReduceOp,
        /// The element type.
        dtype: DType,
        /// The results, which need only the alignment of an element.
        dst: Address as Write,
        /// The elements.
        src: Address as Read,
        /// What `vcmax` and `vcmin` write. Of equal lanes the first counts.
        order: ReduceOrder = ReduceOrder::Value,
        /// Whether `vcadd`, `vcmax` or `vcmin` folds all repeats into one result, as the
        /// accumulator register does. An index then counts from the first repeat, and each half
        /// of a pair takes four bytes.
        total: bool = false,
        /// The distance between the results of two repeats, in the size of one repeat's.
        dst_repeat: u32 = 1,
        /// The block stride of `src`.
        src_block: u32 = 1,
        /// The repeat stride of `src`.
        src_repeat: u32 = 8,
    }
}

impl VectorReduce {
    /// The lanes that fold into one result, unless the whole repeat does.
    pub const fn group(&self) -> Option<u32> {
        use VectorReduceOp::*;
        match self.op {
            Sum | Max | Min => None,
            BlockSum | BlockMax | BlockMin => Some(256 / self.dtype.bits()),
            PairSum => Some(2),
        }
    }

    /// Where in a whole repeat's result the value and the index lie, as ranges of bytes.
    pub fn slots(&self) -> [std::ops::Range<usize>; 2] {
        let width = self.dtype.bytes_for(1) as usize;
        let half = if self.total { 4 } else { width };
        match self.order {
            ReduceOrder::Value => [0..width, 0..0],
            ReduceOrder::Index => [0..0, 0..4],
            ReduceOrder::ValueIndex => [0..half, half..2 * half],
            ReduceOrder::IndexValue => [half..2 * half, 0..half],
        }
    }
}

masked_instruction! {
    /// Reads the element, or the block, at each of a list of byte offsets.
    VectorGather / VectorGatherIssue = "vec_gather": Move {
        /// The element type.
        dtype: DType,
        /// The results.
        dst: Address as Write,
        /// A `u32` for each result.
        offsets: Address as Route,
        /// What the offsets count from.
        src: Address as Read,
        /// The bytes from `src` on that the offsets may reach.
        bytes: u64,
        /// Whether each offset names a whole block.
        blocks: bool = false,
        /// The repeat stride of `dst`.
        dst_repeat: u32 = 8,
    }
}

impl VectorGather {
    /// The bytes that one offset names.
    pub const fn item_bytes(&self) -> u64 {
        if self.blocks { super::BLOCK_BYTES } else { self.dtype.bytes_for(1) }
    }
}

instruction! {
    /// Fills a block with each element, eight in a repeat.
    VectorSpread / VectorSpreadIssue = "vec_brcb": Move {
        /// The element type.
        dtype: DType,
        /// The blocks.
        dst: Address as Write,
        /// The elements.
        src: Address as Read,
        /// The number of repeats.
        repeats: u32,
        /// The block stride of `dst`.
        dst_block: u32 = 1,
        /// The repeat stride of `dst`.
        dst_repeat: u32 = 8,
    }
}

instruction! {
    /// Keeps some elements of each row, and packs them all together.
    VectorCompress / VectorCompressIssue = "vec_compress": Move {
        /// The element type.
        dtype: DType,
        /// The elements kept. With `bits`, there must be room for all.
        dst: Address as Write,
        /// The first row.
        src: Address as Read,
        /// The elements of a row.
        count: u32,
        /// One element of every so many is kept: 1, 2 or 4.
        every: u8 = 1,
        /// Which of them.
        phase: u8 = 0,
        /// Of those, only the ones whose bit is set here. Every row uses the same bits.
        bits: Option<Address> as Route = 0,
        /// Receives the number kept as an `i64`, in place of the hardware's register.
        dst_count: Option<Address> as Write = 0,
        /// The number of rows.
        rows: u32 = 1,
        /// The block stride of `src`.
        src_block: u32 = 1,
        /// Blocks between the starts of rows.
        src_repeat: u32 = 8,
    }
}

instruction! {
    /// Transposes a small tile in each repeat: at most 32 x 32 bytes, 16 x 16 elements of 16 bits, or
    /// 16 x 8 or 8 x 16 of 32 bits.
    VectorTranspose / VectorTransposeIssue = "vec_transpose": Move {
        /// The element type.
        dtype: DType,
        /// The first row written.
        dst: Address as Write,
        /// The first row read.
        src: Address as Read,
        /// The rows of a tile read.
        rows: u8,
        /// The columns of a tile read.
        cols: u8,
        /// Blocks between the rows written.
        dst_block: u32,
        /// Blocks between the rows read.
        src_block: u32,
        /// The number of tiles.
        repeats: u32 = 1,
        /// Blocks between the tiles written.
        dst_repeat: u32 = 0,
        /// Blocks between the tiles read.
        src_repeat: u32 = 0,
    }
}

instruction! {
    /// Sorts each 32 values, largest first, into 8-byte records of a value and its index. Equal
    /// values keep their order, and a NaN counts as beyond the infinity of its sign.
    VectorSort / VectorSortIssue = "vec_sort": Opaque {
        /// The type of the values.
        dtype: DType,
        /// The records.
        dst: Address as Write,
        /// The values.
        src: Address as Read,
        /// A `u32` for each value.
        indices: Address as Read,
        /// The number of values.
        count: u32,
    }
}

instruction! {
    /// Merges each four adjacent sorted lists of records into one.
    VectorMerge / VectorMergeIssue = "vec_merge": Opaque {
        /// The type of the values.
        dtype: DType,
        /// The longer lists.
        dst: Address as Write,
        /// The lists.
        src: Address as Read,
        /// The records of each list; the last may have fewer.
        run: u32,
        /// The records of all lists.
        count: u32,
    }
}

instruction! {
    /// Merges up to four sorted lists of records that lie anywhere. Of equal values, those of the
    /// earlier list come first.
    VectorMergeLists / VectorMergeListsIssue = "vec_merge_lists": Opaque {
        /// The type of the values.
        dtype: DType,
        /// The merged list.
        dst: Address as Write,
        /// The first list.
        a: Address as Read,
        /// Its records.
        a_count: u32,
        /// The second list.
        b: Address as Read,
        /// Its records.
        b_count: u32,
        /// The third list.
        c: Option<Address> as Read = 0,
        /// Its records.
        c_count: u32 = 0,
        /// The fourth list.
        d: Option<Address> as Read = 0,
        /// Its records.
        d_count: u32 = 0,
    }
}

instruction! {
    /// Stands for a call of the vendor's math library on dense rows. Its results are correctly
    /// rounded, and it costs as much as `steps` instructions that each wait for the last.
    VectorMath / VectorMathIssue = "vec_math": Map {
        /// The function.
        function: MathFunction,
        /// The type of the results.
        dst_type: DType,
        /// The type of the arguments.
        src_type: DType,
        /// The results.
        dst: Address as Write,
        /// The first arguments.
        a: Address as Read,
        /// The number of elements.
        count: u32,
        /// The second arguments.
        b: Option<Address> as Read = 0,
        /// The third arguments.
        c: Option<Address> as Read = 0,
        /// How a result is rounded.
        rounding: Rounding = Rounding::NearestEven,
        /// The instructions that it stands for.
        steps: u32 = 1,
    }
}
