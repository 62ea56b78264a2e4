// Conversions, alone and fused with arithmetic.
#pragma once
#include "tiletime/basic/vector.h"

namespace AscendC {
namespace detail {
// The narrower of two types has the shorter repeats, where its elements lie side by side.
template <class Other, class T>
Strided packed(const LocalTensor<T>& tensor) {
    return {tensor.at(), 1, 8 * tt::bits_of<T> / tt::most(tt::bits_of<T>, tt::bits_of<Other>)};
}
// The 910B has some conversions only with a rounding, and others only without.
template <class T, class U>
constexpr bool needs_rounding = std::is_integral_v<T> ? !std::is_integral_v<U> && sizeof(T) > 1
                                                      : !std::is_same_v<T, half> && SupportType<U, float, int64_t>();
template <class T, class U>
constexpr bool never_rounds = std::is_integral_v<T> ? std::is_integral_v<U> : tt::bits_of<T> > tt::bits_of<U>;

template <class T, class U>
void cast(RoundMode mode, tt::vec::Lanes lanes, Strided dst, Strided src) {
    if constexpr (std::is_same_v<T, half> && std::is_same_v<U, int32_t>) {
        tt::vec::dequantise(lanes, dst, src);
    } else {
        const bool names_none = mode == RoundMode::CAST_NONE;
        if (!tt::is_950 && !tt::on_cube && names_none && needs_rounding<T, U>) {
            __tt_fault("illegal", "this Cast into {} has no form with CAST_NONE, and does nothing on a card",
                       "name a rounding, such as RoundMode::CAST_RINT", dst.pointer);
        } else if (!tt::is_950 && !tt::on_cube && !names_none && never_rounds<T, U>) {
            __tt_fault("illegal", "this Cast into {} has no form that rounds, and does nothing on a card",
                       "pass RoundMode::CAST_NONE", dst.pointer);
        }
        tt::vec::convert<T, U>(rounding_of(mode), lanes, dst, src);
    }
}
}  // namespace detail

template <class T, class U>
void Cast(const LocalTensor<T>& dst, const LocalTensor<U>& src, RoundMode mode, uint32_t count) {
    detail::cast<T, U>(mode, detail::counted(count), detail::packed<U>(dst), detail::packed<T>(src));
}
template <class T, class U, bool isSetMask = true>
void Cast(const LocalTensor<T>& dst, const LocalTensor<U>& src, RoundMode mode, detail::Mask mask, uint8_t repeats,
          const UnaryRepeatParams& p) {
    detail::cast<T, U>(mode, detail::repeated<isSetMask>(mask, repeats), detail::dst_of(dst.at(), p),
                       detail::src_of(src.at(), p));
}
template <class T, RoundMode mode>
void Truncate(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count) {
    Cast(dst, src, mode, count);
}
inline void SetDeqScale(half scale) { set_deqscale(scale); }

#define TILETIME_FUSED(Name, Op)                                                                                   \
    template <class T, class U>                                                                                    \
    void Name(const LocalTensor<T>& dst, const LocalTensor<U>& a, const LocalTensor<U>& b, uint32_t count) {       \
        tt::vec::fused<T, U>(tt::VectorBinaryOp::Op, detail::counted(count), detail::packed<U>(dst),               \
                             detail::packed<T>(a), detail::packed<T>(b));                                          \
    }                                                                                                              \
    template <class T, class U, bool isSetMask = true>                                                             \
    void Name(const LocalTensor<T>& dst, const LocalTensor<U>& a, const LocalTensor<U>& b, detail::Mask mask,      \
              uint8_t repeats, const BinaryRepeatParams& p) {                                                      \
        tt::vec::fused<T, U>(tt::VectorBinaryOp::Op, detail::repeated<isSetMask>(mask, repeats),                   \
                             detail::dst_of(dst.at(), p), detail::src_of(a.at(), p), detail::other_of(b.at(), p)); \
    }
TILETIME_FUSED(AddDeqRelu, Vaddrelu)
TILETIME_FUSED(AddReluCast, Vaddrelu)
TILETIME_FUSED(SubReluCast, Vsubrelu)
TILETIME_FUSED(MulCast, Vmul)
TILETIME_FUSED(MulAddDst, Vmla)
#undef TILETIME_FUSED
}  // namespace AscendC
