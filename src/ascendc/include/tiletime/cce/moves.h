// The compiler's intrinsics for copies.
#pragma once
#include "tiletime/moves.h"

namespace tiletime {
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
// The 950's form takes the distances between the starts of rows, and a cache mode, which from 4 on skips L2.
template <class T>
void copy_in_strided(Located dst, const T* src, long rows, long bytes, long left, long right, bool has_value,
                     long cache_mode, long src_stride, long dst_stride) {
    const bool is_compact = rows > 1 && dst_stride == bytes;
    copy op{.bytes = bytes, .rows = rows, .dst_stride = dst_stride, .src_stride = src_stride, .dtype = moved_as<T>};
    if (!is_compact) {
        op.pad = has_value || left + right ? Pad::Value : Pad::First;
        op.pad_left = left * sizeof(T), op.pad_right = right * sizeof(T), op.pad_value = mode::pad_value;
    }
    copy_looped(op, dst, {at(src), Space::Gm, cache_mode >= 4});
}
// Where the 950's loads into L1 put their matrices: the count, and the blocks between rows, panels and matrices.
static uint64_t nz_layout;
}  // namespace tiletime

inline void set_mov_pad_val(uint64_t bits) { tiletime::mode::pad_value = bits; }
inline void set_pad_val_outtoub(uint64_t bits) { set_mov_pad_val(bits); }
inline void set_pad_val_outtol1(uint64_t bits) { set_mov_pad_val(bits); }

#define TILETIME_COPY(name)                                                                                         \
    template <class To, class From>                                                                                 \
    void copy_##name(To* dst, From* src, uint8_t, uint16_t rows, uint16_t blocks, uint16_t srcGap, uint16_t dstGap, \
                     pad_t = PAD_NONE) {                                                                            \
        tiletime::copy_bursts(tiletime::located(dst), tiletime::located(src), rows, blocks, srcGap, dstGap);        \
    }                                                                                                               \
    template <class To, class From>                                                                                 \
    void copy_##name(To* dst, From* src, uint16_t rows, uint16_t blocks, uint16_t srcGap, uint16_t dstGap) {        \
        copy_##name(dst, src, 0, rows, blocks, srcGap, dstGap);                                                     \
    }
TILETIME_COPY(ubuf_to_cbuf)
TILETIME_COPY(gm_to_ubuf)
TILETIME_COPY(ubuf_to_gm)
TILETIME_COPY(ubuf_to_ubuf)
TILETIME_COPY(gm_to_cbuf)
TILETIME_COPY(cbuf_to_gm)
#undef TILETIME_COPY

template <class To, class From>
void copy_cbuf_to_ubuf(__ubuf__ To* dst, __cbuf__ From* src, bool isSecond, uint16_t rows, uint16_t blocks,
                       uint16_t srcGap, uint16_t dstGap) {
    using namespace tiletime;
    copy_bursts(located(dst), located(src), rows, blocks, srcGap, dstGap, BLOCK, isSecond);
}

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

template <class T>
void copy_cbuf_to_bt(uint64_t dst, __cbuf__ T* src, bool widens, uint16_t rows, uint16_t length, uint16_t srcGap,
                     uint16_t dstGap) {
    using namespace tiletime;
    copy_units<T>({bare(Space::Bt, dst), Space::Bt}, located(src), rows, length, srcGap, dstGap,
                  widens || std::is_same_v<T, bfloat16_t>);
}
template <class T, class... Rest>
void copy_cbuf_to_bt(__biasbuf__ T* dst, Rest... rest) {
    copy_cbuf_to_bt(uint64_t(dst), rest...);
}
template <class T, class U>
void copy_cbuf_to_fbuf(__fbuf__ T* dst, __cbuf__ U* src, uint16_t rows, uint16_t length, uint16_t srcGap,
                       uint16_t dstGap) {
    tiletime::copy_units<uint8_t>(tiletime::located(dst), tiletime::located(src), rows, length, srcGap, dstGap, false);
}

#if TILETIME_ARCH == 3510
#define TILETIME_COPY_IN(name, qualifier)                                                                     \
    template <class T>                                                                                        \
    void copy_gm_to_##name##_align_v2(qualifier T* dst, const T* src, uint8_t, uint32_t rows, uint32_t bytes, \
                                      uint8_t left, uint8_t right, bool hasValue, uint8_t cacheMode,          \
                                      uint64_t srcStride, uint32_t dstStride) {                               \
        tiletime::copy_in_strided(tiletime::located(dst), src, rows, bytes, left, right, hasValue, cacheMode, \
                                  srcStride, dstStride);                                                      \
    }
TILETIME_COPY_IN(ubuf, __ubuf__)
TILETIME_COPY_IN(cbuf, __cbuf__)
#undef TILETIME_COPY_IN
template <class To, class From>
void copy_ubuf_to_gm_align_v2(To* dst, __ubuf__ From* src, uint8_t, uint32_t rows, uint32_t bytes, uint8_t cacheMode,
                              uint64_t dstStride, uint32_t srcStride) {
    using namespace tiletime;
    copy_looped({.bytes = bytes, .rows = rows, .dst_stride = dstStride, .src_stride = srcStride},
                {at(dst), Space::Gm, cacheMode == 4}, located(src));
}

// A stride in global memory is the low 40 bits of its register.
#define TILETIME_LOOP(path, index, level, outer, inner)                                \
    inline void set_loop##level##_stride_##path(uint64_t bits) {                       \
        tiletime::mode::loops[index].outer[level - 1] = tiletime::field(bits, 0, 40);  \
        tiletime::mode::loops[index].inner[level - 1] = tiletime::field(bits, 40, 21); \
    }
#define TILETIME_LOOPS(path, index, outer, inner)                               \
    TILETIME_LOOP(path, index, 1, outer, inner)                                 \
    TILETIME_LOOP(path, index, 2, outer, inner)                                 \
    inline void set_loop_size_##path(uint64_t bits) {                           \
        tiletime::mode::loops[index].counts[0] = tiletime::field(bits, 0, 21);  \
        tiletime::mode::loops[index].counts[1] = tiletime::field(bits, 21, 21); \
    }
TILETIME_LOOPS(ubtoout, 0, dst_strides, src_strides)
TILETIME_LOOPS(outtoub, 1, src_strides, dst_strides)
TILETIME_LOOPS(outtol1, 2, src_strides, dst_strides)
#undef TILETIME_LOOPS
#undef TILETIME_LOOP

inline void set_mte2_nz_para(uint64_t bits) { tiletime::nz_layout = bits; }
#define TILETIME_TO_NZ(name, transposes)                                                                             \
    template <class T>                                                                                               \
    void copy_gm_to_cbuf_multi_##name(__cbuf__ T* dst, const T* src, uint8_t, uint64_t srcStride, uint8_t cacheMode, \
                                      uint16_t rows, uint32_t cols, uint64_t srcMatrixStride, bool hasSmallBlocks) { \
        using namespace tiletime;                                                                                    \
        if (hasSmallBlocks) __tt_refuse("a copy with `enableSmallC0`");                                              \
        move(nd2nz{0, 0, moved_as<T>, rows, cols, srcStride, field(nz_layout, 32, 16), transposes,                   \
                   field(nz_layout, 16, 16), field(nz_layout, 0, 16), field(nz_layout, 48, 16) * BLOCK,              \
                   srcMatrixStride, cacheMode >= 4},                                                                 \
             located(dst), located(src));                                                                            \
    }
TILETIME_TO_NZ(nd2nz, false)
TILETIME_TO_NZ(dn2nz, true)
#undef TILETIME_TO_NZ
#endif
