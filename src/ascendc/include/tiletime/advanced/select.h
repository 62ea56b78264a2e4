// Selections by masks of bytes, and dropout.
#pragma once
#include "tiletime/advanced/scratch.h"

namespace AscendC {
struct SelectWithBytesMaskShapeInfo {
    uint32_t firstAxis = 0, srcLastAxis = 0, maskLastAxis = 0;
};
using DropOutShapeInfo = SelectWithBytesMaskShapeInfo;

namespace detail {
// Takes `set` where a byte of the mask is not 0, and else `clear`. Each is a tensor or a number.
template <class T, class Set, class Clear>
void choose(const Bench& bench, const LocalTensor<T>& dst, tt::At mask, const Set& set, const Clear& clear, long start,
            long length) {
    bench.each(length, [&](long first, long count) {
        const auto operand = [&](const auto& given, long index) -> Strided {
            if constexpr (std::is_convertible_v<decltype(given), T>) {
                return tt::vec::duplicate<T>({tt::BLOCK / sizeof(T)}, bench.number(index).at, given),
                       bench.number(index);
            } else {
                return given[start + first].at();
            }
        };
        const tt::At halves = bench.row(0, 0).at, bits = bench.row(1, 0).at;
        const Strided a = operand(set, 0), b = operand(clear, 1);
        tt::vec::convert_packed<half, uint8_t>(tt::Rounding::NearestEven, {count}, halves, mask + first),
            tt::drain(PIPE_V);
        tt::vec::compare<half>(tt::CompareOp::Ne, {count}, bits, halves, {}, 0), tt::drain(PIPE_V);
        tt::vec::select<T>({count}, dst[start + first].at(), bits, a, b), tt::drain(PIPE_V);
    });
}
}  // namespace detail

template <class T, bool = true, class A, class B, class U>
void Select(const LocalTensor<T>& dst, const A& clear, const B& set, const LocalTensor<U>& mask,
            const LocalTensor<uint8_t>& scratch, const SelectWithBytesMaskShapeInfo& shape) {
    const detail::Bench bench(detail::Scratch::of(scratch));
    for (long i = 0; i < shape.firstAxis; ++i)
        detail::choose(bench, dst, mask[i * shape.maskLastAxis].at(), set, clear, i * shape.srcLastAxis,
                       shape.srcLastAxis);
}
#define SelectWithBytesMask Select
template <class T, class A, class B, class U>
void Where(const LocalTensor<T>& dst, const A& set, const B& clear, const LocalTensor<U>& mask, uint32_t count) {
    detail::choose(detail::Bench(detail::Scratch::of()), dst, mask.at(), set, clear, 0, count);
}

// A mask with fewer bytes in a row than the source has elements holds bits.
template <class T, bool = false, uint32_t = 0, class... Rest>
void DropOut(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>& mask,
             const Rest&... rest) {
    const DropOutShapeInfo shape = detail::among(DropOutShapeInfo(), rest...);
    const detail::Bench bench(detail::scratch_among(rest...));
    const long length = shape.srcLastAxis, all = shape.firstAxis * length;
    const bool is_dense = shape.maskLastAxis * 8 == length;
    for (long i = 0; i < (is_dense ? 1 : shape.firstAxis); ++i) {
        const tt::At kept = mask[i * shape.maskLastAxis].at();
        if (shape.maskLastAxis >= length) detail::choose(bench, dst, kept, src, T(0), i * length, length);
        if (shape.maskLastAxis < length)
            tt::vec::select<T>({is_dense ? all : length}, dst[i * length].at(), kept, src[i * length].at(), {});
    }
    tt::drain(PIPE_V), Muls(dst, dst, 1 / detail::among(1.0f, rest...), all);
}
}  // namespace AscendC
