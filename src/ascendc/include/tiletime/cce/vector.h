// The compiler's intrinsics for arithmetic and reductions from UB to UB.
#pragma once
#include "tiletime/hidden.h"

inline void set_mask_norm() { tiletime::mode::counts = false; }
inline void set_mask_count() { tiletime::mode::counts = true; }
inline void set_vector_mask(uint64_t high, uint64_t low) {
    tiletime::mode::mask_high = high, tiletime::mode::mask_low = low;
}

// The vector intrinsics, each with the name that the C API has for it and its operation.
// clang-format off
#define TILETIME_UNARY_INTRINSICS(X) \
    X(vabs, abs, Vabs) X(vexp, exp, Vexp) X(vln, log, Vln) X(vnot, not, Vnot) X(vrec, rcp, Vrec) \
    X(vrelu, relu, Vrelu) X(vrsqrt, rsqrt, Vrsqrt) X(vsqrt, sqrt, Vsqrt)
#define TILETIME_BINARY_INTRINSICS(X) \
    X(vadd, add, Vadd) X(vand, and, Vand) X(vdiv, div, Vdiv) X(vmax, max, Vmax) X(vmin, min, Vmin) \
    X(vmul, mul, Vmul) X(vor, or, Vor) X(vsub, sub, Vsub) X(vaddrelu, add_relu, Vaddrelu) X(vsubrelu, sub_relu, Vsubrelu)
#define TILETIME_SCALAR_INTRINSICS(X) \
    X(vadds, add_scalar, Vadds) X(vmaxs, max_scalar, Vmaxs) X(vmins, min_scalar, Vmins) X(vmuls, mul_scalar, Vmuls) \
    X(vlrelu, leakyrelu, Vlrelu) X(vaxpy, axpy, Vaxpy)
// clang-format on

#define TILETIME_ONE_SOURCE \
    uint8_t repeats, uint16_t dstBlock, uint16_t srcBlock, uint16_t dstRepeat, uint16_t srcRepeat
#define TILETIME_STRIDED                                                         \
    tiletime::vec::current(repeats), {tiletime::at(dst), dstBlock, dstRepeat}, { \
        tiletime::at(src), srcBlock, srcRepeat                                   \
    }
#define TILETIME_UNARY(name, unused, Op)                                        \
    template <class T>                                                          \
    void name(__ubuf__ T* dst, __ubuf__ T* src, TILETIME_ONE_SOURCE) {          \
        tiletime::vec::unary<T>(tiletime::VectorUnaryOp::Op, TILETIME_STRIDED); \
    }
#define TILETIME_SCALAR(name, unused, Op)                                                       \
    template <class T>                                                                          \
    void name(__ubuf__ T* dst, __ubuf__ T* src, tiletime::Same<T> value, TILETIME_ONE_SOURCE) { \
        tiletime::vec::scalar(tiletime::VectorScalarOp::Op, TILETIME_STRIDED, value);           \
    }
#define TILETIME_TWO_SOURCES                                                                               \
    uint8_t repeats, uint8_t dstBlock, uint8_t aBlock, uint8_t bBlock, uint8_t dstRepeat, uint8_t aRepeat, \
        uint8_t bRepeat
#define TILETIME_SOURCES \
    {tiletime::at(a), aBlock, aRepeat}, { tiletime::at(b), bBlock, bRepeat }
#define TILETIME_BINARY(name, unused, Op)                                                       \
    template <class T>                                                                          \
    void name(__ubuf__ T* dst, __ubuf__ T* a, __ubuf__ T* b, TILETIME_TWO_SOURCES) {            \
        tiletime::vec::binary<T>(tiletime::VectorBinaryOp::Op, tiletime::vec::current(repeats), \
                                 {tiletime::at(dst), dstBlock, dstRepeat}, TILETIME_SOURCES);   \
    }
TILETIME_UNARY_INTRINSICS(TILETIME_UNARY)
template <class T>
void vcopy(__ubuf__ T* dst, __ubuf__ T* src, TILETIME_ONE_SOURCE) {
    using tiletime::at;
    tiletime::vec::copy_repeats<T>(repeats, {at(dst), dstBlock, dstRepeat}, {at(src), srcBlock, srcRepeat});
}
TILETIME_SCALAR_INTRINSICS(TILETIME_SCALAR)
TILETIME_BINARY_INTRINSICS(TILETIME_BINARY)
TILETIME_BINARY(vmla, , Vmla)
TILETIME_BINARY(vmadd, , Vmadd)
TILETIME_BINARY(vmaddrelu, , Vmaddrelu)
TILETIME_SCALAR(vshl, , Vshl)
#undef TILETIME_UNARY
#undef TILETIME_SCALAR
#undef TILETIME_BINARY

template <class T>
void vshr(__ubuf__ T* dst, __ubuf__ T* src, tiletime::Same<T> value, TILETIME_ONE_SOURCE, bool rounds) {
    if (rounds) __tt_refuse("a shift that rounds");
    tiletime::vec::scalar(tiletime::VectorScalarOp::Vshr, TILETIME_STRIDED, value);
}
inline void vaxpy(__ubuf__ float* dst, __ubuf__ half* src, half value, TILETIME_ONE_SOURCE) {
    tiletime::vec::scalar(tiletime::VectorScalarOp::Vaxpy, TILETIME_STRIDED, value, true);
}
template <class T>
void vector_dup(__ubuf__ T* dst, tiletime::Same<T> value, TILETIME_ONE_SOURCE) {
    tiletime::vec::duplicate(tiletime::vec::current(repeats), {tiletime::at(dst), dstBlock, dstRepeat}, value);
}
template <class T>
void vbrcb(__ubuf__ T* dst, __ubuf__ T* src, uint16_t dstBlock, uint16_t dstRepeat, uint8_t repeats) {
    tiletime::vec::spread<T>(repeats, {tiletime::at(dst), dstBlock, dstRepeat}, tiletime::at(src));
}

enum Order_t { VALUE_INDEX = tiletime::ReduceOrder::ValueIndex, INDEX_VALUE, ONLY_VALUE = 0, ONLY_INDEX };
// The last operand of vcadd would send the sum to the accumulator register.
#define TILETIME_REDUCE(name, Op)                                                                                  \
    template <class T>                                                                                             \
    void name(__ubuf__ T* dst, __ubuf__ T* src, uint8_t repeats, uint16_t dstRepeat, uint16_t srcBlock,            \
              uint16_t srcRepeat, int order = 0) {                                                                 \
        if (order && tiletime::VectorReduceOp::Op == tiletime::VectorReduceOp::Vcadd)                              \
            __tt_refuse("`vcadd` into the accumulator");                                                           \
        tiletime::vec::reduce<T>(tiletime::VectorReduceOp::Op, tiletime::vec::current(repeats), tiletime::at(dst), \
                                 dstRepeat, {tiletime::at(src), srcBlock, srcRepeat}, order);                      \
    }
TILETIME_REDUCE(vcadd, Vcadd)
TILETIME_REDUCE(vcmax, Vcmax)
TILETIME_REDUCE(vcmin, Vcmin)
TILETIME_REDUCE(vcgadd, Vcgadd)
TILETIME_REDUCE(vcgmax, Vcgmax)
TILETIME_REDUCE(vcgmin, Vcgmin)
TILETIME_REDUCE(vcpadd, Vcpadd)
#undef TILETIME_REDUCE
