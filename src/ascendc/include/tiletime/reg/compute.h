// Arithmetic, comparisons and reductions of the register API.
#pragma once
#include "tiletime/reg/core.h"

namespace AscendC::Reg {
enum class IndexOrder { INCREASE_ORDER, DECREASE_ORDER };
enum class PairReduce { SUM };
enum class GatherMaskMode { NO_STORE_REG, STORE_REG };
enum class HistogramsBinType { BIN0, BIN1 };
enum class HistogramsType { FREQUENCY, ACCUMULATE };
struct CastTrait {
    RegLayout layoutMode = RegLayout::UNKNOWN;
    SatMode satMode = SatMode::UNKNOWN;
    MaskMergeMode mrgMode = MaskMergeMode::UNKNOWN;
    RoundMode roundMode = RoundMode::UNKNOWN;
};
inline constexpr CastTrait castTrait;

// Every algorithm gives the correctly rounded result here.
#define TILETIME_SPECIFIC(Name, ...)                         \
    struct Name##SpecificMode {                              \
        MaskMergeMode mrgMode = MaskMergeMode::ZEROING;      \
        __VA_ARGS__ Name##Algo algo = Name##Algo::INTRINSIC; \
    };
TILETIME_SPECIFIC(Exp)
TILETIME_SPECIFIC(Ln)
TILETIME_SPECIFIC(Log)
TILETIME_SPECIFIC(Log2)
TILETIME_SPECIFIC(Log10)
TILETIME_SPECIFIC(Div, bool precisionMode = false;)
TILETIME_SPECIFIC(Sqrt, bool precisionMode = false;)
#undef TILETIME_SPECIFIC

inline tt::Under under(const MaskReg& mask, MaskMergeMode mode) { return {mask, mode == MaskMergeMode::MERGING}; }
template <class Specific>
tt::Under under(const MaskReg& mask, const Specific* mode) {
    return under(mask, mode->mrgMode);
}

#define TILETIME_MODE auto mode = MaskMergeMode::ZEROING
#define TILETIME_UNARY(Name, op)                                                         \
    template <class T = DefaultType, TILETIME_MODE, class U>                             \
    auto Name(U& dst, U& src, const MaskReg& mask) -> std::void_t<typename U::ActualT> { \
        tt::simd<LaneOf<T, U>>(op, under(mask, mode), dst, src);                         \
    }
TILETIME_UNARY(Abs, "vabs")
TILETIME_UNARY(Exp, "vexp")
TILETIME_UNARY(Ln, "vln")
TILETIME_UNARY(Log, "vln")
TILETIME_UNARY(Neg, "vneg")
TILETIME_UNARY(Not, "vnot")
TILETIME_UNARY(Relu, "vrelu")
TILETIME_UNARY(Sqrt, "vsqrt")
#undef TILETIME_UNARY

#define TILETIME_BINARY(Name, op)                                                            \
    template <class T = DefaultType, TILETIME_MODE, class U>                                 \
    auto Name(U& dst, U& a, U& b, const MaskReg& mask) -> std::void_t<typename U::ActualT> { \
        tt::simd<LaneOf<T, U>>(op, under(mask, mode), dst, a, b);                            \
    }
TILETIME_BINARY(AbsSub, "vabsdif")
TILETIME_BINARY(Add, "vadd")
TILETIME_BINARY(And, "vand")
TILETIME_BINARY(Div, "vdiv")
TILETIME_BINARY(FusedAbsSub, "vabsdif")
TILETIME_BINARY(Max, "vmax")
TILETIME_BINARY(Min, "vmin")
TILETIME_BINARY(Mul, "vmul")
TILETIME_BINARY(Or, "vor")
TILETIME_BINARY(Prelu, "vprelu")
TILETIME_BINARY(Sub, "vsub")
TILETIME_BINARY(Xor, "vxor")
#undef TILETIME_BINARY

#define TILETIME_SCALAR(Name, op)                                                                  \
    template <class T = DefaultType, class Scalar, TILETIME_MODE, class U>                         \
    void Name(U& dst, U& src, Scalar value, const MaskReg& mask) {                                 \
        tt::simd<LaneOf<T, U>>(op, under(mask, mode), dst, src, tt::to_bits(LaneOf<T, U>(value))); \
    }
TILETIME_SCALAR(Adds, "vadd")
TILETIME_SCALAR(LeakyRelu, "vprelu")
TILETIME_SCALAR(Maxs, "vmax")
TILETIME_SCALAR(Mins, "vmin")
TILETIME_SCALAR(Muls, "vmul")
TILETIME_SCALAR(ShiftLefts, "vshl")
TILETIME_SCALAR(ShiftRights, "vshr")
#undef TILETIME_SCALAR

