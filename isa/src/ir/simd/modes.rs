//! The members of each family of operations.

named_enum! {
    /// How memory is spread over a register. The first operand is the pointer.
    ///
    /// The hardware cannot mask a contiguous load. There a mask only tells the checks where the lanes
    /// end that the function will use.
    pub enum Load {
        Whole = "vld",
        /// From an address that is aligned to a lane only.
        Unaligned = "vld.unaligned",
        /// One element into every lane.
        Broadcast = "vld.brc",
        /// One 32-byte block into every block.
        BroadcastBlock = "vld.blk",
        /// Eight elements, each filling a block.
        ElementToBlock = "vld.e2b",
        /// Each element twice.
        Upsample = "vld.us",
        /// The even elements of 512 bytes.
        Downsample = "vld.ds",
        /// Each element zero-extended to twice its width.
        Unpack = "vld.unpk",
        /// Each element zero-extended to four times its width.
        Unpack4 = "vld.unpk4",
        /// The even and the odd elements of 512 bytes, into two registers.
        Deinterleave = "vld.dintlv",
        /// Eight blocks. The second operand is their stride, in blocks.
        Strided = "vld.strided",
        /// The element at each lane's index. Bytes are zero-extended to 16 bits.
        Gather = "vld.gather",
        /// The blocks at the byte offsets in the first eight `u32` lanes.
        GatherBlocks = "vld.gather_blocks",
        /// A mask from 256 bits.
        Mask = "pld",
        /// A mask from 128 bits, each twice.
        MaskUpsample = "pld.us",
        /// A mask from the even ones of 512 bits.
        MaskDownsample = "pld.ds",
        /// A mask from one bit for each lane, at any address.
        MaskLanes = "pld.lanes",
    }
}

named_enum! {
    /// How a register is spread over memory. The first operands are the pointer and the register.
    pub enum Store {
        Whole = "vst",
        /// To an address that is aligned to a lane only.
        Unaligned = "vst.unaligned",
        /// Lane 0 alone.
        First = "vst.first",
        /// The low half of each lane.
        Pack = "vst.pk",
        /// The low quarter of each lane.
        Pack4 = "vst.pk4",
        /// Two registers, their lanes alternating.
        Interleave = "vst.intlv",
        /// Eight blocks. The third operand is their stride, in blocks.
        Strided = "vst.strided",
        /// Each lane to the element at its index. Of bytes, only the even lanes.
        Scatter = "vst.scatter",
        /// A mask's 256 bits.
        Mask = "pst",
        /// A mask's 128 even bits.
        MaskPack = "pst.pk",
        /// One bit for each lane of a mask, at any address.
        MaskLanes = "pst.lanes",
    }
}

named_enum! {
    /// Which later accesses wait for which earlier ones.
    pub enum Barrier {
        All = "all",
        StoreLoad = "store_load",
        LoadStore = "load_store",
        StoreStore = "store_store",
    }
}

named_enum! {
    /// A function of one lane. `vexp`, `vln` and `vsqrt` flush subnormal values to zero.
    pub enum LaneUnary {
        Abs = "vabs",
        Neg = "vneg",
        Relu = "vrelu",
        Not = "vnot",
        Exp = "vexp",
        Ln = "vln",
        Sqrt = "vsqrt",
    }
}

named_enum! {
    /// A function of two lanes. Integers wrap; `vdiv` and `vexpdif` flush subnormal values to zero.
    pub enum LaneBinary {
        Add = "vadd",
        Sub = "vsub",
        Mul = "vmul",
        Div = "vdiv",
        /// NaN if either is; +0 is above -0.
        Max = "vmax",
        /// NaN if either is; -0 is below +0.
        Min = "vmin",
        And = "vand",
        Or = "vor",
        Xor = "vxor",
        Shl = "vshl",
        /// Arithmetic on signed lanes.
        Shr = "vshr",
        /// `|a - b|`.
        AbsDiff = "vabsdif",
        /// `exp(a - b)`.
        ExpDiff = "vexpdif",
        /// `a` if it is positive, else `a * b`.
        Prelu = "vprelu",
    }
}

named_enum! {
    /// Arithmetic whose result outgrows a lane. A subtraction's carry is set where it does not borrow.
    pub enum Wide {
        /// The carry and the sum.
        Add = "vaddc",
        /// The same, with a mask of incoming carries.
        AddCarrying = "vaddcs",
        /// The carry and the difference.
        Sub = "vsubc",
        /// The same, with a mask of incoming carries: `a + !b + carry`.
        SubCarrying = "vsubcs",
        /// The low and the high half of the product.
        Mul = "vmull",
    }
}

named_enum! {
    /// A fold of the enabled lanes, by a tree of adjacent pairs.
    pub enum Reduce {
        /// Of the register. The sum of 16-bit integers has 32 bits.
        Sum = "vcadd",
        /// Of the register; lane 1 receives the index of the first such lane.
        Max = "vcmax",
        /// Of the register; lane 1 receives the index of the first such lane.
        Min = "vcmin",
        /// Of each 32-byte block.
        BlockSum = "vcgadd",
        /// Of each 32-byte block.
        BlockMax = "vcgmax",
        /// Of each 32-byte block.
        BlockMin = "vcgmin",
        /// Of each two lanes.
        PairSum = "vcpadd",
    }
}

