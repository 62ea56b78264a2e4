// Moves out of L0C.
#pragma once
#include "tiletime/basic/cube.h"

namespace AscendC {
enum class CO2Layout : uint8_t { NZ, ROW_MAJOR, COLUMN_MAJOR };
struct FixpipeConfig {
    CO2Layout format;
    bool isToUB = false;
};
inline constexpr FixpipeConfig CFG_NZ{CO2Layout::NZ}, CFG_ROW_MAJOR{CO2Layout::ROW_MAJOR},
    CFG_COLUMN_MAJOR{CO2Layout::COLUMN_MAJOR};

TILETIME_PARAMETERS(FixpipeParamsV220, uint16_t nSize, mSize, srcStride; uint32_t dstStride; bool reluEn;
                    QuantMode_t quantPre; uint64_t deqScalar; uint16_t ndNum = 1, srcNdStride, dstNdStride;
                    uint8_t unitFlag; bool isChannelSplit);
TILETIME_PARAMETERS(Nz2NdParams, uint16_t ndNum = 1, srcNdStride; uint32_t dstNdStride);
TILETIME_PARAMETERS(Nz2DnParams, uint16_t dnNum = 1, srcNzMatrixStride; uint32_t dstDnMatrixStride;
                    uint16_t srcNzC0Stride);
TILETIME_AT_LEAST(7, DataCopyCO12DstParams, uint16_t nSize, mSize; uint32_t dstStride; uint16_t srcStride;
                  QuantMode_t quantPre; uint8_t reluPre; bool channelSplit, nz2ndEn; uint8_t unitFlag, sid);

template <CO2Layout format = CO2Layout::ROW_MAJOR>
struct FixpipeParamsArch3510 {
    FixpipeParamsArch3510(uint16_t n = 0, uint16_t m = 0, uint16_t srcStride = 0, uint32_t dstStride = 0)
        : nSize(n), mSize(m), srcStride(srcStride), dstStride(dstStride) {}
    uint16_t nSize, mSize, srcStride;
    uint32_t dstStride;
    QuantMode_t quantPre = NoQuant;
    uint64_t deqScalar = 0;
    uint8_t unitFlag = 0, dualDstCtl = 0;
    bool reluEn = false, subBlockId = false, isChannelSplit = false;
    std::conditional_t<format == CO2Layout::COLUMN_MAJOR, Nz2DnParams, Nz2NdParams> params;
};
template <CO2Layout format = CO2Layout::ROW_MAJOR>
using FixpipeParamsC310 = FixpipeParamsArch3510<format>;

namespace detail {
// How many matrices there are, and the bytes and elements between them.
struct Batch {
    long count, src_bytes, dst_elements;
};
inline Batch batch_of(const FixpipeParamsV220& p) {
    return {p.ndNum, p.srcNdStride * (tt::is_950 ? 64 : 1024), p.dstNdStride};
}
inline Batch batch_of(const Nz2NdParams& p) { return {p.ndNum, p.srcNdStride * 64, p.dstNdStride}; }
inline Batch batch_of(const Nz2DnParams& p) { return {p.dnNum, p.srcNzMatrixStride * 64, p.dstDnMatrixStride}; }

template <class T, class U, class Parameters>
void fix(tt::Located dst, tt::Located src, CO2Layout format, const Parameters& p, Batch batch, long scales) {
    using Layout = tt::FixpipeLayout;
    constexpr bool is_older = std::is_same_v<Parameters, FixpipeParamsV220>;
    const bool is_nz = format == CO2Layout::NZ;
    tt::fixpipe op{.m = p.mSize,
                   .n = p.nSize,
                   .src_pitch = p.srcStride,
                   .dst_stride = is_nz && is_older ? p.dstStride * tt::BLOCK : tt::bytes_of<T>(p.dstStride),
                   .layout = is_nz                            ? (p.isChannelSplit ? Layout::NzSplit : Layout::Nz)
                             : format == CO2Layout::ROW_MAJOR ? Layout::Nd
                                                              : Layout::Dn,
                   .relu = p.reluEn,
                   .scale = p.deqScalar,
                   .scales = scales,
                   .unit_flag = tt::unit_flag_of(p.unitFlag)};
    if constexpr (!is_older)
        op.target = dst.space != tt::Space::Ub ? 0 : p.dualDstCtl ? p.dualDstCtl + 1 : p.subBlockId;
    for (long i = 0; i < (is_nz ? 1 : batch.count); ++i) {
        tt::carry_out<T, U>(op, dst + tt::bytes_of<T>(i * batch.dst_elements), src + i * batch.src_bytes, p.quantPre);
    }
}
// Brings a scale for each column from L1 to the fixpipe's buffer.
inline long load_scales(tt::Located from, long columns) {
    tt::drain(PIPE_FIX);
    tt::copy_rows({.bytes = tt::round_up(columns * 8, tt::BLOCK)}, {tt::bare(tt::Space::Fb, 0), tt::Space::Fb}, from);
    tt::drain(PIPE_FIX);
    return tt::bare(tt::Space::Fb, 0).pointer;
}
}  // namespace detail

#define TILETIME_FIXPIPE(Parameters, batch)                                                                       \
    template <class T, class U, const FixpipeConfig& config = CFG_ROW_MAJOR, template <class> class To>           \
    void Fixpipe(const To<T>& dst, const LocalTensor<U>& src, const Parameters& p) {                              \
        detail::fix<T, U>(dst.located(), detail::sums_of(src), config.format, p, detail::batch_of(batch),         \
                          tt::mode::fixpipe_scales);                                                              \
    }                                                                                                             \
    template <class T, class U, const FixpipeConfig& config = CFG_ROW_MAJOR, template <class> class To>           \
    void Fixpipe(const To<T>& dst, const LocalTensor<U>& src, const LocalTensor<uint64_t>& scales,                \
                 const Parameters& p) {                                                                           \
        const long table = p.quantPre % 2 == 1 ? detail::load_scales(scales.located(), p.nSize) : 0;              \
        detail::fix<T, U>(dst.located(), detail::sums_of(src), config.format, p, detail::batch_of(batch), table); \
    }
TILETIME_FIXPIPE(FixpipeParamsV220, p)
TILETIME_FIXPIPE(FixpipeParamsArch3510<config.format>, p.params)
#undef TILETIME_FIXPIPE

// An older form, which kernels still have in code for other chips.
template <class T>
struct FixpipeParams {
    FixpipeParams(uint16_t = 0, uint16_t = 0, uint16_t = 0, uint32_t = 0) {}
    struct {
        bool nz2ndEn;
        uint16_t ndNum, srcNdStride, dstNdStride, originalNSize;
    } nz2ndParams;
    struct {
        QuantMode_t quantPre;
        uint64_t deqScalar;
    } quantParams;
    bool reluEn;
    uint8_t unitFlag;
};
template <class T, class U, class V, template <class> class To>
void Fixpipe(const To<T>&, const LocalTensor<U>&, const FixpipeParams<V>&) {
    __tt_refuse("`Fixpipe` with `FixpipeParams`");
}

inline void SetFixpipePreQuantFlag(uint64_t scale) { tt::mode::fixpipe_scale = scale; }
inline void SetFixpipeNz2ndFlag(uint16_t count, uint16_t srcStride, uint32_t dstStride) {
    tt::set_batch(count, srcStride, dstStride);
}
template <class T, bool setRelu = false>
void SetFixPipeConfig(const LocalTensor<T>& scales, bool = false) {
    TILETIME_LACKS(setRelu, "a fixpipe with a ReLU for each column");
    tt::mode::fixpipe_scales = scales.at().pointer;
}
template <class T, class U, template <class> class To>
void DataCopy(const To<T>& dst, const LocalTensor<U>& src, const DataCopyCO12DstParams& p) {
    tt::let_out<T, U>(
        dst.located(), detail::sums_of(src),
        {p.nSize, p.mSize, p.dstStride, p.srcStride, p.unitFlag, p.quantPre, p.reluPre, p.channelSplit, p.nz2ndEn});
}
}  // namespace AscendC
