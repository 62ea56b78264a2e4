// What the host asks about the high-level calls.
#pragma once
#include <tuple>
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
    DT_UINT64,
    DT_DOUBLE,
    DT_BOOL,
    DT_BF16 = 27,
    DT_UNDEFINED,
    DT_INT4,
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
using TensorDataType = ge::DataType;

namespace detail {
// The first shape among a call's arguments, or an empty one.
template <class... Arguments>
ge::Shape shape_of(const Arguments&... arguments) {
    const ge::Shape* found = nullptr;
    const auto take = [&](const auto& one) {
        if constexpr (std::is_same_v<decltype(one), const ge::Shape&>) found = found ?: &one;
    };
    (take(arguments), ...);
    return found ? *found : ge::Shape();
}
// Answers with the last two numbers that a call may write. The most is enough for four rows of floats,
// within bounds that leave a kernel its own buffers.
template <class... Arguments>
bool give_sizes(long least, Arguments&&... arguments) {
    uint32_t* results[2] = {};
    const auto take = [&](auto&& one) {
        if constexpr (std::is_same_v<decltype(one), uint32_t&>) results[0] = std::exchange(results[1], &one);
    };
    (take(std::forward<Arguments>(arguments)), ...);
    const long wanted = tiletime::round_up(shape_of(arguments...).GetShapeSize(), 128) * 16;
    *results[0] = tiletime::most(least, tiletime::least(wanted, 32768)), *results[1] = least;
    return true;
}
inline int64_t from_end(const ge::Shape& shape, size_t axis) { return shape.GetDim(shape.GetDimNum() - 1 - axis); }
}  // namespace detail

#define TILETIME_ASKS(Name, least)                                               \
    template <class... Arguments>                                                \
    bool Name(Arguments&&... arguments) {                                        \
        return detail::give_sizes(least, std::forward<Arguments>(arguments)...); \
    }
#define TILETIME_SOME(Name) TILETIME_ASKS(Get##Name##MaxMinTmpSize, 2048)
// A block, for the calls that need none, since kernels make a buffer of it.
#define TILETIME_NONE(Name) TILETIME_ASKS(Get##Name##MaxMinTmpSize, 32)
// clang-format off
TILETIME_SOME(AntiQuantize) TILETIME_SOME(AscendAntiQuant) TILETIME_SOME(AscendDequant) TILETIME_SOME(AscendQuant)
TILETIME_SOME(BroadCast) TILETIME_SOME(CumSum) TILETIME_SOME(DeepNorm) TILETIME_SOME(Dequantize)
TILETIME_SOME(DropOut) TILETIME_SOME(Frac) TILETIME_SOME(GeGLU) TILETIME_SOME(Gelu) TILETIME_SOME(LayerNorm)
TILETIME_SOME(LayerNormGrad) TILETIME_SOME(LayerNormGradBeta) TILETIME_SOME(Mean) TILETIME_SOME(Normalize)
TILETIME_SOME(Quantize) TILETIME_SOME(ReGlu) TILETIME_SOME(RmsNorm) TILETIME_SOME(Select)
TILETIME_SOME(SelectWithBytesMask) TILETIME_SOME(Sign) TILETIME_SOME(SwiGLU) TILETIME_SOME(WelfordFinalize)
TILETIME_SOME(WelfordUpdate) TILETIME_SOME(Where) TILETIME_SOME(Xor) TILETIME_SOME(BatchNorm) TILETIME_SOME(GroupNorm)
TILETIME_NONE(Acos) TILETIME_NONE(Acosh) TILETIME_NONE(Arange) TILETIME_NONE(Asin) TILETIME_NONE(Asinh)
TILETIME_NONE(Atan) TILETIME_NONE(Atanh) TILETIME_NONE(Axpy) TILETIME_NONE(BitwiseAnd) TILETIME_NONE(Ceil)
TILETIME_NONE(Clamp) TILETIME_NONE(Cos) TILETIME_NONE(Cosh) TILETIME_NONE(Erf) TILETIME_NONE(Erfc) TILETIME_NONE(Exp)
TILETIME_NONE(Floor) TILETIME_NONE(Fma) TILETIME_NONE(Fmod) TILETIME_NONE(Hypot) TILETIME_NONE(IsInf)
TILETIME_NONE(IsNan) TILETIME_NONE(Lgamma) TILETIME_NONE(Log) TILETIME_NONE(Log10) TILETIME_NONE(Log2)
TILETIME_NONE(LogicalAnd) TILETIME_NONE(Pad) TILETIME_NONE(Power) TILETIME_NONE(ReduceMax) TILETIME_NONE(ReduceMean)
TILETIME_NONE(ReduceMin) TILETIME_NONE(ReduceSum) TILETIME_NONE(Rint) TILETIME_NONE(Round) TILETIME_NONE(Sigmoid)
TILETIME_NONE(Sin) TILETIME_NONE(SinCos) TILETIME_NONE(Sinh) TILETIME_NONE(Sum) TILETIME_NONE(Tan) TILETIME_NONE(Tanh)
TILETIME_NONE(Transpose) TILETIME_NONE(Trunc) TILETIME_NONE(UnPad)
TILETIME_ASKS(GetSiluTmpSize, 32) TILETIME_ASKS(GetSwishTmpSize, 32)
TILETIME_ASKS(GetSortMaxMinTmpSize, detail::sort_scratch(detail::shape_of(arguments...).GetShapeSize()));
#undef TILETIME_NONE
#undef TILETIME_SOME
#undef TILETIME_ASKS
// clang-format on

