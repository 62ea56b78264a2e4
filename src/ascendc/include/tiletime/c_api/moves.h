// The C API's copies, and its calls for the cube core.
#pragma once
#include "tiletime/c_api/common.h"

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

// These convert to the numbers that the older forms take. A mode from 4 on skips L2.
namespace tiletime::loads {
enum asc_load_l2_cache_mode : uint8_t {
    NORMAL_FIRST_VICTIM,
    NORMAL_LAST_VICTIM,
    NORMAL_PERSISTENT,
    NOTALLOC_KEEP = 4,
    NOTALLOC_CLEAN,
    NOTALLOC_DROP
};
}
namespace tiletime::stores {
enum asc_store_l2_cache_mode : uint8_t {
    NORMAL_FIRST_VICTIM,
    NORMAL_LAST_VICTIM,
    NORMAL_PERSISTENT,
    NOTALLOC_CLEAN = 4
};
}
using tiletime::loads::asc_load_l2_cache_mode;
using tiletime::stores::asc_store_l2_cache_mode;

// The 950's forms take the distances between the starts of rows, and a cache mode.
template <class T>
void asc_copy_gm2ub_align(__ubuf__ T* dst, const T* src, uint16_t rows, uint32_t bytes, uint8_t left, uint8_t right,
                          bool padsWithValue, uint8_t cacheMode, uint64_t srcStride, uint32_t dstStride) {
    tiletime::copy_in_strided(tiletime::located(dst), src, rows, bytes, left, right, padsWithValue, cacheMode,
                              srcStride, dstStride);
}
template <class T>
void asc_copy_ub2gm_align(T* dst, __ubuf__ T* src, uint16_t rows, uint32_t bytes, uint8_t cacheMode, uint64_t dstStride,
                          uint32_t srcStride) {
    using namespace tiletime;
    copy_rows({.bytes = bytes, .rows = rows, .dst_stride = dstStride, .src_stride = srcStride},
              {at(dst), Space::Gm, cacheMode == 4}, located(src));
}

TILETIME_FORWARDS(asc_mmad, mad)
TILETIME_FORWARDS(asc_copy_l12bt, copy_cbuf_to_bt)
TILETIME_FORWARDS(asc_copy_l12fb, copy_cbuf_to_fbuf)
TILETIME_FORWARDS(asc_copy_l12l0a_trans, load_cbuf_to_ca_transpose)
TILETIME_FORWARDS(asc_copy_l12l0b_trans, load_cbuf_to_cb_transpose)
TILETIME_FORWARDS(asc_set_l0c_copy_prequant, set_quant_pre)
TILETIME_FORWARDS(asc_set_l0c2gm_nz2nd, tiletime::set_batch)
enum class QuantMode_post { NoConv };
inline void asc_set_l0c2gm_config(uint64_t, uint64_t scales, bool) { set_fpc(scales << 8); }
template <class T, class U, class... Rest>
void asc_copy_l0c2gm(T* dst, __cc__ U* src, Rest... rest) {
    copy_matrix_cc_to_gm(dst, src, 0, rest...);
}
template <class T>
void asc_copy_gm2l1(__cbuf__ T* dst, T* src, uint32_t rows, uint32_t blocks, uint8_t pads, uint64_t srcStride,
                    uint32_t dstStride) {
    if (pads || rows > 1) __tt_refuse("`asc_copy_gm2l1` of several rows, or with padding,");
    copy_gm_to_cbuf(dst, src, 1, blocks, 0, 0);
}

#if TILETIME_ARCH == 3510
TILETIME_FORWARDS(asc_set_gm2l1_nz_para, set_mte2_nz_para)
#define TILETIME_TO_NZ(name)                                                  \
    template <class T, class... Rest>                                         \
    void asc_copy_gm2l1_##name(__cbuf__ T* dst, const T* src, Rest... rest) { \
        copy_gm_to_cbuf_multi_##name(dst, src, 0, rest...);                   \
    }
TILETIME_TO_NZ(nd2nz)
TILETIME_TO_NZ(dn2nz)
#undef TILETIME_TO_NZ
#define TILETIME_LOAD(name, memory, transposes)         \
    template <class... Operands>                        \
    void asc_copy_l12##name(Operands... operands) {     \
        load_cbuf_to_##memory(operands..., transposes); \
    }
TILETIME_LOAD(l0a, ca, false)
TILETIME_LOAD(l0b, cb, false)
TILETIME_LOAD(l0a_transpose, ca, true)
TILETIME_LOAD(l0b_transpose, cb, true)
#undef TILETIME_LOAD
#endif
