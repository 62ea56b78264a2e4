// High-level calls on the rows of a matrix: sums, means and extremes.
#pragma once
#include "tiletime/advanced/scratch.h"
#include "tiletime/basic/gather.h"

namespace AscendC {
TILETIME_PARAMETERS(SumParams, uint32_t outter = 1, inner, n);
using MeanParams = SumParams;
TILETIME_PARAMETERS(CumSumInfo, uint32_t outter, inner);
enum class CumSumAlgorithm { CUMSUM_ALGORITHM_LINEBYLINE, CUMSUM_ALGORITHM_SKLANSKY };
struct CumSumConfig {
    bool isLastAxis = true, isReuseSource = false, outputLastRow = false;
    CumSumAlgorithm algorithm = {};
};
inline constexpr CumSumConfig defaultCumSumConfig{true, false, true};
namespace Pattern::Reduce {
// An axis is kept (A) or reduced (R).
struct AR {};
struct RA {};
}  // namespace Pattern::Reduce

namespace detail {
template <class T>
struct Rows {
    static constexpr long WIDTH = 256 / sizeof(T);
    tt::At at;
    long count, length, pitch;

    tt::At row(long index) const { return at + index * pitch * sizeof(T); }
    // Whether one instruction should take a repeat of every row, rather than all of one row.
    bool goes_down() const {
        return tt::ceil_div(length, WIDTH) < count && count <= MAX_REPEAT_TIMES && pitch * sizeof(T) <= 255 * tt::BLOCK;
    }
    Strided column(long first) const { return {at + first * sizeof(T), 1, pitch * sizeof(T) / tt::BLOCK}; }
    tt::vec::Lanes lanes(long first) const {
        return {0, count, tt::low_bits(tt::least(length - first, WIDTH)),
                tt::low_bits(tt::least(length - first, WIDTH) - 64)};
    }

    // One result for each row, side by side.
    void fold(long op, tt::At to) const {
        const bool is_short = goes_down() && length <= WIDTH;
        if (is_short) tt::vec::reduce<T>(op, lanes(0), to, 1, column(0));
        for (long i = 0; !is_short && i < count; ++i)
            tt::vec::reduce<T>(op, {length}, to + i * sizeof(T), 1, row(i), tt::ReduceOrder::OnlyValue, true);
        tt::drain(PIPE_V);
    }
    // Each row becomes `op` of that of `from` and of the row's block in `blocks`.
    void apply(long op, const Rows& from, tt::At blocks) const {
        for (long first = 0; goes_down() && first < length; first += WIDTH)
            tt::vec::binary<T>(op, lanes(first), column(first), from.column(first), {blocks, 0, 1});
        for (long i = 0; !goes_down() && i < count; ++i)
            tt::vec::binary<T>(op, {length}, row(i), from.row(i), {blocks + i * tt::BLOCK, 0, 0});
        tt::drain(PIPE_V);
    }
};

// Fills a block of `to` with each of `count` elements. Eight go at a time, so the last pass through `spare`.
template <class T>
void spread(tt::At to, tt::At from, long count, tt::At spare) {
    for (long first = 0; first < count / 8; first += 128)
        tt::vec::spread<T>(tt::least(128, count / 8 - first), to + first * 256, from + first * 8 * sizeof(T));
    if (count % 8 == 0) return tt::drain(PIPE_V);
    const long start = count / (32 / sizeof(T)) * (32 / sizeof(T)), skipped = count / 8 * 8 - start;
    tt::vec::unary<T>(tt::VectorUnaryOp::Vcopy, {count - start}, spare, from + start * sizeof(T)), tt::drain(PIPE_V);
    tt::vec::spread<T>(skipped / 8 + 1, spare + tt::BLOCK, spare), tt::drain(PIPE_V);
    tt::vec::unary<uint32_t>(tt::VectorUnaryOp::Vcopy, {count % 8 * 8}, to + count / 8 * 256,
                             spare + (1 + skipped) * tt::BLOCK),
        tt::drain(PIPE_V);
}

}  // namespace detail

template <class T, auto... settings>
void Sum(const LocalTensor<T>& dst, const LocalTensor<T>& src, const SumParams& p) {
    detail::Rows<T>{src.at(), p.outter, p.n, p.inner}.fold(tt::VectorReduceOp::Vcadd, dst.at());
}
template <class T, auto... settings>
void Sum(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>&, const SumParams& p) {
    Sum(dst, src, p);
}

template <class T, class = T, auto... settings, class... Rest>
tt::IfOptional<Rest...> Mean(const LocalTensor<T>& dst, const LocalTensor<T>& src, const Rest&... rest) {
    const MeanParams p = detail::among(MeanParams(), rest...);
    const detail::Bench bench(detail::scratch_among(rest...));
    for (long i = 0; i < p.outter; ++i) {
        const detail::Floats sum =
            bench.sum(0, p.n, [&](long first, long count) { return bench.read(0, src, i * p.inner + first, count); });
        bench.put(dst, i, sum.mul(sum, 1.0f / p.n));
    }
}

#define TILETIME_REDUCE(Name, Fold, Join)                                                                    \
    template <class T, class Axes, bool = false>                                                             \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const uint32_t* shape, bool isPadded) {  \
        const detail::Rows<T> rows{src.at(), shape[0], shape[1],                                             \
                                   isPadded ? tt::round_up(shape[1], tt::BLOCK / sizeof(T)) : shape[1]};     \
        if (rows.count > 1 && rows.pitch * sizeof(T) % tt::BLOCK)                                            \
            __tt_refuse("`" #Name "` of rows that are not padded");                                          \
        if (std::is_same_v<Axes, Pattern::Reduce::AR>) return rows.fold(tt::VectorReduceOp::Fold, dst.at()); \
        tt::vec::unary<T>(tt::VectorUnaryOp::Vcopy, {rows.length}, dst.at(), src.at());                      \
        for (long i = 1; i < rows.count; ++i) {                                                              \
            tt::drain(PIPE_V);                                                                               \
            tt::vec::binary<T>(tt::VectorBinaryOp::Join, {rows.length}, dst.at(), dst.at(), rows.row(i));    \
        }                                                                                                    \
    }                                                                                                        \
    template <class T, class Axes, bool = false>                                                             \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>&,             \
              const uint32_t* shape, bool isPadded) {                                                        \
        Name<T, Axes>(dst, src, shape, isPadded);                                                            \
    }