named_enum! {
    /// Which 128 bins a histogram counts, and how.
    pub enum Histogram {
        /// Lanes equal to each of 0 to 127.
        Low = "vhist.low",
        /// Lanes equal to each of 128 to 255.
        High = "vhist.high",
        /// Lanes up to each of 0 to 127.
        CumulativeLow = "vhist.cumulative.low",
        /// Lanes up to each of 128 to 255.
        CumulativeHigh = "vhist.cumulative.high",
    }
}

named_enum! {
    /// A way to move or make lanes.
    pub enum Arrange {
        /// A copy. Without a mask it is free, as register allocation removes it.
        Move = "vmov",
        /// A scalar, or a register's lane 0, in every lane.
        Dup = "vdup",
        /// A register's last lane in every lane.
        DupLast = "vdup.last",
        /// A scalar plus the lane's number.
        Ramp = "vci",
        /// The same values in falling order, so that the last lane holds the scalar.
        RampDown = "vci.down",
        /// The first register's lane where the third operand, a mask, is set; else the second's.
        Select = "vsel",
        /// The first register's lane at each index of the second, modulo the number of lanes.
        Permute = "vselr",
        /// The lanes of two registers alternating, over two results.
        Interleave = "vintlv",
        /// The even and the odd lanes of two registers laid end to end.
        Deinterleave = "vdintlv",
        /// The low half of each lane, into the low half of the result.
        PackLow = "vpack.low",
        /// The low half of each lane, into the high half of the result.
        PackHigh = "vpack.high",
        /// The low half of the lanes, each extended to twice its width.
        UnpackLow = "vunpack.low",
        /// The high half of the lanes, each extended to twice its width.
        UnpackHigh = "vunpack.high",
        /// The enabled lanes moved together at the low end.
        Squeeze = "vsqz",
        /// For each lane, how many lanes below it are set in a mask.
        PrefixCount = "vusqz",
    }
}

named_enum! {
    /// The lanes that a fixed mask enables.
    pub enum LanePattern {
        All = "all",
        None = "none",
        First1 = "vl1",
        First2 = "vl2",
        First3 = "vl3",
        First4 = "vl4",
        First8 = "vl8",
        First16 = "vl16",
        First32 = "vl32",
        First64 = "vl64",
        First128 = "vl128",
        /// Lanes whose number is a multiple of 3.
        Every3 = "m3",
        /// Lanes whose number is a multiple of 4.
        Every4 = "m4",
        /// The low half.
        Half = "h",
        /// The low quarter.
        Quarter = "q",
    }
}

named_enum! {
    /// An operation that yields masks. Logic works on all 256 bits, whatever the lane type.
    pub enum MaskOp {
        /// Enables as many of the lowest lanes as a scalar says.
        First = "pfirst",
        /// A copy. Without a mask it is free, as register allocation removes it.
        Move = "pmov",
        And = "pand",
        Or = "por",
        Xor = "pxor",
        Not = "pnot",
        /// The first mask's bit where the third is set; else the second's.
        Select = "psel",
        /// The even bits, into the low half.
        PackLow = "ppack.low",
        /// The even bits, into the high half.
        PackHigh = "ppack.high",
        /// The low half, into the even bits.
        UnpackLow = "punpack.low",
        /// The high half, into the even bits.
        UnpackHigh = "punpack.high",
        /// The lanes of two masks alternating, over two results.
        Interleave = "pintlv",
        /// The even and the odd lanes of two masks laid end to end.
        Deinterleave = "pdintlv",
    }
}

const REGISTER: usize = super::REGISTER_BYTES as usize;
const BLOCK: usize = crate::instr::BLOCK_BYTES as usize;

impl Load {
    /// The bytes that it reads, with lanes of `width` bytes.
    #[inline(always)]
    pub const fn span(self, width: usize) -> usize {
        use Load::*;
        match self {
            Broadcast => width,
            ElementToBlock => REGISTER / BLOCK * width,
            BroadcastBlock | Mask => BLOCK,
            MaskUpsample => BLOCK / 2,
            MaskDownsample => 2 * BLOCK,
            MaskLanes => BLOCK / width,
            Unpack4 => REGISTER / 4,
            Upsample | Unpack => REGISTER / 2,
            Downsample | Deinterleave => 2 * REGISTER,
            Whole | Unaligned | Strided | Gather | GatherBlocks => REGISTER,
        }
    }
}

impl Store {
    /// The bytes that it writes with all lanes of `width` bytes enabled.
    #[inline(always)]
    pub const fn span(self, width: usize) -> usize {
        use Store::*;
        match self {
            First => width,
            Mask => BLOCK,
            MaskPack => BLOCK / 2,
            MaskLanes => BLOCK / width,
            Pack4 => REGISTER / 4,
            Pack => REGISTER / 2,
            Interleave => 2 * REGISTER,
            Whole | Unaligned | Strided | Scatter => REGISTER,
        }
    }
}

impl LanePattern {
    /// How many of a register's `lanes` it enables, if those are the first ones.
    pub fn leading(self, lanes: usize) -> Option<usize> {
        use LanePattern::*;
        let count = match self {
            Every3 | Every4 => return Option::None,
            All => lanes,
            Half => lanes / 2,
            Quarter => lanes / 4,
            None => 0,
            First1 => 1,
            First2 => 2,
            First3 => 3,
            First4 => 4,
            First8 => 8,
            First16 => 16,
            First32 => 32,
            First64 => 64,
            First128 => 128,
        };
        Some(count.min(lanes))
    }
}
