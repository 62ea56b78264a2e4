// Sorts, on records of a value and an index.
#pragma once
#include "tiletime/basic/gather.h"

namespace AscendC {
template <class T>
struct MrgSortSrcList {
    MrgSortSrcList() = default;
    MrgSortSrcList(LocalTensor<T> a, LocalTensor<T> b, LocalTensor<T> c, LocalTensor<T> d)
        : src1(a), src2(b), src3(c), src4(d) {}
    LocalTensor<T> src1, src2, src3, src4;
};
struct MrgSort4Info {
    MrgSort4Info() = default;
    MrgSort4Info(const uint16_t* lengths, bool stops, uint16_t valid, uint16_t repeats)
        : elementLengths{lengths[0], lengths[1], lengths[2], lengths[3]},
          ifExhaustedSuspension(stops),
          validBit(valid),
          repeatTimes(repeats) {}
    uint16_t elementLengths[4] = {};
    bool ifExhaustedSuspension = false;
    uint16_t validBit = 0;
    uint8_t repeatTimes = 1;
};

// A record of a sort is a value and its index, in eight bytes.
template <class T>
constexpr uint32_t GetSortLen(uint32_t count) {
    return count * (8 / sizeof(T));
}
template <class T>
constexpr uint32_t GetSortOffset(uint32_t offset) {
    return GetSortLen<T>(offset);
}
template <class T>
void Sort32(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint32_t>& indices,
            int32_t repeats) {
    tt::vec::unmasked(
        tt::vec_sort{tt::dtype_of<T>, dst.at().pointer, src.at().pointer, indices.at().pointer, repeats * 32}, dst.at(),
        src.at(), indices.at());
}
template <class T>
void MrgSort(const LocalTensor<T>& dst, const MrgSortSrcList<T>& lists, const MrgSort4Info& p) {
    const uint16_t* lengths = p.elementLengths;
    const uint64_t counts =
        lengths[0] | uint64_t(lengths[1]) << 16 | uint64_t(lengths[2]) << 32 | uint64_t(lengths[3]) << 48;
    tt::vec::merge<T>(dst.at(), {lists.src1.at(), lists.src2.at(), lists.src3.at(), lists.src4.at()}, counts,
                      p.validBit, p.ifExhaustedSuspension, p.repeatTimes);
}
inline void GetMrgSortResult(uint16_t& first, uint16_t& second, uint16_t& third, uint16_t& fourth) {
    const uint64_t taken = tt::vec::merged;
    first = taken, second = taken >> 16, third = taken >> 32, fourth = taken >> 48;
}
template <class T, bool stops = false>
void MrgSort(const LocalTensor<T>& dst, const MrgSortSrcList<T>& lists, const uint16_t* lengths, uint32_t* taken,
             uint16_t valid, int32_t repeats) {
    MrgSort(dst, lists, MrgSort4Info(lengths, stops, valid, repeats));
    for (int i = 0; stops && i < 4; ++i) taken[i] = tt::field(tt::vec::merged, 16 * i, 16);
}
template <class T>
void Concat(LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>&, int32_t) {
    dst = src;
}
template <class T, bool isFullSort>
void Sort(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint32_t>& indices,
          const LocalTensor<T>& scratch, int32_t repeats) {
    Sort32(dst, src, indices, repeats);
    for (long run = 32, count = repeats * 32; isFullSort && run < count; run *= 4) {
        tt::drain(PIPE_V);
        tt::vec::unmasked(tt::vec_merge{tt::dtype_of<T>, scratch.at().pointer, dst.at().pointer, run, count},
                          scratch.at(), dst.at());
        tt::drain(PIPE_V);
        tt::copy_rows({.bytes = 8 * count}, dst.located(), scratch.located());
    }
}
template <class T>
void Extract(const LocalTensor<T>& values, const LocalTensor<uint32_t>& indices, const LocalTensor<T>& sorted,
             int32_t repeats) {
    uint64_t kept;
    GatherMask(values, sorted, sizeof(T) == 2 ? 3 : 1, true, GetSortLen<T>(repeats * 32), {1, 1, 8, 0}, kept);
    GatherMask(indices, sorted.template ReinterpretCast<uint32_t>(), 2, true, repeats * 64, {1, 1, 8, 0}, kept);
}
}  // namespace AscendC
