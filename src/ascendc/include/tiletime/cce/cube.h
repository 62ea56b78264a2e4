// The compiler's intrinsics for the cube core.
#pragma once
#include "tiletime/cce/moves.h"
#include "tiletime/cube.h"
#include "tiletime/patches.h"

namespace __cce_scalar {
enum addr_cal_mode_t { inc };
}
using __cce_scalar::addr_cal_mode_t;

#define TILETIME_LOADS(name, qualifier, Scales)                                                                        \
    template <class T>                                                                                                 \
    void load_cbuf_to_##name(qualifier T* dst, __cbuf__ T* src, uint16_t first, uint8_t count, uint16_t srcStride,     \
                             uint16_t dstGap, uint8_t, bool transposes, addr_cal_mode_t) {                             \
        tiletime::load_fractals<T>(tiletime::located(dst), tiletime::located(src) + first * tiletime::FRACTAL, count,  \
                                   srcStride, dstGap + 1, transposes);                                                 \
    }                                                                                                                  \
    template <class T>                                                                                                 \
    void load_cbuf_to_##name(qualifier T* dst, __cbuf__ T* src, uint16_t row, uint16_t col, uint8_t down,              \
                             uint8_t across, int16_t srcStride, uint16_t dstStride, bool transposes) {                 \
        tiletime::load_window<T>(tiletime::located(dst), tiletime::located(src), row, col, down, across, srcStride,    \
                                 dstStride, transposes);                                                               \
    }                                                                                                                  \
    template <class... Operands>                                                                                       \
    void load_cbuf_to_##name##_s4(Operands... operands) {                                                              \
        load_cbuf_to_##name(operands...);                                                                              \
    }                                                                                                                  \
    inline void load_cbuf_to_##name##_mx(uint64_t slots, __cbuf__ void* src, uint16_t row, uint16_t col, uint8_t down, \
                                         uint8_t across, uint16_t srcStride, uint16_t dstStride) {                     \
        tiletime::load_mx_scales(tiletime::bare(tiletime::Space::Scales, slots * 16), tiletime::at(src), row, col,     \
                                 down, across, srcStride, dstStride);                                                  \
    }                                                                                                                  \
    template <class T>                                                                                                 \
    void load_cbuf_to_##name##_transpose(qualifier T* dst, __cbuf__ T* src, uint16_t first, uint8_t count,             \
                                         uint16_t srcStride, uint16_t dstGap, bool falls, uint16_t dstFracGap,         \
                                         uint16_t srcFracGap = 0) {                                                    \
        using namespace tiletime;                                                                                      \
        constexpr long unit = is_950 ? 1 : most(16 / bits_of<T>, bits_of<T> / 16);                                     \
        if (falls) __tt_refuse("a load with falling addresses");                                                       \
        load_squares<T>(located(dst), located(src) + first * unit * FRACTAL, count, srcStride * unit, dstGap + 1,      \
                        srcFracGap + 1, dstFracGap + 1);                                                               \
    }                                                                                                                  \
    template <class T>                                                                                                 \
    void img2colv2_cbuf_to_##name(qualifier T* dst, __cbuf__ T* src, uint16_t k, uint16_t m, uint16_t firstK,          \
                                  uint16_t firstM, uint8_t strideW, uint8_t strideH, uint8_t filterW, uint8_t filterH, \
                                  uint8_t dilationW, uint8_t dilationH, bool isWide, bool isHigh, bool transposes,     \
                                  bool isRight, uint16_t channels) {                                                   \
        tiletime::load_patches<T, T>(tiletime::located(dst), tiletime::located(src),                                   \
                                     {0,                                                                               \
                                      0,                                                                               \
                                      channels,                                                                        \
                                      k,                                                                               \
                                      m,                                                                               \
                                      firstK,                                                                          \
                                      firstM,                                                                          \
                                      strideW,                                                                         \
                                      strideH,                                                                         \
                                      filterW,                                                                         \
                                      filterH,                                                                         \
                                      dilationW,                                                                       \
                                      dilationH,                                                                       \
                                      transposes,                                                                      \
                                      false,                                                                           \
                                      {},                                                                              \
                                      isWide,                                                                          \
                                      isHigh,                                                                          \
                                      isRight});                                                                       \
    }
TILETIME_LOADS(ca, __ca__, L0a)
TILETIME_LOADS(cb, __cb__, L0b)
#undef TILETIME_LOADS

inline void set_fmatrix(uint64_t bits) { tiletime::left_image = bits; }
inline void set_fmatrix_b(uint64_t bits) { tiletime::right_image = bits; }
inline void set_padding(uint64_t bits) { tiletime::image_padding = bits; }
inline void set_padding_b(uint64_t bits) { set_padding(bits); }
inline void set_l3d_rpt(uint64_t bits) {
    using namespace tiletime;
    repeat_stride = field(bits, 0, 16), further_repeats = field(bits, 16, 8) - 1;
    repeats_along_k = field(bits, 24, 1), img2col_pitch = field(bits, 32, 8);
}
inline void set_l3d_rpt_b(uint64_t bits) { set_l3d_rpt(bits); }

// Fills rows of L1. The number holds their count, their blocks and the gap, in 16 bits each.
template <class T, class Value>
void create_cbuf_matrix(__cbuf__ T* dst, int64_t rows, Value value) {
    using namespace tiletime;
    using Element = std::conditional_t<sizeof(T) == 2 && sizeof(Value) == 4, uint16_t, Value>;
    fill_rows(located(dst), field(rows, 0, 15), field(rows, 16, 15), field(rows, 32, 15), Element(value));
}
template <class T>
void create_cbuf_matrix_bf16(__cbuf__ T* dst, int64_t rows, bfloat16_t value) {
    create_cbuf_matrix(dst, rows, value);
}

