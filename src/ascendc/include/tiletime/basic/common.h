// The constants, enumerations and small helpers of the basic API.
#pragma once
#include <assert.h>

#include <cstdint>

#include "tiletime/basic/traits.h"
#include "tiletime/hidden.h"
#include "tiletime/position.h"

#ifndef likely
#define likely(condition) (!!(condition))
#define unlikely(condition) (!!(condition))
#endif
#define ASCEND_IS_AIC constexpr(::tiletime::on_cube)
#define ASCEND_IS_AIV constexpr(!::tiletime::on_cube)

#define ASCEND_IS_NOT_AIC ASCEND_IS_AIV
#define ASC_IS_AIC ASCEND_IS_AIC
#define ASC_IS_AIV ASCEND_IS_AIV

#define ASCEND_IS_NOT_AIV ASCEND_IS_AIC
#define ASC_DEVKIT_MAJOR 9
#define ASC_DEVKIT_MINOR 1

// These check nothing on a card.
#define ASCENDC_ASSERT(...)
#define ASCENDC_DEBUG_ASSERT(...)
#define KERNEL_LOG(...)
#define ASCENDC_REPORT_NOT_SUPPORT(...)
#ifndef ASSERT
#define ASSERT(...)
#endif

// A struct whose constructor takes its fields in their order. Overloads that differ only in such a
// struct are told apart by the fewest values that each takes in braces.
#define TILETIME_PARAMETERS(...) TILETIME_AT_LEAST(2, __VA_ARGS__)
#define TILETIME_AT_LEAST(fewest, Name, ...)                                                                      \
    struct Name##Fields {                                                                                         \
        __VA_ARGS__;                                                                                              \
    };                                                                                                            \
    struct Name : Name##Fields {                                                                                  \
        constexpr Name() : Name##Fields{} {}                                                                      \
        template <class... Values,                                                                                \
                  class = std::enable_if_t<(sizeof...(Values) >= fewest) && !(std::is_pointer_v<Values> || ...)>> \
        constexpr Name(Values... values) : Name##Fields{values...} {}                                             \
    }

using fp8_e8m0_t = float8_e8m0_t;
using int4b_t = tiletime::Int4;

