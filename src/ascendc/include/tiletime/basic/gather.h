// Calls that move or make elements: broadcasts, gathers, transposes, indices and sorts.
#pragma once
#include "tiletime/basic/vector.h"

namespace AscendC {
TILETIME_PARAMETERS(BrcbRepeatParams, uint16_t dstBlkStride = 1, dstRepStride = 8);
TILETIME_PARAMETERS(GatherRepeatParams, uint8_t dstBlkStride = 1; uint16_t dstRepStride = 8);
TILETIME_PARAMETERS(GatherMaskParams, uint8_t src0BlockStride = 1; uint16_t repeatTimes, src0RepeatStride = 8;
                    uint8_t src1RepeatStride = 8);
TILETIME_PARAMETERS(TransDataTo5HDParams, bool dstHighHalf, srcHighHalf; uint8_t repeatTimes = 1;
                    uint16_t dstRepStride, srcRepStride);

template <class T>
void Brcb(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint8_t repeats, const BrcbRepeatParams& p) {
    tt::vec::spread<T>(repeats, {dst.at(), p.dstBlkStride, p.dstRepStride}, src.at());
}

template <class T>
void Gather(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint32_t>& offsets, uint32_t start,
            uint32_t count) {
    tt::vec::gather<T>(detail::counted(count), dst.at(), offsets.at(), src.at() + start, src.GetLength() - start);
}
template <class T>
void Gather(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint32_t>& offsets, uint32_t start,
            detail::Mask mask, uint8_t repeats, uint16_t dstRepStride) {
    tt::vec::gather<T>(detail::repeated<true>(mask, repeats), {dst.at(), 1, dstRepStride}, offsets.at(),
                       src.at() + start, src.GetLength() - start);
}
template <class T>
void Gatherb(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint32_t>& offsets,
             uint8_t repeats, const GatherRepeatParams& p) {
    if (p.dstBlkStride != 1) __tt_refuse("`Gatherb` with a block stride other than 1");
    tt::vec::gather<uint16_t>({0, repeats}, {dst.at(), 1, p.dstRepStride}, offsets.at(), src.at(), src.GetLength(),
                              true);
}

namespace detail {
template <class T>
tt::vec_compress compression(tt::At dst, tt::At src, bool counts, uint32_t count, const GatherMaskParams& p) {
    tt::reset_mask();
    const long length = counts ? count : 256 / sizeof(T);
    return {.dtype = tt::dtype_of<tt::Word<T>>,
            .dst = dst.pointer,
            .src = src.pointer,
            .count = length,
            .rows = p.repeatTimes,
            .src_block = p.src0BlockStride,
            .src_repeat = p.src0RepeatStride};
}
}  // namespace detail
// Patterns 1 and 2 keep one of two elements, 3 to 6 one of four, and 7 all.
template <class T>
void GatherMask(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint8_t pattern, bool counts, uint32_t count,
                const GatherMaskParams& p, uint64_t& kept) {
    tt::vec_compress op = detail::compression<T>(dst.at(), src.at(), counts, count, p);
    op.every = pattern < 3 ? 2 : pattern < 7 ? 4 : 1;
    op.phase = pattern < 3 ? pattern - 1 : (pattern - 3) % 4;
    tt::vec::unmasked(op, dst.at(), src.at());
    kept = tt::ceil_div(op.count - op.phase, op.every) * op.rows;
}
template <class T, class U>
void GatherMask(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<U>& bits, bool counts,
                uint32_t count, const GatherMaskParams& p, uint64_t& kept) {
    if constexpr (tt::on_cube) return;
    if (p.repeatTimes > 1 && p.src1RepeatStride != 0) __tt_refuse("`GatherMask` with other bits for each repeat");
    tt::vec_compress op = detail::compression<T>(dst.at(), src.at(), counts, count, p);
    op.bits = bits.at().pointer;
    // The count comes from a register on a card, and the scalar unit waits for it.
    tt::order(tt::Pipe::V, tt::Pipe::S);
    kept = 0;
    for (long i = 0; i < op.count; i += 8)
        kept += __builtin_popcount(tt::load<uint8_t>(tt::At{op.bits} + i / 8) & tt::low_bits(op.count - i)) * op.rows;
    tt::vec::unmasked(op, dst.at(), src.at(), bits.at());
}

template <class T>
void Transpose(const LocalTensor<T>& dst, const LocalTensor<T>& src) {
    tt::vec::unmasked(tt::vec_transpose{tt::DType::U16, dst.at().pointer, src.at().pointer, 16, 16, 1, 1}, dst.at(),
                      src.at());
}

namespace detail {
// The rows of each list must be evenly spaced. A list of 32-bit results has two blocks for each row.
template <class T, class Dst, class Src>
void transpose_lists(Dst dst, Src src, const TransDataTo5HDParams& p) {
    TILETIME_LACKS(sizeof(T) == 1, "`TransDataTo5HD` on 8-bit elements");
    constexpr long blocks = sizeof(T) / 2;
    const long dst_step = dst(blocks).pointer - dst(0).pointer, src_step = src(1).pointer - src(0).pointer;
    bool is_even = dst_step >= 0 && src_step >= 0;
#pragma unroll
    for (long i = 0; i < 16; ++i) {
        is_even &= src(i).pointer == src(0).pointer + i * src_step;
        is_even &= dst(i).pointer == dst(0).pointer + i / blocks * dst_step + i % blocks * tt::BLOCK;
    }
    if (!is_even) __tt_refuse("`TransDataTo5HD` with addresses that are not evenly spaced");
    // A single repeat starts one stride on.
    const long skip = p.repeatTimes == 1 ? tt::BLOCK : 0;
    tt::vec::unmasked(tt::vec_transpose{tt::dtype_of<tt::Word<T>>, dst(0).pointer + skip * p.dstRepStride,
                                        src(0).pointer + skip * p.srcRepStride, 16, 16 / blocks, dst_step / tt::BLOCK,
                                        src_step / tt::BLOCK, p.repeatTimes, p.dstRepStride, p.srcRepStride},
                      dst(0), src(0));
}
}  // namespace detail
template <class T>
void TransDataTo5HD(const LocalTensor<T> (&dst)[16], const LocalTensor<T> (&src)[16], const TransDataTo5HDParams& p) {
    detail::transpose_lists<T>([&](long i) { return dst[i].at(); }, [&](long i) { return src[i].at(); }, p);
}
// Bare addresses may be those of any tensor.
template <class T>
void TransDataTo5HD(const uint64_t* dst, const uint64_t* src, const TransDataTo5HDParams& p) {
    const auto of = [](const uint64_t* list) { return [list](long i) { return tt::bare(tt::Space::Ub, list[i]); }; };
    tt::drain(PIPE_V);
    detail::transpose_lists<T>(of(dst), of(src), p);
    tt::drain(PIPE_V);
}

// The scalar unit writes the first block, and each further step doubles what there is.
template <class T>
void Arange(const LocalTensor<T>& dst, tt::Same<T> first, tt::Same<T> step, int32_t count) {
    if constexpr (tt::on_cube) return;
    using Wide = std::conditional_t<std::is_integral_v<T>, T, float>;
    constexpr long block = tt::BLOCK / sizeof(T);
    tt::order(tt::Pipe::V, tt::Pipe::S);
    for (long i = 0; i < tt::least(block, count); ++i) dst.SetValue(i, Wide(first) + Wide(i) * Wide(step));
    tt::order(tt::Pipe::S, tt::Pipe::V);
    for (long done = block; done < count; done *= 2) {
        Adds(dst[done], dst, T(Wide(done) * Wide(step)), tt::least(done, count - done));
        tt::drain(PIPE_V);
    }
}
template <class T>
void ArithProgression(const LocalTensor<T>& dst, tt::Same<T> first, tt::Same<T> step, int32_t count) {
    Arange(dst, first, step, count);
}
template <class T>
void CreateVecIndex(const LocalTensor<T>& dst, tt::Same<T> first, uint32_t count) {
    Arange(dst, first, 1, count);
}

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
    const tt::At starts[] = {lists.src1.at(), lists.src2.at(), lists.src3.at(), lists.src4.at()};
    const long ways = __builtin_popcount(p.validBit), run = p.elementLengths[0];
    bool is_regular = !p.ifExhaustedSuspension;
    long count = 0;
#pragma unroll
    for (long i = 0; i < 4; ++i) {
        if (i >= ways) continue;
        is_regular &= starts[i].pointer == starts[0].pointer + 8 * count &&
                      (p.elementLengths[i] == run || (i + 1 == ways && p.elementLengths[i] < run));
        count += p.elementLengths[i];
    }
    if (!is_regular) __tt_refuse("`MrgSort` that stops early, or on lists that are not equal and adjacent,");
    tt::vec::unmasked(tt::vec_merge{tt::dtype_of<T>, dst.at().pointer, starts[0].pointer, run, count * p.repeatTimes},
                      dst.at(), starts[0]);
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
