// The vendor's compiler's own intrinsics, on raw pointers. Nothing orders these automatically.
#pragma once
#include "tiletime/moves.h"
#include "tiletime/vector.h"

namespace tiletime {
#define TILETIME_LOCATED(qualifier, Name) \
    inline Located located(const volatile qualifier void* pointer) { return {at(pointer), Space::Name}; }
TILETIME_LOCATED(__gm__, Gm)
TILETIME_LOCATED(__ubuf__, Ub)
TILETIME_LOCATED(__cbuf__, L1)
TILETIME_LOCATED(__ca__, L0a)
TILETIME_LOCATED(__cb__, L0b)
TILETIME_LOCATED(__cc__, L0c)
TILETIME_LOCATED(__fbuf__, Fb)
#undef TILETIME_LOCATED

// A wait on the 910B names no mode, so each flag's is that of this core's last signal, or else 2.
static uint64_t modes_signalled;
inline void signal_cores(long mode, pipe_t pipe, long id) {
    modes_signalled = (modes_signalled & ~(7ul << id % 16 * 4)) | uint64_t(mode ^ 2) << id % 16 * 4;
    if (has_pipe(pipe_of(pipe))) issue(set_cross{cross_mode(mode), pipe_of(pipe), id});
}
inline void await_cores(bool is_direct, pipe_t pipe, long id) {
    const long holds = is_950 && pipe != PIPE_ALL ? pipe_of(pipe) : Pipe::S;
    if (has_pipe(holds))
        issue(wait_cross{cross_mode(is_direct ? 4 : (modes_signalled >> id % 16 * 4 & 7) ^ 2), holds, id});
}

// Rows of any length. A gap counts bytes in global memory, and blocks in UB.
template <class T>
void copy_padded(Located dst, Located src, long rows, long bytes, long left, long right, long src_gap, long dst_gap) {
    const bool inward = src.space == Space::Gm;
    const long padded = round_up(bytes + (inward ? (left + right) * sizeof(T) : 0), BLOCK);
    copy op{.bytes = bytes,
            .rows = rows,
            .dst_stride = inward ? padded + dst_gap * BLOCK : bytes + dst_gap,
            .src_stride = inward ? bytes + src_gap : padded + src_gap * BLOCK,
            .dtype = moved_as<T>};
    if (inward)
        op.pad = left + right ? Pad::Value : Pad::First, op.pad_left = left * sizeof(T),
        op.pad_right = right * sizeof(T), op.pad_value = mode::pad_value;
    copy_rows(op, dst, src);
}
}  // namespace tiletime

inline int64_t get_block_idx() { return __tt_builtin(tiletime::Builtin::Block); }
inline int64_t get_block_num() { return __tt_builtin(tiletime::Builtin::Blocks); }
inline int64_t get_subblockid() { return tiletime::on_cube ? 0 : __tt_builtin(tiletime::Builtin::SubBlock); }
inline int64_t get_subblockdim() { return tiletime::on_cube ? 1 : __tt_vectors(); }
inline uint64_t get_imm(uint64_t value) { return value; }
inline uint64_t sbitset0(uint64_t value, int bit) { return value & ~(1ul << bit); }
inline uint64_t sbitset1(uint64_t value, int bit) { return value | 1ul << bit; }

inline void set_flag(pipe_t from, pipe_t to, int id) {
    tiletime::set(tiletime::pipe_of(from), tiletime::pipe_of(to), id);
}
inline void wait_flag(pipe_t from, pipe_t to, int id) {
    tiletime::wait(tiletime::pipe_of(from), tiletime::pipe_of(to), id);
}
inline void pipe_barrier(pipe_t pipe) { tiletime::drain(pipe); }
inline void get_buf(pipe_t pipe, int id, bool deferred) {
    if (tiletime::has_pipe(tiletime::pipe_of(pipe)))
        issue(tiletime::isa::get_buf{tiletime::pipe_of(pipe), id, deferred});
}
inline void rls_buf(pipe_t pipe, int id, bool deferred) {
    if (tiletime::has_pipe(tiletime::pipe_of(pipe)))
        issue(tiletime::isa::rls_buf{tiletime::pipe_of(pipe), id, deferred});
}
inline void set_ffts_base_addr(uint64_t) {}
inline void ffts_cross_core_sync(pipe_t pipe, uint64_t message) {
    tiletime::signal_cores(message >> 4 & 3, pipe, message >> 8 & 15);
}
inline void wait_flag_dev(int64_t id) { tiletime::await_cores(false, PIPE_S, id); }
inline void wait_flag_dev(pipe_t pipe, int64_t id) { tiletime::await_cores(false, pipe, id); }
inline void set_intra_block(pipe_t pipe, int64_t id) { tiletime::signal_cores(4, pipe, id); }
inline void wait_intra_block(pipe_t pipe, int64_t id) { tiletime::await_cores(true, pipe, id); }

