// The C API: the intrinsics and the register API under other names, and forms by count.
#pragma once
#include <assert.h>

#include "tiletime/reg/compute.h"
#include "tiletime/reg/memory.h"

inline void asc_init() { tiletime::reset_modes(); }
inline int64_t asc_get_block_idx() { return get_block_idx(); }
inline int64_t asc_get_block_num() { return get_block_num(); }
inline int64_t asc_get_sub_block_id() { return get_subblockid(); }
inline int64_t asc_get_sub_block_num() { return get_subblockdim(); }
inline uint64_t asc_get_phy_buf_addr(uint64_t offset) { return offset; }
constexpr int64_t asc_get_vf_len() { return 256; }
inline void asc_sync() { pipe_barrier(PIPE_ALL); }
#define asc_sync_pipe pipe_barrier
#define asc_sync_notify set_flag
#define asc_sync_wait wait_flag
#define asc_set_vector_mask set_vector_mask
inline void asc_lock(pipe_t pipe, int id) { get_buf(pipe, id, false); }
inline void asc_unlock(pipe_t pipe, int id) { rls_buf(pipe, id, false); }

// A call whose name ends in _sync waits for every pipe afterwards.
#define TILETIME_SYNCED(name)                \
    template <class... Operands>             \
    void name##_sync(Operands... operands) { \
        name(operands...);                   \
        asc_sync();                          \
    }
#define TILETIME_COPY(name)                                                                                            \
    template <class To, class From>                                                                                    \
    void name(To* dst, From* src, uint16_t rows, uint16_t blocks, uint16_t srcGap, uint16_t dstGap) {                  \
        if (tiletime::is_950 && rows > 1) __tt_refuse("`" #name "` of several rows on this chip");                     \
        tiletime::copy_bursts(tiletime::located(dst), tiletime::located(src), rows, blocks, srcGap, dstGap);           \
    }                                                                                                                  \
    template <class To, class From>                                                                                    \
    void name(To* dst, From* src, uint32_t bytes) {                                                                    \
        tiletime::copy_padded<uint8_t>(tiletime::located(dst), tiletime::located(src), 1, bytes, 0, 0, 0, 0);          \
    }                                                                                                                  \
    template <class To, class From>                                                                                    \
    void name##_align(To* dst, From* src, uint32_t bytes) {                                                            \
        name(dst, src, bytes);                                                                                         \
    }                                                                                                                  \
    template <class To, class From>                                                                                    \
    void name##_align(To* dst, From* src, uint16_t rows, uint32_t bytes, uint8_t left, uint8_t right, uint32_t srcGap, \
                      uint32_t dstGap) {                                                                               \
        tiletime::copy_padded<tiletime::Word<To>>(tiletime::located(dst), tiletime::located(src), rows, bytes, left,   \
                                                  right, srcGap, dstGap);                                              \
    }                                                                                                                  \
    TILETIME_SYNCED(name)                                                                                              \
    TILETIME_SYNCED(name##_align)
TILETIME_COPY(asc_copy_gm2ub)
TILETIME_COPY(asc_copy_ub2gm)
#undef TILETIME_COPY

// The 950's forms take the distances between the starts of rows, and a cache mode, of which 4 skips L2.
template <class T>
void asc_copy_gm2ub_align(__ubuf__ T* dst, const T* src, uint16_t rows, uint32_t bytes, uint8_t left, uint8_t right,
                          bool padsWithValue, uint8_t cacheMode, uint64_t srcStride, uint32_t dstStride) {
    using namespace tiletime;
    const long pad = rows > 1 && dstStride == bytes  ? Pad::None
                     : padsWithValue || left + right ? Pad::Value
                                                     : Pad::First;
    copy_rows({.bytes = bytes,
               .rows = rows,
               .dst_stride = dstStride,
               .src_stride = srcStride,
               .dtype = moved_as<T>,
               .pad = pad,
               .pad_left = left * sizeof(T),
               .pad_right = right * sizeof(T),
               .pad_value = mode::pad_value},
              located(dst), {at(src), Space::Gm, cacheMode == 4});
}
template <class T>
void asc_copy_ub2gm_align(T* dst, __ubuf__ T* src, uint16_t rows, uint32_t bytes, uint8_t cacheMode, uint64_t dstStride,
                          uint32_t srcStride) {
    using namespace tiletime;
    copy_rows({.bytes = bytes, .rows = rows, .dst_stride = dstStride, .src_stride = srcStride},
              {at(dst), Space::Gm, cacheMode == 4}, located(src));
}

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
TILETIME_CONVERSION_INTRINSICS(TILETIME_CONVERSION)
template <class T>
void asc_duplicate(__ubuf__ T* dst, tiletime::Same<T> value, uint32_t count) {
    tiletime::vec::duplicate(tiletime::vec::counted(count), tiletime::at(dst), value);
}
TILETIME_SYNCED(asc_duplicate)
#undef TILETIME_UNARY
#undef TILETIME_BINARY
#undef TILETIME_SCALAR
#undef TILETIME_CONVERSION
#undef TILETIME_COUNTED
#undef TILETIME_REPEATED
#undef TILETIME_SYNCED

using vector_bool = AscendC::Reg::MaskReg;
using vector_float = AscendC::Reg::RegTensor<float>;
using vector_half = AscendC::Reg::RegTensor<half>;
using vector_bfloat16_t = AscendC::Reg::RegTensor<bfloat16_t>;
using vector_int8_t = AscendC::Reg::RegTensor<int8_t>;
using vector_int16_t = AscendC::Reg::RegTensor<int16_t>;
using vector_int32_t = AscendC::Reg::RegTensor<int32_t>;
using vector_uint8_t = AscendC::Reg::RegTensor<uint8_t>;
using vector_uint16_t = AscendC::Reg::RegTensor<uint16_t>;
using vector_uint32_t = AscendC::Reg::RegTensor<uint32_t>;

enum { PAT_ALL };
#define TILETIME_MASKS(suffix, T)                                                                             \
    inline vector_bool asc_update_mask_##suffix(uint32_t& left) { return AscendC::Reg::UpdateMask<T>(left); } \
    inline vector_bool asc_create_mask_##suffix(decltype(PAT_ALL)) { return AscendC::Reg::CreateMask<T>(); }
TILETIME_MASKS(b8, uint8_t)
TILETIME_MASKS(b16, uint16_t)
TILETIME_MASKS(b32, uint32_t)
#undef TILETIME_MASKS

#define TILETIME_RENAMED(name, ...)                                                             \
    template <class First, class... Operands, class = std::enable_if_t<std::is_class_v<First>>> \
    void asc_##name(First& first, Operands&&... operands) {                                     \
        AscendC::Reg::__VA_ARGS__(first, operands...);                                          \
    }
