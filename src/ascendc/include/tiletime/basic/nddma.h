// The 950's copy into UB along up to five axes, each with its own strides and padding.
#pragma once
#include "tiletime/basic/copy.h"

namespace AscendC {

struct NdDmaConfig {
    static constexpr uint16_t unsetPad = 0xffff;
    bool isNearestValueMode = false;
    uint16_t loopLpSize = unsetPad, loopRpSize = unsetPad;
    bool ascOptimize = false;
};
inline constexpr NdDmaConfig kDefaultNdDmaConfig, kDefaultMultiCopyConfig;

// The innermost axis comes first, and all counts are in elements.
template <uint8_t rank>
struct MultiCopyLoopInfo {
    uint64_t loopSrcStride[rank] = {};
    uint32_t loopDstStride[rank] = {}, loopSize[rank] = {};
    uint8_t loopLpSize[rank] = {}, loopRpSize[rank] = {};
};
template <class T, uint8_t rank>
struct MultiCopyParams {
    MultiCopyLoopInfo<rank> loopInfo;
    T constantValue = {};
};
using MultiCopyConfig = NdDmaConfig;
template <uint8_t rank>
using NdDmaLoopInfo = MultiCopyLoopInfo<rank>;
template <class T, uint8_t rank>
using NdDmaParams = MultiCopyParams<T, rank>;

// The unit's cache is not modelled.
inline void NdDmaDci() {}

namespace detail {

struct Axis {
    long count = 1, src_stride = 0, dst_stride = 0;
};

// One instruction takes two axes, and a third if its elements lie side by side.
inline void copy_box(tt::Located dst, tt::Located src, long size, const Axis (&axes)[5]) {
    const bool is_packed = axes[0].src_stride == size && axes[0].dst_stride == size;
    const Axis rows = is_packed ? axes[1] : axes[0], planes = is_packed ? axes[2] : axes[1];
    const Axis a = is_packed ? Axis{} : axes[2], b = axes[3], c = axes[4];
#pragma nounroll
    for (long n = 0; n < a.count * b.count * c.count; ++n) {
        const long i = n % a.count, j = n / a.count % b.count, k = n / a.count / b.count;
        tt::copy_rows({.bytes = is_packed ? size * axes[0].count : size,
                       .rows = rows.count,
                       .dst_stride = rows.dst_stride,
                       .src_stride = rows.src_stride,
                       .planes = planes.count,
                       .dst_plane_stride = planes.dst_stride,
                       .src_plane_stride = planes.src_stride,
                       .unaligned = true},
                      dst + (i * a.dst_stride + j * b.dst_stride + k * c.dst_stride),
                      src + (i * a.src_stride + j * b.src_stride + k * c.src_stride));
    }
}

// A word of global memory that holds these bits, from which padding is copied.
inline tt::Located constant_at(long bits) {
    static long held;
    const tt::At word{__tt_zeroed("NDDMA's padding", GetBlockNum() * 1024) + GetBlockIdx() * 512};
    if (bits != held) {
        tt::order(tt::Pipe::Mte2, tt::Pipe::S);
        tt::store(word, held = bits, tt::Caching::Bypass);
        tt::order(tt::Pipe::S, tt::Pipe::Mte2);
    }
    return {word, tt::Space::Gm};
}

}  // namespace detail

// Each axis has three parts: padding, data and padding. Each box of one part from every axis is one copy.
template <class T, uint8_t rank, const NdDmaConfig& config = kDefaultNdDmaConfig>
void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const MultiCopyParams<T, rank>& p) {
    TILETIME_LACKS(!tt::is_950 && sizeof(T), "NDDMA on the 910B, which has none,");
    if constexpr (tt::on_cube) return;
    __tt_assume("an NDDMA copy takes the time of plain copies of its runs");
    const auto& loops = p.loopInfo;
    const auto left = [&](int i) -> long {
        return config.loopLpSize == config.unsetPad ? loops.loopLpSize[i] : config.loopLpSize;
    };
    const auto right = [&](int i) -> long {
        return config.loopRpSize == config.unsetPad ? loops.loopRpSize[i] : config.loopRpSize;
    };
    long boxes = 1;
    for (int i = 0; i < rank; ++i) boxes *= left(i) + right(i) ? 3 : 1;
#pragma nounroll
    for (long box = 0; box < boxes; ++box) {
        detail::Axis axes[5];
        long rest = box, to = 0, from = 0;
        bool is_constant = false, is_empty = false;
#pragma unroll
        for (int i = 0; i < rank; ++i) {
            const long parts = left(i) + right(i) ? 3 : 1, part = parts == 3 ? rest % 3 : 1, size = loops.loopSize[i];
            const long src_stride = loops.loopSrcStride[i] * sizeof(T), dst_stride = loops.loopDstStride[i] * sizeof(T);
            axes[i] = {part == 0 ? left(i) : part == 1 ? size : right(i), part == 1 ? src_stride : 0, dst_stride};
            to += ((part > 0) * left(i) + (part > 1) * size) * dst_stride, from += (part > 1) * (size - 1) * src_stride;
            is_constant |= part != 1 && !config.isNearestValueMode, is_empty |= axes[i].count == 0, rest /= parts;
        }
        if (is_empty) continue;
        for (detail::Axis& axis : axes) axis.src_stride *= !is_constant;
        detail::copy_box(dst.located() + to,
                         is_constant ? detail::constant_at(tt::to_bits(p.constantValue)) : src.located() + from,
                         sizeof(T), axes);
    }
}

}  // namespace AscendC