namespace AscendC {
using ::int4b_t;
using ::printf;
using ::QuantMode_t;
using fp8_e4m3fn_t = ::fp8_e4m3fn_t;
using fp8_e5m2_t = ::fp8_e5m2_t;
using fp8_e8m0_t = ::fp8_e8m0_t;
// In L0 these say that a product takes scales.
using mx_fp8_e4m3_t = tt::Narrow<tt::DType::E4m3, true>;
using mx_fp8_e5m2_t = tt::Narrow<tt::DType::E5m2, true>;
using TTagType = int32_t;
using TEventID = int8_t;
using TBufHandle = uint8_t*;

constexpr int32_t MIX = 0, AIC = 1, AIV = 2;
constexpr int32_t g_coreType = tt::on_cube ? AIC : AIV;

constexpr uint32_t TOTAL_UB_SIZE = (tt::is_950 ? 248 : 192) * 1024,
                   TOTAL_VEC_LOCAL_SIZE = (tt::is_950 ? 248 : 184) * 1024;
constexpr uint32_t TMP_UB_SIZE = 8 * 1024, TMP_UB_OFFSET = TOTAL_VEC_LOCAL_SIZE;
constexpr uint32_t TOTAL_L1_SIZE = 512 * 1024 - (tt::is_950 ? 0 : 128), TOTAL_L0A_SIZE = 64 * 1024,
                   TOTAL_L0B_SIZE = 64 * 1024;
constexpr uint32_t TOTAL_L0C_SIZE = (tt::is_950 ? 256 : 128) * 1024, VECTOR_REG_WIDTH = 256, ONE_BLOCK_SIZE = 32;
constexpr uint16_t ONE_BLK_SIZE = 32, ONE_REPEAT_BYTE_SIZE = 256, DEFAULT_C0_SIZE = 32;
constexpr int32_t BLOCK_CUBE = 16, CUBE_MAX_SIZE = 256, DEFAULT_BLK_NUM = 8, DEFAULT_BLK_STRIDE = 1,
                  DEFAULT_REPEAT_STRIDE = 8, HALF_DEFAULT_REPEAT_STRIDE = 4, ONE_FOURTH_DEFAULT_REPEAT_STRIDE = 2,
                  MAX_REPEAT_TIMES = 255, ONE_BYTE_BIT_SIZE = 8, PAD_SIZE = 4, HALF_MASK_LEN = 64, FULL_MASK_LEN = 128,
                  K_MAX_DIM = 8, B16_BYTE_SIZE = 2, B32_BYTE_SIZE = 4, B16_DATA_NUM_PER_BLOCK = 16,
                  B32_DATA_NUM_PER_BLOCK = 8, B16_DATA_NUM_PER_REPEAT = 128, B32_DATA_NUM_PER_REPEAT = 64,
                  ONE_BLK_HALF_NUM = 16, ONE_BLK_FLOAT_NUM = 8, ONE_REPEAT_HALF_SIZE = 128, ONE_REPEAT_FLOAT_SIZE = 64,
                  BRCB_BROADCAST_NUMBER = 8, NCHW_CONV_ADDR_LIST_SIZE = 16, MRG_SORT_ELEMENT_LEN = 4,
                  BYTE_PER_FRACTAL = 512, C0_NUM_PER_FRACTAL = 16, BYTE_PER_C0 = 32, BLOCK_COUNT = 16,
                  B8_DATA_NUM_PER_BLOCK = 32, B8_DATA_NUM_PER_REPEAT = 256, B64_DATA_NUM_PER_REPEAT = 32,
                  B8_BYTE_SIZE = 1, B64_BYTE_SIZE = 8, MAX_REPEAT_FLOAT_SIZE = 64 * 255,
                  MAX_REPEAT_HALF_SIZE = 128 * 255, VDEQ_TENSOR_SIZE = 16;
constexpr uint32_t F32_INF = 0x7f800000, F32_NEG_INF = 0xff800000, F32_NAN = 0x7fc00000;
constexpr uint64_t FULL_MASK = ~0ul, MASK_PLACEHOLDER = 0, MASK_PLACEHOLDER_LIST[2] = {0, 0};
constexpr uint16_t SYNC_AIC_FLAG = 11, SYNC_AIV_FLAG = 12, SYNC_AIC_AIV_FLAG = 13, SYNC_AIV_ONLY_ALL = 14;

// An operator's kernel has macros of these names instead, some with other values.
#ifndef TILETIME_OPERATOR
// clang-format off
enum DataType {
    DT_FLOAT, DT_FLOAT16, DT_INT8, DT_INT32, DT_UINT8, DT_INT16, DT_UINT16, DT_INT64, DT_UINT32, DT_UINT64, DT_BOOL,
    DT_DOUBLE, DT_BF16 = 26, DT_UNDEFINED, DT_INT4, DT_HIFLOAT8 = 33, DT_FLOAT8_E5M2, DT_FLOAT8_E4M3FN, DT_FLOAT8_E8M0,
    DT_FLOAT4_E2M1 = 39, DT_FLOAT4_E1M2,
};
// clang-format on
#endif

using QuePosition = TPosition;
enum class Hardware : uint8_t { GM, UB, L1, L0A, L0B, L0C, BIAS, FIXBUF, MAX };
enum class DataFormat : uint8_t { ND, NZ, NCHW, NC1HWC0, NHWC, NCDHW, NDC1HWC0, FRACTAL_Z_3D };
enum class CacheMode { CACHE_MODE_DISABLE, CACHE_MODE_NORMAL, CACHE_MODE_LAST, CACHE_MODE_PERSISTENT = 4 };
enum class CacheRwMode { READ = 1, WRITE, RW };
enum class MaskMode : uint8_t { NORMAL, COUNTER };
enum class RoundMode : uint8_t {
    CAST_NONE,
    CAST_RINT,
    CAST_FLOOR,
    CAST_CEIL,
    CAST_ROUND,
    CAST_TRUNC,
    CAST_ODD,
    UNKNOWN = 0xff
};
enum class CMPMODE : uint8_t { LT, GT, EQ, LE, GE, NE };
enum class SELMODE : uint8_t { VSEL_CMPMASK_SPR, VSEL_TENSOR_SCALAR_MODE, VSEL_TENSOR_TENSOR_MODE };
enum class ReduceOrder : uint8_t { ORDER_VALUE_INDEX, ORDER_INDEX_VALUE, ORDER_ONLY_VALUE, ORDER_ONLY_INDEX };
enum class ReduceType { NONE = -1, SUM, MAX, MIN };

// Every algorithm of a function gives the same, correctly rounded result here.
#define TILETIME_ALGORITHMS(Name, ...)  \
    enum class Name##Algo{__VA_ARGS__}; \
    struct Name##Config {               \
        Name##Algo algo = {};           \
    };
