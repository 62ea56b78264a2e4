//! Element types and rounding modes.

named_enum! {
    /// The type of a tensor element, a vector lane or a scalar.
    pub enum DType {
        /// One byte in memory, 0 or 1.
        Bool = "bool",
        I4 = "i4",
        I8 = "i8",
        I16 = "i16",
        I32 = "i32",
        I64 = "i64",
        U8 = "u8",
        U16 = "u16",
        U32 = "u32",
        U64 = "u64",
        F64 = "f64",
        F32 = "f32",
        /// Four bytes in memory, with fp32's exponent and 10 mantissa bits.
        Hf32 = "hf32",
        F16 = "f16",
        Bf16 = "bf16",
        /// The finite variant (e4m3fn), whose largest value is 448.
        E4m3 = "e4m3",
        E5m2 = "e5m2",
        Hif8 = "hif8",
        /// Two to a byte, the even element in the low nibble.
        E2m1 = "e2m1",
        /// Two to a byte, the even element in the low nibble.
        E1m2 = "e1m2",
        /// An MX scale: a bare exponent.
        E8m0 = "e8m0",
        /// The e4m3 with infinities, whose largest value is 240.
        E4m3Inf = "e4m3inf",
    }
}

impl DType {
    /// The width of one element in memory.
    #[inline]
    pub const fn bits(self) -> u32 {
        use DType::*;
        match self {
            I4 | E2m1 | E1m2 => 4,
            Bool | I8 | U8 | E4m3 | E5m2 | Hif8 | E8m0 | E4m3Inf => 8,
            I16 | U16 | F16 | Bf16 => 16,
            I32 | U32 | F32 | Hf32 => 32,
            I64 | U64 | F64 => 64,
        }
    }

    /// The bytes that `count` packed elements take.
    #[inline]
    pub const fn bytes_for(self, count: u64) -> u64 {
        count.saturating_mul(self.bits() as u64).div_ceil(8)
    }

    /// The unsigned integer type of the same width; a 4-bit type has none, and stays as it is.
    #[must_use]
    pub const fn unsigned(self) -> DType {
        match self.bits() {
            8 => DType::U8,
            16 => DType::U16,
            32 => DType::U32,
            64 => DType::U64,
            _ => self,
        }
    }

    /// Whether this is a floating-point format.
    #[inline]
    pub const fn is_float(self) -> bool {
        !self.is_integer() && !matches!(self, DType::Bool)
    }

    /// Whether this is a signed or unsigned integer; `bool` is neither.
    #[inline]
    pub const fn is_integer(self) -> bool {
        use DType::*;
        self.is_signed_integer() || matches!(self, U8 | U16 | U32 | U64)
    }

    /// Whether this is a two's complement integer.
    #[inline]
    pub const fn is_signed_integer(self) -> bool {
        use DType::*;
        matches!(self, I4 | I8 | I16 | I32 | I64)
    }
}

named_enum! {
    /// How a value that a format cannot hold exactly is rounded.
    pub enum Rounding {
        NearestEven = "nearest_even",
        NearestAway = "nearest_away",
        Floor = "floor",
        Ceil = "ceil",
        TowardZero = "toward_zero",
        Odd = "odd",
    }
}