template <class T = DefaultType, class = DefaultType, TILETIME_MODE, class U, class V>
void ShiftLeft(U& dst, U& src, V& counts, const MaskReg& mask) {
    tt::simd<LaneOf<T, U>>("vshl", under(mask, mode), dst, src, counts);
}
template <class T = DefaultType, class = DefaultType, TILETIME_MODE, class U, class V>
void ShiftRight(U& dst, U& src, V& counts, const MaskReg& mask) {
    tt::simd<LaneOf<T, U>>("vshr", under(mask, mode), dst, src, counts);
}
template <class T = DefaultType, TILETIME_MODE, class U>
void MulAddDst(U& dst, U& a, U& b, const MaskReg& mask) {
    tt::simd<LaneOf<T, U>>("vfma", under(mask, mode), dst, a, b, dst);
}
template <class T = DefaultType, TILETIME_MODE, class U>
void Mula(U& dst, U& a, U& b, const MaskReg& mask) {
    MulAddDst<T, mode>(dst, a, b, mask);
}
template <class T = DefaultType, TILETIME_MODE, class U>
void MulDstAdd(U& dst, U& a, U& b, const MaskReg& mask) {
    tt::simd<LaneOf<T, U>>("vfma", under(mask, mode), dst, dst, a, b);
}
template <class T = DefaultType, class Scalar, TILETIME_MODE, class U>
void Axpy(U& dst, U& src, Scalar value, const MaskReg& mask) {
    tt::simd<LaneOf<T, U>>("vfma", under(mask, mode), dst, src, tt::to_bits(LaneOf<T, U>(value)), dst);
}
template <class T = DefaultType, TILETIME_MODE, class U>
void FusedMulDstAdd(U& dst, U& a, U& b, const MaskReg& mask) {
    MulDstAdd<T, mode>(dst, a, b, mask);
}
#define TILETIME_LOGARITHM(Name, factor)                     \
    template <class T = DefaultType, TILETIME_MODE, class U> \
    void Name(U& dst, U& src, const MaskReg& mask) {         \
        Ln<T, mode>(dst, src, mask);                         \
        Muls<T, float, mode>(dst, dst, factor, mask);        \
    }
TILETIME_LOGARITHM(Log2, 1.44269504f)
TILETIME_LOGARITHM(Log10, 0.43429448f)
#undef TILETIME_LOGARITHM
template <class T = DefaultType, class U>
void Mull(U& low, U& high, U& a, U& b, const MaskReg& mask) {
    tt::simd<LaneOf<T, U>>("vmull", mask, low, high, a, b);
}
#define TILETIME_CARRY(Name, op)                                                         \
    template <class T = DefaultType, class U>                                            \
    void Name(MaskReg& carry, U& dst, U& a, U& b, const MaskReg& mask) {                 \
        tt::simd<LaneOf<T, U>>(op, mask, carry, dst, a, b);                              \
    }                                                                                    \
    template <class T = DefaultType, class U>                                            \
    void Name##C(MaskReg& carry, U& dst, U& a, U& b, MaskReg& in, const MaskReg& mask) { \
        tt::simd<LaneOf<T, U>>(op "s", mask, carry, dst, a, b, in);                      \
    }
TILETIME_CARRY(Add, "vaddc")
TILETIME_CARRY(Sub, "vsubc")
#undef TILETIME_CARRY

template <class T = DefaultType, class S = DefaultType, const CastTrait& trait = castTrait, class U, class V>
void Cast(U& dst, V& src, const MaskReg& mask) {
    tt::simd_convert<LaneOf<T, U>, LaneOf<S, V>>(
        detail::rounding_of(trait.roundMode), trait.satMode == SatMode::SAT,
        tt::bits_of<LaneOf<T, U>> == tt::bits_of<LaneOf<S, V>> ? 0 : tt::most(int(trait.layoutMode), 0),
        under(mask, trait.mrgMode), dst, src);
}
template <class = DefaultType, class = DefaultType, class = DefaultType, RegLayout layout = RegLayout::ZERO, class U,
          class V>
void MulsCast(U& dst, V& src, float factor, const MaskReg& mask) {
    RegTensor<float> product;
    tt::simd<float>("vmul", mask, product, src, tt::to_bits(factor));
    tt::simd_convert<half, float>(tt::Rounding::NearestAway, false, int(layout), mask, dst, product);
}
template <class T = DefaultType, RoundMode rounding = RoundMode::CAST_NONE, TILETIME_MODE, class U>
void Truncate(U& dst, U& src, const MaskReg& mask) {
    tt::simd<LaneOf<T, U>>(tt::ROUNDINGS[detail::rounding_of(rounding)], under(mask, mode), dst, src);
}
template <class T = DefaultType, class S = DefaultType, RegLayout layout = RegLayout::ZERO, TILETIME_MODE, class U,
          class V>