inline void set_mask_norm() { tiletime::mode::counts = false; }
inline void set_mask_count() { tiletime::mode::counts = true; }
inline void set_vector_mask(uint64_t high, uint64_t low) {
    tiletime::mode::mask_high = high, tiletime::mode::mask_low = low;
}
inline void set_mov_pad_val(uint64_t bits) { tiletime::mode::pad_value = bits; }
#define TILETIME_MODE(name, variable, value) \
    inline void set_atomic_##name() { tiletime::mode::variable = tiletime::value; }
TILETIME_MODE(none, atomic, Reduce::None)
TILETIME_MODE(add, atomic, Reduce::Add)
TILETIME_MODE(max, atomic, Reduce::Max)
TILETIME_MODE(min, atomic, Reduce::Min)
TILETIME_MODE(f32, atomic_type, DType::F32)
TILETIME_MODE(f16, atomic_type, DType::F16)
TILETIME_MODE(bf16, atomic_type, DType::Bf16)
TILETIME_MODE(s32, atomic_type, DType::I32)
TILETIME_MODE(s16, atomic_type, DType::I16)
TILETIME_MODE(s8, atomic_type, DType::I8)
#undef TILETIME_MODE

#define TILETIME_COPY(name)                                                                                         \
    template <class To, class From>                                                                                 \
    void copy_##name(To* dst, From* src, uint8_t, uint16_t rows, uint16_t blocks, uint16_t srcGap, uint16_t dstGap, \
                     pad_t = PAD_NONE) {                                                                            \
        tiletime::copy_bursts(tiletime::located(dst), tiletime::located(src), rows, blocks, srcGap, dstGap);        \
    }
TILETIME_COPY(gm_to_ubuf)
TILETIME_COPY(ubuf_to_gm)
TILETIME_COPY(ubuf_to_ubuf)
TILETIME_COPY(gm_to_cbuf)
TILETIME_COPY(cbuf_to_gm)
#undef TILETIME_COPY

#define TILETIME_COPIES(suffix, T)                                                                                 \
    template <class To, class From>                                                                                \
    void copy_gm_to_ubuf_align_##suffix(To* dst, From* src, uint8_t, uint16_t rows, uint32_t bytes, uint8_t left,  \
                                        uint8_t right, uint32_t srcGap, uint32_t dstGap) {                         \
        tiletime::copy_padded<T>(tiletime::located(dst), tiletime::located(src), rows, bytes, left, right, srcGap, \
                                 dstGap);                                                                          \
    }                                                                                                              \
    template <class... Operands>                                                                                   \
    void copy_ubuf_to_gm_align_##suffix(Operands... operands) {                                                    \
        copy_gm_to_ubuf_align_##suffix(operands...);                                                               \
    }
TILETIME_COPIES(b8, uint8_t)
TILETIME_COPIES(b16, uint16_t)
TILETIME_COPIES(b32, uint32_t)
#undef TILETIME_COPIES

#define TILETIME_TO_NZ(suffix)                                                                                       \
    template <class T>                                                                                               \
    void copy_gm_to_cbuf_multi_nd2nz_##suffix(                                                                       \
        __cbuf__ T* dst, const T* src, uint8_t, uint16_t matrices, uint16_t rows, uint16_t cols,                     \
        uint16_t srcMatrixStride, uint16_t srcStride, uint16_t pitch, uint16_t rowStep, uint16_t dstMatrixStride) {  \
        tiletime::move(tiletime::nd2nz{0, 0, tiletime::moved_as<T>, rows, cols, srcStride * sizeof(T), pitch, false, \
                                       rowStep, matrices, dstMatrixStride * sizeof(T), srcMatrixStride * sizeof(T)}, \
                       tiletime::located(dst), tiletime::located(src));                                              \
    }
TILETIME_TO_NZ(b8)
TILETIME_TO_NZ(b16)
TILETIME_TO_NZ(b32s)
#undef TILETIME_TO_NZ

enum addr_cal_mode_t { inc };
#define TILETIME_LOAD(name, qualifier)                                                                                \
    template <class T>                                                                                                \
    void load_cbuf_to_##name(qualifier T* dst, __cbuf__ T* src, uint16_t first, uint8_t count, uint16_t srcStride,    \
                             uint16_t dstGap, uint8_t, bool transposes, addr_cal_mode_t) {                            \
        tiletime::load_fractals<T>(tiletime::located(dst), tiletime::located(src) + first * tiletime::FRACTAL, count, \
                                   srcStride, dstGap + 1, transposes);                                                \
    }
TILETIME_LOAD(ca, __ca__)
TILETIME_LOAD(cb, __cb__)
#undef TILETIME_LOAD

