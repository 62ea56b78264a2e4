// The compiler's intrinsics that gather, drop, transpose and sort elements in UB.
#pragma once
#include "tiletime/hidden.h"
#include "tiletime/rearrange.h"

template <class T>
void vgather(__ubuf__ T* dst, __ubuf__ uint32_t* offsets, uint32_t base, uint16_t dstRepeat, uint8_t repeats) {
    using namespace tiletime;
    vec::gather<T>(vec::current(repeats), {at(dst), 1, dstRepeat}, at(offsets), bare(Space::Ub, base),
                   vec::UB_BYTES - base);
}
template <class T>
void vgatherb(__ubuf__ T* dst, __ubuf__ uint32_t* offsets, uint32_t base, uint16_t dstRepeat, uint8_t dstBlock,
              uint8_t repeats) {
    using namespace tiletime;
    if (dstBlock != 1) __tt_refuse("a gather of blocks with a block stride other than 1");
    vec::gather<uint16_t>({0, repeats}, {at(dst), 1, dstRepeat}, at(offsets), bare(Space::Ub, base),
                          vec::UB_BYTES - base, true);
}

template <class T, class Bits, class Pattern>
void vreducev2(__ubuf__ T* dst, __ubuf__ T* src, __ubuf__ Bits* bits, uint16_t repeats, uint8_t srcBlock,
               Pattern pattern, uint16_t srcRepeat, uint8_t bitsRepeat) {
    using namespace tiletime;
    vec::compress<T>(at(dst), {at(src), srcBlock, srcRepeat}, uint8_t(pattern), {at(bits), 1, bitsRepeat},
                     mode::counts ? uint32_t(mode::mask_low) : 256 / sizeof(T), repeats);
}
inline int64_t get_rsvd_cnt() { return tiletime::vec::kept; }

template <class T>
void vtranspose(__ubuf__ T* dst, __ubuf__ T* src) {
    using namespace tiletime;
    vec::unmasked(vec_transpose{DType::U16, at(dst).pointer, at(src).pointer, 16, 16, 1, 1}, at(dst), at(src));
}
// Each register holds eight addresses, and a transpose takes two in a row for each side.
enum ub_addr8_t { VA0, VA1, VA2, VA3, VA4, VA5, VA6, VA7 };
namespace tiletime {
static uint32_t listed[64];
template <class T>
void transpose_listed(ub_addr8_t dst, ub_addr8_t src, uint8_t repeats, uint16_t dst_repeat, uint16_t src_repeat,
                      bool dst_high = false, bool src_high = false) {
    const auto list = [](long first) { return [first](long i) { return bare(Space::Ub, listed[8 * first + i]); }; };
    vec::transpose_lists<T>(list(dst), list(src), repeats, dst_repeat, src_repeat, dst_high, src_high);
}
}  // namespace tiletime
inline void set_va_reg_sb(ub_addr8_t which, const uint64_t* addresses) {
    for (int i = 0; i < 8; ++i) tiletime::listed[8 * which + i] = addresses[i];
}
#define scatter_vnchwconv_b8 ::tiletime::transpose_listed<uint8_t>
#define scatter_vnchwconv_b16 ::tiletime::transpose_listed<uint16_t>
#define scatter_vnchwconv_b32 ::tiletime::transpose_listed<uint32_t>

template <class T>
void vbitsort(__ubuf__ T* dst, __ubuf__ T* src, __ubuf__ uint32_t* indices, uint8_t repeats) {
    using namespace tiletime;
    vec::unmasked(vec_sort{dtype_of<T>, at(dst).pointer, at(src).pointer, at(indices).pointer, repeats * 32}, at(dst),
                  at(src));
}
template <class T>
void vmrgsort4(__ubuf__ T* dst, __ubuf__ T** lists, uint64_t counts, uint64_t config) {
    using namespace tiletime;
    const long valid = field(config, 8, 4);
    vec::merge<T>(at(dst),
                  {at(lists[0]), at(lists[1]), valid & 4 ? at(lists[2]) : At{}, valid & 8 ? at(lists[3]) : At{}},
                  counts, valid, field(config, 12, 1), field(config, 0, 8));
}
inline int64_t get_vms4_sr() { return tiletime::vec::merged; }
