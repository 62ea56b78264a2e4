// What the host asks about the high-level calls.
#pragma once
#include <vector>

#include "tiletime/advanced/tiling.h"

namespace ge {
enum DataType {
    DT_FLOAT,
    DT_FLOAT16,
    DT_INT8,
    DT_INT32,
    DT_UINT8,
    DT_INT16 = 6,
    DT_UINT16,
    DT_UINT32,
    DT_INT64,
    DT_BF16 = 27
};

class Shape {
    std::vector<int64_t> extents;

  public:
    Shape() = default;
    explicit Shape(const std::vector<int64_t>& extents) : extents(extents) {}
    size_t GetDimNum() const { return extents.size(); }
    int64_t GetDim(size_t axis) const { return extents[axis]; }
    std::vector<int64_t> GetDims() const { return extents; }
    int64_t GetShapeSize() const {
        int64_t size = 1;
        for (const int64_t extent : extents) size *= extent;
        return size;
    }
};
}  // namespace ge

namespace AscendC {
using TensorShape = ge::Shape;
enum class ReducePattern : uint32_t { AR, RA };

namespace detail {
// Enough for four rows of floats, within bounds that leave a kernel its own buffers.
inline void scratch_sizes(int64_t elements, uint32_t& most, uint32_t& least) {
    least = 2048, most = tiletime::least(tiletime::round_up(elements, 128) * 16, 32768);
}
}  // namespace detail

#define TILETIME_SCRATCH(Name)                                                                  \
    inline void Name(const ge::Shape& shape, uint32_t, bool, uint32_t& most, uint32_t& least) { \
        detail::scratch_sizes(shape.GetShapeSize(), most, least);                               \
    }
#define TILETIME_SIZES(Name) TILETIME_SCRATCH(Get##Name##MaxMinTmpSize)
// clang-format off
TILETIME_SIZES(Acosh) TILETIME_SIZES(Axpy) TILETIME_SIZES(Ceil) TILETIME_SIZES(Clamp) TILETIME_SIZES(Cos)
TILETIME_SIZES(Cosh) TILETIME_SIZES(Erf) TILETIME_SIZES(Exp) TILETIME_SIZES(Floor) TILETIME_SIZES(Frac)
TILETIME_SIZES(GeGLU) TILETIME_SIZES(Log) TILETIME_SIZES(ReGlu) TILETIME_SIZES(Round) TILETIME_SIZES(Sigmoid)
TILETIME_SIZES(Sign) TILETIME_SIZES(Sin) TILETIME_SIZES(Sinh) TILETIME_SIZES(Tanh) TILETIME_SIZES(Trunc)
TILETIME_SIZES(Xor) TILETIME_SCRATCH(GetSiluTmpSize) TILETIME_SCRATCH(GetSwishTmpSize)
// clang-format on
#undef TILETIME_SIZES
#undef TILETIME_SCRATCH
                    inline void GetSwiGLUMaxMinTmpSize(const ge::Shape& shape, uint32_t, uint32_t& most,
                                                       uint32_t& least, bool) {
    detail::scratch_sizes(shape.GetShapeSize(), most, least);
}
inline void GetSumMaxMinTmpSize(uint32_t, uint32_t, bool, uint32_t& most, uint32_t& least) { most = least = 32; }
inline uint32_t GetGeluMinTmpSize(const ge::Shape&, uint32_t) { return 2048; }
inline void GetReduceSumMaxMinTmpSize(const ge::Shape&, ge::DataType, ReducePattern, bool, bool, uint32_t& most,
                                      uint32_t& least) {
    most = least = 32;
}
#define GetReduceMaxMaxMinTmpSize GetReduceSumMaxMinTmpSize
#define GetReduceMinMaxMinTmpSize GetReduceSumMaxMinTmpSize

// Room for eight rows at a time. Floats are worked on where they lie.
template <class... Rest>
uint32_t GetSoftMaxMinTmpSize(const ge::Shape& shape, uint32_t bytes, Rest...) {
    return 1024 + 8 * (128 + (bytes == 4 ? 0 : 4 * tiletime::round_up(shape.GetDim(shape.GetDimNum() - 1), 16)));
}
#define GetSoftMaxMaxTmpSize GetSoftMaxMinTmpSize
#define GetSoftMaxFlashV2MinTmpSize GetSoftMaxMinTmpSize
#define GetSoftMaxFlashV2MaxTmpSize GetSoftMaxMinTmpSize
template <class... Rest>
void SoftMaxTilingFunc(const ge::Shape&, const Rest&...) {}
#define SoftMaxFlashV2TilingFunc SoftMaxTilingFunc
}  // namespace AscendC
