// The compiler's types and constants for the registers of the 950.
#pragma once
#include "tiletime/registers.h"

#define CCE_VL 256
constexpr uint32_t ELE_CNT_B8 = CCE_VL, ELE_CNT_B16 = CCE_VL / 2, ELE_CNT_B32 = CCE_VL / 4;

using vector_bool = tiletime::Predicate;
using vector_align = tiletime::Unaligned;
struct vector_address {
    long bytes;
};
#define TILETIME_VECTOR(brief, T)               \
    using vector_##brief = tiletime::Vector<T>; \
    using vector_##T = vector_##brief;
// clang-format off
TILETIME_VECTOR(f32, float) TILETIME_VECTOR(f16, half) TILETIME_VECTOR(bf16, bfloat16_t)
TILETIME_VECTOR(s8, int8_t) TILETIME_VECTOR(s16, int16_t) TILETIME_VECTOR(s32, int32_t) TILETIME_VECTOR(s64, int64_t)
TILETIME_VECTOR(u8, uint8_t) TILETIME_VECTOR(u16, uint16_t) TILETIME_VECTOR(u32, uint32_t) TILETIME_VECTOR(u64, uint64_t)
TILETIME_VECTOR(f8e4m3, fp8_e4m3fn_t) TILETIME_VECTOR(f8e5m2, fp8_e5m2_t) TILETIME_VECTOR(f8e8m0, float8_e8m0_t)
TILETIME_VECTOR(hif8, hifloat8_t) TILETIME_VECTOR(f4e2m1x2, fp4x2_e2m1_t) TILETIME_VECTOR(f4e1m2x2, fp4x2_e1m2_t)
TILETIME_VECTOR(s4x2, int4x2_t)
#undef TILETIME_VECTOR

// The loads' distributions have the numbers of registers.h.
enum class Dist {
    DIST_NORM = 000, DIST_BRC_B8 = 011, DIST_BRC_B16 = 012, DIST_BRC_B32 = 014, DIST_US = 020, DIST_US_B8 = 021,
    DIST_US_B16 = 022, DIST_DS = 030, DIST_DS_B8 = 031, DIST_DS_B16 = 032, DIST_DINTLV_B8 = 041, DIST_DINTLV_B16 = 042,
    DIST_DINTLV_B32 = 044, DIST_UNPK_B8 = 051, DIST_UNPK_B16 = 052, DIST_UNPK_B32 = 054, DIST_UNPK4_B8 = 061,
    DIST_BLK = 070, DIST_E2B_B16 = 0102, DIST_E2B_B32 = 0104, DIST_PK = 020,
};
// The order of the stores' distributions is the compiler's, since libraries count on it.
enum class DistVST {
    DIST_NORM_B8, DIST_NORM_B16, DIST_NORM_B32, DIST_ONEPT_B8, DIST_ONEPT_B16, DIST_ONEPT_B32, DIST_PK_B16, DIST_PK_B32,
    DIST_INTLV_B8, DIST_INTLV_B16, DIST_PK_B64, DIST_INTLV_B32, DIST_PK4_B32,
};
enum class Mode { UNKNOWN_VALUE, MERGING_VALUE, ZEROING_VALUE };
enum class Spr { SPR_AR_VALUE = 74 };
namespace tiletime {
constexpr int STORE_DISTS[] = {001, 002, 004, 011, 012, 014, 022, 024, 041, 042, 027, 044, 034};
enum class Round {}; enum class Saturate {}; enum class Part {}; enum class Half {};
enum class Pattern {}; enum class Fenced {}; enum class Order {}; enum class Position {}; enum class Post {};
enum class Counted {}; enum class Bins {};
}  // namespace tiletime