#define TILETIME_RELATION(name, RELATION)                                                  \
    TILETIME_RENAMED(name, Compare<AscendC::Reg::DefaultType, AscendC::CMPMODE::RELATION>) \
    TILETIME_RENAMED(name##_scalar, Compares<AscendC::Reg::DefaultType, AscendC::CMPMODE::RELATION>)
// clang-format off
TILETIME_RENAMED(abs, Abs) TILETIME_RENAMED(exp, Exp) TILETIME_RENAMED(ln, Ln) TILETIME_RENAMED(neg, Neg)
TILETIME_RENAMED(not, Not) TILETIME_RENAMED(relu, Relu) TILETIME_RENAMED(sqrt, Sqrt) TILETIME_RENAMED(add, Add)
TILETIME_RENAMED(and, And) TILETIME_RENAMED(div, Div) TILETIME_RENAMED(max, Max) TILETIME_RENAMED(min, Min)
TILETIME_RENAMED(mul, Mul) TILETIME_RENAMED(or, Or) TILETIME_RENAMED(sub, Sub) TILETIME_RENAMED(xor, Xor)
TILETIME_RENAMED(add_scalar, Adds) TILETIME_RENAMED(max_scalar, Maxs) TILETIME_RENAMED(min_scalar, Mins)
TILETIME_RENAMED(mul_scalar, Muls) TILETIME_RENAMED(select, Select) TILETIME_RENAMED(duplicate, Duplicate)
TILETIME_RENAMED(duplicate_scalar, Duplicate) TILETIME_RENAMED(reduce_sum, ReduceSum)
TILETIME_RENAMED(reduce_max, ReduceMax) TILETIME_RENAMED(reduce_min, ReduceMin) TILETIME_RENAMED(load, Load)
TILETIME_RELATION(eq, EQ) TILETIME_RELATION(ne, NE) TILETIME_RELATION(lt, LT) TILETIME_RELATION(le, LE)
TILETIME_RELATION(gt, GT) TILETIME_RELATION(ge, GE)
// clang-format on
#undef TILETIME_RELATION
#undef TILETIME_RENAMED

                                            template <class Register, class T>
                                            void asc_loadalign(Register& dst, __ubuf__ T* src, int32_t offset = 0) {
    AscendC::Reg::LoadAlign(dst, src + offset);
}
template <class T, class Register>
void asc_storealign(__ubuf__ T* dst, Register& src, const vector_bool& mask) {
    AscendC::Reg::StoreAlign(dst, src, mask);
}
template <class T, class Register>
void asc_store(__ubuf__ T* dst, Register& src, uint32_t count = 256 / sizeof(T)) {
    AscendC::Reg::Store(dst, src, count);
}