// The fifth flag is `kDirectionAlign` on the 910B, and on the 950 turns the form for one row off.
template <class T, class A, class B>
void mad(__cc__ T* dst, __ca__ A* a, __cb__ B* b, uint16_t m, uint16_t k, uint16_t n, uint8_t unitFlag, bool flag,
         bool hasBias, bool clears) {
    using namespace tiletime;
    if (hasBias) __tt_refuse("`mad` with a bias");
    multiply<A, B>({.m = m,
                    .k = k,
                    .n = n,
                    .clear = clears,
                    .gemv = m == 1 && !(is_950 && flag),
                    .unit_flag = unit_flag_of(unitFlag)},
                   at(dst), at(a), at(b), flag);
}
template <class T, class U>
void copy_matrix_cc_to_gm(T* dst, __cc__ U* src, uint8_t, uint16_t n, uint16_t m, uint32_t dstStride,
                          uint16_t srcStride, uint8_t unitFlag, uint64_t quantisation, uint8_t relu, bool splits,
                          bool toRows) {
    using namespace tiletime;
    if (quantisation >= DEQF16 || relu > 1) __tt_refuse("`copy_matrix_cc_to_gm` with a scale");
    carry_out<T, U>({.m = m,
                     .n = n,
                     .src_pitch = srcStride,
                     .dst_stride = dstStride * (toRows ? sizeof(T) : BLOCK),
                     .layout = toRows   ? FixpipeLayout::Nd
                               : splits ? FixpipeLayout::NzSplit
                                        : FixpipeLayout::Nz,
                     .relu = relu,
                     .unit_flag = unit_flag_of(unitFlag)},
                    located(dst), located(src), NoQuant);
}
inline void set_nd_para(uint64_t config) {
    if (uint16_t(config) > 1) __tt_refuse("`set_nd_para` with several matrices");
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
#define TILETIME_CONVERSION_INTRINSICS(X) \
    X(vconv_f162f32, half2float, NearestEven) X(vconv_bf162f32, bfloat162float, NearestEven) \
    X(vconv_f322f16, float2half, NearestEven) X(vconv_f322f16r, float2half_rn, NearestEven) \
    X(vconv_f322bf16r, float2bfloat16_rn, NearestEven) X(vconv_s322f32, int322float, NearestEven) \
    X(vconv_f322s32r, float2int32_rn, NearestEven) X(vconv_f322s32f, float2int32_rd, Floor) \
    X(vconv_f322s32c, float2int32_ru, Ceil) X(vconv_f322s32z, float2int32_rz, TowardZero) \
    X(vconv_s82f16, int82half, NearestEven) X(vconv_f162s8r, half2int8_rn, NearestEven)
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
#define TILETIME_CONVERSION(name, unused, Mode)                                   \
    template <class T, class U>                                                   \
    void name(__ubuf__ T* dst, __ubuf__ U* src, TILETIME_ONE_SOURCE) {            \
        tiletime::vec::convert<T, U>(tiletime::Rounding::Mode, TILETIME_STRIDED); \
    }
#define TILETIME_BINARY(name, unused, Op)                                                                       \
    template <class T>                                                                                          \
    void name(__ubuf__ T* dst, __ubuf__ T* a, __ubuf__ T* b, uint8_t repeats, uint8_t dstBlock, uint8_t aBlock, \
              uint8_t bBlock, uint8_t dstRepeat, uint8_t aRepeat, uint8_t bRepeat) {                            \
        tiletime::vec::binary<T>(tiletime::VectorBinaryOp::Op, tiletime::vec::current(repeats),                 \
                                 {tiletime::at(dst), dstBlock, dstRepeat}, {tiletime::at(a), aBlock, aRepeat},  \
                                 {tiletime::at(b), bBlock, bRepeat});                                           \
    }
TILETIME_UNARY_INTRINSICS(TILETIME_UNARY)
TILETIME_UNARY(vcopy, , Vcopy)
TILETIME_SCALAR_INTRINSICS(TILETIME_SCALAR)
TILETIME_CONVERSION_INTRINSICS(TILETIME_CONVERSION)
TILETIME_BINARY_INTRINSICS(TILETIME_BINARY)
TILETIME_BINARY(vmla, , Vmla)
TILETIME_BINARY(vmadd, , Vmadd)
#undef TILETIME_UNARY
#undef TILETIME_SCALAR
#undef TILETIME_CONVERSION
#undef TILETIME_BINARY

template <class T>
void vector_dup(__ubuf__ T* dst, tiletime::Same<T> value, TILETIME_ONE_SOURCE) {
    tiletime::vec::duplicate(tiletime::vec::current(repeats), {tiletime::at(dst), dstBlock, dstRepeat}, value);
}
#undef TILETIME_ONE_SOURCE
#undef TILETIME_STRIDED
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
