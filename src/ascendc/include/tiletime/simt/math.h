// The short vectors and the mathematics of SIMT functions. C's mathematics works as it is.
#pragma once
#include <math.h>

#include "tiletime/reg/core.h"

#define TILETIME_VECTORS(name, T)                                      \
    struct alignas(2 * sizeof(T)) name##2 { T x, y; };                 \
    struct name##3 { T x, y, z; };                                     \
    struct alignas(4 * sizeof(T)) name##4 { T x, y, z, w; };           \
    inline name##2 make_##name##2(T x, T y) { return {x, y}; }         \
    inline name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; } \
    inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
TILETIME_VECTORS(float, float)
TILETIME_VECTORS(int, int32_t)
TILETIME_VECTORS(uint, uint32_t)
TILETIME_VECTORS(half, half)
TILETIME_VECTORS(char, int8_t)
TILETIME_VECTORS(uchar, uint8_t)
TILETIME_VECTORS(short, int16_t)
TILETIME_VECTORS(ushort, uint16_t)
TILETIME_VECTORS(long, int64_t)
TILETIME_VECTORS(ulong, uint64_t)
#undef TILETIME_VECTORS
struct alignas(4) bfloat16x2_t {
    bfloat16_t x, y;
};

#define TILETIME_ARITHMETIC(name, op)                                          \
    template <class T>                                                         \
    T __h##name(T a, T b) {                                                    \
        return a op b;                                                         \
    }                                                                          \
    template <class T>                                                         \
    T __h##name##x2(T a, T b) {                                                \
        return {a.x op b.x, a.y op b.y};                                       \
    }                                                                          \
    inline half2 operator op(half2 a, half2 b) { return __h##name##x2(a, b); } \
    inline bfloat16x2_t operator op(bfloat16x2_t a, bfloat16x2_t b) { return __h##name##x2(a, b); }
TILETIME_ARITHMETIC(add, +)
TILETIME_ARITHMETIC(sub, -)
TILETIME_ARITHMETIC(mul, *)
TILETIME_ARITHMETIC(div, /)
#undef TILETIME_ARITHMETIC
#define TILETIME_NARROW(name, ...) \
    template <class T>             \
    T name(T narrow) {             \
        const float x = narrow;    \
        return __VA_ARGS__;        \
    }
TILETIME_NARROW(__habs, __builtin_fabsf(x))
TILETIME_NARROW(hexp, __builtin_expf(x))
TILETIME_NARROW(hexp2, __builtin_exp2f(x))
TILETIME_NARROW(hlog, __builtin_logf(x))
TILETIME_NARROW(hlog2, __builtin_log2f(x))
TILETIME_NARROW(hsqrt, __builtin_sqrtf(x))
TILETIME_NARROW(hrsqrt, 1 / __builtin_sqrtf(x))
TILETIME_NARROW(hrcp, 1 / x)
TILETIME_NARROW(hsin, __builtin_sinf(x))
TILETIME_NARROW(hcos, __builtin_cosf(x))
TILETIME_NARROW(htanh, __builtin_tanhf(x))
TILETIME_NARROW(hfloor, __builtin_floorf(x))
TILETIME_NARROW(hceil, __builtin_ceilf(x))
TILETIME_NARROW(hrint, __builtin_rintf(x))
TILETIME_NARROW(htrunc, __builtin_truncf(x))
#undef TILETIME_NARROW
template <class T>
T __hfma(T a, T b, T c) {
    return __builtin_fmaf(a, b, c);
}
template <class T>
T __hmax(T a, T b) {
    return __builtin_fmaxf(a, b);
}
template <class T>
T __hmin(T a, T b) {
    return __builtin_fminf(a, b);
}

#define TILETIME_CONVERSION(name, To, From, ...) \
    inline To __##name(From x) { return __VA_ARGS__; }
TILETIME_CONVERSION(half2float, float, half, x)
TILETIME_CONVERSION(float2half, half, float, x)
TILETIME_CONVERSION(float2half_rn, half, float, x)
TILETIME_CONVERSION(bfloat162float, float, bfloat16_t, x)
TILETIME_CONVERSION(float2bfloat16, bfloat16_t, float, x)
TILETIME_CONVERSION(float2bfloat16_rn, bfloat16_t, float, x)
TILETIME_CONVERSION(half22float2, float2, half2, {x.x, x.y})
TILETIME_CONVERSION(float22half2_rn, half2, float2, {x.x, x.y})
TILETIME_CONVERSION(float2int_rn, int32_t, float, __builtin_rintf(x))
TILETIME_CONVERSION(float2int_rz, int32_t, float, x)
TILETIME_CONVERSION(float2int_rd, int32_t, float, __builtin_floorf(x))
TILETIME_CONVERSION(float2int_ru, int32_t, float, __builtin_ceilf(x))
TILETIME_CONVERSION(int2float_rn, float, int32_t, x)
TILETIME_CONVERSION(uint2float_rn, float, uint32_t, x)
TILETIME_CONVERSION(float_as_int, int32_t, float, __builtin_bit_cast(int32_t, x))
TILETIME_CONVERSION(float_as_uint, uint32_t, float, __builtin_bit_cast(uint32_t, x))
TILETIME_CONVERSION(int_as_float, float, int32_t, __builtin_bit_cast(float, x))
TILETIME_CONVERSION(uint_as_float, float, uint32_t, __builtin_bit_cast(float, x))
TILETIME_CONVERSION(clz, int32_t, uint32_t, x ? __builtin_clz(x) : 32)
TILETIME_CONVERSION(brev, uint32_t, uint32_t, __builtin_bitreverse32(x))
#undef TILETIME_CONVERSION

#define ASCRT_PI_F 3.141592654f
#define ASCRT_INF_F __builtin_inff()
#define ASCRT_NAN_F __builtin_nanf("")
#define __popc(value) __builtin_popcountg(::tiletime::Word<decltype(+(value))>(value))
#define __ffs __builtin_ffs
inline uint32_t __umulhi(uint32_t a, uint32_t b) { return uint64_t(a) * b >> 32; }
inline int32_t __mulhi(int32_t a, int32_t b) { return int64_t(a) * b >> 32; }
inline float rsqrtf(float value) { return 1 / __builtin_sqrtf(value); }
inline float fdividef(float a, float b) { return a / b; }
#ifdef __NPU_ARCH__
#define sincosf(angle, sine, cosine) (*(sine) = __builtin_sinf(angle), *(cosine) = __builtin_cosf(angle))
#endif