void ExpSub(U& dst, V& a, V& b, const MaskReg& mask) {
    if constexpr (std::is_same_v<LaneOf<S, V>, float>) {
        tt::simd<float>("vexpdif", under(mask, mode), dst, a, b);
    } else {
        RegTensor<float> wide[2];
        tt::simd_convert<float, half>(tt::Rounding::NearestEven, false, int(layout), mask, wide[0], a);
        tt::simd_convert<float, half>(tt::Rounding::NearestEven, false, int(layout), mask, wide[1], b);
        tt::simd<float>("vexpdif", under(mask, mode), dst, wide[0], wide[1]);
    }
}
template <class T = DefaultType, class S = DefaultType, RegLayout layout = RegLayout::ZERO, TILETIME_MODE, class U,
          class V>
void FusedExpSub(U& dst, V& a, V& b, const MaskReg& mask) {
    ExpSub<T, S, layout, mode>(dst, a, b, mask);
}

template <class T>
[[gnu::always_inline]] inline void compare(CMPMODE relation, MaskReg& dst, tt::Value a, tt::Value b,
                                           const MaskReg& mask) {
    constexpr const char* names[] = {"vcmp.lt", "vcmp.gt", "vcmp.eq", "vcmp.le", "vcmp.ge", "vcmp.ne"};
    tt::simd<T>(names[int(relation)], mask, dst, a, b);
}
template <class T = DefaultType, CMPMODE relation = CMPMODE::EQ, class U>
void Compare(MaskReg& dst, U& a, U& b, const MaskReg& mask) {
    compare<LaneOf<T, U>>(relation, dst, a, b, mask);
}
template <class T = DefaultType, CMPMODE relation = CMPMODE::EQ, class U, class Scalar>
void Compares(MaskReg& dst, U& a, Scalar value, const MaskReg& mask) {
    compare<LaneOf<T, U>>(relation, dst, a, tt::to_bits(LaneOf<T, U>(value)), mask);
}
template <class T = DefaultType, CMPMODE relation = CMPMODE::EQ, class U, class Scalar>
void CompareScalar(MaskReg& dst, U& a, Scalar value, const MaskReg& mask) {
    Compares<T, relation>(dst, a, value, mask);
}
template <class T = DefaultType, class U, class = typename U::ActualT>
void Select(U& dst, U& a, U& b, const MaskReg& mask) {
    tt::simd<LaneOf<T, U>>("vsel", {}, dst, a, b, mask);
}

template <ReduceType type = ReduceType::SUM, class = DefaultType, class S = DefaultType, TILETIME_MODE, class U,
          class V>
void Reduce(U& dst, V& src, const MaskReg& mask) {
    tt::simd<LaneOf<S, V>>(type == ReduceType::SUM   ? "vcadd"
                           : type == ReduceType::MAX ? "vcmax"
                                                     : "vcmin",
                           mask, dst, src);
}
template <ReduceType type = ReduceType::SUM, class T = DefaultType, TILETIME_MODE, class U>
void ReduceDataBlock(U& dst, U& src, const MaskReg& mask) {
    tt::simd<LaneOf<T, U>>(type == ReduceType::SUM   ? "vcgadd"
                           : type == ReduceType::MAX ? "vcgmax"
                                                     : "vcgmin",
                           mask, dst, src);
}
template <PairReduce = PairReduce::SUM, class T = DefaultType, TILETIME_MODE, class U>
void PairReduceElem(U& dst, U& src, const MaskReg& mask) {
    tt::simd<LaneOf<T, U>>("vcpadd", mask, dst, src);
}
#define TILETIME_REDUCE(Name, type)                                         \
    template <class T = DefaultType, class U, class V>                      \
    void Reduce##Name(U& dst, V& src, const MaskReg& mask) {                \
        Reduce<ReduceType::type>(dst, src, mask);                           \
    }                                                                       \
    template <class T = DefaultType, class U>                               \
    void Reduce##Name##WithDataBlock(U& dst, U& src, const MaskReg& mask) { \
        ReduceDataBlock<ReduceType::type, T>(dst, src, mask);               \
    }
TILETIME_REDUCE(Sum, SUM)
TILETIME_REDUCE(Max, MAX)
TILETIME_REDUCE(Min, MIN)
#undef TILETIME_REDUCE
template <class = DefaultType, class = DefaultType, HistogramsBinType bins, HistogramsType type, class U, class V>
void Histograms(V& counts, U& src, const MaskReg& mask) {
    constexpr const char* names[] = {"vhist.low", "vhist.high", "vhist.cumulative.low", "vhist.cumulative.high"};
    tt::simd<uint8_t>(names[int(type) * 2 + int(bins)], mask, counts, counts, src);
}

#undef TILETIME_MODE
}  // namespace AscendC::Reg
