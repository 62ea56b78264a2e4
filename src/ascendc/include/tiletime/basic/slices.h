// Copies of slices of tensors with several axes.
#pragma once
#include "tiletime/basic/copy.h"

namespace AscendC {
// Runs of `burstLen`, with gaps of `stride` elements. Along the first axis a run counts blocks.
TILETIME_PARAMETERS(SliceInfo, uint32_t startIndex, endIndex = ONE_BLK_SIZE - 1, stride, burstLen = ONE_BLK_SIZE,
                    shapeValue);

namespace detail {
// Where the line `index` of a slice starts, in elements. The lines of all axes after the first count in order.
inline long line_of(const SliceInfo* slice, long rank, long index) {
    long start = slice[0].startIndex, pitch = slice[0].shapeValue;
    for (long axis = 1; axis < rank; pitch *= slice[axis++].shapeValue) {
        const long step = 1 + slice[axis].stride, count = (slice[axis].endIndex - slice[axis].startIndex) / step + 1;
        start += (slice[axis].startIndex + index % count * step) * pitch, index /= count;
    }
    return start;
}
}  // namespace detail

template <class T, template <class> class To, template <class> class From>
void DataCopy(const To<T>& dst, const From<T>& src, const SliceInfo* to, const SliceInfo* from, uint32_t rank = 1) {
    if (to[0].shapeValue == 0 || from[0].shapeValue == 0) __tt_refuse("a slice without its `shapeValue`");
    const long bytes = from[0].burstLen * tt::BLOCK, src_stride = bytes + from[0].stride * sizeof(T);
    const long runs = (from[0].endIndex + 1 - from[0].startIndex + from[0].stride) * sizeof(T) / src_stride;
    long lines = 1;
    for (long axis = 1; axis < rank; ++axis)
        lines *= (from[axis].endIndex - from[axis].startIndex) / (1 + from[axis].stride) + 1;
    for (long i = 0; i < lines; ++i) {
        tt::copy_rows(
            {.bytes = bytes, .rows = runs, .dst_stride = bytes + to[0].stride * sizeof(T), .src_stride = src_stride},
            dst[detail::line_of(to, rank, i)].located(), src[detail::line_of(from, rank, i)].located());
    }
}
}  // namespace AscendC
