// DataCopy and its kin.
#pragma once
#include "tiletime/basic/tensor.h"

namespace AscendC {
enum class PaddingMode : uint8_t { Normal, Compact };
enum class DataCopyMVType : uint8_t { UB_TO_OUT, OUT_TO_UB };

struct DataCopyParams {
    constexpr DataCopyParams(uint16_t count = 1, uint16_t length = 0, uint16_t src = 0, uint16_t dst = 0)
        : blockCount(count), blockLen(length), srcStride(src), dstStride(dst) {}
    uint16_t blockCount, blockLen;
    union {
        uint16_t srcStride, srcGap;
    };
    union {
        uint16_t dstStride, dstGap;
    };
};
struct DataCopyExtParams {
    using Stride = std::conditional_t<tt::is_950, int64_t, uint32_t>;
    constexpr DataCopyExtParams(uint16_t count = 1, uint32_t length = 0, Stride src = 0, Stride dst = 0,
                                uint32_t rsv = 0)
        : blockCount(count), blockLen(length), srcStride(src), dstStride(dst), rsv(rsv) {}
    uint16_t blockCount;
    uint32_t blockLen;
    Stride srcStride, dstStride;
    uint32_t rsv;
};
template <class T>
struct DataCopyPadExtParams {
    constexpr DataCopyPadExtParams(bool isPad = false, uint8_t left = 0, uint8_t right = 0, T value = {})
        : isPad(isPad), leftPadding(left), rightPadding(right), paddingValue(value) {}
    bool isPad;
    uint8_t leftPadding, rightPadding;
    T paddingValue;
};
struct DataCopyPadParams : DataCopyPadExtParams<uint64_t> {
    using DataCopyPadExtParams::DataCopyPadExtParams;
};

TILETIME_PARAMETERS(Nd2NzParams, uint16_t ndNum, nValue; uint32_t dValue; uint64_t srcNdMatrixStride, srcDValue;
                    uint16_t dstNzC0Stride, dstNzNStride; uint32_t dstNzMatrixStride);
TILETIME_PARAMETERS(Dn2NzParams, uint16_t dnNum, nValue; uint32_t dValue; uint64_t srcDnMatrixStride, srcDValue;
                    uint16_t dstNzC0Stride, dstNzNStride; uint32_t dstNzMatrixStride);
TILETIME_PARAMETERS(Nz2NdParamsFull, uint16_t ndNum = 1, nValue, dValue, srcNdMatrixStride = 1, srcNStride, dstDStride,
                    dstNdMatrixStride = 1);
TILETIME_PARAMETERS(LoopModeParams, uint32_t loop1Size, loop2Size;
                    uint64_t loop1SrcStride, loop1DstStride, loop2SrcStride, loop2DstStride);

namespace detail {
// The 950's loops around each padded copy, out of UB and into it.
static LoopModeParamsFields loops[2];
static bool has_loops[2];

// The bytes that a length counts in, for a copy to this memory.
constexpr long unit_of(long space) {
    return (space == tt::Space::Bt   ? 64
            : space == tt::Space::Fb ? 128
                                     : 32) /
           (tt::is_950 && space >= tt::Space::Bt ? 2 : 1);
}
inline void copy_looped(tt::copy op, tt::Located dst, tt::Located src) {
    const bool inward = src.space == tt::Space::Gm;
    if (!tt::is_950 || !has_loops[inward]) return tt::copy_rows(op, dst, src);
    const LoopModeParamsFields loop = loops[inward];
    op.planes = loop.loop1Size, op.dst_plane_stride = loop.loop1DstStride, op.src_plane_stride = loop.loop1SrcStride;
    for (long i = 0; i < loop.loop2Size; ++i)
        tt::copy_rows(op, dst + i * loop.loop2DstStride, src + i * loop.loop2SrcStride);
}
template <class T, PaddingMode mode, class Rows, class Padding>
void copy_in(tt::Located dst, tt::Located src, const Rows& rows, const Padding& padding) {
    const long left = tt::bytes_of<T>(padding.leftPadding), right = tt::bytes_of<T>(padding.rightPadding),
               bytes = rows.blockLen;
    tt::copy op{.bytes = bytes,
                .rows = rows.blockCount,
                .dst_stride = bytes,
                .src_stride = bytes + rows.srcStride,
                .dtype = tt::moved_as<T>};
    if (padding.isPad) tt::mode::pad_value = tt::to_bits(padding.paddingValue);
    if (mode == PaddingMode::Normal) {
        op.dst_stride = tt::round_up(bytes + left + right, tt::BLOCK) + rows.dstStride * tt::BLOCK;
        op.pad = left + right > 0 || (tt::is_950 && padding.isPad) ? tt::Pad::Value : tt::Pad::First;
        op.pad_left = left, op.pad_right = right, op.pad_value = tt::mode::pad_value;
    } else if (rows.srcStride == 0) {
        op.bytes *= op.rows, op.rows = 1;
    }
    copy_looped(op, dst, src);
}
template <PaddingMode mode, class Rows>
void copy_out(tt::Located dst, tt::Located src, const Rows& rows) {
    const long bytes = rows.blockLen, pitch = mode == PaddingMode::Compact
                                                  ? bytes
                                                  : tt::round_up(bytes, tt::BLOCK) + rows.srcStride * tt::BLOCK;
    copy_looped({.bytes = bytes, .rows = rows.blockCount, .dst_stride = bytes + rows.dstStride, .src_stride = pitch},
                dst, src);
}
template <class T, class Matrices>
void copy_to_nz(tt::Located dst, tt::Located src, const Matrices& p, long count, long src_matrix_stride,
                bool transpose) {
    constexpr long size = sizeof(T);
    if (dst.space == tt::Space::L1 && src.space == tt::Space::Gm) {
        return tt::move(tt::nd2nz{.dtype = tt::moved_as<T>,
                                  .rows = p.nValue,
                                  .cols = p.dValue,
                                  .src_stride = p.srcDValue * size,
                                  .pitch = p.dstNzC0Stride,
                                  .transpose = transpose,
                                  .row_step = p.dstNzNStride,
                                  .matrices = count,
                                  .dst_matrix_stride = p.dstNzMatrixStride * size,
                                  .src_matrix_stride = src_matrix_stride * size,
                                  .bypass_l2 = src.bypasses_l2},
                        dst, src);
    }
    // Other paths have no such mode, and copy each panel by itself.
    for (long i = 0; i < count; ++i) {
        for (long start = 0; start < p.dValue * size; start += tt::BLOCK) {
            const bool pads = src.space == tt::Space::Gm;
            tt::copy_rows({.bytes = pads ? tt::least(tt::BLOCK, p.dValue * size - start) : tt::BLOCK,
                           .rows = p.nValue,
                           .dst_stride = p.dstNzNStride * tt::BLOCK,
                           .src_stride = p.srcDValue * size,
                           .pad = pads ? tt::Pad::Value : tt::Pad::None},
                          dst + (i * p.dstNzMatrixStride * size + start * p.dstNzC0Stride),
                          src + (i * src_matrix_stride * size + start));
        }
    }
}
}  // namespace detail

// `To` and `From` are the kinds of tensor. Only a copy to the bias table changes the type.
template <class T, class U = T, template <class> class To, template <class> class From>
void DataCopy(const To<T>& dst, const From<U>& src, const DataCopyParams& p) {
    const long unit = detail::unit_of(dst.located().space), bytes = p.blockLen * unit;
    tt::copy op{.bytes = bytes,
                .rows = p.blockCount,
                .dst_stride = bytes + p.dstStride * unit,
                .src_stride = bytes + p.srcStride * tt::BLOCK};
    if constexpr (sizeof(T) == 4 && sizeof(U) == 2) op.dtype = tt::dtype_of<U>, op.widen = true, op.dst_stride += bytes;
    tt::copy_rows(op, dst.located(), src.located());
}
template <class T, template <class> class To, template <class> class From>
void DataCopy(const To<T>& dst, const From<T>& src, uint32_t count) {
    const long unit = detail::unit_of(dst.located().space);
    tt::copy_rows({.bytes = tt::bytes_of<T>(count) / unit * unit}, dst.located(), src.located());
}
template <class T, bool enableSmallC0 = false, template <class> class From>
void DataCopy(const LocalTensor<T>& dst, const From<T>& src, const Nd2NzParams& p) {
    TILETIME_LACKS(enableSmallC0, "a copy with `enableSmallC0`");
    detail::copy_to_nz<T>(dst.located(), src.located(), p, p.ndNum, p.srcNdMatrixStride, false);
}
template <class T, bool enableSmallC0 = false>
void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const Dn2NzParams& p) {
    TILETIME_LACKS(enableSmallC0, "a copy with `enableSmallC0`");
    detail::copy_to_nz<T>(dst.located(), src.located(), p, p.dnNum, p.srcDnMatrixStride, true);
}
template <class T>
void DataCopy(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const Nz2NdParamsFull& p) {
    constexpr long size = sizeof(T), row = BLOCK_CUBE * size;
    for (long i = 0; i < p.ndNum; ++i) {
        for (long panel = 0; panel * BLOCK_CUBE < p.dValue; ++panel) {
            tt::copy_rows({.bytes = tt::least(BLOCK_CUBE, p.dValue - panel * BLOCK_CUBE) * size,
                           .rows = p.nValue,
                           .dst_stride = p.dstDStride * size,
                           .src_stride = row},
                          dst.located() + (i * p.dstNdMatrixStride * size + panel * row),
                          src.located() + (i * p.srcNdMatrixStride * BLOCK_CUBE + panel * p.srcNStride) * row);
        }
    }
}

