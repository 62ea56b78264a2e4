// Loads and stores of the register API.
#pragma once
#include "tiletime/reg/core.h"

namespace AscendC::Reg {
enum class PostLiteral { POST_MODE_NORMAL, POST_MODE_UPDATE };
enum class DataCopyMode { DATA_BLOCK_COPY };
enum class MaskDist { DIST_NORM, DIST_US, DIST_DS, DIST_PACK = DIST_US };
enum class MemType { VEC_STORE, VEC_LOAD, SCALAR_STORE, SCALAR_LOAD, VEC_ALL, SCALAR_ALL };

// The numbers are those of registers.h.
// clang-format off
enum class LoadDist {
    DIST_NORM = 000, DIST_BRC_B8 = 011, DIST_BRC_B16 = 012, DIST_BRC_B32 = 014, DIST_US_B8 = 021, DIST_US_B16 = 022,
    DIST_DS_B8 = 031, DIST_DS_B16 = 032, DIST_DINTLV_B8 = 041, DIST_DINTLV_B16 = 042, DIST_DINTLV_B32 = 044,
    DIST_UNPACK_B8 = 051, DIST_UNPACK_B16 = 052, DIST_UNPACK_B32 = 054, DIST_UNPACK4_B8 = 061, DIST_BLK = 070,
    DIST_E2B_B16 = 0102, DIST_E2B_B32 = 0104,
};
enum class StoreDist {
    DIST_NORM = 000, DIST_NORM_B8 = 001, DIST_NORM_B16 = 002, DIST_NORM_B32 = 004, DIST_FIRST_ELEMENT_B8 = 011,
    DIST_FIRST_ELEMENT_B16 = 012, DIST_FIRST_ELEMENT_B32 = 014, DIST_PACK_B16 = 022, DIST_PACK_B32 = 024,
    DIST_PACK_B64 = 027, DIST_PACK4_B32 = 034, DIST_INTLV_B8 = 041, DIST_INTLV_B16 = 042, DIST_INTLV_B32 = 044,
};
// clang-format on

struct AddrReg {
    long bytes;
};
template <class T>
AddrReg CreateAddrReg(uint16_t i, uint32_t a, uint16_t j = 0, uint32_t b = 0, uint16_t k = 0, uint32_t c = 0,
                      uint16_t l = 0, uint32_t d = 0) {
    return {(long(i) * a + long(j) * b + long(k) * c + long(l) * d) * sizeof(T)};
}
using UnalignReg = tt::Unaligned;
using UnalignRegForLoad = UnalignReg;
using UnalignRegForStore = UnalignReg;

// Where an access with a stride goes: to the pointer, which then moves on, or else one stride past it.
template <PostLiteral mode, class T>
tt::At stepped(__ubuf__ T*& pointer, long elements) {
    if (mode == PostLiteral::POST_MODE_NORMAL) return tt::at(pointer + elements);
    return tt::at(std::exchange(pointer, pointer + elements));
}
template <class U>
using IfVector = std::enable_if_t<std::is_base_of_v<tt::Register<false>, U>, int>;

// The older name of every load and store is DataCopy.
#define TILETIME_LOADS(Name)                                                                                   \
    template <class = DefaultType, LoadDist dist = LoadDist::DIST_NORM, class U, class T, IfVector<U> = 0>     \
    void Name(U& dst, __ubuf__ T* from, AddrReg offset = {}) {                                                 \
        tt::load_register<int(dist), T>(tt::at(from) + offset.bytes, dst);                                     \
    }                                                                                                          \
    template <class, PostLiteral mode, LoadDist dist = LoadDist::DIST_NORM, class U, class T, IfVector<U> = 0> \
    void Name(U& dst, __ubuf__ T*& from, int32_t stride) {                                                     \
        tt::load_register<int(dist), T>(stepped<mode>(from, stride), dst);                                     \
    }                                                                                                          \
    template <class, LoadDist dist, class U, class T, IfVector<U> = 0>                                         \
    void Name(U& even, U& odd, __ubuf__ T* from, AddrReg offset = {}) {                                        \
        tt::load_register<int(dist), T>(tt::at(from) + offset.bytes, even, odd);                               \
    }                                                                                                          \
    template <class, PostLiteral mode, LoadDist dist, class U, class T, IfVector<U> = 0>                       \
    void Name(U& even, U& odd, __ubuf__ T*& from, int32_t stride) {                                            \
        tt::load_register<int(dist), T>(stepped<mode>(from, stride), even, odd);                               \
    }                                                                                                          \
    template <class, DataCopyMode, class U, class T, IfVector<U> = 0>                                          \
    void Name(U& dst, __ubuf__ T* from, uint32_t blockStride, const MaskReg& mask) {                           \
        tt::simd<T>("vld.strided", mask, dst, tt::at(from), long(blockStride));                                \
    }                                                                                                          \
    template <class, DataCopyMode, PostLiteral mode, class U, class T, IfVector<U> = 0>                        \
    void Name(U& dst, __ubuf__ T*& from, uint32_t blockStride, uint32_t repeatStride, const MaskReg& mask) {   \
        tt::simd<T>("vld.strided", mask, dst, stepped<mode>(from, repeatStride * (32 / sizeof(T))),            \
                    long(blockStride));                                                                        \
    }                                                                                                          \
    template <class = DefaultType, MaskDist dist = MaskDist::DIST_NORM, class T>                               \
    void Name(MaskReg& dst, __ubuf__ T* from, AddrReg offset = {}) {                                           \
        tt::simd<T>(dist == MaskDist::DIST_NORM ? "pld"                                                        \
                    : dist == MaskDist::DIST_US ? "pld.us"                                                     \
                                                : "pld.ds",                                                    \
                    {}, dst, tt::at(from) + offset.bytes);                                                     \
    }                                                                                                          \
    template <class, PostLiteral mode, MaskDist dist = MaskDist::DIST_NORM, class T>                           \
    void Name(MaskReg& dst, __ubuf__ T*& from, int32_t bytes) {                                                \
        Name<T, dist>(dst, (__ubuf__ T*)__tt_pointer(stepped<mode>(from, bytes / long(sizeof(T))).pointer));   \
    }
TILETIME_LOADS(LoadAlign)
TILETIME_LOADS(DataCopy)
#undef TILETIME_LOADS

#define TILETIME_STORES(Name)                                                                                         \
    template <class = DefaultType, StoreDist dist = StoreDist::DIST_NORM, class U, class T, IfVector<U> = 0>          \
    void Name(__ubuf__ T* to, U& src, const MaskReg& mask) {                                                          \
        tt::store_register<int(dist), T>(tt::at(to), mask, src);                                                      \
    }                                                                                                                 \
    template <class = DefaultType, StoreDist dist = StoreDist::DIST_NORM, class U, class T, IfVector<U> = 0>          \
    void Name(__ubuf__ T* to, U& src, AddrReg offset, const MaskReg& mask) {                                          \
        tt::store_register<int(dist), T>(tt::at(to) + offset.bytes, mask, src);                                       \
    }                                                                                                                 \
    template <class, PostLiteral mode, StoreDist dist = StoreDist::DIST_NORM, class U, class T, IfVector<U> = 0>      \
    void Name(__ubuf__ T*& to, U& src, int32_t stride, const MaskReg& mask) {                                         \
        tt::store_register<int(dist), T>(stepped<mode>(to, stride), mask, src);                                       \
    }                                                                                                                 \
    template <class, StoreDist dist, class U, class T, IfVector<U> = 0>                                               \
    void Name(__ubuf__ T* to, U& even, U& odd, const MaskReg& mask) {                                                 \
        tt::store_register<int(dist), T>(tt::at(to), mask, even, odd);                                                \
    }                                                                                                                 \
    template <class, StoreDist dist, class U, class T, IfVector<U> = 0>                                               \
    void Name(__ubuf__ T* to, U& even, U& odd, AddrReg offset, const MaskReg& mask) {                                 \
        tt::store_register<int(dist), T>(tt::at(to) + offset.bytes, mask, even, odd);                                 \
    }                                                                                                                 \
    template <class, DataCopyMode, class U, class T, IfVector<U> = 0>                                                 \
    void Name(__ubuf__ T* to, U& src, uint32_t blockStride, const MaskReg& mask) {                                    \
        tt::simd<T>("vst.strided", mask, tt::at(to), src, long(blockStride));                                         \
    }                                                                                                                 \
    template <class, DataCopyMode, PostLiteral mode, class U, class T, IfVector<U> = 0>                               \
    void Name(__ubuf__ T*& to, U& src, uint32_t blockStride, uint32_t repeatStride, const MaskReg& mask) {            \
        tt::simd<T>("vst.strided", mask, stepped<mode>(to, repeatStride * (32 / sizeof(T))), src, long(blockStride)); \
    }                                                                                                                 \
    template <class = DefaultType, MaskDist dist = MaskDist::DIST_NORM, class T>                                      \
    void Name(__ubuf__ T* to, const MaskReg& src, AddrReg offset = {}) {                                              \
        tt::simd<T>(dist == MaskDist::DIST_NORM ? "pst" : "pst.pk", {}, tt::at(to) + offset.bytes, src);              \
    }                                                                                                                 \
    template <class, PostLiteral mode, MaskDist dist = MaskDist::DIST_NORM, class T>                                  \
    void Name(__ubuf__ T*& to, const MaskReg& src, int32_t bytes) {                                                   \
        Name<T, dist>((__ubuf__ T*)__tt_pointer(stepped<mode>(to, bytes / long(sizeof(T))).pointer), src);            \
    }
TILETIME_STORES(StoreAlign)
TILETIME_STORES(DataCopy)
#undef TILETIME_STORES

template <class = DefaultType, class U, class T>
void Load(U& dst, __ubuf__ T* from) {
    tt::simd<T>("vld.unaligned", {}, dst, tt::at(from));
}
template <class = DefaultType, class U, class T>
void Store(__ubuf__ T* to, U& src, uint32_t count = 256 / sizeof(T)) {
    tt::simd<T>("vst.unaligned", UpdateMask<T>(count), tt::at(to), src);
}

#define TILETIME_UNALIGNED(LoadPre, LoadName, StoreName, StorePost)                                                \
    template <class = DefaultType, class T>                                                                        \
    void LoadPre(UnalignReg&, __ubuf__ T*, AddrReg = {}) {}                                                        \
    template <class = DefaultType, class U, class T>                                                               \
    void LoadName(U& dst, UnalignReg&, __ubuf__ T* from, AddrReg offset = {}, uint32_t = 0) {                      \
        Load(dst, from + offset.bytes / sizeof(T));                                                                \
    }                                                                                                              \
    template <class = DefaultType, PostLiteral = PostLiteral::POST_MODE_UPDATE, class U, class T>                  \
    void LoadName(U& dst, UnalignReg&, __ubuf__ T*& from, uint32_t stride) {                                       \
        Load(dst, std::exchange(from, from + stride));                                                             \
    }                                                                                                              \
    template <class = DefaultType, PostLiteral = PostLiteral::POST_MODE_UPDATE, class U, class T, IfVector<U> = 0> \
    void StoreName(__ubuf__ T*& to, U& src, UnalignReg& stream, uint32_t count) {                                  \
        stream.store(std::exchange(to, to + count), src, count);                                                   \
    }                                                                                                              \
    template <class = DefaultType, PostLiteral = PostLiteral::POST_MODE_UPDATE, class U, class T, IfVector<U> = 0> \
    void StoreName(__ubuf__ T* to, U& src, UnalignReg& stream) {                                                   \
        tt::store_squeezed(to, src, stream);                                                                       \
    }                                                                                                              \
    template <class = DefaultType, PostLiteral = PostLiteral::POST_MODE_UPDATE, class U, class T, IfVector<U> = 0> \
    void StoreName(__ubuf__ T* to, U& src, UnalignReg& stream, AddrReg& offset) {                                  \
        stream.store(to + offset.bytes / sizeof(T), src, 256 / sizeof(T));                                         \
    }                                                                                                              \
    template <class = DefaultType, class T>                                                                        \
    void StoreName(__ubuf__ T*& to, const MaskReg& src, UnalignReg&) {                                             \
        tt::simd<T>("pst.lanes", {}, tt::at(std::exchange(to, to + 32 / sizeof(T) / sizeof(T))), src);             \
    }                                                                                                              \
    template <class = DefaultType, PostLiteral mode = PostLiteral::POST_MODE_UPDATE, class T>                      \
    void StorePost(__ubuf__ T*& to, UnalignReg& stream, int32_t stride) {                                          \
        stream.pending = false, stepped<mode>(to, stride);                                                         \
    }                                                                                                              \
    template <class = DefaultType, class T>                                                                        \
    void StorePost(__ubuf__ T*, UnalignReg& stream, AddrReg = {}) {                                                \
        stream.pending = false;                                                                                    \
    }
TILETIME_UNALIGNED(LoadUnAlignPre, LoadUnAlign, StoreUnAlign, StoreUnAlignPost)
TILETIME_UNALIGNED(DataCopyUnAlignPre, DataCopyUnAlign, DataCopyUnAlign, DataCopyUnAlignPost)
#undef TILETIME_UNALIGNED

#define TILETIME_INDEXED(GatherName, BlocksName, ScatterName)                      \
    template <class = DefaultType, class T, class = DefaultType, class U, class V> \
    void GatherName(U& dst, __ubuf__ T* from, V& indices, const MaskReg& mask) {   \
        tt::simd<T>("vld.gather", mask, dst, tt::at(from), indices);               \
    }                                                                              \
    template <class = DefaultType, class U, class V, class T>                      \
    void BlocksName(U& dst, __ubuf__ T* from, V& offsets, const MaskReg& mask) {   \
        tt::simd<T>("vld.gather_blocks", mask, dst, tt::at(from), offsets);        \
    }                                                                              \
    template <class = DefaultType, class = DefaultType, class U, class V, class T> \
    void ScatterName(__ubuf__ T* to, U& src, V& indices, const MaskReg& mask) {    \
        tt::simd<T>("vst.scatter", mask, tt::at(to), src, indices);                \
    }
TILETIME_INDEXED(Gather, GatherB, Scatter)
TILETIME_INDEXED(DataCopyGather, DataCopyGatherB, DataCopyScatter)
#undef TILETIME_INDEXED

template <MemType earlier, MemType later>
void LocalMemBar() {
    constexpr bool of_stores = earlier == MemType::VEC_STORE, of_loads = earlier == MemType::VEC_LOAD;
    tt::simd<uint8_t>(of_stores && later == MemType::VEC_LOAD    ? "mem_bar.store_load"
                      : of_stores && later == MemType::VEC_STORE ? "mem_bar.store_store"
                      : of_loads && later == MemType::VEC_STORE  ? "mem_bar.load_store"
                                                                 : "mem_bar.all",
                      {});
}
}  // namespace AscendC::Reg
