// The compiler's intrinsics for conversions, comparisons and selections from UB to UB.
#pragma once
#include "tiletime/cce/vector.h"

// Each pair of types by its name here and in the C API. An ending says how a conversion rounds.
// clang-format off
#define TILETIME_CONVERSIONS(X) \
    X(f322f16, float2half) X(f322bf16, float2bfloat16) X(f322f32, float2float) X(f322s16, float2int16) \
    X(f322s32, float2int32) X(f322s64, float2int64) X(f162f32, half2float) X(f162s4, half2int4) X(f162s8, half2int8) \
    X(f162u8, half2uint8) X(f162s16, half2int16) X(f162s32, half2int32) X(bf162f32, bfloat162float) \
    X(bf162s32, bfloat162int32) X(s42f16, int42half) X(s82f16, int82half) X(u82f16, uint82half) X(s162f16, int162half) \
    X(s162f32, int162float) X(s322f32, int322float) X(s322s16, int322int16) X(s322s64, int322int64) \
    X(s642f32, int642float) X(s642s32, int642int32)
#define TILETIME_ROUNDINGS(X, pair, name) \
    X(vconv_##pair, name, NearestEven) X(vconv_##pair##r, name##_rn, NearestEven) \
    X(vconv_##pair##a, name##_rna, NearestAway) X(vconv_##pair##f, name##_rd, Floor) \
    X(vconv_##pair##c, name##_ru, Ceil) X(vconv_##pair##z, name##_rz, TowardZero) X(vconv_##pair##o, name##_ro, Odd)
// clang-format on

namespace tiletime {
// Pointers to 4-bit integers are untyped.
template <class T>
using Pointee = std::conditional_t<std::is_void_v<T>, Int4, T>;

template <long rounding>
struct Conversion {
    template <class T, class U>
    void operator()(__ubuf__ T* dst, __ubuf__ U* src, TILETIME_ONE_SOURCE) const {
        vec::convert<Pointee<T>, Pointee<U>>(rounding, TILETIME_STRIDED);
    }
};
}  // namespace tiletime
#define TILETIME_CONVERSION(name, unused, Mode) inline constexpr tiletime::Conversion<tiletime::Rounding::Mode> name;
#define TILETIME_PAIR(pair, name) TILETIME_ROUNDINGS(TILETIME_CONVERSION, pair, name)
TILETIME_CONVERSIONS(TILETIME_PAIR)
#undef TILETIME_PAIR
#undef TILETIME_CONVERSION

inline void set_deqscale(half scale) { tiletime::mode::dequantisation = scale; }
inline void vconv_deq(__ubuf__ half* dst, __ubuf__ int32_t* src, TILETIME_ONE_SOURCE) {
    tiletime::vec::dequantise(TILETIME_STRIDED);
}

#define TILETIME_FUSED(name, Op)                                                                   \
    template <class T, class U>                                                                    \
    void name(__ubuf__ T* dst, __ubuf__ U* a, __ubuf__ U* b, TILETIME_TWO_SOURCES, bool = false) { \
        tiletime::vec::fused<T, U>(tiletime::VectorBinaryOp::Op, tiletime::vec::current(repeats),  \
                                   {tiletime::at(dst), dstBlock, dstRepeat}, TILETIME_SOURCES);    \
    }
TILETIME_FUSED(vaddreluconv_f322f16, Vaddrelu)
TILETIME_FUSED(vaddreluconv_f162s8, Vaddrelu)
TILETIME_FUSED(vaddreluconv_s162s8, Vaddrelu)
TILETIME_FUSED(vsubreluconv_f322f16, Vsubrelu)
TILETIME_FUSED(vsubreluconv_f162s8, Vsubrelu)
TILETIME_FUSED(vsubreluconv_s162s8, Vsubrelu)
TILETIME_FUSED(vadddeqrelu, Vaddrelu)
#undef TILETIME_FUSED

// A comparison into UB takes whole repeats, and no mask.
#define TILETIME_COMPARISONS(name, Op)                                                                               \
    template <class T>                                                                                               \
    void vcmp_##name(__ubuf__ T* a, __ubuf__ T* b, TILETIME_TWO_SOURCES) {                                           \
        tiletime::vec::compare_to_register<T>(tiletime::CompareOp::Op, tiletime::vec::current(1), TILETIME_SOURCES); \
    }                                                                                                                \
    template <class T>                                                                                               \
    void vcmpv_##name(__ubuf__ uint8_t* dst, __ubuf__ T* a, __ubuf__ T* b, TILETIME_TWO_SOURCES) {                   \
        tiletime::vec::compare<T>(tiletime::CompareOp::Op, {0, repeats}, tiletime::at(dst), TILETIME_SOURCES);       \
    }                                                                                                                \
    template <class T>                                                                                               \
    void vcmpvs_##name(__ubuf__ uint8_t* dst, __ubuf__ T* src, tiletime::Same<T> value, TILETIME_ONE_SOURCE) {       \
        tiletime::vec::compare(tiletime::CompareOp::Op, {0, repeats}, tiletime::at(dst),                             \
                               {tiletime::at(src), srcBlock, srcRepeat}, {}, value);                                 \
    }
TILETIME_COMPARISONS(eq, Eq)
TILETIME_COMPARISONS(ne, Ne)
TILETIME_COMPARISONS(lt, Lt)
TILETIME_COMPARISONS(le, Le)
TILETIME_COMPARISONS(gt, Gt)
TILETIME_COMPARISONS(ge, Ge)
#undef TILETIME_COMPARISONS

inline void set_cmpmask(__ubuf__ void* src) {
    tiletime::vec::copy_comparison(tiletime::vec::comparison(), tiletime::at(src));
}
inline void get_cmpmask(__ubuf__ void* dst) {
    tiletime::vec::copy_comparison(tiletime::at(dst), tiletime::vec::comparison());
}

// The comparison register holds the bits (mode 0), the second value while `b` has the bits (1), or the
// address of the bits (2).
template <class T, class U, class Mode = int>
void vsel(__ubuf__ T* dst, __ubuf__ T* a, __ubuf__ U* b, TILETIME_TWO_SOURCES, Mode mode = 0) {
    using namespace tiletime;
    const vec::Strided to{at(dst), dstBlock, dstRepeat};
    if (int(mode) == 0) return vec::select_alike<T>(vec::current(repeats), to, vec::comparison(), TILETIME_SOURCES);
    if (int(mode) == 1)
        return vec::select(vec::current(repeats), to, at(b), {at(a), aBlock, aRepeat}, {}, vec::read_comparison<T>());
    vec::select<T>(vec::current(repeats), to, bare(Space::Ub, vec::read_comparison<uint32_t>()), TILETIME_SOURCES);
}