#define TILETIME_PRECISIONS(Name)                                                                  \
    TILETIME_ALGORITHMS(Name, INTRINSIC, DIFF_COMPENSATION, FAST_INVERSE, PRECISION_1ULP_FTZ_TRUE, \
                        PRECISION_1ULP_FTZ_FALSE, PRECISION_0ULP_FTZ_TRUE, PRECISION_0ULP_FTZ_FALSE)
TILETIME_PRECISIONS(Div)
TILETIME_PRECISIONS(Exp)
TILETIME_PRECISIONS(Ln)
TILETIME_PRECISIONS(Log)
TILETIME_PRECISIONS(Log2)
TILETIME_PRECISIONS(Log10)
TILETIME_PRECISIONS(Reciprocal)
TILETIME_PRECISIONS(Rsqrt)
TILETIME_PRECISIONS(Sqrt)
#undef TILETIME_PRECISIONS

constexpr Hardware GetPhyType(TPosition position) {
    switch (position) {
        case TPosition::GM:
        case TPosition::CO2:
            return Hardware::GM;
        case TPosition::A2:
            return Hardware::L0A;
        case TPosition::B2:
            return Hardware::L0B;
        case TPosition::C2:
            return Hardware::BIAS;
        case TPosition::CO1:
            return Hardware::L0C;
        case TPosition::C2PIPE2GM:
            return Hardware::FIXBUF;
        case TPosition::VECIN:
        case TPosition::VECOUT:
        case TPosition::VECCALC:
            return Hardware::UB;
        default:
            return Hardware::L1;
    }
}

namespace detail {
constexpr long space_of(Hardware memory) {
    return memory == Hardware::BIAS ? tt::Space::Bt : memory == Hardware::FIXBUF ? tt::Space::Fb : long(memory);
}
constexpr long space_of(TPosition position) { return space_of(GetPhyType(position)); }
constexpr long rounding_of(RoundMode mode) {
    using R = tt::Rounding;
    return mode == RoundMode::CAST_FLOOR   ? R::Floor
           : mode == RoundMode::CAST_CEIL  ? R::Ceil
           : mode == RoundMode::CAST_ROUND ? R::NearestAway
           : mode == RoundMode::CAST_TRUNC ? R::TowardZero
           : mode == RoundMode::CAST_ODD   ? R::Odd
                                           : R::NearestEven;
}
constexpr long relation_of(CMPMODE mode) {
    using C = tt::CompareOp;
    constexpr long relations[] = {C::Lt, C::Gt, C::Eq, C::Le, C::Ge, C::Ne};
    return relations[int(mode)];
}
}  // namespace detail

constexpr int16_t GetDataBlockSizeInBytes() { return ONE_BLK_SIZE; }
constexpr uint32_t GetVecLen() { return VECTOR_REG_WIDTH; }
constexpr uint32_t GetUBSizeInBytes() { return TOTAL_UB_SIZE; }

inline int64_t GetBlockNum() { return __tt_builtin(tt::Builtin::Blocks); }
inline int64_t GetBlockIdx() { return tt::vector_index(); }
inline int64_t GetSubBlockIdx() { return tt::on_cube ? 0 : __tt_builtin(tt::Builtin::SubBlock); }
inline int64_t GetSubBlockNum() { return tt::on_cube ? 1 : __tt_vectors(); }
inline int64_t GetTaskRatio() { return GetSubBlockNum(); }
inline int64_t GetTaskRation() { return GetSubBlockNum(); }
}  // namespace AscendC

using AscendC::g_coreType;
