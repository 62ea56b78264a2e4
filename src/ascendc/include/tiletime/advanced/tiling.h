// The tiling structures of the high-level calls, and what else the host and the kernel share. Ours read
// only shapes from them.
#pragma once
#include "tiletime/tiling/data.h"

// Each has the words of the vendor's, so that structures which hold one keep their layout. It starts with
// the fields that ours read, or that kernels fill in themselves.
#define TILETIME_WORD(name) TILING_DATA_FIELD_DEF(uint32_t, name)
#define TILETIME_TILING(Name, words, ...)                       \
    namespace AscendC::tiling {                                 \
    struct Name##Fields {                                       \
        __VA_ARGS__                                             \
    };                                                          \
    struct Name {                                               \
        __VA_ARGS__                                             \
        uint32_t unused[words - sizeof(Name##Fields) / 4] = {}; \
    };                                                          \
    }                                                           \
    using AscendC::tiling::Name;                                \
    namespace optiling {                                        \
    using ::Name;                                               \
    }
// clang-format off
#define TILETIME_ROWS TILETIME_WORD(bLength) TILETIME_WORD(sLength) TILETIME_WORD(hLength) TILETIME_WORD(originalHLength)
TILETIME_TILING(SoftMaxTiling, 16, TILETIME_WORD(srcM) TILETIME_WORD(srcK) TILETIME_WORD(srcSize)
    TILETIME_WORD(outMaxM) TILETIME_WORD(outMaxK) TILETIME_WORD(outMaxSize) TILETIME_WORD(splitM)
    TILETIME_WORD(splitK) TILETIME_WORD(splitSize) TILETIME_WORD(reduceM) TILETIME_WORD(reduceK)
    TILETIME_WORD(reduceSize) TILETIME_WORD(rangeM) TILETIME_WORD(tailM) TILETIME_WORD(tailSplitSize)
    TILETIME_WORD(tailReduceSize))
TILETIME_TILING(RmsNormTiling, 12, TILETIME_ROWS TILING_DATA_FIELD_DEF(float, reciprocalOfHLength)
    TILETIME_WORD(mainBshLength) TILETIME_WORD(mainBsLength) TILETIME_WORD(mainBsLengthAlign) TILETIME_WORD(loopRound)
    TILETIME_WORD(inputTailPos) TILETIME_WORD(tailBshLength) TILETIME_WORD(tailBsLength))
TILETIME_TILING(LayerNormTiling, 26, TILETIME_ROWS)
TILETIME_TILING(LayerNormSeparateTiling, 26, TILETIME_WORD(aLength) TILETIME_WORD(rLength))
TILETIME_TILING(DeepNormTiling, 26, TILETIME_ROWS)
TILETIME_TILING(LayerNormGradTiling, 30, TILETIME_WORD(stackBufferSize) TILETIME_ROWS)
TILETIME_TILING(LayerNormGradBetaTiling, 20, TILETIME_WORD(stackBufferSize) TILETIME_ROWS)
TILETIME_TILING(GroupNormTiling, 30, TILETIME_WORD(n) TILETIME_WORD(c) TILETIME_WORD(hw) TILETIME_WORD(g) TILETIME_WORD(d)
    TILETIME_WORD(hwAlignSize))
TILETIME_TILING(BatchNormTiling, 20, TILETIME_WORD(originalBLength) TILETIME_WORD(meanVarSize))
TILETIME_TILING(PadTiling, 26, TILETIME_WORD(srcHeight) TILETIME_WORD(srcWidth) TILETIME_WORD(srcOriWidth))
TILETIME_TILING(UnPadTiling, 8, TILETIME_WORD(srcHeight) TILETIME_WORD(srcWidth))
TILETIME_TILING(TopkTiling, 28, TILETIME_WORD(tmpLocalSize))
TILETIME_TILING(ConfusionTransposeTiling, 18, TILETIME_WORD(batches) TILETIME_WORD(heads) TILETIME_WORD(length) TILETIME_WORD(width))
#undef TILETIME_ROWS
#undef TILETIME_TILING
#undef TILETIME_WORD
// clang-format on

namespace AscendC::tiling {
using LogSoftMaxTiling = SoftMaxTiling;
}
using AscendC::tiling::LogSoftMaxTiling;
namespace optiling {
using ::LogSoftMaxTiling;
}

namespace AscendC {
enum class ReducePattern : uint32_t { AR, RA };
enum class TopKMode { TOPK_NORMAL, TOPK_NSMALL };
enum class SortType { RADIX_SORT, MERGE_SORT };
struct SortConfig {
    SortType type = SortType::RADIX_SORT;
    bool isDescend = false;
};

namespace detail {
// Two lists of records.
constexpr long sort_scratch(long count) { return 16 * tiletime::round_up(count, 32); }
}  // namespace detail
}  // namespace AscendC