// The flag is `kDirectionAlign` on the 910B, and on the 950 turns the form for one row off. The high
// half of the result's address is that of the bias.
#define TILETIME_MAD(name, is_scaled)                                                                        \
    template <class T, class A, class B>                                                                     \
    void name(__cc__ T* dst, __ca__ A* a, __cb__ B* b, uint16_t m, uint16_t k, uint16_t n, uint8_t unitFlag, \
              bool flag, bool hasBias, bool clears) {                                                        \
        using namespace tiletime;                                                                            \
        const At sums = hasBias ? bare(Space::L0c, uint32_t(uint64_t(dst))) : at(dst);                       \
        multiply<A, B>({.m = m,                                                                              \
                        .k = k,                                                                              \
                        .n = n,                                                                              \
                        .clear = clears,                                                                     \
                        .bias = hasBias ? bare(Space::Bt, uint64_t(dst) >> 32).pointer : 0,                  \
                        .scaled = is_scaled,                                                                 \
                        .gemv = m == 1 && !(is_950 && flag),                                                 \
                        .unit_flag = unit_flag_of(unitFlag)},                                                \
                       sums, at(a), at(b), flag);                                                            \
    }
TILETIME_MAD(mad, false)
TILETIME_MAD(mad_mx, true)
#undef TILETIME_MAD

inline void set_quant_pre(uint64_t scale) { tiletime::mode::fixpipe_scale = scale; }
inline void set_fpc(uint64_t bits) {
    using namespace tiletime;
    mode::fixpipe_scales = bare(Space::Fb, field(bits, 8, 8) * 128).pointer;
}
inline void set_nd_para(uint64_t bits) { tiletime::set_batch(uint16_t(bits), uint16_t(bits >> 16), bits >> 32); }
inline void set_loop3_para(uint64_t bits) { set_nd_para(bits); }
inline void set_channel_para(uint64_t bits) {
    if (bits >> 48 != 1) __tt_refuse("a fixpipe that skips rows");
}

// The 950's forms have a cache mode and a clipping ReLU, and end with modes of which only the last is modelled.
#define TILETIME_OUTLET(name, qualifier)                                                                            \
    template <class T, class U>                                                                                     \
    void copy_matrix_cc_to_##name(qualifier T* dst, __cc__ U* src, uint8_t, uint16_t n, uint16_t m,                 \
                                  uint32_t dstStride, uint16_t srcStride, uint8_t unitFlag, uint64_t quantisation,  \
                                  uint8_t relu, bool splits, bool toRows) {                                         \
        tiletime::let_out<T, U>(tiletime::located(dst), tiletime::located(src),                                     \
                                {n, m, dstStride, srcStride, unitFlag, quantisation, relu, splits, toRows});        \
    }                                                                                                               \
    template <class T, class U>                                                                                     \
    void copy_matrix_cc_to_##name(qualifier T* dst, __cc__ U* src, uint64_t xm, uint64_t xt) {                      \
        using namespace tiletime;                                                                                   \
        let_out<T, U>(located(dst), located(src),                                                                   \
                      {field(xm, 4, 12), field(xm, 16, 16), xm >> 32, field(xt, 0, 16), field(xt, 32, 2),           \
                       field(xt, 34, 5), field(xt, 39, 3), field(xt, 42, 1), field(xt, 43, 1), field(xt, 62, 1)});  \
    }                                                                                                               \
    template <class T, class U, class... Modes, class = std::enable_if_t<sizeof...(Modes) >= 8>>                    \
    void copy_matrix_cc_to_##name(qualifier T* dst, __cc__ U* src, uint8_t, uint16_t n, uint16_t m,                 \
                                  uint32_t dstStride, uint16_t srcStride, uint8_t, uint8_t clips, uint8_t unitFlag, \
                                  uint64_t quantisation, uint8_t relu, bool splits, bool toRows, Modes... modes) {  \
        tiletime::let_out<T, U>(tiletime::located(dst), tiletime::located(src),                                     \
                                {n, m, dstStride, srcStride, unitFlag, quantisation, relu, splits, toRows,          \
                                 tiletime::last_mode(clips, modes...)});                                            \
    }
namespace tiletime {
template <class... Modes>
bool last_mode(Modes... modes) {
    const bool last = (bool(modes), ...);
    if ((int(bool(modes)) + ...) > last)
        __tt_refuse("a fixpipe with a clip, a second stage or an operation on elements");
    return last;
}
}  // namespace tiletime
TILETIME_OUTLET(gm, __gm__)
TILETIME_OUTLET(cbuf, __cbuf__)
#undef TILETIME_OUTLET
template <class T, class U, class... Modes>
void copy_matrix_cc_to_ub(__ubuf__ T* dst, __cc__ U* src, uint8_t, uint16_t n, uint16_t m, uint32_t dstStride,
                          uint16_t srcStride, uint8_t division, bool isSecond, uint8_t clips, uint8_t unitFlag,
                          uint64_t quantisation, uint8_t relu, bool splits, bool toRows, Modes... modes) {
    using namespace tiletime;
    let_out<T, U>(located(dst), located(src),
                  {n, m, dstStride, srcStride, unitFlag, quantisation, relu, splits, toRows, last_mode(clips, modes...),
                   division ? division + 1 : isSecond});
}
