// The compiler's intrinsics that load and store the 950's registers.
#pragma once
#include "tiletime/cce/register_types.h"

namespace tiletime {
// An access goes so many bytes past its pointer, or with POST_UPDATE to the pointer, which then moves on.
template <class... Tags, class Pointer>
At addressed(Pointer& pointer, long bytes) {
    const At start = at(pointer);
    if constexpr (chosen<Post, Tags...>()) return pointer = Pointer((__ubuf__ char*)pointer + bytes), start;
    return start + bytes;
}
template <class T>
T pointee_of(const volatile __ubuf__ T*);
// The element type of a pointer into UB, which `Pointer` may refer to.
template <class Pointer>
using Stored = decltype(pointee_of(std::declval<Pointer>()));
}  // namespace tiletime

#define TILETIME_ACCESS(...) template <class Pointer, __VA_ARGS__, class... Tags, class T = tiletime::Stored<Pointer>>
TILETIME_ACCESS(class U, class Dist)
void vlds(U& dst, Pointer&& from, int32_t offset, Dist, Tags...) {
    using namespace tiletime;
    load_register<int(Dist::value), T>(addressed<Tags...>(from, offset * sizeof(T)), held(dst));
}
TILETIME_ACCESS(class U, class Dist)
void vlds(U& even, U& odd, Pointer&& from, int32_t offset, Dist, Tags...) {
    using namespace tiletime;
    load_register<int(Dist::value), T>(addressed<Tags...>(from, offset * sizeof(T)), held(even), held(odd));
}
TILETIME_ACCESS(class U, class Dist)
void vsts(const U& src, Pointer&& to, int32_t offset, Dist, const vector_bool& mask, Tags...) {
    using namespace tiletime;
    store_register<STORE_DISTS[int(Dist::value)], T>(addressed<Tags...>(to, offset * sizeof(T)), mask, held(src));
}
TILETIME_ACCESS(class U, class Dist)
void vsts(const U& even, const U& odd, Pointer&& to, int32_t offset, Dist, const vector_bool& mask, Tags...) {
    using namespace tiletime;
    store_register<STORE_DISTS[int(Dist::value)], T>(addressed<Tags...>(to, offset * sizeof(T)), mask, held(even),
                                                     held(odd));
}
// The high half of `strides` is that of the blocks, and the low half the offset in blocks.
TILETIME_ACCESS(class U)
void vsldb(U& dst, Pointer&& from, uint32_t strides, const vector_bool& mask, Tags...) {
    using namespace tiletime;
    simd<T>("vld.strided", mask, held(dst), addressed<Tags...>(from, int16_t(strides) * BLOCK), long(strides >> 16));
}
TILETIME_ACCESS(class U)
void vsstb(const U& src, Pointer&& to, uint32_t strides, const vector_bool& mask, Tags...) {
    using namespace tiletime;
    simd<T>("vst.strided", mask, addressed<Tags...>(to, int16_t(strides) * BLOCK), held(src), long(strides >> 16));
}
TILETIME_ACCESS(class Dist)
void plds(vector_bool& dst, Pointer&& from, int32_t bytes, Dist, Tags...) {
    constexpr const char* names[] = {"pld", "", "pld.us", "pld.ds"};
    tiletime::simd<T>(names[int(Dist::value) / 8], {}, dst, tiletime::addressed<Tags...>(from, bytes));
}
TILETIME_ACCESS(class Dist)
void psts(const vector_bool& src, Pointer&& to, int32_t bytes, Dist, Tags...) {
    tiletime::simd<T>(int(Dist::value) ? "pst.pk" : "pst", {}, tiletime::addressed<Tags...>(to, bytes), src);
}

template <class T>
void vldas(vector_align&, __ubuf__ T*) {}
TILETIME_ACCESS(class U)
void vldus(U& dst, vector_align&, Pointer&& from, uint32_t step = 0, Tags...) {
    using namespace tiletime;
    simd<T>("vld.unaligned", {}, held(dst), addressed<Tags...>(from, chosen<Post, Tags...>() * step * sizeof(T)));
}
TILETIME_ACCESS(class U)
void vstus(vector_align& stream, uint32_t count, const U& src, Pointer&& to, Tags...) {
    stream.store(to, tiletime::held(src), count);
    tiletime::addressed<Tags...>(to, count * sizeof(T));
}
TILETIME_ACCESS(class Offset)
void vstas(vector_align& stream, Pointer&& to, Offset offset, Tags...) {
    stream.pending = false, tiletime::addressed<Tags...>(to, offset * sizeof(T));
}
#undef TILETIME_ACCESS
template <class U, class T>
void vstur(vector_align& stream, const U& src, __ubuf__ T* to, decltype(POST_UPDATE)) {
    tiletime::store_squeezed(to, tiletime::held(src), stream);
}
template <class T>
void vstar(vector_align& stream, __ubuf__ T*) {
    stream.pending = false;
}
inline void sprclr(decltype(SPR_AR)) { tiletime::squeezed_bytes = 0; }
template <class T>
void sprsts(decltype(SPR_AR), __ubuf__ T* to, int32_t bytes) {
    tiletime::store<uint32_t>(tiletime::at(to) + bytes, tiletime::squeezed_bytes);
}

template <class U, class T, class V>
void vgather2(U& dst, __ubuf__ T* from, const V& indices, const vector_bool& mask) {
    tiletime::simd<T>("vld.gather", mask, tiletime::held(dst), tiletime::at(from), tiletime::held(indices));
}
// The indices have 32 bits, and each 16-bit element comes in the low half of its lane.
template <class U, class T, class V>
void vgather2_bc(U& dst, __ubuf__ T* from, const V& indices, const vector_bool& mask) {
    using namespace tiletime;
    Predicate low;
    simd<uint32_t>("pmov", mask, low, mask);
    simd<T>("vld.gather", sizeof(T) == 4 ? mask : low, held(dst), at(from), held(indices));
}
template <class U, class T, class V>
void vgatherb(U& dst, __ubuf__ T* from, const V& offsets, const vector_bool& mask) {
    tiletime::simd<T>("vld.gather_blocks", mask, tiletime::held(dst), tiletime::at(from), tiletime::held(offsets));
}
template <class U, class T, class V>
void vscatter(const U& src, __ubuf__ T* to, const V& indices, const vector_bool& mask) {
    tiletime::simd<T>("vst.scatter", mask, tiletime::at(to), tiletime::held(src), tiletime::held(indices));
}
template <class Kind>
void mem_bar(Kind) {
    constexpr const char* names[] = {"mem_bar.all", "mem_bar.store_load", "mem_bar.load_store", "mem_bar.store_store"};
    tiletime::simd<uint8_t>(names[int(Kind::value)], {});
}
