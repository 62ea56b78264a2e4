// The compiler's intrinsics that stay within the 950's registers.
#pragma once
#include "tiletime/cce/register_types.h"

// `TILETIME_SIMD(name, (parameters), operation, operands...)`. The lanes are those of the type `U`.
#define TILETIME_SIMD(name, parameters, ...)                                                 \
    template <class U, class V = U, class W = U, class... Tags, class T = tiletime::Lane<U>> \
    void name(TILETIME_LIST parameters, Tags... tags) {                                      \
        using namespace tiletime;                                                            \
        simd<T>(__VA_ARGS__);                                                                \
    }
#define TILETIME_MASK const vector_bool& mask
#define TILETIME_UNARY(name) \
    TILETIME_SIMD(name, (V & dst, const U& src, TILETIME_MASK), #name, under(mask, tags...), held(dst), held(src))
#define TILETIME_BINARY(name)                                                                                     \
    TILETIME_SIMD(name, (U & dst, const V& a, const W& b, TILETIME_MASK), #name, under(mask, tags...), held(dst), \
                  held(a), held(b))
#define TILETIME_SCALAR(name, op)                                                                                \
    TILETIME_SIMD(name, (U & dst, const V& a, W b, TILETIME_MASK), op, under(mask, tags...), held(dst), held(a), \
                  to_bits(converted<T>(b)))
#define TILETIME_COMPARE(name)                                                                                       \
    TILETIME_SIMD(vcmp_##name, (vector_bool & dst, const U& a, const V& b, TILETIME_MASK), "vcmp." #name, mask, dst, \
                  held(a), held(b))                                                                                  \
    TILETIME_SIMD(vcmps_##name, (vector_bool & dst, const U& a, V b, TILETIME_MASK), "vcmp." #name, mask, dst,       \
                  held(a), to_bits(converted<T>(b)))
#define TILETIME_CARRY(name)                                                                                       \
    TILETIME_SIMD(name, (vector_bool & carry, U & dst, const V& a, const W& b, TILETIME_MASK), #name, mask, carry, \
                  held(dst), held(a), held(b))                                                                     \
    TILETIME_SIMD(name##s,                                                                                         \
                  (vector_bool & carry, U & dst, const V& a, const W& b, const vector_bool& in, TILETIME_MASK),    \
                  #name "s", mask, carry, held(dst), held(a), held(b), in)
#define TILETIME_PAIR(name)                                                                                    \
    TILETIME_SIMD(name, (U & first, U & second, const V& a, const W& b), #name, {}, held(first), held(second), \
                  held(a), held(b))
#define TILETIME_HALF(name)                                                                                  \
    TILETIME_SIMD(name, (V & dst, const U& src), chosen<Half, Tags...>() ? #name ".high" : #name ".low", {}, \
                  held(dst), held(src))
// clang-format off
TILETIME_UNARY(vabs) TILETIME_UNARY(vneg) TILETIME_UNARY(vrelu) TILETIME_UNARY(vnot) TILETIME_UNARY(vexp)
TILETIME_UNARY(vln) TILETIME_UNARY(vsqrt) TILETIME_UNARY(vmov) TILETIME_UNARY(vcadd) TILETIME_UNARY(vcmax)
TILETIME_UNARY(vcmin) TILETIME_UNARY(vcgadd) TILETIME_UNARY(vcgmax) TILETIME_UNARY(vcgmin) TILETIME_UNARY(vcpadd)
TILETIME_BINARY(vadd) TILETIME_BINARY(vsub) TILETIME_BINARY(vmul) TILETIME_BINARY(vdiv) TILETIME_BINARY(vmax)
TILETIME_BINARY(vmin) TILETIME_BINARY(vand) TILETIME_BINARY(vor) TILETIME_BINARY(vxor) TILETIME_BINARY(vshl)
TILETIME_BINARY(vshr) TILETIME_BINARY(vabsdif) TILETIME_BINARY(vprelu) TILETIME_BINARY(vexpdif)
TILETIME_SCALAR(vadds, "vadd") TILETIME_SCALAR(vmuls, "vmul") TILETIME_SCALAR(vmaxs, "vmax")
TILETIME_SCALAR(vmins, "vmin") TILETIME_SCALAR(vshls, "vshl") TILETIME_SCALAR(vshrs, "vshr")
TILETIME_SCALAR(vlrelu, "vprelu")
TILETIME_COMPARE(eq) TILETIME_COMPARE(ne) TILETIME_COMPARE(lt) TILETIME_COMPARE(le) TILETIME_COMPARE(gt)
TILETIME_COMPARE(ge) TILETIME_CARRY(vaddc) TILETIME_CARRY(vsubc) TILETIME_PAIR(vintlv) TILETIME_PAIR(vdintlv)
TILETIME_HALF(vpack) TILETIME_HALF(vunpack)
TILETIME_SIMD(vmula, (U& dst, const V& a, const W& b, TILETIME_MASK),
              "vfma", under(mask, tags...), held(dst), held(a), held(b), held(dst))
TILETIME_SIMD(vmadd, (U& dst, const V& a, const W& b, TILETIME_MASK),
              "vfma", under(mask, tags...), held(dst), held(dst), held(a), held(b))
TILETIME_SIMD(vaxpy, (U& dst, const V& a, W b, TILETIME_MASK),
              "vfma", under(mask, tags...), held(dst), held(a), to_bits(converted<T>(b)), held(dst))
TILETIME_SIMD(vmull, (U& low, U& high, const V& a, const W& b, TILETIME_MASK),
              "vmull", mask, held(low), held(high), held(a), held(b))
TILETIME_SIMD(vsel, (U& dst, const V& a, const W& b, TILETIME_MASK), "vsel", {}, held(dst), held(a), held(b), mask)
TILETIME_SIMD(vselr, (U& dst, const V& src, const W& indices), "vselr", {}, held(dst), held(src), held(indices))
TILETIME_SIMD(vbr, (U& dst, V value), "vdup", {}, held(dst), to_bits(converted<T>(value)))
TILETIME_SIMD(vci, (U& dst, V first), chosen<Order, Tags...>() ? "vci.down" : "vci", {}, held(dst), to_bits(converted<T>(first)))
TILETIME_SIMD(vtrc, (U& dst, const V& src, W, TILETIME_MASK),
              ROUNDINGS[int(W::value)], under(mask, tags...), held(dst), held(src))
TILETIME_SIMD(vusqz, (U& dst, TILETIME_MASK), "vusqz", {}, held(dst), mask)
TILETIME_SIMD(dhistv2, (V& counts, const U& src, TILETIME_MASK),
              chosen<Bins, Tags...>() ? "vhist.high" : "vhist.low", mask, held(counts), held(counts), held(src))
TILETIME_SIMD(chistv2, (V& counts, const U& src, TILETIME_MASK),
              chosen<Bins, Tags...>() ? "vhist.cumulative.high" : "vhist.cumulative.low", mask, held(counts),
              held(counts), held(src));
#undef TILETIME_HALF
#undef TILETIME_PAIR
#undef TILETIME_CARRY
#undef TILETIME_COMPARE
#undef TILETIME_SCALAR
#undef TILETIME_BINARY
#undef TILETIME_UNARY
// clang-format on

template <class U, class V, class... Tags, class T = tiletime::Lane<U>>
void vdup(U& dst, const V& src, TILETIME_MASK, Tags... tags) {
    using namespace tiletime;
    if constexpr (sizeof(V) == sizeof(U) && std::is_class_v<V>) {
        simd<T>(chosen<Position, Tags...>() ? "vdup.last" : "vdup", under(mask, tags...), held(dst), held(src));
    } else {
        simd<T>("vdup", under(mask, tags...), held(dst), to_bits(converted<T>(src)));
    }
}
template <class U, class V>
void vmov(U& dst, const V& src) {
    tiletime::simd<uint8_t>("vmov", {}, tiletime::held(dst), tiletime::held(src));
}

// The remainder has the sign of the divisor, as PTO's tests expect of a card.
template <class U, class V, class W, class... Tags, class T = tiletime::Lane<U>>
void vmod(U& dst, const V& a, const W& b, TILETIME_MASK, Tags... tags) {
    using namespace tiletime;
    Vector<T> rest, other;
    simd<T>("vdiv", mask, rest, held(a), held(b)), simd<T>("vmul", mask, rest, rest, held(b));
    simd<T>("vsub", mask, rest, held(a), rest);
    if constexpr (std::is_signed_v<T>) {
        Predicate wraps;
        simd<T>("vxor", mask, other, rest, held(b)), simd<T>("vcmp.lt", mask, wraps, other, 0l);
        simd<T>("vcmp.ne", wraps, wraps, rest, 0l), simd<T>("vadd", Under(wraps, true), rest, rest, held(b));
    }
    simd<T>("vmov", under(mask, tags...), held(dst), rest);
}

template <class U, class V, class... Tags>
void vsqz(U& dst, const V& src, TILETIME_MASK, Tags...) {
    using namespace tiletime;
    squeeze<Lane<U>>(held(dst), held(src), mask, chosen<Counted, Tags...>());
}
template <class U, class V, class... Tags>
void vcvt(U& dst, const V& src, TILETIME_MASK, Tags... tags) {
    using namespace tiletime;
    constexpr int rounding = chosen<Round, Tags...>(Rounding::NearestEven);
    TILETIME_LACKS(rounding < 0, "hybrid rounding");
    simd_convert<Lane<U>, Lane<V>>(rounding, chosen<Saturate, Tags...>(), chosen<Part, Tags...>(), under(mask, tags...),
                                   held(dst), held(src));
}

#define TILETIME_MASKS(suffix, T)                                                                                      \
    template <class Pattern>                                                                                           \
    vector_bool pset_##suffix(Pattern) {                                                                               \
        vector_bool mask;                                                                                              \
        return tiletime::simd<T>(tiletime::PATTERNS[int(Pattern::value)], {}, mask), mask;                             \
    }                                                                                                                  \
    template <class Pattern>                                                                                           \
    vector_bool pge_##suffix(Pattern pattern) {                                                                        \
        return pset_##suffix(pattern);                                                                                 \
    }                                                                                                                  \
    inline vector_bool plt_##suffix(uint32_t& left, decltype(POST_UPDATE)) { return tiletime::next_lanes<T>(left); }   \
    inline void pintlv_##suffix(vector_bool& first, vector_bool& second, const vector_bool& a, const vector_bool& b) { \
        tiletime::simd<T>("pintlv", {}, first, second, a, b);                                                          \
    }                                                                                                                  \
    inline void pdintlv_##suffix(vector_bool& first, vector_bool& second, const vector_bool& a,                        \
                                 const vector_bool& b) {                                                               \
        tiletime::simd<T>("pdintlv", {}, first, second, a, b);                                                         \
    }
