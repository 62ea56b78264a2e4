// DataCopy and its kin.
#pragma once
#include "tiletime/basic/tensor.h"
#include "tiletime/matmul/mailbox.h"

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
    // All five or none, or four values in braces could also be a DataCopyParams.
    constexpr DataCopyExtParams() : DataCopyExtParams(1, 0, 0, 0, 0) {}
    constexpr DataCopyExtParams(uint16_t count, uint32_t length, Stride src, Stride dst, uint32_t rsv)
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

TILETIME_AT_LEAST(7, Nd2NzParams, uint16_t ndNum, nValue; uint32_t dValue; uint64_t srcNdMatrixStride, srcDValue;
                  uint16_t dstNzC0Stride, dstNzNStride; uint32_t dstNzMatrixStride);
TILETIME_AT_LEAST(7, Dn2NzParams, uint16_t dnNum, nValue; uint32_t dValue; uint64_t srcDnMatrixStride, srcDValue;
                  uint16_t dstNzC0Stride, dstNzNStride; uint32_t dstNzMatrixStride);
TILETIME_AT_LEAST(7, Nz2NdParamsFull, uint16_t ndNum = 1, nValue, dValue, srcNdMatrixStride = 1, srcNStride, dstDStride,
                  dstNdMatrixStride = 1);
TILETIME_PARAMETERS(LoopModeParams, uint32_t loop1Size, loop2Size;
                    uint64_t loop1SrcStride, loop1DstStride, loop2SrcStride, loop2DstStride);

namespace detail {
// A vector core has its cube core fill L1 for it, unless the data is in UB and the chip has a path from there.
inline bool relays(tt::Located dst, tt::Located src) {
    return !tt::on_cube && dst.space == tt::Space::L1 && is_client && (src.space == tt::Space::Gm || !tt::is_950);
}
inline void relay_rows(tt::Located dst, tt::Located src, long rows, long blocks, long src_gap, long dst_gap) {
    if (src.space != tt::Space::Gm) __tt_refuse("a copy from UB to TSCM on this chip");
    Mailbox::own().post({Mailbox::LOAD_ROWS, dst.pointer, src.pointer, rows, blocks, src_gap, dst_gap});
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
    tt::copy_looped(op, dst, src);
}
template <PaddingMode mode, class Rows>
void copy_out(tt::Located dst, tt::Located src, const Rows& rows) {
    const long bytes = rows.blockLen, pitch = mode == PaddingMode::Compact
                                                  ? bytes
                                                  : tt::round_up(bytes, tt::BLOCK) + rows.srcStride * tt::BLOCK;
    tt::copy_looped(
        {.bytes = bytes, .rows = rows.blockCount, .dst_stride = bytes + rows.dstStride, .src_stride = pitch}, dst, src);
}
template <class T, class Matrices>
void copy_to_nz(tt::Located dst, tt::Located src, const Matrices& p, long count, long src_matrix_stride,
                bool transpose) {
    constexpr long size = sizeof(T);
    if (relays(dst, src)) {
        if (count > 1 || transpose || p.dstNzNStride != 1 || src.space != tt::Space::Gm)
            __tt_refuse("this copy to TSCM");
        return Mailbox::own().post({Mailbox::LOAD_MATRIX, dst.pointer, src.pointer, p.nValue, p.dValue * size,
                                    p.srcDValue * size, p.dstNzC0Stride});
    }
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
    if (detail::relays(dst.located(), src.located()))
        return detail::relay_rows(dst.located(), src.located(), p.blockCount, p.blockLen, p.srcStride, p.dstStride);
    tt::copy_units<U>(dst.located(), src.located(), p.blockCount, p.blockLen, p.srcStride, p.dstStride,
                      sizeof(T) == 4 && sizeof(U) == 2);
}
template <class T, uint8_t subBlock = 0>
void DataCopyL1ToUB(const LocalTensor<T>& dst, const LocalTensor<T>& src, const DataCopyParams& p) {
    tt::copy_bursts(dst.located(), src.located(), p.blockCount, p.blockLen, p.srcStride, p.dstStride, tt::BLOCK,
                    subBlock);
}
template <class T, uint8_t subBlock = 0>
void DataCopyL1ToUB(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count) {
    DataCopyL1ToUB<T, subBlock>(dst, src, DataCopyParams(1, tt::bytes_of<T>(count) / tt::BLOCK));
}

template <class T, template <class> class To, template <class> class From>
void DataCopy(const To<T>& dst, const From<T>& src, uint32_t count) {
    // The vendor counts a byte for each `int4b_t` here, and half a byte elsewhere.
    const long bytes = __is_same(T, tt::Int4) ? count : tt::bytes_of<T>(count), unit = tt::unit_of(dst.located().space);
    if (bytes % unit && tt::is_ours(dst.located().space, src.located().space)) {
        __tt_warn("alignment", "DataCopy drops the last elements of its count, which fill no whole block of {}",
                  "round the count up to 32 bytes, or use DataCopyPad", dst.at().pointer);
    }
    if (detail::relays(dst.located(), src.located()))
        return detail::relay_rows(dst.located(), src.located(), 1, bytes / unit, 0, 0);
    tt::copy_rows({.bytes = bytes / unit * unit}, dst.located(), src.located());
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

// Between these memories the further parameters change nothing.
enum class BlockMode : uint8_t { BLOCK_MODE_NORMAL, BLOCK_MODE_MATRIX, BLOCK_MODE_VECTOR };
struct DataCopyEnhancedParams {
    BlockMode blockMode = BlockMode::BLOCK_MODE_NORMAL;
};
template <class T, template <class> class To, template <class> class From>
void DataCopy(const To<T>& dst, const From<T>& src, const DataCopyParams& p, const DataCopyEnhancedParams&) {
    DataCopy(dst, src, p);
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
inline void SetLoopModePara(const LoopModeParams& p, DataCopyMVType way) {
    tt::mode::loops[int(way)] = {
        {p.loop1Size, p.loop2Size}, {p.loop1SrcStride, p.loop2SrcStride}, {p.loop1DstStride, p.loop2DstStride}};
}
inline void ResetLoopModePara(DataCopyMVType way) { tt::mode::loops[int(way)] = {}; }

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