template <class T, PaddingMode mode = PaddingMode::Normal>
void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const DataCopyExtParams& rows,
                 const DataCopyPadExtParams<T>& padding) {
    detail::copy_in<T, mode>(dst.located(), src.located(), rows, padding);
}
template <class T, PaddingMode mode = PaddingMode::Normal>
void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const DataCopyParams& rows,
                 const DataCopyPadParams& padding) {
    detail::copy_in<T, mode>(dst.located(), src.located(), rows, padding);
}
template <class T, PaddingMode mode = PaddingMode::Normal>
void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const DataCopyExtParams& rows) {
    detail::copy_out<mode>(dst.located(), src.located(), rows);
}
template <class T, PaddingMode mode = PaddingMode::Normal>
void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const DataCopyParams& rows) {
    detail::copy_out<mode>(dst.located(), src.located(), rows);
}
template <class T, TPosition = TPosition::MAX>
void SetPadValue(T value) {
    tt::mode::pad_value = tt::to_bits(value);
}
inline void SetLoopModePara(const LoopModeParams& loops, DataCopyMVType way) {
    detail::loops[int(way)] = loops, detail::has_loops[int(way)] = true;
}
inline void ResetLoopModePara(DataCopyMVType way) { detail::has_loops[int(way)] = false; }

template <class T>
void SetAtomicType() {
    tt::mode::atomic_type = tt::dtype_of<T>;
}
#define TILETIME_ATOMIC(Kind)                \
    template <class T>                       \
    void SetAtomic##Kind() {                 \
        SetAtomicType<T>();                  \
        tt::mode::atomic = tt::Reduce::Kind; \
    }
TILETIME_ATOMIC(Add)
TILETIME_ATOMIC(Max)
TILETIME_ATOMIC(Min)
#undef TILETIME_ATOMIC
inline void SetAtomicNone() { tt::mode::atomic = tt::Reduce::None; }
inline void DisableDmaAtomic() { SetAtomicNone(); }
}  // namespace AscendC
