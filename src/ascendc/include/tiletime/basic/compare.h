// Comparisons, selections, and the operators between tensors.
#pragma once
#include "tiletime/basic/vector.h"

namespace AscendC {
namespace detail {
// A comparison takes whole repeats, and no mask.
template <class T>
tt::vec::Lanes whole(uint32_t count) {
    return tt::is_950 ? counted(count) : tt::vec::Lanes{counted(count).count / (256 / sizeof(T)) * (256 / sizeof(T))};
}
template <bool sets_mask>
tt::vec::Lanes whole(Mask mask, long repeats) {
    const tt::vec::Lanes lanes = repeated<sets_mask>(mask, repeats);
    return tt::is_950 ? lanes : tt::vec::Lanes{0, repeats};
}
}  // namespace detail
template <class T, class U>
void Compare(const LocalTensor<U>& dst, const LocalTensor<T>& a, const LocalTensor<T>& b, CMPMODE mode,
             uint32_t count) {
    tt::vec::compare<T>(detail::relation_of(mode), detail::whole<T>(count), dst.at(), a.at(), b.at());
}
template <class T, class U, bool isSetMask = true>
void Compare(const LocalTensor<U>& dst, const LocalTensor<T>& a, const LocalTensor<T>& b, CMPMODE mode,
             detail::Mask mask, uint8_t repeats, const BinaryRepeatParams& p) {
    tt::vec::compare<T>(detail::relation_of(mode), detail::whole<isSetMask>(mask, repeats), dst.at(),
                        detail::src_of(a.at(), p), detail::other_of(b.at(), p));
}
template <class T, bool isSetMask = true>
void Compare(const LocalTensor<T>& a, const LocalTensor<T>& b, CMPMODE mode, detail::Mask mask,
             const BinaryRepeatParams& p) {
    tt::vec::compare_to_register<T>(detail::relation_of(mode), detail::repeated<isSetMask>(mask, 1),
                                    detail::src_of(a.at(), p), detail::other_of(b.at(), p));
}
#define TILETIME_COMPARES(Name)                                                                                       \
    template <class T, class U>                                                                                       \
    void Name(const LocalTensor<U>& dst, const LocalTensor<T>& a, tt::Same<T> value, CMPMODE mode, uint32_t count) {  \
        tt::vec::compare(detail::relation_of(mode), detail::whole<T>(count), dst.at(), a.at(), {}, value);            \
    }                                                                                                                 \
    template <class T, class U, bool isSetMask = true>                                                                \
    void Name(const LocalTensor<U>& dst, const LocalTensor<T>& a, tt::Same<T> value, CMPMODE mode, detail::Mask mask, \
              uint8_t repeats, const UnaryRepeatParams& p) {                                                          \
        tt::vec::compare(detail::relation_of(mode), detail::whole<isSetMask>(mask, repeats), dst.at(),                \
                         detail::src_of(a.at(), p), {}, value);                                                       \
    }
TILETIME_COMPARES(Compares)
TILETIME_COMPARES(CompareScalar)
#undef TILETIME_COMPARES

template <class T>
void GetCmpMask(const LocalTensor<T>& dst) {
    tt::vec::copy_comparison(dst.at(), tt::vec::comparison());
}
template <class T>
void SetCmpMask(const LocalTensor<T>& src) {
    tt::vec::copy_comparison(tt::vec::comparison(), src.at());
}

namespace detail {
template <class T>
void select(SELMODE mode, tt::vec::Lanes lanes, Strided dst, tt::At bits, Strided a, Strided b, T value = {}) {
    tt::drain(PIPE_V);
    if (mode != SELMODE::VSEL_CMPMASK_SPR) return tt::vec::select(lanes, dst, bits, a, b, value);
    tt::vec::select_alike<T>(lanes, dst, bits, a, b);
}
}  // namespace detail
template <class T, class U>
void Select(const LocalTensor<T>& dst, const LocalTensor<U>& bits, const LocalTensor<T>& a, const LocalTensor<T>& b,
            SELMODE mode, uint32_t count) {
    detail::select<T>(mode, detail::counted(count), dst.at(), bits.at(), a.at(), b.at());
}
template <class T, class U>
void Select(const LocalTensor<T>& dst, const LocalTensor<U>& bits, const LocalTensor<T>& a, tt::Same<T> value, SELMODE,
            uint32_t count) {
    detail::select<T>(SELMODE::VSEL_TENSOR_SCALAR_MODE, detail::counted(count), dst.at(), bits.at(), a.at(), {}, value);
}
template <class T, class U, bool isSetMask = true>
void Select(const LocalTensor<T>& dst, const LocalTensor<U>& bits, const LocalTensor<T>& a, const LocalTensor<T>& b,
            SELMODE mode, detail::Mask mask, uint8_t repeats, const BinaryRepeatParams& p) {
    detail::select<T>(mode, detail::repeated<isSetMask>(mask, repeats), detail::dst_of(dst.at(), p), bits.at(),
                      detail::src_of(a.at(), p), detail::other_of(b.at(), p));
}
template <class T, class U, bool isSetMask = true>
void Select(const LocalTensor<T>& dst, const LocalTensor<U>& bits, const LocalTensor<T>& a, tt::Same<T> value, SELMODE,
            detail::Mask mask, uint8_t repeats, const BinaryRepeatParams& p) {
    detail::select<T>(SELMODE::VSEL_TENSOR_SCALAR_MODE, detail::repeated<isSetMask>(mask, repeats),
                      detail::dst_of(dst.at(), p), bits.at(), detail::src_of(a.at(), p), {}, value);
}
// In these two the comparison register holds the bits or their address, and the scalar.
template <class T, SELMODE mode>
void Select(const LocalTensor<T>& dst, const LocalTensor<T>& a, const LocalTensor<T>& b, uint8_t repeats,
            const BinaryRepeatParams& p) {
    const tt::At bits = mode == SELMODE::VSEL_CMPMASK_SPR
                            ? tt::vec::comparison()
                            : tt::bare(tt::Space::Ub, tt::vec::read_comparison<uint32_t>());
    detail::select<T>(mode, tt::vec::current(repeats), detail::dst_of(dst.at(), p), bits, detail::src_of(a.at(), p),
                      detail::other_of(b.at(), p));
}
template <class T, class U>
void Select(const LocalTensor<T>& dst, const LocalTensor<U>& bits, const LocalTensor<T>& a, uint8_t repeats,
            const BinaryRepeatParams& p) {
    Select<T, U, false>(dst, bits, a, tt::vec::read_comparison<T>(), SELMODE::VSEL_TENSOR_SCALAR_MODE, MASK_PLACEHOLDER,
                        repeats, p);
}

// An operator works on all of the tensor that its result is assigned to.
#define TILETIME_INFIX(op, Name, ...)                                                    \
    template <class T>                                                                   \
    auto operator op(const LocalTensor<T>& a, const LocalTensor<T>& b) {                 \
        return detail::Deferred{[=](const auto& dst) { Name(dst, a, b, __VA_ARGS__); }}; \
    }
TILETIME_INFIX(+, Add, dst.GetSize())
TILETIME_INFIX(-, Sub, dst.GetSize())
TILETIME_INFIX(*, Mul, dst.GetSize())
TILETIME_INFIX(/, Div, dst.GetSize())
TILETIME_INFIX(&, And, dst.GetSize())
TILETIME_INFIX(|, Or, dst.GetSize())
TILETIME_INFIX(<, Compare, CMPMODE::LT, a.GetSize())
TILETIME_INFIX(>, Compare, CMPMODE::GT, a.GetSize())
TILETIME_INFIX(<=, Compare, CMPMODE::LE, a.GetSize())
TILETIME_INFIX(>=, Compare, CMPMODE::GE, a.GetSize())
TILETIME_INFIX(==, Compare, CMPMODE::EQ, a.GetSize())
TILETIME_INFIX(!=, Compare, CMPMODE::NE, a.GetSize())
#undef TILETIME_INFIX
}  // namespace AscendC
