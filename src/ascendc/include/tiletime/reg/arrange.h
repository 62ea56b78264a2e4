// Operations of the register API that fill, move and combine lanes and masks.
#pragma once
#include "tiletime/reg/compute.h"

namespace AscendC::Reg {
template <class T = DefaultType, class Scalar, class U>
void Duplicate(U& dst, Scalar value) {
    tt::simd<LaneOf<T, U>>("vdup", {}, dst, tt::to_bits(LaneOf<T, U>(value)));
}
template <class T = DefaultType, MaskMergeMode mode = MaskMergeMode::ZEROING, class Scalar, class U,
          class = std::enable_if_t<!std::is_same_v<Scalar, U>>>
void Duplicate(U& dst, const Scalar& value, const MaskReg& mask) {
    tt::simd<LaneOf<T, U>>("vdup", under(mask, mode), dst, tt::to_bits(LaneOf<T, U>(value)));
}
template <class T = DefaultType, HighLowPart part = HighLowPart::LOWEST, MaskMergeMode mode = MaskMergeMode::ZEROING,
          class U>
void Duplicate(U& dst, U& src, const MaskReg& mask) {
    tt::simd<LaneOf<T, U>>(part == HighLowPart::LOWEST ? "vdup" : "vdup.last", under(mask, mode), dst, src);
}
template <class T = DefaultType, IndexOrder order = IndexOrder::INCREASE_ORDER, class Scalar, class U>
void Arange(U& dst, Scalar first) {
    tt::simd<LaneOf<T, U>>(order == IndexOrder::INCREASE_ORDER ? "vci" : "vci.down", {}, dst,
                           tt::to_bits(LaneOf<T, U>(first)));
}
template <class T = DefaultType, MaskMergeMode mode = MaskMergeMode::MERGING, class U, class = typename U::ActualT>
void Move(U& dst, U& src, const MaskReg& mask) {
    tt::simd<LaneOf<T, U>>("vmov", under(mask, mode), dst, src);
}
template <class T = DefaultType, class U>
void Move(U& dst, U& src) {
    dst = src;
}
template <class T = DefaultType, class... Operands>
void Copy(Operands&... operands) {
    Move<T>(operands...);
}
template <class T = DefaultType, class = DefaultType, class U, class V>
void Gather(U& dst, U& src, V& indices) {
    tt::simd<LaneOf<T, U>>("vselr", {}, dst, src, indices);
}
template <class T = DefaultType, GatherMaskMode mode = GatherMaskMode::NO_STORE_REG, class U>
void Squeeze(U& dst, U& src, const MaskReg& mask) {
    tt::squeeze<LaneOf<T, U>>(dst, src, mask, mode == GatherMaskMode::STORE_REG);
}
template <class T = DefaultType, GatherMaskMode mode = GatherMaskMode::NO_STORE_REG, class U>
void GatherMask(U& dst, U& src, const MaskReg& mask) {
    Squeeze<T, mode>(dst, src, mask);
}
template <class T = DefaultType, class U>
void Unsqueeze(U& dst, const MaskReg& mask) {
    tt::simd<LaneOf<T, U>>("vusqz", {}, dst, mask);
}

// These work on vector registers or on masks.
#define TILETIME_PAIR(Name, op)                                      \
    template <class T = DefaultType, class U>                        \
    void Name(U& first, U& second, U& a, U& b) {                     \
        if constexpr (std::is_same_v<U, MaskReg>) {                  \
            tt::simd<T>("p" op, {}, first, second, a, b);            \
        } else {                                                     \
            tt::simd<LaneOf<T, U>>("v" op, {}, first, second, a, b); \
        }                                                            \
    }
TILETIME_PAIR(Interleave, "intlv")
TILETIME_PAIR(DeInterleave, "dintlv")
#undef TILETIME_PAIR
#define TILETIME_HALF(Name, op)                                                                                     \
    template <class = DefaultType, class S = DefaultType, HighLowPart part = HighLowPart::LOWEST, class U, class V, \
              class = typename V::ActualT>                                                                          \
    void Name(U& dst, V& src) {                                                                                     \
        tt::simd<LaneOf<S, V>>(part == HighLowPart::LOWEST ? "v" op ".low" : "v" op ".high", {}, dst, src);         \
    }                                                                                                               \
    template <HighLowPart part = HighLowPart::LOWEST>                                                               \
    void Name(MaskReg& dst, const MaskReg& src) {                                                                   \
        tt::simd<uint8_t>(part == HighLowPart::LOWEST ? "p" op ".low" : "p" op ".high", {}, dst, src);              \
    }
TILETIME_HALF(Pack, "pack")
TILETIME_HALF(UnPack, "unpack")
#undef TILETIME_HALF

#define TILETIME_LOGIC(Name, op)                                                                    \
    inline void Name(MaskReg& dst, const MaskReg& a, const MaskReg& b, const MaskReg& mask) {       \
        tt::simd<uint8_t>(op, mask, dst, a, b, mask);                                               \
    }                                                                                               \
    inline void Mask##Name(MaskReg& dst, const MaskReg& a, const MaskReg& b, const MaskReg& mask) { \
        Name(dst, a, b, mask);                                                                      \
    }
TILETIME_LOGIC(And, "pand")
TILETIME_LOGIC(Or, "por")
TILETIME_LOGIC(Xor, "pxor")
TILETIME_LOGIC(Select, "psel")
#undef TILETIME_LOGIC
inline void Not(MaskReg& dst, const MaskReg& src, const MaskReg& mask) { tt::simd<uint8_t>("pnot", mask, dst, src); }
inline void MaskSel(MaskReg& dst, const MaskReg& a, const MaskReg& b, const MaskReg& mask) { Select(dst, a, b, mask); }
template <HighLowPart part = HighLowPart::LOWEST>
void MaskPack(MaskReg& dst, const MaskReg& src) {
    Pack<part>(dst, src);
}
template <HighLowPart part = HighLowPart::LOWEST>
void MaskUnPack(MaskReg& dst, const MaskReg& src) {
    UnPack<part>(dst, src);
}
template <class T>
void MaskInterleave(MaskReg& first, MaskReg& second, MaskReg& a, MaskReg& b) {
    Interleave<T>(first, second, a, b);
}
template <class T>
void MaskDeInterleave(MaskReg& first, MaskReg& second, MaskReg& a, MaskReg& b) {
    DeInterleave<T>(first, second, a, b);
}
inline void MaskNot(MaskReg& dst, const MaskReg& src, const MaskReg& mask) { Not(dst, src, mask); }
inline void Move(MaskReg& dst, const MaskReg& src, const MaskReg& mask) { tt::simd<uint8_t>("pmov", mask, dst, src); }
}  // namespace AscendC::Reg
