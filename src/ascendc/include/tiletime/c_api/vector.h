// The C API's calls from UB to UB, by repeats and by count.
#pragma once
#include "tiletime/c_api/common.h"

#define TILETIME_REPEATED(intrinsic, name)                                                     \
    template <class T, class... Operands, class = std::enable_if_t<(sizeof...(Operands) > 4)>> \
    void name(__ubuf__ T* dst, Operands... operands) {                                         \
        intrinsic(dst, operands...);                                                           \
    }
#define TILETIME_COUNTED tiletime::vec::counted(count), tiletime::at(dst), tiletime::at(src)
#define TILETIME_UNARY(intrinsic, name, Op)                                     \
    template <class T>                                                          \
    void asc_##name(__ubuf__ T* dst, __ubuf__ T* src, uint32_t count) {         \
        tiletime::vec::unary<T>(tiletime::VectorUnaryOp::Op, TILETIME_COUNTED); \
    }                                                                           \
    TILETIME_REPEATED(intrinsic, asc_##name) TILETIME_SYNCED(asc_##name)
#define TILETIME_BINARY(intrinsic, name, Op)                                                           \
    template <class T>                                                                                 \
    void asc_##name(__ubuf__ T* dst, __ubuf__ T* src, __ubuf__ T* other, uint32_t count) {             \
        tiletime::vec::binary<T>(tiletime::VectorBinaryOp::Op, TILETIME_COUNTED, tiletime::at(other)); \
    }                                                                                                  \
    TILETIME_REPEATED(intrinsic, asc_##name) TILETIME_SYNCED(asc_##name)
#define TILETIME_SCALAR(intrinsic, name, Op)                                                     \
    template <class T>                                                                           \
    void asc_##name(__ubuf__ T* dst, __ubuf__ T* src, tiletime::Same<T> value, uint32_t count) { \
        tiletime::vec::scalar(tiletime::VectorScalarOp::Op, TILETIME_COUNTED, value);            \
    }                                                                                            \
    TILETIME_REPEATED(intrinsic, asc_##name) TILETIME_SYNCED(asc_##name)
#define TILETIME_CONVERSION(intrinsic, name, Mode)                                       \
    template <class T, class U>                                                          \
    void asc_##name(__ubuf__ T* dst, __ubuf__ U* src, uint32_t count) {                  \
        tiletime::vec::convert_packed<T, U>(tiletime::Rounding::Mode, TILETIME_COUNTED); \
    }                                                                                    \
    TILETIME_REPEATED(intrinsic, asc_##name) TILETIME_SYNCED(asc_##name)
TILETIME_UNARY_INTRINSICS(TILETIME_UNARY)
TILETIME_BINARY_INTRINSICS(TILETIME_BINARY)
TILETIME_SCALAR_INTRINSICS(TILETIME_SCALAR)
#define TILETIME_PAIR(pair, name) TILETIME_ROUNDINGS(TILETIME_CONVERSION, pair, name)
TILETIME_CONVERSIONS(TILETIME_PAIR)
#undef TILETIME_PAIR
template <class T>
void asc_duplicate(__ubuf__ T* dst, tiletime::Same<T> value, uint32_t count) {
    tiletime::vec::duplicate(tiletime::vec::counted(count), tiletime::at(dst), value);
}
TILETIME_SYNCED(asc_duplicate)
TILETIME_REPEATED(vector_dup, asc_duplicate)
TILETIME_FORWARDS(asc_brcb, vbrcb)
#define TILETIME_REDUCE(name, Op)                                                                                   \
    template <class T>                                                                                              \
    void asc_##name(__ubuf__ T* dst, __ubuf__ T* src, uint32_t count) {                                             \
        tiletime::vec::reduce<T>(tiletime::VectorReduceOp::Op, tiletime::vec::counted(count), tiletime::at(dst), 1, \
                                 tiletime::at(src));                                                                \
    }                                                                                                               \
    TILETIME_SYNCED(asc_##name)
TILETIME_REDUCE(repeat_reduce_sum, Vcadd)
TILETIME_REDUCE(datablock_reduce_sum, Vcgadd)
TILETIME_REDUCE(datablock_reduce_max, Vcgmax)
TILETIME_REDUCE(datablock_reduce_min, Vcgmin)
TILETIME_REDUCE(pair_reduce_sum, Vcpadd)
#undef TILETIME_REDUCE
#undef TILETIME_UNARY
#undef TILETIME_BINARY
#undef TILETIME_SCALAR
#undef TILETIME_CONVERSION
#undef TILETIME_COUNTED
#undef TILETIME_REPEATED