template <class Platform, class... Rest>
bool GetTopKMaxMinTmpSize(const Platform&, int32_t inner, Rest&&... rest) {
    return detail::give_sizes(detail::sort_scratch(inner), std::forward<Rest>(rest)...);
}
template <class... Arguments>
bool TopKTilingFunc(const Arguments&...) {
    return true;
}
template <class Platform>
uint32_t GetSortTmpSize(const Platform&, uint32_t count, uint32_t) {
    return 8 * count;
}
template <class Platform>
uint32_t GetConcatTmpSize(const Platform&, uint32_t, uint32_t) {
    return 0;
}
inline uint32_t GetGeluMinTmpSize(const ge::Shape&, uint32_t) { return 2048; }
inline uint32_t GetGeluMaxTmpSize(const ge::Shape&, uint32_t) { return 8192; }

// Room for eight rows at a time. Floats are worked on where they lie.
#define TILETIME_SOFTMAX(Name)                                                                               \
    template <class... Rest>                                                                                 \
    uint32_t Get##Name##MinTmpSize(const ge::Shape& shape, uint32_t bytes, Rest...) {                        \
        return 1024 + 8 * (128 + (bytes == 4 ? 0 : 4 * tiletime::round_up(detail::from_end(shape, 0), 16))); \
    }                                                                                                        \
    template <class... Rest>                                                                                 \
    uint32_t Get##Name##MaxTmpSize(Rest... rest) {                                                           \
        return Get##Name##MinTmpSize(rest...);                                                               \
    }                                                                                                        \
    template <class... Rest>                                                                                 \
    void Name##TilingFunc(const ge::Shape& shape, Rest&&... rest) {                                          \
        auto& tiling = std::get<SoftMaxTiling&>(std::forward_as_tuple(rest...));                             \
        tiling.srcK = detail::from_end(shape, 0), tiling.srcM = shape.GetShapeSize() / tiling.srcK;          \
    }
TILETIME_SOFTMAX(SoftMax)
TILETIME_SOFTMAX(LogSoftMax)
TILETIME_SOFTMAX(SoftMaxFlashV2)
TILETIME_SOFTMAX(SoftMaxGrad)
#undef TILETIME_SOFTMAX
// Ours has no faster form for such shapes.
inline bool IsBasicBlockInSoftMax(const SoftMaxTiling&, uint32_t = 2) { return false; }

// A shape is B, S and H. A second one, or a fourth extent, gives H without its padding.
#define TILETIME_NORM(Name, Tiling)                                                                           \
    template <class Second, class... Rest, class = std::enable_if_t<(std::is_same_v<Rest, Tiling&> || ...)>>  \
    bool Name(const ge::Shape& shape, const Second& second, Rest&&... rest) {                                 \
        auto& tiling = std::get<Tiling&>(std::forward_as_tuple(rest...));                                     \
        tiling.bLength = shape.GetDim(0), tiling.sLength = shape.GetDim(1), tiling.hLength = shape.GetDim(2); \
        return tiling.originalHLength = detail::from_end(detail::shape_of(second, shape), 0), true;           \
    }
TILETIME_NORM(GetRmsNormTilingInfo, RmsNormTiling)
TILETIME_NORM(GetDeepNormTilingInfo, DeepNormTiling)
TILETIME_NORM(GetLayerNormNDTilingInfo, LayerNormTiling)
TILETIME_NORM(GetLayerNormGradNDTilingInfo, LayerNormGradTiling)
TILETIME_NORM(GetLayerNormGradBetaNDTilingInfo, LayerNormGradBetaTiling)
#undef TILETIME_NORM
inline void GetLayerNormNDTilingInfo(const ge::Shape& shape, uint32_t, uint32_t, bool, bool,
                                     LayerNormSeparateTiling& tiling) {
    tiling = {shape.GetDim(0), shape.GetDim(1)};
}
inline void GetGroupNormNDTilingInfo(const ge::Shape& shape, uint32_t, uint32_t bytes, bool, uint32_t groups,
                                     GroupNormTiling& tiling) {
    const int64_t channels = shape.GetDim(1), area = shape.GetDim(2) * shape.GetDim(3);
    tiling = {shape.GetDim(0), channels, area, groups, channels / groups, tiletime::round_up(area, 32 / bytes)};
}
inline bool GetBatchNormNDTilingInfo(const ge::Shape& shape, const ge::Shape& original, uint32_t, uint32_t, bool,
                                     BatchNormTiling& tiling, bool = false) {
    return tiling = {original.GetDim(0), shape.GetDim(1) * shape.GetDim(2)}, true;
}

inline void PadTilingFunc(const ge::Shape& shape, const ge::Shape& original, uint32_t, uint32_t, PadTiling& tiling) {
    tiling = {shape.GetDim(0), shape.GetDim(1), original.GetDim(1)};
}
inline void UnPadTilingFunc(const ge::Shape& shape, uint32_t, uint32_t, UnPadTiling& tiling) {
    tiling = {shape.GetDim(0), shape.GetDim(1)};
}
inline void GetTransposeTilingInfo(const ge::Shape& shape, uint32_t, uint32_t, uint32_t,
                                   ConfusionTransposeTiling& tiling) {
    if (shape.GetDimNum() == 4) tiling = {shape.GetDim(0), shape.GetDim(1), shape.GetDim(2), shape.GetDim(3)};
}
}  // namespace AscendC
