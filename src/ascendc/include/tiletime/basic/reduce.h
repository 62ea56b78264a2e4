// Reductions of pairs, blocks, repeats and whole tensors.
#pragma once
#include "tiletime/basic/vector.h"

namespace AscendC {
namespace detail {
using Fold = tt::VectorReduceOp;
constexpr long order_of(ReduceOrder order) {
    using O = tt::ReduceOrder;
    constexpr long orders[] = {O::ValueIndex, O::IndexValue, O::OnlyValue, O::OnlyIndex};
    return orders[int(order)];
}

// The last reduction of repeats, whose total a card keeps in a register.
struct Reduction {
    tt::vec::Lanes lanes;
    Strided src;
    long op = 0;
};
static Reduction last;
// Where a later reduction of a whole tensor left its result, which that register then holds.
static long accumulated;
template <class T>
void total_last(long order) {
    tt::drain(PIPE_V);
    tt::vec::reduce<T>(last.op, last.lanes, tt::vec::interim(), 1, last.src, order, true);
    tt::order(tt::Pipe::V, tt::Pipe::S);
}
}  // namespace detail

#define TILETIME_REDUCE(Name, ...)                                                                               \
    void Name(const LocalTensor<T>& dst, const LocalTensor<U>& src, detail::Mask mask, int32_t repeats,          \
              int32_t dstRepStride, int32_t srcBlkStride, int32_t srcRepStride,                                  \
              ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX) {                                              \
        constexpr long op = __VA_ARGS__;                                                                         \
        const bool has_index = op == detail::Fold::Vcmax || op == detail::Fold::Vcmin;                           \
        detail::accumulated = 0;                                                                                 \
        detail::last = {detail::repeated<isSetMask>(mask, repeats), {src.at(), srcBlkStride, srcRepStride}, op}; \
        tt::vec::reduce<U>(op, detail::last.lanes, dst.at(), dstRepStride, detail::last.src,                     \
                           has_index ? detail::order_of(order) : tt::ReduceOrder::OnlyValue);                    \
    }
template <ReduceType type, class T, class U = T, bool isSetMask = true>
TILETIME_REDUCE(ReduceRepeat, detail::Fold::Vcadd + int(type));
template <ReduceType type, class T, class U = T, bool isSetMask = true>
TILETIME_REDUCE(ReduceDataBlock, detail::Fold::Vcgadd + int(type));
template <ReduceType type, class T, class U = T, bool isSetMask = true>
TILETIME_REDUCE(ReducePairElem, detail::Fold::Vcpadd);
template <class T, bool isSetMask = true, class U>
TILETIME_REDUCE(WholeReduceSum, detail::Fold::Vcadd);
template <class T, bool isSetMask = true, class U>
TILETIME_REDUCE(WholeReduceMax, detail::Fold::Vcmax);
template <class T, bool isSetMask = true, class U>
TILETIME_REDUCE(WholeReduceMin, detail::Fold::Vcmin);
#undef TILETIME_REDUCE

// The older names take the repeats before the mask.
#define TILETIME_REDUCE(Name, Newer, type)                                                                           \
    template <class T, bool isSetMask = true>                                                                        \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, int32_t repeats, detail::Mask mask,              \
              int32_t dstRepStride, int32_t srcBlkStride, int32_t srcRepStride) {                                    \
        Newer<ReduceType::type, T, T, isSetMask>(dst, src, mask, repeats, dstRepStride, srcBlkStride, srcRepStride); \
    }
TILETIME_REDUCE(BlockReduceSum, ReduceDataBlock, SUM);
TILETIME_REDUCE(BlockReduceMax, ReduceDataBlock, MAX);
TILETIME_REDUCE(BlockReduceMin, ReduceDataBlock, MIN);
TILETIME_REDUCE(PairReduceSum, ReducePairElem, SUM);
#undef TILETIME_REDUCE

template <class T, bool isSetMask = true>
void RepeatReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, int32_t repeats, int32_t length, int32_t,
                     int32_t srcBlkStride, int32_t dstRepStride, int32_t srcRepStride) {
    WholeReduceSum<T, isSetMask>(dst, src, length, repeats, dstRepStride, srcBlkStride, srcRepStride);
}

namespace detail {
// On the 910B the scalar unit waits for the result and hands it on, which orders later copies too.
template <class T>
void reduce_all(long op, tt::vec::Lanes lanes, tt::At dst, Strided src, tt::At scratch, bool with_index) {
    if constexpr (tt::on_cube) return;
    __tt_work(op == Fold::Vcadd ? 18 : 55);
    // The instruction gives a value and its index four bytes each.
    const bool narrows = with_index && sizeof(T) == 2;
    tt::vec::reduce<T>(op, lanes, narrows ? scratch : dst, 1, src,
                       with_index ? tt::ReduceOrder::ValueIndex : tt::ReduceOrder::OnlyValue, true);
    if (!tt::is_950 || narrows) tt::order(tt::Pipe::V, tt::Pipe::S);
    if (narrows) {
        const uint16_t value = tt::load<uint16_t>(scratch), index = tt::load<uint16_t>(scratch + 4);
        tt::store(dst, value);
        tt::store(dst + 2, index);
        tt::order(tt::Pipe::S, tt::Pipe::Mte3);
    }
    accumulated = dst.pointer;
}
}  // namespace detail

#define TILETIME_REDUCE(Name, Op)                                                                                      \
    template <class T, bool isSetMask = true>                                                                          \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& scratch, int32_t count,      \
              bool calIndex = false) {                                                                                 \
        detail::reduce_all<T>(detail::Fold::Op, isSetMask ? detail::counted(count) : tt::vec::current(1), dst.at(),    \
                              src.at(), scratch.at(), calIndex);                                                       \
    }                                                                                                                  \
    template <class T>                                                                                                 \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& scratch, detail::Mask mask,  \
              int32_t repeats, int32_t srcRepStride, bool calIndex = false) {                                          \
        tt::vec::Lanes lanes = detail::repeated<true>(mask, repeats);                                                  \
        if (repeats > MAX_REPEAT_TIMES && lanes.low == FULL_MASK && (sizeof(T) > 2 || lanes.high == FULL_MASK))        \
            lanes = {repeats * 256 / sizeof(T)};                                                                       \
        detail::reduce_all<T>(detail::Fold::Op, lanes, dst.at(), {src.at(), 1, srcRepStride}, scratch.at(), calIndex); \
    }
TILETIME_REDUCE(ReduceSum, Vcadd)
TILETIME_REDUCE(ReduceMax, Vcmax)
TILETIME_REDUCE(ReduceMin, Vcmin)
#undef TILETIME_REDUCE

template <class T>
T GetAccVal() {
    if constexpr (tt::on_cube) return T();
    if (!detail::accumulated) detail::total_last<T>(tt::ReduceOrder::OnlyValue);
    return tt::load<T>({detail::accumulated ?: tt::vec::interim().pointer});
}
template <class T>
void GetReduceMaxMinCount(T& value, T& index) {
    if constexpr (tt::on_cube) return;
    detail::total_last<T>(tt::ReduceOrder::ValueIndex);
    value = tt::load<T>(tt::vec::interim()), index = tt::load<T>(tt::vec::interim() + 4);
}
template <class T>
void GetReduceRepeatMaxMinSpr(T& value, T& index) {
    GetReduceMaxMinCount(value, index);
}
template <class T>
T GetReduceRepeatSumSpr() {
    return GetAccVal<T>();
}
}  // namespace AscendC