#define TILETIME_TAG(name, Kind, number) inline constexpr tiletime::Tag<Kind, int(number)> name;
#define TILETIME_OURS(name, Kind, number) TILETIME_TAG(name, tiletime::Kind, number)
#define TILETIME_LOAD(name) TILETIME_TAG(name, Dist, Dist::DIST_##name)
#define TILETIME_STORE(name) TILETIME_TAG(name, DistVST, DistVST::DIST_##name)
#define TILETIME_ROUND(letter, Name) \
    TILETIME_OURS(ROUND_##letter, Round, tiletime::Rounding::Name) \
    namespace __cce_simd { using Round##letter##Type = std::decay_t<decltype(ROUND_##letter)>; } \
    using __cce_simd::Round##letter##Type;
TILETIME_LOAD(NORM) TILETIME_LOAD(BRC_B8) TILETIME_LOAD(BRC_B16) TILETIME_LOAD(BRC_B32) TILETIME_LOAD(US)
TILETIME_LOAD(US_B8) TILETIME_LOAD(US_B16) TILETIME_LOAD(DS) TILETIME_LOAD(DS_B8) TILETIME_LOAD(DS_B16)
TILETIME_LOAD(DINTLV_B8) TILETIME_LOAD(DINTLV_B16) TILETIME_LOAD(DINTLV_B32) TILETIME_LOAD(UNPK_B8)
TILETIME_LOAD(UNPK_B16) TILETIME_LOAD(UNPK_B32) TILETIME_LOAD(UNPK4_B8) TILETIME_LOAD(BLK) TILETIME_LOAD(E2B_B16)
TILETIME_LOAD(E2B_B32) TILETIME_LOAD(PK)
TILETIME_STORE(NORM_B8) TILETIME_STORE(NORM_B16) TILETIME_STORE(NORM_B32) TILETIME_STORE(ONEPT_B8)
TILETIME_STORE(ONEPT_B16) TILETIME_STORE(ONEPT_B32) TILETIME_STORE(PK_B16) TILETIME_STORE(PK_B32) TILETIME_STORE(PK_B64)
TILETIME_STORE(PK4_B32) TILETIME_STORE(INTLV_B8) TILETIME_STORE(INTLV_B16) TILETIME_STORE(INTLV_B32)
TILETIME_ROUND(R, NearestEven) TILETIME_ROUND(A, NearestAway) TILETIME_ROUND(F, Floor) TILETIME_ROUND(C, Ceil)
TILETIME_ROUND(Z, TowardZero) TILETIME_ROUND(O, Odd) TILETIME_OURS(ROUND_H, Round, -1)
TILETIME_TAG(MODE_UNKNOWN, Mode, 0) TILETIME_TAG(MODE_MERGING, Mode, 1) TILETIME_TAG(MODE_ZEROING, Mode, 2)
TILETIME_OURS(RS_DISABLE, Saturate, 0) TILETIME_OURS(RS_ENABLE, Saturate, 1)
TILETIME_OURS(PART_EVEN, Part, 0) TILETIME_OURS(PART_ODD, Part, 1) TILETIME_OURS(PART_P0, Part, 0)
TILETIME_OURS(PART_P1, Part, 1) TILETIME_OURS(PART_P2, Part, 2) TILETIME_OURS(PART_P3, Part, 3)
TILETIME_OURS(LOWER, Half, 0) TILETIME_OURS(HIGHER, Half, 1) TILETIME_OURS(INC_ORDER, Order, 0)
TILETIME_OURS(DEC_ORDER, Order, 1) TILETIME_OURS(POS_LOWEST, Position, 0) TILETIME_OURS(POS_HIGHEST, Position, 1)
TILETIME_OURS(NO_POST_UPDATE, Post, 0) TILETIME_OURS(POST_UPDATE, Post, 1) TILETIME_OURS(MODE_NO_STORED, Counted, 0)
TILETIME_OURS(MODE_STORED, Counted, 1) TILETIME_OURS(Bin_N0, Bins, 0) TILETIME_OURS(Bin_N1, Bins, 1)
TILETIME_OURS(VV_ALL, Fenced, 0) TILETIME_OURS(VST_VLD, Fenced, 1) TILETIME_OURS(VLD_VST, Fenced, 2)
TILETIME_OURS(VST_VST, Fenced, 3) TILETIME_OURS(VST_LD, Fenced, 0) TILETIME_OURS(ST_VLD, Fenced, 0)
TILETIME_OURS(PAT_ALL, Pattern, 0) TILETIME_OURS(PAT_VL1, Pattern, 1) TILETIME_OURS(PAT_VL2, Pattern, 2)
TILETIME_OURS(PAT_VL3, Pattern, 3) TILETIME_OURS(PAT_VL4, Pattern, 4) TILETIME_OURS(PAT_VL8, Pattern, 5)
TILETIME_OURS(PAT_VL16, Pattern, 6) TILETIME_OURS(PAT_VL32, Pattern, 7) TILETIME_OURS(PAT_VL64, Pattern, 8)
TILETIME_OURS(PAT_VL128, Pattern, 9) TILETIME_OURS(PAT_M3, Pattern, 10) TILETIME_OURS(PAT_M4, Pattern, 11)
TILETIME_OURS(PAT_H, Pattern, 12) TILETIME_OURS(PAT_Q, Pattern, 13) TILETIME_OURS(PAT_ALLF, Pattern, 14)
TILETIME_TAG(SPR_AR, Spr, Spr::SPR_AR_VALUE);
// clang-format on
#undef TILETIME_ROUND
#undef TILETIME_STORE
#undef TILETIME_LOAD
#undef TILETIME_OURS
#undef TILETIME_TAG

namespace tiletime {
// A library may wrap a register in a struct, which then names its type as `RegType`.
template <class U>
auto lane_of(const U*) -> typename U::ActualT;
template <class U>
auto lane_of(const U*) -> typename U::RegType::ActualT;
template <class U>
using Lane = decltype(lane_of(static_cast<const U*>(nullptr)));
template <class U, class = Lane<U>>
Value held(const U& wrapped) {
    return reinterpret_cast<const Register<false>&>(wrapped);
}

// The number of the constant of a kind among a call's last arguments.
template <class Kind, class... Tags>
constexpr int chosen(int otherwise = 0) {
    return ((otherwise = std::is_same_v<typename Tags::value_type, Kind> ? int(Tags::value) : otherwise), ...,
            otherwise);
}
template <class... Tags>
Under under(const Predicate& mask, Tags...) {
    return {mask, chosen<Mode, Tags...>() == int(Mode::MERGING_VALUE)};
}
}  // namespace tiletime