TILETIME_REDUCE(ReduceSum, Vcadd, Vadd)
TILETIME_REDUCE(ReduceMax, Vcmax, Vmax)

TILETIME_REDUCE(ReduceMin, Vcmin, Vmin)
// Their elements are 0 or 1.
TILETIME_REDUCE(ReduceAny, Vcmax, Vmax)
TILETIME_REDUCE(ReduceAll, Vcmin, Vmin)

#undef TILETIME_REDUCE
template <class T, class Axes, bool = false>
void ReduceMean(const LocalTensor<T>& dst, const LocalTensor<T>& src, const uint32_t* shape, bool isPadded) {
    constexpr int reduced = std::is_same_v<Axes, Pattern::Reduce::AR>;
    ReduceSum<T, Axes>(dst, src, shape, isPadded), tt::drain(PIPE_V);
    Muls(dst, dst, 1.0f / shape[reduced], shape[1 - reduced]);
}
template <class T, class Axes, bool = false>
void ReduceMean(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>&,
                const uint32_t* shape, bool isPadded) {
    ReduceMean<T, Axes>(dst, src, shape, isPadded);
}

template <class T, const CumSumConfig& config = defaultCumSumConfig, class... Rest>
tt::IfOptional<Rest...> CumSum(const LocalTensor<T>& dst, const LocalTensor<T>& lastRow, const LocalTensor<T>& src,
                               const Rest&... rest) {
    const CumSumInfo shape = detail::among(CumSumInfo(), rest...);
    const long rows = shape.outter, cols = shape.inner;
    const detail::Bench bench(detail::scratch_among(rest...));
    float sum = 0;
    if (config.isLastAxis)
        detail::move_singly(dst, rows * cols, [&](long i) { return sum = (i % cols ? sum : 0) + src.GetValue(i); });
    bench.each(config.isLastAxis ? 0 : cols, [&](long first, long count) {
        const detail::Floats sums = bench.row(0, count).fill(0);
        for (long at = first; at < rows * cols; at += cols)
            sums.add(sums, bench.read(1, src, at, count)).template write<T>(dst[at].at());
    });
    if (config.outputLastRow) Copy(lastRow, dst[(rows - 1) * cols], cols);
}

}  // namespace AscendC