TILETIME_MASKS(b8, uint8_t)
TILETIME_MASKS(b16, uint16_t)
TILETIME_MASKS(b32, uint32_t)
#undef TILETIME_MASKS
#define TILETIME_LOGIC(name)                                                                        \
    inline void name(vector_bool& dst, const vector_bool& a, const vector_bool& b, TILETIME_MASK) { \
        tiletime::simd<uint8_t>(#name, mask, dst, a, b, mask);                                      \
    }
TILETIME_LOGIC(pand)
TILETIME_LOGIC(por)
TILETIME_LOGIC(pxor)
TILETIME_LOGIC(psel)
#undef TILETIME_LOGIC
inline void pnot(vector_bool& dst, const vector_bool& src, TILETIME_MASK) {
    tiletime::simd<uint8_t>("pnot", mask, dst, src);
}
template <class Half>
void ppack(vector_bool& dst, const vector_bool& src, Half) {
    tiletime::simd<uint8_t>(int(Half::value) ? "ppack.high" : "ppack.low", {}, dst, src);
}
template <class Half>
void punpack(vector_bool& dst, const vector_bool& src, Half) {
    tiletime::simd<uint8_t>(int(Half::value) ? "punpack.high" : "punpack.low", {}, dst, src);
}
#undef TILETIME_MASK
#undef TILETIME_SIMD
