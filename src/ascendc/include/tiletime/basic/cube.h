// The cube core's calls: loads into L0, and the multiply.
#pragma once
#include "tiletime/basic/copy.h"
#include "tiletime/cube.h"

namespace AscendC {
TILETIME_PARAMETERS(LoadData2DParams, uint16_t startIndex; uint8_t repeatTimes; uint16_t srcStride; uint8_t sid;
                    uint16_t dstGap; bool ifTranspose; uint8_t addrMode);
using LoadData2dParams = LoadData2DParams;
TILETIME_AT_LEAST(8, LoadData2DParamsV2, uint32_t mStartPosition, kStartPosition; uint16_t mStep, kStep;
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
    tt::load_window<T>(dst.located(), src.located(), p.mStartPosition, p.kStartPosition, p.mStep, p.kStep, p.srcStride,
                       p.dstStride, p.ifTranspose);
}
template <class T, class U = T>
void LoadData(const LocalTensor<U>& dst, const LocalTensor<T>& src, const LocalTensor<fp8_e8m0_t>& scales,
              const LoadData2DParamsV2& p, const LoadData2DMxParams& mx) {
    LoadData<T, U>(dst, src, p);
    tt::load_mx_scales(dst.at(), scales.at(), mx.xStartPosition, mx.yStartPosition, mx.xStep, mx.yStep, mx.srcStride,
                       mx.dstStride);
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
    tt::fill_rows(dst.located(), p.repeatTimes, p.blockNum, p.dstGap, p.initValue);
}
template <class T, class U = T>
void InitConstValue(const LocalTensor<T>& dst, const InitConstValueParams<U>& p) {
    Fill(dst, p);
}

namespace detail {
// Kernels in use leave their one tensor of L0C unset, and the vendor's compiler happens to give it address 0.
template <class T>
tt::Located sums_of(const LocalTensor<T>& tensor) {
    if (!tt::on_cube || tensor.storage.pointer >= TOTAL_L0C_SIZE) return tensor.located();
    __tt_warn("uninit", "a tensor of L0C was never given memory, and is taken to start at address 0",
              "get it from a queue or a TBuf, or give its constructor a position and an address", 0);
    return {tt::bare(tt::Space::L0c, tensor.storage.pointer), tt::Space::L0c};
}
}  // namespace detail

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
template <class T>
constexpr bool is_scaled =
    (tt::bits_of<T> == 4 && tt::dtype_of<T> != tt::DType::I4) || SupportType<T, mx_fp8_e4m3_t, mx_fp8_e5m2_t>();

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
#define TILETIME_MMAD(Name, scaled)                                                                                    \
    template <class T, class A, class B>                                                                               \
    void Name(const LocalTensor<T>& dst, const LocalTensor<A>& a, const LocalTensor<B>& b, const MmadParams& p) {      \
        detail::multiply<A, B>(detail::sums_of(dst), a.at(), b.at(), p,                                                \
                               p.cmatrixSource ? tt::bare(tt::Space::Bt, 0) : tt::At{}, p.cmatrixInitVal && !p.isBias, \
                               scaled);                                                                                \
    }                                                                                                                  \
    template <class T, class A, class B, class Bias>                                                                   \
    void Name(const LocalTensor<T>& dst, const LocalTensor<A>& a, const LocalTensor<B>& b,                             \
              const LocalTensor<Bias>& bias, const MmadParams& p) {                                                    \
        detail::multiply<A, B>(detail::sums_of(dst), a.at(), b.at(), p,                                                \
                               bias.located().space == tt::Space::Bt ? bias.at() : tt::At{},                           \
                               p.cmatrixInitVal && !p.isBias, scaled);                                                 \
    }
TILETIME_MMAD(Mmad, detail::is_scaled<A>)
TILETIME_MMAD(MmadMx, true)
#undef TILETIME_MMAD

template <class... Operands>
void MmadWithSparse(const Operands&...) {
    TILETIME_LACKS(sizeof...(Operands), "a sparse product");
}
template <class... Operands>
void LoadDataWithSparse(const Operands&... operands) {
    MmadWithSparse(operands...);
}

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

}  // namespace AscendC
