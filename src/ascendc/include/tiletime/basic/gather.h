// Calls that move or make elements: broadcasts, gathers, transposes and indices.
#pragma once
#include "tiletime/basic/vector.h"
#include "tiletime/rearrange.h"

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

enum class GatherMaskMode : uint8_t { VERSION_V1, VERSION_V2 };
template <class T, GatherMaskMode = GatherMaskMode::VERSION_V2>
void GatherMask(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint8_t pattern, bool counts, uint32_t count,
                const GatherMaskParams& p, uint64_t& kept, tt::At bits = {}) {
    tt::reset_mask();
    kept = tt::vec::compress<T>(dst.at(), {src.at(), p.src0BlockStride, p.src0RepeatStride}, pattern,
                                {bits, 1, p.src1RepeatStride}, counts ? count : 256 / sizeof(T), p.repeatTimes);
}
template <class T, class U, GatherMaskMode = GatherMaskMode::VERSION_V2>
void GatherMask(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<U>& bits, bool counts,
                uint32_t count, const GatherMaskParams& p, uint64_t& kept) {
    GatherMask(dst, src, 0, counts, count, p, kept, bits.at());
}

template <class T>
void Transpose(const LocalTensor<T>& dst, const LocalTensor<T>& src) {
    tt::vec::unmasked(tt::vec_transpose{tt::DType::U16, dst.at().pointer, src.at().pointer, 16, 16, 1, 1}, dst.at(),
                      src.at());
}

namespace detail {
template <class T, class Dst, class Src>
void transpose_lists(Dst dst, Src src, const TransDataTo5HDParams& p) {
    tt::vec::transpose_lists<T>(dst, src, p.repeatTimes, p.dstRepStride, p.srcRepStride,
                                sizeof(T) == 1 && p.dstHighHalf, sizeof(T) == 1 && p.srcHighHalf);
}

// Fills each element of `dst` with `source(index)`.
template <class T, class Source>
void move_singly(const LocalTensor<T>& dst, long count, Source source) {
    if constexpr (tt::on_cube) return;
    __tt_assume("a call that moves elements which lie in no whole blocks takes the scalar unit's time");
    tt::order(tt::Pipe::V, tt::Pipe::S);
#pragma nounroll
    for (long i = 0; i < count; ++i) dst.SetValue(i, source(i));
    tt::order(tt::Pipe::S, tt::Pipe::V);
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

template <class T>
void TransDataTo5HD(const LocalTensor<uint64_t>& dst, const LocalTensor<uint64_t>& src, const TransDataTo5HDParams& p) {
    uint64_t to[16], from[16];
    for (int i = 0; i < 16; ++i) to[i] = dst.GetValue(i), from[i] = src.GetValue(i);
    TransDataTo5HD<T>(to, from, p);
}

// clang-format off
enum class TransposeType : uint8_t {
    TRANSPOSE_TYPE_NONE, TRANSPOSE_NZ2ND_0213, TRANSPOSE_NZ2NZ_0213, TRANSPOSE_NZ2NZ_012_WITH_N,
    TRANSPOSE_NZ2ND_012_WITH_N, TRANSPOSE_NZ2ND_012_WITHOUT_N, TRANSPOSE_NZ2NZ_012_WITHOUT_N, TRANSPOSE_ND2ND_ONLY,
    TRANSPOSE_ND_UB_GM, TRANSPOSE_GRAD_ND_UB_GM, TRANSPOSE_ND2ND_B16, TRANSPOSE_NCHW2NHWC, TRANSPOSE_NHWC2NCHW,
};
// clang-format on
TILETIME_PARAMETERS(TransposeParamsExt, uint16_t nSize, cSize, hSize, wSize;
                    TransposeType transposeType = TransposeType::TRANSPOSE_ND2ND_B16);
template <class T>
void Transpose(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>&,
               const TransposeParamsExt& p) {
    if (p.transposeType == TransposeType::TRANSPOSE_ND2ND_B16) return Transpose(dst, src);
    const long size = long(p.cSize) * p.hSize * p.wSize,
               rows = p.transposeType == TransposeType::TRANSPOSE_NCHW2NHWC ? p.cSize : size / p.cSize;
    detail::move_singly(dst, p.nSize * size, [&](long i) {
        return src.GetValue(i / size * size + i % rows * (size / rows) + i % size / rows);
    });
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
void CreateVecIndex(const LocalTensor<T>& dst, tt::Same<T> first, detail::Mask mask, uint8_t repeats,
                    uint16_t blockStride, uint8_t repeatStride) {
    const tt::vec::Lanes lanes = detail::repeated<true>(mask, repeats);
    constexpr long width = 256 / sizeof(T);
    Arange(LocalTensor<T>(detail::Storage{tt::vec::interim()}), first, 1, width);
    tt::vec::each_repeat<T>(lanes, [&](tt::vec::Lanes one, long i) {
        tt::vec::scalar(tt::VectorScalarOp::Vadds, one, detail::Strided(dst.at(), blockStride, repeatStride).from(i),
                        tt::vec::interim(), T(i * width));
    });
    tt::drain(PIPE_V);
}

}  // namespace AscendC
