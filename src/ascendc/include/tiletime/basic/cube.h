// The cube core's calls: loads into L0, the multiply, and the fixpipe.
#pragma once
#include "tiletime/basic/copy.h"

namespace AscendC {
TILETIME_PARAMETERS(LoadData2DParams, uint16_t startIndex; uint8_t repeatTimes; uint16_t srcStride; uint8_t sid;
                    uint16_t dstGap; bool ifTranspose; uint8_t addrMode);
using LoadData2dParams = LoadData2DParams;
TILETIME_PARAMETERS(LoadData2DParamsV2, uint32_t mStartPosition, kStartPosition; uint16_t mStep, kStep;
                    int32_t srcStride; uint16_t dstStride; bool ifTranspose; uint8_t sid);
TILETIME_PARAMETERS(LoadData2DMxParams, uint16_t xStartPosition, yStartPosition; uint8_t xStep, yStep;
                    uint16_t srcStride, dstStride);
TILETIME_PARAMETERS(LoadData2dTransposeParams, uint16_t startIndex; uint8_t repeatTimes;
                    uint16_t srcStride, dstGap, dstFracGap; uint8_t addrMode);
TILETIME_PARAMETERS(LoadData2dTransposeParamsV2, uint16_t startIndex; uint8_t repeatTimes;
                    uint16_t srcStride, dstGap, dstFracGap, srcFracGap; uint8_t addrMode);

template <class T, template <class> class From>
void LoadData(const LocalTensor<T>& dst, const From<T>& src, const LoadData2DParams& p) {
    if (p.addrMode) __tt_refuse("`LoadData` with falling addresses");
    tt::load_fractals<T>(dst.located(), src.located() + p.startIndex * tt::FRACTAL, p.repeatTimes, p.srcStride,
                         p.dstGap + 1, p.ifTranspose);
}
template <class T, class U = T, template <class> class From>
void LoadData(const LocalTensor<U>& dst, const From<T>& src, const LoadData2DParamsV2& p) {
    const tt::Located first = src.located() + (long(p.kStartPosition) * p.srcStride + p.mStartPosition) * tt::FRACTAL;
    if (first.space == tt::Space::Gm) {
        tt::copy_bursts(dst.located(), first, p.kStep, p.mStep, p.srcStride - p.mStep, p.dstStride - p.mStep,
                        tt::FRACTAL);
    } else {
        tt::move(tt::load_tile{0, 0, tt::dtype_of<T>, p.mStep, p.kStep, p.srcStride, p.dstStride, p.ifTranspose},
                 dst.located(), first);
    }
}
template <class T, class U = T>
void LoadData(const LocalTensor<U>& dst, const LocalTensor<T>& src, const LocalTensor<fp8_e8m0_t>& scales,
              const LoadData2DParamsV2& p, const LoadData2DMxParams& mx) {
    LoadData<T, U>(dst, src, p);
    const tt::At first = scales.at() + (mx.xStartPosition * mx.srcStride + mx.yStartPosition) * tt::BLOCK;
    if (tt::on_cube)
        issue(tt::load_scales{dst.at().pointer, first.pointer, mx.xStep, mx.yStep, mx.srcStride, mx.dstStride});
}
// The first form counts its source in squares, and the second in fractals.
template <class T>
void LoadDataWithTranspose(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LoadData2dTransposeParams& p) {
    constexpr long square = tt::most(16 / tt::bits_of<T>, tt::bits_of<T> / 16);
    if (p.addrMode) __tt_refuse("`LoadDataWithTranspose` with falling addresses");
    tt::load_squares<T>(dst.located(), src.located() + p.startIndex * square * tt::FRACTAL, p.repeatTimes,
                        p.srcStride * square, p.dstGap + 1, 1, p.dstFracGap + 1);
}
template <class T>
void LoadDataWithTranspose(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LoadData2dTransposeParamsV2& p) {
    if (p.addrMode) __tt_refuse("`LoadDataWithTranspose` with falling addresses");
    tt::load_squares<T>(dst.located(), src.located() + p.startIndex * tt::FRACTAL, p.repeatTimes, p.srcStride,
                        p.dstGap + 1, p.srcFracGap + 1, p.dstFracGap + 1);
}

template <class T>
struct InitConstValueParams {
    InitConstValueParams() = default;
    InitConstValueParams(uint16_t repeats, uint16_t blocks, uint16_t gap, T value)
        : repeatTimes(repeats), blockNum(blocks), dstGap(gap), initValue(value) {}
    uint16_t repeatTimes = 0, blockNum = 0, dstGap = 0;
    T initValue = {};
};
template <class T, class U = T>
void Fill(const LocalTensor<T>& dst, const InitConstValueParams<U>& p) {
    const long unit = dst.located().space == tt::Space::L1 ? tt::BLOCK : tt::FRACTAL;
    if (tt::on_cube)
        issue(tt::fill{dst.at().pointer, p.blockNum * unit, tt::moved_as<U>, tt::to_bits(p.initValue), p.repeatTimes,
                       (p.blockNum + p.dstGap) * unit});
}
template <class T, class U = T>
void InitConstValue(const LocalTensor<T>& dst, const InitConstValueParams<U>& p) {
    Fill(dst, p);
}

struct MmadParams {
    MmadParams() = default;
    MmadParams(uint16_t m, uint16_t n, uint16_t k, uint8_t unitFlag, bool cmatrixSource, bool cmatrixInitVal)
        : m(m), n(n), k(k), unitFlag(unitFlag), cmatrixSource(cmatrixSource), cmatrixInitVal(cmatrixInitVal) {}
    MmadParams(uint16_t m, uint16_t n, uint16_t k, bool isBias, int32_t, bool, bool, bool)
        : m(m), n(n), k(k), isBias(isBias) {}
    uint16_t m = 0, n = 0, k = 0;
    uint8_t unitFlag = 0;
    bool cmatrixSource = false, cmatrixInitVal = true, isBias = false, kDirectionAlign = false, disableGemv = false;
};

namespace detail {
template <class A, class B>
void multiply(tt::At dst, tt::At a, tt::At b, const MmadParams& p, tt::At bias, bool clear, bool scaled) {
    tt::multiply<A, B>({.m = p.m,
                        .k = p.k,
                        .n = p.n,
                        .clear = clear,
                        .bias = bias.pointer,
                        .scaled = scaled,
                        .gemv = p.m == 1 && !(tt::is_950 && p.disableGemv),
                        .unit_flag = tt::unit_flag_of(p.unitFlag)},
                       dst, a, b, p.kDirectionAlign);
}
}  // namespace detail
#define TILETIME_MMAD(Name, scaled)                                                                                  \
    template <class T, class A, class B>                                                                             \
    void Name(const LocalTensor<T>& dst, const LocalTensor<A>& a, const LocalTensor<B>& b, const MmadParams& p) {    \
        detail::multiply<A, B>(dst.at(), a.at(), b.at(), p, p.cmatrixSource ? tt::bare(tt::Space::Bt, 0) : tt::At{}, \
                               p.cmatrixInitVal && !p.isBias, scaled);                                               \
    }                                                                                                                \
    template <class T, class A, class B, class Bias>                                                                 \
    void Name(const LocalTensor<T>& dst, const LocalTensor<A>& a, const LocalTensor<B>& b,                           \
              const LocalTensor<Bias>& bias, const MmadParams& p) {                                                  \
        detail::multiply<A, B>(dst.at(), a.at(), b.at(), p,                                                          \
                               bias.located().space == tt::Space::Bt ? bias.at() : tt::At{},                         \
                               p.cmatrixInitVal && !p.isBias, scaled);                                               \
    }
TILETIME_MMAD(Mmad, tt::bits_of<A> == 4 && tt::dtype_of<A> != tt::DType::I4)
TILETIME_MMAD(MmadMx, true)
#undef TILETIME_MMAD

enum class HF32Mode { ENABLE, DISABLE };
enum class HF32TransMode { NEAREST_ZERO, NEAREST_EVEN };
inline void SetHF32Mode(bool on) { tt::mode::hf32 = on; }
inline void SetHF32Mode(HF32Mode mode) { SetHF32Mode(mode == HF32Mode::ENABLE); }
inline void SetHF32TransMode(bool away) { tt::mode::hf32_ties_away = away; }
inline void SetHF32TransMode(HF32TransMode mode) { SetHF32TransMode(mode == HF32TransMode::NEAREST_ZERO); }
// The order in which the cube walks its result changes no value.
inline void SetMMLayoutTransform(bool) {}
inline void SetMMRowMajor() {}
inline void SetMMColumnMajor() {}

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
TILETIME_PARAMETERS(DataCopyCO12DstParams, uint16_t nSize, mSize; uint32_t dstStride; uint16_t srcStride;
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
// The fixpipe's mode registers, for DataCopy out of L0C.
static long fixpipe_scale, fixpipe_scales, fixpipe_matrices = 1, fixpipe_src_stride, fixpipe_dst_stride;

// How many matrices there are, and the bytes and elements between them.
struct Batch {
    long count, src_bytes, dst_elements;
};
inline Batch batch_of(const FixpipeParamsV220& p) { return {p.ndNum, p.srcNdStride * 1024, p.dstNdStride}; }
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

#define TILETIME_FIXPIPE(Parameters, batch)                                                                \
    template <class T, class U, const FixpipeConfig& config = CFG_ROW_MAJOR, template <class> class To>    \
    void Fixpipe(const To<T>& dst, const LocalTensor<U>& src, const Parameters& p) {                       \
        detail::fix<T, U>(dst.located(), src.located(), config.format, p, detail::batch_of(batch),         \
                          detail::fixpipe_scales);                                                         \
    }                                                                                                      \
    template <class T, class U, const FixpipeConfig& config = CFG_ROW_MAJOR, template <class> class To>    \
    void Fixpipe(const To<T>& dst, const LocalTensor<U>& src, const LocalTensor<uint64_t>& scales,         \
                 const Parameters& p) {                                                                    \
        const long table = p.quantPre % 2 == 1 ? detail::load_scales(scales.located(), p.nSize) : 0;       \
        detail::fix<T, U>(dst.located(), src.located(), config.format, p, detail::batch_of(batch), table); \
    }
TILETIME_FIXPIPE(FixpipeParamsV220, p)
TILETIME_FIXPIPE(FixpipeParamsArch3510<config.format>, p.params)
#undef TILETIME_FIXPIPE

inline void SetFixpipePreQuantFlag(uint64_t scale) { detail::fixpipe_scale = scale; }
inline void SetFixpipeNz2ndFlag(uint16_t count, uint16_t srcStride, uint32_t dstStride) {
    detail::fixpipe_matrices = count, detail::fixpipe_src_stride = srcStride, detail::fixpipe_dst_stride = dstStride;
}
template <class T, bool setRelu = false>
void SetFixPipeConfig(const LocalTensor<T>& scales, bool = false) {
    TILETIME_LACKS(setRelu, "a fixpipe with a ReLU for each column");
    detail::fixpipe_scales = scales.at().pointer;
}
template <class T, class U, template <class> class To>
void DataCopy(const To<T>& dst, const LocalTensor<U>& src, const DataCopyCO12DstParams& p) {
    if (p.reluPre > 1) __tt_refuse("a fixpipe with a leaky ReLU");
    const uint32_t stride = tt::is_950 && !p.nz2ndEn ? tt::bytes_of<T>(p.dstStride) / tt::BLOCK : p.dstStride;
    const FixpipeParamsV220 older(p.nSize, p.mSize, p.srcStride, stride, p.reluPre != 0, p.quantPre,
                                  detail::fixpipe_scale, 1, 0, 0, p.unitFlag, p.channelSplit);
    const detail::Batch batch{detail::fixpipe_matrices, detail::fixpipe_src_stride * (tt::is_950 ? 64 : 1024),
                              detail::fixpipe_dst_stride};
    detail::fix<T, U>(dst.located(), src.located(), p.nz2ndEn ? CO2Layout::ROW_MAJOR : CO2Layout::NZ, older, batch,
                      detail::fixpipe_scales);
}
}  // namespace AscendC
