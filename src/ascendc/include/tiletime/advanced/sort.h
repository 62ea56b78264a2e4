// The high-level sort, and the largest or smallest few of each row.
#pragma once
#include "tiletime/advanced/scratch.h"
#include "tiletime/advanced/tiling.h"
#include "tiletime/basic/sort.h"

namespace AscendC {
struct TopKInfo {
    int32_t outter = 1, inner, n;
};
inline constexpr SortConfig DEFAULT_SORT_CONFIG;

namespace detail {
// Sorts `length` values, and gives `take(rank, value, position)` the first `wanted` of them.
template <class T, class Take>
void ranked(const LocalTensor<uint8_t>& given, const LocalTensor<T>& src, long length, bool falls, long wanted,
            Take take) {
    TILETIME_LACKS((!SupportType<T, half, float>()), "a high-level sort of other types than half and float");
    if constexpr (tt::on_cube) return;
    const long padded = tt::round_up(length, 32);
    const tt::At start = Scratch::of(given, sort_scratch(length)).at;
    const LocalTensor<T> records(Storage{start}), spare(Storage{start + 8 * padded});
    const LocalTensor<uint32_t> positions(Storage{start + 12 * padded});
    tt::drain(PIPE_V), Duplicate(spare, -__builtin_inff(), padded), tt::drain(PIPE_V);
    Muls(spare, src, falls ? 1 : -1, length);
    Arange(positions.template ReinterpretCast<int32_t>(), 0, 1, padded), tt::drain(PIPE_V);
    Sort<T, true>(records, spare, positions, spare, padded / 32);
    tt::order(tt::Pipe::V, tt::Pipe::S);
    for (long i = 0; i < wanted; ++i)
        take(i, tt::load<T>(start + 8 * i) * (falls ? 1 : -1), tt::load<uint32_t>(start + (8 * i + 4)));
    tt::order(tt::Pipe::S, tt::Pipe::V);
}
}  // namespace detail

// In the normal mode each row of results starts on a block.
template <class T, bool hasIndices = false, bool hasFinished = false, bool = false,
          TopKMode mode = TopKMode::TOPK_NORMAL, const auto&... config>
void TopK(const LocalTensor<T>& values, const LocalTensor<int32_t>& indices, const LocalTensor<T>& src,
          const LocalTensor<int32_t>& given, const LocalTensor<bool>& finished, const LocalTensor<uint8_t>& scratch,
          int32_t k, const TopkTiling&, const TopKInfo& shape, bool isLargest = true) {
    constexpr bool pads = mode == TopKMode::TOPK_NORMAL;
    for (long row = 0; row < shape.outter; ++row) {
        detail::ranked(scratch, src[row * shape.inner], shape.n, isLargest, k,
                       [&](long rank, T value, uint32_t position) {
                           values.SetValue(row * tt::round_up(k, pads ? tt::BLOCK / sizeof(T) : 1) + rank, value);
                           const int32_t index = hasIndices ? given.GetValue(position) : position;
                           indices.SetValue(row * tt::round_up(k, pads ? 8 : 1) + rank,
                                            hasFinished && finished.GetValue(row) ? shape.n : index);
                       });
    }
}
template <class T, bool hasIndices = false, bool hasFinished = false, bool = false,
          TopKMode mode = TopKMode::TOPK_NORMAL, const auto&... config>
void TopK(const LocalTensor<T>& values, const LocalTensor<int32_t>& indices, const LocalTensor<T>& src,
          const LocalTensor<int32_t>& given, const LocalTensor<bool>& finished, int32_t k, const TopkTiling& tiling,
          const TopKInfo& shape, bool isLargest = true) {
    TopK<T, hasIndices, hasFinished, false, mode>(values, indices, src, given, finished, {}, k, tiling, shape,
                                                  isLargest);
}

template <class T, bool = false, const SortConfig& config = DEFAULT_SORT_CONFIG, class... Rest>
void Sort(const LocalTensor<T>& dst, const LocalTensor<uint32_t>& indices, const LocalTensor<T>& src,
          const Rest&... rest) {
    const long count = detail::among(0l, rest...);
    detail::ranked(
        detail::among(LocalTensor<uint8_t>(), rest...), src, count, config.isDescend, count,
        [&](long rank, T value, uint32_t position) { dst.SetValue(rank, value), indices.SetValue(rank, position); });
}
}  // namespace AscendC
