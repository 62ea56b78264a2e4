// Quantisation and its inverses: a scale and an offset for a tensor, a channel, a token or a group.
#pragma once
#include "tiletime/advanced/scratch.h"

namespace AscendC {
enum class QuantizePolicy : int32_t { PER_TENSOR, PER_CHANNEL, PER_TOKEN, PER_GROUP };
using AntiQuantizePolicy = QuantizePolicy;
using DequantizePolicy = QuantizePolicy;
// `kDim` is the axis that groups divide.
struct QuantizeConfig {
    QuantizePolicy policy;
    bool hasOffset;
    RoundMode roundMode = RoundMode::CAST_RINT;
    int32_t kDim = 1;
};
struct DequantizeConfig {
    QuantizePolicy policy;
    bool hasOffset = false;
    int32_t kDim = 1;
};
using AntiQuantizeConfig = DequantizeConfig;
struct QuantizeParams {
    uint32_t m, n, groupSize = 0;
};
using AntiQuantizeParams = QuantizeParams;
using DequantizeParams = QuantizeParams;
struct DequantParams {
    uint32_t m, n, calCount;
};
struct AntiQuantShapeInfo {
    uint32_t offsetHeight = 0, offsetWidth = 0, scaleHeight = 0, scaleWidth = 0;
};
enum class DeQuantMode : uint8_t { DEQUANT_WITH_SINGLE_ROW, DEQUANT_WITH_MULTI_ROW };

namespace detail {
// A matrix, and how many of its rows and of its columns share a scale.
struct Scaling {
    long rows, cols, pitch, down, across;
    long rounding = tt::Rounding::NearestEven;
    // Whether each step is rounded to half, as in the older calls on the 910B.
    bool is_in_halves = false;
};
inline Scaling scaling_of(QuantizePolicy policy, int axis, const QuantizeParams& p) {
    const bool groups = policy == QuantizePolicy::PER_GROUP;
    return {p.m, p.n, p.n,
            groups                                ? (axis == 0 ? p.groupSize : 1)
            : policy == QuantizePolicy::PER_TOKEN ? 1
                                                  : p.m,
            groups                                  ? (axis == 0 ? 1 : p.groupSize)
            : policy == QuantizePolicy::PER_CHANNEL ? 1
                                                    : p.n};
}

// `x scale + offset`, or with `adds_first` `(x + offset) scale`. Each is a number or a tensor, and the
// offset may be null.
template <bool adds_first, class T, class U, class Scale, class Offset>
void rescale(Scratch scratch, const LocalTensor<T>& dst, const LocalTensor<U>& src, const Scale& scale,
             const Offset& offset, Scaling s) {
    const Bench bench(scratch);
    for (long row = 0, span = s.across > 1 ? s.across : s.cols; row < s.rows; ++row) {
        for (long start = 0; start < s.cols; start += span) {
            bench.each(tt::least(span, s.cols - start), [&](long first, long count) {
                const long col = start + first, index = row / s.down * tt::ceil_div(s.cols, s.across) + col / s.across;
                const auto operand = [&](const auto& given) {
                    if constexpr (std::is_convertible_v<decltype(given), float>) {
                        return bench.number(0).fill(s.is_in_halves ? float(half(float(given))) : float(given));
                    } else {
                        return s.across > 1 ? bench.get(0, given, index) : bench.read(2, given, index, count);
                    }
                };
                const Floats result = bench.row(0, count);
                const auto rounded = [&](Floats exact) {
                    if (!s.is_in_halves) return exact;
                    exact.write<half>(bench.row(1, 0).at);
                    return result.read<half>(bench.row(1, 0).at);
                };
                Floats x = rounded(bench.read(0, src, row * s.pitch + col, count));
                if constexpr (adds_first && !std::is_null_pointer_v<Offset>)
                    x = rounded(result.add(x, operand(offset)));
                rounded(result.mul(x, operand(scale)));
                if constexpr (!adds_first && !std::is_null_pointer_v<Offset>)
                    rounded(result.add(result, operand(offset)));
                result.template write<T>(dst[row * tt::round_up(s.pitch, tt::BLOCK / sizeof(T)) + col].at(),
                                         s.rounding);
            });
        }
    }
}
template <bool is_wanted, class Offset>
auto offset_if(const Offset& offset) {
    if constexpr (is_wanted) {
        return offset;
    } else {
        return nullptr;
    }
}
}  // namespace detail

template <const QuantizeConfig& config, class T, class U, class Scale, class Offset>
void Quantize(const LocalTensor<T>& dst, const LocalTensor<U>& src, const LocalTensor<uint8_t>& scratch,
              const Scale& scale, const Offset& offset, const QuantizeParams& p) {
    detail::Scaling scaling = detail::scaling_of(config.policy, config.kDim, p);
    scaling.rounding = detail::rounding_of(config.roundMode);
    detail::rescale<false>(detail::Scratch::of(scratch), dst, src, scale, detail::offset_if<config.hasOffset>(offset),
                           scaling);
}
template <const QuantizeConfig& config, class T, class U, class Scale, class Offset>
void Quantize(const LocalTensor<T>& dst, const LocalTensor<U>& src, const Scale& scale, const Offset& offset,
              const QuantizeParams& p) {
    Quantize<config>(dst, src, {}, scale, offset, p);
}
template <const AntiQuantizeConfig& config, class T, class U, class Scale, class Offset, class... Rest>
void AntiQuantize(const LocalTensor<T>& dst, const LocalTensor<U>& src, const Scale& scale, const Offset& offset,
                  const Rest&... rest) {
    detail::rescale<true>(detail::scratch_among(rest...), dst, src, scale, detail::offset_if<config.hasOffset>(offset),
                          detail::scaling_of(config.policy, config.kDim, detail::among(QuantizeParams(), rest...)));
}
template <const DequantizeConfig& config, class... Operands>
void Dequantize(const Operands&... operands) {
    AntiQuantize<config>(operands...);
}

// The older calls. The first count is that of the scales, and the last that of the elements.
template <class T, bool = false, const auto&... config, class Scale, class Offset, class... Counts>
void AscendQuant(const LocalTensor<int8_t>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>& scratch,
                 const Scale& scale, const Offset& offset, Counts... counts) {
    const long given[] = {long(counts)..., 0}, count = detail::among<long>(src.GetSize(), counts...);
    long cols = count;
    if constexpr (std::is_class_v<Scale>) cols = given[0] ?: scale.GetSize();
    detail::rescale<false>(detail::Scratch::of(scratch), dst, src, scale, offset,
                           {count / cols, cols, cols, count, 1, tt::Rounding::NearestEven, !tt::is_950});
}
template <class T, bool = false, const auto&... config, class Scale, class... Rest,
          class = std::enable_if_t<!std::is_same_v<Scale, LocalTensor<uint8_t>>>>
void AscendQuant(const LocalTensor<int8_t>& dst, const LocalTensor<T>& src, const Scale& scale, const Rest&... rest) {
    AscendQuant(dst, src, LocalTensor<uint8_t>(), scale, rest...);
}

#define TILETIME_DEQUANT(Scale, scratch_tensor, scratch)                                                               \
    template <class T, class S, DeQuantMode = DeQuantMode::DEQUANT_WITH_SINGLE_ROW>                                    \
    void AscendDequant(const LocalTensor<T>& dst, const LocalTensor<int32_t>& src, const Scale& scale,                 \
                       TILETIME_LIST scratch_tensor DequantParams p) {                                                 \
        TILETIME_LACKS(sizeof(S) == 8, "`AscendDequant` with scales of uint64");                                       \
        detail::rescale<true>(detail::Scratch::of(scratch), dst, src, scale, nullptr, {p.m, p.calCount, p.n, p.m, 1}); \
    }
TILETIME_DEQUANT(LocalTensor<S>, (), {})
TILETIME_DEQUANT(LocalTensor<S>, (const LocalTensor<uint8_t>& scratch, ), scratch)
TILETIME_DEQUANT(S, (), {})
TILETIME_DEQUANT(S, (const LocalTensor<uint8_t>& scratch, ), scratch)
#undef TILETIME_DEQUANT

// The source is K by N, or N by K if it is transposed, and groups divide K.
template <class U, class T, bool isTranspose, class Scale, class... Rest>
void AscendAntiQuant(const LocalTensor<T>& dst, const LocalTensor<U>& src, const Scale& offset, const Scale& scale,
                     const Rest&... rest) {
    const long k = detail::among(0l, rest...), n = src.GetSize() / k;
    long group = k;
    if constexpr (std::is_class_v<Scale>) group = tt::ceil_div(k, tt::most(scale.GetSize() / n, 1));
    detail::Scaling scaling = isTranspose ? detail::Scaling{n, k, k, 1, group} : detail::Scaling{k, n, n, group, 1};
    scaling.is_in_halves = !tt::is_950 && std::is_same_v<T, half>;
    detail::rescale<true>(detail::scratch_among(rest...), dst, src, scale, offset, scaling);
}
}  // namespace AscendC
